//! What a run is for, and how it ended.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Change, ClusterPlan, Transition};
use crate::error::Error;
use crate::settings::Command;
use crate::settings::is_on;
use crate::state::ObservedCluster;

/// What a plan is to achieve.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Goal {
    /// Tie the cluster to the repository, or bring it up to date.
    Bootstrap,
    /// Replace the cluster's deploy key or deploy token.
    RotateKey,
    /// Remove Flux and revoke its credential. Workloads stay.
    Uninstall,
}

/// How a run ended. A later variant outweighs an earlier one when the outcomes of several clusters are combined.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Outcome {
    /// There was nothing to change.
    #[default]
    Unchanged,
    /// Every change was made, and was seen to work.
    Changed,
    /// There are changes that were not made: a dry run, an open pull request, a wave that was held back, or a commit
    /// that waits for its tag or its signature.
    Pending,
    /// The run failed.
    Failed,
}

/// How a run ended for one cluster.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterOutcome {
    /// The cluster's name in a fleet.
    pub name: Option<String>,
    /// The wave that it belongs to.
    pub wave: u64,
    /// Its kube context, unless only Git was touched.
    pub context: Option<String>,
    /// The folder that it syncs.
    pub path: Option<String>,
    /// The repository, as people name it.
    pub repository: Option<String>,
    /// The URL that the cluster fetches from.
    pub url: Option<String>,
    /// The public half of the cluster's SSH key, if it has one.
    pub public_key: Option<String>,
    /// How the run ended.
    pub outcome: Outcome,
    /// What the cluster has applied, or without a cluster what Git holds, as `BRANCH@sha1:COMMIT`.
    pub revision: Option<String>,
    /// How many of the sources, Kustomizations and HelmReleases below the root are ready, if the run counted them.
    pub objects: Option<crate::health::Tally>,
    /// What could not be checked, so that drift there would have gone unseen.
    pub unchecked: Vec<String>,
    /// Why it failed.
    pub error: Option<Error>,
    #[serde(skip)]
    pub(crate) is_first_install: bool,
    #[serde(skip)]
    pub(crate) awaits_merge: bool,
    /// What someone has to do before the cluster takes the commit. A dry run has none, since it made no commit.
    #[serde(skip)]
    pub(crate) held_until: Option<String>,
    #[serde(skip)]
    pub(crate) deletes_workloads: bool,
}

/// What a run planned, and what came of it.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Report {
    /// The changes that were planned. After a failure, not all of them were made.
    pub changes: Vec<Change>,
    /// Each cluster, in the order of the config file.
    pub clusters: Vec<ClusterOutcome>,
    /// The URL of each pull request that was opened, updated or found open.
    pub pull_requests: Vec<String>,
    /// Every warning that the run gave.
    pub warnings: Vec<String>,
    /// A failure that is not that of a single cluster.
    pub error: Option<Error>,
    /// The outcome for the project itself, which may change although no cluster does.
    pub(crate) project_outcome: Outcome,
}

impl From<Error> for Report {
    fn from(error: Error) -> Self {
        Self { error: Some(error), ..Self::default() }
    }
}

impl ClusterOutcome {
    /// This entry with what was observed and planned filled in.
    pub(crate) fn planned(self, observed: &ObservedCluster, plan: &ClusterPlan) -> Self {
        let observation = observed.sync.known();
        Self {
            context: observed.context.as_ref().map(|context| context.name.clone()),
            repository: observation.map(|observation| observation.repository.address.to_string()),
            path: observation.map(|observation| observation.folder.cluster.to_string()),
            url: observation.map(|observation| observation.link.url.to_string()),
            public_key: plan.public_key.as_ref().map(ToString::to_string),
            held_until: if is_on(observed.request.options.run.dry_run) { None } else { plan.held_until.clone() },
            outcome: if plan.changes().is_empty() && plan.held_until.is_none() {
                Outcome::Unchanged
            } else {
                Outcome::Pending
            },
            revision: observation.and_then(|observation| match &observation.cluster {
                Some(cluster) => cluster.applied_revision().map(str::to_owned),
                None => observation.repository.revision(),
            }),
            is_first_install: plan.transition == Transition::FirstInstall,
            awaits_merge: plan.awaits_merge,
            objects: plan.tally,
            deletes_workloads: plan.deletes_workloads,
            ..self
        }
    }

    pub(crate) fn failed(self, error: Error) -> Self {
        Self { outcome: Outcome::Failed, error: Some(error), ..self }
    }
}

impl Outcome {
    /// Work that was pending in one round, and that the next has no need for, has been done.
    fn followed_by(self, later: Self) -> Self {
        if later == Self::Unchanged && self != Self::Unchanged { Self::Changed } else { later }
    }
}

impl Report {
    /// The report of a run that this error has ended for every cluster that was not done.
    pub(crate) fn stopped_by(mut self, error: Error) -> Self {
        let unfinished = self.clusters.iter_mut().filter(|cluster| cluster.outcome != Outcome::Changed);
        unfinished.for_each(|cluster| cluster.outcome = Outcome::Failed);
        Self { error: Some(error), ..self }
    }

    /// The report of a wave that is not started. Whatever its planning found is looked at again when its turn comes.
    pub(crate) fn held_back(mut self) -> Self {
        self.clusters.iter_mut().for_each(|cluster| (cluster.outcome, cluster.error) = (Outcome::Pending, None));
        Self { error: None, ..self }
    }

    /// The report of two rounds, the later of which was planned after the first went out of date.
    pub(crate) fn followed_by(mut self, later: Self) -> Self {
        let planned_again: BTreeSet<_> = later.changes.iter().map(|change| (&change.cluster, &change.object)).collect();
        self.changes.retain(|earlier| !planned_again.contains(&(&earlier.cluster, &earlier.object)));
        self.changes.extend(later.changes);
        let mut clusters: BTreeMap<_, _> =
            self.clusters.into_iter().map(|cluster| (cluster.name.clone(), cluster)).collect();
        for cluster in later.clusters {
            let earlier = clusters.get(&cluster.name).map(|earlier| earlier.outcome).unwrap_or_default();
            clusters.insert(
                cluster.name.clone(),
                ClusterOutcome { outcome: earlier.followed_by(cluster.outcome), ..cluster },
            );
        }
        self.pull_requests.extend(later.pull_requests);
        self.pull_requests.dedup();
        let project_outcome = self.project_outcome.followed_by(later.project_outcome);
        Self { clusters: clusters.into_values().collect(), error: later.error.or(self.error), project_outcome, ..self }
    }

    /// The report of a whole run. One group's failure is that of its own clusters, unless there is no other group.
    pub(crate) fn of_groups(groups: Vec<Self>) -> Self {
        let (mut whole, is_alone) = (Self::default(), groups.len() == 1);
        for mut group in groups {
            for cluster in group.clusters.iter_mut().filter(|cluster| cluster.outcome == Outcome::Failed) {
                if is_alone {
                    cluster.error.take_if(|error| group.error.as_ref() == Some(error));
                } else {
                    cluster.error = cluster.error.take().or(group.error.clone());
                }
            }
            whole.error = if is_alone { group.error } else { None };
            whole.clusters.extend(group.clusters);
            whole.changes.extend(group.changes);
            whole.pull_requests.extend(group.pull_requests);
            whole.project_outcome = whole.project_outcome.max(group.project_outcome);
        }
        whole
    }

    /// The outcome of the whole run.
    pub fn outcome(&self) -> Outcome {
        let of_parts = self.clusters.iter().map(|cluster| cluster.outcome).fold(self.project_outcome, Outcome::max);
        if self.error.is_some() { Outcome::Failed } else { of_parts }
    }

    /// The error that ended a run on a single cluster, or one that ended a whole fleet's run.
    pub fn failure(&self) -> Option<&Error> {
        self.error.as_ref().or_else(|| self.clusters.first().filter(|_| !self.is_fleet())?.error.as_ref())
    }

    /// What could not be checked, for all clusters.
    pub fn unchecked(&self) -> impl Iterator<Item = &String> {
        self.clusters.iter().flat_map(|cluster| &cluster.unchecked)
    }

    pub(crate) fn is_fleet(&self) -> bool {
        self.clusters.iter().any(|cluster| cluster.name.is_some())
    }

    pub(crate) fn revision(&self) -> Option<&str> {
        self.clusters.iter().find_map(|cluster| cluster.revision.as_deref())
    }
}

impl From<Goal> for Command {
    fn from(goal: Goal) -> Self {
        match goal {
            Goal::Bootstrap => Self::Bootstrap,
            Goal::RotateKey => Self::RotateKey,
            Goal::Uninstall => Self::Uninstall,
        }
    }
}
