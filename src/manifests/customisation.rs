//! Writes the kustomize Component in `bowline/`, which carries the presets, the patches and the added controllers.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::added::{self, Container};
use super::components::ComponentOptions;
use super::patches::Patch;
use super::presets::Presets;
use super::sync::{DEFAULT_PERIOD, KUSTOMIZE_API, SOURCE_API};
use super::{FluxFolder, Record, objects_in, receiver, shards};
use crate::error::{Error, Result};
use crate::object::Object;
use crate::settings::OptionId;
use crate::settings::{Options, ShardName, chosen, listed};
use crate::text::text;
use crate::values::{DnsLabel, GoDuration, Provider};
use crate::{templates, yaml};

pub const KUSTOMIZATION: &str = "kustomization.yaml";
pub const ADDED_SYNC: &str = "added-controllers.yaml";
/// The shards, and the objects that presets add.
pub const OBJECTS: &str = "objects.yaml";

pub struct Customisation<'a> {
    pub folder: &'a FluxFolder,
    pub options: &'a Options,
    pub components: &'a ComponentOptions,
    pub record: &'a Record,
    /// Absent when only manifests are printed, so that there are no sync objects to patch or to refer to.
    pub provider: Option<Provider>,
    /// The presets of the main controllers.
    pub presets: Presets,
}

impl Customisation<'_> {
    /// The Component's files by name, less the added controllers' own manifests.
    pub fn files(&self, components: &str, added: &BTreeMap<&DnsLabel, String>) -> Result<BTreeMap<String, String>> {
        self.check_controller_names()?;
        let mut files = BTreeMap::new();
        let mut placed: Vec<&Patch> = Vec::new();
        let mut added_sync = Vec::new();
        for (name, manifests) in added {
            let objects = objects_in(manifests, &self.folder.customisation(&format!("{name}/{}", added::MANIFESTS)))?;
            let mut patches = self.added_patches(name, &objects)?;
            let own = self.record.patches.iter().filter(|patch| patch.is_specific() && patch.selects_any(&objects));
            patches.extend(own.inspect(|patch| placed.push(patch)).cloned());
            let overlay = templates::ADDED_CONTROLLER_OVERLAY.fill(&[("patches", unless_empty(&patches))]);
            files.insert(format!("{name}/{KUSTOMIZATION}"), generated_file(&overlay));
            added_sync.push(self.added_kustomization(name, objects.iter().any(Object::is_encrypted)));
        }

        let (mut patches, objects) = self.for_controllers(components)?;
        let mut resources = Vec::new();
        if !objects.is_empty() {
            files.insert(OBJECTS.to_owned(), templates::GENERATED_HEADER.to_owned() + &yaml::emit_all(&objects));
            resources.push(OBJECTS);
        }
        if let Some(provider) = self.provider {
            if chosen(&self.options.production.webhook_url).is_some() {
                files
                    .insert(receiver::FILE.to_owned(), generated_file(&receiver::manifest(provider, self.components)?));
                resources.push(receiver::FILE);
            }
            patches.extend(self.root_patch());
            let record = self.record.config_map(&self.folder.namespace)?;
            files.insert(Record::FILE.to_owned(), generated_file(&record));
            resources.push(Record::FILE);
            if !added_sync.is_empty() {
                files.insert(
                    ADDED_SYNC.to_owned(),
                    templates::GENERATED_HEADER.to_owned() + &yaml::emit_all(&added_sync),
                );
                resources.push(ADDED_SYNC);
            }
        } else {
            let namespace = &*self.folder.namespace;
            let absent = [
                Object::named(SOURCE_API, "GitRepository", namespace, namespace),
                Object::named(KUSTOMIZE_API, "Kustomization", namespace, namespace),
            ];
            placed.extend(self.record.patches.iter().filter(|patch| patch.selects_any(&absent)));
        }
        // A patch that fits no added controller goes with Flux's own objects, where matching nothing is an error.
        let flux_objects = if placed.is_empty() { Vec::new() } else { objects_in(components, "the components")? };
        for patch in
            self.record.patches.iter().filter(|patch| !placed.contains(patch) || patch.selects_any(&flux_objects))
        {
            patches.push(patch.clone());
            patches.extend(shards::copies_of_patch(patch, &self.shards()));
        }
        if !(resources.is_empty() && patches.is_empty()) {
            let values = [("resources", unless_empty(&resources)), ("patches", unless_empty(&patches))];
            files.insert(KUSTOMIZATION.to_owned(), generated_file(&templates::COMPONENT.fill(&values)));
        }
        Ok(files)
    }

    fn check_controller_names(&self) -> Result<()> {
        let flags = &self.options.customisation;
        let known: Vec<&str> =
            self.components.components.iter().chain(&self.record.added).map(|name| &**name).collect();
        let mut named = listed(&flags.controller_arg)
            .map(|argument| (OptionId::ControllerArg, &argument.controller))
            .chain(listed(&flags.feature_gate).map(|gate| (OptionId::FeatureGate, &gate.controller)));
        let unknown = named.find(|(_, name)| !known.contains(&&***name)).map(|(flag, name)| {
            Error::usage(text!("{flag} names `{name}`, which is not among the controllers"; flag => flag))
                .hint(text!("name one of {}, or drop the earlier values with {reset}", known.join(", "); reset => flag.set_to("")))
        });
        let not_added =
            listed(&flags.sync_period_container).find(|named| !self.record.added.contains(&named.controller));
        let not_added = not_added.map(|named| {
            Error::usage(text!("{SyncPeriodContainer} names `{}`, which is no added controller",
                named.controller; SyncPeriodContainer))
            .hint(text!("Flux's own controllers do not take that flag; {SyncPeriodContainer} drops earlier values"; SyncPeriodContainer = ""))
        });
        let flux = &known[..self.components.components.len()];
        let not_flux =
            listed(&self.options.production.workload_identity).find(|bound| !flux.contains(&&*bound.controller));
        let not_flux = not_flux.map(|bound| {
            Error::usage(text!("{WorkloadIdentity} names `{}`, which is not among Flux's controllers",
                bound.controller; WorkloadIdentity))
            .hint(text!("name one of {}, or drop the earlier values with {WorkloadIdentity}", flux.join(", "); WorkloadIdentity = ""))
        });
        unknown.or(not_added).or(not_flux).map_or(Ok(()), Err)
    }

    fn sync_period(&self) -> GoDuration {
        chosen(&self.options.sync.sync_period).copied().unwrap_or(DEFAULT_PERIOD)
    }

    /// The arguments that the user named for a controller.
    fn named_arguments(&self, controller: &str) -> Vec<String> {
        let flags = &self.options.customisation;
        let gates = listed(&flags.feature_gate).filter(|gate| &*gate.controller == controller);
        let gates: Vec<String> = gates.map(|gate| format!("{}={}", gate.name, gate.is_enabled)).collect();
        let gates = (!gates.is_empty()).then(|| format!("--feature-gates={}", gates.join(",")));
        let arguments = listed(&flags.controller_arg).filter(|argument| &*argument.controller == controller);
        gates.into_iter().chain(arguments.map(|argument| argument.argument.clone())).collect()
    }

    /// The arguments that are appended to one of Flux's controllers. The last flag wins, so presets come first.
    pub fn arguments(&self, controller: &str) -> Vec<String> {
        self.presets.arguments(controller).chain(self.named_arguments(controller)).collect()
    }

    fn shards(&self) -> Vec<&ShardName> {
        Vec::from_iter(BTreeSet::from_iter(listed(&self.options.production.shards)))
    }

    /// The patches and the new objects for Flux's controllers, first the main ones and then those of each shard.
    fn for_controllers(&self, components: &str) -> Result<(Vec<Patch>, Vec<Value>)> {
        let (mut patches, mut objects) = (Vec::new(), shards::objects(components, &self.shards())?);
        for shard in std::iter::once(None).chain(self.shards().into_iter().map(Some)) {
            let presets = Presets::chosen_in(self.options, self.components, shard);
            for controller in
                self.components.components.iter().filter(|name| shard.is_none() || shards::SHARDED.contains(&&***name))
            {
                let name = shards::deployment_name(controller, shard);
                let arguments: Vec<String> =
                    presets.arguments(controller).chain(self.named_arguments(controller)).collect();
                patches.extend(Patch::appending_arguments(&name, &arguments));
                patches.extend(Patch::merging("apps/v1", "Deployment", &name, presets.deployment_patch(controller)));
                if shard.is_none() {
                    patches.extend(Patch::merging(
                        "v1",
                        "ServiceAccount",
                        &name,
                        presets.service_account_patch(controller),
                    ));
                }
                objects.extend(presets.objects(controller));
            }
        }
        patches.extend(self.presets.other_patches());
        Ok((patches, objects))
    }

    fn root_patch(&self) -> Option<Patch> {
        let spec = Some(self.presets.kustomization_fields(self.record.has_age_key)).filter(|spec| !spec.is_null())?;
        Patch::merging(KUSTOMIZE_API, "Kustomization", &self.folder.namespace, json!({"spec": spec}))
    }

    fn added_kustomization(&self, name: &str, is_encrypted: bool) -> Value {
        let mut kustomization = templates::ADDED_CONTROLLER_SYNC.fill(&[
            ("name", json!(added::kustomization_name(name))),
            ("namespace", json!(*self.folder.namespace)),
            ("interval", json!(self.sync_period().to_string())),
            ("path", json!(format!("./{}", self.folder.customisation(name)))),
        ]);
        if let fields @ Value::Object(_) = self.presets.kustomization_fields(is_encrypted) {
            json_patch::merge(&mut kustomization["spec"], &fields);
        }
        kustomization
    }

    fn added_patches(&self, name: &str, objects: &[Object]) -> Result<Vec<Patch>> {
        let named =
            listed(&self.options.customisation.sync_period_container).filter(|named| &*named.controller == name);
        let named: Vec<&str> = named.map(|named| &*named.container).collect();
        if let Some(unknown) = named.iter().find(|wanted| Container::all(objects).all(|found| found.name() != **wanted))
        {
            return Err(Error::usage(format!("no Deployment of `{name}` has a container named `{unknown}`"))
                .hint(text!("check {SyncPeriodContainer}"; SyncPeriodContainer)));
        }
        let arguments = self.named_arguments(name);
        if !arguments.is_empty() && Container::all(objects).filter(Container::is_main).count() != 1 {
            return Err(Error::usage(format!("`{name}` has no single Deployment to take an argument"))
                .hint(text!("use {Patch}, which names the Deployment"; Patch)));
        }
        let patch = |container: Container<'_>| {
            let period =
                (container.takes_sync_period() || named.contains(&container.name())).then(|| self.sync_period());
            container.patch(period, if container.is_main() { arguments.clone() } else { Vec::new() })
        };
        let tolerations =
            objects.iter().filter_map(|object| added::tolerating(object, &self.components.toleration_keys));
        Ok(Container::all(objects).filter_map(patch).chain(tolerations).collect())
    }
}

fn generated_file(document: &Value) -> String {
    templates::GENERATED_HEADER.to_owned() + &yaml::emit(document)
}

fn unless_empty(items: &[impl serde::Serialize]) -> Value {
    if items.is_empty() { Value::Null } else { json!(items) }
}
