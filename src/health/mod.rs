//! What a cluster's Flux objects say as a whole: the tree that they form, what is wrong at the root, when a wait for
//! them is over, and in which order they come down.
//!
//! Nothing here sends a request or reads a clock.

mod causes;
mod graph;
pub mod phrases;
mod requests;
mod state;
mod teardown;
#[cfg(test)]
mod tests;
mod wait;
mod waited;

use std::collections::BTreeMap;

pub use causes::{FilesInGit, RootCause, decryption_remedy};
pub use state::{Outlook, State};
pub use teardown::{LiveMetadata, Teardown, WhyKept, Workload};
pub use wait::{Baseline, End, Goal, Wait};
pub use waited::Waited;

use crate::error::Error;
use crate::flux::{FluxObjects, Kind};
use crate::object::ObjectId;
use graph::Graph;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Health {
    /// The tree, depth first. Siblings come after those that they depend on.
    pub nodes: Vec<Node>,
    /// What is not ready and waits for nothing else. Failures come first.
    pub causes: Vec<RootCause>,
    /// The kinds of which nothing is known, and why.
    pub unread: BTreeMap<Kind, Error>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Node {
    pub id: ObjectId,
    /// How many objects are above it, each of which applied or made the next.
    pub depth: usize,
    pub state: State,
    pub waits_for: Vec<ObjectId>,
}

/// How many of a cluster's sources, Kustomizations and HelmReleases are in each state.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Tally {
    /// Those that are ready at their source's revision.
    pub ready: usize,
    /// Those that have failed, wait for another, or are being worked on.
    pub not_ready: usize,
    /// Those that Flux has been told to leave alone.
    pub suspended: usize,
}

impl Health {
    /// The whole cluster. `root` is the root Kustomization, whose tree comes first.
    pub fn of(objects: &FluxObjects, root: &ObjectId) -> Self {
        let graph = Graph::of(objects, root);
        graph.health(&vec![true; graph.len()])
    }

    /// Only the root Kustomization, what is below it, and their sources.
    pub fn below(objects: &FluxObjects, root: &ObjectId) -> Self {
        let graph = Graph::of(objects, root);
        graph.health(&graph.below_root())
    }

    /// The root causes that are faults, as opposed to work under way.
    pub fn failures(&self) -> impl Iterator<Item = &RootCause> {
        self.causes.iter().filter(|cause| cause.is_failure())
    }

    /// The objects that are neither ready nor suspended.
    pub fn not_ready(&self) -> impl Iterator<Item = &ObjectId> {
        self.nodes.iter().filter(|node| !matches!(node.state, State::Ready | State::Suspended)).map(|node| &node.id)
    }

    pub fn tally(&self) -> Tally {
        let (not_ready, suspended) = (self.not_ready().count(), self.suspended().count());
        Tally { ready: self.nodes.len() - not_ready - suspended, not_ready, suspended }
    }

    /// Nothing if a kind could not be read.
    pub fn known_tally(&self) -> Option<Tally> {
        self.unread.is_empty().then(|| self.tally())
    }

    pub fn suspended(&self) -> impl Iterator<Item = &ObjectId> {
        self.nodes.iter().filter(|node| node.state == State::Suspended).map(|node| &node.id)
    }
}
