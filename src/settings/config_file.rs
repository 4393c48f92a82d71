//! The config file: long flag names as keys, and `clusters:` for a fleet.

use std::fmt;
use std::path::Path;

use clap::{Arg, ValueHint};
use serde::de::{self, Deserialize, Deserializer, MapAccess};
use serde_json::{Value, json};
use serde_saphyr::Spanned;

use super::{Extra, FeatureGate, Given, Source, options, read_text};
use crate::error::{Error, Result};
use crate::yaml;

pub const API_VERSION: &str = "bowline/v1";
pub const FEATURE_GATES: &str = "feature-gates";
const MAX_BYTES: usize = 1 << 20;

pub struct ConfigFile {
    pub shared: Given,
    /// The entries of `clusters:`, each with a name.
    pub clusters: Vec<Given>,
}

/// The options that a config file may set.
pub fn keys() -> impl Iterator<Item = &'static Arg> {
    options::of_bootstrap().filter(|option| !options::is_secret(option) && options::name_of(option) != "config")
}

pub fn read(path: &Path) -> Result<ConfigFile> {
    let text = read_text(path, "--config", MAX_BYTES)?;
    parse(&text, &path.display().to_string(), path.parent().unwrap_or(path))
}

/// Reads a config file's text; the paths in it are relative to `folder`.
pub fn parse(text: &str, origin: &str, folder: &Path) -> Result<ConfigFile> {
    let as_usage = |error| Error { is_usage: true, ..error };
    let mut top: Mapping = yaml::from_str(text, origin).map_err(as_usage)?;
    // Values are read as they are spelled, so that a branch `1.10` or a cluster `no` stays that.
    top.fill(&yaml::documents_as_text(text, origin).map_err(as_usage)?.pop().unwrap_or_default());
    let version = top.entries.iter().position(|entry| entry.key == "apiVersion").map(|at| top.entries.remove(at));
    let is_current = version.is_some_and(|entry| entry.value == API_VERSION);
    let shared = top.to_given(origin, folder)?;
    if !is_current {
        return Err(Error::usage(format!("{origin} is not a config file of this version"))
            .hint(format!("start it with `apiVersion: {API_VERSION}`")));
    }
    let mut clusters: Vec<Given> = Vec::new();
    for cluster in top.clusters.iter().flatten() {
        let given = cluster.value.to_given(origin, folder)?;
        let invalid = |cause: &str| Error::usage(format!("{origin}:{}: {cause}", cluster.referenced.line()));
        if given.values("name").count() != 1 || cluster.value.clusters.is_some() {
            return Err(invalid("each entry of `clusters` needs one `name`, and has no `clusters` of its own"));
        }
        if clusters.iter().any(|other| other.values("name").eq(given.values("name"))) {
            return Err(invalid("an earlier entry of `clusters` has this name").hint("give each cluster its own"));
        }
        clusters.push(given);
    }
    if top.clusters.is_some() && clusters.is_empty() {
        return Err(Error::usage(format!("{origin}: `clusters` is empty")).hint("add an entry or remove the key"));
    }
    Ok(ConfigFile { shared, clusters })
}

/// Writes options as a config file, in the order of the help.
pub fn print(given: &Given) -> String {
    let mut text = format!("apiVersion: {API_VERSION}\n");
    for option in keys().filter(|option| given.has(options::name_of(option))) {
        let name = options::name_of(option);
        let mut values = given.values(name);
        let entry = if name == "feature-gate" {
            let gates = values.filter_map(|gate| gate.parse::<FeatureGate>().ok());
            let gates = gates
                .map(|gate| json!({"controller": &*gate.controller, "name": gate.name, "enabled": gate.is_enabled}));
            json!({FEATURE_GATES: gates.collect::<Value>()})
        } else if options::is_switch(option) {
            json!({name: given.is_on(name)})
        } else if options::is_list(option) && name != "name" {
            json!({name: values.collect::<Value>()})
        } else {
            json!({name: values.next().unwrap_or_default()})
        };
        text += &yaml::emit(&entry);
    }
    text
}

struct Entry {
    key: String,
    line: u64,
    value: Value,
}

/// A mapping that remembers the line of each key.
#[derive(Default)]
struct Mapping {
    entries: Vec<Entry>,
    clusters: Option<Vec<Spanned<Mapping>>>,
}

impl<'de> Deserialize<'de> for Mapping {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> de::Visitor<'de> for Mapping {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("option names with their values")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<Spanned<String>>()? {
            if key.value == "clusters" {
                self.clusters = Some(map.next_value()?);
            } else {
                map.next_value::<de::IgnoredAny>()?;
                self.entries.push(Entry { line: key.referenced.line(), key: key.value, value: Value::Null });
            }
        }
        Ok(self)
    }
}

impl Mapping {
    fn fill(&mut self, values: &Value) {
        self.entries.iter_mut().for_each(|entry| entry.value = values[&entry.key].clone());
        for (index, cluster) in self.clusters.iter_mut().flatten().enumerate() {
            cluster.value.fill(&values["clusters"][index]);
        }
    }

    fn to_given(&self, origin: &str, folder: &Path) -> Result<Given> {
        // Keys that start with `x-` only hold anchors.
        let mut entries = self.entries.iter().filter(|entry| !entry.key.starts_with("x-"));
        entries.try_fold(Given::default(), |given, entry| {
            let one = entry.to_given(folder).map_err(|error| error.within(format_args!("{origin}:{}", entry.line)))?;
            Ok(one.over(&given))
        })
    }
}

impl Entry {
    fn to_given(&self, folder: &Path) -> Result<Given> {
        let name = if self.key == FEATURE_GATES { "feature-gate" } else { &self.key };
        let option = keys().find(|option| options::name_of(option) == name).ok_or_else(|| unknown_key(name))?;
        let texts: Vec<String> = match (&self.value, option.get_value_delimiter()) {
            (Value::Array(items), _) => items.iter().map(|item| text_of(item, name)).collect::<Result<_>>()?,
            (Value::String(text), Some(delimiter)) => text.split(delimiter).map(str::to_owned).collect(),
            (single, _) => vec![text_of(single, name)?],
        };
        let mut given = Given::default();
        given.set_all(name, texts.into_iter().map(|text| resolve_path(option, text, folder)));
        given.parse()?;
        Ok(given)
    }
}

fn text_of(item: &Value, name: &str) -> Result<String> {
    match item {
        Value::Null => Ok(String::new()),
        Value::String(text) => Ok(text.clone()),
        _ if name == "feature-gate" => match (&item["controller"], &item["name"], &item["enabled"]) {
            (Value::String(controller), Value::String(gate), Value::String(is_enabled))
                if item.as_object().is_some_and(|fields| fields.len() == 3) =>
            {
                Ok(format!("{controller}:{gate}={is_enabled}"))
            }
            _ => Err(Error::usage("each feature gate has exactly `controller`, `name` and `enabled` (true or false)")),
        },
        _ => {
            Err(Error::usage(format!("`{name}` takes text, as on the command line"))
                .hint("quote a value that holds `: `"))
        }
    }
}

fn resolve_path(option: &Arg, text: String, folder: &Path) -> String {
    let beside_file = |path: &Path| folder.join(path).display().to_string();
    match option.get_value_hint() {
        _ if text.is_empty() => text,
        ValueHint::FilePath | ValueHint::AnyPath => beside_file(text.as_ref()),
        // A bare name that is no file here is looked up on PATH, as in a shell.
        ValueHint::ExecutablePath if folder.join(&text).is_file() => {
            Path::new(".").join(folder).join(text).display().to_string()
        }
        ValueHint::ExecutablePath if text.contains(std::path::is_separator) => beside_file(text.as_ref()),
        _ if options::name_of(option) == "components-extra" => match text.parse() {
            Ok(Extra { name, source: Some(Source::Path(path)) }) => format!("{name}={}", beside_file(&path)),
            _ => text,
        },
        _ => text,
    }
}

fn unknown_key(key: &str) -> Error {
    if options::find(key).is_some_and(options::is_secret) {
        return Error::usage(format!("`{key}` is a secret, and a config file holds none"))
            .hint(format!("pass it as `--{key}`; a host's token goes in its variable, such as `GITHUB_TOKEN`"));
    }
    let known = keys().map(options::name_of).chain(["apiVersion", "clusters", FEATURE_GATES]);
    let nearest = known.min_by_key(|known| strsim::damerau_levenshtein(known, key)).unwrap_or_default();
    Error::usage(format!("unknown key `{}`", key.escape_debug())).hint(format!("the nearest valid key is `{nearest}`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(body: &str) -> Result<ConfigFile> {
        parse(&format!("apiVersion: bowline/v1\n{body}"), "b.yaml", Path::new("conf"))
    }

    #[test]
    fn a_mistake_is_located_even_in_a_fleet() {
        let error = parsed("owner: a\nclusters:\n- name: eu\n  sync-perod: 5m\n").err().unwrap();
        assert_eq!(error.message, "b.yaml:5: unknown key `sync-perod`");
        assert!(error.hints[0].contains("`sync-period`"));
        let error = parsed("interval: 5\n").err().unwrap();
        assert!(error.message.starts_with("b.yaml:2: invalid value for `interval`") && error.message.contains("5m"));
    }

    #[test]
    fn values_keep_their_spelling() {
        let flags = parsed("branch: 1.10\nname: no\nowner: 010\nread-write-key: yes\n").unwrap().shared.as_flags();
        assert_eq!(flags, ["--owner=010", "--branch=1.10", "--name=no", "--read-write-key=yes"]);
    }

    #[test]
    fn secrets_are_refused_without_being_echoed() {
        let error = parsed("password: hunter2\n").err().unwrap().to_string();
        assert!(error.contains("secret") && !error.contains("hunter2"));
    }

    #[test]
    fn paths_are_relative_to_the_file() {
        let body = "patch: [a.yaml]\ncomponents-extra: [arc=arc.yaml, source-watcher]\npost-renderer: yq\npath: p\n";
        let beside = |name: &str| Path::new("conf").join(name).display().to_string();
        let expected = [
            "--path=p".to_owned(),
            format!("--components-extra=arc={},source-watcher", beside("arc.yaml")),
            format!("--patch={}", beside("a.yaml")),
            "--post-renderer=yq".to_owned(),
        ];
        assert_eq!(parsed(body).unwrap().shared.as_flags(), expected);
    }

    #[test]
    fn what_is_printed_reads_back() {
        let pieces = ["a", ": ", "#", "'", "\"", "\n", "- ", "true", "1", "{", "é", " "];
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..100 {
            let text: String = (0..random.usize(1..6)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let mut given = Given::default();
            given.set("commit-message", &text);
            given.set("multitenant", random.bool());
            given.set_all("controller-arg", [format!("helm-controller:--a={text}")]);
            given.set("feature-gate", format!("helm-controller:OOMWatch={}", random.bool()));
            assert_eq!(parse(&print(&given), "b", Path::new("")).unwrap().shared.as_flags(), given.as_flags());
        }
    }
}
