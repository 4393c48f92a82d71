//! A repository at the tip of one branch, with the clients that read it and that can write to it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use tokio::sync::OnceCell;

use crate::credentials::{PublicKey, known_hosts};
use crate::credentials::{WEBHOOK_NAME, WebhookToken};
use crate::engine::session::{Session, locked};
use crate::engine::setup::Access;
use crate::error::{Context, Error, Result};
use crate::git::{GitServer, Listing, Refs, Snapshot};
use crate::host::Host;
use crate::manifests::ClusterRequest;
use crate::net::{Deadline, Http};
use crate::state::ClusterState;
use crate::state::{Hook, RepositoryState};
use crate::text::text;
use crate::values::{Endpoint, FluxVersion};
use secrecy::ExposeSecret;

const FIRST_BRANCH: &str = "main";

#[derive(Clone)]
pub struct Repository {
    pub state: Arc<RepositoryState>,
    pub refs: Arc<Refs>,
    pub files: Snapshot,
    pub access: Arc<Access>,
    pub host: Option<Arc<dyn Host>>,
    pub git: Arc<dyn GitServer>,
    pub http: Http,
    pub(super) fetched: Arc<Fetched>,
    pub(super) hooks: Arc<OnceCell<Result<Vec<Hook>>>>,
    pub(super) version_of_fleet: Arc<OnceLock<Option<FluxVersion>>>,
}

/// The newest commit of each branch that a run has fetched or pushed, so that no wave downloads it again.
#[derive(Default)]
pub struct Fetched(Mutex<BTreeMap<String, Snapshot>>);

impl Fetched {
    pub(super) async fn tip(&self, git: &dyn GitServer, refs: &Refs, branch: &str) -> Result<Snapshot> {
        let known = locked(&self.0).get(branch).cloned();
        if let Some(known) = known.filter(|known| known.commit() == refs.heads.get(branch).copied()) {
            return Ok(known);
        }
        git.fetch(refs, branch).await.inspect(|files| self.keep(branch, files))
    }

    fn keep(&self, branch: &str, files: &Snapshot) {
        locked(&self.0).insert(branch.to_owned(), files.clone());
    }
}

impl Repository {
    /// The same repository, with clients that give up at this deadline.
    pub fn until(&self, deadline: Deadline) -> Self {
        Self {
            host: self.host.as_ref().map(|host| host.until(deadline.clone())),
            git: self.git.until(deadline.clone()),
            http: self.http.until(deadline),
            ..self.clone()
        }
    }

    /// The branch for a cluster that neither names one nor syncs one.
    pub fn default_branch(&self) -> String {
        default_branch(&self.refs, &self.state)
    }

    /// The files at the tip of any of the repository's branches.
    pub async fn files_of(&self, branch: &str) -> Result<Snapshot> {
        self.fetched.tip(&*self.git, &self.refs, branch).await
    }

    /// The project's webhooks, listed once for all of its clusters.
    pub async fn hooks(&self) -> Result<Vec<Hook>> {
        let (Some(host), None) = (&self.host, &self.state.owner) else { return Ok(Vec::new()) };
        let hooks = self.hooks.get_or_init(|| host.hooks()).await.clone();
        hooks.hint(text!("{WebhookUrl} needs a login that may manage the project's webhooks"; WebhookUrl))
    }

    /// The same, and how the latest delivery went for the hook of this cluster, which most hosts tell only on request.
    pub async fn hooks_with_deliveries(&self, cluster: Option<&ClusterState>) -> Result<Vec<Hook>> {
        let mut hooks = self.hooks().await?;
        let token = cluster.and_then(|cluster| WebhookToken::stored_in(&cluster.secret(WEBHOOK_NAME)));
        let Some((host, token)) = self.host.as_ref().zip(token) else { return Ok(hooks) };
        // A hook that is switched off is a problem whatever its deliveries say, and even if they cannot be read.
        let is_own = |hook: &Hook| hook.url.expose_secret().ends_with(token.path.expose_secret());
        for hook in hooks.iter_mut().filter(|hook| hook.is_intact && is_own(hook)) {
            hook.failure = host.delivery_failure(hook).await?;
        }
        Ok(hooks)
    }

    /// The repository as it is now, after someone else's push.
    pub async fn fetched_again(&self) -> Result<Self> {
        let (refs, branch) = (self.list().await?, &self.state.branch);
        let files = match refs.base_of(Some(branch)) {
            Some(base) => self.fetched.tip(&*self.git, &refs, base).await?,
            None => Snapshot::empty(),
        };
        let tip = if refs.heads.contains_key(branch) { files.commit() } else { None };
        let state = RepositoryState { tip, ..RepositoryState::clone(&self.state) };
        Ok(Self { state: state.into(), refs: refs.into(), files, ..self.clone() })
    }

    /// The repository with this run's commit at the tip of its branch.
    pub fn after_push(&self, files: Snapshot) -> Self {
        self.fetched.keep(&self.state.branch, &files);
        let state = RepositoryState { tip: files.commit(), ..RepositoryState::clone(&self.state) };
        Self { state: state.into(), files, ..self.clone() }
    }

    pub async fn list(&self) -> Result<Refs> {
        match self.git.refs().await? {
            Listing::Found(refs) => Ok(refs),
            Listing::Missing(error) | Listing::Denied(error) => Err(error),
        }
    }
}

pub(super) fn default_branch(refs: &Refs, state: &RepositoryState) -> String {
    let of_project = state.project.as_ref().and_then(|project| project.default_branch.clone());
    refs.default_branch.clone().or(of_project).unwrap_or(FIRST_BRANCH.to_owned())
}

/// The host keys to trust: those of `--known-hosts-file`, else those that the server offers.
pub async fn offered_host_keys(
    session: &Session,
    request: &ClusterRequest,
    endpoint: &Endpoint,
) -> Result<Vec<PublicKey>> {
    let Some(text) = &request.inputs.known_hosts else {
        return session.scan(endpoint, &request.options.credential).await;
    };
    let keys = known_hosts::keys_for(text, endpoint);
    if keys.is_empty() {
        let scan = format!("ssh-keyscan -p {} {}", endpoint.ssh_port(), endpoint.bare_host());
        return Err(Error::new(text!("{KnownHostsFile} has no key for {endpoint}"; KnownHostsFile))
            .hint(format!("add the output of `{scan}`")));
    }
    Ok(keys)
}
