//! The program at a terminal.

use lab::{Host, Lab};
use regex::Regex;

use crate::site::*;

const CONFIRMATION: &str = r"\[y/N\]";

#[test]
fn what_is_missing_is_asked_for_and_nothing_happens_without_consent() {
    let site = Site::start(Lab::gitlab);
    let token = site.host.token();
    let line = format!("bootstrap gitlab --hostname={} --ca-file=ca.crt --read-write-key", site.host.hostname());
    let ask = |consent| {
        let terminal = site.bowline(&line).without_env("GITLAB_TOKEN").on_terminal();
        // Each prompt may mention the others' words, so the more particular ones come first.
        let answers = [("token", &*token), ("owner", "acme"), ("repository", "fleet"), ("name", "prod")];
        terminal.answer(&answers).answer(&[(CONFIRMATION, consent)]).finish()
    };

    site.sparing_the_host(|| site.sparing_the_cluster(|| ask("n").exits(1)));

    let outcome = ask("y").succeeds().never_shows(&token).mentions(&["prod-context", site.cluster().url()]);
    outcome.mentions(&["bowline bootstrap gitlab", "--owner=acme", "--repository=fleet", "--read-write-key"]);
    site.assert_one_key(true);
    site.assert_synced();

    // An empty plan needs no consent.
    site.bootstrap("").on_terminal().finish().succeeds();

    // A guard asks for itself, and `--yes` does not answer for it.
    let moving =
        |consent| site.bootstrap("--name=next --yes").on_terminal().answer(&[(CONFIRMATION, consent)]).finish();
    site.sparing_the_host(|| site.sparing_the_cluster(|| moving("n").exits(1)));
    moving("y").succeeds();
    assert_eq!(site.cluster().kustomization()["spec"]["path"], "./clusters/next");

    site.command("uninstall --keep-namespace").on_terminal().answer(&[(CONFIRMATION, "y")]).finish().succeeds();
    assert_eq!(site.cluster().get(lab::Cluster::SOURCE), None);
}

#[test]
fn nothing_is_asked_with_yes_no_input_or_in_ci() {
    let site = Site::start(Lab::github);
    site.prepare("--name=a --yes").on_terminal().finish().succeeds();
    site.prepare("--name=b --no-input").on_terminal().finish().succeeds();
    site.prepare("--name=c").env("CI", "true").on_terminal().finish().succeeds();
    assert_eq!(site.repository().commit_count(), 3);

    site.prepare("--no-input").without_env("GITHUB_TOKEN").on_terminal().finish().rejects(&["GITHUB_TOKEN"]);
    site.prepare("").without_env("GITHUB_TOKEN").env("CI", "1").on_terminal().finish().rejects(&["GITHUB_TOKEN"]);
}

#[test]
fn a_terminal_gets_colour_unless_no_color_is_set() {
    let site = Site::start(Lab::github);
    let colour = Regex::new(r"\x1b\[(\d+;)*3\d(;\d+)*m").unwrap();
    let preview = || site.prepare("--dry-run");
    assert!(colour.is_match(&preview().on_terminal().finish().succeeds().text()));
    assert!(!colour.is_match(&preview().env("NO_COLOR", "1").on_terminal().finish().succeeds().text()));
}

#[test]
fn a_mistyped_owner_is_asked_for_again_and_the_name_defaults_to_the_context() {
    let site = Site::start(Lab::gitlab);
    let line =
        format!("bootstrap gitlab --hostname={} --ca-file=ca.crt --repository=fleet --dry-run", site.host.hostname());
    let token = site.host.token();
    let terminal = site.bowline(&line).without_env("GITLAB_TOKEN").on_terminal();
    let terminal = terminal.answer(&[("token", &*token), ("owner", "acne")]).answer(&[("owner", "acme")]);
    terminal.answer(&[("name", "")]).finish().succeeds().mentions(&["`api` scope", "clusters/prod-context"]);
}

#[test]
fn a_fleet_asks_once_for_the_passphrase_of_its_key() {
    let site = Site::start(Lab::github);
    site.seed(&[]);
    let key = site.host.add_user_key("ed25519", "open sesame");
    let place = format!("url: ssh://git@{}/{PROJECT}\nprivate-key-file: {:?}", site.host.ssh_hostname(), key.file);
    let clusters = "clusters: [{name: a}, {name: b, size: small}]";
    site.lab.write("fleet.yaml", format!("apiVersion: bowline/v1\nprovider: git\n{place}\n{clusters}\n"));
    let terminal = bowline(&site.lab, "bootstrap --config=fleet.yaml --only=git --yes").on_terminal();
    terminal.answer(&[("passphrase", "open sesame")]).finish().succeeds();
    assert_eq!(site.repository().commit_count(), 2);
}
