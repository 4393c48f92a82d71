//! Reads Deployments, pods, logs and events to find out what holds a wait up.

use futures::future::try_join_all;
use http::Method;
use serde::Deserialize;

use super::Cluster;
use super::client::Call;
use crate::error::{Error, ErrorKind, Result};
use crate::flux::{Conditions, Deployment, FluxObject, Kind, Pod, View};
use crate::net::readable_lines;
use crate::object::Object;
use crate::state::{diagnosis, readiness};
use crate::text::text;

/// Enough to reach past the usage text that a controller prints beside its complaint.
const LOG_LINES: usize = 200;

/// Enough to tell a cluster without a network from one with a bad node.
const NODES_LOOKED_AT: usize = 20;

/// Why something is not ready.
pub struct Finding {
    pub error: Error,
    /// Waiting cannot help: a pod crashes on the very arguments that it is meant to have.
    pub is_final: bool,
}

/// What one Deployment's pods or events say.
struct Complaint {
    text: String,
    is_final: bool,
}

impl Cluster {
    /// Explains the first thing that holds these objects up. Deployments come before the objects that they reconcile.
    pub async fn diagnose(&self, wanted: &[Object]) -> Result<Option<Finding>> {
        let live = try_join_all(wanted.iter().map(|named| self.get(named))).await?;
        let pairs = wanted.iter().zip(&live).filter_map(|(wanted, live)| Some((wanted, live.as_ref()?)));
        let stuck: Vec<_> =
            pairs.filter(|(_, live)| live.kind() == "Deployment" && !readiness::is_rolled_out(live)).collect();
        let complaints = try_join_all(stuck.iter().map(|(wanted, live)| self.complaint(wanted, live))).await?;
        let failure = self.failure_among(&live.iter().flatten().collect::<Vec<_>>());
        if stuck.is_empty() || (complaints.iter().all(Option::is_none) && failure.is_some()) {
            return Ok(failure.map(|error| Finding { error, is_final: false }));
        }

        let names: Vec<&str> = stuck.iter().map(|(_, deployment)| deployment.name()).collect();
        let is_about_the_network = |complaint: &Complaint| diagnosis::is_about_the_network(&complaint.text);
        let nodes_complaint = self.nodes_without_network().await;
        let lacks_network = nodes_complaint.is_some() || complaints.iter().flatten().any(is_about_the_network);
        let state = match names.len() {
            _ if lacks_network => "cannot start, because the cluster has no pod network",
            1 => "is not ready",
            _ => "are not ready",
        };
        let mut error = Error::new(format!("{} {state}", names.join(", "))).with_kind(ErrorKind::NotReady);
        if let Some(complaint) = nodes_complaint {
            let error = diagnosis::pod_remedy(&complaint).into_iter().fold(error.details([complaint]), Error::hint);
            return Ok(Some(Finding { error, is_final: false }));
        }
        for (name, complaint) in names.iter().zip(&complaints) {
            let Some(Complaint { text, .. }) = complaint else { continue };
            if !error.details.iter().any(|earlier| earlier.ends_with(text)) {
                error.details.push(format!("{name}: {text}"));
            }
            error = diagnosis::pod_remedy(text).into_iter().fold(error, Error::hint);
        }
        if error.hints.is_empty() {
            let namespace = stuck[0].1.namespace();
            error = error.hint(text!("look at `kubectl -n {namespace} describe pods`, or raise {Timeout}"; Timeout));
        }
        Ok(Some(Finding { error, is_final: complaints.iter().flatten().any(|complaint| complaint.is_final) }))
    }

    fn failure_among(&self, live: &[&Object]) -> Option<Error> {
        let source = live.iter().copied().find(|object| Kind::of(&object.id()).is_some_and(Kind::is_source));
        let is_downloading = live.iter().any(|object| FluxObject::of(object).downloading_since().is_some());
        let reported =
            live.iter().copied().filter(|object| object.kind() != "Deployment").find_map(diagnosis::of_flux_object);
        let stuck_download = is_downloading.then(|| diagnosis::of_stuck_download(source));
        reported.or(stuck_download).or_else(|| self.last_fault())
    }

    /// What the nodes say, if none of them has a network. The scheduler tells only of a taint.
    async fn nodes_without_network(&self) -> Option<String> {
        let path = format!("/api/v1/nodes?limit={NODES_LOOKED_AT}");
        let nodes = self.call_once(Call::new(Method::GET, &path, None)).await?.body;
        let complaint = |node: &serde_json::Value| {
            let conditions = Conditions::deserialize(&node["status"]["conditions"]).ok()?;
            let message = &conditions.with_status("Ready", "False")?.message;
            diagnosis::is_about_the_network(message).then(|| format!("the nodes say: {message}"))
        };
        nodes["items"].as_array()?.iter().map(complaint).collect::<Option<Vec<_>>>()?.pop()
    }

    async fn complaint(&self, wanted: &Object, live: &Object) -> Result<Option<Complaint>> {
        let (wanted, deployment) = (Deployment::of(wanted).spec.template, Deployment::of(live));
        let pods = self.list("v1", "Pod", live.namespace(), &deployment.pod_selector()).await?;
        if let Some((text, pod)) = pods.iter().map(Pod::of).find_map(|pod| Some((diagnosis::pod_complaint(&pod)?, pod)))
        {
            let log = self.log_of_crashed(&pod).await;
            let bad_argument = diagnosis::bad_argument_in(&log);
            let has_wanted_arguments = pod.arguments() == wanted.arguments();
            let last_words = readable_lines(bad_argument.or(log.lines().last()).unwrap_or_default());
            return Ok(Some(Complaint {
                text: last_words.iter().fold(text.trim_end().to_owned(), |text, line| format!("{text}: {line}")),
                is_final: bad_argument.is_some() && has_wanted_arguments,
            }));
        }
        let text = match deployment.status.conditions.get("ReplicaFailure") {
            Some(failure) => Some(failure.message.clone()),
            None => self.latest_warning(live).await?,
        };
        Ok(text.map(|text| Complaint { text, is_final: false }))
    }

    /// Empty if no container has crashed, or if this user may not read logs.
    async fn log_of_crashed(&self, pod: &Pod) -> String {
        let crashed = pod.status.container_statuses.iter().find(|container| container.last_state.terminated.is_some());
        let Some(container) = crashed.map(|container| &container.name) else { return String::new() };
        let (namespace, name) = (&pod.metadata.namespace, &pod.metadata.name);
        let path =
            format!("/api/v1/namespaces/{namespace}/pods/{name}/log?container={container}&tailLines={LOG_LINES}");
        let answer =
            self.call_once(Call::new(Method::GET, &path, None)).await.filter(|answer| answer.status.is_success());
        answer.and_then(|answer| answer.body.as_str().map(str::to_owned)).unwrap_or_default()
    }

    async fn latest_warning(&self, deployment: &Object) -> Result<Option<String>> {
        let events = self.list("v1", "Event", deployment.namespace(), "").await?;
        let is_about_it = |event: &&Object| {
            event.at("/type") == "Warning" && event.text("/involvedObject/name").starts_with(deployment.name())
        };
        let latest = events.iter().filter(is_about_it).max_by_key(|event| event.text("/lastTimestamp"));
        Ok(latest.map(|event| format!("{}: {}", event.text("/reason"), event.text("/message"))))
    }
}
