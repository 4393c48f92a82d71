//! Reads the artifact or the release that a cluster follows in place of the branch, and the Secrets that it is given.

use std::collections::BTreeSet;

use futures::future::try_join_all;

use super::{Observer, Repository};
use crate::credentials::secret::Secret;
use crate::engine::session::in_background;
use crate::error::{Context, Error, Result};
use crate::files::{Files, is_below};
use crate::git::{Refs, Snapshot};
use crate::manifests::FluxFolder;
use crate::manifests::build::Build;
use crate::manifests::{Installed, folder};
use crate::object::Object;
use crate::settings::{ArtifactUrl, Command, OptionId, SyncRef, is_on};
use crate::state::{ArtifactTag, Desired, Followed, GivenSecrets, Placement, Published, Reading, Release};
use crate::text::text;
use crate::values::CommitId;

impl Observer<'_> {
    /// A cluster that follows a release runs that release's objects, so they take the place of the branch's in `desired`.
    /// The repository that is returned has the files that the cluster will see.
    pub(super) async fn followed(
        &self,
        repository: &Repository,
        placement: &Placement,
        desired: &mut Desired,
    ) -> Result<(Followed, Repository)> {
        if let Some(url) = desired.record.sync_from() {
            let read = async {
                let tag = self.artifact_tag(repository, placement, &url).await?;
                self.try_pull(placement, desired, &url).await.map(|()| tag)
            };
            let tag = match read.await {
                Err(error) if self.command == Command::Status => Reading::Unknown(error),
                tag => Reading::Known(tag?),
            };
            return Ok((Followed::Artifact { url, tag }, repository.clone()));
        }
        let mut seen = repository.clone();
        let reference = desired.record.options.values(OptionId::SyncRef).next().map(str::parse).transpose()?;
        let followed = match reference {
            Some(reference) => Followed::Release(self.release(&mut seen, &placement.folder, reference, desired).await?),
            None => Followed::Branch,
        };
        Ok((followed, seen))
    }

    /// Tries what the cluster will pull with, if that is new and this run has it: a given login, or none at all.
    async fn try_pull(&self, placement: &Placement, desired: &Desired, url: &ArtifactUrl) -> Result<()> {
        let (request, sync) = (&placement.request, desired.build.sync(&placement.folder.namespace));
        let starts_without_login =
            placement.in_git.sync.artifact().as_ref() != Some(url) && !sync.source_spec().names_login();
        if request.inputs.artifact_login.is_none() && !starts_without_login {
            return Ok(());
        }
        self.session.try_pull_login(url, &request.inputs, is_on(request.options.source.insecure_registry)).await
    }

    async fn artifact_tag(
        &self,
        repository: &Repository,
        placement: &Placement,
        url: &ArtifactUrl,
    ) -> Result<ArtifactTag> {
        let (request, deadline) = (&placement.request, self.cluster.deadline(self.session));
        let is_insecure = is_on(request.options.source.insecure_registry);
        let registry = self.session.registry_of(url, &request.inputs, is_insecure).await?;
        let published = registry.published(url, &deadline).await?;
        let Some(published) = published else { return Ok(ArtifactTag::Absent) };
        let foreign = |published: Published| {
            let error = Error::refused(format!("{url} holds an artifact that is not from this repository"));
            let revision =
                published.revision.as_ref().map(|revision| format!("published: {}", revision.escape_debug()));
            ArtifactTag::Foreign(published, error.details(revision))
        };
        let Some(tip) = repository.files.origin(&repository.state.branch) else { return Ok(foreign(published)) };
        if let Some(error) = tip.objection(url, &published) {
            return Ok(ArtifactTag::Foreign(published, error));
        }
        let Some(commit) = published.commit().filter(|commit| *commit != tip.commit) else {
            return Ok(ArtifactTag::Current(published));
        };
        // Being older proves nothing about a tag that the folder has not used before, which may be another team's.
        let needs_proof = placement.in_git.sync.artifact().as_ref() != Some(url) && !tip.ancestors.contains(&commit);
        if !needs_proof && !self.session.is_fleet {
            return Ok(ArtifactTag::Behind(published));
        }
        Ok(match files_at(repository, commit).await.ok().flatten() {
            None if needs_proof => foreign(published),
            // Each later wave makes a commit, which must not leave the earlier waves with work for the next run.
            Some(files)
                if self.session.is_fleet && only_others_differ(&files, &repository.files, &placement.folder)? =>
            {
                ArtifactTag::Current(published)
            }
            _ => ArtifactTag::Behind(published),
        })
    }

    async fn release(
        &self,
        repository: &mut Repository,
        folder: &FluxFolder,
        reference: SyncRef,
        desired: &mut Desired,
    ) -> Result<Release> {
        let refs = repository.refs.clone();
        let tags = &refs.tags;
        let Some(tag) = reference.pick(tags.keys().map(String::as_str)) else {
            return Ok(Release { reference, tag: None, has_same_flux: false });
        };
        let files = files_at(repository, tags[tag]).await?;
        let files =
            files.ok_or_else(|| Error::new(format!("cannot fetch the tag {tag}")).hint("run the command again"))?;
        let (programs, place, tagged) = (self.session.programs(), folder.clone(), files.clone());
        let read_backs = self.session.read_backs.clone();
        // A tag from before Flux's folder, or with a broken one, is one that the cluster must not be given.
        let built = in_background(move || {
            let added = Installed::in_git(&files, &place, &read_backs).ok()?.record.added;
            Build::of(&files, &place, &added, &programs).ok()
        });
        let mut has_same_flux = false;
        if let Some(built) = built.await {
            let released = built.with_source_of(&desired.build, &folder.namespace);
            has_same_flux = released.runs_the_same_as(&desired.build);
            if has_same_flux || self.command == Command::Status {
                (desired.build, repository.files) = (released, tagged);
            }
        }
        Ok(Release { reference, tag: Some(tag.to_owned()), has_same_flux })
    }

    pub(super) async fn given_secrets(&self, placement: &Placement) -> Result<GivenSecrets> {
        let Some(client) = self.client else { return Ok(GivenSecrets::default()) };
        let own = &placement.folder.namespace;
        let entries = placement.request.inputs.secrets.iter().map(|(entry, _)| entry);
        let names: BTreeSet<_> = entries.map(|entry| (entry.namespace.as_ref().unwrap_or(own), &entry.name)).collect();
        let read = async {
            let stored: Vec<Secret> =
                try_join_all(names.iter().map(|(namespace, name)| client.secret(namespace, name))).await?;
            // Flux's own namespace comes with its manifests.
            let doubtful = stored.iter().filter(|secret| !secret.exists()).map(|secret| secret.id().namespace);
            let mut missing_namespaces = BTreeSet::new();
            for name in BTreeSet::from_iter(doubtful).into_iter().filter(|name| **name != **own) {
                if client.get(&Object::named("v1", "Namespace", "", &name)).await?.is_none() {
                    missing_namespaces.insert(name);
                }
            }
            Ok(GivenSecrets { stored, missing_namespaces })
        };
        let given = self.read(client, read).await;
        given.context(text!("cannot compare the Secrets of {SecretEnv} and {SecretFile}"; SecretEnv, SecretFile))
    }
}

/// The files of a commit or of a tag's object, or `None` if the server does not hand that out.
async fn files_at(repository: &Repository, id: CommitId) -> Result<Option<Snapshot>> {
    let (mut refs, name) = (Refs::clone(&repository.refs), id.to_string());
    refs.heads.insert(name.clone(), id);
    Ok(repository.fetched.tip(&*repository.git, &refs, &name).await?.peeled())
}

/// Whether two commits differ only in the Flux folders of other clusters.
fn only_others_differ(old: &Snapshot, new: &Snapshot, own: &FluxFolder) -> Result<bool> {
    for path in new.paths_changed_since(old)? {
        let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]).chain([&*path]);
        let is_flux = |folder: &str| new.read(&format!("{folder}/{}", folder::SYNC)).is_ok_and(|file| file.is_some());
        if is_below(&path, &own.path()) || !folders.any(is_flux) {
            return Ok(false);
        }
    }
    Ok(true)
}
