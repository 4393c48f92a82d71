//! What the clusters of one run share: the caller, the servers, the time limit, and the turns that `--jobs` allows.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;

use super::claims::Claims;
use super::dialogue::Dialogue;
use super::frontend::Silent;
use super::registries::Registries;
use super::releases::Releases;
use super::servers::Servers;
use super::{Engine, Environment};
use crate::credentials::PublicKey;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::manifests::components::ReadBacks;
use crate::net::{Deadline, Http};
use crate::programs::Programs;
use crate::settings::{CredentialOptions, Request, listed};
use crate::state::named_folder;
use crate::values::{ClusterPath, Endpoint, GoDuration};

const DEFAULT_JOBS: usize = 16;
const DEFAULT_TIMEOUT: GoDuration = GoDuration::minutes(5);

type Scan = Shared<BoxFuture<'static, Result<Vec<PublicKey>>>>;

pub struct Session {
    engine: Engine,
    pub environment: Arc<Environment>,
    pub dialogue: Dialogue,
    pub servers: Arc<dyn Servers>,
    pub programs: Programs,
    pub read_backs: Arc<ReadBacks>,
    pub releases: Releases,
    pub registries: Registries,
    pub claims: Claims,
    pub timeout: Duration,
    pub is_fleet: bool,
    /// The folder of every cluster in the config file, whether or not this run is about it.
    pub fleet_folders: Vec<ClusterPath>,
    /// How many clusters are read or written at once.
    pub jobs: usize,
    /// Whether every cluster can have its turn at once, and so may stay connected between its turns.
    pub has_turn_for_all: bool,
    turns: Semaphore,
    /// The limit for a run on a single cluster.
    end_of_run: Deadline,
    cancellation: CancellationToken,
    /// A client for each `--ca-file`, so that one host's authority is never trusted for another host.
    clients: Mutex<BTreeMap<Option<String>, Http>>,
    scans: Mutex<BTreeMap<(Endpoint, Vec<String>), Scan>>,
}

/// Locks data that stays valid even if another holder has panicked.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Session {
    pub fn new(
        engine: &Engine,
        servers: Arc<dyn Servers>,
        cancellation: CancellationToken,
        request: &Request,
    ) -> Result<Self> {
        let options = request.settings().options()?.run;
        let timeout = options.timeout.unwrap_or(DEFAULT_TIMEOUT).as_std();
        let end_of_run = Deadline::after(timeout).or_cancelled_by(cancellation.clone());
        let jobs = options.jobs.map_or(DEFAULT_JOBS, usize::from).min(request.cluster_count());
        let mut programs = engine.environment.programs(end_of_run.clone(), engine.cache.clone());
        // Outside programs have no need for the values that go into Secrets.
        for cluster in &request.clusters {
            for given in listed(&cluster.settings.options()?.inputs.secret_env) {
                programs.environment.retain(|(name, _)| *name != *given.variable);
            }
        }
        Ok(Self {
            engine: engine.clone(),
            environment: engine.environment.clone(),
            dialogue: Dialogue::new(engine.frontend.clone(), end_of_run.clone()),
            servers,
            programs,
            read_backs: engine.read_backs.clone(),
            releases: Releases::default(),
            registries: Registries::default(),
            claims: Claims::default(),
            timeout,
            is_fleet: request.is_fleet(),
            fleet_folders: request
                .whole_fleet
                .iter()
                .filter_map(|cluster| named_folder(&cluster.settings.options().ok()?))
                .collect(),
            jobs,
            has_turn_for_all: jobs == request.cluster_count(),
            turns: Semaphore::new(jobs),
            end_of_run,
            cancellation,
            clients: Mutex::default(),
            scans: Mutex::default(),
        })
    }

    /// A session for a side question of this run. It has the same logins, but shows nothing and asks nothing.
    pub fn aside(&self, request: &Request) -> Result<Self> {
        let engine = self.engine.clone().with_frontend(Arc::new(Silent));
        let aside = Self::new(&engine, self.servers.clone(), self.cancellation.clone(), request)?;
        locked(&aside.dialogue.tokens).clone_from(&locked(&self.dialogue.tokens));
        Ok(aside)
    }

    /// The limit for work that starts now and that no single cluster owns.
    pub fn deadline(&self) -> Deadline {
        self.deadline_for(self.timeout)
    }

    /// A single cluster has one limit for its whole run. In a fleet, the time that others took does not count.
    pub fn deadline_for(&self, timeout: Duration) -> Deadline {
        if self.is_fleet { self.end_of_run.restarted(timeout) } else { self.end_of_run.clone() }
    }

    /// The outside programs, for work that starts now.
    pub fn programs(&self) -> Programs {
        Programs { deadline: Some(self.deadline()), ..self.programs.clone() }
    }

    /// Waits until `--jobs` lets another cluster run.
    pub async fn turn(&self) -> Option<SemaphorePermit<'_>> {
        self.turns.acquire().await.ok()
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancellation.is_cancelled()
    }

    /// Runs `work`, and drops it if the caller cancels.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        match self.cancellation.run_until_cancelled(Box::pin(work)).await {
            Some(result) if result.is_ok() || !self.is_cancelled() => result,
            _ => Err(cancelled()),
        }
    }

    pub fn http(&self, authorities: Option<&str>) -> Result<Http> {
        let (mut clients, key) = (locked(&self.clients), authorities.map(str::to_owned));
        if !clients.contains_key(&key) {
            let http = Http::new(authorities.map(str::as_bytes), self.environment.proxies(), self.deadline())?;
            clients.insert(key.clone(), http);
        }
        Ok(clients[&key].until(self.deadline()))
    }

    /// Starts a scan for SSH host keys, unless one has started. It goes on whether or not anyone waits for it yet.
    pub fn scan(&self, endpoint: &Endpoint, options: &CredentialOptions) -> Scan {
        let key = (endpoint.clone(), listed(&options.ssh_hostkey_algos).cloned().collect::<Vec<_>>());
        let ((endpoint, algorithms), servers, deadline) = (key.clone(), self.servers.clone(), self.deadline());
        let start = || {
            let task = tokio::spawn(async move { servers.host_keys(&endpoint, &algorithms, &deadline).await });
            task.map(|ended| ended.context("the scan for host keys stopped")?).boxed().shared()
        };
        locked(&self.scans).entry(key).or_insert_with(start).clone()
    }
}

pub fn cancelled() -> Error {
    Error::new("the run was interrupted").with_kind(ErrorKind::Cancelled)
}

/// Runs work that computes for long or waits for a program, on a thread where it holds up no other cluster.
pub async fn in_background<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic()))
}
