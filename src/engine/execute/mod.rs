//! From approved to applied or failed: the project, each cluster's stages, and the one commit between them.

mod clean_up;
mod commit;
mod journal;
mod proof;
mod publish;
mod pull_request;
mod steps;
mod tree;
mod waiting;

use std::sync::Arc;

use futures::future::join_all;
pub use pull_request::{ProposedCommit, Proposer};

use self::journal::Journal;
use self::steps::Executor;
use super::Event;
use super::consent::ApprovedGroup;
use super::observe::Repository;
use super::planned::{Delivery, PlannedCluster, PlannedGroup, SharedPlan};
use super::requested::{RequestedCluster, RequestedRepository};
use super::session::Session;
use crate::error::{Error, Result};
use crate::plan::{ClusterOutcome, ClusterPlan, Outcome, ProjectPlan, Report, RepositoryPlan, Stages};
use crate::values::CommitId;

/// What came of executing one plan.
pub struct Executed {
    pub report: Report,
    /// Set if the plan went out of date before its work was done.
    pub outdated: Option<Outdated>,
}

/// The clusters that need a new plan.
pub struct Outdated {
    pub reason: Reason,
    pub requested: Arc<RequestedRepository>,
    pub clusters: Vec<RequestedCluster>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    /// The plan rested on a guess about a project that did not exist yet.
    ProjectCreated,
    BranchChanged,
    RequestClosed,
}

impl Reason {
    /// Fails if the new plans would only open the request that someone has just closed.
    pub fn check(self, groups: &[PlannedGroup]) -> Result<()> {
        let opens_again = |group: &PlannedGroup| {
            let project = group.shared.as_ref().map(|shared| &shared.project);
            project.is_ok_and(|it| it.defers_clusters() && it.pull_request.iter().any(|request| request.open.is_none()))
        };
        if self == Self::RequestClosed && groups.iter().any(opens_again) {
            return Err(Error::refused("the pull request was closed without its changes reaching the branch")
                .hint("run the command again to open a new one"));
        }
        Ok(())
    }
}

/// One cluster while its group is executed.
enum ClusterRun {
    Approved { cluster: Box<PlannedCluster>, journal: Journal },
    Applied(ClusterOutcome),
    Failed(ClusterOutcome),
}

/// How far the group's commit has got.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Commit {
    NotSent,
    /// It was sent, and no answer came.
    InDoubt,
    /// `replaced` is the earlier tip, which a lagging mirror may still serve.
    Landed {
        id: CommitId,
        replaced: Option<CommitId>,
    },
    /// There was nothing to push, and the stages after the commit have begun.
    NotNeeded,
}

struct Execution<'a> {
    session: &'a Session,
    requested: &'a RequestedRepository,
    label: Option<&'a str>,
    project: &'a ProjectPlan,
    delivery: &'a Delivery,
    /// The repository as it was last seen.
    repository: Option<Arc<Repository>>,
    clusters: Vec<ClusterRun>,
    commit: Commit,
    /// Each cluster's entry is as it was planned, until `clusters` says otherwise.
    report: Report,
}

pub async fn execute(session: &Session, approved: ApprovedGroup) -> Executed {
    let group = approved.into_plan();
    let report = group.report();
    let PlannedGroup { requested, label, clusters, failed, shared, .. } = group;
    for cluster in &failed {
        session.dialogue.frontend.show(cluster.requested.name.as_deref(), Event::ClusterEnded(Outcome::Failed));
    }
    let Ok(SharedPlan { repository, project, delivery }) = shared else { return Executed { report, outdated: None } };
    let approved = |cluster| ClusterRun::Approved { cluster: Box::new(cluster), journal: Journal::default() };
    let mut execution = Execution {
        session,
        requested: &requested,
        label: label.as_deref(),
        project: &project,
        delivery: &delivery,
        repository,
        clusters: clusters.into_iter().map(approved).collect(),
        commit: Commit::NotSent,
        report,
    };
    let (reason, error) = match session.unless_cancelled(execution.run()).await {
        Ok(reason) => (reason, None),
        Err(error) => (None, Some(execution.clean_up(error).await)),
    };
    let (report, clusters) = execution.end(error, reason.is_some());
    Executed { report, outdated: reason.map(|reason| Outdated { reason, requested, clusters }) }
}

impl Execution<'_> {
    /// Returns why the plan is out of date, if it is.
    async fn run(&mut self) -> Result<Option<Reason>> {
        if self.approved().next().is_none() {
            return Ok(None);
        }
        if self.create_project().await? {
            return Ok(Some(Reason::ProjectCreated));
        }
        if !self.project.defers_clusters() {
            self.run_stages(|plan| &plan.before_commit).await;
        }
        self.run_stages(|plan| &plan.before_merge).await;
        if !self.deliver().await? {
            self.take_back_all().await;
            return Ok(Some(Reason::BranchChanged));
        }
        if self.project.defers_clusters() {
            return Ok(self.await_merge().await?.then_some(Reason::RequestClosed));
        }
        if self.commit == Commit::NotSent {
            self.commit = Commit::NotNeeded;
        }
        self.set_up_project().await?;
        self.finish_clusters().await;
        // A request that is still open here deletes the files of a Flux that has just been removed.
        if self.await_merge().await? {
            self.confirm_removal().await?;
        }
        Ok(None)
    }

    /// The clusters that are still under way.
    fn approved(&self) -> impl Iterator<Item = (&PlannedCluster, &Journal)> {
        self.clusters.iter().filter_map(|run| match run {
            ClusterRun::Approved { cluster, journal } => Some((&**cluster, journal)),
            _ => None,
        })
    }

    fn plan(&self) -> RepositoryPlan<'_> {
        RepositoryPlan { project: self.project, clusters: self.approved().map(|(cluster, _)| &cluster.plan).collect() }
    }

    /// The repository, for a step that starts now and that all clusters share.
    fn reached(&self) -> Option<Repository> {
        self.repository.as_ref().map(|repository| repository.until(self.session.deadline()))
    }

    /// Returns whether the plan rested on a guess about the new project.
    async fn create_project(&self) -> Result<bool> {
        let host = self.reached().and_then(|repository| repository.host);
        let Some(((owner, visibility), host)) = self.project.new_project.as_ref().zip(host) else { return Ok(false) };
        let creation = host.create_project(owner, *visibility, &self.project.branch);
        let project = self.session.dialogue.step(self.label, Event::Started("Creating the project"), creation).await?;
        let has_other_branch = self.requested.request.options.repository.branch.is_none()
            && project.default_branch.is_some_and(|branch| branch != self.project.branch);
        Ok(has_other_branch || self.approved().any(|(cluster, _)| cluster.plan.is_provisional))
    }

    async fn set_up_project(&mut self) -> Result<()> {
        let Some((cluster, journal)) = self.approved().next() else { return Ok(()) };
        let executor = self.surroundings().executor(cluster, journal, self.session.deadline());
        Executor { name: self.label, ..executor }.run(&self.project.settings).await?;
        if self.report.project_outcome == Outcome::Pending && self.project.pull_request.is_none() {
            self.report.project_outcome = Outcome::Changed;
        }
        Ok(())
    }

    fn surroundings(&self) -> Surroundings<'_> {
        Surroundings { session: self.session, repository: self.repository.clone(), commit: self.commit }
    }

    /// Runs each cluster's stages side by side. A cluster that fails leaves the run, and its files leave the commit.
    async fn run_stages(&mut self, pick: fn(&ClusterPlan) -> &Stages) {
        let around = Surroundings { session: self.session, repository: self.repository.clone(), commit: self.commit };
        join_all(self.clusters.iter_mut().map(|run| run.run_stages(&around, pick))).await;
    }

    async fn finish_clusters(&mut self) {
        let around = Surroundings { session: self.session, repository: self.repository.clone(), commit: self.commit };
        let (is_merged, changes_project) = (self.project.pull_request.is_none(), self.project.has_changes());
        let finish = async |run: &mut ClusterRun| {
            run.run_stages(&around, |plan| &plan.after_commit).await;
            let ClusterRun::Approved { cluster, journal } = run else { return };
            let has_changes =
                cluster.outcome.outcome == Outcome::Pending || (changes_project && cluster.plan.name.is_none());
            let outcome = match (has_changes, is_merged && cluster.plan.held_until.is_none()) {
                (false, _) => Outcome::Unchanged,
                (true, true) => Outcome::Changed,
                (true, false) => Outcome::Pending,
            };
            let tip = || around.repository.as_ref()?.state.revision();
            let revision = match journal.revision() {
                // An artifact's own revision is its digest.
                Some(applied) if applied.contains("@sha256:") => tip(),
                None if cluster.plan.held_until.is_some() => None,
                applied => applied.or(around.pushed_revision()),
            };
            let revision = revision.or(cluster.outcome.revision.clone());
            around.session.dialogue.frontend.show(cluster.plan.name.as_deref(), Event::ClusterEnded(outcome));
            let objects = journal.entries().tally.or(cluster.outcome.objects);
            *run = ClusterRun::Applied(ClusterOutcome { outcome, revision, objects, ..cluster.outcome.clone() });
        };
        join_all(self.clusters.iter_mut().map(finish)).await;
    }

    /// The report, and the clusters that have not ended. `error` is the failure of all of those.
    fn end(self, error: Option<Error>, goes_on: bool) -> (Report, Vec<RequestedCluster>) {
        let (mut report, mut unfinished) = (Report { error, ..self.report }, Vec::new());
        for (entry, run) in report.clusters.iter_mut().zip(self.clusters) {
            match run {
                ClusterRun::Applied(outcome) | ClusterRun::Failed(outcome) => *entry = outcome,
                ClusterRun::Approved { cluster, .. } if goes_on => unfinished.push(cluster.requested),
                ClusterRun::Approved { .. } => {
                    if report.error.is_some() {
                        entry.outcome = Outcome::Failed;
                    }
                    self.session.dialogue.frontend.show(entry.name.as_deref(), Event::ClusterEnded(entry.outcome));
                }
            }
        }
        (report, unfinished)
    }
}

/// What a cluster's stages need to know of the group around them.
struct Surroundings<'a> {
    session: &'a Session,
    repository: Option<Arc<Repository>>,
    commit: Commit,
}

impl Surroundings<'_> {
    fn pushed_revision(&self) -> Option<String> {
        if let Commit::Landed { .. } = self.commit { self.repository.as_ref()?.state.revision() } else { None }
    }
}

impl ClusterRun {
    async fn run_stages(&mut self, around: &Surroundings<'_>, pick: fn(&ClusterPlan) -> &Stages) {
        let Self::Approved { cluster, journal } = self else { return };
        let stages = pick(&cluster.plan);
        if stages.0.is_empty() {
            return;
        }
        let _turn = around.session.turn().await;
        let executor = around.executor(cluster, journal, cluster.requested.deadline(around.session));
        if let Err(error) = Box::pin(executor.run(stages)).await {
            let error = Box::pin(around.clean_up(cluster, journal, error)).await;
            around.session.dialogue.frontend.show(cluster.plan.name.as_deref(), Event::ClusterEnded(Outcome::Failed));
            *self = Self::Failed(cluster.outcome.clone().failed(error));
        }
    }
}
