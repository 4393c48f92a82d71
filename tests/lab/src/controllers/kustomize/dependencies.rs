//! Checks a Kustomization's `dependsOn`.

use serde_json::{Value, json};

use super::KIND;
use crate::cluster::api::{Answer, Api, elements, text};

/// Fails, in the real controller's words, unless each dependency is ready, at this revision if it has the same source.
pub fn check(api: &Api, object: &Value, revision: &str) -> Answer<()> {
    for wanted in elements(&object["spec"]["dependsOn"]) {
        let namespace = wanted.get("namespace").unwrap_or(&object["metadata"]["namespace"]);
        let name = format!("{}/{}", text(namespace), text(&wanted["name"]));
        let path = KIND.path(&json!({"metadata": {"namespace": namespace, "name": wanted["name"]}}));
        let dependency = api.get(&path).map_err(|why| format!("dependency '{name}' not found: {why}"))?;
        let status = &dependency["status"];
        let is_ready = |condition: &Value| condition["type"] == "Ready" && condition["status"] == "True";
        if status["observedGeneration"] != dependency["metadata"]["generation"]
            || !elements(&status["conditions"]).iter().any(is_ready)
        {
            return Err(format!("dependency '{name}' is not ready"));
        }
        if source_of(&dependency) == source_of(object) && status["lastAppliedRevision"] != revision {
            return Err(format!("dependency '{name}' revision is not up to date"));
        }
    }
    Ok(())
}

fn source_of(object: &Value) -> [&Value; 3] {
    let source = &object["spec"]["sourceRef"];
    [&source["kind"], source.get("namespace").unwrap_or(&object["metadata"]["namespace"]), &source["name"]]
}
