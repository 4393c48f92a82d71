//! How a run ended.

use serde::Serialize;

use super::Change;
use crate::error::Error;

/// In the order in which one cluster's outcome outweighs another's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    #[default]
    Unchanged,
    Changed,
    /// There are changes that were not made: a dry run, or an unmerged pull request.
    Pending,
    Failed,
}

#[derive(Debug, Clone, Default)]
pub struct ClusterOutcome {
    /// The member's name in a fleet.
    pub name: Option<String>,
    pub context: Option<String>,
    pub path: Option<String>,
    pub outcome: Outcome,
    /// What the cluster has applied, or without a cluster what Git holds, as `BRANCH@sha1:COMMIT`.
    pub revision: Option<String>,
    pub error: Option<Error>,
}

#[derive(Debug, Clone, Default)]
pub struct Report {
    /// The changes that were planned; after a failure, not all were made.
    pub changes: Vec<Change>,
    pub clusters: Vec<ClusterOutcome>,
    pub pull_request: Option<String>,
    /// A failure that no single cluster is to blame for.
    pub error: Option<Error>,
}

impl Report {
    pub fn outcome(&self) -> Outcome {
        let of_clusters = self.clusters.iter().map(|cluster| cluster.outcome).max().unwrap_or_default();
        if self.error.is_some() { Outcome::Failed } else { of_clusters }
    }

    pub fn is_fleet(&self) -> bool {
        self.clusters.iter().any(|cluster| cluster.name.is_some())
    }

    pub fn revision(&self) -> Option<&str> {
        self.clusters.iter().find_map(|cluster| cluster.revision.as_deref())
    }

    /// The error that ended a run on a single cluster, or a whole fleet's.
    pub fn failure(&self) -> Option<&Error> {
        self.error.as_ref().or_else(|| self.clusters.first().filter(|_| !self.is_fleet())?.error.as_ref())
    }

    /// Adds the clusters of a fleet that live in another repository.
    pub fn absorb(&mut self, other: Self) {
        self.changes.extend(other.changes);
        self.clusters.extend(other.clusters);
        self.pull_request = self.pull_request.take().or(other.pull_request);
        self.error = self.error.take().or(other.error);
    }
}
