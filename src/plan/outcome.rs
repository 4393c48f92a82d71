//! What a run is for, and how it ended.

use serde::Serialize;

use super::Change;
use crate::error::Error;
use crate::settings::Command;

/// What a plan is to achieve.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Goal {
    /// Tie the cluster to the repository, or bring it up to date.
    Bootstrap,
    /// Replace the cluster's deploy key or deploy token.
    RotateKey,
    /// Remove Flux and revoke its credential. Workloads stay.
    Uninstall,
}

/// How a run ended. A later variant outweighs an earlier one when the outcomes of several clusters are combined.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Outcome {
    /// There was nothing to change.
    #[default]
    Unchanged,
    /// Every change was made, and was seen to work.
    Changed,
    /// There are changes that were not made: a dry run, an open pull request, or a wave that was held back.
    Pending,
    /// The run failed.
    Failed,
}

/// How a run ended for one cluster.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterOutcome {
    /// The cluster's name in a fleet.
    pub name: Option<String>,
    /// The wave that it belongs to.
    pub wave: u64,
    /// Its kube context, unless only Git was touched.
    pub context: Option<String>,
    /// The folder that it syncs.
    pub path: Option<String>,
    /// The repository, as people name it.
    pub repository: Option<String>,
    /// The URL that the cluster fetches from.
    pub url: Option<String>,
    /// The public half of the cluster's SSH key, if it has one.
    pub public_key: Option<String>,
    /// How the run ended.
    pub outcome: Outcome,
    /// What the cluster has applied, or without a cluster what Git holds, as `BRANCH@sha1:COMMIT`.
    pub revision: Option<String>,
    /// What could not be checked, so that drift there would have gone unseen.
    pub unchecked: Vec<String>,
    /// Why it failed.
    pub error: Option<Error>,
    #[serde(skip)]
    pub(crate) is_first_install: bool,
}

/// What a run planned, and what came of it.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Report {
    /// The changes that were planned. After a failure, not all of them were made.
    pub changes: Vec<Change>,
    /// Each cluster, in the order of the config file.
    pub clusters: Vec<ClusterOutcome>,
    /// The URL of each pull request that was opened, updated or found open.
    pub pull_requests: Vec<String>,
    /// Every warning that the run gave.
    pub warnings: Vec<String>,
    /// A failure that is not that of a single cluster.
    pub error: Option<Error>,
    /// The outcome for the project itself, which may change although no cluster does.
    pub(crate) project_outcome: Outcome,
}

impl From<Error> for Report {
    fn from(error: Error) -> Self {
        Self { error: Some(error), ..Self::default() }
    }
}

impl Report {
    /// The outcome of the whole run.
    pub fn outcome(&self) -> Outcome {
        let of_parts = self.clusters.iter().map(|cluster| cluster.outcome).fold(self.project_outcome, Outcome::max);
        if self.error.is_some() { Outcome::Failed } else { of_parts }
    }

    /// The error that ended a run on a single cluster, or one that ended a whole fleet's run.
    pub fn failure(&self) -> Option<&Error> {
        self.error.as_ref().or_else(|| self.clusters.first().filter(|_| !self.is_fleet())?.error.as_ref())
    }

    /// What could not be checked, for all clusters.
    pub fn unchecked(&self) -> impl Iterator<Item = &String> {
        self.clusters.iter().flat_map(|cluster| &cluster.unchecked)
    }

    pub(crate) fn is_fleet(&self) -> bool {
        self.clusters.iter().any(|cluster| cluster.name.is_some())
    }

    pub(crate) fn revision(&self) -> Option<&str> {
        self.clusters.iter().find_map(|cluster| cluster.revision.as_deref())
    }
}

impl From<Goal> for Command {
    fn from(goal: Goal) -> Self {
        match goal {
            Goal::Bootstrap => Self::Bootstrap,
            Goal::RotateKey => Self::RotateKey,
            Goal::Uninstall => Self::Uninstall,
        }
    }
}
