//! Works out the steps of a run from what was observed. Nothing here reads or writes anything.

mod credential;
mod files;
mod install;
mod project;
mod secrets;
mod tree;
mod uninstall;
pub mod upgrade;
mod warnings;
mod webhook;

pub use credential::{CredentialFacts, CredentialSupply};
pub use project::project;
pub use tree::files_in_git;
pub use uninstall::removal_edits;

use super::stages::ClusterPlan;
use super::{Goal, Guard, guards};
use crate::error::Result;
use crate::state::{Observation, ObservedCluster};

/// A cluster's plan, and the guards that stand before it.
pub struct Decision {
    pub guards: Vec<Guard>,
    /// A guard often explains why no plan could be made, so this error comes after the guards'.
    pub plan: Result<ClusterPlan>,
}

/// What it takes to reach the goal. The goals differ only here.
pub fn decide(goal: Goal, observed: &ObservedCluster, supply: &CredentialSupply<'_>) -> Result<Decision> {
    if let (Goal::RotateKey | Goal::Uninstall, Some(cluster)) = (goal, &observed.cluster) {
        guards::of_named_folder(&observed.request.options, cluster)?;
    }
    let (guards, plan) = match (goal, observed.sync.known()) {
        (Goal::Bootstrap, Some(observation)) => (guards::of_bootstrap(observation)?, bootstrap(observation, supply)),
        (Goal::RotateKey, Some(observation)) => {
            (guards::of_rotation(observation), credential::rotation(observation, supply))
        }
        (Goal::Uninstall, _) => (guards::of_uninstall(observed), uninstall::plan(observed)),
        (_, None) => unreachable!("only an uninstall is planned without its repository"),
    };
    let finish = |mut plan: ClusterPlan| {
        (plan.name, plan.context) = (observed.name.clone(), observed.context.clone());
        if let (Goal::Bootstrap | Goal::RotateKey, Some(observation)) = (goal, observed.sync.known()) {
            plan.warnings.extend(guards::of_plan(observation, &plan, supply.can_show_key)?);
            if goal == Goal::Bootstrap {
                tree::add_waits(&mut plan, observed, observation);
                plan.warnings.extend(warnings::omitted_options(&observed.request.settings, observation));
            }
        }
        Ok(plan)
    };
    Ok(Decision { guards, plan: plan.and_then(finish) })
}

/// The plan that brings one cluster and its folder to what was asked for.
fn bootstrap(observation: &Observation, supply: &CredentialSupply<'_>) -> Result<ClusterPlan> {
    let desired = &observation.desired;
    let mut plan = ClusterPlan {
        edits: desired.edits.clone(),
        awaits_merge: observation.request.options.commit.uses_pull_request() && !desired.edits.is_empty(),
        file_changes: files::changes(observation),
        subject: files::subject(observation),
        warnings: warnings::about_options(observation),
        unchecked: desired.unchecked.clone(),
        is_provisional: observation.link.is_provisional,
        ..ClusterPlan::default()
    };
    if let Some(cluster) = &observation.cluster {
        let credential = CredentialFacts::new(observation, cluster).decide(supply)?;
        install::Install::new(observation, cluster)?.add_to(&mut plan, credential)?;
    }
    Ok(plan)
}
