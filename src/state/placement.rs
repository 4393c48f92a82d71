//! Where a cluster belongs: its repository, its folder, its way of logging in, and the options that earlier runs chose.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::desired::ManifestInputs;
use super::link::LinkFacts;
use super::{ClusterState, Link, Neighbour, RepositoryState};
use crate::credentials::WEBHOOK_NAME;
use crate::credentials::secret::{AGE_SECRET, Annotation, CredentialKind, Secret};
use crate::error::Result;
use crate::manifests::sync::{AUTHORITY_SECRET, COSIGN_SECRET, DEFAULT_SECRET, PULL_SECRET, SyncObjects};
use crate::manifests::{ClusterRequest, FluxFolder, Installed};
use crate::settings::{Only, WebhookUrl, chosen};

pub struct Placement {
    pub now: Timestamp,
    /// The request, with earlier choices filled in.
    pub request: ClusterRequest,
    pub repository: Arc<RepositoryState>,
    pub folder: FluxFolder,
    pub in_git: Installed,
    /// Absent with `--only=git`.
    pub cluster: Option<ClusterState>,
    pub link: Link,
}

impl Placement {
    pub fn new(
        request: &ClusterRequest,
        folder: FluxFolder,
        repository: Arc<RepositoryState>,
        in_git: Installed,
        cluster: Option<ClusterState>,
        now: Timestamp,
    ) -> Result<Self> {
        let settings = request.settings.over(&earlier_choices(&in_git, cluster.as_ref()).as_settings());
        let request = ClusterRequest { options: settings.options()?, settings, ..request.clone() };
        let facts = LinkFacts {
            request: &request,
            repository: &repository,
            cluster: cluster.as_ref(),
            folder: &folder,
            in_git: &in_git.sync,
        };
        let link = facts.link()?;
        Ok(Self { now, request, repository, folder, in_git, cluster, link })
    }

    /// The choices of earlier runs.
    pub fn earlier(&self) -> Installed {
        earlier_choices(&self.in_git, self.cluster.as_ref())
    }

    /// What the cluster's folder is made from, given the earlier choices.
    pub fn manifest_inputs<'a>(&'a self, earlier: &'a Installed) -> ManifestInputs<'a> {
        let Self { request, folder, in_git, link, repository, .. } = self;
        ManifestInputs { request, folder, in_git, earlier, source: Some((link, &repository.branch)) }
    }

    /// The other clusters that have a credential for this folder.
    pub fn neighbours(&self) -> Vec<Neighbour<'_>> {
        self.repository.neighbours(&self.folder, self.cluster.as_ref().map(|cluster| &*cluster.uid), self.now)
    }

    /// Whether an empty cluster joins a folder that already holds Flux.
    pub fn is_rebuild(&self) -> bool {
        let is_empty = |cluster: &ClusterState| cluster.sync().source.is_none() && !cluster.sync_secret().exists();
        self.cluster.as_ref().is_some_and(is_empty) && self.in_git.sync.source.is_some()
    }

    /// The folder that the cluster leaves behind on the same branch, if it is being renamed.
    pub fn old_folder(&self) -> Option<FluxFolder> {
        let cluster = self.cluster.as_ref().filter(|cluster| cluster.branch() == Some(&self.repository.branch))?;
        let old = FluxFolder { cluster: cluster.sync().path()?, namespace: cluster.namespace.clone() };
        (self.link.is_same_repository && old.cluster != self.folder.cluster).then_some(old)
    }

    pub fn is_cluster_only(&self) -> bool {
        self.request.options.run.only == Some(Only::Cluster)
    }

    /// Whether `--only=cluster` is asked for a credential that Git does not use yet. It is then only added to the
    /// Secret, ready for a pull request.
    pub fn only_adds_credential(&self) -> bool {
        let is_running = self.cluster.as_ref().is_some_and(|cluster| cluster.sync().source.is_some());
        self.is_cluster_only() && is_running && self.link.is_same_repository && !self.is_fetched_as(&self.in_git.sync)
    }

    /// Whether `--only=git` changes the credential that a cluster, which may be running, needs.
    pub fn switches_unseen_cluster(&self) -> bool {
        self.cluster.is_none() && self.in_git.sync.source.is_some() && !self.is_fetched_as(&self.in_git.sync)
    }

    pub(super) fn is_fetched_as(&self, sync: &SyncObjects) -> bool {
        sync.url().is_some_and(|url| url.is_equivalent(&self.link.url))
            && sync.artifact().as_ref() == chosen(&self.request.options.source.sync_from)
            && sync.uses_github_app() == (self.link.kind == CredentialKind::App)
            && (sync.secret_name() == Some(self.secret_name()) || self.link.kind == CredentialKind::Anonymous)
    }

    pub fn secret_name(&self) -> &str {
        chosen(&self.request.options.sync.secret_name).map_or(DEFAULT_SECRET, |name| name)
    }

    /// Where today's credential is: under another name, if `--secret-name` has just changed.
    pub fn current_secret(&self, cluster: &ClusterState) -> Secret {
        let (named, in_use) = (cluster.secret(self.secret_name()), cluster.sync_secret());
        // A Secret that an earlier change of name left behind has an older credential, which a rotation may be revoking.
        let is_left_behind = named.annotation(Annotation::CopiedTo).is_some()
            && named.annotation(Annotation::Credential) == in_use.annotation(Annotation::Credential)
            && cluster.other_users_of(&named).next().is_none();
        if named.exists() && !is_left_behind { named } else { in_use }
    }

    /// The Secret that the source gives up, with its credential, for one that has a credential already.
    pub fn abandoned_secret(&self, cluster: &ClusterState) -> Option<Secret> {
        let in_use = cluster.secret(cluster.sync().secret_name()?);
        (in_use.id() != self.current_secret(cluster).id()).then_some(in_use)
    }

    /// What `--webhook-url` is to be, and what it is in Git and in the cluster.
    pub fn webhook_addresses(&self) -> Vec<WebhookUrl> {
        let in_cluster = self.cluster.as_ref().and_then(|cluster| cluster.installed.record.webhook_url());
        [chosen(&self.request.options.production.webhook_url).cloned(), self.in_git.record.webhook_url(), in_cluster]
            .into_iter()
            .flatten()
            .collect()
    }

    /// The Secrets that a decision needs to see.
    pub fn secret_names(&self) -> Vec<String> {
        let options = &self.request.options;
        let has_age_key = options.customisation.sops_age_key_file.is_some() || self.earlier().record.has_age_key;
        let had_age_key = self.cluster.as_ref().is_some_and(|cluster| cluster.installed.record.has_age_key);
        let pull_secret = chosen(&options.components.image_pull_secret);
        let names = [
            Some(self.secret_name()),
            (has_age_key || had_age_key).then_some(AGE_SECRET),
            pull_secret.map(|name| &**name),
            (options.production.webhook_url.is_some() || !self.webhook_addresses().is_empty()).then_some(WEBHOOK_NAME),
        ];
        let syncs = self.cluster.iter().map(ClusterState::sync).chain([&self.in_git.sync]);
        let mut for_artifact: Vec<&str> = syncs.flat_map(SyncObjects::artifact_secrets).map(|(name, _)| name).collect();
        if chosen(&options.source.sync_from).is_some() {
            for_artifact.extend([PULL_SECRET, AUTHORITY_SECRET, COSIGN_SECRET]);
        }
        BTreeSet::from_iter(names.into_iter().flatten().chain(for_artifact)).into_iter().map(str::to_owned).collect()
    }
}

/// What Git holds, and for what Git lacks, what the cluster runs.
fn earlier_choices(in_git: &Installed, cluster: Option<&ClusterState>) -> Installed {
    cluster.map_or_else(|| in_git.clone(), |cluster| in_git.or(&cluster.choices()))
}
