//! What a cluster's folder should hold, and the objects that this amounts to.

use std::collections::{BTreeMap, BTreeSet};

use super::Link;
use crate::error::{Error, Result};
use crate::files::{Edited, Edits, Files};
use crate::flux::{ApiType, Crd};
use crate::manifests::build::{self, Build};
use crate::manifests::components::{self, ComponentOptions};
use crate::manifests::compose::Composition;
use crate::manifests::in_force::{self, HeldBack};
use crate::manifests::sync::SyncObjects;
use crate::manifests::sync_file::{self, SyncOptions};
use crate::manifests::{ClusterRequest, FluxFolder, Installed, Record, objects_in, selection};
use crate::object::Object;
use crate::overlay::Kustomize;
use crate::settings::{OptionId, Settings, chosen};
use crate::shared_text::SharedText;
use crate::text::{Text, text};
use crate::values::VersionChoice;

#[derive(Clone, Default, PartialEq)]
pub struct Desired {
    pub components: ComponentOptions,
    pub record: Record,
    /// The API versions and kinds that Git's CRDs serve before the edits, of the CRDs that stay.
    pub served_before: Vec<ApiType>,
    /// Each controller whose image changes, with its tag before and after.
    pub new_images: Vec<[String; 3]>,
    pub edits: Edits,
    /// The present text of the edited files that exist.
    pub replaced: BTreeMap<String, SharedText>,
    pub build: Build,
    /// The source and the root as the options alone would make them, before any patch.
    pub plain_sync: SyncObjects,
    /// The objects that the edits take out of Git.
    pub removed: Vec<Object>,
    /// The options that someone who reads only the built objects would get wrong.
    pub patched_options: Settings,
    /// Whether the root Kustomization has `postBuild`.
    pub substitutes_variables: bool,
    /// The controllers that the overlay keeps from the release that this run installs.
    pub held_back: Vec<HeldBack>,
    /// The folder that the new one is a copy of, if the cluster moves to another path.
    pub copied_from: Option<FluxFolder>,
    pub warnings: Vec<Text>,
    /// What could not be checked.
    pub unchecked: Vec<Text>,
}

impl Desired {
    /// The same for a branch that does not have the `copies` yet, which this was worked out on top of.
    pub fn on_top_of(mut self, copies: Edits, old: &FluxFolder) -> Self {
        for (path, copy) in copies {
            self.replaced.remove(&path);
            if self.edits.entry(path.clone()).or_insert(copy).is_none() {
                self.edits.remove(&path);
            }
        }
        Self { copied_from: Some(old.clone()), ..self }
    }

    pub fn crd(&self, name: &str) -> Option<&Object> {
        self.build.objects.iter().find(|object| object.is_crd() && object.name() == name)
    }

    /// Whether one of the user's objects holds a variable that Flux fills in, so that only Flux can apply it.
    pub fn needs_substitution(&self, object: &Object) -> bool {
        self.substitutes_variables
            && object.label("app.kubernetes.io/part-of") != Some("flux")
            && object.annotation("kustomize.toolkit.fluxcd.io/substitute") != Some("disabled")
            && self.build.sync(&self.components.namespace).both().all(|sync| sync.id() != object.id())
            && object.name() != &*self.components.namespace
            && object.json.to_string().contains("${")
    }
}

/// What [`Desired`] is worked out from.
pub struct ManifestInputs<'a> {
    /// The request, with earlier choices filled in.
    pub request: &'a ClusterRequest,
    pub folder: &'a FluxFolder,
    pub in_git: &'a Installed,
    pub earlier: &'a Installed,
    /// The link and the branch; absent when only manifests are printed.
    pub source: Option<(&'a Link, &'a str)>,
}

impl ManifestInputs<'_> {
    /// Composes the folder around the rendered components in `text`, and builds it.
    pub fn composed(
        &self,
        kustomize: &dyn Kustomize,
        files: &dyn Files,
        components: ComponentOptions,
        record: Record,
        text: &str,
    ) -> Result<Desired> {
        let sync = self.sync_options()?;
        let composition = Composition {
            folder: self.folder,
            request: self.request,
            components: &components,
            record: &record,
            sync: sync.as_ref(),
        };
        let (edits, cache) = (composition.edits(files, text, &self.in_git.record)?, kustomize.cache());
        let edits = Edits::from_iter(
            edits.into_iter().map(|(path, text)| (path, text.map(|text| cache.shared_text(&text.whole())))),
        );
        let build = Build::of(&Edited { base: files, edits: &edits }, self.folder, &record.added, kustomize)?;
        self.refuse_secret_patches(&record, &build)?;
        let mut replaced = BTreeMap::new();
        for path in edits.keys() {
            replaced.extend(files.read_text(path)?.map(|text| (path.clone(), cache.shared_text(&text))));
        }
        // What did not build before was not applied either.
        let before =
            (!replaced.is_empty()).then(|| Build::of(files, self.folder, &self.in_git.record.added, kustomize));
        let before = before.and_then(Result::ok).unwrap_or_default();
        let stays = |old: &&Object| old.is_crd() && build.objects.iter().any(|new| new.id() == old.id());
        let mut warnings = build.overridden_arguments(&composition);
        warnings.extend(self.restored_options(&components));
        warnings.extend(dropped_variables(&self.in_git.record, &record));
        let is_new_release = self.in_git.components.as_ref().is_none_or(|old| old.version != components.version);
        let held_back = if is_new_release {
            in_force::held_back(&release_objects(text, kustomize)?, &before, &build)
        } else {
            Vec::new()
        };
        warnings.extend(held_back.iter().map(|HeldBack { controller, image, wanted }| {
            format!("your overlay holds {controller} at `{image}`, although Flux {} has {wanted}", components.version)
                .into()
        }));
        let plain_sync = sync.as_ref().map(as_objects).transpose()?.unwrap_or_default();
        Ok(Desired {
            served_before: Crd::among(before.objects.iter().filter(stays)).flat_map(|crd| crd.served_types()).collect(),
            new_images: in_force::new_images(&before, &build),
            removed: self.removed(&before, &build, &edits, &replaced)?,
            warnings,
            held_back,
            patched_options: patched_options(&components, &plain_sync, &build),
            plain_sync,
            substitutes_variables: substitutes_variables(&build, self.folder),
            unchecked: Vec::new(),
            copied_from: None,
            components,
            record,
            edits,
            replaced,
            build,
        })
    }

    /// Flux's folder at the path that the cluster syncs now, if it is moving to one without Flux in the same repository.
    pub fn folder_left_behind(&self) -> Option<FluxFolder> {
        let (link, _) = self.source?;
        let old = FluxFolder { cluster: self.earlier.sync.path()?, ..self.folder.clone() };
        (link.is_same_repository && self.in_git.components.is_none() && old != *self.folder).then_some(old)
    }

    /// A patch is committed as it is, so it must not carry the values of a Secret.
    fn refuse_secret_patches(&self, record: &Record, build: &Build) -> Result<()> {
        let secrets = build.all().filter(|object| object.kind() == "Secret");
        let new_patches = record.patches.iter().filter(|patch| !self.in_git.record.patches.contains(patch));
        for patch in new_patches.filter(|patch| patch.writes_data()) {
            if let Some(secret) = secrets.clone().find(|secret| patch.selects_any(std::slice::from_ref(secret))) {
                return Err(Error::refused(format!(
                    "a patch sets values of {}, which would be committed to Git",
                    secret.id()
                ))
                .hint("create the Secret in the cluster, or commit it encrypted with SOPS"));
            }
        }
        Ok(())
    }

    /// Exactly what Git holds, with no download.
    pub fn as_in_git(&self, kustomize: &dyn Kustomize, files: &dyn Files) -> Result<Desired> {
        let Installed { components: Some(components), sync: sync @ SyncObjects { source: Some(_), .. }, record } =
            self.in_git
        else {
            return Err(Error::new(format!("the branch holds no Flux manifests in `{}`", self.folder.path()))
                .hint(text!("check {Path} and {Branch}, or run `bowline bootstrap` without {Only}"; Path, Branch, Only = "cluster")));
        };
        let build = Build::of(files, self.folder, &record.added, kustomize)?;
        let release = self.folder.shared_components(files)?.unwrap_or(self.folder.components());
        let release = release_objects(&files.read_text(&release)?.unwrap_or_default(), kustomize)?;
        Ok(Desired {
            held_back: in_force::held_back(&release, &build, &build),
            patched_options: patched_options(components, sync, &build),
            components: components.clone(),
            record: record.clone(),
            warnings: Vec::from_iter(
                self.asks_for_other_than(components, record)
                    .then(|| text!("{Only} installs what Git holds, which differs from the flags"; Only = "cluster")),
            ),
            substitutes_variables: substitutes_variables(&build, self.folder),
            build,
            ..Desired::default()
        })
    }

    fn asks_for_other_than(&self, components: &ComponentOptions, record: &Record) -> bool {
        let version = match chosen(&self.request.options.components.version) {
            Some(VersionChoice::Exactly(version)) => version,
            _ => &components.version,
        };
        let asked = selection::select(&self.request.options, self.earlier, version.clone(), &self.folder.namespace);
        Record::customisation_in(&self.request.settings) != Record::customisation_in(&record.options)
            || (record.post_renderer.is_none() && asked.is_ok_and(|asked| asked.components != *components))
    }

    fn restored_options(&self, components: &ComponentOptions) -> Option<Text> {
        let dropped = self.in_git.dropped_settings();
        let changed = dropped.differing_from(&selection::as_settings(components));
        let restored = dropped.only(|id| !changed.has(id));
        let options = restored.ids().map(|id| id.set_to(Vec::from_iter(restored.values(id)).join(",")));
        (!restored.is_empty()).then(|| {
            text!("`{}` was regenerated without {options}, which this run restores", self.folder.components(); options => Text::join(options, ", "))
        })
    }

    fn removed(
        &self,
        before: &Build,
        after: &Build,
        edits: &Edits,
        replaced: &BTreeMap<String, SharedText>,
    ) -> Result<Vec<Object>> {
        let kept: BTreeSet<_> = after.all().map(Object::id).collect();
        let mut removed: Vec<Object> = before.all().filter(|old| !kept.contains(&old.id())).cloned().collect();
        for path in self.in_git.record.added.iter().map(|name| build::added_crds(self.folder, name)) {
            let (Some(old), Some(new)) = (replaced.get(&path), edits.get(&path)) else { continue };
            let kept = objects_in(&new.clone().unwrap_or_default().whole(), &path)?;
            removed.extend(
                objects_in(&old.whole(), &path)?
                    .into_iter()
                    .filter(|old| kept.iter().all(|new| new.name() != old.name())),
            );
        }
        Ok(removed)
    }
}

/// The objects in the text of Flux's components. The build has just parsed them, so they come from its cache.
fn release_objects(components: &str, kustomize: &dyn Kustomize) -> Result<Vec<Object>> {
    Ok(kustomize.cache().objects_in(components, "the components")?.into_iter().map(|(object, _)| object).collect())
}

/// A list of variables replaces the earlier one, which is easily overlooked.
fn dropped_variables(old: &Record, new: &Record) -> Option<Text> {
    fn names(record: &Record) -> BTreeSet<&str> {
        record.options.values(OptionId::Var).filter_map(|variable| variable.split('=').next()).collect()
    }
    let dropped = Vec::from_iter(names(old).difference(&names(new)).copied()).join("`, `");
    (!dropped.is_empty())
        .then(|| text!("`cluster-vars` loses `{dropped}`, since {Var} replaces all earlier variables"; Var))
}

fn substitutes_variables(build: &Build, folder: &FluxFolder) -> bool {
    build.sync(&folder.namespace).root_spec().substitutes
}

fn as_objects(options: &SyncOptions) -> Result<SyncObjects> {
    Ok(SyncObjects::among(&objects_in(&sync_file::render(options, "", "")?, "")?, &options.namespace))
}

fn patched_options(components: &ComponentOptions, sync: &SyncObjects, build: &Build) -> Settings {
    let as_settings = |components: Option<&ComponentOptions>, sync: &SyncObjects| {
        components.map(selection::as_settings).unwrap_or_default().over(&sync.as_settings())
    };
    let seeming = as_settings(components::from_objects(&build.objects).as_ref(), &build.sync(&components.namespace));
    as_settings(Some(components), sync).differing_from(&seeming)
}
