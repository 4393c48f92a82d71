//! The files in `templates/`, and the way that values are put into them. `templates/README.md` has the rules.

use std::collections::BTreeSet;
use std::sync::{LazyLock, OnceLock};

use regex::{Captures, Regex};
use serde_json::Value;

use crate::yaml;

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{\{([a-z_]+)\}\}").expect("the pattern is fixed"));

/// A YAML file with placeholders.
pub struct Template {
    path: &'static str,
    text: &'static str,
    parsed: OnceLock<Value>,
}

macro_rules! templates {
    ($($name:ident = $path:literal;)+) => {
        $(pub static $name: Template =
            Template { path: $path, text: include_str!(concat!("../templates/", $path)), parsed: OnceLock::new() };)+

        #[cfg(test)]
        static ALL: &[&Template] = &[$(&$name),+];
    };
}

templates! {
    GIT_REPOSITORY = "sync/git-repository.yaml";
    OCI_REPOSITORY = "sync/oci-repository.yaml";
    ROOT_KUSTOMIZATION = "sync/kustomization.yaml";
    ADDED_CONTROLLER_SYNC = "sync/added-controller.yaml";
    OVERLAY = "overlay/kustomization.yaml";
    COMPONENT = "overlay/component.yaml";
    ADDED_CONTROLLER_OVERLAY = "overlay/added-controller.yaml";
    OPTIONS = "overlay/options.yaml";
    VARIABLES = "overlay/variables.yaml";
    SIZE_SMALL = "presets/size-small.yaml";
    SIZE_MEDIUM = "presets/size-medium.yaml";
    SIZE_LARGE = "presets/size-large.yaml";
    MULTITENANT = "presets/multitenant.yaml";
    NODE_SELECTOR = "presets/node-selector.yaml";
    SOPS = "presets/sops.yaml";
    SOPS_FALLBACK = "presets/sops-fallback.yaml";
    AWS = "presets/aws.yaml";
    GCP = "presets/gcp.yaml";
    AZURE = "presets/azure.yaml";
    PROXY = "presets/proxy.yaml";
    SOCKS_PROXY = "presets/proxy-socks.yaml";
    OPENSHIFT = "presets/openshift.yaml";
    SHARD = "presets/shard.yaml";
    MAIN_BESIDE_SHARDS = "presets/shard-main.yaml";
    ARTIFACT_STORAGE = "presets/artifact-storage.yaml";
    RECEIVER = "sync/receiver.yaml";
}

pub const SYNC_HEADER: &str = include_str!("../templates/sync/header.txt");
pub const GENERATED_HEADER: &str = include_str!("../templates/overlay/header.txt");
pub const OVERRIDE_MARKER: &str = include_str!("../templates/overlay/overridden.txt");
pub const PULL_REQUEST: &str = include_str!("../templates/pull-request.md");

impl Template {
    /// The template with each placeholder replaced. A null value leaves its key out.
    ///
    /// Panics unless `values` has exactly the template's placeholders, since that is a mistake in Bowline itself.
    pub fn fill(&self, values: &[(&str, Value)]) -> Value {
        let given: BTreeSet<&str> = values.iter().map(|(name, _)| *name).collect();
        assert_eq!(given, self.placeholders(), "the values for `{}` do not match its placeholders", self.path);
        let parse = || yaml::documents(self.text, self.path).expect("templates are valid YAML").remove(0);
        substitute(self.parsed.get_or_init(parse), values).unwrap_or_default()
    }

    fn placeholders(&self) -> BTreeSet<&'static str> {
        PLACEHOLDER.captures_iter(self.text).map(|found| found.extract::<1>().1[0]).collect()
    }
}

/// Replaces the placeholders in plain text.
pub fn fill_text(text: &str, values: &[(&str, Value)]) -> String {
    let replacement = |found: &Captures<'_>| value_of(&found[1], values).as_str().unwrap_or_default().to_owned();
    PLACEHOLDER.replace_all(text, replacement).into_owned()
}

fn value_of<'a>(name: &str, values: &'a [(&str, Value)]) -> &'a Value {
    values.iter().find(|(known, _)| *known == name).map_or(&Value::Null, |(_, value)| value)
}

/// Returns `None` for an absent value, and for a mapping that held nothing else.
fn substitute(template: &Value, values: &[(&str, Value)]) -> Option<Value> {
    match template {
        Value::String(text) => match PLACEHOLDER.captures(text).filter(|found| found[0].len() == text.len()) {
            Some(found) => Some(value_of(&found[1], values).clone()).filter(|value| !value.is_null()),
            None => Some(fill_text(text, values).into()),
        },
        Value::Array(items) => Some(items.iter().filter_map(|item| substitute(item, values)).collect()),
        Value::Object(fields) => {
            let filled = fields.iter().filter_map(|(key, field)| Some((key.clone(), substitute(field, values)?)));
            let filled: serde_json::Map<_, _> = filled.collect();
            (fields.is_empty() || !filled.is_empty()).then(|| filled.into())
        }
        other => Some(other.clone()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn filled_with(template: &Template, text: &str) -> Value {
        template.fill(&template.placeholders().into_iter().map(|name| (name, json!(text))).collect::<Vec<_>>())
    }

    fn replaced(value: Value, from: &str, to: &str) -> Value {
        match value {
            Value::String(text) => text.replace(from, to).into(),
            Value::Array(items) => items.into_iter().map(|item| replaced(item, from, to)).collect(),
            Value::Object(fields) => fields.into_iter().map(|(key, field)| (key, replaced(field, from, to))).collect(),
            other => other,
        }
    }

    #[test]
    fn a_users_text_stays_text_in_every_template() {
        for template in ALL {
            for text in ["1.0", "no", "a: b", "line\nbreak", "{{namespace}}", "${VARIABLE}"] {
                let printed = yaml::emit(&filled_with(template, text));
                let expected = replaced(filled_with(template, "MARK"), "MARK", text);
                assert_eq!(yaml::documents(&printed, "").unwrap(), [expected], "{} with {text:?}", template.path);
            }
        }
    }

    #[test]
    fn an_absent_value_leaves_its_key_out() {
        let template = json!({"a": {"b": "{{absent}}"}, "c": null, "d": {}, "e": "{{list}}"});
        let filled = substitute(&template, &[("absent", Value::Null), ("list", json!([1]))]);
        assert_eq!(filled, Some(json!({"c": null, "d": {}, "e": [1]})));
    }

    #[test]
    #[should_panic(expected = "do not match its placeholders")]
    fn a_missing_value_is_a_mistake() {
        NODE_SELECTOR.fill(&[]);
    }
}
