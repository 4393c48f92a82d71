//! Works out which files of a cluster's folder change, and to what.

use std::collections::BTreeMap;

use super::components::{self, ComponentOptions, flags};
use super::customisation::{ADDED_SYNC, Customisation, KUSTOMIZATION, OBJECTS, Root};
use super::folder::{COMPONENTS, CUSTOMISATION, SYNC};
use super::selection::{self, Selection};
use super::sync::SyncObjects;
use super::sync_file::{self, SyncOptions};
use super::{ClusterRequest, FluxFolder, Installed, Record, added, objects_in, receiver, variables};
use crate::error::{Error, Result};
use crate::files::{Edited, Edits, Files, plain_text};
use crate::settings::{Allow, chosen, is_on};
use crate::shared_text::SharedText;
use crate::text::text;
use crate::values::{DnsLabel, FluxVersion};
use crate::{overlay, templates, yaml};

/// This file marks a kustomization.yaml that came from `--kustomization-override`. The option's empty value resets
/// only such a kustomization, and never one that was written by hand.
const OVERRIDE_MARK: &str = "overridden";

/// From this release on, kustomize-controller takes an age key for the Kustomizations that name none.
const TAKES_FALLBACK_KEY: FluxVersion = FluxVersion::new(2, 7, 0);

/// Everything that a cluster's folder is made from.
pub struct Composition<'a> {
    pub folder: &'a FluxFolder,
    /// The request, with earlier choices filled in.
    pub request: &'a ClusterRequest,
    pub components: &'a ComponentOptions,
    pub record: &'a Record,
    /// Absent when only manifests are printed.
    pub sync: Option<&'a SyncOptions>,
}

/// What is to be recorded: options that name a file keep their earlier content unless they are given again.
pub fn record_for(request: &ClusterRequest, selection: &Selection, earlier: &Installed) -> Result<Record> {
    let version = &selection.components.version;
    let is_same_release = earlier.components.as_ref().is_some_and(|installed| installed.version == *version);
    let (flags, earlier) = (&request.options.customisation, &earlier.record);
    if let (Some(program), None) = (&earlier.post_renderer, &flags.post_renderer) {
        return Err(Error::new(format!("the components in Git went through the post-renderer `{program}`"))
            .details(["a recorded command is never run, and rendering without it would undo its edits"])
            .hint(text!("pass {PostRenderer} again, or {post_renderer_again} to drop it"; PostRenderer, post_renderer_again => crate::OptionId::PostRenderer.set_to(""))));
    }
    let program = chosen(&flags.post_renderer).and_then(|program| program.file_name());
    let mut options = Record::customisation_in(&request.settings);
    if program.is_some() {
        options = options.over(&selection::as_settings(&selection.components));
    }
    let has_age_key = flags.sops_age_key_file.as_ref().map_or(earlier.has_age_key, |file| file.0.is_some());
    // A key that serves only the root stays that way until an upgrade restarts the controller anyway. Tenants never get
    // it, since they could have it decrypt a copy of any other team's file.
    let stays_private = is_on(flags.multitenant) || (earlier.has_age_key && !earlier.shares_age_key && is_same_release);
    let keeps_digests = is_on(request.options.source.pin_digests) && is_same_release;
    Ok(Record {
        options,
        added: selection.added.clone(),
        patches: if flags.patch.is_some() { &request.inputs.patches } else { &earlier.patches }.clone(),
        post_renderer: program.map(|name| name.to_string_lossy().into_owned()),
        has_age_key,
        shares_age_key: has_age_key && *version >= TAKES_FALLBACK_KEY && !stays_private,
        digests: if keeps_digests { earlier.digests.clone() } else { Default::default() },
    })
}

impl Composition<'_> {
    /// The edits that make `files` hold this composition. A file that differs only in line endings stays.
    pub fn edits(&self, files: &dyn Files, components: &str, earlier: &Record) -> Result<Edits> {
        let folder = self.folder;
        let existing_sync = files.read_text(&folder.sync())?;
        if existing_sync.is_none() {
            self.refuse_root_in_another_file(files)?;
        }
        let existing_sync = existing_sync.unwrap_or_default();
        let sync = self.sync.map(|options| sync_file::render(options, &existing_sync, &folder.sync())).transpose()?;
        let sync = sync.unwrap_or_default();
        let mut edits = Edits::from([(folder.sync(), Some(sync.as_str().into()))]);

        if *earlier != Record::default() {
            let generated = [KUSTOMIZATION, Record::FILE, ADDED_SYNC, OBJECTS, receiver::FILE, variables::FILE]
                .map(|name| folder.customisation(name));
            edits.extend(generated.map(|path| (path, None)));
        }
        for dropped in earlier.added.iter().filter(|name| !self.record.added.contains(name)) {
            edits.extend(files.walk(&folder.customisation(dropped))?.into_iter().map(|path| (path, None)));
        }
        if *self.record != Record::default() {
            let added = self.added_manifests(files, &mut edits)?;
            let generated = self.customisation().files(components, &added, self.root(&sync)?.as_ref())?;
            edits.extend(generated.into_iter().map(|(name, text)| (folder.customisation(&name), Some(text.into()))));
        }
        if let Some(file) = &self.request.options.customisation.kustomization_override {
            edits.insert(
                folder.customisation(OVERRIDE_MARK),
                file.0.as_ref().map(|_| templates::OVERRIDE_MARKER.into()),
            );
        }
        let (path, text) = self.chosen_kustomization(files, &edits)?;
        edits.insert(path.clone(), Some(text.as_str().into()));
        // The cluster's own file counts as there, in case the kustomization lists it before it is written.
        edits.insert(folder.components(), Some(components.into()));
        let shared = folder.shared_components(&Edited { base: files, edits: &edits })?;
        if let Some(shared) = &shared {
            edits.remove(&folder.components());
            edits.extend(self.shared_components_edit(files, shared, components)?);
        }
        let text = self.with_our_entries(text, &Edited { base: files, edits: &edits }, shared.is_none())?;
        edits.insert(path, Some(text.into()));

        let mut changed = only_changes(files, edits)?;
        // A folder that flux or an earlier release wrote gets the flags with its next commit, not with one of their own.
        let flags_file = folder.file(flags::FILE);
        if !changed.is_empty() || files.read(&flags_file)?.is_some() {
            let is_needed = shared.is_none() && self.record.post_renderer.is_none();
            let text = if is_needed { flags::text(self.components) } else { None };
            changed.extend(only_changes(files, Edits::from([(flags_file, text.map(Into::into))]))?);
        }
        Ok(changed)
    }

    fn root(&self, sync_file: &str) -> Result<Option<Root>> {
        let sync = SyncObjects::among(&objects_in(sync_file, &self.folder.sync())?, &self.folder.namespace);
        Ok(match (self.sync, sync.source, sync.kustomization) {
            (Some(options), Some(source), Some(kustomization)) => {
                Some(Root { provider: options.provider, source, kustomization })
            }
            _ => None,
        })
    }

    /// Two Kustomizations that apply and prune one folder would take each other's objects.
    fn refuse_root_in_another_file(&self, files: &dyn Files) -> Result<()> {
        for path in overlay::references(files, &self.folder.path()).unwrap_or_default() {
            let text = files.read_text(&path)?.unwrap_or_default();
            if path.ends_with(COMPONENTS) || !text.contains("kustomize.toolkit.fluxcd.io") {
                continue;
            }
            let sync = SyncObjects::among(&objects_in(&text, &path)?, &self.folder.namespace);
            if sync.path().as_ref() == Some(&self.folder.cluster) {
                return Err(Error::refused(format!(
                    "`{path}` already holds a Kustomization that syncs `{}`",
                    self.folder.cluster
                ))
                .hint(format!("move it and its source to `{}`, where Bowline adopts them", self.folder.sync())));
            }
        }
        Ok(())
    }

    /// Other clusters run the components of a base too, so they change only with consent.
    fn shared_components_edit(&self, files: &dyn Files, path: &str, text: &str) -> Result<Edits> {
        let existing = files.read_text(path)?.unwrap_or_default();
        let namespace = self.components.namespace.clone();
        let found = components::read_back(&existing)?.map(|found| ComponentOptions { namespace, ..found });
        let is_same = match self.record.post_renderer {
            Some(_) => plain_text(&existing) == plain_text(text),
            None => found.as_ref() == Some(self.components),
        };

        if is_same {
            Ok(Edits::new())
        } else if self.request.allows_loss(Allow::SharedFolder, &self.folder.cluster) {
            Ok(Edits::from([(path.to_owned(), Some(text.into()))]))
        } else {
            Err(Error::refused(format!("this run would change `{path}`, a base that other clusters may share"))
                .hint(text!("pass {Allow} to change it for all of them"; Allow = Allow::SharedFolder))
                .hint(format!(
                    "or take that base out of the kustomization in `{}`, to give the cluster its own",
                    self.folder.path()
                )))
        }
    }

    /// The arguments that the user named for one of Flux's controllers.
    pub fn named_arguments(&self, controller: &str) -> Vec<String> {
        self.customisation().named_arguments(controller)
    }

    /// The arguments that are appended to one of Flux's controllers.
    pub fn arguments(&self, controller: &str) -> Vec<String> {
        self.customisation().arguments(controller)
    }

    fn customisation(&self) -> Customisation<'_> {
        let Self { folder, components, record, .. } = *self;
        Customisation { folder, options: &self.request.options, components, record }
    }

    /// Writes the sources that were given, and returns each controller's manifests without its CRDs.
    fn added_manifests(&self, files: &dyn Files, edits: &mut Edits) -> Result<BTreeMap<&DnsLabel, String>> {
        let mut all = BTreeMap::new();
        for name in &self.record.added {
            let path = |file| self.folder.customisation(&format!("{name}/{file}"));
            let manifests = if let Some(source) = self.request.inputs.added.get(name) {
                edits.insert(path(added::CRDS), Some(source.crds.as_str().into()));
                edits.insert(path(added::MANIFESTS), Some(source.manifests.as_str().into()));
                source.manifests.clone()
            } else {
                files.read_text(&path(added::MANIFESTS))?.ok_or_else(|| {
                    Error::new(format!("the added controller `{name}` is not in this repository"))
                        .hint(text!("pass {ComponentsExtra}, or list the extras without it"; ComponentsExtra = format!("{name}=SOURCE")))
                })?
            };
            all.insert(name, manifests);
        }
        Ok(all)
    }

    /// The path and text of the user's kustomization: the one that this run is given, or the one in Git, or a new one.
    fn chosen_kustomization(&self, files: &dyn Files, edits: &Edits) -> Result<(String, String)> {
        let folder = self.folder.path();
        let (path, existing) =
            overlay::find(files, &folder)?.unwrap_or((self.folder.file(KUSTOMIZATION), String::new()));
        let is_undone = edits.get(&self.folder.customisation(OVERRIDE_MARK)) == Some(&None)
            && files.read(&self.folder.customisation(OVERRIDE_MARK))?.is_some();
        let mut text =
            self.request.inputs.kustomization.clone().unwrap_or(if is_undone { String::new() } else { existing });
        if yaml::documents(&text, &path)?.is_empty() {
            text =
                format!("{}\n{}", text.trim_end(), yaml::emit(&templates::OVERLAY.fill(&[]))).trim_start().to_owned();
        }

        Ok((path, text))
    }

    /// The kustomization with whichever of our entries it lacks.
    fn with_our_entries(&self, mut text: String, edited: &dyn Files, has_own_components: bool) -> Result<String> {
        let included = overlay::references(edited, &self.folder.path())?;
        let needed = has_own_components.then_some(COMPONENTS).into_iter().chain([SYNC]);
        for name in needed.filter(|name| !included.contains(&self.folder.file(name))) {
            text = yaml::add_entry(&text, "resources", name)?;
        }
        if edited.read(&self.folder.customisation(KUSTOMIZATION))?.is_none() {
            text = yaml::remove_entry(&text, "components", CUSTOMISATION)?;
        } else if *self.record != Record::default() && !included.contains(&self.folder.file(CUSTOMISATION)) {
            text = yaml::add_entry(&text, "components", CUSTOMISATION)?;
        }
        Ok(text)
    }
}

fn only_changes(files: &dyn Files, edits: Edits) -> Result<Edits> {
    let mut changed = Edits::new();
    for (path, text) in edits {
        let existing = files.read_text(&path)?;
        let is_same = match (existing, text.as_ref().map(SharedText::whole)) {
            (Some(old), Some(new)) => old == new || plain_text(&old) == plain_text(&new),
            (old, new) => old.is_none() && new.is_none(),
        };
        if !is_same {
            changed.insert(path, text);
        }
    }
    Ok(changed)
}
