//! Carries out the steps of a plan.

mod progress;
mod proof;
mod pull_request;
mod waiting;

use futures::{StreamExt, TryStreamExt, stream};
pub use progress::Progress;
pub use pull_request::{ProposedCommit, Proposer, await_merge};
use secrecy::ExposeSecret;

use super::Event;
use super::session::Session;
use crate::cluster::{Cluster, Written};
use crate::credentials::secret::Secret;
use crate::credentials::{KeyPair, PublicKey};
use crate::error::Result;
use crate::git::{Auth, Remote};
use crate::host::Host;
use crate::net::{Deadline, Http};
use crate::object::Object;
use crate::plan::{Stage, Stages, Step, WhichProject};
use crate::state::readiness;
use crate::values::RepositoryUrl;

/// More than any stage of Flux's own objects has, so that only a large overlay has to queue.
const STEPS_AT_ONCE: usize = 100;

/// Runs one cluster's stages.
pub struct Executor<'a> {
    pub session: &'a Session,
    /// The limit for work on the cluster. Requests to the host carry the session's.
    pub deadline: Deadline,
    pub name: Option<&'a str>,
    pub http: &'a Http,
    pub host: Option<&'a dyn Host>,
    pub previous_host: Option<&'a dyn Host>,
    pub cluster: Option<&'a Cluster>,
    pub watched: &'a [Object],
    pub progress: &'a Progress,
}

impl Executor<'_> {
    pub async fn run(&self, stages: &Stages) -> Result<()> {
        for stage in &stages.0 {
            self.progress.data().is_waiting = stage.is_waiting();
            self.session.step(self.name, Event::Started(stage.title), self.stage(stage)).await?;
        }
        Ok(())
    }

    async fn stage(&self, stage: &Stage) -> Result<()> {
        let work = stream::iter(&stage.steps)
            .map(|step| Box::pin(self.step(step)))
            .buffer_unordered(STEPS_AT_ONCE)
            .try_collect();
        match self.cluster {
            Some(cluster) if stage.is_waiting() => self.wait_with_diagnosis(cluster, stage, work).await,
            Some(cluster) if stage.steps.iter().any(Step::is_in_cluster) => {
                let what = format!("{} on {cluster}", stage.activity());
                cluster
                    .limit(&self.deadline, what, work)
                    .await
                    .map_err(|error| waiting::with_unserved_kinds(error, stage))
            }
            _ => work.await,
        }
    }

    /// Undoes what `stages` did for a commit that never came: a credential that no Secret holds, and suspensions
    /// if `may_resume`. Whatever fails here is found again by the next run.
    pub async fn take_back(&self, stages: &Stages, may_resume: bool) {
        let resume = async {
            let may_resume = may_resume && !self.progress.data().is_past_commit;
            for object in self.progress.suspended().iter().rev().filter(|_| may_resume) {
                let _ = self.set_suspended(object, false).await;
            }
        };
        let revoke = async {
            let Some(host) = self.host.filter(|_| self.progress.has_unstored_credential()) else { return };
            for step in stages.steps() {
                if let Step::AddKey { key, is_generated: true, .. } = step {
                    for orphan in host.deploy_keys().await.iter().flatten().filter(|registered| registered.key == *key)
                    {
                        let _ = host.delete_deploy_key(orphan.id).await;
                    }
                }
            }
            let token = self.progress.data().deploy_token.take();
            if let Some((token, _)) = token {
                let _ = host.delete_deploy_token(token.id).await;
            }
            self.progress.data().has_registered_credential = false;
        };
        tokio::join!(resume, revoke);
    }

    fn host(&self, project: WhichProject) -> &dyn Host {
        let host = if project == WhichProject::Current { self.host } else { self.previous_host };
        host.expect("steps on a host are planned only from what that host answered")
    }

    fn cluster(&self) -> &Cluster {
        self.cluster.expect("steps in a cluster are planned only from what that cluster answered")
    }

    async fn step(&self, step: &Step) -> Result<()> {
        let progress = self.progress;
        match step {
            Step::UpdateProject { visibility, default_branch } => {
                self.host(WhichProject::Current).update_project(*visibility, default_branch.as_deref()).await
            }
            Step::GrantTeam { access, .. } => self.host(WhichProject::Current).grant_team_access(access).await,
            Step::AddKey { title, key, is_writable, .. } => {
                progress.data().has_registered_credential = true;
                self.host(WhichProject::Current).add_deploy_key(title, key, *is_writable).await
            }
            Step::SetKeyPermission { key, is_writable } => {
                self.host(WhichProject::Current).set_key_permission(key, *is_writable).await
            }
            Step::RevokeKey { key, on } => self.host(*on).delete_deploy_key(key.id).await,
            Step::AddDeployToken { name } => {
                progress.data().has_registered_credential = true;
                let token = self.host(WhichProject::Current).add_deploy_token(name).await?;
                progress.data().deploy_token = Some(token);
                Ok(())
            }
            Step::RevokeDeployToken { token, on } => self.host(*on).delete_deploy_token(token.id).await,
            Step::AddHook { address, token } => {
                let url = address.with_path(token.path.expose_secret()).into();
                self.host(WhichProject::Current).add_hook(&url, &token.value).await
            }
            Step::DeleteHook { id } => self.host(WhichProject::Current).delete_hook(*id).await,
            Step::AwaitReceiver { receiver, token } => self.cluster().await_receiver(receiver, token).await,
            Step::TryCredential { url, key, is_registered_by_user } => {
                self.try_credential(url, key.as_ref(), *is_registered_by_user).await
            }

            Step::WriteSecret { secret, takes_deploy_token, .. } => {
                self.write_secret(secret.clone(), *takes_deploy_token).await
            }
            Step::Apply { object, .. } => self.cluster().apply(object).await,
            Step::LeaveToFlux(_) => Ok(()),
            Step::Adopt(object) => self.cluster().adopt(object).await,
            Step::Migrate { crd, storage_version } => self.cluster().migrate(crd, storage_version).await,
            Step::Suspend(object) => self.set_suspended(object, true).await,
            Step::Resume(object) => self.set_suspended(object, false).await,
            Step::Stop(object) => self.cluster().stop(object).await,
            Step::RemoveFinalizers(object) => self.cluster().remove_finalizers(object).await,
            Step::Delete(object) => self.cluster().delete(object).await,

            Step::AwaitServed(object) => self.cluster().await_served(object).await,
            Step::AwaitGone(object) => self.cluster().wait_until_gone(object).await,
            Step::AwaitIdle(kustomization) => self.cluster().await_idle(kustomization).await,
            Step::AwaitRollout(deployment) => self.cluster().wait_until(deployment, readiness::is_rolled_out).await,
            Step::AwaitFetch(wait) => {
                let outdated = progress.data().outdated;
                let revision = self.cluster().await_fetch(wait, outdated).await?;
                progress.data().revision = Some(revision);
                Ok(())
            }
            Step::AwaitApplied { wait, source } => {
                let revision =
                    self.cluster().await_applied(wait, source, &progress.revision().unwrap_or_default()).await?;
                progress.data().revision = Some(revision);
                Ok(())
            }
        }
    }

    async fn set_suspended(&self, object: &Object, is_suspended: bool) -> Result<()> {
        // A request without an answer may have taken effect, so the object counts as suspended from before it is sent.
        self.progress.data().suspended.extend(is_suspended.then(|| object.clone()));
        self.cluster().set_suspended(object, is_suspended).await?;
        self.progress.data().suspended.retain(|known| is_suspended || known.id() != object.id());
        Ok(())
    }

    async fn try_credential(
        &self,
        url: &RepositoryUrl,
        key: Option<&(KeyPair, Vec<PublicKey>)>,
        is_registered_by_user: bool,
    ) -> Result<()> {
        let (auth, host_keys) = match (key, self.progress.data().deploy_token.clone()) {
            (Some((key, host_keys)), _) => (Auth::Key(key.clone()), host_keys.clone()),
            (None, Some((token, password))) => (Auth::Basic { username: token.username, password }, Vec::new()),
            (None, None) => (Auth::Anonymous, Vec::new()),
        };
        let remote = Remote::new(self.http, url.clone(), auth, host_keys);
        match key.filter(|_| is_registered_by_user) {
            Some((key, _)) => {
                self.session.frontend.show(self.name, Event::KeyWanted(&key.public().to_string()));
                proof::await_registration(&remote, url, &self.deadline).await
            }
            None => proof::prove(&remote, url, &self.deadline).await,
        }
    }

    async fn write_secret(&self, mut secret: Secret, takes_deploy_token: bool) -> Result<()> {
        {
            let mut data = self.progress.data();
            if let Some((token, password)) = data.deploy_token.as_ref().filter(|_| takes_deploy_token) {
                secret.set("username", &token.username);
                secret.set("password", password.expose_secret());
            }
            if let Some(version) = data.secret_versions.get(&secret.id()) {
                secret = secret.at_version(version);
            }
            data.secret_writes += 1;
        }
        match self.cluster().write_secret(&secret).await? {
            Written::AsVersion(version) => {
                self.progress.data().secret_versions.insert(secret.id(), version);
                Ok(())
            }
            Written::Refused(error) => {
                self.progress.data().secret_writes -= 1;
                Err(error)
            }
        }
    }
}
