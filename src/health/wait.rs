//! The decisions of a wait for many objects: which have been ready, which to ask to reconcile, and when to give up.
//!
//! The objects need not be ready in the same instant. Each counts from the moment at which it is ready after
//! everything that it comes from: the Kustomization that applies it, and its source.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::graph::{Graph, Vertex};
use super::requests::{Requests, Why};
use super::{Health, Outlook, State};
use crate::flux::{FluxObject, FluxObjects, Kind};
use crate::object::ObjectId;
use crate::values::{RepositoryUrl, revision};

#[derive(Debug, Clone, PartialEq)]
pub enum Goal {
    /// Everything below the root has been ready. What reads one of these ConfigMaps or Secrets has reconciled anew.
    AllReady { changed_inputs: BTreeSet<ObjectId> },
    /// Everything that was ready before a change has reconciled anew, and is ready again.
    NoRegression(Baseline),
}

/// Which objects were ready before a change.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Baseline {
    ready: BTreeSet<ObjectId>,
    not_ready: BTreeSet<ObjectId>,
}

impl Baseline {
    pub fn ready(&self) -> &BTreeSet<ObjectId> {
        &self.ready
    }

    /// `broken` were ready before an earlier change. Unless this run has a change of its own, only they are awaited.
    pub fn of(all: &FluxObjects, has_change: bool, broken: BTreeSet<ObjectId>) -> Self {
        let others = all.objects.keys().filter(|id| !broken.contains(id)).cloned();
        let (ready, not_ready): (BTreeSet<_>, _) = others.partition(|id| all.objects[id].is_healthy());
        Self { ready: if has_change { &ready | &broken } else { broken }, not_ready }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    Ready,
    /// Waiting cannot mend a failure.
    Failed,
    TimedOut,
}

/// What to do after a look at the objects.
#[derive(Debug)]
pub struct Step {
    /// The awaited objects. Those that have been ready show as ready.
    pub health: Health,
    pub end: Option<End>,
    /// The objects to ask to reconcile, with the token that the look was given.
    pub ask: Vec<ObjectId>,
    /// When to look again, even if nothing changes.
    pub wake_at: Option<Duration>,
}

pub struct Wait {
    root: ObjectId,
    goal: Goal,
    /// The generation at which each object has been ready.
    has_been_ready: BTreeMap<ObjectId, i64>,
    requests: BTreeMap<ObjectId, Requests>,
    /// The other sources for the root's branch that have fetched another commit than the root's source.
    lagging: BTreeSet<ObjectId>,
}

/// What a root cause means for the wait. Among several, the later variant decides.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Prospect {
    /// It is held back by another, or will go on by itself.
    Idle,
    /// Only what another object brings can help it.
    Stuck,
    UnderWay,
    Hopeless,
}

impl Prospect {
    fn of(vertex: &Vertex<'_>, is_its_turn: bool, why: Option<Why>, requests: &Requests) -> Self {
        match why {
            _ if vertex.state == State::Suspended => Self::Stuck,
            Some(why @ Why::Failed(Outlook::Final)) if requests.has_answered(why) => Self::Hopeless,
            // Two objects that are each tried again and again must not keep each other's hope up.
            _ if requests.is_exhausted() && requests.is_open() => Self::Idle,
            Some(Why::Failed(Outlook::Lacking)) if requests.is_exhausted() => Self::Stuck,
            None if (!is_its_turn || vertex.state == State::Ready) && !vertex.object.is_reconciling() => Self::Idle,
            _ => Self::UnderWay,
        }
    }
}

impl Wait {
    pub fn new(root: ObjectId, goal: Goal) -> Self {
        Self { root, goal, has_been_ready: BTreeMap::new(), requests: BTreeMap::new(), lagging: BTreeSet::new() }
    }

    /// `now` counts from any fixed moment. `token` has to differ from that of every earlier look.
    pub fn look(&mut self, objects: &FluxObjects, now: Duration, token: &str) -> Step {
        let mut graph = Graph::of(objects, &self.root);
        self.lagging = lagging_sources(&graph);
        for (id, requests) in &mut self.requests {
            objects.objects.get(id).into_iter().for_each(|object| requests.notice_answer(object));
        }
        let is_awaited = self.awaited(&graph);
        let is_settled = self.settle(&graph, &is_awaited);
        let unsettled = (0..graph.len()).filter(|&at| !is_settled[at]);
        let causes: BTreeSet<usize> = unsettled.flat_map(|at| graph.root_causes_of(at)).collect();
        let (mut ask, mut wake_at, mut prospects) = (Vec::new(), None, BTreeSet::new());
        for (at, vertex) in graph.vertices.iter().enumerate() {
            let is_its_turn = is_its_turn(&graph, at, &is_settled);
            let why = if causes.contains(&at) { self.why_ask(&graph, at, is_its_turn, &is_settled) } else { None };
            let requests = self.requests.entry(vertex.id.clone()).or_default();
            if causes.contains(&at) {
                prospects.insert(Prospect::of(vertex, is_its_turn, why, requests));
            }
            if requests.schedule(why, now, token) {
                ask.push(vertex.id.clone());
            }
            wake_at = requests.due_at.into_iter().chain(wake_at).min();
        }
        let end = match prospects.last() {
            None => Some(End::Ready),
            Some(Prospect::Hopeless | Prospect::Stuck) => Some(End::Failed),
            Some(Prospect::UnderWay | Prospect::Idle) => None,
        };
        for (at, vertex) in graph.vertices.iter_mut().enumerate().filter(|(at, _)| is_awaited[*at]) {
            match vertex.state {
                State::Suspended => {}
                _ if is_settled[at] => (vertex.state, vertex.blockers) = (State::Ready, Vec::new()),
                State::Ready => vertex.state = State::Working,
                _ => {}
            }
        }
        Step { health: graph.health(&is_awaited), end, ask, wake_at }
    }

    fn awaited(&self, graph: &Graph<'_>) -> Vec<bool> {
        let Goal::NoRegression(before) = &self.goal else { return graph.below_root() };
        let is_old_fault = |at: usize| {
            let Vertex { id, state, .. } = graph.vertices[at];
            state == State::Suspended || (before.not_ready.contains(id) && state != State::Ready)
        };
        let is_awaited = |(at, vertex): (usize, &Vertex<'_>)| {
            let is_leaving = vertex.object.metadata.deletion_timestamp.is_some();
            before.ready.contains(vertex.id) && !is_leaving && !graph.root_causes_of(at).into_iter().all(is_old_fault)
        };
        graph.vertices.iter().enumerate().map(is_awaited).collect()
    }

    /// Marks the objects that need no more waiting for.
    fn settle(&mut self, graph: &Graph<'_>, is_awaited: &[bool]) -> Vec<bool> {
        let is_exempt = |(at, vertex): (usize, &Vertex<'_>)| !is_awaited[at] || vertex.state == State::Suspended;
        let mut is_settled: Vec<bool> = graph.vertices.iter().enumerate().map(is_exempt).collect();
        let mut ready_now = BTreeMap::new();
        loop {
            let count = ready_now.len();
            for (at, vertex) in graph.vertices.iter().enumerate() {
                let generation = vertex.object.metadata.generation;
                let has_been_ready = self.has_been_ready.get(vertex.id) == Some(&generation);
                if !is_settled[at] && (has_been_ready || self.is_done(vertex)) && is_its_turn(graph, at, &is_settled) {
                    is_settled[at] = true;
                    ready_now.insert(vertex.id.clone(), generation);
                }
            }
            if ready_now.len() == count {
                break;
            }
        }
        // What has just come up may be what a failed object lacked.
        if ready_now.keys().any(|id| !self.has_been_ready.contains_key(id)) {
            self.requests.values_mut().for_each(Requests::renew);
        }
        self.has_been_ready = ready_now;
        is_settled
    }

    fn is_done(&self, vertex: &Vertex<'_>) -> bool {
        let requests = self.requests.get(vertex.id);
        // If a new reconcile changes nothing, the revision is only spelled otherwise, or the child is one to ignore.
        let has_confirmed = requests.is_some_and(|requests| requests.has_answered(Why::Behind));
        let is_current = vertex.state == State::Ready || (has_confirmed && vertex.object.kind != Kind::Kustomization);
        vertex.object.is_ready() && is_current && (has_confirmed || !vertex.lacks_a_child) && !self.is_outdated(vertex)
    }

    fn is_outdated(&self, vertex: &Vertex<'_>) -> bool {
        let is_affected = match &self.goal {
            Goal::AllReady { changed_inputs } => {
                // A Kustomization may have put a changed variable into any ConfigMap or Secret of a release's values.
                let may_be_indirect = vertex.object.kind == Kind::HelmRelease && !changed_inputs.is_empty();
                vertex.object.inputs().any(|input| may_be_indirect || changed_inputs.contains(&input))
            }
            Goal::NoRegression(before) => before.ready.contains(vertex.id),
        };
        (is_affected || self.lagging.contains(vertex.id))
            && can_be_asked(vertex)
            && !self.requests.get(vertex.id).is_some_and(|requests| requests.was_answered)
    }

    fn why_ask(&self, graph: &Graph<'_>, at: usize, is_its_turn: bool, is_settled: &[bool]) -> Option<Why> {
        let vertex = &graph.vertices[at];
        let follows_its_dependencies = vertex.dependencies.iter().all(|&dependency| is_settled[dependency]);
        match vertex.state {
            _ if !can_be_asked(vertex) || vertex.object.is_reconciling() => None,
            State::Suspended | State::Retrying => None,
            State::Waiting => Some(Why::Unblocked),
            _ if !is_its_turn => None,
            // helm-controller keeps its own pace, and a request would use up one of the release's retries.
            State::Failed(Outlook::Passing) if vertex.object.kind == Kind::HelmRelease => None,
            State::Failed(outlook) => Some(Why::Failed(outlook)),
            _ if vertex.object.is_only_claimed() && vertex.object.kind != Kind::HelmRelease => {
                follows_its_dependencies.then_some(Why::New)
            }
            _ if !vertex.object.is_ready() || is_settled[at] || !follows_its_dependencies => None,
            _ if self.is_outdated(vertex) => Some(Why::Outdated),
            _ => Some(Why::Behind),
        }
    }
}

fn lagging_sources(graph: &Graph<'_>) -> BTreeSet<ObjectId> {
    let Some(own) = graph.root.and_then(|root| graph.vertices[root].source) else { return BTreeSet::new() };
    let own = graph.vertices[own].object;
    // The host is left out, since SSH and HTTPS may reach it by different names.
    let place = |source: &FluxObject| {
        let project = source.spec.url.parse::<RepositoryUrl>().ok()?.project().to_ascii_lowercase();
        Some((project, revision::branch_in(source.revision())?.to_owned()))
    };
    let own_place = place(own);
    let lags = |other: &FluxObject| {
        other.kind == own.kind
            && !revision::is_same_commit(other.revision(), own.revision())
            && own_place.is_some()
            && place(other) == own_place
    };
    graph.vertices.iter().filter(|vertex| lags(vertex.object)).map(|vertex| vertex.id.clone()).collect()
}

fn can_be_asked(vertex: &Vertex<'_>) -> bool {
    !vertex.object.is_static() && vertex.object.kind != Kind::ExternalArtifact
}

/// Whether the object's spec and its source's artifact are those of this commit, so that its status counts.
fn is_its_turn(graph: &Graph<'_>, at: usize, is_settled: &[bool]) -> bool {
    let vertex = &graph.vertices[at];
    // A source cannot wait for the objects above it that read from it. Neither can what such a source reads from.
    let reads_from_it = |reader: usize| {
        std::iter::successors(graph.vertices[reader].source, |&source| graph.vertices[source].source)
            .take(2)
            .any(|source| source == at)
    };
    let applier = graph.line_of(at).skip(1).filter(|&above| reads_from_it(above)).last().unwrap_or(at);
    let has_applied = |parent: usize| {
        let Vertex { object, source, .. } = graph.vertices[parent];
        let offered = source.map(|source| graph.vertices[source].object.revision());
        let is_past_applying = object.is_checking_health()
            || object.status.conditions.get("Ready").is_some_and(|ready| ready.reason == "HealthCheckFailed");
        is_settled[parent]
            || (is_past_applying
                && object.status.last_attempted_revision.as_deref() == offered
                && is_its_turn(graph, parent, is_settled))
    };
    vertex.source.is_none_or(|source| is_settled[source]) && graph.vertices[applier].parent.is_none_or(has_applied)
}
