//! Talks to a Kubernetes API server: connecting, reading, comparing, applying, waiting, and finding out what is stuck.

mod await_tree;
mod client;
mod compare;
mod connect;
mod flux_objects;
mod helm_storage;
mod inventory;
mod investigate;
mod observe;
mod overlap;
mod questions;
mod reconcile;
mod resources;
mod rights;
mod tear_down;
mod transport;
mod watch;
mod write;

pub use client::Cluster;
pub use connect::{KubeEnvironment, KubeLogin, Kubeconfigs};
pub use write::{Written, changed_meanwhile};
