//! Everything that is known about one cluster when its plan is decided.

use jiff::Timestamp;

use super::desired::ManifestInputs;
use super::link::LinkFacts;
use super::{ClusterImpact, ClusterState, Credentials, Desired, Hook, HostKeys, Link, RepositoryState, WebhookState};
use crate::credentials::secret::{AGE_SECRET, CredentialKind, Secret};
use crate::credentials::{WEBHOOK_NAME, known_hosts};
use crate::error::Result;
use crate::files::Files;
use crate::manifests::sync::{DEFAULT_SECRET, SyncObjects};
use crate::manifests::{ClusterRequest, FluxFolder, Installed};
use crate::overlay;
use crate::settings::{Only, WebhookUrl, chosen};
use crate::values::{Endpoint, ProjectPath};

/// The fields of a Flux Kustomization that change what it builds.
const RESHAPING_FIELDS: [&str; 5] = ["patches", "postBuild", "commonMetadata", "images", "components"];

pub struct Observation {
    pub now: Timestamp,
    /// The request, with earlier choices filled in.
    pub request: ClusterRequest,
    pub folder: FluxFolder,
    pub in_git: Installed,
    pub cluster: Option<ClusterState>,
    pub link: Link,
    pub host_keys: HostKeys,
    pub desired: Desired,
    pub impact: ClusterImpact,
    /// The project that a moving cluster comes from, if it is on the same host.
    pub previous: Option<(ProjectPath, Credentials)>,
    /// Whether the branch's protection would refuse a push with the cluster's key.
    pub branch_blocks_key: bool,
    /// Whether the cluster's key can read the repository although the host does not list it as a deploy key.
    /// That is so for a user's own key, and when the list is hidden from this login.
    pub unlisted_key_works: bool,
    /// Whether patches or substitutions above Flux's folder, which Bowline does not build, may change its objects.
    pub has_outer_patches: bool,
    /// The project's webhooks. They are listed only if the cluster has one, had one or is to get one.
    pub hooks: Vec<Hook>,
}

impl Observation {
    /// The observation before any manifest is rendered or compared.
    pub fn recalled(
        request: &ClusterRequest,
        folder: FluxFolder,
        repository: &RepositoryState,
        files: &dyn Files,
        cluster: Option<ClusterState>,
        now: Timestamp,
    ) -> Result<Self> {
        let in_git = Installed::in_git(files, &folder)?;
        let settings = request.settings.over(&earlier_choices(&in_git, cluster.as_ref()).as_settings());
        let request = ClusterRequest { options: settings.options()?, settings, ..request.clone() };
        let facts = LinkFacts {
            request: &request,
            repository,
            cluster: cluster.as_ref(),
            folder: &folder,
            in_git: &in_git.sync,
        };
        let link = facts.link()?;
        Ok(Self {
            now,
            request,
            folder,
            in_git,
            cluster,
            link,
            host_keys: HostKeys::default(),
            desired: Desired::default(),
            impact: ClusterImpact::default(),
            previous: None,
            branch_blocks_key: false,
            unlisted_key_works: false,
            has_outer_patches: false,
            hooks: Vec::new(),
        })
    }

    /// The choices of earlier runs.
    pub fn earlier(&self) -> Installed {
        earlier_choices(&self.in_git, self.cluster.as_ref())
    }

    /// What the cluster's folder is made from, given the earlier choices and the branch.
    pub fn manifest_inputs<'a>(&'a self, earlier: &'a Installed, branch: &'a str) -> ManifestInputs<'a> {
        let Self { request, folder, in_git, link, .. } = self;
        ManifestInputs { request, folder, in_git, earlier, source: Some((link, branch)) }
    }

    /// The SSH host with the capitals that the source's URL has, which is how Flux looks it up.
    pub fn host_as_spelled(&self) -> Endpoint {
        let endpoint = &self.link.url.endpoint;
        let built = self.desired.build.sync(&self.folder.namespace).source;
        let source = built.as_ref().or(self.cluster.as_ref().and_then(|cluster| cluster.sync().source.as_ref()));
        let url = source.and_then(|source| url::Url::parse(source.text("/spec/url")).ok());
        let host = url.as_ref().and_then(url::Url::host_str).filter(|host| host.eq_ignore_ascii_case(&endpoint.host));
        Endpoint { host: host.unwrap_or(&endpoint.host).to_owned(), port: endpoint.port }
    }

    /// Whether the Secret lists the host's current keys in a way that Flux does not understand.
    pub fn misreads_host_keys(&self, secret: &Secret) -> bool {
        let text = secret.get_public("known_hosts").unwrap_or_default();
        known_hosts::is_misread_by_flux(&text, &self.host_as_spelled(), self.host_keys.in_use())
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

    fn is_fetched_as(&self, sync: &SyncObjects) -> bool {
        sync.url().is_some_and(|url| url.is_equivalent(&self.link.url))
            && sync.uses_github_app() == (self.link.kind == CredentialKind::App)
            && (sync.secret_name() == Some(self.secret_name()) || self.link.kind == CredentialKind::Anonymous)
    }

    /// Whether a running cluster would stop syncing if it got the commit without this run's Secrets.
    pub fn commit_needs_secrets(&self) -> bool {
        self.cluster
            .as_ref()
            .filter(|cluster| cluster.sync().source.is_some() && self.link.is_same_repository)
            .is_some_and(|cluster| {
                let pull_secret =
                    cluster.installed.components.as_ref().and_then(|running| running.image_pull_secret.as_ref());
                !self.is_fetched_as(cluster.sync())
                    || (self.desired.record.has_age_key && !cluster.installed.record.has_age_key)
                    || self.desired.components.image_pull_secret.as_ref() != pull_secret
            })
    }

    pub fn finds_outer_patches(&self, files: &dyn Files) -> Result<bool> {
        let root = self.desired.build.sync(&self.folder.namespace).kustomization;
        let by_root = root.is_some_and(|root| RESHAPING_FIELDS.iter().any(|field| !root.at("/spec")[field].is_null()));
        Ok(by_root || overlay::transforms(files, self.folder.cluster.as_str())?)
    }

    pub fn secret_name(&self) -> &str {
        chosen(&self.request.options.sync.secret_name).map_or(DEFAULT_SECRET, |name| name)
    }

    /// Where today's credential is: under another name, if `--secret-name` has just changed.
    pub fn current_secret(&self, cluster: &ClusterState) -> Secret {
        Some(cluster.secret(self.secret_name())).filter(Secret::exists).unwrap_or_else(|| cluster.sync_secret())
    }

    /// What `--webhook-url` is to be, and what it is in Git and in the cluster.
    pub fn webhook_addresses(&self) -> Vec<WebhookUrl> {
        let in_cluster = self.cluster.as_ref().and_then(|cluster| cluster.installed.record.webhook_url());
        [chosen(&self.request.options.production.webhook_url).cloned(), self.in_git.record.webhook_url(), in_cluster]
            .into_iter()
            .flatten()
            .collect()
    }

    pub fn webhook(&self, cluster: &ClusterState) -> WebhookState<'_> {
        WebhookState::new(&self.hooks, cluster, &self.folder, &self.webhook_addresses())
    }

    /// The Secrets that a decision needs to see.
    pub fn secret_names(&self) -> Vec<String> {
        let options = &self.request.options;
        let has_age_key =
            chosen(&options.customisation.sops_age_key_file).is_some() || self.earlier().record.has_age_key;
        let had_age_key = self.cluster.as_ref().is_some_and(|cluster| cluster.installed.record.has_age_key);
        let pull_secret = chosen(&options.components.image_pull_secret);
        let names = [
            Some(self.secret_name()),
            (has_age_key || had_age_key).then_some(AGE_SECRET),
            pull_secret.map(|name| &**name),
            (options.production.webhook_url.is_some() || !self.webhook_addresses().is_empty()).then_some(WEBHOOK_NAME),
        ];
        names.into_iter().flatten().map(str::to_owned).collect()
    }
}

/// What Git holds, and for what Git lacks, what the cluster runs.
fn earlier_choices(in_git: &Installed, cluster: Option<&ClusterState>) -> Installed {
    cluster.map_or_else(|| in_git.clone(), |cluster| in_git.or(&cluster.installed))
}
