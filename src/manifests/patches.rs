//! Patches as a kustomization lists them, and the files that `--patch` names.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Object;
use crate::error::{Context, Error, Result};
use crate::settings::read_text;
use crate::yaml::{self, MAX_MANIFEST_BYTES};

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

    pub fn selects_any(&self, objects: &[Object]) -> bool {
        objects.iter().any(|object| crate::overlay::selects(&self.target, object))
    }

    /// Whether the target says more than a kind, which alone means Flux's own objects of that kind.
    pub fn is_specific(&self) -> bool {
        ["name", "namespace", "labelSelector", "annotationSelector"].iter().any(|field| !self.target[field].is_null())
    }
}

/// Reads strategic merge patches, or entries with `target` and `patch`, alone, in a list or under `patches`.
pub fn read(path: &Path) -> Result<Vec<Patch>> {
    let origin = path.display().to_string();
    let mut patches = Vec::new();
    for document in yaml::documents(&read_text(path, "--patch", MAX_MANIFEST_BYTES)?, &origin)? {
        let entries = document.get("patches").unwrap_or(&document).as_array();
        for entry in entries.map_or(std::slice::from_ref(&document), Vec::as_slice) {
            patches.extend(from_entry(entry, path).context(&origin)?);
        }
    }
    if patches.is_empty() {
        return Err(Error::new(format!("{origin} holds no patch")).hint("pass `--patch=` to drop the earlier patches"));
    }
    Ok(patches)
}

fn from_entry(entry: &Value, file: &Path) -> Result<Vec<Patch>> {
    let bodies = match (entry.get("op"), &entry["patch"], entry["path"].as_str()) {
        (None, Value::String(text), _) => yaml::documents(text, "the patch")?,
        (None, inline @ (Value::Array(_) | Value::Object(_)), _) => vec![inline.clone()],
        (None, _, Some(name)) => {
            yaml::documents(&read_text(&file.with_file_name(name), "--patch", MAX_MANIFEST_BYTES)?, name)?
        }
        _ => vec![entry.clone()],
    };
    let with_target = |mut body: Value| {
        let target = entry.get("target").cloned().map_or_else(|| own_target(&body), Ok)?;
        complete_identity(&mut body, &target);
        Ok(Patch { options: entry["options"].clone(), ..Patch::new(target, &body) })
    };
    bodies.into_iter().map(with_target).collect()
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
        let file = tempfile::NamedTempFile::new().unwrap();
        fs_err::write(file.path(), text).unwrap();
        read(file.path())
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
}
