//! Turns options such as `--size` into rules for Flux's controllers. The rules themselves are in `templates/presets/`.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::components::ComponentOptions;
use super::patches::Patch;
use super::shards;
use crate::credentials::secret::AGE_SECRET;
use crate::settings::{
    ArtifactStorage, CloudIdentity, CustomisationOptions, Options, ProductionOptions, ShardName, Size,
    WorkloadIdentity, chosen, is_on, listed,
};
use crate::templates::{self, Template};

/// One rule of a preset. `templates/README.md` describes the keys.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Rule {
    only: Vec<String>,
    except: Vec<String>,
    args: Vec<String>,
    deployment: Value,
    service_account: Value,
    kustomization: Value,
    patches: Vec<TargetedPatch>,
    objects: Vec<Value>,
}

#[derive(Deserialize)]
struct TargetedPatch {
    target: Value,
    patch: Value,
}

/// The rules of every chosen preset. Their order decides the bytes in Git, so new presets go last.
#[derive(Default)]
pub struct Presets(Vec<Rule>);

impl Presets {
    /// The rules for the main controllers, or for those of one shard.
    pub fn chosen_in(options: &Options, components: &ComponentOptions, shard: Option<&ShardName>) -> Self {
        let mut presets = Self::default();
        presets.add_customisation(&options.customisation);
        presets.add_cloud_access(&options.production, components);
        presets.add_deployment_shape(&options.production, components, shard);
        presets
    }

    /// Adds the rule that offers the age key to every Kustomization.
    pub fn share_age_key(&mut self) {
        self.add(&templates::SOPS_FALLBACK, &[("secret", json!(AGE_SECRET))]);
    }

    fn add_customisation(&mut self, options: &CustomisationOptions) {
        match chosen(&options.size) {
            Some(Size::Small) => self.add(&templates::SIZE_SMALL, &[]),
            Some(Size::Medium) => self.add(&templates::SIZE_MEDIUM, &[]),
            Some(Size::Large) => self.add(&templates::SIZE_LARGE, &[]),
            None => {}
        }
        if is_on(options.multitenant) {
            self.add(&templates::MULTITENANT, &[]);
        }
        let labels: Map<_, _> =
            listed(&options.node_selector).map(|label| (label.key.to_string(), json!(label.value))).collect();
        if !labels.is_empty() {
            self.add(&templates::NODE_SELECTOR, &[("labels", labels.into())]);
        }
    }

    fn add_cloud_access(&mut self, options: &ProductionOptions, components: &ComponentOptions) {
        for WorkloadIdentity { controller, identity } in listed(&options.workload_identity) {
            let controller = ("controller", json!(**controller));
            match identity {
                CloudIdentity::Aws { role } => self.add(&templates::AWS, &[controller, ("role", json!(role))]),
                CloudIdentity::Gcp { account } => self.add(&templates::GCP, &[controller, ("account", json!(account))]),
                CloudIdentity::Azure { tenant, client } => {
                    self.add(&templates::AZURE, &[controller, ("tenant", json!(tenant)), ("client", json!(client))])
                }
            }
        }
        if let Some(url) = chosen(&options.controller_proxy) {
            let exceptions: String = listed(&options.controller_no_proxy).map(|host| format!(",{host}")).collect();
            self.add(
                &templates::PROXY,
                &[
                    ("url", json!(**url)),
                    ("domain", json!(*components.cluster_domain)),
                    ("exceptions", json!(exceptions)),
                ],
            );
            if url.starts_with("socks") {
                self.add(&templates::SOCKS_PROXY, &[("url", json!(**url))]);
            }
        }
    }

    fn add_deployment_shape(
        &mut self,
        options: &ProductionOptions,
        components: &ComponentOptions,
        shard: Option<&ShardName>,
    ) {
        let namespace = ("namespace", json!(*components.namespace));
        if is_on(options.openshift) {
            self.add(&templates::OPENSHIFT, std::slice::from_ref(&namespace));
        }
        match shard {
            Some(shard) => self.add(&templates::SHARD, &[("shard", json!(**shard))]),
            None if listed(&options.shards).next().is_some() => self.add(&templates::MAIN_BESIDE_SHARDS, &[]),
            None => {}
        }
        if let Some(ArtifactStorage { size, class }) = chosen(&options.artifact_storage) {
            let deployment = ("deployment", json!(shards::deployment_name("source-controller", shard)));
            self.add(
                &templates::ARTIFACT_STORAGE,
                &[namespace, deployment, ("size", json!(size)), ("class", json!(class.as_deref()))],
            );
        }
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

    /// The same for its ServiceAccount.
    pub fn service_account_patch(&self, controller: &str) -> Value {
        combined(self.rules_for(controller).map(|rule| &rule.service_account))
    }

    /// The new objects that the controller needs.
    pub fn objects(&self, controller: &str) -> impl Iterator<Item = Value> {
        self.rules_for(controller).flat_map(|rule| rule.objects.iter().cloned())
    }

    /// The patches that are not for a controller.
    pub fn other_patches(&self) -> impl Iterator<Item = Patch> {
        self.0.iter().flat_map(|rule| &rule.patches).map(|entry| Patch::new(entry.target.clone(), &entry.patch))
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
