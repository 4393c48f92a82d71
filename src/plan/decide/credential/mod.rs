//! The cluster's credential: what the host must know, what the Secret must hold, and what is retired after.

mod host_keys;
mod key;
mod login;
mod retirement;
mod rotation;

pub use rotation::rotation;

use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};

use crate::cluster::ClusterState;
use crate::credentials::secret::{CredentialKind, Note, Secret, USERS_TLS_ENTRIES};
use crate::credentials::{KeyPair, KeySpec};
use crate::error::{Error, Result};
use crate::host::Provider;
use crate::plan::mark::Mark;
use crate::plan::observe::{RepositoryState, Situation};
use crate::plan::step::Step;
use crate::settings::{config_file, is_on};

/// The sources of credentials that a decision may draw on.
pub struct KeyMaker<'a> {
    pub generate: &'a dyn Fn(KeySpec) -> Result<KeyPair>,
    pub storable_token: Option<&'a SecretString>,
}

#[derive(Default)]
pub struct CredentialPlan {
    pub register: Vec<Step>,
    pub prove: Option<Step>,
    /// Adds the new credential and keeps what the running source still needs.
    pub store: Option<Step>,
    /// Takes the old host's keys out of `known_hosts`, between the commit and the first fetch from the new host.
    pub drop_host_keys: Option<Step>,
    pub revoke: Vec<Step>,
    /// Takes what is left of the old credential out of the Secret.
    pub tidy: Vec<Step>,
    /// Whether the cluster has to show that it can still fetch.
    pub needs_fetch: bool,
    pub warnings: Vec<String>,
}

pub struct CredentialFacts<'a> {
    pub situation: &'a Situation,
    pub repository: &'a RepositoryState,
    pub cluster: &'a ClusterState,
    pub must_replace: bool,
}

impl CredentialFacts<'_> {
    fn mark(&self) -> Mark {
        Mark::new(&self.situation.folder, &self.cluster.uid)
    }

    fn stored(&self) -> Secret {
        self.cluster.secret(self.situation.secret_name())
    }

    fn current(&self) -> Secret {
        self.situation.current_secret(self.cluster)
    }

    fn is_hosted(&self) -> bool {
        self.repository.address.provider() != Provider::Git
    }

    fn has_expired(&self, expiry: Option<Timestamp>) -> bool {
        expiry.is_some_and(|expiry| expiry <= self.situation.now)
    }

    pub fn decide(&self, maker: &KeyMaker<'_>) -> Result<CredentialPlan> {
        let (stored, current, kind) = (self.stored(), self.current(), self.situation.link.kind);
        let (mut plan, mut wanted) = (CredentialPlan::default(), stored.clone());
        if let Some(manager) = stored.manager() {
            return self.leave_to(manager, &stored);
        }
        let tls_entries = USERS_TLS_ENTRIES.iter().filter(|_| kind != CredentialKind::Key);
        for entry in kind.entries().iter().chain(tls_entries).filter(|_| !stored.exists()) {
            current.get(entry).inspect(|value| wanted.set(entry, value.expose_secret()));
        }
        match kind {
            CredentialKind::Key => self.key(maker, &mut wanted, &mut plan)?,
            CredentialKind::Token => self.token(maker, &mut wanted)?,
            CredentialKind::DeployToken => self.deploy_token(&mut wanted, &mut plan)?,
            CredentialKind::App => self.app(&mut wanted)?,
        }
        if kind != CredentialKind::Key && self.situation.request.options.repository.ca_file.is_some() {
            match &self.situation.request.inputs.certificate_authority {
                Some(certificates) => wanted.set("ca.crt", certificates),
                None => ["ca.crt", "caFile"].into_iter().for_each(|entry| wanted.remove(entry)),
            }
        }
        if kind != CredentialKind::Key && is_on(self.situation.request.options.credential.read_write_key) {
            plan.warnings.push(format!("`--read-write-key` has no effect, since the cluster uses a {}", kind.name()));
        }
        self.annotate(&mut wanted);
        self.retire(wanted, &mut plan);
        if stored.is_immutable()
            && plan.store.iter().chain(&plan.drop_host_keys).chain(&plan.tidy).any(Step::changes_secret_values)
        {
            return Err(Error::new(format!("{} has to change, but is immutable", stored.id()))
                .hint("delete it and run the command again, or pass another `--secret-name`"));
        }
        self.leave_old_secret(&mut plan);
        Ok(plan)
    }

    /// A Secret that something else writes is only read, and its key registered.
    fn leave_to(&self, manager: &str, stored: &Secret) -> Result<CredentialPlan> {
        let (mut plan, kind) = (CredentialPlan::default(), self.situation.link.kind);
        let supplied = self.situation.request.inputs.private_key.as_ref().map(KeyPair::public);
        let is_usable = match (kind, stored.key()) {
            (CredentialKind::Key, key) => {
                key.is_some_and(|key| supplied.is_none_or(|supplied| supplied == key.public()))
            }
            (CredentialKind::App, _) => stored.has("githubAppPrivateKey"),
            _ => stored.has("password") || stored.has("bearerToken"),
        };
        if !is_usable || self.must_replace {
            return Err(Error::new(format!("{} needs a new {}, but {manager} manages it", stored.id(), kind.name()))
                .hint("change the credential where that Secret comes from, or pass another `--secret-name`"));
        }
        if let Some(key) = stored.key().filter(|_| kind == CredentialKind::Key && self.is_hosted()) {
            self.register(&key, true, false, &mut plan)?;
        }
        plan.needs_fetch = !plan.register.is_empty();
        Ok(plan)
    }

    fn annotate(&self, wanted: &mut Secret) {
        let (situation, kind) = (self.situation, self.situation.link.kind);
        self.repository.address.record(wanted);
        wanted.set_note(Note::Path, Some(&situation.folder.cluster));
        wanted.set_note(Note::Credential, Some(kind.name()));
        // A rotation builds no manifests, and so knows nothing about patches.
        if !situation.desired.build.objects.is_empty() {
            let patched = &situation.desired.patched_options;
            wanted.set_note(Note::PatchedOptions, (!patched.is_empty()).then(|| config_file::print(patched)));
        }
    }
}
