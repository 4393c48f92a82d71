//! One Git host and some clusters, and the ways in which a test sets them up.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use tempfile::TempDir;
use tokio::sync::Notify;

use super::Run;
use super::rules::Audit;
use super::servers::{Forge, Kube, flux, write_release};
use crate::engine::session::locked;
use crate::object::Object;
use crate::plan::Goal;
use crate::yaml;

/// A run's futures are large.
const STACK_BYTES: usize = 32 << 20;

/// Runs a test in a world with an empty host and these empty clusters.
pub fn simulate(clusters: &[&str], test: impl AsyncFnOnce(World) + Send) {
    let on_thread = || {
        // With one thread for blocking work, that work ends in the order in which it began.
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().start_paused(true).max_blocking_threads(1).build().unwrap();
        // The pauses between retries are random.
        fastrand::seed(0);
        runtime.block_on(test(World::new(clusters)));
    };
    let name = std::thread::current().name().unwrap_or_default().to_owned();
    let thread = std::thread::Builder::new().name(name).stack_size(STACK_BYTES);
    std::thread::scope(|scope| thread.spawn_scoped(scope, on_thread).unwrap().join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
}

#[derive(Clone)]
pub struct World {
    state: Arc<Mutex<State>>,
    /// Wakes the watches.
    pub changed: Arc<Notify>,
    folder: Arc<TempDir>,
}

#[derive(Clone)]
pub struct State {
    pub forge: Forge,
    /// By kube context, which is also the cluster's name in a fleet.
    pub clusters: BTreeMap<String, Kube>,
    pub audit: Audit,
}

impl State {
    pub fn kube(&mut self, cluster: &str) -> &mut Kube {
        self.clusters.get_mut(cluster).expect("the world has this cluster")
    }
}

impl World {
    pub fn new(clusters: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        write_release(&folder.path().join("release"));
        let clusters = clusters.iter().map(|name| (name.to_string(), Kube::new(name))).collect();
        let state = State { forge: Forge::new(), clusters, audit: Audit::default() };
        Self { state: Arc::new(Mutex::new(state)), changed: Arc::default(), folder: folder.into() }
    }

    /// A copy that goes its own way, so that many cases can start from one state.
    pub fn fork(&self) -> Self {
        let state = Arc::new(Mutex::new(self.state().clone()));
        Self { state, changed: Arc::default(), folder: self.folder.clone() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }

    /// A place for a test's own files.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Changes the servers, and lets the controllers answer the change.
    pub fn edit<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let state = &mut *self.state();
        let result = change(state);
        state.clusters.values_mut().for_each(|kube| flux::settle(kube, &state.forge));
        self.changed.notify_waiters();
        result
    }

    /// Has every controller reconcile, as it does at its interval.
    pub fn pass_interval(&self) {
        self.edit(|state| state.clusters.values_mut().for_each(|kube| kube.reconciled.clear()));
    }

    /// Applies objects by hand. No run may delete them unless it was allowed to lose data.
    pub fn add_foreign(&self, cluster: &str, manifests: &str) {
        self.edit(|state| {
            for object in yaml::documents(manifests, "the test").unwrap().into_iter().map(Object::new) {
                state.kube(cluster).apply("kubectl", &object, false).unwrap();
                state.audit.foreign_objects.insert((cluster.to_owned(), object.id()));
            }
        });
    }

    /// Whether the cluster has an object, named as in `Deployment/flux-system/helm-controller`.
    pub fn has(&self, cluster: &str, object: &str) -> bool {
        self.state().kube(cluster).objects().any(|live| live.id().to_string() == object)
    }

    pub fn has_flux(&self, cluster: &str) -> bool {
        self.has(cluster, "Deployment/flux-system/source-controller")
    }

    /// Whether the host lets the cluster's source in.
    pub fn can_fetch(&self, cluster: &str) -> bool {
        let state = self.state();
        flux::can_fetch(&state.clusters[cluster], &state.forge)
    }

    /// The project of each deploy key and deploy token that Bowline made.
    pub fn credentials(&self) -> Vec<String> {
        self.state().forge.made_by_bowline().into_iter().map(|credential| credential.project).collect()
    }

    /// Installs Flux from `acme/fleet` and `clusters/CLUSTER`, or changes it.
    pub fn bootstrap(&self, cluster: &str, flags: &str) -> Run {
        self.run(Goal::Bootstrap, &format!("context={cluster} name={cluster} owner=acme repository=fleet {flags}"))
    }

    pub fn rotate_key(&self, cluster: &str) -> Run {
        self.run(Goal::RotateKey, &format!("context={cluster}"))
    }

    pub fn uninstall(&self, cluster: &str, flags: &str) -> Run {
        self.run(Goal::Uninstall, &format!("context={cluster} {flags}"))
    }

    /// A run on the clusters of a config file. Each entry is a name, and may go on as in `b, wave: 1`.
    pub fn fleet(&self, goal: Goal, entries: &[impl AsRef<str>], flags: &str) -> Run {
        let mut text = "apiVersion: bowline/v1\nowner: acme\nrepository: fleet\nclusters:\n".to_owned();
        for entry in entries.iter().map(AsRef::as_ref) {
            text += &format!("- {{context: {}, name: {entry}}}\n", entry.split(',').next().unwrap());
        }
        let path = self.path(&format!("{:x}.yaml", md5::compute(&text)));
        fs_err::write(&path, &text).unwrap();
        self.run(goal, flags).with_config(path, &text)
    }

    /// `flags` are written as in `size=large allow=repoint`, and a later one replaces an earlier one.
    pub fn run(&self, goal: Goal, flags: &str) -> Run {
        Run::new(self, goal, flags)
    }
}
