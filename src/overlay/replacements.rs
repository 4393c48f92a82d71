//! `replacements`: copies a field of one object into fields of others.

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::field_spec::KindSelector;
use super::fields::spread_shared_pairs;
use super::generators::in_go_json;
use super::resource::{Identity, Resource, as_text};
use super::resources::{Names, Resources};
use super::selector::Target;
use crate::error::{Error, Result};
use crate::yaml;

const DEFAULT_FIELD: &str = "metadata.name";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Replacement {
    pub path: String,
    source: Option<Source>,
    source_value: Option<String>,
    targets: Option<Vec<Destination>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Source {
    #[serde(flatten)]
    kinds: KindSelector,
    name: String,
    namespace: String,
    field_path: Option<String>,
    options: Options,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Destination {
    select: Option<Target>,
    reject: Vec<Target>,
    field_paths: Vec<String>,
    options: Options,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Options {
    delimiter: String,
    index: i64,
    create: bool,
}

impl Replacement {
    pub fn apply(&self, resources: &mut Resources) -> Result<()> {
        let incomplete =
            || Error::new("it is incomplete").hint("give it one `source`, and `targets` with a `select` each");
        let value = match (&self.source, &self.source_value) {
            (Some(source), None) => source.value(resources)?,
            (None, Some(text)) => text.as_str().into(),
            _ => return Err(incomplete()),
        };
        for destination in self.targets.as_ref().ok_or_else(incomplete)? {
            let selector = destination.select.as_ref().ok_or_else(incomplete)?.compile()?;
            let rejected = destination.reject.iter().map(Target::compile).collect::<Result<Vec<_>>>()?;
            let is_chosen = |resource: &Resource| {
                selector.selects_by_any_name(resource) && !rejected.iter().any(|rejected| rejected.rejects(resource))
            };
            for position in resources.find(selector.names(), is_chosen) {
                resources.change(position, |resource| destination.write(resource, &value))?;
            }
        }
        Ok(())
    }
}

impl Source {
    fn value(&self, resources: &Resources) -> Result<Value> {
        let fits = |identity: Identity<'_>| {
            self.kinds.selects(identity.api_version, identity.kind)
                && (self.name.is_empty() || self.name == identity.name)
                && (self.namespace.is_empty() || self.namespace == identity.namespace.unwrap_or("default"))
        };
        let names = if self.name.is_empty() { Names::Any } else { Names::Exactly(&self.name) };
        let found = resources.find(names, |resource| resource.was_ever(fits));
        let Some(source) = (if let [only] = found[..] { resources.get(only) } else { None }) else {
            return Err(Error::new(format!("its `source` selects {} objects", found.len()))
                .hint("give the kind, name and namespace of exactly one"));
        };
        let path = self.field_path.as_deref().unwrap_or(DEFAULT_FIELD);
        let lacking =
            |what: String| Error::new(format!("{} has no {what}", source.object.id())).hint("correct the `source`");
        let value = look_up(&source.object.json, path)
            .filter(|value| ![json!(null), json!({}), json!([])].contains(value))
            .ok_or_else(|| lacking(format!("`{path}`")))?;
        let Options { delimiter, index, .. } = &self.options;
        if delimiter.is_empty() {
            return Ok(value.clone());
        }
        let text = as_text(value);
        let part = usize::try_from(*index).ok().and_then(|index| text.split(delimiter).nth(index));
        part.map(Value::from).ok_or_else(|| lacking(format!("part {index} in `{path}`")))
    }
}

impl Destination {
    fn write(&self, resource: &mut Resource, value: &Value) -> Result<()> {
        let default = self.field_paths.is_empty().then_some(DEFAULT_FIELD);
        for path in self.field_paths.iter().map(String::as_str).chain(default) {
            let id = resource.object.id();
            let written = self.write_below(&mut resource.object.json, &steps_of(path), value);
            if !written.map_err(|error| error.within(format_args!("`{path}` of {id}")))? {
                return Err(Error::new(format!("{id} has no `{path}`"))
                    .hint("correct the path, narrow the `select`, or add `options: {create: true}`"));
            }
        }
        spread_shared_pairs(resource, &Value::Null);
        Ok(())
    }

    /// Tells whether the path led anywhere. A field that is made starts out as null.
    fn write_below(&self, place: &mut Value, steps: &[String], value: &Value) -> Result<bool> {
        let Some((step, rest)) = steps.split_first() else { return self.set(place, value).map(|()| true) };
        let creates = self.options.create;
        if place.is_null() && creates {
            *place = if step.parse::<usize>().is_ok() || condition(step).is_some() { json!([]) } else { json!({}) };
        }
        let children: Vec<&mut Value> = match place {
            Value::String(text) => return self.write_in_text(text, steps, value),
            Value::Object(fields) if creates => vec![fields.entry(step).or_insert(Value::Null)],
            Value::Object(fields) => Vec::from_iter(fields.get_mut(step)),
            Value::Array(items) => match (step.parse::<usize>(), condition(step)) {
                (Ok(index), _) => {
                    if creates && index == items.len() {
                        items.push(Value::Null);
                    }
                    Vec::from_iter(items.get_mut(index))
                }
                (_, Some((key, wanted))) => {
                    // In a target, unlike in a source, the value is a pattern that may match anywhere.
                    let pattern = Regex::new(wanted).map_err(|_| Error::new(format!("`{wanted}` is not a pattern")))?;
                    let fits = |item: &Value| key_in(item, key).is_some_and(|found| pattern.is_match(&found));
                    if creates && !items.iter().any(fits) {
                        items.push(if key.is_empty() { plain(wanted) } else { json!({ key: plain(wanted) }) });
                    }
                    items.iter_mut().filter(|item| fits(item)).collect()
                }
                _ if step == "*" => items.iter_mut().collect(),
                _ => Vec::new(),
            },
            _ => Vec::new(),
        };
        children.into_iter().try_fold(false, |any, child| Ok(self.write_below(child, rest, value)? || any))
    }

    /// A path may go on into a string that holds JSON or YAML.
    fn write_in_text(&self, text: &mut String, steps: &[String], value: &Value) -> Result<bool> {
        let Some(mut inner) = yaml::documents(text, "its text")?.into_iter().next() else { return Ok(false) };
        if inner.is_string() || !self.write_below(&mut inner, steps, value)? {
            return Ok(false);
        }
        *text = if !text.trim_start().starts_with(['{', '[']) {
            // Only the changed field is printed afresh, so that order and comments stay as kustomize keeps them.
            let (mut keys, mut changed) = (Vec::new(), &inner);
            while let Some((step, child)) = steps.get(keys.len()).and_then(|step| Some((step, changed.get(step)?))) {
                keys.push(step.as_str());
                changed = child;
            }
            yaml::set(text, &keys, Some(changed))?.trim().to_owned()
        } else if text.contains('\n') && text.contains("  ") {
            in_go_json(format!("{inner:#}"))
        } else {
            in_go_json(inner.to_string())
        };
        Ok(true)
    }

    /// A scalar keeps the type that it has.
    fn set(&self, field: &mut Value, value: &Value) -> Result<()> {
        let is_collection = |value: &Value| value.is_object() || value.is_array();
        let Options { delimiter, index, .. } = &self.options;
        let mut text = as_text(value);
        if !delimiter.is_empty() {
            if is_collection(field) {
                return Err(Error::new("it is no text to split").hint("remove the `delimiter`"));
            }
            let old = if field.is_null() { String::new() } else { as_text(field) };
            let mut parts: Vec<&str> = old.split(delimiter).collect();
            match usize::try_from(*index) {
                Err(_) => parts.insert(0, &text),
                Ok(index) if index >= parts.len() => parts.push(&text),
                Ok(index) => parts[index] = &text,
            }
            text = parts.join(delimiter);
        }
        *field = match (&*field, plain(&text)) {
            (Value::String(_), _) => text.into(),
            (Value::Null, _) if is_collection(value) => value.clone(),
            (Value::Array(_) | Value::Object(_), _) => value.clone(),
            (Value::Null, typed)
            | (Value::Number(_), typed @ Value::Number(_))
            | (Value::Bool(_), typed @ Value::Bool(_)) => typed,
            _ => {
                return Err(
                    Error::new("the value has another type").hint("copy a number to a number, and text to text")
                );
            }
        };
        Ok(())
    }
}

/// What a text means when it is written without quotes.
fn plain(text: &str) -> Value {
    yaml::resolve(text).unwrap_or_else(|| text.into())
}

/// The value at a dotted path such as `spec.containers.[name=web].ports.0`.
pub fn look_up<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    steps_of(path).iter().try_fold(value, |value, step| match (value, condition(step)) {
        (Value::Array(items), Some((key, wanted))) => {
            items.iter().find(|item| key_in(item, key).is_some_and(|found| found == wanted))
        }
        (Value::Array(items), None) if step == "-" => items.last(),
        (Value::Array(items), None) => items.get(step.parse::<usize>().ok()?),
        _ => value.get(step),
    })
}

/// Splits at dots, except at an escaped one and between brackets.
fn steps_of(path: &str) -> Vec<String> {
    let mut steps: Vec<String> = Vec::new();
    for part in path.trim_start_matches('.').split('.') {
        match steps.last_mut() {
            Some(last) if last.ends_with('\\') || last.starts_with('[') && !last.ends_with(']') => {
                *last = format!("{}.{part}", last.trim_end_matches('\\'));
            }
            _ => steps.push(part.to_owned()),
        }
    }
    let is_key = |step: &String| step.starts_with('[') && step.contains('.') && !step.contains('=');
    steps.into_iter().map(|step| if is_key(&step) { step.trim_matches(['[', ']']).to_owned() } else { step }).collect()
}

/// The key and value of a step such as `[name=web]`. The key is empty for a list of scalars.
fn condition(step: &str) -> Option<(&str, &str)> {
    step.strip_prefix('[')?.strip_suffix(']')?.split_once('=')
}

fn key_in(item: &Value, key: &str) -> Option<String> {
    if key.is_empty() { Some(item) } else { item.get(key) }.map(as_text)
}
