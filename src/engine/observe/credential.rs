//! What a decision on the credential needs from the host: its SSH keys, the previous project, the branch's protection.

use std::sync::Arc;
use std::time::Duration;

use super::Repository;
use super::repository::offered_host_keys;
use crate::credentials::secret::{Annotation, CredentialKind};
use crate::credentials::{KeyPair, known_hosts};
use crate::engine::session::Session;
use crate::engine::target::Target;
use crate::error::{Error, ErrorKind, Result};
use crate::git::{Auth, Remote};
use crate::host::Host;
use crate::settings::is_on;
use crate::state::{Address, Credentials, HostKeys, Observation, RepositoryState, link};
use crate::values::ProjectPath;

/// How long an SSH connection may take when the run can do without its answer.
const OPTIONAL_SCAN_TIME: Duration = Duration::from_secs(8);

/// The host keys, and whether the cluster's key works although it is not listed as a deploy key.
pub async fn ssh_access(
    session: &Session,
    target: &Target,
    observation: &Observation,
    repository: &RepositoryState,
) -> Result<(HostKeys, bool)> {
    let host_keys = host_keys(session, observation).await?;
    let Some(key) = unlisted_key(observation, repository).filter(|_| !host_keys.offered().is_empty()) else {
        return Ok((host_keys, false));
    };
    let remote = Remote::new(&target.http, observation.link.url.clone(), Auth::Key(key), host_keys.offered().to_vec());
    let works = matches!(tokio::time::timeout(OPTIONAL_SCAN_TIME, remote.try_login()).await, Ok(Ok(())));
    Ok((host_keys, works))
}

/// The key that the cluster is to use, if the project does not list it and it may be a user's own.
fn unlisted_key(observation: &Observation, repository: &RepositoryState) -> Option<KeyPair> {
    let secret = observation.current_secret(observation.cluster.as_ref()?);
    // A key that Bowline registered, and that is no longer listed, has been revoked.
    let was_registered = secret.annotation(Annotation::KeyPermission).is_some() && repository.keys.is_ok();
    let key = observation.request.inputs.private_key.clone().or_else(|| secret.key().filter(|_| !was_registered))?;
    (repository.project.is_some() && repository.registered(&key.public()).is_none()).then_some(key)
}

async fn host_keys(session: &Session, observation: &Observation) -> Result<HostKeys> {
    let needs_keys = observation.link.kind == CredentialKind::Key && !observation.link.is_provisional;
    let Some(cluster) = observation.cluster.as_ref().filter(|_| needs_keys) else { return Ok(HostKeys::NotNeeded) };
    let endpoint = &observation.link.url.endpoint;
    let offered = offered_host_keys(session, &observation.request, endpoint);
    if observation.request.inputs.known_hosts.is_some() {
        let listed = offered.await?;
        let mut in_use = listed.clone();
        // The keys are sorted, so those of one type are neighbours.
        if listed.windows(2).any(|pair| pair[0].algorithm() == pair[1].algorithm()) {
            let scan = tokio::time::timeout(
                OPTIONAL_SCAN_TIME,
                session.scan(endpoint, &observation.request.options.credential),
            );
            let scanned = scan.await.ok().and_then(Result::ok).unwrap_or_default();
            in_use.retain(|key| scanned.contains(key));
        }
        return Ok(HostKeys::FromFile { listed, in_use });
    }
    let stored = cluster.secret(observation.secret_name()).get_public("known_hosts").unwrap_or_default();
    if known_hosts::keys_for(&stored, endpoint).is_empty() {
        return offered.await.map(HostKeys::Scanned);
    }
    // A CI runner often has HTTPS to the host but no SSH, which must not stop it from keeping a cluster current.
    match tokio::time::timeout(OPTIONAL_SCAN_TIME, offered).await {
        Ok(Ok(keys)) => Ok(HostKeys::Scanned(keys)),
        Ok(Err(error)) if error.kind == ErrorKind::Usage => Err(error),
        Ok(Err(error)) => Ok(HostKeys::Unreachable(error)),
        Err(_) => Ok(HostKeys::Unreachable(Error::new(format!("no answer over SSH from {endpoint}")))),
    }
}

/// The project on the same host that a moving cluster comes from, with its credentials and a client for it.
pub async fn previous_project(
    target: &Target,
    observation: &Observation,
    repository: &Repository,
) -> Result<Option<((ProjectPath, Credentials), Arc<dyn Host>)>> {
    let (Some(cluster), Address::Hosted { hostname, project, .. }) = (&observation.cluster, &repository.state.address)
    else {
        return Ok(None);
    };
    let secret = cluster.sync_secret();
    let noted = secret.annotation(Annotation::PreviousProject).and_then(|path| path.parse().ok());
    let previous = noted.or_else(|| match Address::recalled(&secret, cluster.sync().url()) {
        _ if observation.link.is_same_repository => None,
        Some(Address::Hosted { hostname: theirs, project, .. }) if theirs == *hostname => Some(project),
        Some(Address::Plain(url)) if url.endpoint.host == observation.link.url.endpoint.host => {
            url.project().parse().ok()
        }
        _ => None,
    });
    let Some(previous) = previous.filter(|previous: &ProjectPath| !previous.is_same(project)) else {
        return Ok(None);
    };
    let Some(host) = repository.access.connect(&target.http, Some(&previous)).await? else { return Ok(None) };
    let has_token = link::kind_in_use(cluster.sync(), Some(&secret)) == Some(CredentialKind::DeployToken)
        || secret.annotation(Annotation::Retiring).is_some();
    let (found, keys, tokens) = tokio::join!(host.project(), host.deploy_keys(), async {
        if has_token { host.deploy_tokens().await.ok() } else { None }
    });
    // After a rename the old path still leads here. A project that is out of reach must not hold up the move.
    let is_another = found.ok().flatten().is_some_and(|found| !found.path.is_same(project));
    let credentials =
        Credentials { hides_keys: keys.is_err(), keys: keys.unwrap_or_default(), tokens: tokens.unwrap_or_default() };
    Ok(is_another.then_some(((previous, credentials), host)))
}

pub async fn branch_blocks_key(observation: &Observation, repository: &Repository) -> Result<bool> {
    let secret = observation.cluster.as_ref().map(|cluster| cluster.secret(observation.secret_name()));
    let registered = secret.and_then(|secret| repository.state.registered(&secret.key()?.public()));
    let flag = observation.request.options.credential.read_write_key;
    let is_writable = is_on(flag) || (flag.is_none() && registered.is_some_and(|key| key.is_writable));
    match &repository.host {
        Some(host)
            if is_writable && observation.link.kind == CredentialKind::Key && repository.state.project.is_some() =>
        {
            // This only feeds a warning, so it must not fail the run.
            Ok(host.blocks_key_push(&repository.state.branch, registered.map(|key| key.id)).await.unwrap_or(false))
        }
        _ => Ok(false),
    }
}
