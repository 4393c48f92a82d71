//! The problems of everything that Flux has brought up: one for each root cause.

use super::{ClusterStatus, Problem};
use crate::health::Health;
use crate::object::ObjectId;
use crate::plan::decide::files_in_git;
use crate::state::{ClusterState, LiveTree, ObservedCluster};

pub(super) fn check(status: &mut ClusterStatus, observed: &ObservedCluster, state: &ClusterState, live: &LiveTree) {
    let (health, observation) = (Health::of(&live.objects, &state.root_id()), observed.sync.known());
    // The other checks have better words for these.
    let added = observation.into_iter().flat_map(|it| {
        it.impact.added_deployments.keys().filter_map(|name| it.impact.added_sync(name, &it.folder.namespace).1)
    });
    let explained: Vec<ObjectId> = state.sync().both().chain(added).map(|object| object.id()).collect();
    let files = observation.map(files_in_git).unwrap_or_default();
    let failures = health.failures().filter(|cause| !explained.contains(&cause.id));
    status.problems.extend(failures.map(|cause| Problem::from(cause.error(&files))));
    status.skipped.extend(health.unread.values().cloned().map(Problem::from));
    status.objects = health.known_tally();
    // A fleet's table has no room for trees.
    if observed.name.is_none() {
        status.tree = health;
    }
}
