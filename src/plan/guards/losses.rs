//! The one rule for loss, for every goal.
//!
//! A loss is anything that a plan deletes, overwrites or stops, and that Bowline did not make and Git cannot restore.
//! Where the job can be done without it, `decide` keeps the thing and says so. What is left in a plan is found here,
//! and needs consent.

use std::collections::BTreeSet;

use super::Guard;
use crate::error::Error;
use crate::flux::{Source, View};
use crate::manifests::FluxFolder;
use crate::object::Object;
use crate::plan::{ClusterPlan, Goal, Step};
use crate::settings::Allow;
use crate::state::{HostCredential, Neighbour, Observation};
use crate::text::text;
use crate::values::RepositoryUrl;

pub fn of_losses(goal: Goal, observation: &Observation, plan: &ClusterPlan) -> Vec<Guard> {
    let losses = [
        objects_of_dropped_components(observation),
        super::tree::grave_losses(observation),
        logins_of_other_sources(observation, plan),
        folder_of_other_clusters(observation, plan),
        credentials_of_other_clusters(observation, plan),
        (goal == Goal::Bootstrap).then(|| settings_of_a_living_cluster(observation, plan)).flatten(),
    ];
    losses.into_iter().flatten().collect()
}

fn objects_of_dropped_components(observation: &Observation) -> Option<Guard> {
    let deleted = &observation.impact.objects_of_removed_crds;
    let error = Error::new("dropping a component deletes its CRDs, and with them these objects")
        .list(deleted.iter().map(|object| object.id().to_string()))
        .hint(text!("keep it in {Components} or {ComponentsExtra}"; Components, ComponentsExtra));
    (!deleted.is_empty()).then(|| Guard::passable(Allow::DataLoss, error, "to delete them"))
}

/// A new key or deploy token opens only this repository, so a source that shares the Secret for another is cut off.
fn logins_of_other_sources(observation: &Observation, plan: &ClusterPlan) -> Option<Guard> {
    let (cluster, mut cut_off) = (observation.cluster.as_ref()?, BTreeSet::new());
    for step in plan.steps() {
        let Step::WriteSecret { secret, takes_deploy_token, .. } = step else { continue };
        let stored = cluster.secret(&secret.id().name);
        let loses_key = stored.key().is_some_and(|old| secret.key().is_none_or(|new| new.public() != old.public()));
        let loses_token = *takes_deploy_token && stored.has("password");
        let is_cut_off = |source: &&Object| match Source::of(source).spec.url.parse::<RepositoryUrl>() {
            Ok(url) if observation.link.url.is_same_repository(&url) => false,
            Ok(url) if url.is_ssh() => loses_key,
            _ => loses_token,
        };
        if stored.id() == secret.id() {
            cut_off.extend(cluster.other_users_of(&stored).filter(is_cut_off).map(|source| source.id().to_string()));
        }
    }
    let error = Error::new("these sources fetch other repositories with Flux's Secret, and would lose their login")
        .list(&cut_off)
        .hint("copy the Secret under another name, and point their `secretRef` to the copy");
    let names = Vec::from_iter(cut_off).join(", ");
    (!names.is_empty()).then(|| Guard {
        warning: Some(format!("{names} cannot fetch until the new credential is registered there too").into()),
        ..Guard::passable(Allow::DataLoss, error, "to cut them off")
    })
}

/// A cluster that still syncs a folder prunes its own Flux, and then its workloads, once the files are gone.
fn folder_of_other_clusters(observation: &Observation, plan: &ClusterPlan) -> Option<Guard> {
    let is_deleted = |folder: &FluxFolder| plan.edits.get(&folder.sync()).is_some_and(Option::is_none);
    let folder = [observation.folder.clone()].into_iter().chain(observation.old_folder()).find(is_deleted)?;
    let (repository, own, now) = (&observation.repository, observation.cluster.as_ref(), observation.now);
    let mut others = repository.neighbours(&folder, own.map(|cluster| &*cluster.uid), now);
    others.extend(repository.foreign_neighbours(&folder, own, now));
    let path = &folder.cluster;
    let error = match repository.keys.as_ref().err().or(repository.tokens.as_ref().err()) {
        Some(unread) => {
            Error::new(format!("cannot tell whether other clusters sync `{path}`")).details([unread.message.clone()])
        }
        // `--only=git` declares one cluster gone, so the idle credentials of one cluster need no guard.
        None if others.is_empty() || (own.is_none() && is_one_silent_cluster(&others)) => return None,
        None => Error::new(format!("other clusters have deploy keys or tokens for `{path}`, and may still sync it"))
            .list(others.iter().map(ToString::to_string)),
    };
    let error = error.hint(text!("leave out {DeleteManifests} or {DeleteOldFolder}"; DeleteManifests, DeleteOldFolder));
    Some(Guard {
        warning: Some(
            format!("any other cluster that still syncs `{path}` will prune its Flux and its workloads").into(),
        ),
        ..Guard::passable(Allow::DataLoss, error, "if no other cluster syncs it")
    })
}

fn credentials_of_other_clusters(observation: &Observation, plan: &ClusterPlan) -> Option<Guard> {
    let is_revoked = |neighbour: &Neighbour<'_>| {
        plan.steps().any(|step| match (step, neighbour.credential) {
            (Step::RevokeKey { key, .. }, HostCredential::Key(theirs)) => key == theirs,
            (Step::RevokeDeployToken { token, .. }, HostCredential::Token(theirs)) => token == theirs,
            _ => false,
        })
    };
    let revoked: Vec<Neighbour<'_>> = observation.neighbours().into_iter().filter(is_revoked).collect();
    let is_in_doubt = match &observation.cluster {
        None => !is_one_silent_cluster(&revoked),
        // An empty cluster may replace one that fetched a minute ago, if the user has just said so.
        Some(cluster) if cluster.sync().source.is_none() && observation.request.declares_replacement() => false,
        Some(_) => revoked.iter().any(|other| other.is_known_alive),
    };
    let error = Error::new("a cluster that still uses one of these credentials would stop syncing")
        .list(revoked.iter().map(ToString::to_string))
        .hint("delete on the host just those of the clusters that are gone");
    is_in_doubt.then(|| Guard::passable(Allow::DataLoss, error, "to revoke them all"))
}

fn is_one_silent_cluster(neighbours: &[Neighbour<'_>]) -> bool {
    neighbours.iter().all(|other| other.uid == neighbours[0].uid && !other.is_known_alive)
}

/// In the wrong, empty context, a name that is taken would make a twin whose commit changes the real cluster.
fn settings_of_a_living_cluster(observation: &Observation, plan: &ClusterPlan) -> Option<Guard> {
    if !observation.is_rebuild() || plan.edits.is_empty() || observation.request.declares_replacement() {
        return None;
    }
    let alive: Vec<Neighbour<'_>> = observation.neighbours().into_iter().filter(|other| other.is_known_alive).collect();
    let error = Error::new(format!(
        "this cluster is empty, and its commit would change another cluster that syncs `{}`",
        observation.folder.cluster
    ))
    .list(alive.iter().map(ToString::to_string))
    .hint(text!("check {Context} and {Name}; if that cluster is gone, pass {ReplaceCluster}"; Context, Name, ReplaceCluster));
    (!alive.is_empty())
        .then(|| Guard::passable(Allow::SharedFolder, error, "to change the files that both clusters sync"))
}
