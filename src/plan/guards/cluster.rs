//! Guards about the cluster: whose it is, and the state that it is in.

use super::Guard;
use crate::credentials::{PublicKey, known_hosts};
use crate::error::Error;
use crate::settings::{Allow, Options, is_on};
use crate::state::{ClusterState, Observation, diagnosis, ownership};
use crate::text::text;
use crate::tree::upgrade::OLDEST_KUBERNETES;

pub fn other_installer(cluster: &ClusterState, options: &Options) -> Option<Error> {
    let installer = cluster.core_crds.iter().chain(&cluster.controllers).find_map(ownership::installer)?;
    (!is_on(options.run.force)).then(|| {
        Error::new(format!("Flux on this cluster is managed by {installer}, which would undo Bowline's changes"))
            .hint(text!("change it through {installer}, or detach it from there and pass {Force}"; Force))
    })
}

pub fn suspended(cluster: &ClusterState) -> Option<Error> {
    cluster.sync().both().find_map(diagnosis::of_suspension)
}

pub(super) fn terminating(observation: &Observation) -> Option<Error> {
    let mut live = observation.impact.comparisons.values().filter_map(|comparison| comparison.live.as_ref());
    let leaving = live.find(|live| live.leaving_since().is_some())?;
    Some(
        Error::new(format!("{} is being deleted", leaving.id()))
            .hint("wait until it is gone; if it hangs, `bowline uninstall` releases it"),
    )
}

/// Only a change of version is stopped: a cluster that already runs it must stay repairable.
pub(super) fn old_kubernetes(observation: &Observation, cluster: &ClusterState) -> Option<Error> {
    let wanted = &observation.desired.components.version;
    let (_, oldest) = OLDEST_KUBERNETES.into_iter().find(|(flux, _)| wanted.0.minor >= *flux)?;
    let (major, minor) = cluster.kubernetes.filter(|running| *running < (1, oldest))?;
    let fitting = OLDEST_KUBERNETES.into_iter().find(|(_, kubernetes)| minor >= *kubernetes);
    let alternative =
        fitting.map(|(flux, _)| text!(", or pass a {Version} of v2.{}", flux.max(4); Version)).unwrap_or_default();
    cluster.installed.components.as_ref().is_none_or(|running| running.version != *wanted).then(|| {
        Error::new(format!("Flux {wanted} needs Kubernetes 1.{oldest} or later, and the cluster runs {major}.{minor}"))
            .hint(text!("upgrade Kubernetes{alternative}"; alternative => alternative))
    })
}

pub fn host_key_change(observation: &Observation, cluster: &ClusterState) -> Option<Guard> {
    let (endpoint, offered) = (&observation.link.url.endpoint, observation.credential.host_keys.offered());
    let known = known_hosts::keys_for(&observation.current_secret(cluster).get_public("known_hosts")?, endpoint);
    let line = |age: &str, key: &PublicKey| format!("{age} {} {}", key.fingerprint(), key.algorithm());
    let error = Error::new(format!("the SSH host keys of {endpoint} have changed"))
        .details(known.iter().map(|key| line("old", key)).chain(offered.iter().map(|key| line("new", key))));
    known_hosts::contradicts(&known, offered)
        .then(|| Guard::passable(Allow::HostKeyChange, error, "if the host's operator confirms the new ones"))
}
