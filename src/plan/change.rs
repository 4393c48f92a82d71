//! A change as people and scripts read it.

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    Host,
    Git,
    Cluster,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    Delete,
}

/// Text before and after. It never holds a Secret's values.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diff {
    pub before: String,
    pub after: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub place: Place,
    pub action: Action,
    pub object: String,
    pub note: Option<String>,
    pub diff: Option<Diff>,
    /// The cluster of a fleet that the change is for.
    pub cluster: Option<String>,
}

impl Change {
    pub fn new(place: Place, action: Action, object: impl ToString) -> Self {
        Self { place, action, object: object.to_string(), note: None, diff: None, cluster: None }
    }

    pub fn noting(self, note: impl ToString) -> Self {
        Self { note: Some(note.to_string()), ..self }
    }

    pub fn with_diff(self, diff: Option<Diff>) -> Self {
        Self { diff, ..self }
    }
}

impl Action {
    pub fn to_reach(exists: bool) -> Self {
        if exists { Self::Update } else { Self::Create }
    }
}
