//! The cluster's credential: what the host must know, what the Secret must hold, and what is retired after.

mod host_keys;
mod key;
mod keyless;
mod login;
mod retirement;
mod rotation;
mod sharing;

pub use retirement::{Kept, revocations};
pub use rotation::rotation;

use std::mem::take;

use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};

use self::key::KeyOrigin;
use crate::credentials::secret::{Annotation, CredentialKind, Secret, USERS_TLS_ENTRIES};
use crate::credentials::{KeyPair, KeySpec, PublicKey};
use crate::error::{Error, Result};
use crate::plan::{Confirmation, Stages, Step};
use crate::settings::{config_file, is_on};
use crate::state::{ClusterState, KeyOwner, Observation, Redirection, RepositoryState};
use crate::text::{Text, text};
use crate::values::Provider;

/// The sources of credentials that a decision may draw on.
pub struct CredentialSupply<'a> {
    pub generate: &'a dyn Fn(KeySpec) -> Result<KeyPair>,
    pub storable_token: Option<&'a SecretString>,
    /// Whether a person is there to register a new key on a server that has no API.
    pub can_show_key: bool,
}

#[derive(Default)]
pub struct CredentialPlan {
    pub register: Vec<Step>,
    pub try_credential: Option<Step>,
    /// Adds the new credential and keeps what the running source still needs.
    pub store: Option<Step>,
    /// Makes sure that no other run has replaced the credential in the Secret.
    confirm: Option<Confirmation>,
    /// Makes sure of the Secret that the source leaves, until it has left it.
    confirm_old_secret: Option<Confirmation>,
    /// Takes the old host's keys out of `known_hosts`, between the commit and the first fetch from the new host.
    pub drop_host_keys: Option<Step>,
    pub revoke: Vec<Step>,
    /// Takes what is left of the old credential out of the Secret.
    pub tidy: Vec<Step>,
    /// Whether the cluster has to show that it can still fetch.
    pub needs_fetch: bool,
    pub public_key: Option<PublicKey>,
    /// Whether the key has to be tried again once the project exists.
    pub is_provisional: bool,
    pub warnings: Vec<Text>,
    pub unchecked: Vec<Text>,
}

impl CredentialPlan {
    /// The checks that no other run has replaced the credential, or has pointed the cluster anywhere but as `sync` says.
    pub fn confirmations(&self, sync: Redirection) -> impl Iterator<Item = Step> + use<> {
        let all = [self.confirm.clone(), self.confirm_old_secret.clone(), Some(Confirmation::Sync(sync))];
        all.into_iter().flatten().map(Step::Confirm)
    }

    /// Adds the stages that do away with the old credential, once the cluster has fetched with the new one.
    pub fn add_retirement(&mut self, stages: &mut Stages, sync: Redirection) {
        self.confirm_old_secret = None;
        if !self.revoke.is_empty() || !self.tidy.is_empty() {
            stages.add(Confirmation::TITLE, self.confirmations(sync));
        }
        stages.add("Revoking the old credential", take(&mut self.revoke));
        stages.add("Tidying the Secret", take(&mut self.tidy));
    }
}

pub struct CredentialFacts<'a> {
    pub observation: &'a Observation,
    pub repository: &'a RepositoryState,
    pub cluster: &'a ClusterState,
    pub must_replace: bool,
}

impl<'a> CredentialFacts<'a> {
    pub fn new(observation: &'a Observation, cluster: &'a ClusterState) -> Self {
        Self { observation, repository: &observation.repository, cluster, must_replace: false }
    }

    fn key_owner(&self) -> KeyOwner {
        KeyOwner::new(&self.observation.folder, &self.cluster.uid)
    }

    fn stored(&self) -> Secret {
        self.cluster.secret(self.observation.secret_name())
    }

    fn current(&self) -> Secret {
        self.observation.current_secret(self.cluster)
    }

    fn is_hosted(&self) -> bool {
        self.repository.address.provider() != Provider::Git
    }

    fn has_expired(&self, expiry: Option<Timestamp>) -> bool {
        expiry.is_some_and(|expiry| expiry <= self.observation.now)
    }

    pub fn decide(&self, supply: &CredentialSupply<'_>) -> Result<CredentialPlan> {
        let (stored, current, kind) = (self.stored(), self.current(), self.observation.link.kind);
        let (mut plan, mut wanted) = (CredentialPlan::default(), stored.clone());
        if kind == CredentialKind::Anonymous {
            return self.without_credential();
        }
        if self.cluster.hidden_secrets.is_some() {
            plan.unchecked
                .push("the cluster user may not read Secrets, so they and the credential were not checked".into());
            return Ok(plan);
        }
        if let Some(manager) = stored.manager() {
            return self.leave_to(manager, &stored);
        }
        let tls_entries = USERS_TLS_ENTRIES.iter().filter(|_| kind != CredentialKind::Key);
        if current.id() != stored.id() {
            // A Secret that was left behind must not lend entries of its older credential to the copy.
            kind.entries().iter().for_each(|entry| wanted.remove(entry));
            for entry in kind.entries().iter().chain(tls_entries) {
                current.get(entry).inspect(|value| wanted.set(entry, value.expose_secret()));
            }
        }
        match kind {
            CredentialKind::Key => self.key(supply, &mut wanted, &mut plan)?,
            CredentialKind::Token => self.token(supply, &mut wanted, &mut plan)?,
            CredentialKind::DeployToken => self.deploy_token(&mut wanted, &mut plan)?,
            CredentialKind::App => self.app(&mut wanted)?,
            CredentialKind::Anonymous => {}
        }
        if kind != CredentialKind::Key && self.observation.request.options.repository.ca_file.is_some() {
            match &self.observation.request.inputs.certificate_authority {
                Some(certificates) => wanted.set("ca.crt", certificates),
                None => ["ca.crt", "caFile"].into_iter().for_each(|entry| wanted.remove(entry)),
            }
        }
        if kind != CredentialKind::Key && is_on(self.observation.request.options.credential.read_write_key) {
            plan.warnings
                .push(text!("{ReadWriteKey} has no effect, since the cluster uses a {}", kind.name(); ReadWriteKey));
        }
        plan.warnings.extend(self.image_automation_cannot_push());
        plan.public_key = wanted.key().filter(|_| kind == CredentialKind::Key).map(|key| key.public());
        self.annotate(&mut wanted);
        self.retire(wanted, &mut plan)?;
        if stored.is_immutable()
            && plan.store.iter().chain(&plan.drop_host_keys).chain(&plan.tidy).any(Step::changes_secret_values)
        {
            return Err(Error::refused(format!("{} has to change, but is immutable", stored.id()))
                .hint(text!("delete it and run the command again, or pass another {SecretName}"; SecretName)));
        }
        self.leave_old_secret(&mut plan);
        plan.confirm = Some(Confirmation::Credential { observed: stored, kind });
        Ok(plan)
    }

    /// A Secret that something else writes is only read, and its key registered.
    fn leave_to(&self, manager: &str, stored: &Secret) -> Result<CredentialPlan> {
        let (mut plan, kind) = (CredentialPlan::default(), self.observation.link.kind);
        let supplied = self.observation.request.inputs.private_key.as_ref().map(KeyPair::public);
        let is_usable = match (kind, stored.key()) {
            (CredentialKind::Key, key) => {
                key.is_some_and(|key| supplied.is_none_or(|supplied| supplied == key.public()))
            }
            (CredentialKind::App, _) => stored.has("githubAppPrivateKey"),
            _ => stored.has("password") || stored.has("bearerToken"),
        };
        if !is_usable || self.must_replace {
            return Err(Error::refused(format!(
                "{} needs a new {}, but {manager} manages it",
                stored.id(),
                kind.name()
            ))
            .hint(
                text!("change the credential where that Secret comes from, or pass another {SecretName}"; SecretName),
            ));
        }
        let key = stored.key().filter(|_| kind == CredentialKind::Key);
        if let Some(key) = key.as_ref().filter(|_| self.is_hosted()) {
            self.register(key, KeyOrigin::Supplied, &mut plan)?;
        }
        plan.public_key = key.map(|key| key.public());
        plan.needs_fetch = !plan.register.is_empty();
        Ok(plan)
    }

    fn image_automation_cannot_push(&self) -> Option<Text> {
        let has_automation =
            self.observation.desired.components.components.iter().any(|name| &**name == "image-automation-controller");
        let remedy = match self.observation.link.kind {
            CredentialKind::Key
                if self.is_hosted()
                    && !self.wants_writable_key()
                    && !self.observation.credential.unlisted_key_works =>
            {
                text!("pass {ReadWriteKey}"; ReadWriteKey)
            }
            CredentialKind::DeployToken => {
                text!("use a deploy key with {ReadWriteKey}, or {TokenAuth}"; ReadWriteKey, TokenAuth)
            }
            _ => return None,
        };
        (has_automation && !self.observation.desired.edits.is_empty())
            .then(|| text!("image automation cannot push with the cluster's read-only credential; {remedy}"; remedy => remedy))
    }

    fn annotate(&self, wanted: &mut Secret) {
        let (observation, kind) = (self.observation, self.observation.link.kind);
        self.repository.address.record(wanted);
        wanted.set_annotation(Annotation::CopiedTo, None::<&str>);
        wanted.set_annotation(Annotation::Path, Some(&observation.folder.cluster));
        wanted.set_annotation(Annotation::Credential, Some(kind.name()));
        // A rotation builds no manifests, and so knows nothing about patches.
        if !observation.desired.build.objects.is_empty() {
            let patched = &observation.desired.patched_options;
            wanted
                .set_annotation(Annotation::PatchedOptions, (!patched.is_empty()).then(|| config_file::print(patched)));
        }
    }
}
