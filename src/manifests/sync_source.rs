//! What the source in `gotk-sync.yaml` is to say, as a GitRepository or as an OCIRepository.

use serde_json::{Value, json};

use super::sync::{
    ARTIFACT_KIND, AUTHORITY_SECRET, BRANCH_NOTE, COSIGN_SECRET, GIT_KIND, HELD, NOTE_PREFIX, PULL_SECRET, SyncObjects,
    URL_NOTE,
};
use super::sync_file::{Field, SyncOptions};
use crate::error::{Error, Result};
use crate::object::Object;
use crate::settings::{ArtifactUrl, SyncRef};
use crate::templates;
use crate::text::text;
use crate::values::ClusterPath;

/// The fields of a spec that mean the same in both kinds, and that Bowline does not set.
const PORTABLE_FIELDS: [&str; 6] = ["ignore", "interval", "proxySecretRef", "serviceAccountName", "suspend", "timeout"];

/// What a run does with a field that users may also write by hand.
#[derive(Debug, Clone, PartialEq)]
pub enum Wish<T> {
    Keep,
    Set(T),
    Remove,
}

impl<T> Wish<T> {
    /// Sets the value if there is one, and otherwise removes the field only if `is_dropped`.
    pub fn new(value: Option<T>, is_dropped: bool) -> Self {
        value.map_or(if is_dropped { Self::Remove } else { Self::Keep }, Self::Set)
    }

    fn field(&self, path: &'static str, found: &Object, value: impl Fn(&T) -> Value) -> Field {
        let present = found.at(&format!("/{}", path.replace('.', "/")));
        match self {
            Self::Keep => (path, true, Value::Null),
            Self::Set(wanted) => (path, *present == value(wanted), value(wanted)),
            Self::Remove => (path, present.is_null(), Value::Null),
        }
    }
}

/// The artifact that a cluster follows in place of Git.
#[derive(Debug, Clone, PartialEq)]
pub struct ArtifactSource {
    pub url: ArtifactUrl,
    pub is_insecure: bool,
    pub login: Wish<()>,
    pub authority: Wish<()>,
    pub signature: Wish<()>,
}

impl SyncOptions {
    pub(super) fn source_kind(&self) -> &'static str {
        if self.artifact.is_some() { ARTIFACT_KIND } else { GIT_KIND }
    }

    /// A source with the fields that flux writes. [`SyncOptions::source_fields`] has the rest.
    pub(super) fn new_source(&self, name: &str, interval: String) -> Object {
        let shared = [("name", json!(name)), ("namespace", json!(*self.namespace)), ("interval", json!(interval))];
        Object::new(match &self.artifact {
            Some(ArtifactSource { url, .. }) => {
                let own = [("url", json!(url.repository())), ("tag", json!(url.tag))];
                templates::OCI_REPOSITORY.fill(&[&shared[..], &own].concat())
            }
            None => {
                let own = [
                    ("url", json!(self.url.to_string())),
                    ("branch", json!(self.branch)),
                    ("secret", json!(self.secret_name)),
                ];
                templates::GIT_REPOSITORY.fill(&[&shared[..], &own].concat())
            }
        })
    }

    /// The source that takes the place of one of the other kind, with what the user had added to that.
    pub(super) fn converted(&self, old: &Object, mut new: Object) -> Result<Object> {
        let is_set = |field: &&str| !old.spec()[field].is_null();
        if let (GIT_KIND, Some(field)) = (old.kind(), ["include", "verify"].into_iter().find(is_set)) {
            return Err(Error::refused(format!("{} has `spec.{field}`, which an artifact cannot keep", old.id()))
                .hint(text!("remove that field if you can do without it, or leave out {SyncFrom}"; SyncFrom)));
        }
        for field in PORTABLE_FIELDS.into_iter().filter(is_set) {
            new.json["spec"][field] = old.spec()[field].clone();
        }
        Ok(new)
    }

    pub(super) fn source_fields(&self, source: &Object) -> Vec<Field> {
        let mut fields =
            vec![self.notes_field(source), self.auth_provider.field("spec.provider", source, |name| json!(name))];
        fields.extend(match &self.artifact {
            Some(artifact) => artifact_fields(artifact, source),
            None => self.git_fields(source),
        });
        fields
    }

    /// Without a Secret, the source itself tells the commands that start from the cluster where the repository is.
    fn notes_field(&self, source: &Object) -> Field {
        let present = source.annotations().as_object().cloned().unwrap_or_default();
        let mut wanted = present.clone();
        wanted.retain(|key, _| !key.starts_with(NOTE_PREFIX));
        wanted.extend(self.notes.iter().map(|(key, value)| (key.clone(), json!(value))));
        if self.artifact.is_some() {
            wanted.insert(URL_NOTE.to_owned(), json!(self.url.to_string()));
            wanted.insert(BRANCH_NOTE.to_owned(), json!(self.branch));
        }
        match self.reference {
            Some(Some(_)) => drop(wanted.insert(HELD.0.to_owned(), json!(HELD.1))),
            Some(None) => drop(wanted.remove(HELD.0)),
            None => {}
        }
        ("metadata.annotations", present == wanted, if wanted.is_empty() { Value::Null } else { wanted.into() })
    }

    fn git_fields(&self, source: &Object) -> Vec<Field> {
        let found = SyncObjects { source: Some(source.clone()), kustomization: None };
        let when = |is_wanted: bool, value: Value| if is_wanted { value } else { Value::Null };
        let secret = self.secret_name.as_deref();
        let folders: Value = self.sparse_checkout.iter().map(ClusterPath::to_string).collect();
        let (recurses, is_sparse) = (self.recurse_submodules, !self.sparse_checkout.is_empty());
        vec![
            (
                "spec.recurseSubmodules",
                found.source_spec().recurses_submodules == recurses,
                when(recurses, json!(true)),
            ),
            self.reference_field(source, &found),
            (
                if secret.is_some() { "spec.secretRef.name" } else { "spec.secretRef" },
                found.secret_name() == secret,
                json!(secret),
            ),
            ("spec.sparseCheckout", found.sparse_checkout() == self.sparse_checkout, when(is_sparse, folders)),
            ("spec.url", found.url().is_some_and(|url| url.is_equivalent(&self.url)), json!(self.url.to_string())),
        ]
    }

    fn reference_field(&self, source: &Object, found: &SyncObjects) -> Field {
        let has_branch = found.branch().map_or(found.pin().is_some(), |branch| branch == self.branch);
        // Flux ranks a tag and a range above the branch, which stays as the place for commits.
        let whole = match self.reference.as_ref().map(|wanted| wanted.as_ref().map(SyncRef::field)) {
            Some(Some((field, value))) => json!({"branch": self.branch, field: value}),
            Some(None) => json!({"branch": self.branch}),
            None if found.named_branch().is_some() => {
                return ("spec.ref.name", has_branch, json!(format!("refs/heads/{}", self.branch)));
            }
            None => return ("spec.ref.branch", has_branch, json!(self.branch)),
        };
        ("spec.ref", source.spec()["ref"] == whole, whole)
    }
}

fn artifact_fields(artifact: &ArtifactSource, source: &Object) -> Vec<Field> {
    let verify = json!({"provider": "cosign", "secretRef": {"name": COSIGN_SECRET}});
    vec![
        Wish::Set(()).field("spec.url", source, |()| json!(artifact.url.repository())),
        Wish::Set(()).field("spec.ref", source, |()| json!({"tag": artifact.url.tag})),
        Wish::new(artifact.is_insecure.then_some(()), true).field("spec.insecure", source, |()| json!(true)),
        artifact.login.field("spec.secretRef", source, |()| json!({"name": PULL_SECRET})),
        artifact.authority.field("spec.certSecretRef", source, |()| json!({"name": AUTHORITY_SECRET})),
        artifact.signature.field("spec.verify", source, |()| verify.clone()),
    ]
}
