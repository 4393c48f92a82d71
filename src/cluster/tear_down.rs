//! Reads what Flux has installed, and deletes it stage by stage.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use http::{Method, StatusCode};
use serde::Deserialize;
use serde_json::json;

use super::Cluster;
use super::client::Call;
use super::resources::{Resource, escape};
use crate::error::{Error, Result};
use crate::flux::{FluxObjects, Kind, Metadata};
use crate::health::{LiveMetadata, Teardown, Workload};
use crate::net::{Deadline, timed_out};
use crate::object::{Object, ObjectId};
use crate::text::text;

const AT_ONCE: usize = 32;

async fn at_once<T>(requests: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    stream::iter(requests).buffer_unordered(AT_ONCE).try_collect().await
}

fn metadata_of(object: &Object) -> Metadata {
    Metadata::deserialize(object.metadata()).unwrap_or_default()
}

impl Cluster {
    /// Reads the metadata of everything that the inventories name. It fails if any of that cannot be read.
    pub async fn inventories(&self, all: &FluxObjects) -> Result<BTreeMap<ObjectId, LiveMetadata>> {
        all.unread.values().next().map_or(Ok(()), |error| Err(error.clone()))?;
        let entries = all.objects.values().filter(|object| !object.is_remote());
        let entries = entries.flat_map(|object| object.status.inventory_entries());
        let mut named: BTreeMap<ObjectId, String> =
            entries.filter_map(|entry| Some((entry.id()?, entry.api_version()))).collect();
        named.retain(|id, _| Kind::of(id).is_none());
        let found =
            at_once(named.iter().map(|(id, api_version)| self.live_metadata(id, api_version)).collect()).await?;
        Ok(found.into_iter().flatten().collect())
    }

    async fn live_metadata(&self, id: &ObjectId, api_version: &str) -> Result<Option<(ObjectId, LiveMetadata)>> {
        let Some(resource) = self.resource_in_any_version(id, api_version).await? else { return Ok(None) };
        let path = format!("{}/{}", resource.collection(&id.namespace), escape(&id.name));
        let Some(found) = self.find(Call::new(Method::GET, &path, None).metadata_only()).await? else {
            return Ok(None);
        };
        let definition = format!("{}.{}", resource.plural, id.group);
        Ok(Some((
            id.clone(),
            LiveMetadata { api_version: resource.api_version, definition, metadata: metadata_of(&found) },
        )))
    }

    /// An inventory may name a version that an upgrade of the CRD has since taken away.
    async fn resource_in_any_version(&self, id: &ObjectId, api_version: &str) -> Result<Option<Resource>> {
        if let Some(resource) = self.resource(api_version, &id.kind).await? {
            return Ok(Some(resource));
        }
        for api_version in self.api_versions_of(&id.group).await? {
            if let Some(resource) = self.resource(&api_version, &id.kind).await? {
                return Ok(Some(resource));
            }
        }
        Ok(None)
    }

    /// Returns what was left alone: the objects that were made again since the plan, with their namespaces and CRDs.
    ///
    /// `on_stage` is told of each stage as it begins. The Kustomizations stay suspended, whatever happens.
    pub async fn tear_down(
        &self,
        teardown: &Teardown,
        deadline: &Deadline,
        on_stage: &(dyn Fn(&[Workload]) + Sync),
    ) -> Result<BTreeSet<ObjectId>> {
        let halt = async {
            let (root, others) = teardown.suspend.split_at(teardown.suspend.len().min(1));
            for objects in [root, others] {
                at_once(objects.iter().map(|object| self.set_suspended(object, true)).collect()).await?;
            }
            at_once(teardown.suspend.iter().map(|object| self.await_idle(object)).collect()).await
        };
        self.limit(deadline, "suspending the Kustomizations".to_owned(), halt).await.map_err(with_next_step)?;
        let mut replaced = BTreeSet::new();
        for stage in &teardown.stages {
            on_stage(stage);
            let (spared, stage): (Vec<_>, Vec<_>) =
                stage.iter().cloned().partition(|workload| replaced.iter().any(|id| workload.would_take_along(id)));
            replaced.extend(spared.into_iter().map(|workload| workload.id));
            let remove = async {
                let answers = at_once(stage.iter().map(|workload| self.delete_workload(workload)).collect()).await?;
                let leaving = answers.iter().filter(|(_, deletion)| *deletion == Deletion::Begun);
                at_once(leaving.map(|(workload, _)| self.await_deleted(workload)).collect()).await?;
                Ok(answers)
            };
            let answers = match deadline.race(remove).await {
                Some(answers) => answers.map_err(with_next_step)?,
                None => return Err(with_next_step(self.still_there(&stage).await)),
            };
            let others = answers.into_iter().filter(|(_, deletion)| *deletion == Deletion::IsAnother);
            replaced.extend(others.map(|(workload, _)| workload.id.clone()));
        }
        Ok(replaced)
    }

    async fn delete_workload<'a>(&self, workload: &'a Workload) -> Result<(&'a Workload, Deletion)> {
        let named = workload.reference();
        let Some(path) = self.path_of(&named).await? else { return Ok((workload, Deletion::Done)) };
        if workload.must_resume {
            self.set_suspended(&named, false).await?;
        }
        // A Gateway's load balancer belongs to a Service that the Gateway owns.
        let propagation = if workload.id.kind == "Gateway" { "Foreground" } else { "Background" };
        let options = json!({"preconditions": {"uid": workload.uid}, "propagationPolicy": propagation});
        let answer = self.call(Call::new(Method::DELETE, &path, Some(&options))).await?;
        let deletion = match answer.status {
            StatusCode::NOT_FOUND => Deletion::Done,
            StatusCode::CONFLICT if answer.message().contains("UID") => Deletion::IsAnother,
            // Older servers refuse to delete a namespace that is on its way out already.
            StatusCode::CONFLICT => Deletion::Begun,
            status if !status.is_success() => {
                return Err(self.refusal(&answer).within(format!("cannot delete {}", workload.id)));
            }
            _ if answer.body["kind"] == "Status" => Deletion::Done,
            _ => Deletion::Begun,
        };
        Ok((workload, deletion))
    }

    async fn await_deleted(&self, workload: &Workload) -> Result<()> {
        let mut watch = self.watch(&workload.reference()).await?;
        while watch.next().await?.is_some_and(|live| metadata_of(&live).uid == workload.uid) {}
        Ok(())
    }

    /// Names the objects of a stage that are not gone, and their finalizers.
    async fn still_there(&self, stage: &[Workload]) -> Error {
        let reads =
            at_once(stage.iter().map(|workload| self.live_metadata(&workload.id, &workload.api_version)).collect());
        let found = Deadline::after(TIME_TO_EXPLAIN).race(reads).await.and_then(Result::ok).unwrap_or_default();
        let held = BTreeMap::from_iter(found.into_iter().flatten()).into_iter().map(|(id, live)| {
            match &*live.metadata.finalizers {
                [] => format!("{id} is still there"),
                finalizers => format!("{id} waits for the finalizer {}", finalizers.join(", ")),
            }
        });
        let error = timed_out("deleting the workloads").list(held);
        error.hint(text!("see why the controller behind that finalizer does not finish, or raise {Timeout}"; Timeout))
    }
}

const TIME_TO_EXPLAIN: std::time::Duration = std::time::Duration::from_secs(3);

#[derive(PartialEq)]
enum Deletion {
    Done,
    /// Finalizers may still hold the object.
    Begun,
    /// The name now belongs to an object with another UID.
    IsAnother,
}

fn with_next_step(error: Error) -> Error {
    error
        .hint("Flux is still installed, with its Kustomizations suspended; run the command again to go on")
        .hint("`bowline bootstrap` installs the workloads again, but does not restore the data of deleted volumes")
}
