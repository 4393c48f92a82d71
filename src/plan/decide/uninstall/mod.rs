//! Removes Flux, and keeps what it deployed and whatever else is not Flux's own.
//!
//! Each stage leaves what a later run needs to find the rest, so the run can be killed anywhere.

mod files;
mod objects;
mod workloads;

pub use files::removal_edits;

use self::objects::Removal;
use super::credential::{Kept, revocations};
use super::{succession, webhook};
use crate::error::{Error, Result};
use crate::plan::{ClusterPlan, Confirmation, Step};
use crate::settings::is_on;
use crate::state::{ClusterState, KeyOwner, Observation, ObservedCluster, Redirection};
use crate::text::text;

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
    // If another run moves the cluster meanwhile, this plan would miss the new credential.
    let staying = Confirmation::Sync(Redirection::staying(cluster.sync().clone()));
    let check = cluster.sync().source.is_some().then_some(Step::Confirm(staying));
    plan.before_commit.add(Confirmation::TITLE, check.clone());
    if let Some(live) = &observed.tree {
        removal.gone = workloads::tear_down(&mut plan, &removal, (cluster, inventory, live))?;
    }
    removal.suspend(&mut plan.before_commit);
    removal.stop_controllers(&mut plan.after_commit);
    plan.after_commit.add(Confirmation::TITLE, check);
    if let Some(observation) = observation {
        revoke(&mut plan, observation, cluster, !inventory.other_fluxes.is_empty())?;
    }
    removal.delete(&mut plan);
    Ok(plan)
}

fn revoke(
    plan: &mut ClusterPlan,
    observation: &Observation,
    cluster: &ClusterState,
    has_other_flux: bool,
) -> Result<()> {
    let secret = cluster.sync_secret();
    // The Secret is about to go, and may be the only proof that the key is this cluster's.
    if secret.has("identity") {
        observation.repository.keys.as_ref().map_err(Clone::clone)?;
    }
    let mut steps = revocations(observation, cluster, &secret, &Kept::default(), &mut plan.unchecked)?;
    // The sources in other namespaces go on running if there is another Flux.
    let logins = observation.credential.other_logins.known().into_iter().flatten();
    for login in logins.filter(|login| has_other_flux && login.source.namespace() != &*cluster.namespace) {
        for kept in
            steps.extract_if(.., |step| step.cuts_off(&login.source, &login.secret)).filter_map(|step| step.change())
        {
            plan.warnings.push(
                format!("the {} stays registered, because {} still fetches with it", kept.object, login.source.id())
                    .into(),
            );
        }
    }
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
    repository.tokens.as_ref().map_err(Clone::clone)?;
    let options = &observation.request.options;
    if options.commit.uses_pull_request() && !is_on(options.command.delete_manifests) {
        return Err(Error::usage("this run only revokes credentials, so there is no change to review")
            .hint(text!("leave out {PullRequest}, or add {DeleteManifests}"; PullRequest, DeleteManifests)));
    }
    plan.awaits_merge = options.commit.uses_pull_request() && !plan.edits.is_empty();
    if observation.neighbours().is_empty() && observation.in_git.sync.source.is_none() {
        let folder = &observation.folder.cluster;
        plan.warnings
            .push(text!("`{folder}` has no Flux in Git and no credential; check {Name} and {Path}"; Name, Path));
    }
    let webhook = observation.webhook(None);
    plan.warnings.extend(webhook::doubts(&webhook));
    // The old cluster's key is part of the proof that a hook was its own, so the hook goes first.
    plan.before_commit.add("Removing the webhook", webhook::removal(&webhook).0);
    plan.before_commit.add("Revoking the credentials", observation.neighbours().iter().map(succession::revocation));
    for key in keys.iter().filter(|key| key_owner.was_made_by_flux(&key.title)) {
        plan.warnings.push(
            format!("flux's deploy key `{}` stays; delete it on the host if no cluster uses it", key.title).into(),
        );
    }
    Ok(())
}
