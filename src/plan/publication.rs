//! The step that takes the branch's tip to the registry that a cluster syncs from.

use super::{Action, Change, Place};
use crate::settings::ArtifactUrl;
use crate::state::Published;

#[derive(Debug, Clone)]
pub struct Publication {
    pub url: ArtifactUrl,
    pub is_insecure: bool,
    /// What the tag held when the plan was made. Anything else is overwritten only if it is older.
    pub replaces: Option<Published>,
    /// Whether the cluster takes the artifact only once someone has signed it.
    pub needs_signature: bool,
}

impl Publication {
    pub(super) fn change(&self) -> Change {
        Change::new(Place::Git, Action::to_reach(self.replaces.is_some()), format!("artifact {}", self.url))
            .noting("the branch's tip, published to the registry")
    }
}
