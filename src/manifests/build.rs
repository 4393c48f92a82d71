//! The objects that a cluster's folder amounts to, as Flux will build them.

use std::collections::BTreeMap;

use super::compose::Composition;
use super::customisation::KUSTOMIZATION;
use super::folder::CUSTOMISATION;
use super::sync::SyncObjects;
use super::{FluxFolder, added};
use crate::error::{Context, Error, Result};
use crate::files::{Edited, Edits, Files, is_below};
use crate::memo::Memo;
use crate::object::Object;
use crate::overlay::{self, Kustomize};
use crate::text::text;
use crate::values::DnsLabel;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Build {
    /// What the root Kustomization applies from Flux's folder.
    pub objects: Vec<Object>,
    pub added: Vec<AddedBuild>,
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
                objects: build(&files, &folder.customisation(name), folder, kustomize)?,
            })
        };
        let built = Self {
            objects: build(files, &folder.path(), folder, kustomize)?,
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
        SyncObjects::among(&self.objects, namespace)
    }

    /// A line for each of our arguments that a patch of the user's own overrides.
    pub fn overridden_arguments(&self, composition: &Composition<'_>) -> Vec<String> {
        let flag = |argument: &str| argument.split('=').next().map(str::to_owned);
        let mut warnings = Vec::new();
        for deployment in self.objects.iter().filter(|object| object.kind() == "Deployment") {
            let (name, ours) = (deployment.name(), composition.arguments(deployment.name()));
            let built = deployment.list("/spec/template/spec/containers/0/args");
            for argument in &ours {
                let last = built.iter().filter_map(|word| word.as_str()).rfind(|word| flag(word) == flag(argument));
                match last {
                    Some(last) if ours.iter().any(|own| own == last) => {}
                    // Feature gates add up instead of replacing each other.
                    Some(last) if last.starts_with("--feature-gates") && built.iter().any(|word| word == argument) => {}
                    Some(last) => {
                        warnings.push(format!("a patch of yours overrides `{argument}` of {name} with `{last}`"))
                    }
                    None => warnings
                        .push(format!("a patch of yours overrides the arguments of {name}, dropping `{argument}`")),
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

fn build(files: &dyn Files, path: &str, folder: &FluxFolder, kustomize: &dyn Kustomize) -> Result<Vec<Object>> {
    let built = overlay::build(files, path, kustomize).context(format_args!("cannot build `{path}`"))?;
    let is_ours = |file: &str| is_below(file, &folder.file(CUSTOMISATION)) && file.ends_with(KUSTOMIZATION);
    match built.unmatched.iter().find(|unmatched| is_ours(&unmatched.kustomization)) {
        Some(unmatched) => Err(Error::new(format!("a patch matches no object: {}", unmatched.target))
            .hint(text!("check the kind and name in the {Patch} file; {patch_again} drops earlier patches"; Patch, patch_again => crate::OptionId::Patch.set_to("")))),
        None => Ok(built.objects.into_iter().map(shared).collect()),
    }
}

/// CRDs and patched Deployments are most of a build's memory, and most clusters of a fleet have the same ones.
fn shared(object: Object) -> Object {
    static DEPLOYMENTS: Memo<Object, Object, 64> = Memo::new();
    if object.kind() == "Deployment" {
        DEPLOYMENTS.get_or(&object, || object.clone())
    } else {
        object.sharing_schemas()
    }
}
