//! What one cluster's steps have done so far. Later steps read it, and the clean-up follows from it alone.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use secrecy::SecretString;

use crate::credentials::PublicKey;
use crate::credentials::secret::Secret;
use crate::engine::session::locked;
use crate::object::{Object, ObjectId};
use crate::state::DeployToken;

#[derive(Default)]
pub struct Journal(Mutex<Entries>);

/// A request without an answer may have taken effect, so a write is entered before it is sent.
#[derive(Default)]
pub struct Entries {
    /// A credential that this run made, and that the cluster surely does not hold.
    pub unstored: Option<NewCredential>,
    pub deploy_token: Option<(DeployToken, SecretString)>,
    /// Each Secret as this run has last written it.
    pub secrets: BTreeMap<ObjectId, Secret>,
    /// The objects that this run suspended and has not resumed, in that order.
    pub suspended: Vec<Object>,
    /// What the cluster has last fetched or applied.
    pub revision: Option<String>,
    /// What was ready below the root when it was last counted.
    pub tally: Option<crate::health::Tally>,
    /// Whether the latest stage waits for a controller.
    pub is_waiting: bool,
}

pub enum NewCredential {
    Key(PublicKey),
    DeployToken { id: u64 },
}

impl NewCredential {
    /// The entry of a Secret that holds it.
    pub fn entry(&self) -> &'static str {
        match self {
            Self::Key(_) => "identity",
            Self::DeployToken { .. } => "password",
        }
    }
}

impl Journal {
    pub fn entries(&self) -> MutexGuard<'_, Entries> {
        locked(&self.0)
    }

    pub fn revision(&self) -> Option<String> {
        self.entries().revision.clone()
    }

    pub fn suspended(&self) -> Vec<Object> {
        self.entries().suspended.clone()
    }
}
