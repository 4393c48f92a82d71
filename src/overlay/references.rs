//! Points references at the objects that a build renamed or moved.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use serde_json::Value;

use super::Kustomize;
use super::field_spec::{FieldSpec, KindSelector, Missing, NameReference, visit};
use super::resource::{Resource, as_text};
use super::resources::{Names, Resources};
use crate::error::{Error, Result};

/// The kinds whose pods kustomize searches for ConfigMaps and Secrets, and those that it searches for other names.
const CONFIGURED: &str = "Pod PodTemplate Deployment ReplicaSet DaemonSet StatefulSet Job CronJob";
const SCHEDULED: &str = "Pod Deployment ReplicationController DaemonSet StatefulSet Job CronJob";
const RBAC: &str = "rbac.authorization.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io";

/// Where a kind describes its pods.
pub fn pod_spec(kind: &str) -> &'static str {
    match kind {
        "Pod" => "spec",
        "PodTemplate" => "template/spec",
        "CronJob" => "spec/jobTemplate/spec/template/spec",
        _ => "spec/template/spec",
    }
}

/// The references that kustomize knows by itself.
pub(super) static USUAL: LazyLock<Vec<NameReference>> = LazyLock::new(|| {
    let at = |group: &str, kinds: &str, paths: &str| -> Vec<FieldSpec> {
        let spec = |kind: &str, path: &str| {
            let mut spec = FieldSpec::new(kind, path.replace("POD", pod_spec(kind)));
            spec.kinds.group = group.to_owned();
            spec
        };
        kinds.split(' ').flat_map(|kind| paths.split(' ').map(move |path| spec(kind, path))).collect()
    };
    let in_containers = |word: &str| {
        let paths = ["containers", "initContainers"]
            .map(|list| format!("POD/{list}/env/valueFrom/{word}KeyRef/name POD/{list}/envFrom/{word}Ref/name"));
        at("", CONFIGURED, &format!("{} POD/volumes/projected/sources/{word}/name", paths.join(" ")))
    };
    let annotation = |key: &str| at("", "Ingress", &format!("metadata/annotations/{}", key.replace('/', "\\/")));
    let to = |group: &str, version: &str, kind: &str, specs: &[Vec<FieldSpec>]| NameReference {
        target: KindSelector { group: group.into(), version: version.into(), kind: kind.into() },
        field_specs: specs.concat(),
    };
    let scaled = ["Deployment", "ReplicationController", "ReplicaSet", "StatefulSet"]
        .map(|kind| to("", "", kind, &[at("", "HorizontalPodAutoscaler", "spec/scaleTargetRef/name")]));
    let config_map = [
        in_containers("configMap"),
        at("", CONFIGURED, "POD/volumes/configMap/name"),
        at("", "Node", "spec/configSource/configMap"),
        at("", "Role ClusterRole", "rules/resourceNames"),
        annotation("nginx.ingress.kubernetes.io/fastcgi-params-configmap"),
    ];
    let secret = [
        in_containers("secret"),
        at("", CONFIGURED, "POD/volumes/secret/secretName POD/imagePullSecrets/name"),
        at("", "Ingress", "spec/tls/secretName"),
        annotation("ingress.kubernetes.io/auth-secret"),
        annotation("nginx.ingress.kubernetes.io/auth-secret"),
        annotation("nginx.ingress.kubernetes.io/auth-tls-secret"),
        at("", "ServiceAccount", "imagePullSecrets/name"),
        at("", "StorageClass", "parameters/secretName parameters/adminSecretName"),
        at("", "StorageClass", "parameters/userSecretName parameters/secretRef"),
        at("", "Role ClusterRole", "rules/resourceNames"),
        at("serving.knative.dev", "Service", "POD/containers/env/valueFrom/secretKeyRef/name"),
        at("", "PersistentVolume", "spec/azureFile/secretName"),
    ];
    let service = [
        at("apps", "StatefulSet", "spec/serviceName"),
        at("", "Ingress", "spec/rules/http/paths/backend/serviceName spec/backend/serviceName"),
        at("", "Ingress", "spec/rules/http/paths/backend/service/name spec/defaultBackend/service/name"),
        at("apiregistration.k8s.io", "APIService", "spec/service/name"),
        at(ADMISSION, "ValidatingWebhookConfiguration MutatingWebhookConfiguration", "webhooks/clientConfig/service"),
    ];
    let account = [at(RBAC, "RoleBinding ClusterRoleBinding", "subjects"), at("", SCHEDULED, "POD/serviceAccountName")];
    let volume = [at("", "PersistentVolumeClaim", "spec/volumeName"), at("", "ClusterRole", "rules/resourceNames")];
    let class = [
        at("", "PersistentVolume PersistentVolumeClaim", "spec/storageClassName"),
        at("", "StatefulSet", "spec/volumeClaimTemplates/spec/storageClassName"),
    ];
    let policy = [at(ADMISSION, "ValidatingAdmissionPolicyBinding", "spec/policyName")];
    let others = [
        to("", "v1", "ConfigMap", &config_map),
        to("", "v1", "Secret", &secret),
        to("", "v1", "Service", &service),
        to(RBAC, "", "Role", &[at(RBAC, "RoleBinding", "roleRef/name")]),
        to(RBAC, "", "ClusterRole", &[at(RBAC, "RoleBinding ClusterRoleBinding", "roleRef/name")]),
        to("", "v1", "ServiceAccount", &account),
        to("", "v1", "PersistentVolumeClaim", &[at("", SCHEDULED, "POD/volumes/persistentVolumeClaim/claimName")]),
        to("", "v1", "PersistentVolume", &volume),
        to("storage.k8s.io", "v1", "StorageClass", &class),
        to("scheduling.k8s.io", "v1", "PriorityClass", &[at("", SCHEDULED, "POD/priorityClassName")]),
        to(ADMISSION, "", "ValidatingAdmissionPolicy", &policy),
    ];
    scaled.into_iter().chain(others).collect()
});

pub fn follow_renames(resources: &mut Resources, kustomize: &dyn Kustomize) -> Result<()> {
    let configured = std::mem::take(&mut resources.configuration.name_reference);
    let earlier = resources.iter().flat_map(Resource::earlier);
    let kinds = BTreeSet::from_iter(earlier.map(|earlier| (earlier.api_version, earlier.kind)));
    let has_targets = |rule: &NameReference| kinds.iter().any(|(version, kind)| rule.target.selects(version, kind));
    let mut places: Vec<(&KindSelector, &FieldSpec)> = Vec::new();
    for rule in USUAL.iter().chain(&configured) {
        let was_renamed = has_targets(rule);
        // Such a reference may be a mapping, which kustomize refuses without a name even if nothing was renamed.
        let may_be_mapping = |spec: &FieldSpec| {
            matches!(&*rule.target.kind, "Service" | "ServiceAccount") && !spec.path.ends_with("serviceAccountName")
        };
        places.extend(
            rule.field_specs.iter().filter(|spec| was_renamed || may_be_mapping(spec)).map(|spec| (&rule.target, spec)),
        );
    }
    let mut moves = HashMap::<_, BTreeSet<_>>::new();
    for resource in resources.iter() {
        moves.entry(resource.original().namespace).or_default().insert(resource.current().namespace);
    }

    let mut changed = Vec::new();
    for position in resources.find(Names::Any, |_| true) {
        kustomize.check_time()?;
        let Some(resource) = resources.get(position) else { continue };
        let (mut object, mut outcome, original) = (resource.object.clone(), Ok(()), resource.original());
        for (target, spec) in places.iter().filter(|(_, spec)| spec.kinds.selects(original.api_version, original.kind))
        {
            let search = Search { resources, moves: &moves, referrer: resource, target, spec };
            visit(&mut object.json, &spec.path, Missing::Skip, &mut |found| {
                if let Err(error) = search.follow(found) {
                    outcome = Err(error.within(format_args!("{}: `{}`", resource.object.id(), spec.path)));
                }
            });
        }
        outcome?;
        if object != resource.object {
            changed.push((position, object));
        }
    }
    for (position, object) in changed {
        resources.change(position, |resource| {
            resource.object = object;
            Ok(())
        })?;
    }
    Ok(())
}

/// The search for what one place in one object refers to.
struct Search<'a> {
    resources: &'a Resources,
    /// For each namespace that objects started in, those that they are in now.
    moves: &'a HashMap<Option<&'a str>, BTreeSet<Option<&'a str>>>,
    referrer: &'a Resource,
    target: &'a KindSelector,
    spec: &'a FieldSpec,
}

impl Search<'_> {
    /// A reference is a name, or a mapping with a name and perhaps a namespace.
    fn follow(&self, reference: &mut Value) -> Result<()> {
        match reference {
            Value::Null => {}
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.follow(item))?,
            Value::Object(fields) => {
                let Some(name) = fields.get("name").map(as_text) else {
                    return Err(Error::new("a reference has no `name`").hint("add it"));
                };
                if let Some(found) = self.referent(&name, fields.get("namespace").and_then(Value::as_str), true)? {
                    fields.insert("name".into(), found.object.name().into());
                    if !found.object.namespace().is_empty() {
                        fields.insert("namespace".into(), found.object.namespace().into());
                    }
                }
            }
            name => {
                if let Some(found) = self.referent(&as_text(name), None, false)? {
                    *name = found.object.name().into();
                }
            }
        }
        Ok(())
    }

    /// A RoleBinding also sees each namespace in which it names a service account.
    fn sees(&self, namespace: Option<&str>) -> bool {
        let (own, object) = (self.referrer.current().namespace, &self.referrer.object);
        let is_named =
            |subject: &Value| subject["kind"] == "ServiceAccount" && subject["namespace"].as_str() == namespace;
        own.is_none()
            || namespace.is_none()
            || own == namespace
            || object.kind() == "RoleBinding" && object.list("/subjects").iter().any(is_named)
    }

    fn referent(&self, name: &str, namespace: Option<&str>, sets_namespace: bool) -> Result<Option<&Resource>> {
        let role = self.referrer.object.at("/roleRef");
        let role = match (role["apiGroup"].as_str(), role["kind"].as_str()) {
            (Some(group), Some(kind)) if self.spec.path.ends_with("roleRef/name") => {
                KindSelector { group: group.into(), kind: kind.into(), ..Default::default() }
            }
            _ => KindSelector::default(),
        };
        // A written namespace means where an object started, unless none that is in sight started there.
        let means_start = self.moves.get(&namespace).is_some_and(|now| now.iter().any(|now| self.sees(*now)));
        let own = self.referrer.current().namespace;
        let fits = |other: &Resource| {
            let now = other.current();
            let was = |kinds: &KindSelector| other.earlier().any(|old| kinds.selects(old.api_version, old.kind));
            let is_near = own.is_none() || now.namespace.is_none() || own == now.namespace;
            (is_near || now.kind == "ServiceAccount" && self.sees(now.namespace))
                && other.earlier().any(|old| old.name == name)
                && was(self.target)
                && was(&role)
                && (namespace.is_none() || namespace == if means_start { other.original() } else { now }.namespace)
        };
        let positions = self.resources.find(Names::Exactly(name), fits);
        let mut found: Vec<&Resource> = positions.into_iter().filter_map(|at| self.resources.get(at)).collect();
        for lets_none_match in [true, false] {
            let agree = |one: &[String], other: &[String]| match one.is_empty() || other.is_empty() {
                true => lets_none_match || one.len() == other.len(),
                false => one.ends_with(other) || other.ends_with(one),
            };
            if found.len() > 1 {
                found.retain(|other| {
                    agree(&other.prefixes, &self.referrer.prefixes) && agree(&other.suffixes, &self.referrer.suffixes)
                });
            }
        }
        let differs = |other: &&&Resource| {
            let (first, other) = (&found[0].object, &other.object);
            first.name() != other.name() || sets_namespace && first.namespace() != other.namespace()
        };
        match found.iter().find(differs) {
            Some(other) => {
                Err(Error::new(format!("`{name}` may mean {} or {}", found[0].object.id(), other.object.id()))
                    .hint("give the two different names in their files"))
            }
            None => Ok(found.first().copied()),
        }
    }
}
