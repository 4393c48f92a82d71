//! What a Git host says about a project, in the same form for every kind of host.

use jiff::Timestamp;

use crate::credentials::PublicKey;
use crate::values::{ProjectPath, RepositoryUrl, Visibility};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Project {
    /// The path as the host spells it, which differs from the one asked for after a rename.
    pub path: ProjectPath,
    pub visibility: Visibility,
    pub default_branch: Option<String>,
    pub ssh_url: RepositoryUrl,
    pub is_archived: bool,
    pub is_being_deleted: bool,
    /// False only if the host says that the login may not manage keys, tokens and teams.
    pub may_administer: bool,
}

/// The account that a missing project would be created under.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Owner {
    pub id: u64,
    pub is_user: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeployKey {
    pub id: u64,
    pub title: String,
    pub key: PublicKey,
    pub is_writable: bool,
    /// False if the host keeps the key but refuses it by policy.
    pub is_enabled: bool,
    pub created: Option<Timestamp>,
    /// `None` if the key was never used, or the host does not tell.
    pub last_used: Option<Timestamp>,
    pub expires: Option<Timestamp>,
}

/// A GitLab deploy token that is not revoked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeployToken {
    pub id: u64,
    pub name: String,
    pub username: String,
    pub expires: Option<Timestamp>,
}

/// A project's webhook.
#[derive(Debug, Clone)]
pub struct Hook {
    pub id: u64,
    /// Its path may be all that protects a receiver.
    pub url: secrecy::SecretString,
    /// Whether it is switched on and reports every push, with the settings that Bowline gives a hook.
    pub is_intact: bool,
    /// How its latest delivery failed, if the list of hooks tells. Some hosts tell only when asked about one hook.
    pub failure: Option<String>,
}

/// An open pull or merge request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
    pub title: String,
    pub body: String,
}

/// How a team's access to a project compares with the access that was asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TeamState {
    NoAccess,
    OtherPermission,
    AsWanted,
}

impl TeamState {
    /// The state of a team that has some access.
    pub fn with_access(is_as_wanted: bool) -> Self {
        if is_as_wanted { Self::AsWanted } else { Self::OtherPermission }
    }
}
