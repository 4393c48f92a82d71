//! The cluster's node, and stand-ins for Flux's controllers where the real ones do not run.
//!
//! Like the real controllers, the stand-ins act only while their pod is up: when it starts, on a changed spec, on the
//! `requestedAt` annotation, and at the object's interval.

mod cache;
mod kubelet;
mod kustomize;
mod notification;
mod schedule;
mod source;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockWriteGuard};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::Value;

use self::cache::{Cache, Kind};
use self::kubelet::Node;
pub use self::kubelet::real_controllers;
use crate::cluster::api::Api;
use crate::net::Task;
use crate::pki::Pki;
use crate::process::locked;

/// What the pods meet; the default is a healthy cluster.
#[derive(Clone, Debug, Default)]
pub struct Conditions {
    /// Pods that do not tolerate this key stay unscheduled.
    pub taint: Option<&'static str>,
    /// Only images under this prefix can be pulled.
    pub registry: Option<&'static str>,
    /// The cluster's DNS domain, when it is not `cluster.local`.
    pub domain: Option<&'static str>,
    /// The API path of an object that stands for the network plugin. Until it exists, the node is not ready.
    pub network_plugin: Option<&'static str>,
    /// How long a new pod takes to start.
    pub start_up: Duration,
    /// A flag on which a stand-in's pod exits. A real controller knows by itself which flags it takes.
    pub unknown_flag: Option<&'static str>,
    /// Makes the stand-in kustomize-controller apply only the Deployments, unbuilt, so that a benchmark times the client.
    pub applies_only_deployments: bool,
}

struct Context {
    api: Arc<Api>,
    cache: Arc<Cache>,
    node: Node,
    folder: PathBuf,
    conditions: Mutex<Conditions>,
    working: RwLock<()>,
    is_stopping: AtomicBool,
}

impl Context {
    fn conditions(&self) -> Conditions {
        locked(&self.conditions).clone()
    }
}

/// One controller, which looks at all of its objects whenever anything changes.
trait Controller: Default + 'static {
    fn pass(&mut self, context: &Context);
}

pub struct Controllers {
    context: Arc<Context>,
    workers: Vec<JoinHandle<()>>,
    _watches: [Task; Kind::ALL.len()],
}

impl Controllers {
    pub fn start(api: Arc<Api>, pki: &Pki, folder: PathBuf) -> Self {
        let node = Node::start(&api, pki, &folder);
        let cache = Arc::<Cache>::default();
        let watches = Kind::ALL.map(|kind| Task::spawn(Arc::clone(&cache).follow(Arc::clone(&api), kind)));
        let (conditions, working, is_stopping) = Default::default();
        let context = Arc::new(Context { api, cache, node, folder, conditions, working, is_stopping });
        let workers = vec![
            work::<kubelet::Kubelet>(&context),
            work::<source::SourceController>(&context),
            work::<notification::NotificationController>(&context),
            work::<kustomize::KustomizeController>(&context),
        ];
        Self { context, workers, _watches: watches }
    }

    pub fn set_conditions(&self, conditions: Conditions) {
        self.context.node.set_domain(conditions.domain.unwrap_or("cluster.local"));
        *locked(&self.context.conditions) = conditions;
        self.context.cache.announce();
    }

    /// Waits for the work in hand, stops every pod, and allows no more work until the result is dropped.
    pub fn pause(&self) -> RwLockWriteGuard<'_, ()> {
        let paused = self.context.working.write().unwrap_or_else(PoisonError::into_inner);
        self.context.node.stop_all_pods();
        paused
    }

    pub fn ingress(&self) -> crate::Server {
        self.context.node.ingress()
    }

    pub fn see_nothing(&self) -> bool {
        Kind::ALL.into_iter().all(|kind| self.context.cache.all(kind).is_empty())
    }

    pub fn try_fetch(&self, source: &Value) -> Result<String, String> {
        let store = tempfile::tempdir_in(&self.context.folder).expect("the lab owns its folder");
        source::fetch(&self.context.api, source, store.path()).map_err(|failure| failure.message)
    }
}

impl Drop for Controllers {
    fn drop(&mut self) {
        self.context.is_stopping.store(true, SeqCst);
        self.context.cache.announce();
        for worker in self.workers.drain(..) {
            let _ = worker.join();
        }
        self.context.node.stop_all_pods();
        if thread::panicking() {
            eprint!("{}", self.context.node.log_tails());
        }
    }
}

fn work<C: Controller>(context: &Arc<Context>) -> JoinHandle<()> {
    let context = Arc::clone(context);
    thread::spawn(move || {
        let (mut controller, mut seen) = (C::default(), 0);
        while !context.is_stopping.load(SeqCst) {
            seen = context.cache.wait_for_change(seen);
            let _working = context.working.read();
            controller.pass(&context);
        }
    })
}
