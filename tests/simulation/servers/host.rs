//! The host's API for one project.

use std::sync::Arc;

use async_trait::async_trait;
use secrecy::{ExposeSecret, SecretString};

use super::super::Call;
use super::super::line::Line;
use super::forge::{Forge, HOSTNAME, Hosted, USERS_TOKEN, password_of};
use crate::credentials::PublicKey;
use crate::error::{Error, Result};
use crate::git::Auth;
use crate::host::Host;
use crate::net::Deadline;
use crate::plan::Action::{self, Create, Delete, Update};
use crate::plan::{Change, Place};
use crate::state::{DeployKey, DeployToken, Hook, Owner, Project, PullRequest, TeamState};
use crate::values::{TeamAccess, Visibility};

#[derive(Clone)]
pub struct HostApi {
    pub line: Arc<Line>,
    pub path: String,
    pub deadline: Deadline,
}

impl HostApi {
    /// What a missing project holds is empty.
    async fn read<T: Default>(&self, what: &str, read: impl FnOnce(&Hosted) -> T) -> Result<T> {
        let call = Call { text: format!("host read {what} {}", self.path), writes: Vec::new() };
        self.line
            .ask(&self.deadline, call, |state| state.forge.projects.get(&self.path).map(read).unwrap_or_default())
            .await
    }

    async fn write<T>(
        &self,
        verb: &str,
        action: Action,
        object: &str,
        write: impl FnOnce(&mut Forge) -> T,
    ) -> Result<T> {
        let call =
            Call { text: format!("host {verb} {}", self.path), writes: vec![Change::new(Place::Host, action, object)] };
        self.line.ask(&self.deadline, call, |state| write(&mut state.forge)).await
    }

    /// Looks something up that no request is needed for.
    fn peek<T>(&self, read: impl FnOnce(&Hosted) -> Option<T>) -> Option<T> {
        self.line.world.state().forge.projects.get(&self.path).and_then(read)
    }

    fn describe(&self, project: &Hosted) -> Project {
        Project {
            path: self.path.parse().unwrap(),
            visibility: project.visibility,
            default_branch: project.default_branch.clone(),
            ssh_url: format!("git@{HOSTNAME}:{}.git", self.path).parse().unwrap(),
            is_archived: false,
            is_being_deleted: false,
            may_administer: true,
        }
    }
}

#[async_trait]
impl Host for HostApi {
    fn until(&self, deadline: Deadline) -> Arc<dyn Host> {
        Arc::new(Self { deadline, ..self.clone() })
    }

    fn git_auth(&self) -> Auth {
        Auth::Basic { username: "git".to_owned(), password: USERS_TOKEN.into() }
    }

    async fn project(&self) -> Result<Option<Project>> {
        self.read("project", |project| Some(self.describe(project))).await
    }

    async fn owner(&self) -> Result<Owner> {
        self.read("owner", |_| ()).await.map(|()| Owner { id: 1, is_user: false })
    }

    async fn check_new_project(&self, _: &Owner, _: Visibility) -> Result<()> {
        Ok(())
    }

    async fn create_project(&self, _: &Owner, visibility: Visibility, _: &str) -> Result<Project> {
        let create = |forge: &mut Forge| {
            forge.project(&self.path).visibility = visibility;
            self.describe(forge.project(&self.path))
        };
        self.write("create project", Create, "project", create).await
    }

    async fn update_project(&self, visibility: Option<Visibility>, default_branch: Option<&str>) -> Result<()> {
        let update = |forge: &mut Forge| {
            let project = forge.project(&self.path);
            project.visibility = visibility.unwrap_or(project.visibility);
            project.default_branch = default_branch.map(str::to_owned).or(project.default_branch.take());
        };
        self.write("update project", Update, "project", update).await
    }

    async fn deploy_keys(&self) -> Result<Vec<DeployKey>> {
        self.read("keys", |project| project.keys.clone()).await
    }

    async fn add_deploy_key(&self, title: &str, key: &PublicKey, is_writable: bool) -> Result<()> {
        self.line.log().made.insert(key.fingerprint());
        let add = |forge: &mut Forge| {
            if forge.project(&self.path).keys.iter().all(|known| known.key != *key) {
                forge.add_key(&self.path, title, key.clone(), is_writable);
            }
        };
        self.write("add key", Create, "deploy key", add).await
    }

    async fn set_key_permission(&self, key: &DeployKey, is_writable: bool) -> Result<()> {
        let edit = |forge: &mut Forge| {
            let known = forge.project(&self.path).keys.iter_mut().filter(|known| known.id == key.id);
            known.for_each(|known| known.is_writable = is_writable);
        };
        self.write("edit key", Update, "deploy key", edit).await
    }

    async fn delete_deploy_key(&self, id: u64) -> Result<()> {
        let Some(key) = self.peek(|project| project.keys.iter().find(|key| key.id == id).cloned()) else {
            return Ok(());
        };
        let delete = |forge: &mut Forge| forge.project(&self.path).keys.retain(|key| key.id != id);
        self.write("delete key", Delete, &format!("deploy key {}", key.key.fingerprint()), delete).await
    }

    async fn deploy_tokens(&self) -> Result<Vec<DeployToken>> {
        self.read("tokens", |project| project.tokens.clone()).await
    }

    async fn add_deploy_token(&self, name: &str) -> Result<(DeployToken, SecretString)> {
        let token = self.write("add token", Create, "deploy token", |forge| forge.add_token(&self.path, name)).await?;
        // Until the reply has come, the run has no ID by which it could revoke the token.
        self.line.log().made.insert(token.username.clone());
        Ok((token.clone(), password_of(&token).into()))
    }

    async fn delete_deploy_token(&self, id: u64) -> Result<()> {
        let Some(token) = self.peek(|project| project.tokens.iter().find(|it| it.id == id).cloned()) else {
            return Ok(());
        };
        let delete = |forge: &mut Forge| forge.project(&self.path).tokens.retain(|token| token.id != id);
        self.write("delete token", Delete, &format!("deploy token {}", token.username), delete).await
    }

    async fn hooks(&self) -> Result<Vec<Hook>> {
        self.read("hooks", |project| project.hooks.clone()).await
    }

    async fn add_hook(&self, url: &SecretString, _: &SecretString) -> Result<()> {
        self.write("add hook", Create, "webhook", |forge| forge.add_hook(&self.path, url.expose_secret()))
            .await
            .map(drop)
    }

    async fn delete_hook(&self, id: u64) -> Result<()> {
        let delete = |forge: &mut Forge| forge.project(&self.path).hooks.retain(|hook| hook.id != id);
        self.write("delete hook", Delete, &format!("webhook {id}"), delete).await
    }

    async fn team_state(&self, _: &TeamAccess) -> Result<TeamState> {
        Err(Error::usage("this host has no teams"))
    }

    async fn grant_team_access(&self, _: &TeamAccess) -> Result<()> {
        Err(Error::usage("this host has no teams"))
    }

    async fn pull_request(&self, head: &str, base: &str) -> Result<Option<PullRequest>> {
        self.read("request", |project| project.requests.get(&(head.to_owned(), base.to_owned())).cloned()).await
    }

    async fn open_pull_request(&self, head: &str, base: &str, title: &str, body: &str) -> Result<PullRequest> {
        let open = |forge: &mut Forge| {
            let number = forge.next_id();
            let url = format!("https://{HOSTNAME}/{}/-/merge_requests/{number}", self.path);
            let request = PullRequest { number, url, title: title.to_owned(), body: body.to_owned() };
            forge.project(&self.path).requests.entry((head.to_owned(), base.to_owned())).or_insert(request).clone()
        };
        self.write("open request", Create, Change::PULL_REQUEST, open).await
    }

    async fn update_pull_request(&self, number: u64, title: &str, body: &str) -> Result<()> {
        let update = |forge: &mut Forge| {
            for request in forge.project(&self.path).requests.values_mut().filter(|it| it.number == number) {
                (request.title, request.body) = (title.to_owned(), body.to_owned());
            }
        };
        self.write("update request", Update, Change::PULL_REQUEST, update).await
    }
}
