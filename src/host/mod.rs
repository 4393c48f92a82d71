//! A project on GitHub, GitLab or Gitea, behind one trait.

mod api;
mod gitea;
mod github;
mod github_client;
mod gitlab;
mod gitlab_client;
mod gitlab_records;
mod writes;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use secrecy::SecretString;

pub use self::github_client::github_api_url;
use crate::credentials::{GitHubApp, PublicKey};
use crate::error::{Error, Result};
use crate::git::Auth;
use crate::net::Http;
use crate::values::{Hostname, ProjectPath, RepositoryUrl};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Provider {
    Github,
    Gitlab,
    Gitea,
    /// Any Git server; it has no API.
    Git,
}

impl Provider {
    pub const HOSTED: [Self; 3] = [Self::Github, Self::Gitlab, Self::Gitea];

    /// The provider whose own service a URL is on.
    pub fn serving(url: &RepositoryUrl) -> Option<Self> {
        let is_at =
            |provider: &Self| provider.public_host().is_some_and(|host| host.endpoint.host == url.endpoint.host);
        Self::HOSTED.into_iter().find(is_at)
    }

    /// The provider's own service, the only host that gets a token without being named.
    pub fn public_host(self) -> Option<Hostname> {
        match self {
            Self::Github => "github.com".parse().ok(),
            Self::Gitlab => "gitlab.com".parse().ok(),
            Self::Gitea => "gitea.com".parse().ok(),
            Self::Git => None,
        }
    }

    /// The variables that may hold the token, the preferred one first; `GIT_PASSWORD` for `Git`.
    pub fn token_variables(self) -> &'static [&'static str] {
        match self {
            Self::Github => &["GITHUB_TOKEN", "GH_TOKEN"],
            Self::Gitlab => &["GITLAB_TOKEN"],
            Self::Gitea => &["GITEA_TOKEN"],
            Self::Git => &["GIT_PASSWORD"],
        }
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Github => "github",
            Self::Gitlab => "gitlab",
            Self::Gitea => "gitea",
            Self::Git => "git",
        })
    }
}

/// Ordered from the fewest readers to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Visibility {
    Private,
    Internal,
    Public,
}

impl fmt::Display for Visibility {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Private => "private",
            Self::Internal => "internal",
            Self::Public => "public",
        })
    }
}

/// How Bowline itself logs in to a host.
#[derive(Debug, Clone)]
pub enum Login {
    Token(SecretString),
    App(GitHubApp),
}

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

/// A team and its permission, by flux's names: pull, triage, push, maintain, admin, or a custom role on GitHub.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TeamAccess {
    pub team: String,
    pub permission: String,
}

/// An open pull or merge request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
    pub title: String,
    pub body: String,
}

/// One project on one host, which may not exist yet.
///
/// Reads need no earlier call, so they can all run at once, and a list of a missing project is empty.
/// Writes survive a lost reply or a rival: they look before writing again, and finding the work done is success.
#[async_trait]
pub trait Host: Send + Sync {
    /// The login for Git over HTTP.
    fn git_auth(&self) -> Auth;

    async fn project(&self) -> Result<Option<Project>>;
    /// Fails if the owner does not exist or the login visibly cannot create a project there.
    async fn owner(&self) -> Result<Owner>;
    /// Creates an empty project.
    async fn create_project(&self, owner: &Owner, visibility: Visibility) -> Result<Project>;
    /// Sets what is given; the branch exists.
    async fn update_project(&self, visibility: Option<Visibility>, default_branch: Option<&str>) -> Result<()>;

    async fn deploy_keys(&self) -> Result<Vec<DeployKey>>;
    async fn add_deploy_key(&self, title: &str, key: &PublicKey, is_writable: bool) -> Result<()>;
    /// Edits the key where the host can, else deletes it and adds it again.
    async fn set_key_permission(&self, key: &DeployKey, is_writable: bool) -> Result<()> {
        self.delete_deploy_key(key.id).await?;
        self.add_deploy_key(&key.title, &key.key, is_writable).await
    }
    async fn delete_deploy_key(&self, id: u64) -> Result<()>;
    /// Whether branch protection would refuse a push with a read-write key. Only GitLab tells.
    async fn blocks_key_push(&self, _branch: &str, _key_id: Option<u64>) -> Result<bool> {
        Ok(false)
    }

    async fn deploy_tokens(&self) -> Result<Vec<DeployToken>> {
        Ok(Vec::new())
    }
    /// Makes a token that can read the repository. One whose reply was lost is revoked.
    async fn add_deploy_token(&self, _name: &str) -> Result<(DeployToken, SecretString)> {
        Err(no_deploy_tokens())
    }
    async fn delete_deploy_token(&self, _id: u64) -> Result<()> {
        Err(no_deploy_tokens())
    }

    /// Whether the team has access, and if so whether it is the wanted one.
    async fn has_team_access(&self, wanted: &TeamAccess) -> Result<Option<bool>>;
    async fn grant_team_access(&self, access: &TeamAccess) -> Result<()>;

    async fn pull_request(&self, head: &str, base: &str) -> Result<Option<PullRequest>>;
    async fn open_pull_request(&self, head: &str, base: &str, title: &str, body: &str) -> Result<PullRequest>;
    async fn update_pull_request(&self, number: u64, title: &str, body: &str) -> Result<()>;
}

/// Sends nothing, except to turn an App's key into a token. `provider` is not `Git`.
pub async fn connect(
    http: &Http,
    provider: Provider,
    hostname: &Hostname,
    project: &ProjectPath,
    login: &Login,
) -> Result<Arc<dyn Host>> {
    Ok(match (provider, login) {
        (Provider::Github, _) => Arc::new(github::GitHub::connect(http, hostname, project, login).await?),
        (Provider::Gitlab, Login::Token(token)) => Arc::new(gitlab::GitLab::new(http, hostname, project, token)?),
        (Provider::Gitea, Login::Token(token)) => Arc::new(gitea::Gitea::new(http, hostname, project, token)?),
        (Provider::Git, _) => return Err(Error::usage("a plain Git server has no API")),
        (_, Login::App(_)) => return Err(Error::usage("a GitHub App works only with `bootstrap github`")),
    })
}

fn no_deploy_tokens() -> Error {
    Error::usage("only GitLab has deploy tokens").hint("use a deploy key or `--token-auth`")
}
