//! The decisions of a wait for many objects: which have been ready, which to ask to reconcile, and when to give up.
//!
//! The objects need not be ready in the same instant. Each counts from the moment at which it is ready after
//! everything that it comes from: the Kustomization that applies it, and its source.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::graph::{Graph, Vertex};
use super::{FilesInGit, Health, Outlook, State};
use crate::error::{Error, ErrorKind};
use crate::flux::{FluxObjects, Kind, ReconcileRequest};
use crate::object::ObjectId;
use crate::text::text;

/// The pause before a request doubles with each one that did not help, up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// How often an object that lacks something is tried again once nothing else is under way. That takes 15 seconds,
/// in which an operator that has just started may still make a Secret or a CRD.
const ATTEMPTS_WHEN_LACKING: u32 = 4;
const MOST_HINTS: usize = 5;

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
}

/// The requests to reconcile one object.
#[derive(Default)]
struct Requests {
    /// The one that has no answer yet.
    open: Option<ReconcileRequest>,
    was_answered: bool,
    /// Why the last ones were sent, and how many in a row.
    streak: Option<(Why, u32)>,
    due_at: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq)]
enum Why {
    /// Its status dates from before the change.
    Outdated,
    /// What it waited for is ready, and Flux would notice only after 30 seconds.
    Unblocked,
    /// It is ready, but has not followed its source, or an object that it applied is gone.
    Behind,
    /// Flux would try again only after the object's interval.
    Failed(Outlook),
}

impl Why {
    fn pause(self, earlier_requests: u32) -> Duration {
        let first = match self {
            Self::Outdated | Self::Unblocked | Self::Failed(Outlook::Final) if earlier_requests == 0 => Duration::ZERO,
            Self::Outdated | Self::Unblocked => Duration::from_millis(50),
            Self::Failed(_) => Duration::from_secs(1),
            Self::Behind => LONGEST_PAUSE,
        };
        LONGEST_PAUSE.min(first.saturating_mul(2u32.saturating_pow(earlier_requests)))
    }
}

impl Requests {
    fn notice_answer(&mut self, vertex: &Vertex<'_>) {
        self.was_answered |= self.open.take_if(|request| request.is_answered_by(vertex.object)).is_some();
    }

    fn count(&self, why: Why) -> u32 {
        self.streak.filter(|(earlier, _)| *earlier == why).map_or(0, |(_, count)| count)
    }

    /// Whether the object is busy with nothing but another attempt that this wait asked for.
    fn is_retry_open(&self) -> bool {
        self.open.is_some() && self.count(Why::Failed(Outlook::Lacking)) > 0
    }
}

impl Wait {
    pub fn new(root: ObjectId, goal: Goal) -> Self {
        Self { root, goal, has_been_ready: BTreeMap::new(), requests: BTreeMap::new() }
    }

    /// `now` counts from any fixed moment. `token` has to differ from that of every earlier look.
    pub fn look(&mut self, objects: &FluxObjects, now: Duration, token: &str) -> Step {
        let mut graph = Graph::of(objects, &self.root);
        for vertex in &graph.vertices {
            self.requests.get_mut(vertex.id).into_iter().for_each(|requests| requests.notice_answer(vertex));
        }
        let is_awaited = self.awaited(&graph);
        let is_settled = self.settle(&graph, &is_awaited);
        let unsettled = (0..graph.len()).filter(|&at| !is_settled[at]);
        let causes: BTreeSet<usize> = unsettled.flat_map(|at| graph.root_causes_of(at)).collect();
        let (mut ask, mut wake_at) = (Vec::new(), None::<Duration>);
        let (mut is_hopeless, mut is_under_way) = (false, false);
        for (at, vertex) in graph.vertices.iter().enumerate() {
            if !causes.contains(&at) {
                self.requests.get_mut(vertex.id).into_iter().for_each(|requests| requests.due_at = None);
                continue;
            }
            let is_its_turn = is_its_turn(&graph, at, &is_settled);
            let why = self.why_ask(&graph, at, is_its_turn, &is_settled);
            let requests = self.requests.entry(vertex.id.clone()).or_default();
            let attempts = why.map_or(0, |why| requests.count(why));
            match why {
                _ if requests.open.is_some() => is_under_way |= !requests.is_retry_open(),
                Some(Why::Failed(Outlook::Final)) if attempts > 0 => is_hopeless = true,
                Some(Why::Failed(Outlook::Lacking)) => is_under_way |= attempts < ATTEMPTS_WHEN_LACKING,
                // One that is only held back shows no progress, and neither does one that is suspended.
                None if !is_its_turn || matches!(vertex.state, State::Ready | State::Suspended) => {
                    is_under_way |= vertex.object.is_reconciling() && vertex.state != State::Suspended;
                }
                _ => is_under_way = true,
            }
            let Some(why) = why.filter(|_| requests.open.is_none()) else {
                requests.due_at = None;
                continue;
            };
            let due_at = requests.due_at.map_or(now + why.pause(attempts), |due| due.min(now + why.pause(attempts)));
            if due_at <= now {
                (requests.open, requests.due_at) = (Some(ReconcileRequest::new(token.to_owned())), None);
                requests.streak = Some((why, attempts + 1));
                ask.push(vertex.id.clone());
            } else {
                requests.due_at = Some(due_at);
                wake_at = Some(wake_at.map_or(due_at, |earlier| earlier.min(due_at)));
            }
        }
        let is_lost = |at: &usize| self.is_lost(&graph.vertices[*at]);
        let end = match causes.is_empty() {
            true => Some(End::Ready),
            false => (is_hopeless || (!is_under_way && causes.iter().any(is_lost))).then_some(End::Failed),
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

    /// Whether the object has had all its attempts, or is suspended while others wait for it.
    fn is_lost(&self, vertex: &Vertex<'_>) -> bool {
        let has_had_its_attempts = |requests: &Requests| {
            requests.open.is_none() && requests.count(Why::Failed(Outlook::Lacking)) >= ATTEMPTS_WHEN_LACKING
        };
        vertex.state == State::Suspended
            || (vertex.state.is_failed() && self.requests.get(vertex.id).is_some_and(has_had_its_attempts))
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
            for (why, count) in self.requests.values_mut().filter_map(|requests| requests.streak.as_mut()) {
                if *why == Why::Failed(Outlook::Lacking) {
                    *count = 0;
                }
            }
        }
        self.has_been_ready = ready_now;
        is_settled
    }

    fn is_done(&self, vertex: &Vertex<'_>) -> bool {
        let requests = self.requests.get(vertex.id);
        // If a new reconcile changes nothing, the revision is only spelled otherwise, or the child is one to ignore.
        let has_confirmed = requests.is_some_and(|requests| requests.open.is_none() && requests.count(Why::Behind) > 0);
        let is_current = vertex.state == State::Ready || (has_confirmed && vertex.object.kind != Kind::Kustomization);
        vertex.object.is_ready() && is_current && (has_confirmed || !vertex.lacks_a_child) && !self.is_outdated(vertex)
    }

    fn is_outdated(&self, vertex: &Vertex<'_>) -> bool {
        let is_affected = match &self.goal {
            Goal::AllReady { changed_inputs } => vertex.object.inputs().any(|input| changed_inputs.contains(&input)),
            Goal::NoRegression(before) => before.ready.contains(vertex.id),
        };
        is_affected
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
            _ if !vertex.object.is_ready() || is_settled[at] || !follows_its_dependencies => None,
            _ if self.is_outdated(vertex) => Some(Why::Outdated),
            _ => Some(Why::Behind),
        }
    }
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

/// How a wait ended.
#[derive(Debug, Clone, PartialEq)]
pub struct Waited {
    pub end: End,
    pub health: Health,
}

impl Waited {
    /// Names the root causes, unless the wait ended well.
    pub fn error(&self, files: &FilesInGit) -> Option<Error> {
        let has_failures = self.health.failures().next().is_some();
        let causes: Vec<_> = match self.end {
            End::Ready => return None,
            _ if has_failures => self.health.failures().collect(),
            _ => self.health.causes.iter().collect(),
        };
        let subject = match &causes[..] {
            [] => "the cluster is".to_owned(),
            [only] => format!("{} is", only.id),
            [first, second] => format!("{} and {} are", first.id, second.id),
            [first, others @ ..] => format!("{} and {} others are", first.id, others.len()),
        };
        let error = match self.end {
            End::TimedOut => {
                Error::new(text!("{subject} not ready within {Timeout}"; Timeout)).with_kind(ErrorKind::Timeout)
            }
            _ => Error::new(format!("{subject} not ready, and waiting would not help")).with_kind(ErrorKind::NotReady),
        };
        let error = error.list(causes.iter().map(|cause| cause.line(files)));
        let error = causes.iter().take(MOST_HINTS).fold(error, |error, cause| error.hint(cause.remedy()));
        Some(if has_failures {
            error
        } else {
            error.hint(text!("if it only needs more time, raise {Timeout}"; Timeout))
        })
    }
}
