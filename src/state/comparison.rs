//! How the objects in a cluster compare with their manifests.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::error::Error;
use crate::object::{Object, ObjectId};

pub type Comparisons = BTreeMap<ObjectId, Comparison>;

#[derive(Debug, Clone)]
pub struct Comparison {
    pub live: Option<Object>,
    pub verdict: Verdict,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Verdict {
    Same,
    Missing,
    /// It exists, and the user told Flux to leave it alone.
    Exempt,
    /// The object as it is and as it would be, less what the server keeps for itself.
    Differs {
        before: Value,
        after: Value,
    },
    /// The user may not apply it, so it could not be compared.
    Forbidden(Error),
    Invalid(Error),
}
