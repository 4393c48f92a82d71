//! What one cluster's steps have done so far. Later steps and the clean-up both read it.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use secrecy::SecretString;

use crate::engine::session::locked;
use crate::object::{Object, ObjectId};
use crate::state::DeployToken;
use crate::values::CommitId;

#[derive(Default)]
pub struct Progress(Mutex<ProgressData>);

#[derive(Default)]
pub(super) struct ProgressData {
    /// The tip before this run's commit, which a lagging mirror may still serve.
    pub outdated: Option<CommitId>,
    pub is_past_commit: bool,
    pub is_waiting: bool,
    pub revision: Option<String>,
    pub has_registered_credential: bool,
    pub deploy_token: Option<(DeployToken, SecretString)>,
    pub secret_versions: BTreeMap<ObjectId, String>,
    /// Writes of Secrets that were not refused. Once one may hold the new credential, it must not be taken back.
    pub secret_writes: usize,
    /// The objects that this run suspended and has not resumed, in that order.
    pub suspended: Vec<Object>,
}

impl Progress {
    pub(super) fn data(&self) -> MutexGuard<'_, ProgressData> {
        locked(&self.0)
    }

    pub fn expect_revision(&self, revision: &str, outdated: Option<CommitId>) {
        let mut data = self.data();
        (data.revision, data.outdated) = (Some(revision.to_owned()), outdated);
    }

    /// From here on a suspension is not undone, since the cluster may be half-way through its change.
    pub fn pass_commit(&self) {
        self.data().is_past_commit = true;
    }

    pub fn revision(&self) -> Option<String> {
        self.data().revision.clone()
    }

    pub fn suspended(&self) -> Vec<Object> {
        self.data().suspended.clone()
    }

    pub fn is_waiting(&self) -> bool {
        self.data().is_waiting
    }

    pub(super) fn has_unstored_credential(&self) -> bool {
        let data = self.data();
        data.has_registered_credential && data.secret_writes == 0
    }

    pub fn has_something_to_take_back(&self) -> bool {
        self.has_unstored_credential() || !self.suspended().is_empty()
    }
}
