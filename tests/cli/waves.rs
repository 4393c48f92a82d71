//! A fleet in waves, and its second day.

use lab::{Conditions, Host, Lab, Outcome};
use serde_json::{Value, json};

use crate::objects::has_argument;
use crate::site::{MINIMAL, PENDING, PROJECT, Site, bowline};

#[test]
fn a_failed_wave_holds_back_the_next_and_every_command_takes_the_fleet() {
    let site = Site::start(Lab::gitlab);
    let (canary, main) = (site.lab.cluster("canary"), site.cluster());
    let clusters = json!([{"name": "main", "context": "prod-context", "wave": 1}, {"name": "canary", "kubeconfig": canary.kubeconfig()}]);
    site.lab.write("fleet.yaml", format!("{}clusters: {clusters}\n", site.config()));
    let fleet = |line: &str| site.bowline(&format!("{line} --config=fleet.yaml"));
    let outcomes = |outcome: Outcome| {
        outcome.json()["clusters"]
            .as_array()
            .unwrap()
            .iter()
            .map(|cluster| cluster["outcome"].clone())
            .collect::<Value>()
    };
    site.read_only(fleet("bootstrap --dry-run")).succeeds().mentions(&["Wave 0", "Wave 1"]);
    fleet("bootstrap").args(MINIMAL).run().succeeds();
    assert_eq!(site.repository().commit_count(), 2);

    canary.set_conditions(Conditions { unknown_flag: Some("--typo"), ..Conditions::default() });
    let broken = site.sparing_the_cluster(|| {
        fleet("bootstrap --controller-arg=source-controller:--typo=1 --output=json").run().exits(1)
    });
    assert_eq!((outcomes(broken), site.repository().commit_count()), (json!(["pending", "failed"]), 3));
    fleet("bootstrap --controller-arg=source-controller:--typo=1").run().exits(1).never_shows("othing to change");
    site.sparing_the_cluster(|| fleet("bootstrap --controller-arg= --log-level=debug --wave=0").run().succeeds());
    fleet("bootstrap --log-level=debug").run().succeeds();
    assert!(has_argument(&main.deployment("source-controller"), "--log-level=debug"));

    let old = main.public_key();
    fleet("rotate-key").run().succeeds();
    assert!(
        site.host.keys(PROJECT).iter().map(|key| key.key.clone()).eq([canary.public_key(), main.public_key()])
            && old != main.public_key()
    );
    site.host.edit(PROJECT, |project| project.keys.pop());
    site.read_only(fleet("status")).exits(PENDING).mentions(&["KEY AGE", "not registered"]);
    assert_eq!(outcomes(fleet("status --output=json").run()), json!(["pending", "unchanged"]));
    site.sparing_the_cluster(|| fleet("uninstall --yes --keep-namespace --name=canary").run().succeeds());
    assert_eq!(site.host.keys(PROJECT), []);
}

#[test]
fn max_failures_passes_a_dead_site_and_each_wave_has_its_own_request() {
    let site = Site::start(Lab::github);
    site.seed(&[]);
    crate::fleets::write_dead_kubeconfig(&site.lab, "dead");
    let clusters =
        json!([{"name": "dead", "kubeconfig": "dead"}, {"name": "prod", "context": "prod-context", "wave": 1}]);
    site.lab.write("fleet.yaml", format!("{}clusters: {clusters}\n", site.config()));
    let fleet = |flags: &str| site.bowline(&format!("bootstrap --config=fleet.yaml {MINIMAL} {flags}"));
    let heads = || site.host.project(PROJECT).pull_requests.into_iter().map(|request| request.head).collect::<Vec<_>>();
    fleet("--only=git --pull-request").run().exits(PENDING);
    assert_eq!(heads(), ["bowline/dead"]);
    site.host.merge(PROJECT);
    fleet("--only=git --pull-request").run().exits(PENDING);
    assert_eq!(heads(), ["bowline/dead", "bowline/prod"]);

    site.read_only(fleet("")).fails(&["--max-failures"]);
    fleet("--max-failures=1").run().exits(1);
    site.assert_synced();
}

#[test]
fn eight_machines_lose_none_of_each_others_commits() {
    let site = Site::start(Lab::gitlab);
    let clusters: Value = (0..8).map(|number| json!({"name": format!("edge-{number}")})).collect();
    site.lab.write("fleet.yaml", format!("{}clusters: {clusters}\n", site.config()));
    let start = |number| {
        bowline(&site.lab, &format!("bootstrap --config=fleet.yaml --only=git --name=edge-{number}"))
            .host(&site.host)
            .spawn()
    };
    for running in (0..8).map(start).collect::<Vec<_>>() {
        running.finish().succeeds();
    }
    assert_eq!((site.repository().files().len(), site.repository().commit_count()), (24, 8));
}

#[test]
fn each_cluster_keeps_its_branch_and_its_authority_and_the_report_covers_all() {
    let site = Site::start(Lab::gitlab);
    site.seed(&[]);
    let (us, other_host) = (site.lab.cluster("us"), site.lab.github());
    site.bootstrap(&format!("{MINIMAL} --branch=release")).run().succeeds();
    let fleet = |clusters: Value, flags: &str| {
        site.lab.write("fleet.yaml", format!("{}clusters: {clusters}\n", site.config()));
        site.bowline(&format!("bootstrap --config=fleet.yaml {MINIMAL} --output=json {flags}")).host(&other_host).run()
    };
    fleet(json!([{"name": "prod", "context": "prod-context"}, {"name": "us", "kubeconfig": us.kubeconfig()}]), "")
        .succeeds();
    assert_eq!(
        [site.cluster(), &us].map(|cluster| cluster.source()["spec"]["ref"]["branch"].clone()),
        ["release", "main"]
    );

    assert_eq!(fleet(json!([{"name": "us"}]), "--only=git --team=sre --dry-run").json()["outcome"], "pending");
    let two =
        fleet(json!([{"name": "us"}, {"name": "prod", "branch": "release"}]), "--only=git --size=small --pull-request");
    assert_eq!(two.json()["pullRequests"].as_array().unwrap().len(), 2);
    fleet(json!([{"name": "eu"}]), "--only=git --dry-run").mentions(&["does not list clusters/us"]);
    let elsewhere = json!({"name": "asia", "provider": "github", "hostname": other_host.hostname(), "ca-file": ""});
    fleet(json!([{"name": "us"}, elsewhere]), "--only=git").fails(&["asia", "certificate"]);
}
