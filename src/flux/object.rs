//! One compact form for every kind in a cluster's tree, and what its status says about its current spec.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::helm_release::ChartTemplate;
use super::kustomization::{Decryption, deletes_its_objects};
use super::{Condition, Kind, Metadata, Reference, Status, VariablesReference, View};
use crate::error::Error;
use crate::object::{Object, ObjectId};

const LONGEST_HEALTHY_DOWNLOAD: SignedDuration = SignedDuration::from_secs(30);

/// Every source, Kustomization and HelmRelease of a cluster.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct FluxObjects {
    pub objects: BTreeMap<ObjectId, FluxObject>,
    /// The kinds that could not be listed, and why. A kind that the cluster does not serve is not among them.
    pub unread: BTreeMap<Kind, Error>,
}

/// A source, Kustomization or HelmRelease, without patches, variables, values or managed fields.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FluxObject {
    pub api_version: String,
    pub kind: Kind,
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

impl View for FluxObject {}

/// The fields of any kind's spec that tie it to other objects.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub suspend: bool,
    pub url: String,
    pub path: String,
    pub prune: bool,
    pub deletion_policy: Option<String>,
    pub depends_on: Vec<Reference>,
    /// Whether a Kustomization checks the health of all that it applies, in place of `health_checks`.
    pub wait: bool,
    pub health_checks: Vec<Reference>,
    pub target_namespace: String,
    pub storage_namespace: String,
    source_ref: Option<Reference>,
    chart_ref: Option<Reference>,
    chart: Option<Chart>,
    #[serde(rename = "type")]
    repository_type: Option<String>,
    kube_config: Option<IgnoredAny>,
    secret_ref: Option<Reference>,
    pub decryption: Option<Decryption>,
    post_build: Substitutions,
    values_from: Vec<VariablesReference>,
}

/// A HelmRelease has a template for a HelmChart where a HelmChart has a name.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(untagged)]
enum Chart {
    Template(Box<ChartTemplate>),
    Name(IgnoredAny),
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Substitutions {
    substitute_from: Vec<VariablesReference>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Readiness<'a> {
    Ready,
    /// No verdict yet on this generation.
    Pending,
    Failed {
        reason: &'a str,
        message: &'a str,
    },
}

impl FluxObject {
    pub fn id(&self) -> ObjectId {
        self.kind.id(&self.metadata.namespace, &self.metadata.name)
    }

    /// Just enough to address it.
    pub fn reference(&self) -> Object {
        Object::named(&self.api_version, self.kind.name(), &self.metadata.namespace, &self.metadata.name)
    }

    /// What it reads from. For a HelmRelease, that may be the HelmChart that helm-controller makes for it.
    pub fn source(&self) -> Option<ObjectId> {
        let (namespace, name) = (&self.metadata.namespace, &self.metadata.name);
        if let Some(repository) = self.chart_repository() {
            return Some(Kind::HelmChart.id(&repository.namespace, &format!("{namespace}-{name}")));
        }
        Some(self.spec.source_ref.as_ref().or(self.spec.chart_ref.as_ref())?.id(Kind::GitRepository, namespace))
    }

    /// The source in a HelmRelease's template for a HelmChart.
    pub fn chart_repository(&self) -> Option<ObjectId> {
        let Some(Chart::Template(template)) = &self.spec.chart else { return None };
        Some(template.spec.source_ref.id(Kind::HelmRepository, &self.metadata.namespace))
    }

    pub fn dependencies(&self) -> impl Iterator<Item = ObjectId> {
        self.spec.depends_on.iter().map(|dependency| dependency.id(self.kind, &self.metadata.namespace))
    }

    /// The ConfigMaps and Secrets that it reads variables, values, keys or a login from.
    pub fn inputs(&self) -> impl Iterator<Item = ObjectId> {
        let spec = &self.spec;
        let data = spec.post_build.substitute_from.iter().chain(&spec.values_from);
        let secrets = spec.secret_ref.iter().chain(spec.decryption.iter().flat_map(|keys| &keys.secret_ref));
        let named = data.map(|input| (&*input.kind, &input.name)).chain(secrets.map(|secret| ("Secret", &secret.name)));
        named.map(|(kind, name)| ObjectId {
            group: String::new(),
            kind: kind.to_owned(),
            namespace: self.metadata.namespace.clone(),
            name: name.clone(),
        })
    }

    /// Whether Flux would delete its inventory along with it, were it not suspended.
    pub fn deletes_its_objects(&self) -> bool {
        self.kind != Kind::Kustomization || deletes_its_objects(self.spec.deletion_policy.as_deref(), self.spec.prune)
    }

    /// Whether it applies to another cluster, so that its inventory names nothing in this one.
    pub fn is_remote(&self) -> bool {
        self.spec.kube_config.is_some()
    }

    /// A HelmRepository that is a registry is only an address: no controller gives it a status.
    pub fn is_static(&self) -> bool {
        self.kind == Kind::HelmRepository && self.spec.repository_type.as_deref() == Some("oci")
    }

    /// A controller writes the conditions first and the rest of the status in a second request. It also stamps
    /// conditions with the newest generation, even one that it has not reconciled. So success counts only once the
    /// rest agrees.
    pub fn readiness(&self) -> Readiness<'_> {
        match self.status.conditions.with_status("Ready", "False") {
            _ if self.is_static() => Readiness::Ready,
            _ if !self.has_finished_reconciling() => Readiness::Pending,
            Some(failure) => Readiness::Failed { reason: &failure.reason, message: &failure.message },
            None if self.has_reconciled_current_spec() => Readiness::Ready,
            None => Readiness::Pending,
        }
    }

    pub fn is_ready(&self) -> bool {
        self.readiness() == Readiness::Ready
    }

    /// Whether it is ready, or is in a routine reconcile that repeats one which succeeded.
    pub fn is_healthy(&self) -> bool {
        // A HelmRelease stays ready during a routine reconcile, so any other is an install or an upgrade.
        let is_routine = self.kind != Kind::HelmRelease && self.is_reconciling() && self.earlier_failure().is_none();
        self.is_ready() || (is_routine && self.has_reconciled_current_spec())
    }

    /// Whether a reconcile has ended, well or badly, since the spec last changed.
    pub fn has_finished_reconciling(&self) -> bool {
        self.status.conditions.get("Ready").is_some_and(|ready| {
            // A failure leaves the status's own generation behind, so the condition's comes first.
            let generation = ready.observed_generation.unwrap_or(self.status.observed_generation);
            generation == self.metadata.generation && matches!(&*ready.status, "True" | "False")
        })
    }

    fn has_reconciled_current_spec(&self) -> bool {
        let attempted = self.status.last_attempted_revision.as_deref();
        let has_revision =
            !self.revision().is_empty() && attempted.is_none_or(|attempted| attempted == self.revision());
        // Whatever makes an ExternalArtifact writes its status, which has no generation of its own.
        has_revision
            && (self.kind == Kind::ExternalArtifact || self.status.observed_generation == self.metadata.generation)
    }

    /// What a source has fetched, a Kustomization has applied or a HelmRelease has last tried. It may be empty.
    pub fn revision(&self) -> &str {
        match self.kind {
            Kind::Kustomization => &self.status.last_applied_revision,
            Kind::HelmRelease => self.status.last_attempted_revision.as_deref().unwrap_or_default(),
            _ => self.status.artifact.as_ref().map_or("", |artifact| &artifact.revision),
        }
    }

    /// Whether this is an installed HelmRelease that does not list its objects.
    pub fn is_release_without_inventory(&self) -> bool {
        self.kind == Kind::HelmRelease && !self.status.history.is_empty() && self.status.inventory.is_none()
    }

    /// The Git revision behind [`FluxObject::revision`], which differs where an OCI artifact stands in between.
    pub fn origin_revision(&self) -> &str {
        let origin = match &self.status.artifact {
            Some(artifact) => &artifact.metadata.origin_revision,
            None => &self.status.last_applied_origin_revision,
        };
        if origin.is_empty() { self.revision() } else { origin }
    }

    /// Whether what it last applied or built came from the artifact that its source has now.
    pub fn is_current_with(&self, source: &Self) -> bool {
        let (offered, status) = (source.revision(), &self.status);
        match (self.kind, source.kind) {
            _ if source.is_static() => true,
            (Kind::HelmChart, _) => status.observed_source_artifact_revision == offered,
            (Kind::HelmRelease, Kind::OciRepository) => offered.ends_with(&status.last_attempted_revision_digest),
            // Such a source's revision need not be the chart's version.
            (Kind::HelmRelease, Kind::ExternalArtifact) => true,
            _ => self.revision() == offered,
        }
    }

    /// How the reconcile before the present one failed, where the controller keeps a history.
    pub fn earlier_failure(&self) -> Option<&str> {
        let outcome = self.status.history.first()?.last_reconciled_status.as_deref();
        outcome.filter(|outcome| *outcome != "ReconciliationSucceeded")
    }

    /// Whether its controller has so far only added the finalizer. It then rests for 750 ms, unless it is asked to go on.
    pub fn is_only_claimed(&self) -> bool {
        !self.metadata.finalizers.is_empty() && self.status.conditions.0.is_empty()
    }

    /// Whether its controller has given up until the spec or the source changes.
    pub fn is_stalled(&self) -> bool {
        self.status.conditions.with_status("Stalled", "True").is_some()
    }

    /// Whether Bowline suspended it, in this run or in one that was cut short.
    pub fn is_suspended_by_bowline(&self) -> bool {
        self.metadata.annotations.held.is_some()
    }

    pub fn is_reconciling(&self) -> bool {
        self.status.conditions.with_status("Ready", "Unknown").is_some()
    }

    /// What the controller says that it is doing, while a reconcile is under way.
    pub fn current_step(&self) -> Option<&Condition> {
        if self.is_reconciling() { self.status.conditions.get("Reconciling") } else { None }
    }

    pub fn is_checking_health(&self) -> bool {
        self.current_step().is_some_and(|step| step.message.starts_with("Running health checks"))
    }

    /// Whether a reconcile is under way that may still write objects. Health checks come after the last write.
    pub fn may_still_apply(&self) -> bool {
        self.is_reconciling() && !self.is_checking_health()
    }

    /// When kustomize-controller began to download its artifact, if it is still at it.
    pub fn downloading_since(&self) -> Option<Timestamp> {
        let step = self.current_step().filter(|step| step.message.starts_with("Fetching manifests"))?;
        step.last_transition_time.as_ref()?.parse().ok()
    }

    /// kustomize-controller retries a failing download for minutes before it reports the failure.
    pub fn is_download_stuck(&self, now: Timestamp) -> bool {
        self.downloading_since().is_some_and(|since| now.duration_since(since) > LONGEST_HEALTHY_DOWNLOAD)
    }
}
