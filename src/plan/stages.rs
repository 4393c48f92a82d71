//! The shape of a plan: steps, grouped into stages, before and after one commit.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::step::Step;
use super::{Action, Change, Guard, Place};
use crate::credentials::PublicKey;
use crate::files::Edits;
use crate::object::Object;
use crate::state::{KubeContext, Owner, PullRequest};
use crate::text::Text;
use crate::values::{ClusterPath, Visibility};

/// Steps that run at once.
#[derive(Debug, Clone)]
pub struct Stage {
    pub title: &'static str,
    pub steps: Vec<Step>,
}

impl Stage {
    pub fn is_waiting(&self) -> bool {
        self.steps.iter().any(|step| step.awaited().is_some())
    }

    /// Whether its steps end by themselves at the deadline, with an error that says more than a plain timeout.
    pub fn keeps_time(&self) -> bool {
        matches!(self.steps.last(), Some(Step::Tree(_))) && !self.is_waiting()
    }

    /// The title, for the middle of a sentence.
    pub fn activity(&self) -> String {
        self.title[..1].to_lowercase() + &self.title[1..]
    }
}

/// Stages that run in order.
#[derive(Debug, Clone, Default)]
pub struct Stages(pub Vec<Stage>);

impl Stages {
    pub fn add(&mut self, title: &'static str, steps: impl IntoIterator<Item = Step>) {
        let steps: Vec<Step> = steps.into_iter().collect();
        if !steps.is_empty() {
            self.0.push(Stage { title, steps });
        }
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.0.iter().flat_map(|stage| &stage.steps)
    }
}

/// How a bootstrap changes a cluster.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Transition {
    /// The cluster has no GitRepository, so Bowline applies everything that is missing.
    FirstInstall,
    /// The cluster changes its URL, branch, path or Secret, and is suspended meanwhile.
    Move,
    /// The cluster keeps its source, but Bowline has to apply objects that Flux's old artifact would undo.
    Repair,
    /// The cluster keeps its source, and has to sync again.
    Update,
    /// The cluster is healthy and has everything.
    #[default]
    InSync,
}

/// What is to be done for one cluster, around the commit that it shares with the others of its repository.
#[derive(Debug, Clone, Default)]
pub struct ClusterPlan {
    /// The cluster's name in a fleet.
    pub name: Option<String>,
    /// Absent if only Git is touched.
    pub context: Option<KubeContext>,
    pub transition: Transition,
    pub before_commit: Stages,
    /// What the commit needs even if it arrives by a merge, when no run is there to help.
    pub before_merge: Stages,
    pub edits: Edits,
    /// Whether the edits go through a pull request, and the other stages wait until that is merged.
    pub awaits_merge: bool,
    /// The folder that the cluster leaves for another on the same branch.
    pub old_path: Option<ClusterPath>,
    /// Whether the edits take away the folder that the cluster syncs now, so that it must not apply them.
    pub deletes_synced_folder: bool,
    /// What someone has to do before the cluster can take the commit. The run then leaves the cluster as it is.
    pub held_until: Option<String>,
    pub file_changes: Vec<Change>,
    /// The first line of the commit's message.
    pub subject: String,
    pub after_commit: Stages,
    /// What Flux will delete because a guard was passed.
    pub losses: Vec<Change>,
    /// Whether the cluster lacks values of Secrets that this plan gives it.
    pub adds_to_secrets: bool,
    /// Whether the plan rests on a guess that can be checked only once the project exists.
    pub is_provisional: bool,
    /// The public key that the cluster has afterwards.
    pub public_key: Option<PublicKey>,
    /// What is ready below the root, if the run has nothing to wait for and so will not count again.
    pub tally: Option<crate::health::Tally>,
    /// Whether a controller has not finished an earlier rollout, which the run waits for even if it changes nothing.
    pub is_rolling_out: bool,
    pub deletes_workloads: bool,
    /// The objects to look at when a wait drags on.
    pub watched: Vec<Object>,
    pub warnings: Vec<Text>,
    /// What could not be checked.
    pub unchecked: Vec<Text>,
}

impl ClusterPlan {
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.before_commit.steps().chain(self.before_merge.steps()).chain(self.after_commit.steps())
    }

    /// The rights that the run needs in the cluster. `is_only_proposed` says that it ends with an open pull request.
    pub fn rights(&self, is_only_proposed: bool) -> Vec<(&'static str, Object)> {
        match self.awaits_merge && is_only_proposed {
            true => self.before_merge.steps().flat_map(Step::rights).collect(),
            false => self.steps().flat_map(Step::rights).collect(),
        }
    }

    /// The plan, with what each guard says is lost by passing it.
    pub fn having_passed(mut self, guards: Vec<Guard>) -> Self {
        for guard in guards {
            self.losses.extend(guard.losses);
            self.warnings.extend(guard.warning);
        }
        self
    }

    /// The same changes without the objects to apply, which a dry run of a large fleet has no room for.
    pub fn only_to_show(mut self) -> Self {
        for step in self.after_commit.0.iter_mut().flat_map(|stage| &mut stage.steps) {
            if let Some(change) = step.change() {
                *step = Step::LeaveToFlux(change);
            }
        }
        self.after_commit.0.iter_mut().for_each(|stage| stage.steps.retain(|step| step.change().is_some()));
        Self { watched: Vec::new(), ..self }
    }

    /// Each object appears once, with its creation or deletion, or else with the first update that has a diff.
    pub fn changes(&self) -> Vec<Change> {
        let (mut changes, mut positions) = (self.file_changes.clone(), BTreeMap::new());
        let weight = |change: &Change| (change.action != Action::Update, change.diff.is_some());
        for change in self.losses.iter().cloned().chain(self.steps().filter_map(Step::change)) {
            match positions.entry((change.place, change.object.clone())) {
                Entry::Occupied(known) if weight(&change) > weight(&changes[*known.get()]) => {
                    changes[*known.get()] = change
                }
                Entry::Occupied(_) => {}
                Entry::Vacant(unknown) => {
                    unknown.insert(changes.len());
                    changes.push(change);
                }
            }
        }
        changes.into_iter().map(|change| Change { cluster: self.name.clone(), ..change }).collect()
    }
}

/// A commit that goes through review.
#[derive(Debug, Clone)]
pub struct PullRequestPlan {
    /// The branch that the request comes from.
    pub head: String,
    /// Whether that branch already holds the edits.
    pub is_current: bool,
    pub open: Option<PullRequest>,
    /// Whether the clusters are left alone until the request is merged.
    pub defers_clusters: bool,
}

/// The part of a plan that all clusters of one repository share.
#[derive(Debug, Clone, Default)]
pub struct ProjectPlan {
    pub repository: String,
    pub branch: String,
    pub new_project: Option<(Owner, Visibility)>,
    pub creates_branch: bool,
    /// Changes to the project's settings, made once the branch exists.
    pub settings: Stages,
    pub pull_request: Option<PullRequestPlan>,
}

impl ProjectPlan {
    pub fn changes(&self) -> impl Iterator<Item = Change> {
        let project = self
            .new_project
            .iter()
            .map(|(_, visibility)| Change::new(Place::Host, Action::Create, "project").noting(visibility));
        let branch =
            self.creates_branch.then(|| Change::new(Place::Git, Action::Create, format!("branch {}", self.branch)));
        project.chain(branch).chain(self.settings.steps().filter_map(Step::change))
    }

    pub fn has_changes(&self) -> bool {
        self.changes().next().is_some() || self.pull_request.is_some()
    }

    pub fn defers_clusters(&self) -> bool {
        self.pull_request.as_ref().is_some_and(|request| request.defers_clusters)
    }
}

/// The whole plan for one repository: the shared part, and the clusters that are still in the run.
pub struct RepositoryPlan<'a> {
    pub project: &'a ProjectPlan,
    pub clusters: Vec<&'a ClusterPlan>,
}

/// A plan's changes with the names that a preview puts above them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PlanSummary {
    pub repository: String,
    pub branch: String,
    /// By each cluster's name in a fleet.
    pub contexts: BTreeMap<Option<String>, KubeContext>,
    /// The clusters of a fleet that have no plan, each with the reason.
    pub left_out: Vec<(String, String)>,
    /// Whether a cluster has not finished an earlier rollout.
    pub is_rolling_out: bool,
    pub changes: Vec<Change>,
}

impl RepositoryPlan<'_> {
    pub fn edits(&self) -> Edits {
        self.clusters.iter().flat_map(|cluster| cluster.edits.clone()).collect()
    }

    pub fn has_edits(&self) -> bool {
        self.clusters.iter().any(|cluster| !cluster.edits.is_empty())
    }

    pub fn commit_message(&self) -> String {
        let edited = self.clusters.iter().filter(|cluster| !cluster.edits.is_empty());
        let subjects: Vec<&str> = edited.map(|cluster| &*cluster.subject).collect();
        match subjects[..] {
            [only] => only.to_owned(),
            _ => format!("Update Flux for {} clusters\n\n{}", subjects.len(), subjects.join("\n")),
        }
    }

    /// What this run changes. If it ends with an open pull request, that is the request and what the merge will delete.
    pub fn changes(&self, waits_for_merge: bool) -> Vec<Change> {
        let mut changes = self.changes_after_merge();
        let Some(request) = &self.project.pull_request else { return changes };
        changes.retain(|change| match change.place {
            _ if waits_for_merge => true,
            Place::Git => !request.is_current,
            Place::Cluster if change.action == Action::Delete && !request.is_current => true,
            _ => !request.defers_clusters,
        });
        for cluster in self.clusters.iter().filter(|_| !waits_for_merge) {
            let early = cluster.before_merge.steps().filter_map(Step::change);
            changes.extend(early.map(|change| Change { cluster: cluster.name.clone(), ..change }));
        }
        if !request.is_current || request.open.is_none() {
            let action = Action::to_reach(request.open.is_some());
            changes
                .push(Change::new(Place::Host, action, Change::PULL_REQUEST).noting(format!("from {}", request.head)));
        }
        changes
    }

    /// What changes once any pull request is merged and the command has run again.
    pub fn changes_after_merge(&self) -> Vec<Change> {
        self.project.changes().chain(self.clusters.iter().flat_map(|cluster| cluster.changes())).collect()
    }

    pub fn summary(&self, changes: Vec<Change>) -> PlanSummary {
        let contexts =
            self.clusters.iter().filter_map(|cluster| Some((cluster.name.clone(), cluster.context.clone()?)));
        let ProjectPlan { repository, branch, .. } = self.project;
        PlanSummary {
            repository: repository.clone(),
            branch: branch.clone(),
            contexts: contexts.collect(),
            changes,
            left_out: Vec::new(),
            is_rolling_out: self.clusters.iter().any(|cluster| cluster.is_rolling_out),
        }
    }
}
