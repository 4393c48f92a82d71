//! A run that would do harm stops before its first write, and names the way through.

use lab::{Cluster, Identity, Lab, Reply, Role, without_schemas};
use serde_json::json;

use crate::objects::SHOP_FILE;
use crate::site::*;

#[test]
fn a_running_flux_is_guarded_against_downgrades_new_host_keys_suspension_and_other_managers() {
    let site = Site::start(Lab::gitlab);
    let cluster = site.cluster();
    site.lab.releases.publish("v2.9.0", without_schemas);
    let old_key = site.host.change_host_keys(&["ed25519"]).remove(0);
    site.bootstrap(&format!("{MINIMAL} --version=v2.9.0")).run().succeeds();

    site.read_only(site.bootstrap("")).succeeds();
    site.read_only(site.bootstrap("--version=v2.8.8")).fails(&["v2.9.0", "--allow=downgrade"]);
    site.bootstrap("--version=v2.8.8 --allow=downgrade").run().succeeds();
    assert!(site.repository().read(COMPONENTS).contains("# Flux Version: v2.8.8\n"));

    let new_key = site.host.change_host_keys(&["ed25519"]).remove(0);
    let words = ["--allow=host-key-change", &old_key.fingerprint(), &new_key.fingerprint()];
    site.read_only(site.bootstrap("--allow=repoint,downgrade")).fails(&words);
    let other_host = format!("git.example.com {}\n", old_key.public);
    let shared = cluster.secret("flux-system")["known_hosts"].clone() + &other_host;
    cluster.merge(Cluster::SECRET, json!({"stringData": {"known_hosts": shared}}));
    site.bootstrap("--allow=host-key-change").run().succeeds();
    let known_hosts = &cluster.secret("flux-system")["known_hosts"];
    assert!(known_hosts.starts_with(&other_host) && known_hosts.matches(&old_key.public).count() == 1);
    site.assert_synced();

    for path in [Cluster::KUSTOMIZATION, Cluster::SOURCE] {
        cluster.merge(path, json!({"spec": {"suspend": true}}));
        site.read_only(site.bootstrap("--log-level=debug")).fails(&["suspend"]);
        cluster.merge(path, json!({"spec": {"suspend": null}}));
    }

    let definition = format!("{}/gitrepositories.source.toolkit.fluxcd.io", Cluster::DEFINITIONS);
    let deployment = format!("{}/source-controller", Cluster::DEPLOYMENTS);
    for manager in ["Helm", "flux-operator"] {
        for path in [&definition, &deployment, NAMESPACE] {
            cluster.merge(path, json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": manager}}}));
        }
        site.read_only(site.bootstrap("--log-level=debug")).fails(&[manager, "--force"]);
    }
    site.bootstrap("--log-level=debug --force").run().succeeds();
    site.assert_synced();
}

#[test]
fn a_cluster_that_cannot_take_flux_is_found_out_first() {
    let site = Site::start(Lab::github);
    let cluster = site.cluster();
    let rbac = "rbac.authorization.k8s.io";
    cluster.apply(json!({
        "apiVersion": format!("{rbac}/v1"), "kind": "ClusterRole", "metadata": {"name": "reader"},
        "rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}],
    }));
    cluster.apply(json!({
        "apiVersion": format!("{rbac}/v1"), "kind": "ClusterRoleBinding", "metadata": {"name": "reader"},
        "subjects": [{"kind": "User", "name": "visitor"}],
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "reader"},
    }));
    let as_visitor = cluster.write_kubeconfig("visitor", cluster.url(), Identity::Visitor.token());
    site.read_only(site.bootstrap("").env("KUBECONFIG", as_visitor)).fails(&["visitor", "prod-context"]);
    let logged_out = cluster.write_kubeconfig("logged-out", cluster.url(), "expired-token");
    site.read_only(site.bootstrap("").env("KUBECONFIG", logged_out)).fails(&["prod-context"]);

    let gate = cluster.gate();
    gate.server.intercept(|request, respond| {
        let old = json!({
            "major": "1", "minor": "24+", "gitVersion": "v1.24.17-eks-5e0fdde", "gitCommit": "", "gitTreeState": "",
            "buildDate": "", "goVersion": "", "compiler": "", "platform": "",
        });
        Some(if request.call.path().starts_with("/version") { Reply::json(200, old) } else { respond() })
    });
    site.read_only(site.bootstrap("").env("KUBECONFIG", &gate.kubeconfig)).fails(&["1.24"]);
}

#[test]
fn a_project_that_cannot_be_written_is_found_out_first() {
    on_both_forges(|site| {
        site.seed(&[]);
        let refused = |words: &[&str]| site.read_only(site.bootstrap("")).fails(words);

        site.host.edit(PROJECT, |project| project.archived = true);
        refused(&["archived"]);
        site.host.edit(PROJECT, |project| project.archived = false);

        let is_gitlab = lab::Host::provider(&site.host) == "gitlab";
        site.host.state().role = Role::Developer;
        refused(&[if is_gitlab { "maintainer" } else { "admin" }]);
        site.host.state().role = Role::Maintainer;

        site.host.state().token_is_read_only = true;
        refused(&["scope"]);
        site.host.state().token_is_read_only = false;

        if is_gitlab {
            site.host.edit(PROJECT, |project| project.marked_for_deletion = true);
            refused(&["delet"]);
        }
    });
}

#[test]
fn a_folder_from_which_flux_would_not_sync_itself_is_refused() {
    let site = Site::start(Lab::github);
    let repository = site.seed(&[SHOP_FILE]);

    let own = "clusters/prod/kustomization.yaml";
    repository.commit(&[(own, "resources:\n- shop.yaml\n")]);
    site.read_only(site.prepare("")).fails(&[own, "flux-system"]);
    repository.commit(&[(own, "resources: [flux-system/gotk-sync.yaml]\n")]);
    site.read_only(site.prepare("")).fails(&[own, "prune itself"]);
    repository.commit(&[(own, "resources: [flux-system/gotk-sync.yaml, flux-system/gotk-components.yaml]\n")]);
    site.prepare("--dry-run").run().succeeds();
    site.read_only(site.prepare("--size=large")).fails(&[own, "patches"]);
    let broken_sibling = ("clusters/prod/apps/kustomization.yaml", "resources: [");
    repository.commit(&[(own, "resources:\n- apps\n- ./flux-system/\n"), broken_sibling]);

    let patch = "{apiVersion: v1, kind: Namespace, metadata: {name: flux-system, labels: {a: b}}}";
    repository.commit(&[(OVERLAY, "patches: [{path: team.yaml}]\n"), ("clusters/prod/flux-system/team.yaml", patch)]);

    for (ignore, rules) in [
        (".sourceignore", "/*\n!/apps\n"),
        ("clusters/.sourceignore", "flux-system/\n"),
        (".sourceignore", "team.yaml\n"),
    ] {
        repository.commit(&[(ignore, rules)]);
        site.read_only(site.prepare("")).fails(&[ignore]);
        repository.remove(ignore);
    }
    repository.commit(&[(".sourceignore", "/*\n!/clusters\n")]);
    site.prepare("").run().succeeds();

    repository.remove(own);
    site.read_only(site.prepare("--path=clusters/prod/edge")).fails(&["clusters/prod"]);
    site.prepare("--path=clusters/production --namespace=gitops").run().succeeds();
    site.read_only(site.prepare("--path=clusters/production/edge")).fails(&["another cluster"]);
}
