//! A HelmRelease, with the names that helm-controller derives from it.

use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Kind, Metadata, Reference, Status, View};
use crate::object::ObjectId;

/// Helm's limit on the name of a release.
const LONGEST_NAME: usize = 53;

/// It has no `Debug`, since its values may have been substituted from a Secret.
#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct HelmRelease {
    pub metadata: Metadata,
    pub spec: HelmReleaseSpec,
    pub status: Status,
}

impl View for HelmRelease {}

#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HelmReleaseSpec {
    pub chart: Option<ChartTemplate>,
    /// An OCIRepository or HelmChart, in place of `chart`.
    pub chart_ref: Option<Reference>,
    pub depends_on: Vec<Reference>,
    pub suspend: bool,
    pub release_name: String,
    pub target_namespace: String,
    pub storage_namespace: String,
    pub service_account_name: Option<String>,
    /// Set if it installs into another cluster.
    pub kube_config: Option<Value>,
    pub values_from: Vec<ValuesReference>,
    pub values: Value,
    pub post_renderers: Vec<Value>,
    pub install: Install,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct ChartTemplate {
    pub spec: ChartSpec,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ChartSpec {
    /// A name in a HelmRepository, or a path in another source.
    pub chart: String,
    pub version: String,
    pub source_ref: Reference,
    pub values_files: Vec<String>,
    pub verify: Option<Value>,
}

/// A ConfigMap or Secret in the HelmRelease's own namespace.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ValuesReference {
    pub kind: String,
    pub name: String,
    /// Without one, the entry is `values.yaml`.
    pub values_key: Option<String>,
    pub target_path: Option<String>,
    /// Whether the value for `target_path` is taken as plain text.
    pub literal: bool,
    pub optional: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Install {
    pub create_namespace: bool,
    pub disable_hooks: bool,
    #[serde(rename = "disableOpenAPIValidation")]
    pub disable_open_api_validation: bool,
    pub disable_schema_validation: bool,
    pub disable_take_ownership: bool,
    #[serde(rename = "skipCRDs")]
    pub skip_crds: bool,
    /// `Skip`, `Create` or `CreateReplace`.
    pub crds: Option<String>,
}

impl HelmRelease {
    pub fn id(&self) -> ObjectId {
        Kind::HelmRelease.id(&self.metadata.namespace, &self.metadata.name)
    }

    /// The name under which Helm stores the release. One that is too long ends in a hash of the whole.
    pub fn release_name(&self) -> String {
        let name = match (&*self.spec.release_name, &*self.spec.target_namespace) {
            ("", "") => self.metadata.name.clone(),
            ("", namespace) => format!("{namespace}-{}", self.metadata.name),
            (name, _) => name.to_owned(),
        };
        if name.len() <= LONGEST_NAME {
            return name;
        }
        let hash = hex::encode(&Sha256::digest(&name)[..6]);
        format!("{}-{hash}", &name[..name.floor_char_boundary(LONGEST_NAME - hash.len() - 1)])
    }

    /// Where the chart's objects go.
    pub fn target_namespace(&self) -> &str {
        if self.spec.target_namespace.is_empty() { &self.metadata.namespace } else { &self.spec.target_namespace }
    }

    /// Where Helm keeps its record of the release. It does not follow the target namespace.
    pub fn storage_namespace(&self) -> &str {
        if self.spec.storage_namespace.is_empty() { &self.metadata.namespace } else { &self.spec.storage_namespace }
    }
}
