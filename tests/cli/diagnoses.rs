//! A failure gives its cause and the flag that mends it.

use lab::{Cluster, Conditions, Host, Lab};

use crate::objects::SHOP_FILE;
use crate::site::*;

/// Long enough to reach the wait on a busy machine; these runs may wait all of it.
const BRIEFLY: &str = "--timeout=15s";

fn explains_and_mends(conditions: Conditions, cause: &str, mend: &str) {
    let site = Site::start(Lab::github);
    site.cluster().set_conditions(conditions);
    let flag = mend.split('=').next().unwrap();
    site.bootstrap(&format!("{MINIMAL} {BRIEFLY}")).run().fails(&[cause, flag]);
    site.bootstrap(mend).run().succeeds();
    site.assert_one_key(false);
    site.assert_synced();
}

#[test]
fn an_untolerated_taint_points_to_toleration_keys() {
    let conditions = Conditions { taint: Some("CriticalAddonsOnly"), ..Conditions::default() };
    explains_and_mends(conditions, "add `CriticalAddonsOnly` to", "--toleration-keys=CriticalAddonsOnly");
}

#[test]
fn an_image_that_cannot_be_pulled_points_to_registry() {
    let conditions = Conditions { registry: Some("registry.example.com/"), ..Conditions::default() };
    explains_and_mends(conditions, "ghcr.io/fluxcd/", "--registry=registry.example.com/flux");
}

#[test]
fn a_name_that_does_not_resolve_points_to_cluster_domain() {
    let conditions = Conditions { domain: Some("corp.internal"), ..Conditions::default() };
    // Only a restart makes kustomize-controller give up the download that it is retrying.
    explains_and_mends(conditions, "cluster.local", "--cluster-domain=corp.internal --log-level=debug");
}

#[test]
fn an_argument_that_crashes_a_controller_is_named_without_waiting_for_the_timeout() {
    let site = Site::start(Lab::github);
    site.cluster().set_conditions(Conditions { unknown_flag: Some("--concurent"), ..Conditions::default() });
    site.bootstrap(MINIMAL).run().succeeds();
    for controller in ["kustomize-controller", "source-controller"] {
        let outcome = site.bootstrap(&format!("--controller-arg={controller}:--concurent=2")).run();
        outcome.fails(&[controller, "unknown flag: --concurent", "--controller-arg"]).never_shows("ran out");
    }
    site.bootstrap("--controller-arg=").run().succeeds();
    site.assert_synced();
}

#[test]
fn a_folder_that_is_gone_is_not_blamed_on_the_network() {
    let site = Site::start(Lab::github);
    site.bootstrap(MINIMAL).run().succeeds();
    site.repository().remove("clusters");
    site.cluster().reconcile(Cluster::SOURCE);
    lab::wait_until("the sync to fail", || site.cluster().kustomization().to_string().contains("path not found"));
    site.command("status").run().exits(PENDING).mentions(&["has no folder"]).never_shows("--cluster-domain");
}

#[test]
fn a_broken_manifest_is_said_to_be_the_users_and_its_stale_failure_does_not_end_the_next_wait() {
    let site = Site::start(Lab::github);
    let repository = site.seed(&[(SHOP_FILE.0, "apiVersion: example.com/v1\nkind: Shoop\nmetadata: {name: shop}\n")]);
    site.bootstrap(&format!("{MINIMAL} --timeout=25s")).run().fails(&["Shoop", "your"]);
    repository.commit(&[SHOP_FILE]);
    site.bootstrap("").run().succeeds();
    site.assert_synced();
}

#[test]
fn a_fetch_that_fails_in_the_cluster_shows_the_controllers_words() {
    let site = Site::start(Lab::github);
    site.host.server.intercept(|request, respond| {
        let is_from_cluster = !request.header("user-agent").contains("bowline");
        Some(if is_from_cluster { lab::Reply::new(403, "") } else { respond() })
    });
    site.bootstrap(&format!("{MINIMAL} --token-auth"))
        .run()
        .fails(&["unable to clone", "may not read this repository"]);
    assert!(site.cluster().get(Cluster::SOURCE).is_some());
}

#[test]
fn a_refusal_by_the_host_shows_its_words_and_leaves_the_cluster_alone() {
    on_both_forges(|site| {
        let is_github = site.host.provider() == "github";
        site.seed(&[]);
        site.host.protect(PROJECT, "main");
        let words = if is_github { "GH006" } else { "not allowed to push code to protected branches" };
        site.sparing_the_cluster(|| site.bootstrap("").run().fails(&[words, "--pull-request"]));
        site.host.edit(PROJECT, |project| project.protected.clear());

        if is_github {
            site.host.state().deploy_keys_are_disabled = true;
            site.sparing_the_cluster(|| site.bootstrap("").run().fails(&["deploy key", "--token-auth"]));
            site.bootstrap("--token-auth").run().succeeds();
        } else {
            site.prepare("").run().succeeds();
            site.host.protect(PROJECT, "main");
            site.bootstrap("--read-write-key").run().succeeds().mentions(&["warning", "protected"]);
        }
        site.assert_synced();
    });
}
