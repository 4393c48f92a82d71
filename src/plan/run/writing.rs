//! A run's writes: the project, each cluster's steps, and the one commit between them.

use futures::future::join_all;

use super::{Active, Again, Goal, Run};
use crate::error::{Error, Result};
use crate::files::Edited;
use crate::git::Pushed;
use crate::net::backoff;
use crate::plan::execute::{self, Delivered, Executor, Learned};
use crate::plan::observe::Repository;
use crate::plan::stages::{ClusterPlan, Plan, Stages};
use crate::plan::{Event, Outcome, Report, guards};
use crate::settings::is_on;

impl<'a> Run<'a> {
    pub(super) async fn execute(
        &self,
        mut plan: Plan,
        repository: Option<&mut Repository>,
        mut active: Vec<Active<'a>>,
        report: &mut Report,
    ) -> Result<Option<Again>> {
        let session = self.session;
        let host = repository.as_ref().and_then(|repository| repository.host.clone());
        if let Some(((owner, visibility), host)) = plan.new_project.as_ref().zip(host) {
            let project = self.step("Creating the project", host.create_project(owner, *visibility)).await?;
            let is_guessed = active
                .iter()
                .filter_map(|cluster| cluster.draft.situation.as_ref())
                .any(|situation| situation.link.is_provisional);
            let has_other_branch = self.options().repository.branch.is_none()
                && project.default_branch.is_some_and(|branch| branch != plan.branch);
            if is_guessed || has_other_branch {
                return Ok(Some(Again::ProjectCreated));
            }
        }

        if plan.proposal.is_none() {
            self.run_stages(&mut plan, &mut active, report, |plan| &plan.before_commit).await;
        }
        self.run_stages(&mut plan, &mut active, report, |plan| &plan.before_merge).await;
        if let Some(repository) = repository.filter(|_| plan.has_edits() || (plan.creates_branch && !active.is_empty()))
        {
            let title = match &plan.proposal {
                None => "Pushing the commit",
                Some(proposal) if proposal.is_current => "Finding the open request",
                Some(_) => "Proposing the commit",
            };
            let delivered = self.step(title, self.commit(&plan, repository, &active)).await;
            let outdated = repository.state.tip;
            match delivered {
                Ok(Delivered::Pushed(Pushed::Done(commit))) => {
                    for cluster in &active {
                        cluster.executor.learned.outdated.set(outdated);
                        cluster.executor.learned.revision.replace(Some(format!("{}@sha1:{commit}", plan.branch)));
                    }
                }
                Ok(Delivered::Proposed(url)) => return self.follow_request(&plan, repository, url, report).await,
                other => {
                    for (cluster, own) in active.iter().zip(&plan.clusters) {
                        cluster.executor.take_back(&own.before_commit).await;
                    }
                    return other.map(|_| Some(Again::BranchChanged)).map_err(|error| self.with_fitting_hints(error));
                }
            }
        }
        active.iter().for_each(|cluster| cluster.executor.learned.is_committed.set(true));
        if let Some(first) = active.first() {
            let shared = Executor {
                name: self.label.clone(),
                host: first.executor.host.clone(),
                previous_host: None,
                cluster: None,
                watched: Vec::new(),
                learned: Learned::default(),
                session,
            };
            shared.run(&plan.settings).await?;
        }
        self.run_stages(&mut plan, &mut active, report, |plan| &plan.after_commit).await;
        for cluster in active {
            let outcome = &mut report.clusters[cluster.index];
            outcome.revision = cluster.executor.learned.revision.take().or(outcome.revision.take());
        }
        Ok(None)
    }

    fn with_fitting_hints(&self, mut error: Error) -> Error {
        if self.goal != Goal::Uninstall {
            return error;
        }
        error.hints.retain(|hint| !hint.contains("--pull-request"));
        error.hint("run it without `--delete-manifests`, and remove the folder from Git afterwards")
    }

    /// Runs each cluster's stages side by side, and drops the clusters that fail from the run and from its commit.
    async fn run_stages(
        &self,
        plan: &mut Plan,
        active: &mut Vec<Active<'a>>,
        report: &mut Report,
        pick: fn(&ClusterPlan) -> &Stages,
    ) {
        let runs = active.iter().zip(&plan.clusters).enumerate().map(async |(position, (cluster, own))| {
            let result = cluster.executor.run(pick(own)).await;
            if result.is_err() {
                cluster.executor.take_back(&own.before_commit).await;
            }
            result.err().map(|error| (position, error))
        });
        let failures: Vec<(usize, Error)> = join_all(runs).await.into_iter().flatten().collect();
        for (position, error) in failures.into_iter().rev() {
            plan.clusters.remove(position);
            let outcome = &mut report.clusters[active.remove(position).index];
            (outcome.outcome, outcome.error) = (Outcome::Failed, Some(error));
        }
    }

    /// Pushes until the commit is in. A lost race is reported only if the rival's commit changes the decision.
    async fn commit(&self, plan: &Plan, repository: &mut Repository, active: &[Active<'a>]) -> Result<Delivered> {
        for pause in backoff() {
            let delivered = execute::deliver(repository, plan, &self.authorship).await?;
            if !matches!(delivered, Delivered::Pushed(Pushed::LostRace)) {
                return Ok(delivered);
            }
            self.tell(Event::Pending("someone else pushed first; trying again"));
            tokio::time::sleep(pause).await;
            repository.refresh().await?;
            for situation in active.iter().filter_map(|cluster| cluster.draft.situation.as_ref()) {
                let edited = Edited { base: &repository.files, edits: &situation.desired.edits };
                if !plan.has_edits()
                    || !situation.still_holds(self.session, repository).await?
                    || guards::of_folder(situation, &edited)?.is_some()
                {
                    return Ok(delivered);
                }
            }
        }
        unreachable!("the backoff is endless")
    }

    async fn follow_request(
        &self,
        plan: &Plan,
        repository: &Repository,
        url: String,
        report: &mut Report,
    ) -> Result<Option<Again>> {
        let session = self.session;
        self.tell(Event::PullRequestOpen(&url));
        report.pull_request = Some(url);
        let Some(proposal) = plan.proposal.as_ref().filter(|_| is_on(self.options().commit.wait_for_merge)) else {
            return Ok(None);
        };
        let is_closed =
            self.step("Waiting for the merge", execute::await_merge(session, repository, &proposal.head)).await?;
        if !is_closed {
            self.tell(Event::Warning("the request was not merged within `--timeout`"));
        }
        Ok(is_closed.then_some(Again::RequestClosed))
    }
}
