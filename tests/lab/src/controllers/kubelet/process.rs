//! Runs one of Flux's real controllers as a pod's container, on loopback and as the pod's ServiceAccount.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use reqwest::Method;
use serde_json::{Value, json};

use super::node;
use super::pod::{Serving, State};
use crate::cluster::api::{Answer, elements, text};
use crate::cluster::kubeconfig;
use crate::controllers::Context;
use crate::process::{Daemon, unused_port, write_private};
use crate::{net, tools};

const VARIABLE: &str = "BOWLINE_LAB_CONTROLLERS";
/// The kubelet's first pause before it starts a crashed container again.
const RESTART_PAUSE: Duration = Duration::from_secs(10);

/// The flags with which a controller listens, by the name of the container's port.
const EVERY_CONTROLLER: [(&str, &str); 2] = [("http-prom", "--metrics-addr"), ("healthz", "--health-addr")];
const SOURCE_CONTROLLER: [(&str, &str); 1] = [("http", "--storage-addr")];
const NOTIFICATION_CONTROLLER: [(&str, &str); 2] = [("http", "--events-addr"), ("http-webhook", "--receiverAddr")];

/// The folder with Flux's real controllers, if the tests are to run on them.
pub fn real_controllers() -> Option<PathBuf> {
    let folder = std::env::var_os(VARIABLE).filter(|folder| !folder.is_empty())?;
    let found = fs::canonicalize(&folder).ok().filter(|folder| folder.join("source-controller").is_file());
    Some(found.unwrap_or_else(|| panic!("{VARIABLE} names {}, which has no source-controller", folder.display())))
}

struct Running {
    daemon: Daemon,
    /// The URL of the readiness probe, until it has answered.
    probe: Option<String>,
    /// Each Service in front of the program, with its port.
    services: Vec<(String, u16)>,
    account_uid: Value,
}

pub struct Process {
    program: PathBuf,
    pod: Serving,
    spec: Value,
    folder: PathBuf,
    running: Option<Running>,
    last_crash: Option<(i32, Instant)>,
}

impl Process {
    /// Nothing unless there is a real program named after the pod's ServiceAccount, which shards share.
    pub fn for_pod(pod: &Serving, spec: &Value, folder: &Path) -> Option<Self> {
        let program =
            Some(real_controllers()?.join(text(&spec["serviceAccountName"]))).filter(|program| program.is_file())?;
        let (pod, spec, folder) = (pod.clone(), spec.clone(), folder.to_owned());
        Some(Self { program, pod, spec, folder, running: None, last_crash: None })
    }

    pub fn stop(&mut self) {
        self.running = None;
    }

    /// Starts the program if it is due, and tells how it is doing.
    pub fn supervise(&mut self, context: &Context) -> State {
        if let Some(exit_code) = self.running.as_mut().and_then(|running| running.daemon.exit_code()) {
            (self.running, self.last_crash) = (None, Some((exit_code, Instant::now())));
        }
        // A token dies with its account. A real controller then loses its lease and exits, and restarts with a new one.
        let account = context.api.get(&self.account_path()).ok();
        let account_uid = account.map(|mut account| account["metadata"]["uid"].take());
        self.running.take_if(|running| account_uid.as_ref().is_some_and(|uid| *uid != running.account_uid));

        let is_due = self.running.is_none() && self.last_crash.is_none_or(|(_, at)| at.elapsed() > RESTART_PAUSE);
        if let Some(account_uid) = account_uid.filter(|_| is_due) {
            self.running = self.start(context, account_uid).ok();
        }
        let answers = |url: &mut String| matches!(net::exchange(context.api.client.get(&*url)), Ok((200..400, _)));
        if let Some(running) = &mut self.running {
            if running.probe.take_if(answers).is_some() {
                running
                    .services
                    .iter()
                    .for_each(|(name, port)| context.node.network.route(name, &self.pod.namespace, *port));
            }
            if running.probe.is_none() {
                return State::Ready;
            }
        }
        self.last_crash.map_or(State::Starting, |(exit_code, _)| State::Crashed { exit_code })
    }

    fn account_path(&self) -> String {
        let account = self.spec["serviceAccountName"].as_str().unwrap_or("default");
        format!("/api/v1/namespaces/{}/serviceaccounts/{account}", self.pod.namespace)
    }

    fn start(&self, context: &Context, account_uid: Value) -> Answer<Running> {
        let request = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}});
        let issued = context.api.send(Method::POST, &format!("{}/token", self.account_path()), &request)?;
        let config = kubeconfig("pod", &context.api.url, &context.node.ca_file, text(&issued["status"]["token"]));
        write_private(&self.folder.join("kubeconfig"), config);

        let container = &self.spec["containers"][0];
        let variables: BTreeMap<&str, String> =
            elements(&container["env"]).iter().filter_map(|entry| self.variable(entry)).collect();
        let expand = |argument: &Value| {
            let replace = |text: String, (name, value): (&&str, &String)| text.replace(&format!("$({name})"), value);
            variables.iter().fold(text(argument).to_owned(), replace)
        };
        let mut command = tools::sealed(&self.program);
        command.args(elements(&container["args"]).iter().map(expand)).envs(&variables);
        command.envs(context.node.network.environment()).env("KUBECONFIG", self.folder.join("kubeconfig"));
        // Leader election reads a file that only a real pod has. Later flags win, so these come last.
        command.arg("--enable-leader-election=false");
        let own_listeners: &[_] = match text(&self.spec["serviceAccountName"]) {
            "source-controller" => {
                let storage = self.folder.join("data");
                fs::create_dir_all(&storage).expect("the lab owns its folder");
                command.arg(format!("--storage-path={}", storage.display()));
                command.env("TUF_ROOT", self.folder.join("sigstore"));
                &SOURCE_CONTROLLER
            }
            "notification-controller" => &NOTIFICATION_CONTROLLER,
            _ => &[],
        };
        let mut ports = BTreeMap::new();
        for (name, flag) in EVERY_CONTROLLER.iter().chain(own_listeners) {
            command.arg(format!("{flag}=127.0.0.1:{}", ports.entry(*name).or_insert_with(unused_port)));
        }
        let probe = &container["readinessProbe"]["httpGet"];
        Ok(Running {
            daemon: Daemon::run(&command, &self.folder, node::log_file(&self.folder)),
            probe: ports
                .get(text(&probe["port"]))
                .map(|port| format!("http://127.0.0.1:{port}{}", text(&probe["path"]))),
            services: [(&*self.pod.deployment, "http"), ("webhook-receiver", "http-webhook")]
                .into_iter()
                .filter_map(|(name, port)| Some((name.to_owned(), *ports.get(port)?)))
                .collect(),
            account_uid,
        })
    }

    /// The name and value of an entry of the container's `env`.
    fn variable<'a>(&self, entry: &'a Value) -> Option<(&'a str, String)> {
        let source = &entry["valueFrom"];
        let value = match entry["value"].as_str() {
            Some(value) => value.to_owned(),
            None if source["fieldRef"]["fieldPath"] == "metadata.namespace" => self.pod.namespace.clone(),
            None if source["resourceFieldRef"]["resource"] == "limits.memory" => {
                bytes_in(text(&self.spec["containers"][0]["resources"]["limits"]["memory"]))?.to_string()
            }
            None => return None,
        };
        Some((text(&entry["name"]), value))
    }
}

fn bytes_in(quantity: &str) -> Option<u64> {
    let in_unit = |(unit, shift): (&str, u32)| Some(quantity.strip_suffix(unit)?.parse::<u64>().ok()? << shift);
    [("Mi", 20), ("Gi", 30), ("", 0)].into_iter().find_map(in_unit)
}
