//! Changing the version or the components without losing objects.

use lab::{Cluster, Lab, without_schemas};
use serde_json::json;

use crate::site::*;

/// The lab never runs this kind's controller, which would not start without the version that it was built for.
const IMAGES: &str = "imagerepositories.image.toolkit.fluxcd.io";

/// Publishes Flux as `version` with ImageRepositories served in `served` and stored in the last of them.
fn publish(lab: &Lab, version: &str, served: &[&str]) {
    let entry = |name: &&str| {
        format!(
            "  - name: {name}\n    schema:\n      openAPIV3Schema:\n        type: object\n        \
             x-kubernetes-preserve-unknown-fields: true\n    served: true\n    storage: {}\n",
            served.last() == Some(name)
        )
    };
    let versions: String = served.iter().map(entry).collect();
    let edit = |document: &str| match document.split_once("  versions:\n") {
        Some((head, _)) if head.contains(IMAGES) => format!("{head}  versions:\n{versions}"),
        _ => document.to_owned(),
    };
    lab.releases
        .publish(version, |text| without_schemas(text).split("---\n").map(edit).collect::<Vec<_>>().join("---\n"));
}

#[test]
fn stored_objects_are_migrated_and_what_would_break_is_refused_first() {
    let site = Site::start(Lab::github);
    let cluster = site.cluster();
    publish(&site.lab, "v2.6.0", &["v1beta2"]);
    publish(&site.lab, "v2.7.0", &["v1beta2", "v1"]);
    publish(&site.lab, "v2.8.0", &["v1"]);
    let image = |name: &str, version: &str| {
        json!({
            "apiVersion": format!("image.toolkit.fluxcd.io/{version}"), "kind": "ImageRepository",
            "metadata": {"name": name, "namespace": "flux-system"}, "spec": {"image": name},
        })
    };
    site.bootstrap(&format!("{MINIMAL} --components-extra=image-reflector-controller --version=v2.6.0"))
        .run()
        .succeeds();
    cluster.apply(image("by-hand", "v1beta2"));

    // No API version is served by both releases, so nothing can be rewritten.
    site.read_only(site.bootstrap("--version=v2.8.0")).fails(&["ImageRepository", "v1beta2", "v2.7"]);
    site.repository().commit(&[("clusters/prod/early.yaml", &image("early", "v1beta2").to_string())]);
    site.read_only(site.prepare("--version=v2.8.0")).fails(&["early.yaml", "upgrade with `--version=v2.7"]);
    site.repository().remove("clusters/prod/early.yaml");
    site.bootstrap("--version=v2.7.0").run().succeeds();

    let apps = json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization",
        "metadata": {"name": "apps", "namespace": "flux-system"},
        "spec": {"interval": "1h", "path": "./apps", "prune": true,
                 "sourceRef": {"kind": "GitRepository", "name": "flux-system"}},
    });
    let commit = |path: &str, object: serde_json::Value| site.repository().commit(&[(path, &format!("{object:#}"))]);
    commit("clusters/prod/apps.yaml", apps);
    commit("clusters/prod/own.yaml", image("own", "v1beta2"));
    commit("apps/assets.yaml", image("assets", "v1beta2"));
    commit("unsynced/old.yaml", image("old", "v1beta2"));
    site.bootstrap("--log-level=debug").run().succeeds();
    let refusal = site.read_only(site.bootstrap("--version=v2.8.0"));
    refusal.fails(&["clusters/prod/own.yaml", "apps/assets.yaml"]).never_shows("unsynced/old.yaml");

    commit("clusters/prod/own.yaml", image("own", "v1"));
    commit("apps/assets.yaml", image("assets", "v1"));
    site.bootstrap("--version=latest").run().succeeds();
    assert!(site.repository().read(COMPONENTS).contains("# Flux Version: v2.8.0\n"));
    let definition = cluster.get(&format!("{}/{IMAGES}", Cluster::DEFINITIONS)).unwrap();
    assert_eq!(definition["status"]["storedVersions"], json!(["v1"]));
    let migrated = cluster.get("/apis/image.toolkit.fluxcd.io/v1/namespaces/flux-system/imagerepositories/by-hand");
    assert_eq!(migrated.unwrap()["spec"]["image"], "by-hand");
    site.assert_synced();
}

#[test]
fn dropping_a_component_whose_kinds_are_in_use_needs_consent() {
    let site = Site::start(Lab::gitlab);
    let cluster = site.cluster();
    site.bootstrap(&format!("{MINIMAL} --components-extra=image-reflector-controller")).run().succeeds();
    cluster.apply(json!({
        "apiVersion": "image.toolkit.fluxcd.io/v1", "kind": "ImageRepository",
        "metadata": {"name": "storefront", "namespace": "default"}, "spec": {"image": "registry.example.com/shop"},
    }));
    site.read_only(site.bootstrap("--components-extra= --yes")).fails(&["storefront", "--allow=data-loss"]);
    site.bootstrap("--components-extra= --allow=data-loss").run().succeeds();
    assert_eq!(cluster.names(Cluster::DEPLOYMENTS), ["kustomize-controller", "source-controller"]);
    site.assert_synced();
}
