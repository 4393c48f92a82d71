//! The part of GitLab's REST API that a bootstrap uses: namespaces, projects and merge requests.

use serde_json::{Value, json};

use super::gitlab_access;
use super::paging::{page, segments};
use super::state::{Project, PullRequest, PullState, Role, State};
use crate::host::USER;
use crate::net::http::Parameters;
use crate::{Reply, Request};

/// The user's own namespace comes first; its id differs from the user's, as on a real server.
const NAMESPACES: [(u64, &str); 5] = [(10, USER), (11, "acme"), (12, "acme/platform"), (13, "sre"), (14, "dev")];

pub fn answer(state: &mut State, request: &Request, route: &str) -> Reply {
    let bearer = request.header("authorization").strip_prefix("Bearer ");
    if bearer.unwrap_or(request.header("private-token")) != state.token {
        return error(401, "401 Unauthorized");
    }
    if state.token_is_read_only && request.call.is_write() {
        let reason = "The request requires higher privileges than provided by the access token.";
        return Reply::json(403, json!({"error": "insufficient_scope", "error_description": reason, "scope": "api"}));
    }
    let segments = segments(route);
    let route: Vec<_> = segments.iter().map(String::as_str).collect();
    match (request.call.method.as_str(), &route[..]) {
        ("GET", ["user"]) => Reply::json(200, json!({"id": 1, "username": USER, "name": USER, "state": "active"})),
        ("GET", ["version" | "metadata"]) => Reply::json(200, json!({"version": "18.5.0", "enterprise": false})),
        ("GET", ["personal_access_tokens", "self"]) => {
            let scopes = if state.token_is_read_only { json!(["read_api", "read_repository"]) } else { json!(["api"]) };
            Reply::json(200, json!({"id": 1, "active": true, "scopes": scopes, "expires_at": null}))
        }
        ("GET", ["namespaces", name]) => namespace(state, name).map_or(missing("Namespace"), found),
        ("GET", ["groups", name]) => group(state, name).map_or(missing("Group"), found),
        ("POST", ["projects"]) => create(state, &request.parameters()),
        (_, ["projects", name, rest @ ..]) => match state.find(name) {
            Some(index) => in_project(state, index, request, rest),
            None => missing("Project"),
        },
        _ => not_modelled(request),
    }
}

fn in_project(state: &mut State, index: usize, request: &Request, route: &[&str]) -> Reply {
    let (project, parameters) = (&state.projects[index], request.parameters());
    match (request.call.method.as_str(), route) {
        ("GET", []) => found(describe(state, project)),
        (_, [] | ["deploy_keys" | "deploy_tokens" | "hooks" | "share", ..]) if state.role < Role::Maintainer => {
            error(403, "403 Forbidden")
        }
        ("PUT", []) if state.branch_lag > 0 && parameters.text("default_branch").is_some() => {
            state.branch_lag -= 1;
            invalid("base", "Could not change HEAD: branch does not exist")
        }
        ("PUT", []) => {
            let project = &mut state.projects[index];
            project.visibility = parameters.text("visibility").unwrap_or(project.visibility.clone());
            found(describe(state, &state.projects[index]))
        }
        ("GET", ["repository", "branches", name]) => {
            let Some(tip) = project.repository.on(name).tip() else { return missing("Branch") };
            let level = push_level(project, name);
            let can_push = level.map_or(state.role >= Role::Developer, |level| level > 0 && state.role as u8 >= level);
            found(json!({"name": name, "commit": {"id": tip}, "protected": level.is_some(), "can_push": can_push}))
        }
        ("GET", ["protected_branches"]) => {
            let mut names: Vec<_> = project.protected.iter().map(String::as_str).collect();
            names.push(project.repository.branch());
            names.dedup();
            page(state, request, names.into_iter().filter_map(|name| protection(project, name)))
        }
        ("GET", ["protected_branches", name]) => protection(project, name).map_or(error(404, "404 Not found"), found),
        ("GET", ["merge_requests"]) => {
            let is_wanted = |row: &Value| {
                let agrees = |name| parameters.text(name).is_none_or(|value| value == "all" || row[name] == value);
                ["state", "source_branch", "target_branch"].into_iter().all(agrees)
            };
            let rows = project.pull_requests.iter().rev().map(|pull| merge_request(state, project, pull));
            page(state, request, rows.filter(is_wanted))
        }
        ("POST", ["merge_requests"]) => open_merge_request(state, index, &parameters),
        (method @ ("GET" | "PUT"), ["merge_requests", number]) => {
            let mut pulls = state.projects[index].pull_requests.iter_mut();
            let Some(pull) = pulls.find(|pull| pull.number.to_string() == *number) else {
                return error(404, "404 Not found");
            };
            if method == "PUT" {
                pull.title = parameters.text("title").unwrap_or(pull.title.clone());
                pull.body = parameters.text("description").unwrap_or(pull.body.clone());
                if parameters.text("state_event").as_deref() == Some("close") {
                    pull.state = PullState::Closed;
                }
            }
            let pull = pull.clone();
            found(merge_request(state, &state.projects[index], &pull))
        }
        _ => gitlab_access::answer(state, index, request, route),
    }
}

fn create(state: &mut State, parameters: &Parameters) -> Reply {
    let Some(namespace) = namespace(state, &parameters.text("namespace_id").unwrap_or(USER.to_owned())) else {
        return invalid("namespace", "is not valid");
    };
    let Some(name) = parameters.text("path").or(parameters.text("name")) else {
        return Reply::json(400, json!({"error": "name, path are missing, at least one parameter must be provided"}));
    };
    let path = format!("{}/{name}", namespace["full_path"].as_str().unwrap_or_default());
    if state.find(&path).is_some() {
        return invalid("path", "has already been taken");
    }
    let has_readme = parameters.flag("initialize_with_readme") == Some(true);
    let branch = parameters.text("default_branch").filter(|_| has_readme).unwrap_or("main".to_owned());
    let project = state.create(&path, &parameters.text("visibility").unwrap_or("private".to_owned()), &branch).clone();
    if has_readme {
        project.repository.commit(&[("README.md", &format!("# {name}\n"))]);
    }
    Reply::json(201, describe(state, &project))
}

fn open_merge_request(state: &mut State, index: usize, parameters: &Parameters) -> Reply {
    let [head, base, title, body] = ["source_branch", "target_branch", "title", "description"]
        .map(|name| parameters.text(name).unwrap_or_default());
    if let Some(left) = state.branch_lag.checked_sub(1) {
        state.branch_lag = left;
        return invalid("source_branch", "does not exist");
    }
    let project = &mut state.projects[index];
    if let Some(open) = project.open_request(&head) {
        let reason = format!("Another open merge request already exists for this source branch: !{}", open.number);
        return Reply::json(409, json!({"message": [reason]}));
    }
    if project.repository.on(&head).tip().is_none() {
        return invalid("source_branch", "does not exist");
    }
    let pull = project.add_request(head, base, title, body);
    Reply::json(201, merge_request(state, &state.projects[index], &pull))
}

fn namespace(state: &State, name: &str) -> Option<Value> {
    let (id, path) = NAMESPACES.iter().find(|(id, path)| path.eq_ignore_ascii_case(name) || id.to_string() == name)?;
    let last = path.rsplit('/').next();
    Some(json!({
        "id": id, "name": last, "path": last, "full_path": path, "kind": if *path == USER { "user" } else { "group" },
        "visibility": "public", "web_url": format!("https://{}/{path}", state.hostname),
    }))
}

pub(super) fn group(state: &State, name: &str) -> Option<Value> {
    namespace(state, name).filter(|namespace| namespace["kind"] == "group")
}

/// The role needed to push to a protected branch, 0 for nobody. The default branch is protected from its creation.
fn push_level(project: &Project, branch: &str) -> Option<u8> {
    if project.protected.iter().any(|name| name == branch) {
        return Some(0);
    }
    (branch == project.repository.branch() && project.repository.tip().is_some()).then_some(Role::Maintainer as u8)
}

fn protection(project: &Project, branch: &str) -> Option<Value> {
    let levels = |level: u8| json!([{"id": 1, "access_level": level, "deploy_key_id": null}]);
    Some(json!({
        "id": 1, "name": branch, "allow_force_push": false, "push_access_levels": levels(push_level(project, branch)?),
        "merge_access_levels": levels(Role::Maintainer as u8),
    }))
}

fn describe(state: &State, project: &Project) -> Value {
    let (owner, name) = project.path.rsplit_once('/').expect("a path starts with its namespace");
    let share = |(path, level): (&String, &String)| {
        let group = group(state, path).unwrap_or_default();
        json!({"group_id": group["id"], "group_name": group["name"], "group_full_path": path,
               "group_access_level": level.parse::<u8>().ok()})
    };
    json!({
        "id": project.id, "name": name, "path": name, "path_with_namespace": project.path, "description": null,
        "namespace": namespace(state, owner), "visibility": project.visibility, "archived": project.archived,
        "default_branch": project.repository.branch(), "empty_repo": project.repository.tip().is_none(),
        "marked_for_deletion_on": project.marked_for_deletion.then_some("2026-01-01"),
        "web_url": state.web_url(project), "http_url_to_repo": state.web_url(project) + ".git",
        "ssh_url_to_repo": state.ssh_url(project),
        "permissions": {"project_access": null, "group_access": {"access_level": state.role as u8}},
        "shared_with_groups": project.teams.iter().map(share).collect::<Value>(),
    })
}

fn merge_request(state: &State, project: &Project, pull: &PullRequest) -> Value {
    let status = match pull.state {
        PullState::Open => "opened",
        PullState::Closed => "closed",
        PullState::Merged => "merged",
    };
    json!({
        "id": project.id * 1000 + pull.number, "iid": pull.number, "project_id": project.id, "state": status,
        "title": pull.title, "description": pull.body, "source_branch": pull.head, "target_branch": pull.base,
        "web_url": format!("{}/-/merge_requests/{}", state.web_url(project), pull.number),
    })
}

pub(super) fn found(body: Value) -> Reply {
    Reply::json(200, body)
}

pub(super) fn error(status: u16, message: &str) -> Reply {
    Reply::json(status, json!({"message": message}))
}

pub(super) fn missing(what: &str) -> Reply {
    error(404, &format!("404 {what} Not Found"))
}

pub(super) fn invalid(field: &str, reason: &str) -> Reply {
    Reply::json(400, json!({"message": {field: [reason]}}))
}

pub(super) fn not_modelled(request: &Request) -> Reply {
    error(501, &format!("the stand-in has no {} {}", request.call.method, request.call.path()))
}
