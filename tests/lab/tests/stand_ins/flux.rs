//! The stand-ins are only worth testing against if the real `flux` works with them, and fails where it should.

use lab::{Cluster, Conditions, Host, Lab, Program, Signal, kill_after_write, tool, wait_until};
use serde_json::json;

const PROJECT: &str = "acme/fleet";
const SHOP: &str = "/api/v1/namespaces/default/configmaps/shop";

fn bootstrap(lab: &Lab, host: &dyn Host, cluster: &Cluster) -> Program {
    let (provider, hostname, ssh) = (host.provider(), host.hostname(), host.ssh_hostname());
    lab.program(tool("flux")).host(host).cluster(cluster).args(&format!(
        "bootstrap {provider} --hostname={hostname} --ssh-hostname={ssh} --ca-file=ca.crt --owner=acme \
         --repository=fleet --path=clusters/prod --interval=1s --timeout=2m \
         --components=source-controller,kustomize-controller"
    ))
}

#[test]
fn flux_bootstraps_from_the_github_stand_in_and_the_cluster_follows_git() {
    let lab = Lab::start();
    let (github, cluster) = (lab.github(), lab.cluster("prod"));
    bootstrap(&lab, &github, &cluster).args("--team=sre:admin").run().succeeds();
    let repository = github.repository(PROJECT);
    cluster.assert_synced(&repository);
    assert_eq!(github.project(PROJECT).teams["sre"], "admin");
    assert!(cluster.writes().iter().any(|call| call.target.contains("/secrets")));

    let shop = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: shop, namespace: default}\n";
    repository.commit(&[("clusters/prod/shop.yaml", shop)]);
    wait_until("the ConfigMap to be applied", || cluster.get(SHOP).is_some());
    repository.remove("clusters/prod/shop.yaml");
    wait_until("the ConfigMap to be pruned", || cluster.get(SHOP).is_none());

    let keys = github.edit(PROJECT, |project| std::mem::take(&mut project.keys));
    assert!(cluster.try_fetch().unwrap_err().contains("Permission denied"));
    github.edit(PROJECT, |project| project.keys = keys);
    github.change_host_keys(&["ed25519", "ecdsa", "rsa"]);
    assert!(cluster.try_fetch().unwrap_err().contains("Host key verification failed"));

    let app_key = std::fs::read_to_string(github.install_app()).unwrap();
    let secret = json!({
        "githubAppID": lab::APP_ID.to_string(), "githubAppInstallationID": lab::APP_INSTALLATION_ID.to_string(),
        "githubAppPrivateKey": app_key, "githubAppBaseURL": format!("https://{}/api/v3", github.hostname()),
        "ca.crt": std::fs::read_to_string(lab.ca_file()).unwrap(),
    });
    cluster.delete(&format!("{}/kustomize-controller", Cluster::DEPLOYMENTS));
    cluster.merge(Cluster::SECRET, json!({"stringData": secret}));
    let url = format!("https://{}/{PROJECT}.git", github.hostname());
    cluster.merge(Cluster::SOURCE, json!({"spec": {"url": url, "provider": "github"}}));
    assert_eq!(cluster.try_fetch(), Ok(repository.revision()));
    github.install_app();
    assert!(cluster.try_fetch().unwrap_err().contains("could not be decoded"));
}

#[test]
fn flux_bootstraps_from_the_gitlab_stand_in_after_a_kill_and_from_gitea_after_a_wipe() {
    let lab = Lab::start();
    let (gitlab, cluster) = (lab.gitlab(), lab.cluster("prod"));
    let gate = cluster.gate();
    let first = bootstrap(&lab, &gitlab, &cluster).args("--deploy-token-auth").env("KUBECONFIG", &gate.kubeconfig);
    assert!(kill_after_write(4, Signal::KILL, &[&gitlab.server, &gate.server], first));
    assert_eq!(gitlab.server.writes().len() + cluster.writes().len(), 4);

    gitlab.protect(PROJECT, "main");
    bootstrap(&lab, &gitlab, &cluster).args("--log-level=debug").run().fails(&["pre-receive hook declined"]);
    gitlab.edit(PROJECT, |project| project.protected.clear());
    cluster.wipe();
    bootstrap(&lab, &gitlab, &cluster).args("--deploy-token-auth").run().succeeds();
    cluster.assert_synced(&gitlab.repository(PROJECT));

    cluster.set_conditions(Conditions { taint: Some("dedicated"), ..Conditions::default() });
    wait_until("the pods to be stuck", || {
        cluster.deployment("source-controller")["status"]["unavailableReplicas"] == 1
    });
    cluster.set_conditions(Conditions::default());

    cluster.wipe();
    let gitea = lab.gitea();
    bootstrap(&lab, &gitea, &cluster).env("SSL_CERT_FILE", lab.ca_file()).run().succeeds();
    cluster.assert_synced(&gitea.repository(PROJECT));
    assert_eq!(gitea.keys(PROJECT)[0].key, cluster.public_key());
}
