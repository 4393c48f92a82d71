//! A Flux Kustomization: which folder of which source it applies, and how it changes what it builds.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{Kind, Metadata, Reference, Status, View};
use crate::object::ObjectId;

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Kustomization {
    pub metadata: Metadata,
    pub spec: KustomizationSpec,
    pub status: Status,
}

impl View for Kustomization {}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct KustomizationSpec {
    pub source_ref: Reference,
    pub path: String,
    pub depends_on: Vec<Reference>,
    pub suspend: bool,
    pub prune: bool,
    pub deletion_policy: Option<String>,
    pub service_account_name: Option<String>,
    /// Set if it applies to another cluster.
    pub kube_config: Option<Value>,
    pub decryption: Option<Decryption>,
    pub post_build: Option<PostBuild>,
    pub target_namespace: Option<String>,
    pub name_prefix: Option<String>,
    pub name_suffix: Option<String>,
    pub common_metadata: Option<CommonMetadata>,
    pub components: Vec<String>,
    pub ignore_missing_components: bool,
    /// As in a kustomization file.
    pub patches: Vec<Value>,
    /// As in a kustomization file.
    pub images: Vec<Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Decryption {
    pub provider: String,
    pub secret_ref: Option<Reference>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PostBuild {
    pub substitute: BTreeMap<String, String>,
    pub substitute_from: Vec<VariablesReference>,
    /// `Always` substitutes even if there is no variable.
    pub substitute_strategy: Option<String>,
}

/// A ConfigMap or Secret in the Kustomization's own namespace.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct VariablesReference {
    pub kind: String,
    pub name: String,
    pub optional: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct CommonMetadata {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

impl Kustomization {
    pub fn id(&self) -> ObjectId {
        Kind::Kustomization.id(&self.metadata.namespace, &self.metadata.name)
    }

    pub fn source(&self) -> ObjectId {
        self.spec.source_ref.id(Kind::GitRepository, &self.metadata.namespace)
    }

    /// Whether kustomize-controller deletes what the Kustomization applied when the Kustomization itself is deleted.
    pub fn prunes_when_deleted(&self) -> bool {
        !self.spec.suspend && deletes_its_objects(self.spec.deletion_policy.as_deref(), self.spec.prune)
    }
}

pub(super) fn deletes_its_objects(deletion_policy: Option<&str>, prune: bool) -> bool {
    match deletion_policy {
        None | Some("MirrorPrune") => prune,
        Some(policy) => policy != "Orphan",
    }
}
