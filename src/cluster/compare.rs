//! Compares manifests with the cluster by a server-side dry run, which also finds what the server would refuse.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError};

use futures::{StreamExt, TryStreamExt, stream};
use http::StatusCode;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::Cluster;
use super::write::unknown_kind;
use crate::error::{Error, Result};
use crate::object::{Object, ObjectId};
use crate::state::{ClusterState, Comparison, Comparisons, Verdict, ownership};

/// More than Flux itself has, so that only a large overlay has to queue.
const COMPARED_AT_ONCE: usize = 100;

/// Comparisons that were started before it was known whether they are needed, each with its manifest.
pub(super) type EarlyComparisons = BTreeMap<ObjectId, (Object, JoinHandle<Result<Comparison>>)>;

impl Cluster {
    /// Starts comparing manifests that are only likely. The next [`Cluster::compare_all`] takes the results of those
    /// that turn out to be wanted exactly so, and drops the others.
    pub fn compare_early(self: &Arc<Self>, manifests: Vec<Object>, state: &ClusterState) {
        let start = |manifest: Object| {
            let (cluster, known, sent) = (self.clone(), state.known(&manifest).cloned(), manifest.clone());
            let task = tokio::spawn(async move { cluster.compare(&sent, known.as_ref()).await });
            (manifest.id(), (manifest, task))
        };
        *self.early.lock().unwrap_or_else(PoisonError::into_inner) = manifests.into_iter().map(start).collect();
    }

    pub async fn compare_all(&self, manifests: &[&Object], state: &ClusterState) -> Result<Comparisons> {
        manifests.iter().filter(|manifest| manifest.is_crd()).for_each(|crd| self.learn(crd));
        let mut early = std::mem::take(&mut *self.early.lock().unwrap_or_else(PoisonError::into_inner));
        let entries = manifests.iter().map(|&manifest| {
            let started = early.remove(&manifest.id()).filter(|(guess, _)| guess == manifest);
            async move {
                if let Some((_, task)) = started
                    && let Ok(Ok(comparison)) = task.await
                {
                    return Ok((manifest.id(), comparison));
                }
                Ok::<_, Error>((manifest.id(), self.compare(manifest, state.known(manifest)).await?))
            }
        });
        stream::iter(entries).buffer_unordered(COMPARED_AT_ONCE).try_collect().await
    }

    async fn compare(&self, manifest: &Object, known: Option<&Object>) -> Result<Comparison> {
        let read = async { if known.is_some() { Ok(known.cloned()) } else { self.get(manifest).await } };
        if manifest.is_crd() {
            let live = read.await?;
            let verdict = match &live {
                None => Verdict::Missing,
                Some(live) if ownership::is_exempt(manifest, live) => Verdict::Exempt,
                Some(live) => compare_labels(live, manifest),
            };
            if verdict == Verdict::Same && live.as_ref().is_some_and(may_be_edited) {
                return self.compare_whole(manifest, self.whole_crd(manifest.name())).await;
            }
            return Ok(Comparison { live, verdict });
        }
        self.compare_whole(manifest, read).await
    }

    async fn compare_whole(
        &self,
        manifest: &Object,
        read: impl Future<Output = Result<Option<Object>>>,
    ) -> Result<Comparison> {
        let (live, answer) = tokio::try_join!(read, self.send_apply(manifest, true))?;
        let verdict = match (&live, answer) {
            (_, None) => Verdict::Invalid(unknown_kind(manifest)),
            (Some(live), _) if ownership::is_exempt(manifest, live) => Verdict::Exempt,
            (Some(live), Some(answer)) if answer.status.is_success() => {
                differences(without_server_fields(live.json.clone()), without_server_fields(answer.body))
            }
            // A missing namespace or CRD answers 404, and comes in an earlier stage.
            (_, Some(answer)) if answer.status.is_success() || answer.status == StatusCode::NOT_FOUND => {
                Verdict::Missing
            }
            (_, Some(answer)) if answer.status == StatusCode::FORBIDDEN => Verdict::Forbidden(self.refusal(&answer)),
            (_, Some(answer)) => {
                let refusal = self.refusal(&answer).within(format_args!("the cluster would refuse {}", manifest.id()));
                Verdict::Invalid(refusal.hint(match answer.status.is_server_error() {
                    true => "the fault is the cluster's; check its admission webhooks and its API server",
                    false => "check the patches and flags that shape this object",
                }))
            }
        };
        Ok(Comparison { live, verdict })
    }
}

fn differences(before: Value, after: Value) -> Verdict {
    if before == after { Verdict::Same } else { Verdict::Differs { before, after } }
}

/// Whether someone may have changed a CRD's spec, as its metadata tells: an edit takes a field from its earlier owners.
fn may_be_edited(crd: &Object) -> bool {
    let (ours, others): (Vec<&Value>, _) =
        crd.managed_fields().iter().partition(|entry| entry["manager"] == ownership::MANAGER);
    let mut owned = json!({});
    ours.iter()
        .filter_map(|entry| entry["fieldsV1"].get("f:spec"))
        .for_each(|spec| json_patch::merge(&mut owned, spec));
    let mut all = owned.clone();
    others
        .iter()
        .filter_map(|entry| entry["fieldsV1"].get("f:spec"))
        .for_each(|spec| json_patch::merge(&mut all, spec));
    all != owned || owned.get("f:versions").is_none()
}

/// A CRD's body is large, and unless it is edited it changes only with the release, which its labels name.
fn compare_labels(live: &Object, manifest: &Object) -> Verdict {
    let before = json!({"metadata": {"labels": live.labels()}});
    let mut after = before.clone();
    json_patch::merge(&mut after, &json!({"metadata": {"labels": manifest.labels()}}));
    differences(before, after)
}

/// Leaves out what may change between the read and the dry run without anyone's intent.
fn without_server_fields(mut object: Value) -> Value {
    let noise = json!({
        "apiVersion": null, "kind": null, "status": null,
        "metadata": {
            "creationTimestamp": null, "finalizers": null, "generation": null, "managedFields": null,
            "resourceVersion": null, "uid": null,
            "annotations": {"deployment.kubernetes.io/revision": null, "reconcile.fluxcd.io/requestedAt": null},
        },
    });
    json_patch::merge(&mut object, &noise);
    object
}
