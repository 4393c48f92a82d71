//! What the wanted manifests would mean for the objects in a cluster and for the user's own files.

use std::collections::{BTreeMap, BTreeSet};

use super::{Comparisons, Desired, Outlook, Verdict, ownership};
use crate::manifests::added;
use crate::manifests::sync::KUSTOMIZE_API;
use crate::object::Object;
use crate::tree::{Applied, Node, Pruned};
use crate::values::DnsLabel;

#[derive(Clone, Default)]
pub struct ClusterImpact {
    /// Flux's objects and the Deployments of added controllers, as they would be applied.
    pub manifests: Vec<Object>,
    pub added_deployments: BTreeMap<DnsLabel, Vec<Object>>,
    pub comparisons: Comparisons,
    /// The live CRDs, whole, that are about to change.
    pub changing_crds: Vec<Object>,
    /// The names of those that drop an API version which some object's `managedFields` still name.
    pub crds_with_old_owners: BTreeSet<String>,
    /// The live objects that leave Git with this commit, less those that are marked to stay.
    pub pruned: Vec<Object>,
    /// Live objects that are deleted because their CRD is.
    pub objects_of_removed_crds: Vec<Object>,
    /// The user's objects, by file, whose API version the new release drops.
    pub outdated: Vec<(String, Object)>,
    /// What a killed uninstall left suspended.
    pub left_suspended: Vec<Object>,
    /// The kinds that each added controller uses and nothing defines.
    pub missing_kinds: BTreeMap<DnsLabel, BTreeSet<String>>,
    /// Whether patches or substitutions above Flux's folder may change its objects in ways that `manifests` lacks.
    pub lacks_outer_patches: bool,
    pub outlook: Outlook,
    pub first_installs: super::FirstInstalls,
}

impl ClusterImpact {
    /// Just the manifests, with nothing known about a cluster.
    pub fn unexamined(desired: &Desired, namespace: &str) -> Self {
        let plain =
            desired.build.objects.iter().filter(|object| !object.is_encrypted() && !desired.needs_substitution(object));
        let root = desired.build.sync(namespace).kustomization;
        let root = root.as_ref().map_or(namespace, Object::name);
        let mut found = Self {
            manifests: plain.map(|object| ownership::as_applied_by(root, namespace, object)).collect(),
            ..Self::default()
        };
        for controller in &desired.build.added {
            let as_applied =
                |object| ownership::as_applied_by(&added::kustomization_name(&controller.name), namespace, object);
            found.added_deployments.insert(controller.name.clone(), controller.deployments().map(as_applied).collect());
        }
        found
    }

    /// Gives the manifests what the root Kustomization and the cluster's own kustomization do to them.
    ///
    /// It leaves them alone if any could not be worked out, or would show a Secret's value in a preview.
    pub fn add_outer_patches(&mut self, root: &Node) {
        let built = BTreeMap::from_iter(root.objects().iter().map(|applied| (applied.object.id(), applied)));
        let patched = Vec::from_iter(self.manifests.iter().filter_map(|manifest| built.get(&manifest.id())));
        let has_sync = [root.id(), root.kustomization.source()].iter().all(|id| built.contains_key(id));
        if has_sync && patched.iter().all(|applied| applied.is_exact && !applied.holds_secret) {
            let id = root.id();
            let as_applied = |applied: &&&Applied| ownership::as_applied_by(&id.name, &id.namespace, &applied.object);
            self.manifests = patched.iter().map(as_applied).collect();
            self.lacks_outer_patches = false;
        }
    }

    /// What the commit makes Flux prune besides the objects that leave Flux's own folder.
    pub fn pruned_further_down(&self) -> impl Iterator<Item = &Pruned> {
        let own = BTreeSet::from_iter(self.pruned.iter().map(Object::id));
        self.outlook.pruned_by_commit.iter().filter(move |pruned| !own.contains(&pruned.id))
    }

    pub fn live(&self, manifest: &Object) -> Option<&Object> {
        self.comparisons.get(&manifest.id())?.live.as_ref()
    }

    pub fn verdict(&self, manifest: &Object) -> &Verdict {
        self.comparisons.get(&manifest.id()).map_or(&Verdict::Missing, |comparison| &comparison.verdict)
    }

    /// The live Kustomization of an added controller.
    pub fn added_sync(&self, controller: &str, namespace: &str) -> (Object, Option<&Object>) {
        let named = Object::named(KUSTOMIZE_API, "Kustomization", namespace, &added::kustomization_name(controller));
        let live = self.live(&named);
        (named, live)
    }
}
