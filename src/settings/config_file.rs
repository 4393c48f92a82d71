//! The config file: long flag names as keys, and `clusters:` for a fleet.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use serde::de::{self, Deserialize, Deserializer, MapAccess};
use serde_json::{Value, json};
use serde_saphyr::Spanned;

use super::field::Raw;
use super::{Command, FeatureGate, OptionId, Settings, ValueKind};
use crate::error::{Error, ErrorKind, Result};
use crate::files::read_text;
use crate::text::text;
use crate::yaml;

pub const API_VERSION: &str = "bowline/v1";
/// Other names for two list options, whose items may then be mappings.
pub const FEATURE_GATES: &str = "feature-gates";
pub const PATCHES: &str = "patches";
const MAX_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct ConfigFile {
    pub shared: Settings,
    /// The entries of `clusters:`, each with a name.
    pub clusters: Vec<Settings>,
}

/// The options that a config file may set.
pub fn keys() -> impl Iterator<Item = OptionId> {
    let is_key =
        |id: &OptionId| id.spec().commands.contains(&Command::Bootstrap) && id.spec().kind != ValueKind::Secret;
    OptionId::all().filter(is_key).filter(|id| *id != OptionId::Config)
}

pub fn read(path: &Path) -> Result<ConfigFile> {
    let text = read_text(path, OptionId::Config, MAX_BYTES)?;
    parse(&text, &path.display().to_string(), path.parent().unwrap_or(path))
}

/// Reads a config file's text; the paths in it are relative to `folder`.
pub fn parse(text: &str, origin: &str, folder: &Path) -> Result<ConfigFile> {
    let as_usage = |error: Error| error.with_kind(ErrorKind::Usage);
    let mut top: Mapping = yaml::from_str(text, origin).map_err(as_usage)?;
    // Values are read as they are spelled, so that a branch `1.10` or a cluster `no` stays that.
    let spelled = yaml::documents_as_text(text, origin).map_err(as_usage)?.pop().unwrap_or_default();
    top.fill(&spelled, &yaml::documents(text, origin).map_err(as_usage)?.pop().unwrap_or_default());
    let version = top.entries.iter().position(|entry| entry.key == "apiVersion").map(|at| top.entries.remove(at));
    let is_current = version.is_some_and(|entry| entry.value == API_VERSION);
    let shared = top.to_settings(origin, folder)?;
    if !is_current {
        return Err(Error::usage(format!("{origin} is not a config file of this version"))
            .hint(format!("start it with `apiVersion: {API_VERSION}`")));
    }
    let (mut clusters, mut names) = (Vec::new(), BTreeSet::new());
    for cluster in top.clusters.iter().flatten() {
        let settings = cluster.value.to_settings(origin, folder)?;
        let invalid = |cause: &str| Error::usage(format!("{origin}:{}: {cause}", cluster.referenced.line()));
        if settings.values(OptionId::Name).count() != 1 || cluster.value.clusters.is_some() {
            return Err(invalid("each entry of `clusters` needs one `name`, and has no `clusters` of its own"));
        }
        if !names.insert(settings.values(OptionId::Name).collect::<String>()) {
            return Err(invalid("an earlier entry of `clusters` has this name").hint("give each cluster its own"));
        }
        clusters.push(settings);
    }
    if top.clusters.is_some() && clusters.is_empty() {
        return Err(Error::usage(format!("{origin}: `clusters` is empty")).hint("add an entry or remove the key"));
    }
    Ok(ConfigFile { shared, clusters })
}

/// Writes options as a config file, in the order of the help.
pub fn print(settings: &Settings) -> String {
    let mut text = format!("apiVersion: {API_VERSION}\n");
    for id in keys().filter(|id| settings.has(*id)) {
        let (name, mut values) = (id.spec().name, settings.values(id));
        let entry = if id == OptionId::FeatureGate {
            let gates = values.filter_map(|gate| gate.parse::<FeatureGate>().ok());
            let gates = gates
                .map(|gate| json!({"controller": &*gate.controller, "name": gate.name, "enabled": gate.is_enabled}));
            json!({FEATURE_GATES: gates.collect::<Value>()})
        } else if id.spec().kind == ValueKind::Switch {
            json!({name: settings.is_on(id)})
        } else if id.spec().is_list && id != OptionId::Name {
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
    /// An inline patch keeps its numbers and booleans; everything else is taken as it is spelled.
    fn fill(&mut self, spelled: &Value, typed: &Value) {
        for entry in &mut self.entries {
            entry.value = if entry.option() == Some(OptionId::Patch) { typed } else { spelled }[&entry.key].clone();
        }
        for (index, cluster) in self.clusters.iter_mut().flatten().enumerate() {
            cluster.value.fill(&spelled["clusters"][index], &typed["clusters"][index]);
        }
    }

    fn to_settings(&self, origin: &str, folder: &Path) -> Result<Settings> {
        let mut settings = Settings::default();
        // Keys that start with `x-` only hold anchors.
        for entry in self.entries.iter().filter(|entry| !entry.key.starts_with("x-")) {
            entry.add_to(&mut settings).map_err(|error| error.within(format_args!("{origin}:{}", entry.line)))?;
        }
        Ok(settings.relative_to(folder))
    }
}

impl Entry {
    fn option(&self) -> Option<OptionId> {
        match self.key.as_str() {
            FEATURE_GATES => Some(OptionId::FeatureGate),
            PATCHES => Some(OptionId::Patch),
            name => keys().find(|id| id.spec().name == name),
        }
    }

    fn add_to(&self, settings: &mut Settings) -> Result<()> {
        let id = self.option().ok_or_else(|| unknown_key(&self.key))?;
        if id == OptionId::Patch && settings.has(id) {
            return Err(
                Error::usage("both `patch` and `patches` are set").hint("list files and inline patches under one")
            );
        }
        let values = match &self.value {
            Value::Array(items) => items.iter().map(|item| raw_value(item, id)).collect::<Result<_>>()?,
            Value::String(text) if id.spec().splits_at_commas => {
                text.split(',').map(|part| Raw::Text(part.into())).collect()
            }
            single => vec![raw_value(single, id)?],
        };
        let as_key = |error: Error| error.spelled(|mention| format!("`{}`", mention.option));
        settings.set_raw(id, values).map(drop).map_err(as_key)
    }
}

fn raw_value(item: &Value, id: OptionId) -> Result<Raw> {
    let takes_inline_text = matches!(id, OptionId::Patch | OptionId::KustomizationOverride);
    match item {
        Value::Null => Ok(Raw::Text(String::new())),
        Value::String(text) if takes_inline_text && text.contains('\n') => Ok(Raw::Content(text.clone())),
        Value::String(text) => Ok(Raw::Text(text.clone())),
        Value::Object(fields) if id == OptionId::Patch && fields.contains_key("path") => {
            Err(Error::usage("an inline patch cannot name a `path`")
                .hint("list the file by itself, with its `target` inside"))
        }
        Value::Object(_) if id == OptionId::Patch => Ok(Raw::Content(yaml::emit(item))),
        _ if id == OptionId::FeatureGate => match (&item["controller"], &item["name"], &item["enabled"]) {
            (Value::String(controller), Value::String(gate), Value::String(is_enabled))
                if item.as_object().is_some_and(|fields| fields.len() == 3) =>
            {
                Ok(Raw::Text(format!("{controller}:{gate}={is_enabled}")))
            }
            _ => Err(Error::usage("each feature gate has exactly `controller`, `name` and `enabled` (true or false)")),
        },
        _ => {
            Err(Error::usage(format!("`{id}` takes text, as on the command line"))
                .hint("quote a value that holds `: `"))
        }
    }
}

fn unknown_key(key: &str) -> Error {
    if let Some(secret) = OptionId::named(key).filter(|id| id.spec().kind == ValueKind::Secret) {
        return Error::usage(format!("`{key}` is a secret, and a config file holds none")).hint(
            text!("pass it as {flag}; a host's token goes in its variable, such as `GITHUB_TOKEN`"; flag => secret),
        );
    }
    let known = keys().map(|id| id.spec().name).chain(["apiVersion", "clusters", FEATURE_GATES, PATCHES]);
    let nearest = known.min_by_key(|known| strsim::damerau_levenshtein(known, key)).unwrap_or_default();
    Error::usage(format!("unknown key `{}`", key.escape_debug())).hint(format!("the nearest valid key is `{nearest}`"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::FileInput;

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
            let mut settings = Settings::default();
            settings.put(OptionId::CommitMessage, &text);
            settings.put(OptionId::Multitenant, random.bool());
            settings.put_all(OptionId::ControllerArg, [format!("helm-controller:--a={text}")]);
            settings.put(OptionId::FeatureGate, format!("helm-controller:OOMWatch={}", random.bool()));
            assert_eq!(parse(&print(&settings), "b", Path::new("")).unwrap().shared.as_flags(), settings.as_flags());
        }
    }

    #[test]
    fn an_inline_patch_keeps_its_numbers() {
        let body = "patches:\n- a.yaml\n- {kind: Deployment, metadata: {name: b}, spec: {replicas: 2}}\n";
        let options = parsed(body).unwrap().shared.options().unwrap();
        let patches: Vec<_> = crate::settings::listed(&options.customisation.patch).collect();
        assert!(
            matches!(&patches[..], [FileInput::Path(_), FileInput::Content(text)] if text.contains("replicas: 2\n"))
        );
    }
}
