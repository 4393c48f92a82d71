//! What Flux has brought up in a cluster, beyond its own root.

use std::collections::{BTreeMap, BTreeSet};

use super::ClusterState;
use crate::flux::{FluxObject, FluxObjects, InventoryEntry, Kind, View};
use crate::health::LiveMetadata;
use crate::object::ObjectId;

/// The annotation on the root Kustomization that lists what a change broke, until that is ready again.
///
/// Without it, a second run would find those objects broken already, and let the change go on to the next wave.
pub const BROKEN_BY_A_CHANGE: &str = "bowline/broken";

#[derive(Debug, Clone, Default)]
pub struct LiveTree {
    pub objects: FluxObjects,
    /// What the inventories name. It is read only for a teardown.
    pub inventories: BTreeMap<ObjectId, LiveMetadata>,
}

/// What `--install-first` names and the cluster still lacks.
#[derive(Clone, Default)]
pub struct FirstInstalls {
    pub installs: Vec<crate::tree::FirstInstall>,
    /// Those of their objects that exist.
    pub existing: BTreeSet<ObjectId>,
}

/// Whether a root Kustomization has applied any source, Kustomization or HelmRelease besides itself and its source.
pub fn has_tree_below(root: &FluxObject) -> bool {
    let mut applied = root.status.inventory_entries().iter().filter_map(InventoryEntry::flux_id);
    applied.any(|id| id != root.id() && Some(id) != root.source())
}

impl ClusterState {
    pub fn root(&self) -> Option<FluxObject> {
        self.sync().kustomization.as_ref().map(FluxObject::of)
    }

    /// The root Kustomization's name, or the usual one if there is none.
    pub fn root_id(&self) -> ObjectId {
        let usual = || Kind::Kustomization.id(&self.namespace, &self.namespace);
        self.sync().kustomization.as_ref().map_or_else(usual, |root| root.id())
    }

    pub fn broken_by_a_change(&self) -> BTreeSet<ObjectId> {
        let listed = self.sync().kustomization.as_ref().and_then(|root| root.annotation(BROKEN_BY_A_CHANGE));
        let id = |name: &str| match name.split('/').collect::<Vec<_>>()[..] {
            [kind, namespace, name] => Some(Kind::named(kind)?.id(namespace, name)),
            _ => None,
        };
        listed.unwrap_or_default().split(',').filter_map(id).collect()
    }
}
