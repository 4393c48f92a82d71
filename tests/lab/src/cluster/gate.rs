//! A second way into the API server, on which tests can watch and break single requests.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Cluster, Identity};
use crate::Server;

/// A proxy in front of the API server.
pub struct Gate {
    /// The proxy, for its log and its hook.
    pub server: Server,
    /// An administrator's kubeconfig that leads through the proxy.
    pub kubeconfig: PathBuf,
}

impl Cluster {
    /// Starts a proxy in front of the API server.
    pub fn gate(&self) -> Gate {
        let api = Arc::clone(&self.api);
        let server = Server::start(Some(self.workspace.pki.acceptor.clone()), move |request| {
            request.forward(&api.client, &format!("{}{}", api.url, request.call.target))
        });
        let url = format!("https://127.0.0.1:{}", server.port());
        let kubeconfig = self.write_kubeconfig(&format!("gate-{}", server.port()), &url, Identity::Admin.token());
        Gate { server, kubeconfig }
    }
}
