//! Follows one object: a list for its state now, then a watch from that point on.
//!
//! A watch without a resource version would save the list, but some servers never answer one.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use kube::core::WatchEvent;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::Cluster;
use super::resources::escape;
use super::write::unknown_kind;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::object::Object;
use crate::text::text;

/// A watch that is opened just as its CRD appears may stay silent, so silence leads to a new list: soon at first,
/// then ever more rarely.
const SILENCE: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(30));
const PAUSE: Duration = Duration::from_millis(200);

pub struct Watch<'a> {
    cluster: &'a Cluster,
    named: Object,
    /// The URL of a list with just this object.
    path: String,
    position: Position<'a>,
    patience: Duration,
}

enum Position<'a> {
    Lost,
    Listed { version: String },
    Watching(BoxStream<'a, kube::Result<WatchEvent<Value>>>),
}

impl Cluster {
    pub(super) async fn watch(&self, named: &Object) -> Result<Watch<'_>> {
        let resource = self.resource(named.api_version(), named.kind()).await?.ok_or_else(|| unknown_kind(named))?;
        let path = format!(
            "{}?fieldSelector=metadata.name%3D{}",
            resource.collection(named.namespace()),
            escape(named.name())
        );
        Ok(Watch { cluster: self, named: named.reference(), path, position: Position::Lost, patience: SILENCE.0 })
    }

    /// Returns once the object exists and passes the test.
    pub async fn wait_until(&self, named: &Object, is_done: impl Fn(&Object) -> bool) -> Result<()> {
        let mut watch = self.watch(named).await?;
        while !watch.next().await?.is_some_and(|object| is_done(&object)) {}
        Ok(())
    }

    pub async fn wait_until_gone(&self, named: &Object) -> Result<()> {
        let mut watch = self.watch(named).await?;
        while watch.next().await?.is_some() {}
        Ok(())
    }
}

impl Watch<'_> {
    /// The object's next state, starting with its current one; nothing while it does not exist.
    pub async fn next(&mut self) -> Result<Option<Object>> {
        match timeout(self.patience, self.next_event()).await.map(Result::transpose) {
            Ok(Some(Ok(WatchEvent::Added(object) | WatchEvent::Modified(object)))) => {
                return Ok(Some(Object::new(object)));
            }
            Ok(Some(Ok(WatchEvent::Deleted(_)))) => return Ok(None),
            Ok(Some(Err(error))) => return Err(error),
            Ok(_) if matches!(self.position, Position::Lost) => {}
            Ok(_) => sleep(PAUSE).await,
            Err(_) => self.patience = SILENCE.1.min(self.patience * 2),
        }
        self.position = Position::Lost;
        let list = self.cluster.get_path(&self.path).await?.unwrap_or(Object::new(Value::Null));
        self.position = Position::Listed { version: list.resource_version().unwrap_or_default().to_owned() };
        Ok(list
            .list("/items")
            .first()
            .map(|item| Object::new(item.clone()).with_type(self.named.api_version(), self.named.kind())))
    }

    /// Nothing if it takes a new list to go on.
    async fn next_event(&mut self) -> Result<Option<WatchEvent<Value>>> {
        if let Position::Listed { version } = &self.position {
            let request = http::Request::get(format!("{}&watch=true&resourceVersion={}", self.path, escape(version)));
            let request = request.body(Vec::new()).context("cannot address the object")?;
            let Ok(events) = self.cluster.client.request_events(request).await else { return Ok(None) };
            self.position = Position::Watching(events.boxed());
        }
        let Position::Watching(events) = &mut self.position else { return Ok(None) };
        match events.next().await {
            Some(Err(error)) => refused_watch(self.cluster, &error).map_or(Ok(None), Err),
            event => Ok(event.and_then(Result::ok)),
        }
    }
}

/// Nothing if a new list and a new watch may succeed.
pub(super) fn refused_watch(cluster: &Cluster, error: &kube::Error) -> Option<Error> {
    match error {
        kube::Error::Api(status) if matches!(status.code, 401 | 403) => Some(
            Error::new(format!("cannot watch on {cluster}: {}", status.message))
                .with_kind(ErrorKind::Auth)
                .hint(text!("use a {Context} with cluster-admin rights"; Context)),
        ),
        _ => None,
    }
}
