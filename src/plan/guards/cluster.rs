//! Guards about the cluster: whose it is, what it syncs, and the state that it is in.

use super::Guard;
use crate::cluster::{ClusterState, is_held, ownership, readiness};
use crate::credentials::{PublicKey, known_hosts};
use crate::error::{Error, Result};
use crate::files::Files;
use crate::manifests::Object;
use crate::plan::observe::{RepositoryState, Situation, objects_under};
use crate::settings::{Allow, Options, is_on};

/// The oldest Kubernetes 1.x that each Flux 2.x supports, as its `flux check` has it.
const OLDEST_KUBERNETES: [(u64, u64); 5] = [(8, 33), (7, 32), (6, 31), (5, 30), (0, 28)];

pub fn other_installer(cluster: &ClusterState, options: &Options) -> Option<Error> {
    let installer = cluster.core_crds.iter().chain(&cluster.controllers).find_map(ownership::installer)?;
    (!is_on(options.run.force)).then(|| {
        Error::new(format!("Flux on this cluster is managed by {installer}, which would undo Bowline's changes"))
            .hint(format!("change it through {installer}, or detach it from there and pass `--force`"))
    })
}

pub(super) fn synced_url(cluster: &ClusterState) -> String {
    let text = cluster.sync().source.as_ref().map_or("a deleted source", |source| source.text("/spec/url"));
    // A URL that does not parse may hold a password.
    cluster.sync().url().map_or_else(|| text.rsplit('@').next().unwrap_or_default().to_owned(), |url| url.to_string())
}

pub(super) fn repoint(
    situation: &Situation,
    repository: &RepositoryState,
    cluster: &ClusterState,
    files: &dyn Files,
) -> Result<Option<Guard>> {
    let (live, folder) = (cluster.sync(), &situation.folder);
    let home = cluster.home_namespace().filter(|home| *home != folder.namespace && cluster.controllers.is_empty());
    if let Some(home) = home.filter(|_| situation.desired.components.watch_all_namespaces) {
        let error = Error::new(format!("the cluster already runs Flux in the namespace `{home}`"))
            .hint(format!("pass `--namespace={home}`, or check `--context`"));
        return Ok(Some(Guard::passable(Allow::Repoint, error, "to run a second Flux beside it")));
    }
    let wanted = situation.desired.build.sync(&folder.namespace);
    let is_same_branch =
        cluster.branch().is_none_or(|branch| branch == repository.branch || Some(branch) == wanted.branch());
    let is_same_place = situation.link.is_same_repository && is_same_branch;
    if is_same_place && live.path().is_none_or(|path| path == folder.cluster) {
        return Ok(None);
    }

    let entries = live.kustomization.iter().flat_map(|root| root.list("/status/inventory/entries"));
    let mut applied: Vec<String> = entries.filter_map(|entry| inventory_name(entry["id"].as_str()?)).collect();
    let names_under = |path| {
        Ok::<Vec<_>, Error>(
            objects_under(files, &[path], |_| true)?.iter().map(|(_, object)| object.id().to_string()).collect(),
        )
    };
    if let Some(path) = live.path().filter(|_| applied.is_empty() && is_same_place) {
        applied = names_under(path)?;
    }
    let is_listed = !applied.is_empty();
    let kept = names_under(folder.cluster.clone())?;
    applied.retain(|name| !kept.contains(name));
    let consequence = match (is_listed, applied.is_empty()) {
        (false, _) => "pruning would remove whatever only the old source holds",
        (true, true) => "pruning would remove nothing",
        (true, false) => "pruning would remove:",
    };
    let row = |label: &str, now: &str, asked: &str| {
        format!("{label:12}{now}{}", if now == asked { String::new() } else { format!(" → {asked}") })
    };
    let error = Error::new("the cluster already syncs something else")
        .details([
            row("repository", &synced_url(cluster), &situation.link.url.to_string()),
            row("branch", cluster.branch().unwrap_or("unset"), &repository.branch),
            row("path", &live.path().map_or("unset".to_owned(), |path| path.to_string()), &folder.cluster.to_string()),
            consequence.to_owned(),
        ])
        .list(applied.iter().map(|name| format!("  {name}")))
        .hint("check that `--context` is the cluster you mean");
    Ok(Some(Guard::passable(Allow::Repoint, error, "to move it")))
}

/// An inventory's `namespace_name_group_kind`, in which `__` stands for a colon.
fn inventory_name(id: &str) -> Option<String> {
    let (namespace, rest) = id.split_once('_')?;
    let mut fields = rest.rsplitn(3, '_');
    let (kind, _, name) = (fields.next()?, fields.next()?, fields.next()?);
    Some(Object::named("", kind, namespace, &name.replace("__", ":")).id().to_string())
}

pub fn suspended(cluster: &ClusterState) -> Option<Error> {
    let object = cluster.sync().both().find(|object| readiness::is_suspended(object) && !is_held(object))?;
    let kind = if object.kind() == "GitRepository" { "source git" } else { "kustomization" };
    Some(Error::new(format!("{} is suspended, so the cluster would not apply a commit", object.id())).hint(format!(
        "find out why, then run `flux resume {kind} {} -n {}`",
        object.name(),
        object.namespace()
    )))
}

pub(super) fn terminating(situation: &Situation) -> Option<Error> {
    let mut live = situation.consequences.survey.values().filter_map(|comparison| comparison.live.as_ref());
    let leaving = live.find(|live| !live.at("/metadata/deletionTimestamp").is_null())?;
    Some(
        Error::new(format!("{} is being deleted", leaving.id()))
            .hint("wait until it is gone; if it hangs, `bowline uninstall` releases it"),
    )
}

/// Only a change of version is stopped: a cluster that already runs it must stay repairable.
pub(super) fn old_kubernetes(situation: &Situation, cluster: &ClusterState) -> Option<Error> {
    let wanted = &situation.desired.components.version;
    let (_, oldest) = OLDEST_KUBERNETES.into_iter().find(|(flux, _)| wanted.0.minor >= *flux)?;
    let (major, minor) = cluster.kubernetes.filter(|running| *running < (1, oldest))?;
    let fitting = OLDEST_KUBERNETES.into_iter().find(|(_, kubernetes)| minor >= *kubernetes);
    let alternative =
        fitting.map(|(flux, _)| format!(", or pass a `--version` of v2.{}", flux.max(4))).unwrap_or_default();
    cluster.installed.components.as_ref().is_none_or(|running| running.version != *wanted).then(|| {
        Error::new(format!("Flux {wanted} needs Kubernetes 1.{oldest} or later, and the cluster runs {major}.{minor}"))
            .hint(format!("upgrade Kubernetes{alternative}"))
    })
}

pub fn host_key_change(situation: &Situation, cluster: &ClusterState) -> Option<Guard> {
    let (endpoint, offered) = (&situation.link.url.endpoint, situation.host_keys.offered());
    let known = known_hosts::keys_for(&situation.current_secret(cluster).get_public("known_hosts")?, endpoint);
    let line = |age: &str, key: &PublicKey| format!("{age} {} {}", key.fingerprint(), key.algorithm());
    let error = Error::new(format!("the SSH host keys of {endpoint} have changed"))
        .details(known.iter().map(|key| line("old", key)).chain(offered.iter().map(|key| line("new", key))));
    known_hosts::contradicts(&known, offered)
        .then(|| Guard::passable(Allow::HostKeyChange, error, "if the host's operator confirms the new ones"))
}
