//! Carries out a plan's steps.

mod commit;
mod proof;
mod waiting;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

pub use commit::{Delivered, await_merge, deliver, needless_request, observe_proposal};
use secrecy::{ExposeSecret, SecretString};

use super::stages::{Stage, Stages};
use super::step::{On, Step};
use super::{Event, Session};
use crate::cluster::{Cluster, Written, readiness};
use crate::error::Result;
use crate::git::{Auth, CommitId, Remote};
use crate::host::{DeployToken, Host};
use crate::manifests::{Object, ObjectId};

/// Runs one cluster's stages, and carries what one step learns to the next.
pub struct Executor<'a> {
    pub session: &'a Session<'a>,
    pub name: Option<String>,
    pub host: Option<Arc<dyn Host>>,
    pub previous_host: Option<Arc<dyn Host>>,
    pub cluster: Option<Rc<Cluster>>,
    pub watched: Vec<Object>,
    pub learned: Learned,
}

#[derive(Default)]
pub struct Learned {
    /// The tip before this run's commit.
    pub outdated: Cell<Option<CommitId>>,
    /// Whether the run is past its commit.
    pub is_committed: Cell<bool>,
    pub revision: RefCell<Option<String>>,
    deploy_token: RefCell<Option<(DeployToken, SecretString)>>,
    secret_versions: RefCell<BTreeMap<ObjectId, String>>,
    /// Writes of Secrets that were not refused. Once one may hold the new credential, it must not be taken back.
    secret_writes: Cell<usize>,
}

impl Executor<'_> {
    pub async fn run(&self, stages: &Stages) -> Result<()> {
        for (position, stage) in stages.0.iter().enumerate() {
            // A cluster that only waits, maybe until the deadline, must not keep another from its turn.
            let _slot = if stage.is_waiting() { None } else { self.session.slots.acquire().await.ok() };
            let result = self.session.step(self.name.as_deref(), Event::Started(stage.title), self.stage(stage)).await;
            let mut left = stages.0[position..].iter().flat_map(|stage| &stage.steps);
            match result {
                Err(error) if left.any(|step| matches!(step, Step::Release(_))) => {
                    return Err(error.hint("the sync may stay suspended until a run finishes"));
                }
                result => result?,
            }
        }
        Ok(())
    }

    async fn stage(&self, stage: &Stage) -> Result<()> {
        let work =
            async { futures::future::try_join_all(stage.steps.iter().map(|step| self.step(step))).await.map(drop) };
        match &self.cluster {
            Some(cluster) if stage.is_waiting() => waiting::explained(self, cluster, stage, work).await,
            Some(cluster) if stage.steps.iter().any(Step::is_in_cluster) => {
                self.session.deadline().limit(format!("{} on {cluster}", stage.activity()), work).await
            }
            // Requests to a host carry the deadline themselves.
            _ => work.await,
        }
    }

    /// Undoes what was done for a commit that never came: suspensions, and a credential that no Secret holds.
    pub async fn take_back(&self, stages: &Stages) {
        for step in stages.steps().collect::<Vec<_>>().into_iter().rev().filter(|_| !self.learned.is_committed.get()) {
            if let Step::Hold(object) = step {
                let _ = self.session.deadline().limit("resuming", self.cluster().hold(object, false)).await;
            }
        }
        let Some(host) = self.host.as_deref().filter(|_| self.learned.secret_writes.get() == 0) else { return };
        // If this fails too, the next run finds the credential by its title.
        for step in stages.steps() {
            if let Step::AddKey { key, is_generated: true, .. } = step {
                for orphan in host.deploy_keys().await.iter().flatten().filter(|registered| registered.key == *key) {
                    let _ = host.delete_deploy_key(orphan.id).await;
                }
            }
        }
        if let Some((token, _)) = self.learned.deploy_token.take() {
            let _ = host.delete_deploy_token(token.id).await;
        }
    }

    fn host(&self, on: On) -> &dyn Host {
        let host = if on == On::ThisProject { &self.host } else { &self.previous_host };
        host.as_deref().expect("steps on a host are planned only from what that host answered")
    }

    fn cluster(&self) -> &Cluster {
        self.cluster.as_deref().expect("steps in a cluster are planned only from what that cluster answered")
    }

    async fn step(&self, step: &Step) -> Result<()> {
        let learned = &self.learned;
        match step {
            Step::UpdateProject { visibility, default_branch } => {
                self.host(On::ThisProject).update_project(*visibility, default_branch.as_deref()).await
            }
            Step::GrantTeam { access, .. } => self.host(On::ThisProject).grant_team_access(access).await,
            Step::AddKey { title, key, is_writable, .. } => {
                self.host(On::ThisProject).add_deploy_key(title, key, *is_writable).await
            }
            Step::SetKeyPermission { key, is_writable } => {
                self.host(On::ThisProject).set_key_permission(key, *is_writable).await
            }
            Step::RevokeKey { key, on } => self.host(*on).delete_deploy_key(key.id).await,
            Step::AddDeployToken { name } => {
                learned.deploy_token.replace(Some(self.host(On::ThisProject).add_deploy_token(name).await?));
                Ok(())
            }
            Step::RevokeDeployToken { token, on } => self.host(*on).delete_deploy_token(token.id).await,
            Step::Prove { url, key: Some((key, host_keys)), is_registered_by_user } => {
                let remote = Remote::new(&self.session.http, url.clone(), Auth::Key(key.clone()), host_keys.clone());
                if *is_registered_by_user {
                    self.session.operator.tell(self.name.as_deref(), Event::KeyWanted(&key.public()));
                    return proof::await_registration(&remote, url, self.session.deadline()).await;
                }
                proof::prove(&remote, url, self.session.deadline()).await
            }
            Step::Prove { url, key: None, .. } => {
                let login = learned.deploy_token.borrow().clone();
                let auth = login
                    .map_or(Auth::Anonymous, |(token, password)| Auth::Basic { username: token.username, password });
                let remote = Remote::new(&self.session.http, url.clone(), auth, Vec::new());
                proof::prove(&remote, url, self.session.deadline()).await
            }

            Step::WriteSecret { secret, takes_deploy_token, .. } => {
                let mut secret = secret.clone();
                if let Some((token, password)) = learned.deploy_token.borrow().as_ref().filter(|_| *takes_deploy_token)
                {
                    secret.set("username", &token.username);
                    secret.set("password", password.expose_secret());
                }
                if let Some(version) = learned.secret_versions.borrow().get(&secret.id()) {
                    secret = secret.at_version(version);
                }
                learned.secret_writes.update(|count| count + 1);
                match self.cluster().write_secret(&secret).await? {
                    Written::AsVersion(version) => {
                        learned.secret_versions.borrow_mut().insert(secret.id(), version);
                        Ok(())
                    }
                    Written::Refused(error) => {
                        learned.secret_writes.update(|count| count - 1);
                        Err(error)
                    }
                }
            }
            Step::Apply { object, .. } => self.cluster().apply(object).await,
            Step::LeaveToFlux(_) => Ok(()),
            Step::Adopt(object) => self.cluster().adopt(object).await,
            Step::Migrate { crd, storage_version } => self.cluster().migrate(crd, storage_version).await,
            Step::Hold(object) => self.cluster().hold(object, true).await,
            Step::Release(object) => self.cluster().hold(object, false).await,
            Step::Stop(object) => self.cluster().stop(object).await,
            Step::ReleaseFinalizers(object) => self.cluster().release_finalizers(object).await,
            Step::Delete(object) => self.cluster().delete(object).await,

            Step::AwaitServed(object) => self.cluster().await_served(object).await,
            Step::AwaitGone(object) => self.cluster().wait_until_gone(object).await,
            Step::AwaitIdle(kustomization) => self.cluster().await_idle(kustomization).await,
            Step::AwaitRollout(deployment) => self.cluster().wait_until(deployment, readiness::is_rolled_out).await,
            Step::AwaitFetch(wait) => {
                learned.revision.replace(Some(self.cluster().await_fetch(wait, learned.outdated.get()).await?));
                Ok(())
            }
            Step::AwaitApplied { wait, source } => {
                let fetched = learned.revision.borrow().clone().unwrap_or_default();
                learned.revision.replace(Some(self.cluster().await_applied(wait, source, &fetched).await?));
                Ok(())
            }
        }
    }
}
