//! A real kube-apiserver on a real etcd. Its one node, and what runs there, is in `controllers`.

pub(crate) mod api;
mod audit;
mod gate;
mod pool;
mod servers;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use self::api::{Api, Reference, elements, text};
pub use self::gate::Gate;
use self::pool::Loan;
use crate::controllers::{Conditions, Controllers};
use crate::host::without_comment;
use crate::process::{Daemon, locked, write_private};
use crate::workspace::Workspace;
use crate::{Call, Relay, Repository};

/// A user that the API server knows.
#[derive(Clone, Copy)]
pub enum Identity {
    /// `admin`, who may do everything.
    Admin,
    /// `visitor`, who has only the rights that a test grants.
    Visitor,
}

impl Identity {
    /// The user's bearer token.
    pub fn token(self) -> &'static str {
        match self {
            Self::Admin => "token-of-the-admin",
            Self::Visitor => "token-of-the-visitor",
        }
    }
}

/// A running cluster.
pub struct Cluster {
    // Fields are dropped in this order: the controllers stop while their server still answers.
    controllers: Controllers,
    garbage_collector: Mutex<Option<Daemon>>,
    server: Loan,
    audit_start: u64,
    _relay: Option<Relay>,
    api: Arc<Api>,
    name: String,
    url: String,
    folder: PathBuf,
    workspace: Arc<Workspace>,
}

impl Cluster {
    pub(crate) fn start(workspace: &Arc<Workspace>, name: &str) -> Self {
        // A benchmark must not give its second contender a server that the first has warmed up.
        let server = if workspace.round_trip.is_zero() { Loan::from_pool() } else { Loan::unshared() };
        let (folder, port) = (workspace.server_folder(name), server.get().port);
        let api = Arc::new(Api::new(&workspace.pki.ca_pem, port));
        let relay = Relay::if_distant(port, workspace.round_trip);
        let cluster = Self {
            controllers: Controllers::start(Arc::clone(&api), &workspace.pki, folder.clone()),
            garbage_collector: Mutex::default(),
            audit_start: audit::length(&server.get().folder),
            server,
            url: format!("https://127.0.0.1:{}", relay.as_ref().map_or(port, Relay::port)),
            _relay: relay,
            api,
            name: name.to_owned(),
            folder,
            workspace: Arc::clone(workspace),
        };
        cluster.write_kubeconfig("kubeconfig", &cluster.url, Identity::Admin.token());
        cluster
    }

    /// The API server's address.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.join("kubeconfig")
    }

    /// Writes another kubeconfig with this cluster's CA and context name.
    pub fn write_kubeconfig(&self, file: &str, url: &str, token: &str) -> PathBuf {
        write_private(&self.folder.join(file), kubeconfig(&self.name, url, &self.workspace.pki.ca_file, token));
        self.folder.join(file)
    }

    /// Starts the real controllers that remove deleted namespaces and orphaned objects.
    pub fn collect_garbage(&self) {
        let kubeconfig = self.write_kubeconfig("lab-kubeconfig", &self.api.url, api::TOKEN);
        *locked(&self.garbage_collector) = Some(servers::start_garbage_collector(&self.folder, &kubeconfig));
    }

    /// Starts a server in front of the Service `webhook-receiver`.
    pub fn ingress(&self) -> crate::Server {
        self.controllers.ingress()
    }

    /// Makes the cluster as empty as a new one, without pruning anything.
    pub fn wipe(&self) {
        let _paused = self.controllers.pause();
        self.server.get().wipe();
        crate::wait_until("the controllers to forget their objects", || self.controllers.see_nothing());
    }

    /// Stops the controllers until the result is dropped. Their Deployments keep the status that they have.
    pub fn pause_controllers(&self) -> impl Drop {
        self.controllers.pause()
    }

    /// Changes what the pods meet, and has the controllers look at every object again.
    pub fn set_conditions(&self, conditions: Conditions) {
        self.controllers.set_conditions(conditions);
    }

    /// Every request of the lab's users so far, from the audit log.
    pub fn calls(&self) -> Vec<Call> {
        audit::calls(&self.server.get().folder, self.audit_start)
    }

    /// Every request of the lab's users so far that asked for a change.
    pub fn writes(&self) -> Vec<Call> {
        self.calls().into_iter().filter(Call::is_write).collect()
    }

    /// The object at an API path, if it exists.
    pub fn get(&self, path: &str) -> Option<Value> {
        self.api.get(path).ok()
    }

    /// The names of the objects in the collection at an API path.
    #[track_caller]
    pub fn names(&self, path: &str) -> Vec<String> {
        let list = self.api.get(path).expect("the collection exists");
        elements(&list["items"]).iter().map(|item| text(&item["metadata"]["name"]).to_owned()).collect()
    }

    /// Applies an object server-side, and returns its API path.
    #[track_caller]
    pub fn apply(&self, object: Value) -> String {
        let reference = Reference::of(&object);
        crate::wait_until(&format!("the kind of {reference:?}"), || self.api.path(&reference).is_ok());
        let path = self.api.path(&reference).expect("the kind is known by now");
        self.api.apply(&path, "lab", object.to_string()).expect("the API server accepts the object");
        path
    }

    /// Sends a JSON merge patch.
    #[track_caller]
    pub fn merge(&self, path: &str, patch: Value) {
        self.api.merge(path, &patch).expect("the API server accepts the patch");
    }

    /// Deletes the object at an API path.
    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.api.delete(path).expect("the object exists");
    }

    /// The values of a Secret in `flux-system`, which must exist.
    #[track_caller]
    pub fn secret(&self, name: &str) -> BTreeMap<String, String> {
        self.api.secret("flux-system", name).expect("the Secret exists")
    }

    /// The public key in Flux's Secret, as `TYPE BASE64`.
    #[track_caller]
    pub fn public_key(&self) -> String {
        without_comment(&self.secret("flux-system")["identity.pub"])
    }

    /// A Deployment in `flux-system`, which must exist.
    #[track_caller]
    pub fn deployment(&self, name: &str) -> Value {
        self.api.get(&format!("{}/{name}", Self::DEPLOYMENTS)).expect("the Deployment exists")
    }

    /// Flux's own GitRepository, which must exist.
    #[track_caller]
    pub fn source(&self) -> Value {
        self.api.get(Self::SOURCE).expect("the GitRepository exists")
    }

    /// Flux's own Kustomization, which must exist.
    #[track_caller]
    pub fn kustomization(&self) -> Value {
        self.api.get(Self::KUSTOMIZATION).expect("the Kustomization exists")
    }

    /// Asserts that the cluster has applied the branch's tip, and can fetch it with the credentials it holds now.
    #[track_caller]
    pub fn assert_synced(&self, repository: &Repository) {
        let kustomization = self.kustomization();
        let status = &kustomization["status"];
        assert_eq!(status["lastAppliedRevision"], repository.revision(), "{:#}", status["conditions"]);
        assert_ne!(kustomization["spec"]["suspend"], true, "the Kustomization is left suspended");
        assert_eq!(self.try_fetch(), Ok(repository.revision()));
    }

    /// Waits until both sync objects report on their current spec, and no reconciliation is under way.
    pub fn wait_until_idle(&self) {
        let is_idle = |object: Value| {
            let (status, generation) = (&object["status"], &object["metadata"]["generation"]);
            let is_ready = |condition: &Value| condition["type"] == "Ready" && condition["status"] == "True";
            status["observedGeneration"] == *generation && elements(&status["conditions"]).iter().any(is_ready)
        };
        crate::wait_until("the sync to be idle", || is_idle(self.source()) && is_idle(self.kustomization()));
    }

    /// Asks a Flux object's controller to reconcile it, and waits for the answer.
    pub fn reconcile(&self, path: &str) {
        let token = rand::random::<u64>().to_string();
        self.merge(path, json!({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": token}}}));
        let is_answered = |object: Value| object["status"]["lastHandledReconcileAt"] == token;
        crate::wait_until("the controller to answer", || self.get(path).is_some_and(is_answered));
    }

    /// Fetches as source-controller would right now, and returns the revision or the failure.
    #[track_caller]
    pub fn try_fetch(&self) -> Result<String, String> {
        self.controllers.try_fetch(&self.source())
    }

    /// The API path of the Deployments in `flux-system`.
    pub const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/flux-system/deployments";
    /// The API path of all CRDs.
    pub const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    /// The API path of Flux's own Secret.
    pub const SECRET: &str = "/api/v1/namespaces/flux-system/secrets/flux-system";
    /// The API path of Flux's own GitRepository.
    pub const SOURCE: &str = "/apis/source.toolkit.fluxcd.io/v1/namespaces/flux-system/gitrepositories/flux-system";
    /// The API path of Flux's own Kustomization.
    pub const KUSTOMIZATION: &str =
        "/apis/kustomize.toolkit.fluxcd.io/v1/namespaces/flux-system/kustomizations/flux-system";
}

/// The text of a kubeconfig whose context, cluster and user are all called `name`.
pub(crate) fn kubeconfig(name: &str, url: &str, ca_file: &Path, token: &str) -> String {
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": {"server": url, "certificate-authority": ca_file}}],
        "users": [{"name": name, "user": {"token": token}}],
    });
    format!("{config:#}")
}
