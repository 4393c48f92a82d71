//! `configMapGenerator` and `secretGenerator`, and the hash that ends the names they make.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::kustomization::{Kustomization, Pairs};
use super::loader::Loader;
use super::resource::{Resource, as_text};
use super::resources::Resources;
use crate::error::{Error, Result};
use crate::object::Object;

/// Kustomize breaks base64 into lines of this length.
const BASE64_WIDTH: usize = 70;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    name: String,
    namespace: String,
    behavior: String,
    literals: Vec<String>,
    files: Vec<String>,
    envs: Vec<String>,
    env: Option<String>,
    #[serde(rename = "type")]
    secret_type: String,
    options: Options,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    labels: Pairs,
    annotations: Pairs,
    disable_name_suffix_hash: bool,
    immutable: bool,
}

pub struct Generator {
    pub resource: Resource,
    behavior: String,
}

impl Generator {
    pub fn listed_in(loader: &mut Loader<'_>, owner: &Kustomization) -> Result<Vec<Self>> {
        let (shared, mut generators) = (owner.get::<Options>("generatorOptions")?, Vec::new());
        for (field, kind) in [("configMapGenerator", "ConfigMap"), ("secretGenerator", "Secret")] {
            for mut entry in owner.get::<Vec<Entry>>(field)? {
                let own = entry.options;
                entry.options = Options {
                    labels: shared.labels.clone().into_iter().chain(own.labels).collect(),
                    annotations: shared.annotations.clone().into_iter().chain(own.annotations).collect(),
                    disable_name_suffix_hash: shared.disable_name_suffix_hash || own.disable_name_suffix_hash,
                    immutable: shared.immutable || own.immutable,
                };
                generators.push(Self::load(loader, owner, kind, entry)?);
            }
        }
        Ok(generators)
    }

    pub fn from_plugin(loader: &mut Loader<'_>, plugin: &Kustomization) -> Result<Self> {
        let kind = match plugin.get::<String>("kind")?.as_str() {
            "ConfigMapGenerator" => "ConfigMap",
            "SecretGenerator" => "Secret",
            kind => {
                return Err(Error::new(format!("`{}`: Bowline has no generator `{kind}`", plugin.path))
                    .hint("check its `kind`, or commit its output instead"));
            }
        };
        let Entry { name, namespace, .. } = plugin.get("metadata")?;
        Self::load(loader, plugin, kind, Entry { name, namespace, ..plugin.whole()? })
    }

    fn load(loader: &mut Loader<'_>, owner: &Kustomization, kind: &str, entry: Entry) -> Result<Self> {
        let mut json = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": entry.name}});
        if kind == "Secret" {
            json["type"] = if entry.secret_type.is_empty() { "Opaque" } else { &entry.secret_type }.into();
            json["data"] = json!({});
        }
        for (key, content) in entry.contents(loader, owner)? {
            match (kind, std::str::from_utf8(&content)) {
                ("Secret", _) => json["data"][key] = folded_base64(&content).into(),
                (_, Ok(text)) => json["data"][key] = text.into(),
                (_, Err(_)) => json["binaryData"][key] = folded_base64(&content).into(),
            }
        }
        if !entry.namespace.is_empty() {
            json["metadata"]["namespace"] = entry.namespace.into();
        }
        for (field, pairs) in [("labels", entry.options.labels), ("annotations", entry.options.annotations)] {
            pairs.into_iter().for_each(|(key, value)| json["metadata"][field][key] = value.into());
        }
        if entry.options.immutable {
            json["immutable"] = true.into();
        }
        let mut resource = Resource::new(Object::new(json), owner.path.as_str().into());
        resource.needs_hash = !entry.options.disable_name_suffix_hash;
        Ok(Self { resource, behavior: entry.behavior })
    }

    /// Adds the object, or merges it into or replaces the one that a base has.
    pub fn add_to(self, resources: &mut Resources) -> Result<()> {
        let id = self.resource.object.id();
        let needs_base = matches!(&*self.behavior, "merge" | "replace");
        match resources.known_as(self.resource.current())[..] {
            [] if !needs_base => {
                resources.push(self.resource);
                Ok(())
            }
            [position] if needs_base => resources.change(position, |base| {
                self.take_the_place_of(base);
                Ok(())
            }),
            [] => Err(Error::new(format!("there is no {id} to {}", self.behavior))
                .hint("check the generator's name and namespace, or remove its `behavior`")),
            [_] => Err(Error::new(format!("{id} is there already"))
                .hint("give the generator `behavior: merge` or `behavior: replace`")),
            _ => {
                Err(Error::new(format!("more than one object is or was {id}")).hint("generate it in their own folders"))
            }
        }
    }

    fn take_the_place_of(self, base: &mut Resource) {
        let Resource { mut object, file, needs_hash, origin, .. } = self.resource;
        let is_merge = self.behavior == "merge";
        let inherit = |own: &mut Value, old: &Value, field: &str| {
            for (key, value) in old[field].as_object().into_iter().flatten() {
                if own[field].get(key).is_none() {
                    own[field][key] = as_text(value).into();
                }
            }
        };
        let (own, old) = (&mut object.json, &base.object);
        for field in ["labels", "annotations"] {
            inherit(&mut own["metadata"], old.metadata(), field);
        }
        let namespace = Some(old.namespace()).filter(|namespace| !namespace.is_empty());
        json_patch::merge(own, &json!({"metadata": {"name": old.name(), "namespace": namespace}}));
        if is_merge {
            inherit(own, &old.json, "data");
            inherit(own, &old.json, "binaryData");
            if own["data"] == json!({}) {
                json_patch::merge(own, &json!({"data": null}));
            }
        } else {
            (base.file, base.origin) = (file, origin);
        }
        base.object = object;
        base.needs_hash &= needs_hash;
        base.shared_pairs.clear();
    }
}

impl Entry {
    fn contents(&self, loader: &mut Loader<'_>, owner: &Kustomization) -> Result<BTreeMap<String, Vec<u8>>> {
        let invalid = |cause: &str, hint: &str| {
            Error::new(format!("`{}`: the generator `{}` {cause}", owner.path, self.name)).hint(hint)
        };
        if self.name.is_empty() {
            return Err(invalid("has no `name`", "add one"));
        }
        let mut pairs: Vec<(String, Vec<u8>)> = Vec::new();
        for entry in self.envs.iter().chain(&self.env) {
            let text = loader.text(owner, "envs", entry)?;
            let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim_start);
            let assignments =
                lines.filter(|line| !line.starts_with('#')).map(|line| line.split_once('=').unwrap_or((line, "")));
            pairs.extend(assignments.filter(|(key, _)| !key.is_empty()).map(|(key, value)| (key.into(), value.into())));
        }
        for literal in &self.literals {
            let pair = literal.split_once('=').filter(|(key, _)| !key.is_empty());
            let (key, value) = pair.ok_or_else(|| invalid("has a literal without a key", "write `KEY=VALUE`"))?;
            let unquoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
            pairs.push((key.into(), unquoted.unwrap_or(value).into()));
        }
        for entry in &self.files {
            let (key, path) = entry.split_once('=').unwrap_or((entry.rsplit('/').next().unwrap_or(entry), entry));
            if key.is_empty() || path.contains('=') {
                return Err(invalid("has a malformed entry in `files`", "write `PATH` or `KEY=PATH`"));
            }
            pairs.push((key.into(), loader.bytes(owner, "files", path)?));
        }
        let mut contents = BTreeMap::new();
        for (key, content) in pairs {
            if contents.insert(key.clone(), content).is_some() {
                return Err(invalid(&format!("has the key `{key}` twice"), "keep one of the two"));
            }
        }
        Ok(contents)
    }
}

fn folded_base64(content: &[u8]) -> String {
    let text = BASE64_STANDARD.encode(content);
    if text.len() < BASE64_WIDTH {
        return text;
    }
    text.as_bytes().chunks(BASE64_WIDTH).map(|line| String::from_utf8_lossy(line) + "\n").collect()
}

/// JSON as Go prints it.
pub fn in_go_json(json: String) -> String {
    let escaped = ['<', '>', '&', '\u{2028}', '\u{2029}'];
    escaped.into_iter().fold(json, |json, c| json.replace(c, &format!("\\u{:04x}", u32::from(c))))
}

/// Ends the name with a hash of the content, so that a change of content restarts the pods that use it.
pub fn add_hash(resource: &mut Resource) {
    let object = &resource.object;
    let field = |name: &str| object.json.get(name).cloned().unwrap_or_else(|| "".into());
    // The name is always empty in what kustomize hashes.
    let mut hashed = json!({"kind": object.kind(), "name": "", "data": field("data")});
    let optional = if object.kind() == "Secret" {
        hashed["type"] = field("type");
        "stringData"
    } else {
        "binaryData"
    };
    if object.json[optional].is_object() {
        hashed[optional] = field(optional);
    }
    let digest = hex::encode(Sha256::digest(in_go_json(hashed.to_string())));
    let without_vowels = digest[..10].chars().map(|c| "013ae".find(c).map_or(c, |at| char::from(b"ghkmt"[at])));
    let name = format!("{}-{}", object.name(), String::from_iter(without_vowels));
    resource.remember_identity();
    resource.object.json["metadata"]["name"] = name.into();
}
