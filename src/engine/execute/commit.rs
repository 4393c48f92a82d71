//! Gets a group's commit onto its branch, by a push or through a pull request.

use super::{ClusterRun, Commit, Execution, pull_request};
use crate::engine::Event;
use crate::engine::observe::Repository;
use crate::engine::planned::Delivery;
use crate::error::{Error, ErrorKind, Result};
use crate::files::Files;
use crate::git::Pushed;
use crate::net::backoff;
use crate::plan::{Action, Outcome, Place};
use crate::settings::is_on;
use crate::text::text;

impl Execution<'_> {
    /// Returns false if someone else's commit has changed what should be written.
    pub(super) async fn deliver(&mut self) -> Result<bool> {
        let has_commit = self.plan().has_edits() || (self.project.creates_branch && self.approved().next().is_some());
        let (true, Some(repository)) = (has_commit, self.reached()) else { return Ok(true) };
        let (dialogue, label) = (&self.session.dialogue, self.label);
        match self.delivery {
            Delivery::Push => dialogue.step(label, Event::Started("Pushing the commit"), self.push(repository)).await,
            Delivery::PullRequest(commit) => {
                let plan = self.plan();
                let proposal = commit.deliver(&repository, &plan, &self.requested.authorship);
                let Some(url) = dialogue.step(label, Event::Started(commit.title()), proposal).await? else {
                    return Ok(false);
                };
                dialogue.frontend.show(label, Event::PullRequestOpen(&url));
                self.report.pull_requests.push(url);
                Ok(true)
            }
        }
    }

    /// After a lost race, the same edits are pushed on top of the rival's commit for as long as they are still right.
    async fn push(&mut self, mut repository: Repository) -> Result<bool> {
        let (edits, commit) = (self.plan().edits(), self.requested.authorship.commit(&self.plan().commit_message()));
        for pause in backoff() {
            self.commit = Commit::InDoubt;
            match repository.git.push(&repository.files, &edits, &commit, &self.project.branch, None).await {
                Ok(Pushed::Done(id, files)) => {
                    self.commit = Commit::Landed { id, replaced: repository.state.tip };
                    self.repository = Some(repository.after_push(files).into());
                    return Ok(true);
                }
                Ok(Pushed::LostRace) => self.commit = Commit::NotSent,
                Err(error) => {
                    if matches!(error.kind, ErrorKind::Refused | ErrorKind::Auth) {
                        self.commit = Commit::NotSent;
                    }
                    return Err(error);
                }
            }
            self.session.dialogue.frontend.show(self.label, Event::Pending("someone else pushed first; trying again"));
            tokio::time::sleep(pause).await;
            repository = repository.fetched_again().await?;
            self.repository = Some(repository.clone().into());
            if edits.is_empty() || !self.plan_still_holds(&repository).await? {
                break;
            }
        }
        Ok(false)
    }

    async fn plan_still_holds(&self, repository: &Repository) -> Result<bool> {
        let (branch, files) = (&repository.state.branch, &repository.files);
        for (cluster, _) in self.approved() {
            if let Some(recipe) = &cluster.recipe
                && !recipe.still_holds(self.session, &cluster.requested, &cluster.plan, branch, files).await?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns whether the run has waited for its pull request, and has seen it closed.
    pub(super) async fn await_merge(&self) -> Result<bool> {
        let (Some(repository), Some(request)) = (self.reached(), &self.project.pull_request) else { return Ok(false) };
        if self.report.pull_requests.is_empty() || !is_on(self.requested.request.options.commit.wait_for_merge) {
            return Ok(false);
        }
        let (dialogue, wait) = (&self.session.dialogue, pull_request::await_merge(&repository, &request.head));
        let is_closed = dialogue.step(self.label, Event::Started("Waiting for the merge"), wait).await?;
        if !is_closed {
            dialogue.warn(self.label, text!("the request was not merged within {Timeout}"; Timeout));
        }
        Ok(is_closed)
    }

    /// Checks that the closed pull request of an uninstall has taken the files off the branch.
    pub(super) async fn confirm_removal(&mut self) -> Result<()> {
        let Some(repository) = self.reached() else { return Ok(()) };
        let files = repository.fetched_again().await?.files;
        for path in self
            .report
            .changes
            .iter()
            .filter(|it| it.place == Place::Git && it.action == Action::Delete)
            .map(|it| &it.object)
        {
            if files.read(path)?.is_some() {
                return Err(Error::refused(format!(
                    "Flux is removed, but the pull request was closed and left `{path}`"
                ))
                .hint("reopen and merge it, or delete that folder yourself"));
            }
        }
        for run in &mut self.clusters {
            if let ClusterRun::Applied(applied) = run
                && applied.outcome == Outcome::Pending
            {
                applied.outcome = Outcome::Changed;
            }
        }
        self.report.project_outcome = Outcome::Changed;
        Ok(())
    }
}
