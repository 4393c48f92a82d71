//! `uninstall` removes Flux and its key, and keeps workloads and Git.

use std::sync::{Arc, Mutex};

use lab::{Cluster, Host, Lab, wait_until};
use serde_json::json;

use crate::objects::{SHOP, SHOP_FILE};
use crate::site::*;

#[test]
fn flux_and_its_key_go_while_workloads_and_git_stay() {
    let site = Arc::new(Site::start(Lab::gitlab));
    let cluster = site.cluster();
    cluster.collect_garbage();
    let repository = site.seed(&[SHOP_FILE]);
    site.bootstrap("").run().succeeds();
    cluster.apply(json!({
        "apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "spec": {"interval": "1h"},
        "metadata": {
            "name": "shop", "namespace": "default", "finalizers": ["finalizers.fluxcd.io"],
            "labels": {"kustomize.toolkit.fluxcd.io/name": "apps"},
        },
    }));
    let tip = repository.tip();
    site.read_only(site.command("uninstall")).rejects(&["--yes"]);

    // Deleting a sync object, or its CRD, prunes for as long as a controller runs.
    let (gate, pods_at_deletions) = (cluster.gate(), Arc::new(Mutex::new(Vec::new())));
    let (record, observed) = (Arc::clone(&pods_at_deletions), Arc::clone(&site));
    gate.server.intercept(move |request, respond| {
        if request.call.method == "DELETE" && request.call.path().contains("toolkit.fluxcd.io") {
            record.lock().unwrap().push(observed.cluster().names(&format!("{NAMESPACE}/pods")).len());
        }
        Some(respond())
    });
    site.command("uninstall --yes").env("KUBECONFIG", &gate.kubeconfig).run().succeeds();
    assert_eq!(pods_at_deletions.lock().unwrap().iter().max(), Some(&0));

    wait_until("the namespace and the CRDs to go", || {
        cluster.get(NAMESPACE).is_none() && cluster.names(Cluster::DEFINITIONS).is_empty()
    });
    for roles in ["clusterroles", "clusterrolebindings"] {
        let path = format!("/apis/rbac.authorization.k8s.io/v1/{roles}?labelSelector=app.kubernetes.io/part-of%3Dflux");
        assert_eq!(cluster.names(&path), Vec::<String>::new());
    }
    assert!(cluster.get(SHOP).is_some());
    assert_eq!((site.host.keys(PROJECT), repository.tip()), (vec![], tip));
    site.read_only(site.command("uninstall --yes")).succeeds();

    site.bootstrap("").run().succeeds();
    site.command("uninstall --yes --keep-namespace --delete-manifests").run().succeeds();
    assert_eq!(cluster.get(NAMESPACE).unwrap()["status"]["phase"], "Active");
    assert_eq!(repository.files(), ["README.md", SHOP_FILE.0]);
    assert!(cluster.get(SHOP).is_some());
}

#[test]
fn nothing_is_removed_from_the_wrong_place_or_by_halves() {
    let site = Site::start(Lab::github);
    site.bootstrap(MINIMAL).run().succeeds();
    site.cluster().apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "billing"}}));
    site.read_only(site.command("uninstall --yes --namespace=billing")).fails(&["flux-system"]);

    site.host.protect(PROJECT, "main");
    site.command("uninstall --yes --delete-manifests").run().fails(&["protected", "--pull-request"]);
    assert!(site.cluster().kustomization()["spec"]["suspend"].is_null());
    site.assert_one_key(false);

    let own_title = site.host.project(PROJECT).keys[0].title.clone();
    site.host.edit(PROJECT, |project| project.keys[0].title = "bowline:clusters/prod:flux-system:twin:0".to_owned());
    site.read_only(site.command("uninstall --yes --delete-manifests")).fails(&["--allow=data-loss"]);

    site.host.edit(PROJECT, |project| project.keys[0].title = own_title);
    site.cluster().delete(Cluster::SECRET);
    site.command("uninstall --yes --keep-namespace").run().succeeds();
    assert_eq!(site.host.keys(PROJECT), []);
}
