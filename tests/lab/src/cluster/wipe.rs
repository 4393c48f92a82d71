//! Empties a cluster, which is many times cheaper than starting another.

use serde_json::{Value, json};

use super::Cluster;
use super::api::{elements, text};
use crate::wait_until;

const NAMESPACED: [(&str, &str); 8] = [
    ("apis/apps/v1", "deployments"),
    ("apis/networking.k8s.io/v1", "networkpolicies"),
    ("api/v1", "configmaps"),
    ("api/v1", "pods"),
    ("api/v1", "resourcequotas"),
    ("api/v1", "secrets"),
    ("api/v1", "serviceaccounts"),
    ("api/v1", "services"),
];

impl Cluster {
    /// Removes every CRD, every namespace but the system's, and Flux's cluster roles, without pruning anything.
    pub fn wipe(&self) {
        let _paused = self.controllers.pause();
        for definition in self.items(Self::DEFINITIONS) {
            self.remove_definition(&definition);
        }
        for roles in ["clusterroles", "clusterrolebindings"] {
            let selector = "labelSelector=app.kubernetes.io/part-of%3Dflux";
            self.delete(&format!("/apis/rbac.authorization.k8s.io/v1/{roles}?{selector}"));
        }
        for name in self.names("/api/v1/namespaces") {
            if name != "default" && !name.starts_with("kube-") {
                self.remove_namespace(&name);
            }
        }
        wait_until("the CRDs to go", || self.items(Self::DEFINITIONS).is_empty());
        wait_until("the controllers to forget their objects", || self.controllers.see_nothing());
    }

    fn items(&self, path: &str) -> Vec<Value> {
        elements(&self.get(path).unwrap_or_default()["items"]).to_vec()
    }

    // An object may be going away already, so failures below show only in the wait above.
    fn remove_definition(&self, definition: &Value) {
        let (group, plural) = (text(&definition["spec"]["group"]), text(&definition["spec"]["names"]["plural"]));
        if matches!(plural, "gitrepositories" | "kustomizations") {
            for object in self.items(&format!("/apis/{group}/v1/{plural}")) {
                let (namespace, name) = (text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]));
                let path = format!("/apis/{group}/v1/namespaces/{namespace}/{plural}/{name}");
                let _ = self.api.merge(&path, &json!({"metadata": {"finalizers": null}}));
                let _ = self.api.delete(&path);
            }
        }
        let _ = self.api.delete(&format!("{}/{plural}.{group}", Self::DEFINITIONS));
    }

    fn remove_namespace(&self, name: &str) {
        for (root, plural) in NAMESPACED {
            self.delete(&format!("/{root}/namespaces/{name}/{plural}"));
        }
        let path = format!("/api/v1/namespaces/{name}");
        let _ = self.api.delete(&path);
        wait_until("the namespace to go", || {
            let Some(mut namespace) = self.get(&path) else { return true };
            namespace["spec"] = json!({"finalizers": []});
            let _ = self.api.put(&format!("{path}/finalize"), &namespace);
            self.get(&path).is_none()
        });
    }
}
