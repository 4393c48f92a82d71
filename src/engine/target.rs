//! One cluster that a run is aimed at: its request, its client, and its state as first seen.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OnceCell;

use super::session::{Session, Turn};
use crate::cluster::Cluster;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::manifests::ClusterRequest;
use crate::net::Http;
use crate::settings::Only;
use crate::state::{Address, ClusterState};
use crate::text::text;
use crate::values::{GoDuration, RepositoryUrl};

/// In a fleet, one read of a cluster may take this share of `--timeout`, so that a silent cluster is given up on early.
const READ_TIMEOUT_DIVISOR: u32 = 4;
const MAX_READ_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Target {
    /// The cluster's name in a fleet.
    pub name: Option<String>,
    pub request: ClusterRequest,
    /// The client for the host and for downloads, which trusts this cluster's `--ca-file`.
    pub http: Http,
    cluster: OnceCell<Result<Arc<Cluster>>>,
    state: OnceCell<Result<ClusterState>>,
}

impl Target {
    pub fn new(name: Option<String>, request: ClusterRequest, http: Http) -> Self {
        Self { name, request, http, cluster: OnceCell::new(), state: OnceCell::new() }
    }

    pub fn wave(&self) -> u64 {
        self.request.options.run.wave.filter(|_| self.name.is_some()).unwrap_or(0)
    }

    fn timeout(&self, session: &Session) -> Duration {
        self.request.options.run.timeout.map_or(session.timeout, GoDuration::as_std)
    }

    pub async fn turn<'a>(&self, session: &'a Session) -> Turn<'a> {
        session.turn(self.timeout(session)).await
    }

    pub async fn cluster(&self, session: &Session) -> Result<Arc<Cluster>> {
        let connect = async || {
            let (options, environment) =
                (self.request.options.kube.clone(), session.environment.kube(session.frontend.is_interactive()));
            let task = tokio::task::spawn_blocking(move || Cluster::connect(&options, &environment));
            let connected = async { task.await.context("cannot read the kubeconfig")?.map(Arc::new) };
            let hint = "run the plugin's command by hand to see what it is waiting for";
            let result = self.limit(session, "running the kubeconfig's exec plugin".to_owned(), connected).await;
            result.map_err(
                |error| {
                    if error.kind == ErrorKind::Timeout { error.without_hints().hint(hint) } else { error }
                },
            )
        };
        self.cluster.get_or_init(connect).await.clone()
    }

    /// The cluster as first seen, or `None` with `--only=git`.
    pub async fn state(&self, session: &Session) -> Result<Option<&ClusterState>> {
        if self.request.options.run.only == Some(Only::Git) {
            return Ok(None);
        }
        let observe = async || {
            let cluster = self.cluster(session).await?;
            let observed = Box::pin(cluster.observe(self.request.options.components.namespace.as_ref()));
            self.limit(session, format!("reading {cluster}"), observed).await
        };
        self.state.get_or_init(observe).await.as_ref().map(Some).map_err(Clone::clone)
    }

    /// As [`Target::state`], once `--jobs` allows it.
    pub async fn state_in_turn(&self, session: &Session) -> Result<Option<&ClusterState>> {
        let _turn = self.turn(session).await;
        self.state(session).await
    }

    /// Makes the next [`Target::state`] look again.
    pub fn forget_state(&mut self) {
        self.state.take();
    }

    /// The branch that this cluster syncs, if it does so from a project of that name.
    pub async fn synced_branch(&self, session: &Session, address: &Address) -> Option<String> {
        let state = self.state(session).await.ok()??;
        let live = state.sync().url().or_else(|| Some(Address::recalled(&state.sync_secret(), None)?.git_url()));
        let name = |url: &RepositoryUrl| format!("/{}", url.project().to_ascii_lowercase());
        let is_from_here = live.is_none_or(|live| name(&address.git_url()).ends_with(&name(&live)));
        state.branch().filter(|_| is_from_here).map(str::to_owned)
    }

    /// Limits a read of the cluster. `what` reads like "reading the cluster".
    pub async fn limit<T>(&self, session: &Session, what: String, work: impl Future<Output = Result<T>>) -> Result<T> {
        let result = if session.is_fleet {
            let limit = (self.timeout(session) / READ_TIMEOUT_DIVISOR).min(MAX_READ_TIMEOUT);
            session.deadline.capped(limit).race(work).await.unwrap_or_else(|| {
                Err(Error::new(format!("no answer in {} s while {what}", limit.as_secs()))
                    .with_kind(ErrorKind::Timeout)
                    .hint(text!("check that the cluster is up; each read gets a quarter of {Timeout}, and at most 20 s"; Timeout)))
            })
        } else {
            session.deadline.limit(what, work).await
        };
        match self.cluster.get() {
            Some(Ok(cluster)) => result.map_err(|error| cluster.with_connection_failure(error)),
            _ => result,
        }
    }
}
