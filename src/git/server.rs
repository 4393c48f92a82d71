//! What the engine asks of a Git server.

use std::sync::Arc;

use async_trait::async_trait;

use super::{CommitSpec, Listing, Pushed, Refs, Remote, Snapshot};
use crate::error::Result;
use crate::files::Edits;
use crate::net::{Deadline, Failure};
use crate::values::CommitId;

/// [`Remote`] is the real one, and documents each call.
#[async_trait]
pub trait GitServer: Send + Sync {
    /// The same connection, which gives up at another deadline.
    fn until(&self, deadline: Deadline) -> Arc<dyn GitServer>;
    async fn refs(&self) -> Result<Listing>;
    async fn try_login(&self) -> Result<(), Failure>;
    async fn fetch(&self, refs: &Refs, branch: &str) -> Result<Snapshot>;
    async fn check_push(&self) -> Result<()>;
    async fn push(
        &self,
        base: &Snapshot,
        edits: &Edits,
        commit: &CommitSpec,
        branch: &str,
        replaces: Option<CommitId>,
    ) -> Result<Pushed>;
}

#[async_trait]
impl GitServer for Remote {
    fn until(&self, deadline: Deadline) -> Arc<dyn GitServer> {
        Arc::new(Self { deadline, ..self.clone() })
    }

    async fn refs(&self) -> Result<Listing> {
        Remote::refs(self).await
    }

    async fn try_login(&self) -> Result<(), Failure> {
        Remote::try_login(self).await
    }

    async fn fetch(&self, refs: &Refs, branch: &str) -> Result<Snapshot> {
        Remote::fetch(self, refs, branch).await
    }

    async fn check_push(&self) -> Result<()> {
        Remote::check_push(self).await
    }

    async fn push(
        &self,
        base: &Snapshot,
        edits: &Edits,
        commit: &CommitSpec,
        branch: &str,
        replaces: Option<CommitId>,
    ) -> Result<Pushed> {
        Remote::push(self, base, edits, commit, branch, replaces).await
    }
}

impl Refs {
    /// The branch whose files `branch` starts from: itself, or the default branch if it does not exist yet.
    pub fn base_of<'a>(&'a self, branch: Option<&'a str>) -> Option<&'a str> {
        branch.filter(|branch| self.heads.contains_key(*branch)).or(self.default_branch.as_deref())
    }
}
