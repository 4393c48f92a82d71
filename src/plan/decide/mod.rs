//! Works out the steps of a run from what was observed. Nothing here reads or writes anything.

mod credential;
mod files;
mod install;
mod project;
mod secrets;
mod uninstall;
pub mod upgrade;
mod warnings;
mod webhook;

pub use credential::{CredentialFacts, CredentialSupply, rotation};
pub use project::project;
pub use uninstall::{Removal, removal_edits};
pub use warnings::omitted_options;

use super::stages::ClusterPlan;
use crate::error::Result;
use crate::state::{Observation, RepositoryState};

/// The plan that brings one cluster and its folder to what was asked for.
pub fn bootstrap(
    observation: &Observation,
    repository: &RepositoryState,
    keys: &CredentialSupply<'_>,
) -> Result<ClusterPlan> {
    let desired = &observation.desired;
    let mut plan = ClusterPlan {
        edits: desired.edits.clone(),
        file_changes: files::changes(observation),
        subject: files::subject(observation),
        warnings: warnings::about_options(observation),
        unchecked: desired.unchecked.clone(),
        is_provisional: observation.link.is_provisional,
        ..ClusterPlan::default()
    };
    if let Some(cluster) = &observation.cluster {
        let credential = CredentialFacts { observation, repository, cluster, must_replace: false }.decide(keys)?;
        install::Install::new(observation, repository, cluster).add_to(&mut plan, credential)?;
    }
    Ok(plan)
}
