//! Reads one repository for all of its clusters. Each request is made once, by whichever cluster first needs it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::try_join_all;
use tokio::sync::{Notify, OnceCell};

use super::repository::{Fetched, Repository, default_branch, offered_host_keys};
use crate::engine::requested::RequestedRepository;
use crate::engine::session::{Session, locked};
use crate::engine::setup::Access;
use crate::error::{Error, Result};
use crate::git::{GitServer, Listing, Refs, Snapshot};
use crate::host::Host;
use crate::manifests::ClusterRequest;
use crate::net::Http;
use crate::plan::{Goal, guards};
use crate::settings::{Only, is_on, listed};
use crate::state::{Address, Hook, RepositoryState};
use crate::values::{Provider, TeamAccess};

/// How much of a repository a command needs: its host's API, also its files, or also the right to push.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Depth {
    Host,
    Files,
    Push,
}

type Cells<K, V> = Mutex<BTreeMap<K, Arc<OnceCell<Result<V>>>>>;

pub struct RepositoryReader<'a> {
    session: &'a Session,
    pub access: Arc<Access>,
    request: &'a ClusterRequest,
    http: &'a Http,
    /// Absent for `status`, which reports a project that is missing or archived where a plan refuses it.
    goal: Option<Goal>,
    depth: Depth,
    fetched: Arc<Fetched>,
    clients: OnceCell<Result<Clients>>,
    on_host: OnceCell<Result<RepositoryState>>,
    listing: OnceCell<Result<Listing>>,
    push_refusal: OnceCell<Option<Error>>,
    hooks: Arc<OnceCell<Result<Vec<Hook>>>>,
    tips: Cells<String, Snapshot>,
    by_branch: Cells<Option<String>, Arc<Repository>>,
    wants_other_branch: Notify,
}

struct Clients {
    host: Option<Arc<dyn Host>>,
    git: Arc<dyn GitServer>,
}

impl<'a> RepositoryReader<'a> {
    /// Returns `None` for a run that leaves the host alone.
    pub fn for_plan(session: &'a Session, requested: &'a RequestedRepository) -> Option<Self> {
        let RequestedRepository { goal, request, http, access, fetched, .. } = requested;
        let options = &request.options;
        let depth = match goal {
            Goal::Bootstrap if options.run.only == Some(Only::Cluster) => Depth::Files,
            Goal::Bootstrap => Depth::Push,
            Goal::Uninstall if is_on(options.command.delete_manifests) || options.commit.uses_pull_request() => {
                Depth::Push
            }
            // Git says whether the retired cluster had a webhook.
            Goal::Uninstall if options.run.only == Some(Only::Git) => Depth::Files,
            _ => Depth::Host,
        };
        let reader = Self::for_status(session, access.clone()?, request, http);
        Some(Self { goal: Some(*goal), depth, fetched: fetched.clone(), ..reader })
    }

    pub fn for_status(session: &'a Session, access: Arc<Access>, request: &'a ClusterRequest, http: &'a Http) -> Self {
        Self {
            session,
            access,
            request,
            http,
            goal: None,
            depth: Depth::Files,
            fetched: Arc::default(),
            clients: OnceCell::new(),
            on_host: OnceCell::new(),
            listing: OnceCell::new(),
            push_refusal: OnceCell::new(),
            hooks: Arc::default(),
            tips: Mutex::default(),
            by_branch: Mutex::default(),
            wants_other_branch: Notify::new(),
        }
    }

    /// Runs `work`, and meanwhile reads what it will most likely ask for, since a cluster's login can take a second.
    /// It fails as soon as the repository turns out to be unusable.
    pub async fn while_reading_ahead<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let likely_files = async {
            let Ok(Listing::Found(refs)) = self.listing().await else { return };
            tokio::select! {
                _ = self.tip(refs, self.request.options.repository.branch.as_deref()) => {}
                () = self.wants_other_branch.notified() => {}
            }
        };
        let failure = async {
            let ahead = async { Ok(tokio::join!(likely_files, self.push_refusal())) };
            match tokio::try_join!(self.on_host(), ahead) {
                Err(error) => error,
                Ok(_) => std::future::pending().await,
            }
        };
        let result = tokio::select! {
            biased;
            error = Box::pin(failure) => return Err(error),
            result = work => result,
        };
        let failure = locked(&self.by_branch).values().find_map(|cell| cell.get()?.as_ref().err().cloned());
        failure.map_or(Ok(result), Err)
    }

    /// The repository at `--branch`, else at the branch that the cluster already syncs, else at its default branch.
    pub async fn at(&self, synced_branch: Option<String>) -> Result<Arc<Repository>> {
        let cell = locked(&self.by_branch).entry(synced_branch.clone()).or_default().clone();
        cell.get_or_init(|| Box::pin(self.read_at(synced_branch))).await.clone()
    }

    async fn read_at(&self, synced_branch: Option<String>) -> Result<Arc<Repository>> {
        let in_git = async {
            let listing = self.listing().await?;
            let named = match &self.request.options.repository.branch {
                Some(branch) => Some(branch.to_string()),
                // A cluster that has lost its source remembers only a revision, in which a tag looks like a branch.
                None => synced_branch.filter(|name| !is_only_a_tag(listing, name)),
            };
            let Listing::Found(refs) = listing else { return Ok((listing, named, Ok(Snapshot::empty()))) };
            let is_other = |name: &String| refs.heads.contains_key(name) && refs.default_branch.as_ref() != Some(name);
            if !self.session.is_fleet && self.request.options.repository.branch.is_none() && named.iter().any(is_other)
            {
                self.wants_other_branch.notify_one();
            }
            let files = self.tip(refs, named.as_deref()).await;
            Ok::<_, Error>((listing, named, files))
        };
        // The API words a bad token better than Git does, so its error comes first.
        let (state, in_git, push_refusal) =
            tokio::try_join!(self.on_host(), in_git.map(Ok), self.push_refusal().map(Ok))?;
        let ((listing, named, files), Clients { host, git }) = (in_git?, self.clients().await?);
        let (refs, mut files) = match listing.clone() {
            // Git still serves a deleted GitLab project at its old path, where a new one is about to be made.
            _ if state.owner.is_some() => (Refs::default(), Snapshot::empty()),
            Listing::Found(refs) => (refs, files?),
            // Git may lag behind a project that someone else has just created.
            Listing::Missing(_) if host.is_some() => (Refs::default(), Snapshot::empty()),
            Listing::Missing(error) => return Err(with_hint_on_relative_path(error, self.request)),
            Listing::Denied(error) => return Err(error),
        };
        let is_branch_a_tag = named.as_ref().is_some_and(|name| is_only_a_tag(listing, name));
        let branch = named.unwrap_or_else(|| default_branch(&refs, state));
        if files.commit().is_none() {
            files = self.tip(&refs, Some(&branch)).await?;
        }
        let tip = if refs.heads.contains_key(&branch) { files.commit() } else { None };
        Ok(Arc::new(Repository {
            state: RepositoryState { branch, is_branch_a_tag, tip, push_refusal, ..state.clone() }.into(),
            access: self.access.clone(),
            host: host.clone(),
            git: git.clone(),
            http: self.http.clone(),
            refs: refs.into(),
            files,
            fetched: self.fetched.clone(),
            hooks: self.hooks.clone(),
            version_of_fleet: Arc::default(),
        }))
    }

    async fn clients(&self) -> Result<&Clients> {
        let connect = async || {
            let (servers, url) = (&self.session.servers, self.access.git_url.clone());
            let http = self.http.until(self.session.deadline());
            let host = servers.host(&self.access, &http, None).await?;
            let host_keys = match url.is_ssh() && self.depth >= Depth::Files {
                true => offered_host_keys(self.session, self.request, &url.endpoint).await?,
                false => Vec::new(),
            };
            let auth = host.as_ref().map_or(self.access.git_auth.clone(), |host| host.git_auth());
            Ok(Clients { git: servers.git(&http, url, auth, host_keys), host })
        };
        self.clients.get_or_init(connect).await.as_ref().map_err(Clone::clone)
    }

    async fn git(&self) -> Result<Arc<dyn GitServer>> {
        Ok(self.clients().await?.git.until(self.session.deadline()))
    }

    async fn on_host(&self) -> Result<&RepositoryState> {
        let read = async || {
            let host = self.clients().await?.host.as_ref().map(|host| host.until(self.session.deadline()));
            let state = read_host(host, self.access.address.clone(), self.request).await?;
            if self.goal.is_some_and(|goal| goal != Goal::Uninstall) {
                guards::of_project(&state, self.depth == Depth::Push)?;
            }
            Ok(state)
        };
        self.on_host.get_or_init(|| Box::pin(read())).await.as_ref().map_err(Clone::clone)
    }

    async fn listing(&self) -> Result<&Listing> {
        let list = async || match self.depth {
            Depth::Host => Ok(Listing::Found(Refs::default())),
            _ => self.git().await?.refs().await,
        };
        self.listing.get_or_init(|| Box::pin(list())).await.as_ref().map_err(Clone::clone)
    }

    /// GitLab and Gitea create a missing project when asked whether a push would be accepted, so this waits for the host.
    async fn push_refusal(&self) -> Option<Error> {
        let check = async || {
            let is_listed = self.depth == Depth::Push && matches!(self.listing().await, Ok(Listing::Found(_)));
            let exists = is_listed && self.on_host().await.is_ok_and(|state| state.owner.is_none());
            if exists { self.git().await.ok()?.check_push().await.err() } else { None }
        };
        self.push_refusal.get_or_init(|| Box::pin(check())).await.clone()
    }

    /// The files of a branch. One that does not exist yet starts from the default branch.
    pub(super) async fn tip(&self, refs: &Refs, branch: Option<&str>) -> Result<Snapshot> {
        let Some(base) = refs.base_of(branch) else { return Ok(Snapshot::empty()) };
        let cell = locked(&self.tips).entry(base.to_owned()).or_default().clone();
        let fetch = async || self.fetched.tip(&*self.git().await?, refs, base).await;
        cell.get_or_init(|| Box::pin(fetch())).await.clone()
    }
}

fn with_hint_on_relative_path(error: Error, request: &ClusterRequest) -> Error {
    let url = request.options.repository.url.as_deref().unwrap_or_default();
    if url.contains("://") || url.contains(":/") {
        return error;
    }
    error.hint("Git looks for `HOST:PATH` in the user's home folder, and Flux cannot; write the whole path, as in `ssh://git@HOST/home/git/PATH`")
}

fn is_only_a_tag(listing: &Listing, name: &str) -> bool {
    matches!(listing, Listing::Found(refs) if refs.tags.contains_key(name) && !refs.heads.contains_key(name))
}

async fn read_host(host: Option<Arc<dyn Host>>, address: Address, request: &ClusterRequest) -> Result<RepositoryState> {
    let has_tokens = address.provider() == Provider::Gitlab;
    let without_api = RepositoryState::without_api(address);
    let Some(host) = host else { return Ok(without_api) };
    let project = async {
        let project = host.project().await?;
        let owner = if project.is_none() { Some(host.owner().await?) } else { None };
        Ok((project, owner))
    };
    let tokens = async { if has_tokens { host.deploy_tokens().await } else { Ok(Vec::new()) } };
    let credentials = async { Ok(tokio::join!(host.deploy_keys(), tokens)) };
    let team = async |team: &TeamAccess| Ok::<_, Error>((team.clone(), host.team_state(team).await?));
    let teams = try_join_all(listed(&request.options.repository.team).map(team));
    let ((project, owner), (keys, tokens), teams) = tokio::try_join!(project, credentials, teams)?;
    Ok(RepositoryState { project, owner, keys, tokens, teams, ..without_api })
}
