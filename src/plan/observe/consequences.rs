//! What the wanted manifests would mean for a cluster's own objects and the user's own files.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;

use super::{Desired, objects_under};
use crate::cluster::inventory::served_types;
use crate::cluster::{Cluster, ClusterState, Survey, Verdict, ownership, readiness};
use crate::error::{Error, Result};
use crate::files::{Edited, Files};
use crate::manifests::sync::{KUSTOMIZE_API, SOURCE_API};
use crate::manifests::{FluxFolder, Object, added, build, objects_in};
use crate::values::{ClusterPath, DnsLabel};

#[derive(Clone, Default)]
pub struct Consequences {
    /// Flux's objects and the Deployments of added controllers, as they would be applied.
    pub manifests: Vec<Object>,
    pub added_deployments: BTreeMap<DnsLabel, Vec<Object>>,
    pub survey: Survey,
    /// The live CRDs, whole, that are about to change.
    pub changing_crds: Vec<Object>,
    /// Live objects of the kinds that are about to go.
    pub doomed: Vec<Object>,
    /// The user's objects, by file, whose API version the new release drops.
    pub outdated: Vec<(String, Object)>,
    /// The kinds that each added controller uses and nothing defines.
    pub missing_kinds: BTreeMap<DnsLabel, BTreeSet<String>>,
}

impl Consequences {
    /// Just the manifests, with nothing known about a cluster.
    pub fn unexamined(desired: &Desired, namespace: &str) -> Self {
        let plain = desired.build.objects.iter().filter(|object| !object.is_encrypted());
        let mut found = Self {
            manifests: plain.map(|object| ownership::as_applied_by(namespace, namespace, object)).collect(),
            ..Self::default()
        };
        for controller in &desired.build.added {
            let as_applied =
                |object| ownership::as_applied_by(&added::kustomization_name(&controller.name), namespace, object);
            found.added_deployments.insert(controller.name.clone(), controller.deployments().map(as_applied).collect());
        }
        found
    }

    pub async fn observe(
        desired: &Desired,
        folder: &FluxFolder,
        files: &dyn Files,
        live: Option<(&Cluster, &ClusterState)>,
    ) -> Result<Self> {
        let mut found = Self::unexamined(desired, &folder.namespace);
        let files = Edited { base: files, edits: &desired.edits };
        if let Some((cluster, state)) = live {
            let known: Vec<&Object> =
                state.controllers.iter().chain(state.sync().both()).chain(&state.core_crds).collect();
            let surveyed = found.manifests.iter().chain(found.added_deployments.values().flatten());
            found.survey = cluster.survey(&surveyed.collect::<Vec<_>>(), &known).await?;
            (found.changing_crds, found.doomed, found.missing_kinds) = tokio::try_join!(
                found.changing_crds(cluster),
                doomed(cluster, desired),
                found.missing_kinds(cluster, desired, folder, &files)
            )?;
        }

        let old_file = desired.replaced.get(&folder.components()).map(|text| objects_in(text, "").unwrap_or_default());
        let old_crds =
            old_file.iter().flatten().chain(&found.changing_crds).filter(|old| desired.crd(old.name()).is_some());
        let served: BTreeSet<_> =
            found.manifests.iter().filter(|object| object.is_crd()).flat_map(served_types).collect();
        let dropped: BTreeSet<_> = old_crds.flat_map(served_types).filter(|old| !served.contains(old)).collect();
        if !dropped.is_empty() {
            let mut paths = vec![folder.cluster.clone()];
            if let Some((cluster, state)) = live {
                paths.extend(synced_paths(cluster, state).await?);
            }
            found.outdated =
                objects_under(&files, &paths, |text| dropped.iter().any(|(version, _)| text.contains(version)))?;
            found
                .outdated
                .retain(|(_, object)| dropped.contains(&(object.api_version().to_owned(), object.kind().to_owned())));
        }
        Ok(found)
    }

    pub fn live(&self, manifest: &Object) -> Option<&Object> {
        self.survey.get(&manifest.id())?.live.as_ref()
    }

    pub fn verdict(&self, manifest: &Object) -> &Verdict {
        self.survey.get(&manifest.id()).map_or(&Verdict::Missing, |comparison| &comparison.verdict)
    }

    /// The live Kustomization of an added controller.
    pub fn added_sync(&self, controller: &str, namespace: &str) -> (Object, Option<&Object>) {
        let named = Object::named(KUSTOMIZE_API, "Kustomization", namespace, &added::kustomization_name(controller));
        let live = self.live(&named);
        (named, live)
    }

    async fn changing_crds(&self, cluster: &Cluster) -> Result<Vec<Object>> {
        let changing =
            self.manifests.iter().filter(|crd| crd.is_crd() && matches!(self.verdict(crd), Verdict::Differs { .. }));
        Ok(try_join_all(changing.map(|crd| cluster.whole_crd(crd.name()))).await?.into_iter().flatten().collect())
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
            !is_edited && self.added_sync(name, &folder.namespace).1.is_some_and(readiness::is_ready)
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

impl Desired {
    pub fn crd(&self, name: &str) -> Option<&Object> {
        self.build.objects.iter().find(|object| object.is_crd() && object.name() == name)
    }
}

async fn doomed(cluster: &Cluster, desired: &Desired) -> Result<Vec<Object>> {
    let instances = async |crd: &Object| match cluster.whole_crd(crd.name()).await? {
        Some(live) => cluster.instances(&live).await,
        None => Ok::<_, Error>(Vec::new()),
    };
    Ok(try_join_all(desired.removed.iter().filter(|object| object.is_crd()).map(instances)).await?.concat())
}

/// The paths that any Kustomization of the cluster syncs from the root source's repository and branch.
async fn synced_paths(cluster: &Cluster, state: &ClusterState) -> Result<Vec<ClusterPath>> {
    let (sources, kustomizations) = tokio::try_join!(
        cluster.list(SOURCE_API, "GitRepository", "", ""),
        cluster.list(KUSTOMIZE_API, "Kustomization", "", "")
    )?;
    let is_ours = |source: &&Object| {
        let url = source.text("/spec/url").parse().ok().zip(state.sync().url());
        url.is_some_and(|(url, ours)| ours.is_same_repository(&url))
            && source.at("/spec/ref/branch").as_str() == state.sync().branch()
    };
    let is_from_here = |kustomization: &&Object| {
        let namespace = kustomization.at("/spec/sourceRef/namespace").as_str().unwrap_or(kustomization.namespace());
        let is_named = |source: &Object| {
            (source.namespace(), source.name()) == (namespace, kustomization.text("/spec/sourceRef/name"))
        };
        kustomization.at("/spec/sourceRef/kind") == "GitRepository" && sources.iter().filter(is_ours).any(is_named)
    };
    Ok(kustomizations
        .iter()
        .filter(is_from_here)
        .filter_map(|kustomization| kustomization.text("/spec/path").parse().ok())
        .collect())
}
