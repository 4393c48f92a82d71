//! `--delete-workloads`: what Flux installed goes first, while its controllers can still uninstall and clean up.

use std::collections::BTreeSet;

use super::objects::Removal;
use crate::health::{Teardown, WhyKept};
use crate::manifests::Record;
use crate::object::{Object, ObjectId};
use crate::plan::{Action, Change, ClusterPlan, Place, Step, TreeStep};
use crate::settings::listed;
use crate::state::{ClusterState, Inventory, LiveTree};

/// Returns the objects that are gone afterwards.
pub(super) fn tear_down(
    plan: &mut ClusterPlan,
    removal: &Removal<'_>,
    (cluster, inventory, live): (&ClusterState, &Inventory, &LiveTree),
) -> crate::error::Result<BTreeSet<ObjectId>> {
    let own = inventory.parts.iter().chain(&inventory.crds).map(|part| part.id());
    // An interrupted teardown finds in the record what Flux needs in order to run.
    let record = Object::named("v1", "ConfigMap", &cluster.namespace, Record::NAME).id();
    let own = own.chain([cluster.sync_secret().id(), record]).collect();
    let options = cluster.installed.as_settings().options()?;
    let needed = listed(&options.inputs.install_first).map(|first| (first.id(), WhyKept::NeededByFlux));
    let synced: BTreeSet<ObjectId> = removal.synced().map(|object| object.id()).collect();
    let foreign = live.objects.objects.keys().filter(|id| !synced.contains(id));
    let spared = foreign.map(|id| (id.clone(), WhyKept::NotFromGit)).chain(needed).collect();
    let teardown = Teardown::plan(&live.objects, &cluster.root_id(), &live.inventories, &own, &spared);

    plan.warnings.extend(teardown.kept.iter().map(|kept| format!("{} stays: {}", kept.id, kept.why).into()));
    let gone: BTreeSet<ObjectId> = teardown.workloads().map(|workload| workload.id.clone()).collect();
    let listing = teardown.workloads().map(|workload| {
        Step::LeaveToFlux(Change::new(Place::Cluster, Action::Delete, &workload.id).noting("a workload"))
    });
    let mut steps: Vec<Step> = listing.collect();
    if !steps.is_empty() {
        steps.push(Step::Tree(TreeStep::TearDown(teardown).into()));
    }
    // This follows the commit, so that a push that is refused leaves everything as it was.
    plan.after_commit.add("Deleting the workloads", steps);
    plan.deletes_workloads = true;
    Ok(gone)
}
