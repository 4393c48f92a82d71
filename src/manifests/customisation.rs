//! The kustomize Component in `bowline/` that carries every option beyond Flux's own.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::added::{self, Container};
use super::components::ComponentOptions;
use super::patches::Patch;
use super::sync::{DEFAULT_PERIOD, KUSTOMIZE_API, SOURCE_API};
use super::{FluxFolder, Object, Record, objects_in};
use crate::credentials::secret::AGE_SECRET;
use crate::error::{Error, Result};
use crate::settings::{Options, Size, chosen, is_on, listed};
use crate::values::{DnsLabel, GoDuration};
use crate::yaml;

pub const KUSTOMIZATION: &str = "kustomization.yaml";
pub const ADDED_SYNC: &str = "added-controllers.yaml";
const HEADER: &str = "# Written by bowline. Change it with `bowline bootstrap`; edits here are overwritten.\n";
const WORKHORSES: [&str; 2] = ["kustomize-controller", "helm-controller"];

pub struct Customisation<'a> {
    pub folder: &'a FluxFolder,
    pub options: &'a Options,
    pub components: &'a ComponentOptions,
    pub record: &'a Record,
    /// False when only manifests are printed, so that there are no sync objects to patch or to refer to.
    pub is_synced: bool,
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
            let kustomization = kustomization("v1beta1", "Kustomization", &[added::CRDS, added::MANIFESTS], &patches);
            files.insert(format!("{name}/{KUSTOMIZATION}"), kustomization);
            added_sync.push(self.added_kustomization(name, objects.iter().any(Object::is_encrypted)));
        }

        let mut patches: Vec<Patch> =
            self.components.components.iter().flat_map(|name| self.patches_for(name)).collect();
        let mut resources = Vec::new();
        if self.is_synced {
            patches.extend(self.root_patch());
            let record = self.record.config_map(&self.folder.namespace);
            files.insert(Record::FILE.to_owned(), HEADER.to_owned() + &yaml::emit(&record));
            resources.push(Record::FILE);
            if !added_sync.is_empty() {
                files.insert(ADDED_SYNC.to_owned(), HEADER.to_owned() + &yaml::emit_all(&added_sync));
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
        // A patch that has no other place stays here, where it is an error if it matches nothing.
        let fluxs = if placed.is_empty() { Vec::new() } else { objects_in(components, "the components")? };
        patches.extend(
            self.record.patches.iter().filter(|patch| !placed.contains(patch) || patch.selects_any(&fluxs)).cloned(),
        );
        if !(resources.is_empty() && patches.is_empty()) {
            files.insert(KUSTOMIZATION.to_owned(), kustomization("v1alpha1", "Component", &resources, &patches));
        }
        Ok(files)
    }

    fn check_controller_names(&self) -> Result<()> {
        let flags = &self.options.customisation;
        let known: Vec<&str> =
            self.components.components.iter().chain(&self.record.added).map(|name| &**name).collect();
        let mut named = listed(&flags.controller_arg)
            .map(|argument| ("--controller-arg", &argument.controller))
            .chain(listed(&flags.feature_gate).map(|gate| ("--feature-gate", &gate.controller)));
        let unknown = named.find(|(_, name)| !known.contains(&&***name)).map(|(flag, name)| {
            Error::usage(format!("`{flag}` names `{name}`, which is not among the controllers"))
                .hint(format!("name one of {}, or drop the earlier values with `{flag}=`", known.join(", ")))
        });
        let not_added =
            listed(&flags.sync_period_container).find(|named| !self.record.added.contains(&named.controller));
        let not_added = not_added.map(|named| {
            Error::usage(format!(
                "`--sync-period-container` names `{}`, which is no added controller",
                named.controller
            ))
            .hint("Flux's own controllers do not take that flag; `--sync-period-container=` drops earlier values")
        });
        unknown.or(not_added).map_or(Ok(()), Err)
    }

    fn sync_period(&self) -> GoDuration {
        chosen(&self.options.sync.sync_period).copied().unwrap_or(DEFAULT_PERIOD)
    }

    /// Concurrency, CPU limit and memory limit.
    fn size(&self, controller: &str) -> Option<(u32, &'static str, &'static str)> {
        match self.options.customisation.size.filter(|_| WORKHORSES.contains(&controller))? {
            Size::Small => Some((5, "1", "1Gi")),
            Size::Medium => Some((10, "2", "2Gi")),
            Size::Large => Some((20, "3", "3Gi")),
            Size::Stock => None,
        }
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

    /// What is appended for one of Flux's controllers. The last flag wins, so presets come first.
    pub fn arguments(&self, controller: &str) -> Vec<String> {
        let mut arguments =
            Vec::from_iter(self.size(controller).map(|(workers, ..)| format!("--concurrent={workers}")));
        if is_on(self.options.customisation.multitenant) {
            let lockdown = [
                ("--no-cross-namespace-refs=true", controller != "source-controller"),
                ("--no-remote-bases=true", controller == "kustomize-controller"),
                ("--default-service-account=default", WORKHORSES.contains(&controller)),
            ];
            arguments.extend(lockdown.iter().filter(|(_, applies)| *applies).map(|(flag, _)| (*flag).to_owned()));
        }
        arguments.extend(self.named_arguments(controller));
        arguments
    }

    fn patches_for(&self, controller: &str) -> Vec<Patch> {
        let append =
            |argument| json!({"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": argument});
        let operations: Vec<Value> = self.arguments(controller).into_iter().map(append).collect();
        let mut pod = Value::Null;
        for label in listed(&self.options.customisation.node_selector) {
            pod["nodeSelector"][&*label.key] = json!(label.value);
        }
        if let Some((_, cpu, memory)) = self.size(controller) {
            pod["containers"] = json!([{"name": "manager", "resources": {"limits": {"cpu": cpu, "memory": memory}}}]);
        }
        let merge = (!pod.is_null()).then(|| {
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": controller}, "spec": {"template": {"spec": pod}}})
        });
        let bodies = (!operations.is_empty()).then(|| operations.into()).into_iter().chain(merge);
        bodies.map(|body| Patch::new(json!({"kind": "Deployment", "name": controller}), &body)).collect()
    }

    /// What lockdown and decryption ask of a Flux Kustomization's spec.
    fn kustomization_fields(&self, needs_decryption: bool) -> Value {
        let mut spec = Value::Null;
        if is_on(self.options.customisation.multitenant) {
            spec["serviceAccountName"] = json!("kustomize-controller");
        }
        if needs_decryption {
            spec["decryption"] = json!({"provider": "sops", "secretRef": {"name": AGE_SECRET}});
        }
        spec
    }

    fn root_patch(&self) -> Option<Patch> {
        let spec = Some(self.kustomization_fields(self.record.has_age_key)).filter(|spec| !spec.is_null())?;
        let name = &*self.folder.namespace;
        let body =
            json!({"apiVersion": KUSTOMIZE_API, "kind": "Kustomization", "metadata": {"name": name}, "spec": spec});
        Some(Patch::new(json!({"kind": "Kustomization", "name": name}), &body))
    }

    fn added_kustomization(&self, name: &str, is_encrypted: bool) -> Value {
        let namespace = &*self.folder.namespace;
        let mut spec = self.kustomization_fields(is_encrypted);
        spec["interval"] = json!(self.sync_period().to_string());
        // It may wait for something that the root sync installs.
        spec["retryInterval"] = json!("1m0s");
        spec["path"] = json!(format!("./{}", self.folder.customisation(name)));
        spec["prune"] = json!(true);
        spec["sourceRef"] = json!({"kind": "GitRepository", "name": namespace});
        let metadata = json!({"name": added::kustomization_name(name), "namespace": namespace});
        json!({"apiVersion": KUSTOMIZE_API, "kind": "Kustomization", "metadata": metadata, "spec": spec})
    }

    fn added_patches(&self, name: &str, objects: &[Object]) -> Result<Vec<Patch>> {
        let named =
            listed(&self.options.customisation.sync_period_container).filter(|named| &*named.controller == name);
        let named: Vec<&str> = named.map(|named| &*named.container).collect();
        if let Some(unknown) = named.iter().find(|wanted| Container::all(objects).all(|found| found.name() != **wanted))
        {
            return Err(Error::usage(format!("no Deployment of `{name}` has a container named `{unknown}`"))
                .hint("check `--sync-period-container`"));
        }
        let arguments = self.named_arguments(name);
        if !arguments.is_empty() && Container::all(objects).filter(Container::is_main).count() != 1 {
            return Err(Error::usage(format!("`{name}` has no single Deployment to take an argument"))
                .hint("use `--patch`, which names the Deployment"));
        }
        let patch = |container: Container<'_>| {
            let period =
                (container.takes_sync_period() || named.contains(&container.name())).then(|| self.sync_period());
            container.patch(period, if container.is_main() { arguments.clone() } else { Vec::new() })
        };
        Ok(Container::all(objects).filter_map(patch).collect())
    }
}

fn kustomization(version: &str, kind: &str, resources: &[&str], patches: &[Patch]) -> String {
    let mut document = json!({"apiVersion": format!("kustomize.config.k8s.io/{version}"), "kind": kind});
    if !resources.is_empty() {
        document["resources"] = json!(resources);
    }
    if !patches.is_empty() {
        document["patches"] = json!(patches);
    }
    HEADER.to_owned() + &yaml::emit(&document)
}
