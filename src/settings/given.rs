//! Options as text, by long flag name. Flags, the config file and earlier choices are each one such layer.

use std::collections::BTreeMap;

use clap::error::{ContextKind, ErrorKind};
use clap::{ArgMatches, FromArgMatches};

use super::choices::Switch;
use super::options::{self, Options};
use crate::error::{Error, Result};

/// It holds secrets, so it has no `Debug`; [`Given::as_flags`] leaves them out.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Given(BTreeMap<String, Vec<String>>);

impl Given {
    /// The options that a command line named.
    pub fn from_matches(matches: &ArgMatches) -> Self {
        let named = options::declaration().get_arguments().filter_map(|option| {
            let values = matches.try_get_raw(option.get_id().as_str()).ok()??;
            let values = values.map(|value| value.to_string_lossy().into_owned());
            Some((options::name_of(option).to_owned(), values.collect()))
        });
        Self(named.collect())
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.set_all(name, [value]);
    }

    /// Sets a list; an empty one undoes what lower layers say.
    pub fn set_all(&mut self, name: &str, values: impl IntoIterator<Item = impl ToString>) {
        let values: Vec<String> = values.into_iter().map(|value| value.to_string()).collect();
        self.0.insert(name.to_owned(), if values.is_empty() { vec![String::new()] } else { values });
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The option's values, less empty ones.
    pub fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.get(name).into_iter().flatten().map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.values(name).any(|value| value.parse() == Ok(Switch(true)))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Just the named options.
    pub fn only(&self, names: &[&str]) -> Self {
        let mut kept = self.clone();
        kept.0.retain(|name, _| names.contains(&name.as_str()));
        kept
    }

    /// Just the options that say something other than `defaults` does.
    pub fn differing_from(mut self, defaults: &Self) -> Self {
        self.0.retain(|name, values| defaults.0.get(name) != Some(values));
        self
    }

    /// `name: old → new` for each option that `after` has otherwise.
    pub fn changes_to(&self, after: &Self) -> Vec<String> {
        let text = |given: &Self, name: &str| given.values(name).collect::<Vec<_>>().join(",");
        let change = |name: &String| {
            let (old, new) = (text(self, name), text(after, name));
            let shown = |text: String| if text.is_empty() { "none".to_owned() } else { text };
            (old != new).then(|| format!("{name}: {} → {}", shown(old), shown(new)))
        };
        after.over(self).0.keys().filter_map(change).collect()
    }

    /// These options, and for the rest what `lower` says.
    pub fn over(&self, lower: &Self) -> Self {
        let mut merged = lower.clone();
        merged.0.extend(self.0.clone());
        merged
    }

    pub fn parse(&self) -> Result<Options> {
        let flags =
            self.0.iter().flat_map(|(name, values)| values.iter().map(move |value| format!("--{name}={value}")));
        // Lists are split already, and a value may hold a comma of its own.
        let parser = options::declaration().clone().mut_args(|option| option.value_delimiter(None));
        let matches = parser.try_get_matches_from(flags);
        matches.and_then(|matches| Options::from_arg_matches(&matches)).map_err(|error| refusal(&error))
    }

    /// The flags that say the same, in the order of the help, without secrets.
    pub fn as_flags(&self) -> Vec<String> {
        let mut flags = Vec::new();
        for option in options::declaration().get_arguments().filter(|option| !options::is_secret(option)) {
            let name = options::name_of(option);
            match self.0.get(name).map(Vec::as_slice) {
                None => {}
                Some([value]) if options::is_switch(option) && value == "true" => flags.push(format!("--{name}")),
                Some(values) if option.get_value_delimiter().is_some() => {
                    flags.push(format!("--{name}={}", values.join(",")));
                }
                Some(values) => flags.extend(values.iter().map(|value| format!("--{name}={value}"))),
            }
        }
        // A URL's login or query is as often a token as not.
        let private_parts =
            regex::Regex::new(r"(https?://)(?:[^/@,]*@)?([^?,]*)(?:\?[^,]*)?").expect("the pattern is fixed");
        let is_address = |flag: &str| {
            ["--url=", "--releases-url=", "--components-extra=", "--server="].iter().any(|name| flag.starts_with(name))
        };
        flags
            .into_iter()
            .map(|flag| if is_address(&flag) { private_parts.replace_all(&flag, "$1$2").into_owned() } else { flag })
            .collect()
    }
}

/// Words clap's refusal of a value without its layout, which suits a command line only.
fn refusal(error: &clap::Error) -> Error {
    let context = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    let option = context(ContextKind::InvalidArg);
    let name = option.trim_start_matches('-').split([' ', '[']).next().unwrap_or_default();
    let cause = match (std::error::Error::source(error), error.kind()) {
        (Some(cause), _) => cause.to_string(),
        (None, ErrorKind::InvalidValue) => format!("expected one of: {}", context(ContextKind::ValidValue)),
        (None, _) => "expected a single value".to_owned(),
    };
    Error::usage(format!("invalid value for `{name}`: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::{is_on, listed};

    #[test]
    fn an_upper_layer_replaces_and_undoes() {
        let (mut lower, mut upper) = (Given::default(), Given::default());
        lower.set_all("toleration-keys", ["a", "b"]);
        lower.set("multitenant", true);
        lower.set("size", "large");
        upper.set_all("toleration-keys", [""; 0]);
        upper.set("size", "");
        let options = upper.over(&lower).parse().unwrap();
        assert_eq!(listed(&options.components.toleration_keys).count(), 0);
        assert_eq!(options.customisation.size, Some(crate::settings::Size::Stock));
        assert!(is_on(options.customisation.multitenant));
    }

    #[test]
    fn flags_are_printed_without_secrets() {
        let mut given = Given::default();
        for name in ["password", "token", "registry-creds", "gpg-passphrase", "ssh-signing-password"] {
            given.set(name, "hunter2");
        }
        given.set("url", "https://hunter2@example.com/a/b?token=hunter2");
        given.set("read-write-key", true);
        given.set_all("components-extra", ["a", "b"]);
        assert_eq!(given.as_flags(), ["--url=https://example.com/a/b", "--read-write-key", "--components-extra=a,b"]);
    }
}
