//! What a decision on the credential needs from the host: its SSH keys, the earlier project, the branch's rule.

use std::sync::Arc;
use std::time::Duration;

use super::repository::offered_host_keys;
use super::{Credentials, Repository, Situation};
use crate::credentials::secret::{CredentialKind, Note, Secret};
use crate::credentials::{PublicKey, known_hosts};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::plan::{Address, Session, link};
use crate::settings::is_on;
use crate::values::{Endpoint, ProjectPath};

const SCAN_PATIENCE: Duration = Duration::from_secs(8);

#[derive(Debug, Clone, Default)]
pub enum HostKeys {
    #[default]
    NotNeeded,
    Scanned(Vec<PublicKey>),
    FromFile {
        listed: Vec<PublicKey>,
        /// Those that the host uses today. It is asked only if the file has several keys of one type.
        in_use: Vec<PublicKey>,
    },
    /// The cluster has keys that work for it, but this machine cannot check them.
    Unreachable(Error),
}

impl HostKeys {
    pub fn offered(&self) -> &[PublicKey] {
        match self {
            Self::Scanned(keys) | Self::FromFile { listed: keys, .. } => keys,
            Self::NotNeeded | Self::Unreachable(_) => &[],
        }
    }

    /// The keys that the host is known to use today.
    pub fn in_use(&self) -> &[PublicKey] {
        match self {
            Self::FromFile { in_use, .. } => in_use,
            _ => self.offered(),
        }
    }
}

impl Situation {
    /// The SSH host with the capitals that the source's URL has, which is how Flux looks it up.
    pub fn host_as_spelled(&self) -> Endpoint {
        let endpoint = &self.link.url.endpoint;
        let built = self.desired.build.sync(&self.folder.namespace).source;
        let source = built.as_ref().or(self.cluster.as_ref().and_then(|cluster| cluster.sync().source.as_ref()));
        let url = source.and_then(|source| url::Url::parse(source.text("/spec/url")).ok());
        let host = url.as_ref().and_then(url::Url::host_str).filter(|host| host.eq_ignore_ascii_case(&endpoint.host));
        Endpoint { host: host.unwrap_or(&endpoint.host).to_owned(), port: endpoint.port }
    }

    /// Whether the Secret lists the host's current keys in a way that Flux does not understand.
    pub fn misreads_host_keys(&self, secret: &Secret) -> bool {
        let text = secret.get_public("known_hosts").unwrap_or_default();
        known_hosts::is_misread_by_flux(&text, &self.host_as_spelled(), self.host_keys.in_use())
    }

    pub(super) async fn observe_host_keys(&self, session: &Session<'_>) -> Result<HostKeys> {
        let needs_keys = self.link.kind == CredentialKind::Key && !self.link.is_provisional;
        let Some(cluster) = self.cluster.as_ref().filter(|_| needs_keys) else { return Ok(HostKeys::NotNeeded) };
        let endpoint = &self.link.url.endpoint;
        let offered = offered_host_keys(session, &self.request, endpoint);
        if self.request.inputs.known_hosts.is_some() {
            let listed = offered.await?;
            let mut in_use = listed.clone();
            // The keys are sorted, so those of one type are neighbours.
            if listed.windows(2).any(|pair| pair[0].algorithm() == pair[1].algorithm()) {
                let scan =
                    tokio::time::timeout(SCAN_PATIENCE, session.scan(endpoint, &self.request.options.credential));
                let scanned = scan.await.ok().and_then(Result::ok).unwrap_or_default();
                in_use.retain(|key| scanned.contains(key));
            }
            return Ok(HostKeys::FromFile { listed, in_use });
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
