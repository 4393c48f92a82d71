//! A cluster's webhook: its token, and which of the project's hooks are its own.

use secrecy::ExposeSecret;

use super::{ClusterState, Hook};
use crate::credentials::secret::Secret;
use crate::credentials::{WEBHOOK_NAME, WebhookToken};
use crate::manifests::FluxFolder;
use crate::settings::WebhookUrl;

pub struct WebhookState<'a> {
    pub secret: Secret,
    pub token: Option<WebhookToken>,
    /// The hooks that lead to this cluster's Receiver, or to that of an earlier cluster with the same folder.
    pub own_hooks: Vec<&'a Hook>,
}

impl<'a> WebhookState<'a> {
    /// `addresses` are the values that `--webhook-url` has and had.
    pub fn new(hooks: &'a [Hook], cluster: &ClusterState, folder: &FluxFolder, addresses: &[WebhookUrl]) -> Self {
        let secret = cluster.secret(WEBHOOK_NAME);
        let (token, start) = (WebhookToken::stored_in(&secret), WebhookToken::start_of_paths(&folder.path()));
        let is_own = |hook: &&Hook| {
            let url = hook.url.expose_secret();
            token.as_ref().is_some_and(|token| url.contains(token.path.expose_secret()))
                || addresses.iter().any(|address| url.starts_with(&address.with_path(&start)))
        };
        Self { own_hooks: hooks.iter().filter(is_own).collect(), secret, token }
    }

    /// The hook that is exactly as it should be.
    pub fn working_hook(&self, address: &WebhookUrl) -> Option<&'a Hook> {
        let url = address.with_path(self.token.as_ref()?.path.expose_secret());
        self.own_hooks.iter().copied().find(|hook| hook.is_intact && hook.url.expose_secret() == url)
    }
}
