//! The one door through which the engine reaches clusters, hosts and Git. Its tests put a simulation behind it.

use std::sync::Arc;

use async_trait::async_trait;

use super::Environment;
use super::setup::Access;
use crate::cluster::{Cluster, KubeLogin, Kubeconfigs};
use crate::credentials::PublicKey;
use crate::error::Result;
use crate::git::{Auth, GitServer, Remote};
use crate::host::Host;
use crate::net::{Deadline, Http, scan_host_keys};
use crate::settings::KubeOptions;
use crate::values::{Endpoint, ProjectPath, RepositoryUrl};

#[async_trait]
pub trait Servers: Send + Sync {
    /// Logs in to a cluster. Its connection closes when the result is dropped.
    async fn cluster(&self, options: &KubeOptions, deadline: &Deadline) -> Result<Cluster>;

    /// The same login as a kubeconfig, for `helm`.
    async fn kubeconfig(&self, options: &KubeOptions) -> Result<secrecy::SecretString>;

    /// Logs in to the host's API, if it has one, for the project of `access` or for `other` on the same host.
    async fn host(&self, access: &Access, http: &Http, other: Option<&ProjectPath>) -> Result<Option<Arc<dyn Host>>>;

    /// Sends nothing yet. Over SSH only `host_keys` are accepted.
    fn git(&self, http: &Http, url: RepositoryUrl, auth: Auth, host_keys: Vec<PublicKey>) -> Arc<dyn GitServer>;

    async fn host_keys(
        &self,
        endpoint: &Endpoint,
        algorithms: &[String],
        deadline: &Deadline,
    ) -> Result<Vec<PublicKey>>;
}

/// The real servers.
pub struct Network(Kubeconfigs);

impl Network {
    pub fn new(environment: &Environment, is_interactive: bool) -> Self {
        Self(Kubeconfigs::new(environment.kube(is_interactive)))
    }
}

#[async_trait]
impl Servers for Network {
    async fn cluster(&self, options: &KubeOptions, deadline: &Deadline) -> Result<Cluster> {
        KubeLogin::resolve(&self.0, options).await?.open(deadline).await
    }

    async fn kubeconfig(&self, options: &KubeOptions) -> Result<secrecy::SecretString> {
        KubeLogin::resolve(&self.0, options).await?.kubeconfig().await
    }

    async fn host(&self, access: &Access, http: &Http, other: Option<&ProjectPath>) -> Result<Option<Arc<dyn Host>>> {
        access.connect(http, other).await
    }

    fn git(&self, http: &Http, url: RepositoryUrl, auth: Auth, host_keys: Vec<PublicKey>) -> Arc<dyn GitServer> {
        Arc::new(Remote::new(http, url, auth, host_keys))
    }

    async fn host_keys(
        &self,
        endpoint: &Endpoint,
        algorithms: &[String],
        deadline: &Deadline,
    ) -> Result<Vec<PublicKey>> {
        scan_host_keys(endpoint, algorithms, deadline).await
    }
}
