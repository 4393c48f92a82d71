//! What the Secret's `known_hosts` must hold for Flux to accept the host.

use super::CredentialFacts;
use crate::credentials::secret::{CredentialKind, Secret};
use crate::credentials::{PublicKey, known_hosts};
use crate::flux::{Source, View};
use crate::state::HostKeys;
use crate::text::{Text, text};
use crate::values::RepositoryUrl;

impl CredentialFacts<'_> {
    /// Writes the host's keys into the Secret unless it has them, and returns those that it had before.
    pub(super) fn pin_host_keys(&self, wanted: &mut Secret, unchecked: &mut Vec<Text>) -> Vec<PublicKey> {
        let (observation, text) = (self.observation, wanted.get_public("known_hosts").unwrap_or_default());
        let known = known_hosts::keys_for(&text, &observation.link.url.endpoint);
        let is_outdated = match &observation.credential.host_keys {
            HostKeys::Scanned(offered) => known.is_empty() || known_hosts::contradicts(&known, offered),
            HostKeys::FromFile { listed, in_use } => {
                if known != *listed && in_use.is_empty() {
                    unchecked.push(
                        text!("{KnownHostsFile} has several keys of one type, of which Flux tries only the first, and \
                         the host did not show which one it uses"; KnownHostsFile),
                    );
                }
                known != *listed
            }
            HostKeys::Unreachable(error) => {
                unchecked.push(format!("the SSH host keys were not checked: {}", error.message).into());
                false
            }
            HostKeys::NotNeeded => false,
        };
        if is_outdated || observation.misreads_host_keys(wanted) {
            let mut keys = observation.credential.host_keys.offered().to_vec();
            keys.sort_by_key(|key| !observation.credential.host_keys.in_use().contains(key));
            wanted.set("known_hosts", &known_hosts::with_keys(&text, &observation.host_as_spelled(), &keys));
        }
        known
    }

    /// Flux asks a host for any type of key that `known_hosts` has, on other hosts' lines too, and then fails if it has
    /// no key of that type for this host. So after a move, the old host's lines of such types have to go.
    pub(super) fn known_hosts_without_old_host(&self, wanted: &Secret, warnings: &mut Vec<Text>) -> Option<String> {
        let link = &self.observation.link;
        let text = wanted.get_public("known_hosts").filter(|_| link.kind == CredentialKind::Key)?;
        let has_other_user = |old: &RepositoryUrl| {
            let mut urls = self.cluster.other_users_of(wanted).map(|source| Source::of(source).spec.url.parse());
            urls.any(|url: Result<RepositoryUrl, _>| url.is_ok_and(|url| url.is_ssh() && url.endpoint == old.endpoint))
        };
        let old = self.cluster.sync().url().filter(|old| old.is_ssh() && !has_other_user(old));
        let narrowed =
            old.and_then(|old| known_hosts::without_confusing_lines(&text, &link.url.endpoint, &old.endpoint));

        let confusing = known_hosts::types_of_other_hosts(narrowed.as_ref().unwrap_or(&text), &link.url.endpoint);
        let in_use = self.observation.credential.host_keys.in_use();
        let is_rsa_only = matches!(in_use, [only] if only.algorithm() == "ssh-rsa");
        let is_harmful = |key_type: &&String| is_rsa_only || in_use.iter().any(|key| key.algorithm() == *key_type);
        if let Some(key_type) = confusing.iter().find(is_harmful) {
            warnings.push(format!(
                "`known_hosts` has a key of type {key_type} only for another host, which can make Flux's fetches from {} \
                 fail; give the other host's sources a Secret of their own",
                link.url.endpoint
            ).into());
        }
        narrowed
    }
}
