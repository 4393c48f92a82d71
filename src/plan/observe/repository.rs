//! The project on its host and the tip of its branch.

use std::sync::Arc;

use futures::future::try_join_all;

use crate::credentials::{PublicKey, known_hosts};
use crate::error::{Error, Result};
use crate::git::{CommitId, Listing, Refs, Remote, Snapshot};
use crate::host::{DeployKey, DeployToken, Host, Owner, Project, Provider, TeamAccess};
use crate::plan::{Access, Address, Session};
use crate::settings::{Request, listed};
use crate::values::Endpoint;

const FIRST_BRANCH: &str = "main";

/// The deploy keys and tokens of a project.
#[derive(Debug, Clone, Default)]
pub struct Credentials {
    pub keys: Vec<DeployKey>,
    pub tokens: Vec<DeployToken>,
}

#[derive(Debug, Clone)]
pub struct RepositoryState {
    pub address: Address,
    pub project: Option<Project>,
    /// Set if the project is missing.
    pub owner: Option<Owner>,
    /// Listing these takes a role that not every run needs, so a refusal counts only once they matter.
    pub keys: Result<Vec<DeployKey>>,
    pub tokens: Result<Vec<DeployToken>>,
    /// Each wanted team, and whether it has access and the right one.
    pub teams: Vec<(TeamAccess, Option<bool>)>,
    pub push_refusal: Option<Error>,
    pub branch: String,
    /// The branch's tip. A missing branch is read from the default one.
    pub tip: Option<CommitId>,
}

impl RepositoryState {
    pub fn registered(&self, key: &PublicKey) -> Option<&DeployKey> {
        self.keys.iter().flatten().find(|registered| registered.key == *key)
    }

    pub fn revision(&self) -> Option<String> {
        self.tip.map(|commit| format!("{}@sha1:{commit}", self.branch))
    }
}

pub struct Repository {
    pub access: Access,
    pub host: Option<Arc<dyn Host>>,
    pub remote: Remote,
    pub state: RepositoryState,
    pub refs: Refs,
    pub files: Snapshot,
}

/// How much of a repository a goal needs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    Host,
    Files,
    Push,
}

impl Repository {
    /// `synced_branch` yields the branch that a cluster already syncs from here, and is awaited as late as can be.
    pub async fn observe(
        session: &Session<'_>,
        access: &Access,
        request: &Request,
        depth: Depth,
        synced_branch: impl Future<Output = Option<String>>,
    ) -> Result<Self> {
        let (address, url) = (access.address.clone(), access.address.git_url());
        let host = access.connect(&session.http, None).await?;
        let host_keys = match url.is_ssh() && depth >= Depth::Files {
            true => offered_host_keys(session, request, &url.endpoint).await?,
            false => Vec::new(),
        };
        let auth = host.as_ref().map_or(access.git_auth.clone(), |host| host.git_auth());
        let remote = Remote::new(&session.http, url, auth, host_keys);

        let git = async {
            let listing = if depth >= Depth::Files { remote.refs().await? } else { Listing::Found(Refs::default()) };
            let named = match &request.options.repository.branch {
                Some(branch) => Some(branch.to_string()),
                // A cluster that has lost its source remembers only a revision, in which a tag looks like a branch.
                None => synced_branch.await.filter(|name| !is_only_a_tag(&listing, name)),
            };
            let files = match &listing {
                Listing::Found(refs) => fetch_base(&remote, refs, named.as_deref()).await?,
                _ => Snapshot::empty(),
            };
            Ok::<_, Error>((listing, named, files))
        };
        let push_refusal = async { if depth == Depth::Push { remote.check_push().await.err() } else { None } };
        // The API words a bad token better than Git does, so its error comes first.
        let git = async { Ok(tokio::join!(git, push_refusal)) };
        let (mut state, (git, push_refusal)) = tokio::try_join!(observe_host(host.as_deref(), address, request), git)?;
        let (listing, named, files) = git?;
        let refs = match listing {
            Listing::Found(refs) => refs,
            // Git may lag behind a project that a rival has just created.
            Listing::Missing(_) if host.is_some() => Refs::default(),
            Listing::Denied(_) if state.owner.is_some() => Refs::default(),
            Listing::Missing(error) | Listing::Denied(error) => return Err(error),
        };
        let of_project = state.project.as_ref().and_then(|project| project.default_branch.clone());
        state.branch = named.or(refs.default_branch.clone()).or(of_project).unwrap_or(FIRST_BRANCH.to_owned());
        state.push_refusal = push_refusal.filter(|_| state.owner.is_none());
        let mut repository = Self { access: access.clone(), host, remote, state, refs, files };
        if repository.files.commit().is_none() && repository.refs.heads.contains_key(&repository.state.branch) {
            repository.files = repository.remote.fetch(&repository.refs, &repository.state.branch).await?;
        }
        repository.state.tip =
            repository.files.commit().filter(|_| repository.refs.heads.contains_key(&repository.state.branch));
        Ok(repository)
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

fn is_only_a_tag(listing: &Listing, name: &str) -> bool {
    matches!(listing, Listing::Found(refs) if refs.tags.contains(name) && !refs.heads.contains_key(name))
}

async fn fetch_base(remote: &Remote, refs: &Refs, branch: Option<&str>) -> Result<Snapshot> {
    match branch.filter(|branch| refs.heads.contains_key(*branch)).or(refs.default_branch.as_deref()) {
        Some(base) => remote.fetch(refs, base).await,
        None => Ok(Snapshot::empty()),
    }
}

async fn observe_host(host: Option<&dyn Host>, address: Address, request: &Request) -> Result<RepositoryState> {
    let mut state = RepositoryState {
        address,
        project: None,
        owner: None,
        keys: Ok(Vec::new()),
        tokens: Ok(Vec::new()),
        teams: Vec::new(),
        push_refusal: None,
        branch: String::new(),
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
    let team = async |team: &TeamAccess| Ok::<_, Error>((team.clone(), host.has_team_access(team).await?));
    let teams = try_join_all(listed(&request.options.repository.team).map(team));
    ((state.project, state.owner), (state.keys, state.tokens), state.teams) =
        tokio::try_join!(project, credentials, teams)?;
    Ok(state)
}

/// The host keys to trust: those of `--known-hosts-file`, else those that the server offers.
pub async fn offered_host_keys(
    session: &Session<'_>,
    request: &Request,
    endpoint: &Endpoint,
) -> Result<Vec<PublicKey>> {
    let Some(text) = &request.inputs.known_hosts else {
        return session.scan(endpoint, &request.options.credential).await;
    };
    Some(known_hosts::keys_for(text, endpoint)).filter(|keys| !keys.is_empty()).ok_or_else(|| {
        Error::new(format!("`--known-hosts-file` has no key for {endpoint}")).hint(format!(
            "add the output of `ssh-keyscan -p {} {}`",
            endpoint.ssh_port(),
            endpoint.bare_host()
        ))
    })
}
