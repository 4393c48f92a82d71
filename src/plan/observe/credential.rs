//! What a decision on the credential needs from the host: its SSH keys, the earlier project, the branch's rule.

use std::sync::Arc;
use std::time::Duration;

use super::repository::offered_host_keys;
use super::{Credentials, Repository, Situation};
use crate::credentials::secret::{CredentialKind, Note};
use crate::credentials::{PublicKey, known_hosts};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::plan::{Address, Session, link};
use crate::settings::is_on;
use crate::values::ProjectPath;

const SCAN_PATIENCE: Duration = Duration::from_secs(8);

#[derive(Debug, Clone, Default)]
pub enum HostKeys {
    #[default]
    NotNeeded,
    Scanned(Vec<PublicKey>),
    FromFile(Vec<PublicKey>),
    /// The cluster has keys that work for it, but this machine cannot check them.
    Unreachable(Error),
}

impl HostKeys {
    pub fn offered(&self) -> &[PublicKey] {
        match self {
            Self::Scanned(keys) | Self::FromFile(keys) => keys,
            Self::NotNeeded | Self::Unreachable(_) => &[],
        }
    }
}

impl Situation {
    pub(super) async fn observe_host_keys(&self, session: &Session<'_>) -> Result<HostKeys> {
        let needs_keys = self.link.kind == CredentialKind::Key && !self.link.is_provisional;
        let Some(cluster) = self.cluster.as_ref().filter(|_| needs_keys) else { return Ok(HostKeys::NotNeeded) };
        let endpoint = &self.link.url.endpoint;
        let offered = offered_host_keys(session, &self.request, endpoint);
        if self.request.inputs.known_hosts.is_some() {
            return offered.await.map(HostKeys::FromFile);
        }
        let stored = cluster.secret(self.secret_name()).get_public("known_hosts").unwrap_or_default();
        if known_hosts::keys_for(&stored, endpoint).is_empty() {
            return offered.await.map(HostKeys::Scanned);
        }
        // A CI runner often has HTTPS to the host but no SSH, which must not stop it from keeping a cluster current.
        match tokio::time::timeout(SCAN_PATIENCE, offered).await {
            Ok(Ok(keys)) => Ok(HostKeys::Scanned(keys)),
            Ok(Err(error)) if error.is_usage => Err(error),
            Ok(Err(error)) => Ok(HostKeys::Unreachable(error)),
            Err(_) => Ok(HostKeys::Unreachable(Error::new(format!("no answer over SSH from {endpoint}")))),
        }
    }

    pub(super) async fn observe_previous(
        &self,
        session: &Session<'_>,
        repository: &Repository,
    ) -> Result<Option<((ProjectPath, Credentials), Arc<dyn Host>)>> {
        let (Some(cluster), Address::Hosted { hostname, project, .. }) = (&self.cluster, &repository.state.address)
        else {
            return Ok(None);
        };
        let secret = cluster.sync_secret();
        let noted = secret.note(Note::PreviousProject).and_then(|path| path.parse().ok());
        let previous = noted.or_else(|| match Address::recalled(&secret, cluster.sync().url()) {
            _ if self.link.is_same_repository => None,
            Some(Address::Hosted { hostname: theirs, project, .. }) if theirs == *hostname => Some(project),
            Some(Address::Plain(url)) if url.endpoint.host == self.link.url.endpoint.host => url.project().parse().ok(),
            _ => None,
        });
        let Some(previous) = previous.filter(|previous: &ProjectPath| !previous.is_same(project)) else {
            return Ok(None);
        };
        let Some(host) = repository.access.connect(&session.http, Some(&previous)).await? else { return Ok(None) };
        let has_token = link::kind_in_use(cluster.sync(), Some(&secret)) == Some(CredentialKind::DeployToken)
            || secret.note(Note::Retiring).is_some();
        let (found, keys, tokens) = tokio::join!(host.project(), host.deploy_keys(), async {
            if has_token { host.deploy_tokens().await.ok() } else { None }
        });
        // After a rename the old path still leads here. A project that is out of reach must not hold up the move.
        let is_another = found.ok().flatten().is_some_and(|found| !found.path.is_same(project));
        let credentials = Credentials { keys: keys.unwrap_or_default(), tokens: tokens.unwrap_or_default() };
        Ok(is_another.then_some(((previous, credentials), host)))
    }

    pub(super) async fn observe_protection(&self, repository: &Repository) -> Result<bool> {
        let secret = self.cluster.as_ref().map(|cluster| cluster.secret(self.secret_name()));
        let registered = secret.and_then(|secret| repository.state.registered(&secret.key()?.public()));
        let flag = self.request.options.credential.read_write_key;
        let is_writable = is_on(flag) || (flag.is_none() && registered.is_some_and(|key| key.is_writable));
        match &repository.host {
            Some(host)
                if is_writable && self.link.kind == CredentialKind::Key && repository.state.project.is_some() =>
            {
                // This only feeds a warning, so it must not fail the run.
                Ok(host.blocks_key_push(&repository.state.branch, registered.map(|key| key.id)).await.unwrap_or(false))
            }
            _ => Ok(false),
        }
    }
}
