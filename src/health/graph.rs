//! How Flux's objects relate: which applied which, which reads from which, and what holds each one up.

use std::collections::{BTreeMap, BTreeSet};

use super::phrases::flux_objects_in_failed_check;
use super::{Health, Node, Outlook, RootCause, State};
use crate::flux::{FluxObject, FluxObjects, InventoryEntry, Kind, Readiness};
use crate::object::ObjectId;

/// The objects by number, since a wait works the graph out again after every change.
pub struct Graph<'a> {
    all: &'a FluxObjects,
    pub vertices: Vec<Vertex<'a>>,
    pub root: Option<usize>,
}

pub struct Vertex<'a> {
    pub id: &'a ObjectId,
    pub object: &'a FluxObject,
    pub state: State,
    /// What applied it or, for a HelmChart, made it.
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    /// Whether its inventory names a Flux object that does not exist.
    pub lacks_a_child: bool,
    pub source: Option<usize>,
    pub dependencies: Vec<usize>,
    /// What it waits for at this moment.
    pub blockers: Vec<usize>,
    /// Whether it waits for itself, by way of others.
    pub is_in_a_circle: bool,
}

impl<'a> Graph<'a> {
    pub fn of(all: &'a FluxObjects, root: &ObjectId) -> Self {
        let numbers: BTreeMap<&ObjectId, usize> = all.objects.keys().zip(0..).collect();
        let number = |id: ObjectId| numbers.get(&id).copied();
        let vertex = |(id, object): (&'a ObjectId, &'a FluxObject)| Vertex {
            id,
            object,
            state: State::of(object, object.source().and_then(|source| all.objects.get(&source))),
            parent: None,
            children: Vec::new(),
            lacks_a_child: false,
            source: object.source().and_then(number),
            dependencies: object.dependencies().filter_map(number).collect(),
            blockers: Vec::new(),
            is_in_a_circle: false,
        };
        let mut graph = Self { all, vertices: all.objects.iter().map(vertex).collect(), root: number(root.clone()) };
        graph.find_parents(&number);
        for at in 0..graph.len() {
            graph.find_blockers(at, &number);
        }
        graph.break_circles();
        graph
    }

    pub fn len(&self) -> usize {
        self.vertices.len()
    }

    fn find_parents(&mut self, number: &impl Fn(ObjectId) -> Option<usize>) {
        let mut listed = BTreeSet::new();
        for (at, vertex) in self.vertices.iter_mut().enumerate().filter(|(_, vertex)| !vertex.object.is_remote()) {
            for child in vertex.object.status.inventory_entries().iter().filter_map(InventoryEntry::flux_id) {
                match number(child) {
                    Some(child) => drop(listed.insert((at, child))),
                    None => vertex.lacks_a_child = true,
                }
            }
        }
        for at in 0..self.len() {
            let Vertex { object, source, .. } = self.vertices[at];
            if let (Some(_), Some(chart)) = (object.chart_repository(), source) {
                self.adopt(at, chart);
            }
            let Some(applier) = object.metadata.applier().and_then(number) else { continue };
            // An object that left Git without being pruned keeps its labels.
            let parent = self.vertices[applier].object;
            if listed.contains(&(applier, at)) || parent.status.inventory.is_none() || !parent.is_healthy() {
                self.adopt(applier, at);
            }
        }
    }

    /// The root applies itself, and a tenant's Kustomization may do the same.
    fn adopt(&mut self, parent: usize, child: usize) {
        let is_free = self.vertices[child].parent.is_none() && Some(child) != self.root;
        if is_free && !self.line_of(parent).any(|ancestor| ancestor == child) {
            self.vertices[child].parent = Some(parent);
            self.vertices[parent].children.push(child);
        }
    }

    /// The object, its parent, and so on upwards.
    pub fn line_of(&self, at: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(at), |&at| self.vertices[at].parent)
    }

    fn find_blockers(&mut self, at: usize, number: &impl Fn(ObjectId) -> Option<usize>) {
        let Vertex { object, state, ref children, .. } = self.vertices[at];
        let is_unready = |other: &usize| !self.vertices[*other].object.is_healthy() && *other != at;
        let blockers: Vec<usize> = match object.readiness() {
            _ if state == State::Waiting => self.missing_prerequisites(at).collect(),
            _ if state == State::Suspended || object.is_remote() => Vec::new(),
            Readiness::Failed { reason: "HealthCheckFailed", message } => {
                let named = flux_objects_in_failed_check(message).unwrap_or_default();
                named.into_iter().filter_map(number).filter(is_unready).collect()
            }
            _ if !object.is_checking_health() => Vec::new(),
            _ if object.spec.wait => children.iter().copied().filter(is_unready).collect(),
            _ => {
                let checks = object.spec.health_checks.iter().filter(|check| Kind::named(&check.kind).is_some());
                let checked = checks.filter_map(|check| number(check.id(object.kind, &object.metadata.namespace)));
                checked.filter(is_unready).collect()
            }
        };
        let is_absent = |id: ObjectId| {
            Kind::of(&id).is_some_and(|kind| !self.all.unread.contains_key(&kind)) && number(id).is_none()
        };
        let names_what_is_absent = object.source().into_iter().chain(object.dependencies()).any(is_absent);
        let vertex = &mut self.vertices[at];
        if !blockers.is_empty() {
            (vertex.state, vertex.blockers) = (State::Waiting, blockers);
        } else if state == State::Waiting && names_what_is_absent {
            vertex.state = State::Failed(Outlook::Lacking);
        }
    }

    /// The source and the dependencies for which its controller would put a reconcile off right now.
    pub fn missing_prerequisites(&self, at: usize) -> impl Iterator<Item = usize> {
        let vertex = &self.vertices[at];
        let offers_nothing = |source: &usize| {
            let source = self.vertices[*source].object;
            let needs_it_ready = vertex.object.kind == Kind::HelmRelease;
            !source.is_ready() && (needs_it_ready || source.revision().is_empty())
        };
        let is_unmet = |dependency: &usize| {
            let dependency = &self.vertices[*dependency];
            let shared = vertex.source.filter(|source| dependency.source == Some(*source));
            let is_behind = |source: usize| !dependency.object.is_current_with(self.vertices[source].object);
            !dependency.object.is_ready()
                || (vertex.object.kind == Kind::Kustomization && shared.is_some_and(is_behind))
        };
        vertex.source.into_iter().filter(offers_nothing).chain(vertex.dependencies.iter().copied().filter(is_unmet))
    }

    /// Makes one object of each circle its root cause: one that waits by `dependsOn`, since that is what to change.
    fn break_circles(&mut self) {
        for at in 0..self.len() {
            let vertex = &self.vertices[at];
            let unmet = vertex.blockers.iter().copied().filter(|blocker| vertex.dependencies.contains(blocker));
            if self.reachable(unmet, |vertex| vertex.blockers.iter().copied())[at] {
                let vertex = &mut self.vertices[at];
                (vertex.state, vertex.blockers, vertex.is_in_a_circle) =
                    (State::Failed(Outlook::Lacking), Vec::new(), true);
            }
        }
    }

    /// Marks `starts` and all that `next` leads to from there.
    fn reachable<'s, Next: Iterator<Item = usize>>(
        &'s self,
        starts: impl IntoIterator<Item = usize>,
        next: impl Fn(&'s Vertex<'a>) -> Next,
    ) -> Vec<bool> {
        let (mut is_reached, mut open) = (vec![false; self.len()], Vec::from_iter(starts));
        while let Some(at) = open.pop() {
            if !std::mem::replace(&mut is_reached[at], true) {
                open.extend(next(&self.vertices[at]));
            }
        }
        is_reached
    }

    /// Marks the root, what is below it, and their sources.
    pub fn below_root(&self) -> Vec<bool> {
        self.reachable(self.root, |vertex| vertex.children.iter().copied().chain(vertex.source))
    }

    /// What this object waits for in the end. That is the object itself if it waits for no other.
    pub fn root_causes_of(&self, at: usize) -> Vec<usize> {
        if self.vertices[at].blockers.is_empty() {
            return vec![at];
        }
        let is_reached = self.reachable([at], |vertex| vertex.blockers.iter().copied());
        (0..self.len()).filter(|&other| is_reached[other] && self.vertices[other].blockers.is_empty()).collect()
    }

    /// The marked objects as a tree, and what they wait for in the end, marked or not.
    pub fn health(&self, is_shown: &[bool]) -> Health {
        let mut waiting_behind = BTreeMap::<usize, usize>::new();
        let is_unready = |at: &usize| !matches!(self.vertices[*at].state, State::Ready | State::Suspended);
        for at in (0..self.len()).filter(|&at| is_shown[at]).filter(is_unready) {
            for cause in self.root_causes_of(at) {
                *waiting_behind.entry(cause).or_default() += usize::from(cause != at);
            }
        }
        let causes = waiting_behind.into_iter().map(|(at, waiting)| RootCause::of(self, at, waiting));
        let mut causes: Vec<RootCause> = causes.collect();
        causes.sort_by_key(|cause| (!cause.is_failure(), std::cmp::Reverse(cause.waiting)));
        Health { nodes: self.nodes(is_shown), causes, unread: self.all.unread.clone() }
    }

    fn nodes(&self, is_shown: &[bool]) -> Vec<Node> {
        let ranks = self.ranks();
        let last_first = |siblings: &mut dyn Iterator<Item = usize>, depth: usize| {
            let mut siblings: Vec<usize> = siblings.filter(|&at| is_shown[at]).collect();
            siblings.sort_by_key(|&at| (Some(at) != self.root, self.vertices[at].object.kind, ranks[at]));
            siblings.into_iter().rev().map(move |at| (at, depth))
        };
        let is_top = |at: &usize| self.vertices[*at].parent.is_none_or(|parent| !is_shown[parent]);
        let (mut open, mut nodes) = (Vec::from_iter(last_first(&mut (0..self.len()).filter(is_top), 0)), Vec::new());
        while let Some((at, depth)) = open.pop() {
            let vertex = &self.vertices[at];
            let waits_for = vertex.blockers.iter().map(|&blocker| self.vertices[blocker].id.clone()).collect();
            nodes.push(Node { id: vertex.id.clone(), depth, state: vertex.state, waits_for });
            open.extend(last_first(&mut vertex.children.iter().copied(), depth + 1));
        }
        nodes
    }

    /// How many objects each depends on, directly or not. That is always more than any of those does.
    fn ranks(&self) -> Vec<usize> {
        let rank = |at: usize| {
            let is_needed = self.reachable([at], |vertex| vertex.dependencies.iter().copied());
            is_needed.into_iter().filter(|is_needed| *is_needed).count()
        };
        (0..self.len()).map(rank).collect()
    }
}
