//! Makes each shard's copies of the controllers that can be sharded.

use serde_json::{Value, json};

use super::patches::Patch;
use super::without_crds;
use crate::error::Result;
use crate::object::Object;
use crate::settings::ShardName;

/// The controllers that Flux can run once for each shard.
pub const SHARDED: [&str; 3] = ["source-controller", "kustomize-controller", "helm-controller"];

pub fn deployment_name(controller: &str, shard: Option<&ShardName>) -> String {
    shard.map_or(controller.to_owned(), |shard| format!("{controller}-{shard}"))
}

/// The Deployments and Services for these shards. They share the main controllers' ServiceAccounts.
pub fn objects(components: &str, shards: &[&ShardName]) -> Result<Vec<Value>> {
    let mut originals = if shards.is_empty() { Vec::new() } else { without_crds(components)? };
    originals.retain(|object| matches!(object.kind(), "Deployment" | "Service") && SHARDED.contains(&object.name()));
    Ok(shards.iter().flat_map(|shard| originals.iter().map(|original| copy_for(shard, original))).collect())
}

/// A shard's object under the name of the main controller that it was copied from.
pub fn as_original(copy: &Object) -> Option<Object> {
    let name = SHARDED.into_iter().find(|name| copy.name().starts_with(name))?;
    let mut original = copy.clone();
    original.json["metadata"]["name"] = json!(name);
    Some(original)
}

fn copy_for(shard: &ShardName, original: &Object) -> Value {
    let (name, mut copy) = (deployment_name(original.name(), Some(shard)), original.json.clone());
    let selector = json!({"app": name});
    let spec = match original.kind() {
        "Service" => json!({"selector": selector}),
        _ => json!({"selector": {"matchLabels": selector}, "template": {"metadata": {"labels": selector}}}),
    };
    json_patch::merge(
        &mut copy,
        &json!({"metadata": {"name": name, "annotations": {"sharding.fluxcd.io/role": "shard"}}, "spec": spec}),
    );
    let own_address = format!("--storage-adv-addr={}.", original.name());
    for argument in
        copy.pointer_mut("/spec/template/spec/containers/0/args").and_then(Value::as_array_mut).into_iter().flatten()
    {
        if let Some(rest) = argument.as_str().and_then(|text| text.strip_prefix(&own_address)) {
            *argument = format!("--storage-adv-addr={name}.{rest}").into();
        }
    }
    copy
}

/// The user's patch of a controller's Deployment, for each shard's copy of it.
pub fn copies_of_patch(patch: &Patch, shards: &[&ShardName]) -> Vec<Patch> {
    let controller =
        patch.target["name"].as_str().filter(|name| SHARDED.contains(name) && patch.target["kind"] == "Deployment");
    let copy = |shard: &&ShardName| {
        let mut copy = patch.clone();
        copy.target["name"] = deployment_name(controller?, Some(shard)).into();
        Some(copy)
    };
    shards.iter().filter_map(copy).collect()
}
