//! One change of a plan, as people and scripts read it.

use serde::Serialize;

use super::Diff;

/// Where a change is made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Place {
    /// The Git host: the project, its keys, its hooks and its pull requests.
    Host,
    /// The files and branches of the repository.
    Git,
    /// The Kubernetes cluster.
    Cluster,
}

/// What a change does to its object.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Action {
    /// The object does not exist yet.
    Create,
    /// The object exists and changes.
    Update,
    /// The object is removed.
    Delete,
}

/// One thing that a plan changes. It never holds the values of a Secret.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// Where the change is made.
    pub place: Place,
    /// What it does.
    pub action: Action,
    /// What it changes, such as a file's path, `deploy key` or `Deployment/flux-system/helm-controller`.
    pub object: String,
    /// A few words on how or why.
    pub note: Option<String>,
    /// The cluster of a fleet that the change is for.
    pub cluster: Option<String>,
    pub(crate) diff: Option<Diff>,
}

impl Change {
    pub(crate) const FETCH_NOW: &str = "fetch now";
    pub(crate) const PULL_REQUEST: &str = "pull request";

    /// Whether someone who agreed to this change has also agreed to `other`, which is of the same object.
    ///
    /// What a new object holds follows from the options, and may have been a guess until the project existed.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        let is_same_kind = (self.place, self.action) == (other.place, other.action);
        is_same_kind && (self.action != Action::Update || (&self.note, &self.diff) == (&other.note, &other.diff))
    }

    /// Whether this only asks Flux to sync now, and changes no setting.
    pub fn only_asks_to_sync(&self) -> bool {
        self.note.as_deref() == Some(Self::FETCH_NOW)
    }

    pub(crate) fn new(place: Place, action: Action, object: impl ToString) -> Self {
        Self { place, action, object: object.to_string(), note: None, diff: None, cluster: None }
    }

    pub(crate) fn noting(self, note: impl ToString) -> Self {
        Self { note: Some(note.to_string()), ..self }
    }

    pub(crate) fn with_diff(self, diff: Option<Diff>) -> Self {
        Self { diff, ..self }
    }
}

impl Action {
    /// An update if the object exists, and otherwise its creation.
    pub(crate) fn to_reach(exists: bool) -> Self {
        if exists { Self::Update } else { Self::Create }
    }
}

/// The object, with the note in brackets.
impl std::fmt::Display for Change {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.note {
            Some(note) => write!(formatter, "{} ({note})", self.object),
            None => formatter.write_str(&self.object),
        }
    }
}
