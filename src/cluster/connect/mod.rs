//! From a kubeconfig and kubectl's flags to a client.
//!
//! kube reads the files. What they mean is decided here, because kube differs from kubectl in its choice of proxy and
//! in how it logs in.

mod credential;
mod exec_plugin;
mod export;
mod kubeconfig;
mod oidc;

use std::fmt;
use std::sync::Arc;

pub(super) use credential::{Credential, Credentials};
pub use kubeconfig::{KubeEnvironment, Kubeconfigs};

use super::Cluster;
use super::transport::{self, Route};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::net::{Deadline, timed_out};
use crate::settings::KubeOptions;
use crate::text::{Text, text};

/// How to reach one cluster and log in to it. It holds no connection, and clones share the credential.
#[derive(Clone)]
pub struct KubeLogin {
    context: String,
    route: Arc<Route>,
    credentials: Arc<Credentials>,
}

impl KubeLogin {
    /// Reads the kubeconfig. It sends nothing and runs no plugin.
    pub async fn resolve(kubeconfigs: &Kubeconfigs, flags: &KubeOptions) -> Result<Self> {
        let (kubeconfigs, flags) = (kubeconfigs.clone(), flags.clone());
        let task = tokio::task::spawn_blocking(move || kubeconfigs.login(&flags));
        task.await.context("cannot read the kubeconfig")?.hint(connection_hint())
    }

    pub fn server(&self) -> &str {
        self.route.server.as_str().trim_end_matches('/')
    }

    /// Makes a client, whose connections close when it is dropped. It logs in unless an earlier credential is still valid.
    pub async fn open(&self, deadline: &Deadline) -> Result<Cluster> {
        let Some(credential) = deadline.race(self.credentials.current()).await else {
            return Err(self.credentials.explain_wait(timed_out(self.credentials.activity())));
        };
        let (route, credentials) = (self.route.clone(), self.credentials.clone());
        // This reads certificates from files.
        let task = tokio::task::spawn_blocking(move || transport::client(&route, credentials, &*credential?));
        let client = task.await.context("cannot set up the client")?;
        let client = client.context(format!("cannot use kube context `{}`", self.context)).hint(connection_hint())?;
        Ok(Cluster::new(client, self.context.clone(), self.server().to_owned()))
    }
}

impl fmt::Display for KubeLogin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "kube context `{}` at {}", self.context, self.server())
    }
}

fn connection_hint() -> Text {
    text!("check that `kubectl get namespaces` works, or pass {Kubeconfig} and {Context}"; Kubeconfig, Context)
}

/// Words a request that got no answer.
pub(super) fn login_failure(error: &kube::Error) -> Error {
    match error {
        // A credential that expired during the run could not be renewed.
        kube::Error::Auth(kube::client::AuthError::AuthExec(reason)) => Error::new(reason).with_kind(ErrorKind::Auth),
        // Each layer of the client wraps the cause in its own name.
        kube::Error::Service(outer) => {
            let causes = std::iter::successors(outer.source(), |cause| cause.source());
            Error::from_cause(causes.last().unwrap_or(&**outer)).with_kind(ErrorKind::Unreachable)
        }
        other => Error::from_cause(other),
    }
    .hint(connection_hint())
}
