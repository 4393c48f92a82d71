//! Bowline's own connection follows the user's settings for ssh and Git.

use lab::{Host, Lab, Program, SshAgent, SshKey};

use crate::site::{MINIMAL, PROJECT, SYNC, Site, bowline};

fn prepare(site: &Site, url: &str) -> Program {
    bowline(
        &site.lab,
        &format!("bootstrap git --url={url} --only=git --name=prod --ca-file=ca.crt --timeout=100s {MINIMAL}"),
    )
}

/// Starts a host with a project, and returns it with the lines that lead to it.
fn site_and_route() -> (Site, String) {
    let site = Site::start(Lab::github);
    site.host.create(PROJECT);
    let route = format!("  HostName localhost\n  Port {}\n", site.host.ssh_hostname().trim_start_matches("localhost:"));
    (site, route)
}

fn user_key(site: &Site, name: &str) -> SshKey {
    site.lab.write("home/.ssh/known_hosts", "");
    let key = SshKey::generate(site.lab.folder().join(name), "ed25519", "");
    site.host.state().user_keys.push(key.public.clone());
    key
}

#[test]
fn a_config_leads_to_the_same_place_with_and_without_ssh() {
    let (site, route) = site_and_route();
    user_key(&site, "home/key for localhost");
    let agent = SshAgent::holding(&user_key(&site, "in-agent"));
    let (file, closed) = ("  IdentityFile \"%d/key for %h\"\n", lab::unused_port());
    let included = site.lab.write("home/.ssh/conf.d/forge.conf", format!("Host forge\n{route}{file}"));
    let cases = [
        ("git@forge", format!("Host forge\n{route}{file}Match host elsewhere\n  Port {closed}\n")),
        ("git@forge", format!("Match host elsewhere\n  Port {closed}\nMatch originalhost forge\n{route}{file}")),
        ("git@Forge-Work", format!("AddKeysToAgent confirm\nHost Forge-Work\n{route}{file}")),
        ("forge", format!("\u{feff}Include {}\r\n", included.with_file_name("*.conf").display())),
        ("g%69t@forge", format!("Host forge\n{route}  User other\n  IdentityAgent {}\n", agent.socket().display())),
    ];
    for has_ssh in [false, true] {
        if has_ssh {
            site.lab.put_on_path("ssh");
        }
        for (destination, config) in &cases {
            site.lab.write("home/.ssh/config", config);
            prepare(&site, &format!("ssh://{destination}/{PROJECT}")).run().succeeds().never_shows("was not used");
            assert!(site.repository().read(SYNC).contains(&format!("t@{}/{PROJECT}\n", site.host.ssh_hostname())));
        }
    }
}

#[test]
fn a_file_that_only_ssh_understands_is_not_followed_without_it() {
    let (site, _) = site_and_route();
    user_key(&site, "home/.ssh/id_ed25519");
    let (url, elsewhere) = (format!("ssh://git@{}/{PROJECT}", site.host.ssh_hostname()), lab::unused_port());
    let config =
        format!("Match exec \"exit 1\"\n  HostName 127.0.0.1\nHost localhost\n  ProxyJump localhost:{elsewhere}\n");
    site.lab.write("home/.ssh/config", config);
    prepare(&site, &url).run().succeeds().mentions(&["was not used", "only ssh can decide"]);
    site.lab.put_on_path("ssh");
    site.lab.write("home/.ssh/config", "Match exec \"exit 1\"\n  HostName 127.0.0.1\nHost *\n  ProxyCommand false\n");
    prepare(&site, &url).run().succeeds().mentions(&["connects directly"]).never_shows("was not used");
    site.lab.write("home/.ssh/config", "Port many\n");
    prepare(&site, &url).run().succeeds().mentions(&["ssh refuses it", "~/.ssh/config line 1"]);
}

#[test]
fn identities_only_keeps_the_agents_other_keys_back() {
    let (site, route) = site_and_route();
    let agent = SshAgent::holding(&user_key(&site, "home/work"));
    SshKey::generate(site.lab.folder().join("home/other"), "ed25519", "");
    let run = |file: &str| {
        site.lab.write(
            "home/.ssh/config",
            format!("Host forge\n{route}  IdentitiesOnly yes\n  IdentityFile ~/{file}.pub\n"),
        );
        prepare(&site, &format!("git@forge:{PROJECT}")).env("SSH_AUTH_SOCK", agent.socket()).run()
    };
    run("other").fails(&["does not accept"]);
    run("work").succeeds();
}

#[test]
fn a_credential_helper_supplies_the_push_and_never_the_cluster() {
    let (site, _) = site_and_route();
    let (url, token) = (format!("https://{}/{PROJECT}.git", site.host.hostname()), site.host.token());
    site.lab.put_on_path("git");
    let asks = site.lab.script("asks", "touch asked");
    let push =
        || prepare(&site, &url).env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_ASKPASS", &asks).env("SSH_ASKPASS", &asks);
    push().run().rejects(&["no password", "credential helper"]);
    assert!(!site.lab.folder().join("asked").exists());

    let helper = site.lab.script("helper", &format!("cat > request\necho username=me\necho password={token}"));
    site.lab.write("home/.gitconfig", format!("[credential]\n helper = {}\n useHttpPath = true\n", helper.display()));
    push().env("GIT_PASSWORD", "given").run().fails(&["401"]);
    push().args("--token-auth").run().succeeds().never_shows(&token);
    let request = std::fs::read_to_string(site.lab.folder().join("request")).unwrap();
    assert!(request.contains(&format!("host={}\npath={PROJECT}.git\n", site.host.hostname())), "{request}");

    let line = format!("bootstrap git --url={url} --name=prod --ca-file=ca.crt --token-auth");
    site.read_only(bowline(&site.lab, &line).env("GIT_CONFIG_NOSYSTEM", "1").cluster(site.cluster()))
        .rejects(&["never stored"]);
}
