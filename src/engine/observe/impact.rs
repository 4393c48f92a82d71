//! Compares the wanted manifests with the cluster, and finds what applying them would delete or strand.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;

use super::tree::TreeReader;
use super::{Observer, Repository, dropped_apis};
use crate::cluster::Cluster;
use crate::error::{Error, Result};
use crate::files::{Edited, Files};
use crate::flux::Crd;
use crate::manifests::sync::KUSTOMIZE_API;
use crate::manifests::{FluxFolder, build, objects_in};
use crate::object::Object;
use crate::overlay;
use crate::settings::Command;
use crate::state::readiness::{self, is_suspended_by_bowline};
use crate::state::{ClusterImpact, ClusterState, Desired, Outlook, Placement, Verdict, ownership};
use crate::tree::Reach;
use crate::values::DnsLabel;

/// The fields of a Flux Kustomization that change what it builds.
const RESHAPING_FIELDS: [&str; 5] = ["patches", "postBuild", "commonMetadata", "images", "components"];

impl Observer<'_> {
    pub(super) async fn impact(
        &self,
        repository: &Repository,
        placement: &Placement,
        desired: &Desired,
    ) -> Result<ClusterImpact> {
        let (folder, live) = (&placement.folder, self.client.zip(placement.cluster.as_ref()));
        let files = Edited { base: &repository.files, edits: &desired.edits };
        let mut reader = TreeReader::new(self.session, repository, placement, desired, self.client).await?;
        let mut found = live.map(|_| ClusterImpact::unexamined(desired, &folder.namespace)).unwrap_or_default();
        let root = desired.build.sync(&folder.namespace).kustomization;
        found.lacks_outer_patches = overlay::transforms(&files, folder.cluster.as_str())?
            || root.is_some_and(|root| RESHAPING_FIELDS.iter().any(|field| !root.spec()[field].is_null()));
        // A controller that Bowline starts itself goes without them, since they may name objects that only Flux applies.
        if found.lacks_outer_patches && live.is_some_and(|(_, state)| state.follows_git()) {
            found.add_outer_patches(reader.tree(Reach::Root).await?.root());
        }
        let outlook = async {
            match self.command {
                Command::Status => {
                    Ok(Outlook { tree: reader.tree(Reach::Everything).await?.clone(), ..Outlook::default() })
                }
                _ if placement.is_settled(desired) => Ok(Outlook::default()),
                _ => reader.outlook().await,
            }
        };
        let compared = async {
            match live {
                Some((cluster, state)) => found.compare(cluster, state, desired, folder, &files).await,
                None => Ok(()),
            }
        };
        found.outlook = tokio::try_join!(compared, outlook)?.1;
        found.first_installs = self.first_installs(placement.cluster.as_ref(), &found.outlook, &files).await?;
        let dropped = dropped_apis::dropped(desired, &found.changing_crds);
        found.outdated = dropped_apis::users(&dropped, &files, folder, repository, live).await?;
        Ok(found)
    }
}

impl ClusterImpact {
    async fn compare(
        &mut self,
        cluster: &Cluster,
        state: &ClusterState,
        desired: &Desired,
        folder: &FluxFolder,
        files: &dyn Files,
    ) -> Result<()> {
        let surveyed = self.manifests.iter().chain(self.added_deployments.values().flatten());
        self.comparisons = cluster.compare_all(&surveyed.collect::<Vec<_>>(), state).await?;
        (self.changing_crds, self.pruned, self.objects_of_removed_crds, self.left_suspended, self.missing_kinds) = tokio::try_join!(
            self.changing_crds(cluster),
            pruned(cluster, state, desired),
            objects_of_removed_crds(cluster, state, desired, folder),
            left_suspended(cluster, state),
            self.missing_kinds(cluster, desired, folder, files)
        )?;
        self.crds_with_old_owners = self.crds_with_old_owners(cluster, desired).await?;
        Ok(())
    }

    async fn changing_crds(&self, cluster: &Cluster) -> Result<Vec<Object>> {
        let changing =
            self.manifests.iter().filter(|crd| crd.is_crd() && matches!(self.verdict(crd), Verdict::Differs { .. }));
        Ok(try_join_all(changing.map(|crd| cluster.whole_crd(crd.name()))).await?.into_iter().flatten().collect())
    }

    async fn crds_with_old_owners(&self, cluster: &Cluster, desired: &Desired) -> Result<BTreeSet<String>> {
        let loses_version = |live: &&Object| {
            let kept: Vec<_> = Crd::among(desired.crd(live.name())).flat_map(|crd| crd.served_types()).collect();
            Crd::of(live).served_types().iter().any(|served| !kept.contains(served))
        };
        let check = async |crd: &Object| {
            Ok::<_, Error>(
                cluster.instances(crd).await?.iter().any(ownership::has_old_owners).then(|| crd.name().to_owned()),
            )
        };
        Ok(try_join_all(self.changing_crds.iter().filter(loses_version).map(check))
            .await?
            .into_iter()
            .flatten()
            .collect())
    }

    async fn missing_kinds(
        &self,
        cluster: &Cluster,
        desired: &Desired,
        folder: &FluxFolder,
        files: &dyn Files,
    ) -> Result<BTreeMap<DnsLabel, BTreeSet<String>>> {
        let is_settled = |name: &str| {
            let is_edited = desired.edits.keys().any(|path| crate::files::is_below(path, &folder.customisation(name)));
            !is_edited && self.added_sync(name, &folder.namespace).1.is_some_and(readiness::is_healthy)
        };
        let mut missing: BTreeMap<DnsLabel, BTreeSet<String>> = BTreeMap::new();
        let unsettled: Vec<_> = desired.build.added.iter().filter(|controller| !is_settled(&controller.name)).collect();
        // One added controller may define what another uses.
        for controller in &unsettled {
            let path = build::added_crds(folder, &controller.name);
            for document in crate::yaml::split(&files.read_text(&path)?.unwrap_or_default()) {
                objects_in(document, &path)?.iter().for_each(|crd| cluster.learn(crd));
            }
        }
        for controller in unsettled {
            let types: BTreeSet<_> =
                controller.objects.iter().map(|object| (object.api_version(), object.kind())).collect();
            let resources = try_join_all(types.iter().map(|(version, kind)| cluster.resource(version, kind))).await?;
            for ((version, kind), _) in types.iter().zip(resources).filter(|(_, resource)| resource.is_none()) {
                missing.entry(controller.name.clone()).or_default().insert(format!("{kind} ({version})"));
            }
        }
        Ok(missing)
    }
}

async fn pruned(cluster: &Cluster, state: &ClusterState, desired: &Desired) -> Result<Vec<Object>> {
    let live = try_join_all(desired.removed.iter().map(|object| cluster.get(object))).await?;
    let controller = state.kustomize_controller_version();
    let is_pruned = |live: &Object| !ownership::is_kept_from_pruning(live, controller.as_ref());
    Ok(live.into_iter().flatten().filter(is_pruned).map(|live| ownership::as_observed(&live)).collect())
}

async fn objects_of_removed_crds(
    cluster: &Cluster,
    state: &ClusterState,
    desired: &Desired,
    folder: &FluxFolder,
) -> Result<Vec<Object>> {
    let mut crds: Vec<Object> = desired.removed.iter().filter(|object| object.is_crd()).cloned().collect();
    // In a folder without components, as after a move, only the cluster knows what it will prune.
    let is_new_file =
        desired.edits.contains_key(&folder.components()) && !desired.replaced.contains_key(&folder.components());
    if is_new_file && state.applied_revision().is_some() {
        crds.extend(
            cluster.flux_crds(&folder.namespace).await?.into_iter().filter(|crd| desired.crd(crd.name()).is_none()),
        );
    }
    let controller = state.kustomize_controller_version();
    let instances = async |crd: &Object| match cluster.whole_crd(crd.name()).await? {
        Some(live) if !ownership::is_kept_from_pruning(&live, controller.as_ref()) => cluster.instances(&live).await,
        _ => Ok::<_, Error>(Vec::new()),
    };
    Ok(try_join_all(crds.iter().map(instances)).await?.concat())
}

async fn left_suspended(cluster: &Cluster, state: &ClusterState) -> Result<Vec<Object>> {
    if !state.sync().kustomization.as_ref().is_some_and(is_suspended_by_bowline) {
        return Ok(Vec::new());
    }
    let kinds = [(KUSTOMIZE_API, "Kustomization"), ("helm.toolkit.fluxcd.io/v2", "HelmRelease")];
    let lists = try_join_all(kinds.map(|(api_version, kind)| cluster.list(api_version, kind, "", ""))).await?;
    Ok(lists.into_iter().flatten().filter(is_suspended_by_bowline).collect())
}
