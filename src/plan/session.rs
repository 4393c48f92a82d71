//! What every cluster of a run shares: the HTTP client, the person at the terminal, and work done only once.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::{OnceCell, Semaphore};

use super::claims::Claims;
use super::{Goal, Guard, Plan};
use crate::cluster::KubeEnvironment;
use crate::credentials::PublicKey;
use crate::error::{Context, Error, Result};
use crate::manifests::download::{self, ReleasePage};
use crate::manifests::release::Release;
use crate::net::{Deadline, Http, scan_host_keys};
use crate::overlay::Tools;
use crate::settings::options::{ComponentFlags, CredentialFlags};
use crate::settings::{chosen, listed};
use crate::values::{ClusterName, Endpoint, FluxVersion};

pub enum Event<'a> {
    Started(&'a str),
    /// A step that only reads, and so leaves no line behind.
    Reading(&'a str),
    /// What the step under way is waiting for.
    Pending(&'a str),
    Finished(Duration),
    /// The step under way failed; the error is reported at the end.
    Stopped,
    Warning(&'a str),
    /// The user has to register this key before the run can go on.
    KeyWanted(&'a PublicKey),
    PullRequestOpen(&'a str),
}

/// The person or pipeline that runs Bowline. `cluster` is the name of a fleet's member.
pub trait Operator {
    fn tell(&self, cluster: Option<&str>, event: Event<'_>);
    fn can_answer(&self) -> bool;
    /// Nothing if there is nobody to ask.
    fn cluster_name(&self) -> Result<Option<ClusterName>>;
    /// Fails unless the guard may be passed.
    fn wave_through(&self, guard: &Guard) -> Result<()>;
    /// Fails unless the plan may be carried out.
    fn approve(&self, plan: &Plan, goal: Goal) -> Result<()>;
}

type Memo<K, V> = RefCell<BTreeMap<K, Rc<V>>>;
type Scan = futures::future::Shared<futures::future::LocalBoxFuture<'static, Result<Vec<PublicKey>>>>;

pub struct Session<'a> {
    pub http: Http,
    pub operator: &'a dyn Operator,
    pub tools: Tools,
    pub kube: KubeEnvironment,
    pub cache: Option<PathBuf>,
    pub releases_url: String,
    /// How many clusters are read or written at once.
    pub slots: Semaphore,
    pub memory: Memory,
}

#[derive(Default)]
pub struct Memory {
    pub(super) claims: Claims,
    latest: OnceCell<FluxVersion>,
    releases: Memo<(String, FluxVersion), OnceCell<Rc<Release>>>,
    scans: RefCell<BTreeMap<(Endpoint, Vec<String>), Scan>>,
}

impl Session<'_> {
    pub fn deadline(&self) -> &Deadline {
        self.http.deadline()
    }

    /// Runs work on one cluster once `--jobs` allows it.
    pub async fn in_turn<T>(&self, work: impl Future<Output = T>) -> T {
        let _slot = self.slots.acquire().await;
        work.await
    }

    /// Runs one visible step.
    pub async fn step<T>(
        &self,
        cluster: Option<&str>,
        start: Event<'_>,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let began = std::time::Instant::now();
        self.operator.tell(cluster, start);
        let result = work.await;
        self.operator.tell(cluster, if result.is_ok() { Event::Finished(began.elapsed()) } else { Event::Stopped });
        result
    }

    fn release_page<'a>(&'a self, flags: &'a ComponentFlags) -> ReleasePage<'a> {
        let url = flags.releases_url.as_ref().map_or(&*self.releases_url, url::Url::as_str);
        ReleasePage { http: &self.http, url, cache: self.cache.as_deref() }
    }

    pub async fn latest_version(&self, flags: &ComponentFlags) -> Result<FluxVersion> {
        self.memory.latest.get_or_try_init(async || self.release_page(flags).latest().await).await.cloned()
    }

    pub async fn release(&self, flags: &ComponentFlags, version: &FluxVersion) -> Result<Rc<Release>> {
        if *version < FluxVersion::OLDEST {
            return Err(Error::new(format!("Bowline renders Flux from {} on, not {version}", FluxVersion::OLDEST))
                .hint(format!("pass `--version={}` or a later one", FluxVersion::OLDEST)));
        }
        if let Some(path) = chosen(&flags.manifests) {
            return download::local_release(path).map(Rc::new);
        }
        let page = self.release_page(flags);
        let cell = self.memory.releases.borrow_mut().entry((page.url.to_owned(), version.clone())).or_default().clone();
        cell.get_or_try_init(async || page.release(version).await.map(Rc::new)).await.cloned()
    }

    /// Starts a scan, unless one has started. It goes on whether or not anyone waits for it yet.
    pub fn scan(&self, endpoint: &Endpoint, flags: &CredentialFlags) -> Scan {
        use futures::FutureExt;
        let key = (endpoint.clone(), listed(&flags.ssh_hostkey_algos).cloned().collect::<Vec<_>>());
        let ((endpoint, algorithms), deadline) = (key.clone(), self.deadline().clone());
        let start = || {
            let task = tokio::spawn(async move { scan_host_keys(&endpoint, &algorithms, &deadline).await });
            task.map(|ended| ended.context("the scan for host keys stopped")?).boxed_local().shared()
        };
        self.memory.scans.borrow_mut().entry(key).or_insert_with(start).clone()
    }
}
