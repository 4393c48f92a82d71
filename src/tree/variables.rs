//! The variables of a Kustomization's `postBuild`, and their substitution into its objects.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::artifact::is_encrypted;
use super::source::Known;
use super::substitution::substitute;
use super::{Applied, Built, Live, Lookup};
use crate::error::{Error, Result};
use crate::flux::PostBuild;
use crate::object::{Object, ObjectId};
use crate::yaml;

const SWITCH: &str = "kustomize.toolkit.fluxcd.io/substitute";

/// The entries of a ConfigMap or Secret. A value that cannot be known is `None`.
pub type Entries = BTreeMap<String, Option<String>>;

pub enum Data {
    Entries(Entries),
    Absent,
    Unknown,
}

pub fn data_id(kind: &str, namespace: &str, name: &str) -> ObjectId {
    ObjectId { group: String::new(), kind: kind.into(), namespace: namespace.into(), name: name.into() }
}

/// What a ConfigMap or Secret will hold once the tree is applied. The cluster supplies what the tree has encrypted.
pub fn data_of(id: &ObjectId, in_tree: Option<&Applied>, live: &Live) -> Data {
    let from_cluster = || match live.data(id) {
        Lookup::Found(object) => Data::Entries(entries(object)),
        Lookup::Absent => Data::Absent,
        Lookup::Unknown => Data::Unknown,
    };
    let Some(Applied { object, is_exact, .. }) = in_tree else { return from_cluster() };
    let mut own = entries(object);
    if !is_exact {
        own.values_mut().for_each(|value| drop(value.take_if(|text| text.contains("${"))));
    }
    // With these marks the file is only a start, and something else fills the object in.
    let policy = object.annotation("kustomize.toolkit.fluxcd.io/ssa").unwrap_or_default().to_ascii_lowercase();
    let is_placeholder = matches!(&*policy, "ifnotpresent" | "ignore");
    if (is_placeholder || own.values().any(Option::is_none))
        && let Data::Entries(mut found) = from_cluster()
    {
        if is_placeholder {
            return Data::Entries(found);
        }
        for (key, value) in own.iter_mut().filter(|(_, value)| value.is_none()) {
            *value = found.remove(key).flatten();
        }
    }
    Data::Entries(own)
}

pub fn entries(object: &Object) -> Entries {
    let mut entries = Entries::new();
    for (field, is_encoded) in [("data", object.kind() == "Secret"), ("stringData", false)] {
        for (key, value) in object.json[field].as_object().into_iter().flatten() {
            let text = value.as_str().unwrap_or_default();
            let bytes =
                if is_encoded { BASE64_STANDARD.decode(text.replace('\n', "")).ok() } else { Some(text.into()) };
            let clear = bytes.filter(|bytes| !is_encrypted(bytes));
            entries.insert(key.clone(), clear.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
        }
    }
    entries
}

#[derive(PartialEq)]
pub struct Variables {
    /// Each with whether it is from a Secret.
    values: BTreeMap<String, (Option<String>, bool)>,
    /// Whether a ConfigMap or Secret could not be read, so that any name may be set.
    is_open: bool,
    /// Whether Flux waits for one of those, and so will substitute once it builds at all.
    is_awaited: bool,
    /// Without this, Flux leaves the objects alone as long as there is no variable at all.
    is_forced: bool,
}

impl Variables {
    /// A later source overrides an earlier one, and `substitute` overrides them all.
    pub fn gather(post_build: &PostBuild, namespace: &str, known: &Known<'_>) -> Self {
        let is_forced = post_build.substitute_strategy.as_deref() == Some("Always");
        let mut variables = Self { values: BTreeMap::new(), is_open: false, is_awaited: false, is_forced };
        for source in &post_build.substitute_from {
            let id = data_id(&source.kind, namespace, &source.name);
            let in_tree = known.in_tree.get(&id);
            let is_secret = source.kind == "Secret" || in_tree.is_some_and(|applied| applied.holds_secret);
            let is_hidden = is_secret && known.live.is_offline();
            match data_of(&id, in_tree, known.live) {
                Data::Entries(entries) => {
                    let shown = |(name, value)| (name, (if is_hidden { None } else { value }, is_secret));
                    variables.values.extend(entries.into_iter().map(shown));
                }
                Data::Absent if source.optional => {}
                // Flux waits for a missing one, and then it may override anything before it.
                Data::Absent | Data::Unknown => {
                    variables.values.clear();
                    variables.is_open = true;
                    variables.is_awaited |= !source.optional;
                }
            }
        }
        let inline = post_build.substitute.iter().map(|(name, value)| (name.clone(), (Some(value.clone()), false)));
        variables.values.extend(inline);
        variables
    }

    pub fn sets(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    pub fn check_names(&self) -> Result<()> {
        let is_valid = |name: &str| {
            name.starts_with(|first: char| !first.is_ascii_digit())
                && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        };
        match self.values.keys().find(|name| !is_valid(name)) {
            Some(name) => Err(Error::new(format!("`{name}` is not a valid name for a variable"))
                .hint("use only letters, digits and `_`, in `substitute` and in the keys of `substituteFrom`")),
            None => Ok(()),
        }
    }

    /// Flux substitutes in the printed object and reads it again, so a value may change its field's type.
    pub fn apply(&self, applied: &mut Applied, built: &mut Built) -> Result<()> {
        let is_active = self.is_forced || !self.values.is_empty();
        let is_exempt = [applied.object.label(SWITCH), applied.object.annotation(SWITCH)].contains(&Some("disabled"));
        if is_exempt || !(is_active || self.is_open) || !has_expression(&applied.object.json) {
            return Ok(());
        }
        let printed = yaml::emit(&applied.object.json);
        let mut resolve = |name: &str, has_default: bool| match self.values.get(name) {
            Some((Some(value), is_secret)) => {
                applied.holds_secret |= is_secret;
                Some(value.replace('\n', ""))
            }
            None if !self.is_open => {
                if !has_default {
                    built.unset.entry(name.to_owned()).or_insert_with(|| applied.file.clone());
                }
                Some(String::new())
            }
            _ => {
                built.unknown.insert(name.to_owned());
                applied.is_exact = false;
                None
            }
        };
        let filled = substitute(&printed, &mut resolve);
        if !is_active {
            return if self.is_awaited { filled.map(drop) } else { Ok(()) };
        }
        let origin = "its text with the variables filled in";
        let document = yaml::documents_with_old_booleans(&filled?, origin)?.into_iter().next();
        applied.object = Object::checked(document.unwrap_or_default(), origin)?;
        Ok(())
    }
}

fn has_expression(value: &Value) -> bool {
    let is_in = |text: &str| text.contains('$') && (text.contains("${") || text.contains("$$"));
    match value {
        Value::String(text) => is_in(text),
        Value::Array(items) => items.iter().any(has_expression),
        Value::Object(fields) => fields.iter().any(|(key, field)| is_in(key) || has_expression(field)),
        _ => false,
    }
}
