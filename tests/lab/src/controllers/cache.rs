//! The objects that the controllers act on, kept current by watches.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use reqwest::Method;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::cluster::api::{Api, elements, text};
use crate::process::locked;

/// A watch opened just as its CRD appears is sometimes never answered.
const FIRST_ANSWER: Duration = Duration::from_secs(2);
/// How often the controllers look at their intervals.
const TICK: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub enum Kind {
    Deployment,
    GitRepository,
    OciRepository,
    Kustomization,
    Receiver,
}

impl Kind {
    pub const ALL: [Self; 5] =
        [Self::Deployment, Self::GitRepository, Self::OciRepository, Self::Kustomization, Self::Receiver];

    fn route(self) -> (&'static str, &'static str) {
        match self {
            Self::Deployment => ("/apis/apps/v1", "deployments"),
            Self::GitRepository => ("/apis/source.toolkit.fluxcd.io/v1", "gitrepositories"),
            Self::OciRepository => ("/apis/source.toolkit.fluxcd.io/v1", "ocirepositories"),
            Self::Receiver => ("/apis/notification.toolkit.fluxcd.io/v1", "receivers"),
            Self::Kustomization => ("/apis/kustomize.toolkit.fluxcd.io/v1", "kustomizations"),
        }
    }

    /// The API path of an object of this kind.
    pub fn path(self, object: &Value) -> String {
        let ((root, plural), metadata) = (self.route(), &object["metadata"]);
        format!("{root}/namespaces/{}/{plural}/{}", text(&metadata["namespace"]), text(&metadata["name"]))
    }
}

#[derive(Default)]
struct Contents {
    objects: [BTreeMap<String, Value>; Kind::ALL.len()],
    changes: u64,
}

#[derive(Default)]
pub struct Cache {
    contents: Mutex<Contents>,
    changed: Condvar,
}

impl Cache {
    pub fn all(&self, kind: Kind) -> Vec<Value> {
        locked(&self.contents).objects[kind as usize].values().cloned().collect()
    }

    pub fn latest(&self, kind: Kind, object: &Value) -> Option<Value> {
        locked(&self.contents).objects[kind as usize].get(&kind.path(object)).cloned()
    }

    pub fn announce(&self) {
        locked(&self.contents).changes += 1;
        self.changed.notify_all();
    }

    /// Waits for one tick, or until there are more changes than `seen`, and returns their number.
    pub fn wait_for_change(&self, seen: u64) -> u64 {
        let waited = self.changed.wait_timeout_while(locked(&self.contents), TICK, |contents| contents.changes == seen);
        waited.unwrap_or_else(PoisonError::into_inner).0.changes
    }

    pub async fn follow(self: Arc<Self>, api: Arc<Api>, kind: Kind) {
        loop {
            // Until the CRD exists, and whenever it changes, this ends early.
            let _ = self.list_and_watch(&api, kind).await;
            // Most clusters never have the rarer kinds, and looking for them often would slow every test.
            sleep(if matches!(kind, Kind::Receiver | Kind::OciRepository) {
                TICK * 2
            } else {
                Duration::from_millis(40)
            })
            .await;
        }
    }

    async fn list_and_watch(&self, api: &Api, kind: Kind) -> Result<(), Box<dyn Error + Send + Sync>> {
        let (root, plural) = kind.route();
        let get =
            |query: String| timeout(FIRST_ANSWER, api.request(Method::GET, &format!("{root}/{plural}{query}")).send());
        let response = get(String::new()).await??;
        if response.status() == 404 {
            locked(&self.contents).objects[kind as usize].clear();
            return Ok(());
        }
        let list: Value = response.error_for_status()?.json().await?;
        let objects = elements(&list["items"]).iter().map(|object| (kind.path(object), lighten(object.clone())));
        locked(&self.contents).objects[kind as usize] = objects.collect();
        self.announce();

        let query = format!("?watch=true&resourceVersion={}", text(&list["metadata"]["resourceVersion"]));
        let mut events = get(query).await??.error_for_status()?;
        let mut pending = Vec::new();
        while let Some(chunk) = events.chunk().await? {
            pending.extend_from_slice(&chunk);
            while let Some(end) = pending.iter().position(|byte| *byte == b'\n') {
                let mut event: Value = serde_json::from_slice(&pending[..end])?;
                pending.drain(..=end);
                let object = lighten(event["object"].take());
                let objects = &mut locked(&self.contents).objects[kind as usize];
                match text(&event["type"]) {
                    "ADDED" | "MODIFIED" => objects.insert(kind.path(&object), object),
                    "DELETED" => objects.remove(&kind.path(&object)),
                    _ => return Ok(()),
                };
            }
            self.announce();
        }
        Ok(())
    }
}

/// Objects are copied on every pass, and their record of field managers is half their size.
fn lighten(mut object: Value) -> Value {
    object["metadata"]["managedFields"].take();
    object
}
