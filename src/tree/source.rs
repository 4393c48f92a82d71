//! Tells which sources hold this repository, and what each of them makes of it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{Applied, Live, Outcome};
use crate::flux::{Kind, Reference};
use crate::object::{Object, ObjectId};

pub const GENERATOR_GROUP: &str = "source.extensions.fluxcd.io";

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

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct CopyRule {
    pub from: String,
    pub to: String,
    pub exclude: Vec<String>,
    strategy: Option<String>,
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
            group: GENERATOR_GROUP.into(),
            kind: String::new(),
            namespace: String::new(),
            name: String::new(),
        };
        let generators = self.in_tree.range(first..).take_while(|(id, _)| id.group == GENERATOR_GROUP);
        let mut generators = generators.map(|(_, applied)| &applied.object);
        let (generator, artifact) =
            generators.find_map(|found| Some((found, artifact_in(found, source)?))).ok_or(Outcome::OtherSource)?;
        let copy = |rule: &Value| {
            let rule = CopyRule::deserialize(rule).ok()?;
            let (alias, _) = rule.from.strip_prefix('@')?.split_once('/')?;
            let named = generator.list("/spec/sources").iter().find(|named| named["alias"] == alias)?;
            let id = Reference::deserialize(named).ok()?.id(Kind::GitRepository, generator.namespace());
            let is_plain = rule.strategy.as_deref().is_none_or(|strategy| strategy == "Overwrite")
                && !rule.exclude.iter().chain([&rule.from, &rule.to]).any(|pattern| pattern.contains('{'));
            is_plain.then_some((self.filter_of(&id)?, rule))
        };
        let copies = artifact["copy"].as_array().into_iter().flatten().map(copy).collect::<Option<_>>();
        copies.map(Content::Copies).ok_or_else(|| {
            Outcome::Unchecked(format!("{} does more than copy files of this repository", generator.id()))
        })
    }

    /// `None` unless the source holds this repository at this commit.
    fn filter_of(&self, source: &ObjectId) -> Option<Filter> {
        let filter = |definition: &Object| Filter::deserialize(definition.at("/spec")).unwrap_or_default();
        if self.own_sources.contains(source) {
            return Some(self.in_tree.get(source).map(|applied| filter(&applied.object)).unwrap_or_default());
        }
        let own = self.definition(self.own_sources.iter().find(|own| own.kind == source.kind)?)?;
        let other = self.definition(source)?;
        (address(own) == address(other) && own.at("/spec/ref") == other.at("/spec/ref")).then(|| filter(other))
    }

    fn definition(&self, id: &ObjectId) -> Option<&Object> {
        self.in_tree.get(id).map(|applied| &applied.object).or_else(|| self.live.flux_object(id).found())
    }
}

/// The entry with which an ArtifactGenerator makes an ExternalArtifact.
pub fn artifact_in<'a>(generator: &'a Object, artifact: &ObjectId) -> Option<&'a Value> {
    let is_it = |entry: &&Value| entry["name"] == artifact.name && generator.namespace() == artifact.namespace;
    generator.list("/spec/artifacts").iter().find(is_it)
}

/// A source's host and path, which are the same over SSH and HTTPS.
fn address(source: &Object) -> (Option<String>, String) {
    let written = source.text("/spec/url");
    let Ok(url) = url::Url::parse(written) else { return (None, written.to_owned()) };
    let path = url.path().trim_end_matches('/').trim_end_matches(".git");
    (url.host_str().map(str::to_lowercase), path.to_lowercase())
}
