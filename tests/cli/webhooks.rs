//! `--webhook-url`: the token, the Receiver and the hook on the host.

use lab::{Cluster, Hook, Host, Lab, Role, real_controllers, wait_until};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::objects::{SHOP, SHOP_FILE};
use crate::site::{MINIMAL, NAMESPACE, PENDING, PROJECT, Site, on_both_forges};

const FLAGS: &str =
    "--components=source-controller,kustomize-controller,notification-controller --network-policy=false";
const ADDRESS: &str = "https://flux.example.com";
const RECEIVER: &str = "/apis/notification.toolkit.fluxcd.io/v1/namespaces/flux-system/receivers/bowline-webhook";

fn path(cluster: &Cluster) -> String {
    cluster.get(RECEIVER).unwrap()["status"]["webhookPath"].as_str().unwrap().to_owned()
}

/// Asserts that after the first `others` hooks, the project has just the one that leads to the Receiver.
#[track_caller]
pub fn assert_hooked(site: &Site, project: &str, others: usize) {
    let hooks = site.host.project(project).hooks;
    let ours: Vec<_> =
        hooks[others..].iter().map(|hook| (hook.url.clone(), hook.secret.clone(), hook.active)).collect();
    assert_eq!(
        ours,
        [(
            format!("{ADDRESS}{}", path(site.cluster())),
            site.cluster().secret("bowline-webhook")["token"].clone(),
            true
        )]
    );
}

#[test]
fn a_hook_is_made_repaired_replaced_and_removed_and_no_other_is_touched() {
    on_both_forges(|site| {
        site.seed(&[]);
        // Another Receiver behind the same address.
        let theirs = Hook { id: 1, url: format!("{ADDRESS}/hook/{}", "0".repeat(64)), ..Hook::default() };
        site.host.edit(PROJECT, |project| project.hooks.push(theirs.clone()));
        let first = site.bootstrap(&format!("{FLAGS} --webhook-url={ADDRESS}/ --verbose")).run().succeeds();
        assert_hooked(site, PROJECT, 1);
        let token = &site.cluster().secret("bowline-webhook")["token"];
        first.never_shows(token).never_shows(&path(site.cluster()));
        assert!(!site.repository().history().contains(token));
        site.read_only(site.bootstrap("")).succeeds();

        site.host.edit(PROJECT, |project| project.hooks[1].has_failed = true);
        site.command("status").run().exits(PENDING).mentions(&["delivery failed"]);
        site.host.edit(PROJECT, |project| project.hooks[1].active = false);
        site.command("status").run().exits(PENDING).mentions(&["webhook was switched off"]);
        site.bootstrap("").run().succeeds();
        assert_hooked(site, PROJECT, 1);

        site.cluster().delete(&format!("{NAMESPACE}/secrets/bowline-webhook"));
        site.bootstrap("").run().succeeds();
        assert_hooked(site, PROJECT, 1);

        let removal = match site.host.provider() {
            "github" => site.bootstrap("--webhook-url="),
            _ => site.command("uninstall --yes --keep-namespace"),
        };
        removal.run().succeeds();
        assert_eq!(site.host.project(PROJECT).hooks, [theirs]);
        assert_eq!(site.cluster().get(&format!("{NAMESPACE}/secrets/bowline-webhook")), None);
    });
}

#[test]
fn the_mark_in_a_hooks_path_is_no_proof_by_itself() {
    let site = Site::start(Lab::gitlab);
    let (hooked, cluster) = (format!("{FLAGS} --webhook-url={ADDRESS}"), site.cluster());
    let mark = hex::encode(&Sha256::digest("clusters/prod/flux-system")[..2]);
    let theirs = Hook { id: 1, url: format!("{ADDRESS}/hook/{mark}{}", "0".repeat(60)), ..Hook::default() };
    site.prepare(&hooked).run().succeeds();
    site.host.edit(PROJECT, |project| project.hooks.push(theirs.clone()));
    site.bootstrap("").run().succeeds().mentions(&["webhook 1 stays"]);
    assert_hooked(&site, PROJECT, 1);
    site.read_only(site.bootstrap("")).succeeds().never_shows("stays");

    // A rebuilt cluster cannot tell which of two marked hooks is its predecessor's.
    let rebuilt = site.lab.cluster("rebuilt");
    let earlier = site.host.project(PROJECT).hooks;
    let stays = format!("webhook {} stays", earlier[1].id);
    site.bootstrap("--dry-run").cluster(&rebuilt).run().succeeds().mentions(&["webhook 1 stays", &stays]);
    site.host.edit(PROJECT, |project| project.hooks.retain(|hook| *hook != theirs));
    let last_used = |time: jiff::Timestamp| site.host.edit(PROJECT, |it| it.keys[0].last_used = Some(time.to_string()));
    last_used(jiff::Timestamp::now());
    site.bootstrap("--dry-run").cluster(&rebuilt).run().succeeds().mentions(&[&stays]);
    last_used(jiff::Timestamp::UNIX_EPOCH);
    site.bootstrap("").cluster(&rebuilt).run().succeeds().never_shows(&stays);
    assert!(matches!(&site.host.project(PROJECT).hooks[..], [only] if only.url.ends_with(&path(&rebuilt))));
    assert_ne!(path(cluster), path(&rebuilt));

    site.host.edit(PROJECT, |project| project.hooks.push(theirs.clone()));
    site.command("uninstall --yes --keep-namespace").cluster(&rebuilt).run().succeeds().mentions(&["webhook 1 stays"]);
    assert_eq!(site.host.project(PROJECT).hooks, [theirs]);
}

#[test]
fn what_stands_in_a_hooks_way_is_explained() {
    let mut site = Site::start(Lab::github);
    site.seed(&[]);
    site.read_only(site.bootstrap(&format!("{MINIMAL} --webhook-url={ADDRESS}"))).rejects(&["notification-controller"]);
    site.read_only(site.bootstrap("--webhook-url=https://me:hunter2@example.com"))
        .rejects(&["--webhook-url"])
        .never_shows("hunter2");
    site.host.edit(PROJECT, |project| project.hooks = vec![Hook { active: true, ..Hook::default() }; 20]);
    site.read_only(site.bootstrap(&format!("--webhook-url={ADDRESS}"))).fails(&["limit of 20"]);
    site.host.state().role = Role::Developer;
    site.read_only(site.bootstrap(&format!("--token-auth --webhook-url={ADDRESS}")))
        .fails(&["manage the project's webhooks"]);

    site.host = site.lab.gitlab();
    site.bootstrap(&format!("{FLAGS} --webhook-url=http://10.0.0.1")).run().fails(&["Invalid url", "local network"]);
}

#[test]
fn the_real_gitea_reports_a_push_and_the_real_controllers_apply_it() {
    let site = Site::start(Lab::gitea);
    let ingress = site.cluster().ingress();
    site.bootstrap(&format!("{FLAGS} --interval=1h --webhook-url=http://127.0.0.1:{}", ingress.port()))
        .run()
        .succeeds();
    site.bootstrap("--dry-run --exit-code").run().succeeds();

    let content = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, SHOP_FILE.1);
    site.host.post(&format!("/repos/{PROJECT}/contents/{}", SHOP_FILE.0), json!({"content": content}));
    wait_until("the delivery", || ingress.calls().iter().any(|call| call.path() == path(site.cluster())));
    if real_controllers().is_some() {
        wait_until("the push to be applied", || site.cluster().get(SHOP).is_some());
    }
}
