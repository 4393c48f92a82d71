//! What kustomize knows about Kubernetes' kinds. Its schema dates from 1.21: newer kinds are unknown to it.

/// By API version: the kinds inside a namespace, and those outside. Versions that no cluster serves now are left out.
const KNOWN: [(&str, &str, &str); 17] = [
    (
        "v1",
        "ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate ReplicationController \
         ResourceQuota Secret Service ServiceAccount",
        "ComponentStatus Namespace Node PersistentVolume",
    ),
    ("admissionregistration.k8s.io/v1", "", "MutatingWebhookConfiguration ValidatingWebhookConfiguration"),
    ("apiextensions.k8s.io/v1", "", "CustomResourceDefinition"),
    ("apiregistration.k8s.io/v1", "", "APIService"),
    ("apps/v1", "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet", ""),
    ("autoscaling/v1", "HorizontalPodAutoscaler", ""),
    ("batch/v1", "CronJob Job", ""),
    ("certificates.k8s.io/v1", "", "CertificateSigningRequest"),
    ("coordination.k8s.io/v1", "Lease", ""),
    ("discovery.k8s.io/v1", "EndpointSlice", ""),
    ("events.k8s.io/v1", "Event", ""),
    ("networking.k8s.io/v1", "Ingress NetworkPolicy", "IngressClass"),
    ("node.k8s.io/v1", "", "RuntimeClass"),
    ("policy/v1", "PodDisruptionBudget", ""),
    ("rbac.authorization.k8s.io/v1", "Role RoleBinding", "ClusterRole ClusterRoleBinding"),
    ("scheduling.k8s.io/v1", "", "PriorityClass"),
    ("storage.k8s.io/v1", "", "CSIDriver CSINode StorageClass VolumeAttachment"),
];

/// Each known kind as its API version, its name, and whether it is outside any namespace.
pub fn known() -> impl Iterator<Item = (&'static str, &'static str, bool)> {
    KNOWN.into_iter().flat_map(|(version, inside, outside)| {
        let inside = inside.split_whitespace().map(move |kind| (version, kind, false));
        inside.chain(outside.split_whitespace().map(move |kind| (version, kind, true)))
    })
}

pub fn is_cluster_wide(api_version: &str, kind: &str) -> bool {
    KNOWN.iter().any(|(version, _, outside)| *version == api_version && outside.split(' ').any(|name| name == kind))
}

/// A place in an object, as far as that decides how lists below it merge.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// A known kind, or a template inside it.
    Object(&'static str),
    Metadata,
    Spec(&'static str),
    Status(&'static str),
    PodSpec,
    Container,
    /// A list that merges by these keys; with none it is a set of scalars.
    List(&'static [&'static str], &'static Shape),
    /// Lists here are replaced whole.
    Plain,
}

impl Shape {
    pub fn of(api_version: &str, kind: &str) -> Self {
        let found = known().find(|known| (known.0, known.1) == (api_version, kind));
        found.map_or(Self::Plain, |(_, kind, _)| Self::Object(kind))
    }

    pub fn field(self, name: &str) -> Self {
        let by = |keys| Self::List(keys, &Self::Plain);
        let has_pods = |kind| {
            ["DaemonSet", "Deployment", "Job", "ReplicaSet", "ReplicationController", "StatefulSet"].contains(&kind)
        };
        match (self, name) {
            (Self::Object(_), "metadata") => Self::Metadata,
            (Self::Object("Pod"), "spec") => Self::PodSpec,
            (Self::Object(kind), "spec") => Self::Spec(kind),
            (Self::Object(kind), "status") => Self::Status(kind),
            (Self::Object("PodTemplate"), "template") => Self::Object("Pod"),
            (Self::Object("ServiceAccount"), "secrets") => by(&["name"]),
            (Self::Object(kind), "webhooks") if kind.ends_with("WebhookConfiguration") => by(&["name"]),
            (Self::Metadata, "finalizers") | (Self::Spec("Node"), "podCIDRs") => by(&[]),
            (Self::Metadata, "ownerReferences") => by(&["uid"]),
            (Self::Spec(kind), "template") if has_pods(kind) => Self::Object("Pod"),
            (Self::Spec("CronJob"), "jobTemplate") => Self::Object("Job"),
            (Self::Spec("Service"), "ports") => by(&["port", "protocol"]),
            (Self::Spec("CSINode"), "drivers") => by(&["name"]),
            (Self::Status("CustomResourceDefinition" | "HorizontalPodAutoscaler" | "CertificateSigningRequest"), _) => {
                Self::Plain
            }
            (Self::Status(_), "conditions" | "addresses") => by(&["type"]),
            (Self::PodSpec, "containers" | "initContainers" | "ephemeralContainers") => {
                Self::List(&["name"], &Self::Container)
            }
            (Self::PodSpec, "imagePullSecrets" | "volumes") | (Self::Container, "env") => by(&["name"]),
            (Self::PodSpec, "hostAliases") | (Self::Status("Pod"), "podIPs") => by(&["ip"]),
            (Self::PodSpec, "topologySpreadConstraints") => by(&["topologyKey", "whenUnsatisfiable"]),
            (Self::Container, "ports") => by(&["containerPort", "protocol"]),
            (Self::Container, "volumeMounts") => by(&["mountPath"]),
            (Self::Container, "volumeDevices") => by(&["devicePath"]),
            _ => Self::Plain,
        }
    }
}
