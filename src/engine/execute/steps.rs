//! Carries out the steps of one cluster's stages.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use secrecy::ExposeSecret;
use tokio::sync::OnceCell;

use super::journal::{Journal, NewCredential};
use super::{Commit, Surroundings, proof, waiting};
use crate::cluster::{Cluster, Written};
use crate::credentials::secret::Secret;
use crate::credentials::{KeyPair, PublicKey};
use crate::engine::Event;
use crate::engine::observe::Repository;
use crate::engine::planned::PlannedCluster;
use crate::engine::session::Session;
use crate::error::Result;
use crate::git::Auth;
use crate::host::Host;
use crate::net::Deadline;
use crate::object::Object;
use crate::plan::{Confirmation, Stage, Stages, Step, WhichProject};
use crate::state::readiness;
use crate::values::{CommitId, RepositoryUrl};

/// More than any stage of Flux's own objects has, so that only a large overlay has to queue.
const STEPS_AT_ONCE: usize = 100;

/// One turn of one cluster. The connection to the cluster is opened when a step needs it, and closes with the turn.
pub struct Executor<'a> {
    pub session: &'a Session,
    pub cluster: &'a PlannedCluster,
    pub journal: &'a Journal,
    pub deadline: Deadline,
    /// The name that the stages are shown under.
    pub name: Option<&'a str>,
    /// After the push, this holds the run's commit.
    pub repository: Option<Repository>,
    /// The tip before this run's commit, which a lagging mirror may still serve.
    pub outdated: Option<CommitId>,
    /// This run's commit, once it has landed.
    pub pushed: Option<CommitId>,
    pub connection: OnceCell<Arc<Cluster>>,
}

impl<'a> Surroundings<'a> {
    pub(super) fn executor(
        &self,
        cluster: &'a PlannedCluster,
        journal: &'a Journal,
        deadline: Deadline,
    ) -> Executor<'a> {
        Executor {
            session: self.session,
            cluster,
            journal,
            name: cluster.plan.name.as_deref(),
            repository: self.repository.as_ref().map(|repository| repository.until(deadline.clone())),
            outdated: if let Commit::Landed { replaced, .. } = self.commit { replaced } else { None },
            pushed: if let Commit::Landed { id, .. } = self.commit { Some(id) } else { None },
            connection: OnceCell::new(),
            deadline,
        }
    }
}

impl Executor<'_> {
    pub async fn run(&self, stages: &Stages) -> Result<()> {
        for stage in &stages.0 {
            self.journal.entries().is_waiting = stage.is_waiting();
            self.session.dialogue.step(self.name, Event::Started(stage.title), self.stage(stage)).await?;
        }
        Ok(())
    }

    async fn stage(&self, stage: &Stage) -> Result<()> {
        let steps = stream::iter(&stage.steps).map(|step| Box::pin(self.step(step)));
        let work = steps.buffer_unordered(STEPS_AT_ONCE).try_collect();
        if stage.keeps_time() || !stage.steps.iter().any(Step::is_in_cluster) {
            return work.await;
        }
        let client = self.client().await?;
        if stage.is_waiting() {
            return self.wait_with_diagnosis(client, stage, work).await;
        }
        let what = format!("{} on {client}", stage.activity());
        client.limit(&self.deadline, what, work).await.map_err(|error| waiting::with_unserved_kinds(error, stage))
    }

    pub async fn client(&self) -> Result<&Cluster> {
        let connect = async || {
            let client = self.cluster.requested.connect(self.session, &self.deadline).await?;
            let client = client.expect("steps in a cluster are planned only from what that cluster answered");
            let applied = self.cluster.plan.steps().filter_map(Step::applied);
            applied.filter(|object| object.is_crd()).for_each(|crd| client.learn(crd));
            Ok(client)
        };
        self.connection.get_or_try_init(connect).await.map(|client| &**client)
    }

    pub fn repository(&self) -> &Repository {
        self.repository.as_ref().expect("steps on a repository are planned only from what it answered")
    }

    pub async fn host(&self, project: &WhichProject) -> Result<Arc<dyn Host>> {
        let Repository { host, access, http, .. } = self.repository();
        let host = match project {
            WhichProject::Current => host.clone(),
            WhichProject::Other(path) => self.session.servers.host(access, http, Some(path)).await?,
        };
        Ok(host.expect("steps on a host are planned only from what that host answered"))
    }

    async fn step(&self, step: &Step) -> Result<()> {
        let (journal, host) = (self.journal, self.host(&WhichProject::Current));
        match step {
            Step::UpdateProject { visibility, default_branch } => {
                host.await?.update_project(*visibility, default_branch.as_deref()).await
            }
            Step::GrantTeam { access, .. } => host.await?.grant_team_access(access).await,
            Step::AddKey { title, key, is_writable, is_generated } => {
                journal.entries().unstored = is_generated.then(|| NewCredential::Key(key.clone()));
                host.await?.add_deploy_key(title, key, *is_writable).await
            }
            Step::SetKeyPermission { key, is_writable } => host.await?.set_key_permission(key, *is_writable).await,
            Step::RevokeKey { key, on } => self.host(on).await?.delete_deploy_key(key.id).await,
            Step::AddDeployToken { name } => {
                let (token, password) = host.await?.add_deploy_token(name).await?;
                let mut entries = journal.entries();
                entries.unstored = Some(NewCredential::DeployToken { id: token.id });
                entries.deploy_token = Some((token, password));
                Ok(())
            }
            Step::RevokeDeployToken { token, on } => self.host(on).await?.delete_deploy_token(token.id).await,
            Step::AddHook { address, token } => {
                host.await?.add_hook(&address.with_path(token.path.expose_secret()).into(), &token.value).await
            }
            Step::DeleteHook { id } => host.await?.delete_hook(*id).await,
            Step::TryCredential { url, key, is_registered_by_user } => {
                self.try_credential(url, key.as_ref(), *is_registered_by_user).await
            }
            Step::LeaveToFlux(_) => Ok(()),
            Step::TryRegistry(publication) => self.try_registry(publication).await,
            Step::Publish(publication) => Box::pin(self.publish(publication)).await,
            Step::Tree(step) => Box::pin(self.tree_step(step)).await,

            Step::WriteSecret { secret, takes_deploy_token, .. } => {
                self.write_secret(secret.clone(), *takes_deploy_token).await
            }
            Step::Apply { object, .. } => self.client().await?.apply(object).await,
            Step::Redirect { object, redirection, .. } => self.client().await?.redirect(object, redirection).await,
            Step::Confirm(confirmation) => self.confirm(confirmation).await,
            Step::Adopt(object) => self.client().await?.adopt(object).await,
            Step::Migrate { crd, storage_version } => self.client().await?.migrate(crd, storage_version).await,
            Step::Suspend(object) => self.set_suspended(object, true).await,
            Step::Resume(object) => self.set_suspended(object, false).await,
            Step::Stop(object) => self.client().await?.stop(object).await,
            Step::RemoveFinalizers(object) => self.client().await?.remove_finalizers(object).await,
            Step::Delete(observed) => self.client().await?.delete(observed).await,

            Step::AwaitReceiver { receiver, token } => self.client().await?.await_receiver(receiver, token).await,
            Step::AwaitServed(object) => self.client().await?.await_served(object).await,
            Step::AwaitGone(object) => self.client().await?.wait_until_gone(object).await,
            Step::AwaitIdle(kustomization) => self.client().await?.await_idle(kustomization).await,
            Step::AwaitRollout(deployment) => {
                self.client().await?.wait_until(deployment, readiness::is_rolled_out).await
            }
            Step::AwaitFetch(wait) => {
                let revision = self.client().await?.await_fetch(wait, self.outdated).await?;
                journal.entries().revision = Some(revision);
                Ok(())
            }
            Step::AwaitApplied { wait, source } => {
                let fetched = journal.revision().unwrap_or_default();
                let revision = self.client().await?.await_applied(wait, source, &fetched).await?;
                journal.entries().revision = Some(revision);
                Ok(())
            }
        }
    }

    async fn confirm(&self, confirmation: &Confirmation) -> Result<()> {
        let client = self.client().await?;
        let as_last_known =
            |observed: &Secret| self.journal.entries().secrets.get(&observed.id()).unwrap_or(observed).clone();
        match confirmation {
            Confirmation::Sync(redirection) => client.confirm_sync(redirection).await,
            Confirmation::Credential { observed, kind } => {
                client.confirm_credential(&as_last_known(observed), *kind).await
            }
            Confirmation::Untouched(observed) => client.confirm_untouched(&as_last_known(observed)).await,
        }
    }

    pub async fn set_suspended(&self, object: &Object, is_suspended: bool) -> Result<()> {
        let client = self.client().await?;
        if is_suspended && self.journal.suspended().iter().all(|known| known.id() != object.id()) {
            self.journal.entries().suspended.push(object.clone());
        }
        client.set_suspended(object, is_suspended).await?;
        if !is_suspended {
            self.journal.entries().suspended.retain(|known| known.id() != object.id());
        }
        Ok(())
    }

    async fn try_credential(
        &self,
        url: &RepositoryUrl,
        key: Option<&(KeyPair, Vec<PublicKey>)>,
        is_registered_by_user: bool,
    ) -> Result<()> {
        let (auth, host_keys) = match (key, self.journal.entries().deploy_token.clone()) {
            (Some((key, host_keys)), _) => (Auth::Key(key.clone()), host_keys.clone()),
            (None, Some((token, password))) => (Auth::Basic { username: token.username, password }, Vec::new()),
            (None, None) => (Auth::Anonymous, Vec::new()),
        };
        let git = self.session.servers.git(&self.repository().http, url.clone(), auth, host_keys);
        match key {
            Some((key, _)) if is_registered_by_user => {
                self.session.dialogue.frontend.show(self.name, Event::KeyWanted(&key.public().to_string()));
                proof::await_registration(&*git, url, &self.deadline).await
            }
            _ => proof::prove(&*git, url, &self.deadline).await,
        }
    }

    async fn write_secret(&self, mut secret: Secret, takes_deploy_token: bool) -> Result<()> {
        let client = self.client().await?;
        let being_stored = {
            let mut entries = self.journal.entries();
            if let (true, Some((token, password))) = (takes_deploy_token, &entries.deploy_token) {
                secret.set("username", &token.username);
                secret.set("password", password.expose_secret());
            }
            if let Some(written) = entries.secrets.get(&secret.id()) {
                secret = secret.at_version(written.version());
            }
            entries.unstored.take_if(|credential| match credential {
                NewCredential::Key(key) => secret.key().is_some_and(|held| held.public() == *key),
                NewCredential::DeployToken { .. } => takes_deploy_token,
            })
        };
        let (is_stored, error) = match client.write_secret(&secret).await? {
            Written::AsVersion(version) => {
                self.journal.entries().secrets.insert(secret.id(), secret.at_version(&version));
                return Ok(());
            }
            Written::Refused(error) => (false, error),
            Written::Overtaken { stored, error } => {
                (being_stored.as_ref().is_some_and(|new| stored.has_same_entry(&secret, new.entry())), error)
            }
        };
        if !is_stored && being_stored.is_some() {
            self.journal.entries().unstored = being_stored;
        }
        Err(error)
    }
}
