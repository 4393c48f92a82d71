//! The token that a Git host and the cluster's Receiver share, and the path that Flux derives from it.
//!
//! Hooks have no title on most hosts, and a rebuilt cluster has lost its token. So a token is picked such that its
//! path starts with a mark of the cluster's folder, which helps a later cluster to find its predecessor's hook.

use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

use super::secret::Secret;

/// The name of both the Receiver and its Secret.
pub const WEBHOOK_NAME: &str = "bowline-webhook";
/// Finding a token takes 65,536 tries on average, which is a few milliseconds.
const MARK_BYTES: usize = 2;
const ENTRY: &str = "token";

#[derive(Debug, Clone)]
pub struct WebhookToken {
    pub value: SecretString,
    /// Where the Receiver listens. Nobody can guess it, so it is never printed.
    pub path: SecretString,
}

impl WebhookToken {
    pub fn generate(flux_folder: &str, namespace: &str) -> Self {
        let (random, mark) = (hex::encode(rand::random::<[u8; 32]>()), mark_of(flux_folder));
        // The random part fills one block of the hash, so each try costs only the rest.
        let (start, rest) = (Sha256::new_with_prefix(&random), format!("{WEBHOOK_NAME}{namespace}"));
        let is_marked = |number: &u64| {
            start.clone().chain_update(number.to_string()).chain_update(&rest).finalize().starts_with(&mark)
        };
        let number = (0..).find(is_marked).unwrap_or_default();
        Self::new(format!("{random}{number}").into(), namespace)
    }

    pub fn stored_in(secret: &Secret) -> Option<Self> {
        let value = secret.get(ENTRY).filter(|value| !value.expose_secret().is_empty())?;
        Some(Self::new(value, &secret.id().namespace))
    }

    fn new(value: SecretString, namespace: &str) -> Self {
        let digest = Sha256::digest(format!("{}{WEBHOOK_NAME}{namespace}", value.expose_secret()));
        Self { path: format!("/hook/{}", hex::encode(digest)).into(), value }
    }

    pub fn store_in(&self, secret: &mut Secret) {
        secret.set(ENTRY, self.value.expose_secret());
    }

    /// How the path of every token for this folder starts.
    pub fn start_of_paths(flux_folder: &str) -> String {
        format!("/hook/{}", hex::encode(mark_of(flux_folder)))
    }
}

fn mark_of(flux_folder: &str) -> Vec<u8> {
    Sha256::digest(flux_folder)[..MARK_BYTES].to_vec()
}
