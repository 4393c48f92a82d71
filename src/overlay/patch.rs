//! Reads a patch of either form and applies it to the objects that it is meant for.

use json_patch::{AddOperation, PatchOperation, ReplaceOperation};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Stop;
use super::fields::check_shared_pairs;
use super::kinds::Shape;
use super::merge::{check_keys, is_replacement, merge};
use super::resource::{self, Identity, Resource, as_text};
use super::selector::Target;
use crate::error::{Error, Result};
use crate::object::Object;
use crate::yaml;

/// The field of a kustomization that lists a patch.
#[derive(Clone, Copy, PartialEq)]
pub enum Listing {
    StrategicMerge,
    Patches,
    Json6902,
}

impl Listing {
    pub fn field(self) -> &'static str {
        match self {
            Self::StrategicMerge => "patchesStrategicMerge",
            Self::Patches => "patches",
            Self::Json6902 => "patchesJson6902",
        }
    }
}

/// Applies the text of a patch, and tells whether its target, if it has one, selected anything.
pub fn apply(
    resources: &mut Vec<Resource>,
    text: &str,
    target: Option<&Target>,
    listing: Listing,
) -> Result<bool, Stop> {
    let invalid = |cause: &str, hint: &str| Err(Error::new(cause).hint(hint).into());
    if let [Value::Array(operations), more @ ..] = yaml::documents_with_old_booleans(text, "its text")?.as_slice() {
        return match target {
            _ if !more.is_empty() => Err(Stop::NeedsTool("a JSON patch with several documents".to_owned())),
            _ if text.starts_with('[') && serde_json::from_str::<Value>(text).is_err() => invalid(
                "kustomize reads a patch that starts with `[` as strict JSON",
                "quote its keys and values, or write it as a `- op:` list",
            ),
            None => invalid("a JSON patch needs a `target`", "list it under `patches`, with a `target`"),
            Some(target) if listing == Listing::Json6902 && target.name.as_deref().is_none_or(str::is_empty) => {
                invalid("its `target` needs a `name`", "add one, or list the patch under `patches`")
            }
            Some(target) => apply_operations(resources, operations, target, listing),
        };
    }
    let patches: Vec<Object> = resource::documents(text, "its text")?.into_iter().map(Object::new).collect();
    match (target, patches.as_slice()) {
        _ if listing == Listing::Json6902 => invalid("it is not a list of operations", "list it under `patches`"),
        (_, []) => Err(Stop::NeedsTool("an empty patch".to_owned())),
        _ if patches.iter().any(|patch| patch.kind().is_empty() || patch.name().is_empty()) => {
            invalid("it lacks `kind` or `metadata.name`", "add them; beside a `target` any name will do")
        }
        (None, _) if listing == Listing::StrategicMerge => patches
            .iter()
            .try_for_each(|patch| merge_by_name(resources, &with_text_metadata(patch, text)?))
            .map(|()| true),
        (None, _) => patches.iter().try_for_each(|patch| merge_by_name(resources, patch)).map(|()| true),
        (Some(target), [patch]) => merge_into(resources, &with_text_metadata(patch, text)?, target.compile()?),
        (Some(_), _) => {
            invalid("a patch with a `target` must be one document", "give each document an entry of its own")
        }
    }
}

/// Beside a `target`, and in `patchesStrategicMerge`, kustomize reads labels and annotations as text, even a null.
fn with_text_metadata(patch: &Object, text: &str) -> Result<Object, Stop> {
    let mut patch = patch.clone();
    for field in ["labels", "annotations"] {
        let found = patch.json["metadata"].as_object_mut().and_then(|metadata| metadata.remove(field));
        for (key, value) in found.iter().filter_map(Value::as_object).flatten() {
            // An empty value and `~` parse as null too, but kustomize keeps their own text.
            let is_spelled_out = |rest: &str| rest.trim_start_matches(['"', '\'', ':', ' ']).starts_with("null");
            if value.is_null() && !text.split(key.as_str()).skip(1).any(is_spelled_out) {
                return Err(Stop::NeedsTool(format!("`{key}` without a value in `{field}`")));
            }
            patch.json["metadata"][field][key] = as_text(value).into();
        }
    }
    Ok(patch)
}

fn merge_by_name(resources: &mut Vec<Resource>, patch: &Object) -> Result<(), Stop> {
    let wanted = Identity::of(patch);
    let is_named = |resource: &Resource| resource.was_ever(|identity| *identity == wanted);
    match resources.iter().filter(|resource| is_named(resource)).count() {
        1 => merge_into(resources, patch, is_named).map(drop),
        count => {
            Err(Error::new(format!("{} object is {}", if count == 0 { "no" } else { "more than one" }, patch.id()))
                .hint("check the patch's `apiVersion`, `kind`, name and namespace, or give it a `target`")
                .into())
        }
    }
}

fn merge_into(
    resources: &mut Vec<Resource>,
    patch: &Object,
    selects: impl Fn(&Resource) -> bool,
) -> Result<bool, Stop> {
    // What names the patch is never merged.
    let mut changes = patch.json.clone();
    let names = json!({"apiVersion": null, "kind": null, "metadata": {"name": null, "namespace": null}});
    json_patch::merge(&mut changes, &names);

    let mut has_matched = false;
    for mut resource in std::mem::take(resources) {
        if selects(&resource) {
            has_matched = true;
            let Some(merged) = merge_object(resource.object, &changes)? else { continue };
            resource.object = merged;
            check_shared_pairs(&mut resource)?;
        }
        resources.push(resource);
    }
    Ok(has_matched)
}

fn merge_object(object: Object, changes: &Value) -> Result<Option<Object>, Stop> {
    if is_replacement(changes) {
        return Ok(Some(object));
    }
    let id = object.id();
    let shape = Shape::of(object.api_version(), object.kind());
    let namespace = Some(&id.namespace).filter(|namespace| !namespace.is_empty());
    let metadata = json!({"name": id.name, "namespace": namespace});
    let names = json!({"apiVersion": object.api_version(), "kind": id.kind, "metadata": metadata});
    let merged = check_keys(&object.json, shape, "")
        .and_then(|()| check_keys(changes, shape, ""))
        .and_then(|()| merge(Some(object.into_json()), changes, shape, ""));
    Ok(merged.map_err(|stop| stop.within(&id))?.map(|mut merged| {
        json_patch::merge(&mut merged, &names);
        Object::new(merged)
    }))
}

fn apply_operations(
    resources: &mut [Resource],
    operations: &[Value],
    target: &Target,
    listing: Listing,
) -> Result<bool, Stop> {
    let selects = target.compile()?;
    let mut has_matched = false;
    for resource in resources.iter_mut().filter(|resource| selects(resource)) {
        has_matched = true;
        if listing == Listing::Patches {
            resource.remember_identity();
        }
        // Kustomize passes the object through JSON here, which gives each place its own value.
        resource.shared_pairs.clear();
        let id = resource.object.id();
        // Kustomize keeps earlier names in annotations, and many patches rely on that mapping being there.
        if !resource.earlier.is_empty() {
            json_patch::merge(&mut resource.object.json, &json!({"metadata": {"annotations": {}}}));
        }
        for (index, operation) in operations.iter().enumerate() {
            let place = format_args!("operation {} on {id}", index + 1);
            apply_operation(&mut resource.object.json, operation).map_err(|stop| stop.within(place))?;
        }
        resource.object = Object::checked(resource.object.json.take(), &format!("the patched {id}"))?;
    }
    Ok(has_matched)
}

fn apply_operation(object: &mut Value, operation: &Value) -> Result<(), Stop> {
    let path = operation["path"].as_str().unwrap_or_default();
    // Kustomize is lenient beyond the standard, in more ways than are worth copying.
    let irregular = || Stop::NeedsTool(format!("the non-standard or mistyped operation on `{path}`"));
    let has_parent_mapping =
        path.rsplit_once('/').and_then(|(parent, _)| object.pointer(parent)).is_some_and(Value::is_object);
    let parsed = match PatchOperation::deserialize(operation).map_err(|_| irregular())? {
        PatchOperation::Replace(ReplaceOperation { path, value }) if has_parent_mapping => {
            PatchOperation::Add(AddOperation { path, value })
        }
        other => other,
    };
    json_patch::patch_unsafe(object, &[parsed]).map_err(|error| {
        let is_odd_index = |step: &str| step.parse::<i64>().is_ok_and(|index| index < 0 || index.to_string() != step);
        let may_read_null = operation["op"] == "copy" || operation["op"] == "test" && operation["value"].is_null();
        if may_read_null || path.split('/').any(is_odd_index) {
            return irregular();
        }
        Error::new(format!("`{path}`: {}", error.kind)).hint("compare the patch with the object that it selects").into()
    })
}
