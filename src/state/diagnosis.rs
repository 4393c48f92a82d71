//! Explains what a Flux object or a pod reports, and names the option that fixes it.

use crate::error::{Error, ErrorKind};
use crate::flux::{FluxObject, Kind, Pod, Readiness, Receiver, View};
use crate::health::decryption_remedy;
use crate::health::phrases::{is_about_decryption, is_waiting, mentions};
pub use crate::health::phrases::{is_path_missing, is_transient};
use crate::object::Object;
use crate::settings::OptionId;
use crate::text::{Text, text};

fn unreachable_artifact_hint() -> Text {
    text!("check that {ClusterDomain} is right and that pods in Flux's namespace can reach each other"; ClusterDomain)
}

/// What a controller prints before it exits over one of its arguments.
const BAD_ARGUMENT: [&str; 7] = [
    "unknown flag",
    "unknown shorthand flag",
    "flag provided but not defined",
    "flag needs an argument",
    "bad flag syntax",
    "invalid argument \"",
    "unable to load feature gates",
];

/// Words that a complaint may hold, and the next step if it does.
type Remedy = (&'static [&'static str], fn() -> Text);

/// Words in a pod's or a Deployment's complaint, and the next step.
const POD_REMEDIES: [Remedy; 8] = [
    (
        &BAD_ARGUMENT,
        || text!("correct that {ControllerArg} or {FeatureGate}; the flag with an empty value drops the earlier ones"; ControllerArg, FeatureGate),
    ),
    (&["taint"], || text!("pass the taint's key to {TolerationKeys}"; TolerationKeys)),
    (
        &["imagepull", "errimage", "invalidimagename", "pulling image", "pull image"],
        || text!("if the nodes cannot reach that registry, pass a mirror to {Registry}; if it needs a login, add {ImagePullSecret}"; Registry, ImagePullSecret),
    ),
    (
        &["node affinity", "node selector"],
        || text!("no node has the labels of {NodeSelector}; change it, or drop it with {reset}"; NodeSelector, reset => OptionId::NodeSelector.set_to("")),
    ),
    (
        &["insufficient", "exceeded quota", "no nodes available"],
        || text!("make room on the nodes, or lower the requests with {Patch}"; Patch),
    ),
    (&["oomkilled"], || text!("raise the memory limit with {Size} or {Patch}"; Size, Patch)),
    (
        &["crashloop", "exited with"],
        || text!("read its whole log with `kubectl logs`, and check any {ControllerArg} or {Patch} for it"; ControllerArg, Patch),
    ),
    (
        &["podsecurity", "admission", "forbidden"],
        || text!("a policy of the cluster refuses the pod; adapt the pod with {Patch}"; Patch),
    ),
];

/// Words in a source's complaint, and the next step.
const FETCH_REMEDIES: [Remedy; 10] = [
    (
        &[
            "no such host",
            "could not resolve",
            "connection refused",
            "connection reset",
            "unreachable",
            "no route",
            "timeout",
            "timed out",
            "deadline exceeded",
        ],
        || text!("if the cluster cannot reach that address, pass another to {SshHostname}, or use HTTPS with {TokenAuth}"; SshHostname, TokenAuth),
    ),
    (
        &["sparse checkout"],
        || text!("take that folder out of {SparseCheckout}, or add it to the repository"; SparseCheckout),
    ),
    (
        &["repository is empty", "find remote ref", "reference not found", "unable to resolve"],
        || text!("the repository lacks what the source follows; run `bowline bootstrap`, with {Branch} if it was renamed"; Branch),
    ),
    (
        &["knownhosts", "host key"],
        || text!("the cluster meets other host keys than this machine; pass them with {KnownHostsFile}"; KnownHostsFile),
    ),
    (&["x509", "certificate"], || text!("pass the host's certificate authority to {CaFile}"; CaFile)),
    (
        &["signature", "verification"],
        || text!("the source verifies commits; sign the branch's tip, as {GpgKeyRing} does"; GpgKeyRing),
    ),
    (&["failed to get secret"], || "run `bowline bootstrap`, which makes the Secret again".into()),
    (
        &["authorization failed", "error: 403"],
        || text!("the cluster's credential may not read this repository; give it access, or store another with {TokenAuth}"; TokenAuth),
    ),
    (
        &["authenticat", "permission denied", "access denied", "secret", "not found", "could not read username"],
        || text!("the host refuses the cluster's credential; run `bowline rotate-key`, or pass {TokenAuth} again to store a new token"; TokenAuth),
    ),
    (&[""], || "read source-controller's log with `kubectl logs`; a fault in the Secret is reported only there".into()),
];

/// As above, for a source in a registry.
const PULL_REMEDIES: [Remedy; 5] = [
    (&["x509", "certificate"], || text!("pass the registry's certificate authority to {SyncCaFile}"; SyncCaFile)),
    (
        &["signature", "verif"],
        || text!("sign the artifact with the key whose public half is in {SyncCosignKeyFile}"; SyncCosignKeyFile),
    ),
    (&["manifest_unknown", "name_unknown", "manifest unknown"], || {
        "the registry lacks that tag; run `bowline publish`".into()
    }),
    (
        &["unauthorized", "denied", "authenticat", "credential"],
        || text!("the registry refuses the cluster's login; pass another to {SyncCreds}, or a cloud's identity to {SyncAuth}"; SyncCreds, SyncAuth),
    ),
    (&[""], || text!("check that the cluster can reach the address in {SyncFrom}"; SyncFrom)),
];

/// What a kubelet, a scheduler or a network plugin says of a node or a pod that has no network.
const NO_NETWORK: [&str; 6] = [
    "networkpluginnotready",
    "network plugin",
    "network is not ready",
    "failed to setup network",
    "network-unavailable",
    "agent-not-ready",
];

fn remedy(text: &str, table: &[Remedy]) -> Option<Text> {
    table.iter().find(|(words, _)| mentions(text, words)).map(|(_, remedy)| remedy())
}

pub fn pod_remedy(complaint: &str) -> Option<Text> {
    let taint = complaint.split_once("untolerated taint {").and_then(|(_, rest)| rest.split_once(':'));
    match taint {
        _ if is_about_the_network(complaint) => Some(text!(
            "if the network plugin is in Git, name its HelmRelease or Kustomization in {InstallFirst}; otherwise install it first";
            InstallFirst
        )),
        // Kubernetes sets these taints itself, and a pod that tolerated one would still not run.
        Some((key, _)) if key.starts_with("node.kubernetes.io/") || key.starts_with("node.cloudprovider.") => {
            Some("the nodes are not ready for pods; see why with `kubectl describe nodes`".into())
        }
        Some((key, _)) => {
            Some(text!("if Flux belongs on those nodes, add `{key}` to {TolerationKeys}"; TolerationKeys))
        }
        None => remedy(complaint, &POD_REMEDIES),
    }
}

pub fn is_about_the_network(complaint: &str) -> bool {
    mentions(complaint, &NO_NETWORK)
}

/// Whether a Kustomization failed only because its artifact or a dependency is not there yet.
pub fn waits_for_another_object(reason: &str, message: &str) -> bool {
    is_waiting(reason, message) || (reason == "ArtifactFailed" && !is_path_missing(message))
}

/// Whether a source fails because the host does not accept its credential.
pub fn is_login_rejected(source: &Object) -> bool {
    let words = ["authenticat", "authorization failed", "access denied"];
    matches!(FluxObject::of(source).readiness(), Readiness::Failed { message, .. } if mentions(message, &words))
}

/// The line of a crashed controller's log that says which argument it does not accept.
pub fn bad_argument_in(log: &str) -> Option<&str> {
    log.lines().rfind(|line| mentions(line, &BAD_ARGUMENT))
}

/// Explains a Kustomization that has been downloading its source's artifact for too long.
pub fn of_stuck_download(source: Option<&Object>) -> Error {
    let artifact = source.and_then(|source| FluxObject::of(source).status.artifact);
    Error::new("kustomize-controller cannot download the manifests from source-controller")
        .with_kind(ErrorKind::NotReady)
        .details(artifact.map(|artifact| format!("it keeps trying {}", artifact.url)))
        .hint(unreachable_artifact_hint())
}

/// Explains a source or Kustomization that someone other than Bowline has suspended.
pub fn of_suspension(object: &Object) -> Option<Error> {
    let view = FluxObject::of(object);
    let resume = format!("flux resume {} {} -n {}", view.kind.command(), object.name(), object.namespace());
    (view.spec.suspend && !view.is_suspended_by_bowline()).then(|| {
        Error::refused(format!("{} is suspended, so the cluster would not apply a commit", object.id()))
            .hint(format!("find out why, then run `{resume}`"))
    })
}

/// Explains the failure of Flux's own source, Kustomization or Receiver, or of an added controller's Kustomization.
pub fn of_flux_object(object: &Object) -> Option<Error> {
    let failure = |(summary, hint): (String, Text), message: &str| {
        Error::new(summary).with_kind(ErrorKind::NotReady).details(message.trim().lines().take(12)).hint(hint)
    };
    if object.kind() == "Receiver" {
        let hint = "run `bowline bootstrap`, which makes its Secret again".into();
        let conditions = Receiver::of(object).status.conditions;
        return Some(failure(
            (format!("{} is not ready", object.id()), hint),
            &conditions.with_status("Ready", "False")?.message,
        ));
    }
    let view = FluxObject::of(object);
    let Readiness::Failed { reason, message } = view.readiness() else { return None };
    let cannot_fetch =
        |remedies| Some((format!("the cluster cannot fetch {}", view.spec.url), remedy(message, remedies)?));
    let words = match view.kind {
        Kind::Kustomization => of_failed_apply(&view, reason, message),
        Kind::OciRepository => cannot_fetch(&PULL_REMEDIES)?,
        _ => cannot_fetch(&FETCH_REMEDIES)?,
    };
    Some(failure(words, message))
}

/// What failed, and the next step.
fn of_failed_apply(kustomization: &FluxObject, reason: &str, message: &str) -> (String, Text) {
    let (id, path) = (kustomization.id(), &kustomization.spec.path);
    let is_added_controller =
        id.name.strip_prefix("bowline-").is_some_and(|name| path.ends_with(&format!("/bowline/{name}")));
    match reason {
        _ if message.contains("source-controller.") && mentions(message, &["no such host", "lookup"]) => (
            "kustomize-controller cannot look up source-controller".to_owned(),
            text!("pass the cluster's DNS domain to {ClusterDomain}"; ClusterDomain),
        ),
        _ if message.contains("storedVersions") => (
            "an upgrade of Flux is stuck on stored objects".to_owned(),
            "run `bowline bootstrap`, which migrates them".into(),
        ),
        _ if is_path_missing(message) => (
            format!("the branch has no folder `{path}`, which {id} syncs"),
            text!("restore the folder in Git; if it was moved, run `bowline bootstrap` with {Path} and {Allow}"; Path, Allow = "repoint"),
        ),
        "ArtifactFailed" if is_waiting(reason, message) => (
            format!("{id} has no artifact from its source"),
            "the source has to fetch first; `bowline status` says why it does not".into(),
        ),
        "ArtifactFailed" => (format!("{id} has no artifact from its source"), unreachable_artifact_hint()),
        _ if is_about_decryption(message) => {
            (format!("Flux cannot decrypt a file under `{path}`"), decryption_remedy(kustomization))
        }
        "HealthCheckFailed" => (
            format!("Flux has applied `{path}`, but not all of it has become healthy"),
            "look at the objects named above with `kubectl describe`".into(),
        ),
        _ if is_transient(message) => (
            format!("the cluster fails to take what Flux applies from `{path}`"),
            "the fault is in the cluster and not in Git; check the webhook or server named above".into(),
        ),
        _ if is_added_controller => (
            format!("Flux cannot apply the added controller in `{path}`"),
            text!("fix its source and pass it to {ComponentsExtra} again"; ComponentsExtra),
        ),
        _ => (
            format!("Flux is installed, but cannot apply your own manifests under `{path}`"),
            "fix the file in Git; Flux tries again by itself".into(),
        ),
    }
}

pub fn pod_complaint(pod: &Pod) -> Option<String> {
    if let Some(unscheduled) = pod.status.conditions.with_status("PodScheduled", "False") {
        return Some(unscheduled.message.clone());
    }
    pod.status.init_container_statuses.iter().chain(&pod.status.container_statuses).find_map(|container| {
        let waiting = container.state.waiting.as_ref()?;
        match (&*waiting.reason, &container.last_state.terminated) {
            ("ContainerCreating" | "PodInitializing", _) => None,
            (reason, Some(ended)) => {
                Some(format!("{reason}: exited with {} ({}) {}", ended.exit_code, ended.reason, ended.message))
            }
            (reason, None) => Some(format!("{reason}: {}", waiting.message)),
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn hint(kind: &str, reason: &str, message: &str) -> String {
        let ready =
            json!({"type": "Ready", "status": "False", "reason": reason, "message": message, "observedGeneration": 1});
        let object = json!({"kind": kind, "metadata": {"generation": 1}, "status": {"conditions": [ready]}});
        of_flux_object(&Object::new(object)).unwrap().to_string()
    }

    #[test]
    fn each_failure_names_its_way_out() {
        let lookup = "dial tcp: lookup source-controller.flux-system.svc.cluster.local. on 10.96.0.10:53: no such host";
        assert!(hint("Kustomization", "ArtifactFailed", lookup).contains("--cluster-domain"));
        let broken = "accumulating resources from 'sops-webhook-timeout.yaml': unknown field maxUnavailable";
        assert!(hint("Kustomization", "BuildFailed", broken).contains("your own manifests") && !is_transient(broken));
        assert!(hint("Kustomization", "BuildFailed", "decryption failed for 'a'").contains("--sops-age-key-file"));
        assert!(
            hint("GitRepository", "GitOperationFailed", "dial tcp 10.0.0.1:22: i/o timeout").contains("--ssh-hostname")
        );
        assert!(hint("GitRepository", "GitOperationFailed", "ssh: unable to authenticate").contains("rotate-key"));
    }

    #[test]
    fn the_real_controllers_messages_get_the_remedy_that_fits() {
        let fetch = |cause: &str| {
            let url = "https://git.test/secrets/certificate-timeout";
            hint("GitRepository", "GitOperationFailed", &format!("unable to clone '{url}': {cause}"))
        };
        for (cause, remedy) in [
            ("authorization failed", "may not read"),
            ("sparse checkout dir 'secrets' does not exist in repository", "--sparse-checkout"),
            ("git repository is empty", "lacks what the source follows"),
            ("dial tcp: lookup secrets.test: no such host", "--ssh-hostname"),
            ("something new", "kubectl logs"),
        ] {
            assert!(fetch(cause).contains(remedy), "{}", fetch(cause));
        }
        let moved = "kustomization path not found: stat /tmp/kustomization-1/clusters/prod: no such file or directory";
        assert!(hint("Kustomization", "ArtifactFailed", moved).contains("--allow=repoint"));
        assert!(!waits_for_another_object("ArtifactFailed", moved));
    }

    #[test]
    fn a_fault_of_the_cluster_or_a_registry_is_not_blamed_on_git() {
        let webhook = "dry-run failed: Internal error occurred: failed calling webhook \"policy.example.com\"";
        assert!(hint("Kustomization", "ReconciliationFailed", webhook).contains("not in Git"));
        assert!(hint("OCIRepository", "OCIArtifactPullFailed", "GET x: UNAUTHORIZED").contains("--sync-creds"));
    }

    #[test]
    fn nodes_that_are_not_ready_are_not_to_be_tolerated() {
        let remedy = |taint: &str| pod_remedy(&format!("1 node(s) had untolerated taint {{{taint}: }}")).unwrap();
        assert!(remedy("node.kubernetes.io/not-ready").contains("describe nodes"));
        assert!(remedy("node.cilium.io/agent-not-ready").contains("--install-first"));
    }

    #[test]
    fn a_pod_killed_for_memory_is_not_blamed_on_its_arguments() {
        let container = json!({
            "state": {"waiting": {"reason": "CrashLoopBackOff"}},
            "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}},
        });
        let complaint =
            pod_complaint(&Pod::of(&Object::new(json!({"status": {"containerStatuses": [container]}})))).unwrap();
        assert!(pod_remedy(&complaint).unwrap().contains("--size"));
    }
}
