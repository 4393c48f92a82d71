//! A cluster keeps a credential that works, and the host keeps none that is not used.

use super::{Call, Fate, Run, World, interleave, simulate};
use crate::plan::Outcome::Failed;

const WRITE_SECRET: &str = "a write Secret/flux-system/flux-system";
const MOVE: &str = "repository=next allow=repoint";

/// How many writes the run makes when nothing disturbs it.
async fn writes_of(world: &World, run: impl Fn(&World) -> Run) -> usize {
    run(&world.fork()).succeeds().await.writes().len()
}

#[test]
fn a_new_key_is_revoked_after_a_failure_although_another_secret_was_written() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        let run = world.bootstrap("a", "ssh-key-algorithm=ed25519 image-pull-secret=pull registry-creds=user:password");
        let ended = run.at(WRITE_SECRET, Fate::RefuseLate).await;
        assert_eq!((ended.outcomes(), ended.count("host add key")), (vec![Failed], 1));
        assert!(world.has("a", "Secret/flux-system/pull") && world.can_fetch("a"));
        assert_eq!(world.credentials(), ["acme/fleet"]);
    });
}

#[test]
fn a_cluster_that_is_planned_again_is_cleaned_up_after_too() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        world.edit(|state| state.forge.project("acme/fleet").keys.clear());
        // The first round ends with an open request. The merge leads to a second, which makes the key and then fails.
        let reviewer = world.clone();
        let merge = move |call: &Call| {
            if call.is("host read request") {
                reviewer.edit(|state| state.forge.merge_all());
            }
            Fate::Answer
        };
        let run = world.bootstrap("a", "log-level=debug wait-for-merge").with_hook(merge);
        let ended = run.at(WRITE_SECRET, Fate::Refuse).await;
        assert_eq!(
            ended.writes()[..3],
            ["git push acme/fleet", "host open request acme/fleet", "host add key acme/fleet"]
        );
        assert_eq!((ended.outcomes(), world.credentials()), (vec![Failed], vec![]));
    });
}

#[test]
fn a_run_that_sees_a_key_before_its_rotation_stores_it_leaves_it_alone() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        // The bootstrap takes the new key for an orphan, and starts to write only after the rotation has ended.
        let rotation = world.rotate_key("a").at(WRITE_SECRET, Fate::Yield);
        let [rotation, bootstrap] = interleave(rotation, world.bootstrap("a", "").at_write(0, Fate::Yield)).await;
        assert!(rotation.is_success() && bootstrap.errors().contains("someone else changed"), "{}", bootstrap.errors());
        assert!(bootstrap.log.questions[0].contains("deploy key") && bootstrap.count("host delete key") == 0);
        assert!(world.can_fetch("a") && world.credentials().len() == 1);
    });
}

#[test]
fn a_rotation_does_not_store_a_key_that_another_run_has_revoked() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        let rotation = world.rotate_key("a").at(WRITE_SECRET, Fate::Yield);
        let [rotation, bootstrap] = interleave(rotation, world.bootstrap("a", "")).await;
        assert!(bootstrap.is_success() && bootstrap.count("host delete key") == 1);
        assert!(rotation.errors().contains("someone else changed"), "{}", rotation.errors());
        assert!(world.can_fetch("a") && world.credentials().len() == 1);
    });
}

#[test]
fn a_rotation_survives_another_run_between_any_two_of_its_writes() {
    for flags in ["ssh-key-algorithm=ed25519", "deploy-token-auth"] {
        simulate(&["a"], async |world| {
            world.bootstrap("a", flags).succeeds().await;
            let rivals: [fn(&World) -> Run; 2] = [|world| world.bootstrap("a", ""), |world| world.rotate_key("a")];
            for own in 0..writes_of(&world, rivals[1]).await {
                for (rival, theirs) in rivals.iter().flat_map(|rival| (0..3).map(move |theirs| (rival, theirs))) {
                    let world = world.fork();
                    let rotation = world.rotate_key("a").at_write(own, Fate::Yield);
                    interleave(rotation, rival(&world).at_write(theirs, Fate::Yield)).await;
                    assert!(world.can_fetch("a"));
                }
            }
        });
    }
}

#[test]
fn a_list_that_the_host_fails_to_give_is_not_taken_for_empty() {
    for (flags, list) in [("", "host read keys"), ("deploy-token-auth", "host read tokens")] {
        simulate(&["a"], async |world| {
            world.bootstrap("a", flags).succeeds().await;
            let runs = [
                world.uninstall("a", ""),
                world.rotate_key("a"),
                world.bootstrap("a", "token-auth"),
                world.bootstrap("a", MOVE),
            ];
            for run in runs {
                let ended = run.at(&format!("{list} acme/fleet"), Fate::Refuse).await;
                assert_eq!((ended.outcomes(), ended.writes()), (vec![Failed], vec![]));
            }
        });
    }
}

#[test]
fn any_command_after_a_killed_move_leaves_no_key_on_either_project() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        let moving = |world: &World| world.bootstrap("a", MOVE);
        let writes = moving(&world.fork()).succeeds().await;
        // Until the Secret is written, nothing in the cluster names the new project.
        let stored = writes.writes().iter().position(|write| *write == WRITE_SECRET).unwrap();
        for killed_at in stored + 1..writes.writes().len() {
            type Command = fn(&World) -> Run;
            let cases: [(Command, &[&str]); 3] = [
                (|world| world.uninstall("a", ""), &[]),
                (|world| world.bootstrap("a", "allow=repoint"), &["acme/fleet"]),
                (moving, &["acme/next"]),
            ];
            let killed = world.fork();
            moving(&killed).at_write(killed_at, Fate::Kill).await;
            for (next, expected) in cases {
                let world = killed.fork();
                next(&world).succeeds().await;
                assert_eq!(world.credentials(), expected, "killed at write {killed_at}");
            }
        }
    });
}

#[test]
fn whatever_befalls_any_write_of_a_first_install_the_next_run_finishes_it() {
    simulate(&["a"], async |world| {
        let install = |world: &World| {
            world.bootstrap("a", "components=source-controller,kustomize-controller ssh-key-algorithm=ed25519")
        };
        for number in 0..writes_of(&world, install).await {
            for fate in [Fate::Refuse, Fate::LoseReply, Fate::Cancel] {
                let world = world.fork();
                install(&world).at_write(number, fate).await;
                install(&world).succeeds().await;
                assert!(world.can_fetch("a") && world.credentials().len() == 1, "{fate:?} at write {number}");
            }
        }
    });
}

#[test]
fn a_change_to_a_secret_that_has_its_own_key_revokes_the_key_of_the_old_one() {
    simulate(&["a"], async |world| {
        let elsewhere = "path=other/a secret-name=git-login";
        world.bootstrap("a", elsewhere).at("a apply Deployment", Fate::Kill).await;
        world.bootstrap("a", "").succeeds().await;
        let moved = world.bootstrap("a", &format!("{elsewhere} allow=repoint")).succeeds().await;
        assert_eq!((moved.count("host add key"), world.credentials().len()), (0, 1));
    });
}

#[test]
fn an_uninstall_after_a_killed_switch_of_credential_leaves_none_on_the_host() {
    for (before, after) in [("", "token-auth"), ("token-auth", "token-auth=false"), ("deploy-token-auth", "token-auth")]
    {
        simulate(&["a"], async |world| {
            world.bootstrap("a", before).succeeds().await;
            let switch = |world: &World| world.bootstrap("a", after);
            let whole = switch(&world.fork()).succeeds().await;
            // Until the Secret is written, nothing in the cluster tells of a new key.
            let stored = whole.writes().iter().position(|write| *write == WRITE_SECRET).unwrap();
            for killed_at in stored + 1..whole.writes().len() {
                let world = world.fork();
                switch(&world).at_write(killed_at, Fate::Kill).await;
                world.uninstall("a", "").succeeds().await;
                assert!(world.credentials().is_empty(), "`{after}` was killed at write {killed_at}");
            }
        });
    }
}

#[test]
fn a_move_after_the_loss_of_the_secret_revokes_the_key_of_the_old_path() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        world.edit(|state| state.kube("a").lose(|id| id.kind == "Secret"));
        world.bootstrap("a", "path=moved/a allow=repoint").succeeds().await;
        assert!(world.can_fetch("a") && world.credentials().len() == 1);
    });
}

/// A source for another repository that was made by hand, and shares the usual Secret.
const APPS: &str =
    "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: apps, namespace: flux-system},
  spec: {url: 'ssh://git@git.test/acme/fleet', ref: {branch: main}, secretRef: {name: flux-system}}}";

#[test]
fn a_change_to_a_secret_that_has_its_own_key_spares_an_old_key_that_another_source_uses() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "secret-name=git-login").at("a apply Deployment", Fate::Kill).await;
        world.bootstrap("a", "path=other/a").succeeds().await;
        // With a title such as flux gives, only the Secret shows that the key is this cluster's.
        world.edit(|state| state.forge.project("acme/fleet").keys[1].title = "flux-system-main".to_owned());
        world.add_foreign("a", APPS);
        let moved = world.bootstrap("a", "path=clusters/a secret-name=git-login allow=repoint").succeeds().await;
        assert!(moved.warns("GitRepository/flux-system/apps still fetches") && moved.count("host delete key") == 0);
    });
}

#[test]
fn an_uninstall_spares_a_secret_that_was_left_behind_and_that_a_handmade_source_uses() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        world.add_foreign("a", APPS);
        world.bootstrap("a", "secret-name=git-login").succeeds().await;
        world.uninstall("a", "allow=data-loss").succeeds().await;
        assert!(world.has("a", "Secret/flux-system/flux-system") && !world.has("a", "Secret/flux-system/git-login"));
    });
}

#[test]
fn an_uninstall_deletes_the_secret_that_a_change_of_name_left_behind() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        world.bootstrap("a", "secret-name=git-login").succeeds().await;
        world.uninstall("a", "keep-namespace").succeeds().await;
        assert!(!world.has("a", "Secret/flux-system/flux-system") && !world.has("a", "Secret/flux-system/git-login"));
    });
}

#[test]
fn a_rotation_is_refused_while_no_source_controller_could_try_the_new_key() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        world.edit(|state| state.kube("a").lose(|id| id.kind == "Deployment" && id.name == "source-controller"));
        let ended = world.rotate_key("a").await;
        assert!(ended.errors().contains("no source-controller") && ended.writes().is_empty(), "{}", ended.errors());
    });
}
