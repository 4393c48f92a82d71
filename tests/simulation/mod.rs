//! The whole engine against servers that live in memory, on a clock that moves only when every task waits.
//!
//! `servers` has the host, Git, the API server and Flux's controllers. Each request of a [`Run`] passes its `line`,
//! where a test decides what becomes of it. `rules` holds every run to the engine's promises, whichever test starts it.
//! `random` plays seeded stories, and the other modules hold named cases.

mod line;
mod rules;
mod run;
mod servers;
mod world;

mod consent;
mod credentials;
mod fleets;
mod library;
mod losses;
mod overlaps;
mod random;
mod transitions;
mod uninstall;
mod wording;

use self::line::{Call, Fate};
use self::run::{Ended, Run, interleave};
use self::world::{World, simulate};
