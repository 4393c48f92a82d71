//! Many clusters from one config file.

use std::sync::Barrier;

use lab::{Host, Lab};
use serde_json::json;

use crate::site::*;

/// Writes a kubeconfig for a port on which nothing listens, and returns that address.
pub fn write_dead_kubeconfig(lab: &Lab, name: &str) -> String {
    let address = format!("127.0.0.1:{}", lab::unused_port());
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": {"server": format!("https://{address}")}}],
        "users": [{"name": name, "user": {"token": "unused"}}],
    });
    lab.write(name, config.to_string());
    address
}

#[test]
fn one_commit_serves_all_and_a_dead_cluster_does_not_stop_the_rest() {
    let site = Site::start(Lab::gitlab);
    let (eu, us) = (site.cluster(), site.lab.cluster("us-context"));
    write_dead_kubeconfig(&site.lab, "dead");
    let clusters = json!([
        {"name": "eu", "context": "prod-context"},
        {"name": "us", "kubeconfig": us.kubeconfig(), "sync-period": "2m", "read-write-key": true},
        {"name": "offline-1", "kubeconfig": "dead"},
    ]);
    site.lab.write("fleet.yaml", format!("{}sync-period: 7m\nclusters: {clusters}\n", site.config()));
    let fleet = |flags: &str| site.bowline("bootstrap --config=fleet.yaml --timeout=100s").args(flags);

    fleet("").run().fails(&["offline-1"]);
    let repository = site.repository();
    assert_eq!(repository.commit_count(), 1);
    for (cluster, period, writable) in [(eu, "7m0s", false), (&us, "2m0s", true)] {
        cluster.assert_synced(&repository);
        assert_eq!(cluster.kustomization()["spec"]["interval"], period);
        assert!(site.host.keys(PROJECT).iter().any(|key| key.key == cluster.public_key() && key.writable == writable));
    }
    assert_eq!(site.host.keys(PROJECT).len(), 2);

    let (fetches, writes) =
        (|| site.host.server.calls().iter().filter(|call| call.path().ends_with("-pack")).count(), us.writes());
    let at_first = fetches();
    site.read_only(fleet("--name=eu")).succeeds();
    let before = fetches();
    site.read_only(fleet("--name=eu,us --jobs=1")).succeeds().never_shows("offline-1");
    assert_eq!(fetches() - before, before - at_first, "two clusters fetched more often than one");

    fleet("--name=eu --log-level=debug").run().succeeds();
    assert!(!repository.read("clusters/us/flux-system/gotk-components.yaml").contains("--log-level=debug"));
    assert_eq!(us.writes(), writes);
    site.read_only(fleet("--name=asia")).rejects(&["asia"]);
}

#[test]
fn host_requests_grow_by_at_most_a_constant_per_cluster() {
    let requests = [1, 10, 100].map(|size| {
        let site = Site::start(Lab::github);
        let clusters: Vec<_> = (0..size).map(|number| json!({"name": format!("edge-{number}")})).collect();
        site.lab.write("fleet.yaml", format!("{}clusters: {}\n", site.config(), json!(clusters)));
        bowline(&site.lab, "bootstrap --config=fleet.yaml --only=git").args(MINIMAL).host(&site.host).run().succeeds();
        assert_eq!((site.repository().commit_count(), site.repository().files().len()), (1, 4 * size));
        site.host.server.calls().len()
    });
    // Without a cluster there is no key to add, so here the constant is zero.
    assert_eq!(requests, [requests[0]; 3]);
}

#[test]
fn neither_a_dead_first_cluster_nor_a_stuck_one_holds_up_the_next() {
    let site = Site::start(Lab::gitlab);
    let stuck = site.lab.cluster("stuck-context");
    stuck.set_conditions(lab::Conditions { taint: Some("infra"), ..lab::Conditions::default() });
    write_dead_kubeconfig(&site.lab, "dead");
    let clusters = json!([
        {"name": "offline", "kubeconfig": "dead"},
        {"name": "stuck", "kubeconfig": stuck.kubeconfig()},
        {"name": "prod", "context": "prod-context"},
    ]);
    let config = site.config().replace(&format!("hostname: {}\n", site.host.hostname()), "");
    site.lab.write("fleet.yaml", format!("{config}clusters: {clusters}\n"));
    let fleet = site.bowline(&format!("bootstrap --config=fleet.yaml --jobs=1 --timeout=30s {MINIMAL}"));
    fleet.env("GITLAB_HOST", site.host.hostname()).run().fails(&["offline", "--toleration-keys"]);
    site.assert_synced();
}

#[test]
fn clusters_in_different_repositories_run_side_by_side() {
    let site = Site::start(Lab::gitlab);
    let clusters = json!([{"name": "eu", "repository": "eu"}, {"name": "us", "repository": "us"}]);
    site.lab.write("fleet.yaml", format!("{}clusters: {clusters}\n", site.config()));
    // Neither push is answered before the other has arrived.
    let pushes = Barrier::new(2);
    site.host.server.intercept(move |request, respond| {
        if request.call.is_push() {
            pushes.wait();
        }
        Some(respond())
    });
    let fleet = bowline(&site.lab, "bootstrap --config=fleet.yaml --only=git --timeout=60s").host(&site.host);
    fleet.args(MINIMAL).run().succeeds().mentions(&["eu: Pushing", "us: Pushing"]);
    assert_eq!(["acme/eu", "acme/us"].map(|project| site.host.repository(project).commit_count()), [1, 1]);
}

#[test]
fn two_entries_never_share_a_cluster_or_a_folder() {
    let site = Site::start(Lab::gitlab);
    let fleet = |clusters: serde_json::Value, flags: &str| {
        site.lab.write("fleet.yaml", format!("{}clusters: {clusters}\n", site.config()));
        site.bowline(&format!("bootstrap --config=fleet.yaml --timeout=100s {MINIMAL} {flags}")).run()
    };
    let nested = json!([{"name": "a", "path": "eu"}, {"name": "b", "path": "eu/b", "author-name": "Other"}]);
    fleet(nested, "--only=git --dry-run").fails(&["overlaps"]);

    let entry = |name| json!({"name": name, "repository": name, "context": "prod-context"});
    fleet(json!([entry("a"), entry("b")]), "").fails(&[]);
    assert_eq!(site.host.state().projects.len(), 1);
}
