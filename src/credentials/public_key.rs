//! The public half of an SSH key.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use russh::keys::PublicKeyBase64;
use sha2::{Digest, Sha256};

use super::KeySpec;
use crate::error::{Error, Result};

/// A key's type and data, without the comment, which hosts cut or drop.
///
/// The data need not be understood, so a host may list keys of types unknown here.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PublicKey {
    algorithm: String,
    data: String,
}

impl PublicKey {
    pub fn algorithm(&self) -> &str {
        &self.algorithm
    }

    /// How to make another like it, if that can be done.
    pub fn spec(&self) -> Option<KeySpec> {
        match &*self.algorithm {
            "ssh-ed25519" => Some(KeySpec::Ed25519),
            "ecdsa-sha2-nistp256" => Some(KeySpec::EcdsaP256),
            "ecdsa-sha2-nistp384" => Some(KeySpec::EcdsaP384),
            "ecdsa-sha2-nistp521" => Some(KeySpec::EcdsaP521),
            _ => {
                let key = russh::keys::parse_public_key_base64(&self.data).ok()?;
                key.key_data().rsa().map(|rsa| KeySpec::Rsa { bits: rsa.key_size() as usize })
            }
        }
    }

    /// The fingerprint as `ssh-keygen -l` prints it.
    pub fn fingerprint(&self) -> String {
        let bytes = BASE64_STANDARD.decode(&self.data).unwrap_or_else(|_| self.data.clone().into_bytes());
        format!("SHA256:{}", BASE64_STANDARD_NO_PAD.encode(Sha256::digest(bytes)))
    }
}

impl From<&russh::keys::PublicKey> for PublicKey {
    fn from(key: &russh::keys::PublicKey) -> Self {
        Self { algorithm: key.algorithm().to_string(), data: key.public_key_base64() }
    }
}

impl FromStr for PublicKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut words = text.trim_start_matches('\u{feff}').split_whitespace();
        let is_name = |word: &&str| word.chars().all(|c| c.is_ascii_graphic());
        // The data opens with the length of the type's name, whose first bytes are zero.
        let is_data = |word: &&str| {
            word.starts_with("AAAA") && word.chars().all(|c| c.is_ascii_alphanumeric() || "+/=".contains(c))
        };
        match (words.next().filter(is_name), words.next().filter(is_data)) {
            (Some(algorithm), Some(data)) => Ok(Self { algorithm: algorithm.to_owned(), data: data.to_owned() }),
            _ => Err(Error::new("expected an SSH public key such as `ssh-ed25519 AAAA...`")),
        }
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.algorithm, self.data)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_comment_is_no_part_of_a_key() {
        let key: PublicKey = " ssh-ed25519\tAAAA12 someone at home\r\n".parse().unwrap();
        assert_eq!(key.to_string(), "ssh-ed25519 AAAA12");
        for text in ["", "ssh-rsa", "two words", "-----BEGIN PRIVATE KEY-----"] {
            assert!(text.parse::<PublicKey>().is_err(), "{text}");
        }
    }
}
