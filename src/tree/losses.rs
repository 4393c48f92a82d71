//! What Flux deletes once it applies a tree: the live inventories, less the tree.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::{Applied, Live, Lookup, Node, Outcome, Tree, glob};
use crate::flux::{Kind, Kustomization, View};
use crate::object::{Object, ObjectId};

/// The length of the hash at the end of a generated name.
const HASH_LENGTH: usize = 10;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Losses {
    /// The grave ones come first.
    pub pruned: Vec<Pruned>,
    /// A line for each place where more may be deleted.
    pub unchecked: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pruned {
    pub id: ObjectId,
    pub api_version: String,
    /// The Kustomization that deletes it.
    pub owner: ObjectId,
    /// Another Kustomization that applies it from now on. The object survives only if that one is first.
    pub heir: Option<ObjectId>,
}

impl Pruned {
    /// What goes with it, if that is more than the object.
    pub fn consequence(&self) -> Option<&'static str> {
        Some(match (&*self.id.group, &*self.id.kind) {
            ("", "Namespace") => "with everything in it",
            ("", "PersistentVolumeClaim" | "PersistentVolume") => "and perhaps the data on it",
            ("apiextensions.k8s.io", "CustomResourceDefinition") => "with every object of its kind",
            _ if Kind::of(&self.id) == Some(Kind::HelmRelease) => "with everything that its chart installed",
            _ => return None,
        })
    }
}

impl fmt::Display for Pruned {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.id)?;
        if let Some(consequence) = self.consequence() {
            write!(formatter, ", {consequence}")?;
        }
        match &self.heir {
            Some(heir) => write!(formatter, ", unless `{}/{}` takes it over first", heir.namespace, heir.name),
            None => Ok(()),
        }
    }
}

impl Tree {
    /// `is_kept` tells whether a live object's own marks keep the running controller from deleting it.
    pub fn losses(&self, live: &Live, is_kept: &dyn Fn(&Object) -> bool) -> Losses {
        let mut search = Search { tree: self, live, is_kept, pruned: BTreeMap::new(), unchecked: Vec::new() };
        let mut seen = BTreeSet::new();
        for node in self.nodes.iter().filter(|node| seen.insert(node.id())) {
            match live.flux_object(&node.id()) {
                Lookup::Found(running) => search.compare(node, running),
                Lookup::Absent => {}
                Lookup::Unknown => {
                    search.unchecked.push("the cluster's Kustomizations cannot be read".into());
                    break;
                }
            }
        }
        let mut pruned: Vec<Pruned> = search.pruned.into_values().collect();
        pruned.sort_by_key(|pruned| pruned.consequence().is_none());
        Losses { pruned, unchecked: search.unchecked }
    }
}

struct Search<'a> {
    tree: &'a Tree,
    live: &'a Live,
    is_kept: &'a dyn Fn(&Object) -> bool,
    pruned: BTreeMap<ObjectId, Pruned>,
    unchecked: Vec<String>,
}

impl Search<'_> {
    /// Finds what a Kustomization that stays no longer applies.
    fn compare(&mut self, node: &Node, running: &Object) {
        let (wanted, running) = (&node.kustomization, Kustomization::of(running));
        if !wanted.spec.prune || inventory(&running).next().is_none() {
            return;
        }
        let built = match &*node.outcome {
            Outcome::Built(built) => built,
            Outcome::OtherSource if wanted.source() == running.source() && wanted.spec.path == running.spec.path => {
                return;
            }
            Outcome::OtherSource => {
                return self.unchecked.push(format!("{node} moves to a folder of another repository"));
            }
            Outcome::Unchecked(reason) => return self.unchecked.push(format!("{node}: {reason}")),
            Outcome::Failed(_) => {
                return self.unchecked.push(format!("{node} does not build, and prunes once it does"));
            }
        };
        let ids = BTreeSet::from_iter(built.objects.iter().flat_map(|applied| names_of(&applied.object)));
        let vague = Vec::from_iter(built.objects.iter().filter(|applied| applied.has_vague_name()));
        let (open, gone): (Vec<_>, Vec<_>) = inventory(&running)
            .filter(|(id, _)| !ids.contains(id))
            .partition(|(id, _)| vague.iter().any(|applied| applied.may_be(id)));
        for (id, _) in open {
            self.unchecked.push(format!("{node} keeps {id} only if a name that cannot be worked out here is the same"));
        }
        // A suspension by hand outlasts the next apply. One by Bowline ends with the run.
        let is_suspended = wanted.spec.suspend || running.spec.suspend && running.metadata.annotations.held.is_none();
        let gone_ids = || super::abridged(gone.iter().map(|(id, _)| id));
        if gone.is_empty() {
        } else if is_suspended {
            self.unchecked.push(format!("{node} is suspended; once it is resumed, it prunes {}", gone_ids()));
        } else if node.is_remote() {
            self.unchecked.push(format!("{node} prunes {} in another cluster", gone_ids()));
        } else {
            gone.into_iter().for_each(|(id, api_version)| self.delete(id, api_version, &node.id()));
        }
    }

    fn delete(&mut self, id: ObjectId, api_version: String, owner: &ObjectId) {
        let is_flux = Kind::of(&id) == Some(Kind::Kustomization);
        let found = if is_flux { self.live.flux_object(&id) } else { self.live.metadata(&id, &api_version) };
        let is_spared = match found {
            Lookup::Found(object) => {
                let label = |name: &str| object.label(&format!("kustomize.toolkit.fluxcd.io/{name}"));
                label("name") != Some(&owner.name)
                    || label("namespace") != Some(&owner.namespace)
                    || (self.is_kept)(object)
            }
            Lookup::Absent => true,
            Lookup::Unknown => false,
        };
        if is_spared || self.pruned.contains_key(&id) {
            return;
        }
        let heir = self.tree.objects.get(&id).map(|(position, _)| self.tree.nodes[*position].id());
        self.pruned.insert(id.clone(), Pruned { id: id.clone(), api_version, owner: owner.clone(), heir });
        if is_flux {
            found.found().into_iter().for_each(|object| self.finalize(object));
        } else if id.group.is_empty() && id.kind == "Namespace" {
            let all = self.live.list(Kind::Kustomization.group(), Kind::Kustomization.name());
            all.filter(|object| object.namespace() == id.name).for_each(|object| self.finalize(object));
        }
    }

    /// Follows a Kustomization that is deleted itself.
    fn finalize(&mut self, object: &Object) {
        let leaving = Kustomization::of(object);
        if !leaving.prunes_when_deleted() {
            return;
        }
        if leaving.spec.kube_config.is_some() {
            return self.unchecked.push(format!("{} deletes what it applied to another cluster", leaving.id()));
        }
        inventory(&leaving).for_each(|(id, api_version)| self.delete(id, api_version, &leaving.id()));
    }
}

fn inventory(kustomization: &Kustomization) -> impl Iterator<Item = (ObjectId, String)> {
    kustomization.status.inventory_entries().iter().filter_map(|entry| Some((entry.id()?, entry.api_version())))
}

/// Kustomize gives a namespace to every kind that it does not know, and the API server drops it from those that have none.
fn names_of(object: &Object) -> [ObjectId; 2] {
    [object.id(), ObjectId { namespace: String::new(), ..object.id() }]
}

impl Applied {
    fn has_vague_name(&self) -> bool {
        self.has_unknown_hash
            || !self.is_exact && [self.object.name(), self.object.namespace()].iter().any(|text| text.contains("${"))
    }

    fn may_be(&self, id: &ObjectId) -> bool {
        let pattern = |text: &str| match (text.find("${"), text.rfind('}')) {
            (Some(start), Some(end)) if start < end => format!("{}*{}", &text[..start], &text[end + 1..]),
            _ => text.to_owned(),
        };
        let mut name = pattern(self.object.name());
        if self.has_unknown_hash {
            name.replace_range(name.len().saturating_sub(HASH_LENGTH).., "*");
        }
        (self.object.group(), self.object.kind()) == (&id.group, &id.kind)
            && glob::matches(&name, &id.name)
            && (id.namespace.is_empty() || glob::matches(&pattern(self.object.namespace()), &id.namespace))
    }
}
