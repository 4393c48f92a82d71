//! Removes Flux, and keeps what it deployed and whatever else is not Flux's own.
//!
//! Each stage leaves what a later run needs to find the rest, so the run can be killed anywhere.

mod files;
mod objects;
mod workloads;

pub use files::removal_edits;

use self::objects::Removal;
use super::credential::{Kept, revocations};
use super::webhook;
use crate::error::Result;
use crate::plan::stages::ClusterPlan;
use crate::plan::step::{Step, WhichProject};
use crate::state::{ClusterState, KeyOwner, Observation, ObservedCluster};

pub fn plan(observed: &ObservedCluster) -> Result<ClusterPlan> {
    let (mut plan, observation) = (ClusterPlan::default(), observed.sync.known());
    if let Some(observation) = observation {
        files::add_to(&mut plan, observation)?;
    }
    let Some((cluster, inventory)) = observed.cluster.as_ref().zip(observed.installation.as_ref()) else {
        observation.into_iter().try_for_each(|observation| retire(&mut plan, observation))?;
        return Ok(plan);
    };
    let mut removal = Removal::new(&observed.request.options, cluster, inventory);
    if let Some(live) = &observed.tree {
        removal.gone = workloads::tear_down(&mut plan, &removal, (cluster, inventory, live))?;
    }
    removal.suspend(&mut plan.before_commit);
    removal.stop_controllers(&mut plan.after_commit);
    if let Some(observation) = observation {
        revoke(&mut plan, observation, cluster)?;
    }
    removal.delete(&mut plan);
    Ok(plan)
}

fn revoke(plan: &mut ClusterPlan, observation: &Observation, cluster: &ClusterState) -> Result<()> {
    let secret = cluster.sync_secret();
    // The Secret is about to go, and may be the only proof that the key is this cluster's.
    if secret.has("identity") {
        observation.repository.keys.as_ref().map_err(Clone::clone)?;
    }
    let steps = revocations(observation, cluster, &secret, &Kept::default(), &mut plan.unchecked)?;
    plan.after_commit.add("Revoking the credential", steps);
    let webhook = observation.webhook(cluster);
    let (hooks, token) = webhook::removal(&webhook);
    plan.warnings.extend(webhook::doubts(&webhook));
    plan.after_commit.add("Removing the webhook", hooks);
    plan.after_commit.add("Removing the webhook's token", token);
    Ok(())
}

/// With `--only=git` the cluster is gone, so its credentials are known only by the folder in their titles.
fn retire(plan: &mut ClusterPlan, observation: &Observation) -> Result<()> {
    let (repository, key_owner) = (&observation.repository, KeyOwner::new(&observation.folder, ""));
    let keys = repository.keys.as_ref().map_err(Clone::clone)?;
    let tokens = repository.tokens.as_ref().map_err(Clone::clone)?;
    let own_keys = keys.iter().filter(|key| key_owner.is_on_this_path(&key.title));
    let own_tokens = tokens.iter().filter(|token| key_owner.is_on_this_path(&token.name));
    let steps = own_keys
        .map(|key| Step::RevokeKey { key: key.clone(), on: WhichProject::Current })
        .chain(own_tokens.map(|token| Step::RevokeDeployToken { token: token.clone(), on: WhichProject::Current }));
    plan.before_commit.add("Revoking the credentials", steps);
    for key in keys.iter().filter(|key| key_owner.was_made_by_flux(&key.title)) {
        plan.warnings.push(
            format!("flux's deploy key `{}` stays; delete it on the host if no cluster uses it", key.title).into(),
        );
    }
    Ok(())
}
