//! A later run remembers earlier choices, repairs what is broken, and is cheap when there is nothing to do.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use lab::{Cluster, DeployKey, Host, Lab};
use serde_json::json;

use crate::objects::{has_argument, pod};
use crate::site::*;

#[test]
fn omitted_flags_keep_their_choices_and_undone_ones_leave_the_cluster() {
    let site = Site::start(Lab::github);
    let cluster = site.cluster();
    let choices = "--components-extra=source-watcher --registry=registry.example.com/flux --toleration-keys=infra \
                   --interval=90s --sync-period=1h --log-level=debug --read-write-key --recurse-submodules \
                   --secret-name=flux-system --watch-all-namespaces=false --cluster-domain=cluster.local";
    site.bootstrap(choices).run().succeeds();
    site.read_only(site.bootstrap("")).succeeds();
    site.read_only(site.bootstrap(r"--path=.\clusters\prod\ --interval=1m30s --sync-period=60m --owner=ACME"))
        .succeeds();
    // Without `--path` or `--name`, the folder is the one that the cluster syncs.
    site.read_only(site.bowline(&site.bootstrap_line("").replace("--path=clusters/prod", ""))).succeeds();

    site.bootstrap("--toleration-keys= --components-extra= --read-write-key=false --recurse-submodules=false")
        .run()
        .succeeds();
    let helm = cluster.deployment("helm-controller");
    assert!(pod(&helm)["tolerations"].is_null() && has_argument(&helm, "--log-level=debug"));
    assert!(!cluster.names(Cluster::DEPLOYMENTS).contains(&"source-watcher".to_owned()));
    assert_ne!(cluster.source()["spec"]["recurseSubmodules"], true);
    site.assert_one_key(false);

    let repository = site.repository();
    let edited = repository.read(SYNC).replace("  prune: true\n", "  prune: true\n  retryInterval: 45s\n");
    repository.commit(&[(SYNC, &edited.replace("/acme/fleet\n", "/acme/fleet.git\n  ignore: |\n    /docs\n"))]);
    site.bootstrap("--interval=2m").run().succeeds();
    let source = &cluster.source()["spec"];
    assert_eq!((&source["interval"], &source["ignore"]), (&json!("2m0s"), &json!("/docs\n")));
    assert!(source["url"].as_str().unwrap().ends_with("/acme/fleet.git"));
    assert_eq!(cluster.kustomization()["spec"]["retryInterval"], "45s");
    site.assert_synced();

    // A cluster that merely lags behind the branch needs nothing.
    repository.commit(&[("docs/notes.md", "later")]);
    site.read_only(site.bootstrap("")).succeeds();
}

#[test]
fn a_broken_credential_is_repaired_and_other_peoples_keys_are_left_alone() {
    on_both_forges(|site| {
        site.bootstrap(MINIMAL).run().succeeds();
        let repair = |flags| {
            site.bootstrap(flags).run().succeeds();
            site.assert_one_key(true);
            site.assert_synced();
        };
        repair("--read-write-key");
        site.host.edit(PROJECT, |project| project.keys.clear());
        repair("");
        site.cluster().delete(Cluster::SECRET);
        repair("--read-write-key");
        if site.host.provider() == "gitlab" {
            site.host.edit(PROJECT, |project| project.keys[0].expired = true);
            repair("");
        }

        let other = |id| DeployKey {
            id,
            title: "flux-system-main-flux-system-./clusters/prod".to_owned(),
            key: format!("ssh-ed25519 AAAA{id:04}"),
            ..DeployKey::default()
        };
        let others: Vec<_> = (1..=230).map(other).collect();
        site.host.edit(PROJECT, |project| project.keys = [others.clone(), project.keys.clone()].concat());
        site.read_only(site.bootstrap("")).succeeds();
        site.cluster().delete(Cluster::SECRET);
        site.bootstrap("").run().succeeds();
        let keys = site.host.keys(PROJECT);
        assert!(keys.len() == others.len() + 1 && keys.starts_with(&others));
    });
}

#[test]
fn deleted_or_broken_parts_of_flux_are_installed_again() {
    let site = Site::start(Lab::gitlab);
    let cluster = site.cluster();
    site.bootstrap(MINIMAL).run().succeeds();
    let [source, kustomize] = ["source", "kustomize"].map(|name| format!("{}/{name}-controller", Cluster::DEPLOYMENTS));
    let repair = || {
        site.sparing_the_host(|| site.bootstrap("").run().succeeds());
        for name in ["source-controller", "kustomize-controller"] {
            assert_eq!(cluster.deployment(name)["status"]["availableReplicas"], 1);
        }
        site.assert_synced();
    };

    cluster.delete(&kustomize);
    cluster.delete(&source);
    repair();
    cluster.merge(&kustomize, json!({"spec": {"replicas": 0}}));
    repair();
    cluster.delete(Cluster::SOURCE);
    lab::wait_until("the GitRepository to go", || cluster.get(Cluster::SOURCE).is_none());
    repair();

    // The last artifact still names the registry that has just stopped working.
    cluster.set_conditions(lab::Conditions { registry: Some("mirror.example.com/"), ..lab::Conditions::default() });
    lab::wait_until("the pods to fail", || {
        cluster.deployment("kustomize-controller")["status"]["availableReplicas"] != 1
    });
    cluster.merge(
        Cluster::KUSTOMIZATION,
        json!({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": "now"}}}),
    );
    site.bootstrap("--registry=mirror.example.com/flux").run().succeeds().mentions(&["Pausing the sync"]);
    site.assert_synced();

    site.repository().remove(COMPONENTS);
    site.bootstrap(MINIMAL).run().succeeds();
    assert_eq!(site.repository().files(), [COMPONENT_FLAGS, COMPONENTS, SYNC, OVERLAY]);
    site.assert_synced();
}

#[test]
fn a_secret_that_another_operator_manages_is_read_and_never_written() {
    let site = Site::start(Lab::github);
    let cluster = site.cluster();
    site.bootstrap(MINIMAL).run().succeeds();
    let owner = json!({
        "apiVersion": "external-secrets.io/v1", "kind": "ExternalSecret", "name": "flux-system", "controller": true,
        "uid": "00000000-0000-0000-0000-000000000001",
    });
    cluster.merge(Cluster::SECRET, json!({"metadata": {"ownerReferences": [owner], "annotations": null}}));
    let before = cluster.get(Cluster::SECRET);

    site.host.edit(PROJECT, |project| project.keys.clear());
    site.bootstrap("").run().succeeds();
    site.assert_one_key(false);
    site.read_only(site.command("rotate-key")).fails(&["secret"]);
    assert_eq!(cluster.get(Cluster::SECRET), before);
}

#[test]
fn a_secret_that_cannot_be_written_leaves_no_key_behind() {
    let site = Site::start(Lab::github);
    let (cluster, gate) = (site.cluster(), site.cluster().gate());
    site.bootstrap(&format!("{MINIMAL} --ssh-key-algorithm=ed25519")).run().succeeds();
    let is_secret_write = |call: &lab::Call| call.is_write() && call.path().contains("/secrets");
    gate.server.intercept(move |request, respond| {
        Some(if is_secret_write(&request.call) {
            lab::Reply::json(403, json!({"message": "policy"}))
        } else {
            respond()
        })
    });
    site.command("rotate-key").env("KUBECONFIG", &gate.kubeconfig).run().fails(&["policy"]);
    site.assert_one_key(false);

    cluster.merge(Cluster::SECRET, json!({"immutable": true}));
    site.read_only(site.command("rotate-key")).fails(&["immutable"]);
    cluster.delete(Cluster::SECRET);
    site.bootstrap("").run().succeeds();
    assert!(cluster.public_key().starts_with("ssh-ed25519 "));
}

#[test]
fn a_stale_header_takes_neither_a_version_nor_a_component_away() {
    let site = Site::start(Lab::github);
    site.lab.releases.publish("v2.9.0", lab::without_schemas);
    site.prepare("--version=v2.9.0").run().succeeds();
    let sound = site.repository().read(COMPONENTS);
    let stale = sound.replacen("v2.9.0", "v2.8.8", 1).replacen(",notification-controller", "", 1);
    site.repository().commit(&[(COMPONENTS, &stale)]);
    site.prepare("").run().succeeds();
    assert!(site.repository().read(COMPONENTS) == sound);
}

#[test]
fn an_unchanged_run_makes_few_requests_and_none_twice() {
    let site = Site::start(Lab::gitlab);
    site.bootstrap("").run().succeeds();
    let gate = site.cluster().gate();
    let (host_calls, downloads) = (site.host.server.calls().len(), site.lab.releases.server.calls());

    let wasteful = Arc::new(Mutex::new(Vec::new()));
    let record = Arc::clone(&wasteful);
    site.host.server.intercept(move |request, respond| {
        let reply = respond();
        record.lock().unwrap().extend((reply.status() == 401).then(|| request.call.clone()));
        Some(reply)
    });
    site.read_only(site.bootstrap("").env("KUBECONFIG", &gate.kubeconfig)).succeeds();

    assert_eq!(*wasteful.lock().unwrap(), [], "credentials go with the first request");
    assert_eq!(site.lab.releases.server.calls(), downloads);
    let (to_host, to_cluster) = (site.host.server.calls().split_off(host_calls), gate.server.calls());
    assert!(to_host.len() <= 8, "{to_host:#?}");
    // 11 in the first wave; then a read for each of 9 more CRDs and 17 other objects, and 23 dry runs.
    assert!(to_cluster.len() <= 60, "{to_cluster:#?}");
    let reads: Vec<_> = to_host.iter().chain(&to_cluster).filter(|call| call.method == "GET").collect();
    assert_eq!(reads.iter().collect::<BTreeSet<_>>().len(), reads.len(), "something is read twice: {reads:#?}");
    assert!(!to_cluster.iter().any(|call| call.path().starts_with("/apis/batch")), "an unused group is discovered");
}

#[test]
fn a_lost_source_changes_neither_the_branch_nor_the_repository() {
    let site = Site::start(Lab::github);
    site.seed(&[]);
    site.bootstrap(&format!("{MINIMAL} --branch=env/prod")).run().succeeds();
    site.cluster().delete(Cluster::SOURCE);
    site.read_only(site.bootstrap("--repository=other")).fails(&["--allow=repoint"]);
    site.read_only(site.bootstrap("--branch=main")).fails(&["--allow=repoint"]);
    site.sparing_the_host(|| site.bootstrap("").run().succeeds());
    assert_eq!(site.cluster().source()["spec"]["ref"]["branch"], "env/prod");
}

#[test]
fn a_move_takes_the_users_fields_and_a_rebuild_the_keys_permission() {
    let site = Site::start(Lab::github);
    site.bootstrap(&format!("{MINIMAL} --read-write-key")).run().succeeds();
    let sync = site.repository().read(SYNC).replace("  prune: true\n", "  prune: true\n  retryInterval: 45s\n");
    site.repository().commit(&[(SYNC, &sync)]);
    site.bootstrap("").run().succeeds();
    site.bootstrap("--name=next --allow=repoint").run().succeeds();
    assert_eq!(site.cluster().kustomization()["spec"]["retryInterval"], "45s");
    site.assert_one_key(true);

    site.cluster().wipe();
    site.host.edit(PROJECT, |project| project.keys[0].title = "bowline:clusters/next:flux-system:lost:0".to_owned());
    site.bootstrap("--name=next --only=cluster").run().succeeds();
    assert_eq!(site.host.keys(PROJECT).iter().filter(|key| key.writable).count(), 2);
}

#[test]
fn a_failing_sync_does_not_cost_the_controllers_their_patches_from_above() {
    let site = Site::start(Lab::github);
    let patch =
        "patches:\n- target: {kind: Deployment}\n  patch: '- {op: add, path: /spec/minReadySeconds, value: 7}'\n";
    let root = |resources: &str| format!("resources: [{resources}]\n{patch}");
    site.seed(&[("clusters/prod/kustomization.yaml", &root("flux-system"))]);
    site.bootstrap(&format!("{MINIMAL} --interval=1s")).run().succeeds();
    site.read_only(site.bootstrap("")).succeeds();

    site.repository().commit(&[("clusters/prod/kustomization.yaml", &root("flux-system, missing.yaml"))]);
    let has_failed = || site.cluster().kustomization()["status"]["conditions"].to_string().contains("missing.yaml");
    lab::wait_until("the sync to fail", has_failed);
    site.bootstrap("").run().fails(&["your own manifests"]);
    assert_eq!(site.cluster().deployment("source-controller")["spec"]["minReadySeconds"], 7);
}

#[test]
fn an_empty_value_goes_back_to_the_default() {
    let site = Site::start(Lab::github);
    site.prepare("").run().succeeds();
    let files = || [COMPONENTS, SYNC, OVERLAY].map(|path| site.repository().read(path));
    let stock = files();
    let choices = "--components=source-controller,kustomize-controller --components-extra=source-watcher \
                   --registry=registry.example.com/flux --image-pull-secret=pull --toleration-keys=infra \
                   --watch-all-namespaces=false --network-policy=false --cluster-domain=corp.internal \
                   --log-level=debug --interval=90s --sync-period=1h --secret-name=login --recurse-submodules=true \
                   --size=large --multitenant=true --node-selector=pool=infra";
    site.prepare(choices).run().succeeds().mentions(&["log-level: info → debug", "size: none → large", "→ 1m30s"]);
    let emptied = choices.split_whitespace().map(|flag| flag.split_inclusive('=').next().unwrap());
    site.prepare(&emptied.collect::<Vec<_>>().join(" ")).run().succeeds();
    assert_eq!(files(), stock);
}
