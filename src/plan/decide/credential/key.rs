//! A deploy key: which one, its permission, and the host keys beside it.

use super::{CredentialFacts, CredentialPlan, KeyMaker};
use crate::credentials::secret::{Note, Secret};
use crate::credentials::{KeyPair, KeySpec, PublicKey};
use crate::error::{Error, Result};
use crate::host::DeployKey;
use crate::plan::mark::Mark;
use crate::plan::observe::HostKeys;
use crate::plan::step::{Step, permission};
use crate::settings::{Curve, KeyAlgorithm};

impl CredentialFacts<'_> {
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
        match flags.ssh_key_algorithm.or(curve.map(|_| KeyAlgorithm::Ecdsa)) {
            Some(KeyAlgorithm::Ed25519) => KeySpec::Ed25519,
            Some(KeyAlgorithm::Rsa) => rsa.or(current.filter(is_rsa)).unwrap_or(KeySpec::Rsa { bits: 2048 }),
            Some(KeyAlgorithm::Ecdsa) => curve.or(current.filter(is_ecdsa)).unwrap_or(KeySpec::EcdsaP384),
            None => match current.unwrap_or(KeySpec::EcdsaP384) {
                spec @ KeySpec::Rsa { .. } => rsa.unwrap_or(spec),
                spec => spec,
            },
        }
    }

    /// Whether the Secret's key is the user's own.
    pub fn has_supplied_key(&self) -> bool {
        let current = self.current();
        let registered = current.key().and_then(|key| self.repository.registered(&key.public()));
        current.note(Note::KeySupplied).is_some() || registered.is_some_and(|key| Mark::is_supplied(&key.title))
    }

    pub(super) fn key(&self, maker: &KeyMaker<'_>, wanted: &mut Secret, plan: &mut CredentialPlan) -> Result<()> {
        let (current, request) = (self.current(), &self.situation.request);
        let existing = current.key();
        let spec = self.key_spec(
            existing
                .as_ref()
                .map(KeyPair::public)
                .as_ref()
                .or(self.predecessor().map(|key| &key.key))
                .and_then(PublicKey::spec),
        );
        let is_sound = |key: &KeyPair| match self.repository.registered(&key.public()) {
            _ if key.public().spec().is_some_and(|own| own != spec) => false,
            // After a move to another path the title would no longer prove the key ours.
            Some(registered) if self.mark().is_on_earlier_path(&registered.title) => false,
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
        if let Some(old) = self.predecessor().filter(|old| !current.exists() && self.mark().is_fluxs(&old.title)) {
            plan.warnings
                .push(format!("flux's deploy key `{}` stays; delete it on the host if no cluster uses it", old.title));
        }
        wanted.set_note(Note::KeySupplied, is_supplied.then_some(true));
        if self.is_hosted() {
            let is_writable = self.register(&key, is_supplied, is_generated, plan)?;
            wanted.set_note(Note::KeyPermission, Some(permission(is_writable)));
        }

        let (link, host_keys) = (&self.situation.link, &self.situation.host_keys);
        let known = self.pin_host_keys(wanted, &mut plan.warnings);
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

    /// The latest key for this path, which is all that a rebuilt cluster or one without its Secret has to go by.
    fn predecessor(&self) -> Option<&DeployKey> {
        let mark = self.mark();
        let on_path = self
            .repository
            .keys
            .iter()
            .flatten()
            .filter(|key| mark.is_on_this_path(&key.title) || mark.is_fluxs(&key.title));
        on_path.max_by_key(|key| (mark.is_on(&key.title), key.id))
    }

    /// The permission asked for, else the one on record, else the one that the host shows.
    pub fn wants_writable_key(&self) -> bool {
        let current = self.current();
        let registered = current.key().and_then(|key| self.repository.registered(&key.public())).or(self.predecessor());
        let asked = self.situation.request.options.credential.read_write_key.map(|switch| switch.0);
        let noted = current.note(Note::KeyPermission).map(|noted| noted == permission(true));
        asked.or(noted).or(registered.map(|key| key.is_writable)).unwrap_or(false)
    }

    /// Returns whether the key may push.
    pub(super) fn register(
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
}
