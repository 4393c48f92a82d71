//! A CustomResourceDefinition: its kind, and the API versions that it serves and stores.

use serde_json::Value;

use crate::object::{Object, items, texts};

/// It borrows from the object and skips the schemas, which take up to a megabyte.
#[derive(Debug)]
pub struct Crd<'a> {
    pub group: &'a str,
    pub kind: &'a str,
    pub plural: &'a str,
    pub is_namespaced: bool,
    versions: Vec<Version<'a>>,
    /// The versions in which the API server may still hold objects. Only a live CRD has these.
    pub stored_versions: Vec<&'a str>,
}

#[derive(Debug)]
struct Version<'a> {
    name: &'a str,
    is_served: bool,
    is_storage: bool,
}

/// An API version with a kind.
pub type ApiType = (String, String);

impl<'a> Crd<'a> {
    pub fn of(crd: &'a Object) -> Self {
        let (spec, text) = (crd.spec(), |value: &'a Value| value.as_str().unwrap_or_default());
        let version = |entry: &'a Value| Version {
            name: text(&entry["name"]),
            is_served: entry["served"] == true,
            is_storage: entry["storage"] == true,
        };
        Self {
            group: text(&spec["group"]),
            kind: text(&spec["names"]["kind"]),
            plural: text(&spec["names"]["plural"]),
            is_namespaced: spec["scope"] == "Namespaced",
            versions: items(&spec["versions"]).iter().map(version).collect(),
            stored_versions: texts(&crd.json["status"]["storedVersions"]).collect(),
        }
    }

    /// The CRDs among these objects.
    pub fn among(objects: impl IntoIterator<Item = &'a Object>) -> impl Iterator<Item = Self> {
        objects.into_iter().filter(|object| object.is_crd()).map(Self::of)
    }

    pub fn has_version(&self, name: &str) -> bool {
        self.versions.iter().any(|version| version.name == name)
    }

    /// The version in which new objects are stored.
    pub fn storage_version(&self) -> &'a str {
        self.versions.iter().find(|version| version.is_storage).map_or("", |version| version.name)
    }

    pub fn served_types(&self) -> Vec<ApiType> {
        self.versions.iter().filter(|version| version.is_served).map(|version| self.type_of(version)).collect()
    }

    /// The type in which objects are stored, if that is served.
    pub fn stored_type(&self) -> Option<ApiType> {
        let stored = self.versions.iter().find(|version| version.is_storage && version.is_served);
        stored.map(|version| self.type_of(version))
    }

    fn type_of(&self, version: &Version<'_>) -> ApiType {
        (format!("{}/{}", self.group, version.name), self.kind.to_owned())
    }
}
