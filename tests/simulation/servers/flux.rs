//! Flux's controllers, and the one for Deployments. They act at once, and only where a real one would be woken.

use std::collections::BTreeSet;

use secrecy::ExposeSecret;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::forge::{Forge, HOSTNAME, Login, project_at};
use super::kube::Kube;
use crate::credentials::secret::{Annotation, Secret};
use crate::credentials::{PublicKey, known_hosts};
use crate::error::{Error, Result};
use crate::files::Files;
use crate::memo::Memo;
use crate::object::{Object, ObjectId};
use crate::overlay::{self, InProcessOnly};
use crate::values::RepositoryUrl;
use crate::yaml;

const ROOT: &str = "flux-system";
/// Two folders that point the root at each other would keep the controllers busy for ever.
const MOST_RECONCILES: usize = 200;

/// Reconciles until no controller has anything left to answer.
pub fn settle(kube: &mut Kube, forge: &Forge) {
    for _ in 0..MOST_RECONCILES {
        let is_new = |(object, trigger): &(&Object, String)| kube.reconciled.get(&object.id()) != Some(trigger);
        let mut due = kube.objects().filter_map(|object| Some((object, trigger(kube, object)?))).filter(is_new);
        let Some((object, trigger)) = due.next().map(|(object, trigger)| (object.clone(), trigger)) else { return };
        drop(due);
        kube.reconciled.insert(object.id(), trigger);
        if let Some(patch) = reconcile(kube, forge, &object) {
            // A Kustomization may have pruned itself.
            let _ = kube.merge(None, &object.id(), &patch);
        }
    }
}

/// Everything about an object whose change wakes its controller, or `None` if no controller runs for it.
fn trigger(kube: &Kube, object: &Object) -> Option<String> {
    let metadata = &object.json["metadata"];
    let (controller, source) = match object.kind() {
        "Deployment" => return Some(format!("{} {}", metadata["uid"], metadata["generation"])),
        "GitRepository" => ("source-controller", None),
        "Kustomization" => ("kustomize-controller", artifact_of(kube, object)),
        "Receiver" => ("notification-controller", None),
        _ => return None,
    };
    kube.find("Deployment", object.namespace(), controller)?;
    let asked = object.annotation("reconcile.fluxcd.io/requestedAt");
    Some(format!("{} {} {asked:?} {source:?} {}", metadata["uid"], metadata["generation"], is_leaving(object)))
}

pub fn is_leaving(object: &Object) -> bool {
    object.json["metadata"]["deletionTimestamp"].is_string()
}

/// Returns the patch with which the controller ends its work.
fn reconcile(kube: &mut Kube, forge: &Forge, object: &Object) -> Option<Value> {
    let (generation, is_suspended) = (object.at("/metadata/generation"), object.at("/spec/suspend") == true);
    if object.kind() == "Deployment" {
        let status =
            json!({"observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1});
        return Some(json!({"status": status}));
    }
    if is_leaving(object) {
        if !is_suspended {
            prune(kube, object, &[]);
        }
        return Some(json!({"metadata": {"finalizers": null}}));
    }
    if is_suspended {
        return None;
    }
    let mut status = json!({"lastHandledReconcileAt": object.annotation("reconcile.fluxcd.io/requestedAt")});
    let result = match object.kind() {
        "GitRepository" => fetch(kube, forge, object),
        "Kustomization" => {
            status["lastAttemptedRevision"] = artifact_of(kube, object).into();
            apply(kube, forge, object)
        }
        _ => listen(kube, object),
    };
    let (is_ready, reason, message) = match result {
        Ok(more) => {
            json_patch::merge(&mut status, &more);
            status["observedGeneration"] = generation.clone();
            ("True", "Succeeded", String::new())
        }
        Err(error) => ("False", "Failed", error.message),
    };
    let ready = json!({"type": "Ready", "status": is_ready, "reason": reason, "message": message, "observedGeneration": generation});
    status["conditions"] = json!([ready]);
    Some(json!({"metadata": {"finalizers": ["finalizers.fluxcd.io"]}, "status": status}))
}

fn secret_of(kube: &Kube, user: &Object) -> Option<Secret> {
    kube.find("Secret", user.namespace(), user.text("/spec/secretRef/name")).cloned().map(Secret::from_object)
}

fn key_in(secret: &Secret) -> Option<PublicKey> {
    // Each write is followed by a look at every cluster's key, and parsing one is slow.
    static KEYS: Memo<String, Option<PublicKey>, 64> = Memo::new();
    KEYS.get_or(&secret.get("identity")?.expose_secret().to_owned(), || secret.key().map(|key| key.public()))
}

fn login_of(secret: Option<&Secret>, url: &RepositoryUrl) -> Login {
    let login = |secret: &Secret| match url.is_ssh() {
        true => key_in(secret).map(Login::Key),
        false => {
            Some(Login::Password { username: secret.get_public("username")?, password: secret.get_public("password")? })
        }
    };
    secret.and_then(login).unwrap_or(Login::Anonymous)
}

/// The project that the host lets a source into.
fn log_in(kube: &Kube, forge: &Forge, source: &Object) -> Result<String> {
    let (url, secret): (RepositoryUrl, _) = (source.text("/spec/url").parse()?, secret_of(kube, source));
    let known = secret.as_ref().and_then(|secret| secret.get_public("known_hosts")).unwrap_or_default();
    if url.is_ssh() && !known_hosts::keys_for(&known, &url.endpoint).contains(&forge.host_key) {
        return Err(Error::new("ssh: handshake failed: knownhosts: key is unknown"));
    }
    if !url.endpoint.host.ends_with(HOSTNAME) || !forge.lets_in(&project_at(&url), &login_of(secret.as_ref(), &url)) {
        return Err(Error::new("unable to clone: authentication required"));
    }
    Ok(project_at(&url))
}

fn fetch(kube: &Kube, forge: &Forge, source: &Object) -> Result<Value> {
    let (project, branch) = (log_in(kube, forge, source)?, source.text("/spec/ref/branch"));
    let tip = forge.tip(&project, branch).and_then(|tip| tip.commit());
    let tip = tip.ok_or_else(|| Error::new(format!("couldn't find remote ref \"refs/heads/{branch}\"")))?;
    Ok(json!({"artifact": {"revision": format!("{branch}@sha1:{tip}")}}))
}

fn artifact_of(kube: &Kube, kustomization: &Object) -> Option<String> {
    let source = kube.find("GitRepository", kustomization.namespace(), kustomization.text("/spec/sourceRef/name"))?;
    source.at("/status/artifact/revision").as_str().map(str::to_owned)
}

fn apply(kube: &mut Kube, forge: &Forge, kustomization: &Object) -> Result<Value> {
    static BUILDS: Memo<(String, String), Vec<Object>, 64> = Memo::new();
    let revision = artifact_of(kube, kustomization).ok_or_else(|| Error::new("Source artifact not found"))?;
    let folder = kustomization.text("/spec/path").trim_start_matches("./");
    let files = forge.files_at(&revision).expect("the host keeps every commit");
    let mut objects = BUILDS.get_or_try(&(revision.clone(), folder.to_owned()), || build(files, folder))?;
    objects.sort_by_key(|object| !object.namespace().is_empty());
    let labels = json!({"metadata": {"labels": {
        "kustomize.toolkit.fluxcd.io/name": kustomization.name(),
        "kustomize.toolkit.fluxcd.io/namespace": kustomization.namespace(),
    }}});
    let mut entries = Vec::new();
    for mut object in objects {
        json_patch::merge(&mut object.json, &labels);
        kube.apply("kustomize-controller", &object, false).map_err(|(_, message)| Error::new(message))?;
        entries.push(json!({"id": inventory_id(&object.id()), "v": object.api_version().rsplit('/').next()}));
    }
    prune(kube, kustomization, &entries);
    Ok(json!({"lastAppliedRevision": revision, "inventory": {"entries": entries}}))
}

/// A folder without a kustomization stands for all the manifests and kustomizations below it.
fn build(files: &dyn Files, folder: &str) -> Result<Vec<Object>> {
    if overlay::find(files, folder)?.is_some() {
        return Ok(overlay::build(files, folder, &InProcessOnly)?.objects);
    }
    let (paths, mut objects) = (files.walk(folder)?, Vec::new());
    if paths.is_empty() {
        return Err(Error::new(format!("kustomization path not found: {folder}")));
    }
    for path in paths.iter().filter(|path| path.ends_with(".yaml") && !path[folder.len() + 1..].contains('/')) {
        objects
            .extend(yaml::documents(&files.read_text(path)?.unwrap_or_default(), path)?.into_iter().map(Object::new));
    }
    for name in files.folders(folder)? {
        objects.extend(build(files, &format!("{folder}/{name}"))?);
    }
    Ok(objects)
}

fn inventory_id(id: &ObjectId) -> String {
    format!("{}_{}_{}_{}", id.namespace, id.name, id.group, id.kind)
}

/// Deletes what the Kustomization applied before, and `kept` does not list.
fn prune(kube: &mut Kube, kustomization: &Object, kept: &[Value]) {
    let stale = kustomization.list("/status/inventory/entries").iter().filter(|entry| !kept.contains(entry));
    let stale: BTreeSet<&str> = stale.filter_map(|entry| entry["id"].as_str()).collect();
    let is_pruned = |object: &&Object| {
        kustomization.at("/spec/prune") == true
            && stale.contains(&*inventory_id(&object.id()))
            && object.annotation("kustomize.toolkit.fluxcd.io/prune") != Some("disabled")
    };
    for id in kube.objects().filter(is_pruned).map(Object::id).collect::<Vec<_>>() {
        // It may have gone with its namespace.
        let _ = kube.delete(&id, &Value::Null);
    }
}

fn listen(kube: &Kube, receiver: &Object) -> Result<Value> {
    let token = secret_of(kube, receiver).and_then(|secret| secret.get_public("token"));
    let token = token.ok_or_else(|| Error::new("unable to read token from secret"))?;
    let digest = Sha256::digest(format!("{token}{}{}", receiver.name(), receiver.namespace()));
    Ok(json!({"webhookPath": format!("/hook/{}", hex::encode(digest))}))
}

pub fn can_fetch(kube: &Kube, forge: &Forge) -> bool {
    kube.find("GitRepository", ROOT, ROOT).is_some_and(|source| log_in(kube, forge, source).is_ok())
}

/// A Secret holds one key. So a move pauses the sync, and then stores the new project's key before it changes the URL.
pub fn is_between_projects(kube: &Kube, forge: &Forge) -> bool {
    let is_paused = kube.find("Kustomization", ROOT, ROOT).is_some_and(|root| root.at("/spec/suspend") == true);
    let is_let_in = || {
        let source = kube.find("GitRepository", ROOT, ROOT)?;
        let secret = secret_of(kube, source)?;
        let login = login_of(Some(&secret), &source.text("/spec/url").parse().ok()?);
        Some(forge.lets_in(secret.annotation(Annotation::Project)?, &login))
    };
    is_paused && is_let_in() == Some(true)
}

/// The project of the cluster's own source, and the name of the credential that it presents there.
pub fn login_in_use(kube: &Kube) -> Option<(String, String)> {
    let source = kube.find("GitRepository", ROOT, ROOT)?;
    let url = source.text("/spec/url").parse().ok()?;
    Some((project_at(&url), login_of(secret_of(kube, source).as_ref(), &url).name()))
}

/// The fingerprint of the key and the user name, if the object is a Secret that has them.
pub fn credentials_in(object: &Object) -> Vec<String> {
    if object.kind() != "Secret" {
        return Vec::new();
    }
    let secret = Secret::from_object(object.clone());
    key_in(&secret).map(|key| key.fingerprint()).into_iter().chain(secret.get_public("username")).collect()
}

pub fn stored_credentials(kube: &Kube) -> Vec<String> {
    kube.objects().flat_map(credentials_in).collect()
}

/// The credentials in the Secret that the cluster's own source names.
pub fn credentials_of_source(kube: &Kube) -> Vec<String> {
    let secret = kube.find("GitRepository", ROOT, ROOT).and_then(|source| secret_of(kube, source));
    secret.map_or_else(Vec::new, |secret| credentials_in(secret.expose_object()))
}
