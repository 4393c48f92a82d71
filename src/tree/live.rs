//! What is known of the cluster, and what else the pure code would like to know.
//!
//! A lookup that has no answer yet comes back unknown, and leaves a question. The engine answers the questions and
//! runs the same code again, until none is left.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::object::{Object, ObjectId};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    /// A ConfigMap or Secret, with its data.
    Data(ObjectId),
    /// The labels and annotations of an object, which is served at this API version.
    Metadata(ObjectId, String),
    /// Every object of one of Flux's kinds, in all namespaces.
    All { group: String, kind: String },
}

#[cfg(test)]
impl Question {
    pub fn is_about(&self, object: &Object) -> bool {
        match self {
            Self::Data(id) | Self::Metadata(id, _) => object.id() == *id,
            Self::All { group, kind } => object.group() == group && object.kind() == kind,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Lookup<'a> {
    Found(&'a Object),
    Absent,
    Unknown,
}

impl<'a> Lookup<'a> {
    pub fn found(self) -> Option<&'a Object> {
        if let Self::Found(object) = self { Some(object) } else { None }
    }
}

/// It has no `Debug`, since it holds Secrets.
#[derive(Default)]
pub struct Live {
    /// `None` where the cluster would not say.
    answers: BTreeMap<Question, Option<BTreeMap<ObjectId, Object>>>,
    open: Mutex<BTreeSet<Question>>,
    expected: Vec<Object>,
    is_offline: bool,
}

impl Live {
    /// For a run without a cluster. It asks nothing, and no Secret's value is substituted, so the tree may be printed.
    pub fn offline() -> Self {
        Self { is_offline: true, ..Self::default() }
    }

    pub fn is_offline(&self) -> bool {
        self.is_offline
    }

    /// Takes the questions that have come up.
    pub fn take_questions(&self) -> Vec<Question> {
        std::mem::take(&mut *self.open()).into_iter().collect()
    }

    /// Records the objects that exist, or `None` if they cannot be read. A kind that is not served has no objects.
    pub fn answer(&mut self, question: Question, found: Option<Vec<Object>>) {
        let mut found = found.map(|found| BTreeMap::from_iter(found.into_iter().map(|object| (object.id(), object))));
        if let (Question::Data(id), Some(found)) = (&question, &mut found) {
            for more in self.expected.iter().filter(|more| more.id() == *id) {
                json_patch::merge(&mut found.entry(id.clone()).or_insert_with(|| more.clone()).json, &more.json);
            }
        }
        self.answers.insert(question, found);
    }

    /// Adds to later answers some entries that the run itself will write into a Secret.
    pub fn expect(&mut self, secret: Object) {
        self.expected.push(secret);
    }

    pub(super) fn data(&self, id: &ObjectId) -> Lookup<'_> {
        self.look_up(Question::Data(id.clone()), id)
    }

    pub(super) fn metadata(&self, id: &ObjectId, api_version: &str) -> Lookup<'_> {
        self.look_up(Question::Metadata(id.clone(), api_version.to_owned()), id)
    }

    /// One of Flux's own objects.
    pub(super) fn flux_object(&self, id: &ObjectId) -> Lookup<'_> {
        self.look_up(Question::All { group: id.group.clone(), kind: id.kind.clone() }, id)
    }

    pub(super) fn list(&self, group: &str, kind: &str) -> impl Iterator<Item = &Object> + use<'_> {
        self.ask(Question::All { group: group.into(), kind: kind.into() }).into_iter().flat_map(BTreeMap::values)
    }

    fn look_up(&self, question: Question, id: &ObjectId) -> Lookup<'_> {
        self.ask(question).map_or(Lookup::Unknown, |found| found.get(id).map_or(Lookup::Absent, Lookup::Found))
    }

    fn ask(&self, question: Question) -> Option<&BTreeMap<ObjectId, Object>> {
        let answer = self.answers.get(&question);
        if answer.is_none() && !self.is_offline {
            self.open().insert(question);
        }
        answer?.as_ref()
    }

    fn open(&self) -> MutexGuard<'_, BTreeSet<Question>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
