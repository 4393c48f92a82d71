//! What the real hosts do, as far as their source and their users' reports tell.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use lab::{DeployKey, FLUX_VERSION, Host, Lab, Reply, Role};
use serde_json::json;

use crate::objects::SHOP_FILE;
use crate::site::{MINIMAL, PENDING, PROJECT, Site, bowline, on_both_forges};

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

    for _ in ["suspends the sync", "deletes the files"] {
        site.command("uninstall --yes --keep-namespace --delete-manifests --pull-request").run().exits(PENDING);
        site.host.merge(PROJECT);
    }
    assert_eq!(site.repository().read("clusters/prod/kustomization.yaml"), "resources:\n- shop.yaml\n");
}

#[test]
fn an_uninstall_can_wait_for_the_merge_of_its_request() {
    let site = Site::start(Lab::github);
    site.seed(&[]);
    site.bootstrap(MINIMAL).run().succeeds();
    let running = site.command("uninstall --yes --keep-namespace --delete-manifests --wait-for-merge").spawn();
    lab::wait_until("the first request", || !site.host.project(PROJECT).pull_requests.is_empty());
    site.assert_one_key(false);
    site.host.merge(PROJECT);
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

fn keys_of_others(count: u64) -> Vec<DeployKey> {
    (1..=count).map(|id| DeployKey { id, key: format!("ssh-ed25519 AAAA{id:04}"), ..DeployKey::default() }).collect()
}

#[test]
fn a_key_that_slips_between_two_pages_is_still_revoked() {
    on_both_forges(|site| {
        site.seed(&[]);
        site.host.edit(PROJECT, |project| project.keys = keys_of_others(100));
        site.bootstrap(MINIMAL).run().succeeds();
        let ours = site.cluster().public_key();

        // The cluster's key is the first of the second page, and moves to the first when another is deleted.
        let (is_deleted, forge) = (AtomicBool::new(false), site.host.handle());
        site.host.server.intercept(move |request, respond| {
            if request.call.target.contains("keys?")
                && request.call.target.ends_with("&page=2")
                && !is_deleted.swap(true, SeqCst)
            {
                forge.lock().unwrap().projects[0].keys.remove(0);
            }
            Some(respond())
        });
        site.command("uninstall --yes --keep-namespace").run().succeeds();
        let left = site.host.keys(PROJECT);
        assert!(left.len() == 99 && left.iter().all(|key| key.key != ours));
    });
}

#[test]
fn a_list_that_never_holds_still_or_loses_a_page_is_an_error() {
    let site = Site::start(Lab::gitlab);
    site.seed(&[]);
    site.host.edit(PROJECT, |project| project.keys = keys_of_others(150));
    let forge = site.host.handle();
    site.host.server.intercept(move |request, respond| {
        if request.call.target.ends_with("&page=2") {
            forge.lock().unwrap().projects[0].keys.remove(0);
        }
        Some(respond())
    });
    site.read_only(site.bootstrap(MINIMAL)).fails(&["listing deploy keys", "changed each time"]);
    site.host.server.intercept(|request, respond| {
        Some(if request.call.target.ends_with("&page=2") { Reply::new(404, "") } else { respond() })
    });
    site.read_only(site.bootstrap(MINIMAL)).fails(&["listing deploy keys", "404"]);
}

#[test]
fn a_gateways_page_is_not_a_deleted_key() {
    on_both_forges(|site| {
        site.bootstrap(MINIMAL).run().succeeds();
        site.host.server.intercept(|request, respond| {
            Some(if request.call.method == "DELETE" { Reply::new(200, "<html>Maintenance</html>") } else { respond() })
        });
        site.command("rotate-key").run().fails(&["deleting a deploy key", "not what this API gives"]);
        site.host.server.intercept(|request, respond| {
            let reply = respond();
            Some(if request.call.method == "DELETE" { Reply::json(200, json!({})) } else { reply })
        });
        site.bootstrap("").run().succeeds();
        site.assert_one_key(false);
    });
}

#[test]
fn no_reply_causes_a_panic_or_loses_the_branch() {
    let bodies = [
        "",
        "null",
        "[]",
        "{}",
        "[{}]",
        "0",
        "\"\"",
        "<html>",
        "{\"id\":-1}",
        "0000",
        "001e# service=git-upload-pack\n0000",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    for host in [Lab::github, Lab::gitlab, Lab::bitbucket] {
        let site = Site::start(host);
        let flags = "--team=sre --timeout=30s"
            .replace("team", if site.host.provider() == "bitbucket-server" { "group" } else { "team" });
        site.prepare(&flags).run().succeeds();
        for _ in 0..15 {
            let (body, status) = (random.choice(bodies).unwrap(), random.choice([200, 201, 202, 206]).unwrap());
            let (odd_one, seen) = (random.usize(..4), AtomicUsize::new(0));
            site.host.server.intercept(move |request, respond| {
                let is_git = request.call.path().ends_with("/info/refs");
                // A flush alone is a true list of an empty repository.
                if seen.fetch_add(1, SeqCst) != odd_one || (is_git && body == "0000") {
                    return Some(respond());
                }
                let kind = if is_git { "application/x-git-upload-pack-advertisement" } else { "application/json" };
                Some(Reply::new(status, body).header("content-type", kind))
            });
            let outcome = site.prepare(&flags).args("--dry-run").run();
            assert!(matches!(outcome.code, Some(0 | 1)), "{status} {body:?}\n{outcome}");
            outcome.never_shows("gotk-components.yaml");
        }
    }
}

#[test]
fn a_read_that_is_never_answered_is_asked_again_and_a_write_is_not() {
    let site = Site::start(Lab::github);
    site.prepare(MINIMAL).run().succeeds();
    for stalled in ["/repos/acme/fleet", "/git-upload-pack"] {
        let (release, held) = std::sync::mpsc::channel::<()>();
        let held = std::sync::Mutex::new(Some(held));
        site.host.server.intercept(move |request, respond| {
            let first = if request.call.path().ends_with(stalled) { held.lock().unwrap().take() } else { None };
            first.map(|held| held.recv());
            Some(respond())
        });
        site.read_only(site.prepare("--timeout=30s")).succeeds();
        drop(release);
    }

    let (_release, held) = std::sync::mpsc::channel::<()>();
    let (held, before) = (std::sync::Mutex::new(held), site.host.server.writes().len());
    site.host.server.intercept(move |request, respond| {
        if request.call.is_write() {
            let _ = held.lock().unwrap().recv();
        }
        Some(respond())
    });
    site.prepare("--repository=other --timeout=15s").run().fails(&["creating the project"]);
    assert_eq!(site.host.server.writes().len(), before + 1);
}

#[test]
fn a_self_hosted_server_can_be_trusted_once() {
    let site = Site::start(Lab::gitlab);
    site.bootstrap(MINIMAL).run().succeeds();
    let rerun = |trusted: &str| site.bowline("bootstrap --ca-file=ca.crt").env("BOWLINE_TRUSTED_HOSTS", trusted);
    let before = site.host.server.calls().len();
    rerun("localhost, git.example.com").run().rejects(&["comes only from the cluster", "BOWLINE_TRUSTED_HOSTS"]);
    assert_eq!(site.host.server.calls().len(), before);
    site.read_only(rerun(&format!("git.example.com, {}", site.host.hostname()))).succeeds();
}
