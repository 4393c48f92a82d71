//! Everything that is known about one cluster when its plan or its status is decided.

use std::fmt;
use std::rc::Rc;

use jiff::Timestamp;

use super::{ClusterImpact, ClusterState, CredentialState, Desired, Hook, Inventory, Placement, Reading};
use crate::credentials::known_hosts;
use crate::credentials::secret::Secret;
use crate::error::Error;
use crate::files::{Edited, Files};
use crate::flux::{Source, View};
use crate::manifests::ClusterRequest;
use crate::object::Object;
use crate::values::Endpoint;

/// What `bootstrap`, `rotate-key`, `uninstall` and `status` each decide from.
pub struct ObservedCluster {
    /// The cluster's name in a fleet.
    pub name: Option<String>,
    pub now: Timestamp,
    /// The options as they were given.
    pub request: ClusterRequest,
    /// Absent with `--only=git`, like the three fields that follow.
    pub context: Option<KubeContext>,
    pub cluster: Option<ClusterState>,
    /// Read only for `status`.
    pub health: Option<ControllerHealth>,
    /// Read only for `uninstall`.
    pub installation: Option<Inventory>,
    /// What Flux has brought up. It is read only where something is decided from it.
    pub tree: Option<super::LiveTree>,
    /// How the cluster and the repository fit together.
    pub sync: Reading<Observation>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct KubeContext {
    pub name: String,
    pub server: String,
}

impl fmt::Display for KubeContext {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "kube context `{}` at {}", self.name, self.server)
    }
}

pub struct ControllerHealth {
    /// Flux's CRDs, which still show a controller that was deleted.
    pub crds: Vec<Object>,
    /// What the pods of the controllers that are not ready say.
    pub fault: Option<Error>,
}

/// A cluster's [`Placement`], and everything that was read because of it.
pub struct Observation {
    placement: Placement,
    /// The branch as it is.
    pub files: Rc<dyn Files>,
    /// Empty for a rotation and an uninstall, which build no manifests. So is `impact`.
    pub desired: Desired,
    pub impact: ClusterImpact,
    pub credential: CredentialState,
    pub followed: super::Followed,
    pub given_secrets: super::GivenSecrets,
    /// The project's webhooks. They are listed only if the cluster has one, had one or is to get one.
    pub hooks: Reading<Vec<Hook>>,
    /// Another branch from which this folder is synced, if the cluster is empty and the default branch lacks the folder.
    pub home_branch: Option<String>,
}

impl std::ops::Deref for Observation {
    type Target = Placement;

    fn deref(&self) -> &Placement {
        &self.placement
    }
}

impl Observation {
    pub fn new(
        placement: Placement,
        files: Rc<dyn Files>,
        desired: Desired,
        impact: ClusterImpact,
        credential: CredentialState,
        hooks: Reading<Vec<Hook>>,
        home_branch: Option<String>,
    ) -> Self {
        Self {
            followed: Default::default(),
            given_secrets: Default::default(),
            placement,
            files,
            desired,
            impact,
            credential,
            hooks,
            home_branch,
        }
    }

    /// Whether it is this run's commit that brings a newer minor of Flux. One that is in Git already cannot be stopped.
    pub fn commits_an_upgrade(&self) -> bool {
        let wanted = self.desired.components.version.0.minor;
        self.earlier().components.is_some_and(|earlier| earlier.version.0.minor < wanted)
    }

    /// The branch with this run's commit.
    pub fn files_after(&self) -> Edited<'_> {
        Edited { base: &*self.files, edits: &self.desired.edits }
    }

    /// The SSH host with the capitals that the source's URL has, which is how Flux looks it up.
    pub fn host_as_spelled(&self) -> Endpoint {
        let endpoint = &self.link.url.endpoint;
        let built = self.desired.build.sync(&self.folder.namespace).source;
        let source = built.as_ref().or(self.cluster.as_ref().and_then(|cluster| cluster.sync().source.as_ref()));
        let url = source.and_then(|source| url::Url::parse(&Source::of(source).spec.url).ok());
        let host = url.as_ref().and_then(url::Url::host_str).filter(|host| host.eq_ignore_ascii_case(&endpoint.host));
        Endpoint { host: host.unwrap_or(&endpoint.host).to_owned(), port: endpoint.port }
    }

    /// Whether the Secret lists the host's current keys in a way that Flux does not understand.
    pub fn misreads_host_keys(&self, secret: &Secret) -> bool {
        let text = secret.get_public("known_hosts").unwrap_or_default();
        known_hosts::is_misread_by_flux(&text, &self.host_as_spelled(), self.credential.host_keys.in_use())
    }

    /// Whether a running cluster would stop syncing if it got the commit without this run's Secrets.
    pub fn commit_needs_secrets(&self) -> bool {
        let Some(cluster) = self.cluster.as_ref().filter(|cluster| cluster.sync().source.is_some()) else {
            return false;
        };
        let pull_secret = cluster.installed.components.as_ref().and_then(|running| running.image_pull_secret.as_ref());
        self.link.is_same_repository
            && (!self.is_fetched_as(cluster.sync())
                || (self.desired.record.has_age_key && !cluster.installed.record.has_age_key)
                || self.desired.components.image_pull_secret.as_ref() != pull_secret)
    }

    pub fn listed_hooks(&self) -> &[Hook] {
        self.hooks.known().map_or(&[], Vec::as_slice)
    }
}
