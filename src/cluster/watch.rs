//! Follows one object with a watch that is opened again whenever it ends or stays silent.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use kube::core::WatchEvent;
use serde_json::Value;

use super::Cluster;
use super::resources::escape;
use super::write::unknown_kind;
use crate::error::{Context, Error, Result};
use crate::manifests::Object;

/// A watch that is opened just as its CRD appears may never be answered.
const FIRST_ANSWER: Duration = Duration::from_secs(1);
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(100);

pub struct Watch<'a> {
    cluster: &'a Cluster,
    path: String,
    events: Option<BoxStream<'a, kube::Result<WatchEvent<Value>>>>,
    patience: Duration,
}

impl Cluster {
    pub(super) async fn watch(&self, named: &Object) -> Result<Watch<'_>> {
        let resource = self.resource(named.api_version(), named.kind()).await?.ok_or_else(|| unknown_kind(named))?;
        let selector = format!("fieldSelector=metadata.name%3D{}", escape(named.name()));
        let path = format!("{}?watch=true&{selector}", resource.collection(named.namespace()));
        Ok(Watch { cluster: self, path, events: None, patience: FIRST_ANSWER })
    }

    /// Returns once the object exists and passes the test.
    pub async fn wait_until(&self, named: &Object, is_done: impl Fn(&Object) -> bool) -> Result<()> {
        let mut watch = self.watch(named).await?;
        while !watch.next().await?.is_some_and(|object| is_done(&object)) {}
        Ok(())
    }

    /// Returns once an object that is being deleted is gone.
    pub async fn wait_until_gone(&self, named: &Object) -> Result<()> {
        let mut watch = self.watch(named).await?;
        // A watch says nothing about an object that went before it opened.
        while self.get(named).await?.is_some() {
            let _ = tokio::time::timeout(FIRST_ANSWER, watch.next()).await;
        }
        Ok(())
    }
}

impl Watch<'_> {
    /// The object's next state, starting with its current one; nothing if it was deleted.
    pub async fn next(&mut self) -> Result<Option<Object>> {
        loop {
            match tokio::time::timeout(self.patience, self.next_event()).await {
                Ok(Ok(Some(WatchEvent::Added(object) | WatchEvent::Modified(object)))) => {
                    self.patience = LONGEST_SILENCE;
                    return Ok(Some(Object(object)));
                }
                Ok(Ok(Some(WatchEvent::Deleted(_)))) => return Ok(None),
                Ok(Ok(Some(WatchEvent::Bookmark(_)))) => continue,
                Ok(Ok(_)) => tokio::time::sleep(PAUSE).await,
                Ok(Err(error)) => return Err(error),
                // A slow link needs more time for the next attempt.
                Err(_) => self.patience = LONGEST_SILENCE.min(self.patience * 2),
            }
            self.events = None;
        }
    }

    /// Nothing if the watch has to be opened again.
    async fn next_event(&mut self) -> Result<Option<WatchEvent<Value>>> {
        let events = match &mut self.events {
            Some(events) => events,
            None => {
                let request = http::Request::get(&self.path).body(Vec::new()).context("cannot address the object")?;
                let Ok(events) = self.cluster.client.request_events(request).await else { return Ok(None) };
                self.events.insert(events.boxed())
            }
        };
        match events.next().await {
            Some(Err(kube::Error::Api(status))) if matches!(status.code, 401 | 403) => {
                Err(Error::new(format!("cannot watch on {}: {}", self.cluster, status.message))
                    .hint("use a `--context` with cluster-admin rights"))
            }
            event => Ok(event.and_then(Result::ok)),
        }
    }
}
