//! Pushing one commit, and finding out what became of it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use git2::{PushOptions, RemoteCallbacks, Repository};

use super::refs::advertise;
use super::snapshot::Store;
use super::transport::Service;
use super::{CommitSpec, Remote, Snapshot, bridge, commit};
use crate::error::{Context, Error, Result};
use crate::files::Edits;
use crate::net::{Failure, Kind, readable_lines};
use crate::text::text;
use crate::values::CommitId;

/// All that libgit2 asks of a server, whatever it advertises.
const CAPABILITIES: &str = "report-status side-band-64k";

pub enum Pushed {
    /// The commit, and its files.
    Done(CommitId, Snapshot),
    /// Someone else moved the branch. Fetch it and decide again.
    LostRace,
}

/// A commit that is ready to send.
struct Outgoing {
    repository: Mutex<Repository>,
    store: Arc<Store>,
    commit: CommitId,
}

impl Remote {
    /// Fails if the login may not push at all. On some hosts this request creates a missing repository, so it is only
    /// for one that exists.
    pub async fn check_push(&self) -> Result<()> {
        self.retry("checking the right to push to")
            .run(|| self.advertised(Service::Push))
            .await
            .map(drop)
            .map_err(advised)
    }

    /// Puts one commit on top of `base` and moves `branch` to it.
    ///
    /// The server is told where the branch must be now: at `replaces` if that is given, else at `base` if that is its
    /// own tip, else nowhere. So no commit that the caller has not seen is ever lost. Edits that change nothing make no
    /// commit.
    pub async fn push(
        &self,
        base: &Snapshot,
        edits: &Edits,
        commit: &CommitSpec,
        branch: &str,
        replaces: Option<CommitId>,
    ) -> Result<Pushed> {
        base.check_edits(edits)?;
        let outgoing = Arc::new(Outgoing::new(base, edits, commit)?);
        let mut heads: BTreeMap<&str, CommitId> = base.0.iter().map(|tip| (tip.branch.as_str(), tip.commit)).collect();
        heads.extend(replaces.map(|commit| (branch, commit)));
        let expected = heads.get(branch).copied();
        let done = Pushed::Done(outgoing.commit, Snapshot::new(outgoing.store.clone(), branch, outgoing.commit));
        if expected == Some(outgoing.commit) {
            return Ok(done);
        }
        // The base is listed in any case, so that it is not sent: its parents are not here.
        heads.extend(base.commit().map(|commit| ("bowline base", commit)));
        let advertisement = advertise(Service::Push, &heads, CAPABILITIES);
        let mut retry = self.retry(&format!("pushing to `{branch}` of"));
        loop {
            let Err(failure) = retry.attempt(self.send(&outgoing, advertisement.clone(), branch)).await else {
                return Ok(done);
            };
            if failure.kind.is_transient() {
                retry.pause(failure.clone()).await?;
            }
            match self.tip(branch).await {
                Ok(tip) if tip == Some(outgoing.commit) => return Ok(done),
                Ok(tip) if tip != expected => return Ok(Pushed::LostRace),
                Ok(_) if failure.kind.is_transient() => {}
                // A new project may not have reached the Git servers yet, and a rival may still hold the lock.
                Ok(_)
                    if failure.kind == Kind::Missing || failure.mentions(&["lock ref", "to lock", "to update ref"]) =>
                {
                    retry.pause_briefly(failure).await.map_err(advised)?;
                }
                _ => return Err(advised(failure)),
            }
        }
    }

    async fn tip(&self, branch: &str) -> Result<Option<CommitId>> {
        match self.list().await {
            Err(failure) if failure.kind == Kind::Missing => Ok(None),
            refs => Ok(refs?.heads.get(branch).copied()),
        }
    }

    async fn send(&self, outgoing: &Arc<Outgoing>, advertisement: String, branch: &str) -> Result<(), Failure> {
        let (outgoing, branch) = (outgoing.clone(), branch.to_owned());
        match bridge::run(&*self.transport, Service::Push, advertisement, move || outgoing.upload(&branch)).await? {
            None => Ok(()),
            Some(words) => {
                Err(Failure::new(Kind::Rejected, Error::new("the server refused the commit").details(words)))
            }
        }
    }
}

impl Outgoing {
    fn new(base: &Snapshot, edits: &Edits, spec: &CommitSpec) -> Result<Self> {
        let store = base.0.as_ref().map_or_else(Store::new, |tip| Ok(tip.store.clone()))?;
        let repository = store.open().context("cannot open the temporary repository")?;
        let commit = commit::write(&repository, base.commit(), edits, spec)?;
        Ok(Self { repository: Mutex::new(repository), store, commit })
    }

    /// Returns the server's words if it refuses the commit.
    fn upload(&self, branch: &str) -> Result<Option<Vec<String>>, git2::Error> {
        let (said, refusal) = (RefCell::new(Vec::new()), RefCell::new(None));
        let mut callbacks = RemoteCallbacks::new();
        callbacks.sideband_progress(|bytes| {
            said.borrow_mut().extend_from_slice(bytes);
            true
        });
        callbacks.push_update_reference(|_, reason| {
            refusal.replace(reason.map(str::to_owned));
            Ok(())
        });
        let repository = self.repository.lock().unwrap_or_else(PoisonError::into_inner);
        // The `+` skips only libgit2's walk of a history that it lacks. The server still compares the old tip.
        let refspec = format!("+{}:refs/heads/{branch}", self.commit);
        let mut remote = repository.remote_anonymous(bridge::URL)?;
        let reason = match remote.push(&[refspec], Some(PushOptions::new().remote_callbacks(callbacks))) {
            Ok(()) => refusal.take(),
            Err(cause) if cause.code() == git2::ErrorCode::Eof || said.borrow().is_empty() => return Err(cause),
            Err(cause) => Some(cause.message().to_owned()),
        };
        let said = readable_lines(&String::from_utf8_lossy(&said.borrow()));
        Ok(reason.map(|reason| [said, readable_lines(&reason)].concat()))
    }
}

/// Adds the way past a refusal, going by the server's words.
fn advised(failure: Failure) -> Error {
    let hint = if failure.mentions(&["contain secrets", "secret scanning", "push protection", "secret detect"]) {
        "the host took something in the commit for a secret; remove it, or allow it as the server describes".into()
    } else if failure.mentions(&["archived"]) {
        text!("unarchive the project, or choose another with {Repository}"; Repository)
    } else if failure.mentions(&["signature", "signed", "unverified"]) {
        text!("sign the commit with {SshSigningKeyFile} or {GpgKeyRing}"; SshSigningKeyFile, GpgKeyRing)
    } else if failure.mentions(&["commit message"]) {
        text!("word the commit as the server wants it with {CommitMessage}"; CommitMessage)
    } else if failure.mentions(&["protected", "pull request", "merge request", "rule violation"]) {
        text!("the branch is protected; propose the change with {PullRequest}"; PullRequest)
    } else if failure.kind == Kind::Denied && failure.error.hints.is_empty() {
        "pushing needs a token or key with write access to the repository".into()
    } else if failure.kind == Kind::Missing {
        "check that the repository exists and that this login may write to it".into()
    } else if failure.kind == Kind::Rejected {
        text!("meet the server's rule, or push to another branch with {Branch}"; Branch)
    } else {
        return failure.error;
    };
    failure.error.hint(hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pull_request_is_suggested_only_where_it_helps() {
        let suggests = |words: &str| {
            let error = advised(Failure::new(Kind::Rejected, Error::new("refused").details([words])));
            error.hints.concat().contains("--pull-request")
        };
        assert!(suggests("GH006: Protected branch update failed for refs/heads/main."));
        assert!(suggests("GitLab: You are not allowed to push code to protected branches on this project."));
        assert!(suggests("GH013: Repository rule violations found for refs/heads/main."));
        assert!(!suggests("GH013: Repository rule violations found - Push cannot contain secrets"));
        assert!(!suggests("pre-receive hook declined"));
    }
}
