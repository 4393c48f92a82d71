//! An uninstall removes Flux and nothing else.

use super::{Fate, simulate};
use crate::plan::Outcome::{Changed, Pending, Unchanged};

const NAMESPACE: &str = "Namespace/flux-system";
const CRD: &str = "CustomResourceDefinition/gitrepositories.source.toolkit.fluxcd.io";

pub const WORKLOAD: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: app, namespace: default}}\n";
pub const IN_FLUXS_NAMESPACE: &str = "
{apiVersion: apps/v1, kind: Deployment, metadata: {name: dashboard, namespace: flux-system}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: dashboard, namespace: flux-system}}
";
pub const ANOTHER_FLUX: &str = "
{apiVersion: v1, kind: Namespace, metadata: {name: other}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: source-controller
  namespace: other
  labels: {app.kubernetes.io/part-of: flux, app.kubernetes.io/instance: other}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: theirs, namespace: other, labels: {kustomize.toolkit.fluxcd.io/name: other}}
spec: {url: 'https://git.test/acme/theirs.git', ref: {branch: main}, suspend: true}
";

#[test]
fn flux_its_key_and_its_hook_go_and_the_workloads_stay() {
    simulate(&["a"], async |world| {
        world.edit(|state| state.forge.commit("acme/fleet", "main", &[("clusters/a/app.yaml", Some(WORKLOAD))]));
        world.bootstrap("a", "webhook-url=https://flux.test").succeeds().await;
        world.uninstall("a", "").succeeds().await;
        let left: Vec<String> = world.state().kube("a").objects().map(|object| object.id().to_string()).collect();
        assert_eq!(left, ["ConfigMap/default/app", "Namespace/default", "Namespace/kube-system"]);
        assert!(world.credentials().is_empty() && world.state().forge.project("acme/fleet").hooks.is_empty());
    });
}

#[test]
fn a_namespace_that_holds_other_peoples_things_is_kept() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        world.add_foreign("a", IN_FLUXS_NAMESPACE);
        let ended = world.uninstall("a", "").succeeds().await;
        assert!(ended.warns("PersistentVolumeClaim/flux-system/dashboard"), "{:?}", ended.report.warnings);
        assert!(world.has("a", "Deployment/flux-system/dashboard") && !world.has_flux("a") && !world.has("a", CRD));
        assert_eq!(world.uninstall("a", "").await.outcomes(), [Unchanged]);
    });
}

#[test]
fn the_crds_that_another_flux_uses_are_kept() {
    simulate(&["a"], async |world| {
        world.bootstrap("a", "").succeeds().await;
        world.add_foreign("a", ANOTHER_FLUX);
        let ended = world.uninstall("a", "namespace=flux-system").succeeds().await;
        assert!(ended.warns("the Flux in other"), "{:?}", ended.report.warnings);
        assert!(world.has("a", CRD) && world.has("a", "GitRepository/other/theirs") && !world.has("a", NAMESPACE));
    });
}

#[test]
fn by_pull_request_nothing_is_removed_before_the_merge() {
    for flags in ["pull-request", "pull-request delete-manifests"] {
        simulate(&["a"], async |world| {
            world.edit(|state| state.forge.commit("acme/fleet", "main", &[("clusters/a/app.yaml", Some(WORKLOAD))]));
            world.bootstrap("a", "").succeeds().await;
            let proposed = world.uninstall("a", flags).await;
            assert_eq!(proposed.writes(), ["git push acme/fleet", "host open request acme/fleet"], "{flags}");
            let unmerged = world.uninstall("a", flags).await;
            assert_eq!((unmerged.outcomes(), unmerged.writes()), (vec![Pending], vec![]));

            assert_eq!(world.edit(|state| state.forge.merge_all()), 1);
            world.pass_interval();
            let merged = world.uninstall("a", flags).await;
            assert_eq!(merged.outcomes(), [if flags == "pull-request" { Changed } else { Pending }]);
            assert!(!world.has_flux("a") && world.credentials().is_empty() && world.has("a", "ConfigMap/default/app"));
        });
    }
}

#[test]
fn an_uninstall_that_is_killed_at_any_write_is_finished_by_the_next() {
    simulate(&["a"], async |world| {
        world.edit(|state| state.forge.commit("acme/fleet", "main", &[("clusters/a/app.yaml", Some(WORKLOAD))]));
        world.bootstrap("a", "").succeeds().await;
        let writes = world.fork().uninstall("a", "delete-manifests").succeeds().await.writes().len();
        for number in 0..writes {
            let world = world.fork();
            world.uninstall("a", "delete-manifests").at_write(number, Fate::Kill).await;
            world.pass_interval();
            world.uninstall("a", "delete-manifests").succeeds().await;
            let left: Vec<String> = world.state().kube("a").objects().map(|object| object.id().to_string()).collect();
            assert_eq!(left, ["ConfigMap/default/app", "Namespace/default", "Namespace/kube-system"], "write {number}");
            assert!(world.credentials().is_empty(), "write {number}");
        }
    });
}
