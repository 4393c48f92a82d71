//! What every object has, and how one object names another.

use serde::Deserialize;

use super::Kind;
use crate::object::ObjectId;

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub deletion_timestamp: Option<String>,
    pub finalizers: Vec<String>,
    pub labels: Marks,
    pub annotations: Marks,
}

/// The labels and annotations that mean something to Flux or Bowline.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Marks {
    #[serde(rename = "kustomize.toolkit.fluxcd.io/name")]
    applier_name: Option<String>,
    #[serde(rename = "kustomize.toolkit.fluxcd.io/namespace")]
    applier_namespace: Option<String>,
    #[serde(rename = "helm.toolkit.fluxcd.io/name")]
    release_name: Option<String>,
    #[serde(rename = "helm.toolkit.fluxcd.io/namespace")]
    release_namespace: Option<String>,
    #[serde(rename = "kustomize.toolkit.fluxcd.io/prune")]
    prune: Option<String>,
    #[serde(rename = "kustomize.toolkit.fluxcd.io/reconcile")]
    reconcile: Option<String>,
    #[serde(rename = "kustomize.toolkit.fluxcd.io/ssa")]
    ssa: Option<String>,
    #[serde(rename = "helm.sh/resource-policy")]
    resource_policy: Option<String>,
    #[serde(rename = "meta.helm.sh/release-name")]
    helm_release: Option<String>,
    #[serde(rename = "app.kubernetes.io/part-of")]
    pub part_of: Option<String>,
    #[serde(rename = "reconcile.fluxcd.io/requestedAt")]
    pub requested_at: Option<String>,
    #[serde(rename = "bowline/held")]
    pub held: Option<String>,
}

impl Metadata {
    /// The Kustomization or HelmRelease that last applied the object, by the labels that its controller sets.
    pub fn applier(&self) -> Option<ObjectId> {
        let id = |kind: Kind, namespace: &Option<String>, name: &Option<String>| {
            Some(kind.id(namespace.as_ref()?, name.as_ref()?))
        };
        id(Kind::Kustomization, &self.labels.applier_namespace, &self.labels.applier_name)
            .or_else(|| id(Kind::HelmRelease, &self.labels.release_namespace, &self.labels.release_name))
    }

    /// Whether kustomize-controller leaves the object in place when it prunes.
    pub fn is_marked_against_pruning(&self) -> bool {
        [&self.labels, &self.annotations]
            .into_iter()
            .any(|marks| is(&marks.prune, "disabled") || is(&marks.reconcile, "disabled") || is(&marks.ssa, "ignore"))
    }

    /// Whether Helm leaves the object in place when its release is uninstalled, as it does with a chart's `crds`.
    pub fn is_kept_by_helm(&self) -> bool {
        is(&self.annotations.resource_policy, "keep") || self.annotations.helm_release.is_none()
    }
}

fn is(mark: &Option<String>, value: &str) -> bool {
    mark.as_ref().is_some_and(|mark| mark.trim().eq_ignore_ascii_case(value))
}

/// Names another object. The kind and the namespace are empty where they go without saying.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reference {
    pub kind: String,
    pub name: String,
    pub namespace: String,
    /// In `dependsOn`, a CEL expression that takes the place of the dependency's readiness.
    pub ready_expr: Option<String>,
}

impl Reference {
    /// The Flux object that is meant, given the kind and the namespace that go without saying.
    pub fn id(&self, kind: Kind, namespace: &str) -> ObjectId {
        let namespace = if self.namespace.is_empty() { namespace } else { &self.namespace };
        Kind::named(&self.kind).unwrap_or(kind).id(namespace, &self.name)
    }
}
