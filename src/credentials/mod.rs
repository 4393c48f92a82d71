//! Keys, host keys, signatures, and what goes into the cluster's Secret.

pub mod age;
mod github_app;
mod key_pair;
pub mod known_hosts;
mod old_pem;
#[cfg(feature = "pgp")]
mod openpgp;
mod public_key;
pub mod secret;
mod signer;
mod webhook;

pub use github_app::GitHubApp;
pub use key_pair::{KeyPair, KeySpec};
pub use public_key::PublicKey;
pub use signer::Signer;

pub use webhook::{WEBHOOK_NAME, WebhookToken};
