//! Talks to a Kubernetes API server: connecting, reading, comparing, applying, waiting, and finding out what is stuck.

mod client;
mod compare;
mod connect;
mod inventory;
mod investigate;
mod observe;
mod reconcile;
mod resources;
mod rights;
mod transport;
mod watch;
mod write;

pub use client::Cluster;
pub use connect::{KubeEnvironment, KubeLogin, Kubeconfigs};
pub use write::Written;
