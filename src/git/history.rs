//! What one commit of a repository without history can tell about others.

use std::collections::BTreeSet;

use git2::{Commit, Oid};
use jiff::Timestamp;

use super::Snapshot;
use crate::state::{History, Origin};

impl Snapshot {
    /// The commit as the tip of this branch.
    pub fn origin(&self, branch: &str) -> Option<Origin> {
        let tip = self.0.as_ref()?;
        tip.store.with(|repository| {
            let commit = repository.find_commit(tip.commit).ok()?;
            Some(origin_of(&commit, Some(branch), History::BranchTip))
        })
    }

    /// The commit behind what was fetched, which may be an annotated tag.
    pub fn peeled(&self) -> Option<Self> {
        let tip = self.0.as_ref()?;
        let commit = tip
            .store
            .with(|repository| Some(repository.find_object(tip.commit, None).ok()?.peel_to_commit().ok()?.id()))?;
        Some(if commit == tip.commit { self.clone() } else { Self::new(tip.store.clone(), &tip.branch, commit) })
    }
}

/// A commit with its parents, which its header names even where libgit2 hides them because the history is cut off.
pub fn origin_of(commit: &Commit<'_>, branch: Option<&str>, history: History) -> Origin {
    let header = String::from_utf8_lossy(commit.raw_header_bytes());
    let ancestors: BTreeSet<Oid> =
        header.lines().filter_map(|line| line.strip_prefix("parent ")?.parse().ok()).collect();
    let time = Timestamp::from_second(commit.time().seconds()).unwrap_or_default();
    Origin { commit: commit.id(), branch: branch.map(str::to_owned), time, ancestors, history }
}
