//! Getting through a protected branch.

use lab::{APP_ID, APP_INSTALLATION_ID, Host, Lab, PullState, wait_until};
use serde_json::json;

use crate::objects::has_argument;
use crate::site::*;

#[test]
fn one_request_is_opened_kept_current_and_finished_after_its_merge() {
    on_both_forges(|site| {
        let repository = site.seed(&[]);
        site.host.protect(PROJECT, "main");
        let propose = |flags: &str| site.bootstrap(&format!("{MINIMAL} --pull-request {flags}"));
        let requests = || site.host.project(PROJECT).pull_requests;

        let outcome = site.sparing_the_cluster(|| propose("").run().exits(PENDING));
        let [request] = &requests()[..] else { panic!("expected one request: {:?}", requests()) };
        assert_eq!((request.head.as_str(), request.base.as_str()), ("bowline/prod", "main"));
        assert!(request.body.contains("gotk-components.yaml"), "{}", request.body);
        outcome.mentions(&[&format!("https://{}/{PROJECT}/", site.host.hostname())]);
        site.read_only(propose("")).exits(PENDING);

        repository.commit(&[("docs/meanwhile.md", "someone else's work")]);
        site.sparing_the_cluster(|| propose("--log-level=debug").run().exits(PENDING));
        assert_eq!(requests().len(), 1);
        assert!(repository.on("bowline/prod").read(COMPONENTS).contains("--log-level=debug"));

        site.host.merge(PROJECT);
        propose("--log-level=debug").run().succeeds();
        assert_eq!(requests().len(), 1);
        site.assert_one_key(false);
        site.assert_synced();

        // After the merge the cluster would have the new URL and the old Secret.
        site.read_only(propose("--token-auth")).fails(&["--pull-request"]);
    });
}

#[test]
fn wait_for_merge_does_both_in_one_run_and_gives_up_on_a_closed_request() {
    let site = Site::start(Lab::github);
    site.seed(&[]);
    site.host.protect(PROJECT, "main");
    let waiting = |flags: &str, number: usize| {
        let mut running = site.bootstrap(&format!("{MINIMAL} --pull-request --wait-for-merge {flags}")).spawn();
        let is_open = || site.host.project(PROJECT).pull_requests.len() == number;
        wait_until("the pull request", || is_open() || !running.is_running());
        assert!(is_open(), "{}", running.finish());
        running
    };

    let running = site.sparing_the_cluster(|| waiting("", 1));
    site.host.merge(PROJECT);
    running.finish().succeeds();
    site.assert_synced();

    let running = waiting("--log-level=debug", 2);
    site.host.edit(PROJECT, |project| project.pull_requests[1].state = PullState::Closed);
    running.finish().fails(&["closed"]);
    assert!(!has_argument(&site.cluster().deployment("source-controller"), "--log-level=debug"));
}

#[test]
fn a_pull_request_gets_through_a_protected_branch_of_the_real_gitea() {
    let site = Site::start(Lab::gitea);
    site.host.post("/orgs/acme/repos", json!({"name": "fleet", "private": true, "auto_init": true}));
    site.host.post("/repos/acme/fleet/branch_protections", json!({"rule_name": "main", "enable_push": false}));
    site.sparing_the_cluster(|| site.bootstrap(MINIMAL).run().fails(&["protected", "--pull-request"]));

    let propose = |flags: &str| site.bootstrap(&format!("{MINIMAL} --pull-request {flags}")).run();
    site.sparing_the_cluster(|| {
        propose("").exits(PENDING).mentions(&["/acme/fleet/pulls/1"]);
        propose("--log-level=debug").exits(PENDING).mentions(&["/acme/fleet/pulls/1"]);
        let tip = site.repository().on("bowline/prod").tip();
        propose("--log-level=debug").exits(PENDING);
        assert_eq!(site.repository().on("bowline/prod").tip(), tip);
    });

    site.host.merge(PROJECT, 1);
    propose("--log-level=debug").succeeds();
    assert_eq!(site.host.get("/repos/acme/fleet/pulls?state=all").as_array().unwrap().len(), 1);
    assert!(has_argument(&site.cluster().deployment("source-controller"), "--log-level=debug"));
    site.assert_synced();
}

#[test]
fn without_a_cluster_a_switch_is_refused_and_a_needless_request_is_pointed_out() {
    let site = Site::start(Lab::github);
    site.prepare("").run().succeeds();
    site.read_only(site.prepare("--pull-request --token-auth")).fails(&["would break the sync"]);
    let url = site.prepare("--pull-request --size=large").run().exits(PENDING).stdout;
    site.read_only(site.prepare("--pull-request --size=")).succeeds().mentions(&[url.trim()]);
}

#[test]
fn an_app_logs_in_again_when_its_token_expires_during_the_wait_for_a_merge() {
    let site = Site::start(Lab::github);
    site.seed(&[]);
    let app = format!("--github-app-id={APP_ID} --github-app-installation-id={APP_INSTALLATION_ID}");
    let program = site.prepare(&format!("{MINIMAL} {app} --pull-request --wait-for-merge"));
    let key_file = site.host.install_app();
    let mut running = program.arg("--github-app-private-key-file").arg(key_file).without_env("GITHUB_TOKEN").spawn();
    wait_until("the pull request", || !site.host.project(PROJECT).pull_requests.is_empty() || !running.is_running());
    site.host.state().installation_tokens.clear();
    site.host.merge(PROJECT);
    running.finish().succeeds();
}
