//! Git without a checkout: list branches, fetch one tip, commit on it and push.
//!
//! libgit2 speaks the protocol and keeps the objects; `transport` carries its requests over HTTP or SSH.

mod bridge;
mod commit;
mod credential_helper;
mod history;
#[cfg(test)]
mod local;
mod over_http;
mod over_ssh;
mod push;
mod refs;
mod remote;
mod server;
mod snapshot;
mod transport;

pub use commit::CommitSpec;
pub use credential_helper::stored_login;
pub use history::origin_of;
pub use push::Pushed;
pub use refs::Refs;
pub use remote::{Listing, Remote};
pub use server::GitServer;
pub use snapshot::Snapshot;
pub use transport::{Agent, Auth, Identities};
