//! The fields that set labels, annotations, replicas and images.

use regex::Regex;
use serde_json::{Value, json};

use super::Stop;
use super::kustomization::{Image, Labels, Pairs, Replicas};
use super::resource::Resource;
use crate::error::{Error, Result};
use crate::object::Object;

/// Whether a path is made where it is missing.
#[derive(Clone, Copy, PartialEq)]
pub enum Missing {
    Create,
    Skip,
}

/// Calls `change` on each value at a slash-separated path. A list on the way stands for each of its items.
pub fn visit(value: &mut Value, path: &str, missing: Missing, change: &mut dyn FnMut(&mut Value)) {
    let (step, rest) = path.split_once('/').unwrap_or((path, ""));
    match value {
        _ if path.is_empty() => change(value),
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, path, missing, change)),
        Value::Object(_) | Value::Null if missing == Missing::Create => visit(&mut value[step], rest, missing, change),
        _ => value
            .get_mut(step)
            .filter(|child| !child.is_null())
            .into_iter()
            .for_each(|child| visit(child, rest, missing, change)),
    }
}

fn add_pairs(resource: &mut Resource, places: &[(String, Missing)], pairs: &Pairs) -> Result<(), Stop> {
    for (key, value) in pairs {
        let mut added = Vec::new();
        for (path, missing) in places {
            visit(&mut resource.object.json, path, *missing, &mut |found| {
                added.extend(found.get(key).is_none().then(|| path.clone()));
                json_patch::merge(found, &json!({ key: value }));
            });
        }
        if added.len() > 1 {
            resource.shared_pairs.push((key.clone(), added));
        }
    }
    check_shared_pairs(resource)
}

/// In kustomize a pair added in several places is one value, so a later change to one of them leaks into the others.
pub fn check_shared_pairs(resource: &mut Resource) -> Result<(), Stop> {
    for (key, paths) in &resource.shared_pairs {
        let mut values = Vec::new();
        for path in paths {
            visit(&mut resource.object.json, path, Missing::Skip, &mut |found| values.extend(found.get(key).cloned()));
        }
        if values.iter().any(|value| *value != values[0]) {
            let id = resource.object.id();
            return Err(Stop::NeedsTool(format!(
                "{id}: a change to `{key}` in only some of the places where it was added"
            )));
        }
    }
    Ok(())
}

/// Where an object describes those that are made from it.
fn templates(object: &Object) -> &'static [&'static str] {
    match (object.group(), object.kind()) {
        (_, "Deployment" | "ReplicaSet" | "DaemonSet" | "ReplicationController" | "StatefulSet") | ("batch", "Job") => {
            &["spec/template"]
        }
        ("batch", "CronJob") => &["spec/jobTemplate", "spec/jobTemplate/spec/template"],
        _ => &[],
    }
}

/// Where an object selects others by their labels.
fn selectors(object: &Object) -> Vec<(String, Missing)> {
    let at = |path: &str, missing| (format!("spec/{path}/matchLabels"), missing);
    let optional = |paths: &[&str]| paths.iter().map(|path| at(path, Missing::Skip)).collect();
    match (object.group(), object.kind()) {
        (_, "Service" | "ReplicationController") if object.api_version().rsplit('/').next() == Some("v1") => {
            vec![("spec/selector".to_owned(), Missing::Create)]
        }
        ("apps", "Deployment" | "StatefulSet") => {
            let affinities = ["podAffinity", "podAntiAffinity"].into_iter().flat_map(|affinity| {
                [
                    "preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm",
                    "requiredDuringSchedulingIgnoredDuringExecution",
                ]
                .map(|terms| format!("affinity/{affinity}/{terms}"))
            });
            let terms = affinities.chain(["topologySpreadConstraints".to_owned()]);
            let terms = terms.map(|terms| at(&format!("template/spec/{terms}/labelSelector"), Missing::Skip));
            terms.chain([at("selector", Missing::Create)]).collect()
        }
        (_, "Deployment" | "ReplicaSet" | "DaemonSet") => vec![at("selector", Missing::Create)],
        ("batch", "Job") | ("policy", "PodDisruptionBudget") => optional(&["selector"]),
        ("batch", "CronJob") => optional(&["jobTemplate/spec/selector"]),
        ("networking.k8s.io", "NetworkPolicy") => {
            optional(&["podSelector", "ingress/from/podSelector", "egress/to/podSelector"])
        }
        _ => Vec::new(),
    }
}

pub fn add_labels(resource: &mut Resource, labels: &Labels) -> Result<(), Stop> {
    let object = &resource.object;
    let mut places = vec![("metadata/labels".to_owned(), Missing::Create)];
    let is_stateful_set = object.kind() == "StatefulSet";
    if (labels.include_selectors || labels.include_templates) && (!is_stateful_set || object.group() == "apps") {
        places
            .extend(templates(object).iter().map(|template| (format!("{template}/metadata/labels"), Missing::Create)));
        if is_stateful_set && !object.list("/spec/volumeClaimTemplates").is_empty() {
            places.push(("spec/volumeClaimTemplates/metadata/labels".to_owned(), Missing::Create));
        }
    }
    if labels.include_selectors {
        places.extend(selectors(object));
    }
    add_pairs(resource, &places, &labels.pairs)
}

pub fn add_annotations(resource: &mut Resource, pairs: &Pairs) -> Result<(), Stop> {
    let in_templates = templates(&resource.object).iter().map(|template| format!("{template}/metadata/annotations"));
    let paths = in_templates.chain(["metadata/annotations".to_owned()]);
    add_pairs(resource, &paths.map(|path| (path, Missing::Create)).collect::<Vec<_>>(), pairs)
}

pub fn set_replicas(resources: &mut [Resource], replicas: &Replicas) -> Result<()> {
    const KINDS: [&str; 4] = ["Deployment", "ReplicaSet", "ReplicationController", "StatefulSet"];
    let mut outcome = Err(Error::new(format!("`replicas` names `{}`, which is not there", replicas.name))
        .hint("name a Deployment, StatefulSet or ReplicaSet of this kustomization"));
    for resource in resources {
        if KINDS.contains(&resource.object.kind()) && resource.was_ever(|identity| identity.name == replicas.name) {
            visit(&mut resource.object.json, "spec/replicas", Missing::Create, &mut |count| {
                *count = replicas.count.into()
            });
            outcome = Ok(());
        }
    }
    outcome
}

pub fn set_image(resources: &mut [Resource], image: &Image) -> Result<(), Stop> {
    let pattern = Regex::new(&format!("^{}(:[a-zA-Z0-9_.{{}}-]*)?(@sha256:[a-zA-Z0-9_.{{}}-]*)?$", image.name))
        .map_err(|_| Stop::NeedsTool(format!("the unusual or mistyped image name `{}`", image.name)))?;
    let mut change = |found: &mut Value| {
        if let Some(reference) = found.as_str().filter(|reference| pattern.is_match(reference)) {
            *found = renamed(reference, image).into();
        }
    };
    for resource in resources.iter_mut().filter(|resource| !resource.object.is_crd()) {
        visit_container_images(&mut resource.object.json, &mut change);
        for path in ["spec/volumes/image/reference", "spec/template/spec/volumes/image/reference"] {
            visit(&mut resource.object.json, path, Missing::Skip, &mut change);
        }
    }
    Ok(())
}

/// Containers count at any depth, in any kind.
fn visit_container_images(value: &mut Value, change: &mut dyn FnMut(&mut Value)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| visit_container_images(item, change)),
        Value::Object(fields) => {
            for (name, field) in fields {
                visit_container_images(field, change);
                if field.is_array() && (name == "containers" || name == "initContainers") {
                    visit(field, "image", Missing::Skip, change);
                }
            }
        }
        _ => {}
    }
}

fn renamed(reference: &str, image: &Image) -> String {
    // A colon before the first slash belongs to the registry's port.
    let path_start = reference.find('/').unwrap_or(0);
    let name_end = reference[path_start..].find([':', '@']).map_or(reference.len(), |at| path_start + at);
    let (name, version) = reference.split_at(name_end);
    let name = if image.new_name.is_empty() { name } else { &image.new_name };
    match (image.new_tag.as_str(), image.digest.as_str()) {
        ("", "") => format!("{name}{version}"),
        (tag, "") => format!("{name}:{tag}"),
        ("", digest) => format!("{name}@{digest}"),
        (tag, digest) => format!("{name}:{tag}@{digest}"),
    }
}
