//! What a bootstrap waits for below the root Kustomization, once the root itself has synced.

use std::collections::BTreeSet;

use crate::health::{Baseline, FilesInGit, Health};
use crate::object::{Object, ObjectId};
use crate::plan::{ClusterPlan, Stage, Step, Transition, TreeStep};
use crate::state::{ClusterState, LiveTree, Observation, ObservedCluster, Verdict};

pub fn add_waits(plan: &mut ClusterPlan, observed: &ObservedCluster, observation: &Observation) {
    let Some(cluster) = observation.cluster.as_ref().filter(|_| !observation.only_adds_credential()) else { return };
    let Some(root) = plan.watched.iter().rfind(|object| object.kind() == "Kustomization").map(Object::reference) else {
        return;
    };
    let (live, files) = (observed.tree.as_ref(), || files_in_git(observation));
    let is_checked = observed.name.is_some() || changes_controllers(observation);
    let writes = |step: &Step| step.applied().is_some() || step.changes_secret_values();
    let is_changed = is_checked && (!plan.edits.is_empty() || plan.steps().any(writes));
    if let Some(check) = live.and_then(|live| regression_check(plan, cluster, live, is_changed)) {
        let (before, is_repeat) = check;
        // If this run ends before the check, the next one has to make it before it goes on to a later wave.
        let is_noted = is_changed && observed.name.is_some();
        if is_noted {
            let note = TreeStep::NoteUnchecked { root: root.clone(), objects: before.ready().clone() };
            plan.after_commit
                .0
                .insert(0, Stage { title: "Noting what is ready", steps: vec![Step::Tree(note.into())] });
        }
        let step = TreeStep::AwaitNoRegression { root: root.clone(), before, is_repeat, is_noted, files: files() };
        plan.after_commit.add("Checking that what was ready still is", [Step::Tree(step.into())]);
    }
    if observation.request.options.run.waits_for_all() {
        let step =
            TreeStep::AwaitAll { root, changed_inputs: changed_inputs(plan, observation, cluster), files: files() };
        plan.after_commit.add("Waiting for everything to be ready", [Step::Tree(step.into())]);
    } else if plan.transition == Transition::InSync {
        plan.tally = live.map(|live| Health::below(&live.objects, &root.id())).and_then(|health| health.known_tally());
    } else if let Some(last_wait) = plan.after_commit.0.iter_mut().rfind(|stage| stage.is_waiting()) {
        last_wait.steps.push(Step::Tree(TreeStep::Count { root }.into()));
    }
}

/// What has to be ready after the run, and whether an earlier run has found some of it broken.
fn regression_check(
    plan: &mut ClusterPlan,
    cluster: &ClusterState,
    live: &LiveTree,
    is_changed: bool,
) -> Option<(Baseline, bool)> {
    let broken = cluster.broken_by_a_change();
    let is_repeat = !broken.is_empty();
    if !is_repeat && !is_changed {
        return None;
    }
    if let Some(error) = live.objects.unread.values().next() {
        plan.unchecked
            .push(format!("whether the change breaks what Flux runs is not checked: {}", error.message).into());
        return None;
    }
    Some((Baseline::of(&live.objects, is_changed, broken), is_repeat))
}

/// Whether a controller gets another image, or other settings.
fn changes_controllers(observation: &Observation) -> bool {
    let impact = &observation.impact;
    let is_changed = |deployment| match impact.verdict(deployment) {
        Verdict::Differs { before, after } => before["spec"] != after["spec"],
        _ => false,
    };
    impact.manifests.iter().filter(|object| object.kind() == "Deployment").any(is_changed)
}

/// The ConfigMaps and Secrets whose values this run changes under a running Flux.
fn changed_inputs(plan: &ClusterPlan, observation: &Observation, cluster: &ClusterState) -> BTreeSet<ObjectId> {
    if plan.transition == Transition::FirstInstall {
        return BTreeSet::new();
    }
    let impact = &observation.impact;
    let is_changed = |object: &&Object| matches!(impact.verdict(object), Verdict::Differs { .. } | Verdict::Missing);
    let maps = impact.manifests.iter().filter(|object| object.kind() == "ConfigMap").filter(is_changed);
    let secrets = plan.steps().filter_map(|step| match step {
        Step::WriteSecret { secret, changes_values: true, .. } => Some(secret.id()),
        _ => None,
    });
    // The root's source has fetched with its new credential already.
    maps.map(Object::id).chain(secrets.filter(|id| *id != cluster.sync_secret().id())).collect()
}

pub fn files_in_git(observation: &Observation) -> FilesInGit {
    observation.impact.outlook.tree.objects().map(|applied| (applied.object.id(), applied.file.clone())).collect()
}
