//! Builds the tree that a cluster will have, and reads from the cluster whatever the tree or its analyses ask for.

use std::sync::Arc;

use super::Repository;
use crate::cluster::Cluster;
use crate::engine::session::{Session, in_background};
use crate::error::Result;
use crate::files::{Edited, Edits};
use crate::git::Snapshot;
use crate::programs::Programs;
use crate::state::{Desired, Outlook, Placement};
use crate::tree::{Inputs, Live, Reach, Root, Tree};
use crate::values::FluxVersion;

pub struct TreeReader<'a> {
    placement: &'a Placement,
    desired: &'a Desired,
    client: Option<&'a Cluster>,
    source: Arc<Source>,
    edits: Arc<Edits>,
    live: Live,
    tree: Tree,
}

/// What a build takes along to its own thread.
struct Source {
    files: Snapshot,
    root: Root,
    flux: FluxVersion,
    programs: Programs,
}

impl<'a> TreeReader<'a> {
    pub async fn new(
        session: &Session,
        repository: &Repository,
        placement: &'a Placement,
        desired: &'a Desired,
        client: Option<&'a Cluster>,
    ) -> Result<Self> {
        // A patch may make the cluster follow another branch than the one that gets the commit.
        let sync = desired.build.sync(&placement.folder.namespace);
        let (files, edits) = match sync.branch() {
            Some(branch) if branch != repository.state.branch && sync.pin().is_none() => {
                (repository.files_of(branch).await?, Edits::new())
            }
            _ => (repository.files.clone(), desired.edits.clone()),
        };
        let flux = desired.components.version.clone();
        let source = Arc::new(Source { files, root: placement.root(desired), flux, programs: session.programs() });
        Ok(Self {
            placement,
            desired,
            client,
            source,
            edits: edits.into(),
            live: placement.live(),
            tree: Tree::default(),
        })
    }

    /// The tree after the commit. A second call builds only what the first did not.
    pub async fn tree(&mut self, reach: Reach) -> Result<&Tree> {
        let earlier = std::mem::take(&mut self.tree);
        self.tree = self.build(earlier, self.edits.clone(), reach).await?;
        Ok(&self.tree)
    }

    pub async fn outlook(&mut self) -> Result<Outlook> {
        self.tree(Reach::Everything).await?;
        let mut outlook = Outlook::of(&self.tree, self.placement, self.desired, &self.live);
        while self.answer().await? {
            outlook = Outlook::of(&self.tree, self.placement, self.desired, &self.live);
        }
        let is_known = |id| self.desired.removed.iter().any(|removed| removed.id() == id);
        if !outlook.pruned_by_commit.iter().all(|pruned| is_known(pruned.id.clone())) {
            // Someone else's commit may be waiting to be applied, and that one's losses are not this run's.
            let before = self.build(Tree::default(), Arc::default(), Reach::Everything).await?;
            let anyway = self.placement.losses(&before, &self.live).pruned;
            outlook.pruned_by_commit.retain(|pruned| anyway.iter().all(|other| other.id != pruned.id));
        }
        Ok(outlook)
    }

    async fn build(&mut self, mut tree: Tree, edits: Arc<Edits>, reach: Reach) -> Result<Tree> {
        loop {
            let (source, edits, live) = (self.source.clone(), edits.clone(), std::mem::take(&mut self.live));
            let work = move || {
                let Source { files, root, flux, programs } = &*source;
                let files = &Edited { base: files, edits: &edits };
                Ok((tree.rebuilt(Inputs { files, root, flux, live: &live, kustomize: programs }, reach)?, live))
            };
            let built: Result<_> = in_background(work).await;
            (tree, self.live) = built?;
            if !self.answer().await? {
                return Ok(tree);
            }
        }
    }

    async fn answer(&mut self) -> Result<bool> {
        match self.client {
            Some(client) => client.answer(&mut self.live).await,
            None => Ok(false),
        }
    }
}
