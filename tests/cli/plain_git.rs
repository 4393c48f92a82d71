//! `bootstrap git`, for a server without an API.

use lab::{DeployKey, Host, Lab, Program, SshAgent, SshKey};

use crate::site::*;

fn over_ssh(site: &Site, flags: &str) -> Program {
    let url = format!("ssh://git@{}/{PROJECT}", site.host.ssh_hostname());
    bowline(&site.lab, &format!("bootstrap git --url={url} --timeout=100s {MINIMAL} {flags}"))
}

fn over_https(site: &Site, flags: &str) -> Program {
    let url = format!("https://{}/{PROJECT}.git", site.host.hostname());
    bowline(&site.lab, &format!("bootstrap git --url={url} --ca-file=ca.crt --timeout=100s {MINIMAL} {flags}"))
}

fn with_key(program: Program, key: &SshKey) -> Program {
    program.arg(format!("--private-key-file={}", key.file.display()))
}

#[test]
fn a_key_file_a_passphrase_or_an_agent_pushes_over_ssh() {
    let site = Site::start(Lab::github);
    let repository = site.host.create(PROJECT);
    for algorithm in ["ed25519", "ecdsa", "rsa"] {
        let key = site.host.add_user_key(algorithm, "");
        with_key(over_ssh(&site, &format!("--only=git --name={algorithm}")), &key).run().succeeds();
    }

    let locked = site.host.add_user_key("ed25519", "open sesame");
    let with_locked = || with_key(over_ssh(&site, "--only=git --name=locked"), &locked);
    site.read_only(with_locked()).rejects(&["passphrase"]);
    site.read_only(with_locked().arg("--password=guess-1")).rejects(&["passphrase"]).never_shows("guess-1");
    with_locked().arg("--password=open sesame").run().succeeds();

    let agent = SshAgent::holding(&site.host.add_user_key("ed25519", ""));
    over_ssh(&site, "--only=git --name=agent").env("SSH_AUTH_SOCK", agent.socket()).run().succeeds();
    assert_eq!(repository.commit_count(), 5);

    let stranger = SshKey::generate(site.lab.folder().join("stranger"), "ed25519", "");
    site.read_only(with_key(over_ssh(&site, "--only=git --name=refused"), &stranger)).fails(&["localhost", "key"]);
    site.host.protect(PROJECT, "main");
    over_ssh(&site, "--only=git --name=protected").env("SSH_AUTH_SOCK", agent.socket()).run().fails(&["GH006"]);
    assert!(site.host.server.calls().iter().all(|call| call.method == "SSH"));
}

#[test]
fn the_cluster_gets_the_credential_that_pushed() {
    let site = Site::start(Lab::github);
    let (cluster, token) = (site.cluster(), site.host.token());
    let syncs = |program: &dyn Fn() -> Program| {
        site.reset();
        site.host.create(PROJECT);
        program().args("--name=prod").cluster(cluster).run().succeeds().never_shows(&token);
        site.assert_synced();
        site.read_only(program().args("--name=prod").cluster(cluster)).succeeds();
        cluster.secret("flux-system")
    };

    let key = site.host.add_user_key("ed25519", "sesame");
    syncs(&|| with_key(over_ssh(&site, "--password=sesame --silent"), &key));
    assert_eq!(cluster.public_key(), key.public);

    let secret = syncs(&|| over_https(&site, "--token-auth --username=ops").env("GIT_PASSWORD", &token));
    assert_eq!([&secret["username"], &secret["password"]], ["ops", &token]);

    let secret = syncs(&|| over_https(&site, &format!("--with-bearer-token --password={token}")));
    assert_eq!(secret["bearerToken"], token);
    assert!(!site.host.server.calls().iter().any(|call| call.path().starts_with("/api")));
}

#[test]
fn a_generated_key_is_shown_and_waited_for() {
    let site = Site::start(Lab::github);
    site.host.create(PROJECT);
    let agent = SshAgent::holding(&site.host.add_user_key("ed25519", ""));
    let program = |flags| over_ssh(&site, flags).cluster(site.cluster()).env("SSH_AUTH_SOCK", agent.socket());
    site.read_only(program("--name=prod")).rejects(&["--private-key-file"]);

    let mut terminal = program("--name=prod --yes").on_terminal();
    let key = terminal.wait_for(r"ecdsa-sha2-nistp384 AAAA[A-Za-z0-9+/=]+");
    site.host.edit(PROJECT, |project| project.keys.push(DeployKey { id: 1, key, ..DeployKey::default() }));
    terminal.finish().succeeds();
    site.assert_one_key(false);
    site.assert_synced();

    // A rotation pushes nothing, so it needs no key of the user's.
    let rotation = site.bowline(&format!("rotate-key --yes --url=ssh://git@{}/{PROJECT}", site.host.ssh_hostname()));
    let mut terminal = rotation.on_terminal();
    let key = terminal.wait_for(r"ecdsa-sha2-nistp384 AAAA[A-Za-z0-9+/=]+");
    site.host.edit(PROJECT, |project| project.keys = vec![DeployKey { id: 2, key, ..DeployKey::default() }]);
    terminal.finish().succeeds();
    site.assert_one_key(false);
}

#[test]
fn a_password_never_travels_in_the_clear_or_shows_in_an_error() {
    let lab = quick_lab();
    let plain = format!("bootstrap git --url=http://{}/fleet.git --only=git --name=prod", lab.releases.address());
    bowline(&lab, &plain).args("--token-auth").env("GIT_PASSWORD", "hunter2").run().rejects(&["--allow-insecure-http"]);
    assert!(!lab.releases.server.calls().iter().any(|call| call.path().starts_with("/fleet")));

    let pasted = format!("--url=https://ops:hunter2@localhost:{}/fleet.git", lab::unused_port());
    bowline(&lab, "bootstrap git --only=git --name=prod --timeout=3s")
        .arg(pasted)
        .run()
        .rejects(&[])
        .never_shows("hunter2");
}
