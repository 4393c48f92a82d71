//! A repository on a server: listing its branches and fetching one tip.

use std::collections::BTreeMap;
use std::sync::Arc;

use git2::{AutotagOption, FetchOptions};

use super::over_http::OverHttp;
use super::over_ssh::OverSsh;
use super::refs::advertise;
use super::snapshot::Store;
use super::transport::{Service, Transport};
use super::{Auth, Refs, Snapshot, bridge};
use crate::credentials::PublicKey;
use crate::error::{Error, Result};
use crate::net::{Deadline, Failure, Http, Kind, Retry};
use crate::values::{CommitId, RepositoryUrl};

/// Clones share their connection.
#[derive(Clone)]
pub struct Remote {
    pub(super) url: RepositoryUrl,
    pub(super) transport: Arc<dyn Transport>,
    pub(super) deadline: Deadline,
}

#[derive(Debug, Clone)]
pub enum Listing {
    Found(Refs),
    /// There is no such repository, or it is hidden from this login.
    Missing(Error),
    /// The login was refused.
    Denied(Error),
}

impl Remote {
    /// Sends nothing yet. Over SSH only `host_keys` are accepted.
    pub fn new(http: &Http, url: RepositoryUrl, auth: Auth, host_keys: Vec<PublicKey>) -> Self {
        let transport: Arc<dyn Transport> = if url.is_ssh() {
            Arc::new(OverSsh::new(&url, auth, host_keys))
        } else {
            Arc::new(OverHttp::new(http, &url, auth))
        };
        Self { url, transport, deadline: http.deadline().clone() }
    }

    /// Asks the server for its branches.
    pub async fn refs(&self) -> Result<Listing> {
        match self.list().await {
            Ok(refs) => Ok(Listing::Found(refs)),
            Err(Failure { kind: Kind::Missing, error }) => {
                Ok(Listing::Missing(error.hint("check that the repository exists and that this login may see it")))
            }
            Err(Failure { kind: Kind::Denied, error }) => Ok(Listing::Denied(error)),
            Err(failure) => Err(failure.error),
        }
    }

    /// Tries the login just once, since a server may count each failure against this address.
    pub async fn try_login(&self) -> Result<(), Failure> {
        self.retry("listing the branches of").attempt(self.advertised(Service::Fetch)).await.map(drop)
    }

    /// Fetches a branch's tip without its history. If the branch has moved since `refs`, that may be the new tip.
    pub async fn fetch(&self, refs: &Refs, branch: &str) -> Result<Snapshot> {
        let mut retry = self.retry(&format!("fetching `{branch}` from"));
        let (mut tip, mut capabilities) = (refs.heads.get(branch).copied(), refs.capabilities.clone());
        while let Some(commit) = tip {
            let failure = match retry.attempt(self.fetch_commit(branch, commit, &capabilities)).await {
                Ok(snapshot) => return Ok(snapshot),
                Err(failure) => failure,
            };
            if failure.kind.is_transient() {
                retry.pause(failure.clone()).await?;
            }
            // A server may refuse a commit that is no longer a tip, and each has its own way of saying so.
            let Ok(refs) = self.list().await else { return Err(failure.error) };
            (tip, capabilities) = (refs.heads.get(branch).copied(), refs.capabilities);
            if tip == Some(commit) && !failure.kind.is_transient() {
                return Err(failure.error);
            }
        }
        Ok(Snapshot::empty())
    }

    pub(super) async fn list(&self) -> Result<Refs, Failure> {
        self.retry("listing the branches of").run(|| self.advertised(Service::Fetch)).await
    }

    pub(super) async fn advertised(&self, service: Service) -> Result<Refs, Failure> {
        Refs::parse(&self.transport.advertisement(service).await?)
    }

    /// `step` is followed by the repository's address.
    pub(super) fn retry(&self, step: &str) -> Retry<'_> {
        Retry::new(&self.deadline, format!("{step} {}", self.url))
    }

    async fn fetch_commit(&self, branch: &str, commit: CommitId, capabilities: &str) -> Result<Snapshot, Failure> {
        let store = Store::new()?;
        // The real name is left out so that libgit2 need not spell it as a file.
        let advertisement = advertise(Service::Fetch, &BTreeMap::from([("tip", commit)]), capabilities);
        let target = store.clone();
        let download = move |repository: &git2::Repository| {
            let mut options = FetchOptions::new();
            options.depth(1).download_tags(AutotagOption::None);
            repository.remote_anonymous(bridge::URL)?.download(&["refs/heads/tip"], Some(&mut options))
        };
        bridge::run(&*self.transport, Service::Fetch, advertisement, move || target.with(download)).await?;
        Ok(Snapshot::new(store, branch, commit))
    }
}
