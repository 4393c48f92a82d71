//! The Kubernetes side: connecting, reading, applying, waiting, and explaining what is stuck.

mod client;
mod connect;
pub mod diagnosis;
pub mod inventory;
mod investigate;
pub mod ownership;
pub mod readiness;
mod reconcile;
mod resources;
mod rights;
mod state;
mod survey;
mod watch;
mod write;

pub use client::Cluster;
pub use connect::KubeEnvironment;
pub use reconcile::{Ask, AwaitApplied, AwaitFetch, is_held};
pub use rights::Right;
pub use state::{CORE_CONTROLLERS, ClusterState};
#[cfg(test)]
pub use survey::Comparison;
pub use survey::{Survey, Verdict};
pub use write::Written;
