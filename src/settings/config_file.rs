//! The config file: long flag names as keys, and `clusters:` for a fleet.

use std::collections::BTreeSet;

use std::path::Path;

use serde_json::{Value, json};

use super::field::Raw;
use super::{Command, FeatureGate, OptionId, Settings, ValueKind};
use crate::error::{Error, ErrorKind, Result};
use crate::files::read_text;
use crate::text::text;
use crate::yaml::{self, Outline};

pub const API_VERSION: &str = "bowline/v1";
/// Other names for two list options, whose items may then be mappings.
pub const FEATURE_GATES: &str = "feature-gates";
pub const PATCHES: &str = "patches";
const CLUSTERS: &str = "clusters";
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
    parse_document(text, origin, folder).map_err(|error| error.with_kind(ErrorKind::Usage))
}

fn parse_document(text: &str, origin: &str, folder: &Path) -> Result<ConfigFile> {
    // Values are read as they are spelled, so that a branch `1.10` or a cluster `no` stays that.
    let spelled = yaml::only(yaml::documents_as_text(text, origin)?, origin)?;
    let typed = yaml::only(yaml::documents(text, origin)?, origin)?;
    let outline = yaml::outline(text, origin)?;
    let top = Mapping { path: Vec::new(), spelled: &spelled, typed: &typed, outline: &outline, origin };
    let shared = top.settings(&["apiVersion", CLUSTERS], None, folder)?;
    if spelled["apiVersion"] != API_VERSION {
        return Err(Error::usage(format!("{origin} is not a config file of this version"))
            .hint(format!("start it with `apiVersion: {API_VERSION}`")));
    }
    let count = match spelled.get(CLUSTERS) {
        None => 0,
        Some(Value::Array(entries)) if !entries.is_empty() => entries.len(),
        Some(_) => {
            return Err(Error::usage(format!("{}: `clusters` is empty, or is not a list", top.place(&[CLUSTERS])))
                .hint("start each cluster's entry with `- name:`, or remove the key"));
        }
    };
    let (mut clusters, mut names) = (Vec::new(), BTreeSet::new());
    for cluster in (0..count).map(|index| top.cluster(index)) {
        let settings = cluster.settings(&[CLUSTERS], Some(&shared), folder)?;
        let invalid = |cause: &str| Error::usage(format!("{}: {cause}", cluster.place(&[])));
        if settings.values(OptionId::Name).count() != 1 || cluster.spelled.get(CLUSTERS).is_some() {
            return Err(invalid("each entry of `clusters` needs one `name`, and has no `clusters` of its own"));
        }
        if !names.insert(settings.values(OptionId::Name).collect::<String>()) {
            return Err(invalid("an earlier entry of `clusters` has this name").hint("give each cluster its own"));
        }
        clusters.push(settings);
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

/// The top level of the file, or one entry of `clusters`.
struct Mapping<'a> {
    path: Vec<String>,
    spelled: &'a Value,
    /// The same with numbers and booleans, which an inline patch keeps.
    typed: &'a Value,
    outline: &'a Outline,
    origin: &'a str,
}

impl Mapping<'_> {
    fn cluster(&self, index: usize) -> Self {
        let (spelled, typed) = (&self.spelled[CLUSTERS][index], &self.typed[CLUSTERS][index]);
        Self { path: vec![CLUSTERS.to_owned(), index.to_string()], spelled, typed, ..*self }
    }

    fn line(&self, below: &[&str]) -> usize {
        self.outline.line(&self.path.iter().cloned().chain(below.iter().map(ToString::to_string)).collect::<Vec<_>>())
    }

    fn place(&self, below: &[&str]) -> String {
        format!("{}:{}", self.origin, self.line(below))
    }

    /// The options of all keys but `others`, and those that start with `x-`, which only hold anchors.
    /// A key that ends in `+` adds to the list in `shared`.
    fn settings(&self, others: &[&str], shared: Option<&Settings>, folder: &Path) -> Result<Settings> {
        let Some(fields) = self.spelled.as_object() else {
            return Err(Error::usage(format!("{}: expected option names with their values", self.place(&[]))));
        };
        let mut keys: Vec<&str> = fields.keys().map(String::as_str).collect();
        keys.retain(|key| !key.starts_with("x-") && !others.contains(key));
        keys.sort_by_cached_key(|key| self.line(&[key]));
        let (mut settings, mut extended) = (Settings::default(), BTreeSet::new());
        for key in keys {
            let located = |error: Error| error.within(self.place(&[key]));
            let id = self.add(key, &mut settings).map_err(located)?;
            if key.ends_with('+') {
                if shared.is_none() || !id.spec().is_list || id == OptionId::Name {
                    return Err(located(Error::usage(format!("`{key}` has no shared list to add to")))
                        .hint("only a list in an entry of `clusters` takes a `+`"));
                }
                extended.insert(id);
            }
        }
        let settings = settings.relative_to(folder);
        Ok(match shared {
            Some(shared) => settings.only(|id| extended.contains(&id)).after(shared).over(&settings),
            None => settings,
        })
    }

    fn add(&self, key: &str, settings: &mut Settings) -> Result<OptionId> {
        let name = key.strip_suffix('+').unwrap_or(key);
        let id = match name {
            FEATURE_GATES => OptionId::FeatureGate,
            PATCHES => OptionId::Patch,
            _ => keys().find(|id| id.spec().name == name).ok_or_else(|| unknown_key(key))?,
        };
        if settings.has(id) {
            let other = match id {
                OptionId::Patch if key == name => PATCHES.to_owned(),
                OptionId::FeatureGate if key == name => FEATURE_GATES.to_owned(),
                _ => format!("{name}+"),
            };
            return Err(
                Error::usage(format!("both `{id}` and `{other}` are set")).hint("list all items under one of them")
            );
        }
        let values = match &if id == OptionId::Patch { self.typed } else { self.spelled }[key] {
            // A template may have left it blank. The default of a path, a context or a host is some other place.
            Value::Null if !id.spec().is_list => {
                return Err(Error::usage(format!("`{key}` has no value"))
                    .hint("give it one or remove the key; `\"\"` undoes an earlier choice"));
            }
            Value::Array(items) => items.iter().map(|item| raw_value(item, id)).collect::<Result<_>>()?,
            Value::Object(variables) if id == OptionId::Var => variables.iter().map(variable).collect::<Result<_>>()?,
            Value::String(text) if id.spec().splits_at_commas => {
                text.split(',').map(|part| Raw::Text(part.into())).collect()
            }
            single => vec![raw_value(single, id)?],
        };
        let as_key = |error: Error| error.spelled(|mention| format!("`{}`", mention.option));
        settings.set_raw(id, values).map_err(as_key)?;
        Ok(id)
    }
}

fn variable((name, value): (&String, &Value)) -> Result<Raw> {
    match value {
        Value::String(value) if !name.contains('=') => Ok(Raw::Text(format!("{name}={value}"))),
        _ => Err(Error::usage(format!(
            "the variable `{}` needs a plain name, and text as its value",
            name.escape_debug()
        ))
        .hint("write `\"\"` for an empty value, and quote one that starts with `[` or `{`")),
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
    let known = keys().map(|id| id.spec().name).chain(["apiVersion", CLUSTERS, FEATURE_GATES, PATCHES]);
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
    fn what_would_be_misread_is_refused_at_its_line() {
        for (body, start) in [
            ("name: eu\npath:\n", "b.yaml:3: `path` has no value"),
            ("clusters:\n- name: eu\n  context: ~\n", "b.yaml:4: `context` has no value"),
            ("name: !env NAME\n", "b.yaml, line 2: a tag"),
            ("patches: !include [a.yaml]\n", "b.yaml, line 2: a tag"),
            ("feature-gate: [helm-controller:A=true]\nfeature-gates: []\n", "b.yaml:3: both `feature-gate` and"),
            ("x-a: &a {patch: [a.yaml]}\npatches: [b.yaml]\n<<: *a\n", "b.yaml:4: both `patch` and `patches`"),
            ("clusters:\n", "b.yaml:2: `clusters` is empty"),
            ("clusters: [eu]\n", "b.yaml:2: expected option names"),
        ] {
            let message = parsed(body).err().unwrap().message;
            assert!(message.starts_with(start), "{message}");
        }
    }

    #[test]
    fn any_yaml_within_the_limits_is_read() {
        let anchors: String = (0..20_000).map(|n| format!("- &a{n} {{<<: {{a: .inf}}}}\n")).collect();
        let body = format!(
            "x-many:\n{anchors}x-odd: [.nan, 1e999, 99999999999999999999999]\nowner: !!str 1\ntoleration-keys:\n"
        );
        assert_eq!(parsed(&body).unwrap().shared.as_flags(), ["--owner=1", "--toleration-keys="]);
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
