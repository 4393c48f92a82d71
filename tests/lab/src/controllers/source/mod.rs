//! Stands in for source-controller: fetches each GitRepository and OCIRepository, and reports an artifact for it.

mod fetch;
mod login;
mod pull;

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub use self::fetch::fetch;
use super::cache::Kind;
use super::kubelet::Serving;
use super::schedule::{Schedule, is_deleted, keep_finalizer, now, report, report_progress, write_status};
use super::{Context, Controller};
use crate::cluster::api::text;

const RETRY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct SourceController {
    schedule: Schedule,
    pod: Option<Serving>,
}

impl Controller for SourceController {
    fn pass(&mut self, context: &Context) {
        let Some(pod) = context.node.serving("source-controller") else { return };
        let has_restarted = self.pod.replace(pod.clone()).as_ref() != Some(&pod);
        let of_kind = |kind: Kind| context.cache.all(kind).into_iter().map(move |source| (kind, source));
        for (kind, source) in of_kind(Kind::GitRepository).chain(of_kind(Kind::OciRepository)) {
            keep_finalizer(context, kind, &source);
            if is_deleted(&source) || !self.schedule.claim(context, kind, &source, json!(pod.name)) {
                continue;
            }
            if has_restarted && source["status"]["artifact"].is_object() {
                report_progress(context, kind, &source, "building artifact: disappeared from storage");
                write_status(context, kind, &source, json!({"artifact": null}));
            }
            let fetched = match kind {
                Kind::OciRepository => pull::pull(&context.api, &source, &store(context, &source)),
                _ => fetch(&context.api, &source, &store(context, &source)).map(|revision| (revision, Value::Null)),
            };
            match fetched {
                Ok((revision, metadata)) => {
                    let address = pod.flag("--storage-adv-addr").unwrap_or_default();
                    let mut status = json!({
                        "artifact": artifact(&source, &revision, &address),
                        "observedSparseCheckout": source["spec"]["sparseCheckout"],
                    });
                    status["artifact"]["metadata"] = metadata;
                    let message = format!("stored artifact for revision '{revision}'");
                    report(context, kind, &source, Ok(("Succeeded", message)), status);
                }
                Err(failure) => {
                    self.schedule.retry(&source, RETRY);
                    report(context, kind, &source, Err(failure), json!({}));
                }
            }
        }
    }
}

/// The bare repository that holds what was fetched for `source`.
pub fn store(context: &Context, source: &Value) -> PathBuf {
    context.folder.join(format!("source-{}", text(&source["metadata"]["uid"])))
}

fn artifact(source: &Value, revision: &str, address: &str) -> Value {
    let (metadata, commit) = (&source["metadata"], revision.rsplit(':').next().unwrap_or_default());
    let kind = text(&source["kind"]).to_lowercase();
    let path = format!("{kind}/{}/{}/{commit}.tar.gz", text(&metadata["namespace"]), text(&metadata["name"]));
    json!({
        "revision": revision, "digest": format!("sha256:{}", hex::encode(Sha256::digest(commit))),
        "url": format!("http://{address}/{path}"), "path": path, "lastUpdateTime": now(),
    })
}
