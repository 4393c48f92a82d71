//! Gitea and Forgejo, which share an API.

use std::sync::Arc;

use async_trait::async_trait;
use http::Method;
use jiff::Timestamp;
use secrecy::SecretString;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::api::{Advice, Api, parse, segment, ssh_url};
use super::hook_record::{HookRecord, new_hook};
use super::paging::{Page, Position};
use super::{Host, writes};
use crate::credentials::PublicKey;
use crate::error::{Error, ErrorKind, Result};
use crate::git::Auth;
use crate::net::{Deadline, Failure, Http, Kind};
use crate::state::{DeployKey, Hook, Owner, Project, PullRequest, TeamState};
use crate::text::text;
use crate::values::{Hostname, ProjectPath, TeamAccess, Visibility};

const ADVICE: Advice = Advice {
    rejected: "set `GITEA_TOKEN` to a token for this host that has not been revoked",
    forbidden: "the token needs the `write:repository` scope and its user admin rights; \
        creating a project also takes `write:organization` or `write:user`",
};
/// The most that a server gives unless it is set up otherwise.
const PAGE_SIZE: usize = 50;

#[derive(Clone)]
pub struct Gitea {
    api: Api,
    path: ProjectPath,
}

#[derive(Deserialize)]
struct Account {
    id: u64,
    username: String,
}

#[derive(Deserialize)]
struct Repository {
    full_name: String,
    private: bool,
    default_branch: String,
    ssh_url: String,
    archived: bool,
    permissions: Option<Permissions>,
}

#[derive(Deserialize)]
struct Permissions {
    admin: bool,
}

impl Repository {
    fn describe(self) -> Result<Project> {
        Ok(Project {
            path: self.full_name.parse()?,
            visibility: if self.private { Visibility::Private } else { Visibility::Public },
            default_branch: Some(self.default_branch).filter(|branch| !branch.is_empty()),
            ssh_url: ssh_url(&self.ssh_url)?,
            is_archived: self.archived,
            is_being_deleted: false,
            may_administer: self.permissions.is_none_or(|permissions| permissions.admin),
        })
    }
}

#[derive(Deserialize)]
struct Key {
    id: u64,
    title: String,
    key: String,
    read_only: bool,
    created_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Pull {
    number: u64,
    html_url: String,
    title: String,
    body: String,
    head: Side,
    base: Side,
}

#[derive(Deserialize)]
struct Side {
    #[serde(rename = "ref")]
    branch: String,
    repo_id: i64,
}

impl From<Pull> for PullRequest {
    fn from(pull: Pull) -> Self {
        Self { number: pull.number, url: pull.html_url, title: pull.title, body: pull.body }
    }
}

impl Gitea {
    pub fn new(http: &Http, hostname: &Hostname, path: &ProjectPath, token: &SecretString) -> Result<Self> {
        if path.owner.contains('/') {
            return Err(Error::usage(format!("Gitea has no subgroups, so `{path}` cannot be a repository"))
                .hint(text!("give {Owner} and {Repository} one name each; a URL prefix belongs in {Hostname}"; Owner, Repository, Hostname)));
        }
        let api = Api::new(http, hostname, format!("{}/api/v1", hostname.root()), token, ADVICE)?;
        Ok(Self { api, path: path.clone() })
    }

    fn route(&self, rest: &str) -> String {
        format!("/repos/{}{rest}", self.path)
    }

    async fn find<T: DeserializeOwned>(&self, step: &str, route: &str) -> Result<Option<T>> {
        self.api.find(step, || self.api.call_json(Method::GET, route, None)).await
    }

    async fn patch(&self, step: &str, rest: &str, body: Value) -> Result<()> {
        let route = self.route(rest);
        self.api.repeat(step, || self.api.call_json::<IgnoredAny>(Method::PATCH, &route, Some(&body))).await.map(drop)
    }

    /// Every page of a list. A short page is not the last, since a server may cap the size.
    async fn list<T: DeserializeOwned + Send>(&self, step: &str, rest: &str) -> Result<Vec<T>> {
        let page = |position: Position| async move {
            let route = self.route(&format!("{rest}?limit={PAGE_SIZE}&page={}", position.number));
            let answer = self.api.send_json(Method::GET, &route, None).await?;
            let items: Vec<Value> = parse(&answer.body)?;
            let total = answer.header("x-total-count").and_then(|count| count.parse::<usize>().ok());
            let is_last = items.is_empty() || total.is_some_and(|total| position.start + items.len() >= total);
            Ok(Page::new(items, is_last))
        };
        Ok(self.api.list(step, page).await?.unwrap_or_default())
    }

    fn team_route(&self, team: &str) -> String {
        self.route(&format!("/teams/{}", segment(team)))
    }
}

#[async_trait]
impl Host for Gitea {
    fn until(&self, deadline: Deadline) -> Arc<dyn Host> {
        Arc::new(Self { api: self.api.until(deadline), ..self.clone() })
    }

    fn git_auth(&self) -> Auth {
        self.api.git_auth("git")
    }

    async fn project(&self) -> Result<Option<Project>> {
        self.find("reading the project", &self.route("")).await?.map(Repository::describe).transpose()
    }

    async fn owner(&self) -> Result<Owner> {
        let (name, route) = (&self.path.owner, format!("/orgs/{}", self.path.owner));
        // Looking up an organisation and a user take different scopes. Only the one for this owner has to succeed.
        let (organisation, user) = tokio::join!(
            self.find::<Account>("reading the owner", &route),
            self.find::<Account>("reading the token's user", "/user")
        );
        match (organisation, user) {
            (_, Ok(Some(user))) if user.username.eq_ignore_ascii_case(name) => Ok(Owner { id: user.id, is_user: true }),
            (Ok(Some(organisation)), _) => Ok(Owner { id: organisation.id, is_user: false }),
            (Err(error), _) | (_, Err(error)) => Err(error),
            (Ok(None), Ok(_)) => {
                Err(Error::new(format!("`{name}` is neither the token's user nor an organisation that it can see"))
                    .with_kind(ErrorKind::NotFound)
                    .hint(text!("check {Owner} and {Hostname}; if the project exists, this token has no access to it"; Owner, Hostname)))
            }
        }
    }

    async fn check_new_project(&self, _: &Owner, visibility: Visibility) -> Result<()> {
        is_private(visibility).map(drop)
    }

    async fn create_project(&self, owner: &Owner, visibility: Visibility, _: &str) -> Result<Project> {
        let route = if owner.is_user { "/user/repos".to_owned() } else { format!("/orgs/{}/repos", self.path.owner) };
        let body = json!({ "name": self.path.name, "private": is_private(visibility)? });
        let request =
            || async { Ok(self.api.call_json::<Repository>(Method::POST, &route, Some(&body)).await?.describe()?) };
        writes::create_project(self, &self.api, &self.path, visibility, request).await
    }

    async fn update_project(&self, visibility: Option<Visibility>, default_branch: Option<&str>) -> Result<()> {
        // A field that is null stays as it is.
        let body = json!({ "private": visibility.map(is_private).transpose()?, "default_branch": default_branch });
        self.patch("changing the project's settings", "", body).await
    }

    async fn deploy_keys(&self) -> Result<Vec<DeployKey>> {
        let describe = |listed: Key| {
            let key = listed.key.parse().ok()?;
            Some(DeployKey {
                id: listed.id,
                title: listed.title.strip_suffix(&title_suffix(&key)).unwrap_or(&listed.title).to_owned(),
                key,
                is_writable: !listed.read_only,
                is_enabled: true,
                created: listed.created_at,
                last_used: None,
                expires: None,
            })
        };
        Ok(self.list("listing deploy keys", "/keys").await?.into_iter().filter_map(describe).collect())
    }

    async fn add_deploy_key(&self, title: &str, key: &PublicKey, is_writable: bool) -> Result<()> {
        let route = self.route("/keys");
        let post = async |title: String| {
            let body = json!({ "title": title, "key": key.to_string(), "read_only": !is_writable });
            self.api.call_json::<IgnoredAny>(Method::POST, &route, Some(&body)).await.map(|_| is_writable)
        };
        let request = || async {
            match post(title.to_owned()).await {
                Err(failure) if failure.mentions(&["same name"]) => post(format!("{title}{}", title_suffix(key))).await,
                outcome => outcome,
            }
        };
        writes::add_deploy_key(self, &self.api, key, is_writable, request).await
    }

    async fn delete_deploy_key(&self, id: u64) -> Result<()> {
        let route = self.route(&format!("/keys/{id}"));
        self.api
            .find("deleting a deploy key", || self.api.call_json::<IgnoredAny>(Method::DELETE, &route, None))
            .await
            .map(drop)
    }

    async fn hooks(&self) -> Result<Vec<Hook>> {
        Ok(self
            .list::<HookRecord>("listing webhooks", "/hooks")
            .await?
            .into_iter()
            .map(|hook| hook.describe(false))
            .collect())
    }

    async fn add_hook(&self, url: &SecretString, token: &SecretString) -> Result<()> {
        let (route, mut body) = (self.route("/hooks"), new_hook(url, token));
        body["type"] = json!("gitea");
        writes::add_hook(self, &self.api, url, || self.api.call_json(Method::POST, &route, Some(&body))).await
    }

    async fn delete_hook(&self, id: u64) -> Result<()> {
        let route = self.route(&format!("/hooks/{id}"));
        self.api
            .find("deleting a webhook", || self.api.call_json::<IgnoredAny>(Method::DELETE, &route, None))
            .await
            .map(drop)
    }

    /// A team here has one permission for all of its repositories, so any access counts as the wanted one.
    async fn team_state(&self, wanted: &TeamAccess) -> Result<TeamState> {
        let route = self.team_route(&wanted.team);
        let request = || async {
            self.api.call_json::<IgnoredAny>(Method::GET, &route, None).await.map_err(|failure| match failure.kind {
                Kind::Rejected | Kind::Permanent => {
                    failure.map(|error| error.hint(text!("{Team} takes a team of the owner"; Team)))
                }
                _ => failure,
            })
        };
        if self.api.find(&format!("reading the access of `{}`", wanted.team), request).await?.is_some() {
            return Ok(TeamState::AsWanted);
        }
        let search = format!("/orgs/{}/teams/search?q={}", self.path.owner, segment(&wanted.team));
        let is_wanted =
            |team: &Value| team["name"].as_str().is_some_and(|name| name.eq_ignore_ascii_case(&wanted.team));
        match self.find::<Value>("looking for the team", &search).await {
            Ok(found) if !found.iter().filter_map(|found| found["data"].as_array()).flatten().any(is_wanted) => {
                Err(Error::new(format!("`{}` has no team `{}`", self.path.owner, wanted.team))
                    .with_kind(ErrorKind::NotFound)
                    .hint(text!("{Team} takes a team of the owner"; Team)))
            }
            // The token may lack the scope for the search, and still be allowed to grant access.
            _ => Ok(TeamState::NoAccess),
        }
    }

    async fn grant_team_access(&self, access: &TeamAccess) -> Result<()> {
        let route = self.team_route(&access.team);
        let request = || async { self.api.call_json::<IgnoredAny>(Method::PUT, &route, None).await.map(|_| true) };
        let look = || async { Ok((self.team_state(access).await? == TeamState::AsWanted).then_some(true)) };
        self.api.once(&format!("giving `{}` access", access.team), request, look).await?;
        Ok(())
    }

    async fn pull_request(&self, head: &str, base: &str) -> Result<Option<PullRequest>> {
        // Only open ones are listed unless the request says otherwise.
        let pulls: Vec<Pull> = self.list("listing pull requests", "/pulls").await?;
        let is_ours = |pull: &Pull| {
            pull.head.branch == head && pull.base.branch == base && pull.head.repo_id == pull.base.repo_id
        };
        Ok(pulls.into_iter().find(is_ours).map(PullRequest::from))
    }

    async fn open_pull_request(&self, head: &str, base: &str, title: &str, body: &str) -> Result<PullRequest> {
        let (route, body) = (self.route("/pulls"), json!({ "head": head, "base": base, "title": title, "body": body }));
        let request = || async {
            // Gitea learns of a pushed branch through a queue, and finds none until then.
            self.api.call_json::<Pull>(Method::POST, &route, Some(&body)).await.map(PullRequest::from).map_err(
                |failure| {
                    if failure.kind == Kind::Missing { Failure { kind: Kind::Transient, ..failure } } else { failure }
                },
            )
        };
        writes::open_pull_request(self, &self.api, head, base, request).await
    }

    async fn update_pull_request(&self, number: u64, title: &str, body: &str) -> Result<()> {
        self.patch("updating the pull request", &format!("/pulls/{number}"), json!({ "title": title, "body": body }))
            .await
    }
}

fn is_private(visibility: Visibility) -> Result<bool> {
    match visibility {
        Visibility::Internal => Err(Error::usage("Gitea has no internal repositories")
            .hint(text!("use {Visibility} or `public`"; Visibility = "private"))),
        _ => Ok(visibility == Visibility::Private),
    }
}

/// Titles must differ here, yet a new key is added while the one that it replaces is still there.
fn title_suffix(key: &PublicKey) -> String {
    format!(" ({:.15})", key.fingerprint())
}
