//! A kustomization file, and its format.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::field_spec::FieldSpec;
use super::find;
use super::resource::as_text;
use super::selector::Target;
use crate::error::{Context, Error, Result};
use crate::files::Files;
use crate::yaml;

const FIELDS: &str = "apiVersion kind metadata openapi namePrefix nameSuffix namespace commonLabels labels \
    commonAnnotations patchesStrategicMerge patchesJson6902 patches images imageTags replacements replicas vars \
    sortOptions resources components crds bases configMapGenerator secretGenerator helmGlobals helmCharts \
    helmChartInflationGenerator generatorOptions configurations generators transformers validators buildMetadata";
/// The fields that hold a number or a boolean. Every other scalar is text.
const NOT_TEXT: &str = "count index create includeSelectors includeTemplates disableNameSuffixHash immutable \
    allowNameChange allowKindChange unsetOnly";

/// The keys that a mapping may have, by the field that holds it. `None` allows any.
fn keys_in(field: &str, is_item: bool) -> Option<&'static str> {
    Some(match field {
        "patches" | "patchesJson6902" => "path patch target options",
        "target" | "select" | "reject" => "group version kind name namespace labelSelector annotationSelector",
        "labels" if is_item => "pairs includeSelectors includeTemplates fields",
        "fields" | "fieldSpecs" => "group version kind path create",
        "replicas" => "name count",
        "images" | "imageTags" => "name newName tagSuffix newTag digest",
        "configMapGenerator" => "name namespace behavior literals files envs env options",
        "secretGenerator" => "name namespace behavior literals files envs env options type",
        "generatorOptions" => "labels annotations disableNameSuffixHash immutable",
        "options" => {
            "labels annotations disableNameSuffixHash immutable allowNameChange allowKindChange delimiter index \
             encoding create"
        }
        "replacements" => "path source sourceValue targets",
        "source" => "group version kind name namespace fieldPath options",
        "targets" => "select reject fieldPaths options",
        "vars" => "name objref fieldref",
        "objref" => "apiVersion group version kind name namespace",
        "fieldref" => "fieldPath",
        _ => return None,
    })
}

pub type Pairs = BTreeMap<String, String>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PatchEntry {
    pub path: String,
    #[serde(alias = "jsonOp")]
    pub patch: String,
    pub target: Option<Target>,
    pub options: PatchOptions,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PatchOptions {
    pub allow_name_change: bool,
    pub allow_kind_change: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Labels {
    pub pairs: Pairs,
    pub include_selectors: bool,
    pub include_templates: bool,
    pub fields: Vec<FieldSpec>,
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
    pub tag_suffix: String,
    pub new_tag: String,
    pub digest: String,
}

/// How a file is read. Flux rewrites the kustomization at a Kustomization's own path, and forgives more as it does so.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Strict,
    /// Unknown keys are dropped, and a number or boolean becomes text where text is wanted.
    Lenient,
}

/// A kustomization, or the configuration of a plugin.
pub struct Kustomization {
    pub path: String,
    pub folder: String,
    /// Without those that are null.
    pub fields: Map<String, Value>,
}

impl Kustomization {
    pub fn load(files: &dyn Files, folder: &str, reading: Reading) -> Result<Option<Self>> {
        let Some((path, text)) = find(files, folder)? else { return Ok(None) };
        let mut fields = match yaml::documents_with_old_booleans(&text, &format!("`{path}`"))?.into_iter().next() {
            None => Map::new(),
            Some(Value::Object(fields)) => fields,
            Some(_) => {
                return Err(Error::new(format!("`{path}` is not a YAML mapping")).hint("write a kustomization there"));
            }
        };
        tidy(&mut fields, Some(FIELDS), reading).map_err(|error| error.within(format_args!("`{path}`")))?;
        Ok(Some(Self { path, folder: folder.to_owned(), fields }))
    }

    /// A document that this kustomization pulls in, and whose paths start from the same folder.
    pub fn part(&self, path: &str, document: Value) -> Result<Self> {
        let Value::Object(mut fields) = document else {
            return Err(Error::new(format!("`{path}` is not a YAML mapping")).hint("check the file's indentation"));
        };
        tidy(&mut fields, None, Reading::Lenient)?;
        Ok(Self { path: path.to_owned(), folder: self.folder.clone(), fields })
    }

    /// A field's value, or its default if it is absent.
    pub fn get<T: DeserializeOwned + Default>(&self, field: &str) -> Result<T> {
        let value = self.fields.get(field).map_or_else(|| Ok(T::default()), T::deserialize);
        value
            .context(format_args!("`{}`: `{field}`", self.path))
            .hint("correct it; text such as `1.0` or `yes` needs quotes")
    }

    /// All fields as one value.
    pub fn whole<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.fields).context(format_args!("`{}`", self.path)).hint("correct that field")
    }

    /// The strings of a list, whatever else it holds.
    pub fn texts(&self, field: &str) -> impl Iterator<Item = &str> {
        self.fields.get(field).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
    }

    /// Checks that it is what the entry leading here expects.
    pub fn check(&self, as_component: Option<bool>) -> Result<()> {
        let invalid = |cause: &str, hint: &str| Err(Error::new(format!("`{}` {cause}", self.path)).hint(hint));
        let (is_component, version) = match self.get::<String>("kind")?.as_str() {
            "" | "Kustomization" => (false, "kustomize.config.k8s.io/v1beta1"),
            "Component" => (true, "kustomize.config.k8s.io/v1alpha1"),
            _ => return invalid("has an unknown `kind`", "write `Kustomization` or `Component`"),
        };
        if !["", version].contains(&self.get::<String>("apiVersion")?.as_str()) {
            return invalid("has the wrong `apiVersion`", &format!("write `{version}`"));
        }
        for field in ["helmCharts", "helmChartInflationGenerator"] {
            if !self.get::<Vec<Value>>(field)?.is_empty() {
                return invalid(&format!("has `{field}`, which Flux does not build"), "use a HelmRelease");
            }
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

/// Drops nulls, and gives each key its usual spelling, since kustomize reads keys in any case.
fn tidy(fields: &mut Map<String, Value>, known: Option<&str>, reading: Reading) -> Result<()> {
    for (key, mut value) in std::mem::take(fields) {
        let key = match known.map(|known| known.split(' ').find(|name| name.eq_ignore_ascii_case(&key))) {
            None => key,
            Some(Some(name)) => name.to_owned(),
            Some(None) if reading == Reading::Lenient => continue,
            Some(None) => {
                return Err(Error::new(format!("kustomize has no field `{key}` there"))
                    .hint("check its spelling and its indentation"));
            }
        };
        if !value.is_null() {
            tidy_value(&mut value, &key, false, reading)?;
            fields.insert(key, value);
        }
    }
    Ok(())
}

fn tidy_value(value: &mut Value, field: &str, is_item: bool, reading: Reading) -> Result<()> {
    let is_pairs = !is_item && ["pairs", "labels", "annotations", "commonLabels", "commonAnnotations"].contains(&field);
    match value {
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            items.iter_mut().try_for_each(|item| tidy_value(item, field, true, reading))?;
        }
        Value::Object(pairs) if is_pairs => {
            for value in pairs.values_mut() {
                if value.is_null() {
                    *value = "".into();
                }
                tidy_value(value, "", false, reading)?;
            }
        }
        Value::Object(fields) => tidy(fields, keys_in(field, is_item), reading)?,
        Value::Bool(_) | Value::Number(_)
            if reading == Reading::Lenient && !NOT_TEXT.split(' ').any(|name| name == field) =>
        {
            *value = as_text(value).into();
        }
        _ => {}
    }
    Ok(())
}
