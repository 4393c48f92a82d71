//! The fields that set labels, annotations and replicas.

use serde_json::{Value, json};

use super::field_spec::{Missing, Places, visit};
use super::kustomization::{Labels, Pairs, Replicas};
use super::resource::{Resource, SharedPair};
use super::resources::{Names, Resources};
use crate::error::{Error, Result};
use crate::object::Object;

fn add_pairs(resource: &mut Resource, usual: Vec<(String, Missing)>, places: Places<'_>, pairs: &Pairs) {
    let mut paths = if places.includes_usual { usual } else { Vec::new() };
    let listed = places.listed_for(resource.object.api_version(), resource.object.kind());
    paths.extend(listed.into_iter().map(|spec| (spec.path.clone(), spec.missing())));
    for (key, value) in pairs {
        let mut added = Vec::new();
        for (path, missing) in &paths {
            visit(&mut resource.object.json, path, *missing, &mut |found| {
                added.extend(found.get(key).is_none().then(|| path.clone()));
                json_patch::merge(found, &json!({ key: value }));
            });
        }
        if added.len() > 1 {
            resource.shared_pairs.push(SharedPair { key: key.clone(), value: value.as_str().into(), paths: added });
        }
    }
    spread_shared_pairs(resource, &Value::Null);
}

/// In kustomize a pair added in several places is one value, so a later change to one of them shows in the others.
///
/// Of several places that a merge `patch` sets, the last one counts, even if it repeats the old value.
pub fn spread_shared_pairs(resource: &mut Resource, patch: &Value) {
    for SharedPair { key, value, paths } in &mut resource.shared_pairs {
        let (mut latest, mut patch) = (value.clone(), patch.clone());
        paths.sort();
        paths.retain(|path| {
            let (mut is_there, mut is_patched) = (false, false);
            visit(&mut patch, path, Missing::Skip, &mut |pairs| is_patched |= pairs.get(&*key).is_some());
            visit(&mut resource.object.json, path, Missing::Skip, &mut |pairs| {
                is_there |= pairs.get(&*key).is_some();
                if let Some(changed) = pairs.get(&*key).filter(|found| is_patched || *found != value) {
                    latest = changed.clone();
                }
            });
            is_there
        });
        *value = latest;
        for path in paths {
            visit(&mut resource.object.json, path, Missing::Skip, &mut |pairs: &mut Value| {
                pairs.get_mut(&*key).into_iter().for_each(|found| *found = value.clone());
            });
        }
    }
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

pub fn add_labels(resource: &mut Resource, labels: &Labels, places: Places<'_>) {
    let object = &resource.object;
    let mut usual = vec![("metadata/labels".to_owned(), Missing::Create)];
    let is_stateful_set = object.kind() == "StatefulSet";
    if (labels.include_selectors || labels.include_templates) && (!is_stateful_set || object.group() == "apps") {
        usual.extend(templates(object).iter().map(|template| (format!("{template}/metadata/labels"), Missing::Create)));
        if is_stateful_set {
            usual.push(("spec/volumeClaimTemplates[]/metadata/labels".to_owned(), Missing::Create));
        }
    }
    if labels.include_selectors {
        usual.extend(selectors(object));
    }
    add_pairs(resource, usual, places, &labels.pairs);
}

pub fn add_annotations(resource: &mut Resource, pairs: &Pairs, places: Places<'_>) {
    let in_templates = templates(&resource.object).iter().map(|template| format!("{template}/metadata/annotations"));
    let usual = ["metadata/annotations".to_owned()].into_iter().chain(in_templates);
    add_pairs(resource, usual.map(|path| (path, Missing::Create)).collect(), places, pairs);
}

pub fn set_replicas(resources: &mut Resources, replicas: &Replicas, places: Places<'_>) -> Result<()> {
    const KINDS: [&str; 4] = ["Deployment", "ReplicaSet", "ReplicationController", "StatefulSet"];
    let paths_in = |object: &Object| {
        let usual =
            (places.includes_usual && KINDS.contains(&object.kind())).then_some(("spec/replicas", Missing::Create));
        let listed = places.listed_for(object.api_version(), object.kind());
        Vec::from_iter(listed.into_iter().map(|spec| (&*spec.path, spec.missing())).chain(usual))
    };
    let positions = resources.find(Names::Exactly(&replicas.name), |resource| {
        resource.was_ever(|identity| identity.name == replicas.name) && !paths_in(&resource.object).is_empty()
    });
    if positions.is_empty() {
        return Err(Error::new(format!("`replicas` names `{}`, which is not there", replicas.name))
            .hint("name a Deployment, StatefulSet or ReplicaSet of this kustomization"));
    }
    let set = |resource: &mut Resource| {
        for (path, missing) in paths_in(&resource.object) {
            visit(&mut resource.object.json, path, missing, &mut |count| *count = replicas.count.into());
        }
        Ok(())
    };
    positions.into_iter().try_for_each(|position| resources.change(position, set))
}
