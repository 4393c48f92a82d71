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
    explains_and_mends(conditions, "cluster.local", "--cluster-domain=corp.internal");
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
        let is_from_cluster =
            request.header("user-agent").starts_with("git/2.") && !request.header("git-protocol").is_empty();
        Some(if is_from_cluster { lab::Reply::new(403, "") } else { respond() })
    });
    site.bootstrap(&format!("{MINIMAL} {BRIEFLY} --token-auth")).run().fails(&["unable to clone", "403"]);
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
