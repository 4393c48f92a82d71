//! Lends API servers to one test after another, since emptying one is many times cheaper than starting it.

use std::collections::BTreeSet;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::Mutex;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::api::{Api, elements, text};
use super::{Cluster, servers};
use crate::pki::Pki;
use crate::process::{Daemon, locked, unused_port};
use crate::{net, tools, wait_until};

/// What a wipe leaves in etcd beside the keys that a new cluster has: the node, and the server's own later records.
const KEPT: [&str; 3] = ["/registry/minions/", "/registry/leases/kube-system/", "/registry/configmaps/kube-system/"];

static IDLE: Mutex<Vec<ApiServer>> = Mutex::new(Vec::new());

/// A kube-apiserver with its etcd.
pub struct ApiServer {
    _daemons: Vec<Daemon>,
    _cleaner: Child,
    pub folder: PathBuf,
    pub port: u16,
    api: Api,
    etcd_url: String,
    keys_when_new: BTreeSet<String>,
}

/// One test's use of an API server.
pub struct Loan {
    /// Absent only while this value is dropped.
    server: Option<ApiServer>,
    is_shared: bool,
}

impl Loan {
    /// A server that an earlier test gave back, or else a new one.
    pub fn from_pool() -> Self {
        let idle = locked(&IDLE).pop();
        Self { server: Some(idle.unwrap_or_else(ApiServer::start)), is_shared: true }
    }

    pub fn unshared() -> Self {
        Self { server: Some(ApiServer::start()), is_shared: false }
    }

    pub fn get(&self) -> &ApiServer {
        self.server.as_ref().expect("the loan has not ended")
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let Some(server) = self.server.take().filter(|_| self.is_shared && !std::thread::panicking()) {
            server.wipe();
            locked(&IDLE).push(server);
        }
    }
}

impl ApiServer {
    fn start() -> Self {
        let folder = tempfile::Builder::new().prefix("bowline-lab-").tempdir().expect("a temporary folder").keep();
        let (pki, port, etcd_url) =
            (Pki::create(&folder), unused_port(), format!("http://127.0.0.1:{}", unused_port()));
        let api = Api::new(&pki.ca_pem, port);
        let (_cleaner, _daemons) = (remove_afterwards(&folder), servers::start(&folder, &pki, port, &etcd_url, &api));
        let server = Self { _daemons, _cleaner, folder, port, api, etcd_url, keys_when_new: BTreeSet::new() };
        Self { keys_when_new: server.keys(), ..server }
    }

    /// Removes everything that was created since the start. It goes straight to etcd, so no finalizer holds it up.
    pub fn wipe(&self) {
        let is_added =
            |key: &String| !self.keys_when_new.contains(key) && !KEPT.iter().any(|kept| key.starts_with(kept));
        let mut added: Vec<String> = self.keys().into_iter().filter(is_added).collect();
        // A kind's objects go before its CRD, so that watches see them go.
        added.sort_by_key(|key| key.starts_with("/registry/apiextensions.k8s.io/"));
        for key in added {
            self.etcd("deleterange", json!({"key": BASE64_STANDARD.encode(key)}));
        }
        let lists_none = |path: &str| self.api.get(path).is_ok_and(|list| !list.to_string().contains("fluxcd.io"));
        wait_until("the API server to forget Flux's kinds", || lists_none(Cluster::DEFINITIONS) && lists_none("/apis"));
    }

    fn keys(&self) -> BTreeSet<String> {
        let [key, range_end] = ["/registry/", "/registry0"].map(|bound| BASE64_STANDARD.encode(bound));
        let range = self.etcd("range", json!({"key": key, "range_end": range_end, "keys_only": true}));
        let decode = |entry: &Value| String::from_utf8(BASE64_STANDARD.decode(text(&entry["key"])).ok()?).ok();
        elements(&range["kvs"]).iter().filter_map(decode).collect()
    }

    fn etcd(&self, operation: &str, request: Value) -> Value {
        let sent = net::exchange(self.api.client.post(format!("{}/v3/kv/{operation}", self.etcd_url)).json(&request));
        let (status, answer) = sent.expect("etcd answers");
        assert_eq!(status, 200, "{answer}");
        answer
    }
}

/// Idle servers are never dropped, so a process removes the folder once its pipe from this one closes.
fn remove_afterwards(folder: &Path) -> Child {
    let mut shell = tools::sealed(Path::new("/bin/sh"));
    shell.args(["-c", r#"read -r _; sleep 1; rm -rf "$0""#]).arg(folder).process_group(0);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("/bin/sh starts")
}
