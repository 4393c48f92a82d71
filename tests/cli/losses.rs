//! The plan names everything that will be lost or stored, and nothing that is still in use is taken away.

use lab::{AgeKey, Host, Lab, Outcome};
use serde_json::{Value, json};

use crate::objects::SHOP_FILE;
use crate::site::{MINIMAL, OVERLAY, PENDING, PROJECT, SYNC, Site};

fn deletions(outcome: &Outcome) -> Vec<String> {
    let report = outcome.json();
    let deleted = report["changes"].as_array().unwrap().iter().filter(|change| change["action"] == "delete");
    deleted.map(|change| change["object"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn what_a_move_prunes_is_listed_in_every_form_although_it_is_allowed() {
    let site = Site::start(Lab::github);
    site.seed(&[SHOP_FILE]);
    site.bootstrap(MINIMAL).run().succeeds();
    let moving = |flags: &str| site.bootstrap(&format!("--name=next --allow=repoint {flags}")).run();
    moving("--dry-run").succeeds().mentions(&["ConfigMap/default/shop"]);
    assert!(
        matches!(&deletions(&moving("--dry-run --output=json"))[..], [shop, key] if shop == "ConfigMap/default/shop" && key.starts_with("deploy key"))
    );
    moving("--pull-request").exits(PENDING);
    assert!(site.host.project(PROJECT).pull_requests[0].body.contains("ConfigMap/default/shop"));
}

#[test]
fn a_dropped_patch_is_named_and_a_secrets_values_reach_neither_git_nor_the_output() {
    let site = Site::start(Lab::github);
    for name in ["helm", "source"] {
        site.lab.write(
            name,
            format!("kind: Deployment\nmetadata: {{name: {name}-controller}}\nspec: {{minReadySeconds: 7}}\n"),
        );
    }
    site.prepare("--patch=helm").run().succeeds();
    assert_eq!(
        deletions(&site.prepare("--patch=source --dry-run --output=json").run()),
        ["patch of Deployment helm-controller"]
    );

    let empty = "apiVersion: v1\nkind: Secret\nmetadata: {name: shop, namespace: flux-system}\n";
    let overlay = site.repository().read(OVERLAY).replace("resources:\n", "resources:\n- secret.yaml\n");
    site.repository().commit(&[("clusters/prod/flux-system/secret.yaml", empty), (OVERLAY, &overlay)]);
    site.lab.write("secret", "{kind: Secret, metadata: {name: shop}, stringData: {token: hunter2}}");
    site.read_only(site.prepare("--patch=secret")).fails(&["Secret/flux-system/shop"]).never_shows("hunter2");
}

#[test]
fn an_old_age_key_stays_until_its_loss_is_allowed() {
    let site = Site::start(Lab::github);
    let [old, new] = ["old", "new"].map(|name| AgeKey::generate(&site.lab.folder().join(name)));
    let holds = |key: &AgeKey| site.cluster().secret("sops-age").values().any(|text| text.contains(&key.secret));
    site.bootstrap(&format!("{MINIMAL} --sops-age-key-file=old")).run().succeeds();
    site.bootstrap("--sops-age-key-file=new").run().succeeds().mentions(&["--allow=data-loss"]);
    assert!(holds(&old) && holds(&new));
    site.bootstrap("--sops-age-key-file=new --allow=data-loss").run().succeeds().mentions(&["earlier age key"]);
    assert!(!holds(&old) && holds(&new));
    site.cluster().delete(&format!("{}/secrets/sops-age", crate::site::NAMESPACE));
    site.command("status").run().exits(PENDING).mentions(&["sops-age", "--sops-age-key-file"]);
}

#[test]
fn a_key_that_another_source_fetches_with_is_not_revoked() {
    let site = Site::start(Lab::github);
    site.bootstrap(MINIMAL).run().succeeds();
    let (cluster, key) = (site.cluster(), site.cluster().public_key());
    let mut apps = cluster.source();
    (apps["metadata"], apps["status"]) = (json!({"name": "apps", "namespace": "flux-system"}), Value::Null);
    cluster.apply(apps);
    site.bootstrap("--token-auth").run().succeeds().mentions(&["GitRepository/flux-system/apps"]);
    assert_eq!((&site.host.keys(PROJECT)[0].key, cluster.public_key()), (&key, key.clone()));

    let place = json!({"name": "copy", "namespace": "flux-system"});
    cluster.apply(
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": place, "stringData": cluster.secret("flux-system")}),
    );
    cluster.merge(
        &lab::Cluster::SOURCE.replace("ies/flux-system", "ies/apps"),
        json!({"spec": {"secretRef": {"name": "copy"}}}),
    );
    site.bootstrap("").run().succeeds().mentions(&["GitRepository/flux-system/apps"]);
    assert_eq!(site.host.keys(PROJECT)[0].key, key);
}

#[test]
fn a_source_without_a_credential_is_not_given_the_operators_token() {
    let site = Site::start(Lab::github);
    site.prepare("--token-auth").run().succeeds();
    let sync = site.repository().read(SYNC).replace("  secretRef:\n    name: flux-system\n", "");
    site.repository().commit(&[(SYNC, &sync)]);
    site.read_only(site.bootstrap("--dry-run --verbose"))
        .succeeds()
        .never_shows("Secret/flux-system")
        .never_shows("gotk-sync.yaml");
}

#[test]
fn a_reviewers_commit_survives_and_different_requests_have_different_branches() {
    let site = Site::start(Lab::github);
    let repository = site.seed(&[]);
    site.prepare("--pull-request").run().exits(PENDING);
    repository.on("bowline/prod").commit(&[("review.md", "a reviewer's work")]);
    site.prepare("--pull-request --size=large").run().exits(PENDING);
    assert_eq!(repository.on("bowline/prod").read("review.md"), "a reviewer's work");
    assert!(repository.on("bowline/prod").history().contains("size: large"));

    for flags in ["--path=eu/west", "--path=eu-west", "--path=prod"] {
        site.prepare(&format!("--pull-request {flags}")).run().exits(PENDING);
    }
    assert_eq!(site.host.project(PROJECT).pull_requests.len(), 4);
}
