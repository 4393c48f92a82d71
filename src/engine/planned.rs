//! The planned phase. Nothing here changes once it is made; a run that has to plan again makes new values.

use std::sync::Arc;

use super::execute::ProposedCommit;
use super::observe::{Recipe, Repository};
use super::requested::{RequestedCluster, RequestedRepository};
use crate::error::Error;
use crate::plan::{ClusterOutcome, ClusterPlan, Outcome, PlanSummary, ProjectPlan, Report, RepositoryPlan};
use crate::settings::is_on;

pub struct PlannedCluster {
    pub requested: RequestedCluster,
    pub plan: ClusterPlan,
    /// How its edits were worked out. It is absent if the run does not read the repository.
    pub recipe: Option<Recipe>,
    /// Its entry in the report of a dry run.
    pub outcome: ClusterOutcome,
}

/// A cluster that could not be read, or that a guard stopped. It is left out of the commit.
pub struct FailedCluster {
    pub requested: RequestedCluster,
    pub error: Error,
}

/// The clusters of one wave that sync one branch of one repository. They share a commit.
pub struct PlannedGroup {
    pub requested: Arc<RequestedRepository>,
    pub wave: u64,
    /// Tells the steps of this group from those of the groups beside it.
    pub label: Option<String>,
    pub clusters: Vec<PlannedCluster>,
    pub failed: Vec<FailedCluster>,
    /// An error here stops all of the group's clusters.
    pub shared: Result<SharedPlan, Error>,
}

/// The part of a group's plan that belongs to no single cluster.
#[derive(Default)]
pub struct SharedPlan {
    pub repository: Option<Arc<Repository>>,
    pub project: ProjectPlan,
    pub delivery: Delivery,
}

/// How the commit gets onto the branch.
#[derive(Default)]
pub enum Delivery {
    #[default]
    Push,
    PullRequest(ProposedCommit),
}

impl FailedCluster {
    pub fn outcome(&self) -> ClusterOutcome {
        self.requested.outcome().failed(self.error.clone())
    }
}

impl PlannedGroup {
    pub fn is_dry_run(&self) -> bool {
        is_on(self.requested.request.options.run.dry_run)
    }

    fn plan(&self) -> Option<RepositoryPlan<'_>> {
        let (shared, clusters) = (self.shared.as_ref().ok()?, self.clusters.iter().map(|cluster| &cluster.plan));
        (!self.clusters.is_empty()).then(|| RepositoryPlan { project: &shared.project, clusters: clusters.collect() })
    }

    /// What this run changes.
    pub fn summary(&self) -> PlanSummary {
        let waits_for_merge = is_on(self.requested.request.options.commit.wait_for_merge);
        let summary = self.plan().map(|plan| plan.summary(plan.changes(waits_for_merge))).unwrap_or_default();
        let stopped =
            self.clusters.iter().filter_map(|cluster| Some((&cluster.requested, self.shared.as_ref().err()?)));
        let left_out = self.failed.iter().map(|cluster| (&cluster.requested, &cluster.error)).chain(stopped);
        let left_out = left_out.filter_map(|(cluster, error)| Some((cluster.name.clone()?, error.message.clone())));
        PlanSummary { left_out: left_out.collect(), ..summary }
    }

    /// The report of a dry run.
    pub fn report(&self) -> Report {
        let changes_project = self.plan().is_some_and(|plan| plan.project.has_changes());
        let planned = self.clusters.iter().map(|cluster| {
            // Outside a fleet, the cluster's outcome is that of the whole run.
            let is_touched = changes_project && cluster.requested.name.is_none();
            ClusterOutcome {
                outcome: if is_touched { Outcome::Pending } else { cluster.outcome.outcome },
                ..cluster.outcome.clone()
            }
        });
        let report = Report {
            changes: self.summary().changes,
            clusters: planned.chain(self.failed.iter().map(FailedCluster::outcome)).collect(),
            project_outcome: if changes_project { Outcome::Pending } else { Outcome::Unchanged },
            ..Report::default()
        };
        match &self.shared {
            Ok(_) => report,
            Err(error) => report.stopped_by(error.clone()),
        }
    }

    /// Gives the plan up, so that its clusters can be planned again.
    pub fn into_requested(self) -> (Arc<RequestedRepository>, Vec<RequestedCluster>) {
        let planned = self.clusters.into_iter().map(|cluster| cluster.requested);
        (self.requested, planned.chain(self.failed.into_iter().map(|cluster| cluster.requested)).collect())
    }
}
