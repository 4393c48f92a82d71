use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;

fn view<V: View>(json: Value) -> V {
    V::read(&Object::new(json)).unwrap()
}

fn kustomization(ready: &str, mut status: Value) -> FluxObject {
    status["conditions"] = json!([{"type": "Ready", "status": ready, "observedGeneration": 2}]);
    view(json!({"kind": "Kustomization", "metadata": {"generation": 2}, "status": status}))
}

#[test]
fn a_rollout_is_not_done_while_the_old_pod_serves() {
    let rolled_out = |observed: u32, replicas: u32, available: u32| {
        let status = json!({"observedGeneration": observed, "replicas": replicas, "updatedReplicas": 1, "availableReplicas": available});
        view::<Deployment>(json!({"metadata": {"generation": 2}, "spec": {"replicas": 1}, "status": status}))
            .is_rolled_out()
    };
    assert!(rolled_out(2, 1, 1));
    assert!(!rolled_out(1, 1, 1) && !rolled_out(2, 2, 1) && !rolled_out(2, 1, 0));
}

#[test]
fn a_failure_counts_only_for_its_own_generation() {
    let failed_at = |generation: u32| -> FluxObject {
        let ready = json!({"type": "Ready", "status": "False", "reason": "R", "message": "m", "observedGeneration": generation});
        view(json!({"metadata": {"generation": 3}, "status": {"observedGeneration": 1, "conditions": [ready]}}))
    };
    assert_eq!(failed_at(3).readiness(), Readiness::Failed { reason: "R", message: "m" });
    assert_eq!(failed_at(2).readiness(), Readiness::Pending);
}

#[test]
fn success_counts_only_once_the_whole_status_is_written() {
    let status = |generation: u32, attempted: &str, applied: &str| json!({"observedGeneration": generation, "lastAttemptedRevision": attempted, "lastAppliedRevision": applied});
    assert!(kustomization("True", status(2, "b", "b")).is_ready());
    for half_written in [status(1, "b", "b"), status(2, "b", "a"), status(2, "", "")] {
        assert_eq!(kustomization("True", half_written).readiness(), Readiness::Pending);
    }
}

#[test]
fn a_routine_reconcile_is_healthy_and_a_retry_is_not() {
    let after = |outcome: &str| {
        let history = json!([{"lastReconciledStatus": outcome}]);
        kustomization("Unknown", json!({"observedGeneration": 2, "lastAppliedRevision": "a", "history": history}))
    };
    assert!(after("ReconciliationSucceeded").is_healthy() && !after("ReconciliationSucceeded").is_ready());
    assert!(!after("HealthCheckFailed").is_healthy());
}

#[test]
fn a_download_counts_as_stuck_only_once_it_has_lasted() {
    let step = json!({
        "type": "Reconciling", "status": "True", "message": "Fetching manifests for revision main",
        "lastTransitionTime": "1970-01-01T00:00:00Z",
    });
    let root: FluxObject = view(json!({"status": {"conditions": [step, {"type": "Ready", "status": "Unknown"}]}}));
    let is_stuck_at = |second| root.is_download_stuck(Timestamp::from_second(second).unwrap());
    assert!(!is_stuck_at(29) && is_stuck_at(31));
}

#[test]
fn the_commit_of_an_oci_artifact_is_in_its_metadata() {
    let artifact =
        json!({"revision": "prod@sha256:ab", "metadata": {"org.opencontainers.image.revision": "main@sha1:12"}});
    let source: FluxObject = view(json!({"kind": "OCIRepository", "status": {"artifact": artifact}}));
    let root = kustomization(
        "True",
        json!({"lastAppliedRevision": "prod@sha256:ab", "lastAppliedOriginRevision": "main@sha1:12"}),
    );
    for object in [source, root] {
        assert_eq!([object.revision(), object.origin_revision()], ["prod@sha256:ab", "main@sha1:12"]);
    }
}

#[test]
fn an_inventory_names_objects_with_colons_and_without_a_group() {
    let entries = json!([{"id": "_system__a_b_rbac.authorization.k8s.io_ClusterRole", "v": "v1"}, {"id": "a_b__Secret", "v": "v1"}]);
    let status = kustomization("True", json!({"inventory": {"entries": entries}})).status;
    let named =
        status.inventory_entries().iter().map(|entry| format!("{} {}", entry.api_version(), entry.id().unwrap()));
    assert_eq!(named.collect::<Vec<_>>(), ["rbac.authorization.k8s.io/v1 ClusterRole/system:a_b", "v1 Secret/a/b"]);
}

#[test]
fn null_fields_are_absent_except_in_values_and_a_wrong_value_is_not_quoted() {
    let spec = json!({"dependsOn": null, "values": {"limits": null}});
    let release: HelmRelease = view(json!({"metadata": {"labels": null}, "spec": spec}));
    assert_eq!(release.spec.values, json!({"limits": null}));
    let error = Kustomization::read(&Object::new(json!({"spec": {"prune": "hunter2"}}))).unwrap_err().to_string();
    assert!(error.contains("a boolean") && !error.contains("hunter2"), "{error}");
}

#[test]
fn a_release_has_the_names_that_helm_controller_derives() {
    let names = |name: &str, spec: Value| {
        let release: HelmRelease = view(json!({"metadata": {"name": name, "namespace": "own"}, "spec": spec}));
        format!("{} {} {}", release.release_name(), release.target_namespace(), release.storage_namespace())
    };
    assert_eq!(names("a", json!({})), "a own own");
    assert_eq!(names("a", json!({"targetNamespace": "t"})), "t-a t own");
    assert_eq!(names("a", json!({"targetNamespace": "t", "releaseName": "r", "storageNamespace": "s"})), "r t s");
    assert_eq!(names(&"a".repeat(54), json!({})), format!("{}-a3f01b693925 own own", "a".repeat(40)));
}

#[test]
fn a_release_reads_from_the_chart_beside_its_repository() {
    let chart =
        json!({"spec": {"chart": "c", "sourceRef": {"kind": "HelmRepository", "name": "r", "namespace": "charts"}}});
    let release: FluxObject =
        view(json!({"kind": "HelmRelease", "metadata": {"name": "a", "namespace": "own"}, "spec": {"chart": chart}}));
    assert_eq!(release.source(), Some(Kind::HelmChart.id("charts", "own-a")));
    let spec = json!({"chart": "c", "sourceRef": {"kind": "HelmRepository", "name": "r"}});
    let chart: FluxObject = view(json!({"kind": "HelmChart", "metadata": {"namespace": "charts"}, "spec": spec}));
    assert_eq!(chart.source(), release.chart_repository());
}

#[test]
fn a_variable_in_one_field_leaves_the_others_readable() {
    let spec = json!({"prune": "${PRUNE}", "path": "./apps", "sourceRef": {"kind": "GitRepository", "name": "fleet"}});
    let root = Object::new(json!({"metadata": {"namespace": "flux-system"}, "spec": spec}));
    let read = WrittenKustomization::of(&root);
    assert_eq!((read.prunes, read.path, read.source_namespace), (false, Some("./apps"), "flux-system"));
}

#[test]
fn a_crd_has_no_stored_type_if_it_does_not_serve_that_version() {
    let versions = json!([{"name": "v1beta1", "served": false, "storage": true}, {"name": "v1", "served": true}]);
    let object =
        Object::new(json!({"spec": {"group": "example.com", "names": {"kind": "Shop"}, "versions": versions}}));
    let crd = Crd::of(&object);
    assert_eq!((crd.storage_version(), crd.stored_type()), ("v1beta1", None));
    assert_eq!(crd.served_types(), [("example.com/v1".to_owned(), "Shop".to_owned())]);
}
