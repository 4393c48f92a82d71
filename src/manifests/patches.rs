//! Patches as a kustomization lists them, and the files that `--patch` names.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::{Context, Error, Result};
use crate::files::read_text;
use crate::object::Object;
use crate::settings::FileInput;
use crate::settings::OptionId;
use crate::text::text;
use crate::yaml;

/// The patches have to fit a ConfigMap, but a file may hold many comments beside them.
const MAX_FILE_BYTES: usize = 4 << 20;

/// An entry of a kustomization's `patches`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Patch {
    pub target: Value,
    pub patch: String,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub options: Value,
}

impl Patch {
    pub fn new(target: Value, patch: &Value) -> Self {
        Self { target, patch: yaml::emit(patch), options: Value::Null }
    }

    /// A JSON patch that appends arguments to a Deployment's first container, unless there are none.
    pub fn appending_arguments(deployment: &str, arguments: &[String]) -> Option<Self> {
        let append =
            |argument| json!({"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": argument});
        let operations: Value = arguments.iter().map(append).collect();
        (!arguments.is_empty()).then(|| Self::new(json!({"kind": "Deployment", "name": deployment}), &operations))
    }

    /// A strategic merge patch for one object, unless `fields` is null.
    pub fn merging(api_version: &str, kind: &str, name: &str, mut fields: Value) -> Option<Self> {
        fields.as_object()?;
        json_patch::merge(&mut fields, &json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}));
        Some(Self::new(json!({"kind": kind, "name": name}), &fields))
    }

    /// What the patch applies to, such as `Deployment helm-controller`.
    pub fn target_name(&self) -> String {
        let fields = ["kind", "namespace", "name", "labelSelector", "annotationSelector"];
        let words: Vec<&str> = fields.iter().filter_map(|field| self.target[field].as_str()).collect();
        if words.is_empty() { "every object".to_owned() } else { words.join(" ") }
    }

    /// Whether the patch writes values where a Secret keeps them.
    pub fn writes_data(&self) -> bool {
        let is_data = |field: &str| matches!(field, "data" | "stringData");
        let has_values = |value: &Value| match value {
            Value::Object(values) => values.values().any(|value| !value.is_null()),
            other => !other.is_null(),
        };
        let writes = |operation: &Value| {
            let field = operation["path"].as_str().unwrap_or_default().split('/').nth(1);
            field.is_none_or(is_data) && has_values(&operation["value"])
        };
        yaml::documents(&self.patch, "").unwrap_or_default().iter().any(|body| match body {
            Value::Array(operations) => operations.iter().any(writes),
            body => has_values(&body["data"]) || has_values(&body["stringData"]),
        })
    }

    pub fn selects_any(&self, objects: &[Object]) -> bool {
        objects.iter().any(|object| crate::overlay::selects(&self.target, object))
    }

    /// Whether the target says more than a kind, which alone means Flux's own objects of that kind.
    pub fn is_specific(&self) -> bool {
        ["name", "namespace", "labelSelector", "annotationSelector"].iter().any(|field| !self.target[field].is_null())
    }
}

/// Reads strategic merge patches, or entries with `target` and `patch`, alone, in a list or under `patches`.
pub fn read(file: &FileInput) -> Result<Vec<Patch>> {
    let origin = match file {
        FileInput::Path(path) => path.display().to_string(),
        FileInput::Content(_) => "an inline patch".to_owned(),
    };
    let mut patches = Vec::new();
    for document in yaml::documents(&file.text(OptionId::Patch, MAX_FILE_BYTES)?, &origin)? {
        let entries = document.get("patches").unwrap_or(&document).as_array();
        for entry in entries.map_or(std::slice::from_ref(&document), Vec::as_slice) {
            patches.extend(from_entry(entry, file).context(&origin)?);
        }
    }
    if patches.is_empty() {
        return Err(Error::new(format!("{origin} holds no patch"))
            .hint(text!("pass {Patch} to drop the earlier patches"; Patch = "")));
    }
    Ok(patches)
}

fn from_entry(entry: &Value, file: &FileInput) -> Result<Vec<Patch>> {
    let bodies = match (entry.get("op"), &entry["patch"], entry["path"].as_str()) {
        (None, Value::String(text), _) => yaml::documents(text, "the patch")?,
        (None, inline @ (Value::Array(_) | Value::Object(_)), _) => vec![inline.clone()],
        (None, _, Some(name)) => {
            let FileInput::Path(file) = file else {
                return Err(Error::usage("it names a `path`").hint("put the patch itself under `patch`"));
            };
            yaml::documents(&read_text(&file.with_file_name(name), OptionId::Patch, MAX_FILE_BYTES)?, name)?
        }
        _ => vec![entry.clone()],
    };
    let mut patches = Vec::new();
    for mut body in bodies {
        let target = entry.get("target").cloned().map_or_else(|| own_target(&body), Ok)?;
        complete_identity(&mut body, &target);
        let removals = entry.get("target").is_none().then(|| removals(&body, &target)).flatten();
        patches.push(Patch { options: entry["options"].clone(), ..Patch::new(target, &body) });
        patches.extend(removals);
    }
    Ok(patches)
}

/// A null label or annotation deletes it. Beside the target that Bowline adds, kustomize would write the text `null`.
fn removals(body: &Value, target: &Value) -> Option<Patch> {
    let removals_in = |field: &'static str| {
        let nulls = body["metadata"][field].as_object().into_iter().flatten().filter(|(_, value)| value.is_null());
        nulls.map(move |(key, _)| {
            json!({"op": "remove", "path": format!("/metadata/{field}/{}", key.replace('~', "~0").replace('/', "~1"))})
        })
    };
    let operations: Vec<Value> = removals_in("labels").chain(removals_in("annotations")).collect();
    (!operations.is_empty()).then(|| Patch::new(target.clone(), &operations.into()))
}

/// With an explicit target, kustomize asks for neither the patch's namespace nor its API version.
fn own_target(body: &Value) -> Result<Value> {
    match (body["kind"].as_str(), body["metadata"]["name"].as_str()) {
        (Some(kind), Some(name)) => {
            let mut target = json!({"kind": kind, "name": name});
            json_patch::merge(&mut target, &json!({"namespace": body["metadata"]["namespace"]}));
            Ok(target)
        }
        _ => Err(Error::new("a patch does not say what it changes").hint(
            "give a strategic merge patch `kind` and `metadata.name`; put JSON 6902 operations under `patch:`, \
             beside `target: {kind: Deployment, name: helm-controller}`",
        )),
    }
}

/// kustomize wants a kind and a name in a strategic merge patch even when the target overrides them.
fn complete_identity(body: &mut Value, target: &Value) {
    let Some(fields) = body.as_object_mut() else { return };
    fields.entry("kind").or_insert_with(|| target.get("kind").cloned().unwrap_or(json!("Any")));
    if let Some(metadata) = fields.entry("metadata").or_insert(json!({})).as_object_mut() {
        metadata.entry("name").or_insert(json!("any"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patches_in(text: &str) -> Result<Vec<Patch>> {
        read(&FileInput::Content(text.to_owned()))
    }

    #[test]
    fn every_wrapping_of_an_entry_reads_the_same() {
        let entry = "{target: {kind: Deployment}, patch: '[{op: remove, path: /spec/replicas}]'}";
        let expected = patches_in(entry).unwrap();
        assert_eq!(expected[0].patch, "- op: remove\n  path: /spec/replicas\n");
        for text in [format!("- {entry}"), format!("\u{feff}# ours\r\n---\r\npatches:\r\n- {entry}\r\n")] {
            assert_eq!(patches_in(&text).unwrap(), expected);
        }
    }

    #[test]
    fn operations_without_a_target_are_explained() {
        let error = patches_in("- {op: remove, path: /spec/replicas}").unwrap_err();
        assert!(error.hints[0].contains("target:"));
    }

    #[test]
    fn a_patch_that_writes_data_is_recognised_in_either_form() {
        let writes =
            |patch: &str| patches_in(&format!("{{target: {{name: a}}, patch: {patch}}}")).unwrap()[0].writes_data();
        assert!(
            writes("{stringData: {a: b}}")
                && writes("{stringData: {pin: 1234}}")
                && writes("[{op: add, path: /data/a, value: Yg==}]")
        );
        assert!(!writes("{data: {a: null}}") && !writes("[{op: add, path: /metadata/labels/a, value: b}]"));
    }
}
