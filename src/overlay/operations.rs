//! The operations of a JSON patch, with the liberties that kustomize allows beyond the standard.

use json_patch::PatchOperation;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::{Error, Result};

pub fn apply(object: &mut Value, operation: &Value) -> Result<()> {
    let written = operation["path"].as_str().unwrap_or_default();
    let failed = |cause: &dyn std::fmt::Display| {
        Error::new(format!("`{written}`: {cause}")).hint("compare the patch with the object that it selects")
    };
    let mut verb = operation["op"].as_str().unwrap_or_default();
    let path = standard_path(object, written, matches!(verb, "add" | "move" | "copy"));
    let from = standard_path(object, operation["from"].as_str().unwrap_or_default(), false);
    // A key that a mapping lacks reads as null.
    let is_absent_key = |path: &str| {
        let parent = path.rsplit_once('/').and_then(|(parent, _)| object.pointer(parent));
        parent.is_some_and(Value::is_object) && object.pointer(path).is_none()
    };
    let mut value = &operation["value"];
    match verb {
        "replace" if is_absent_key(&path) => verb = "add",
        "copy" if is_absent_key(&from) => (verb, value) = ("add", &Value::Null),
        "test" if is_absent_key(&path) && value.is_null() => return Ok(()),
        _ => {}
    }
    let standard = json!({"op": verb, "path": path, "from": from, "value": value});
    let parsed = PatchOperation::deserialize(standard).ok().filter(|_| operation["path"].is_string());
    let parsed = parsed.ok_or_else(|| failed(&"it needs a known `op` and a `path` that starts with `/`"))?;
    json_patch::patch_unsafe(object, &[parsed]).map_err(|error| failed(&error.kind))
}

/// Kustomize ignores what comes before the first slash, and counts a negative index from the end of its list.
fn standard_path(object: &Value, path: &str, inserts: bool) -> String {
    let Some((_, steps)) = path.split_once('/') else { return path.to_owned() };
    let (mut standard, mut steps) = (String::new(), steps.split('/').peekable());
    while let Some(step) = steps.next() {
        let list = step.parse::<i64>().ok().and_then(|index| Some((index, object.pointer(&standard)?.as_array()?)));
        match list {
            Some((index, items)) if index < 0 => {
                let end = items.len() as i64 + i64::from(inserts && steps.peek().is_none());
                standard += &format!("/{}", end + index);
            }
            Some((index, _)) => standard += &format!("/{index}"),
            None => standard += &format!("/{step}"),
        }
    }
    standard
}
