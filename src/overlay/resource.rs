//! An object on its way through a build, with the names that it had before.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Cache;
use super::kinds::is_cluster_wide;
use crate::error::Result;
use crate::object::Object;
use crate::yaml::{self, Blanks};

/// An object's name as kustomize compares it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Identity<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
    /// `None` for a kind outside any namespace; `default` if the object names none.
    pub namespace: Option<&'a str>,
    pub name: &'a str,
}

impl<'a> Identity<'a> {
    pub fn of(object: &'a Object) -> Self {
        let (api_version, kind) = (object.api_version(), object.kind());
        let namespace = Some(object.namespace()).filter(|namespace| !namespace.is_empty()).unwrap_or("default");
        let namespace = (!is_cluster_wide(api_version, kind)).then_some(namespace);
        Self { api_version, kind, namespace, name: object.name() }
    }
}

#[derive(Clone)]
struct EarlierName {
    kind: String,
    namespace: Option<String>,
    name: String,
}

/// A label or annotation that one step added in several places. Kustomize holds those as one value.
#[derive(Clone)]
pub struct SharedPair {
    pub key: String,
    pub value: Value,
    pub paths: Vec<String>,
}

#[derive(Clone)]
pub struct Resource {
    pub object: Object,
    /// The file that holds it, or the kustomization that generates it.
    pub file: Arc<str>,
    /// What it was called before each step that could rename it, oldest first.
    earlier: Vec<EarlierName>,
    pub prefixes: Vec<String>,
    pub suffixes: Vec<String>,
    pub needs_hash: bool,
    pub shared_pairs: Vec<SharedPair>,
    /// A strategic merge drops these fields, and keeps those where `null` is spelled out.
    pub blanks: Blanks,
    /// What `buildMetadata` reports: where it came from, and the steps that it went through.
    pub origin: Option<String>,
    pub transformations: String,
}

impl Resource {
    pub fn new(object: Object, file: Arc<str>) -> Self {
        Self {
            object,
            file,
            earlier: Vec::new(),
            prefixes: Vec::new(),
            suffixes: Vec::new(),
            needs_hash: false,
            shared_pairs: Vec::new(),
            blanks: Blanks::new(),
            origin: None,
            transformations: String::new(),
        }
    }

    pub fn current(&self) -> Identity<'_> {
        Identity::of(&self.object)
    }

    pub fn earlier(&self) -> impl Iterator<Item = Identity<'_>> {
        self.earlier.iter().map(|EarlierName { kind, namespace, name }| Identity {
            api_version: self.object.api_version(),
            kind,
            namespace: namespace.as_deref(),
            name,
        })
    }

    pub fn original(&self) -> Identity<'_> {
        self.earlier().next().unwrap_or_else(|| self.current())
    }

    pub fn remember_identity(&mut self) {
        let Identity { kind, namespace, name, .. } = self.current();
        let earlier = EarlierName { kind: kind.into(), namespace: namespace.map(Into::into), name: name.into() };
        self.earlier.push(earlier);
    }

    pub fn was_ever(&self, test: impl Fn(Identity<'_>) -> bool) -> bool {
        self.earlier().any(&test) || test(self.current())
    }

    /// Drops kustomize's own annotations, and makes text of the others.
    pub fn tidy_annotations(&mut self) {
        let annotations = self.object.annotations().as_object().into_iter().flatten();
        let text = |key: &str, value: &Value| {
            let is_blank = value.is_null() && self.blanks.iter().any(|path| *path == ["metadata", "annotations", key]);
            if is_blank { String::new() } else { as_text(value) }
        };
        let kept =
            annotations.filter(|(key, _)| !is_bookkeeping(key)).map(|(key, value)| (key.clone(), text(key, value)));
        let kept = Some(kept.collect::<Value>()).filter(|kept| *kept != json!({}));
        // An object that stays as it is stays shared.
        if self.object.json["metadata"].get("annotations") != kept.as_ref()
            && let Some(metadata) = self.object.json["metadata"].as_object_mut()
        {
            metadata.remove("annotations");
            metadata.extend(kept.map(|kept| ("annotations".to_owned(), kept)));
        }
    }

    /// Whether it is only there to configure the build.
    pub fn is_local(&self) -> bool {
        self.object.annotation("config.kubernetes.io/local-config").is_some_and(|local| local != "false")
    }
}

/// Annotations that kustomize uses for itself, and never prints.
fn is_bookkeeping(key: &str) -> bool {
    let legacy = key.strip_prefix("config.kubernetes.io/");
    matches!(legacy, Some("path" | "index" | "origin"))
        || key.starts_with("internal.config.kubernetes.io/")
        || ["config.k8s.io/id", "alpha.config.kubernetes.io/transformations"].contains(&key)
}

/// A label or annotation as kustomize reads it.
pub fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(_) | Value::Object(_) => String::new(),
        scalar => scalar.to_string(),
    }
}

/// The documents of a file, with the items of each `List` in its place.
pub fn documents(text: &str, origin: &str) -> Result<Vec<(Value, Blanks)>> {
    let mut pending: Vec<_> = yaml::documents_with_blanks(text, origin)?.into_iter().rev().collect();
    let mut documents = Vec::new();
    while let Some((mut document, blanks)) = pending.pop() {
        let is_list = document["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
        let is_empty = document == json!({});
        match document.get_mut("items") {
            Some(Value::Array(items)) if is_list => {
                pending.extend(items.drain(..).rev().map(|item| (item, Blanks::new())));
            }
            Some(Value::Null) if is_list => {}
            _ if is_empty => {}
            _ => documents.push((document, blanks)),
        }
    }
    Ok(documents)
}

/// Whether an entry that may be either is a manifest. Kustomize takes whatever is not for a path.
pub fn is_inline(entry: &str) -> bool {
    let is_named = |(document, _)| {
        let object = Object::new(document);
        !object.kind().is_empty() && !object.name().is_empty()
    };
    documents(entry, "").is_ok_and(|found| !found.is_empty() && found.into_iter().all(is_named))
}

/// The objects of a file.
pub fn parse(text: &str, path: &str, cache: &Cache) -> Result<Vec<Resource>> {
    let (origin, file) = (format!("`{path}`"), Arc::<str>::from(path));
    let objects = match path.ends_with("gotk-components.yaml").then(|| cache.objects_in(text, &origin)) {
        Some(Ok(objects)) => objects,
        // Only the whole file gives the line of a mistake.
        _ => objects(text, &origin)?,
    };
    Ok(objects.into_iter().map(|(object, blanks)| Resource { blanks, ..Resource::new(object, file.clone()) }).collect())
}

pub fn objects(text: &str, origin: &str) -> Result<Vec<(Object, Blanks)>> {
    let checked = |(document, blanks)| Ok((Object::checked(document, origin)?, blanks));
    documents(text, origin)?.into_iter().map(checked).collect()
}
