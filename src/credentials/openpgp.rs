//! Choosing and using a signing key from an OpenPGP key ring.

use pgp::composed::{ArmorOptions, DetachedSignature, PublicOrSecret, SignedSecretKey, SignedSecretSubKey};
use pgp::packet::{SecretKey, SecretSubkey, Signature, SignatureConfig, SignatureType, Subpacket, SubpacketData};
use pgp::types::{KeyDetails, Password, SigningKey, Timestamp};
use secrecy::{ExposeSecret, SecretString};

use crate::error::{Error, Result};
use crate::text::{Text, text};

fn export_hint() -> Text {
    text!("give {GpgKeyRing} a file made with `gpg --export-secret-keys`"; GpgKeyRing)
}

/// An unlocked key that may sign.
pub enum OpenPgpKey {
    Primary(SecretKey),
    Subkey(SecretSubkey),
}

impl OpenPgpKey {
    pub fn from_ring(ring: &[u8], key_id: Option<&str>, passphrase: Option<&SecretString>) -> Result<Self> {
        let wanted = key_id.map(|id| id.to_lowercase().replace([' ', '!'], "").trim_start_matches("0x").to_owned());
        let is_wanted =
            |key: &dyn KeyDetails| wanted.as_ref().is_none_or(|id| hex::encode(key.fingerprint()).ends_with(id));
        let mut objections = Vec::new();
        for owner in secret_keys(ring)? {
            let is_owner_wanted = is_wanted(&owner.primary_key);
            // As in GnuPG, the newest signing subkey comes before the primary key.
            let mut subkeys: Vec<_> = owner.secret_subkeys.iter().collect();
            subkeys.retain(|subkey| is_owner_wanted || is_wanted(&subkey.key));
            subkeys.sort_by_key(|subkey| std::cmp::Reverse(subkey.key.created_at().as_secs()));
            for subkey in subkeys.into_iter().map(Some).chain(is_owner_wanted.then_some(None)) {
                let key = subkey.map_or(Self::Primary(owner.primary_key.clone()), |sub| Self::Subkey(sub.key.clone()));
                match objection(&owner, subkey) {
                    Some(objection) => objections.push(format!("{} {objection}", key.id())),
                    None => return key.unlock(passphrase),
                }
            }
        }
        Err(match key_id.filter(|_| objections.is_empty()) {
            Some(id) => Error::new(format!("the key ring holds no secret key `{}`", id.escape_debug()))
                .hint(text!("{GpgKeyId} takes an id or fingerprint as `gpg --list-secret-keys` shows it"; GpgKeyId)),
            None => Error::new("the OpenPGP key cannot sign").details(objections).hint(
                text!("renew the key or add a signing subkey and export it again, or choose another with {GpgKeyId}"; GpgKeyId),
            ),
        })
    }

    pub fn sign(&self, content: &[u8]) -> pgp::errors::Result<String> {
        match self {
            Self::Primary(key) => sign_with(key, content),
            Self::Subkey(key) => sign_with(key, content),
        }
    }

    fn id(&self) -> String {
        hex::encode_upper(match self {
            Self::Primary(key) => key.legacy_key_id(),
            Self::Subkey(key) => key.legacy_key_id(),
        })
    }

    fn unlock(mut self, passphrase: Option<&SecretString>) -> Result<Self> {
        let password = passphrase.map_or_else(Password::empty, |phrase| phrase.expose_secret().into());
        let unlocked = match &mut self {
            Self::Primary(key) => key.remove_password(&password),
            Self::Subkey(key) => key.remove_password(&password),
        };
        if unlocked.is_ok() {
            return Ok(self);
        }
        let cause = if passphrase.is_some() { "does not open with this passphrase" } else { "needs a passphrase" };
        Err(Error::new(format!("the OpenPGP key {} {cause}", self.id()))
            .hint(text!("give the key's passphrase with {GpgPassphrase}; a key that lives on a smart card cannot be used"; GpgPassphrase)))
    }
}

fn secret_keys(ring: &[u8]) -> Result<Vec<SignedSecretKey>> {
    let ring = ring.strip_prefix("\u{feff}".as_bytes()).unwrap_or(ring);
    let (entries, _) = PublicOrSecret::from_reader_many(ring)
        .map_err(|_| Error::new("this is not an OpenPGP key ring").hint(export_hint()))?;
    let keys: Vec<_> = entries.flatten().filter_map(|entry| SignedSecretKey::try_from(entry).ok()).collect();
    if keys.is_empty() { Err(Error::new("the key ring holds no secret key").hint(export_hint())) } else { Ok(keys) }
}

/// Why the subkey, or else the primary key, must not sign.
fn objection(owner: &SignedSecretKey, subkey: Option<&SignedSecretSubKey>) -> Option<&'static str> {
    let primary = &owner.primary_key;
    let is_own = |signature: &&Signature| {
        signature.issuer_fingerprint().contains(&&primary.fingerprint())
            || signature.issuer_key_id().contains(&&primary.legacy_key_id())
    };
    let of_users = owner.details.users.iter().flat_map(|user| &user.signatures);
    let terms =
        newest(of_users.filter(is_own).filter(|signature| signature.typ() != Some(SignatureType::CertRevocation)))
            .or_else(|| newest(owner.details.direct_signatures.iter()));
    let bindings = subkey.map_or(&[][..], |subkey| &subkey.signatures);
    let binding = newest(bindings.iter());
    if !owner.details.revocation_signatures.is_empty()
        || bindings.iter().any(|signature| signature.typ() == Some(SignatureType::SubkeyRevocation))
    {
        Some("is revoked")
    } else if has_expired(primary, terms) || subkey.is_some_and(|subkey| has_expired(&subkey.key, binding)) {
        Some("has expired")
    } else if !binding.or(terms).is_some_and(|signature| signature.key_flags().sign()) {
        Some("is not meant for signing")
    } else {
        None
    }
}

fn newest<'a>(signatures: impl Iterator<Item = &'a Signature>) -> Option<&'a Signature> {
    signatures.max_by_key(|signature| signature.created().map(Timestamp::as_secs))
}

fn has_expired(key: &dyn KeyDetails, terms: Option<&Signature>) -> bool {
    let lifetime = terms.and_then(|terms| terms.key_expiration_time()?.as_secs());
    lifetime.is_some_and(|seconds| key.created_at().as_secs().saturating_add(seconds) <= Timestamp::now().as_secs())
}

fn sign_with(key: &impl SigningKey, content: &[u8]) -> pgp::errors::Result<String> {
    let mut config = SignatureConfig::v4(SignatureType::Binary, key.algorithm(), key.hash_alg());
    config.hashed_subpackets = vec![
        Subpacket::regular(SubpacketData::IssuerFingerprint(key.fingerprint()))?,
        Subpacket::regular(SubpacketData::SignatureCreationTime(Timestamp::now()))?,
    ];
    config.unhashed_subpackets = vec![Subpacket::regular(SubpacketData::IssuerKeyId(key.legacy_key_id()))?];
    DetachedSignature::new(config.sign(key, &Password::empty(), content)?).to_armored_string(ArmorOptions::default())
}
