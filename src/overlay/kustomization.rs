//! A kustomization file, and the part of its format that is built in process.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::selector::Target;
use super::{Stop, find};
use crate::error::{Context, Error, Result};
use crate::files::Files;
use crate::yaml;

/// Each field that is built in process, with the keys that its entries may have.
const SUPPORTED: [(&str, &[&str]); 17] = [
    ("apiVersion", &[]),
    ("kind", &[]),
    ("metadata", &[]),
    ("resources", &[]),
    ("bases", &[]),
    ("components", &[]),
    ("patchesStrategicMerge", &[]),
    ("patches", &["path", "patch", "target"]),
    ("patchesJson6902", &["path", "patch", "target"]),
    ("namespace", &[]),
    ("namePrefix", &[]),
    ("nameSuffix", &[]),
    ("labels", &["pairs", "includeSelectors", "includeTemplates"]),
    ("commonLabels", &[]),
    ("commonAnnotations", &[]),
    ("replicas", &["name", "count"]),
    ("images", &["name", "newName", "newTag", "digest"]),
];

pub type Pairs = BTreeMap<String, String>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PatchEntry {
    pub path: String,
    pub patch: String,
    pub target: Option<Target>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Labels {
    pub pairs: Pairs,
    pub include_selectors: bool,
    pub include_templates: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Replicas {
    pub name: String,
    pub count: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Image {
    pub name: String,
    pub new_name: String,
    pub new_tag: String,
    pub digest: String,
}

pub struct Kustomization {
    pub path: String,
    pub folder: String,
    /// Without those that are null.
    pub fields: Map<String, Value>,
}

impl Kustomization {
    pub fn load(files: &dyn Files, folder: &str) -> Result<Option<Self>> {
        let Some((path, text)) = find(files, folder)? else { return Ok(None) };
        let mut documents = yaml::documents_with_old_booleans(&text, &format!("`{path}`"))?.into_iter();
        let mut fields = match (documents.next(), documents.next()) {
            (None, _) => Map::new(),
            (Some(Value::Object(fields)), None) => fields,
            _ => {
                return Err(
                    Error::new(format!("`{path}` is not one YAML mapping")).hint("write one kustomization there")
                );
            }
        };
        drop_nulls(&mut fields);
        let entries = fields.values_mut().filter_map(Value::as_array_mut).flatten();
        entries.filter_map(Value::as_object_mut).for_each(drop_nulls);
        Ok(Some(Self { path, folder: folder.to_owned(), fields }))
    }

    /// A field's value, or its default if it is absent.
    pub fn get<T: DeserializeOwned + Default>(&self, field: &str) -> Result<T> {
        let value = self.fields.get(field).map_or_else(|| Ok(T::default()), T::deserialize);
        value
            .context(format_args!("`{}`: `{field}`", self.path))
            .hint("correct it; text such as `1.0` or `yes` needs quotes")
    }

    /// The strings of a list, whatever else it holds.
    pub fn texts(&self, field: &str) -> impl Iterator<Item = &str> {
        self.fields.get(field).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
    }

    /// Checks that it is what the entry leading here expects, and that no field would be ignored.
    pub fn check(&self, as_component: Option<bool>) -> Result<(), Stop> {
        for (field, value) in &self.fields {
            let needs_tool = |field: &str| Stop::NeedsTool(format!("`{}`: the field `{field}`", self.path));
            let (_, known) = SUPPORTED.iter().find(|(name, _)| name == field).ok_or_else(|| needs_tool(field))?;
            let mut keys = value.as_array().into_iter().flatten().filter_map(Value::as_object).flat_map(Map::keys);
            if let Some(key) = keys.find(|key| !known.contains(&key.as_str())) {
                return Err(needs_tool(&format!("{field}.{key}")));
            }
        }
        let invalid = |cause: &str, hint: &str| Err(Error::new(format!("`{}` {cause}", self.path)).hint(hint).into());
        let (is_component, version) = match self.get::<String>("kind")?.as_str() {
            "" | "Kustomization" => (false, "kustomize.config.k8s.io/v1beta1"),
            "Component" => (true, "kustomize.config.k8s.io/v1alpha1"),
            _ => return invalid("has an unknown `kind`", "write `Kustomization` or `Component`"),
        };
        if !["", version].contains(&self.get::<String>("apiVersion")?.as_str()) {
            return invalid("has the wrong `apiVersion`", &format!("write `{version}`"));
        }
        match as_component {
            Some(true) if !is_component => invalid("is not a Component", "list its folder under `resources`"),
            Some(false) if is_component => invalid("is a Component", "list its folder under `components`"),
            _ if self.fields.iter().all(|(field, value)| field == "apiVersion" || field == "kind" || value == "") => {
                invalid("is empty", "list its `resources`, or write `resources: []`")
            }
            _ => Ok(()),
        }
    }
}

fn drop_nulls(fields: &mut Map<String, Value>) {
    fields.retain(|_, value| !value.is_null());
}
