//! Takes the clusters of one repository and one wave through planning and applying. They share one commit.

mod applying;
mod clean_up;
mod planning;

pub use planning::plan_all;

use super::Event;
use super::draft::Draft;
use super::execute::{Executor, Progress, ProposedCommit};
use super::observe::Repository;
use super::session::Session;
use super::setup::{self, Access, Authorship};
use super::target::Target;
use crate::error::{Error, Result};
use crate::manifests::ClusterRequest;
use crate::net::{Deadline, Http};
use crate::plan::{Change, ClusterOutcome, Goal, Outcome, PlanSummary, ProjectPlan, RepositoryPlan};
use crate::settings::is_on;
use crate::values::CommitId;

pub struct RepositoryRun {
    goal: Goal,
    pub wave: u64,
    /// The options that all of its clusters agree on, and the client that goes with them.
    shared: ClusterRequest,
    http: Http,
    /// Absent only for an uninstall that leaves the host alone.
    access: Option<Access>,
    authorship: Authorship,
    /// Tells this run's shared steps from those of the runs beside it.
    label: Option<String>,
    /// Set once the clusters have been sorted by the branch that each syncs.
    branch: Option<String>,
    pub clusters: Vec<ClusterRun>,
    pub repository: Option<Repository>,
    project: ProjectPlan,
    proposed_commit: Option<ProposedCommit>,
    push: Push,
    /// Everything that was planned, over all rounds of planning.
    pub changes: Vec<Change>,
    pub project_outcome: Outcome,
    pub pull_request_url: Option<String>,
    /// A failure that is not that of a single cluster.
    pub error: Option<Error>,
}

pub struct ClusterRun {
    pub target: Target,
    /// It is `Pending` from the first plan that has changes until they are made.
    pub outcome: ClusterOutcome,
    /// Absent until the cluster is planned, and if its planning failed.
    draft: Option<Draft>,
    progress: Progress,
    is_finished: bool,
}

/// How far the commit has got.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Push {
    NotSent,
    /// It was sent, and no answer came.
    InDoubt,
    Landed(CommitId),
}

impl ClusterRun {
    fn new(target: Target) -> Self {
        let outcome = ClusterOutcome { name: target.name.clone(), wave: target.wave(), ..ClusterOutcome::default() };
        Self { target, outcome, draft: None, progress: Progress::default(), is_finished: false }
    }

    /// The cluster's plan, unless it has failed and so is out of the run and out of the commit.
    fn active(&self) -> Option<&Draft> {
        self.draft.as_ref().filter(|_| self.outcome.outcome != Outcome::Failed)
    }

    fn fail(&mut self, error: Error) {
        (self.outcome.outcome, self.outcome.error) = (Outcome::Failed, Some(error));
    }

    fn executor<'a>(
        &'a self,
        session: &'a Session,
        repository: Option<&'a Repository>,
        deadline: Deadline,
    ) -> Executor<'a> {
        let draft = self.draft.as_ref();
        Executor {
            session,
            deadline,
            name: self.target.name.as_deref(),
            http: &self.target.http,
            host: repository.and_then(|repository| repository.host.as_deref()),
            previous_host: draft.and_then(|draft| draft.previous_host.as_deref()),
            cluster: draft.and_then(|draft| draft.cluster.as_deref()),
            watched: draft.map_or(&[], |draft| &draft.plan.watched),
            progress: &self.progress,
        }
    }
}

impl RepositoryRun {
    /// Finds the repository and the login for a group of at least one cluster.
    pub async fn new(session: &Session, goal: Goal, mut targets: Vec<Target>, is_one_of_several: bool) -> Result<Self> {
        let authorship = Authorship::new(session, &targets[0].request)?;
        let access = match goal {
            Goal::Uninstall => setup::access_for_removal(session, &mut targets).await?,
            _ => Some(setup::access(session, &mut targets, goal.into()).await?),
        };
        let mut run = Self::of(goal, access, authorship, targets.into_iter().map(ClusterRun::new).collect());
        run.label.take_if(|_| !is_one_of_several);
        Ok(run)
    }

    fn of(goal: Goal, access: Option<Access>, authorship: Authorship, clusters: Vec<ClusterRun>) -> Self {
        let first = &clusters[0].target;
        let name = first.name.clone().unwrap_or_default();
        Self {
            goal,
            wave: first.wave(),
            shared: first.request.clone(),
            http: first.http.clone(),
            access,
            authorship,
            label: Some(if clusters.len() == 1 { name } else { format!("{name} and {} more", clusters.len() - 1) }),
            branch: None,
            clusters,
            repository: None,
            project: ProjectPlan::default(),
            proposed_commit: None,
            push: Push::NotSent,
            changes: Vec::new(),
            project_outcome: Outcome::Unchanged,
            pull_request_url: None,
            error: None,
        }
    }

    fn drafts(&self) -> impl Iterator<Item = &Draft> {
        self.clusters.iter().filter_map(ClusterRun::active)
    }

    fn plan(&self) -> RepositoryPlan<'_> {
        RepositoryPlan { project: &self.project, clusters: self.drafts().map(|draft| &draft.plan).collect() }
    }

    /// What the latest plan changes.
    pub fn summary(&self) -> PlanSummary {
        let plan = self.plan();
        plan.summary(if plan.clusters.is_empty() { Vec::new() } else { plan.changes() })
    }

    pub fn is_dry_run(&self) -> bool {
        is_on(self.shared.options.run.dry_run)
    }

    /// Ends the run for every cluster that has not finished.
    pub fn fail(&mut self, error: Error) {
        let unfinished = self.clusters.iter_mut().filter(|cluster| !cluster.is_finished);
        unfinished.for_each(|cluster| cluster.outcome.outcome = Outcome::Failed);
        self.error = Some(error);
    }

    /// Leaves a run of a later wave untouched. Whatever its planning found is looked at again when its turn comes.
    pub fn hold_back(&mut self) {
        self.error = None;
        for cluster in &mut self.clusters {
            (cluster.outcome.outcome, cluster.outcome.error) = (Outcome::Pending, None);
        }
    }

    /// Runs a visible step that all clusters share.
    async fn step<T>(&self, session: &Session, title: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
        session.restart_clock_in_fleet(session.timeout);
        session.step(self.label.as_deref(), Event::Started(title), work).await
    }
}
