//! Git for one project and one login. Its commits are real, and no transport carries them.

use std::sync::Arc;

use async_trait::async_trait;

use super::super::Call;
use super::super::line::Line;
use super::forge::{Forge, Login};
use crate::error::{Error, ErrorKind, Result};
use crate::files::{Edits, Files};
use crate::git::{CommitSpec, GitServer, Listing, Pushed, Refs, Snapshot};
use crate::net::{Deadline, Failure, Kind};
use crate::plan::{Action, Change, Place};
use crate::values::CommitId;

#[derive(Clone)]
pub struct Git {
    pub line: Arc<Line>,
    pub path: String,
    pub login: Login,
    pub deadline: Deadline,
}

impl Git {
    async fn ask<T>(&self, verb: &str, writes: Vec<Change>, effect: impl FnOnce(&mut Forge) -> T) -> Result<T> {
        let call = Call { text: format!("git {verb} {}", self.path), writes };
        self.line.ask(&self.deadline, call, |state| effect(&mut state.forge)).await
    }

    fn listing(&self, forge: &Forge) -> Listing {
        let Some(project) = forge.projects.get(&self.path) else {
            return Listing::Missing(Error::new("there is no such repository").with_kind(ErrorKind::NotFound));
        };
        if !forge.lets_in(&self.path, &self.login) {
            return Listing::Denied(Error::new("the login is refused").with_kind(ErrorKind::Auth));
        }
        let mut refs = Refs::default();
        refs.default_branch = project.default_branch.clone();
        refs.heads = project.branches.iter().map(|(name, tip)| (name.clone(), tip.commit().unwrap())).collect();
        Listing::Found(refs)
    }
}

#[async_trait]
impl GitServer for Git {
    fn until(&self, deadline: Deadline) -> Arc<dyn GitServer> {
        Arc::new(Self { deadline, ..self.clone() })
    }

    async fn refs(&self) -> Result<Listing> {
        self.ask("list", Vec::new(), |forge| self.listing(forge)).await
    }

    async fn try_login(&self) -> Result<(), Failure> {
        match self.refs().await {
            Ok(Listing::Found(_)) => Ok(()),
            Ok(Listing::Missing(error) | Listing::Denied(error)) => Err(Failure::new(Kind::Denied, error)),
            Err(error) => Err(Failure::new(Kind::Transient, error)),
        }
    }

    async fn fetch(&self, refs: &Refs, branch: &str) -> Result<Snapshot> {
        let Some(commit) = refs.heads.get(branch) else { return Ok(Snapshot::empty()) };
        self.ask("fetch", Vec::new(), |forge| forge.files_at(&commit.to_string()).unwrap().on_branch(branch)).await
    }

    async fn check_push(&self) -> Result<()> {
        self.ask("check", Vec::new(), |_| ()).await
    }

    async fn push(
        &self,
        base: &Snapshot,
        edits: &Edits,
        commit: &CommitSpec,
        branch: &str,
        replaces: Option<CommitId>,
    ) -> Result<Pushed> {
        let files = base.with_commit(branch, edits, commit)?;
        let expected = replaces.or(if base.branch() == Some(branch) { base.commit() } else { None });
        let mut writes = Vec::new();
        for (path, text) in edits {
            let action = if text.is_some() { Action::to_reach(base.read(path)?.is_some()) } else { Action::Delete };
            writes.push(Change::new(Place::Git, action, path));
        }
        if edits.is_empty() {
            writes.push(Change::new(Place::Git, Action::Create, format!("branch {branch}")));
        }
        let move_branch = |forge: &mut Forge| {
            if forge.tip(&self.path, branch).and_then(Snapshot::commit) != expected {
                return Pushed::LostRace;
            }
            forge.set_tip(&self.path, branch, files.clone());
            Pushed::Done(files.commit().unwrap(), files)
        };
        self.ask("push", writes, move_branch).await
    }
}
