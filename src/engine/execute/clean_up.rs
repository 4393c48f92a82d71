//! After a failure, a timeout or a cancellation: undoes what is safe to undo, and says what state is left.

use std::time::Duration;

use futures::future::join_all;

use super::journal::{Journal, NewCredential};
use super::steps::Executor;
use super::{Commit, Execution, Surroundings};
use crate::engine::planned::PlannedCluster;
use crate::error::{Error, ErrorKind, Result};
use crate::net::Deadline;
use crate::plan::{Goal, WhichProject};
use crate::text::text;

/// The time that clean-up gets, even when `--timeout` has run out.
const CLEAN_UP_TIME: Duration = Duration::from_secs(4);
/// The time for finding out whether a push without an answer has landed.
const PUSH_CHECK_TIME: Duration = Duration::from_secs(2);

impl Execution<'_> {
    /// Cleans up for all clusters that have not ended, and returns the error with the state that is left.
    pub(super) async fn clean_up(&mut self, mut error: Error) -> Error {
        if self.commit == Commit::InDoubt && self.is_branch_unchanged().await {
            self.commit = Commit::NotSent;
        }
        if error.kind == ErrorKind::Cancelled && self.clusters.len() == 1 {
            error = self.with_reason_for_waiting(error).await;
        }
        self.take_back_all().await;
        let suspended = self.approved().flat_map(|(cluster, journal)| still_suspended(cluster, journal));
        error = with_state_left(error, self.commit, suspended.collect());
        if self.requested.goal == Goal::Uninstall
            && self.commit == Commit::NotSent
            && self.plan().has_edits()
            && error.kind != ErrorKind::Cancelled
        {
            error = error.hint(text!("without {DeleteManifests}, the uninstall needs no push"; DeleteManifests));
        }
        error
    }

    /// Running again does not help someone who gave up on a pod that cannot start, so the error says what held it up.
    async fn with_reason_for_waiting(&self, error: Error) -> Error {
        let Some((cluster, journal)) = self.approved().find(|(_, journal)| journal.entries().is_waiting) else {
            return error;
        };
        let around = self.surroundings();
        match around.executor(cluster, journal, Deadline::after(CLEAN_UP_TIME)).last_look().await {
            Some(cause) => {
                let reason = [format!("it was waiting because {}", cause.message)].into_iter().chain(cause.details);
                cause.hints.into_iter().fold(error.details(reason), Error::hint)
            }
            None => error,
        }
    }

    pub(super) async fn take_back_all(&self) {
        let around = self.surroundings();
        let in_turn = async |(cluster, journal)| {
            let _turn = self.session.turn().await;
            Box::pin(around.take_back(cluster, journal)).await;
        };
        join_all(self.approved().map(in_turn)).await;
    }

    async fn is_branch_unchanged(&self) -> bool {
        let Some(repository) = &self.repository else { return false };
        let refs = repository.until(Deadline::after(PUSH_CHECK_TIME)).list().await;
        refs.is_ok_and(|refs| refs.heads.get(&repository.state.branch).copied() == repository.state.tip)
    }
}

impl Surroundings<'_> {
    /// Cleans up after one cluster's own failure, and returns the error with the state that is left.
    pub(super) async fn clean_up(&self, cluster: &PlannedCluster, journal: &Journal, error: Error) -> Error {
        self.take_back(cluster, journal).await;
        with_state_left(error, self.commit, still_suspended(cluster, journal))
    }

    /// Whatever fails here is found again by the next run.
    async fn take_back(&self, cluster: &PlannedCluster, journal: &Journal) {
        let deadline = Deadline::after(CLEAN_UP_TIME);
        let executor = self.executor(cluster, journal, deadline.clone());
        // Once the commit may be on the branch, a resumed Flux would act on it and could prune everything.
        let to_resume = if self.commit == Commit::NotSent { journal.suspended() } else { Vec::new() };
        let resume = async {
            for object in to_resume.iter().rev() {
                let _ = executor.set_suspended(object, false).await;
            }
        };
        deadline.race(async { tokio::join!(resume, revoke_unstored(&executor)) }).await;
    }
}

async fn revoke_unstored(executor: &Executor<'_>) -> Result<()> {
    let Some(credential) = executor.journal.entries().unstored.take() else { return Ok(()) };
    let host = executor.host(&WhichProject::Current).await?;
    match credential {
        NewCredential::DeployToken { id } => host.delete_deploy_token(id).await,
        NewCredential::Key(key) => match host.deploy_keys().await?.iter().find(|registered| registered.key == key) {
            Some(registered) => host.delete_deploy_key(registered.id).await,
            None => Ok(()),
        },
    }
}

fn still_suspended(cluster: &PlannedCluster, journal: &Journal) -> Vec<String> {
    let place = cluster.plan.name.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
    journal.suspended().iter().map(|object| format!("still suspended: {}{place}", object.id())).collect()
}

fn with_state_left(error: Error, commit: Commit, suspended: Vec<String>) -> Error {
    let was_cut_short = matches!(error.kind, ErrorKind::Timeout | ErrorKind::Cancelled);
    let error = error.details(match commit {
        Commit::InDoubt => Some("the commit may or may not be on the branch".to_owned()),
        _ if !was_cut_short => None,
        Commit::Landed { id, .. } => Some(format!("the commit {id:.7} is on the branch")),
        Commit::NotSent | Commit::NotNeeded => Some("nothing was committed".to_owned()),
    });
    if !suspended.is_empty() {
        error.list(suspended).hint("the sync stays suspended until a run finishes, so run the same command again")
    } else if error.kind == ErrorKind::Cancelled && error.hints.is_empty() {
        error.hint("run the same command again to finish")
    } else {
        error
    }
}
