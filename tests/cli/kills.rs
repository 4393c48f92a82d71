//! The program is killed right after each of its writes in turn, and the next run finishes the job.

use lab::{Cluster, Host, Lab, Program, Reply, Signal, kill_after_write};

use crate::objects::{SHOP, SHOP_FILE};
use crate::site::*;

/// For each write of `command` in turn: `arrange`, kill it there, and `check`. Returns the number of writes.
fn at_every_write(site: &Site, arrange: impl Fn(), command: impl Fn() -> Program, check: impl Fn()) -> usize {
    let gate = site.cluster().gate();
    for count in 1.. {
        arrange();
        // Ctrl-C takes every third turn.
        let signal = if count % 3 == 0 { Signal::INT } else { Signal::KILL };
        let program = command().env("KUBECONFIG", &gate.kubeconfig);
        if !kill_after_write(count, signal, &[&site.host.server, &gate.server], program) {
            return count - 1;
        }
        println!("killed after write {count}");
        check();
    }
    unreachable!("a run makes finitely many writes")
}

fn finishes_with_one_key(site: &Site, command: Program, writable: bool) {
    command.run().succeeds();
    site.assert_one_key(writable);
    site.assert_synced();
}

#[test]
fn a_first_run_is_finished_by_the_next() {
    let site = Site::start(Lab::gitlab);
    let check = || {
        finishes_with_one_key(&site, site.bootstrap(MINIMAL), false);
        assert_eq!(site.repository().commit_count(), 1);
    };
    let writes = at_every_write(&site, || site.reset(), || site.bootstrap(MINIMAL), check);
    assert!(writes > 15, "a first run made only {writes} writes");
}

#[test]
fn a_repair_is_finished_by_the_next_run() {
    let site = Site::start(Lab::github);
    site.bootstrap(MINIMAL).run().succeeds();
    let lose_secret = || site.cluster().delete(Cluster::SECRET);
    let check = || finishes_with_one_key(&site, site.bootstrap(""), false);
    assert!(at_every_write(&site, lose_secret, || site.bootstrap(""), check) >= 3);

    // GitHub cannot edit a key, so a changed permission deletes it and adds it again.
    let make_read_only = || drop(site.bootstrap("--read-write-key=false").run().succeeds());
    let make_writable = || site.bootstrap("--read-write-key");
    assert!(
        at_every_write(&site, make_read_only, make_writable, || finishes_with_one_key(&site, make_writable(), true))
            >= 2
    );
}

#[test]
fn a_switch_of_credential_is_finished_by_the_next_run() {
    let site = Site::start(Lab::gitlab);
    let use_token = || drop(site.bootstrap(&format!("{MINIMAL} --deploy-token-auth")).run().succeeds());
    let use_key = || site.bootstrap("--deploy-token-auth=false");
    let check = || {
        assert!(site.cluster().try_fetch().is_ok(), "the cluster was left unable to fetch");
        finishes_with_one_key(&site, use_key(), false);
        assert!(site.host.project(PROJECT).deploy_tokens.is_empty());
        assert!(!site.cluster().secret("flux-system").contains_key("password"));
    };
    assert!(at_every_write(&site, use_token, use_key, check) >= 4);
}

#[test]
fn a_rotation_never_leaves_the_cluster_with_a_refused_credential() {
    let site = Site::start(Lab::gitlab);
    for credential in ["--read-write-key", "--read-write-key=false --deploy-token-auth"] {
        site.bootstrap(&format!("{MINIMAL} {credential}")).run().succeeds();
        let check = || {
            assert_eq!(site.cluster().try_fetch(), Ok(site.repository().revision()));
            site.command("rotate-key").run().succeeds();
            let project = site.host.project(PROJECT);
            assert_eq!(project.keys.len() + project.deploy_tokens.len(), 1, "{project:#?}");
            site.assert_synced();
        };
        assert!(at_every_write(&site, || (), || site.command("rotate-key"), check) >= 3);
    }
}

#[test]
fn an_uninstall_is_finished_by_the_next_and_never_prunes() {
    let site = Site::start(Lab::github);
    let cluster = site.cluster();
    site.seed(&[SHOP_FILE]);
    let install = || drop(site.bootstrap(MINIMAL).run().succeeds());
    let uninstall = || site.command("uninstall --yes --keep-namespace");
    let check = || {
        uninstall().run().succeeds();
        lab::wait_until("the CRDs to go", || cluster.names(Cluster::DEFINITIONS).is_empty());
        assert_eq!(cluster.names(Cluster::DEPLOYMENTS), Vec::<String>::new());
        assert_eq!(site.host.keys(PROJECT), []);
        assert!(cluster.get(SHOP).is_some(), "the workload was pruned");
    };
    assert!(at_every_write(&site, install, uninstall, check) > 10);
}

#[test]
fn a_kind_that_a_killed_run_defined_is_used_only_once_discovery_lists_it() {
    const DISCOVERY: &str = "/apis/kustomize.toolkit.fluxcd.io/v1";
    let site = Site::start(Lab::github);
    let gate = site.cluster().gate();
    let gated = |flags| site.bootstrap(&format!("{MINIMAL} {flags}")).env("KUBECONFIG", &gate.kubeconfig);
    gate.server.intercept(|request, respond| {
        Some(if request.call.path() == DISCOVERY { Reply::new(404, "") } else { respond() })
    });
    let looks = || gate.server.calls().iter().filter(|call| call.path() == DISCOVERY).count();
    // The first of these makes the CRDs, and the second finds them.
    for _ in 0..2 {
        let (before, mut running) = (looks(), gated("").spawn());
        lab::wait_until("a fourth look at discovery", || looks() > before + 3 || !running.is_running());
        assert_eq!(site.cluster().get(Cluster::KUSTOMIZATION), None);
        running.signal(Signal::KILL);
    }
    gate.server.stop_intercepting();
    finishes_with_one_key(&site, gated(""), false);
}
