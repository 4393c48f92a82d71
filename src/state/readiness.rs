//! What an object's status says about its current spec.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::credentials::WebhookToken;
use crate::object::Object;

/// The annotation on an object that Bowline suspended.
pub const SUSPENDED_BY_BOWLINE: &str = "bowline/held";
const LONGEST_HEALTHY_DOWNLOAD: SignedDuration = SignedDuration::from_secs(30);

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

/// What a GitRepository's or Kustomization's status says about its current spec.
///
/// A controller writes the conditions first and the rest of the status in a second request. It also stamps conditions
/// with the newest generation, even one that it has not reconciled. So success counts only once the rest agrees.
pub fn of_flux_object(object: &Object) -> Readiness<'_> {
    let text = |field: &str| condition(object, "Ready")[field].as_str().unwrap_or_default();
    match text("status") {
        _ if !has_finished_reconciling(object) => Readiness::Pending,
        "False" => Readiness::Failed { reason: text("reason"), message: text("message") },
        _ if has_reconciled_current_spec(object) => Readiness::Ready,
        _ => Readiness::Pending,
    }
}

/// Whether a reconcile has ended, well or badly, since the spec last changed.
pub fn has_finished_reconciling(object: &Object) -> bool {
    let ready = condition(object, "Ready");
    // A failure leaves the status's own generation behind, so the condition's comes first.
    let generation = ready.get("observedGeneration").unwrap_or(object.at("/status/observedGeneration"));
    generation == object.at("/metadata/generation") && matches!(ready["status"].as_str(), Some("True" | "False"))
}

fn has_reconciled_current_spec(object: &Object) -> bool {
    let attempted = object.at("/status/lastAttemptedRevision").as_str();
    object.at("/status/observedGeneration") == object.at("/metadata/generation")
        && !revision(object).is_empty()
        && attempted.is_none_or(|attempted| attempted == revision(object))
}

/// The revision that a GitRepository has fetched or a Kustomization has applied. It is empty if there is none.
pub fn revision(object: &Object) -> &str {
    object.text(if object.kind() == "GitRepository" {
        "/status/artifact/revision"
    } else {
        "/status/lastAppliedRevision"
    })
}

pub fn is_ready(object: &Object) -> bool {
    of_flux_object(object) == Readiness::Ready
}

/// Whether the object is ready, or is in a routine reconcile that repeats one which succeeded.
pub fn is_healthy(object: &Object) -> bool {
    let last_succeeded = object.at("/status/history/0/lastReconciledStatus").as_str();
    let last_succeeded = last_succeeded.is_none_or(|status| status == "ReconciliationSucceeded");
    is_ready(object) || (is_reconciling(object) && has_reconciled_current_spec(object) && last_succeeded)
}

fn is_reconciling(object: &Object) -> bool {
    condition(object, "Ready")["status"] == "Unknown"
}

fn current_step(object: &Object) -> &str {
    condition(object, "Reconciling")["message"].as_str().filter(|_| is_reconciling(object)).unwrap_or_default()
}

/// Whether a reconcile is under way that may still write objects. Health checks come after the last write.
pub fn may_still_apply(kustomization: &Object) -> bool {
    is_reconciling(kustomization) && !current_step(kustomization).starts_with("Running health checks")
}

/// When kustomize-controller began to download its artifact, if it is still at it.
pub fn downloading_since(kustomization: &Object) -> Option<Timestamp> {
    let since = condition(kustomization, "Reconciling")["lastTransitionTime"].as_str()?.parse().ok();
    since.filter(|_| current_step(kustomization).starts_with("Fetching manifests"))
}

/// kustomize-controller retries a failing download for minutes before it reports the failure.
pub fn is_download_stuck(kustomization: &Object, now: Timestamp) -> bool {
    downloading_since(kustomization).is_some_and(|since| now.duration_since(since) > LONGEST_HEALTHY_DOWNLOAD)
}

/// Whether a Receiver takes requests at this token's path.
pub fn is_receiving(receiver: &Object, token: &WebhookToken) -> bool {
    condition(receiver, "Ready")["status"] == "True"
        && receiver.text("/status/webhookPath") == secrecy::ExposeSecret::expose_secret(&token.path)
}

pub fn is_suspended(object: &Object) -> bool {
    object.at("/spec/suspend") == true
}

/// Whether Bowline suspended this object, in this run or in one that was cut short.
pub fn is_suspended_by_bowline(object: &Object) -> bool {
    object.annotation(SUSPENDED_BY_BOWLINE).is_some()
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
            is_rolled_out(&Object::new(
                json!({"metadata": {"generation": 2}, "spec": {"replicas": 1}, "status": status}),
            ))
        };
        assert!(rolled_out(2, 1, 1));
        assert!(!rolled_out(1, 1, 1) && !rolled_out(2, 2, 1) && !rolled_out(2, 1, 0));
    }

    #[test]
    fn a_failure_counts_only_for_its_own_generation() {
        let failed_at = |generation: u32| {
            let ready = json!({"type": "Ready", "status": "False", "reason": "R", "message": "m", "observedGeneration": generation});
            Object::new(
                json!({"metadata": {"generation": 3}, "status": {"observedGeneration": 1, "conditions": [ready]}}),
            )
        };
        assert_eq!(of_flux_object(&failed_at(3)), Readiness::Failed { reason: "R", message: "m" });
        assert_eq!(of_flux_object(&failed_at(2)), Readiness::Pending);
    }

    fn kustomization(ready: &str, mut status: Value) -> Object {
        status["conditions"] = json!([{"type": "Ready", "status": ready, "observedGeneration": 2}]);
        Object::new(json!({"kind": "Kustomization", "metadata": {"generation": 2}, "status": status}))
    }

    #[test]
    fn success_counts_only_once_the_whole_status_is_written() {
        let status = |generation: u32, attempted: &str, applied: &str| json!({"observedGeneration": generation, "lastAttemptedRevision": attempted, "lastAppliedRevision": applied});
        assert!(is_ready(&kustomization("True", status(2, "b", "b"))));
        for half_written in [status(1, "b", "b"), status(2, "b", "a"), status(2, "", "")] {
            assert_eq!(of_flux_object(&kustomization("True", half_written)), Readiness::Pending);
        }
    }

    #[test]
    fn a_routine_reconcile_is_healthy_and_a_retry_is_not() {
        let after = |outcome: &str| {
            let history = json!([{"lastReconciledStatus": outcome}]);
            kustomization("Unknown", json!({"observedGeneration": 2, "lastAppliedRevision": "a", "history": history}))
        };
        assert!(is_healthy(&after("ReconciliationSucceeded")) && !is_ready(&after("ReconciliationSucceeded")));
        assert!(!is_healthy(&after("HealthCheckFailed")));
    }

    #[test]
    fn a_download_counts_as_stuck_only_once_it_has_lasted() {
        let condition = serde_json::json!({
            "type": "Reconciling", "status": "True", "message": "Fetching manifests for revision main",
            "lastTransitionTime": "1970-01-01T00:00:00Z",
        });
        let root = Object::new(
            serde_json::json!({"status": {"conditions": [condition, {"type": "Ready", "status": "Unknown"}]}}),
        );
        let is_stuck_at = |second| is_download_stuck(&root, Timestamp::from_second(second).unwrap());
        assert!(!is_stuck_at(29) && is_stuck_at(31));
    }
}
