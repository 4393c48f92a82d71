//! Gathers everything that a decision needs, with as many requests in flight at once as can be.

mod consequences;
mod credential;
mod desired;
mod dropped_apis;
mod folder;
mod member;
mod repository;
mod situation;

pub use consequences::Consequences;
pub use credential::HostKeys;
pub use desired::{Desired, Wishes};
pub use folder::{locate, objects_under};
pub use member::Member;
pub use repository::{Credentials, Depth, Repository, RepositoryState};
pub use situation::Situation;
#[cfg(test)]
pub use situation::earlier;
