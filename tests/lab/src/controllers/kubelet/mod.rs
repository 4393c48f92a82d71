//! Stands in for the kubelet and the Deployment controller: it gives each Deployment a pod and reports on it.
//!
//! A pod runs its controller's real program if `BOWLINE_LAB_CONTROLLERS` has one. Any other pod only pretends.

mod network;
mod node;
mod pod;
mod process;

use std::collections::BTreeMap;

use serde_json::{Value, json};

pub use self::node::Node;
use self::pod::Pod;
pub use self::pod::Serving;
pub use self::process::real_controllers;
use super::cache::Kind;
use super::schedule::{is_deleted, write_status};
use super::{Context, Controller};
use crate::cluster::api::text;
use crate::process::locked;

/// The pods of one Deployment.
#[derive(Default)]
struct Rollout {
    current: Option<Pod>,
    /// In a rolling update, the pod that serves until the current one is ready.
    previous: Option<Pod>,
    reported: Value,
}

#[derive(Default)]
pub struct Kubelet;

impl Controller for Kubelet {
    fn pass(&mut self, context: &Context) {
        let has_network = context.conditions().network_plugin.is_none_or(|plugin| context.api.get(plugin).is_ok());
        context.node.report_network(&context.api, has_network);
        let (deleted, deployments): (Vec<_>, Vec<_>) =
            context.cache.all(Kind::Deployment).into_iter().partition(is_deleted);
        let uid = |deployment: &Value| text(&deployment["metadata"]["uid"]).to_owned();
        let mut earlier = std::mem::take(&mut *locked(&context.node.rollouts));
        let rollouts: BTreeMap<String, Rollout> = deployments
            .iter()
            .map(|deployment| (uid(deployment), earlier.remove(&uid(deployment)).unwrap_or_default()))
            .collect();
        // Dropping a pod stops its program, and only then removes its object.
        drop(earlier);
        let mut kept = locked(&context.node.rollouts);
        *kept = rollouts;
        for deployment in &deployments {
            kept.entry(uid(deployment)).or_default().advance(context, deployment);
        }
        for deployment in &deleted {
            // A foreground deletion waits for this, which is the garbage collector's work.
            let _ = context.api.merge(&Kind::Deployment.path(deployment), &json!({"metadata": {"finalizers": null}}));
        }
    }
}

impl Rollout {
    fn advance(&mut self, context: &Context, deployment: &Value) {
        let (spec, wanted) = (&deployment["spec"], deployment["spec"]["replicas"].as_u64().unwrap_or(1));
        let has_template = |pod: &mut Pod| pod.template == spec["template"];
        if wanted == 0 {
            (self.current, self.previous) = (None, None);
        } else if !self.current.as_mut().is_some_and(has_template) {
            // A rollback finds the pod that it wants still running.
            let restored = self.previous.take_if(has_template);
            let is_rolling = spec["strategy"]["type"] != "Recreate";
            let serving = self.current.take().filter(|pod| is_rolling && pod.is_ready());
            self.previous = self.previous.take().or(serving);
            self.current = Some(restored.unwrap_or_else(|| Pod::new(context, deployment)));
        }
        self.previous.iter_mut().chain(&mut self.current).for_each(|pod| pod.advance(context));
        if self.current.as_ref().is_some_and(Pod::is_ready) {
            self.previous = None;
        }

        let status = self.status(deployment, wanted);
        if status != self.reported {
            write_status(context, Kind::Deployment, deployment, status.clone());
            self.reported = status;
        }
    }

    fn status(&self, deployment: &Value, wanted: u64) -> Value {
        let is_ready = |pod: &Option<Pod>| pod.as_ref().is_some_and(Pod::is_ready);
        let available = if is_ready(&self.current) || is_ready(&self.previous) { wanted } else { 0 };
        let replicas = wanted + u64::from(self.previous.is_some());
        let (availability, reason) = match available == wanted {
            true => ("True", "MinimumReplicasAvailable"),
            false => ("False", "MinimumReplicasUnavailable"),
        };
        let progress = if available == replicas { "NewReplicaSetAvailable" } else { "ReplicaSetUpdated" };
        json!({
            "observedGeneration": deployment["metadata"]["generation"], "replicas": replicas, "updatedReplicas": wanted,
            "readyReplicas": available, "availableReplicas": available, "unavailableReplicas": replicas - available,
            "conditions": [
                {"type": "Available", "status": availability, "reason": reason},
                {"type": "Progressing", "status": "True", "reason": progress},
            ],
        })
    }
}
