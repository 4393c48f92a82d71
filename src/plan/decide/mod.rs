//! Works out the steps of a run from what was observed. Nothing here reads or writes anything.

mod credential;
mod delivery;
mod files;
mod given_secrets;
mod install;
mod project;
mod secrets;
mod succession;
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
use crate::settings::{Settings, is_on};
use crate::state::{Observation, ObservedCluster};

/// A cluster's plan, and the guards that stand before it.
pub struct Decision {
    pub guards: Vec<Guard>,
    /// A guard often explains why no plan could be made, so this error comes after the guards'.
    pub plan: Result<ClusterPlan>,
}

/// What it takes to reach the goal. The goals differ only here.
pub fn decide(goal: Goal, observed: &ObservedCluster, supply: &CredentialSupply<'_>) -> Result<Decision> {
    let is_preview = goal == Goal::Bootstrap && is_on(observed.request.options.run.dry_run);
    if let (false, Some(refusal)) = (is_preview, observed.cluster.as_ref().and_then(|it| it.hidden_secrets.as_ref())) {
        return Err(refusal.clone());
    }
    if let (Goal::RotateKey | Goal::Uninstall, Some(cluster)) = (goal, &observed.cluster) {
        guards::of_named_folder(&observed.request.options, cluster)?;
    }
    let observation = observed.sync.known();
    let (mut guards, plan) = match (goal, observation) {
        (Goal::Bootstrap, Some(observation)) => {
            (guards::of_bootstrap(observation)?, bootstrap(&observed.request.settings, observation, supply))
        }
        (Goal::RotateKey, Some(observation)) => {
            (guards::of_rotation(observation), credential::rotation(observation, supply))
        }
        (Goal::Uninstall, _) => (guards::of_uninstall(observed), uninstall::plan(observed)),
        (_, None) => unreachable!("only an uninstall is planned without its repository"),
    };
    let plan = plan.and_then(|mut plan| {
        (plan.name, plan.context) = (observed.name.clone(), observed.context.clone());
        let Some(observation) = observation else { return Ok(plan) };
        guards.extend(guards::of_losses(goal, observation, &plan));
        if goal == Goal::Bootstrap {
            tree::add_waits(&mut plan, observed, observation);
        }
        if goal != Goal::Uninstall {
            plan.warnings.extend(guards::of_plan(observation, &plan, supply.can_show_key)?);
        }
        Ok(plan)
    });
    Ok(Decision { guards, plan })
}

/// The plan that brings one cluster and its folder to what was asked for.
///
/// `given` holds only this run's options, without those remembered from Git or the cluster.
fn bootstrap(given: &Settings, observation: &Observation, supply: &CredentialSupply<'_>) -> Result<ClusterPlan> {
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
    plan.warnings.extend(warnings::omitted_options(given, observation));
    plan.warnings.extend(succession::missing_pull_secret(given, observation)?);
    succession::leave_old_folder(&mut plan, observation)?;
    delivery::add_to(&mut plan, observation);
    succession::check_old_folder_can_go(&plan)?;
    if let Some(cluster) = &observation.cluster {
        let mut credential = CredentialFacts::new(observation, cluster).decide(supply)?;
        let replaced = succession::replaced(observation, cluster, &credential, &mut plan.warnings)?;
        credential.revoke.extend(replaced);
        plan.warnings.extend(succession::credential_on_old_host(observation, cluster));
        install::Install::new(observation, cluster)?.add_to(&mut plan, credential)?;
    }
    Ok(plan)
}
