//! What a plan waits for from Flux's controllers.

use super::Redirection;
use crate::object::Object;

/// When a wait asks the controller to reconcile.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WhenToAsk {
    /// The present status is out of date, so only the answer to a new request counts.
    AtOnce,
    /// The controller is at work already, or has no older status that could be mistaken for the result.
    IfStalled,
    /// At once, for someone else's commit. Flux would fetch that anyway, so the request is no change of this run's.
    ToCatchUp,
}

/// A wait for the source to fetch.
#[derive(Debug, Clone, PartialEq)]
pub struct AwaitFetch {
    pub source: Object,
    pub ask: WhenToAsk,
    /// Set if this run applies the source, so that a reconcile still under way may put the old one back.
    pub applied: Option<Redirection>,
}

/// A wait for a Kustomization to apply what was fetched.
#[derive(Debug, Clone, PartialEq)]
pub struct AwaitApplied {
    pub kustomization: Object,
    pub ask: WhenToAsk,
    /// The revision that it last tried before this run. A different one sets it off without being asked.
    pub last_attempted: Option<String>,
    /// The move that this run has made, which a reconcile from before the suspension may undo.
    pub moved: Option<Redirection>,
}
