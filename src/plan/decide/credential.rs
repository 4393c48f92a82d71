//! The cluster's credential: what the host must know, what the Secret must hold, and what is retired after.

use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};

use super::secrets::write_step;
use crate::cluster::{AwaitFetch, ClusterState};
use crate::credentials::secret::{CredentialKind, Note, Secret};
use crate::credentials::{KeyPair, KeySpec, known_hosts};
use crate::error::{Error, Result};
use crate::host::{DeployKey, DeployToken, Provider, github_api_url};
use crate::plan::Address;
use crate::plan::link::kind_in_use;
use crate::plan::mark::Mark;
use crate::plan::observe::{HostKeys, RepositoryState, Situation};
use crate::plan::step::{ClusterPlan, On, Step, permission};
use crate::settings::{Curve, KeyAlgorithm, config_file};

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
    pub revoke: Vec<Step>,
    /// Takes what is left of the old credential out of the Secret.
    pub tidy: Option<Step>,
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

    /// Where today's credential is: under another name, if `--secret-name` has just changed.
    fn current(&self) -> Secret {
        Some(self.stored()).filter(Secret::exists).unwrap_or_else(|| self.cluster.sync_secret())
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
        for entry in kind.entries().iter().filter(|_| !stored.exists()) {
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
                None => wanted.remove("ca.crt"),
            }
        }
        self.annotate(&mut wanted);
        self.retire(wanted, &mut plan);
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

    fn key_spec(&self, current: Option<KeySpec>) -> KeySpec {
        let flags = &self.situation.request.options.credential;
        let curve = flags.ssh_ecdsa_curve.map(|curve| match curve {
            Curve::P256 => KeySpec::EcdsaP256,
            Curve::P384 => KeySpec::EcdsaP384,
            Curve::P521 => KeySpec::EcdsaP521,
        });
        let rsa = flags.ssh_rsa_bits.map(|bits| KeySpec::Rsa { bits: bits.into() });
        let is_rsa = |spec: &KeySpec| matches!(spec, KeySpec::Rsa { .. });
        let is_ecdsa = |spec: &KeySpec| !is_rsa(spec) && *spec != KeySpec::Ed25519;
        match flags.ssh_key_algorithm {
            Some(KeyAlgorithm::Ed25519) => KeySpec::Ed25519,
            Some(KeyAlgorithm::Rsa) => rsa.or(current.filter(is_rsa)).unwrap_or(KeySpec::Rsa { bits: 2048 }),
            Some(KeyAlgorithm::Ecdsa) => curve.or(current.filter(is_ecdsa)).unwrap_or(KeySpec::EcdsaP384),
            None => match current.unwrap_or(KeySpec::EcdsaP384) {
                KeySpec::Ed25519 => KeySpec::Ed25519,
                spec @ KeySpec::Rsa { .. } => rsa.unwrap_or(spec),
                spec => curve.unwrap_or(spec),
            },
        }
    }

    /// Whether the Secret's key is the user's own.
    pub fn has_supplied_key(&self) -> bool {
        let current = self.current();
        let registered = current.key().and_then(|key| self.repository.registered(&key.public()));
        current.note(Note::KeySupplied).is_some() || registered.is_some_and(|key| Mark::is_supplied(&key.title))
    }

    fn key(&self, maker: &KeyMaker<'_>, wanted: &mut Secret, plan: &mut CredentialPlan) -> Result<()> {
        let (current, request) = (self.current(), &self.situation.request);
        let existing = current.key();
        let spec = self.key_spec(existing.as_ref().and_then(KeyPair::spec));
        let is_sound = |key: &KeyPair| match self.repository.registered(&key.public()) {
            _ if key.spec().is_some_and(|own| own != spec) => false,
            Some(registered) => !self.has_expired(registered.expires),
            // A key of ours that was deleted may have leaked. One that we did not make may be the only copy.
            None => {
                !self.is_hosted()
                    || (current.note(Note::Credential).is_none() && self.situation.link.is_same_repository)
            }
        };
        let was_supplied = self.has_supplied_key();
        let is_unwanted = self.must_replace || (was_supplied && request.options.credential.private_key_file.is_some());
        let (key, is_supplied, is_generated) = match (&request.inputs.private_key, &existing) {
            (Some(supplied), _) => (supplied.clone(), true, false),
            (None, Some(key)) if !is_unwanted && (was_supplied || is_sound(key)) => (key.clone(), was_supplied, false),
            _ => ((maker.generate)(spec)?, false, true),
        };
        let is_new = existing.is_none_or(|existing| existing.public() != key.public());
        let stored_public = wanted.get_public("identity.pub").and_then(|text| text.parse().ok());
        if wanted.key().is_none_or(|stored| stored.public() != key.public()) || stored_public != Some(key.public()) {
            wanted.set_key(&key);
        }
        if is_new {
            wanted.set_note(Note::Created, Some(self.situation.now.strftime("%FT%TZ")));
        }
        wanted.set_note(Note::KeySupplied, is_supplied.then_some(true));
        if self.is_hosted() {
            let is_writable = self.register(&key, is_supplied, is_generated, plan)?;
            wanted.set_note(Note::KeyPermission, Some(permission(is_writable)));
        }

        let (link, host_keys) = (&self.situation.link, &self.situation.host_keys);
        let known = wanted.get_public("known_hosts").unwrap_or_default();
        let known = known_hosts::keys_for(&known, &link.url.endpoint);
        let must_write = match host_keys {
            HostKeys::Scanned(offered) => known.is_empty() || known_hosts::contradicts(&known, offered),
            HostKeys::FromFile(listed) => known != *listed,
            HostKeys::Unreachable(error) => {
                plan.warnings.push(format!("the SSH host keys were not checked: {}", error.message));
                false
            }
            HostKeys::NotNeeded => false,
        };
        if must_write {
            wanted.set("known_hosts", &known_hosts::render(&link.url.endpoint, host_keys.offered()));
        }
        let is_registered_by_user = is_generated && !self.is_hosted();
        // A running cluster must not trade a key that works for one that does not.
        let is_moving = is_new || self.cluster.sync().url().is_none_or(|live| !live.is_equivalent(&link.url));
        let is_at_risk = is_moving && (self.cluster.sync().source.is_some() || !self.is_hosted());
        if is_registered_by_user || self.must_replace || (is_at_risk && matches!(host_keys, HostKeys::Scanned(_))) {
            let trusted = if host_keys.offered().is_empty() { known } else { host_keys.offered().to_vec() };
            plan.prove = Some(Step::Prove { url: link.url.clone(), key: Some((key, trusted)), is_registered_by_user });
        }
        Ok(())
    }

    /// The permission asked for, else the one on record, else the one that the host shows.
    pub fn wants_writable_key(&self) -> bool {
        let current = self.current();
        let ours = || {
            self.repository.keys.iter().flatten().filter(|key| self.mark().is_on(&key.title)).max_by_key(|key| key.id)
        };
        let registered = current.key().and_then(|key| self.repository.registered(&key.public())).or_else(ours);
        let asked = self.situation.request.options.credential.read_write_key.map(|switch| switch.0);
        let noted = current.note(Note::KeyPermission).map(|noted| noted == permission(true));
        asked.or(noted).or(registered.map(|key| key.is_writable)).unwrap_or(false)
    }

    /// Returns whether the key may push.
    fn register(
        &self,
        key: &KeyPair,
        is_supplied: bool,
        is_generated: bool,
        plan: &mut CredentialPlan,
    ) -> Result<bool> {
        let keys = self.repository.keys.as_ref().map_err(Clone::clone)?;
        let (key, is_writable, address) = (key.public(), self.wants_writable_key(), &self.repository.address);
        if !keys.is_empty() && keys.iter().all(|key| !key.is_enabled) {
            return Err(Error::new(format!("a policy has switched off deploy keys on {address}"))
                .hint("pass `--token-auth` or use a GitHub App, or have an owner allow deploy keys"));
        }
        let step = match self.repository.registered(&key) {
            Some(registered) if self.has_expired(registered.expires) => {
                return Err(Error::new(format!(
                    "the deploy key {} has expired, and is not Bowline's to replace",
                    key.fingerprint()
                ))
                .hint("pass a new one to `--private-key-file`, or `--private-key-file=` to have one made"));
            }
            Some(registered) if registered.is_writable == is_writable => None,
            Some(registered) => Some(Step::SetKeyPermission { key: registered.clone(), is_writable }),
            None => {
                let title =
                    if is_supplied { Mark::title_for_supplied } else { Mark::title }(&self.mark(), &key.to_string());
                Some(Step::AddKey { title, key, is_writable, is_generated })
            }
        };
        if step.is_some() && self.repository.project.as_ref().is_some_and(|project| !project.may_administer) {
            return Err(Error::new(format!("the token may not manage the deploy keys of {address}"))
                .hint("use a token with the admin or Maintainer role there, or pass `--token-auth`"));
        }
        if is_writable && self.situation.branch_blocks_key {
            let branch = &self.repository.branch;
            plan.warnings.push(format!(
                "the read-write key cannot push to the protected branch {branch}; allow it in the branch's rule"
            ));
        }
        plan.register.extend(step);
        Ok(is_writable)
    }

    fn token(&self, maker: &KeyMaker<'_>, wanted: &mut Secret) -> Result<()> {
        let (request, provider) = (&self.situation.request, self.repository.address.provider());
        let had_token =
            kind_in_use(self.cluster.sync(), Some(&self.current())).is_none_or(|kind| kind == CredentialKind::Token);
        let is_kept = (wanted.has("password") || wanted.has("bearerToken"))
            && had_token
            && self.situation.link.is_same_repository;
        if is_kept && !request.replaces_token {
            return Ok(());
        }
        let token = maker.storable_token.ok_or_else(|| {
            Error::usage("the cluster needs a token of its own, and a login of `gh` or `glab` is never stored there")
                .hint(format!("set `{}`, or pass `--token-auth=false` for a deploy key", provider.token_variables()[0]))
        })?;
        let flags = &request.options.credential;
        let is_bearer = flags.with_bearer_token.map_or(wanted.has("bearerToken"), |switch| switch.0);
        let (entry, others) =
            if is_bearer { ("bearerToken", &["username", "password"][..]) } else { ("password", &["bearerToken"][..]) };
        others.iter().for_each(|other| wanted.remove(other));
        let is_same = wanted.get(entry).is_some_and(|stored| stored.expose_secret() == token.expose_secret());
        if !is_bearer {
            let stored = wanted.get_public("username").filter(|_| is_same || (is_kept && !self.is_hosted()));
            wanted.set("username", flags.username.as_deref().or(stored.as_deref()).unwrap_or("git"));
        }
        if !is_same {
            wanted.set(entry, token.expose_secret());
            wanted.set_note(Note::Created, Some(self.situation.now.strftime("%FT%TZ")));
        }
        Ok(())
    }

    /// The deploy token in the Secret, if the host still honours it.
    pub fn live_deploy_token(&self) -> Option<&DeployToken> {
        let username = self.current().get_public("username").filter(|_| self.current().has("password"))?;
        self.repository
            .tokens
            .iter()
            .flatten()
            .find(|token| token.username == username && !self.has_expired(token.expires))
    }

    fn deploy_token(&self, wanted: &mut Secret, plan: &mut CredentialPlan) -> Result<()> {
        self.repository.tokens.as_ref().map_err(Clone::clone)?;
        if self.must_replace || self.live_deploy_token().is_none() {
            plan.register.push(Step::AddDeployToken { name: self.mark().title(&self.situation.now.to_string()) });
            plan.prove =
                Some(Step::Prove { url: self.situation.link.url.clone(), key: None, is_registered_by_user: false });
            // The host fills these in.
            ["username", "password"].iter().for_each(|entry| wanted.set(entry, ""));
            wanted.remove("bearerToken");
            wanted.set_note(Note::Created, Some(self.situation.now.strftime("%FT%TZ")));
        }
        Ok(())
    }

    fn app(&self, wanted: &mut Secret) -> Result<()> {
        let (Some(app), Address::Hosted { provider, hostname, .. }) =
            (&self.situation.request.inputs.github_app, &self.repository.address)
        else {
            return wanted.has("githubAppPrivateKey").then_some(()).ok_or_else(|| {
                Error::usage("the cluster logs in as a GitHub App, but does not have the App's key")
                    .hint("pass `--github-app-id`, `--github-app-installation-id` and `--github-app-private-key-file`")
            });
        };
        wanted.set("githubAppID", &app.id.to_string());
        wanted.set("githubAppInstallationID", &app.installation_id.to_string());
        wanted.set("githubAppPrivateKey", app.private_key.expose_secret());
        match provider.public_host().as_ref() == Some(hostname) {
            true => wanted.remove("githubAppBaseURL"),
            false => wanted.set("githubAppBaseURL", &github_api_url(hostname)),
        }
        Ok(())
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

    /// The credentials on the host that are provably this installation's.
    pub fn ours<'k>(
        secret: &Secret,
        mark: &Mark,
        keys: &'k [DeployKey],
        tokens: &'k [DeployToken],
    ) -> (Vec<&'k DeployKey>, Vec<&'k DeployToken>) {
        let is_own = secret.manager().is_none() && secret.note(Note::KeySupplied).is_none();
        let (held, retiring) = (secret.key().filter(|_| is_own).map(|key| key.public()), secret.note(Note::Retiring));
        let username = secret.get_public("username").filter(|_| secret.manager().is_none());
        let is_claimed = |title: &str, is_held: bool| {
            mark.is_on(title) || (is_held && !mark.is_another_clusters(title) && !Mark::is_supplied(title))
        };
        let is_supplied = |key: &DeployKey| !is_own && secret.key().is_some_and(|held| held.public() == key.key);
        let is_held_key = |key: &DeployKey| held.as_ref() == Some(&key.key) || retiring == Some(&key.key.fingerprint());
        let is_held_token = |token: &DeployToken| [username.as_deref(), retiring].contains(&Some(&token.username));
        (
            keys.iter().filter(|key| is_claimed(&key.title, is_held_key(key)) && !is_supplied(key)).collect(),
            tokens.iter().filter(|token| is_claimed(&token.name, is_held_token(token))).collect(),
        )
    }

    /// Splits the way to `wanted` in two, around the moment at which the cluster stops needing the old credential.
    fn retire(&self, mut wanted: Secret, plan: &mut CredentialPlan) {
        let (stored, current, mark, kind) = (self.stored(), self.current(), self.mark(), self.situation.link.kind);
        let mints = plan.register.iter().any(|step| matches!(step, Step::AddDeployToken { .. }));
        let kept_key = wanted.key().filter(|_| kind == CredentialKind::Key).map(|key| key.public());
        let kept_token = self.live_deploy_token().filter(|_| kind == CredentialKind::DeployToken && !mints);
        let here = (
            On::ThisProject,
            self.repository.keys.as_deref().unwrap_or_default(),
            self.repository.tokens.as_deref().unwrap_or_default(),
        );
        let before =
            self.situation.previous.iter().map(|(_, old)| (On::PreviousProject, &old.keys[..], &old.tokens[..]));
        let mut unmarked = None;
        for (on, keys, tokens) in before.chain([here]) {
            let (keys, tokens) = Self::ours(&current, &mark, keys, tokens);
            for key in keys.into_iter().filter(|key| on == On::PreviousProject || Some(&key.key) != kept_key.as_ref()) {
                unmarked = unmarked.or((!mark.is_on(&key.title)).then(|| key.key.fingerprint()));
                plan.revoke.push(Step::RevokeKey { key: key.clone(), on });
            }
            for token in tokens.into_iter().filter(|token| Some(*token) != kept_token) {
                unmarked = unmarked
                    .or((on == On::PreviousProject || !mark.is_on(&token.name)).then(|| token.username.clone()));
                plan.revoke.push(Step::RevokeDeployToken { token: token.clone(), on });
            }
        }

        let mut interim = wanted.clone();
        // Once the Secret no longer holds the old credential, these notes are the only proof that it was ours.
        interim.set_note(Note::Retiring, unmarked);
        interim.set_note(Note::PreviousProject, self.situation.previous.as_ref().map(|(project, _)| project));
        let old_hosts =
            self.cluster.sync().url().filter(|live| live.is_ssh() && live.endpoint != self.situation.link.url.endpoint);
        if let Some(old) =
            old_hosts.filter(|_| kind == CredentialKind::Key && !wanted.has_same_entry(&stored, "known_hosts"))
        {
            let kept = known_hosts::keys_for(&stored.get_public("known_hosts").unwrap_or_default(), &old.endpoint);
            interim.set(
                "known_hosts",
                &(wanted.get_public("known_hosts").unwrap_or_default() + &known_hosts::render(&old.endpoint, &kept)),
            );
        }
        let is_passphrase = |entry: &str| {
            entry == "password"
                && kind == CredentialKind::Key
                && wanted.get("identity").is_some_and(|key| KeyPair::is_encrypted(key.expose_secret()))
        };
        let leftovers = CredentialKind::ALL
            .iter()
            .flat_map(|other| other.entries())
            .filter(|entry| !kind.entries().contains(entry) && !is_passphrase(entry));
        leftovers.collect::<Vec<_>>().into_iter().for_each(|entry| wanted.remove(entry));
        [Note::Retiring, Note::PreviousProject].into_iter().for_each(|note| wanted.set_note(note, None::<&str>));
        if kind != CredentialKind::Key {
            [Note::KeyPermission, Note::KeySupplied].into_iter().for_each(|note| wanted.set_note(note, None::<&str>));
        }

        plan.needs_fetch = !(plan.register.is_empty() && plan.revoke.is_empty() && wanted.has_same_values(&stored));
        plan.store = write_step(&stored, &interim, mints);
        plan.tidy = write_step(&interim, &wanted, mints);
    }
}

/// The plan of `rotate-key`. At no point in it does the cluster hold a credential that the host refuses.
pub fn rotation(situation: &Situation, repository: &RepositoryState, maker: &KeyMaker<'_>) -> Result<ClusterPlan> {
    let synced = situation.cluster.as_ref().and_then(|cluster| Some((cluster, cluster.sync().source.clone()?)));
    let (cluster, source) =
        synced.ok_or_else(|| Error::new("the cluster syncs no repository").hint("run `bowline bootstrap` first"))?;
    let kind = situation.link.kind;
    if !matches!(kind, CredentialKind::Key | CredentialKind::DeployToken) {
        return Err(Error::new(format!("the cluster uses a {}, which only you can replace", kind.name()))
            .hint("run `bowline bootstrap` with the new one and `--token-auth` or the `--github-app-*` flags"));
    }
    let mut facts = CredentialFacts { situation, repository, cluster, must_replace: true };
    let secret = facts.current();
    let on_host = || repository.registered(&secret.key()?.public())?.created;
    let created = secret.note(Note::Created).and_then(|noted| noted.parse().ok()).or_else(on_host);
    let age = created.map(|created| situation.now.duration_since(created).unsigned_abs());
    let is_young = situation.request.options.command.older_than.zip(age).is_some_and(|(limit, age)| age < *limit);
    // A young credential still gets its predecessor revoked, so that a scheduled run finishes one that was killed.
    facts.must_replace = !is_young;
    let credential = facts.decide(maker)?;

    let mut plan =
        ClusterPlan { watched: vec![source.reference()], warnings: credential.warnings, ..ClusterPlan::default() };
    if credential.needs_fetch {
        let stages = &mut plan.before_commit;
        stages.add("Registering the new credential", credential.register);
        stages.add("Trying it", credential.prove);
        stages.add("Storing it in the cluster", credential.store);
        stages.add(
            "Waiting for the cluster to fetch",
            [Step::AwaitFetch(AwaitFetch { source, is_new: false, is_applied: false })],
        );
        stages.add("Revoking the old credential", credential.revoke);
        stages.add("Tidying the Secret", credential.tidy);
    }
    Ok(plan)
}
