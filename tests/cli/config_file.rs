//! The config file, and `config`, which prints one.

use lab::{Host, Lab};
use serde_json::json;

use crate::objects::{as_saved_on_windows, has_argument, parse};
use crate::site::*;

const MEMORY: &str =
    "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: helm-controller}\nspec: {minReadySeconds: 7}\n";

#[test]
fn a_flag_beats_the_file_and_the_printed_config_changes_nothing() {
    let site = Site::start(Lab::gitlab);
    let gates = json!([{"controller": "helm-controller", "name": "OOMWatch", "enabled": true}]);
    let settings = format!(
        "name: prod\nread-write-key: true\nsync-period: 7m\ninterval: 2m\ntoleration-keys: [infra, spot]\n\
         size: medium\npatch: [patch.yaml]\nfeature-gates: {gates}\n"
    );
    site.lab.write("patch.yaml", MEMORY);
    site.lab.write("bowline.yaml", site.config() + &settings);
    site.bowline("bootstrap --config=bowline.yaml --sync-period=3m").run().succeeds();
    let cluster = site.cluster();
    assert_eq!(cluster.kustomization()["spec"]["interval"], "3m0s");
    assert_eq!(cluster.source()["spec"]["interval"], "2m0s");
    assert!(has_argument(&cluster.deployment("helm-controller"), "--feature-gates=OOMWatch=true"));
    site.assert_one_key(true);

    let calls = site.host.server.calls();
    let printed = site.read_only(bowline(&site.lab, "config").cluster(cluster)).succeeds();
    assert_eq!(site.host.server.calls(), calls);
    assert!(printed.stderr.contains(&site.host.hostname()), "{printed}");
    let found = parse(&printed.stdout).remove(0);
    assert_eq!((&found["feature-gates"], &found["toleration-keys"]), (&gates, &json!(["infra", "spot"])));
    site.lab.write("printed.yaml", &printed.stdout);
    site.read_only(site.bowline("bootstrap --config=printed.yaml --ca-file=ca.crt")).succeeds();

    // The file beats what is installed.
    site.bowline("bootstrap --config=bowline.yaml").run().succeeds();
    assert_eq!(cluster.kustomization()["spec"]["interval"], "7m0s");
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one_with_paths_beside_it() {
    let site = Site::start(Lab::github);
    let run = |file: &str| bowline(&site.lab, &format!("bootstrap --only=git --config={file}")).host(&site.host);
    site.lab.write("patch.yaml", MEMORY);
    site.lab.write("clean.yaml", site.config() + "name: prod\ninterval: 2m\nsync-period: 2m\npatch: [patch.yaml]\n");
    run("clean.yaml").run().succeeds();
    assert!(site.repository().history().contains("minReadySeconds: 7"));

    let start = site.config().replace("ca.crt", "../ca.crt");
    let rest = "\n# The cluster\nname: \"prod\"  # its folder\ninterval: &often 2m\nsync-period: *often\npatch:\n  - own.yaml\n";
    site.lab.write("team/saved.yaml", as_saved_on_windows(&format!("# Ours\n---\n{start}{rest}...\n")));
    site.lab.write("team/own.yaml", as_saved_on_windows(MEMORY));
    site.read_only(run("team/saved.yaml")).succeeds();
}

#[test]
fn a_mistake_in_the_file_is_located() {
    let site = Site::start(Lab::github);
    let with = |rest: &str| {
        site.lab.write("bowline.yaml", site.config() + rest);
        bowline(&site.lab, "bootstrap --only=git --config=bowline.yaml").host(&site.host).run()
    };
    with("name: prod\nsync-perod: 5m\n").rejects(&["bowline.yaml:8", "sync-perod", "sync-period"]);
    with("clusters:\n- name: eu\n  registy: example.com\n").rejects(&["bowline.yaml:9", "registry"]);
    with("sync-period: 5\n").rejects(&["bowline.yaml:7", "5m"]);
    with("name: [prod\n").rejects(&["bowline.yaml"]);
    with("name: a\nname: b\n").rejects(&["bowline.yaml", "name"]);
    with("registry-creds: bot:hunter2\n").rejects(&["registry-creds"]).never_shows("hunter2");
    with("clusters: [{name: eu}, {name: eu}]\n").rejects(&["name"]);

    site.lab.write("other.yaml", site.config().replace("bowline/v1", "bowline/v9"));
    bowline(&site.lab, "bootstrap --config=other.yaml").run().rejects(&["bowline/v1"]);
    assert_eq!(site.host.server.calls(), []);
}
