//! What a decision on the credential needs: the host's SSH keys, earlier projects, and who else uses the credential.

use std::time::Duration;

use futures::future::try_join_all;

use super::repository::offered_host_keys;
use super::{Observer, Repository};
use crate::cluster::changed_meanwhile;
use crate::credentials::known_hosts;
use crate::credentials::secret::{Annotation, CredentialKind};
use crate::engine::session::Session;
use crate::error::{Error, ErrorKind, Result};
use crate::git::Auth;
use crate::manifests::ClusterRequest;
use crate::settings::{Command, Only, chosen, is_on};
use crate::state::{
    ClusterState, CredentialState, DeployKey, DeployToken, HostKeys, OtherProject, Placement, Reading, SourceLogin,
    link,
};
use crate::values::{ProjectPath, Provider, RepositoryUrl};

/// How long an SSH connection may take when the run can do without its answer.
const OPTIONAL_SCAN_TIME: Duration = Duration::from_secs(8);

/// A scan takes several round trips, so it starts as soon as its address is likely.
pub fn start_scan(session: &Session, command: Command, request: &ClusterRequest, state: Option<&ClusterState>) {
    let options = &request.options;
    let wants_key = command != Command::Uninstall
        && options.run.only != Some(Only::Git)
        && link::kind_asked_for(request).is_none_or(|kind| kind == CredentialKind::Key);
    let synced = state.and_then(|state| state.sync().url()).filter(RepositoryUrl::is_ssh);
    let endpoint = chosen(&options.repository.ssh_hostname).or(synced.as_ref().map(|url| &url.endpoint));
    if let (true, None, Some(endpoint)) = (wants_key, &request.inputs.known_hosts, endpoint) {
        drop(session.scan(endpoint, &options.credential));
    }
}

impl Observer<'_> {
    pub(super) async fn credential(&self, repository: &Repository, placement: &Placement) -> Result<CredentialState> {
        let other_projects = placement.other_projects().into_iter().map(|path| self.other_project(repository, path));
        let ((host_keys, unlisted_key_works), other_projects, other_logins, branch_blocks_key, ()) = tokio::try_join!(
            self.ssh_access(repository, placement),
            try_join_all(other_projects),
            self.other_logins(placement),
            async { Ok(branch_blocks_key(repository, placement).await) },
            self.check_lists_are_current(repository, placement),
        )?;
        let other_projects = other_projects.into_iter().flatten().collect();
        Ok(CredentialState { host_keys, unlisted_key_works, other_projects, other_logins, branch_blocks_key })
    }

    /// The host's lists are read once for a whole fleet, so a rotation may have run since. Its new credential would then
    /// look like a revoked one, and be replaced and left behind.
    async fn check_lists_are_current(&self, repository: &Repository, placement: &Placement) -> Result<()> {
        let (Some(host), Some(cluster), Some(_)) = (&repository.host, &placement.cluster, &repository.state.project)
        else {
            return Ok(());
        };
        if self.command == Command::Status || !placement.link.is_same_repository {
            return Ok(());
        }
        let (secret, listed) = (placement.current_secret(cluster), &placement.repository);
        let kind = secret.annotation(Annotation::Credential);
        let was_registered = secret.annotation(Annotation::KeyPermission).is_some();
        let is_newer = match (secret.key().map(|key| key.public()), secret.get_public("username")) {
            (_, Some(name)) if kind == Some(CredentialKind::DeployToken.name()) => {
                let has = |tokens: &[DeployToken]| tokens.iter().any(|token| token.username == name);
                listed.tokens.as_deref().is_ok_and(|tokens| !has(tokens)) && has(&host.deploy_tokens().await?)
            }
            (Some(key), _) if was_registered => {
                let has = |keys: &[DeployKey]| keys.iter().any(|listed| listed.key == key);
                listed.keys.as_deref().is_ok_and(|keys| !has(keys)) && has(&host.deploy_keys().await?)
            }
            _ => false,
        };
        if is_newer { Err(changed_meanwhile(&secret.id())) } else { Ok(()) }
    }

    /// The host keys, and whether the cluster's key works although it is not listed as a deploy key.
    async fn ssh_access(&self, repository: &Repository, placement: &Placement) -> Result<(HostKeys, bool)> {
        if self.command == Command::Uninstall {
            return Ok((HostKeys::NotNeeded, false));
        }
        let host_keys = host_keys(self.session, placement).await?;
        let (Some(key), offered @ [_, ..]) = (placement.unlisted_key(), host_keys.offered()) else {
            return Ok((host_keys, false));
        };
        let git =
            self.session.servers.git(&repository.http, placement.link.url.clone(), Auth::Key(key), offered.into());
        let works = matches!(tokio::time::timeout(OPTIONAL_SCAN_TIME, git.try_login()).await, Ok(Ok(())));
        Ok((host_keys, works))
    }

    /// Returns `None` if the project is gone, or if its path now leads to the current one, as after a rename.
    async fn other_project(&self, repository: &Repository, path: ProjectPath) -> Result<Option<OtherProject>> {
        let Some(host) = self.session.servers.host(&repository.access, &repository.http, Some(&path)).await? else {
            return Ok(None);
        };
        let has_tokens = repository.state.address.provider() == Provider::Gitlab;
        let tokens = async { if has_tokens { host.deploy_tokens().await } else { Ok(Vec::new()) } };
        let (found, keys, tokens) = tokio::join!(host.project(), host.deploy_keys(), tokens);
        let current = repository.state.project.as_ref().map(|project| &project.path);
        Ok(match found {
            Ok(None) => None,
            Ok(Some(found)) if current.is_some_and(|current| found.path.is_same(current)) => None,
            Ok(Some(_)) => Some(OtherProject { path, keys, tokens }),
            Err(error) => Some(OtherProject { path, keys: Err(error.clone()), tokens: Err(error) }),
        })
    }

    /// Reading every source's Secret is slow, so it is left out when no credential can be revoked.
    async fn other_logins(&self, placement: &Placement) -> Result<Reading<Vec<SourceLogin>>> {
        let may_revoke =
            matches!(self.command, Command::RotateKey | Command::Uninstall) || !placement.keeps_its_only_credential();
        match self.client.zip(placement.cluster.as_ref()) {
            Some((client, state)) if may_revoke => {
                self.read(client, client.other_logins(state)).await.map(Reading::Known)
            }
            _ => Ok(Reading::NotNeeded),
        }
    }
}

async fn host_keys(session: &Session, placement: &Placement) -> Result<HostKeys> {
    let needs_keys = placement.link.kind == CredentialKind::Key && !placement.link.is_provisional;
    let (true, Some(cluster)) = (needs_keys, &placement.cluster) else { return Ok(HostKeys::NotNeeded) };
    let (request, endpoint) = (&placement.request, &placement.link.url.endpoint);
    let offered = offered_host_keys(session, request, endpoint);
    if request.inputs.known_hosts.is_some() {
        let listed = offered.await?;
        let mut in_use = listed.clone();
        // The keys are sorted, so those of one type are neighbours.
        if listed.windows(2).any(|pair| pair[0].algorithm() == pair[1].algorithm()) {
            let scan = tokio::time::timeout(OPTIONAL_SCAN_TIME, session.scan(endpoint, &request.options.credential));
            let scanned = scan.await.ok().and_then(Result::ok).unwrap_or_default();
            in_use.retain(|key| scanned.contains(key));
        }
        return Ok(HostKeys::FromFile { listed, in_use });
    }
    let stored = cluster.secret(placement.secret_name()).get_public("known_hosts").unwrap_or_default();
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

/// This only feeds a warning, so it must not fail the run.
async fn branch_blocks_key(repository: &Repository, placement: &Placement) -> bool {
    let secret = placement.cluster.as_ref().map(|cluster| cluster.secret(placement.secret_name()));
    let registered = secret.and_then(|secret| repository.state.registered(&secret.key()?.public()));
    let flag = placement.request.options.credential.read_write_key;
    let is_writable = is_on(flag) || (flag.is_none() && registered.is_some_and(|key| key.is_writable));
    match &repository.host {
        Some(host)
            if is_writable && placement.link.kind == CredentialKind::Key && repository.state.project.is_some() =>
        {
            host.blocks_key_push(&repository.state.branch, registered.map(|key| key.id)).await.unwrap_or(false)
        }
        _ => false,
    }
}
