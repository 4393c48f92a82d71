//! Works out which files of a cluster's folder change, and to what.

use std::collections::BTreeMap;

use super::components::ComponentOptions;
use super::customisation::{ADDED_SYNC, Customisation, KUSTOMIZATION, OBJECTS};
use super::folder::{COMPONENTS, CUSTOMISATION, SYNC};
use super::presets::Presets;
use super::selection::{self, Selection};
use super::sync_file::{self, SyncOptions};
use super::{ClusterRequest, FluxFolder, Installed, Record, added, receiver};
use crate::error::{Error, Result};
use crate::files::{Edited, Edits, Files, plain_text};
use crate::memo::shared_text;
use crate::settings::chosen;
use crate::text::text;
use crate::values::DnsLabel;
use crate::{overlay, templates, yaml};

/// This file marks a kustomization.yaml that came from `--kustomization-override`. The option's empty value resets
/// only such a kustomization, and never one that was written by hand.
const OVERRIDE_MARK: &str = "overridden";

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
    Ok(Record {
        options,
        added: selection.added.clone(),
        patches: if flags.patch.is_some() { &request.inputs.patches } else { &earlier.patches }.clone(),
        post_renderer: program.map(|name| name.to_string_lossy().into_owned()),
        has_age_key: flags.sops_age_key_file.as_ref().map_or(earlier.has_age_key, |file| file.0.is_some()),
    })
}

impl Composition<'_> {
    /// The edits that make `files` hold this composition. A file that differs only in line endings stays.
    pub fn edits(&self, files: &dyn Files, components: &str, earlier: &Record) -> Result<Edits> {
        let folder = self.folder;
        let existing_sync = files.read_text(&folder.sync())?.unwrap_or_default();
        let sync = self.sync.map(|options| sync_file::render(options, &existing_sync, &folder.sync())).transpose()?;
        let mut edits = Edits::from([
            (folder.components(), Some(shared_text(components))),
            (folder.sync(), Some(sync.unwrap_or_default().into())),
        ]);

        if *earlier != Record::default() {
            let generated = [KUSTOMIZATION, Record::FILE, ADDED_SYNC, OBJECTS, receiver::FILE]
                .map(|name| folder.customisation(name));
            edits.extend(generated.map(|path| (path, None)));
        }
        for dropped in earlier.added.iter().filter(|name| !self.record.added.contains(name)) {
            edits.extend(files.walk(&folder.customisation(dropped))?.into_iter().map(|path| (path, None)));
        }
        if *self.record != Record::default() {
            let added = self.added_manifests(files, &mut edits)?;
            let generated = self.customisation().files(components, &added)?;
            edits.extend(
                generated.into_iter().map(|(name, text)| (folder.customisation(&name), Some(shared_text(&text)))),
            );
        }
        if let Some(file) = &self.request.options.customisation.kustomization_override {
            edits.insert(
                folder.customisation(OVERRIDE_MARK),
                file.0.as_ref().map(|_| templates::OVERRIDE_MARKER.into()),
            );
        }
        let (path, text) = self.root_kustomization(files, &edits)?;
        edits.insert(path, Some(text.into()));

        let mut changed = Edits::new();
        for (path, text) in edits {
            let existing = files.read_text(&path)?;
            let is_same = match (&existing, &text) {
                (Some(old), Some(new)) => **old == **new || plain_text(old) == plain_text(new),
                (old, new) => old.is_none() && new.is_none(),
            };
            if !is_same {
                changed.insert(path, text);
            }
        }
        Ok(changed)
    }

    /// The arguments that are appended to one of Flux's controllers.
    pub fn arguments(&self, controller: &str) -> Vec<String> {
        self.customisation().arguments(controller)
    }

    fn customisation(&self) -> Customisation<'_> {
        let Self { folder, components, record, .. } = *self;
        let (options, provider) = (&self.request.options, self.sync.map(|sync| sync.provider));
        Customisation {
            folder,
            options,
            components,
            record,
            provider,
            presets: Presets::chosen_in(options, components, None),
        }
    }

    /// Writes the sources that were given, and returns each controller's manifests without its CRDs.
    fn added_manifests(&self, files: &dyn Files, edits: &mut Edits) -> Result<BTreeMap<&DnsLabel, String>> {
        let mut all = BTreeMap::new();
        for name in &self.record.added {
            let path = |file| self.folder.customisation(&format!("{name}/{file}"));
            let manifests = if let Some(source) = self.request.inputs.added.get(name) {
                edits.insert(path(added::CRDS), Some(shared_text(&source.crds)));
                edits.insert(path(added::MANIFESTS), Some(shared_text(&source.manifests)));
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

    /// The user's kustomization, with whichever of our entries it lacks.
    fn root_kustomization(&self, files: &dyn Files, edits: &Edits) -> Result<(String, String)> {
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

        let edited = Edited { base: files, edits };
        let with_text = Edits::from([(path.clone(), Some(text.as_str().into()))]);
        let included = overlay::references(&Edited { base: &edited, edits: &with_text }, &folder)?;
        for name in [COMPONENTS, SYNC].into_iter().filter(|name| !included.contains(&self.folder.file(name))) {
            text = yaml::add_entry(&text, "resources", name)?;
        }
        if edited.read(&self.folder.customisation(KUSTOMIZATION))?.is_none() {
            text = yaml::remove_entry(&text, "components", CUSTOMISATION)?;
        } else if *self.record != Record::default() && !included.contains(&self.folder.file(CUSTOMISATION)) {
            text = yaml::add_entry(&text, "components", CUSTOMISATION)?;
        }
        Ok((path, text))
    }
}
