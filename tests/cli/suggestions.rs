//! Each command that `status` suggests runs as it is printed, and mends what it was suggested for.

use lab::{Cluster, Identity, Lab};
use serde_json::json;

use crate::site::*;

#[test]
fn each_remedy_runs_as_printed_and_commits_nothing() {
    let site = Site::start(Lab::gitlab);
    let cluster = site.cluster();
    site.bootstrap(&format!("{MINIMAL} --interval=1h --sync-period=1h")).run().succeeds();
    let accidents: [(&str, &dyn Fn()); 8] = [
        ("not registered", &|| site.host.edit(PROJECT, |project| project.keys.clear())),
        ("expired", &|| site.host.edit(PROJECT, |project| project.keys[0].expired = true)),
        ("read-write", &|| site.host.edit(PROJECT, |project| project.keys[0].writable = true)),
        ("is missing", &|| cluster.delete(Cluster::SECRET)),
        ("drifted", &|| cluster.delete(&format!("{NAMESPACE}/serviceaccounts/source-controller"))),
        ("controller", &|| cluster.delete("/apis/apps/v1/namespaces/flux-system/deployments/kustomize-controller")),
        ("host keys", &|| drop(site.host.change_host_keys(&["ed25519"]))),
        ("syncs no repository", &|| cluster.delete(Cluster::SOURCE)),
    ];
    for (words, happen) in accidents {
        cluster.wait_until_idle();
        happen();
        let status = site.command("status --output=json").run().exits(PENDING).json();
        let problems = status["problems"].as_array().unwrap();
        let found = problems.iter().find(|problem| problem["problem"].as_str().unwrap().contains(words));
        let remedy =
            found.unwrap_or_else(|| panic!("no problem has `{words}`: {status:#}"))["remedy"].as_str().unwrap();
        site.bowline(remedy.strip_prefix("bowline ").unwrap()).run().succeeds();
        site.command("status").run().succeeds();
    }
    assert_eq!(site.repository().commit_count(), 1);
}

#[test]
fn status_compares_git_with_the_config_file() {
    let site = Site::start(Lab::github);
    site.bootstrap(MINIMAL).run().succeeds();
    site.lab.write("bowline.yaml", format!("{}name: prod\nlog-level: debug\n", site.config()));
    let status = || site.read_only(site.bowline("status --config=bowline.yaml --output=json"));
    let problem = status().exits(PENDING).json()["problems"][0].take();
    assert!(problem["problem"].as_str().unwrap().contains("log-level: info → debug"), "{problem:#}");
    site.bowline(&problem["remedy"].as_str().unwrap()["bowline ".len()..]).run().succeeds();
    status().succeeds();

    site.lab.write("bowline.yaml", format!("{}name: prod\nbranch: next\npath: clusters/prod\n", site.config()));
    let remedies = site.bowline("status --config=bowline.yaml --context=prod-context").run().exits(PENDING);
    remedies.mentions(&["the config file"]);
}

#[test]
fn an_identity_that_may_only_read_gets_a_preview_with_what_it_could_not_check() {
    let site = Site::start(Lab::github);
    let cluster = site.cluster();
    site.bootstrap(MINIMAL).run().succeeds();
    let (rbac, verbs) = ("rbac.authorization.k8s.io", ["get", "list", "watch"]);
    let groups = [
        "apps",
        rbac,
        "apiextensions.k8s.io",
        "networking.k8s.io",
        "source.toolkit.fluxcd.io",
        "kustomize.toolkit.fluxcd.io",
    ];
    let all_but_secrets =
        ["namespaces", "configmaps", "services", "serviceaccounts", "resourcequotas", "pods", "events"];
    cluster.apply(json!({
        "apiVersion": format!("{rbac}/v1"), "kind": "ClusterRole", "metadata": {"name": "reader"},
        "rules": [
            {"apiGroups": groups, "resources": ["*"], "verbs": verbs},
            {"apiGroups": [""], "resources": all_but_secrets, "verbs": verbs},
        ],
    }));
    cluster.apply(json!({
        "apiVersion": format!("{rbac}/v1"), "kind": "ClusterRoleBinding", "metadata": {"name": "reader"},
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "reader"},
        "subjects": [{"apiGroup": rbac, "kind": "User", "name": "visitor"}],
    }));
    let kubeconfig = cluster.write_kubeconfig("reader", cluster.url(), Identity::Visitor.token());
    let as_reader = |flags: &str| site.bootstrap(flags).env("KUBECONFIG", &kubeconfig);
    site.sparing_the_host(|| {
        as_reader("--log-level=debug --dry-run").run().succeeds().mentions(&["info → debug", "may not read Secrets"]);
        as_reader("--dry-run --exit-code").run().exits(4);
        as_reader("--log-level=debug").run().fails(&["secrets"]);
    });
}
