//! What a cluster's folder should hold, and the objects that this amounts to.

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::inventory::served_types;
use crate::credentials::secret::CredentialKind;
use crate::error::{Error, Result};
use crate::files::{Edited, Edits, Files};
use crate::manifests::build::{self, Build};
use crate::manifests::components::{self, ComponentOptions};
use crate::manifests::compose::{Composition, record_for};
use crate::manifests::post_renderer::PostRenderer;
use crate::manifests::selection::{self, Selection};
use crate::manifests::sync::{DEFAULT_INTERVAL, DEFAULT_PERIOD, SyncObjects};
use crate::manifests::sync_file::{self, SyncOptions};
use crate::manifests::{FluxFolder, Installed, Object, Record, objects_in};
use crate::overlay::Tools;
use crate::plan::Session;
use crate::plan::link::Link;
use crate::settings::{Given, Request, chosen, is_on, listed};
use crate::values::{FluxVersion, VersionChoice};

#[derive(Clone, Default, PartialEq)]
pub struct Desired {
    pub components: ComponentOptions,
    pub record: Record,
    /// The API versions and kinds that Git's CRDs serve before the edits, of the CRDs that stay.
    pub served_before: Vec<(String, String)>,
    pub edits: Edits,
    /// The present text of the edited files that exist.
    pub replaced: BTreeMap<String, String>,
    pub build: Build,
    /// The objects that the edits take out of Git.
    pub removed: Vec<Object>,
    /// The options that someone who reads only the built objects would get wrong.
    pub patched_options: Given,
    pub warnings: Vec<String>,
}

/// What [`Desired`] is worked out from.
pub struct Wishes<'a> {
    /// The request, with earlier choices filled in.
    pub request: &'a Request,
    pub folder: &'a FluxFolder,
    pub in_git: &'a Installed,
    pub earlier: &'a Installed,
    /// The link and the branch; absent when only manifests are printed.
    pub source: Option<(&'a Link, &'a str)>,
}

impl Wishes<'_> {
    /// Renders the components, through the post-renderer if there is one.
    pub async fn components(&self, session: &Session<'_>, files: &dyn Files) -> Result<(Selection, Record, String)> {
        let (options, installed) = (&self.request.options, self.earlier.components.as_ref());
        let version = match chosen(&options.components.version) {
            Some(VersionChoice::Exactly(version)) => version.clone(),
            _ if chosen(&options.components.manifests).is_some() => {
                return Err(Error::usage("`--manifests` needs `--version`, since the archive does not name its own")
                    .hint("pass the version that it is from, such as `--version=v2.8.8`"));
            }
            Some(VersionChoice::Latest) => session.latest_version(&options.components).await?,
            None => installed.map_or(FluxVersion::DEFAULT, |installed| installed.version.clone()),
        };
        let selection = selection::select(options, self.earlier, version, &self.folder.namespace)?;
        let record = record_for(self.request, &selection, self.earlier)?;
        let wanted = &selection.components;
        let mut text = match files.read_text(&self.folder.components())? {
            // A release that is too old to render can still be kept as it is.
            Some(text) if wanted.version < FluxVersion::OLDEST && self.in_git.components.as_ref() == Some(wanted) => {
                text
            }
            _ => {
                let release = session.release(&options.components, &wanted.version).await?;
                if let Some(name) = selection.added.iter().find(|name| release.controllers().contains(&&***name)) {
                    return Err(Error::usage(format!("`{name}` is one of Flux's own controllers"))
                        .hint("list it without a source, or give the added controller another name"));
                }
                components::render(&release, wanted)?
            }
        };
        if let Some(program) = chosen(&options.customisation.post_renderer) {
            let arguments = listed(&options.customisation.post_renderer_args).collect();
            let renderer = PostRenderer { program, arguments, environment: &session.tools.environment };
            text = session.deadline().limit("running the post-renderer", renderer.run(&text, self.folder)).await?;
        }
        Ok((selection, record, text))
    }

    pub async fn desired(&self, session: &Session<'_>, files: &dyn Files) -> Result<Desired> {
        let (selection, record, text) = self.components(session, files).await?;
        self.composed(&session.tools, files, selection.components, record, text)
    }

    /// The pure part of [`Wishes::desired`].
    pub fn composed(
        &self,
        tools: &Tools,
        files: &dyn Files,
        components: ComponentOptions,
        record: Record,
        text: String,
    ) -> Result<Desired> {
        let sync = self.sync_options();
        let composition = Composition {
            folder: self.folder,
            request: self.request,
            components: &components,
            record: &record,
            sync: sync.as_ref(),
        };
        let edits = composition.edits(files, text, &self.in_git.record)?;
        let build = Build::of(&Edited { base: files, edits: &edits }, self.folder, &record.added, tools)?;
        let mut replaced = BTreeMap::new();
        for path in edits.keys() {
            replaced.extend(files.read_text(path)?.map(|text| (path.clone(), text)));
        }
        // What did not build before was not applied either.
        let before = (!replaced.is_empty()).then(|| Build::of(files, self.folder, &self.in_git.record.added, tools));
        let before = before.and_then(Result::ok).unwrap_or_default();
        let stays = |old: &&Object| old.is_crd() && build.objects.iter().any(|new| new.id() == old.id());
        Ok(Desired {
            served_before: before.objects.iter().filter(stays).flat_map(served_types).collect(),
            removed: self.removed(&before, &build, &edits, &replaced)?,
            warnings: build.overridden_arguments(&composition),
            patched_options: patched_options(&components, sync.as_ref().map(as_objects).transpose()?.as_ref(), &build),
            components,
            record,
            edits,
            replaced,
            build,
        })
    }

    /// Exactly what Git holds, with no download.
    pub fn as_in_git(&self, tools: &Tools, files: &dyn Files) -> Result<Desired> {
        let Installed { components: Some(components), sync: sync @ SyncObjects { source: Some(_), .. }, record } =
            self.in_git
        else {
            return Err(Error::new(format!("the branch holds no Flux manifests in `{}`", self.folder.path()))
                .hint("check `--path` and `--branch`, or run `bowline bootstrap` without `--only=cluster`"));
        };
        let build = Build::of(files, self.folder, &record.added, tools)?;
        Ok(Desired {
            patched_options: patched_options(components, Some(sync), &build),
            components: components.clone(),
            record: record.clone(),
            warnings: Vec::from_iter(
                self.asks_for_other_than(components, record)
                    .then(|| "`--only=cluster` installs what Git holds, which differs from the flags".to_owned()),
            ),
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
        Record::customisation_in(&self.request.given) != Record::customisation_in(&record.options)
            || (record.post_renderer.is_none() && asked.is_ok_and(|asked| asked.components != *components))
    }

    fn sync_options(&self) -> Option<SyncOptions> {
        let ((link, branch), flags) = (self.source?, &self.request.options.sync);
        Some(SyncOptions {
            namespace: self.folder.namespace.clone(),
            url: link.url.clone(),
            branch: branch.to_owned(),
            path: self.folder.cluster.clone(),
            interval: flags.interval.as_ref().map(|given| given.0.unwrap_or(DEFAULT_INTERVAL)),
            period: flags.sync_period.as_ref().map(|given| given.0.unwrap_or(DEFAULT_PERIOD)),
            secret_name: chosen(&flags.secret_name).cloned(),
            uses_github_app: link.kind == CredentialKind::App,
            recurse_submodules: is_on(flags.recurse_submodules),
            sparse_checkout: listed(&flags.sparse_checkout).cloned().collect(),
            running: self.running_sync(),
        })
    }

    /// The earlier sync objects, less what our own patches gave them.
    fn running_sync(&self) -> SyncObjects {
        let mut sync = self.earlier.sync.clone();
        let record = &self.earlier.record;
        let patched = [("decryption", record.has_age_key), ("serviceAccountName", record.options.is_on("multitenant"))];
        if let Some(spec) = sync.kustomization.as_mut().and_then(|root| root.0["spec"].as_object_mut()) {
            spec.retain(|field, _| !patched.contains(&(field, true)));
        }
        sync
    }

    fn removed(
        &self,
        before: &Build,
        after: &Build,
        edits: &Edits,
        replaced: &BTreeMap<String, String>,
    ) -> Result<Vec<Object>> {
        let kept: BTreeSet<_> = after.all().map(Object::id).collect();
        let mut removed: Vec<Object> = before.all().filter(|old| !kept.contains(&old.id())).cloned().collect();
        for path in self.in_git.record.added.iter().map(|name| build::added_crds(self.folder, name)) {
            let (Some(old), Some(new)) = (replaced.get(&path), edits.get(&path)) else { continue };
            let kept = objects_in(new.as_deref().unwrap_or_default(), &path)?;
            removed.extend(
                objects_in(old, &path)?.into_iter().filter(|old| kept.iter().all(|new| new.name() != old.name())),
            );
        }
        Ok(removed)
    }
}

fn as_objects(options: &SyncOptions) -> Result<SyncObjects> {
    Ok(SyncObjects::among(&objects_in(&sync_file::render(options, "", "")?, "")?, &options.namespace))
}

fn patched_options(components: &ComponentOptions, sync: Option<&SyncObjects>, build: &Build) -> Given {
    let as_given = |components: Option<&ComponentOptions>, sync: &SyncObjects| {
        components.map(selection::as_given).unwrap_or_default().over(&sync.as_given())
    };
    let seeming = as_given(components::from_objects(&build.objects).as_ref(), &build.sync(&components.namespace));
    as_given(Some(components), sync.unwrap_or(&SyncObjects::default())).differing_from(&seeming)
}
