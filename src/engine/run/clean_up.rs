//! After a failure, a timeout or a cancellation: undoes what is safe to undo, and says what state is left.

use std::time::Duration;

use futures::future::join_all;

use super::{ClusterRun, Push, RepositoryRun};
use crate::engine::observe::Repository;
use crate::engine::session::Session;
use crate::error::{Error, ErrorKind};
use crate::plan::Goal;
use crate::text::text;

/// The time that clean-up gets, even when `--timeout` has run out.
const CLEAN_UP_TIME: Duration = Duration::from_secs(4);
/// The time for finding out whether a push without an answer has landed.
const PUSH_CHECK_TIME: Duration = Duration::from_secs(2);

impl RepositoryRun {
    /// Ends the run for all clusters that have not finished.
    pub async fn abort(&mut self, session: &Session, mut error: Error) {
        if self.push == Push::InDoubt && self.is_branch_unchanged(session).await {
            self.push = Push::NotSent;
        }
        if error.kind == ErrorKind::Cancelled {
            error = self.with_reason_for_waiting(session, error).await;
        }
        self.take_back_all(session).await;
        let unfinished = self.clusters.iter().filter(|cluster| !cluster.is_finished);
        error = with_state_left(error, self.push, unfinished.flat_map(ClusterRun::still_suspended).collect());
        if self.goal == Goal::Uninstall
            && self.push == Push::NotSent
            && self.plan().has_edits()
            && error.kind != ErrorKind::Cancelled
        {
            error = error.hint(text!("without {DeleteManifests}, the uninstall needs no push"; DeleteManifests));
        }
        self.fail(error);
    }

    /// Running again does not help someone who gave up on a pod that cannot start, so the error says what held it up.
    async fn with_reason_for_waiting(&self, session: &Session, mut error: Error) -> Error {
        let [cluster] = &self.clusters[..] else { return error };
        if cluster.progress.is_waiting()
            && let Some(cause) = cluster.executor(session, None, session.deadline.clone()).last_look().await
        {
            error
                .details
                .extend([format!("it was waiting because {}", cause.message)].into_iter().chain(cause.details));
            error.hints = cause.hints;
        }
        error
    }

    pub(super) async fn take_back_all(&self, session: &Session) {
        let unfinished = self.clusters.iter().filter(|cluster| !cluster.is_finished);
        join_all(unfinished.map(|cluster| cluster.take_back(session, self.repository.as_ref(), self.push))).await;
    }

    async fn is_branch_unchanged(&self, session: &Session) -> bool {
        let Some(repository) = &self.repository else { return false };
        session.deadline.renew(PUSH_CHECK_TIME);
        let refs = tokio::time::timeout(PUSH_CHECK_TIME, repository.list()).await;
        matches!(refs, Ok(Ok(refs)) if refs.heads.get(&repository.state.branch).copied() == repository.state.tip)
    }
}

impl ClusterRun {
    /// Cleans up after this cluster's own failure, and returns the error with the state that is left.
    pub(super) async fn clean_up(
        &self,
        session: &Session,
        repository: Option<&Repository>,
        push: Push,
        error: Error,
    ) -> Error {
        self.take_back(session, repository, push).await;
        with_state_left(error, push, self.still_suspended())
    }

    async fn take_back(&self, session: &Session, repository: Option<&Repository>, push: Push) {
        let Some(draft) = self.draft.as_ref().filter(|_| self.progress.has_something_to_take_back()) else { return };
        session.deadline.renew(CLEAN_UP_TIME);
        let executor = self.executor(session, repository, session.deadline.clone());
        // If the commit may be on the branch, a resumed Flux would act on it and could prune everything.
        let _ =
            tokio::time::timeout(CLEAN_UP_TIME, executor.take_back(&draft.plan.before_commit, push == Push::NotSent))
                .await;
    }

    fn still_suspended(&self) -> Vec<String> {
        let place = self.target.name.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
        self.progress.suspended().iter().map(|object| format!("still suspended: {}{place}", object.id())).collect()
    }
}

fn with_state_left(mut error: Error, push: Push, suspended: Vec<String>) -> Error {
    let was_cut_short = matches!(error.kind, ErrorKind::Timeout | ErrorKind::Cancelled);
    match push {
        Push::InDoubt => error.details.push("the commit may or may not be on the branch".to_owned()),
        Push::Landed(commit) if was_cut_short => error.details.push(format!("the commit {commit:.7} is on the branch")),
        Push::NotSent if was_cut_short => error.details.push("nothing was committed".to_owned()),
        _ => {}
    }
    match suspended.is_empty() {
        true if error.kind == ErrorKind::Cancelled && error.hints.is_empty() => {
            error.hint("run the same command again to finish")
        }
        true => error,
        false => {
            error.list(suspended).hint("the sync stays suspended until a run finishes, so run the same command again")
        }
    }
}
