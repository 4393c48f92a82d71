//! Turns options such as `--size` into rules for Flux's controllers. The rules themselves are in `templates/presets/`.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::credentials::secret::AGE_SECRET;
use crate::settings::{CustomisationOptions, Size, chosen, is_on, listed};
use crate::templates::{self, Template};

/// One rule of a preset. `templates/README.md` describes the keys.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Rule {
    only: Vec<String>,
    except: Vec<String>,
    args: Vec<String>,
    deployment: Value,
    kustomization: Value,
}

/// The rules of every chosen preset. Their order decides the bytes in Git, so new presets go last.
#[derive(Default)]
pub struct Presets(Vec<Rule>);

impl Presets {
    pub fn chosen_in(options: &CustomisationOptions) -> Self {
        let mut presets = Self::default();
        match chosen(&options.size) {
            Some(Size::Small) => presets.add(&templates::SIZE_SMALL, &[]),
            Some(Size::Medium) => presets.add(&templates::SIZE_MEDIUM, &[]),
            Some(Size::Large) => presets.add(&templates::SIZE_LARGE, &[]),
            None => {}
        }
        if is_on(options.multitenant) {
            presets.add(&templates::MULTITENANT, &[]);
        }
        let labels: Map<_, _> =
            listed(&options.node_selector).map(|label| (label.key.to_string(), json!(label.value))).collect();
        if !labels.is_empty() {
            presets.add(&templates::NODE_SELECTOR, &[("labels", labels.into())]);
        }
        presets
    }

    fn add(&mut self, template: &Template, values: &[(&str, Value)]) {
        self.0.extend(Vec::<Rule>::deserialize(template.fill(values)).expect("a preset is a list of rules"));
    }

    fn rules_for(&self, controller: &str) -> impl Iterator<Item = &Rule> {
        let names = move |list: &[String]| list.iter().any(|name| name == controller);
        self.0.iter().filter(move |rule| (rule.only.is_empty() || names(&rule.only)) && !names(&rule.except))
    }

    pub fn arguments(&self, controller: &str) -> impl Iterator<Item = String> {
        self.rules_for(controller).flat_map(|rule| rule.args.iter().cloned())
    }

    /// One strategic merge patch for the controller's Deployment, or null if no rule has one.
    pub fn deployment_patch(&self, controller: &str) -> Value {
        combined(self.rules_for(controller).map(|rule| &rule.deployment))
    }

    /// The fields for the spec of a Flux Kustomization, or null if there are none.
    pub fn kustomization_fields(&self, needs_decryption: bool) -> Value {
        let mut decryption = Self::default();
        if needs_decryption {
            decryption.add(&templates::SOPS, &[("secret", json!(AGE_SECRET))]);
        }
        combined(self.0.iter().chain(&decryption.0).map(|rule| &rule.kustomization))
    }
}

fn combined<'a>(patches: impl Iterator<Item = &'a Value>) -> Value {
    let mut all = Value::Null;
    patches.filter(|patch| !patch.is_null()).for_each(|patch| combine(&mut all, patch));
    all
}

/// Adds one strategic merge patch to another. A null stays, since it deletes a field, and list items match by name.
fn combine(into: &mut Value, patch: &Value) {
    match (into, patch) {
        (Value::Object(fields), Value::Object(more)) => {
            more.iter().for_each(|(key, value)| combine(fields.entry(key).or_insert(Value::Null), value));
        }
        (Value::Array(items), Value::Array(more)) => {
            for item in more {
                match items.iter_mut().find(|known| known["name"] == item["name"]) {
                    Some(known) => combine(known, item),
                    None => items.push(item.clone()),
                }
            }
        }
        (into, patch) => *into = patch.clone(),
    }
}
