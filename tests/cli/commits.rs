//! Commits that pass a repository's policy: author, message and signature.

use lab::{Keyring, Lab, SshKey};

use crate::site::*;

const AUTHOR: &str = "--author-email=ops@example.com";

#[test]
fn author_and_message_are_the_users_own_text() {
    let site = Site::start(Lab::github);
    let subject = "chore(ops): größer $(HOME) `x` \"y\" #12";
    let program = site.prepare(AUTHOR).arg("--author-name=Ops Röbot").arg(format!("--commit-message={subject}"));
    program.arg("--commit-message-appendix=[ci skip]").run().succeeds();
    let repository = site.repository();
    assert_eq!(repository.describe("%an <%ae>"), "Ops Röbot <ops@example.com>");
    assert_eq!(repository.describe("%s"), subject);
    assert!(repository.describe("%B").ends_with("\n\n[ci skip]"));

    site.prepare("--name=second").run().succeeds();
    assert!(repository.describe("%ae").contains('@'));
    repository.git(&["fsck", "--strict"]);
}

#[test]
fn an_ssh_signature_passes_git_verify_commit() {
    let site = Site::start(Lab::github);
    let generate =
        |name: &str, algorithm, passphrase| SshKey::generate(site.lab.folder().join(name), algorithm, passphrase);
    for algorithm in ["ed25519", "ecdsa", "rsa"] {
        let key = generate(algorithm, algorithm, "");
        assert!(site.host.state().projects.is_empty() || !key.has_signed(&site.repository()));
        site.prepare(&format!("{AUTHOR} --name={algorithm} --ssh-signing-key-file={algorithm}")).run().succeeds();
        assert!(key.has_signed(&site.repository()), "with {algorithm}");
    }

    let locked = generate("locked", "ed25519", "sesame");
    let with_locked = |flags: &str| site.prepare(&format!("{AUTHOR} --ssh-signing-key-file=locked {flags}"));
    site.read_only(with_locked("--ssh-signing-password=guess")).rejects(&["pass"]);
    with_locked("--ssh-signing-password=sesame").run().succeeds();
    assert!(locked.has_signed(&site.repository()));

    let reused = generate("reused", "ed25519", "");
    site.prepare(&format!("{AUTHOR} --name=reused --private-key-file=reused --ssh-signing-reuse-private-key"))
        .run()
        .succeeds();
    assert!(reused.has_signed(&site.repository()));
}

#[test]
fn an_openpgp_signing_subkey_is_found_and_a_key_that_cannot_sign_is_refused_first() {
    let site = Site::start(Lab::gitlab);
    let (keyring, file) = (Keyring::generate("ops@example.com", "sesame"), site.lab.folder().join("ring.gpg"));
    let signed = |flags: &str| site.prepare(&format!("{AUTHOR} --gpg-key-ring=ring.gpg {flags}"));
    keyring.export(&file);
    site.read_only(signed("--gpg-passphrase=sesame")).rejects(&["sign"]);

    let first = keyring.add_signing_subkey();
    keyring.export(&file);
    site.read_only(signed("--gpg-passphrase=guess-1")).rejects(&["passphrase"]).never_shows("guess-1");
    site.read_only(signed("--gpg-passphrase=sesame --gpg-key-id=0123456789ABCDEF")).rejects(&["0123456789ABCDEF"]);
    signed("--gpg-passphrase=sesame").run().succeeds();
    assert_eq!(keyring.signer_of(&site.repository()).as_ref(), Some(&first));

    let second = keyring.add_signing_subkey();
    keyring.export(&file);
    for (name, fingerprint) in [("first", first), ("second", second)] {
        signed(&format!("--name={name} --gpg-passphrase=sesame --gpg-key-id={}", &fingerprint[24..])).run().succeeds();
        assert_eq!(keyring.signer_of(&site.repository()), Some(fingerprint));
    }
}
