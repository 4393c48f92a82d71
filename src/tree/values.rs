//! A HelmRelease's values, put together as helm-controller does.

use serde_json::{Value, json};

use super::variables::{Data, data_id, data_of};
use super::{Live, Tree};
use crate::error::{Error, Result};
use crate::flux::HelmRelease;
use crate::yaml;

/// Helm's limits on the path of a single value.
const MAX_INDEX: usize = 65_536;
const MAX_DEPTH: usize = 30;

/// Each entry of `valuesFrom` overrides those before it, and `values` overrides them all, except for a `targetPath`.
pub fn resolve(release: &HelmRelease, tree: &Tree, live: &Live) -> Result<Value> {
    let (mut values, mut inline) = (json!({}), release.spec.values.clone());
    for entry in &release.spec.values_from {
        let id = data_id(&entry.kind, &release.metadata.namespace, &entry.name);
        let key = entry.values_key.as_deref().filter(|key| !key.is_empty()).unwrap_or("values.yaml");
        let origin = format!("the entry `{key}` of {id}");
        let content = match data_of(&id, tree.get(&id), live) {
            Data::Entries(mut entries) => entries.remove(key),
            Data::Absent => None,
            Data::Unknown => Some(None),
        };
        let content = match content {
            Some(Some(content)) => content,
            None if entry.optional => continue,
            None => return Err(Error::new(format!("{origin} does not exist")).hint("commit it, or create it first")),
            Some(None) => {
                return Err(Error::new(format!("{origin} is encrypted or cannot be read"))
                    .hint("create it in the cluster first"));
            }
        };
        match entry.target_path.as_deref().filter(|path| !path.is_empty()) {
            Some(path) => {
                merge(&mut values, &inline);
                let value = single_value(&content, entry.literal);
                let (Some(place), Some(value)) = (place_at(&mut values, path), value) else {
                    return Err(Error::new(format!("Helm cannot set `{path}` to {origin}"))
                        .hint("check the path, and put a backslash before each comma of the value"));
                };
                *place = value.clone();
                // In the controller the two share their nested mappings, so only a top-level key is overridden again.
                if path.contains(['.', '['])
                    && let Some(top) = path.split(['.', '[']).next().filter(|top| inline.get(top).is_some())
                {
                    inline[top] = values[top].clone();
                }
            }
            None => match yaml::documents_with_old_booleans(&content, &origin)?.first() {
                Some(document @ Value::Object(_)) => merge(&mut values, document),
                Some(_) => return Err(Error::new(format!("{origin} is not a mapping")).hint("give it a `targetPath`")),
                None => {}
            },
        }
    }
    merge(&mut values, &inline);
    Ok(values)
}

/// Unlike a merge patch this keeps nulls, with which a release removes a default of its chart.
fn merge(values: &mut Value, more: &Value) {
    for (key, value) in more.as_object().into_iter().flatten() {
        match &mut values[key] {
            known @ Value::Object(_) if value.is_object() => merge(known, value),
            known => *known = value.clone(),
        }
    }
}

/// Splits at each separator that has no backslash before it, and drops the backslashes.
fn split(text: &str, separator: char) -> Vec<String> {
    let (mut parts, mut letters) = (vec![String::new()], text.chars());
    while let Some(letter) = letters.next() {
        if letter == separator {
            parts.push(String::new());
        } else if let Some(part) = parts.last_mut() {
            part.extend(if letter == '\\' { letters.next() } else { Some(letter) });
        }
    }
    parts
}

/// The place that a path such as `hosts[0].name` names, which is made if it is missing.
fn place_at<'a>(values: &'a mut Value, path: &str) -> Option<&'a mut Value> {
    let (steps, mut place) = (split(path, '.'), values);
    if steps.len() > MAX_DEPTH {
        return None;
    }
    for step in steps {
        let mut parts = step.split('[');
        if !place.is_object() && !place.is_null() {
            return None;
        }
        place = &mut place[parts.next()?];
        for index in parts {
            let index: usize = index.strip_suffix(']')?.parse().ok().filter(|index| *index <= MAX_INDEX)?;
            if place.is_null() {
                *place = json!([]);
            }
            let items = place.as_array_mut()?;
            items.resize(items.len().max(index + 1), Value::Null);
            place = &mut items[index];
        }
    }
    Some(place)
}

/// A value as `helm --set` reads it. Quotes around it make it text.
fn single_value(content: &str, is_literal: bool) -> Option<Value> {
    if is_literal {
        return Some(content.into());
    }
    let is_quoted = ['"', '\''].iter().any(|quote| content.starts_with(*quote) && content.ends_with(*quote));
    let content = if is_quoted { content.trim_matches(['"', '\'']) } else { content };
    let typed = |text: String| match (text.to_ascii_lowercase().as_str(), text.parse::<i64>()) {
        _ if is_quoted => text.into(),
        ("true", _) => true.into(),
        ("false", _) => false.into(),
        ("null", _) => Value::Null,
        (digits, Ok(number)) if digits == "0" || !digits.starts_with('0') => number.into(),
        _ => text.into(),
    };
    match content.strip_prefix('{') {
        Some(list) => Some(split(list.strip_suffix('}')?, ',').into_iter().map(typed).collect()),
        None => <[String; 1]>::try_from(split(content, ',')).ok().map(|[text]| typed(text)),
    }
}
