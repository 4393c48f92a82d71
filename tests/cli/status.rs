//! `status` finds the repository from the cluster, names what is wrong, and changes nothing.

use lab::{Cluster, Conditions, DeployKey, Host, Lab, wait_until};
use serde_json::json;

use crate::site::*;

#[test]
fn each_problem_is_named_with_the_command_that_mends_it() {
    let site = Site::start(Lab::gitlab);
    let cluster = site.cluster();
    let status = || site.read_only(site.command("status"));
    assert_ne!(status().mentions(&["bootstrap"]).code, Some(0));

    site.bootstrap(MINIMAL).run().succeeds();
    let screen = status().succeeds().stdout;
    for fact in ["v2.8.8", "clusters/prod", PROJECT, &site.repository().tip().unwrap()[..7], "kustomize-controller"] {
        assert!(screen.contains(fact), "{fact} is not in\n{screen}");
    }
    assert!(site.read_only(site.command("status --output=json")).succeeds().json().is_object());

    let key = site.host.edit(PROJECT, |project| project.keys.remove(0));
    status().exits(PENDING).mentions(&["deploy key", "bowline bootstrap"]);
    site.host.edit(PROJECT, |project| project.keys = vec![DeployKey { expired: true, ..key.clone() }]);
    status().exits(PENDING).mentions(&["expired"]);

    let uid = cluster.get("/api/v1/namespaces/kube-system").unwrap()["metadata"]["uid"].take();
    let earlier_uid = "00000000-1111-2222-3333-444444444444";
    let title = key.title.replace(uid.as_str().unwrap(), earlier_uid);
    let left_behind = DeployKey { id: 7, title, key: "ssh-ed25519 AAAA0007".to_owned(), ..DeployKey::default() };
    site.host.edit(PROJECT, |project| project.keys = vec![key.clone(), left_behind]);
    status().mentions(&[&earlier_uid[..8]]);
    site.host.edit(PROJECT, |project| project.keys = vec![key]);

    cluster.merge(Cluster::KUSTOMIZATION, json!({"spec": {"suspend": true}}));
    status().exits(PENDING).mentions(&["suspend"]);
    cluster.merge(Cluster::KUSTOMIZATION, json!({"spec": {"suspend": null}}));
    site.bootstrap("").run().succeeds();

    let account = format!("{NAMESPACE}/serviceaccounts/source-controller");
    let is_current =
        |object: serde_json::Value| object["status"]["observedGeneration"] == object["metadata"]["generation"];
    wait_until("the resumed sync to finish", || is_current(cluster.kustomization()));
    cluster.delete(&account);
    status().exits(PENDING).mentions(&["ServiceAccount"]);
    site.bootstrap("").run().succeeds();
    assert!(cluster.get(&account).is_some());
    status().succeeds();

    cluster.set_conditions(Conditions { taint: Some("dedicated"), ..Conditions::default() });
    wait_until("the pods to stop", || cluster.deployment("source-controller")["status"]["unavailableReplicas"] == 1);
    status().exits(PENDING).mentions(&["source-controller"]);

    site.host.change_host_keys(&["ed25519"]);
    status().exits(PENDING).mentions(&["--allow=host-key-change"]);
}

#[test]
fn the_token_goes_only_to_a_host_that_the_user_named() {
    let site = Site::start(Lab::gitlab);
    site.bootstrap(MINIMAL).run().succeeds();
    let calls = site.host.server.calls();

    site.bowline("status --ca-file=ca.crt").run().mentions(&["clusters/prod", "--hostname"]);
    site.read_only(site.bowline("rotate-key --ca-file=ca.crt")).rejects(&["--hostname"]);
    site.command("status").without_env("GITLAB_TOKEN").run().mentions(&["clusters/prod", "GITLAB_TOKEN"]);
    assert_eq!(site.host.server.calls(), calls);

    site.bowline("status --ca-file=ca.crt").env("GITLAB_HOST", site.host.hostname()).run().succeeds();
    assert_ne!(site.host.server.calls(), calls);
}
