//! From what was observed to what is to be done. Nothing here reads or writes anything.

mod credential;
mod files;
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
use crate::error::Result;

/// The plan that brings one cluster and its folder to what was asked for.
pub fn bootstrap(situation: &Situation, repository: &RepositoryState, keys: &KeyMaker<'_>) -> Result<ClusterPlan> {
    let desired = &situation.desired;
    let mut plan = ClusterPlan {
        edits: desired.edits.clone(),
        file_changes: files::changes(situation),
        subject: files::subject(situation),
        warnings: desired.warnings.clone(),
        ..ClusterPlan::default()
    };
    if let Some(cluster) = &situation.cluster {
        let credential = CredentialFacts { situation, repository, cluster, must_replace: false }.decide(keys)?;
        install::Install { situation, repository, cluster }.add_to(&mut plan, credential)?;
    }
    Ok(plan)
}
