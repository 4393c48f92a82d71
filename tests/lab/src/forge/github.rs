//! The part of GitHub's REST API that a bootstrap uses.

use serde_json::{Map, Value, json};

use super::Hook;
use super::github_app;
use super::paging::{page, segments};
use super::state::{Project, PullRequest, PullState, Role, State, TIMESTAMP};
use crate::cluster::api::text;
use crate::host::{USER, without_comment};
use crate::net::http::Parameters;
use crate::{DeployKey, Reply, Request};

const ORGANISATION: &str = "acme";
const TEAMS: [&str; 2] = ["sre", "dev"];
const PERMISSIONS: [&str; 5] = ["pull", "triage", "push", "maintain", "admin"];
const DOCUMENTATION: &str = "https://docs.github.com/rest";

pub fn answer(state: &mut State, request: &Request, route: &str) -> Reply {
    let segments = segments(route);
    let route: Vec<_> = segments.iter().map(String::as_str).collect();
    let token = request.header("authorization").split_once(' ').unwrap_or_default().1;
    if request.header("user-agent").is_empty() {
        return error(403, "Request forbidden by administrative rules. Please send a User-Agent header");
    }
    if let ("POST", ["app", "installations", id, "access_tokens"]) = (request.call.method.as_str(), &route[..]) {
        return github_app::issue_token(state, token, id);
    }
    if state.installation_tokens.iter().any(|known| known == token) {
        return match route[..] {
            ["user", ..] => error(403, "Resource not accessible by integration"),
            _ => dispatch(state, request, &route),
        };
    }
    if token != state.token {
        return error(401, "Bad credentials");
    }
    let scopes = if state.token_is_read_only { "read:org" } else { "admin:org, repo" };
    let reply = if state.token_is_read_only && request.call.is_write() {
        error(403, "Resource not accessible by personal access token")
            .header("x-accepted-github-permissions", "administration=write")
    } else {
        dispatch(state, request, &route)
    };
    reply.header("x-oauth-scopes", scopes)
}

fn dispatch(state: &mut State, request: &Request, route: &[&str]) -> Reply {
    let is = |name: &str, known: &str| name.eq_ignore_ascii_case(known);
    match (request.call.method.as_str(), route) {
        ("GET", ["meta"]) => {
            Reply::json(200, json!({"verifiable_password_authentication": false, "installed_version": "3.19.0"}))
        }
        ("GET", ["user"]) => Reply::json(200, account(state, USER)),
        ("GET", ["users", name]) if is(name, USER) => Reply::json(200, account(state, USER)),
        ("GET", ["users" | "orgs", name]) if is(name, ORGANISATION) => Reply::json(200, account(state, ORGANISATION)),
        ("POST", ["user", "repos"]) => create(state, USER, &request.parameters()),
        ("POST", ["orgs", name, "repos"]) if is(name, ORGANISATION) => {
            create(state, ORGANISATION, &request.parameters())
        }
        ("GET", ["users" | "orgs", _]) | ("POST", ["orgs", _, "repos"]) => not_found(),
        ("GET", ["orgs", _, "teams", team]) if TEAMS.contains(team) => Reply::json(200, json!({"slug": team})),
        ("GET", ["orgs", _, "teams", _]) => not_found(),
        (_, ["orgs", _, "teams", team, "repos", owner, name]) => match state.find(&format!("{owner}/{name}")) {
            Some(index) if TEAMS.contains(team) => team_access(state, index, request, team),
            _ => not_found(),
        },
        (_, ["repos", owner, name, rest @ ..]) => in_project(state, &format!("{owner}/{name}"), request, rest),
        (_, ["repositories", id, rest @ ..]) => in_project(state, id, request, rest),
        _ => not_modelled(request),
    }
}

fn in_project(state: &mut State, name: &str, request: &Request, route: &[&str]) -> Reply {
    let Some(index) = state.find(name) else { return not_found() };
    let (project, parameters) = (&state.projects[index], request.parameters());
    if project.archived && request.call.is_write() {
        return error(403, "Repository was archived so is read-only.");
    }
    match (request.call.method.as_str(), route) {
        ("GET", []) => Reply::json(200, repository(state, project)),
        (_, [] | ["hooks", ..]) if state.role < Role::Maintainer => not_found(),
        (_, ["keys", ..]) if state.role < Role::Maintainer && !state.may_manage_keys => not_found(),
        ("GET", ["hooks"]) => page(state, request, project.hooks.iter().map(webhook)),
        ("POST", ["hooks"]) => add_hook(state, index, &request.json()["config"]),
        ("DELETE", ["hooks", id]) => state.delete_hook(index, id),
        ("PATCH", []) => {
            let project = &mut state.projects[index];
            project.visibility = visibility(&parameters).unwrap_or(project.visibility.clone());
            Reply::json(200, repository(state, &state.projects[index]))
        }
        ("GET", ["branches", name @ ..]) => {
            let name = name.join("/");
            let Some(tip) = project.repository.on(&name).tip() else { return error(404, "Branch not found") };
            let commit = json!({"sha": tip, "url": state.web_url(project)});
            Reply::json(200, json!({"name": name, "commit": commit, "protected": project.protected.contains(&name)}))
        }
        ("GET", ["keys"]) => page(state, request, project.keys.iter().map(|key| deploy_key(state, key))),
        ("POST", ["keys"]) => add_key(state, index, &parameters),
        ("DELETE", ["keys", id]) => {
            state.projects[index].keys.retain(|key| key.id.to_string() != *id);
            Reply::new(204, "")
        }
        ("GET", ["teams"]) => {
            let row = |(slug, permission)| json!({"id": 1, "slug": slug, "name": slug, "permission": permission});
            page(state, request, project.teams.iter().map(row))
        }
        ("GET", ["pulls"]) => {
            let wanted = parameters.text("state").unwrap_or("open".to_owned());
            // GitHub ignores a `head` that does not name its owner.
            let head = parameters.text("head").and_then(|head| Some(head.split_once(':')?.1.to_owned()));
            let base = parameters.text("base");
            let rows = project.pull_requests.iter().rev().filter(|pull| {
                head.as_ref().is_none_or(|head| *head == pull.head)
                    && base.as_ref().is_none_or(|base| *base == pull.base)
            });
            let rows = rows.map(|pull| pull_request(state, project, pull));
            page(state, request, rows.filter(|row| wanted == "all" || row["state"] == wanted))
        }
        ("POST", ["pulls"]) => open_pull_request(state, index, &parameters),
        (method @ ("GET" | "PATCH"), ["pulls", number]) => {
            let mut pulls = state.projects[index].pull_requests.iter_mut();
            let Some(pull) = pulls.find(|pull| pull.number.to_string() == *number) else { return not_found() };
            if method == "PATCH" {
                pull.title = parameters.text("title").unwrap_or(pull.title.clone());
                pull.body = parameters.text("body").unwrap_or(pull.body.clone());
                if parameters.text("state").as_deref() == Some("closed") {
                    pull.state = PullState::Closed;
                }
            }
            let pull = pull.clone();
            Reply::json(200, pull_request(state, &state.projects[index], &pull))
        }
        _ => not_modelled(request),
    }
}

fn visibility(parameters: &Parameters) -> Option<String> {
    let from_flag = parameters.flag("private").map(|private| if private { "private" } else { "public" }.to_owned());
    parameters.text("visibility").or(from_flag)
}

fn create(state: &mut State, owner: &str, parameters: &Parameters) -> Reply {
    let Some(name) = parameters.text("name") else { return invalid("Repository", "name is missing") };
    let path = format!("{owner}/{name}");
    if state.find(&path).is_some() {
        let cause = json!({"resource": "Repository", "code": "custom", "field": "name",
                           "message": "name already exists on this account"});
        let summary = "Repository creation failed.";
        return Reply::json(422, json!({"message": summary, "errors": [cause], "documentation_url": DOCUMENTATION}));
    }
    // A user's repository has no `visibility` parameter.
    let personal = parameters.flag("private").filter(|private| *private).map(|_| "private".to_owned());
    let visibility = if owner == USER { personal } else { visibility(parameters) };
    let project = state.create(&path, visibility.as_deref().unwrap_or("public"), "main").clone();
    if parameters.flag("auto_init") == Some(true) {
        project.repository.commit(&[("README.md", &format!("# {name}\n"))]);
    }
    Reply::json(201, repository(state, &project))
}

fn add_key(state: &mut State, index: usize, parameters: &Parameters) -> Reply {
    let key = without_comment(&parameters.text("key").unwrap_or_default());
    if state.deploy_keys_are_disabled {
        return invalid("PublicKey", "Deploy keys are disabled for this repository");
    }
    if russh::keys::PublicKey::from_openssh(&key).is_err() {
        return invalid("PublicKey", "key is invalid. You must supply a key in OpenSSH public key format");
    }
    if state.knows_key(&key) {
        return invalid("PublicKey", "key is already in use");
    }
    let (title, writable) = (parameters.text("title").unwrap_or_default(), parameters.flag("read_only") != Some(true));
    let key = DeployKey { id: state.next_id(), title, key, writable, ..DeployKey::default() };
    state.projects[index].keys.push(key.clone());
    Reply::json(201, deploy_key(state, &key))
}

fn add_hook(state: &mut State, index: usize, config: &Value) -> Reply {
    if state.projects[index].hooks.iter().any(|hook| config["url"] == hook.url) {
        return invalid("Hook", "Hook already exists on this repository");
    }
    Reply::json(201, webhook(&state.add_hook(index, text(&config["url"]), text(&config["secret"]))))
}

fn webhook(hook: &Hook) -> Value {
    let last_response = match hook.has_failed {
        true => json!({"code": 502, "status": "connection_error", "message": "failed to connect to host"}),
        false => json!({"code": null, "status": "unused", "message": null}),
    };
    let insecure = if hook.is_insecure { "1" } else { "0" };
    let config = json!({"url": hook.url, "content_type": "json", "insecure_ssl": insecure, "secret": "********"});
    json!({"id": hook.id, "active": hook.active, "events": ["push"], "config": config, "last_response": last_response})
}

fn team_access(state: &mut State, index: usize, request: &Request, team: &str) -> Reply {
    let project = &state.projects[index];
    match (request.call.method.as_str(), project.teams.get(team)) {
        ("PUT", _) => {
            let permission = request.parameters().text("permission").unwrap_or("push".to_owned());
            state.projects[index].teams.insert(team.to_owned(), permission);
            Reply::new(204, "")
        }
        ("GET", None) => not_found(),
        ("GET", Some(granted)) if request.header("accept").contains("repository+json") => {
            let mut body = repository(state, project);
            body["permissions"] = permissions(granted);
            Reply::json(200, body)
        }
        ("GET", Some(_)) => Reply::new(204, ""),
        _ => not_modelled(request),
    }
}

fn open_pull_request(state: &mut State, index: usize, parameters: &Parameters) -> Reply {
    let [head, base, title, body] =
        ["head", "base", "title", "body"].map(|name| parameters.text(name).unwrap_or_default());
    let head = head.rsplit(':').next().unwrap_or_default().to_owned();
    let project = &mut state.projects[index];
    if project.open_request(&head).is_some() {
        return invalid("PullRequest", &format!("A pull request already exists for {ORGANISATION}:{head}."));
    }
    if body.chars().count() > 65_536 {
        return invalid("Issue", "body is too long (maximum is 65536 characters)");
    }
    match (project.repository.on(&head).tip(), project.repository.on(&base).tip()) {
        (Some(ahead), Some(behind)) if ahead != behind => {
            let pull = project.add_request(head, base, title, body);
            Reply::json(201, pull_request(state, &state.projects[index], &pull))
        }
        _ => invalid("PullRequest", &format!("No commits between {base} and {head}")),
    }
}

fn account(state: &State, login: &str) -> Value {
    let url = format!("https://{}/api/v3/users/{login}", state.hostname);
    let (id, kind) = if login == USER { (1, "User") } else { (2, "Organization") };
    let mut account = json!({
        "login": login, "id": id, "node_id": format!("account-{id}"), "type": kind, "url": url, "gravatar_id": "",
        "site_admin": false,
    });
    let links =
        "avatar events followers following gists html organizations received_events repos starred subscriptions";
    for link in links.split(' ') {
        account[format!("{link}_url")] = json!(format!("{url}/{link}"));
    }
    account
}

fn permissions(highest: &str) -> Value {
    let rank = PERMISSIONS.iter().position(|name| *name == highest);
    let granted = PERMISSIONS.iter().enumerate().map(|(index, name)| (name.to_string(), json!(Some(index) <= rank)));
    granted.collect::<Map<_, _>>().into()
}

fn repository(state: &State, project: &Project) -> Value {
    let (owner, name) = project.path.split_once('/').expect("a path starts with its owner");
    let highest = match state.role {
        Role::Reporter => "pull",
        Role::Developer => "push",
        Role::Maintainer => "admin",
    };
    json!({
        "id": project.id, "node_id": format!("repository-{}", project.id), "name": name, "full_name": project.path,
        "owner": account(state, owner), "private": project.visibility != "public", "visibility": project.visibility,
        "archived": project.archived, "disabled": false, "fork": false, "permissions": permissions(highest),
        "default_branch": project.repository.branch(), "ssh_url": state.ssh_url(project),
        "url": format!("https://{}/api/v3/repos/{}", state.hostname, project.path),
        "html_url": state.web_url(project), "clone_url": state.web_url(project) + ".git",
    })
}

fn deploy_key(state: &State, key: &DeployKey) -> Value {
    json!({
        "id": key.id, "key": key.key, "title": key.title, "read_only": !key.writable, "verified": true,
        "enabled": !state.deploy_keys_are_disabled, "last_used": key.last_used, "created_at": TIMESTAMP,
        "url": format!("https://{}/api/v3/keys/{}", state.hostname, key.id),
    })
}

fn pull_request(state: &State, project: &Project, pull: &PullRequest) -> Value {
    let url = format!("{}/pull/{}", state.web_url(project), pull.number);
    let side = |branch: &str| json!({"ref": branch, "sha": project.repository.on(branch).tip().unwrap_or_default()});
    let is_merged = pull.state == PullState::Merged;
    json!({
        "id": project.id * 1000 + pull.number, "node_id": "pull", "number": pull.number, "url": url, "html_url": url,
        "title": pull.title, "body": pull.body, "head": side(&pull.head), "base": side(&pull.base), "locked": false,
        "state": if pull.state == PullState::Open { "open" } else { "closed" }, "user": account(state, USER),
        "merged_at": is_merged.then_some(TIMESTAMP), "created_at": TIMESTAMP,
        "updated_at": TIMESTAMP,
    })
}

pub(super) fn error(status: u16, message: &str) -> Reply {
    Reply::json(status, json!({"message": message, "documentation_url": DOCUMENTATION, "status": status.to_string()}))
}

pub(super) fn not_found() -> Reply {
    error(404, "Not Found")
}

fn invalid(resource: &str, message: &str) -> Reply {
    let cause = json!({"resource": resource, "code": "custom", "message": message});
    Reply::json(422, json!({"message": "Validation Failed", "errors": [cause], "documentation_url": DOCUMENTATION}))
}

fn not_modelled(request: &Request) -> Reply {
    error(501, &format!("the stand-in has no {} {}", request.call.method, request.call.path()))
}
