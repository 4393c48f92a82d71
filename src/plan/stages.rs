//! The plan: steps in stages around one commit.

use super::step::Step;
use super::{Action, Change, Place};
use crate::files::Edits;
use crate::host::{Owner, PullRequest, Visibility};
use crate::manifests::Object;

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

/// What is to be done for one cluster, around the commit that all of a run's clusters share.
#[derive(Debug, Clone, Default)]
pub struct ClusterPlan {
    /// The member's name in a fleet.
    pub name: Option<String>,
    /// The kube context and its server, unless only Git is touched.
    pub context: Option<(String, String)>,
    pub before_commit: Stages,
    /// What the commit needs even if it arrives by a merge, with no run beside it.
    pub before_merge: Stages,
    pub edits: Edits,
    pub file_changes: Vec<Change>,
    pub subject: String,
    pub after_commit: Stages,
    /// Whether the cluster lacks values of Secrets that this plan gives it.
    pub adds_to_secrets: bool,
    /// What to look at when a wait drags on.
    pub watched: Vec<Object>,
    pub warnings: Vec<String>,
}

impl ClusterPlan {
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.before_commit.steps().chain(self.before_merge.steps()).chain(self.after_commit.steps())
    }

    /// Each object appears once, with the first thing that happens to it, or its deletion.
    pub fn changes(&self) -> Vec<Change> {
        let mut changes = self.file_changes.clone();
        for change in self.steps().filter_map(Step::change) {
            let weight = |change: &Change| (change.action != Action::Update, change.diff.is_some());
            match changes.iter_mut().find(|known| (known.place, &known.object) == (change.place, &change.object)) {
                Some(known) if weight(&change) > weight(known) => *known = change,
                Some(_) => {}
                None => changes.push(change),
            }
        }
        changes.into_iter().map(|change| Change { cluster: self.name.clone(), ..change }).collect()
    }
}

/// A commit that goes through review.
#[derive(Debug, Clone)]
pub struct Proposal {
    pub head: String,
    /// Whether the head branch already holds the edits.
    pub is_current: bool,
    pub open: Option<PullRequest>,
}

#[derive(Debug, Clone, Default)]
pub struct Plan {
    pub repository: String,
    pub branch: String,
    pub new_project: Option<(Owner, Visibility)>,
    pub creates_branch: bool,
    /// Changes to the project's settings, made once the branch exists.
    pub settings: Stages,
    /// With a proposal, the clusters are left alone until it is merged, apart from a migration.
    pub proposal: Option<Proposal>,
    pub clusters: Vec<ClusterPlan>,
}

impl Plan {
    /// What this run changes.
    pub fn changes(&self) -> Vec<Change> {
        let Some(proposal) = &self.proposal else { return self.eventual_changes() };
        let files =
            self.eventual_changes().into_iter().filter(|change| change.place == Place::Git && !proposal.is_current);
        let request = Change::new(Place::Host, Action::to_reach(proposal.open.is_some()), "pull request");
        let early = self.clusters.iter().flat_map(|cluster| cluster.before_merge.steps()).filter_map(Step::change);
        files
            .chain(early)
            .chain(
                (!proposal.is_current || proposal.open.is_none())
                    .then(|| request.noting(format!("from {}", proposal.head))),
            )
            .collect()
    }

    /// What changes once any proposal is merged.
    pub fn eventual_changes(&self) -> Vec<Change> {
        let project = self
            .new_project
            .as_ref()
            .map(|(_, visibility)| Change::new(Place::Host, Action::Create, "project").noting(visibility));
        let branch =
            self.creates_branch.then(|| Change::new(Place::Git, Action::Create, format!("branch {}", self.branch)));
        let shared = project.into_iter().chain(branch).chain(self.settings.steps().filter_map(Step::change));
        shared.chain(self.clusters.iter().flat_map(ClusterPlan::changes)).collect()
    }
}
