//! Runs the commands: it observes the host, Git and the cluster, has `plan` decide, and executes the result.
//!
//! | Step | Module |
//! |---|---|
//! | Read the files that options name, find the repository and the login | `setup` |
//! | Look at the host, Git and the cluster | `observe` |
//! | Turn one cluster's observation into a plan that has passed its guards | `draft` |
//! | Plan and apply for all clusters of one repository | `run` |
//! | Carry out single steps | `execute` |
//! | Order the repositories into waves | `waves` |

mod claims;
mod config;
mod draft;
mod environment;
mod execute;
mod frontend;
mod observe;
mod publish;
mod releases;
mod render;
mod render_tree;
mod run;
mod session;
mod setup;
mod status;
mod target;
mod waves;
mod worker;

use std::sync::Arc;

pub use environment::Environment;
pub use frontend::{Cancel, Event, Frontend, Question, Token, TokenWanted};
pub use waves::Plan;

use self::session::Session;
use self::worker::Worker;
use crate::error::Result;
use crate::plan::Goal;
use crate::plan::status::StatusReport;
use crate::settings::{OptionId, Request, Settings};

/// The entry point of the library. It holds no connections, and can be used for any number of runs.
#[derive(Clone)]
pub struct Engine {
    environment: Arc<Environment>,
    frontend: Arc<dyn Frontend>,
    cancel: Cancel,
}

impl Engine {
    /// An engine that shows no progress and asks no questions.
    pub fn new(environment: Environment) -> Self {
        // Several crates link rustls, which then does not pick a provider by itself. The caller's own choice stays.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        Self { environment: Arc::new(environment), frontend: Arc::new(frontend::Silent), cancel: Cancel::default() }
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
    pub fn plan(&self, goal: Goal, request: &Request) -> Result<Plan> {
        Plan::new(self, goal, request)
    }

    /// Compares the host, Git and each cluster. This writes nothing.
    pub fn status(&self, request: &Request) -> Result<StatusReport> {
        self.read(request, async |session| status::status(session, request).await)
    }

    /// Flux's manifests for these options. It needs no cluster and no host.
    pub fn render(&self, request: &Request) -> Result<String> {
        self.read(request, async |session| render::render(session, request).await)
    }

    /// Pushes the commit of the checkout [`OptionId::Tree`] to [`OptionId::To`], and returns a line with its digest.
    pub fn publish(&self, request: &Request) -> Result<String> {
        self.read(request, async |session| publish::publish(session, request).await)
    }

    /// The text of a config file that would install what the cluster runs now.
    pub fn installed_config(&self, request: &Request) -> Result<String> {
        self.read(request, async |session| config::config_text(session, request).await)
    }

    /// The same options as [`Engine::installed_config`], as values.
    pub fn installed_settings(&self, request: &Request) -> Result<Settings> {
        let text = self.installed_config(request)?;
        Ok(crate::settings::config_file::parse(&text, "the cluster's settings", std::path::Path::new(""))?.shared)
    }

    fn read<T: Send>(&self, request: &Request, work: impl AsyncFnOnce(&Session) -> Result<T> + Send) -> Result<T> {
        Worker::start()?.run(async || {
            let session = Session::new(self, request)?;
            session.unless_cancelled(work(&session)).await
        })
    }
}
