//! The servers behind the engine's [`Servers`]: a host that behaves like GitLab, its Git, and clusters that run Flux.

mod api;
pub mod flux;
mod forge;
mod git;
mod host;
mod kube;
mod release;

use std::sync::Arc;

use async_trait::async_trait;
pub use forge::{Credential, Forge, HOSTNAME, USERS_TOKEN, new_key};
pub use release::write_release;

pub use self::kube::Kube;
use super::Call;
use super::line::Line;
use crate::cluster::Cluster;
use crate::credentials::PublicKey;
use crate::engine::servers::Servers;
use crate::engine::setup::Access;
use crate::error::Result;
use crate::git::{Auth, GitServer};
use crate::host::Host;
use crate::net::{Deadline, Http};
use crate::settings::{KubeOptions, chosen};
use crate::state::Address;
use crate::values::{Endpoint, ProjectPath, RepositoryUrl};

/// The servers as one run reaches them.
pub struct Simulated(pub Arc<Line>);

#[async_trait]
impl Servers for Simulated {
    async fn kubeconfig(&self, _: &KubeOptions) -> Result<secrecy::SecretString> {
        Err(crate::Error::new("no program can reach a cluster that is in memory"))
    }

    async fn cluster(&self, options: &KubeOptions, deadline: &Deadline) -> Result<Cluster> {
        let context = chosen(&options.context).expect("each run names its contexts");
        self.0.ask(deadline, Call { text: format!("{context} log in"), writes: Vec::new() }, |_| ()).await?;
        Ok(Cluster::new(api::connect(self.0.clone(), context), context.clone(), format!("https://{context}.test")))
    }

    async fn host(&self, access: &Access, http: &Http, other: Option<&ProjectPath>) -> Result<Option<Arc<dyn Host>>> {
        let Address::Hosted { project, .. } = &access.address else { return Ok(None) };
        let (line, path) = (self.0.clone(), other.unwrap_or(project).to_string());
        Ok(Some(Arc::new(host::HostApi { line, path, deadline: http.deadline().clone() })))
    }

    fn git(&self, http: &Http, url: RepositoryUrl, auth: Auth, _: Vec<PublicKey>) -> Arc<dyn GitServer> {
        let (line, path) = (self.0.clone(), forge::project_at(&url));
        Arc::new(git::Git { line, path, login: forge::Login::of(&auth), deadline: http.deadline().clone() })
    }

    async fn host_keys(&self, _: &Endpoint, _: &[String], deadline: &Deadline) -> Result<Vec<PublicKey>> {
        let call = Call { text: "git scan".to_owned(), writes: Vec::new() };
        self.0.ask(deadline, call, |state| vec![state.forge.host_key.clone()]).await
    }
}
