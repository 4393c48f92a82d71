//! Builds each Kustomization with the real `kustomize`, applies it server-side, and prunes what has left Git.

mod build;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use self::build::Document;
use super::cache::Kind;
use super::schedule::{Failure, Schedule, condition, is_deleted, keep_finalizer, report, write_status};
use super::{Context, Controller, source};
use crate::Repository;
use crate::cluster::api::{Answer, Api, Reference, elements, text};

const KIND: Kind = Kind::Kustomization;

#[derive(Default)]
pub struct KustomizeController {
    schedule: Schedule,
    /// The last build of each Kustomization, with the commit and spec that it came from.
    builds: HashMap<String, (String, Vec<Document>)>,
    /// For each API path, the document last applied and the resource version that resulted.
    applied: HashMap<String, (String, Value)>,
}

impl Controller for KustomizeController {
    fn pass(&mut self, context: &Context) {
        if context.running("kustomize-controller").is_none() {
            return;
        }
        for object in context.cache.all(KIND) {
            let spec = &object["spec"];
            if is_deleted(&object) && spec["prune"] == true && spec["suspend"] != true {
                prune(&context.api, &object, &[]);
            }
            keep_finalizer(context, KIND, &object);
            let source = source_of(context, &object);
            let artifact = &source["status"]["artifact"];
            if is_deleted(&object) || !self.schedule.claim(&object, json!([artifact["revision"], artifact["url"]])) {
                continue;
            }
            let mut status = json!({});
            let result = self.reconcile(context, &object, &source, &mut status);
            if result.as_ref().is_err_and(|failure| failure.reason == "ArtifactFailed") {
                self.schedule.retry(&object, Duration::from_secs(30));
            }
            report(context, KIND, &object, result.map(|message| ("ReconciliationSucceeded", message)), status);
        }
    }
}

impl KustomizeController {
    fn reconcile(
        &mut self,
        context: &Context,
        object: &Value,
        source: &Value,
        status: &mut Value,
    ) -> Result<String, Failure> {
        let conditions = context.conditions();
        let revision = download(&source["status"]["artifact"], conditions.domain.unwrap_or("cluster.local"))
            .map_err(Failure::of("ArtifactFailed"))?;
        status["lastAttemptedRevision"] = json!(revision);
        let progressing = |name, status| condition(object, name, status, "Progressing", "Reconciliation in progress");
        let working = json!([progressing("Reconciling", "True"), progressing("Ready", "Unknown")]);
        write_status(context, KIND, object, json!({"conditions": working}));

        let commit = Repository::open(source::store(context, source), revision.rsplit(':').next().unwrap_or_default());
        let documents = match conditions.applies_only_deployments {
            true => build::deployments(&commit, object),
            false => self.build(&commit, object).map_err(Failure::of("BuildFailed"))?,
        };
        self.apply(&context.api, &documents).map_err(Failure::of("ReconciliationFailed"))?;
        let inventory: Vec<_> = documents.iter().map(|document| inventory_entry(&document.reference)).collect();
        if object["spec"]["prune"] == true {
            // The cached object may not show the last reconciliation's inventory yet.
            prune(&context.api, &context.api.get(&KIND.path(object)).unwrap_or_default(), &inventory);
        }
        status["inventory"] = json!({"entries": inventory});
        status["lastAppliedRevision"] = json!(revision);
        Ok(format!("Applied revision: {revision}"))
    }

    fn build(&mut self, commit: &Repository, object: &Value) -> Answer<Vec<Document>> {
        let (path, origin) = (KIND.path(object), format!("{} {}", commit.branch(), object["spec"]));
        if self.builds.get(&path).is_none_or(|(built_from, _)| *built_from != origin) {
            self.builds.insert(path.clone(), (origin, build::build(commit, object)?));
        }
        Ok(self.builds[&path].1.clone())
    }

    fn apply(&mut self, api: &Api, documents: &[Document]) -> Answer<()> {
        let is_foundation =
            |document: &&Document| matches!(document.reference.kind.as_str(), "CustomResourceDefinition" | "Namespace");
        let (first, rest): (Vec<_>, Vec<_>) = documents.iter().partition(is_foundation);
        let has_definitions = first.iter().any(|document| document.reference.kind != "Namespace");
        // A kind whose CRD was just applied takes a moment to be served.
        let deadline = Instant::now() + Duration::from_secs(if has_definitions { 3 } else { 0 });
        for Document { reference, text } in first.into_iter().chain(rest) {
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
        let last = self.applied.get(&path).filter(|(applied, _)| applied == document);
        if last.is_none_or(|(_, applied_at)| api.metadata(&path).map(version).as_ref() != Ok(applied_at)) {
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
    context.cache.all(Kind::GitRepository).into_iter().find(is_meant).unwrap_or_default()
}

/// The artifact's revision, if its address resolves in a cluster with this DNS domain.
fn download<'a>(artifact: &'a Value, domain: &str) -> Answer<&'a str> {
    let revision = artifact["revision"].as_str().ok_or("Source artifact not found, retrying in 30s")?;
    let url = text(&artifact["url"]);
    let host = url.split('/').nth(2).unwrap_or_default();
    if host.trim_end_matches('.').ends_with(&format!(".svc.{domain}")) {
        return Ok(revision);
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
        let live = &api.metadata(&path).unwrap_or_default()["metadata"];
        let is_ours = live["labels"]["kustomize.toolkit.fluxcd.io/name"] == object["metadata"]["name"];
        let opts_out = |marks: &str| live[marks]["kustomize.toolkit.fluxcd.io/prune"] == "disabled";
        if is_ours && !opts_out("annotations") && !opts_out("labels") {
            let _ = api.delete(&path);
        }
    }
}
