//! Dry runs and the JSON report.

use std::collections::BTreeSet;

use lab::{Host, Lab};
use serde_json::Value;

use crate::site::*;

fn changes(report: &Value) -> BTreeSet<[String; 3]> {
    let fields = |change: &Value| ["place", "action", "object"].map(|name| change[name].as_str().unwrap().to_owned());
    report["changes"].as_array().expect("the report has changes").iter().map(fields).collect()
}

#[test]
fn a_dry_run_shows_what_the_real_run_then_does() {
    let site = Site::start(Lab::gitlab);
    let planned = site.read_only(site.bootstrap("--dry-run --output=json")).succeeds().json();
    assert_eq!(planned["outcome"], "pending");
    let created = changes(&planned).into_iter().filter(|[_, action, _]| action == "create").map(|[place, ..]| place);
    assert_eq!(created.collect::<BTreeSet<_>>(), ["cluster", "git", "host"].map(str::to_owned).into());

    let summary = site.read_only(site.bootstrap("--dry-run --exit-code")).exits(PENDING).stdout;
    assert!(summary.contains(COMPONENTS) && !summary.contains("openAPIV3Schema"), "{summary}");
    let everything = site.read_only(site.bootstrap("--dry-run --verbose --token-auth")).succeeds();
    assert!(everything.never_shows(&site.host.token()).stdout.contains("openAPIV3Schema"));

    let done = site.bootstrap("--output=json").run().succeeds().json();
    assert_eq!(done["outcome"], "changed");
    assert!(done["revision"].as_str().unwrap().contains(&site.repository().tip().unwrap()), "{done:#}");
    assert_eq!(changes(&done), changes(&planned));

    let again = site.read_only(site.bootstrap("--dry-run --exit-code --output=json")).succeeds().json();
    assert!(again["outcome"] == "unchanged" && changes(&again).is_empty(), "{again:#}");

    let diff = site.read_only(site.bootstrap("--dry-run --exit-code --log-level=debug")).exits(PENDING).stdout;
    for (sign, text) in [('-', "--log-level=info"), ('+', "--log-level=debug")] {
        assert!(diff.lines().any(|line| line.trim_start().starts_with(sign) && line.contains(text)), "{diff}");
    }

    let identity = site.cluster().secret("flux-system")["identity"].clone();
    for command in ["rotate-key", "uninstall"] {
        let preview = site.read_only(site.command(command).args("--dry-run --exit-code --verbose")).exits(PENDING);
        preview.never_shows(identity.lines().nth(2).unwrap()).mentions(&["deploy key"]);
    }

    let refused = site.read_only(site.bootstrap("--name=elsewhere --output=json")).exits(1).json();
    assert_eq!(refused["outcome"], "failed");
}

#[test]
fn an_unmerged_pull_request_is_reported_as_pending() {
    let site = Site::start(Lab::github);
    site.seed(&[]);
    site.read_only(site.prepare("--pull-request --dry-run")).succeeds();
    assert_eq!(site.prepare("--pull-request --output=json").run().exits(PENDING).json()["outcome"], "pending");
}
