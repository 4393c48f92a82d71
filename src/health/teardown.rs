//! What taking a cluster's workloads down deletes, in which order, and what stays.
//!
//! Kustomizations and sources are not deleted here. They hold the inventories from which an interrupted teardown goes
//! on, and they leave with Flux itself.

use std::collections::{BTreeMap, BTreeSet};

use super::graph::{Graph, Vertex};
use crate::flux::{FluxObject, FluxObjects, Kind, Metadata};
use crate::object::{Object, ObjectId};

/// The API groups that Kubernetes has without a `k8s.io` suffix.
const OLD_BUILT_IN_GROUPS: [&str; 5] = ["", "apps", "autoscaling", "batch", "policy"];

/// An object that an inventory names, as it is in the cluster.
#[derive(Debug, Clone, PartialEq)]
pub struct LiveMetadata {
    pub api_version: String,
    /// The name of the CRD that its kind would have.
    pub definition: String,
    pub metadata: Metadata,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Workload {
    pub id: ObjectId,
    pub api_version: String,
    /// An object that was made again under the same name is not the one that the user agreed to delete.
    pub uid: String,
    /// Whether it is a suspended HelmRelease, whose chart helm-controller would leave in place.
    pub must_resume: bool,
}

impl Workload {
    pub fn reference(&self) -> Object {
        Object::named(&self.api_version, &self.id.kind, &self.id.namespace, &self.id.name)
    }

    /// Whether this is that object's namespace, or a CRD of its API group.
    pub fn would_take_along(&self, object: &ObjectId) -> bool {
        match &*self.id.kind {
            "Namespace" => self.id.name == object.namespace,
            "CustomResourceDefinition" => self.id.name.split_once('.').is_some_and(|(_, group)| group == object.group),
            _ => false,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Kept {
    pub id: ObjectId,
    pub why: WhyKept,
}

#[derive(Debug, Clone, PartialEq)]
pub enum WhyKept {
    MarkedAgainstPruning,
    /// This Kustomization or HelmRelease would not delete it, or stays itself.
    LeftBy(ObjectId),
    /// It is this object's namespace or CRD, or the release that holds one of those.
    NeededBy(ObjectId),
    NeededByFlux,
    /// It is the namespace of this release, whose objects are not known.
    MayHoldKeptObjects(ObjectId),
    NotFromGit,
    AppliesToAnotherCluster,
}

impl std::fmt::Display for WhyKept {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::MarkedAgainstPruning => write!(formatter, "it is marked against pruning"),
            Self::LeftBy(owner) => write!(formatter, "{owner} does not prune it"),
            Self::NeededBy(user) => write!(formatter, "{user} stays and needs it"),
            Self::NeededByFlux => write!(formatter, "Flux needs it in order to run"),
            Self::MayHoldKeptObjects(release) => {
                write!(formatter, "{release} has no inventory, and Helm may keep some of its objects there")
            }
            Self::NotFromGit => write!(formatter, "it is not from this Flux's Git"),
            Self::AppliesToAnotherCluster => write!(formatter, "it applies to another cluster"),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Teardown {
    /// The Kustomizations to suspend first, so that they put nothing back. The root comes first, since its
    /// annotation tells a later bootstrap to look for the others.
    pub suspend: Vec<Object>,
    /// Each stage is gone, finalizers and all, before the next begins.
    pub stages: Vec<Vec<Workload>>,
    pub kept: Vec<Kept>,
}

/// The order among objects of which no Kustomization or HelmRelease depends on another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    /// Custom resources and load balancers, while whatever cleans up after them still runs.
    NeedsController,
    Releases,
    Rest,
    /// `Rights` and `Containers` go last whatever `dependsOn` says, since anything may use them.
    Rights,
    Containers,
}

/// An object, and the number of the Kustomization or HelmRelease that applied it.
struct Applied<'a> {
    live: &'a LiveMetadata,
    owner: usize,
}

impl Teardown {
    /// `live` has what the inventories name. `own` is what Bowline installs with Flux, which is neither deleted nor
    /// listed. `spared` are Kustomizations and HelmReleases that stay, with all that they installed.
    pub fn plan(
        all: &FluxObjects,
        root: &ObjectId,
        live: &BTreeMap<ObjectId, LiveMetadata>,
        own: &BTreeSet<ObjectId>,
        spared: &BTreeMap<ObjectId, WhyKept>,
    ) -> Self {
        let graph = Graph::of(all, root);
        let is_fluxes = |id: &ObjectId, metadata: &Metadata| {
            let is_its_namespace = id.kind == "Namespace" && id.name == root.namespace;
            own.contains(id) || is_its_namespace || metadata.labels.part_of.as_deref() == Some("flux")
        };
        let mut applied = BTreeMap::new();
        for (owner, vertex) in graph.vertices.iter().enumerate().filter(|(_, vertex)| !vertex.object.is_remote()) {
            let named =
                vertex.object.status.inventory_entries().iter().filter_map(|entry| live.get_key_value(&entry.id()?));
            for (id, live) in named.filter(|(id, live)| Kind::of(id).is_none() && !is_fluxes(id, &live.metadata)) {
                // An object that has moved to another Kustomization stays in the old inventory for a while.
                if live.metadata.applier().as_ref() == Some(vertex.id) {
                    applied.insert(id, Applied { live, owner });
                }
            }
        }
        let kept = what_stays(&graph, &applied, spared);
        let (starts, ends) = levels(&graph);
        let mut stages = BTreeMap::<(usize, Phase), Vec<Workload>>::new();
        for (id, Applied { live, owner }) in applied.iter().filter(|(id, _)| !kept.contains_key(**id)) {
            let stage = match phase_of(id, &live.metadata) {
                Phase::NeedsController => (starts[*owner], Phase::NeedsController),
                Phase::Rest => (ends[*owner], Phase::Rest),
                last => (usize::MAX, last),
            };
            let (api_version, uid) = (live.api_version.clone(), live.metadata.uid.clone());
            stages.entry(stage).or_default().push(Workload { id: (*id).clone(), api_version, uid, must_resume: false });
        }
        for (at, vertex) in graph.vertices.iter().enumerate() {
            let FluxObject { kind, api_version, metadata, spec, .. } = vertex.object;
            if *kind == Kind::HelmRelease && !kept.contains_key(vertex.id) {
                let (id, api_version, uid) = (vertex.id.clone(), api_version.clone(), metadata.uid.clone());
                let release = Workload { id, api_version, uid, must_resume: spec.suspend };
                stages.entry((ends[at], Phase::Releases)).or_default().push(release);
            }
        }
        let is_active = |object: &&FluxObject| object.kind == Kind::Kustomization && !object.spec.suspend;
        let suspend = all.objects.values().filter(is_active).filter(|object| !spared.contains_key(&object.id()));
        let (first, others): (Vec<_>, Vec<_>) = suspend.partition(|object| object.id() == *root);
        Self {
            suspend: first.into_iter().chain(others).map(FluxObject::reference).collect(),
            stages: stages.into_values().collect(),
            kept: kept.into_iter().map(|(id, why)| Kept { id, why }).collect(),
        }
    }

    /// Everything that is deleted, in order.
    pub fn workloads(&self) -> impl Iterator<Item = &Workload> {
        self.stages.iter().flatten()
    }
}

fn what_stays(
    graph: &Graph<'_>,
    applied: &BTreeMap<&ObjectId, Applied<'_>>,
    spared: &BTreeMap<ObjectId, WhyKept>,
) -> BTreeMap<ObjectId, WhyKept> {
    let mut kept = BTreeMap::new();
    for vertex in graph.vertices.iter().filter(|vertex| !vertex.object.kind.is_source()) {
        let why = match vertex.object {
            _ if spared.contains_key(vertex.id) => spared[vertex.id].clone(),
            object if object.is_remote() => WhyKept::AppliesToAnotherCluster,
            object if object.metadata.is_marked_against_pruning() => WhyKept::MarkedAgainstPruning,
            _ => continue,
        };
        kept.insert(vertex.id.clone(), why);
    }
    // Before Flux 2.8, nothing tells whether a chart has marked a volume to be kept.
    let unlisted = graph.vertices.iter().filter(|vertex| vertex.object.is_release_without_inventory());
    for Vertex { id: release, object, .. } in unlisted {
        let name = Some(&object.spec.target_namespace).filter(|name| !name.is_empty()).unwrap_or(&release.namespace);
        if let Some(namespace) = applied.keys().find(|id| id.kind == "Namespace" && id.name == *name) {
            kept.insert((*namespace).clone(), WhyKept::MayHoldKeptObjects((*release).clone()));
        }
    }
    // What stays keeps its namespace, its CRD and the release that holds those, and that release keeps its objects.
    loop {
        let count = kept.len();
        let keeper_above = |kept: &BTreeMap<ObjectId, WhyKept>, owner: usize| {
            let mut owners = graph.line_of(owner).map(|at| &graph.vertices[at]);
            let keeper = owners.find(|vertex| kept.contains_key(vertex.id) || !vertex.object.deletes_its_objects())?;
            Some(WhyKept::LeftBy(keeper.id.clone()))
        };
        let mut containers = BTreeMap::new();
        for vertex in graph.vertices.iter().filter(|vertex| !vertex.object.kind.is_source()) {
            if let Some(why) = vertex.parent.and_then(|parent| keeper_above(&kept, parent)) {
                kept.entry(vertex.id.clone()).or_insert(why);
            }
            if kept.contains_key(vertex.id) {
                let spec = &vertex.object.spec;
                let namespaces = [&vertex.id.namespace, &spec.target_namespace, &spec.storage_namespace];
                containers.extend(namespaces.map(|name| (("Namespace", &**name), vertex.id)));
            }
        }
        for (id, Applied { live, owner }) in applied {
            let is_marked = match graph.vertices[*owner].object.kind {
                Kind::HelmRelease => live.metadata.is_kept_by_helm(),
                _ => live.metadata.is_marked_against_pruning(),
            };
            if let Some(why) = if is_marked { Some(WhyKept::MarkedAgainstPruning) } else { keeper_above(&kept, *owner) }
            {
                kept.entry((*id).clone()).or_insert(why);
            }
            if kept.contains_key(id) {
                containers.insert(("Namespace", &id.namespace), id);
                containers.insert(("CustomResourceDefinition", &live.definition), id);
            }
        }
        for (id, Applied { owner, .. }) in applied {
            let Some(user) = containers.get(&(&*id.kind, &*id.name)) else { continue };
            let owner = &graph.vertices[*owner];
            if !kept.contains_key(id) && owner.object.kind == Kind::HelmRelease {
                kept.entry(owner.id.clone()).or_insert(WhyKept::NeededBy((*user).clone()));
            }
            kept.entry((*id).clone()).or_insert(WhyKept::NeededBy((*user).clone()));
        }
        if kept.len() == count {
            // A Kustomization is no workload: its objects stay, but it leaves with Flux.
            kept.retain(|id, why| {
                Kind::of(id) != Some(Kind::Kustomization) || *why == WhyKept::AppliesToAnotherCluster
            });
            return kept;
        }
    }
}

/// The first and the last level at which each object's tree comes down. It starts after all that depends on it.
fn levels(graph: &Graph<'_>) -> (Vec<usize>, Vec<usize>) {
    let (mut starts, mut ends) = (vec![0; graph.len()], vec![0; graph.len()]);
    // Dependencies that form a circle would raise the levels for ever.
    for _ in 0..2 * graph.len() {
        let before = (starts.clone(), ends.clone());
        for (at, vertex) in graph.vertices.iter().enumerate() {
            starts[at] = starts[at].max(vertex.parent.map_or(0, |parent| starts[parent]));
            ends[at] = vertex.children.iter().map(|&child| ends[child]).fold(starts[at], usize::max);
            for &dependency in &vertex.dependencies {
                if !graph.line_of(at).any(|above| above == dependency) {
                    starts[dependency] = starts[dependency].max(ends[at] + 1);
                }
            }
        }
        if (&starts, &ends) == (&before.0, &before.1) {
            break;
        }
    }
    (starts, ends)
}

fn phase_of(id: &ObjectId, metadata: &Metadata) -> Phase {
    let is_built_in = OLD_BUILT_IN_GROUPS.contains(&&*id.group)
        || (id.group.ends_with(".k8s.io")
            && !["gateway.", "snapshot."].iter().any(|start| id.group.starts_with(start)));
    match &*id.kind {
        _ if !is_built_in => Phase::NeedsController,
        "Namespace" | "CustomResourceDefinition" => Phase::Containers,
        "ServiceAccount" | "Role" | "RoleBinding" | "ClusterRole" | "ClusterRoleBinding" => Phase::Rights,
        "Service" | "Ingress" if !metadata.finalizers.is_empty() => Phase::NeedsController,
        _ => Phase::Rest,
    }
}
