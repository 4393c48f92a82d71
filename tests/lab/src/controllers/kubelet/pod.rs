//! One pod: what state its container is in, and the Pod object that says so.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::{Value, json};

use super::node;
use super::process::Process;
use crate::cluster::api::{Api, elements, text};
use crate::controllers::{Conditions, Context};
use crate::process::{locked, write_private};

/// The exit status of a Go program that is given a flag which it does not know.
const USAGE_ERROR: i32 = 2;

/// A pod that is ready, as the stand-in controller that acts for it sees it.
#[derive(Clone, PartialEq)]
pub struct Serving {
    pub name: String,
    pub deployment: String,
    pub namespace: String,
    arguments: Vec<String>,
}

impl Serving {
    /// The value of a flag such as `--storage-adv-addr`. The last one wins.
    pub fn flag(&self, name: &str) -> Option<String> {
        let value = self.arguments.iter().rev().find_map(|argument| argument.strip_prefix(name)?.strip_prefix('='));
        Some(value?.replace("$(RUNTIME_NAMESPACE)", &self.namespace))
    }
}

#[derive(Clone, PartialEq)]
pub enum State {
    Unschedulable { taint: &'static str },
    ImageMissing { image: String },
    Starting,
    Ready,
    Crashed { exit_code: i32 },
}

pub struct Pod {
    pub template: Value,
    identity: Serving,
    folder: PathBuf,
    created: Instant,
    /// Absent if the pod only pretends to run a program.
    process: Option<Process>,
    /// What the Pod object says; absent until there is one.
    reported: Option<State>,
    api: Arc<Api>,
    serving: Arc<Mutex<BTreeMap<String, Serving>>>,
}

impl Pod {
    pub fn new(context: &Context, deployment: &Value) -> Self {
        static CREATED: AtomicUsize = AtomicUsize::new(0);
        let (metadata, template) = (&deployment["metadata"], deployment["spec"]["template"].clone());
        let arguments = elements(&template["spec"]["containers"][0]["args"]);
        let identity = Serving {
            name: format!("{}-{:05}", text(&metadata["name"]), CREATED.fetch_add(1, SeqCst)),
            deployment: text(&metadata["name"]).to_owned(),
            namespace: text(&metadata["namespace"]).to_owned(),
            arguments: arguments.iter().map(|argument| text(argument).to_owned()).collect(),
        };
        let folder = context.node.folder.join(&identity.name);
        Self {
            process: Process::for_pod(&identity, &template["spec"], &folder),
            template,
            identity,
            folder,
            created: Instant::now(),
            reported: None,
            api: Arc::clone(&context.api),
            serving: Arc::clone(&context.node.serving),
        }
    }

    pub fn is_ready(&self) -> bool {
        self.reported == Some(State::Ready)
    }

    /// Starts or checks the container, and brings the Pod object up to date.
    pub fn advance(&mut self, context: &Context) {
        let mut conditions = context.conditions();
        if context.node.lacks_network() {
            conditions.taint = Some("node.kubernetes.io/not-ready");
        }
        let state = match (self.obstacle(&conditions), &mut self.process) {
            (Some(obstacle), process) => {
                process.iter_mut().for_each(Process::stop);
                obstacle
            }
            (None, Some(process)) => process.supervise(context),
            (None, None) => self.pretend(&conditions),
        };
        if self.reported.as_ref() == Some(&state) {
            return;
        }
        let name = self.identity.name.clone();
        match state == State::Ready && self.process.is_none() {
            true => locked(&self.serving).insert(name, self.identity.clone()),
            false => locked(&self.serving).remove(&name),
        };
        self.report(&state);
        self.reported = Some(state);
    }

    fn obstacle(&self, conditions: &Conditions) -> Option<State> {
        let spec = &self.template["spec"];
        let is_tolerated = |taint: &&str| elements(&spec["tolerations"]).iter().any(|given| given["key"] == *taint);
        if let Some(taint) = conditions.taint.filter(|taint| !is_tolerated(taint)) {
            return Some(State::Unschedulable { taint });
        }
        let mut images = elements(&spec["containers"]).iter().map(|container| text(&container["image"]));
        if let Some(image) = images.find(|image| !image.starts_with(conditions.registry.unwrap_or_default())) {
            return Some(State::ImageMissing { image: image.to_owned() });
        }
        (!self.is_ready() && self.created.elapsed() < conditions.start_up).then_some(State::Starting)
    }

    fn pretend(&self, conditions: &Conditions) -> State {
        let Some(flag) = conditions.unknown_flag.filter(|flag| self.identity.flag(flag).is_some()) else {
            return State::Ready;
        };
        let usage = format!("Usage of /usr/local/bin/{}:\n      --concurrent int\n", self.identity.deployment);
        write_private(&node::log_file(&self.folder), format!("{usage}unknown flag: {flag}\n"));
        State::Crashed { exit_code: USAGE_ERROR }
    }

    fn path(&self) -> String {
        format!("/api/v1/namespaces/{}/pods/{}", self.identity.namespace, self.identity.name)
    }

    fn report(&self, state: &State) {
        let containers = elements(&self.template["spec"]["containers"]);
        if self.reported.is_none() {
            let brief = |container: &Value| json!({"name": container["name"], "image": container["image"], "args": container["args"]});
            // A pod on a node is deleted gracefully: its object stays until the kubelet has stopped it.
            let pod = json!({
                "apiVersion": "v1", "kind": "Pod",
                "metadata": {"name": self.identity.name, "labels": self.template["metadata"]["labels"]},
                "spec": {"nodeName": node::NAME, "containers": containers.iter().map(brief).collect::<Value>()},
            });
            // This fails only when the namespace is going away.
            let _ = self.api.apply(&self.path(), "kubelet", pod.to_string());
        }
        let _ = self.api.merge(&format!("{}/status", self.path()), &json!({"status": status(state, &containers[0])}));
    }
}

impl Drop for Pod {
    fn drop(&mut self) {
        self.process = None;
        locked(&self.serving).remove(&self.identity.name);
        let _ = self.api.delete(&format!("{}?gracePeriodSeconds=0", self.path()));
    }
}

fn status(state: &State, container: &Value) -> Value {
    let waiting = |phase: &str, reason: &str, message: String, last_state: Value| {
        json!({"phase": phase, "conditions": null, "containerStatuses": [{
            "name": container["name"], "image": container["image"], "imageID": "", "ready": false, "restartCount": 0,
            "state": {"waiting": {"reason": reason, "message": message}}, "lastState": last_state,
        }]})
    };
    let only =
        |phase: &str, condition: Value| json!({"phase": phase, "conditions": [condition], "containerStatuses": null});
    match state {
        State::Unschedulable { taint } => {
            let message = format!("0/3 nodes are available: 3 node(s) had untolerated taint {{{taint}: true}}.");
            only(
                "Pending",
                json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}),
            )
        }
        State::ImageMissing { image } => {
            waiting("Pending", "ImagePullBackOff", format!("Back-off pulling image \"{image}\""), Value::Null)
        }
        State::Starting => waiting("Pending", "ContainerCreating", String::new(), Value::Null),
        State::Ready => only("Running", json!({"type": "Ready", "status": "True"})),
        State::Crashed { exit_code } => {
            let ended = json!({"terminated": {"exitCode": exit_code, "reason": "Error"}});
            waiting("Running", "CrashLoopBackOff", "back-off restarting failed container".to_owned(), ended)
        }
    }
}
