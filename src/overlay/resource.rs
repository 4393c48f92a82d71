//! An object on its way through a build, with the names that it had before.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::kinds::is_cluster_wide;
use crate::error::{Error, Result};
use crate::memo::Memo;
use crate::object::Object;
use crate::yaml;

/// An object's name as kustomize compares it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    pub api_version: String,
    pub kind: String,
    /// `None` for a kind outside any namespace; `default` if the object names none.
    pub namespace: Option<String>,
    pub name: String,
}

impl Identity {
    pub fn of(object: &Object) -> Self {
        let namespace = Some(object.namespace()).filter(|namespace| !namespace.is_empty()).unwrap_or("default");
        Self {
            api_version: object.api_version().to_owned(),
            kind: object.kind().to_owned(),
            namespace: (!is_cluster_wide(object.api_version(), object.kind())).then(|| namespace.to_owned()),
            name: object.name().to_owned(),
        }
    }
}

pub struct Resource {
    pub object: Object,
    /// What it was called before each step that could rename it, oldest first.
    pub earlier: Vec<Identity>,
    /// Each label or annotation that one step added in several places, with the paths of those.
    pub shared_pairs: Vec<(String, Vec<String>)>,
}

impl Resource {
    pub fn new(object: Object) -> Self {
        Self { object, earlier: Vec::new(), shared_pairs: Vec::new() }
    }

    pub fn current(&self) -> Identity {
        Identity::of(&self.object)
    }

    pub fn original(&self) -> Identity {
        self.earlier.first().cloned().unwrap_or_else(|| self.current())
    }

    pub fn remember_identity(&mut self) {
        self.earlier.push(self.current());
    }

    pub fn was_ever(&self, test: impl Fn(&Identity) -> bool) -> bool {
        self.earlier.iter().any(&test) || test(&self.current())
    }

    /// The finished object, unless it is only there to configure the build.
    pub fn finish(mut self) -> Option<Object> {
        self.object.at("/metadata").as_object()?;
        let annotations = self.object.at("/metadata/annotations").as_object().into_iter().flatten();
        let kept =
            annotations.filter(|(key, _)| !is_bookkeeping(key)).map(|(key, value)| (key.clone(), as_text(value)));
        let kept = Some(kept.collect::<Value>()).filter(|kept| *kept != json!({}));
        // An object that stays as it is stays shared.
        if self.object.json["metadata"].get("annotations") != kept.as_ref() {
            let metadata = self.object.json["metadata"].as_object_mut()?;
            metadata.remove("annotations");
            metadata.extend(kept.map(|kept| ("annotations".to_owned(), kept)));
        }
        self.object
            .annotation("config.kubernetes.io/local-config")
            .is_none_or(|local| local == "false")
            .then_some(self.object)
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
pub fn documents(text: &str, origin: &str) -> Result<Vec<Value>> {
    let mut pending: Vec<Value> = yaml::documents(text, origin)?.into_iter().rev().collect();
    let mut documents = Vec::new();
    while let Some(mut document) = pending.pop() {
        let is_list = document["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
        match document.get_mut("items").filter(|_| is_list) {
            Some(Value::Array(items)) => pending.extend(items.drain(..).rev()),
            Some(Value::Null) => {}
            _ => documents.extend(Some(document).filter(|document| *document != json!({}))),
        }
    }
    Ok(documents)
}

/// Whether an entry that may be either is a manifest. Kustomize takes whatever is not for a path.
pub fn is_inline(entry: &str) -> bool {
    let is_named = |document: Value| {
        let object = Object::new(document);
        !object.kind().is_empty() && !object.name().is_empty()
    };
    documents(entry, "").is_ok_and(|found| !found.is_empty() && found.into_iter().all(is_named))
}

/// The objects of a file.
pub fn parse(text: &str, path: &str) -> Result<Vec<Resource>> {
    let origin = format!("`{path}`");
    let objects = match path.ends_with("gotk-components.yaml").then(|| shared_objects(text, &origin)) {
        Some(Ok(objects)) => objects,
        // Only the whole file gives the line of a mistake.
        _ => objects(text, &origin)?,
    };
    Ok(objects.into_iter().map(Resource::new).collect())
}

fn objects(text: &str, origin: &str) -> Result<Vec<Object>> {
    documents(text, origin)?.into_iter().map(|document| Object::checked(document, origin)).collect()
}

/// Parses each document of Flux's components once, however many clusters have it.
pub fn shared_objects(text: &str, origin: &str) -> Result<Vec<Object>> {
    static DOCUMENTS: Memo<String, Vec<Object>, 256> = Memo::new();
    yaml::check_size(text, origin)?;
    let parsed =
        yaml::split(text).into_iter().map(|document| DOCUMENTS.get_or_try(document, || objects(document, origin)));
    Ok(parsed.collect::<Result<Vec<_>>>()?.concat())
}

pub fn check_distinct(resources: &[Resource]) -> Result<()> {
    let mut seen = BTreeSet::new();
    match resources.iter().find(|resource| !seen.insert(resource.current())) {
        Some(repeated) => {
            Err(Error::new(format!("{} is there twice", repeated.object.id())).hint("keep one of the two"))
        }
        None => Ok(()),
    }
}
