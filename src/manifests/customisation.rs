//! Writes the kustomize Component in `bowline/`, which carries the presets, the patches and the added controllers.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::added::{self, Container};
use super::components::ComponentOptions;
use super::patches::Patch;
use super::presets::Presets;
use super::sync::{DEFAULT_PERIOD, GIT_KIND, KUSTOMIZE_API, SOURCE_API};
use super::{FluxFolder, Record, images, objects_in, receiver, shards, variables, without_crds};
use crate::error::{Error, Result};
use crate::object::Object;
use crate::settings::OptionId;
use crate::settings::{Options, ShardName, chosen, is_on, listed};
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
}

/// The sync objects as `gotk-sync.yaml` has them, and the host behind them.
pub struct Root {
    pub provider: Provider,
    pub source: Object,
    pub kustomization: Object,
}

impl Customisation<'_> {
    /// The Component's files by name, less the added controllers' own manifests.
    ///
    /// `root` is absent when only manifests are printed, so that there are no sync objects to patch or to refer to.
    pub fn files(
        &self,
        components: &str,
        added: &BTreeMap<&DnsLabel, String>,
        root: Option<&Root>,
    ) -> Result<BTreeMap<String, String>> {
        self.check_controller_names()?;
        let mut files = BTreeMap::new();
        let mut placed: Vec<&Patch> = Vec::new();
        let mut added_sync = Vec::new();
        for (name, manifests) in added {
            let objects = objects_in(manifests, &self.folder.customisation(&format!("{name}/{}", added::MANIFESTS)))?;
            let mut patches = self.added_patches(name, &objects)?;
            let own = self.record.patches.iter().filter(|patch| patch.is_specific() && patch.selects_any(&objects));
            patches.extend(own.inspect(|patch| placed.push(patch)).cloned());
            let overlay = templates::ADDED_CONTROLLER_OVERLAY.fill(&[
                ("patches", unless_empty(&patches)),
                ("images", unless_empty(&images::kustomize_entries(&self.record.digests, &objects))),
            ]);
            files.insert(format!("{name}/{KUSTOMIZATION}"), generated_file(&overlay));
            added_sync.extend(
                root.map(|root| self.added_kustomization(name, root, objects.iter().any(Object::is_encrypted))),
            );
        }

        let (mut patches, objects) = self.for_controllers(components)?;
        let mut resources = Vec::new();
        if !objects.is_empty() {
            files.insert(OBJECTS.to_owned(), templates::GENERATED_HEADER.to_owned() + &yaml::emit_all(&objects));
            resources.push(OBJECTS);
        }
        let variables = variables::config_map(self.options, self.components);
        if let Some(config_map) = &variables {
            files.insert(variables::FILE.to_owned(), generated_file(config_map));
            resources.push(variables::FILE);
        }
        if is_on(self.options.inputs.substitute_vars) {
            patches.extend(variables::sparing_crds(components)?);
        }
        if let Some(root) = root {
            if chosen(&self.options.production.webhook_url).is_some() {
                files.insert(
                    receiver::FILE.to_owned(),
                    generated_file(&receiver::manifest(root.provider, self.components, &root.source)?),
                );
                resources.push(receiver::FILE);
            }
            patches.extend(self.root_patch(&root.kustomization));
            let mut record = self.record.config_map(&self.folder.namespace)?;
            if variables.is_some() {
                json_patch::merge(&mut record, &variables::opt_out());
            }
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
                Object::named(SOURCE_API, GIT_KIND, namespace, namespace),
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
        let pins = if self.record.digests.is_empty() {
            Vec::new()
        } else {
            images::kustomize_entries(&self.record.digests, &without_crds(components)?)
        };
        if !(resources.is_empty() && patches.is_empty() && pins.is_empty()) {
            let values = [
                ("resources", unless_empty(&resources)),
                ("patches", unless_empty(&patches)),
                ("images", unless_empty(&pins)),
            ];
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
    pub fn named_arguments(&self, controller: &str) -> Vec<String> {
        let flags = &self.options.customisation;
        let gates = listed(&flags.feature_gate).filter(|gate| &*gate.controller == controller);
        let gates: Vec<String> = gates.map(|gate| format!("{}={}", gate.name, gate.is_enabled)).collect();
        let gates = (!gates.is_empty()).then(|| format!("--feature-gates={}", gates.join(",")));
        let arguments = listed(&flags.controller_arg).filter(|argument| &*argument.controller == controller);
        gates.into_iter().chain(arguments.map(|argument| argument.argument.clone())).collect()
    }

    /// The arguments that are appended to one of Flux's controllers. The last flag wins, so presets come first.
    pub fn arguments(&self, controller: &str) -> Vec<String> {
        self.presets(None).arguments(controller).chain(self.named_arguments(controller)).collect()
    }

    /// The presets of the main controllers, or of those of one shard.
    fn presets(&self, shard: Option<&ShardName>) -> Presets {
        let mut presets = Presets::chosen_in(self.options, self.components, shard);
        if self.record.shares_age_key {
            presets.share_age_key();
        }
        presets
    }

    fn shards(&self) -> Vec<&ShardName> {
        Vec::from_iter(BTreeSet::from_iter(listed(&self.options.production.shards)))
    }

    /// The patches and the new objects for Flux's controllers, first the main ones and then those of each shard.
    fn for_controllers(&self, components: &str) -> Result<(Vec<Patch>, Vec<Value>)> {
        let (mut patches, mut objects) = (Vec::new(), shards::objects(components, &self.shards())?);
        for shard in std::iter::once(None).chain(self.shards().into_iter().map(Some)) {
            let presets = self.presets(shard);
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
        patches.extend(self.presets(None).other_patches());
        Ok((patches, objects))
    }

    fn root_patch(&self, root: &Object) -> Option<Patch> {
        let mut spec = self.presets(None).kustomization_fields(self.record.has_age_key);
        if is_on(self.options.inputs.substitute_vars) {
            json_patch::merge(&mut spec, &variables::root_fields(root));
        }
        spec.as_object()?;
        Patch::merging(KUSTOMIZE_API, "Kustomization", root.name(), json!({"spec": spec}))
    }

    fn added_kustomization(&self, name: &str, root: &Root, is_encrypted: bool) -> Value {
        let mut kustomization = templates::ADDED_CONTROLLER_SYNC.fill(&[
            ("name", json!(added::kustomization_name(name))),
            ("namespace", json!(*self.folder.namespace)),
            ("interval", json!(self.sync_period().to_string())),
            ("path", json!(format!("./{}", self.folder.customisation(name)))),
            ("source_kind", json!(root.source.kind())),
            ("source", json!(root.source.name())),
        ]);
        if let fields @ Value::Object(_) = self.presets(None).kustomization_fields(is_encrypted) {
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
