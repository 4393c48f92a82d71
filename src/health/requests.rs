//! When a wait asks one object to reconcile, and what the answers so far amount to.

use std::time::Duration;

use super::Outlook;
use crate::flux::{FluxObject, ReconcileRequest};

/// The pause before a request doubles with each one that did not help, up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// How often an object that lacks something is tried again once nothing else is under way. That takes 15 seconds,
/// in which an operator that has just started may still make a Secret or a CRD.
const ATTEMPTS_WHEN_LACKING: u32 = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Why {
    /// It is new, and its controller would rest before the first reconcile.
    New,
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
            Self::New => Duration::ZERO,
            Self::Outdated | Self::Unblocked | Self::Failed(Outlook::Final) if earlier_requests == 0 => Duration::ZERO,
            Self::Outdated | Self::Unblocked => Duration::from_millis(50),
            Self::Failed(_) => Duration::from_secs(1),
            Self::Behind => LONGEST_PAUSE,
        };
        LONGEST_PAUSE.min(first.saturating_mul(2u32.saturating_pow(earlier_requests)))
    }
}

#[derive(Default)]
pub struct Requests {
    /// The one that has no answer yet.
    open: Option<ReconcileRequest>,
    pub was_answered: bool,
    /// Why the last ones were sent, and how many in a row.
    streak: Option<(Why, u32)>,
    /// When the next one is to be sent.
    pub due_at: Option<Duration>,
}

impl Requests {
    pub fn notice_answer(&mut self, object: &FluxObject) {
        self.was_answered |= self.open.take_if(|request| request.is_answered_by(object)).is_some();
    }

    /// Returns whether to send a request with this token now. Otherwise it may set the time for one.
    pub fn schedule(&mut self, why: Option<Why>, now: Duration, token: &str) -> bool {
        let earlier_due = self.due_at.take();
        let (Some(why), None) = (why, &self.open) else { return false };
        let due_at = earlier_due.into_iter().fold(now + why.pause(self.count(why)), Duration::min);
        if due_at > now {
            self.due_at = Some(due_at);
            return false;
        }
        (self.open, self.streak) = (Some(ReconcileRequest::new(token.to_owned())), Some((why, self.count(why) + 1)));
        true
    }

    fn count(&self, why: Why) -> u32 {
        self.streak.filter(|(earlier, _)| *earlier == why).map_or(0, |(_, count)| count)
    }

    /// Whether the object has answered a request that was sent for this reason, and none has been sent since.
    pub fn has_answered(&self, why: Why) -> bool {
        self.open.is_none() && self.count(why) > 0
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// Whether it has been tried as often as an object that lacks something is.
    pub fn is_exhausted(&self) -> bool {
        self.count(Why::Failed(Outlook::Lacking)) >= ATTEMPTS_WHEN_LACKING
    }

    /// Gives an object that lacks something all its attempts again.
    pub fn renew(&mut self) {
        self.streak.take_if(|(why, _)| *why == Why::Failed(Outlook::Lacking));
    }
}
