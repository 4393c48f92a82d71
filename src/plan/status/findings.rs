//! What `status` found. This is also the form of its JSON.

use serde::Serialize;

use crate::error::Error;

/// What `status` found, for one cluster or for each cluster of a fleet.
#[derive(Debug)]
pub struct StatusReport {
    pub(crate) clusters: Vec<Status>,
    pub(crate) now: jiff::Timestamp,
}

impl StatusReport {
    /// Whether any cluster has something that needs fixing.
    pub fn has_problems(&self) -> bool {
        self.clusters.iter().any(|cluster| !cluster.problems.is_empty())
    }

    /// Whether any check had to be skipped, for example for want of a token.
    pub fn has_skipped_checks(&self) -> bool {
        self.clusters.iter().any(|cluster| !cluster.skipped.is_empty())
    }
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The cluster's name in a fleet.
    pub name: Option<String>,
    pub context: String,
    pub server: String,
    pub namespace: String,
    pub version: Option<String>,
    /// The newest release of Flux, if it is newer than the installed one.
    pub newer_version: Option<String>,
    pub url: Option<String>,
    pub branch: Option<String>,
    pub path: Option<String>,
    /// What the cluster has applied.
    pub revision: Option<String>,
    pub tip: Option<String>,
    pub controllers: Vec<Controller>,
    pub credential: Option<Credential>,
    /// Titles of keys that other clusters on this path registered.
    pub other_keys: Vec<String>,
    pub host_keys_match: Option<bool>,
    /// The objects that differ from Git; absent if Git was not read.
    pub drift: Option<Vec<String>>,
    pub problems: Vec<Problem>,
    pub skipped: Vec<Problem>,
}

#[derive(Debug, Serialize)]
pub struct Controller {
    pub name: String,
    pub ready: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Credential {
    pub kind: &'static str,
    pub registered: Option<bool>,
    pub permission: Option<&'static str>,
    pub created: Option<String>,
    pub expires: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Problem {
    pub problem: String,
    pub remedy: String,
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let problem = [error.message].into_iter().chain(error.details).collect::<Vec<_>>().join("\n");
        Self { problem, remedy: error.hints.join("; ") }
    }
}
