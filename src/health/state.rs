//! What one object's status means for someone who waits for it.

use super::phrases::{is_path_missing, is_transient, is_waiting};
use crate::flux::{FluxObject, Kind, Readiness};

/// The reasons of a HelmRelease that helm-controller is still trying to mend, unless it is marked as stalled.
const HELM_ATTEMPTS: [&str; 7] = [
    "InstallFailed",
    "UpgradeFailed",
    "TestFailed",
    "RollbackSucceeded",
    "RollbackFailed",
    "UninstallSucceeded",
    "UninstallFailed",
];
/// A release may be set to try for ever, and is then never marked as stalled.
const HELM_FAILURES_THAT_MAKE_A_FAULT: u32 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Ready,
    Suspended,
    /// Its controller is at work on it, or has yet to begin.
    Working,
    /// Helm has failed, and helm-controller will try again.
    Retrying,
    /// It waits for its source, for a dependency, or for an object that it applied.
    Waiting,
    Failed(Outlook),
}

/// Whether waiting may mend a failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outlook {
    /// Failures of this kind often end by themselves, as when a webhook's pod is still starting.
    Passing,
    /// It lacks something, such as a namespace, that another object may yet bring.
    Lacking,
    /// Only a change in Git helps.
    Final,
}

impl State {
    pub(super) fn of(object: &FluxObject, source: Option<&FluxObject>) -> Self {
        let helm_failures = object.status.install_failures + object.status.upgrade_failures;
        let keeps_failing = helm_failures >= HELM_FAILURES_THAT_MAKE_A_FAULT;
        match object.readiness() {
            _ if object.spec.suspend => Self::Suspended,
            Readiness::Failed { .. } if object.is_stalled() => Self::Failed(Outlook::Final),
            Readiness::Failed { reason: "HealthCheckCanceled", .. } => Self::Working,
            Readiness::Failed { reason, message } if is_waiting(reason, message) => Self::Waiting,
            Readiness::Failed { reason, .. } if object.kind == Kind::HelmRelease && HELM_ATTEMPTS.contains(&reason) => {
                if keeps_failing {
                    Self::Failed(Outlook::Passing)
                } else {
                    Self::Retrying
                }
            }
            Readiness::Failed { reason, message } => Self::Failed(Outlook::of(reason, message)),
            _ if object.is_healthy() && source.is_none_or(|source| is_level_with(object, source)) => Self::Ready,
            // An object whose health checks run into their timeout spends most of its time in the next attempt.
            _ if object.is_reconciling() && (keeps_failing || object.earlier_failure().is_some()) => {
                Self::Failed(Outlook::Passing)
            }
            _ => Self::Working,
        }
    }

    pub fn is_failed(self) -> bool {
        matches!(self, Self::Failed(_))
    }
}

/// A source that has lost its artifact offers nothing newer.
fn is_level_with(object: &FluxObject, source: &FluxObject) -> bool {
    source.revision().is_empty() || object.is_current_with(source)
}

impl Outlook {
    fn of(reason: &str, message: &str) -> Self {
        match reason {
            _ if is_path_missing(message) => Self::Final,
            "HealthCheckFailed" if message.contains("failed early") => Self::Lacking,
            "HealthCheckFailed" => Self::Passing,
            _ if is_transient(message) => Self::Passing,
            "BuildFailed" if message.starts_with("kustomize build failed") => Self::Final,
            _ => Self::Lacking,
        }
    }
}
