//! Which old credentials are revoked, and how the Secret gets rid of them.
//!
//! A run beside a rotation sees the rotation's new key on the host and not yet in the Secret, just like an orphan.
//! So each revocation is first claimed in the Secret, at the version that was observed. Of two such runs only one can
//! write, and the other stops before it revokes or stores anything.

use std::collections::BTreeSet;

use secrecy::ExposeSecret;

use super::{CredentialFacts, CredentialPlan};
use crate::credentials::secret::{Annotation, CredentialKind, Secret};
use crate::credentials::{KeyPair, PublicKey};
use crate::error::{Error, ErrorKind, Result};
use crate::plan::Confirmation;
use crate::plan::decide::secrets::write_step;
use crate::plan::step::{Step, WhichProject};
use crate::state::link::kind_in_use;
use crate::state::ownership::as_observed;
use crate::state::{ClusterState, DeployToken, Observation, own_credentials};
use crate::text::Text;

/// What the cluster goes on fetching with, on its current project.
#[derive(Default)]
pub struct Kept<'a> {
    key: Option<PublicKey>,
    token: Option<&'a DeployToken>,
}

/// The steps that revoke the cluster's own credentials on each of its projects, except the one that it keeps.
pub fn revocations(
    observation: &Observation,
    cluster: &ClusterState,
    secret: &Secret,
    kept: &Kept<'_>,
    unchecked: &mut Vec<Text>,
) -> Result<Vec<Step>> {
    let (repository, key_owner) = (&observation.repository, observation.key_owner_for_revoking(cluster));
    let others = observation.credential.other_projects.iter();
    let projects = others
        .map(|other| (WhichProject::Other(other.path.clone()), other.path.to_string(), &other.keys, &other.tokens))
        .chain([(WhichProject::Current, repository.address.to_string(), &repository.keys, &repository.tokens)]);
    let is_supplied = secret.annotation(Annotation::KeySupplied).is_some();
    let held_key = if is_supplied { None } else { secret.key().map(|key| key.public()) };
    let holds_token = kind_in_use(cluster.sync(), Some(secret)) == Some(CredentialKind::DeployToken);
    let is_unfinished = secret.annotation(Annotation::Retiring).is_some();
    let mut steps = Vec::new();
    for (on, place, keys, tokens) in projects {
        let kept = if on == WhichProject::Current { kept } else { &Kept::default() };
        let old_key = held_key.as_ref().filter(|held| kept.key.as_ref() != Some(held));
        if let (Err(failure), true) = (keys, old_key.is_some() || is_unfinished) {
            let key = old_key.map_or("key".to_owned(), |key| format!("key {}", key.fingerprint()));
            unchecked.push(not_revoked(failure, &key, &format!("deploy keys of {place}"))?);
        }
        if let (Err(failure), true) = (tokens, (holds_token && kept.token.is_none()) || (is_unfinished && keys.is_ok()))
        {
            unchecked.push(not_revoked(failure, "deploy token", &format!("deploy tokens of {place}"))?);
        }
        let (keys, tokens) = (keys.as_deref().unwrap_or_default(), tokens.as_deref().unwrap_or_default());
        let (mut keys, mut tokens) = own_credentials(secret, &key_owner, keys, tokens);
        keys.retain(|key| Some(&key.key) != kept.key.as_ref());
        tokens.retain(|token| Some(*token) != kept.token);
        steps.extend(keys.into_iter().map(|key| Step::RevokeKey { key: key.clone(), on: on.clone() }));
        steps.extend(tokens.into_iter().map(|token| Step::RevokeDeployToken { token: token.clone(), on: on.clone() }));
    }
    Ok(steps)
}

/// A list that this login may not read is worth a line in the report. One that the host failed to give stops the run.
fn not_revoked(failure: &Error, credential: &str, list: &str) -> Result<Text> {
    if !matches!(failure.kind, ErrorKind::Auth | ErrorKind::NotFound) {
        return Err(failure.clone().details([format!("the old {credential} cannot be revoked without the {list}")]));
    }
    Ok(format!("the old {credential} was not revoked, since you may not list the {list}; have an admin delete it")
        .into())
}

/// Notes what is being revoked, and where. Once the Secret no longer holds the old credential, this is also the only
/// proof that it was ours.
fn claim(secret: &mut Secret, revocations: &[Step]) {
    let (mut names, mut projects) = (BTreeSet::new(), BTreeSet::new());
    for step in revocations {
        let (name, on) = match step {
            Step::RevokeKey { key, on } => (key.key.fingerprint(), on),
            Step::RevokeDeployToken { token, on } => (token.username.clone(), on),
            _ => continue,
        };
        names.insert(name);
        if let WhichProject::Other(path) = on {
            projects.insert(path.to_string());
        }
    }
    for (annotation, list) in [(Annotation::Retiring, names), (Annotation::PreviousProject, projects)] {
        secret.set_annotation(annotation, (!list.is_empty()).then(|| Vec::from_iter(list).join(",")));
    }
}

impl CredentialFacts<'_> {
    /// Plans the writes of the Secret: one that adds the new credential beside the old, and one that removes the old
    /// after it has been revoked.
    pub(super) fn retire(&self, mut wanted: Secret, plan: &mut CredentialPlan) -> Result<()> {
        let (stored, kind) = (self.stored(), self.observation.link.kind);
        let mints = plan.register.iter().any(|step| matches!(step, Step::AddDeployToken { .. }));
        let kept = match kind {
            CredentialKind::Key => Kept { key: wanted.key().map(|key| key.public()), token: None },
            CredentialKind::DeployToken if !mints => Kept { key: None, token: self.live_deploy_token() },
            _ => Kept::default(),
        };
        plan.revoke = revocations(self.observation, self.cluster, &self.current(), &kept, &mut plan.unchecked)?;
        if let Some(abandoned) = self.observation.abandoned_secret(self.cluster) {
            let mut more = revocations(self.observation, self.cluster, &abandoned, &kept, &mut Vec::new())?;
            more.retain(|step| plan.revoke.iter().all(|known| known.change() != step.change()));
            plan.revoke.extend(more);
        }

        let mut interim = wanted.clone();
        if kind == CredentialKind::App {
            // With an App, Flux refuses a `password` that has no `username`, such as an old key's passphrase.
            ["username", "password"].into_iter().for_each(|entry| interim.remove(entry));
        } else {
            // Flux refuses a Secret that has an App's entries unless it is to use them.
            let entries = CredentialKind::App.entries().iter();
            entries.filter(|entry| entry.starts_with("githubApp")).for_each(|entry| interim.remove(entry));
        }
        self.remove_leftovers(&stored, &mut wanted);
        self.keep_shared_credentials(&wanted, plan);
        claim(&mut interim, &plan.revoke);
        claim(&mut wanted, &[]);

        let mut after_commit = interim.clone();
        if let Some(known_hosts) = self.known_hosts_without_old_host(&wanted, &mut plan.warnings) {
            [&mut after_commit, &mut wanted].into_iter().for_each(|secret| secret.set("known_hosts", &known_hosts));
        }
        plan.needs_fetch = !(plan.register.is_empty() && plan.revoke.is_empty() && wanted.has_same_values(&stored));
        plan.store = write_step(&stored, &interim, mints);
        plan.drop_host_keys = write_step(&interim, &after_commit, mints);
        plan.tidy.extend(write_step(&after_commit, &wanted, mints));
        Ok(())
    }

    /// Takes out the entries of other kinds of credential, unless another source that shares the Secret needs them.
    fn remove_leftovers(&self, stored: &Secret, wanted: &mut Secret) {
        let kind = self.observation.link.kind;
        let is_key_encrypted = wanted.get("identity").is_some_and(|key| KeyPair::is_encrypted(key.expose_secret()));
        for entry in CredentialKind::ALL.iter().flat_map(|other| other.entries()) {
            let is_passphrase = *entry == "password" && kind == CredentialKind::Key && is_key_encrypted;
            if !kind.entries().contains(entry) && !is_passphrase && !self.is_entry_shared(stored, entry) {
                wanted.remove(entry);
            }
        }
        if kind != CredentialKind::Key && !wanted.has("identity") {
            wanted.set_annotation(Annotation::KeyPermission, None::<&str>);
            wanted.set_annotation(Annotation::KeySupplied, None::<&str>);
        }
    }

    /// After a change of `--secret-name`, deletes the old Secret if the kind of credential changed too and no other source
    /// uses it.
    pub(super) fn leave_old_secret(&self, plan: &mut CredentialPlan) {
        let old = self.cluster.sync_secret();
        if !old.exists() || self.cluster.sync().source.is_none() || old.id() == self.stored().id() {
            return;
        }
        plan.confirm_old_secret = old.manager().is_none().then(|| Confirmation::Untouched(old.clone()));
        let is_retired =
            old.annotation(Annotation::Credential).is_some_and(|kind| kind != self.observation.link.kind.name());
        let is_shared = self.cluster.other_users_of(&old).next().is_some();
        if is_retired && !is_shared && old.manager().is_none() && old.annotation(Annotation::KeySupplied).is_none() {
            plan.tidy.push(Step::Delete(as_observed(old.expose_object())));
        } else {
            if !is_retired && self.current().id() == old.id() && old.manager().is_none() {
                // A rotation beside this run would revoke the credential that is being copied. This write stops one
                // that has begun, or is stopped by it, and the annotation keeps another from beginning.
                let mut marked = old.clone();
                marked.set_annotation(Annotation::CopiedTo, Some(self.observation.secret_name()));
                plan.register.extend(write_step(&old, &marked, false));
            }
            plan.warnings.push(format!("{} stays; delete it if no other source uses it", old.id()).into());
        }
    }
}
