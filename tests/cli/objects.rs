//! Writes and reads the Kubernetes objects that tests share.

use serde_json::Value;

/// A workload of the user's own, in a file that the cluster syncs.
pub const SHOP_FILE: (&str, &str) =
    ("clusters/prod/shop.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: shop, namespace: default}\n");
pub const SHOP: &str = "/api/v1/namespaces/default/configmaps/shop";

/// The objects in a YAML stream.
#[track_caller]
pub fn parse(stream: &str) -> Vec<Value> {
    let documents: Vec<Value> = serde_saphyr::from_str_multiple(stream).expect("the text is YAML");
    documents.into_iter().filter(|document| !document.is_null()).collect()
}

#[track_caller]
pub fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let found = objects.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name);
    found.unwrap_or_else(|| panic!("there is no {kind} `{name}`"))
}

pub fn pod(deployment: &Value) -> &Value {
    &deployment["spec"]["template"]["spec"]
}

#[track_caller]
pub fn container<'a>(deployment: &'a Value, name: &str) -> &'a Value {
    let mut containers = pod(deployment)["containers"].as_array().into_iter().flatten();
    containers.find(|container| container["name"] == name).expect("the Deployment has this container")
}

/// The arguments of a Deployment's `manager` container.
#[track_caller]
pub fn arguments(deployment: &Value) -> Vec<String> {
    serde_json::from_value(container(deployment, "manager")["args"].clone()).unwrap_or_default()
}

#[track_caller]
pub fn has_argument(deployment: &Value, argument: &str) -> bool {
    arguments(deployment).iter().any(|given| given == argument)
}

/// `text` as an editor on Windows saves it.
pub fn as_saved_on_windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}
