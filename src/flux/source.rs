//! A source of any kind: GitRepository, OCIRepository, Bucket, HelmRepository or HelmChart.

use serde::Deserialize;

use super::{Kind, Metadata, Reference, Status, View};
use crate::object::ObjectId;

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Source {
    pub kind: Kind,
    pub metadata: Metadata,
    pub spec: SourceSpec,
    pub status: Status,
}

impl View for Source {}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SourceSpec {
    pub url: String,
    #[serde(rename = "ref")]
    pub follows: Follows,
    pub suspend: bool,
    pub secret_ref: Option<Reference>,
    pub cert_secret_ref: Option<Reference>,
    /// The cloud whose identity logs in, or `generic`.
    pub provider: Option<String>,
    /// Whether a registry speaks plain HTTP.
    pub insecure: bool,
    pub ignore: Option<String>,
    pub sparse_checkout: Vec<String>,
    /// `oci` for a HelmRepository that is a registry.
    #[serde(rename = "type")]
    pub repository_type: Option<String>,
    pub pass_credentials: bool,
    /// A HelmChart's name or path, its range of versions, and its repository.
    pub chart: String,
    pub version: String,
    pub source_ref: Option<Reference>,
    pub values_files: Vec<String>,
    pub verify: Option<serde_json::Value>,
}

/// What a GitRepository or OCIRepository follows.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Follows {
    pub branch: Option<String>,
    pub tag: Option<String>,
    pub semver: Option<String>,
    pub name: Option<String>,
    pub commit: Option<String>,
    pub digest: Option<String>,
}

impl Source {
    pub fn id(&self) -> ObjectId {
        self.kind.id(&self.metadata.namespace, &self.metadata.name)
    }

    pub fn secret_name(&self) -> Option<&str> {
        self.spec.secret_ref.as_ref().map(|secret| &*secret.name)
    }
}
