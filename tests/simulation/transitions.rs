//! From each state of one cluster, a bootstrap writes where it has to, in the right order, and leaves nothing to do.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::random::FLAGS;
use super::servers::{Kube, new_key};
use super::world::State;
use super::{Fate, simulate};
use crate::files::Files;
use crate::plan::Place::{self, Cluster, Git, Host};

const PAUSE: &str = "Pausing the sync";

#[test]
fn each_situation_has_its_writes() {
    type Accident = fn(&mut State);
    // The last column says whether Flux is paused on the way.
    let cases: [(Accident, &str, &[Place], bool); 7] = [
        (|_| (), "", &[], false),
        (|state| *state.kube("a") = Kube::new("rebuilt"), "", &[Host, Cluster], false),
        (|_| (), "log-level=debug", &[Git, Cluster], false),
        (|_| (), "read-write-key", &[Host, Cluster], false),
        (|_| (), "token-auth", &[Host, Git, Cluster], true),
        (|state| state.forge.project("acme/fleet").keys.clear(), "", &[Host, Cluster], false),
        (|state| state.kube("a").lose(|id| id.kind == "Deployment"), "", &[Cluster], false),
    ];
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        for (number, (accident, flags, places, is_paused)) in cases.into_iter().enumerate() {
            let world = world.fork();
            world.edit(accident);
            let log = world.bootstrap("a", flags).succeeds().await.log;
            let written = BTreeSet::from_iter(log.calls.iter().flat_map(|call| &call.writes).map(|write| write.place));
            let found = (Vec::from_iter(written), log.steps.iter().any(|title| title == PAUSE));
            assert_eq!(found, (places.to_vec(), is_paused), "case {number}");
        }
    });
}

#[test]
fn stages_that_depend_on_each_other_come_in_order() {
    let cases: [(&str, &[&str]); 3] = [
        (
            "deploy-token-auth",
            &["Trying the credential", "Updating Secrets", PAUSE, "Resuming the sync", "Revoking the old credential"],
        ),
        (
            "cluster-domain=corp.internal",
            &[PAUSE, "Installing the controllers", "Waiting for source-controller", "Resuming the sync"],
        ),
        (
            "webhook-url=https://flux.test",
            &["Updating Secrets", "Waiting for the webhook receiver", "Registering the webhook"],
        ),
    ];
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        for (flags, expected) in cases {
            let mut titles = world.fork().bootstrap("a", flags).succeeds().await.log.steps;
            titles.retain(|title| expected.contains(&&**title));
            assert_eq!(titles, expected);
        }
    });
}

/// These accidents go beyond those of `random`: Flux's own files and objects vanish while Flux is not looking.
#[test]
fn whatever_kills_and_accidents_have_left_one_run_leaves_nothing_to_do() {
    for seed in 0..12 {
        simulate(&["a"], async |world| {
            let mut random = Rng::with_seed(seed);
            let twin = "bowline:clusters/a:flux-system:a-twin:0";
            world.edit(|state| {
                state.audit.foreign_ids.insert(state.forge.add_key("acme/fleet", twin, new_key(), false))
            });
            for _ in 0..random.usize(1..4) {
                world.bootstrap("a", &flags(&mut random)).at_write(random.usize(..40), Fate::Kill).await;
                suffer(&mut world.state(), &mut random);
            }
            let flags = flags(&mut random);
            world.bootstrap("a", &flags).succeeds().await;
            for again in [&*flags, ""] {
                let next = world.bootstrap("a", again).plan().await;
                assert_eq!((next.failure(), &next.changes[..]), (None, &[][..]), "seed {seed}, after {flags}");
            }
        });
    }
}

fn flags(random: &mut Rng) -> String {
    Vec::from_iter(FLAGS.iter().filter_map(|row| row.get(random.usize(..row.len() * 2)).copied())).join(" ")
}

fn suffer(state: &mut State, random: &mut Rng) {
    let project = state.forge.project("acme/fleet");
    match random.usize(..7) {
        0 => project.keys.truncate(1),
        1 => project.tokens.clear(),
        2 => project.keys.iter_mut().skip(1).for_each(|key| key.expires = Some(jiff::Timestamp::UNIX_EPOCH)),
        3 => project.keys.iter_mut().skip(1).for_each(|key| key.is_writable ^= true),
        4 => state.kube("a").lose(|id| id.kind == "Secret"),
        5 => state.kube("a").lose(|id| !id.namespace.is_empty() && random.usize(..4) == 0),
        _ => {
            let Some(paths) = project.branches.get("main").map(|tip| tip.walk("").unwrap()) else { return };
            // Without its record, nothing says what `bowline/` was made from, and a run rightly refuses to guess.
            let losable = paths.iter().filter(|path| !path.ends_with("bowline/options.yaml"));
            let deleted: Vec<_> = losable.filter(|_| random.bool()).map(|path| (&**path, None)).collect();
            state.forge.commit("acme/fleet", "main", &deleted);
        }
    }
}

#[test]
fn controllers_that_an_unfinished_install_lacks_are_not_remembered_as_left_out() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").at("a apply GitRepository", Fate::Kill).await;
        let is_spared = |name: &str| name == "kustomize-controller";
        world.edit(|state| {
            state.kube("a").lose(|id| id.kind == "Kustomization" || (id.kind == "Deployment" && !is_spared(&id.name)))
        });
        world.bootstrap("a", "path=other/a").succeeds().await;
        assert!(world.has("a", "Deployment/flux-system/source-controller"));
        assert!(world.has("a", "Deployment/flux-system/helm-controller"));
    });
}
