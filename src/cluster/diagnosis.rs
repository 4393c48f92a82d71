//! Finds out from conditions, pods and events why something is not ready, and names the flag that mends it.

use serde_json::Value;

use super::readiness::{self, Readiness};
use super::{Cluster, is_held};
use crate::error::{Error, Result};
use crate::manifests::Object;

/// Words in a pod's or a Deployment's complaint, and the next step.
const POD_REMEDIES: [(&[&str], &str); 7] = [
    (&["taint"], "pass the taint's key to `--toleration-keys`"),
    (
        &["imagepull", "errimage", "invalidimagename", "pulling image", "pull image"],
        "if the nodes cannot reach that registry, pass a mirror to `--registry`; if it needs a login, add `--image-pull-secret`",
    ),
    (
        &["node affinity", "node selector"],
        "no node has the labels of `--node-selector`; change it, or drop it with `--node-selector=`",
    ),
    (
        &["insufficient", "exceeded quota", "no nodes available"],
        "make room on the nodes, or lower the requests with `--patch`",
    ),
    (&["oomkilled"], "raise the memory limit with `--size` or `--patch`"),
    (
        &["crashloop", "exited with"],
        "read its log with `kubectl logs`; a controller exits on an unknown `--controller-arg` or `--feature-gate`",
    ),
    (
        &["podsecurity", "admission", "forbidden"],
        "a policy of the cluster refuses the pod; adapt the pod with `--patch`",
    ),
];

/// Words in a source's complaint, and the next step.
const FETCH_REMEDIES: [(&[&str], &str); 5] = [
    (&["signature", "verification"], "the source verifies commits; sign the branch's tip, as `--gpg-key-ring` does"),
    (
        &["knownhosts", "host key"],
        "the cluster meets other host keys than this machine; pass them with `--known-hosts-file`",
    ),
    (&["x509", "certificate"], "pass the host's certificate authority to `--ca-file`"),
    (
        &["authenticat", "permission denied", "access denied", "secret", "not found", "could not read username"],
        "the host refuses the cluster's credential; run `bowline rotate-key`, or pass `--token-auth` again to store a new token",
    ),
    (
        &[""],
        "if the cluster cannot reach that address, pass another to `--ssh-hostname`, or use HTTPS with `--token-auth`",
    ),
];

/// Phrases, since a single word may as well be in the name of a broken file or field.
const PASSING: [&str; 12] = [
    "failed calling webhook",
    "connection refused",
    "connection reset",
    "i/o timeout",
    "handshake timeout",
    "timeout waiting",
    "timed out",
    "deadline exceeded",
    "too many requests",
    "service unavailable",
    "currently unable",
    "has been modified",
];

fn mentions(text: &str, words: &[&str]) -> bool {
    let text = text.to_lowercase();
    words.iter().any(|word| text.contains(word))
}

fn remedy(text: &str, table: &[(&[&str], &'static str)]) -> Option<&'static str> {
    table.iter().find(|(words, _)| mentions(text, words)).map(|(_, remedy)| *remedy)
}

fn pod_remedy(complaint: &str) -> Option<String> {
    let taint = complaint.split_once("untolerated taint {").and_then(|(_, rest)| rest.split_once(':'));
    match taint {
        Some((key, _)) => Some(format!("if Flux belongs on those nodes, add `{key}` to `--toleration-keys`")),
        None => remedy(complaint, &POD_REMEDIES).map(str::to_owned),
    }
}

/// Whether a controller's complaint is of a kind that often ends by itself.
pub fn may_pass(message: &str) -> bool {
    mentions(message, &PASSING) && !message.contains("denied the request")
}

/// Explains a GitRepository or Kustomization that someone other than Bowline has suspended.
pub fn of_suspension(object: &Object) -> Option<Error> {
    let kind = if object.kind() == "GitRepository" { "source git" } else { "kustomization" };
    (readiness::is_suspended(object) && !is_held(object)).then(|| {
        Error::new(format!("{} is suspended, so the cluster would not apply a commit", object.id())).hint(format!(
            "find out why, then run `flux resume {kind} {} -n {}`",
            object.name(),
            object.namespace()
        ))
    })
}

/// Explains a GitRepository or Kustomization that has failed.
pub fn of_flux_object(object: &Object) -> Option<Error> {
    let Readiness::Failed { reason, message } = readiness::of_flux_object(object) else { return None };
    let path = object.text("/spec/path");
    let (summary, hint) = match reason {
        _ if object.kind() == "GitRepository" => {
            (format!("the cluster cannot fetch {}", object.text("/spec/url")), remedy(message, &FETCH_REMEDIES)?)
        }
        _ if message.contains("source-controller.") && mentions(message, &["no such host", "lookup"]) => (
            "kustomize-controller cannot look up source-controller".to_owned(),
            "pass the cluster's DNS domain to `--cluster-domain`",
        ),
        _ if message.contains("storedVersions") => {
            ("an upgrade of Flux is stuck on stored objects".to_owned(), "run `bowline bootstrap`, which migrates them")
        }
        "ArtifactFailed" => (
            format!("{} has no artifact from its source", object.id()),
            "check that `--cluster-domain` is right and that pods in Flux's namespace can reach each other",
        ),
        _ if mentions(message, &["decryption failed", "to decrypt", "sops encrypted", "sops data key"]) => {
            (format!("Flux cannot decrypt a file under `{path}`"), "pass the age key to `--sops-age-key-file`")
        }
        _ if object.name() != object.namespace() => (
            format!("Flux cannot apply the added controller in `{path}`"),
            "mend its source and pass it to `--components-extra` again",
        ),
        _ => (
            format!("Flux is installed, but cannot apply your own manifests under `{path}`"),
            "mend the file in Git; Flux applies it by itself once you push",
        ),
    };
    Some(Error::new(summary).details(message.trim().lines().take(12)).hint(hint))
}

impl Cluster {
    /// Explains the first thing that holds these objects up; Deployments come before what they run.
    pub async fn diagnose(&self, awaited: &[Object]) -> Result<Option<Error>> {
        let live = futures::future::try_join_all(awaited.iter().map(|named| self.get(named))).await?;
        let live: Vec<Object> = live.into_iter().flatten().collect();
        let stuck = live.iter().filter(|object| object.kind() == "Deployment" && !readiness::is_rolled_out(object));
        let stuck: Vec<&Object> = stuck.collect();
        let complaints =
            futures::future::try_join_all(stuck.iter().map(|deployment| self.complaint(deployment))).await?;
        let failure = live.iter().find_map(of_flux_object).or_else(|| self.last_fault.borrow().clone());
        if stuck.is_empty() || (complaints.iter().all(Option::is_none) && failure.is_some()) {
            return Ok(failure);
        }
        let names: Vec<&str> = stuck.iter().map(|deployment| deployment.name()).collect();
        let mut error =
            Error::new(format!("{} {} not ready", names.join(", "), if names.len() == 1 { "is" } else { "are" }));
        for (name, complaint) in names.iter().zip(complaints) {
            let Some(complaint) = complaint else { continue };
            if !error.details.iter().any(|earlier| earlier.ends_with(&complaint)) {
                error.details.push(format!("{name}: {complaint}"));
            }
            error = pod_remedy(&complaint).into_iter().fold(error, Error::hint);
        }
        if error.hints.is_empty() {
            error = error
                .hint(format!("look at `kubectl -n {} describe pods`, or raise `--timeout`", stuck[0].namespace()));
        }
        Ok(Some(error))
    }

    async fn complaint(&self, deployment: &Object) -> Result<Option<String>> {
        let pods = self.list("v1", "Pod", deployment.namespace(), &readiness::pod_selector(deployment)).await?;
        let of_replicas = readiness::condition(deployment, "ReplicaFailure")["message"].as_str().map(str::to_owned);
        if let Some(complaint) = pods.iter().find_map(pod_complaint).or(of_replicas) {
            return Ok(Some(complaint));
        }
        let events = self.list("v1", "Event", deployment.namespace(), "").await?;
        let about_it = |event: &&Object| {
            event.at("/type") == "Warning" && event.text("/involvedObject/name").starts_with(deployment.name())
        };
        let latest = events.iter().filter(about_it).max_by_key(|event| event.text("/lastTimestamp"));
        Ok(latest.map(|event| format!("{}: {}", event.text("/reason"), event.text("/message"))))
    }
}

fn pod_complaint(pod: &Object) -> Option<String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let scheduled = readiness::condition(pod, "PodScheduled");
    if scheduled["status"] == "False" {
        return Some(text(&scheduled["message"]));
    }
    pod.list("/status/initContainerStatuses").iter().chain(pod.list("/status/containerStatuses")).find_map(
        |container| {
            let (waiting, ended) = (&container["state"]["waiting"], &container["lastState"]["terminated"]);
            let reason = waiting["reason"]
                .as_str()
                .filter(|reason| !matches!(*reason, "ContainerCreating" | "PodInitializing"))?;
            Some(match ended["exitCode"].as_i64() {
                Some(code) => {
                    format!("{reason}: exited with {code} ({}) {}", text(&ended["reason"]), text(&ended["message"]))
                }
                None => format!("{reason}: {}", text(&waiting["message"])),
            })
        },
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn hint(kind: &str, reason: &str, message: &str) -> String {
        let ready =
            json!({"type": "Ready", "status": "False", "reason": reason, "message": message, "observedGeneration": 1});
        let object = json!({"kind": kind, "metadata": {"generation": 1}, "status": {"conditions": [ready]}});
        of_flux_object(&Object(object)).unwrap().to_string()
    }

    #[test]
    fn each_failure_names_its_way_out() {
        let lookup = "dial tcp: lookup source-controller.flux-system.svc.cluster.local. on 10.96.0.10:53: no such host";
        assert!(hint("Kustomization", "ArtifactFailed", lookup).contains("--cluster-domain"));
        let broken = "accumulating resources from 'sops-webhook-timeout.yaml': unknown field maxUnavailable";
        assert!(hint("Kustomization", "BuildFailed", broken).contains("your own manifests") && !may_pass(broken));
        assert!(hint("Kustomization", "BuildFailed", "decryption failed for 'a'").contains("--sops-age-key-file"));
        assert!(
            hint("GitRepository", "GitOperationFailed", "dial tcp 10.0.0.1:22: i/o timeout").contains("--ssh-hostname")
        );
        assert!(hint("GitRepository", "GitOperationFailed", "ssh: unable to authenticate").contains("rotate-key"));
    }

    #[test]
    fn a_pod_killed_for_memory_is_not_blamed_on_its_arguments() {
        let container = json!({
            "state": {"waiting": {"reason": "CrashLoopBackOff"}},
            "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}},
        });
        let complaint = pod_complaint(&Object(json!({"status": {"containerStatuses": [container]}}))).unwrap();
        assert!(pod_remedy(&complaint).unwrap().contains("--size"));
    }
}
