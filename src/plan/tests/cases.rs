//! Tables of cases. Each starts from a cluster that is in sync, lets something happen to it, and gives some options.

use super::world::{World, new_key};
use crate::plan::{Place, Transition};
use crate::settings::{Allow, OptionId, Settings};

type Event = fn(&mut World);

const NOTHING: Event = |_| ();

fn settings(flags: &str) -> Settings {
    let mut settings = Settings::default();
    for (name, value) in flags.split_whitespace().filter_map(|flag| flag.split_once('=')) {
        settings.set(OptionId::named(name).unwrap(), value).unwrap();
    }
    settings
}

fn after(event: Event) -> World {
    let mut world = World::new();
    world.carry_out(&world.plan(&Settings::default()), usize::MAX);
    event(&mut world);
    world
}

fn edit_live(world: &mut World, kind: &str, patch: serde_json::Value) {
    world
        .objects
        .values_mut()
        .filter(|object| object.kind() == kind)
        .for_each(|object| json_patch::merge(&mut object.json, &patch));
}

#[test]
fn each_situation_has_its_transition_and_its_writes() {
    use Place::{Cluster, Git, Host};
    let cases: [(Event, &str, Transition, &[Place]); 8] = [
        (NOTHING, "", Transition::InSync, &[]),
        (|world| *world = World::new(), "", Transition::FirstInstall, &[Host, Git, Cluster]),
        (|world| (world.objects, world.secrets) = Default::default(), "", Transition::FirstInstall, &[Host, Cluster]),
        (NOTHING, "log-level=debug", Transition::Update, &[Git, Cluster]),
        (NOTHING, "read-write-key=true", Transition::Update, &[Host, Cluster]),
        (NOTHING, "token-auth=true", Transition::Move, &[Host, Git, Cluster]),
        (|world| world.keys.truncate(1), "", Transition::Update, &[Host, Cluster]),
        (|world| world.objects.retain(|id, _| id.kind != "Deployment"), "", Transition::Update, &[Cluster]),
    ];
    for (number, (event, flags, transition, places)) in cases.into_iter().enumerate() {
        let plan = after(event).plan(&settings(flags));
        let written = std::collections::BTreeSet::from_iter(plan.changes().iter().map(|change| change.place));
        assert_eq!((plan.transition, Vec::from_iter(written)), (transition, places.to_vec()), "case {number}");
    }
}

#[test]
fn stages_that_depend_on_each_other_come_in_order() {
    let cases: [(&str, &[&str]); 3] = [
        (
            "deploy-token-auth=true",
            &[
                "Trying the credential",
                "Updating Secrets",
                "Pausing the sync",
                "Resuming the sync",
                "Revoking the old credential",
            ],
        ),
        (
            "cluster-domain=corp.internal",
            &["Pausing the sync", "Installing the controllers", "Waiting for source-controller", "Resuming the sync"],
        ),
        (
            "webhook-url=https://flux.test",
            &["Updating Secrets", "Waiting for the webhook receiver", "Registering the webhook"],
        ),
    ];
    for (flags, expected) in cases {
        let plan = after(NOTHING).plan(&settings(flags));
        let titles = plan.before_commit.0.iter().chain(&plan.after_commit.0).map(|stage| stage.title);
        assert_eq!(titles.filter(|title| expected.contains(title)).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn each_danger_has_its_guard() {
    use serde_json::json;
    let cases: [(Event, &str, Option<Allow>); 7] = [
        (|world| world.host_key = new_key().public(), "host keys", Some(Allow::HostKeyChange)),
        (
            |world| edit_live(world, "Kustomization", json!({"spec": {"path": "./other"}})),
            "syncs something else",
            Some(Allow::Repoint),
        ),
        (
            |world| {
                edit_live(world, "Deployment", json!({"metadata": {"labels": {"app.kubernetes.io/version": "v2.9.9"}}}))
            },
            "newer",
            Some(Allow::Downgrade),
        ),
        (
            |world| {
                edit_live(
                    world,
                    "Deployment",
                    json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": "Helm"}}}),
                )
            },
            "managed by Helm",
            None,
        ),
        (|world| edit_live(world, "GitRepository", json!({"spec": {"suspend": true}})), "suspended", None),
        (
            |world| drop(world.files.insert("clusters/prod/kustomization.yaml".into(), "resources: []\n".into())),
            "prune itself",
            None,
        ),
        (|world| drop(world.files.insert(".sourceignore".into(), "gotk-*\n".into())), "hides", None),
    ];
    let guards_after = |event| after(event).decide(&Settings::default()).guards;
    assert_eq!(guards_after(NOTHING).len(), 0);
    for (event, words, allow) in cases {
        let found: Vec<_> = guards_after(event).into_iter().map(|guard| (guard.error.message, guard.allow)).collect();
        assert!(
            matches!(&found[..], [(message, passed_by)] if message.contains(words) && *passed_by == allow),
            "{words}: {found:?}"
        );
    }
}
