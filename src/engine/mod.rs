//! Runs the commands. Each phase of a run is a type, and the only way to get one is from the phase before it.
//!
//! | Phase | Type | Made in | What happens there |
//! |---|---|---|---|
//! | Requested | `RequestedCluster` | `setup` | The files that options name are read, and the repository and the login are found |
//! | Observed | `ObservedCluster` | `observe` | The host, Git and the cluster are read |
//! | Planned | `PlannedGroup` | `planning` | `plan` decides. Clusters that share a commit form a group |
//! | Approved | `ApprovedGroup` | `consent` | The caller agrees to the plan, and to each later plan that differs from it |
//! | Applied or failed | `Report` | `execute` | Every write of a run is made here |
//!
//! `waves` takes a fleet's groups through the last two phases in order.

mod claims;
mod config;
mod consent;
mod dialogue;
mod environment;
mod execute;
mod fleet;
mod frontend;
mod observe;
mod planned;
mod planning;
mod publish;
mod registries;
mod releases;
mod render;
mod render_tree;
mod requested;
mod servers;
mod session;
mod setup;
#[cfg(test)]
#[path = "../../tests/simulation/mod.rs"]
mod simulation;
mod status;
mod unapplied;
mod waves;
mod worker;

use std::sync::Arc;

pub use environment::Environment;
pub use frontend::{Cancel, Event, Frontend, Question, Token, TokenWanted};
use futures::executor::block_on;
pub use waves::Plan;

use self::servers::{Network, Servers};
use self::session::Session;
use self::worker::Worker;
use crate::error::Result;
use crate::manifests::components::ReadBacks;
use crate::overlay::Cache;
use crate::plan::Goal;
use crate::plan::status::StatusReport;
use crate::settings::{OptionId, Request, Settings};

/// The entry point of the library. It holds no connections, and can be used for any number of runs.
///
/// A call that reads or writes has an `async` form, which works under any runtime, and a blocking one. Dropping the
/// future cancels the run, which then cleans up in the background.
#[derive(Clone)]
pub struct Engine {
    environment: Arc<Environment>,
    frontend: Arc<dyn Frontend>,
    cancel: Cancel,
    cache: Arc<Cache>,
    read_backs: Arc<ReadBacks>,

    /// Stands in for the network, in tests.
    servers: Option<Arc<dyn Servers>>,
}

impl Engine {
    /// An engine that shows no progress and asks no questions.
    pub fn new(environment: Environment) -> Self {
        // Several crates link rustls, which then does not pick a provider by itself. The caller's own choice stays.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        Self {
            environment: Arc::new(environment),
            frontend: Arc::new(frontend::Silent),
            cancel: Cancel::default(),
            cache: Arc::default(),
            read_backs: Arc::default(),
            servers: None,
        }
    }

    /// Sends progress and questions to `frontend`.
    #[must_use]
    pub fn with_frontend(self, frontend: Arc<dyn Frontend>) -> Self {
        Self { frontend, ..self }
    }

    /// Lets `cancel` stop this engine's runs.
    #[must_use]
    pub fn with_cancel(self, cancel: Cancel) -> Self {
        Self { cancel, ..self }
    }

    /// Layers `settings` over the config file that [`OptionId::Config`] names, if it names one.
    pub fn request(&self, settings: &Settings) -> Result<Request> {
        let mut defaults = Settings::default();
        if let Some(namespace) = self.environment.get("FLUX_SYSTEM_NAMESPACE") {
            defaults.put(OptionId::Namespace, namespace);
        }
        Request::new(settings, &defaults, self.environment.home())
    }

    /// Looks at the host, Git and every cluster, and works out what reaching `goal` takes. This writes nothing.
    ///
    /// It fails only if the run cannot start. A cluster that cannot be reached, or that a guard stops, is in
    /// [`Plan::report`] with its error, because the rest of a fleet may still go ahead.
    pub async fn plan_async(&self, goal: Goal, request: &Request) -> Result<Plan> {
        let (worker, request) = (self.worker()?, request.clone());
        let session = self.session(&worker, &request)?;
        let waves = worker.run(async move || waves::Waves::plan(session, goal, &request).await).await?;
        Ok(Plan::new(waves, worker))
    }

    /// The blocking form of [`Engine::plan_async`].
    pub fn plan(&self, goal: Goal, request: &Request) -> Result<Plan> {
        block_on(self.plan_async(goal, request))
    }

    /// Compares the host, Git and each cluster. This writes nothing.
    pub async fn status_async(&self, request: &Request) -> Result<StatusReport> {
        self.read(request, status::status).await
    }

    /// The blocking form of [`Engine::status_async`].
    pub fn status(&self, request: &Request) -> Result<StatusReport> {
        block_on(self.status_async(request))
    }

    /// Flux's manifests for these options. It needs no cluster and no host.
    pub async fn render_async(&self, request: &Request) -> Result<String> {
        self.read(request, render::render).await
    }

    /// The blocking form of [`Engine::render_async`].
    pub fn render(&self, request: &Request) -> Result<String> {
        block_on(self.render_async(request))
    }

    /// Pushes the commit of the checkout [`OptionId::Tree`] to [`OptionId::To`], and returns a line with its digest.
    pub async fn publish_async(&self, request: &Request) -> Result<String> {
        self.read(request, publish::publish).await
    }

    /// The blocking form of [`Engine::publish_async`].
    pub fn publish(&self, request: &Request) -> Result<String> {
        block_on(self.publish_async(request))
    }

    /// The text of a config file that would install what the cluster runs now.
    pub async fn installed_config_async(&self, request: &Request) -> Result<String> {
        self.read(request, config::config_text).await
    }

    /// The blocking form of [`Engine::installed_config_async`].
    pub fn installed_config(&self, request: &Request) -> Result<String> {
        block_on(self.installed_config_async(request))
    }

    /// The same options as [`Engine::installed_config_async`], as values.
    pub async fn installed_settings_async(&self, request: &Request) -> Result<Settings> {
        let text = self.installed_config_async(request).await?;
        Ok(crate::settings::config_file::parse(&text, "the cluster's settings", std::path::Path::new(""))?.shared)
    }

    /// The blocking form of [`Engine::installed_settings_async`].
    pub fn installed_settings(&self, request: &Request) -> Result<Settings> {
        block_on(self.installed_settings_async(request))
    }

    fn worker(&self) -> Result<Worker> {
        Worker::start(self.cancel.0.child_token())
    }

    fn session(&self, worker: &Worker, request: &Request) -> Result<Session> {
        let network = || Arc::new(Network::new(&self.environment, self.frontend.is_interactive())) as _;
        Session::new(self, self.servers.clone().unwrap_or_else(network), worker.cancellation(), request)
    }

    async fn read<T: Send + 'static>(
        &self,
        request: &Request,
        work: impl AsyncFnOnce(&Session, &Request) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (worker, request) = (self.worker()?, request.clone());
        let session = self.session(&worker, &request)?;
        worker.run(async move || session.unless_cancelled(work(&session, &request)).await).await
    }
}
