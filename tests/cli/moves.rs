//! A cluster changes what it syncs only with consent, and loses nothing on the way.

use std::sync::{Arc, Barrier, Once};

use lab::{Cluster, Host, Lab};
use serde_json::json;

use crate::objects::{SHOP, SHOP_FILE};
use crate::site::*;

#[test]
fn pointing_a_cluster_elsewhere_needs_consent_and_lists_what_would_be_pruned() {
    let site = Site::start(Lab::github);
    site.seed(&[SHOP_FILE]);
    site.bootstrap(MINIMAL).run().succeeds();
    for elsewhere in ["--name=staging", "--repository=other", "--branch=next"] {
        site.read_only(site.bootstrap(elsewhere).args("--yes")).fails(&["--allow=repoint", "prod-context"]);
    }
    site.read_only(site.bootstrap("--name=staging")).fails(&["shop"]);

    site.bootstrap("--branch=next --allow=repoint").run().succeeds();
    site.cluster().assert_synced(&site.repository().on("next"));
    assert!(site.cluster().get(SHOP).is_some());

    site.bootstrap("--repository=other --branch=main --allow=repoint").run().succeeds();
    site.cluster().assert_synced(&site.host.project("acme/other").repository);
    assert!(site.cluster().get(SHOP).is_none());
}

#[test]
fn a_folder_or_project_that_is_gone_is_not_made_anew_over_running_workloads() {
    let site = Site::start(Lab::github);
    let repository = site.seed(&[SHOP_FILE]);
    site.bootstrap(&format!("{MINIMAL} --interval=1h")).run().succeeds();
    let words = ["ConfigMap/default/shop", "--allow=data-loss", "prod-context"];

    repository.remove("clusters");
    site.read_only(site.bootstrap("")).fails(&words).mentions(&["the folder"]);
    site.host.state().projects.clear();
    site.read_only(site.bootstrap("")).fails(&words).mentions(&["the project"]);

    site.bootstrap("--allow=data-loss").run().succeeds();
    site.assert_synced();
    // Now there is nothing but Flux to lose.
    site.repository().remove("clusters");
    site.bootstrap("").run().succeeds();
}

#[test]
fn a_pin_or_another_source_is_not_mistaken_for_the_branch() {
    let site = Site::start(Lab::github);
    let cluster = site.cluster();
    site.bootstrap(&format!("{MINIMAL} --interval=1h")).run().succeeds();
    let (repository, sync) = (site.repository(), site.repository().read(SYNC));

    repository.commit(&[(SYNC, &sync.replace("  prune: true\n", "  prune: true\n  suspend: true\n"))]);
    site.read_only(site.bootstrap("")).fails(&["suspended in Git"]);
    repository.commit(&[(SYNC, &sync)]);

    cluster.merge(Cluster::SOURCE, json!({"spec": {"ref": {"name": "refs/heads/release"}}}));
    site.read_only(site.bootstrap("--branch=refs/heads/main")).fails(&["release → main", "--allow=repoint"]);
    cluster.merge(Cluster::SOURCE, json!({"spec": {"ref": {"name": null, "tag": "v1"}}}));
    site.read_only(site.bootstrap("")).fails(&["tag v1 → main", "--allow=repoint"]);
    repository.commit(&[(SYNC, &sync.replace("branch: main\n", "branch: main\n    tag: v1\n"))]);
    site.read_only(site.bootstrap("--log-level=debug")).fails(&["tag v1", "--only=git"]);

    repository.commit(&[(SYNC, &sync)]);
    cluster.merge(Cluster::KUSTOMIZATION, json!({"spec": {"sourceRef": {"name": "other"}}}));
    cluster.merge(Cluster::SOURCE, json!({"spec": {"ref": {"tag": null}}}));
    site.read_only(site.bootstrap("")).fails(&["GitRepository/flux-system/other", "--allow=repoint"]);
}

#[test]
fn without_pruning_a_move_keeps_the_workloads_and_an_undone_choice_still_leaves() {
    let site = Site::start(Lab::github);
    let (cluster, repository) = (site.cluster(), site.seed(&[SHOP_FILE]));
    site.bootstrap(&format!("{MINIMAL} --components-extra=source-watcher")).run().succeeds();
    repository.commit(&[(SYNC, &(repository.read(SYNC).replace("prune: true", "prune: false") + "  timeout: 7m\n"))]);
    site.bootstrap("").run().succeeds();

    site.bootstrap("--components-extra=").run().succeeds();
    assert_eq!(cluster.names(Cluster::DEPLOYMENTS), ["kustomize-controller", "source-controller"]);

    site.bootstrap("--name=next --allow=repoint").run().succeeds();
    assert_eq!(repository.read(&SYNC.replace("prod", "next")), repository.read(SYNC).replace("/prod", "/next"));
    assert!(cluster.get(SHOP).is_some());
}

#[test]
fn a_move_that_an_earlier_reconcile_undoes_is_made_again_even_with_patches_from_above() {
    let site = Site::start(Lab::github);
    let patched = "resources: [flux-system]\ncommonAnnotations: {team: platform}\n";
    site.seed(&[("clusters/next/kustomization.yaml", patched)]);
    let (cluster, gate) = (site.cluster(), site.cluster().gate());
    site.bootstrap(MINIMAL).run().succeeds();
    let old_url = cluster.source()["spec"]["url"].clone();
    let undoings = [
        ("--name=next", Cluster::KUSTOMIZATION, json!({"path": "./clusters/prod"})),
        ("--name=next --repository=other", Cluster::SOURCE, json!({"url": old_url})),
    ];
    for (flags, path, old_spec) in undoings {
        let (meeting, first) = (Arc::new(Barrier::new(2)), Once::new());
        let at_release = Arc::clone(&meeting);
        gate.server.intercept(move |request, respond| {
            if String::from_utf8_lossy(&request.body).contains(r#""suspend":null"#) {
                first.call_once(|| {
                    at_release.wait();
                    at_release.wait();
                });
            }
            Some(respond())
        });
        let running = site.bootstrap(&format!("{flags} --allow=repoint")).env("KUBECONFIG", &gate.kubeconfig).spawn();
        meeting.wait();
        cluster.merge(path, json!({"spec": old_spec}));
        meeting.wait();
        running.finish().succeeds();
        assert_eq!(cluster.kustomization()["spec"]["path"], "./clusters/next");
    }
    cluster.assert_synced(&site.host.repository("acme/other"));
}
