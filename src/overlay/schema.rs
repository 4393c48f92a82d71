//! What a kustomization's `openapi` and `crds` files teach a build about the user's own kinds.

use serde_json::{Map, Value};

use super::field_spec::{Configuration, FieldSpec, KindSelector, NameReference};
use super::kinds;
use super::kustomization::Kustomization;
use super::loader::Loader;
use crate::error::Result;
use crate::yaml;

/// Types that refer to each other are followed only this deep.
const MAX_TYPE_DEPTH: usize = 8;

/// The definitions of the first `openapi` file in a build, which holds for all of it.
#[derive(Default)]
pub struct Schemas(Map<String, Value>);

impl Schemas {
    pub fn load(&mut self, loader: &mut Loader<'_>, owner: &Kustomization) -> Result<()> {
        let Some(path) = owner.fields.get("openapi").and_then(|openapi| openapi["path"].as_str()) else {
            return Ok(());
        };
        let documents = yaml::documents(&loader.text(owner, "openapi", path)?, &format!("`{path}`"))?;
        if self.0.is_empty() {
            self.0 = documents.first().and_then(|found| found["definitions"].as_object()).cloned().unwrap_or_default();
        }
        Ok(())
    }

    pub fn shape_of(&self, api_version: &str, kind: &str) -> Shape<'_> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let is_wanted = |named: &Value| named["group"] == group && named["version"] == version && named["kind"] == kind;
        let describes = |schema: &&Value| {
            schema["x-kubernetes-group-version-kind"].as_array().is_some_and(|kinds| kinds.iter().any(is_wanted))
        };
        match self.0.values().find(describes) {
            Some(schema) => Shape::Described(self, schema),
            None => Shape::Known(kinds::Shape::of(api_version, kind)),
        }
    }

    fn resolved<'a>(&'a self, schema: &'a Value) -> &'a Value {
        let name = schema["$ref"].as_str().and_then(|reference| reference.strip_prefix("#/definitions/"));
        name.and_then(|name| self.0.get(name)).unwrap_or(schema)
    }
}

/// A place in an object, as far as that decides how lists below it merge.
#[derive(Clone, Copy)]
pub enum Shape<'a> {
    Known(kinds::Shape),
    Described(&'a Schemas, &'a Value),
}

impl<'a> Shape<'a> {
    /// Whether no list at or below this place merges.
    pub fn is_plain(self) -> bool {
        matches!(self, Self::Known(kinds::Shape::Plain) | Self::Described(_, Value::Null))
    }

    pub fn field(self, name: &str) -> Self {
        match self {
            Self::Known(shape) => Self::Known(shape.field(name)),
            Self::Described(schemas, schema) => Self::Described(schemas, &schemas.resolved(schema)["properties"][name]),
        }
    }

    /// For a list that merges: its keys, of which a list of scalars has none, and the shape of its items.
    pub fn merge_keys(self) -> Option<(Vec<&'a str>, Self)> {
        match self {
            Self::Known(kinds::Shape::List(keys, items)) => Some((keys.to_vec(), Self::Known(*items))),
            Self::Known(_) => None,
            Self::Described(schemas, schema) => {
                let merges = schema["x-kubernetes-patch-strategy"].as_str()?.split(',').any(|word| word == "merge");
                let keys = match schema["x-kubernetes-list-map-keys"].as_array() {
                    Some(keys) => keys.iter().filter_map(Value::as_str).collect(),
                    None => Vec::from_iter(schema["x-kubernetes-patch-merge-key"].as_str()),
                };
                merges.then(|| (keys, Self::Described(schemas, &schema["items"])))
            }
        }
    }
}

/// The places that a `crds` file marks. It maps the names of Go types to their schemas.
pub fn configuration_of_types(types: &Value) -> Configuration {
    let mut configuration = Configuration::default();
    for name in types.as_object().into_iter().flat_map(Map::keys) {
        let has = |field: &&str| properties(types, name).is_some_and(|properties| properties.contains_key(*field));
        if ["apiVersion", "kind", "metadata"].iter().all(has) {
            add_marked(&mut configuration, types, name.rsplit('.').next().unwrap_or(name), name, &[]);
        }
    }
    configuration
}

fn properties<'a>(types: &'a Value, name: &str) -> Option<&'a Map<String, Value>> {
    types[name].get("Schema").unwrap_or(&types[name]["schema"])["properties"].as_object()
}

fn add_marked(configuration: &mut Configuration, types: &Value, kind: &str, name: &str, parents: &[&str]) {
    for (field, property) in properties(types, name).into_iter().flatten() {
        let steps = [parents, &[field]].concat();
        let mark = |name: &str| property[format!("x-kubernetes-{name}")].as_str();
        let lists = [
            ("annotation", &mut configuration.common_annotations),
            ("label-selector", &mut configuration.common_labels),
            ("identity", &mut configuration.name_prefix),
        ];
        for (name, list) in lists {
            list.extend(mark(name).map(|_| FieldSpec::new(kind, steps.join("/"))));
        }
        if let (Some(version), Some(target)) = (mark("object-ref-api-version"), mark("object-ref-kind")) {
            let path = format!("{}/{}", steps.join("/"), mark("object-ref-name-key").unwrap_or("name"));
            configuration.name_reference.push(NameReference {
                target: KindSelector { group: String::new(), version: version.into(), kind: target.into() },
                field_specs: vec![FieldSpec::new(kind, path)],
            });
        }
        if let Some(inner) = property["$ref"].as_str()
            && steps.len() < MAX_TYPE_DEPTH
        {
            add_marked(configuration, types, kind, inner, &steps);
        }
    }
}
