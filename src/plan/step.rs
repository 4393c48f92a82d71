//! One thing that a run does, the change that it amounts to, and the rights that it needs.

use super::{Action, Change, Confirmation, Diff, Place};
use crate::credentials::secret::Secret;
use crate::credentials::{KeyPair, PublicKey, WebhookToken};
use crate::object::Object;
use crate::settings::WebhookUrl;
use crate::state::{AwaitApplied, AwaitFetch, DeployKey, DeployToken, Redirection, WhenToAsk};
use crate::values::{ProjectPath, RepositoryUrl, TeamAccess, Visibility};

/// Which project a credential is revoked on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum WhichProject {
    Current,
    /// One on the same host that a moved cluster synced before.
    Other(ProjectPath),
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
        on: WhichProject,
    },
    /// Later steps use the token that this makes.
    AddDeployToken {
        name: String,
    },
    RevokeDeployToken {
        token: DeployToken,
        on: WhichProject,
    },
    AddHook {
        address: WebhookUrl,
        token: WebhookToken,
    },
    DeleteHook {
        id: u64,
    },
    /// Fetches with the new key and these host keys, or with the new deploy token if there is no key.
    TryCredential {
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
    /// Applies the source or the root Kustomization, unless someone else has pointed it elsewhere.
    Redirect {
        object: Object,
        redirection: Redirection,
        diff: Option<Diff>,
    },
    Confirm(Confirmation),
    /// A change that Flux makes once it has the commit; Bowline only waits for it.
    LeaveToFlux(Change),
    /// Makes kustomize-controller the owner of the fields that an earlier installer owns.
    Adopt(Object),
    /// Stores every object of a CRD again, in the version that the next release keeps.
    Migrate {
        crd: Object,
        storage_version: String,
    },
    Suspend(Object),
    Resume(Object),
    /// Deletes a Deployment or a pod, and waits until its pods are gone.
    Stop(Object),
    RemoveFinalizers(Object),
    Delete(Object),

    Tree(Box<super::TreeStep>),
    /// Shows before the commit that the login may publish it.
    TryRegistry(Box<super::Publication>),
    Publish(Box<super::Publication>),

    /// Waits for the kind of this object.
    AwaitServed(Object),
    AwaitGone(Object),
    /// Waits for the end of a reconcile that began before the Kustomization was suspended.
    AwaitIdle(Object),
    AwaitFetch(AwaitFetch),
    AwaitApplied {
        wait: AwaitApplied,
        source: Object,
    },
    AwaitRollout(Object),
    /// Waits until the Receiver listens at this token's path.
    AwaitReceiver {
        receiver: Object,
        token: WebhookToken,
    },
}

pub fn permission(is_writable: bool) -> &'static str {
    if is_writable { "read-write" } else { "read-only" }
}

impl Step {
    /// What the step changes, if anything.
    pub fn change(&self) -> Option<Change> {
        let host = |action, object: String| Change::new(Place::Host, action, object);
        let cluster = |action, object: &Object| Change::new(Place::Cluster, action, object.id());
        let revoke = |object, on: &WhichProject| match on {
            WhichProject::Current => host(Action::Delete, object),
            WhichProject::Other(path) => {
                host(Action::Delete, object).noting(format!("on the previous project, {path}"))
            }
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
            Self::AddHook { address, .. } => host(Action::Create, "webhook".to_owned()).noting(format!("to {address}")),
            Self::DeleteHook { id } => host(Action::Delete, format!("webhook {id}")),
            Self::TryCredential { is_registered_by_user: true, .. } => {
                host(Action::Create, "deploy key".to_owned()).noting("you register it")
            }
            Self::WriteSecret { change, .. } => change.clone(),
            Self::Apply { object, exists, diff } => cluster(Action::to_reach(*exists), object).with_diff(diff.clone()),
            Self::Redirect { object, redirection, diff } => {
                cluster(Action::to_reach(redirection.found(object).is_some()), object).with_diff(diff.clone())
            }
            Self::LeaveToFlux(change) => change.clone(),
            Self::TryRegistry(publication) | Self::Publish(publication) => publication.change(),
            Self::Tree(step) => return step.change(),
            Self::Adopt(object) => {
                cluster(Action::Update, object).noting("let Flux manage it in place of the tool that installed it")
            }
            Self::Migrate { crd, storage_version } => {
                cluster(Action::Update, crd).noting(format!("store objects as {storage_version}"))
            }
            Self::Suspend(object) => cluster(Action::Update, object).noting("suspend"),
            Self::Resume(object) => cluster(Action::Update, object).noting("resume"),
            Self::RemoveFinalizers(object) => cluster(Action::Delete, object),
            Self::Stop(object) | Self::Delete(object) => cluster(Action::Delete, object),
            Self::AwaitFetch(wait) if wait.ask == WhenToAsk::AtOnce => {
                cluster(Action::Update, &wait.source).noting(Change::FETCH_NOW)
            }
            Self::TryCredential { .. }
            | Self::Confirm(_)
            | Self::AwaitServed(_)
            | Self::AwaitGone(_)
            | Self::AwaitIdle(_)
            | Self::AwaitFetch(_)
            | Self::AwaitApplied { .. }
            | Self::AwaitReceiver { .. }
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
            Self::Redirect { object, redirection, .. } if redirection.found(object).is_none() => {
                (&["create", "patch"], object)
            }
            Self::Apply { object, .. }
            | Self::Redirect { object, .. }
            | Self::Migrate { crd: object, .. }
            | Self::Adopt(object)
            | Self::Suspend(object)
            | Self::Resume(object)
            | Self::RemoveFinalizers(object) => (&["patch"], object),
            Self::Stop(object) | Self::Delete(object) => (&["delete"], object),
            Self::AwaitGone(object) | Self::AwaitIdle(object) | Self::AwaitRollout(object) => {
                (&["list", "watch"], object)
            }
            Self::AwaitFetch(wait) => (&["patch", "list", "watch"], &wait.source),
            Self::AwaitApplied { wait, .. } => (&["patch", "list", "watch"], &wait.kustomization),
            Self::AwaitReceiver { receiver, .. } => (&["patch", "list", "watch"], receiver),
            Self::Tree(step) => return step.rights(),
            _ => return Vec::new(),
        };
        verbs.iter().map(|verb| (*verb, object.reference())).collect()
    }

    pub fn is_in_cluster(&self) -> bool {
        matches!(self, Self::AwaitServed(_) | Self::Confirm(_)) || !self.rights().is_empty()
    }

    pub fn applied(&self) -> Option<&Object> {
        if let Self::Apply { object, .. } | Self::Redirect { object, .. } = self { Some(object) } else { None }
    }

    /// The object whose controller this step waits for.
    pub fn awaited(&self) -> Option<&Object> {
        match self {
            Self::AwaitFetch(wait) => Some(&wait.source),
            Self::AwaitApplied { wait, .. } => Some(&wait.kustomization),
            Self::AwaitRollout(object) | Self::AwaitReceiver { receiver: object, .. } => Some(object),
            _ => None,
        }
    }

    pub fn changes_secret_values(&self) -> bool {
        matches!(self, Self::WriteSecret { changes_values: true, .. })
    }
}
