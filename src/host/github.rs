//! GitHub: github.com, Enterprise Server and data residency.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use http::Method;
use jiff::Timestamp;
use secrecy::SecretString;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::api::{Api, parse, segment, ssh_url};
use super::github_client::{JSON, call, log_in, send};
use super::hook_record::{HookRecord, new_hook};
use super::paging::{PAGE_SIZE, Page, Position};
use super::{Host, Login, writes};
use crate::credentials::PublicKey;
use crate::error::{Error, ErrorKind, Result};
use crate::git::Auth;
use crate::net::{Deadline, Failure, Http};
use crate::state::{DeployKey, Hook, Owner, Project, PullRequest, TeamState};
use crate::text::text;
use crate::values::{Hostname, ProjectPath, TeamAccess, Visibility};

const RANKS_FROM_THE_TOP: [&str; 5] = ["admin", "maintain", "push", "triage", "pull"];

#[derive(Clone)]
pub struct GitHub {
    api: Api,

    asked: ProjectPath,
    /// The path after a rename or transfer, once the host has told it.
    found: Arc<OnceLock<ProjectPath>>,
    is_app: bool,
}

#[derive(Deserialize)]
struct Account {
    id: u64,
    login: String,
    #[serde(rename = "type")]
    kind: String,
}

#[derive(Deserialize)]
struct Repository {
    full_name: String,
    private: bool,
    visibility: Option<Visibility>,
    default_branch: Option<String>,
    ssh_url: String,
    #[serde(default)]
    archived: bool,
    #[serde(flatten)]
    access: Access,
}

#[derive(Deserialize)]
struct Access {
    #[serde(default)]
    permissions: BTreeMap<String, bool>,
    role_name: Option<String>,
}

impl Access {
    fn highest_rank(&self) -> Option<&'static str> {
        RANKS_FROM_THE_TOP.into_iter().find(|rank| self.permissions.get(*rank) == Some(&true))
    }

    /// The role in the words that granting it takes.
    fn role(&self) -> Option<&str> {
        match self.role_name.as_deref() {
            None | Some("read" | "write") => self.highest_rank(),
            role => role,
        }
    }
}

#[derive(Deserialize)]
struct Key {
    id: u64,
    title: String,
    key: String,
    read_only: bool,
    enabled: Option<bool>,
    created_at: Option<Timestamp>,
    last_used: Option<Timestamp>,
}

impl Key {
    fn describe(self) -> Option<DeployKey> {
        Some(DeployKey {
            id: self.id,
            title: self.title,
            key: self.key.parse().ok()?,
            is_writable: !self.read_only,
            is_enabled: self.enabled.unwrap_or(true),
            created: self.created_at,
            last_used: self.last_used,
            expires: None,
        })
    }
}

#[derive(Deserialize)]
struct Pull {
    number: u64,
    html_url: String,
    title: String,
    body: Option<String>,
}

impl From<Pull> for PullRequest {
    fn from(pull: Pull) -> Self {
        Self { number: pull.number, url: pull.html_url, title: pull.title, body: pull.body.unwrap_or_default() }
    }
}

impl GitHub {
    pub async fn connect(http: &Http, hostname: &Hostname, path: &ProjectPath, login: &Login) -> Result<Self> {
        if path.owner.contains('/') {
            return Err(Error::usage(format!("GitHub has no subgroups, so `{path}` cannot be a repository"))
                .hint(text!("give {Owner} and {Repository} one name each"; Owner, Repository)));
        }
        let api = log_in(http, hostname, login).await?;
        let is_app = matches!(login, Login::App(_));
        Ok(Self { api, asked: path.clone(), found: Arc::default(), is_app })
    }

    fn path(&self) -> &ProjectPath {
        self.found.get().unwrap_or(&self.asked)
    }

    fn route(&self, rest: &str) -> String {
        format!("/repos/{}{rest}", self.path())
    }

    fn team_route(&self, team: &str) -> String {
        format!("/orgs/{}/teams/{}{}", self.path().owner, segment(team), self.route(""))
    }

    fn no_such_team(&self, team: &str) -> Error {
        Error::new(format!("`{}` has no team `{team}` that this token can see", self.path().owner))
            .with_kind(ErrorKind::NotFound)
            .hint(text!("{Team} takes the name in the team's URL; a classic token needs the `read:org` scope"; Team))
    }

    async fn get<T: DeserializeOwned>(&self, route: String) -> Result<T, Failure> {
        call(&self.api, Method::GET, &route, None).await
    }

    async fn post<T: DeserializeOwned>(&self, route: String, body: &Value) -> Result<T, Failure> {
        call(&self.api, Method::POST, &route, Some(body)).await
    }

    /// A list of a missing project is empty. For one that exists, "not found" is how GitHub refuses a login that is no admin.
    async fn list<T: DeserializeOwned + Send>(&self, step: &str, rest: &str) -> Result<Vec<T>> {
        let page = |position: Position| async move {
            let route = self.route(&format!("{rest}?per_page={PAGE_SIZE}&page={}", position.number));
            let answer = send(&self.api, Method::GET, &route, JSON, None).await?;
            let has_next = answer.header("link").is_some_and(|links| links.contains(r#"rel="next""#));
            Ok(Page::new(parse(&answer.body)?, !has_next))
        };
        if let Some(items) = self.api.list(step, page).await? {
            return Ok(items);
        }
        if self.found.get().is_none() && self.project().await?.is_none() {
            return Ok(Vec::new());
        }
        // Another run may have created the project between the two requests.
        self.api.list(step, page).await?.ok_or_else(|| {
            Error::new(format!("failed {step}: the server answered 404 Not Found"))
                .with_kind(ErrorKind::Auth)
                .hint(self.api.advice.forbidden)
        })
    }

    async fn delete(&self, step: &str, rest: &str) -> Result<()> {
        let route = self.route(rest);
        self.api.find(step, || call::<IgnoredAny>(&self.api, Method::DELETE, &route, None)).await.map(drop)
    }

    async fn patch(&self, step: &str, rest: &str, body: Value) -> Result<()> {
        let route = self.route(rest);
        let request = || call::<IgnoredAny>(&self.api, Method::PATCH, &route, Some(&body));
        self.api.repeat(step, request).await.map(drop)
    }

    fn describe(&self, repository: Repository) -> Result<Project> {
        let path: ProjectPath = repository.full_name.parse()?;
        self.found.get_or_init(|| path.clone());
        let by_flag = if repository.private { Visibility::Private } else { Visibility::Public };
        Ok(Project {
            path,
            visibility: repository.visibility.unwrap_or(by_flag),
            default_branch: repository.default_branch,
            ssh_url: ssh_url(&repository.ssh_url)?,
            is_archived: repository.archived,
            is_being_deleted: false,
            // An App's token is shown no rank at all, whatever it may do.
            may_administer: repository.access.highest_rank().is_none_or(|rank| rank == "admin"),
        })
    }
}

#[async_trait]
impl Host for GitHub {
    fn until(&self, deadline: Deadline) -> Arc<dyn Host> {
        Arc::new(Self { api: self.api.until(deadline), ..self.clone() })
    }

    fn git_auth(&self) -> Auth {
        self.api.git_auth("x-access-token")
    }

    async fn project(&self) -> Result<Option<Project>> {
        let found = self.api.find("reading the project", || self.get(self.route(""))).await?;
        found.map(|repository| self.describe(repository)).transpose()
    }

    async fn owner(&self) -> Result<Owner> {
        let name = &self.asked.owner;
        let owner = self.api.find("reading the owner", || self.get::<Account>(format!("/users/{name}"))).await?;
        let owner = owner.ok_or_else(|| self.api.no_such_owner(name))?;
        let is_user = owner.kind != "Organization";
        if is_user && self.is_app {
            return Err(Error::new(format!("an App cannot create a repository for the user `{name}`"))
                .hint("create the repository and install the App on it"));
        } else if is_user {
            let user: Account = self.api.repeat("reading the token's user", || self.get("/user".to_owned())).await?;
            writes::check_own_account(&owner.login, &user.login)?;
        }
        Ok(Owner { id: owner.id, is_user })
    }

    async fn check_new_project(&self, owner: &Owner, visibility: Visibility) -> Result<()> {
        if owner.is_user && visibility == Visibility::Internal {
            return Err(Error::refused("a user's repository cannot be internal")
                .hint(text!("use {Visibility} or `public`, or an enterprise's organisation as {Owner}"; Visibility = "private", Owner)));
        }
        Ok(())
    }

    async fn create_project(&self, owner: &Owner, visibility: Visibility, _: &str) -> Result<Project> {
        // `private` is set for `internal` too, so that a server that ignores `visibility` errs on the safe side.
        let mut body = json!({ "name": self.asked.name, "private": visibility != Visibility::Public });
        let route = if !owner.is_user {
            body["visibility"] = visibility.to_string().into();
            format!("/orgs/{}/repos", self.asked.owner)
        } else {
            "/user/repos".to_owned()
        };
        let request = || async { Ok(self.describe(self.post(route.clone(), &body).await?)?) };
        writes::create_project(self, &self.api, &self.asked, visibility, request).await
    }

    async fn update_project(&self, visibility: Option<Visibility>, default_branch: Option<&str>) -> Result<()> {
        let fields =
            [("visibility", visibility.map(|it| it.to_string())), ("default_branch", default_branch.map(Into::into))];
        let body = fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        self.patch("changing the project's settings", "", body).await
    }

    async fn deploy_keys(&self) -> Result<Vec<DeployKey>> {
        Ok(self.list("listing deploy keys", "/keys").await?.into_iter().filter_map(Key::describe).collect())
    }

    async fn add_deploy_key(&self, title: &str, key: &PublicKey, is_writable: bool) -> Result<()> {
        let body = json!({ "title": title, "key": key.to_string(), "read_only": !is_writable });
        let request = || async { Ok(!self.post::<Key>(self.route("/keys"), &body).await?.read_only) };
        writes::add_deploy_key(self, &self.api, key, is_writable, request).await
    }

    async fn delete_deploy_key(&self, id: u64) -> Result<()> {
        self.delete("deleting a deploy key", &format!("/keys/{id}")).await
    }

    async fn hooks(&self) -> Result<Vec<Hook>> {
        let hooks = self.list::<HookRecord>("listing webhooks", "/hooks").await?;
        Ok(hooks.into_iter().map(|hook| hook.describe(true)).collect())
    }

    async fn add_hook(&self, url: &SecretString, token: &SecretString) -> Result<()> {
        let body = new_hook(url, token);
        writes::add_hook(self, &self.api, url, || self.post(self.route("/hooks"), &body)).await
    }

    async fn delete_hook(&self, id: u64) -> Result<()> {
        self.delete("deleting a webhook", &format!("/hooks/{id}")).await
    }

    async fn team_state(&self, wanted: &TeamAccess) -> Result<TeamState> {
        // Without this media type the answer has no body.
        let (media_type, route) = ("application/vnd.github.v3.repository+json", self.team_route(&wanted.team));
        let request = || async { parse(&send(&self.api, Method::GET, &route, media_type, None).await?.body) };
        let access: Option<Access> =
            self.api.find(&format!("reading the access of `{}`", wanted.team), request).await?;
        if let Some(access) = access {
            return Ok(TeamState::with_access(
                access.role().is_some_and(|role| role.eq_ignore_ascii_case(&wanted.permission)),
            ));
        }
        let route = format!("/orgs/{}/teams/{}", self.path().owner, segment(&wanted.team));
        match self
            .api
            .find(&format!("reading the team `{}`", wanted.team), || self.get::<IgnoredAny>(route.clone()))
            .await
        {
            Ok(None) => Err(self.no_such_team(&wanted.team)),
            // A token may be allowed to grant access without being allowed to read teams.
            _ => Ok(TeamState::NoAccess),
        }
    }

    async fn grant_team_access(&self, access: &TeamAccess) -> Result<()> {
        let (team, body) = (&access.team, json!({ "permission": access.permission }));
        let route = self.team_route(team);
        let request = || call::<IgnoredAny>(&self.api, Method::PUT, &route, Some(&body));
        self.api
            .find(&format!("giving `{team}` access"), request)
            .await?
            .map(drop)
            .ok_or_else(|| self.no_such_team(team))
    }

    async fn pull_request(&self, head: &str, base: &str) -> Result<Option<PullRequest>> {
        // GitHub allows one open request for a pair of branches, so there is no second page.
        let head = segment(&format!("{}:{head}", self.path().owner));
        let request = || self.get(self.route(&format!("/pulls?state=open&head={head}&base={}", segment(base))));
        let pulls: Option<Vec<Pull>> = self.api.find("listing pull requests", request).await?;
        Ok(pulls.into_iter().flatten().next().map(PullRequest::from))
    }

    async fn open_pull_request(&self, head: &str, base: &str, title: &str, body: &str) -> Result<PullRequest> {
        let body = json!({ "head": head, "base": base, "title": title, "body": body });
        let request = || async { Ok(self.post::<Pull>(self.route("/pulls"), &body).await?.into()) };
        writes::open_pull_request(self, &self.api, head, base, request).await
    }

    async fn update_pull_request(&self, number: u64, title: &str, body: &str) -> Result<()> {
        self.patch("updating the pull request", &format!("/pulls/{number}"), json!({ "title": title, "body": body }))
            .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_role_is_named_as_it_is_granted() {
        let role = |name: Option<&str>| {
            let access = json!({ "role_name": name, "permissions": { "pull": true, "push": true, "admin": false } });
            serde_json::from_value::<Access>(access).unwrap().role().map(str::to_owned)
        };
        assert_eq!(
            [role(None), role(Some("write")), role(Some("auditor"))].map(Option::unwrap),
            ["push", "push", "auditor"]
        );
    }
}
