//! SSH key pairs: new ones, and those that people or flux made.

use std::fmt;
use std::sync::Arc;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::KeySize;
use russh::keys::ssh_key::LineEnding;
use russh::keys::ssh_key::private::RsaKeypair;
use russh::keys::{Algorithm, EcdsaCurve, PrivateKey, decode_secret_key, pkcs8};
use secrecy::{ExposeSecret, SecretString};

use super::PublicKey;
use crate::error::{Context, Error, Result};

const LEAST_RSA_BITS: usize = 2048;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeySpec {
    Rsa { bits: usize },
    EcdsaP256,
    EcdsaP384,
    EcdsaP521,
    Ed25519,
}

/// A decrypted private key with its public half.
#[derive(Clone)]
pub struct KeyPair {
    key: Arc<PrivateKey>,
    pem: SecretString,
}

impl KeyPair {
    pub fn generate(spec: KeySpec) -> Result<Self> {
        let algorithm = match spec {
            KeySpec::Rsa { bits } => return Self::new(generate_rsa(bits)?),
            KeySpec::EcdsaP256 => Algorithm::Ecdsa { curve: EcdsaCurve::NistP256 },
            KeySpec::EcdsaP384 => Algorithm::Ecdsa { curve: EcdsaCurve::NistP384 },
            KeySpec::EcdsaP521 => Algorithm::Ecdsa { curve: EcdsaCurve::NistP521 },
            KeySpec::Ed25519 => Algorithm::Ed25519,
        };
        Self::new(PrivateKey::random(&mut rand::rng(), algorithm).context("cannot generate a key")?)
    }

    /// Reads a key in OpenSSH, PKCS#8, PKCS#1 or SEC1 form. A passphrase that is not needed is ignored.
    pub fn parse(text: &str, passphrase: Option<&SecretString>) -> Result<Self> {
        if text.parse::<PublicKey>().is_ok() || text.contains("PUBLIC KEY--") {
            return Err(
                Error::new("this is a public key").hint("give the private key, usually the file without `.pub`")
            );
        }
        let is_encrypted = Self::is_encrypted(text);
        let passphrase =
            passphrase.map(ExposeSecret::expose_secret).filter(|phrase| is_encrypted && !phrase.is_empty());
        if is_encrypted && passphrase.is_none() {
            return Err(Error::new("the key is protected by a passphrase, and none was given"));
        }
        let decoded = match passphrase.and_then(|passphrase| super::old_pem::decrypted(&tidy(text), passphrase)) {
            Some(plain) => decode_secret_key(&plain, None),
            None => decode_secret_key(&tidy(text), passphrase),
        };
        // The library's own message is left out, since it may quote the input.
        Self::new(decoded.map_err(|_| {
            match passphrase {
                Some(_) => Error::new("the passphrase does not open the key").hint(
                    "check the passphrase; if it is right, save the key in OpenSSH's format with `ssh-keygen -p`",
                ),
                None => Error::new("this is not an SSH private key")
                    .hint("give an RSA, ECDSA or Ed25519 key in OpenSSH or PEM format, as `ssh-keygen` writes it"),
            }
        })?)
    }

    pub fn is_encrypted(text: &str) -> bool {
        text.contains("BEGIN ENCRYPTED PRIVATE KEY")
            || text.contains("Proc-Type: 4,ENCRYPTED")
            || matches!(decode_secret_key(&tidy(text), None), Err(russh::keys::Error::KeyIsEncrypted))
    }

    pub fn public(&self) -> PublicKey {
        self.key.public_key().into()
    }

    /// The unencrypted key in OpenSSH's format, the one that both `ssh` and Flux read for every algorithm.
    pub fn to_pem(&self) -> SecretString {
        self.pem.clone()
    }

    /// The key as the SSH library takes it.
    pub fn private(&self) -> Arc<PrivateKey> {
        self.key.clone()
    }

    fn new(key: PrivateKey) -> Result<Self> {
        let pem = key.to_openssh(LineEnding::LF).context("cannot encode the key")?.as_str().into();
        Ok(Self { key: Arc::new(key), pem })
    }
}

impl fmt::Debug for KeyPair {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "KeyPair({})", self.public().fingerprint())
    }
}

/// PEM text without what editors and pasting add.
fn tidy(text: &str) -> String {
    text.trim_start_matches('\u{feff}').lines().map(str::trim).collect::<Vec<_>>().join("\n")
}

fn generate_rsa(bits: usize) -> Result<PrivateKey> {
    // The successor of a key that flux made may be asked for at a size that is no longer safe.
    let (attempt, bits) = ("cannot generate an RSA key", bits.max(LEAST_RSA_BITS));
    // AWS-LC is much the faster, but makes only the usual sizes.
    let usual = [KeySize::Rsa2048, KeySize::Rsa3072, KeySize::Rsa4096, KeySize::Rsa8192];
    if let Some(size) = usual.into_iter().find(|size| size.len() * 8 == bits) {
        let der = aws_lc_rs::rsa::KeyPair::generate(size).and_then(|key| key.as_der()).context(attempt)?;
        pkcs8::decode_pkcs8(der.as_ref(), None).context(attempt)
    } else {
        RsaKeypair::random(&mut rand::rng(), bits).map(PrivateKey::from).context(attempt)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_key_reads_back_from_both_formats() {
        use KeySpec::{EcdsaP256, EcdsaP384, EcdsaP521, Ed25519, Rsa};
        for spec in [Ed25519, EcdsaP256, EcdsaP384, EcdsaP521, Rsa { bits: 2048 }] {
            let pair = KeyPair::generate(spec).unwrap();
            let mut pkcs8 = Vec::new();
            russh::keys::encode_pkcs8_pem(&pair.key, &mut pkcs8).unwrap();
            let saved_on_windows = format!("\u{feff}{}", pair.to_pem().expose_secret().replace('\n', "\r\n"));
            for text in [String::from_utf8(pkcs8).unwrap(), saved_on_windows] {
                let read = KeyPair::parse(&text, Some(&"not needed".into())).unwrap();
                assert_eq!((read.public(), read.public().spec()), (pair.public(), Some(spec)));
            }
        }
    }

    #[test]
    fn each_mistake_is_named() {
        let pair = KeyPair::generate(KeySpec::Ed25519).unwrap();
        let mut locked = Vec::new();
        russh::keys::encode_pkcs8_pem_encrypted(&pair.key, b"right", 1, &mut locked).unwrap();
        let locked = String::from_utf8(locked).unwrap();
        let complaint = |text: &str, phrase: &str| KeyPair::parse(text, Some(&phrase.into())).unwrap_err().message;
        assert!(complaint(&locked, "").contains("none was given"));
        assert!(complaint(&locked, "wrong").contains("does not open"));
        assert!(complaint(&pair.public().to_string(), "").contains("public key"));
        assert!(complaint("hello", "").contains("not an SSH private key"));
        assert_eq!(KeyPair::parse(&locked, Some(&"right".into())).unwrap().public(), pair.public());
    }

    #[test]
    fn a_weak_rsa_key_gets_a_sound_successor() {
        let successor = KeyPair::generate(KeySpec::Rsa { bits: 1024 }).unwrap();
        assert_eq!(successor.public().spec(), Some(KeySpec::Rsa { bits: 2048 }));
    }
}
