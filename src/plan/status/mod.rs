//! Works out what `status` reports: each difference between host, Git and cluster, and the command that fixes it.

mod checks;
mod findings;
mod followed;
mod remedy;
mod tree;

pub use findings::{ClusterStatus, ControllerStatus, CredentialStatus, Problem, StatusReport};
pub use remedy::beside_config_file;

use self::checks::Check;
use super::guards;
use crate::error::{ErrorKind, Result};
use crate::state::{Followed, ObservedCluster, Reading};

pub fn of(observed: &ObservedCluster) -> Result<ClusterStatus> {
    let (Some(state), Some(context), Some(health)) = (&observed.cluster, &observed.context, &observed.health) else {
        return Ok(ClusterStatus::default());
    };
    guards::of_named_folder(&observed.request.options, state)?;
    let status = ClusterStatus {
        name: observed.name.clone(),
        context: context.name.clone(),
        server: context.server.clone(),
        ..ClusterStatus::default()
    };
    let mut check = Check { status, state, repair: remedy::Repair::new(observed, state) };
    check.cluster_side(&health.crds, health.fault.clone(), observed.now);
    match &observed.sync {
        Reading::NotNeeded => {}
        // The options give no way into the repository, which is no fault of the cluster's.
        Reading::Unknown(error) if error.kind == ErrorKind::Usage => check.status.skipped.push(error.clone().into()),
        Reading::Unknown(error) => check.status.problems.push(error.clone().into()),
        Reading::Known(observation) => {
            if state.sync().pin().is_none() {
                check.status.tip = observation.repository.revision();
            }
            check.status.problems.extend(guards::of_project(&observation.repository, false).err().map(Problem::from));
            if state.hidden_secrets.is_none() {
                check.credential(observation);
                check.host_keys(observation);
                check.dependencies(observation);
                check.webhook(observation);
            }
            check.followed(observation);
            let release = if let Followed::Release(release) = &observation.followed { Some(release) } else { None };
            // The options in the branch say nothing about a release that lacks them.
            if release.is_none_or(|release| release.has_same_flux) {
                check.overrides(observation);
            }
            // Only the objects of the release that the cluster runs can be compared with it.
            if release.is_none_or(|release| release.is_at(state.applied_revision())) {
                check.drift(observation);
            }
        }
    }
    if let Some(live) = &observed.tree {
        tree::check(&mut check.status, observed, state, live);
    }
    Ok(check.status)
}
