//! Lists what a Flux installation consists of and what was made with its kinds.

use futures::future::try_join_all;

use super::Cluster;
use super::resources::{CRD_API, NETWORKING_API, RBAC_API};
use crate::error::Result;
use crate::object::Object;
use crate::state::crds::{served_types, storage_version};
use crate::state::{Inventory, readiness};

const KINDS: [(&str, &str); 9] = [
    (CRD_API, "CustomResourceDefinition"),
    (RBAC_API, "ClusterRoleBinding"),
    (RBAC_API, "ClusterRole"),
    ("apps/v1", "Deployment"),
    ("v1", "Service"),
    ("v1", "ServiceAccount"),
    ("v1", "ResourceQuota"),
    ("v1", "PersistentVolumeClaim"),
    (NETWORKING_API, "NetworkPolicy"),
];

const DELETING_CONTROLLERS: [&str; 2] = ["kustomize-controller", "helm-controller"];

fn labels_of(namespace: &str) -> String {
    format!("app.kubernetes.io/part-of=flux,app.kubernetes.io/instance={namespace}")
}

impl Cluster {
    /// A live CRD with its body and status.
    pub async fn whole_crd(&self, name: &str) -> Result<Option<Object>> {
        let path = self.path_of(&Object::named(CRD_API, "CustomResourceDefinition", "", name)).await?;
        self.get_path(&path.unwrap_or_default()).await
    }

    /// The objects of a live CRD.
    pub async fn instances(&self, crd: &Object) -> Result<Vec<Object>> {
        self.learn(crd);
        let is_stored =
            |(api_version, _): &(String, String)| api_version.rsplit('/').next() == Some(storage_version(crd));
        match served_types(crd).find(is_stored).or_else(|| served_types(crd).next()) {
            Some((api_version, kind)) => self.list(&api_version, &kind, "", "").await,
            None => Ok(Vec::new()),
        }
    }

    pub async fn flux_crds(&self, namespace: &str) -> Result<Vec<Object>> {
        self.list(CRD_API, "CustomResourceDefinition", "", &labels_of(namespace)).await
    }

    pub async fn inventory(&self, namespace: &str) -> Result<Inventory> {
        let labels = labels_of(namespace);
        let named = Object::named("v1", "Namespace", "", namespace);
        let parts = try_join_all(KINDS.map(|(api_version, kind)| self.list(api_version, kind, namespace, &labels)));
        let (parts, namespace, mut pods) =
            tokio::try_join!(parts, self.get(&named), self.list("v1", "Pod", namespace, ""))?;
        pods.retain(|pod| {
            pod.label("app")
                .is_some_and(|name| DELETING_CONTROLLERS.iter().any(|controller| name.starts_with(controller)))
        });
        let parts = parts.concat();
        let instances = try_join_all(parts.iter().filter(|part| part.is_crd()).map(|crd| self.instances(crd))).await?;
        Ok(Inventory { namespace, instances: instances.concat(), parts, pods })
    }

    /// Deletes a Deployment or a pod, and returns once no pod of it is left.
    pub async fn stop(&self, object: &Object) -> Result<()> {
        let remove = async |pod: &Object| {
            self.delete(pod).await?;
            self.wait_until_gone(pod).await
        };
        let labels = readiness::pod_selector(object);
        if labels.is_empty() {
            return remove(object).await;
        }
        self.delete(object).await?;
        loop {
            let pods = self.list("v1", "Pod", object.namespace(), &labels).await?;
            if pods.is_empty() {
                return Ok(());
            }
            try_join_all(pods.iter().map(remove)).await?;
        }
    }
}
