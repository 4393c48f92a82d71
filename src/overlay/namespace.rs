//! Renames objects and moves them to a namespace, and keeps references to them right.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::fields::{Missing, visit};
use super::resource::{Identity, Resource};
use super::{Kustomize, Stop};
use crate::object::Object;

/// The kinds whose new name kustomize carries into other objects.
const REFERRED_TO: &str = "ClusterRole ConfigMap Deployment IngressClass PersistentVolume PersistentVolumeClaim \
    PriorityClass ReplicaSet ReplicationController Role Secret Service ServiceAccount StatefulSet StorageClass \
    ValidatingAdmissionPolicy";

pub fn move_to(resource: &mut Resource, namespace: &str) {
    resource.remember_identity();
    let is_namespaced = resource.current().namespace.is_some();
    let object = &mut resource.object;
    let mut set = |field: &mut Value| *field = namespace.into();
    if is_namespaced {
        visit(&mut object.json, "metadata/namespace", Missing::Create, &mut set);
    }
    match (object.group(), object.kind()) {
        (_, "Namespace") if object.api_version() == "v1" => {
            visit(&mut object.json, "metadata/name", Missing::Create, &mut set)
        }
        ("apiregistration.k8s.io", "APIService") => {
            visit(&mut object.json, "spec/service/namespace", Missing::Create, &mut set)
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            visit(&mut object.json, "spec/conversion/webhook/clientConfig/service/namespace", Missing::Skip, &mut set);
        }
        (_, "RoleBinding" | "ClusterRoleBinding") => {
            let subjects = object.json.get_mut("subjects").and_then(Value::as_array_mut).into_iter().flatten();
            subjects.filter(|subject| subject["name"] == "default").for_each(|subject| set(&mut subject["namespace"]));
        }
        _ => {}
    }
}

pub fn add_to_name(resource: &mut Resource, prefix: &str, suffix: &str) {
    if !matches!(resource.object.kind(), "CustomResourceDefinition" | "APIService" | "Namespace") {
        resource.remember_identity();
        resource.object.json["metadata"]["name"] = format!("{prefix}{}{suffix}", resource.object.name()).into();
    }
}

/// Points bindings at the service accounts, and webhooks at the services, where they are now.
pub fn follow_moves(resources: &mut [Resource], kustomize: &dyn Kustomize) -> Result<(), Stop> {
    check_renames(resources)?;
    let histories: Vec<History> = resources.iter().map(History::of).collect();
    for (resource, history) in resources.iter_mut().zip(&histories) {
        let object = &mut resource.object;
        let (path, kind) = match (object.group(), object.kind()) {
            ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding") => ("subjects", "ServiceAccount"),
            ("admissionregistration.k8s.io", "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration") => {
                ("webhooks/clientConfig/service", "Service")
            }
            _ => continue,
        };
        kustomize.check_time()?;
        let visible: Vec<&History> =
            histories.iter().filter(|other| can_refer_to(object, &history.current, &other.current)).collect();
        let mut is_clear = true;
        visit(&mut object.json, path, Missing::Skip, &mut |found| match found {
            Value::Array(references) => {
                references.iter_mut().for_each(|reference| is_clear &= follow(reference, kind, &visible))
            }
            reference => is_clear &= follow(reference, kind, &visible),
        });
        if !is_clear {
            return Err(Stop::NeedsTool(format!(
                "{}: a reference to a {kind} that has no name or fits several",
                object.id()
            )));
        }
    }
    Ok(())
}

struct History {
    earlier: Vec<Identity>,
    current: Identity,
    /// As written in the object, so perhaps empty.
    namespace: String,
}

impl History {
    fn of(resource: &Resource) -> Self {
        Self {
            earlier: resource.earlier.clone(),
            current: resource.current(),
            namespace: resource.object.namespace().to_owned(),
        }
    }
}

/// A RoleBinding sees its own namespace, and the service accounts of each namespace that its subjects name.
fn can_refer_to(object: &Object, own: &Identity, other: &Identity) -> bool {
    let is_named = |subject: &Value| {
        subject["kind"] == "ServiceAccount" && subject["namespace"].as_str() == other.namespace.as_deref()
    };
    own.namespace.is_none()
        || own.namespace == other.namespace
        || other.kind == "ServiceAccount" && object.list("/subjects").iter().any(is_named)
}

/// Updates a reference's namespace. False if it has no name, or fits objects in several.
fn follow(reference: &mut Value, kind: &str, visible: &[&History]) -> bool {
    let written = reference["namespace"].as_str();
    let started_there =
        |other: &History| other.earlier.first().unwrap_or(&other.current).namespace.as_deref() == written;
    let any_started_there = visible.iter().any(|other| started_there(other));
    let fits = |other: &&&History| {
        let is_there =
            if any_started_there { started_there(other) } else { other.current.namespace.as_deref() == written };
        other.earlier.iter().any(|earlier| earlier.kind == kind && reference["name"] == earlier.name)
            && (written.is_none() || is_there)
    };
    let namespaces: BTreeSet<&str> = visible.iter().filter(fits).map(|other| other.namespace.as_str()).collect();
    if let Some(namespace) = namespaces.first().filter(|namespace| !namespace.is_empty()) {
        reference["namespace"] = (*namespace).into();
    }
    namespaces.len() <= 1 && reference["name"].is_string()
}

/// Kustomize follows a rename into some two hundred fields. None can be concerned if the old name is nowhere.
fn check_renames(resources: &[Resource]) -> Result<(), Stop> {
    let mut old_kinds = BTreeMap::<&str, BTreeSet<&str>>::new();
    for resource in resources {
        let is_referred_to = |earlier: &&Identity| REFERRED_TO.split(' ').any(|kind| kind == earlier.kind);
        for old in resource.earlier.iter().filter(is_referred_to).filter(|old| old.name != resource.object.name()) {
            old_kinds.entry(&old.name).or_default().insert(&old.kind);
        }
    }
    for object in resources.iter().map(|resource| &resource.object).filter(|_| !old_kinds.is_empty()) {
        let renamed = |text: &str| {
            let kind = old_kinds.get(text)?.iter().find(|kind| may_name(object.kind(), kind))?;
            Some(format!("a new name for {kind}/{text}, whose name is used elsewhere"))
        };
        if let Some(reason) = find_in_texts(&object.json, &renamed) {
            return Err(Stop::NeedsTool(reason));
        }
    }
    Ok(())
}

/// Whether kustomize may rewrite a name of the kind `named` in an object of the kind `referrer`.
fn may_name(referrer: &str, named: &str) -> bool {
    match named {
        "Deployment" => referrer == "HorizontalPodAutoscaler",
        "Service" => {
            matches!(referrer, "StatefulSet" | "Ingress" | "APIService") || referrer.ends_with("WebhookConfiguration")
        }
        _ => true,
    }
}

fn find_in_texts(value: &Value, look: &dyn Fn(&str) -> Option<String>) -> Option<String> {
    match value {
        Value::Array(items) => items.iter().find_map(|item| find_in_texts(item, look)),
        Value::Object(fields) => fields.values().find_map(|field| find_in_texts(field, look)),
        scalar => look(scalar.as_str()?),
    }
}
