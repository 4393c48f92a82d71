//! What `status` found. This is also the form of its JSON.

use serde::Serialize;

use crate::error::Error;

/// What `status` found, for one cluster or for each cluster of a fleet.
#[derive(Debug)]
pub struct StatusReport {
    pub(crate) clusters: Vec<ClusterStatus>,
    pub(crate) now: jiff::Timestamp,
}

impl StatusReport {
    /// Each cluster, in the order of the config file.
    pub fn clusters(&self) -> &[ClusterStatus] {
        &self.clusters
    }

    /// Whether any cluster has something that needs fixing.
    pub fn has_problems(&self) -> bool {
        self.clusters.iter().any(|cluster| !cluster.problems.is_empty())
    }

    /// Whether any check had to be skipped, for example for want of a token.
    pub fn has_skipped_checks(&self) -> bool {
        self.clusters.iter().any(|cluster| !cluster.skipped.is_empty())
    }
}

/// What `status` found for one cluster.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterStatus {
    /// The cluster's name in a fleet.
    pub name: Option<String>,
    /// The kube context.
    pub context: String,
    /// The API server's address.
    pub server: String,
    /// Flux's namespace.
    pub namespace: String,
    /// The version of Flux, if it is installed.
    pub version: Option<String>,
    /// The newest release of Flux, if it is newer than the installed one.
    pub newer_version: Option<String>,
    /// The URL that the cluster fetches from.
    pub url: Option<String>,
    /// The artifact that it follows in place of Git.
    pub artifact: Option<String>,
    /// What has to be released before the cluster sees Flux's folder as the branch has it.
    pub pending: Option<String>,
    /// Each option and image that is in force although Flux's own files say otherwise, because a patch sets it.
    pub overridden: Vec<String>,
    /// The branch that it follows.
    pub branch: Option<String>,
    /// The folder that it syncs.
    pub path: Option<String>,
    /// What the cluster has applied.
    pub revision: Option<String>,
    /// The newest commit of that branch.
    pub tip: Option<String>,
    /// Flux's controllers, and added ones.
    pub controllers: Vec<ControllerStatus>,
    /// What the cluster logs in to Git with.
    pub credential: Option<CredentialStatus>,
    /// Titles of keys that other clusters on this path registered.
    pub other_keys: Vec<String>,
    /// Whether the cluster has the host's SSH keys; absent if they were not compared.
    pub host_keys_match: Option<bool>,
    /// The objects that differ from Git; absent if Git was not read.
    pub drift: Option<Vec<String>>,
    /// How many of the cluster's sources, Kustomizations and HelmReleases are ready; absent if not all were read.
    pub objects: Option<crate::health::Tally>,
    #[serde(skip)]
    pub(crate) tree: crate::health::Health,
    /// What needs fixing.
    pub problems: Vec<Problem>,
    /// The checks that could not be made.
    pub skipped: Vec<Problem>,
}

/// The state of one controller.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct ControllerStatus {
    /// The name of its Deployment.
    pub name: String,
    /// Whether all of its pods run its current spec.
    pub ready: bool,
}

/// The state of a cluster's credential.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct CredentialStatus {
    /// `deploy-key`, `token`, `deploy-token`, `github-app` or `none`.
    pub kind: &'static str,
    /// Whether the host honours it; absent if the host was not asked.
    pub registered: Option<bool>,
    /// `read-only` or `read-write`.
    pub permission: Option<&'static str>,
    /// When it was made, in RFC 3339.
    pub created: Option<String>,
    /// When it expires, in RFC 3339.
    pub expires: Option<String>,
}

/// Something that is wrong, or that could not be checked.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// What is wrong. The first line sums it up.
    pub problem: String,
    /// The command or the step that mends it.
    pub remedy: String,
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let problem = [error.message].into_iter().chain(error.details).collect::<Vec<_>>().join("\n");
        Self { problem, remedy: error.hints.join("; ") }
    }
}
