//! What a run learns from the cluster's whole tree: losses, missing inputs, drift, and what an upgrade breaks.

mod render;

use lab::trees::{config_map, kustomization};
use lab::{AgeKey, Lab, without_schemas};
use serde_json::json;

use crate::site::*;

const APPS: &str = "/apis/kustomize.toolkit.fluxcd.io/v1/namespaces/flux-system/kustomizations/apps";

#[test]
fn a_move_lists_exactly_what_flux_then_prunes() {
    let site = Site::start(Lab::github);
    let map = |name| config_map("default", name, "{}");
    let kept =
        map("marked").replace("metadata:", "metadata:\n  annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}");
    site.seed(&[
        ("clusters/prod/apps.yaml", &kustomization("apps", "")),
        ("apps/below.yaml", &map("below")),
        ("apps/shop.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}"),
        ("clusters/prod/maps.yaml", &[map("stays"), map("unlisted"), map("renamed"), kept].join("---\n")),
        ("clusters/next/stays.yaml", &map("stays")),
        ("clusters/next/own/kustomization.yaml", "namePrefix: eu-\nresources: [renamed.yaml]"),
        ("clusters/next/own/renamed.yaml", &map("renamed")),
        ("clusters/next/own/unlisted.yaml", &map("unlisted")),
    ]);
    site.bootstrap(&format!("{MINIMAL} --wait=all")).run().succeeds();
    let lost =
        ["default/unlisted", "default/renamed", "flux-system/apps", "default/below", "Namespace/shop, with everything"];
    site.read_only(site.bootstrap("--name=next"))
        .fails(&lost)
        .never_shows("default/stays")
        .never_shows("default/marked");

    site.bootstrap("--name=next --allow=repoint,data-loss").run().succeeds();
    site.cluster().wait_until_idle();
    let left = site.cluster().names("/api/v1/namespaces/default/configmaps");
    assert!(["stays", "marked", "eu-renamed"].iter().all(|name| left.iter().any(|left| left == name)), "{left:?}");
    assert!(["unlisted", "renamed"].iter().all(|name| left.iter().all(|left| left != name)), "{left:?}");
}

#[test]
fn a_patch_of_the_branch_is_a_move() {
    let site = Site::start(Lab::github);
    site.prepare(MINIMAL).run().succeeds();
    site.repository().git(&["branch", "older", "main"]);
    site.repository().commit(&[("clusters/prod/new.yaml", &config_map("default", "new", "{}"))]);
    site.bootstrap("").run().succeeds();
    let patch = "- {op: replace, path: /spec/ref/branch, value: older}";
    let overlay = json!({"resources": ["gotk-components.yaml", "gotk-sync.yaml"], "patches": [{"target": {"kind": "GitRepository"}, "patch": patch}]});
    site.lab.write("overlay.yaml", overlay.to_string());
    let words = ["main → older", "ConfigMap/default/new", "may roll back", "--allow=repoint"];
    site.read_only(site.bootstrap("--kustomization-override=overlay.yaml")).fails(&words);
}

#[test]
fn drift_is_seen_in_a_crd_and_beside_a_patch_above_the_folder() {
    let site = Site::start(Lab::github);
    let above = "resources: [flux-system]\npatches:\n- target: {kind: Service}\n  \
                 patch: '{kind: Service, metadata: {name: any, labels: {team: above}}}'";
    site.seed(&[("clusters/prod/kustomization.yaml", above)]);
    site.bootstrap(MINIMAL).run().succeeds();
    let (cluster, check) = (site.cluster(), || site.read_only(site.bootstrap("--dry-run --exit-code")));
    cluster.wait_until_idle();
    check().succeeds();

    let crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/buckets.source.toolkit.fluxcd.io";
    let mut versions = cluster.get(crd).unwrap()["spec"]["versions"].take();
    versions[0]["served"] = false.into();
    cluster.merge(crd, json!({"spec": {"versions": versions}}));
    cluster
        .merge(&format!("{NAMESPACE}/services/source-controller"), json!({"metadata": {"labels": {"team": "edited"}}}));
    let drifted = ["buckets.source.toolkit.fluxcd.io", "Service/flux-system/source-controller"];
    check().exits(PENDING).mentions(&drifted);
    site.command("status").run().mentions(&["drifted"]).mentions(&drifted);
    site.bootstrap("").run().succeeds();
    check().succeeds();
}

#[test]
fn missing_inputs_and_broken_apps_are_warnings() {
    let site = Site::start(Lab::github);
    let other_key = AgeKey::generate(&site.lab.folder().join("other.key"));
    AgeKey::generate(&site.lab.folder().join("age.key"));
    let needs = "dependsOn: [{name: typo}]\npostBuild: {substituteFrom: [{kind: ConfigMap, name: site}]}\n\
                 decryption: {provider: sops, secretRef: {name: sops-age}}";
    site.seed(&[
        ("clusters/prod/apps.yaml", &kustomization("apps", needs)),
        (
            "apps/login.yaml",
            &other_key.encrypt("apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {a: b}\n"),
        ),
        ("clusters/prod/broken.yaml", &kustomization("broken", "")),
        ("broken/kustomization.yaml", "resources: [gone.yaml]"),
    ]);
    let words = ["ConfigMap/flux-system/site", "flux-system/typo", "gone.yaml", "cannot decrypt `apps/login.yaml`"];
    let run = site.bootstrap(&format!("{MINIMAL} --sops-age-key-file=age.key")).run();
    run.succeeds().mentions(&words).never_shows("sops-age is neither");
    assert!(site.cluster().get(APPS).is_some());
    // A run that has nothing to do builds no tree.
    site.bootstrap("").run().succeeds().never_shows("gone.yaml");
}

#[test]
fn an_upgrade_that_would_fail_a_kustomization_is_refused_until_that_is_mended() {
    let site = Site::start(Lab::github);
    ["v2.8.0", "v2.9.0"].into_iter().for_each(|version| site.lab.releases.publish(version, without_schemas));
    let repository = site.seed(&[
        (
            "clusters/prod/apps.yaml",
            &kustomization("apps", "postBuild: {substituteFrom: [{kind: ConfigMap, name: site}]}"),
        ),
        ("apps/a.yaml", &config_map("default", "a", "{text: 'a ${live} ${forgotten}'}")),
    ]);
    site.bootstrap(&format!("{MINIMAL} --version=v2.8.0")).run().succeeds();
    let metadata = json!({"name": "site", "namespace": "flux-system"});
    site.cluster().apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"live": "b"}}));
    let upgrade = |flags: &str| site.read_only(site.bootstrap("--version=v2.9.0").args(flags));
    upgrade("").fails(&["`forgotten` in `apps/a.yaml`", "flux-system/apps", "${name:=}"]).never_shows("`live`");
    upgrade("--dry-run --feature-gate=kustomize-controller:StrictPostBuildSubstitutions=false").succeeds();
    repository.commit(&[("apps/a.yaml", &config_map("default", "a", "{text: 'a ${live} ${forgotten:=}'}"))]);
    upgrade("--dry-run").succeeds();
}

#[test]
fn a_shard_is_dropped_only_once_no_object_carries_its_label() {
    let site = Site::start(Lab::github);
    site.bootstrap(&format!("{MINIMAL} --shards=a")).run().succeeds();
    let metadata = json!({"name": "apps", "namespace": "default", "labels": {"sharding.fluxcd.io/key": "a"}});
    let source = json!({
        "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": metadata,
        "spec": site.cluster().source()["spec"],
    });
    let path = site.cluster().apply(source);
    site.read_only(site.bootstrap("--shards=")).fails(&["GitRepository/default/apps", "sharding.fluxcd.io/key"]);
    site.cluster().merge(&path, json!({"metadata": {"labels": null}}));
    site.bootstrap("--shards=").run().succeeds();
}
