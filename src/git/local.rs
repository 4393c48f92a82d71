//! What a Git server in memory needs of a snapshot. Only tests have one.

use super::snapshot::Store;
use super::{CommitSpec, Snapshot, commit};
use crate::error::Result;
use crate::files::{Edits, Files};

impl Snapshot {
    /// The branch that this was the tip of.
    pub fn branch(&self) -> Option<&str> {
        self.0.as_ref().map(|tip| &*tip.branch)
    }

    pub fn on_branch(&self, branch: &str) -> Self {
        self.0.as_ref().map_or(Self::empty(), |tip| Self::new(tip.store.clone(), branch, tip.commit))
    }

    pub fn with_commit(&self, branch: &str, edits: &Edits, spec: &CommitSpec) -> Result<Self> {
        let store = self.0.as_ref().map_or_else(Store::new, |tip| Ok(tip.store.clone()))?;
        let commit = store.with(|repository| commit::write(repository, self.commit(), edits, spec))?;
        Ok(Self::new(store, branch, commit))
    }

    /// What the commit changes against its parent.
    pub fn edits_of_commit(&self) -> Edits {
        let tip = self.0.as_ref().unwrap();
        let parent = tip.store.with(|repository| repository.find_commit(tip.commit).unwrap().parent_id(0).unwrap());
        let parent = Self::new(tip.store.clone(), &tip.branch, parent);
        let paths = [self.walk("").unwrap(), parent.walk("").unwrap()].concat();
        let changed = paths.into_iter().filter(|path| self.read(path) != parent.read(path));
        changed.map(|path| (path.clone(), self.read_text(&path).unwrap().map(Into::into))).collect()
    }
}
