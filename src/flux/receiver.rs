//! A Receiver, which takes a Git host's webhook.

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use super::{Conditions, View};

/// It has no `Debug`, since whoever knows the path can call the webhook.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Receiver {
    pub status: ReceiverStatus,
}

impl View for Receiver {}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ReceiverStatus {
    pub conditions: Conditions,
    webhook_path: String,
}

impl Receiver {
    pub fn is_receiving_at(&self, path: &SecretString) -> bool {
        self.status.conditions.with_status("Ready", "True").is_some()
            && self.status.webhook_path == path.expose_secret()
    }
}
