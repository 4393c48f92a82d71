//! What a cluster's Flux objects say as a whole: the tree that they form, what is wrong at the root, when a wait for
//! them is over, and in which order they come down.
//!
//! Nothing here sends a request or reads a clock.

mod causes;
mod graph;
pub mod phrases;
mod state;
mod teardown;
#[cfg(test)]
mod tests;
mod wait;

use std::collections::BTreeMap;

pub use causes::{FilesInGit, RootCause, decryption_remedy};
pub use state::{Outlook, State};
pub use teardown::{Kept, LiveMetadata, Teardown, WhyKept, Workload};
pub use wait::{Baseline, End, Goal, Wait, Waited};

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

    /// How many objects are neither ready nor suspended.
    pub fn not_ready(&self) -> usize {
        self.nodes.iter().filter(|node| !matches!(node.state, State::Ready | State::Suspended)).count()
    }

    pub fn suspended(&self) -> impl Iterator<Item = &ObjectId> {
        self.nodes.iter().filter(|node| node.state == State::Suspended).map(|node| &node.id)
    }
}
