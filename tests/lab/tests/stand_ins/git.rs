//! The stand-in hosts enforce credentials on the real Git, and the lab's keys and terminal work with real programs.

use std::time::Duration;

use lab::{DeployKey, Host, Keyring, Lab, Program, Proxy, PullRequest, PullState, SshAgent, SshKey, tool};

const PROJECT: &str = "acme/fleet";

fn git(lab: &Lab, line: &str) -> Program {
    let programs = format!("{}:/usr/bin:/bin", tool("git").parent().unwrap().display());
    let git = lab.program(tool("git")).env("PATH", programs).env("GIT_CONFIG_NOSYSTEM", "1");
    git.env("GIT_SSL_CAINFO", lab.ca_file()).args("-c user.name=Ops -c user.email=ops@example.com").args(line)
}

#[test]
fn https_needs_the_token_and_a_protected_branch_takes_only_merges() {
    let lab = Lab::with_round_trip(Duration::from_millis(5));
    let (gitlab, proxy) = (lab.gitlab_under("/tools"), Proxy::start());
    let repository = gitlab.create(PROJECT);
    repository.commit(&[("README.md", "# Fleet\n")]);
    let clone =
        |token: &str| git(&lab, &format!("clone --depth=1 https://x:{token}@{}/{PROJECT}.git", gitlab.hostname()));
    clone("wrong").run().exits(128).mentions(&["Access denied"]);
    clone(&gitlab.token()).env("https_proxy", proxy.url()).run().succeeds();
    assert!(gitlab.hostname().starts_with(&proxy.take_targets()[0]));
    assert_eq!(gitlab.server.writes(), []);

    lab.write("fleet/new.txt", "new");
    git(&lab, "-C fleet add new.txt").run().succeeds();
    git(&lab, "-C fleet commit --message=New").run().succeeds();
    gitlab.protect(PROJECT, "main");
    git(&lab, "-C fleet push").run().fails(&["not allowed to push code to protected branches"]);
    git(&lab, "-C fleet push origin main:proposal").run().succeeds();

    repository.commit(&[("meanwhile.txt", "theirs")]);
    let [head, base, title, body] = ["proposal", "main", "New", ""].map(str::to_owned);
    let request = PullRequest { number: 1, head, base, title, body, state: PullState::Open };
    gitlab.edit(PROJECT, |project| project.pull_requests.push(request));
    gitlab.merge(PROJECT);
    assert_eq!(repository.files(), ["README.md", "meanwhile.txt", "new.txt"]);

    gitlab.edit(PROJECT, |project| project.archived = true);
    git(&lab, "-C fleet push origin main:late").run().exits(128).mentions(&["archived"]);
}

#[test]
fn ssh_honours_a_keys_permission_and_signatures_are_really_verified() {
    let lab = Lab::start();
    let github = lab.github();
    let (repository, key) = (github.create(PROJECT), SshKey::generate(lab.folder().join("key"), "ecdsa", ""));
    let agent = SshAgent::holding(&key);
    let ssh = "ssh -F none -o IdentityFile=none -o StrictHostKeyChecking=no -o UserKnownHostsFile=known_hosts";
    let over_ssh = |line: &str| git(&lab, line).env("GIT_SSH_COMMAND", ssh).env("SSH_AUTH_SOCK", agent.socket());
    let clone = format!("clone ssh://git@{}/{PROJECT}", github.ssh_hostname());
    over_ssh(&clone).run().exits(128).mentions(&["Permission denied"]);
    github.edit(PROJECT, |project| project.keys.push(DeployKey { key: key.public.clone(), ..DeployKey::default() }));
    over_ssh(&clone).run().succeeds();

    let commit =
        "-C fleet -c gpg.format=ssh -c user.signingKey=../key commit --allow-empty --gpg-sign --message=Signed";
    git(&lab, commit).run().succeeds();
    over_ssh("-C fleet push origin HEAD:main").run().exits(128).mentions(&["read only"]);
    github.edit(PROJECT, |project| project.keys[0].writable = true);
    for _ in 0..2 {
        over_ssh("-C fleet push origin HEAD:main").run().succeeds();
    }
    assert_eq!(github.server.writes().len(), 1);
    assert!(key.has_signed(&repository));
    assert!(!github.add_user_key("ed25519", "").has_signed(&repository));

    let keyring = Keyring::generate("ops@example.com", "");
    let subkey = keyring.add_signing_subkey();
    assert_eq!(keyring.signer_of(&repository), None);
    git(&lab, "-C fleet commit --allow-empty --gpg-sign=ops@example.com --message=Signed")
        .env("GNUPGHOME", keyring.home())
        .run()
        .succeeds();
    over_ssh("-C fleet push origin HEAD:main").run().succeeds();
    assert_eq!(keyring.signer_of(&repository), Some(subkey));
}

#[test]
fn a_hidden_prompt_is_answered_through_the_terminal() {
    let lab = Lab::start();
    let key = SshKey::generate(lab.folder().join("key"), "ed25519", "sesame");
    let terminal = lab.program(tool("ssh-keygen")).args("-y -f key").on_terminal();
    terminal.answer(&[("passphrase", "sesame")]).finish().succeeds().mentions(&[&key.public]).never_shows("sesame");
}
