//! Reads the project from its host, and fetches the tip of its branch.

use std::pin::pin;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{Either, ready, select, try_join_all};

use crate::credentials::{PublicKey, known_hosts};
use crate::engine::session::Session;
use crate::engine::setup::Access;
use crate::error::{Context, Error, Result};
use crate::git::{Listing, Refs, Remote, Snapshot};
use crate::host::Host;
use crate::manifests::ClusterRequest;
use crate::net::Http;
use crate::settings::listed;
use crate::state::{Address, Hook, RepositoryState};
use crate::text::text;
use crate::values::{Endpoint, Provider, TeamAccess};

const FIRST_BRANCH: &str = "main";

pub struct Repository {
    pub access: Access,
    pub host: Option<Arc<dyn Host>>,
    pub http: Http,
    pub remote: Remote,
    pub state: RepositoryState,
    pub refs: Refs,
    pub files: Snapshot,
    hooks: tokio::sync::OnceCell<Result<Vec<Hook>>>,
}

/// How much of a repository a command needs: its host's API, also its files, or also the right to push.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    Host,
    Files,
    Push,
}

impl Repository {
    /// `synced_branch` yields the branch that a cluster already syncs from here.
    pub async fn observe(
        session: &Session,
        http: &Http,
        access: &Access,
        request: &ClusterRequest,
        depth: Depth,
        synced_branch: impl Future<Output = Option<String>>,
    ) -> Result<Self> {
        let (address, url) = (access.address.clone(), access.git_url.clone());
        let host = access.connect(http, None).await?;
        let host_keys = match url.is_ssh() && depth >= Depth::Files {
            true => offered_host_keys(session, request, &url.endpoint).await?,
            false => Vec::new(),
        };
        let auth = host.as_ref().map_or(access.git_auth.clone(), |host| host.git_auth());
        let remote = Remote::new(http, url, auth, host_keys);

        let (on_host, remote_in_use) = (observe_host(host.clone(), address, request).boxed_local().shared(), &remote);
        let git = async {
            let listing =
                if depth >= Depth::Files { remote_in_use.refs().await? } else { Listing::Found(Refs::default()) };
            let named = async {
                match &request.options.repository.branch {
                    Some(branch) => Some(branch.to_string()),
                    // A cluster that has lost its source remembers only a revision, in which a tag looks like a branch.
                    None => synced_branch.await.filter(|name| !is_only_a_tag(&listing, name)),
                }
            };
            let Listing::Found(refs) = &listing else {
                let named = named.await;
                return Ok::<_, Error>((listing, named, Ok(Snapshot::empty()), None));
            };
            // GitLab and Gitea create a missing project when asked whether a push would be accepted.
            let push_refusal = async {
                let exists = depth == Depth::Push && on_host.clone().await.is_ok_and(|state| state.owner.is_none());
                if exists { remote_in_use.check_push().await.err() } else { None }
            };
            let ((named, files), push_refusal) =
                tokio::join!(fetch_once_named(remote_in_use, refs, named), push_refusal);
            Ok((listing, named, files, push_refusal))
        };
        // The API words a bad token better than Git does, so its error comes first.
        let (mut state, git) = tokio::try_join!(on_host.clone(), git.map(Ok))?;
        let (listing, named, files, push_refusal) = git?;
        state.is_branch_a_tag = named.as_ref().is_some_and(|name| is_only_a_tag(&listing, name));
        let (refs, files) = match listing {
            // Git still serves a deleted GitLab project at its old path, where a new one is about to be made.
            _ if state.owner.is_some() => (Refs::default(), Snapshot::empty()),
            Listing::Found(refs) => (refs, files?),
            // Git may lag behind a project that someone else has just created.
            Listing::Missing(_) if host.is_some() => (Refs::default(), Snapshot::empty()),
            Listing::Missing(error) => return Err(with_hint_on_relative_path(error, request)),
            Listing::Denied(error) => return Err(error),
        };
        state.branch = named.unwrap_or_else(|| default_branch(&refs, &state));
        state.push_refusal = push_refusal;
        let mut repository = Self {
            access: access.clone(),
            http: http.clone(),
            host,
            remote,
            state,
            refs,
            files,
            hooks: Default::default(),
        };
        if repository.files.commit().is_none() && repository.refs.heads.contains_key(&repository.state.branch) {
            repository.files = repository.remote.fetch(&repository.refs, &repository.state.branch).await?;
        }
        repository.state.tip =
            repository.files.commit().filter(|_| repository.refs.heads.contains_key(&repository.state.branch));
        Ok(repository)
    }

    /// The branch for a cluster that neither names one nor syncs one.
    pub fn default_branch(&self) -> String {
        default_branch(&self.refs, &self.state)
    }

    /// The project's webhooks, listed once for all of its clusters.
    pub async fn hooks(&self) -> Result<Vec<Hook>> {
        match self.host.as_ref().filter(|_| self.state.owner.is_none()) {
            Some(host) => self
                .hooks
                .get_or_init(|| host.hooks())
                .await
                .clone()
                .hint(text!("{WebhookUrl} needs a login that may manage the project's webhooks"; WebhookUrl)),
            None => Ok(Vec::new()),
        }
    }

    /// Fetches the branch again, after someone else's push.
    pub async fn refresh(&mut self) -> Result<()> {
        self.refs = self.list().await?;
        self.files = fetch_base(&self.remote, &self.refs, Some(&self.state.branch)).await?;
        self.state.tip = self.files.commit().filter(|_| self.refs.heads.contains_key(&self.state.branch));
        Ok(())
    }

    pub async fn list(&self) -> Result<Refs> {
        match self.remote.refs().await? {
            Listing::Found(refs) => Ok(refs),
            Listing::Missing(error) | Listing::Denied(error) => Err(error),
        }
    }
}

fn default_branch(refs: &Refs, state: &RepositoryState) -> String {
    let of_project = state.project.as_ref().and_then(|project| project.default_branch.clone());
    refs.default_branch.clone().or(of_project).unwrap_or(FIRST_BRANCH.to_owned())
}

fn with_hint_on_relative_path(error: Error, request: &ClusterRequest) -> Error {
    let url = request.options.repository.url.as_deref().unwrap_or_default();
    if url.contains("://") || url.contains(":/") {
        return error;
    }
    error.hint("Git looks for `HOST:PATH` in the user's home folder, and Flux cannot; write the whole path, as in `ssh://git@HOST/home/git/PATH`")
}

fn is_only_a_tag(listing: &Listing, name: &str) -> bool {
    matches!(listing, Listing::Found(refs) if refs.tags.contains(name) && !refs.heads.contains_key(name))
}

/// Returns the branch's name and its files. A cluster's login can take a second, so the default branch, which most
/// clusters sync, is fetched while the name is awaited.
async fn fetch_once_named(
    remote: &Remote,
    refs: &Refs,
    named: impl Future<Output = Option<String>>,
) -> (Option<String>, Result<Snapshot>) {
    let (named, of_default) = match select(pin!(named), fetch_base(remote, refs, None).boxed_local()).await {
        Either::Left(name_came_first) => name_came_first,
        Either::Right((files, named)) => (named.await, ready(files).boxed_local()),
    };
    if named.as_ref().is_some_and(|name| refs.heads.contains_key(name) && refs.default_branch.as_ref() != Some(name)) {
        drop(of_default);
        let files = fetch_base(remote, refs, named.as_deref()).await;
        return (named, files);
    }
    (named, of_default.await)
}

async fn fetch_base(remote: &Remote, refs: &Refs, branch: Option<&str>) -> Result<Snapshot> {
    match branch.filter(|branch| refs.heads.contains_key(*branch)).or(refs.default_branch.as_deref()) {
        Some(base) => remote.fetch(refs, base).await,
        None => Ok(Snapshot::empty()),
    }
}

async fn observe_host(
    host: Option<Arc<dyn Host>>,
    address: Address,
    request: &ClusterRequest,
) -> Result<RepositoryState> {
    let mut state = RepositoryState {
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
    };
    let Some(host) = host else { return Ok(state) };
    let project = async {
        let project = host.project().await?;
        let owner = if project.is_none() { Some(host.owner().await?) } else { None };
        Ok((project, owner))
    };
    let has_tokens = state.address.provider() == Provider::Gitlab;
    let tokens = async { if has_tokens { host.deploy_tokens().await } else { Ok(Vec::new()) } };
    let credentials = async { Ok(tokio::join!(host.deploy_keys(), tokens)) };
    let team = async |team: &TeamAccess| Ok::<_, Error>((team.clone(), host.team_state(team).await?));
    let teams = try_join_all(listed(&request.options.repository.team).map(team));
    ((state.project, state.owner), (state.keys, state.tokens), state.teams) =
        tokio::try_join!(project, credentials, teams)?;
    Ok(state)
}

/// The host keys to trust: those of `--known-hosts-file`, else those that the server offers.
pub async fn offered_host_keys(
    session: &Session,
    request: &ClusterRequest,
    endpoint: &Endpoint,
) -> Result<Vec<PublicKey>> {
    let Some(text) = &request.inputs.known_hosts else {
        return session.scan(endpoint, &request.options.credential).await;
    };
    Some(known_hosts::keys_for(text, endpoint)).filter(|keys| !keys.is_empty()).ok_or_else(|| {
        Error::new(text!("{KnownHostsFile} has no key for {endpoint}"; KnownHostsFile)).hint(format!(
            "add the output of `ssh-keyscan -p {} {}`",
            endpoint.ssh_port(),
            endpoint.bare_host()
        ))
    })
}
