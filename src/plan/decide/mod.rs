//! From what was observed to what is to be done. Nothing here reads or writes anything.

mod credential;
mod install;
mod project;
mod secrets;
mod uninstall;
mod upgrade;

#[cfg(test)]
mod convergence;

pub use credential::{CredentialFacts, KeyMaker, rotation};
pub use project::project;
pub use uninstall::Removal;

use super::observe::{RepositoryState, Situation};
use super::stages::ClusterPlan;
use super::{Action, Change, Diff, Place};
use crate::error::Result;

/// The plan that brings one cluster and its folder to what was asked for.
pub fn bootstrap(situation: &Situation, repository: &RepositoryState, keys: &KeyMaker<'_>) -> Result<ClusterPlan> {
    let desired = &situation.desired;
    let mut plan = ClusterPlan {
        edits: desired.edits.clone(),
        file_changes: file_changes(situation),
        subject: subject(situation),
        warnings: desired.warnings.clone(),
        ..ClusterPlan::default()
    };
    if let Some(cluster) = &situation.cluster {
        let credential = CredentialFacts { situation, repository, cluster, must_replace: false }.decide(keys)?;
        install::Install { situation, repository, cluster }.add_to(&mut plan, credential)?;
    }
    Ok(plan)
}

fn file_changes(situation: &Situation) -> Vec<Change> {
    let change = |(path, after): (&String, &Option<String>)| {
        let before = situation.desired.replaced.get(path);
        let action = if after.is_some() { Action::to_reach(before.is_some()) } else { Action::Delete };
        let diff = Diff { before: before.cloned().unwrap_or_default(), after: after.clone().unwrap_or_default() };
        Change::new(Place::Git, action, path).with_diff(Some(diff))
    };
    situation.desired.edits.iter().map(change).collect()
}

fn subject(situation: &Situation) -> String {
    let (version, path) = (&situation.desired.components.version, &situation.folder.cluster);
    match situation.in_git.components.as_ref().map(|installed| &installed.version) {
        None => format!("Add Flux {version} to {path}"),
        Some(old) if old != version => format!("Move {path} from Flux {old} to {version}"),
        Some(_) => format!("Update Flux's settings in {path}"),
    }
}
