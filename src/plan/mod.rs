//! Decides what a run is to do. An [`Observation`](crate::state::Observation) goes in, and a plan comes out.
//!
//! Nothing here reads or writes anything, so it is tested as a table of cases in `tests`.
//! `guards` holds the reasons to refuse a run, and `decide` works out its steps; a bootstrap starts at
//! [`decide::bootstrap`]. `engine` does the observing before, and the executing after.

mod change;
mod confirmation;
pub mod decide;
mod diff;
pub mod guards;
mod outcome;
mod publication;
mod stages;
pub mod status;
mod step;
#[cfg(test)]
mod tests;
mod tree_step;

pub use change::{Action, Change, Place};
pub use confirmation::Confirmation;
pub use diff::Diff;
pub use guards::Guard;
pub use outcome::{ClusterOutcome, Goal, Outcome, Report};
pub use publication::Publication;
pub use stages::{ClusterPlan, PlanSummary, ProjectPlan, PullRequestPlan, RepositoryPlan, Stage, Stages, Transition};
pub use step::{Step, WhichProject};
pub use tree_step::TreeStep;
