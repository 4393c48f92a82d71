//! The status that Flux's controllers write. Each kind fills in the fields that apply to it.

use serde::Deserialize;

use super::Kind;
use crate::object::ObjectId;

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub observed_generation: i64,
    pub conditions: Conditions,
    pub last_handled_reconcile_at: String,
    /// What a source has fetched.
    pub artifact: Option<Artifact>,
    /// The revision of the source that a HelmChart was built from.
    pub observed_source_artifact_revision: String,
    pub last_applied_revision: String,
    /// The Git revision behind the applied one, if the source is an OCIRepository.
    pub last_applied_origin_revision: String,
    pub last_attempted_revision: Option<String>,
    /// The digest of the chart that a HelmRelease last tried, if it came from an OCIRepository.
    pub last_attempted_revision_digest: String,
    /// How often Helm has failed since the chart or the values last changed.
    pub install_failures: u32,
    pub upgrade_failures: u32,
    /// What a Kustomization has applied. From Flux 2.8, a HelmRelease has one too.
    pub inventory: Option<Inventory>,
    /// The newest comes first.
    pub history: Vec<HistoryEntry>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct Conditions(pub Vec<Condition>);

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub name: String,
    /// `True`, `False` or `Unknown`.
    pub status: String,
    pub reason: String,
    pub message: String,
    pub observed_generation: Option<i64>,
    pub last_transition_time: Option<String>,
}

impl Conditions {
    pub fn get(&self, name: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.name == name)
    }

    /// The condition, if it has this status.
    pub fn with_status(&self, name: &str, status: &str) -> Option<&Condition> {
        self.get(name).filter(|condition| condition.status == status)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Artifact {
    pub revision: String,
    pub url: String,
    pub metadata: ArtifactMetadata,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct ArtifactMetadata {
    /// The Git revision that an OCI artifact was made from.
    #[serde(rename = "org.opencontainers.image.revision")]
    pub origin_revision: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HistoryEntry {
    /// How a Kustomization's reconcile ended.
    pub last_reconciled_status: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Inventory {
    pub entries: Vec<InventoryEntry>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct InventoryEntry {
    /// `NAMESPACE_NAME_GROUP_KIND`, with each colon in the name written as two underscores.
    id: Box<str>,
    #[serde(rename = "v")]
    version: Box<str>,
}

impl InventoryEntry {
    pub fn id(&self) -> Option<ObjectId> {
        let (namespace, rest) = self.id.split_once('_')?;
        let (rest, kind) = rest.rsplit_once('_')?;
        let (name, group) = rest.rsplit_once('_')?;
        Some(ObjectId {
            group: group.into(),
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.replace("__", ":"),
        })
    }

    /// Its id if it is a source, a Kustomization or a HelmRelease. Most entries are passed over unparsed.
    pub fn flux_id(&self) -> Option<ObjectId> {
        if self.id.contains(".toolkit.fluxcd.io_") { self.id().filter(|id| Kind::of(id).is_some()) } else { None }
    }

    pub fn api_version(&self) -> String {
        match self.id.rsplit('_').nth(1) {
            Some("") | None => self.version.to_string(),
            Some(group) => format!("{group}/{}", self.version),
        }
    }
}

impl Status {
    pub fn inventory_entries(&self) -> &[InventoryEntry] {
        self.inventory.as_ref().map_or(&[], |inventory| &inventory.entries)
    }
}
