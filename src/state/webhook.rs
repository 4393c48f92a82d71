//! A cluster's webhook: its token, and which of the project's hooks are its own.

use secrecy::ExposeSecret;

use super::{ClusterState, Hook, KeyOwner, Observation};
use crate::credentials::secret::Secret;
use crate::credentials::{WEBHOOK_NAME, WebhookToken};
use crate::flux::{Receiver, View};
use crate::manifests::receiver;
use crate::settings::WebhookUrl;

pub struct WebhookState<'a> {
    pub secret: Secret,
    pub token: Option<WebhookToken>,
    /// The hooks that lead to this cluster's Receiver, or else the one that an earlier cluster in its folder left.
    pub own_hooks: Vec<&'a Hook>,
    /// Hooks that an earlier cluster may have left, but that may as well be someone else's.
    pub doubtful_hooks: Vec<&'a Hook>,
}

impl Observation {
    /// `cluster` is `None` for one that is gone, of which only the folder is known.
    pub fn webhook<'a>(&self, cluster: impl Into<Option<&'a ClusterState>>) -> WebhookState<'_> {
        let (cluster, namespace) = (cluster.into(), &self.folder.namespace);
        let secret = cluster.map_or_else(|| Secret::absent(namespace, WEBHOOK_NAME), |it| it.secret(WEBHOOK_NAME));
        let token = WebhookToken::stored_in(&secret);
        // The Receiver shows its path for a while after its token was deleted or replaced.
        let receiver = self.impact.live(&receiver::reference(namespace)).map(Receiver::of);
        let leads_here = |hook: &&Hook| {
            let url = hook.url.expose_secret();
            let path = url.rfind("/hook/").map(|start| url[start..].into());
            token.as_ref().is_some_and(|token| url.contains(token.path.expose_secret()))
                || receiver.as_ref().zip(path).is_some_and(|(receiver, path)| receiver.is_receiving_at(&path))
        };
        let (mut own_hooks, others): (Vec<&Hook>, Vec<&Hook>) = self.listed_hooks().iter().partition(leads_here);

        let (addresses, start) = (self.webhook_addresses(), WebhookToken::start_of_paths(&self.folder.path()));
        let is_marked_at =
            |hook: &Hook, address: &WebhookUrl| hook.url.expose_secret().starts_with(&address.with_path(&start));
        let mut doubtful_hooks = others;
        doubtful_hooks.retain(|hook| addresses.iter().any(|address| is_marked_at(hook, address)));
        // The mark is short, and another Receiver's path may have it by chance. So it only picks out a hook that is known
        // to have been made: Git has its address, an earlier cluster ran this folder, and no other hook can be the one.
        if let ([only], None, []) = (&doubtful_hooks[..], &token, &own_hooks[..])
            && self.in_git.record.webhook_url().is_some_and(|address| is_marked_at(only, &address))
            && self.had_another_cluster(cluster)
            && !self.joins_a_living_cluster(cluster)
        {
            own_hooks.append(&mut doubtful_hooks);
        }
        WebhookState { secret, token, own_hooks, doubtful_hooks }
    }

    fn joins_a_living_cluster(&self, cluster: Option<&ClusterState>) -> bool {
        cluster.is_some()
            && !self.request.declares_replacement()
            && self.neighbours().iter().any(|other| other.is_known_alive)
    }

    /// Whether the project has a credential that Bowline made for another cluster in this folder.
    fn had_another_cluster(&self, cluster: Option<&ClusterState>) -> bool {
        let owner = KeyOwner::new(&self.folder, cluster.map_or("", |cluster| &cluster.uid));
        let keys = self.repository.listed_keys().iter().map(|key| &key.title);
        let mut titles = keys.chain(self.repository.listed_tokens().iter().map(|token| &token.name));
        titles.any(|title| owner.is_on_this_path(title) && owner.is_another_clusters(title))
    }
}

impl<'a> WebhookState<'a> {
    /// The hook that is exactly as it should be.
    pub fn working_hook(&self, address: &WebhookUrl) -> Option<&'a Hook> {
        let url = address.with_path(self.token.as_ref()?.path.expose_secret());
        self.own_hooks.iter().copied().find(|hook| hook.is_intact && hook.url.expose_secret() == url)
    }
}
