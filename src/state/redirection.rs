//! Where a run points a cluster's source and root Kustomization, and where it found them pointing.
//!
//! Flux writes these two objects too, so their resource versions cannot tell whether another run has been there.

use crate::manifests::sync::SyncObjects;
use crate::object::Object;

/// The fields of either object that say what the cluster syncs, and with which Secret.
const DESTINATION: [&str; 5] = ["url", "ref", "secretRef", "path", "sourceRef"];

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

    /// For the time after the run has applied `to`, when going back to `from` is someone else's doing too.
    pub fn completed(self) -> Self {
        Self { from: self.to.clone(), ..self }
    }

    /// Whether a live object points neither where it was found nor where this run points it.
    pub fn is_contradicted_by(&self, live: &Object) -> bool {
        let is_alike = |known: &Object| {
            known.id() == live.id() && DESTINATION.iter().all(|field| known.spec()[field] == live.spec()[field])
        };
        self.is_exact && !self.from.both().chain(self.to.both()).any(is_alike)
    }

    /// The object as it was found, if it existed.
    pub fn found(&self, object: &Object) -> Option<&Object> {
        self.from.both().find(|found| found.id() == object.id())
    }
}
