//! The Secrets of `--secret-env` and `--secret-file`, and those that an artifact is pulled with.

use std::collections::BTreeSet;

use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::secrets::{OtherSecrets, write_step};
use crate::credentials::secret::Secret;
use crate::error::{Error, Result};
use crate::manifests::sync::{AUTHORITY_SECRET, COSIGN_SECRET, PULL_SECRET};
use crate::object::{Object, ObjectId};
use crate::plan::{Action, Change, Place, Step};
use crate::settings::{Allow, OptionId, SecretEntry, chosen, is_on};
use crate::state::ownership::{WATCH_LABEL, as_observed};
use crate::state::{ClusterState, Observation};
use crate::text::text;

/// The most that the API server stores in one Secret.
const MAX_BYTES: usize = 1 << 20;
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// Entries that no option names stay as they are.
pub fn add_users(steps: &mut OtherSecrets, observation: &Observation, cluster: &ClusterState) -> Result<()> {
    let (request, folder) = (&observation.request, &observation.folder);
    for stored in &observation.given_secrets.stored {
        let id = stored.id();
        let is_written = |step: &Step| matches!(step, Step::WriteSecret { secret, .. } if secret.id() == id);
        if id == cluster.secret(observation.secret_name()).id() || steps.store.iter().any(is_written) {
            return Err(Error::usage(format!("{id} is one of Flux's own Secrets")).hint("give yours another name"));
        }
        let is_its = |entry: &SecretEntry| {
            *entry.name == id.name && **entry.namespace.as_ref().unwrap_or(&folder.namespace) == id.namespace
        };
        let (mut wanted, mut keys, mut size) = (stored.clone(), BTreeSet::new(), 0);
        for (entry, value) in request.inputs.secrets.iter().filter(|(entry, _)| is_its(entry)) {
            if !keys.insert(&entry.key) {
                return Err(Error::usage(format!("`{entry}` is given twice")).hint("keep one of the two"));
            }
            wanted.set_bytes(&entry.key, value.expose_secret());
            size += value.expose_secret().len();
        }
        if size > MAX_BYTES {
            return Err(
                Error::usage(format!("the values of {id} are larger than the limit of 1 MiB")).hint("split them up")
            );
        }
        if wanted.has_same_values(stored) {
            continue;
        }
        if stored.is_immutable() {
            return Err(Error::refused(format!("{id} has to change, but is immutable")).hint("delete it first"));
        }
        if let Some(manager) = stored.manager() {
            if !request.allows_loss(Allow::DataLoss, &folder.cluster) {
                return Err(Error::refused(format!("{id} would have to change, but {manager} manages it")).hint(
                    text!("change it where it comes from, or pass {Allow} to overwrite it"; Allow = Allow::DataLoss),
                ));
            }
            steps.losses.push(
                Change::new(Place::Cluster, Action::Delete, format!("values of {id}"))
                    .noting(format!("written by {manager}")),
            );
        }
        if !stored.exists() {
            wanted = typed(wanted).with_label(WATCH_LABEL, "Enabled");
        }
        steps.store.extend(write_step(stored, &wanted, false));
    }
    for name in &observation.given_secrets.missing_namespaces {
        let object = Object::new(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
        steps.namespaces.push(Step::Apply { object, exists: false, diff: None });
    }
    Ok(())
}

/// The kubelet and many ingress controllers pass over these keys in a Secret of the default type.
fn typed(secret: Secret) -> Secret {
    if secret.has(".dockerconfigjson") {
        secret.with_type("kubernetes.io/dockerconfigjson")
    } else if secret.has("tls.crt") && secret.has("tls.key") {
        secret.with_type("kubernetes.io/tls")
    } else {
        secret
    }
}

pub fn add_artifacts(steps: &mut OtherSecrets, observation: &Observation, cluster: &ClusterState) -> Result<()> {
    let (request, wanted) = (&observation.request, observation.desired.build.sync(&observation.folder.namespace));
    let needed = wanted.artifact_secrets();
    let mut given = Vec::new();
    for name in [PULL_SECRET, AUTHORITY_SECRET, COSIGN_SECRET] {
        let stored = cluster.secret(name);
        // Ahead of a pull request, Git does not refer to the Secrets yet.
        if needed.iter().any(|(needed, _)| *needed == name) || observation.only_adds_credential() {
            let Some(mut secret) = filled(&stored, observation) else { continue };
            given.push(name);
            if secret.has_same_values(&stored) {
                continue;
            }
            if let Some(manager) = stored.manager() {
                return Err(Error::refused(format!("{} would have to change, but {manager} manages it", stored.id()))
                    .hint("change it where it comes from"));
            }
            if !stored.exists() {
                secret = secret.with_label(MANAGED_BY, "bowline");
            }
            steps.store.extend(write_step(&stored, &secret, false));
        } else if stored.expose_object().label(MANAGED_BY) == Some("bowline")
            && cluster.sync().artifact_secrets().iter().any(|(used, _)| *used == name)
        {
            match other_user(&stored, observation, cluster) {
                Some(user) => steps.warnings.push(format!("{} stays, because {user} uses it", stored.id()).into()),
                None => steps.remove.push(Step::Delete(as_observed(stored.expose_object()))),
            }
        }
    }
    let is_in_git =
        |name: &str| observation.desired.build.objects.iter().any(|it| it.kind() == "Secret" && it.name() == name);
    let is_missing = |name: &str| cluster.secrets.get(name).is_some_and(|found| !found.exists()) && !is_in_git(name);
    if let Some((name, option)) = needed.iter().find(|(name, _)| is_missing(name) && !given.contains(name)) {
        let error =
            Error::usage(format!("the cluster lacks {}, which it pulls its artifact with", cluster.secret(name).id()));
        return Err(
            error.hint(text!("pass {given}, or {reset} to do without"; given => *option, reset => option.set_to("")))
        );
    }
    let unused = [OptionId::SyncCreds, OptionId::SyncCaFile, OptionId::SyncCosignKeyFile].into_iter();
    for option in
        unused.filter(|id| request.settings.has_value(*id) && chosen(&request.options.source.sync_from).is_none())
    {
        steps.warnings.push(text!("{option} has no effect without {SyncFrom}"; option => option, SyncFrom));
    }
    Ok(())
}

/// An object that names the Secret, in the cluster's other sources or in what Flux is to apply.
fn other_user(secret: &Secret, observation: &Observation, cluster: &ClusterState) -> Option<ObjectId> {
    let id = secret.id();
    let in_git = observation.impact.outlook.tree.objects().map(|applied| &applied.object);
    let mut in_git = in_git.filter(|object| object.namespace() == id.namespace && mentions(object.spec(), &id.name));
    cluster.other_users_of(secret).next().or_else(|| in_git.next()).map(Object::id)
}

fn mentions(value: &Value, name: &str) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(|field| mentions(field, name)),
        Value::Array(items) => items.iter().any(|item| mentions(item, name)),
        scalar => scalar == name,
    }
}

/// One of the artifact's Secrets with what this run was given for it, if anything.
fn filled(stored: &Secret, observation: &Observation) -> Option<Secret> {
    let (request, mut secret) = (&observation.request, stored.clone());
    let (inputs, options) = (&request.inputs, &request.options.source);
    let url = chosen(&options.sync_from)?;
    match &*stored.id().name {
        PULL_SECRET if chosen(&options.sync_auth).is_none() => {
            let (user, password) = inputs.artifact_login.as_ref()?;
            secret.set_registry_login(&url.registry, user, password);
        }
        AUTHORITY_SECRET if !is_on(options.insecure_registry) => {
            let (given, earlier) =
                (inputs.artifact_authority.as_ref()?, stored.get_public("ca.crt").unwrap_or_default());
            // `--ca-file` may be meant for the Git host alone, so it adds to what the cluster trusts.
            if earlier.is_empty() || options.sync_ca_file.is_some() {
                secret.set("ca.crt", given);
            } else if !earlier.contains(given.trim()) {
                secret.set("ca.crt", &format!("{}\n{given}", earlier.trim_end()));
            }
        }
        COSIGN_SECRET => secret.set("cosign.pub", inputs.cosign_key.as_ref()?),
        _ => return None,
    }
    Some(secret)
}
