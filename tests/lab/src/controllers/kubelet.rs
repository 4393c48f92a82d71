//! Gives each Deployment one pod, which starts at once unless it cannot be scheduled or its image cannot be pulled.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::cache::Kind;
use super::schedule::{Schedule, is_deleted, write_status};
use super::{Conditions, Context, Controller};
use crate::cluster::api::{elements, text};

#[derive(Default)]
pub struct Kubelet {
    schedule: Schedule,
    pods: BTreeSet<String>,
}

impl Controller for Kubelet {
    fn pass(&mut self, context: &Context) {
        let (conditions, deployments) = (context.conditions(), context.cache.all(Kind::Deployment));
        let wanted = deployments.iter().filter(|deployment| !is_deleted(deployment) && replicas(deployment) > 0);
        let wanted: BTreeSet<_> = wanted.map(pod_path).collect();
        for pod in self.pods.difference(&wanted) {
            let _ = context.api.delete(pod);
        }
        self.pods = wanted;
        for deployment in &deployments {
            if is_deleted(deployment) {
                // A foreground deletion waits for this, which is the garbage collector's work.
                let _ =
                    context.api.merge(&Kind::Deployment.path(deployment), &json!({"metadata": {"finalizers": null}}));
            } else if self.schedule.claim(deployment, json!(format!("{conditions:?}"))) {
                roll_out(context, deployment, obstacle(&conditions, &deployment["spec"]["template"]["spec"]));
            }
        }
    }
}

fn replicas(deployment: &Value) -> u64 {
    deployment["spec"]["replicas"].as_u64().unwrap_or(1)
}

fn pod_name(deployment: &Value) -> String {
    let metadata = &deployment["metadata"];
    format!("{}-{:.5}-{}", text(&metadata["name"]), text(&metadata["uid"]), metadata["generation"])
}

fn pod_path(deployment: &Value) -> String {
    format!("/api/v1/namespaces/{}/pods/{}", text(&deployment["metadata"]["namespace"]), pod_name(deployment))
}

/// The status of a pod that cannot start.
fn obstacle(conditions: &Conditions, pod: &Value) -> Option<Value> {
    let is_tolerated =
        |taint: &&str| elements(&pod["tolerations"]).iter().any(|toleration| toleration["key"] == *taint);
    if let Some(taint) = conditions.taint.filter(|taint| !is_tolerated(taint)) {
        let message = format!("0/3 nodes are available: 3 node(s) had untolerated taint {{{taint}: true}}.");
        let unscheduled =
            json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message});
        return Some(json!({"phase": "Pending", "conditions": [unscheduled], "containerStatuses": null}));
    }
    let registry = conditions.registry?;
    let container =
        elements(&pod["containers"]).iter().find(|container| !text(&container["image"]).starts_with(registry))?;
    let waiting =
        json!({"reason": "ImagePullBackOff", "message": format!("Back-off pulling image {}", container["image"])});
    Some(json!({"phase": "Pending", "conditions": null, "containerStatuses": [{
        "name": container["name"], "image": container["image"], "imageID": "", "ready": false, "restartCount": 0,
        "state": {"waiting": waiting},
    }]}))
}

fn roll_out(context: &Context, deployment: &Value, obstacle: Option<Value>) {
    let (wanted, is_stuck) = (replicas(deployment), obstacle.is_some());
    if wanted > 0 {
        let (template, path) = (&deployment["spec"]["template"], pod_path(deployment));
        let brief = |container: &Value| json!({"name": container["name"], "image": container["image"]});
        let pod = json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": pod_name(deployment), "labels": template["metadata"]["labels"]},
            "spec": {"containers": elements(&template["spec"]["containers"]).iter().map(brief).collect::<Value>()},
        });
        let ready = json!([{"type": "Ready", "status": "True"}]);
        let status = obstacle.unwrap_or(json!({"phase": "Running", "conditions": ready, "containerStatuses": null}));
        // This fails only when the namespace is going away.
        let created = context.api.apply(&path, "kubelet", pod.to_string());
        let _ = created.and_then(|_| context.api.merge(&format!("{path}/status"), &json!({"status": status})));
    }
    let (up, available, availability, progress) = match is_stuck {
        true => (0, "False", "MinimumReplicasUnavailable", "ReplicaSetUpdated"),
        false => (wanted, "True", "MinimumReplicasAvailable", "NewReplicaSetAvailable"),
    };
    let status = json!({
        "observedGeneration": deployment["metadata"]["generation"], "replicas": wanted, "updatedReplicas": wanted,
        "readyReplicas": up, "availableReplicas": up, "unavailableReplicas": wanted - up,
        "conditions": [
            {"type": "Available", "status": available, "reason": availability},
            {"type": "Progressing", "status": "True", "reason": progress},
        ],
    });
    write_status(context, Kind::Deployment, deployment, status);
}
