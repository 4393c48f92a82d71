//! Finds out whether another run has changed what this run relies on, just before that would do harm.

use futures::future::try_join_all;
use http::StatusCode;

use super::Cluster;
use super::write::{ATTEMPTS, changed_meanwhile};
use crate::credentials::secret::{Annotation, CredentialKind, Secret};
use crate::error::Result;
use crate::object::Object;
use crate::state::Redirection;

/// No object has this resource version. The API server ignores it when an apply creates the object.
const ONLY_IF_ABSENT: &str = "1";

impl Cluster {
    /// Applies the source or the root Kustomization, unless someone else has pointed it elsewhere.
    pub async fn redirect(&self, object: &Object, redirection: &Redirection) -> Result<()> {
        let mut live = redirection.found(object).cloned();
        for _ in 0..ATTEMPTS {
            let mut conditional = object.clone();
            let version = live.as_ref().and_then(Object::resource_version).unwrap_or(ONLY_IF_ABSENT);
            conditional.json["metadata"]["resourceVersion"] = version.into();
            let answer = self.apply_once_served(&conditional).await?;
            if answer.status != StatusCode::CONFLICT {
                return self.accepted(&answer, object);
            }
            live = self.read_unless_redirected(object, redirection).await?;
        }
        Err(changed_meanwhile(&object.id()))
    }

    /// Fails if someone else has pointed the source or the root Kustomization elsewhere.
    pub async fn confirm_sync(&self, redirection: &Redirection) -> Result<()> {
        try_join_all(redirection.to.both().map(|object| self.read_unless_redirected(object, redirection)))
            .await
            .map(drop)
    }

    async fn read_unless_redirected(&self, named: &Object, redirection: &Redirection) -> Result<Option<Object>> {
        match self.get(named).await? {
            Some(live) if redirection.is_contradicted_by(&live) => Err(changed_meanwhile(&live.id())),
            live => Ok(live),
        }
    }

    /// Fails if someone else has written the Secret at all.
    pub async fn confirm_untouched(&self, expected: &Secret) -> Result<()> {
        let id = expected.id();
        let live = self.secret(&id.namespace, &id.name).await?;
        if live.version() == expected.version() { Ok(()) } else { Err(changed_meanwhile(&id)) }
    }

    /// Fails if someone else has replaced the Secret's credential of this kind, or has switched it to another kind.
    pub async fn confirm_credential(&self, expected: &Secret, kind: CredentialKind) -> Result<()> {
        let id = expected.id();
        let live = self.secret(&id.namespace, &id.name).await?;
        let is_same = live.annotation(Annotation::Credential) == expected.annotation(Annotation::Credential)
            && kind.entries().iter().all(|entry| live.has_same_entry(expected, entry));
        if is_same { Ok(()) } else { Err(changed_meanwhile(&id)) }
    }
}
