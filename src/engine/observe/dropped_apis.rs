//! Finds the user's files that an upgrade would strand on an API version that is no longer served.

use std::collections::{BTreeMap, BTreeSet};

use super::Repository;
use crate::cluster::Cluster;
use crate::error::Result;
use crate::files::Files;
use crate::flux::{ApiType, Crd};
use crate::flux::{Kustomization, View};
use crate::manifests::FluxFolder;
use crate::manifests::sync::{KUSTOMIZE_API, SOURCE_API, SyncObjects};
use crate::object::Object;
use crate::state::{ClusterState, Desired, objects_under};
use crate::values::ClusterPath;

type Types = BTreeSet<ApiType>;

/// What Git's or the cluster's CRDs serve today, and their successors do not.
pub fn dropped(desired: &Desired, live_crds: &[Object]) -> Types {
    let served: Types = Crd::among(&desired.build.objects).flat_map(|crd| crd.served_types()).collect();
    let live =
        live_crds.iter().filter(|old| desired.crd(old.name()).is_some()).flat_map(|old| Crd::of(old).served_types());
    live.chain(desired.served_before.iter().cloned()).filter(|old| !served.contains(old)).collect()
}

/// The objects of those types, by file, under every path that the cluster syncs from this repository.
pub async fn users(
    dropped: &Types,
    files: &dyn Files,
    folder: &FluxFolder,
    repository: &Repository,
    live: Option<(&Cluster, &ClusterState)>,
) -> Result<Vec<(String, Object)>> {
    if dropped.is_empty() {
        return Ok(Vec::new());
    }
    let mut paths =
        if let Some((cluster, state)) = live { synced_paths(cluster, state).await? } else { BTreeMap::new() };
    let is_suspect = |text: &str| dropped.iter().any(|(version, _)| text.contains(version));
    let mut here = paths.remove(&repository.state.branch).unwrap_or_default();
    here.push(folder.cluster.clone());
    let mut found = objects_under(files, &here, is_suspect)?;
    for (branch, paths) in paths {
        let objects = objects_under(&repository.files_of(&branch).await?, &paths, is_suspect)?;
        found.extend(objects.into_iter().map(|(file, object)| (format!("{file} on {branch}"), object)));
    }
    found.retain(|(_, object)| dropped.contains(&(object.api_version().to_owned(), object.kind().to_owned())));
    Ok(found)
}

/// The paths that the cluster's Kustomizations sync from the root source's repository, by branch.
async fn synced_paths(cluster: &Cluster, state: &ClusterState) -> Result<BTreeMap<String, Vec<ClusterPath>>> {
    let (sources, kustomizations) = tokio::try_join!(
        cluster.list(SOURCE_API, "GitRepository", "", ""),
        cluster.list(KUSTOMIZE_API, "Kustomization", "", "")
    )?;
    let place = |kustomization: &Object| {
        let kustomization = Kustomization::of(kustomization);
        let source = sources.iter().find(|source| source.id() == kustomization.source())?;
        let source = SyncObjects { source: Some(source.clone()), kustomization: None };
        let is_ours = state.sync().url()?.is_same_repository(&source.url()?);
        is_ours.then_some((source.branch()?.to_owned(), kustomization.spec.path.parse().ok()?))
    };
    let mut paths: BTreeMap<String, Vec<ClusterPath>> = BTreeMap::new();
    kustomizations.iter().filter_map(place).for_each(|(branch, path)| paths.entry(branch).or_default().push(path));
    Ok(paths)
}
