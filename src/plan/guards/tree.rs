//! Guards about what a run would do to the rest of the cluster's tree.

use super::Guard;
use crate::error::Error;
use crate::settings::Allow;
use crate::state::Observation;
use crate::tree::Pruned;

pub(super) fn of_tree(observation: &Observation) -> Vec<Guard> {
    let outlook = &observation.impact.outlook;
    let breaking = if observation.commits_an_upgrade() { &outlook.breakage.certain[..] } else { &[] };
    breaking.iter().chain(&outlook.stranded).cloned().map(Guard::from).collect()
}

/// A commit may take more out of the tree than Flux's own folder shows, as when a changed variable renames a Namespace.
pub(super) fn grave_losses(observation: &Observation) -> Option<Guard> {
    let pruned: Vec<Pruned> = observation.impact.pruned_further_down().cloned().collect();
    let error = Error::new("this change makes Flux prune:").list(pruned.iter().map(Pruned::to_string));
    let is_grave = pruned.iter().any(|pruned| pruned.consequence().is_some());
    is_grave.then(|| Guard::passable(Allow::DataLoss, error, "to lose them"))
}
