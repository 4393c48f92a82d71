//! What a run makes sure of just before a write that could cut the cluster off from Git.
//!
//! The host, Git and the cluster have no transaction in common, and minutes may pass between a plan and its writes.

use crate::credentials::secret::{CredentialKind, Secret};
use crate::state::Redirection;

#[derive(Debug, Clone)]
pub enum Confirmation {
    /// Nobody else has pointed the source or the root Kustomization elsewhere.
    Sync(Redirection),
    /// The Secret's credential is still as it was observed, or as this run has written it since.
    Credential { observed: Secret, kind: CredentialKind },
    /// Nobody else has written the Secret that the source is about to leave. A run that revokes claims that there
    /// first, and to such a run a credential in another Secret looks like an orphan.
    Untouched(Secret),
}

impl Confirmation {
    /// The title of a stage that only confirms.
    pub const TITLE: &str = "Checking for other runs";
}
