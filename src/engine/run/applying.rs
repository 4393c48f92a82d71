//! The writing half of a run: the project, each cluster's steps, and the one commit between them.

use futures::future::join_all;

use super::{ClusterRun, Push, RepositoryRun};
use crate::engine::Event;
use crate::engine::execute::{self, Executor};
use crate::engine::observe::{Repository, manifests};
use crate::engine::session::Session;
use crate::error::{Error, ErrorKind, Result};
use crate::files::Edited;
use crate::git::Pushed;
use crate::manifests::Installed;
use crate::net::backoff;
use crate::plan::{ClusterPlan, Outcome, PlanSummary, Stages, decide, guards};
use crate::report::Preview;
use crate::settings::is_on;
use crate::text::text;

/// How often a run plans again before it gives up on a branch that others keep changing under it.
const MAX_ROUNDS: usize = 12;

/// Why a round ended before the work was done. The next one plans from what is there now.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Again {
    ProjectCreated,
    BranchChanged,
    RequestClosed,
}

impl RepositoryRun {
    /// Carries out the plan, and plans again if the project was created, the branch has moved or the pull request was
    /// closed. Failures are recorded in the run.
    pub async fn apply(&mut self, session: &Session) {
        if self.error.is_none()
            && let Err(error) = Box::pin(self.rounds(session)).await
        {
            self.abort(session, error).await;
        }
        for cluster in self.clusters.iter().filter(|cluster| !cluster.is_finished) {
            session.frontend.show(cluster.target.name.as_deref(), Event::ClusterEnded(cluster.outcome.outcome));
        }
    }

    async fn rounds(&mut self, session: &Session) -> Result<()> {
        for _ in 0..MAX_ROUNDS {
            let Some(again) = self.round(session).await? else { return Ok(()) };
            let approved = self.summary();
            self.plan_again(session).await;
            self.error.take().map_or(Ok(()), Err)?;
            match again {
                Again::RequestClosed
                    if self.project.pull_request.as_ref().is_some_and(|request| request.open.is_none()) =>
                {
                    return Err(Error::refused("the pull request was closed without its changes reaching the branch")
                        .hint("run the command again to open a new one"));
                }
                Again::BranchChanged => self.approve_if_changed(session, &approved)?,
                _ => {}
            }
        }
        Err(Error::new("other commits keep changing what this run has to write")
            .with_kind(ErrorKind::Conflict)
            .hint("run the command again once they have stopped"))
    }

    /// Asks the frontend about a new plan, unless it changes nothing that `approved` did not.
    pub fn approve_if_changed(&self, session: &Session, approved: &PlanSummary) -> Result<()> {
        let summary = self.summary();
        if summary.changes.iter().all(|change| approved.changes.contains(change)) {
            return Ok(());
        }
        session.with_clock_stopped(|frontend| {
            frontend.approve_changed_plan(&Preview { parts: vec![(self.wave, summary)] })
        })
    }

    async fn round(&mut self, session: &Session) -> Result<Option<Again>> {
        if self.drafts().next().is_none() {
            return Ok(None);
        }
        if self.create_project(session).await? {
            return Ok(Some(Again::ProjectCreated));
        }
        if !self.project.defers_clusters() {
            self.run_stages(session, |plan| &plan.before_commit, false).await;
        }
        self.run_stages(session, |plan| &plan.before_merge, false).await;
        if self.plan().has_edits() || (self.project.creates_branch && self.drafts().next().is_some()) {
            let is_delivered = if self.project.pull_request.is_some() {
                self.propose(session).await?
            } else {
                self.push(session).await?
            };
            if !is_delivered {
                self.take_back_all(session).await;
                return Ok(Some(Again::BranchChanged));
            }
        }
        if self.project.defers_clusters() {
            return self.await_merge(session).await;
        }
        self.clusters
            .iter()
            .filter(|cluster| cluster.active().is_some())
            .for_each(|cluster| cluster.progress.pass_commit());
        if let Some(first) = self.clusters.iter().find(|cluster| cluster.active().is_some()) {
            let executor = first.executor(session, self.repository.as_ref(), session.deadline.clone());
            Executor { name: self.label.as_deref(), ..executor }.run(&self.project.settings).await?;
            if self.project_outcome == Outcome::Pending && self.project.pull_request.is_none() {
                self.project_outcome = Outcome::Changed;
            }
        }
        self.run_stages(session, |plan| &plan.after_commit, true).await;
        // Only an uninstall gets here with a pull request, since it does not wait for the merge to remove Flux.
        if self.await_merge(session).await?.is_some() {
            self.confirm_removal().await?;
        }
        Ok(None)
    }

    /// Checks that the closed pull request of an uninstall has taken the files off the branch.
    async fn confirm_removal(&mut self) -> Result<()> {
        let Some(repository) = &mut self.repository else { return Ok(()) };
        repository.refresh().await?;
        for cluster in &mut self.clusters {
            let Some(folder) = cluster.active().and_then(|draft| draft.folder.as_ref()) else { continue };
            if decide::removal_edits(&repository.files, folder)?.is_empty() {
                cluster.outcome.outcome = Outcome::Changed;
            } else {
                let message = format!("Flux is removed, but the pull request was closed and left `{}`", folder.path());
                cluster.fail(Error::refused(message).hint("reopen and merge it, or delete that folder yourself"));
            }
        }
        self.project_outcome = Outcome::Changed;
        Ok(())
    }

    /// Returns whether the plan rested on a guess about the new project, and so has to be made again.
    async fn create_project(&self, session: &Session) -> Result<bool> {
        let host = self.repository.as_ref().and_then(|repository| repository.host.as_ref());
        let Some(((owner, visibility), host)) = self.project.new_project.as_ref().zip(host) else { return Ok(false) };
        let project = self.step(session, "Creating the project", host.create_project(owner, *visibility)).await?;
        let has_other_branch = self.shared.options.repository.branch.is_none()
            && project.default_branch.is_some_and(|branch| branch != self.project.branch);
        Ok(has_other_branch || self.drafts().any(|draft| draft.plan.is_provisional))
    }

    /// Runs each cluster's stages side by side. A cluster that fails leaves the run, and its files leave the commit.
    async fn run_stages(&mut self, session: &Session, pick: fn(&ClusterPlan) -> &Stages, is_last: bool) {
        let (repository, push) = (self.repository.as_ref(), self.push);
        let is_merged = self.project.pull_request.is_none();
        let run = async |cluster: &mut ClusterRun| {
            let Some(stages) = cluster.active().map(|draft| pick(&draft.plan)) else { return };
            if !stages.0.is_empty() {
                let turn = cluster.target.turn(session).await;
                if let Err(error) =
                    Box::pin(cluster.executor(session, repository, turn.deadline.clone()).run(stages)).await
                {
                    let error = cluster.clean_up(session, repository, push, error).await;
                    cluster.fail(error);
                    return cluster.finish(session, false);
                }
            }
            if is_last {
                cluster.finish(session, is_merged);
            }
        };
        join_all(self.clusters.iter_mut().map(run)).await;
    }

    /// Pushes until the commit is in. Returns false if someone else's commit has changed what should be written.
    async fn push(&mut self, session: &Session) -> Result<bool> {
        let label = self.label.clone();
        session.restart_clock_in_fleet(session.timeout);
        session.step(label.as_deref(), Event::Started("Pushing the commit"), self.push_until_done(session)).await
    }

    async fn push_until_done(&mut self, session: &Session) -> Result<bool> {
        let (edits, commit) = (self.plan().edits(), self.authorship.commit(&self.plan().commit_message()));
        for pause in backoff() {
            let Some(repository) = &mut self.repository else { break };
            self.push = Push::InDoubt;
            match repository.remote.push(&repository.files, &edits, &commit, &self.project.branch, None).await {
                Ok(Pushed::Done(id)) => {
                    self.push = Push::Landed(id);
                    let (outdated, revision) = (repository.state.tip, format!("{}@sha1:{id}", self.project.branch));
                    self.clusters.iter().for_each(|cluster| cluster.progress.expect_revision(&revision, outdated));
                    return Ok(true);
                }
                Ok(Pushed::LostRace) => self.push = Push::NotSent,
                Err(error) => {
                    if matches!(error.kind, ErrorKind::Refused | ErrorKind::Auth) {
                        self.push = Push::NotSent;
                    }
                    return Err(error);
                }
            }
            session.frontend.show(self.label.as_deref(), Event::Pending("someone else pushed first; trying again"));
            tokio::time::sleep(pause).await;
            repository.refresh().await?;
            if edits.is_empty() || !self.plan_still_holds(session).await? {
                break;
            }
        }
        Ok(false)
    }

    /// Whether the same files would be written on top of the branch as it is now.
    async fn plan_still_holds(&self, session: &Session) -> Result<bool> {
        let Some(Repository { files, state, .. }) = &self.repository else { return Ok(false) };
        for (target, draft) in self.clusters.iter().filter_map(|cluster| Some((&cluster.target, cluster.active()?))) {
            let holds = match (&draft.observation, &draft.folder) {
                (Some(observation), _) => {
                    Installed::in_git(files, &observation.folder)?.as_settings() == observation.in_git.as_settings()
                        && manifests::desired_on(session, target, observation, &state.branch, files).await?
                            == observation.desired
                        && guards::of_folder(observation, &Edited { base: files, edits: &draft.plan.edits })?.is_none()
                }
                (None, Some(folder)) => {
                    draft.plan.edits.is_empty() || decide::removal_edits(files, folder)? == draft.plan.edits
                }
                (None, None) => true,
            };
            if !holds {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Opens or updates the pull request. Returns false if someone else has just pushed to its branch.
    async fn propose(&mut self, session: &Session) -> Result<bool> {
        let (Some(repository), Some(request), Some(commit)) =
            (&self.repository, &self.project.pull_request, &self.proposed_commit)
        else {
            return Ok(false);
        };
        let title = if request.is_current && request.open.is_some() {
            "Finding the open request"
        } else {
            "Proposing the commit"
        };
        let url =
            self.step(session, title, commit.deliver(repository, &self.plan(), request, &self.authorship)).await?;
        url.iter().for_each(|url| session.frontend.show(self.label.as_deref(), Event::PullRequestOpen(url)));
        let is_open = url.is_some();
        self.pull_request_url = url.or(self.pull_request_url.take());
        Ok(is_open)
    }

    async fn await_merge(&self, session: &Session) -> Result<Option<Again>> {
        let (Some(repository), Some(request)) = (&self.repository, &self.project.pull_request) else { return Ok(None) };
        if self.pull_request_url.is_none() || !is_on(self.shared.options.commit.wait_for_merge) {
            return Ok(None);
        }
        let is_closed = self
            .step(session, "Waiting for the merge", execute::await_merge(session, repository, &request.head))
            .await?;
        if !is_closed {
            session.warn(self.label.as_deref(), text!("the request was not merged within {Timeout}"; Timeout));
        }
        Ok(is_closed.then_some(Again::RequestClosed))
    }
}

impl ClusterRun {
    /// `is_complete` says whether everything that was planned for the cluster is now done.
    fn finish(&mut self, session: &Session, is_complete: bool) {
        self.is_finished = true;
        if is_complete && self.outcome.outcome == Outcome::Pending {
            self.outcome.outcome = Outcome::Changed;
        }
        self.outcome.revision = self.progress.revision().or(self.outcome.revision.take());
        session.frontend.show(self.target.name.as_deref(), Event::ClusterEnded(self.outcome.outcome));
    }
}
