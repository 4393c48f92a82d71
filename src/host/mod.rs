//! Talks to the API of a Git host. Every kind of host is behind the one trait [`Host`]; `CONTRIBUTING.md` says how to add
//! another.

mod api;
mod bitbucket;
mod bitbucket_records;
mod gitea;
mod github;
mod github_client;
mod gitlab;
mod gitlab_client;
mod gitlab_records;
mod hook_record;
mod pace;
mod paging;
mod writes;

pub use bitbucket::project_key;

use std::sync::Arc;

use async_trait::async_trait;
use secrecy::SecretString;

use crate::credentials::{GitHubApp, PublicKey};
use crate::error::{Error, Result};
use crate::git::Auth;
use crate::net::{Deadline, Http};
use crate::state::{DeployKey, DeployToken, Hook, Owner, Project, PullRequest, TeamState};
use crate::text::text;
use crate::values::{Hostname, ProjectPath, Provider, TeamAccess, Visibility};

/// How Bowline itself logs in to a host.
#[derive(Debug, Clone)]
pub enum Login {
    Token(SecretString),
    App(GitHubApp),
}

/// One project on one host, which may not exist yet.
///
/// Reads need no earlier call, so they can all run at once, and a list of a missing project is empty.
/// Writes survive a lost reply or a rival: they look before writing again, and finding the work done is success.
#[async_trait]
pub trait Host: Send + Sync {
    /// The same project, login and connections under another deadline.
    fn until(&self, deadline: Deadline) -> Arc<dyn Host>;

    /// The login for Git over HTTP.
    fn git_auth(&self) -> Auth;

    async fn project(&self) -> Result<Option<Project>>;
    /// Fails if the owner does not exist or the login visibly cannot create a project there.
    async fn owner(&self) -> Result<Owner>;
    /// Fails if the host would refuse a new project with this visibility.
    async fn check_new_project(&self, owner: &Owner, visibility: Visibility) -> Result<()>;
    /// Creates an empty project. Most hosts make the first branch that is pushed the default; the others are told `branch`.
    async fn create_project(&self, owner: &Owner, visibility: Visibility, branch: &str) -> Result<Project>;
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

    async fn hooks(&self) -> Result<Vec<Hook>>;

    /// How the hook's latest delivery failed, if it did and the host tells.
    async fn delivery_failure(&self, hook: &Hook) -> Result<Option<String>> {
        Ok(hook.failure.clone())
    }

    /// Adds a hook that reports every push, with this token as its secret.
    async fn add_hook(&self, url: &SecretString, token: &SecretString) -> Result<()>;

    async fn delete_hook(&self, id: u64) -> Result<()>;

    /// Fails if the team does not exist, or can never be given access.
    async fn team_state(&self, wanted: &TeamAccess) -> Result<TeamState>;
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
        (Provider::BitbucketServer, Login::Token(token)) => {
            Arc::new(bitbucket::Bitbucket::new(http, hostname, project, token)?)
        }
        (Provider::Git, _) => return Err(Error::usage("a plain Git server has no API")),
        (_, Login::App(_)) => return Err(Error::usage("a GitHub App works only with `bootstrap github`")),
    })
}

fn no_deploy_tokens() -> Error {
    Error::usage("only GitLab has deploy tokens").hint(text!("use a deploy key or {TokenAuth}"; TokenAuth))
}
