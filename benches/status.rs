//! `status` on a cluster with many Kustomizations and HelmReleases.

use lab::{Cluster, Conditions, Host, Lab};
use serde_json::{Value, json};

use super::{BOWLINE, Figure, timed, under_time};

const OBJECTS_IN_AN_INVENTORY: usize = 20;

pub fn measure(_: usize) {
    let lab = Lab::start();
    let (gitlab, cluster) = (lab.gitlab(), lab.cluster("prod"));
    cluster.set_conditions(Conditions { applies_only_deployments: true, ..Conditions::default() });
    let host = format!("--hostname={} --ca-file=ca.crt", gitlab.hostname());
    let bootstrap = format!("bootstrap gitlab {host} --owner=acme --repository=fleet --name=prod");
    lab.program(&*BOWLINE).host(&gitlab).cluster(&cluster).args(&bootstrap).run().succeeds();
    // The objects keep the status that they are given only while no controller looks at them.
    let _paused = cluster.pause_controllers();

    println!("\n{:40}{:>18}{:>18}", "status", "bowline", "cluster requests");
    for numbers in [0..5, 5..500, 500..1000] {
        numbers.clone().for_each(|number| add_app(&cluster, number));
        let before = cluster.calls().len();
        let status = under_time(&lab, &BOWLINE).host(&gitlab).cluster(&cluster).args("status").args(&host);
        let Figure { seconds, megabytes } = timed(&lab, status);
        let (case, requests) =
            (format!("{} Kustomizations and HelmReleases", numbers.end * 2), cluster.calls().len() - before);
        println!("{case:40}{seconds:8.3} s{megabytes:5.0} MB{requests:18}");
    }
}

/// A ready Kustomization and a ready HelmRelease, each with an inventory.
fn add_app(cluster: &Cluster, number: usize) {
    let name = format!("app-{number}");
    let source = json!({"kind": "GitRepository", "name": "flux-system"});
    let values: Value = (0..50).map(|setting| (format!("setting{setting}"), json!({"enabled": true}))).collect();
    let kinds = [
        ("kustomize.toolkit.fluxcd.io/v1", "Kustomization", json!({"path": name, "prune": true, "sourceRef": source})),
        (
            "helm.toolkit.fluxcd.io/v2",
            "HelmRelease",
            json!({"chart": {"spec": {"chart": name, "sourceRef": source}}, "values": values}),
        ),
    ];
    let revision = &cluster.source()["status"]["artifact"]["revision"];
    for (api_version, kind, mut spec) in kinds {
        spec["interval"] = json!("10m");
        let metadata = json!({"name": name, "namespace": "flux-system"});
        let path = cluster.apply(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}));
        let ready = json!({
            "type": "Ready", "status": "True", "reason": "Succeeded", "message": "Applied", "observedGeneration": 1,
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        });
        let entry = |object| json!({"id": format!("{name}_object-{object}_apps_Deployment"), "v": "v1"});
        let status = json!({
            "observedGeneration": 1, "conditions": [ready], "lastAppliedRevision": revision, "lastAttemptedRevision": revision,
            "inventory": {"entries": (0..OBJECTS_IN_AN_INVENTORY).map(entry).collect::<Value>()},
        });
        cluster.merge(&format!("{path}/status"), json!({"status": status}));
    }
}
