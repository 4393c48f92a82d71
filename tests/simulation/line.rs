//! The way from one run to the servers. Every request passes here, and the run's hook decides what becomes of it.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::world::State;
use super::{World, rules};
use crate::engine::session::locked;
use crate::error::{Error, ErrorKind, Result};
use crate::net::Deadline;
use crate::plan::{Change, Goal};

#[derive(Debug, Clone)]
pub struct Call {
    /// Starts with `host`, `git` or the cluster's name, as in `host add key acme/fleet` or `a get Secret/flux-system/x`.
    pub text: String,
    /// What the request would change, named as a plan names it.
    pub writes: Vec<Change>,
}

impl Call {
    pub fn is(&self, start: &str) -> bool {
        self.text.starts_with(start)
    }

    pub fn is_write(&self) -> bool {
        !self.writes.is_empty()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Answer,
    /// The request fails, and has no effect.
    Refuse,
    /// As `Refuse`, once the requests that were sent beside it have been answered.
    RefuseLate,
    /// The request takes effect, and the run sees a failure.
    LoseReply,
    /// The request has no effect, and no answer ever comes.
    Stall,
    /// The user interrupts the run while the request is under way.
    Cancel,
    /// The run ends here, with no chance to clean up.
    Kill,
    /// The run stands still, and the other run of [`super::interleave`] goes on.
    Yield,
    /// Flux's interval comes round just before the request.
    LetFluxPoll,
}

pub type Hook = Box<dyn FnMut(&Call) -> Fate + Send>;

pub struct Line {
    pub world: World,
    /// Tells the run from the others in the world's history.
    pub number: usize,
    pub goal: Goal,
    pub jobs: usize,
    pub hook: Mutex<Hook>,
    pub cancellation: CancellationToken,
    pub killed: CancellationToken,
    pub yielded: Notify,
    pub log: Mutex<Log>,
}

#[derive(Debug, Clone, Default)]
pub struct Log {
    pub calls: Vec<Call>,
    /// How many requests were not simply answered.
    pub faults: usize,
    pub approved: Vec<Change>,
    /// The previews that the frontend was asked about.
    pub questions: Vec<String>,
    /// The titles of the steps, as the frontend was shown them.
    pub steps: Vec<String>,
    pub open_connections: usize,
    pub most_connections: usize,
    /// The fingerprints of the keys and the user names of the tokens that the run has registered.
    pub made: BTreeSet<String>,
    /// Those that were in a write to a Secret whose outcome the run has not learned.
    pub in_doubt: BTreeSet<String>,
}

impl Line {
    pub fn log(&self) -> MutexGuard<'_, Log> {
        locked(&self.log)
    }

    /// Takes a request to its server, where `effect` carries it out. The error is the fate that it met instead.
    pub async fn send<T>(&self, call: Call, effect: impl FnOnce(&mut State) -> T) -> Result<T, Fate> {
        let fate = locked(&self.hook)(&call);
        self.log().calls.push(call.clone());
        self.log().faults += usize::from(!matches!(fate, Fate::Answer | Fate::Yield | Fate::LetFluxPoll));
        if fate != Fate::Answer {
            self.note(format!("{fate:?} at {}", call.text));
        }
        match fate {
            Fate::Stall => std::future::pending().await,
            Fate::RefuseLate => sleep(Duration::from_secs(1)).await,
            Fate::Kill => self.killed.cancel(),
            Fate::Yield => self.yielded.notify_one(),
            Fate::LetFluxPoll => self.world.pass_interval(),
            _ => {}
        }
        sleep(self.latency(&call)).await;
        if matches!(fate, Fate::Refuse | Fate::RefuseLate) || self.killed.is_cancelled() {
            return Err(Fate::Refuse);
        }
        let result = if call.is_write() {
            self.note(call.text.clone());
            rules::around_write(self, &call, effect)
        } else {
            effect(&mut self.world.state())
        };
        if fate == Fate::Cancel {
            self.cancellation.cancel();
            sleep(Duration::from_millis(1)).await;
        }
        if fate == Fate::LoseReply { Err(fate) } else { Ok(result) }
    }

    /// A request to the host or to Git. Their clients retry by themselves, so a failure here is final.
    pub async fn ask<T>(&self, deadline: &Deadline, call: Call, effect: impl FnOnce(&mut State) -> T) -> Result<T> {
        let text = call.text.clone();
        let failure = |_| Error::new(format!("no answer to `{text}`")).with_kind(ErrorKind::Unreachable);
        deadline.limit(&text, async { self.send(call, effect).await.map_err(failure) }).await
    }

    pub fn note(&self, event: String) {
        self.world.state().audit.history.push(format!("run {}: {event}", self.number));
    }

    /// Requests that are sent together arrive in an order that differs from run to run, and is the same on a replay.
    fn latency(&self, call: &Call) -> Duration {
        let mut hasher = DefaultHasher::new();
        (self.number, &call.text).hash(&mut hasher);
        Duration::from_millis(1 + hasher.finish() % 8)
    }
}
