//! What a user reads: the preview, the summary and the error. `INSTA_UPDATE=always` rewrites the snapshots.

use regex::Regex;
use serde_json::json;

use super::servers::new_key;
use super::uninstall::{IN_FLUXS_NAMESPACE, WORKLOAD};
use super::{Fate, Run, World, simulate};
use crate::object::Object;
use crate::plan::Goal;
use crate::report::TextStyle;
use crate::values::FluxVersion;

/// Everything that the run shows, less what differs from one run to the next.
async fn shown(goal: Goal, run: Run) -> String {
    let ended = run.await;
    let warnings: String = ended.report.warnings.iter().map(|warning| format!("warning: {warning}\n")).collect();
    let end = match ended.report.failure() {
        Some(error) => error.text(TextStyle::default()),
        None => ended.report.summary(goal, TextStyle::default()),
    };
    let text =
        [warnings, ended.log.questions.concat(), end].concat().replace(&FluxVersion::DEFAULT.to_string(), "vDEFAULT");
    let text = Regex::new(r"SHA256:\S{43}").unwrap().replace_all(&text, "SHA256:KEY");
    Regex::new(r"@[0-9a-f]{7}\b").unwrap().replace_all(&text, "@COMMIT0").into_owned()
}

async fn install_with_workload(world: &World) {
    world.edit(|state| state.forge.commit("acme/fleet", "main", &[("clusters/a/app.yaml", Some(WORKLOAD))]));
    world.bootstrap("a", "").succeeds().await;
}

fn snapshot(name: &str, text: &str) {
    let mut settings = insta::Settings::clone_current();
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name, text));
}

#[test]
fn a_clusters_life() {
    simulate(&["a"], async |world| {
        let bootstrap = async |flags| shown(Goal::Bootstrap, world.bootstrap("a", flags)).await;
        snapshot("first_install", &bootstrap("components=source-controller,kustomize-controller").await);
        snapshot("flag_change", &bootstrap("log-level=debug").await);
        snapshot("move", &bootstrap("repository=next allow=repoint").await);
        snapshot("rotation", &shown(Goal::RotateKey, world.rotate_key("a")).await);
        world.add_foreign("a", IN_FLUXS_NAMESPACE);
        snapshot("uninstall", &shown(Goal::Uninstall, world.uninstall("a", "delete-manifests")).await);
    });
}

#[test]
fn a_fleet_with_a_cluster_left_out() {
    simulate(&["a", "b", "c"], async |world| {
        let fleet = |flags| world.fleet(Goal::Bootstrap, &["a", "b", "c, wave: 1"], flags);
        fleet("").succeeds().await;
        snapshot("fleet", &shown(Goal::Bootstrap, fleet("interval=5m").at_every("b ", Fate::Stall)).await);
    });
}

#[test]
fn an_interrupted_move() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        let ended = world.bootstrap("a", "branch=next allow=repoint").at("a apply GitRepository", Fate::Cancel).await;
        let commit = world.state().forge.tip("acme/fleet", "next").unwrap().commit().unwrap();
        snapshot("interrupted", &ended.errors().replace(&format!("{commit:.7}"), "COMMIT0"));
    });
}

fn patch(world: &World, api_version: &str, kind: &str, name: &str, patch: serde_json::Value) {
    let id = Object::named(api_version, kind, "flux-system", name).id();
    world.edit(|state| state.kube("a").merge(Some("kubectl"), &id, &patch).unwrap());
}

fn commit(world: &World, path: &str, text: &str) {
    world.edit(|state| state.forge.commit("acme/fleet", "main", &[(path, Some(text))]));
}

#[test]
fn a_flux_that_needs_a_newer_kubernetes_is_refused() {
    simulate(&["a"], async |world| {
        world.edit(|state| state.kube("a").version = "v1.34.2");
        let ended = world.bootstrap("a", "version=v2.10.0").await;
        assert!(ended.errors().contains("needs Kubernetes 1.35") && ended.writes().is_empty(), "{}", ended.errors());
    });
}

#[test]
fn each_guard_stops_the_run_before_it_asks_or_writes() {
    type Preparation = fn(&World);
    let cases: [(&str, Preparation, &str); 7] = [
        ("repoint", |_| (), "path=clusters/next"),
        ("downgrade", |_| (), "version=v2.6.0"),
        ("host_key", |world| world.edit(|state| state.forge.host_key = new_key()), ""),
        (
            "helm",
            |world| {
                let labels = json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": "Helm"}}});
                patch(world, "apps/v1", "Deployment", "source-controller", labels);
            },
            "",
        ),
        (
            "suspended",
            |world| {
                patch(
                    world,
                    "source.toolkit.fluxcd.io/v1",
                    "GitRepository",
                    "flux-system",
                    json!({"spec": {"suspend": true}}),
                )
            },
            "",
        ),
        ("self_pruning", |world| commit(world, "clusters/a/kustomization.yaml", "resources: [app.yaml]\n"), ""),
        ("ignored", |world| commit(world, ".sourceignore", "gotk-*\n"), ""),
    ];
    simulate(&["a"], async |world| {
        install_with_workload(&world).await;
        for (name, event, flags) in cases {
            let world = world.fork();
            event(&world);
            let text = shown(Goal::Bootstrap, world.bootstrap("a", flags).agreeing_to(0)).await;
            assert!(text.contains("error: ") && !text.contains("declined"), "{name}: {text}");
            snapshot(&format!("guard_{name}"), &text);
        }
    });
}
