//! The objects that a cluster's folder amounts to, as Flux will build them.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::compose::Composition;
use super::customisation::KUSTOMIZATION;
use super::folder::CUSTOMISATION;
use super::sync::SyncObjects;
use super::{FluxFolder, Record, added, components, in_force, objects_in};
use crate::error::{Context, Error, Result};
use crate::files::{Edited, Edits, Files, is_below};
use crate::object::{Object, ObjectId};
use crate::overlay::{self, Built, Kustomize};
use crate::text::{Text, text};
use crate::values::DnsLabel;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Build {
    /// What the root Kustomization applies from Flux's folder.
    pub objects: Vec<Object>,
    pub added: Vec<AddedBuild>,
    /// The files that `objects` are built from.
    pub inputs: BTreeSet<String>,
    /// The name of the Kustomization in `gotk-sync.yaml`, since the folder may hold others.
    root: Option<String>,
}

/// An added controller's objects, less its CRDs.
#[derive(Debug, Clone, PartialEq)]
pub struct AddedBuild {
    pub name: DnsLabel,
    pub objects: Vec<Object>,
}

impl AddedBuild {
    pub fn deployments(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().filter(|object| object.kind() == "Deployment")
    }
}

impl Build {
    pub fn of(files: &dyn Files, folder: &FluxFolder, added: &[DnsLabel], kustomize: &dyn Kustomize) -> Result<Self> {
        let build_added = |name: &DnsLabel| {
            let without_crds = Edits::from([(added_crds(folder, name), Some("".into()))]);
            let files = Edited { base: files, edits: &without_crds };
            Ok(AddedBuild {
                name: name.clone(),
                objects: build(&files, &folder.customisation(name), folder, kustomize)?.objects,
            })
        };
        let sync_file = objects_in(&files.read_text(&folder.sync())?.unwrap_or_default(), &folder.sync())?;
        let Built { objects, inputs, .. } = build(files, &folder.path(), folder, kustomize)?;
        let built = Self {
            root: SyncObjects::among(&sync_file, &folder.namespace).kustomization.map(|root| root.name().to_owned()),
            objects,
            inputs,
            added: added.iter().map(build_added).collect::<Result<_>>()?,
        };
        // Two Kustomizations would fight over such an object, and dropping either would prune it.
        let mut owners: BTreeMap<_, &str> = built.objects.iter().map(|object| (object.id(), "Flux")).collect();
        for (added, object) in
            built.added.iter().flat_map(|added| added.objects.iter().map(move |object| (added, object)))
        {
            if let Some(owner) = owners.insert(object.id(), &added.name) {
                return Err(Error::new(format!(
                    "both {owner} and the added controller `{}` hold {}",
                    added.name,
                    object.id()
                ))
                .hint("take it out of that controller's source"));
            }
        }
        Ok(built)
    }

    pub fn all(&self) -> impl Iterator<Item = &Object> + Clone {
        self.objects.iter().chain(self.added.iter().flat_map(|added| &added.objects))
    }

    pub fn sync(&self, namespace: &str) -> SyncObjects {
        SyncObjects::rooted_at(&self.objects, namespace, self.root.as_deref().unwrap_or(namespace))
    }

    /// This build of a release, with the source that Bowline applies from the branch.
    pub fn with_source_of(mut self, branch: &Self, namespace: &str) -> Self {
        let own = self.sync(namespace).source.map(|source| source.id());
        self.objects.retain(|object| Some(object.id()) != own);
        self.objects.extend(branch.sync(namespace).source);
        self
    }

    /// Whether both have the same objects, apart from the record of the options.
    pub fn runs_the_same_as(&self, other: &Self) -> bool {
        fn objects(build: &Build) -> BTreeMap<ObjectId, Cow<'_, Value>> {
            let running = build.all().filter(|object| (object.kind(), object.name()) != ("ConfigMap", Record::NAME));
            running.map(|object| (object.id(), object.whole())).collect()
        }
        objects(self) == objects(other)
    }

    /// A line for each of our arguments that a patch of the user's own overrides.
    pub fn overridden_arguments(&self, composition: &Composition<'_>) -> Vec<Text> {
        let mut warnings = Vec::new();
        for controller in components::controllers(&self.objects) {
            let (name, ours) = (controller.name(), composition.arguments(controller.name()));
            for argument in &ours {
                if let Some(instead) = in_force::overriding(controller, argument, &ours) {
                    warnings.push(
                        format!("a patch of yours overrides `{argument}` of {name}, which gets {instead}").into(),
                    );
                }
            }
        }
        warnings
    }
}

/// The path of an added controller's CRDs.
pub fn added_crds(folder: &FluxFolder, name: &str) -> String {
    folder.customisation(&format!("{name}/{}", added::CRDS))
}

fn build(files: &dyn Files, path: &str, folder: &FluxFolder, kustomize: &dyn Kustomize) -> Result<Built> {
    let built = overlay::build(files, path, kustomize).context(format_args!("cannot build `{path}`"))?;
    let is_ours = |file: &str| is_below(file, &folder.file(CUSTOMISATION)) && file.ends_with(KUSTOMIZATION);
    match built.unmatched.iter().find(|unmatched| is_ours(&unmatched.kustomization)) {
        Some(unmatched) => Err(Error::new(format!("a patch matches no object: {}", unmatched.target))
            .hint(text!("check the kind and name in the {Patch} file; {patch_again} drops earlier patches"; Patch, patch_again => crate::OptionId::Patch.set_to("")))),
        None => Ok(Built { objects: built.objects.into_iter().map(|object| kustomize.cache().shared(object)).collect(), ..built }),
    }
}
