//! Reaching servers: one HTTP client, SSH connections, one retry policy and the run's deadline.

mod client;
mod deadline;
mod failure;
mod host_keys;
mod proxy;
mod reply;
mod retry;
pub mod ssh;
pub mod ssh_config;
mod trust;

pub use client::{Http, OnlyReads, Request, authorization};
pub use deadline::{Deadline, timed_out};
pub use failure::{Failure, Kind, readable_lines};
pub use host_keys::scan_host_keys;
pub use proxy::{Proxies, parse_proxy};
pub use reply::Reply;
pub use retry::{Retry, backoff};

pub use trust::Trust;
