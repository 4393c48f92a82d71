//! An ArtifactGenerator, which copies the files of sources together into ExternalArtifacts.

use serde::Deserialize;

use super::{Kind, Metadata, Reference, View};
use crate::object::ObjectId;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct ArtifactGenerator {
    metadata: Metadata,
    spec: GeneratorSpec,
}

impl View for ArtifactGenerator {}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct GeneratorSpec {
    sources: Vec<AliasedSource>,
    artifacts: Vec<GeneratedArtifact>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct AliasedSource {
    alias: String,
    #[serde(flatten)]
    source: Reference,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct GeneratedArtifact {
    name: String,
    copy: Vec<CopyRule>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct CopyRule {
    /// `@ALIAS/PATTERN`.
    pub from: String,
    pub to: String,
    pub exclude: Vec<String>,
    pub strategy: Option<String>,
}

impl ArtifactGenerator {
    pub const GROUP: &str = "source.extensions.fluxcd.io";

    /// What goes into an ExternalArtifact, in order, if this generator makes it.
    pub fn rules_for(&self, artifact: &ObjectId) -> Option<&[CopyRule]> {
        let is_it =
            |made: &&GeneratedArtifact| made.name == artifact.name && self.metadata.namespace == artifact.namespace;
        self.spec.artifacts.iter().find(is_it).map(|made| &*made.copy)
    }

    /// The source that a rule copies from.
    pub fn source_of(&self, rule: &CopyRule) -> Option<ObjectId> {
        let (alias, _) = rule.from.strip_prefix('@')?.split_once('/')?;
        let named = self.spec.sources.iter().find(|named| named.alias == alias)?;
        Some(named.source.id(Kind::GitRepository, &self.metadata.namespace))
    }
}
