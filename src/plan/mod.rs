//! The one flow of every command: observe, decide, guard, execute.
//!
//! `observe` and `execute` do the I/O. `decide` and `guards` are pure, and the [`Plan`] between them is what the
//! preview, the progress display and the JSON report all read.

mod change;
mod claims;
mod decide;
mod draft;
mod execute;
mod guards;
mod link;
mod mark;
mod observe;
mod outcome;
mod render;
mod run;
mod session;
mod stages;
pub mod status;
mod step;
mod target;

pub use change::{Action, Change, Diff, Place};
pub use guards::Guard;
pub use link::kind_in_use;
pub use observe::Member;
pub use outcome::{ClusterOutcome, Outcome, Report};
pub use render::render;
pub use run::{Goal, Run};
pub use session::{Event, Operator, Session};
pub use stages::Plan;
pub use target::{Access, Address, Authorship};
