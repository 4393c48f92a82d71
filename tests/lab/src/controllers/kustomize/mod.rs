//! Builds each Kustomization with the real `kustomize`, applies it server-side, and prunes what has left Git.

mod build;
mod dependencies;
mod sops;
mod substitute;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use self::build::Document;
use super::cache::Kind;
use super::kubelet::Serving;
use super::schedule::{Failure, Schedule, is_deleted, keep_finalizer, report, report_progress, write_status};
use super::{Context, Controller, source};
use crate::Repository;
use crate::cluster::api::{Answer, Api, Reference, elements, text};

const KIND: Kind = Kind::Kustomization;
/// The marks with which an object is neither applied nor pruned.
const IGNORED: [(&str, &str); 2] = [("reconcile", "disabled"), ("ssa", "ignore")];
const NO_ARTIFACT: &str = "Source artifact not found, retrying in 30s";
/// After how long the real controller looks again at a dependency or an artifact that was not there.
const DEPENDENCY_RETRY: Duration = Duration::from_secs(30);
/// How long the real controller keeps trying to download an artifact, during which it does nothing else for the object.
const DOWNLOAD_RETRIES: Duration = Duration::from_secs(215);

#[derive(Default)]
pub struct KustomizeController {
    schedule: Schedule,
    /// For each Kustomization, the last revision that its source had. An artifact that goes sets nothing off.
    revisions: HashMap<String, Value>,
    /// The downloads that keep failing: by which pod, since when, and why.
    downloads: HashMap<String, (String, Instant, String)>,
    /// The last build of each Kustomization, with the commit and spec that it came from.
    builds: HashMap<String, (String, Vec<Document>)>,
    /// For each API path, the document last applied and the resource version that resulted.
    applied: HashMap<String, (String, Value)>,
}

impl Controller for KustomizeController {
    fn pass(&mut self, context: &Context) {
        let Some(pod) = context.node.serving("kustomize-controller") else { return };
        for object in context.cache.all(KIND) {
            let spec = &object["spec"];
            if is_deleted(&object) && prunes_when_deleted(spec) {
                prune(&context.api, &object, &[]);
            }
            keep_finalizer(context, KIND, &object);
            let source = source_of(context, &object);
            if is_deleted(&object) || self.is_downloading(context, &pod, &object) {
                continue;
            }
            let artifact = &source["status"]["artifact"];
            let known = self.revisions.entry(KIND.path(&object)).or_default();
            if artifact.is_object() {
                *known = artifact["revision"].clone();
            }
            let is_waiting = object["status"]["conditions"].to_string().contains(NO_ARTIFACT) && artifact.is_object();
            if is_waiting {
                self.schedule.retry(&object, Duration::ZERO);
            }
            if !self.schedule.claim(context, KIND, &object, json!([known, pod.name])) {
                continue;
            }
            if let Some(revision) = artifact["revision"].as_str() {
                if let Err(why) = dependencies::check(&context.api, &object, revision) {
                    self.schedule.retry(&object, DEPENDENCY_RETRY);
                    report(context, KIND, &object, Err(Failure::of("DependencyNotReady")(why)), json!({}));
                    continue;
                }
                report_progress(context, KIND, &object, &format!("Fetching manifests for revision {revision}"));
                if let Err(why) = download(artifact, context.conditions().domain.unwrap_or("cluster.local")) {
                    self.downloads.insert(KIND.path(&object), (pod.name.clone(), Instant::now(), why));
                    continue;
                }
            }
            let mut status = json!({});
            let result = self.reconcile(context, &pod, &object, &source, &mut status);
            if context.node.serving("kustomize-controller").as_ref() != Some(&pod) {
                return;
            }
            if result.as_ref().is_err_and(|failure| failure.reason == "ArtifactFailed") {
                self.schedule.retry(&object, DEPENDENCY_RETRY);
            }
            report(context, KIND, &object, result.map(|message| ("ReconciliationSucceeded", message)), status);
        }
    }
}

impl KustomizeController {
    /// Whether this pod is still trying an earlier download for the object. Once it gives up, that is reported.
    fn is_downloading(&mut self, context: &Context, pod: &Serving, object: &Value) -> bool {
        self.downloads.retain(|_, (by, ..)| *by == pod.name);
        let Some((_, since, why)) = self.downloads.get(&KIND.path(object)).cloned() else { return false };
        if since.elapsed() > DOWNLOAD_RETRIES {
            self.downloads.remove(&KIND.path(object));
            report(context, KIND, object, Err(Failure::of("ArtifactFailed")(why)), json!({}));
        }
        true
    }

    fn reconcile(
        &mut self,
        context: &Context,
        pod: &Serving,
        object: &Value,
        source: &Value,
        status: &mut Value,
    ) -> Result<String, Failure> {
        let (conditions, spec) = (context.conditions(), &object["spec"]);
        if source.is_null() {
            let (kind, name) = (text(&spec["sourceRef"]["kind"]), &spec["sourceRef"]["name"]);
            return Err(Failure {
                reason: "ArtifactFailed",
                message: format!("{kind}.source.toolkit.fluxcd.io {name} not found"),
            });
        }
        let revision = source["status"]["artifact"]["revision"].as_str();
        let revision = revision.ok_or(NO_ARTIFACT.to_owned()).map_err(Failure::of("ArtifactFailed"))?;
        let commit = Repository::open(source::store(context, source), revision.rsplit(':').next().unwrap_or_default());
        build::check_path(&commit, object).map_err(Failure::of("ArtifactFailed"))?;
        report_progress(context, KIND, object, &format!("Building manifests for revision {revision}"));
        status["lastAttemptedRevision"] = json!(revision);
        write_status(context, KIND, object, status.clone());

        let mut documents = match conditions.applies_only_deployments {
            true => build::deployments(&commit, object),
            false => self.build(&commit, source, object).map_err(Failure::of("BuildFailed"))?,
        };
        sops::decrypt(&context.api, pod, object, &mut documents).map_err(Failure::of("BuildFailed"))?;
        substitute::substitute(&context.api, object, &mut documents).map_err(Failure::of("BuildFailed"))?;
        if let Some(account) = pod.flag("--default-service-account").filter(|_| spec["serviceAccountName"].is_null()) {
            let user = format!("system:serviceaccount:{}:{account}", text(&object["metadata"]["namespace"]));
            let message = format!("dry-run failed (Forbidden): User \"{user}\" cannot patch resources");
            return Err(Failure { reason: "ReconciliationFailed", message });
        }
        let is_running = || context.node.serving("kustomize-controller").as_ref() == Some(pod);
        self.apply(&context.api, &documents, is_running).map_err(Failure::of("ReconciliationFailed"))?;
        let inventory: Vec<_> = documents.iter().map(|document| inventory_entry(&document.reference)).collect();
        if object["spec"]["prune"] == true {
            // The cached object may not show the last reconciliation's inventory yet.
            prune(&context.api, &context.api.get(&KIND.path(object)).unwrap_or_default(), &inventory);
        }
        status["inventory"] = json!({"entries": inventory});
        status["lastAppliedRevision"] = json!(revision);
        status["lastAppliedOriginRevision"] =
            source["status"]["artifact"]["metadata"]["org.opencontainers.image.revision"].clone();
        Ok(format!("Applied revision: {revision}"))
    }

    fn build(&mut self, commit: &Repository, source: &Value, object: &Value) -> Answer<Vec<Document>> {
        let sparse = &source["status"]["observedSparseCheckout"];
        let (path, origin) = (KIND.path(object), format!("{} {sparse} {}", commit.branch(), object["spec"]));
        if self.builds.get(&path).is_none_or(|(built_from, _)| *built_from != origin) {
            self.builds.insert(path.clone(), (origin, build::build(commit, sparse, object)?));
        }
        Ok(self.builds[&path].1.clone())
    }

    fn apply(&mut self, api: &Api, documents: &[Document], is_running: impl Fn() -> bool) -> Answer<()> {
        let is_foundation =
            |document: &&Document| matches!(document.reference.kind.as_str(), "CustomResourceDefinition" | "Namespace");
        let (first, rest): (Vec<_>, Vec<_>) = documents.iter().partition(is_foundation);
        let has_definitions = first.iter().any(|document| document.reference.kind != "Namespace");
        // A kind whose CRD was just applied takes a moment to be served.
        let deadline = Instant::now() + Duration::from_secs(if has_definitions { 3 } else { 0 });
        for Document { reference, text } in first.into_iter().chain(rest) {
            is_running().then_some(()).ok_or("the pod has stopped")?;
            while api.path(reference).is_err() && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(50));
            }
            let Reference { kind, namespace, name, .. } = reference;
            self.apply_one(api, reference, text)
                .map_err(|why| format!("{kind}/{namespace}/{name} dry-run failed: {why}").replacen("//", "/", 1))?;
        }
        Ok(())
    }

    /// Skips an object that nobody has touched since it was applied, where the real controller uses a dry run.
    fn apply_one(&mut self, api: &Api, reference: &Reference, document: &str) -> Answer<()> {
        let path = api.path(reference)?;
        let version = |answer: Value| answer["metadata"]["resourceVersion"].clone();
        let live = api.metadata(&path).ok();
        let says =
            |mark: &str| document.to_lowercase().contains(&format!("\n    kustomize.toolkit.fluxcd.io/{mark}\n"));
        let is_ignored = IGNORED.iter().any(|(key, value)| {
            says(&format!("{key}: {value}")) || live.as_ref().is_some_and(|live| is_marked(live, key, value))
        });
        if is_ignored || (says("ssa: ifnotpresent") && live.is_some()) {
            return Ok(());
        }
        let last = self.applied.get(&path).filter(|(applied, _)| applied == document);
        if last.is_none_or(|(_, applied_at)| live.map(version).as_ref() != Some(applied_at)) {
            let applied_at = version(api.apply(&path, "kustomize-controller", document.to_owned())?);
            self.applied.insert(path, (document.to_owned(), applied_at));
        }
        Ok(())
    }
}

fn source_of(context: &Context, object: &Value) -> Value {
    let wanted = &object["spec"]["sourceRef"];
    let namespace = wanted.get("namespace").unwrap_or(&object["metadata"]["namespace"]);
    let is_meant =
        |source: &Value| source["metadata"]["name"] == wanted["name"] && source["metadata"]["namespace"] == *namespace;
    let kind = if wanted["kind"] == "OCIRepository" { Kind::OciRepository } else { Kind::GitRepository };
    context.cache.all(kind).into_iter().find(is_meant).unwrap_or_default()
}

fn prunes_when_deleted(spec: &Value) -> bool {
    let policy = spec["deletionPolicy"].as_str().unwrap_or("MirrorPrune");
    spec["suspend"] != true && if policy == "MirrorPrune" { spec["prune"] == true } else { policy != "Orphan" }
}

/// Succeeds if the artifact's address resolves in a cluster with this DNS domain.
fn download(artifact: &Value, domain: &str) -> Answer<()> {
    let url = text(&artifact["url"]);
    let host = url.split('/').nth(2).unwrap_or_default();
    if host.trim_end_matches('.').ends_with(&format!(".svc.{domain}")) {
        return Ok(());
    }
    Err(format!(
        "failed to download archive: GET {url} giving up after 10 attempt(s): Get \"{url}\": dial tcp: lookup {host} \
         on 127.99.0.10:53: no such host"
    ))
}

fn inventory_entry(Reference { api_version, kind, namespace, name }: &Reference) -> Value {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    json!({"id": format!("{namespace}_{}_{group}_{kind}", name.replace(':', "__")), "v": version})
}

fn inventory_reference(entry: &Value) -> Option<Reference> {
    let (namespace, rest) = text(&entry["id"]).split_once('_')?;
    let (rest, kind) = rest.rsplit_once('_')?;
    let (name, group) = rest.rsplit_once('_')?;
    let api_version = format!("{group}/{}", text(&entry["v"])).trim_start_matches('/').to_owned();
    Some(Reference {
        api_version,
        kind: kind.to_owned(),
        namespace: namespace.to_owned(),
        name: name.replace("__", ":"),
    })
}

/// Deletes what is in the object's inventory but not in `kept`, unless it opts out or has another owner by now.
fn prune(api: &Api, object: &Value, kept: &[Value]) {
    let stale = elements(&object["status"]["inventory"]["entries"]).iter();
    let stale = stale.filter(|entry| kept.iter().all(|other| other["id"] != entry["id"]));
    for path in stale.filter_map(inventory_reference).filter_map(|reference| api.path(&reference).ok()) {
        let live = api.metadata(&path).unwrap_or_default();
        let is_ours = live["metadata"]["labels"]["kustomize.toolkit.fluxcd.io/name"] == object["metadata"]["name"];
        let opts_out = IGNORED.iter().chain([&("prune", "disabled")]).any(|(key, value)| is_marked(&live, key, value));
        if is_ours && !opts_out {
            let _ = api.delete(&path);
        }
    }
}

fn is_marked(live: &Value, key: &str, value: &str) -> bool {
    let mark = |place: &str| text(&live["metadata"][place][format!("kustomize.toolkit.fluxcd.io/{key}")]);
    mark("annotations").eq_ignore_ascii_case(value) || mark("labels").eq_ignore_ascii_case(value)
}
