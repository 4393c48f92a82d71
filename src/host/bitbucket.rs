//! Bitbucket Server and Data Center. A repository's owner is the key of its project, or `~` and a user's login.

use std::sync::Arc;

use async_trait::async_trait;
use http::Method;
use secrecy::{ExposeSecret, SecretString};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::api::{Advice, Api, segment};
use super::bitbucket_records::{
    AccessKey, BranchRecord, Container, Grant, Group, PUSH_EVENT, PageRecord, Pull, RepositoryRecord, Webhook,
};
use super::paging::{PAGE_SIZE, Page, Position};
use super::{Host, writes};
use crate::credentials::PublicKey;
use crate::error::{Error, ErrorKind, Result};
use crate::git::Auth;
use crate::net::{Deadline, Http};
use crate::state::{DeployKey, Hook, Owner, Project, PullRequest, TeamState};
use crate::text::text;
use crate::values::{Hostname, ProjectPath, TeamAccess, Visibility};

const ADVICE: Advice = Advice {
    // The server also answers "unauthorised" to a valid token that lacks a permission.
    rejected: "set `BITBUCKET_TOKEN` to an HTTP access token that has not expired, with admin permission on the repository",
    forbidden: "the token needs admin permission on the repository, and on its project to create it",
};
const LONGEST_DESCRIPTION: usize = 32_000;

#[derive(Clone)]
pub struct Bitbucket {
    api: Api,
    hostname: Hostname,
    path: ProjectPath,
    token: SecretString,
}

/// The key of the project with this name, since flux's `--owner` is the name. Without such a project it is taken
/// for the key itself.
pub async fn project_key(http: &Http, hostname: &Hostname, token: &SecretString, name: &str) -> Result<String> {
    let api = api(http, hostname, token)?;
    let found: Vec<Container> =
        list(&api, "looking for the project", &format!("/api/1.0/projects?name={}", segment(name))).await?;
    match found.into_iter().find(|project| project.name == name) {
        Some(project) => Ok(project.key),
        None if name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') => Ok(name.to_ascii_uppercase()),
        None => Err(api.no_such_owner(name)),
    }
}

fn api(http: &Http, hostname: &Hostname, token: &SecretString) -> Result<Api> {
    Api::new(http, hostname, format!("{}/rest", hostname.root()), token, ADVICE)
}

async fn list<T: DeserializeOwned + Send>(api: &Api, step: &str, route: &str) -> Result<Vec<T>> {
    let page = |position: Position| async move {
        let joint = if route.contains('?') { '&' } else { '?' };
        let route = format!("{route}{joint}limit={PAGE_SIZE}&start={}", position.start);
        let page: PageRecord = api.call_json(Method::GET, &route, None).await?;
        Ok(Page { items: page.values, is_last: page.is_last_page, next_start: page.next_page_start })
    };
    Ok(api.list(step, page).await?.unwrap_or_default())
}

impl Bitbucket {
    pub fn new(http: &Http, hostname: &Hostname, path: &ProjectPath, token: &SecretString) -> Result<Self> {
        Ok(Self {
            api: api(http, hostname, token)?,
            hostname: hostname.clone(),
            path: path.clone(),
            token: token.clone(),
        })
    }

    fn route(&self, rest: &str) -> String {
        format!("/api/1.0/projects/{}/repos/{}{rest}", self.path.owner, self.path.name)
    }

    fn key_route(&self, rest: &str) -> String {
        format!("/keys/1.0/projects/{}/repos/{}/ssh{rest}", self.path.owner, self.path.name)
    }

    async fn find<T: DeserializeOwned>(&self, step: &str, route: &str) -> Result<Option<T>> {
        self.api.find(step, || self.api.call_json(Method::GET, route, None)).await
    }

    async fn put(&self, step: &str, route: &str, body: Option<Value>) -> Result<()> {
        self.api.repeat(step, || self.api.call_json::<IgnoredAny>(Method::PUT, route, body.as_ref())).await.map(drop)
    }

    async fn delete(&self, step: &str, route: &str) -> Result<()> {
        self.api.find(step, || self.api.call_json::<IgnoredAny>(Method::DELETE, route, None)).await.map(drop)
    }
}

#[async_trait]
impl Host for Bitbucket {
    fn until(&self, deadline: Deadline) -> Arc<dyn Host> {
        Arc::new(Self { api: self.api.until(deadline), ..self.clone() })
    }

    fn git_auth(&self) -> Auth {
        // A password would need the name of the token's user, which a project's token does not have.
        Auth::Bearer(self.token.clone())
    }

    async fn project(&self) -> Result<Option<Project>> {
        let (own_route, branch_route) = (self.route(""), self.route("/default-branch"));
        let (repository, branch) = tokio::try_join!(
            self.find::<RepositoryRecord>("reading the project", &own_route),
            self.find::<BranchRecord>("reading the default branch", &branch_route),
        )?;
        repository
            .map(|found| found.describe(&self.path, &self.hostname, branch.map(|branch| branch.display_id)))
            .transpose()
    }

    async fn owner(&self) -> Result<Owner> {
        let found: Option<Container> =
            self.find("reading the owner", &format!("/api/1.0/projects/{}", self.path.owner)).await?;
        let found = found.ok_or_else(|| {
            self.api
                .no_such_owner(&self.path.owner)
                .hint(text!("for a user's own repository, pass {Personal}"; Personal))
        })?;
        Ok(Owner { id: found.id, is_user: found.key.starts_with('~') })
    }

    async fn check_new_project(&self, _: &Owner, visibility: Visibility) -> Result<()> {
        is_public(visibility).map(drop)
    }

    async fn create_project(&self, _: &Owner, visibility: Visibility, branch: &str) -> Result<Project> {
        let route = format!("/api/1.0/projects/{}/repos", self.path.owner);
        let body =
            json!({"name": self.path.name, "scmId": "git", "public": is_public(visibility)?, "defaultBranch": branch});
        let request = || async {
            let created: RepositoryRecord = self.api.call_json(Method::POST, &route, Some(&body)).await?;
            Ok(created.describe(&self.path, &self.hostname, None)?)
        };
        writes::create_project(self, &self.api, &self.path, visibility, request).await
    }

    async fn update_project(&self, visibility: Option<Visibility>, default_branch: Option<&str>) -> Result<()> {
        if let Some(visibility) = visibility {
            self.put(
                "changing the project's settings",
                &self.route(""),
                Some(json!({"public": is_public(visibility)?})),
            )
            .await?;
        }
        let Some(branch) = default_branch else { return Ok(()) };
        self.put(
            "changing the default branch",
            &self.route("/default-branch"),
            Some(json!({"id": format!("refs/heads/{branch}")})),
        )
        .await
    }

    async fn deploy_keys(&self) -> Result<Vec<DeployKey>> {
        Ok(list(&self.api, "listing access keys", &self.key_route(""))
            .await?
            .into_iter()
            .filter_map(AccessKey::describe)
            .collect())
    }

    async fn add_deploy_key(&self, title: &str, key: &PublicKey, is_writable: bool) -> Result<()> {
        // Older servers take the label from the key's comment.
        let body = json!({"key": {"text": format!("{key} {title}"), "label": title}, "permission": key_permission(is_writable)});
        let route = self.key_route("");
        let request =
            || async { Ok(self.api.call_json::<AccessKey>(Method::POST, &route, Some(&body)).await?.is_writable()) };
        writes::add_deploy_key(self, &self.api, key, is_writable, request).await
    }

    async fn set_key_permission(&self, key: &DeployKey, is_writable: bool) -> Result<()> {
        let route = self.key_route(&format!("/{}/permission/{}", key.id, key_permission(is_writable)));
        self.put("changing the access key's permission", &route, None).await
    }

    async fn delete_deploy_key(&self, id: u64) -> Result<()> {
        self.delete("deleting an access key", &self.key_route(&format!("/{id}"))).await
    }

    async fn hooks(&self) -> Result<Vec<Hook>> {
        Ok(list::<Webhook>(&self.api, "listing webhooks", &self.route("/webhooks"))
            .await?
            .into_iter()
            .map(Hook::from)
            .collect())
    }

    async fn delivery_failure(&self, hook: &Hook) -> Result<Option<String>> {
        let route = self.route(&format!("/webhooks/{}/latest", hook.id));
        let latest: Value = self.find("reading the webhook's latest delivery", &route).await?.unwrap_or_default();
        if !matches!(latest["result"]["outcome"].as_str(), Some("FAILURE" | "ERROR")) {
            return Ok(None);
        }
        // The description of an error may quote the hook's address, whose path is a secret.
        Ok(Some(match latest["result"]["description"].as_str().and_then(|text| text.parse::<u16>().ok()) {
            Some(code) => format!("the answer was {code}"),
            None => "Bitbucket got no answer".to_owned(),
        }))
    }

    async fn add_hook(&self, url: &SecretString, token: &SecretString) -> Result<()> {
        let body = json!({"name": "Flux", "url": url.expose_secret(), "events": [PUSH_EVENT], "active": true,
                          "sslVerificationRequired": true, "configuration": {"secret": token.expose_secret()}});
        let route = self.route("/webhooks");
        writes::add_hook(self, &self.api, url, || self.api.call_json(Method::POST, &route, Some(&body))).await
    }

    async fn delete_hook(&self, id: u64) -> Result<()> {
        self.delete("deleting a webhook", &self.route(&format!("/webhooks/{id}"))).await
    }

    async fn team_state(&self, wanted: &TeamAccess) -> Result<TeamState> {
        let (permission, filter) = (group_permission(wanted)?, segment(&wanted.team));
        let is_wanted = |group: &Group| group.name.eq_ignore_ascii_case(&wanted.team);
        let grants: Vec<Grant> =
            list(&self.api, "reading the groups' access", &self.route(&format!("/permissions/groups?filter={filter}")))
                .await?;
        if let Some(grant) = grants.iter().find(|grant| is_wanted(&grant.group)) {
            return Ok(TeamState::with_access(grant.permission == permission));
        }
        match list::<String>(&self.api, "looking for the group", &format!("/api/1.0/groups?filter={filter}")).await {
            Ok(names) if !names.iter().any(|name| name.eq_ignore_ascii_case(&wanted.team)) => {
                Err(Error::new(format!("{} has no group `{}`", self.hostname, wanted.team))
                    .with_kind(ErrorKind::NotFound)
                    .hint(text!("check {Team}"; Team)))
            }
            // A token may be allowed to grant access without being allowed to list groups.
            _ => Ok(TeamState::NoAccess),
        }
    }

    async fn grant_team_access(&self, access: &TeamAccess) -> Result<()> {
        let route = self.route(&format!(
            "/permissions/groups?name={}&permission={}",
            segment(&access.team),
            group_permission(access)?
        ));
        self.put(&format!("giving `{}` access", access.team), &route, None).await
    }

    async fn pull_request(&self, head: &str, base: &str) -> Result<Option<PullRequest>> {
        let route = self.route(&format!(
            "/pull-requests?state=OPEN&direction=OUTGOING&at={}",
            segment(&format!("refs/heads/{head}"))
        ));
        let open: Vec<Pull> = list(&self.api, "listing pull requests", &route).await?;
        Ok(open
            .into_iter()
            .find(|pull| pull.from_ref.display_id == head && pull.to_ref.display_id == base)
            .map(PullRequest::from))
    }

    async fn open_pull_request(&self, head: &str, base: &str, title: &str, body: &str) -> Result<PullRequest> {
        let side = |branch| json!({"id": format!("refs/heads/{branch}"), "repository": {"slug": self.path.name, "project": {"key": self.path.owner}}});
        let body =
            json!({"title": title, "description": description(body), "fromRef": side(head), "toRef": side(base)});
        let route = self.route("/pull-requests");
        let request =
            || async { self.api.call_json::<Pull>(Method::POST, &route, Some(&body)).await.map(PullRequest::from) };
        writes::open_pull_request(self, &self.api, head, base, request).await
    }

    async fn update_pull_request(&self, number: u64, title: &str, body: &str) -> Result<()> {
        let route = self.route(&format!("/pull-requests/{number}"));
        let request = || async {
            let Pull { version, reviewers, .. } = self.api.call_json(Method::GET, &route, None).await?;
            let edit =
                json!({"version": version, "title": title, "description": description(body), "reviewers": reviewers});
            self.api.call_json::<IgnoredAny>(Method::PUT, &route, Some(&edit)).await
        };
        self.api.repeat("updating the pull request", request).await.map(drop)
    }
}

fn description(body: &str) -> &str {
    &body[..body.floor_char_boundary(LONGEST_DESCRIPTION)]
}

fn is_public(visibility: Visibility) -> Result<bool> {
    match visibility {
        Visibility::Internal => Err(Error::usage("Bitbucket Server has no internal repositories")
            .hint(text!("use {Visibility} or `public`"; Visibility = "private"))),
        _ => Ok(visibility == Visibility::Public),
    }
}

fn key_permission(is_writable: bool) -> &'static str {
    if is_writable { "REPO_WRITE" } else { "REPO_READ" }
}

fn group_permission(access: &TeamAccess) -> Result<&'static str> {
    match access.permission.as_str() {
        "pull" | "triage" => Ok("REPO_READ"),
        "push" | "maintain" => Ok("REPO_WRITE"),
        "admin" => Ok("REPO_ADMIN"),
        other => Err(Error::usage(format!("Bitbucket Server has no permission `{}`", other.escape_debug()))
            .hint(text!("{Team} takes pull, push or admin after the colon"; Team))),
    }
}
