//! Strategic merge as kustomize does it, which is not quite as the API server does.

use serde_json::{Map, Value, json};

use super::resource::as_text;
use super::schema::Shape;
use crate::error::{Error, Result};
use crate::yaml;

const DIRECTIVE: &str = "$patch";

/// The patched value, or `None` if the patch deletes it. `field` names it in errors.
pub fn merge(original: Option<Value>, patch: &Value, shape: Shape<'_>, field: &str) -> Result<Option<Value>> {
    match (original.unwrap_or_default(), patch) {
        (_, Value::Null) => Ok(None),
        (Value::Object(original), Value::Object(patch)) => merge_fields(original, patch, shape),
        (Value::Null, Value::Object(patch)) => merge_fields(Map::new(), patch, shape),
        (Value::Array(original), Value::Array(patch)) => merge_list(Some(original), patch, shape, field),
        (Value::Null, Value::Array(patch)) => merge_list(None, patch, shape, field),
        (Value::Object(_) | Value::Array(_), _) | (_, Value::Object(_) | Value::Array(_)) => {
            Err(Error::new(format!("`{field}` has one type in the patch and another in the object"))
                .hint("check the patch's indentation and dashes there"))
        }
        // Kustomize keeps the quotes of the value that it replaces.
        (Value::String(quoted), scalar) if yaml::is_ambiguous(&quoted) => Ok(Some(as_text(scalar).into())),
        (_, scalar) => Ok(Some(scalar.clone())),
    }
}

/// Kustomize ignores a patch that asks to replace a whole object or an item of a list.
pub fn is_replacement(patch: &Value) -> bool {
    patch[DIRECTIVE] == "replace"
}

/// Removes the field at a path if it is null, and if a merge would come across it.
pub fn drop_blank(value: &mut Value, path: &[String], shape: Shape<'_>) {
    match (value, path) {
        (Value::Object(fields), [key]) if fields.get(key).is_some_and(Value::is_null) => drop(fields.remove(key)),
        (Value::Object(fields), [key, rest @ ..]) => {
            fields.get_mut(key).into_iter().for_each(|field| drop_blank(field, rest, shape.field(key)));
        }
        (Value::Array(items), [index, rest @ ..]) => {
            let item = index.parse().ok().and_then(|index: usize| items.get_mut(index));
            if let (Some(item), Some((_, shape))) = (item, shape.merge_keys()) {
                drop_blank(item, rest, shape);
            }
        }
        _ => {}
    }
}

fn merge_fields(mut fields: Map<String, Value>, patch: &Map<String, Value>, shape: Shape<'_>) -> Result<Option<Value>> {
    match patch.get(DIRECTIVE).map(Directive::new).transpose()? {
        Some(Directive::Delete) => return Ok(None),
        Some(Directive::Replace) => fields.clear(),
        Some(Directive::Merge) | None => {}
    }
    // Kustomize rewrites each list that merges, patched or not, and so drops items whose key is repeated.
    for (name, field) in fields.iter_mut().filter(|(name, _)| !patch.contains_key(*name)) {
        let shape = shape.field(name);
        let nothing = match field {
            Value::Object(_) if !shape.is_plain() => json!({}),
            Value::Array(_) if shape.merge_keys().is_some() => json!([]),
            _ => continue,
        };
        *field = merge(Some(field.take()), &nothing, shape, name)?.unwrap_or_default();
    }
    let is_new = fields.is_empty();
    for (name, patch) in patch.iter().filter(|(name, _)| *name != DIRECTIVE) {
        // Where an existing mapping lacks the list, kustomize leaves a directive for it in place of the items.
        let directive = patch.as_array().and_then(|items| directive_among(items));
        let is_absent = !is_new && !fields.contains_key(name) && shape.field(name).merge_keys().is_some();
        if let (true, Some(directive)) = (is_absent, directive) {
            fields.insert(name.clone(), json!([{ DIRECTIVE: directive }]));
        } else if let Some(value) = merge(fields.remove(name), patch, shape.field(name), name)? {
            fields.insert(name.clone(), value);
        }
    }
    Ok(Some(fields.into()))
}

fn merge_list(original: Option<Vec<Value>>, patch: &[Value], shape: Shape<'_>, field: &str) -> Result<Option<Value>> {
    let Some((keys, item_shape)) = shape.merge_keys() else { return Ok(Some(patch.into())) };
    let directive = directive_among(patch);
    let patch: Vec<&Value> = patch.iter().filter(|item| list_directive(item).is_none()).collect();
    let merged = match (directive.map(Directive::new).transpose()?, original) {
        (Some(Directive::Delete), _) => return Ok(None),
        (Some(Directive::Replace), _) | (_, None) => {
            let fresh = patch.iter().filter_map(|item| merge(None, item, item_shape, field).transpose());
            merge_items(fresh.collect::<Result<_>>()?, &[], &keys, item_shape, field)?
        }
        (_, Some(original)) => merge_items(original, &patch, &keys, item_shape, field)?,
    };
    Ok(Some(merged.into()))
}

/// The patch's items come first. Only in a list that uses two keys do existing items keep their place.
///
/// Of the items that share a key, the patch changes the first, and the last is the one that stays.
fn merge_items(
    mut original: Vec<Value>,
    patch: &[&Value],
    keys: &[&str],
    shape: Shape<'_>,
    field: &str,
) -> Result<Vec<Value>> {
    let mut identities: Vec<Vec<String>> = Vec::new();
    for identity in patch.iter().copied().chain(&original).map(|item| key_of(item, keys)) {
        if !identities.contains(&identity) {
            identities.push(identity);
        }
    }
    // A port without a protocol is taken for the same port with one, so a patch that differs in that finds nothing.
    for index in 0..identities.len() {
        let is_whole = |other: &&Vec<String>| other[0] == identities[index][0] && !other.contains(&String::new());
        if identities[index].contains(&String::new())
            && let Some(whole) = identities.iter().find(is_whole)
        {
            identities[index] = whole.clone();
        }
    }
    let keeps_places = identities.iter().any(|identity| identity.iter().skip(1).any(|part| !part.is_empty()));

    let mut merged: Vec<Value> = Vec::new();
    let mut done = Vec::new();
    for identity in &identities {
        if done.contains(&identity) {
            continue;
        }
        done.push(identity);
        let is_it = |item: &Value| key_of(item, keys) == *identity;
        let position = original.iter().position(is_it);
        let result = match (position.map(|at| original[at].clone()), patch.iter().find(|item| is_it(item))) {
            (Some(present), Some(item)) if is_replacement(item) => Some(present),
            (present, Some(item)) => merge(present, item, shape, field)?,
            (Some(present @ Value::Object(_)), None) => merge(Some(present), &json!({}), shape, field)?,
            (present, None) => present,
        };
        match (result.filter(|item| *item != json!({})), position) {
            (Some(item), Some(at)) => {
                original[at] = item.clone();
                merged.push(item);
            }
            (Some(item), None) => merged.push(item),
            (None, _) => original.retain(|item| !is_it(item)),
        }
    }
    for item in original {
        let identity = key_of(&item, keys);
        let is_same = |other: &Value| {
            identity.iter().zip(key_of(other, keys)).all(|(own, other)| own.is_empty() || *own == other)
        };
        match merged.iter().position(is_same) {
            Some(at) if !keeps_places => merged[at] = item,
            _ => {
                merged.retain(|other| !is_same(other));
                merged.push(item);
            }
        }
    }
    Ok(merged)
}

/// An item's value for each merge key, empty where it has none. A scalar is its own key.
fn key_of(item: &Value, keys: &[&str]) -> Vec<String> {
    let parts: Vec<&Value> = if keys.is_empty() { vec![item] } else { keys.iter().map(|key| &item[key]).collect() };
    parts.into_iter().map(|part| if part.is_null() { String::new() } else { as_text(part) }).collect()
}

fn directive_among(items: &[Value]) -> Option<&Value> {
    items.iter().find(|item| item.get(DIRECTIVE).is_some()).and_then(list_directive)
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
    fn new(value: &Value) -> Result<Self> {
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
