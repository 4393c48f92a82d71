//! Where the user's token comes from, and each kind of credential for the cluster.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use lab::{APP_ID, APP_INSTALLATION_ID, Cluster, Host, Lab, SshKey};
use serde_json::{Value, json};

use crate::site::*;

fn secret_keys(site: &Site) -> Vec<String> {
    site.cluster().secret("flux-system").into_keys().collect()
}

#[test]
fn the_token_may_come_from_gh_token_or_a_pipe() {
    let site = Site::start(Lab::github);
    let (token, without) = (site.host.token(), |flags| site.prepare(flags).without_env("GITHUB_TOKEN"));
    without("--name=a").env("GH_TOKEN", &token).run().succeeds();
    without("--name=b").stdin(&format!("{token}\r\n")).run().succeeds();
    without("--name=c").env("GITHUB_TOKEN", format!("{token}\n")).run().succeeds();
    assert_eq!(site.repository().commit_count(), 3);
}

#[test]
fn the_login_of_gh_or_glab_is_used_but_never_stored() {
    on_both_forges(|site| {
        let program = if site.host.provider() == "github" { "bin/gh" } else { "bin/glab" };
        site.lab.script(program, &format!("echo {}", site.host.token()));
        let logged_in = |flags| site.bootstrap(flags).without_env(&site.host.token_variable());
        site.read_only(logged_in("--token-auth")).rejects(&[&site.host.token_variable()]);
        logged_in(MINIMAL).run().succeeds();
        site.assert_one_key(false);
    });
}

#[test]
fn switching_the_kind_of_credential_leaves_nothing_of_the_old_one() {
    let site = Site::start(Lab::gitlab);
    let cluster = site.cluster();
    let switch = |flags: &str, scheme: &str, on_host: (usize, usize)| {
        site.bootstrap(flags).run().succeeds().never_shows(&site.host.token());
        assert!(cluster.source()["spec"]["url"].as_str().unwrap().starts_with(scheme));
        let project = site.host.project(PROJECT);
        assert_eq!((project.keys.len(), project.deploy_tokens.len()), on_host, "after `{flags}`");
        site.assert_synced();
        site.read_only(site.bootstrap(flags)).succeeds();
        site.read_only(site.bootstrap("")).succeeds();
    };

    switch(MINIMAL, "ssh://", (1, 0));
    switch("--token-auth", "https://", (0, 0));
    assert_eq!(secret_keys(&site), ["ca.crt", "password", "username"]);

    // A stored token is replaced only when its flag is given again.
    let stored = std::mem::replace(&mut site.host.state().token, "a-newer-token".to_owned());
    site.bootstrap("--dry-run").run().succeeds();
    assert_eq!(cluster.secret("flux-system")["password"], stored);
    switch("--token-auth", "https://", (0, 0));
    assert_eq!(cluster.secret("flux-system")["password"], "a-newer-token");

    switch("--deploy-token-auth", "https://", (0, 1));
    assert_eq!(cluster.secret("flux-system")["password"], site.host.project(PROJECT).deploy_tokens[0].secret);
    switch("--deploy-token-auth=false", "ssh://", (1, 0));
    assert_eq!(secret_keys(&site), ["identity", "identity.pub", "known_hosts"]);
}

#[test]
fn a_github_app_serves_the_api_the_push_and_the_cluster() {
    let site = Site::start(Lab::github);
    site.seed(&[]);
    let key_file = site.host.install_app();
    let as_app = |file: &std::path::Path| {
        let flags = format!("{MINIMAL} --github-app-id={APP_ID} --github-app-installation-id={APP_INSTALLATION_ID}");
        site.bootstrap(&flags)
            .arg(format!("--github-app-private-key-file={}", file.display()))
            .without_env("GITHUB_TOKEN")
    };
    let another = SshKey::generate(site.lab.folder().join("another"), "rsa", "");
    site.read_only(as_app(&another.file)).fails(&["app"]);

    let private_key = fs::read_to_string(&key_file).unwrap();
    as_app(&key_file).args("--verbose").run().succeeds().never_shows(private_key.lines().nth(3).unwrap());
    let secret = site.cluster().secret("flux-system");
    assert_eq!(secret["githubAppID"], APP_ID.to_string());
    assert_eq!(secret["githubAppInstallationID"], APP_INSTALLATION_ID.to_string());
    assert_eq!(secret["githubAppPrivateKey"].trim(), private_key.trim());
    assert_eq!(secret["githubAppBaseURL"].trim_end_matches('/'), format!("https://{}/api/v3", site.host.hostname()));
    assert_eq!(site.cluster().source()["spec"]["provider"], "github");
    assert_eq!(site.host.keys(PROJECT), []);
    site.assert_synced();
    site.read_only(as_app(&key_file)).succeeds();

    // Flux refuses a Secret that names the installation twice.
    let by_owner =
        json!({"githubAppInstallationID": null, "githubAppInstallationOwner": BASE64_STANDARD.encode("acme")});
    site.cluster().merge(Cluster::SECRET, json!({"data": by_owner}));
    as_app(&key_file).run().succeeds();
    assert_eq!(site.cluster().secret("flux-system"), secret);
    let by_client = json!({"githubAppID": null, "githubAppClientID": BASE64_STANDARD.encode("Iv1.0")});
    site.cluster().merge(Cluster::SECRET, json!({"data": by_client}));
    as_app(&key_file).run().succeeds();
    assert_eq!(site.cluster().secret("flux-system"), secret);

    site.bootstrap("--token-auth").run().succeeds();
    assert_eq!(secret_keys(&site), ["ca.crt", "password", "username"]);
    site.assert_synced();

    // flux stores a key's passphrase as a `password` without a `username`, which Flux refuses beside an App.
    site.bootstrap("--token-auth=false").run().succeeds();
    site.cluster().merge(Cluster::SECRET, json!({"data": {"password": BASE64_STANDARD.encode("sesame")}}));
    as_app(&key_file).run().succeeds();
    assert_eq!(site.cluster().secret("flux-system"), secret);
}

#[test]
fn the_users_own_tls_entries_follow_the_secret_to_its_new_name() {
    let site = Site::start(Lab::gitlab);
    site.bootstrap(&format!("{MINIMAL} --token-auth")).run().succeeds();
    let authority = BASE64_STANDARD.encode(fs::read(site.lab.ca_file()).unwrap());
    site.cluster().merge(Cluster::SECRET, json!({"data": {"caFile": authority}}));
    site.bootstrap("--secret-name=git-login").run().succeeds();
    assert!(site.cluster().secret("git-login").contains_key("caFile"));

    let undoing = site.bootstrap("--ca-file= --dry-run").env("SSL_CERT_FILE", site.lab.ca_file());
    undoing.run().succeeds().mentions(&["ca.crt, caFile"]);
}

#[test]
fn keys_are_made_as_asked_and_a_supplied_one_is_registered_but_never_removed() {
    let site = Site::start(Lab::github);
    for (flags, prefix) in [
        ("--ssh-key-algorithm=ed25519", "ssh-ed25519 "),
        ("--ssh-key-algorithm=rsa --ssh-rsa-bits=2048", "ssh-rsa "),
        ("--ssh-ecdsa-curve=p256", "ecdsa-sha2-nistp256 "),
    ] {
        site.bootstrap(&format!("{MINIMAL} {flags}")).run().succeeds();
        assert!(site.cluster().public_key().starts_with(prefix), "for `{flags}`");
        site.assert_one_key(false);
        site.assert_synced();
        site.cluster().delete(Cluster::SECRET);
    }

    let own = SshKey::generate(site.lab.folder().join("own"), "ed25519", "");
    site.bootstrap("--private-key-file=own").run().succeeds();
    assert_eq!(site.cluster().public_key(), own.public);
    site.assert_one_key(false);
    site.bootstrap("--token-auth").run().succeeds();
    assert_eq!(site.host.keys(PROJECT)[0].key, own.public);
}

#[test]
fn host_keys_can_be_supplied_and_a_registry_password_may_hold_a_colon() {
    let site = Site::start(Lab::gitlab);
    let host_key = site.host.change_host_keys(&["ecdsa", "ed25519"]).remove(0);
    let line = format!("[localhost]:{} {}", site.host.ssh_hostname().trim_start_matches("localhost:"), host_key.public);
    site.lab.write("known_hosts", format!("# From the wiki\r\n{line}\r\n"));
    let registry = "--registry=registry.example.com/flux --image-pull-secret=pull --registry-creds=bot:s3c:ret";
    let flags = format!("{MINIMAL} --known-hosts-file=known_hosts --verbose {registry}");
    site.bootstrap(&flags).run().succeeds().never_shows("s3c:ret");

    let stored = &site.cluster().secret("flux-system")["known_hosts"];
    assert!(stored.contains(&line) && !stored.contains("ssh-ed25519"), "{stored}");
    let docker: Value = serde_json::from_str(&site.cluster().secret("pull")[".dockerconfigjson"]).unwrap();
    let login = docker["auths"].as_object().unwrap().values().next().unwrap();
    assert_eq!(login["auth"], BASE64_STANDARD.encode("bot:s3c:ret"));
    assert!(!site.repository().history().contains("s3c:ret"));
    site.assert_synced();
    site.read_only(site.bootstrap(&flags)).succeeds();
}
