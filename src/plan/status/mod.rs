//! Works out what `status` reports: each difference between host, Git and cluster, and the command that fixes it.

mod checks;
mod findings;
mod followed;
mod remedy;
mod tree;

pub use findings::{ClusterStatus, ControllerStatus, CredentialStatus, Problem, StatusReport};

use self::checks::Check;
use super::guards;
use crate::error::{ErrorKind, Result};
use crate::state::{ObservedCluster, Reading};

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
            check.overrides(observation);
            check.drift(observation);
        }
    }
    if let Some(live) = &observed.tree {
        tree::check(&mut check.status, observed, state, live);
    }
    Ok(check.status)
}
