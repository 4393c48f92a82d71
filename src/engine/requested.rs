//! The first phase: a cluster and a repository as they were asked for, and the way to reach them.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OnceCell;

use super::observe::Fetched;
use super::session::Session;
use super::setup::{Access, Authorship};
use crate::cluster::Cluster;
use crate::error::{Error, ErrorKind, Result};
use crate::manifests::ClusterRequest;
use crate::net::{Deadline, Http};
use crate::plan::{ClusterOutcome, Goal};
use crate::settings::Only;
use crate::state::ClusterState;
use crate::text::text;
use crate::values::GoDuration;

/// In a fleet, one read of a cluster may take this share of `--timeout`, so that a silent cluster is given up on early.
const READ_TIMEOUT_DIVISOR: u32 = 4;
const MAX_READ_TIMEOUT: Duration = Duration::from_secs(20);

pub struct RequestedCluster {
    /// The cluster's name in a fleet.
    pub name: Option<String>,
    pub request: ClusterRequest,
    /// The client for the host and for downloads, which trusts this cluster's `--ca-file`.
    pub http: Http,
    /// Kept only if no other cluster is waiting for a turn.
    connection: OnceCell<Arc<Cluster>>,
    /// What `setup` saw when it had to ask the cluster for its repository. The observation takes it over.
    first_look: OnceCell<Result<ClusterState>>,
}

/// What the clusters of one repository agree on.
pub struct RequestedRepository {
    pub goal: Goal,
    /// The request of the first cluster. Only the options about the repository and the commit are read from it.
    pub request: ClusterRequest,
    pub http: Http,
    /// Absent only for an uninstall that leaves the host alone.
    pub access: Option<Arc<Access>>,
    pub authorship: Authorship,
    pub fetched: Arc<Fetched>,
}

impl RequestedCluster {
    pub fn new(name: Option<String>, request: ClusterRequest, http: Http) -> Self {
        Self { name, request, http, connection: OnceCell::new(), first_look: OnceCell::new() }
    }

    pub fn wave(&self) -> u64 {
        if self.name.is_some() { self.request.options.run.wave.unwrap_or(0) } else { 0 }
    }

    /// The cluster's entry in a report, with nothing known about it yet.
    pub fn outcome(&self) -> ClusterOutcome {
        ClusterOutcome { name: self.name.clone(), wave: self.wave(), ..ClusterOutcome::default() }
    }

    fn timeout(&self, session: &Session) -> Duration {
        self.request.options.run.timeout.map_or(session.timeout, GoDuration::as_std)
    }

    /// The limit for a turn that starts now.
    pub fn deadline(&self, session: &Session) -> Deadline {
        session.deadline_for(self.timeout(session))
    }

    /// The HTTP client, for work that starts now.
    pub fn http(&self, session: &Session) -> Http {
        self.http.until(self.deadline(session))
    }

    /// The connection for one turn, or `None` with `--only=git`.
    pub async fn connect(&self, session: &Session, deadline: &Deadline) -> Result<Option<Arc<Cluster>>> {
        if self.request.options.run.only == Some(Only::Git) {
            return Ok(None);
        }
        let open = async || session.servers.cluster(&self.request.options.kube, deadline).await.map(Arc::new);
        if session.has_turn_for_all { self.connection.get_or_try_init(open).await.cloned() } else { open().await }
            .map(Some)
    }

    pub async fn connect_to_read(&self, session: &Session) -> Result<Option<Arc<Cluster>>> {
        self.connect(session, &session.deadline_for(self.read_timeout(session))).await
    }

    /// The cluster as `setup` sees it, or `None` with `--only=git`.
    pub async fn state(&self, session: &Session) -> Result<Option<&ClusterState>> {
        if self.request.options.run.only == Some(Only::Git) {
            return Ok(None);
        }
        let look = async || {
            let client = self.connect_to_read(session).await?.expect("only a run on Git alone has no cluster");
            self.look(session, &client).await
        };
        self.first_look.get_or_init(look).await.as_ref().map(Some).map_err(Clone::clone)
    }

    /// As [`RequestedCluster::state`], once `--jobs` allows it.
    pub async fn state_in_turn(&self, session: &Session) -> Result<Option<&ClusterState>> {
        let _turn = session.turn().await;
        self.state(session).await
    }

    pub fn take_first_look(&mut self) -> Option<Result<ClusterState>> {
        self.first_look.take()
    }

    pub async fn look(&self, session: &Session, client: &Cluster) -> Result<ClusterState> {
        let namespace = self.request.options.components.namespace.as_ref();
        self.read(session, client, "reading", Box::pin(client.observe(namespace))).await
    }

    fn read_timeout(&self, session: &Session) -> Duration {
        (self.timeout(session) / READ_TIMEOUT_DIVISOR).min(MAX_READ_TIMEOUT)
    }

    /// Limits a read of the cluster. `activity` comes before the cluster's name in an error, as in "comparing with".
    pub async fn read<T>(
        &self,
        session: &Session,
        client: &Cluster,
        activity: &str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let (what, limit) = (format!("{activity} {client}"), self.read_timeout(session));
        if !session.is_fleet {
            return client.limit(&session.deadline(), what, work).await;
        }
        session.deadline_for(limit).race(work).await.unwrap_or_else(|| {
            let error = Error::new(format!("no answer in {} s while {what}", limit.as_secs()))
                .with_kind(ErrorKind::Timeout)
                .hint(text!("check that the cluster is up; each read gets a quarter of {Timeout}, and at most 20 s"; Timeout));
            Err(client.with_connection_failure(error))
        })
    }
}
