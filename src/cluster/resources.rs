//! Finds the URL of a kind, asking the server only about API groups that are not known.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::sync::OnceCell;

use super::Cluster;
use super::client::Call;
use crate::error::Result;
use crate::flux::Crd;
use crate::manifests::sync::{KUSTOMIZE_API, SOURCE_API};
use crate::object::Object;

pub const CRD_API: &str = "apiextensions.k8s.io/v1";
pub const RBAC_API: &str = "rbac.authorization.k8s.io/v1";
pub const NETWORKING_API: &str = "networking.k8s.io/v1";

/// API version, kind, plural, and whether it lives in a namespace.
const KNOWN: [(&str, &str, &str, bool); 18] = [
    ("v1", "Namespace", "namespaces", false),
    ("v1", "ConfigMap", "configmaps", true),
    ("v1", "Event", "events", true),
    ("v1", "PersistentVolumeClaim", "persistentvolumeclaims", true),
    ("v1", "Pod", "pods", true),
    ("v1", "ResourceQuota", "resourcequotas", true),
    ("v1", "Secret", "secrets", true),
    ("v1", "Service", "services", true),
    ("v1", "ServiceAccount", "serviceaccounts", true),
    ("apps/v1", "Deployment", "deployments", true),
    (CRD_API, "CustomResourceDefinition", "customresourcedefinitions", false),
    (NETWORKING_API, "NetworkPolicy", "networkpolicies", true),
    (RBAC_API, "ClusterRole", "clusterroles", false),
    (RBAC_API, "ClusterRoleBinding", "clusterrolebindings", false),
    (RBAC_API, "Role", "roles", true),
    (RBAC_API, "RoleBinding", "rolebindings", true),
    (SOURCE_API, "GitRepository", "gitrepositories", true),
    (KUSTOMIZE_API, "Kustomization", "kustomizations", true),
];

/// The first and the longest pause between looks at discovery.
const DISCOVERY_PAUSE: (Duration, Duration) = (Duration::from_millis(20), Duration::from_secs(1));
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b':').remove(b'_');

#[derive(Debug, Clone)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub is_namespaced: bool,
}

impl Resource {
    /// The kinds that a CRD serves, one for each version.
    pub fn defined_by(crd: &Object) -> impl Iterator<Item = Self> {
        let crd = Crd::of(crd);
        crd.served_types().into_iter().map(move |(api_version, kind)| Self {
            api_version,
            kind,
            plural: crd.plural.to_owned(),
            is_namespaced: crd.is_namespaced,
        })
    }

    pub fn is(&self, api_version: &str, kind: &str) -> bool {
        self.api_version == api_version && self.kind == kind
    }

    pub fn collection(&self, namespace: &str) -> String {
        let root = root_of(&self.api_version);
        if self.is_namespaced && !namespace.is_empty() {
            format!("{root}/namespaces/{}/{}", escape(namespace), self.plural)
        } else {
            format!("{root}/{}", self.plural)
        }
    }
}

pub fn escape(segment: &str) -> impl std::fmt::Display {
    utf8_percent_encode(segment, ESCAPED)
}

fn root_of(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(api_version)),
    }
}

#[derive(Default)]
pub struct Resources {
    learned: Mutex<Vec<Resource>>,
    discovered: Mutex<BTreeMap<String, Arc<OnceCell<Vec<Resource>>>>>,
}

impl Cluster {
    /// Takes kinds from a CRD, since discovery lags behind a new one.
    pub fn learn(&self, crd: &Object) {
        self.resources.learned.lock().unwrap_or_else(PoisonError::into_inner).extend(Resource::defined_by(crd));
    }

    /// Takes a kind that has appeared since discovery was asked.
    pub(super) fn learn_resource(&self, resource: Resource) {
        let mut learned = self.resources.learned.lock().unwrap_or_else(PoisonError::into_inner);
        if !learned.iter().any(|known| known.is(&resource.api_version, &resource.kind)) {
            learned.push(resource);
        }
    }

    /// Nothing if neither the cluster nor a learned CRD defines the kind.
    pub async fn resource(&self, api_version: &str, kind: &str) -> Result<Option<Resource>> {
        let known = KNOWN.iter().find(|known| (known.0, known.1) == (api_version, kind));
        if let Some(&(_, _, plural, is_namespaced)) = known {
            let (api_version, kind) = (api_version.to_owned(), kind.to_owned());
            return Ok(Some(Resource { api_version, kind, plural: plural.to_owned(), is_namespaced }));
        }
        let among = |resources: &[Resource]| resources.iter().find(|resource| resource.is(api_version, kind)).cloned();
        if let Some(learned) = among(&self.resources.learned.lock().unwrap_or_else(PoisonError::into_inner)) {
            return Ok(Some(learned));
        }
        let group = {
            let mut groups = self.resources.discovered.lock().unwrap_or_else(PoisonError::into_inner);
            groups.entry(api_version.to_owned()).or_default().clone()
        };
        Ok(among(group.get_or_try_init(|| self.discover(api_version)).await?))
    }

    /// Returns once discovery lists the object's kind, which no watch can tell.
    ///
    /// The server accepts objects of a new kind before its CRD is established, and lists the kind only after that.
    /// In between, a controller fails with "no matches for kind", and tries again only at its interval.
    pub async fn await_served(&self, object: &Object) -> Result<()> {
        let mut pause = DISCOVERY_PAUSE.0;
        loop {
            let served = self.discover(object.api_version()).await?;
            if let Some(resource) = served.into_iter().find(|served| served.kind == object.kind()) {
                self.warm_up(&resource).await;
                self.learn_resource(resource);
                return Ok(());
            }
            tokio::time::sleep(pause).await;
            pause = DISCOVERY_PAUSE.1.min(pause + pause / 2);
        }
    }

    /// The server builds a kind's cache at the first request for it, and tells a controller that finds the cache unbuilt
    /// to come back in a second. Only time is at stake, so the answer does not matter.
    async fn warm_up(&self, resource: &Resource) {
        let path = format!("{}?limit=1", resource.collection(""));
        self.call_once(Call::new(Method::GET, &path, None).metadata_of_items()).await;
    }

    /// Each kind in a namespace that can be listed and deleted, in its preferred version.
    pub(super) async fn deletable_kinds(&self) -> Result<Vec<Resource>> {
        let groups = self.get_path("/apis").await?;
        let groups = groups.iter().flat_map(|groups| groups.list("/groups"));
        let versions = groups.filter_map(|group| group["preferredVersion"]["groupVersion"].as_str()).chain(["v1"]);
        let found =
            futures::future::try_join_all(versions.map(|version| self.discover_with(version, &["list", "delete"])));
        Ok(found.await?.into_iter().flatten().filter(|resource| resource.is_namespaced).collect())
    }

    async fn discover(&self, api_version: &str) -> Result<Vec<Resource>> {
        self.discover_with(api_version, &[]).await
    }

    async fn discover_with(&self, api_version: &str, verbs: &[&str]) -> Result<Vec<Resource>> {
        let Some(group) = self.get_path(&root_of(api_version)).await? else { return Ok(Vec::new()) };
        let has_verbs = |entry: &&serde_json::Value| {
            verbs.iter().all(|verb| entry["verbs"].as_array().into_iter().flatten().any(|has| has == verb))
        };
        let resources = group.list("/resources").iter().filter(has_verbs).filter_map(|entry| {
            Some(Resource {
                api_version: api_version.to_owned(),
                kind: entry["kind"].as_str()?.to_owned(),
                plural: entry["name"].as_str().filter(|name| !name.contains('/'))?.to_owned(),
                is_namespaced: entry["namespaced"] == true,
            })
        });
        Ok(resources.collect())
    }

    pub(super) async fn path_of(&self, object: &Object) -> Result<Option<String>> {
        let resource = self.resource(object.api_version(), object.kind()).await?;
        Ok(resource.map(|resource| format!("{}/{}", resource.collection(object.namespace()), escape(object.name()))))
    }
}
