//! Bowline reads Flux's controllers as they really behave: their statuses, their restarts and their opt-out marks.

use std::time::Duration;

use lab::{AgeKey, Cluster, Conditions, Lab, wait_until};
use serde_json::json;

use crate::objects::{SHOP, SHOP_FILE, has_argument};
use crate::site::*;

#[test]
fn a_run_ends_only_once_the_whole_status_is_written() {
    let site = Site::start(Lab::github);
    let cluster = site.cluster();
    let report = site.bootstrap(&format!("{MINIMAL} --output=json")).run().succeeds().json();
    assert_eq!(report["revision"], site.repository().revision());

    cluster.delete(Cluster::SOURCE);
    wait_until("the GitRepository to go", || cluster.get(Cluster::SOURCE).is_none());
    let report = site.bootstrap("--output=json").run().succeeds().json();
    assert_eq!(report["revision"], site.repository().revision());
}

#[test]
fn a_changed_kustomization_is_tried_before_success_and_outlasts_the_old_pods_refusal() {
    let site = Site::start(Lab::github);
    let cluster = site.cluster();
    site.bootstrap(&format!("{MINIMAL} --multitenant")).run().succeeds();

    // Until the new pod is up, the old one applies as a ServiceAccount without rights.
    cluster.set_conditions(Conditions { start_up: Duration::from_secs(9), ..Conditions::default() });
    site.bootstrap("--multitenant=false").run().succeeds();
    let kustomization = cluster.kustomization();
    assert_eq!(kustomization["status"]["observedGeneration"], kustomization["metadata"]["generation"]);
    cluster.set_conditions(Conditions::default());

    let missing_secret = "kind: Kustomization\nmetadata: {name: flux-system}\nspec: {decryption: {provider: sops, secretRef: {name: absent}}}\n";
    site.lab.write("patch.yaml", missing_secret);
    site.bootstrap("--patch=patch.yaml").run().fails(&["absent"]);
}

#[test]
fn a_source_that_a_commit_breaks_is_not_called_done() {
    let site = Site::start(Lab::github);
    site.seed(&[("apps/shop.yaml", SHOP_FILE.1)]);
    site.bootstrap(MINIMAL).run().succeeds();
    site.read_only(site.bootstrap("--sparse-checkout=clusters/prod,typo")).fails(&["typo", "--sparse-checkout"]);
    site.bootstrap("--sparse-checkout=clusters/prod,apps").run().succeeds();
    let source = site.cluster().source();
    assert_eq!(source["status"]["observedGeneration"], source["metadata"]["generation"]);

    // The folder could be in a submodule, so only the cluster can tell that it is missing.
    site.bootstrap("--recurse-submodules --sparse-checkout=clusters/prod,typo")
        .run()
        .fails(&["typo", "--sparse-checkout"]);
    site.bootstrap("--sparse-checkout=").run().succeeds();
    site.assert_synced();
}

#[test]
fn the_files_that_a_wider_sparse_checkout_brings_are_applied_before_success() {
    let site = Site::start(Lab::github);
    site.seed(&[SHOP_FILE]);
    site.bootstrap(&format!("{MINIMAL} --sparse-checkout=clusters/prod/flux-system")).run().succeeds();
    assert!(site.cluster().get(SHOP).is_none());
    site.bootstrap("--sparse-checkout=clusters/prod").run().succeeds();
    assert!(site.cluster().get(SHOP).is_some());
}

#[test]
fn an_object_that_git_or_the_cluster_exempts_is_neither_drift_nor_overwritten_nor_said_to_be_pruned() {
    let site = Site::start(Lab::github);
    let cluster = site.cluster();
    site.bootstrap(&format!("{MINIMAL} --components-extra=source-watcher")).run().succeeds();
    let exempt = |name: &str, policy: &str| {
        format!(
            "kind: Deployment\nmetadata:\n  name: {name}\n  annotations: {{kustomize.toolkit.fluxcd.io/ssa: {policy}}}\n---\n"
        )
    };
    site.lab.write("exempt.yaml", exempt("source-controller", "Ignore") + &exempt("source-watcher", "IfNotPresent"));
    site.bootstrap("--patch=exempt.yaml --log-level=debug").run().succeeds();
    site.read_only(site.bootstrap("")).succeeds();
    site.read_only(site.command("status")).succeeds();

    cluster.delete(&format!("{}/kustomize-controller", Cluster::DEPLOYMENTS));
    site.bootstrap("").run().succeeds();
    assert!(has_argument(&cluster.deployment("source-controller"), "--log-level=info"));

    let mark = json!({"metadata": {"annotations": {"kustomize.toolkit.fluxcd.io/ssa": "Ignore"}}});
    cluster.merge(&format!("{}/source-watcher", Cluster::DEPLOYMENTS), mark);
    let report = site.bootstrap("--patch= --components-extra= --output=json").run().succeeds().json();
    let deleted = report["changes"].as_array().unwrap().iter().filter(|change| change["action"] == "delete");
    let deleted: Vec<&str> = deleted.filter_map(|change| change["object"].as_str()).collect();
    assert!(deleted.contains(&"Service/flux-system/source-watcher"), "{deleted:?}");
    assert!(!deleted.contains(&"Deployment/flux-system/source-watcher"), "{deleted:?}");
    assert!(cluster.names(Cluster::DEPLOYMENTS).contains(&"source-watcher".to_owned()));
}

#[test]
fn an_option_that_the_release_lacks_is_refused_before_any_write() {
    let site = Site::with_stock_release(Lab::github);
    site.lab.releases.publish("v2.5.0", |text| text.replace("  sparseCheckout:\n", "  notYetInvented:\n"));
    site.seed(&[]);
    site.read_only(site.prepare("--version=v2.5.0 --sparse-checkout=clusters/prod"))
        .fails(&["--sparse-checkout", "2.6"]);

    site.lab.write(
        "patch.yaml",
        "kind: Kustomization\nmetadata: {name: flux-system}\nspec: {decryption: {provider: pgp}}\n",
    );
    site.read_only(site.prepare("--patch=patch.yaml")).fails(&["spec.decryption.provider"]);

    let app = format!(
        "--version=v2.5.0 --github-app-id={} --github-app-installation-id={}",
        lab::APP_ID,
        lab::APP_INSTALLATION_ID
    );
    let key = format!("--github-app-private-key-file={}", site.host.install_app().display());
    site.prepare(&app).arg(key).run().fails(&["--ca-file", "2.7"]);
    assert_eq!(site.repository().commit_count(), 1);
}

#[test]
fn a_source_that_follows_a_full_reference_or_a_tag_is_not_behind() {
    let site = Site::start(Lab::github);
    let cluster = site.cluster();
    site.bootstrap(MINIMAL).run().succeeds();
    let (repository, sync) = (site.repository(), site.repository().read(SYNC));
    let lose_source = || {
        cluster.delete(Cluster::SOURCE);
        wait_until("the GitRepository to go", || cluster.get(Cluster::SOURCE).is_none());
    };

    repository.commit(&[(SYNC, &sync.replace("branch: main", "name: refs/heads/main"))]);
    site.bootstrap("").run().succeeds();
    site.read_only(site.command("status")).succeeds().never_shows("behind");
    lose_source();
    site.sparing_the_host(|| site.bootstrap("").run().succeeds());

    repository.commit(&[(SYNC, &sync.replace("branch: main", "tag: v1"))]);
    repository.git(&["tag", "v1", "main"]);
    site.bootstrap("--allow=repoint").run().succeeds();
    repository.commit(&[("docs/later.md", "later")]);
    site.read_only(site.command("status")).succeeds().never_shows("behind");
    lose_source();
    site.sparing_the_host(|| site.bootstrap("").run().succeeds());
    assert_eq!(cluster.source()["spec"]["ref"], json!({"tag": "v1"}));
}

#[test]
fn an_encrypted_secret_is_decrypted_with_the_age_key_and_a_damaged_key_is_refused() {
    let site = Site::start(Lab::github);
    let key = AgeKey::generate(&site.lab.folder().join("age.txt"));
    let secret =
        "apiVersion: v1\nkind: Secret\nmetadata: {name: shop, namespace: flux-system}\nstringData: {token: hunter2}\n";
    site.seed(&[("clusters/prod/secret.yaml", &key.encrypt(secret))]);

    let cut_short = &key.secret[..key.secret.len() - 1];
    site.lab.write("cut.txt", format!("# pasted\n{cut_short}\n"));
    site.read_only(site.bootstrap("--sops-age-key-file=cut.txt")).rejects(&["line 2"]).never_shows(cut_short);

    site.bootstrap(&format!("{MINIMAL} --sops-age-key-file=age.txt")).run().succeeds();
    assert_eq!(site.cluster().secret("shop")["token"], "hunter2");
}
