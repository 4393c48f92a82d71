//! Lists what a Flux installation consists of and what was made with its kinds.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use http::Method;

use super::Cluster;
use super::client::Call;
use super::resources::{CRD_API, NETWORKING_API, RBAC_API, Resource};
use crate::error::{Error, Result};
use crate::flux::Crd;
use crate::manifests::Record;
use crate::object::Object;
use crate::state::{Inventory, Reading, readiness};

const KINDS: [(&str, &str); 8] = [
    (RBAC_API, "ClusterRoleBinding"),
    (RBAC_API, "ClusterRole"),
    ("apps/v1", "Deployment"),
    ("v1", "Service"),
    ("v1", "ServiceAccount"),
    ("v1", "ResourceQuota"),
    ("v1", "PersistentVolumeClaim"),
    (NETWORKING_API, "NetworkPolicy"),
];

const PART_OF_FLUX: &str = "app.kubernetes.io/part-of=flux";
const LISTS_AT_ONCE: usize = 32;
const DELETING_CONTROLLERS: [&str; 2] = ["kustomize-controller", "helm-controller"];

fn labels_of(namespace: &str) -> String {
    format!("{PART_OF_FLUX},app.kubernetes.io/instance={namespace}")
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
        let crd = Crd::of(crd);
        match crd.stored_type().or_else(|| crd.served_types().into_iter().next()) {
            Some((api_version, kind)) => self.list(&api_version, &kind, "", "").await,
            None => Ok(Vec::new()),
        }
    }

    pub async fn flux_crds(&self, namespace: &str) -> Result<Vec<Object>> {
        self.list(CRD_API, "CustomResourceDefinition", "", &labels_of(namespace)).await
    }

    /// `reads_contents` says whether the namespace may be deleted, so that all it holds has to be known.
    pub async fn inventory(&self, namespace: &str, reads_contents: bool) -> Result<Inventory> {
        let (labels, named) = (labels_of(namespace), Object::named("v1", "Namespace", "", namespace));
        let record = Object::named("v1", "ConfigMap", namespace, Record::NAME);
        let contents =
            async { Ok(if reads_contents { self.contents_of(namespace).await.into() } else { Reading::NotNeeded }) };
        let (parts, record, mut crds, controllers, own, mut pods, contents) = tokio::try_join!(
            try_join_all(KINDS.map(|(api_version, kind)| self.list(api_version, kind, namespace, &labels))),
            self.get(&record),
            self.list(CRD_API, "CustomResourceDefinition", "", PART_OF_FLUX),
            self.list("apps/v1", "Deployment", "", PART_OF_FLUX),
            self.get(&named),
            self.list("v1", "Pod", namespace, ""),
            contents,
        )?;
        pods.retain(|pod| {
            pod.label("app")
                .is_some_and(|name| DELETING_CONTROLLERS.iter().any(|controller| name.starts_with(controller)))
        });
        let parts: Vec<Object> = parts.into_iter().flatten().chain(record).collect();
        // Two Fluxes share their CRDs, whose label names the one that applied them last.
        if parts.is_empty() {
            crds.retain(|crd| crd.label("app.kubernetes.io/instance") == Some(namespace));
        }
        let others: BTreeSet<&str> =
            controllers.iter().map(Object::namespace).filter(|other| *other != namespace).collect();
        let other_fluxes = others.into_iter().map(str::to_owned).collect();
        let instances = try_join_all(crds.iter().map(|crd| self.instances(crd))).await?.concat();
        Ok(Inventory { namespace: own, parts, crds, instances, pods, other_fluxes, contents })
    }

    /// The metadata of every object that Kubernetes would delete with the namespace.
    async fn contents_of(&self, namespace: &str) -> Result<Vec<Object>> {
        let list = async |resource: Resource| {
            let path = resource.collection(namespace);
            let list = self.find(Call::new(Method::GET, &path, None).metadata_of_items()).await?;
            let items = list.iter().flat_map(|list| list.list("/items"));
            let typed = items.map(|item| Object::new(item.clone()).with_type(&resource.api_version, &resource.kind));
            Ok::<_, Error>(typed.collect::<Vec<_>>())
        };
        let kinds = self.deletable_kinds().await?.into_iter().filter(|resource| resource.kind != "Event");
        stream::iter(kinds).map(list).buffered(LISTS_AT_ONCE).try_concat().await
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
