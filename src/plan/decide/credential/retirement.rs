//! Which old credentials are ours to revoke, and how the Secret gets rid of them.

use super::{CredentialFacts, CredentialPlan};
use crate::credentials::KeyPair;
use crate::credentials::PublicKey;
use crate::credentials::secret::{Annotation, CredentialKind, Secret};
use crate::plan::decide::secrets::write_step;
use crate::plan::step::{Step, WhichProject};
use crate::state::{DeployKey, DeployToken, KeyOwner};
use secrecy::ExposeSecret;

impl CredentialFacts<'_> {
    /// The credentials on the host that are provably this installation's.
    pub fn ours<'k>(
        secret: &Secret,
        key_owner: &KeyOwner,
        keys: &'k [DeployKey],
        tokens: &'k [DeployToken],
    ) -> (Vec<&'k DeployKey>, Vec<&'k DeployToken>) {
        let is_own = secret.manager().is_none() && secret.annotation(Annotation::KeySupplied).is_none();
        let (held, retiring) =
            (secret.key().filter(|_| is_own).map(|key| key.public()), secret.annotation(Annotation::Retiring));
        let username = secret.get_public("username").filter(|_| secret.manager().is_none());
        let is_claimed = |title: &str, is_in_secret: bool| {
            key_owner.owns_title(title)
                || (is_in_secret && !key_owner.is_another_clusters(title) && !KeyOwner::is_supplied(title))
        };
        let is_supplied = |key: &DeployKey| !is_own && secret.key().is_some_and(|held| held.public() == key.key);
        let is_held_key = |key: &DeployKey| held.as_ref() == Some(&key.key) || retiring == Some(&key.key.fingerprint());
        let is_held_token = |token: &DeployToken| [username.as_deref(), retiring].contains(&Some(&token.username));
        (
            keys.iter().filter(|key| is_claimed(&key.title, is_held_key(key)) && !is_supplied(key)).collect(),
            tokens.iter().filter(|token| is_claimed(&token.name, is_held_token(token))).collect(),
        )
    }

    /// Plans the writes of the Secret: one that adds the new credential beside the old, and one that removes the old
    /// after it has been revoked.
    pub(super) fn retire(&self, mut wanted: Secret, plan: &mut CredentialPlan) {
        let (stored, current, key_owner, kind) =
            (self.stored(), self.current(), self.key_owner(), self.observation.link.kind);
        let mints = plan.register.iter().any(|step| matches!(step, Step::AddDeployToken { .. }));
        let kept_key = wanted.key().filter(|_| kind == CredentialKind::Key).map(|key| key.public());
        let kept_token = self.live_deploy_token().filter(|_| kind == CredentialKind::DeployToken && !mints);
        let here = (
            WhichProject::Current,
            self.repository.keys.as_deref().unwrap_or_default(),
            self.repository.tokens.as_deref().unwrap_or_default(),
        );
        let before =
            self.observation.previous.iter().map(|(_, old)| (WhichProject::Previous, &old.keys[..], &old.tokens[..]));
        let mut unmarked = None;
        for (on, keys, tokens) in before.chain([here]) {
            let (keys, tokens) = Self::ours(&current, &key_owner, keys, tokens);
            for key in
                keys.into_iter().filter(|key| on == WhichProject::Previous || Some(&key.key) != kept_key.as_ref())
            {
                unmarked = unmarked.or((!key_owner.owns_title(&key.title)).then(|| key.key.fingerprint()));
                plan.revoke.push(Step::RevokeKey { key: key.clone(), on });
            }
            for token in tokens.into_iter().filter(|token| Some(*token) != kept_token) {
                unmarked = unmarked.or((on == WhichProject::Previous || !key_owner.owns_title(&token.name))
                    .then(|| token.username.clone()));
                plan.revoke.push(Step::RevokeDeployToken { token: token.clone(), on });
            }
        }

        plan.unchecked.extend(self.unrevoked_key(kept_key.as_ref()).map(Into::into));

        let mut interim = wanted.clone();
        // Flux refuses a Secret that has an App's entries unless it is to use them.
        let apps = CredentialKind::App
            .entries()
            .iter()
            .filter(|entry| kind != CredentialKind::App && entry.starts_with("githubApp"));
        apps.for_each(|entry| interim.remove(entry));
        if kind == CredentialKind::App {
            // With an App, Flux refuses a `password` that has no `username`, such as an old key's passphrase.
            ["username", "password"].into_iter().for_each(|entry| interim.remove(entry));
        }
        // Once the Secret no longer holds the old credential, these annotations are the only proof that it was ours.
        interim.set_annotation(Annotation::Retiring, unmarked);
        interim.set_annotation(
            Annotation::PreviousProject,
            self.observation.previous.as_ref().map(|(project, _)| project),
        );
        let is_passphrase = |entry: &str| {
            entry == "password"
                && kind == CredentialKind::Key
                && wanted.get("identity").is_some_and(|key| KeyPair::is_encrypted(key.expose_secret()))
        };
        let leftovers = CredentialKind::ALL.iter().flat_map(|other| other.entries()).filter(|entry| {
            !kind.entries().contains(entry) && !is_passphrase(entry) && !self.is_entry_shared(&stored, entry)
        });
        leftovers.collect::<Vec<_>>().into_iter().for_each(|entry| wanted.remove(entry));
        [Annotation::Retiring, Annotation::PreviousProject]
            .into_iter()
            .for_each(|annotation| wanted.set_annotation(annotation, None::<&str>));
        if kind != CredentialKind::Key && !wanted.has("identity") {
            [Annotation::KeyPermission, Annotation::KeySupplied]
                .into_iter()
                .for_each(|annotation| wanted.set_annotation(annotation, None::<&str>));
        }

        self.keep_shared_credentials(&wanted, plan);
        if plan.revoke.is_empty() {
            [Annotation::Retiring, Annotation::PreviousProject]
                .into_iter()
                .for_each(|annotation| interim.set_annotation(annotation, None::<&str>));
        }

        let mut after_commit = interim.clone();
        if let Some(known_hosts) = self.known_hosts_without_old_host(&wanted, &mut plan.warnings) {
            [&mut after_commit, &mut wanted].into_iter().for_each(|secret| secret.set("known_hosts", &known_hosts));
        }

        plan.needs_fetch = !(plan.register.is_empty() && plan.revoke.is_empty() && wanted.has_same_values(&stored));
        plan.store = write_step(&stored, &interim, mints);
        plan.drop_host_keys = write_step(&interim, &after_commit, mints);
        plan.tidy.extend(write_step(&after_commit, &wanted, mints));
    }

    /// Says so if the cluster stops using a key that cannot be revoked, because the host hides its list of keys.
    fn unrevoked_key(&self, kept: Option<&PublicKey>) -> Option<String> {
        let secret = Some(self.current()).filter(|secret| secret.annotation(Annotation::KeySupplied).is_none())?;
        let old = secret.key()?.public();
        let place = match &self.observation.previous {
            Some((project, credentials)) if credentials.hides_keys => project.to_string(),
            None if self.repository.keys.is_err() && kept != Some(&old) => self.repository.address.to_string(),
            _ => return None,
        };
        Some(format!(
            "the old key {} was not revoked, since you may not list the deploy keys of {place}; have an admin delete it",
            old.fingerprint()
        ))
    }

    /// After a change of `--secret-name`. Other sources often share the old Secret, so it goes only with its kind.
    pub(super) fn leave_old_secret(&self, plan: &mut CredentialPlan) {
        let old = self.cluster.sync_secret();
        if !old.exists() || self.cluster.sync().source.is_none() || old.id() == self.stored().id() {
            return;
        }
        let is_retired =
            old.annotation(Annotation::Credential).is_some_and(|kind| kind != self.observation.link.kind.name());
        let is_shared = self.cluster.other_users_of(&old).next().is_some();
        match is_retired && !is_shared && old.manager().is_none() && old.annotation(Annotation::KeySupplied).is_none() {
            true => plan.tidy.push(Step::Delete(old.expose_object().reference())),
            false => plan.warnings.push(format!("{} stays; delete it if no other source uses it", old.id()).into()),
        }
    }
}
