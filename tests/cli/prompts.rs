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
