//! Gathers everything that a decision needs, with as many requests in flight at once as can be.

mod consequences;
mod desired;
mod folder;
mod member;
mod repository;
mod situation;

pub use consequences::Consequences;
pub use desired::{Desired, render};
pub use folder::{locate, objects_under};
pub use member::Member;
pub use repository::{Credentials, Depth, Repository, RepositoryState};
pub use situation::{HostKeys, Situation};
#[cfg(test)]
pub use {desired::Wishes, situation::earlier};
