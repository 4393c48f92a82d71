//! What an object's status says about its current spec.

use serde_json::Value;

use crate::manifests::Object;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Readiness<'a> {
    Ready,
    /// No verdict yet on this generation.
    Pending,
    Failed {
        reason: &'a str,
        message: &'a str,
    },
}

pub fn condition<'a>(object: &'a Object, kind: &str) -> &'a Value {
    object.list("/status/conditions").iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

/// Reads a Flux object's Ready condition by its own generation, since a failure leaves the status's behind.
pub fn of_flux_object(object: &Object) -> Readiness<'_> {
    let ready = condition(object, "Ready");
    let generation = ready.get("observedGeneration").unwrap_or(object.at("/status/observedGeneration"));
    let text = |field: &str| ready[field].as_str().unwrap_or_default();
    match text("status") {
        _ if generation != object.at("/metadata/generation") => Readiness::Pending,
        "True" => Readiness::Ready,
        "False" => Readiness::Failed { reason: text("reason"), message: text("message") },
        _ => Readiness::Pending,
    }
}

pub fn is_ready(object: &Object) -> bool {
    of_flux_object(object) == Readiness::Ready
}

pub fn is_suspended(object: &Object) -> bool {
    object.at("/spec/suspend") == true
}

pub fn is_available(deployment: &Object) -> bool {
    count(deployment, "/status/availableReplicas") > 0
}

/// Whether every pod runs the current spec and no old one is left.
pub fn is_rolled_out(deployment: &Object) -> bool {
    let (wanted, updated) = (count(deployment, "/spec/replicas"), count(deployment, "/status/updatedReplicas"));
    count(deployment, "/status/observedGeneration") >= count(deployment, "/metadata/generation")
        && updated >= wanted
        && count(deployment, "/status/replicas") <= updated
        && count(deployment, "/status/availableReplicas") >= updated
}

/// The label selector for a Deployment's pods.
pub fn pod_selector(deployment: &Object) -> String {
    let labels = deployment.at("/spec/selector/matchLabels").as_object().into_iter().flatten();
    labels.map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default())).collect::<Vec<_>>().join(",")
}

fn count(object: &Object, pointer: &str) -> u64 {
    object.at(pointer).as_u64().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_rollout_is_not_done_while_the_old_pod_serves() {
        let rolled_out = |observed: u32, replicas: u32, available: u32| {
            let status = json!({"observedGeneration": observed, "replicas": replicas, "updatedReplicas": 1, "availableReplicas": available});
            is_rolled_out(&Object(json!({"metadata": {"generation": 2}, "spec": {"replicas": 1}, "status": status})))
        };
        assert!(rolled_out(2, 1, 1));
        assert!(!rolled_out(1, 1, 1) && !rolled_out(2, 2, 1) && !rolled_out(2, 1, 0));
    }

    #[test]
    fn a_failure_counts_only_for_its_own_generation() {
        let failed_at = |generation: u32| {
            let ready = json!({"type": "Ready", "status": "False", "reason": "R", "message": "m", "observedGeneration": generation});
            Object(json!({"metadata": {"generation": 3}, "status": {"observedGeneration": 1, "conditions": [ready]}}))
        };
        assert_eq!(of_flux_object(&failed_at(3)), Readiness::Failed { reason: "R", message: "m" });
        assert_eq!(of_flux_object(&failed_at(2)), Readiness::Pending);
    }
}
