//! Writes of Secrets, and the Secrets other than the sync credential.

use std::collections::BTreeSet;

use secrecy::{ExposeSecret, SecretString};

use super::given_secrets;
use crate::credentials::secret::{AGE_ENTRY, AGE_SECRET, EARLIER_AGE_ENTRY, Secret};
use crate::error::{Error, Result};
use crate::plan::step::Step;
use crate::plan::{Action, Change, Place};
use crate::settings::Allow;
use crate::state::ownership::as_observed;
use crate::state::{ClusterState, Observation};
use crate::text::{Text, text};

/// The step from one state of a Secret to another, if they differ. Its change names entries and never values.
pub fn write_step(before: &Secret, after: &Secret, takes_deploy_token: bool) -> Option<Step> {
    let names = before.entries().into_iter().chain(after.entries());
    let entries = Vec::from_iter(BTreeSet::from_iter(names.filter(|entry| !before.has_same_entry(after, entry))));
    let note = if entries.is_empty() { "annotations".to_owned() } else { entries.join(", ") };
    let change = Change::new(Place::Cluster, Action::to_reach(before.exists()), after.id()).noting(note);
    (before != after).then(|| Step::WriteSecret {
        secret: after.clone(),
        takes_deploy_token,
        changes_values: !entries.is_empty(),
        change,
    })
}

#[derive(Default)]
pub struct OtherSecrets {
    /// The namespaces that are made for the Secrets.
    pub namespaces: Vec<Step>,
    pub store: Vec<Step>,
    /// These steps run once Flux no longer refers to the Secrets.
    pub remove: Vec<Step>,
    pub losses: Vec<Change>,
    pub warnings: Vec<Text>,
}

/// The image pull Secret, the SOPS key, the Secrets of an artifact, and the user's own.
pub fn others(observation: &Observation, cluster: &ClusterState) -> Result<OtherSecrets> {
    let (request, desired) = (&observation.request, &observation.desired);
    let mut steps = OtherSecrets::default();
    let mut store = |name: &str, edit: &dyn Fn(&mut Secret)| {
        let (stored, mut wanted) = (cluster.secret(name), cluster.secret(name));
        edit(&mut wanted);
        if let Some(manager) = stored.manager().filter(|_| wanted != stored) {
            return Err(Error::refused(format!("{} would have to change, but {manager} manages it", stored.id()))
                .hint(text!("change it where it comes from, and leave out {RegistryCreds} or {SopsAgeKeyFile}"; RegistryCreds, SopsAgeKeyFile)));
        }
        steps.store.extend(write_step(&stored, &wanted, false));
        Ok(())
    };
    if let Some((username, password)) = &request.inputs.registry_login {
        let name = desired.components.image_pull_secret.as_ref().ok_or_else(|| {
            Error::usage(text!("{RegistryCreds} needs a Secret to go into"; RegistryCreds))
                .hint(text!("add {ImagePullSecret}"; ImagePullSecret = "NAME"))
        })?;
        store(name, &|secret| secret.set_registry_login(&desired.components.registry, username, password))?;
    }

    let (stored, may_lose_keys) =
        (cluster.secret(AGE_SECRET), request.allows_loss(Allow::DataLoss, &observation.folder.cluster));
    if let Some(key) = &request.inputs.age_key {
        let earlier = keys_missing_from(key, &stored);
        let keeps_earlier = !earlier.is_empty() && !may_lose_keys;
        store(AGE_SECRET, &|secret| {
            secret.set(AGE_ENTRY, key.expose_secret());
            match keeps_earlier {
                true => secret.set(EARLIER_AGE_ENTRY, &(earlier.join("\n") + "\n")),
                false => secret.remove(EARLIER_AGE_ENTRY),
            }
        })?;
        if keeps_earlier {
            steps.warnings.push(text!("{} also keeps the age key that it had before; once every file is encrypted for the new one, drop it \
                 with {Allow}",
                stored.id(); Allow = "data-loss"));
        } else if !earlier.is_empty() {
            steps.losses.push(
                Change::new(Place::Cluster, Action::Delete, "earlier age key").noting(format!("in {}", stored.id())),
            );
        }
    } else if desired.record.has_age_key && stored.entries().is_empty() {
        return Err(Error::usage("the cluster is to decrypt with an age key that it does not have")
            .hint(text!("pass {SopsAgeKeyFile}, or {sops_age_key_file_again} to turn decryption off"; SopsAgeKeyFile = "FILE", sops_age_key_file_again => crate::OptionId::SopsAgeKeyFile.set_to(""))));
    } else if !desired.record.has_age_key && stored.has(AGE_ENTRY) && stored.manager().is_none() {
        if may_lose_keys {
            let mut rest = stored.clone();
            [AGE_ENTRY, EARLIER_AGE_ENTRY].into_iter().for_each(|entry| rest.remove(entry));
            steps
                .losses
                .push(Change::new(Place::Cluster, Action::Delete, "age key").noting(format!("in {}", stored.id())));
            let deletion = rest.entries().is_empty().then(|| Step::Delete(as_observed(stored.expose_object())));
            steps.remove.extend(deletion.or_else(|| write_step(&stored, &rest, false)));
        } else if cluster.installed.record.has_age_key {
            // Only the run that turns decryption off says this.
            steps.warnings.push(text!("{} stays, since it may hold the only copy of the age key; {Allow} deletes it", stored.id(); Allow = "data-loss"));
        }
    }
    given_secrets::add_artifacts(&mut steps, observation, cluster)?;
    given_secrets::add_users(&mut steps, observation, cluster)?;
    Ok(steps)
}

/// The age keys that earlier runs stored and that `file` lacks. The cluster may hold their only copy.
fn keys_missing_from(file: &SecretString, stored: &Secret) -> Vec<String> {
    let texts = [EARLIER_AGE_ENTRY, AGE_ENTRY].into_iter().filter_map(|entry| stored.get(entry));
    let keys =
        texts.flat_map(|text| text.expose_secret().lines().map(|line| line.trim().to_owned()).collect::<Vec<_>>());
    let missing = keys.filter(|line| line.starts_with("AGE-SECRET-KEY-") && !file.expose_secret().contains(line));
    BTreeSet::from_iter(missing).into_iter().collect()
}
