//! A fleet's cost stays bounded, and one cluster's trouble is not that of the others.

use super::{Fate, simulate};
use crate::plan::Goal;
use crate::plan::Outcome::{Changed, Failed, Pending};

const NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

#[test]
fn no_command_holds_more_connections_than_jobs() {
    simulate(&NAMES, async |world| {
        for goal in [Goal::Bootstrap, Goal::RotateKey, Goal::Uninstall] {
            let ended = world.fleet(goal, &NAMES, "jobs=2").succeeds().await;
            assert_eq!((ended.outcomes(), ended.log.most_connections), (vec![Changed; 6], 2), "{goal:?}");
        }
    });
}

#[test]
fn one_fetch_serves_all_waves() {
    simulate(&NAMES[..3], async |world| {
        world.edit(|state| state.forge.commit("acme/fleet", "main", &[("README.md", Some("fleet"))]));
        let ended = world.fleet(Goal::Bootstrap, &["a", "b, wave: 1", "c, wave: 2"], "").succeeds().await;
        assert_eq!((ended.count("git fetch"), ended.count("git push")), (1, 3));
    });
}

#[test]
fn a_silent_cluster_fails_alone_and_holds_back_the_later_waves() {
    simulate(&NAMES[..3], async |world| {
        let run = |flags| world.fleet(Goal::Bootstrap, &["a", "b", "c, wave: 1"], flags).at_every("b ", Fate::Stall);
        let ended = run("").await;
        assert_eq!(ended.outcomes(), [Changed, Failed, Pending]);
        assert!(ended.writes().iter().all(|write| !write.starts_with("c ")));
        assert_eq!(run("max-failures=1").await.outcomes()[1..], [Failed, Changed]);
    });
}

#[test]
fn status_finds_the_cluster_whose_key_was_revoked() {
    simulate(&NAMES[..2], async |world| {
        world.fleet(Goal::Bootstrap, &NAMES[..2], "").succeeds().await;
        world.edit(|state| state.forge.project("acme/fleet").keys.retain(|key| key.title.contains("clusters/a:")));
        let report = world.fleet(Goal::Bootstrap, &NAMES[..2], "").status().await;
        let is_sound: Vec<bool> = report.clusters.iter().map(|cluster| cluster.problems.is_empty()).collect();
        assert_eq!(is_sound, [true, false], "{report:?}");
    });
}

/// The stand-in for kustomize ends only once the other cluster has been read, so a run that waits for it on the thread
/// that serves the clusters never gets an answer.
#[test]
#[cfg(unix)]
fn waiting_for_an_outside_kustomize_holds_up_no_other_cluster() {
    use std::os::unix::fs::PermissionsExt;

    use super::World;

    let world = World::new(&NAMES[..2]);
    let (program, started, served) = (world.path("kustomize"), world.path("started"), world.path("served"));
    let script = format!(
        "#!/bin/sh\nPATH=/usr/bin:/bin\ntouch '{}'\nwhile [ ! -e '{}' ]; do sleep 0.02; done\necho was-released >&2\nexit 1\n",
        started.display(),
        served.display(),
    );
    fs_err::write(&program, script).unwrap();
    fs_err::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
    // Only the outside program would fetch a remote entry.
    let overlay = "resources: [gotk-components.yaml, gotk-sync.yaml, 'ssh://git@git.test/acme/base.git']\n";
    let files = [("clusters/a/flux-system/kustomization.yaml", Some(overlay))];
    world.edit(|state| state.forge.commit("acme/fleet", "main", &files));
    let run = world.fleet(Goal::Bootstrap, &NAMES[..2], "dry-run").with_variable("PATH", world.path(""));
    // The other cluster is asked again and again until the program runs.
    let run = run.with_hook(move |call| match (call.is("b get /version"), started.exists()) {
        (true, true) => fs_err::write(&served, "").map(|()| Fate::Answer).unwrap(),
        (true, false) => Fate::LoseReply,
        (false, _) => Fate::Answer,
    });
    let (engine, request, _) = run.through_library();
    let report = engine.plan(Goal::Bootstrap, &request).unwrap().report();
    let error = report.clusters[0].error.as_ref().unwrap().to_string();
    assert!(error.contains("was-released"), "{error}");
    assert_eq!(report.clusters[1].outcome, Pending);
}
