//! Where a run points a cluster's source and root Kustomization, and where it found them pointing.
//!
//! Flux writes these two objects too, so their resource versions cannot tell whether another run has been there.

use crate::flux::{WrittenKustomization, WrittenSource};
use crate::manifests::sync::SyncObjects;
use crate::object::Object;

#[derive(Debug, Clone, PartialEq)]
pub struct Redirection {
    pub from: SyncObjects,
    pub to: SyncObjects,
    /// False if patches that could not be worked out may change what Flux makes of `to`.
    pub is_exact: bool,
}

impl Redirection {
    /// For a run that leaves these objects pointing where they do.
    pub fn staying(sync: SyncObjects) -> Self {
        Self { from: sync.clone(), to: sync, is_exact: true }
    }

    /// For the time before the run applies `to`. Until then, no patch can have changed objects that did not exist.
    pub fn ahead(self) -> Self {
        Self { is_exact: self.is_exact || self.from.both().next().is_none(), ..self }
    }

    /// For the time after the run has applied `to`, when going back to `from` is someone else's doing too.
    pub fn completed(self) -> Self {
        Self { from: self.to.clone(), ..self }
    }

    /// Whether a live object points neither where it was found nor where this run points it.
    pub fn is_contradicted_by(&self, live: &Object) -> bool {
        let is_alike = |known: &Object| known.id() == live.id() && point_alike(known, live);
        self.is_exact && !self.from.both().chain(self.to.both()).any(is_alike)
    }

    /// The object as it was found, if it existed.
    pub fn found(&self, object: &Object) -> Option<&Object> {
        self.from.both().find(|found| found.id() == object.id())
    }
}

/// Whether two versions of one object sync the same thing with the same Secret, however that is spelled.
fn point_alike(one: &Object, other: &Object) -> bool {
    let source = |object| {
        let WrittenSource { url, follows, login_secret, .. } = WrittenSource::of(object);
        (url, follows, login_secret)
    };
    let root = |object| {
        let spec = WrittenKustomization::of(object);
        (spec.path, spec.source_kind, spec.source_namespace, spec.source_name)
    };
    source(one) == source(other) && root(one) == root(other)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn root(source_ref: Value) -> Object {
        let metadata = json!({"name": "flux-system", "namespace": "flux-system"});
        Object::new(json!({"kind": "Kustomization", "metadata": metadata, "spec": {"sourceRef": source_ref}}))
    }

    #[test]
    fn a_reference_that_spells_out_its_defaults_is_no_contradiction() {
        let ours = root(json!({"kind": "GitRepository", "name": "fleet"}));
        let staying = Redirection::staying(SyncObjects { source: None, kustomization: Some(ours) });
        let live = |namespace| {
            root(json!({"apiVersion": "v1", "kind": "GitRepository", "name": "fleet", "namespace": namespace}))
        };
        assert!(!staying.is_contradicted_by(&live("flux-system")));
        assert!(staying.is_contradicted_by(&live("team")));
    }
}
