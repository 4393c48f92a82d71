//! The cluster's one node: what runs on it, and the endpoint from which the API server reads pods' logs.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::network::Network;
use super::{Rollout, Serving};
use crate::cluster::api::Api;
use crate::pki::Pki;
use crate::process::locked;
use crate::{Reply, Request, Server};

pub const NAME: &str = "lab";

pub struct Node {
    /// By the UID of their Deployment.
    pub(super) rollouts: Mutex<BTreeMap<String, Rollout>>,
    /// The pods that a stand-in controller may act for, by the name of the pod.
    pub(super) serving: Arc<Mutex<BTreeMap<String, Serving>>>,
    pub(super) network: Network,
    pub(super) ca_file: PathBuf,
    /// Each pod has a folder of its name here.
    pub(super) folder: PathBuf,
    lacks_network: AtomicBool,
    _logs: Server,
}

impl Node {
    pub fn start(api: &Api, pki: &Pki, folder: &Path) -> Self {
        let (folder, served) = (folder.join("pods"), folder.join("pods"));
        let logs = Server::start(Some(pki.acceptor.clone()), move |request| read_log(&served, request));
        let path = format!("/api/v1/nodes/{NAME}");
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": NAME}});
        let status = json!({"status": {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": logs.port()}},
        }});
        api.apply(&path, "kubelet", node.to_string())
            .and_then(|_| api.merge(&format!("{path}/status"), &status))
            .expect("the API server accepts the node");
        Self {
            rollouts: Mutex::default(),
            serving: Arc::default(),
            network: Network::start(),
            ca_file: pki.ca_file.clone(),
            folder,
            lacks_network: AtomicBool::new(false),
            _logs: logs,
        }
    }

    /// The pod for which the stand-in of this controller acts. There is none while the real program runs.
    pub fn serving(&self, controller: &str) -> Option<Serving> {
        locked(&self.serving).values().find(|pod| pod.deployment == controller).cloned()
    }

    pub(super) fn lacks_network(&self) -> bool {
        self.lacks_network.load(SeqCst)
    }

    /// Writes the node's condition when it changes, in a real kubelet's words.
    pub(super) fn report_network(&self, api: &Api, has_network: bool) {
        if self.lacks_network.swap(!has_network, SeqCst) != has_network {
            return;
        }
        let complaint = "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady \
            message:Network plugin returns error: cni plugin not initialized";
        let ready = match has_network {
            true => json!({"type": "Ready", "status": "True", "reason": "KubeletReady"}),
            false => json!({"type": "Ready", "status": "False", "reason": "KubeletNotReady", "message": complaint}),
        };
        // A wipe of the cluster takes the node along.
        let _ = api.merge(&format!("/api/v1/nodes/{NAME}/status"), &json!({"status": {"conditions": [ready]}}));
    }

    pub fn set_domain(&self, domain: &str) {
        self.network.set_domain(domain);
    }

    pub fn ingress(&self) -> Server {
        self.network.ingress("webhook-receiver.flux-system")
    }

    pub fn stop_all_pods(&self) {
        locked(&self.rollouts).clear();
    }

    /// The last lines of every pod's log, to show beside a failed test.
    pub fn log_tails(&self) -> String {
        let mut folders: Vec<PathBuf> =
            fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        folders.sort();
        let show = |folder: &PathBuf| Some(format!("--- {}\n{}", folder.display(), tail(&log_file(folder), 12)?));
        folders.iter().filter_map(show).collect()
    }
}

pub fn log_file(pod_folder: &Path) -> PathBuf {
    pod_folder.join("container.log")
}

/// Answers `/containerLogs/NAMESPACE/POD/CONTAINER`.
fn read_log(folder: &Path, request: &Request) -> Reply {
    let pod = request.call.path().split('/').nth(3).unwrap_or_default();
    let lines = request.query().get("tailLines").and_then(|count| count.parse().ok()).unwrap_or(usize::MAX);
    tail(&log_file(&folder.join(pod)), lines).map_or(Reply::new(404, "no such log"), |text| Reply::new(200, text))
}

fn tail(file: &Path, count: usize) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    Some(lines[lines.len().saturating_sub(count)..].concat())
}
