//! Stands in for source-controller: fetches each GitRepository and reports an artifact for it.

mod fetch;
mod login;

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

const KIND: Kind = Kind::GitRepository;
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
        for source in context.cache.all(KIND) {
            keep_finalizer(context, KIND, &source);
            if is_deleted(&source) || !self.schedule.claim(context, KIND, &source, json!(pod.name)) {
                continue;
            }
            if has_restarted && source["status"]["artifact"].is_object() {
                report_progress(context, KIND, &source, "building artifact: disappeared from storage");
                write_status(context, KIND, &source, json!({"artifact": null}));
            }
            match fetch(&context.api, &source, &store(context, &source)) {
                Ok(revision) => {
                    let address = pod.flag("--storage-adv-addr").unwrap_or_default();
                    let status = json!({
                        "artifact": artifact(&source, &revision, &address),
                        "observedSparseCheckout": source["spec"]["sparseCheckout"],
                    });
                    let message = format!("stored artifact for revision '{revision}'");
                    report(context, KIND, &source, Ok(("Succeeded", message)), status);
                }
                Err(failure) => {
                    self.schedule.retry(&source, RETRY);
                    report(context, KIND, &source, Err(failure), json!({}));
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
    let path = format!("gitrepository/{}/{}/{commit}.tar.gz", text(&metadata["namespace"]), text(&metadata["name"]));
    json!({
        "revision": revision, "digest": format!("sha256:{}", hex::encode(Sha256::digest(commit))),
        "url": format!("http://{address}/{path}"), "path": path, "lastUpdateTime": now(),
    })
}
