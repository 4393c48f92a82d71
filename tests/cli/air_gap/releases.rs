//! Clusters that follow a tag or a range of versions, while commits go to the branch.

use lab::{Cluster, Lab};

use super::sync::{app, commit_app};
use crate::site::*;

fn release(site: &Site, name: &str) -> String {
    let (repository, identity) = (site.repository(), ["-c", "user.name=Lab", "-c", "user.email=lab@example.com"]);
    repository.git(&[&identity[..], &["tag", "--message=Release", name, repository.branch()]].concat());
    format!("{name}@sha1:{}", repository.tip().unwrap())
}

fn applied(site: &Site) -> serde_json::Value {
    site.cluster().kustomization()["status"]["lastAppliedRevision"].take()
}

#[test]
fn a_cluster_stays_on_its_tag_until_it_is_given_another() {
    let site = Site::start(Lab::github);
    site.bootstrap(MINIMAL).run().succeeds();
    let first = release(&site, "v1");
    commit_app(&site, "shop");
    site.cluster().reconcile(Cluster::SOURCE);
    lab::wait_until("the app", || app(&site, "shop").is_some());
    site.cluster().wait_until_idle();

    // The tag is from before the option and the app. Its own source still names the branch.
    site.read_only(site.bootstrap("--sync-ref=tag:v1")).fails(&["tag v1", "ConfigMap/default/shop", "--allow=repoint"]);
    site.bootstrap("--sync-ref=tag:v1 --allow=repoint").run().succeeds();
    site.cluster().reconcile(Cluster::SOURCE);
    site.cluster().wait_until_idle();
    assert_eq!((applied(&site), app(&site, "shop")), (first.clone().into(), None));
    site.read_only(site.bootstrap("")).succeeds();
    site.bowline("config").run().succeeds().mentions(&["sync-ref: tag:v1"]);

    let pending = site.sparing_the_cluster(|| site.bootstrap("--log-level=debug").run().exits(PENDING));
    pending.mentions(&["the tag v1", "release the tip of main"]);
    assert!(site.repository().read(COMPONENTS).contains("--log-level=debug"));
    site.command("status").run().succeeds().mentions(&["Pending", "the tag v1"]).never_shows("By patches");
    site.bootstrap("--sync-ref=tag:v2 --allow=repoint").run().exits(PENDING);
    site.command("status").run().succeeds().mentions(&["no tag matches"]);

    let second = release(&site, "v2");
    site.bootstrap("--sync-ref=tag:v2 --allow=repoint").run().succeeds();
    assert_eq!(applied(&site), second);
    site.bootstrap("--sync-ref= --allow=repoint").run().succeeds();
    site.assert_synced();
    site.read_only(site.bootstrap("")).succeeds();
}

#[test]
fn a_new_cluster_is_installed_once_its_first_release_exists() {
    let site = Site::start(Lab::gitlab);
    let run = || site.bootstrap(&format!("{MINIMAL} --sync-ref=tag:v1")).run();
    site.sparing_the_cluster(|| run().exits(PENDING).mentions(&["no tag matches `tag:v1`"]));
    site.sparing_the_host(|| run().exits(PENDING).never_shows("Nothing to change"));
    let released = release(&site, "v1");
    commit_app(&site, "shop");
    run().succeeds();
    assert_eq!((applied(&site), app(&site, "shop")), (released.into(), None));
}

/// The stand-in for source-controller reads no ranges.
#[test]
fn a_range_leads_bowline_and_flux_to_the_same_tag() {
    let site = Site::start(Lab::gitlab);
    let range = "--sync-ref=semver:^1.2||0.x";
    site.prepare(&format!("{MINIMAL} {range}")).run().exits(PENDING);
    let expected = release(&site, "v1.10.0");
    site.prepare("--size=small").run().exits(PENDING).mentions(&["the tag v1.10.0"]);
    for other in ["v1.9.0", "v1.11.0-rc.1", "v2.0.0", "latest"] {
        release(&site, other);
    }
    site.prepare("--size=").run().succeeds();
    if lab::real_controllers().is_some() {
        site.bootstrap("").run().succeeds();
        assert_eq!(applied(&site), expected);
    }
}
