//! A deploy key: which one, its permission, and the host keys beside it.

use super::{CredentialFacts, CredentialPlan, CredentialSupply};
use crate::credentials::secret::{Annotation, Secret};
use crate::credentials::{KeyPair, KeySpec, PublicKey};
use crate::error::{Error, Result};
use crate::plan::step::{Step, permission};
use crate::settings::{Curve, KeyAlgorithm};
use crate::state::{DeployKey, HostKeys, KeyOwner};
use crate::text::text;

/// Where the cluster's key comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum KeyOrigin {
    /// It is the user's own, so it is never Bowline's to revoke.
    Supplied,
    /// An earlier run or flux made it.
    Kept,
    Generated,
}

impl CredentialFacts<'_> {
    fn key_spec(&self, current: Option<KeySpec>) -> KeySpec {
        let flags = &self.observation.request.options.credential;
        let curve = flags.ssh_ecdsa_curve.map(|curve| match curve {
            Curve::P256 => KeySpec::EcdsaP256,
            Curve::P384 => KeySpec::EcdsaP384,
            Curve::P521 => KeySpec::EcdsaP521,
        });
        let rsa = flags.ssh_rsa_bits.map(|bits| KeySpec::Rsa { bits: bits.0.into() });
        let is_rsa = |spec: &KeySpec| matches!(spec, KeySpec::Rsa { .. });
        let is_ecdsa = |spec: &KeySpec| !is_rsa(spec) && *spec != KeySpec::Ed25519;
        match flags.ssh_key_algorithm.or(curve.map(|_| KeyAlgorithm::Ecdsa)) {
            Some(KeyAlgorithm::Ed25519) => KeySpec::Ed25519,
            Some(KeyAlgorithm::Rsa) => rsa.or(current.filter(is_rsa)).unwrap_or(KeySpec::Rsa { bits: 2048 }),
            Some(KeyAlgorithm::Ecdsa) => curve.or(current.filter(is_ecdsa)).unwrap_or(KeySpec::EcdsaP384),
            None => match current.unwrap_or(default_key_for(&self.observation.link.url.endpoint.host)) {
                spec @ KeySpec::Rsa { .. } => rsa.unwrap_or(spec),
                spec => spec,
            },
        }
    }

    /// Whether the Secret's key is the user's own.
    pub fn has_supplied_key(&self) -> bool {
        let current = self.current();
        let registered = current.key().and_then(|key| self.repository.registered(&key.public()));
        current.annotation(Annotation::KeySupplied).is_some()
            || registered.is_some_and(|key| KeyOwner::is_supplied(&key.title))
    }

    pub(super) fn key(
        &self,
        supply: &CredentialSupply<'_>,
        wanted: &mut Secret,
        plan: &mut CredentialPlan,
    ) -> Result<()> {
        let (current, request) = (self.current(), &self.observation.request);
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
            None if self.observation.credential.unlisted_key_works => true,
            // After a move to another path the title would no longer prove the key ours.
            Some(registered) if self.key_owner().is_on_earlier_path(&registered.title) => false,
            Some(registered) => !self.has_expired(registered.expires),
            // A key of ours that was deleted may have leaked. One that we did not make may be the only copy.
            None => {
                !self.is_hosted()
                    || (current.annotation(Annotation::Credential).is_none()
                        && self.observation.link.is_same_repository)
            }
        };
        let was_supplied = self.has_supplied_key();
        let is_unwanted = self.must_replace || (was_supplied && request.options.credential.private_key_file.is_some());
        let (key, origin) = match (&request.inputs.private_key, &existing) {
            (Some(supplied), _) => (supplied.clone(), KeyOrigin::Supplied),
            (None, Some(key)) if !is_unwanted && was_supplied => (key.clone(), KeyOrigin::Supplied),
            (None, Some(key)) if !is_unwanted && is_sound(key) => (key.clone(), KeyOrigin::Kept),
            _ => ((supply.generate)(spec)?, KeyOrigin::Generated),
        };
        let is_new = existing.is_none_or(|existing| existing.public() != key.public());
        let stored_public = wanted.get_public("identity.pub").and_then(|text| text.parse().ok());
        if wanted.key().is_none_or(|stored| stored.public() != key.public()) || stored_public != Some(key.public()) {
            wanted.set_key(&key);
        }
        if is_new {
            wanted.set_annotation(Annotation::Created, Some(self.observation.now.strftime("%FT%TZ")));
        }
        if let Some(old) =
            self.predecessor().filter(|old| !current.exists() && self.key_owner().was_made_by_flux(&old.title))
        {
            plan.warnings.push(
                format!("flux's deploy key `{}` stays; delete it on the host if no cluster uses it", old.title).into(),
            );
        }
        wanted.set_annotation(Annotation::KeySupplied, (origin == KeyOrigin::Supplied).then_some(true));
        if self.is_hosted()
            && let Some(is_writable) = self.register(&key, origin, plan)?
        {
            wanted.set_annotation(Annotation::KeyPermission, Some(permission(is_writable)));
        }

        let (link, host_keys) = (&self.observation.link, &self.observation.credential.host_keys);
        let known = self.pin_host_keys(wanted, &mut plan.unchecked);
        let is_registered_by_user = origin == KeyOrigin::Generated && !self.is_hosted();
        // A running cluster must not trade a key that works for one that does not.
        let is_moving = is_new || self.cluster.sync().url().is_none_or(|live| !live.is_equivalent(&link.url));
        let is_at_risk = is_moving && (self.cluster.sync().source.is_some() || !self.is_hosted());
        if is_registered_by_user || self.must_replace || (is_at_risk && matches!(host_keys, HostKeys::Scanned(_))) {
            let trusted = if host_keys.offered().is_empty() { known } else { host_keys.offered().to_vec() };
            plan.try_credential =
                Some(Step::TryCredential { url: link.url.clone(), key: Some((key, trusted)), is_registered_by_user });
        }
        Ok(())
    }

    /// The latest key for this path, which is all that a rebuilt cluster or one without its Secret has to go by.
    fn predecessor(&self) -> Option<&DeployKey> {
        let key_owner = self.key_owner();
        let on_path = self
            .repository
            .keys
            .iter()
            .flatten()
            .filter(|key| key_owner.is_on_this_path(&key.title) || key_owner.was_made_by_flux(&key.title));
        on_path.max_by_key(|key| (key_owner.owns_title(&key.title), key.id))
    }

    /// The permission asked for, else the one on record, else the one that the host shows. A cluster that is rebuilt
    /// after its old key was revoked has only Git to go by, where image automation shows that the key could push.
    pub fn wants_writable_key(&self) -> bool {
        let current = self.current();
        let registered = current.key().and_then(|key| self.repository.registered(&key.public())).or(self.predecessor());
        let asked = self.observation.request.options.credential.read_write_key.map(|switch| switch.0);
        let noted = current.annotation(Annotation::KeyPermission).map(|noted| noted == permission(true));
        asked
            .or(noted)
            .or(registered.map(|key| key.is_writable))
            .unwrap_or(self.observation.is_rebuild() && self.had_image_automation())
    }

    fn had_image_automation(&self) -> bool {
        let mut components = self.observation.in_git.components.iter().flat_map(|installed| &installed.components);
        components.any(|name| &**name == "image-automation-controller")
    }

    /// Plans the key's registration. Returns whether it may then push, or `None` if it works without being a deploy key.
    pub(super) fn register(&self, key: &KeyPair, origin: KeyOrigin, plan: &mut CredentialPlan) -> Result<Option<bool>> {
        let is_generated = origin == KeyOrigin::Generated;
        if self.observation.credential.unlisted_key_works && !is_generated {
            let refusal = self.repository.keys.as_ref().err();
            plan.unchecked.extend(
                refusal.map(|_| "this login may not list deploy keys, so the key's permission was not checked".into()),
            );
            return Ok(None);
        }
        plan.is_provisional = self.repository.owner.is_some() && !is_generated;
        let keys = self.repository.keys.as_ref().map_err(Clone::clone)?;
        let (key, is_writable, address) = (key.public(), self.wants_writable_key(), &self.repository.address);
        if !keys.is_empty() && keys.iter().all(|key| !key.is_enabled) {
            return Err(Error::refused(format!("a policy has switched off deploy keys on {address}"))
                .hint(text!("pass {TokenAuth} or use a GitHub App, or have an owner allow deploy keys"; TokenAuth)));
        }
        let step = match self.repository.registered(&key) {
            Some(registered) if self.has_expired(registered.expires) => {
                return Err(Error::refused(format!(
                    "the deploy key {} has expired, and is not Bowline's to replace",
                    key.fingerprint()
                ))
                .hint(text!("pass a new one to {PrivateKeyFile}, or {private_key_file_again} to have one made"; PrivateKeyFile, private_key_file_again => crate::OptionId::PrivateKeyFile.set_to(""))));
            }
            Some(registered) if registered.is_writable == is_writable => None,
            Some(registered) => Some(Step::SetKeyPermission { key: registered.clone(), is_writable }),
            None => {
                let title = if origin == KeyOrigin::Supplied { KeyOwner::title_for_supplied } else { KeyOwner::title }(
                    &self.key_owner(),
                    &key.to_string(),
                );
                Some(Step::AddKey { title, key, is_writable, is_generated })
            }
        };
        if is_writable && self.observation.credential.branch_blocks_key {
            let branch = &self.repository.branch;
            plan.warnings.push(
                format!(
                    "the read-write key cannot push to the protected branch {branch}; allow it in the branch's rule"
                )
                .into(),
            );
        }
        plan.register.extend(step);
        Ok(Some(is_writable))
    }
}

/// Azure DevOps and CodeCommit take only RSA keys.
fn default_key_for(host: &str) -> KeySpec {
    let takes_only_rsa =
        host == "ssh.dev.azure.com" || host.ends_with(".visualstudio.com") || host.starts_with("git-codecommit");
    if takes_only_rsa { KeySpec::Rsa { bits: 4096 } } else { KeySpec::EcdsaP384 }
}
