//! Tells which sources hold this repository, and what each of them makes of it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{Applied, Live, Outcome};
use crate::flux::{ArtifactGenerator, CopyRule, Kind, View, WrittenSource};
use crate::object::{Object, ObjectId};

/// What a source's artifact holds.
#[derive(Clone, PartialEq)]
pub enum Content {
    Repository(Filter),
    /// What an ArtifactGenerator copies together, in order.
    Copies(Vec<(Filter, CopyRule)>),
}

/// The fields of a source that decide which files it has.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Filter {
    pub ignore: Option<String>,
    pub sparse_checkout: Vec<String>,
    pub recurse_submodules: bool,
    pub include: Vec<Value>,
}

/// The objects from which a Kustomization takes its source and its variables.
pub struct Known<'a> {
    pub in_tree: &'a BTreeMap<ObjectId, Applied>,
    pub live: &'a Live,
    /// The root's source. A root that is only a path has one of each kind that it could be.
    pub own_sources: &'a [ObjectId],
}

impl Known<'_> {
    pub fn content_of(&self, source: &ObjectId) -> Result<Content, Outcome> {
        if let Some(filter) = self.filter_of(source) {
            return Ok(Content::Repository(filter));
        }
        if Kind::of(source) != Some(Kind::ExternalArtifact) {
            return Err(Outcome::OtherSource);
        }
        let first = ObjectId {
            group: ArtifactGenerator::GROUP.into(),
            kind: String::new(),
            namespace: String::new(),
            name: String::new(),
        };
        let generators = self.in_tree.range(first..).take_while(|(id, _)| id.group == ArtifactGenerator::GROUP);
        let mut generators = generators.map(|(id, applied)| (id, ArtifactGenerator::of(&applied.object)));
        let (id, generator) =
            generators.find(|(_, generator)| generator.rules_for(source).is_some()).ok_or(Outcome::OtherSource)?;
        let copy = |rule: &CopyRule| {
            let is_plain = rule.strategy.as_deref().is_none_or(|strategy| strategy == "Overwrite")
                && !rule.exclude.iter().chain([&rule.from, &rule.to]).any(|pattern| pattern.contains('{'));
            is_plain.then_some((self.filter_of(&generator.source_of(rule)?)?, rule.clone()))
        };
        let copies = generator.rules_for(source).into_iter().flatten().map(copy).collect::<Option<_>>();
        copies
            .map(Content::Copies)
            .ok_or_else(|| Outcome::Unchecked(format!("{id} does more than copy files of this repository")))
    }

    /// `None` unless the source holds this repository at this commit.
    fn filter_of(&self, source: &ObjectId) -> Option<Filter> {
        let filter = |definition: &Object| Filter::deserialize(definition.spec()).unwrap_or_default();
        if self.own_sources.contains(source) {
            return Some(self.in_tree.get(source).map(|applied| filter(&applied.object)).unwrap_or_default());
        }
        let own = self.definition(self.own_sources.iter().find(|own| own.kind == source.kind)?)?;
        let other = self.definition(source)?;
        (address(own) == address(other) && own.spec()["ref"] == other.spec()["ref"]).then(|| filter(other))
    }

    fn definition(&self, id: &ObjectId) -> Option<&Object> {
        self.in_tree.get(id).map(|applied| &applied.object).or_else(|| self.live.flux_object(id).found())
    }
}

/// A source's host and path, which are the same over SSH and HTTPS.
fn address(source: &Object) -> (Option<String>, String) {
    let written = WrittenSource::of(source).url.unwrap_or_default();
    let Ok(url) = url::Url::parse(written) else { return (None, written.to_owned()) };
    let path = url.path().trim_end_matches('/').trim_end_matches(".git");
    (url.host_str().map(str::to_lowercase), path.to_lowercase())
}
