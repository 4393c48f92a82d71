//! The plan: steps in stages, and the changes that they amount to.

use super::{Action, Change, Diff, Place};
use crate::cluster::{AwaitApplied, AwaitFetch};
use crate::credentials::secret::Secret;
use crate::credentials::{KeyPair, PublicKey};
use crate::files::Edits;
use crate::host::{DeployKey, DeployToken, Owner, PullRequest, TeamAccess, Visibility};
use crate::manifests::Object;
use crate::values::RepositoryUrl;

/// Which project a credential is revoked on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum On {
    ThisProject,
    /// The one that a moved cluster synced before.
    PreviousProject,
}

#[derive(Debug, Clone)]
pub enum Step {
    UpdateProject {
        visibility: Option<Visibility>,
        default_branch: Option<String>,
    },
    GrantTeam {
        access: TeamAccess,
        is_new: bool,
    },
    /// `is_generated` keys are removed again if the run fails before a Secret holds them.
    AddKey {
        title: String,
        key: PublicKey,
        is_writable: bool,
        is_generated: bool,
    },
    SetKeyPermission {
        key: DeployKey,
        is_writable: bool,
    },
    RevokeKey {
        key: DeployKey,
        on: On,
    },
    /// Later steps use the token that this makes.
    AddDeployToken {
        name: String,
    },
    RevokeDeployToken {
        token: DeployToken,
        on: On,
    },
    /// Fetches with the key, or without one with the new deploy token.
    Prove {
        url: RepositoryUrl,
        key: Option<(KeyPair, Vec<PublicKey>)>,
        is_registered_by_user: bool,
    },

    WriteSecret {
        secret: Secret,
        takes_deploy_token: bool,
        changes_values: bool,
        change: Change,
    },
    Apply {
        object: Object,
        exists: bool,
        diff: Option<Diff>,
    },
    /// A change that Flux makes once it has the commit; Bowline only waits for it.
    LeaveToFlux(Change),
    Adopt(Object),
    Migrate {
        crd: Object,
        storage_version: String,
    },
    Hold(Object),
    Release(Object),
    Stop(Object),
    ReleaseFinalizers(Object),
    Delete(Object),

    /// Waits for the kind of this object.
    AwaitServed(Object),
    AwaitGone(Object),
    AwaitFetch(AwaitFetch),
    AwaitApplied {
        wait: AwaitApplied,
        source: Object,
    },
    AwaitRollout(Object),
}

pub fn permission(is_writable: bool) -> &'static str {
    if is_writable { "read-write" } else { "read-only" }
}

impl Step {
    /// What the step changes, if anything.
    pub fn change(&self) -> Option<Change> {
        let host = |action, object: String| Change::new(Place::Host, action, object);
        let cluster = |action, object: &Object| Change::new(Place::Cluster, action, object.id());
        let revoke = |object, on: &On| match on {
            On::ThisProject => host(Action::Delete, object),
            On::PreviousProject => host(Action::Delete, object).noting("on the previous project"),
        };
        Some(match self {
            Self::UpdateProject { visibility, default_branch } => {
                let settings = [
                    visibility.map(|to| format!("now {to}")),
                    default_branch.as_ref().map(|to| format!("default branch {to}")),
                ];
                host(Action::Update, "project".to_owned())
                    .noting(settings.into_iter().flatten().collect::<Vec<_>>().join(", "))
            }
            Self::GrantTeam { access, is_new } => {
                host(Action::to_reach(!is_new), format!("access of team {}", access.team)).noting(&access.permission)
            }
            Self::AddKey { is_writable, .. } => {
                host(Action::Create, "deploy key".to_owned()).noting(permission(*is_writable))
            }
            Self::SetKeyPermission { is_writable, .. } => {
                host(Action::Update, "deploy key".to_owned()).noting(format!("now {}", permission(*is_writable)))
            }
            Self::RevokeKey { key, on } => revoke(format!("deploy key {}", key.key.fingerprint()), on),
            Self::AddDeployToken { .. } => host(Action::Create, "deploy token".to_owned()),
            Self::RevokeDeployToken { token, on } => revoke(format!("deploy token {}", token.username), on),
            Self::Prove { is_registered_by_user: true, .. } => {
                host(Action::Create, "deploy key".to_owned()).noting("you register it")
            }
            Self::WriteSecret { change, .. } => change.clone(),
            Self::Apply { object, exists, diff } => cluster(Action::to_reach(*exists), object).with_diff(diff.clone()),
            Self::LeaveToFlux(change) => change.clone(),
            Self::Adopt(object) => cluster(Action::Update, object).noting("hand its fields to Flux"),
            Self::Migrate { crd, storage_version } => {
                cluster(Action::Update, crd).noting(format!("store objects as {storage_version}"))
            }
            Self::Hold(object) => cluster(Action::Update, object).noting("suspend"),
            Self::Release(object) => cluster(Action::Update, object).noting("resume"),
            Self::ReleaseFinalizers(object) => cluster(Action::Delete, object),
            Self::Stop(object) | Self::Delete(object) => cluster(Action::Delete, object),
            Self::AwaitFetch(wait) if !wait.is_new => cluster(Action::Update, &wait.source).noting("fetch now"),
            Self::Prove { .. }
            | Self::AwaitServed(_)
            | Self::AwaitGone(_)
            | Self::AwaitFetch(_)
            | Self::AwaitApplied { .. }
            | Self::AwaitRollout(_) => {
                return None;
            }
        })
    }

    /// The verbs that the step needs in the cluster, and on what.
    pub fn rights(&self) -> Vec<(&'static str, Object)> {
        let (verbs, object): (&[&'static str], _) = match self {
            Self::WriteSecret { secret, .. } => {
                (if secret.exists() { &["update"] } else { &["create"] }, secret.expose_object())
            }
            Self::Apply { object, exists: false, .. } => (&["create", "patch"], object),
            Self::Apply { object, .. }
            | Self::Migrate { crd: object, .. }
            | Self::Adopt(object)
            | Self::Hold(object)
            | Self::Release(object)
            | Self::ReleaseFinalizers(object) => (&["patch"], object),
            Self::Stop(object) | Self::Delete(object) => (&["delete"], object),
            Self::AwaitGone(object) | Self::AwaitRollout(object) => (&["list", "watch"], object),
            Self::AwaitFetch(wait) => (&["patch", "list", "watch"], &wait.source),
            Self::AwaitApplied { wait, .. } => (&["patch", "list", "watch"], &wait.kustomization),
            _ => return Vec::new(),
        };
        verbs.iter().map(|verb| (*verb, object.reference())).collect()
    }

    pub fn is_in_cluster(&self) -> bool {
        matches!(self, Self::AwaitServed(_)) || !self.rights().is_empty()
    }

    pub fn applied(&self) -> Option<&Object> {
        if let Self::Apply { object, .. } = self { Some(object) } else { None }
    }

    /// The object whose controller this step waits for.
    pub fn awaited(&self) -> Option<&Object> {
        match self {
            Self::AwaitFetch(wait) => Some(&wait.source),
            Self::AwaitApplied { wait, .. } => Some(&wait.kustomization),
            Self::AwaitRollout(deployment) => Some(deployment),
            _ => None,
        }
    }

    pub fn changes_secret_values(&self) -> bool {
        matches!(self, Self::WriteSecret { changes_values: true, .. })
    }
}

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
