//! A project on its host, and the tip of the branch that a run is about.

use super::{Address, DeployKey, DeployToken, Owner, Project, TeamState};
use crate::credentials::PublicKey;
use crate::error::{Error, Result};
use crate::values::{CommitId, TeamAccess};

#[derive(Debug, Clone)]
pub struct RepositoryState {
    pub address: Address,
    pub project: Option<Project>,
    /// Set if the project is missing.
    pub owner: Option<Owner>,
    /// Listing these takes a role that not every run needs, so a refusal counts only once they matter.
    pub keys: Result<Vec<DeployKey>>,
    pub tokens: Result<Vec<DeployToken>>,
    /// Each team that the options name, and the access that it has now.
    pub teams: Vec<(TeamAccess, TeamState)>,
    /// Why the login may not push, if it was checked and may not.
    pub push_refusal: Option<Error>,
    pub branch: String,
    /// Whether a tag has the name that was given as the branch.
    pub is_branch_a_tag: bool,
    /// The branch's tip. A missing branch is read from the default one.
    pub tip: Option<CommitId>,
}

impl RepositoryState {
    /// A repository on a server that has no API, before its branches are known.
    pub fn without_api(address: Address) -> Self {
        Self {
            address,
            project: None,
            owner: None,
            keys: Ok(Vec::new()),
            tokens: Ok(Vec::new()),
            teams: Vec::new(),
            push_refusal: None,
            branch: String::new(),
            is_branch_a_tag: false,
            tip: None,
        }
    }

    /// The keys that are known. A decision that depends on the list being whole looks at `keys` itself.
    pub fn listed_keys(&self) -> &[DeployKey] {
        self.keys.as_deref().unwrap_or_default()
    }

    pub fn listed_tokens(&self) -> &[DeployToken] {
        self.tokens.as_deref().unwrap_or_default()
    }

    pub fn registered(&self, key: &PublicKey) -> Option<&DeployKey> {
        self.keys.iter().flatten().find(|registered| registered.key == *key)
    }

    /// False only if the host has shown that the login may not manage the project.
    ///
    /// A custom role or an administrator may have a low rank, but only those who may manage deploy keys can list them.
    pub fn may_administer(&self) -> bool {
        self.keys.is_ok() || self.project.as_ref().is_none_or(|project| project.may_administer)
    }

    pub fn revision(&self) -> Option<String> {
        self.tip.map(|commit| format!("{}@sha1:{commit}", self.branch))
    }
}
