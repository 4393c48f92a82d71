//! What every cluster of a run shares: the time limit, the caller, HTTP clients, and work that is done only once.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use secrecy::SecretString;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::claims::Claims;
use super::releases::Releases;
use super::{Cancel, Engine, Environment, Event, Frontend, Question, Token};
use crate::credentials::PublicKey;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::net::{Deadline, Http, scan_host_keys};
use crate::programs::Programs;
use crate::settings::{CredentialOptions, OptionId, Request, Settings, listed};
use crate::values::{Endpoint, GoDuration};

const DEFAULT_JOBS: usize = 16;
const DEFAULT_TIMEOUT: GoDuration = GoDuration::minutes(5);

type Scan = Shared<BoxFuture<'static, Result<Vec<PublicKey>>>>;

pub struct Session {
    pub environment: Arc<Environment>,
    pub frontend: Arc<dyn Frontend>,
    cancel: Cancel,
    /// The limit for the whole run. In a fleet it starts again with each cluster's turn.
    pub deadline: Deadline,
    pub timeout: Duration,
    pub is_fleet: bool,
    pub programs: Programs,
    pub releases: Releases,
    pub claims: Claims,
    /// How many clusters are read or written at once.
    pub jobs: usize,
    slots: Semaphore,
    /// A client for each `--ca-file`, so that one host's authority is never trusted for another host.
    clients: Mutex<BTreeMap<Option<String>, Http>>,
    scans: Mutex<BTreeMap<(Endpoint, Vec<String>), Scan>>,
    /// What the user has typed, as the options that would say the same.
    answers: Mutex<Settings>,
    /// The tokens and passwords that were found or typed, by the question that asks for each.
    pub(super) tokens: Mutex<BTreeMap<String, Token>>,
    warnings: Mutex<(Vec<String>, BTreeSet<String>)>,
}

/// One cluster's place among those that `--jobs` lets run at once.
pub struct Turn<'a> {
    _slot: Option<SemaphorePermit<'a>>,
    pub deadline: Deadline,
}

/// Locks data that stays valid even if another holder has panicked.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Session {
    pub fn new(engine: &Engine, request: &Request) -> Result<Self> {
        let options = request.settings().options()?.run;
        let timeout = options.timeout.unwrap_or(DEFAULT_TIMEOUT).as_std();
        let deadline = Deadline::after(timeout).or_cancelled_by(engine.cancel.0.clone());
        let jobs = options.jobs.map_or(DEFAULT_JOBS, usize::from).min(request.cluster_count());
        Ok(Self {
            programs: engine.environment.programs(deadline.clone()),
            environment: engine.environment.clone(),
            frontend: engine.frontend.clone(),
            cancel: engine.cancel.clone(),
            deadline,
            timeout,
            is_fleet: request.is_fleet(),
            releases: Releases::default(),
            claims: Claims::default(),
            jobs,
            slots: Semaphore::new(jobs),
            clients: Mutex::default(),
            scans: Mutex::default(),
            answers: Mutex::default(),
            tokens: Mutex::default(),
            warnings: Mutex::default(),
        })
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel.is_cancelled()
    }

    /// Runs `work`, and drops it if the caller cancels.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        match self.cancel.0.run_until_cancelled(Box::pin(work)).await {
            Some(result) if result.is_ok() || !self.is_cancelled() => result,
            _ => Err(cancelled()),
        }
    }

    /// Waits until `--jobs` lets another cluster run. In a fleet, the cluster's time starts now.
    pub async fn turn(&self, timeout: Duration) -> Turn<'_> {
        let slot = self.slots.acquire().await.ok();
        self.restart_clock_in_fleet(timeout);
        Turn {
            _slot: slot,
            deadline: if self.is_fleet { self.deadline.capped(timeout) } else { self.deadline.clone() },
        }
    }

    /// Keeps the time that slow clusters took from counting against the work that comes after them.
    pub fn restart_clock_in_fleet(&self, timeout: Duration) {
        if self.is_fleet {
            self.deadline.renew(timeout.max(self.timeout));
        }
    }

    pub fn http(&self, authorities: Option<&str>) -> Result<Http> {
        let (mut clients, key) = (locked(&self.clients), authorities.map(str::to_owned));
        if !clients.contains_key(&key) {
            let http = Http::new(authorities.map(str::as_bytes), self.environment.proxies(), self.deadline.clone())?;
            clients.insert(key.clone(), http);
        }
        Ok(clients[&key].clone())
    }

    /// Starts a scan for SSH host keys, unless one has started. It goes on whether or not anyone waits for it yet.
    pub fn scan(&self, endpoint: &Endpoint, options: &CredentialOptions) -> Scan {
        let key = (endpoint.clone(), listed(&options.ssh_hostkey_algos).cloned().collect::<Vec<_>>());
        let ((endpoint, algorithms), deadline) = (key.clone(), self.deadline.clone());
        let start = || {
            let task = tokio::spawn(async move { scan_host_keys(&endpoint, &algorithms, &deadline).await });
            task.map(|ended| ended.context("the scan for host keys stopped")?).boxed().shared()
        };
        locked(&self.scans).entry(key).or_insert_with(start).clone()
    }

    /// Runs one step, and shows its start and its end.
    pub async fn step<T>(
        &self,
        cluster: Option<&str>,
        start: Event<'_>,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let began = Instant::now();
        self.frontend.show(cluster, start);
        let result = work.await;
        self.frontend.show(cluster, if result.is_ok() { Event::Finished(began.elapsed()) } else { Event::Stopped });
        result
    }

    /// Shows a warning once, although a run that plans again meets it again.
    pub fn warn(&self, cluster: Option<&str>, warning: impl Into<crate::text::Text>) {
        let warning = &*warning.into();
        let line = cluster.map_or(warning.to_owned(), |name| format!("{name}: {warning}"));
        let (in_order, seen) = &mut *locked(&self.warnings);
        if seen.insert(line.clone()) {
            in_order.push(line);
            self.frontend.show(cluster, Event::Warning(warning));
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        locked(&self.warnings).0.clone()
    }

    /// Lets the frontend take its time, which does not count against `--timeout`.
    pub fn with_clock_stopped<T>(&self, ask: impl FnOnce(&dyn Frontend) -> T) -> T {
        let began = Instant::now();
        let answer = ask(&*self.frontend);
        self.deadline.extend(began.elapsed());
        answer
    }

    /// Asks a question, or returns `None` if there is nobody to ask.
    pub fn prompt<T>(&self, ask: impl FnOnce(&dyn Frontend) -> Result<T>) -> Result<Option<T>> {
        self.frontend.is_interactive().then(|| self.with_clock_stopped(ask)).transpose()
    }

    /// Asks for the value of an option, unless this run already has.
    pub fn ask<T: FromStr<Err: std::fmt::Display>>(
        &self,
        option: OptionId,
        text: &str,
        default: Option<&str>,
    ) -> Result<Option<T>> {
        let parse = |answer: &str| match answer.trim() {
            "" => Err(Error::usage("this needs an answer")),
            answer => answer.parse::<T>().map_err(|error| Error::usage(error.to_string())),
        };
        let earlier = locked(&self.answers).values(option).next().map(str::to_owned);
        let question = Question { text, default, check: &|answer| parse(answer).map(drop) };
        let answer =
            earlier.map_or_else(|| self.prompt(|frontend| frontend.ask(&question)), |earlier| Ok(Some(earlier)))?;
        answer.inspect(|answer| self.answers().put(option, answer.trim())).map(|answer| parse(&answer)).transpose()
    }

    pub fn ask_secret(&self, question: &str) -> Result<Option<SecretString>> {
        self.prompt(|frontend| frontend.ask_secret(question))
    }

    pub fn answers(&self) -> MutexGuard<'_, Settings> {
        locked(&self.answers)
    }
}

pub fn cancelled() -> Error {
    Error::new("the run was interrupted").with_kind(ErrorKind::Cancelled)
}
