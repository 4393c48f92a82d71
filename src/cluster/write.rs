//! The requests that change a cluster.

use http::{Method, StatusCode};
use serde_json::{Value, json};

use super::Cluster;
use super::client::{Answer, Call};
use crate::credentials::secret::{Annotation, Secret};
use crate::error::{Error, ErrorKind, Result};
use crate::net::backoff;
use crate::object::{Object, ObjectId};
use crate::state::ownership::{self, MANAGER, OWN_MANAGER};

pub(super) const ATTEMPTS: usize = 6;

pub enum Written {
    AsVersion(String),
    /// The write has had no effect, which after any other failure it may have had.
    Refused(Error),
    /// Someone else has written the Secret, either before this write or on top of it.
    Overtaken {
        stored: Secret,
        error: Error,
    },
}

impl Cluster {
    pub(super) async fn send_apply(&self, object: &Object, is_dry_run: bool) -> Result<Option<Answer>> {
        let Some(path) = self.path_of(object).await? else { return Ok(None) };
        let path = format!("{path}?fieldManager={MANAGER}&force=true{}", if is_dry_run { "&dryRun=All" } else { "" });
        let body = object.whole();
        let call = Call::patch(&path, "application/apply-patch+yaml", &body);
        self.call(if object.is_crd() { call.metadata_only() } else { call }).await.map(Some)
    }

    /// Applies server-side as kustomize-controller, so that a field which later leaves Git leaves the cluster.
    pub async fn apply(&self, object: &Object) -> Result<()> {
        self.accepted(&self.apply_once_served(object).await?, object)
    }

    pub(super) async fn apply_once_served(&self, object: &Object) -> Result<Answer> {
        let mut pauses = backoff().take(ATTEMPTS);
        loop {
            let answer = self.send_apply(object, false).await?.ok_or_else(|| unknown_kind(object))?;
            match pauses.next() {
                // Another API server of the cluster may not serve a new CRD yet.
                Some(pause) if answer.status == StatusCode::NOT_FOUND => tokio::time::sleep(pause).await,
                _ => return Ok(answer),
            }
        }
    }

    pub(super) fn accepted(&self, answer: &Answer, applied: &Object) -> Result<()> {
        if answer.status.is_success() {
            return Ok(());
        }
        Err(self.refusal(answer).within(format_args!("cannot apply {}", applied.id())))
    }

    /// Merges fields into an object or its subresource; an object that is gone is left so.
    pub(super) async fn merge(&self, object: &Object, subresource: &str, patch: &Value) -> Result<Option<Answer>> {
        let Some(path) = self.path_of(object).await? else { return Ok(None) };
        let path = format!("{path}{subresource}?fieldManager={OWN_MANAGER}");
        let answer = self.call(Call::patch(&path, "application/merge-patch+json", patch).metadata_only()).await?;
        match answer.status {
            StatusCode::NOT_FOUND => Ok(None),
            status if status.is_success() || status == StatusCode::CONFLICT => Ok(Some(answer)),
            _ => Err(self.refusal(&answer).within(format_args!("cannot change {}", object.id()))),
        }
    }

    /// Deletes what was observed, and fails if something else has taken its place; see [`ownership::as_observed`].
    pub async fn delete(&self, observed: &Object) -> Result<()> {
        let Some(path) = self.path_of(observed).await? else { return Ok(()) };
        let metadata = &ownership::as_observed(observed).json["metadata"];
        let options =
            json!({"preconditions": {"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]}});
        match self.find(Call::new(Method::DELETE, &path, Some(&options)).metadata_only()).await {
            Err(error) if error.kind == ErrorKind::Conflict => Err(changed_meanwhile(&observed.id())),
            deleted => deleted.map(drop),
        }
    }

    /// Lets an object go without the controller that would have cleaned up after it.
    pub async fn remove_finalizers(&self, observed: &Object) -> Result<()> {
        let mut patch = json!({"metadata": {"finalizers": null}});
        // The server refuses to change a UID, which makes the patch conditional.
        if let Some(uid) = observed.uid() {
            patch["metadata"]["uid"] = uid.into();
        }
        self.merge(observed, "", &patch).await.map(drop)
    }

    /// Hands the fields of earlier tools to kustomize-controller; see [`ownership::handover`].
    pub async fn adopt(&self, observed: &Object) -> Result<()> {
        self.rewrite(observed, ownership::handover).await
    }

    /// Sends a patch that holds a resource version, and works it out again if the object has moved on.
    async fn rewrite(&self, observed: &Object, patch_for: impl Fn(&Object) -> Option<Value>) -> Result<()> {
        let mut live = Some(observed.clone());
        for _ in 0..ATTEMPTS {
            let Some(patch) = live.as_ref().and_then(&patch_for) else { return Ok(()) };
            if self.merge(observed, "", &patch).await?.is_none_or(|answer| answer.status.is_success()) {
                return Ok(());
            }
            live = self.get(observed).await?;
        }
        Err(Error::new(format!("{} keeps changing on {self}", observed.id()))
            .with_kind(ErrorKind::Conflict)
            .hint("run the command again"))
    }

    /// Stores every object of a CRD again in its storage version, which is then the only one on record.
    pub async fn migrate(&self, crd: &Object, storage_version: &str) -> Result<()> {
        for batch in self.instances(crd).await?.chunks(16) {
            futures::future::try_join_all(
                batch.iter().map(|object| self.rewrite(object, |live| Some(ownership::restated(live)))),
            )
            .await?;
        }
        self.merge(crd, "/status", &json!({"status": {"storedVersions": [storage_version]}})).await.map(drop)
    }

    /// Replaces a Secret whole, unless someone changed it since it was read.
    pub async fn write_secret(&self, secret: &Secret) -> Result<Written> {
        let object = secret.expose_object();
        let collection = format!("/api/v1/namespaces/{}/secrets", object.namespace());
        let (method, path) = match secret.exists() {
            true => (Method::PUT, format!("{collection}/{}", object.name())),
            false => (Method::POST, collection),
        };
        let answer =
            self.call(Call::new(method, &format!("{path}?fieldManager={OWN_MANAGER}"), Some(&object.json))).await?;
        let refusal = self.refusal(&answer).within(format_args!("cannot write {}", secret.id()));
        let stored = match answer.status {
            status if status.is_success() => Secret::from_object(Object::new(answer.body)),
            // The rival may be our own first attempt, whose answer was lost.
            StatusCode::CONFLICT => self.secret(object.namespace(), object.name()).await?,
            status if status.is_client_error() => return Ok(Written::Refused(refusal)),
            _ => return Err(refusal),
        };
        if stored.has_same_values(secret)
            && stored.annotation(Annotation::Retiring) == secret.annotation(Annotation::Retiring)
        {
            return Ok(Written::AsVersion(stored.version().to_owned()));
        }
        Ok(Written::Overtaken { stored, error: changed_meanwhile(&secret.id()) })
    }
}

pub fn changed_meanwhile(id: &ObjectId) -> Error {
    Error::new(format!("someone else changed {id} during this run"))
        .with_kind(ErrorKind::Conflict)
        .hint("run the command again")
}

pub(super) fn unknown_kind(object: &Object) -> Error {
    Error::new(format!(
        "the cluster has no kind {} in {}, which {} needs",
        object.kind(),
        object.api_version(),
        object.id()
    ))
    .hint("install its CRD first, or move the object out of Flux's own folder")
}
