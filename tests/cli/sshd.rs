//! `bootstrap git` against a real OpenSSH server, which turns away an address that fails to log in too often.

use lab::{Lab, Program, SshAgent, SshKey, Sshd, wait_until};

use crate::site::*;

const KEY_TYPES: [&str; 3] = ["ed25519", "ecdsa", "rsa"];

fn authorized_key(lab: &Lab, sshd: &Sshd, key_type: &str) -> SshKey {
    let key = SshKey::generate(lab.folder().join(key_type), key_type, "");
    sshd.authorize(&key.public);
    key
}

fn bootstrap(lab: &Lab, url: &str, flags: &str) -> Program {
    bowline(lab, &format!("bootstrap git --url={url} --timeout=150s {MINIMAL} {flags}"))
}

#[test]
fn the_wait_for_a_key_earns_no_penalty() {
    let lab = quick_lab();
    let (sshd, cluster) = (lab.sshd(&KEY_TYPES, ""), lab.cluster("prod"));
    let (repository, url) = sshd.create("fleet");
    let agent = SshAgent::holding(&authorized_key(&lab, &sshd, "ed25519"));
    let program = bootstrap(&lab, &url, "--name=prod --yes").cluster(&cluster).env("SSH_AUTH_SOCK", agent.socket());

    let mut terminal = program.on_terminal();
    let key = terminal.wait_for(r"ecdsa-sha2-nistp384 AAAA[A-Za-z0-9+/=]+");
    // One attempt every two seconds would be turned away by the fourth.
    wait_until("four failed logins", || sshd.log().matches("authenticating user").count() >= 4);
    assert!(!sshd.log().contains("drop connection"), "{}", sshd.log());
    sshd.authorize(&key);
    terminal.finish().succeeds();
    cluster.assert_synced(&repository);
}

#[test]
fn runs_in_quick_succession_sit_out_the_penalty_for_their_scans() {
    let lab = quick_lab();
    let sshd = lab.sshd(&KEY_TYPES, "PerSourcePenalties noauth:4s");
    let (repository, url) = sshd.create("fleet");
    for key_type in ["rsa", "ecdsa"] {
        authorized_key(&lab, &sshd, key_type);
        bootstrap(&lab, &url, &format!("--only=git --name={key_type} --private-key-file={key_type}")).run().succeeds();
    }
    assert!(sshd.log().contains("drop connection"), "{}", sshd.log());
    assert_eq!(repository.commit_count(), 2);
}

#[test]
fn a_server_with_few_algorithms_works_and_one_with_none_in_common_is_explained() {
    for (settings, works) in [
        ("Ciphers aes128-gcm@openssh.com\nKexAlgorithms ecdh-sha2-nistp384", true),
        ("KexAlgorithms diffie-hellman-group-exchange-sha256", true),
        ("Ciphers 3des-cbc", false),
    ] {
        let lab = quick_lab();
        let sshd = lab.sshd(&["ed25519"], settings);
        authorized_key(&lab, &sshd, "ed25519");
        let outcome =
            bootstrap(&lab, &sshd.create("fleet").1, "--only=git --name=prod --private-key-file=ed25519").run();
        if works {
            outcome.succeeds()
        } else {
            outcome.fails(&["3des-cbc"]).never_shows("--ssh-hostname")
        };
    }
}

#[test]
fn an_alias_of_the_ssh_config_is_followed_and_never_reaches_the_cluster() {
    let lab = quick_lab();
    let sshd = lab.sshd(&["ed25519"], "");
    let (repository, url) = sshd.create("fleet");
    let (user, rest) = url.trim_start_matches("ssh://").split_once("@localhost:").unwrap();
    let (port, path) = rest.split_once('/').unwrap();
    sshd.authorize(&SshKey::generate(lab.folder().join("home/id_work"), "ed25519", "").public);
    let config = format!(
        "Host work\n  HostName localhost\n  Port {port}\n  User {user}\n  IdentityFile ~/id_work\n  UnheardOf yes\n"
    );
    lab.write("home/.ssh/config", config);
    bootstrap(&lab, &format!("work:/{path}"), "--only=git --name=prod").run().succeeds();
    assert!(repository.read(crate::site::SYNC).contains(&format!("url: {url}\n")));
}
