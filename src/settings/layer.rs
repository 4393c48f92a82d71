//! A set of options as text. The flags, the config file and the earlier choices are each one such layer.

use std::collections::BTreeMap;

use super::choices::Switch;
use super::field::{Raw, ValueKind};
use super::{OptionId, Options};
use crate::error::{ErrorKind, Result};
use crate::text::text;
use crate::values::without_secrets;

/// The options that a caller has chosen. Each value is checked when it is set.
///
/// An option that is not set keeps the choice of earlier runs. One that is set to empty text goes back to its default.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Settings(BTreeMap<OptionId, Vec<Raw>>);

/// Leaves out secrets and the content of files.
impl std::fmt::Debug for Settings {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_list().entries(self.as_flags()).finish()
    }
}

impl Settings {
    /// Sets an option to one value, written as on the command line.
    pub fn set(&mut self, option: OptionId, value: impl ToString) -> Result<&mut Self> {
        self.set_list(option, [value])
    }

    /// Sets an option to a list of values. An empty list undoes the earlier choice.
    pub fn set_list(&mut self, option: OptionId, values: impl IntoIterator<Item = impl ToString>) -> Result<&mut Self> {
        self.set_raw(option, values.into_iter().map(|value| Raw::Text(value.to_string())).collect())
    }

    /// Gives an option of the kind [`ValueKind::File`] the text of its files, in place of their paths.
    pub fn set_content(
        &mut self,
        option: OptionId,
        texts: impl IntoIterator<Item = impl ToString>,
    ) -> Result<&mut Self> {
        self.set_raw(option, texts.into_iter().map(|text| Raw::Content(text.to_string())).collect())
    }

    pub(super) fn set_raw(&mut self, option: OptionId, values: Vec<Raw>) -> Result<&mut Self> {
        let values = or_empty_text(values);
        read_into(&mut Options::default(), option, &values)?;
        self.0.insert(option, values);
        Ok(self)
    }

    /// Sets a value that comes from a validated type, and so needs no check.
    pub(crate) fn put(&mut self, option: OptionId, value: impl ToString) {
        self.put_all(option, [value]);
    }

    pub(crate) fn put_all(&mut self, option: OptionId, values: impl IntoIterator<Item = impl ToString>) {
        self.0.insert(option, or_empty_text(values.into_iter().map(|value| Raw::Text(value.to_string())).collect()));
    }

    /// Unsets an option.
    pub fn remove(&mut self, option: OptionId) {
        self.0.remove(&option);
    }

    /// Whether the option is set, if only to empty text.
    pub fn has(&self, option: OptionId) -> bool {
        self.0.contains_key(&option)
    }

    /// The option's values as text, without empty ones and without the content of files.
    pub fn values(&self, option: OptionId) -> impl Iterator<Item = &str> {
        self.texts(option).filter(|text| !text.is_empty())
    }

    fn texts(&self, option: OptionId) -> impl Iterator<Item = &str> {
        self.0.get(&option).into_iter().flatten().filter_map(|value| match value {
            Raw::Text(text) => Some(text.as_str()),
            Raw::Content(_) => None,
        })
    }

    /// Whether the option is set to something other than empty text.
    pub(crate) fn has_value(&self, option: OptionId) -> bool {
        self.0.get(&option).into_iter().flatten().any(|value| *value != Raw::Text(String::new()))
    }

    /// Whether a switch is set to true.
    pub fn is_on(&self, option: OptionId) -> bool {
        self.values(option).any(|value| value.parse() == Ok(Switch(true)))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The options that are set, in the order of the help.
    pub(crate) fn ids(&self) -> impl Iterator<Item = OptionId> {
        self.0.keys().copied()
    }

    pub(crate) fn only(&self, is_wanted: impl Fn(OptionId) -> bool) -> Self {
        Self(self.0.iter().filter(|(id, _)| is_wanted(**id)).map(|(id, values)| (*id, values.clone())).collect())
    }

    /// Just the options that say something other than `defaults` does.
    pub(crate) fn differing_from(&self, defaults: &Self) -> Self {
        self.only(|id| defaults.0.get(&id) != self.0.get(&id))
    }

    /// The option, its old text and its new text, for each option that `after` sets differently.
    pub(crate) fn changes_to(&self, after: &Self) -> Vec<(OptionId, String, String)> {
        let text = |settings: &Self, id| settings.values(id).collect::<Vec<_>>().join(",");
        after
            .over(self)
            .ids()
            .map(|id| (id, text(self, id), text(after, id)))
            .filter(|(_, old, new)| old != new)
            .collect()
    }

    /// These options, and for the rest what `lower` says.
    #[must_use]
    pub fn over(&self, lower: &Self) -> Self {
        let mut merged = lower.clone();
        merged.0.extend(self.0.clone());
        merged
    }

    /// These lists, each after the items that `first` has for the same option.
    pub(super) fn after(mut self, first: &Self) -> Self {
        for (id, items) in &mut self.0 {
            items.splice(..0, first.0.get(id).into_iter().flatten().cloned());
            items.retain(|item| *item != Raw::Text(String::new()));
            *items = or_empty_text(std::mem::take(items));
        }
        self
    }

    /// Names the items of a list that `other` lacks. An item `NAME=VALUE` counts by its name.
    pub(super) fn items_missing_from(&self, other: &Self, option: OptionId) -> Vec<String> {
        let names = |settings: &Self| -> Vec<Raw> {
            let name = |item: &Raw| match item {
                Raw::Text(text) => Raw::Text(text.split('=').next().unwrap_or_default().to_owned()),
                content => content.clone(),
            };
            settings.0.get(&option).into_iter().flatten().map(name).collect()
        };
        let present = names(other);
        let missing = names(self).into_iter().filter(|item| !present.contains(item));
        let shown = missing.map(|item| if let Raw::Text(name) = item { name } else { "an inline item".to_owned() });
        shown.filter(|name| !name.is_empty()).collect()
    }

    /// Rewrites every value that is text.
    pub(super) fn map_texts(mut self, rewrite: impl Fn(OptionId, &str) -> String) -> Self {
        for (id, values) in &mut self.0 {
            for value in values {
                if let Raw::Text(text) = value {
                    *text = rewrite(*id, text);
                }
            }
        }
        self
    }

    pub(crate) fn options(&self) -> Result<Options> {
        let mut options = Options::default();
        self.0.iter().try_for_each(|(id, values)| read_into(&mut options, *id, values))?;
        Ok(options)
    }

    /// The flags that say the same, in the order of the help, without secrets.
    pub fn as_flags(&self) -> Vec<String> {
        let mut flags = Vec::new();
        for id in self.ids().filter(|id| id.spec().kind != ValueKind::Secret) {
            let values: Vec<String> = self.texts(id).map(without_secrets).collect();
            if id.spec().kind == ValueKind::Switch && values == ["true"] {
                flags.push(format!("--{id}"));
            } else if id.spec().splits_at_commas {
                flags.push(format!("--{id}={}", values.join(",")));
            } else {
                flags.extend(values.iter().map(|value| format!("--{id}={value}")));
            }
        }
        flags
    }
}

fn or_empty_text(values: Vec<Raw>) -> Vec<Raw> {
    if values.is_empty() { vec![Raw::Text(String::new())] } else { values }
}

fn read_into(options: &mut Options, id: OptionId, values: &[Raw]) -> Result<()> {
    let result = match (id.spec().default, values) {
        (Some(default), [Raw::Text(text)]) if text.is_empty() => options.read(id, &[Raw::Text(default.to_owned())]),
        _ => options.read(id, values),
    };
    // The value is not repeated, since a URL or a misplaced word may be a secret.
    result.map_err(|error| error.within(text!("invalid value for {id}"; id => id)).with_kind(ErrorKind::Usage))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::{chosen, is_on, listed};

    #[test]
    fn an_upper_layer_replaces_and_undoes() {
        let (mut lower, mut upper) = (Settings::default(), Settings::default());
        lower.put_all(OptionId::TolerationKeys, ["a", "b"]);
        lower.put(OptionId::Multitenant, true);
        lower.put(OptionId::Size, "large");
        lower.put(OptionId::NetworkPolicy, false);
        for undone in [OptionId::TolerationKeys, OptionId::Size, OptionId::NetworkPolicy] {
            upper.set(undone, "").unwrap();
        }
        let options = upper.over(&lower).options().unwrap();
        assert_eq!(listed(&options.components.toleration_keys).count(), 0);
        assert_eq!(chosen(&options.customisation.size), None);
        assert!(is_on(options.customisation.multitenant) && is_on(options.components.network_policy));
    }

    #[test]
    fn a_bad_value_is_refused_when_it_is_set() {
        let mut settings = Settings::default();
        for (option, value) in [(OptionId::Interval, "5"), (OptionId::DryRun, ""), (OptionId::Size, "huge")] {
            let error = settings.set(option, value).unwrap_err();
            assert!(error.kind == ErrorKind::Usage && error.message.contains(option.spec().name), "{error}");
        }
        assert!(settings.set_content(OptionId::Owner, ["text"]).is_err() && settings.is_empty());
    }

    #[test]
    fn flags_are_printed_without_secrets() {
        let mut settings = Settings::default();
        for secret in OptionId::all().filter(|id| id.spec().kind == ValueKind::Secret) {
            settings.put(secret, "hunter2");
        }
        settings.set_content(OptionId::PrivateKeyFile, ["hunter2"]).unwrap();
        settings.put(OptionId::Url, "https://me:a,hunter2@example.com/a/b?token=a,hunter2");
        settings.put(OptionId::ReadWriteKey, true);
        settings.put_all(OptionId::ComponentsExtra, ["a", "b"]);
        assert_eq!(
            settings.as_flags(),
            ["--url=https://example.com/a/b", "--read-write-key", "--components-extra=a,b"]
        );
    }
}
