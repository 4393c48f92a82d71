//! Signatures for commits.

use std::fmt;

use russh::keys::HashAlg;
use russh::keys::ssh_key::LineEnding;
use secrecy::SecretString;

use super::KeyPair;
#[cfg(feature = "pgp")]
use super::openpgp::OpenPgpKey;
use crate::error::{Context, Result};

/// A key that has been seen to sign.
pub struct Signer(Key);

enum Key {
    Ssh(KeyPair),
    #[cfg(feature = "pgp")]
    OpenPgp(Box<OpenPgpKey>),
}

impl Signer {
    pub fn ssh(key: KeyPair) -> Result<Self> {
        Self::proven(Key::Ssh(key))
    }

    /// Takes the key that `key_id` names from a binary or armoured ring, or else the first that can sign.
    #[cfg(feature = "pgp")]
    pub fn openpgp(key_ring: &[u8], key_id: Option<&str>, passphrase: Option<&SecretString>) -> Result<Self> {
        Self::proven(Key::OpenPgp(Box::new(OpenPgpKey::from_ring(key_ring, key_id, passphrase)?)))
    }

    #[cfg(not(feature = "pgp"))]
    pub fn openpgp(_: &[u8], _: Option<&str>, _: Option<&SecretString>) -> Result<Self> {
        Err(crate::error::Error::usage("this build cannot sign with OpenPGP")
            .hint("build it with the cargo feature `pgp`"))
    }

    /// The armoured signature, as it goes into a commit's `gpgsig` header.
    pub fn sign(&self, content: &[u8]) -> Result<String> {
        match &self.0 {
            Key::Ssh(key) => {
                let signature = key.private().sign("git", HashAlg::Sha512, content);
                signature.and_then(|signature| signature.to_pem(LineEnding::LF)).context("cannot sign with the SSH key")
            }
            #[cfg(feature = "pgp")]
            Key::OpenPgp(key) => key.sign(content).context("cannot sign with the OpenPGP key"),
        }
    }

    fn proven(key: Key) -> Result<Self> {
        let signer = Self(key);
        signer.sign(b"trial").hint("use an RSA, ECDSA or Ed25519 key whose private half is in the file")?;
        Ok(signer)
    }
}

impl fmt::Debug for Signer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Signer").finish_non_exhaustive()
    }
}
