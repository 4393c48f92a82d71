//! A Kubernetes object of any kind, and how objects are named.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::error::{Error, Result};

/// What tells one object from another. The API version is no part of it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectId {
    pub group: String,
    pub kind: String,
    /// Empty for an object outside any namespace.
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for ObjectId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(formatter, "{}/{}", self.kind, self.name),
            namespace => write!(formatter, "{}/{namespace}/{}", self.kind, self.name),
        }
    }
}

/// A manifest or a live object. Absent text fields read as empty.
///
/// Clones share their content until one of them is changed, since a CRD takes up to a megabyte.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Object {
    content: Arc<Content>,
    /// A CRD's `spec.versions` with their schemas, once [`Object::sharing_schemas`] has taken those out of `json`.
    whole_versions: Option<Arc<Value>>,
}

/// What an [`Object`] dereferences to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Content {
    pub json: Value,
}

impl std::ops::Deref for Object {
    type Target = Content;

    fn deref(&self) -> &Content {
        &self.content
    }
}

impl std::ops::DerefMut for Object {
    fn deref_mut(&mut self) -> &mut Content {
        Arc::make_mut(&mut self.content)
    }
}

impl Object {
    pub fn new(json: Value) -> Self {
        Self { content: Arc::new(Content { json }), whole_versions: None }
    }

    /// The object with a CRD's schemas moved out of `json`, into the memory that `share` finds for them.
    ///
    /// The schemas are most of a cluster's manifests, and stay the same when its namespace or labels differ.
    /// Whatever prints or applies the result has to use [`Object::whole`].
    pub fn sharing_schemas(&self, share: impl FnOnce(Arc<Value>) -> Arc<Value>) -> Self {
        if !self.is_crd() || self.whole_versions.is_some() || self.versions().is_empty() {
            return self.clone();
        }
        let mut json = self.json.clone();
        let whole = share(Arc::new(json["spec"]["versions"].take()));
        let without_schema = |version: &Value| {
            let fields = version.as_object().into_iter().flatten().filter(|(name, _)| *name != "schema");
            Value::Object(fields.map(|(name, value)| (name.clone(), value.clone())).collect())
        };
        json["spec"]["versions"] = self.versions().iter().map(without_schema).collect();
        Self { whole_versions: Some(whole), ..Self::new(json) }
    }

    /// All of the object, including schemas that it shares.
    pub fn whole(&self) -> Cow<'_, Value> {
        let mut json = Cow::Borrowed(&self.json);
        if let Some(versions) = &self.whole_versions {
            json.to_mut()["spec"]["versions"] = Value::clone(versions);
        }
        json
    }

    /// A CRD's versions, with their schemas.
    pub fn versions(&self) -> &[Value] {
        items(self.whole_versions.as_deref().unwrap_or(&self.spec()["versions"]))
    }

    pub fn into_json(self) -> Value {
        if self.whole_versions.is_some() { self.whole().into_owned() } else { Arc::unwrap_or_clone(self.content).json }
    }

    /// Accepts a document that has an `apiVersion`, a `kind` and a name; `origin` names its file in the error.
    pub fn checked(document: Value, origin: &str) -> Result<Self> {
        let object = Self::new(document);
        let required =
            [("apiVersion", object.api_version()), ("kind", object.kind()), ("metadata.name", object.name())];
        match required.iter().find(|(_, value)| value.is_empty()) {
            Some((field, _)) => Err(Error::new(format!("{origin} holds a document without `{field}`"))
                .hint("each document there must be a Kubernetes object")),
            None => Ok(object),
        }
    }

    /// Just enough to address an object.
    pub fn named(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self::new(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}}))
    }

    /// Just enough to address this object.
    pub fn reference(&self) -> Self {
        Self::named(self.api_version(), self.kind(), self.namespace(), self.name())
    }

    /// Restores the type, which the server leaves out of list items and of metadata-only answers.
    pub fn with_type(mut self, api_version: &str, kind: &str) -> Self {
        json_patch::merge(&mut self.json, &json!({"apiVersion": api_version, "kind": kind}));
        self
    }

    /// The value at a JSON pointer without escapes, or null. `Value::pointer` would allocate twice for each key.
    pub fn at<'a>(&'a self, pointer: &str) -> &'a Value {
        let child = |parent: &'a Value, key: &str| match parent {
            Value::Array(items) => key.parse().ok().and_then(|index: usize| items.get(index)).unwrap_or(&Value::Null),
            _ => &parent[key],
        };
        pointer.split('/').skip(1).fold(&self.json, child)
    }

    pub fn text(&self, pointer: &str) -> &str {
        self.at(pointer).as_str().unwrap_or_default()
    }

    pub fn list(&self, pointer: &str) -> &[Value] {
        items(self.at(pointer))
    }

    pub fn api_version(&self) -> &str {
        self.json["apiVersion"].as_str().unwrap_or_default()
    }

    pub fn group(&self) -> &str {
        self.api_version().split_once('/').map_or("", |(group, _)| group)
    }

    pub fn kind(&self) -> &str {
        self.json["kind"].as_str().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.json["metadata"]["name"].as_str().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.json["metadata"]["namespace"].as_str().unwrap_or_default()
    }

    pub fn metadata(&self) -> &Value {
        &self.json["metadata"]
    }

    pub fn spec(&self) -> &Value {
        &self.json["spec"]
    }

    /// Only a live object has one.
    pub fn uid(&self) -> Option<&str> {
        self.metadata()["uid"].as_str()
    }

    /// Only a live object has one.
    pub fn resource_version(&self) -> Option<&str> {
        self.metadata()["resourceVersion"].as_str()
    }

    /// When its deletion began, if it has.
    pub fn leaving_since(&self) -> Option<&str> {
        self.metadata()["deletionTimestamp"].as_str()
    }

    /// The kind of the object that made this one, and with which it is deleted.
    pub fn owner_kind(&self) -> Option<&str> {
        self.metadata()["ownerReferences"][0]["kind"].as_str()
    }

    /// The API server's record of who wrote which fields.
    pub fn managed_fields(&self) -> &[Value] {
        items(&self.metadata()["managedFields"])
    }

    pub fn labels(&self) -> &Value {
        &self.metadata()["labels"]
    }

    pub fn annotations(&self) -> &Value {
        &self.metadata()["annotations"]
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels()[key].as_str()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations()[key].as_str()
    }

    pub fn is_crd(&self) -> bool {
        self.kind() == "CustomResourceDefinition"
    }

    /// Whether this is the CRD of the other's kind.
    pub fn defines(&self, other: &Self) -> bool {
        self.is_crd() && self.spec()["names"]["kind"] == other.kind() && self.spec()["group"] == other.group()
    }

    /// Whether SOPS encrypted it, so that only the controller can apply it.
    pub fn is_encrypted(&self) -> bool {
        self.json["sops"].is_object()
    }

    pub fn id(&self) -> ObjectId {
        ObjectId {
            group: self.group().to_owned(),
            kind: self.kind().to_owned(),
            namespace: self.namespace().to_owned(),
            name: self.name().to_owned(),
        }
    }
}

/// The items of a list. Anything else has none.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The items of a list that are text.
pub fn texts(list: &Value) -> impl Iterator<Item = &str> {
    items(list).iter().filter_map(Value::as_str)
}
