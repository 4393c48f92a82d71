//! Strategic merge as kustomize does it, which is not quite as the API server does.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::Stop;
use super::kinds::Shape;
use super::resource::as_text;
use crate::error::Error;
use crate::yaml;

const DIRECTIVE: &str = "$patch";

/// The patched value, or `None` if the patch deletes it. `field` names it in errors.
pub fn merge(original: Option<Value>, patch: &Value, shape: Shape, field: &str) -> Result<Option<Value>, Stop> {
    match (original.unwrap_or_default(), patch) {
        (_, Value::Null) => Ok(None),
        (Value::Object(original), Value::Object(patch)) => merge_fields(original, patch, shape),
        (Value::Null, Value::Object(patch)) => merge_fields(Map::new(), patch, shape),
        (Value::Null, Value::Array(patch))
            if shape != Shape::Plain && patch.iter().any(|item| list_directive(item).is_some()) =>
        {
            Err(Stop::NeedsTool(format!("a `{DIRECTIVE}` for the absent list `{field}`")))
        }
        (Value::Array(original), Value::Array(patch)) => merge_items(original, patch, shape, field),
        (Value::Null, Value::Array(patch)) => merge_items(Vec::new(), patch, shape, field),
        (Value::Object(_) | Value::Array(_), _) | (_, Value::Object(_) | Value::Array(_)) => {
            Err(Error::new(format!("`{field}` has one type in the patch and another in the object"))
                .hint("check the patch's indentation and dashes there")
                .into())
        }
        // Kustomize keeps the quotes of the value that it replaces.
        (Value::String(quoted), scalar) if yaml::is_ambiguous(&quoted) => Ok(Some(as_text(scalar).into())),
        (_, scalar) => Ok(Some(scalar.clone())),
    }
}

/// Kustomize rewrites each list that merges, patched or not, and loses items whose key is missing or repeated.
pub fn check_keys(value: &Value, shape: Shape, field: &str) -> Result<(), Stop> {
    match (value, shape) {
        (_, Shape::Plain) => Ok(()),
        (Value::Object(fields), _) => {
            fields.iter().try_for_each(|(name, value)| check_keys(value, shape.field(name), name))
        }
        (Value::Array(items), Shape::List(keys, item_shape)) => {
            let mut seen = BTreeSet::new();
            let items = || items.iter().filter(|item| list_directive(item).is_none());
            let is_distinct = items().all(|item| key_of(item, keys).is_some_and(|key| seen.insert(key)));
            if !is_distinct || is_ambiguous(items(), keys) {
                return Err(Stop::NeedsTool(format!("a merge of `{field}`, where items lack a key or share one")));
            }
            items().try_for_each(|item| check_keys(item, *item_shape, field))
        }
        _ => Ok(()),
    }
}

fn merge_fields(
    mut fields: Map<String, Value>,
    patch: &Map<String, Value>,
    shape: Shape,
) -> Result<Option<Value>, Stop> {
    match patch.get(DIRECTIVE).map(Directive::new).transpose()? {
        Some(Directive::Delete) => return Ok(None),
        Some(Directive::Replace) => fields.clear(),
        Some(Directive::Merge) | None => {}
    }
    for (name, patch) in patch.iter().filter(|(name, _)| *name != DIRECTIVE) {
        if let Some(value) = merge(fields.remove(name), patch, shape.field(name), name)? {
            fields.insert(name.clone(), value);
        }
    }
    Ok(Some(fields.into()))
}

/// The patch's items come first. Only in a list that uses two keys do existing items keep their place.
fn merge_items(mut original: Vec<Value>, patch: &[Value], shape: Shape, field: &str) -> Result<Option<Value>, Stop> {
    let Shape::List(keys, item_shape) = shape else { return Ok(Some(patch.into())) };
    let directive = patch.iter().find_map(list_directive);
    if directive.is_some() && patch.iter().filter(|item| item.get(DIRECTIVE).is_some()).count() > 1 {
        return Err(Stop::NeedsTool(format!("a `{DIRECTIVE}` both for the list `{field}` and for its items")));
    }
    match directive.map(Directive::new).transpose()? {
        Some(Directive::Delete) => return Ok(None),
        Some(Directive::Replace) => original.clear(),
        Some(Directive::Merge) | None => {}
    }
    let patch: Vec<&Value> = patch.iter().filter(|item| list_directive(item).is_none()).collect();
    // Kustomize silently skips a port that is given without the protocol which the object has, or the reverse.
    if matches!(patch[..], [only] if is_ambiguous(original.iter().chain([only]), keys)) {
        return Ok(Some(original.into()));
    }
    let all = || original.iter().chain(patch.iter().copied());
    let lacks_second = |item: &Value| keys.get(1).is_none_or(|second| item[second].is_null());
    let keeps_places = !all().all(lacks_second);
    let deletes_by_half_a_key =
        keeps_places && patch.iter().any(|item| lacks_second(item) && item[DIRECTIVE] == "delete");
    if deletes_by_half_a_key || is_ambiguous(all(), keys) {
        return Err(Stop::NeedsTool(format!(
            "a merge of `{field}` where only some items have `{}`",
            keys.join("` and `")
        )));
    }
    let mut front = Vec::new();
    for item in patch {
        let position = original.iter().position(|present| key_of(present, keys) == key_of(item, keys));
        let merged = match position.map(|index| original.remove(index)) {
            Some(present) if is_replacement(item) => Some(present),
            present => merge(present, item, *item_shape, field)?,
        };
        match position.filter(|_| keeps_places) {
            Some(index) => drop(original.splice(index..index, merged)),
            None => front.extend(merged),
        }
    }
    front.extend(original);
    Ok(Some(front.into()))
}

/// Kustomize ignores a patch that asks to replace a whole object or an item of a list.
pub fn is_replacement(patch: &Value) -> bool {
    patch[DIRECTIVE] == "replace"
}

/// An item's value for each merge key, of which only the first is required. A scalar is its own key.
fn key_of(item: &Value, keys: &[&str]) -> Option<Vec<String>> {
    let parts: Vec<&Value> = if keys.is_empty() { vec![item] } else { keys.iter().map(|key| &item[key]).collect() };
    let key: Vec<String> =
        parts.into_iter().map(|part| if part.is_null() { String::new() } else { as_text(part) }).collect();
    (!key[0].is_empty()).then_some(key)
}

/// Whether two items share the first merge key, and only one of them has the second.
fn is_ambiguous<'a>(items: impl Iterator<Item = &'a Value>, keys: &[&str]) -> bool {
    let [first, second] = keys else { return false };
    let forms: BTreeSet<_> = items.map(|item| (as_text(&item[first]), item[second].is_null())).collect();
    forms.iter().any(|(key, lacks_second)| *lacks_second && forms.contains(&(key.clone(), false)))
}

/// The directive of an item that holds nothing else, and so speaks of the whole list.
fn list_directive(item: &Value) -> Option<&Value> {
    item.as_object().filter(|fields| fields.len() == 1)?.get(DIRECTIVE)
}

enum Directive {
    Merge,
    Replace,
    Delete,
}

impl Directive {
    fn new(value: &Value) -> Result<Self, Error> {
        match value.as_str() {
            Some("merge") => Ok(Self::Merge),
            Some("replace") => Ok(Self::Replace),
            Some("delete") => Ok(Self::Delete),
            _ => {
                Err(Error::new(format!("`{DIRECTIVE}` has an unknown value"))
                    .hint("write `merge`, `replace` or `delete`"))
            }
        }
    }
}
