//! What the real hosts do, as far as their source and their users' reports tell.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use lab::{FLUX_VERSION, Host, Lab, Reply, Role};
use serde_json::json;

use crate::objects::SHOP_FILE;
use crate::site::{MINIMAL, PENDING, PROJECT, Site, bowline};

#[test]
fn looking_creates_no_project_on_gitlab_and_git_requests_come_from_git() {
    let site = Site::start(Lab::gitlab);
    site.prepare("--dry-run").run().succeeds();
    let plain = format!(
        "bootstrap git --url=https://{}/acme/typo --ca-file=ca.crt --name=prod --only=git",
        site.host.hostname()
    );
    bowline(&site.lab, &plain).stdin(&site.host.token()).run().fails(&["repository exists"]);
    assert_eq!(site.host.state().projects.len(), 0);
    site.host.state().wants_git_agent = true;
    site.prepare("--visibility=public").run().succeeds();
    assert_eq!(site.host.project(PROJECT).visibility, "public");
}

#[test]
fn gitlabs_lag_is_waited_out_and_its_deleted_project_is_not_planned_from() {
    let site = Site::start(Lab::gitlab);
    site.prepare("").run().succeeds();
    site.host.state().branch_lag = 3;
    site.prepare("--pull-request --size=small").run().exits(PENDING);
    assert_eq!(site.host.project(PROJECT).pull_requests.len(), 1);
    site.host.state().branch_lag = 2;
    site.prepare("--branch=next --reconcile").run().succeeds();
    assert_eq!(site.host.state().branch_lag, 0);
    site.read_only(site.prepare("--team=acme")).rejects(&["holds the project"]);

    site.host.edit(PROJECT, |project| {
        project.former_path = Some(std::mem::replace(&mut project.path, "acme/fleet-deleted".to_owned()))
    });
    site.prepare("").run().succeeds();
    assert_eq!(site.repository().commit_count(), 1);
}

#[test]
fn a_hidden_list_of_keys_is_not_an_empty_one_and_a_custom_role_may_manage_them() {
    let site = Site::start(Lab::github);
    site.seed(&[]);
    site.host.state().role = Role::Developer;
    site.host.state().may_manage_keys = true;
    site.bootstrap(&format!("{MINIMAL} --team=sre")).run().succeeds();
    assert_eq!(site.host.project(PROJECT).teams["sre"], "maintain");
    site.host.state().may_manage_keys = false;
    site.read_only(site.command("status")).succeeds().mentions(&["skipped"]).never_shows("not registered");
    site.read_only(site.bootstrap("")).succeeds();
    site.bootstrap("--token-auth").run().succeeds().mentions(&["was not revoked", "have an admin delete it"]);
}

#[test]
fn a_move_says_so_when_the_old_project_hides_the_key_that_is_left_there() {
    let site = Site::start(Lab::github);
    site.bootstrap(MINIMAL).run().succeeds();
    site.host.server.intercept(|request, respond| {
        Some(if request.call.path().ends_with("/acme/fleet/keys") { Reply::json(404, json!({})) } else { respond() })
    });
    let moved = site.bootstrap("--repository=other --allow=repoint").run();
    moved.succeeds().mentions(&["was not revoked", PROJECT]);
    assert_eq!(site.host.keys(PROJECT).len(), 1);
}

#[test]
fn a_group_gets_its_old_level_back_when_gitlab_refuses_the_new_one() {
    let site = Site::start(Lab::gitlab);
    site.prepare("--team=sre:pull").run().succeeds();
    let was_refused = AtomicBool::new(false);
    site.host.server.intercept(move |request, respond| {
        let refuses = request.call.path().ends_with("/share") && !was_refused.swap(true, SeqCst);
        Some(if refuses { Reply::json(400, json!({"message": "This level is not allowed"})) } else { respond() })
    });
    site.prepare("--team=sre:admin --reconcile").run().fails(&["This level is not allowed"]);
    assert_eq!(site.host.project(PROJECT).teams["sre"], "10");
}

#[test]
fn a_host_whose_only_key_exchange_has_2048_bits_is_reached() {
    let site = Site::start(Lab::github);
    let repository = site.seed(&[]);
    site.host.state().has_small_ssh_group = true;
    let key = site.host.add_user_key("ed25519", "");
    let line = format!("bootstrap git --url=ssh://git@{}/{PROJECT} --name=prod --only=git", site.host.ssh_hostname());
    bowline(&site.lab, &line).args("--timeout=30s --private-key-file").arg(key.file).run().succeeds();
    assert_eq!(repository.commit_count(), 2);
}

#[test]
fn a_retired_api_is_not_a_missing_owner_and_a_bare_429_is_retried() {
    let site = Site::start(Lab::gitlab);
    let was_refused = AtomicBool::new(false);
    site.host.server.intercept(move |_, respond| {
        Some(if was_refused.swap(true, SeqCst) { respond() } else { Reply::new(429, "") })
    });
    site.prepare("").run().succeeds();
    site.host.server.intercept(|_, _| Some(Reply::json(410, json!({"message": "This API version is retired"}))));
    site.prepare("").run().fails(&["retired"]).never_shows("--owner");
}

#[test]
fn a_ready_made_secret_with_a_users_key_is_left_alone() {
    let site = Site::start(Lab::github);
    site.seed(&[]);
    let key = site.host.add_user_key("ed25519", "");
    let values = json!({"identity": std::fs::read_to_string(&key.file).unwrap(), "identity.pub": key.public});
    site.cluster().apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "flux-system"}}));
    site.cluster().apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "flux-system", "namespace": "flux-system"}, "stringData": values}));
    site.bootstrap(MINIMAL).run().succeeds();
    assert_eq!((site.cluster().public_key(), site.host.keys(PROJECT)), (key.public, vec![]));
}

#[test]
fn a_rerun_needs_no_release_page_and_a_removal_can_be_proposed() {
    let site = Site::start(Lab::github);
    site.seed(&[("clusters/prod/kustomization.yaml", "resources:\n- flux-system\n- shop.yaml\n"), SHOP_FILE]);
    site.lab.write("manifests.tar.gz", site.lab.releases.archive(FLUX_VERSION));
    site.lab.releases.server.intercept(|_, _| Some(Reply::new(404, "")));
    site.bootstrap(&format!("{MINIMAL} --manifests=manifests.tar.gz --version={FLUX_VERSION}")).run().succeeds();
    site.read_only(site.bootstrap("")).succeeds().mentions(&["kept unchecked"]);

    site.command("uninstall --yes --keep-namespace --delete-manifests --pull-request").run().exits(PENDING);
    site.host.merge(PROJECT);
    assert_eq!(site.repository().read("clusters/prod/kustomization.yaml"), "resources:\n- shop.yaml\n");
}

#[test]
fn an_uninstall_can_wait_for_the_merge_of_its_request() {
    let site = Site::start(Lab::github);
    site.seed(&[]);
    site.bootstrap(MINIMAL).run().succeeds();
    let running = site.command("uninstall --yes --keep-namespace --delete-manifests --wait-for-merge").spawn();
    lab::wait_until("the key to be revoked", || site.host.keys(PROJECT).is_empty());
    site.host.merge(PROJECT);
    running.finish().succeeds();
    assert_eq!(site.repository().files(), ["README.md"]);
}

#[test]
fn a_project_that_someone_else_has_just_made_must_be_as_visible_as_asked() {
    let site = Site::start(Lab::github);
    site.seed(&[]);
    site.host.edit(PROJECT, |project| project.visibility = "public".to_owned());
    let was_created = AtomicBool::new(false);
    site.host.server.intercept(move |request, respond| {
        let is_hidden = !was_created.fetch_or(request.call.is_write(), SeqCst) && !request.call.is_write();
        Some(if is_hidden && request.call.path().contains(PROJECT) { Reply::json(404, json!({})) } else { respond() })
    });
    site.prepare("").run().fails(&["public"]);
    assert_eq!(site.repository().commit_count(), 1);
}
