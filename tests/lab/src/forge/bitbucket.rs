//! The part of Bitbucket Server's REST API that a bootstrap uses.

use serde_json::{Value, json};

use super::paging::segments;
use super::{Hook, Project, PullRequest, PullState, State};
use crate::cluster::api::text;
use crate::host::{USER, without_comment};
use crate::{DeployKey, Reply, Request};

const GROUPS: [&str; 2] = ["sre", "dev"];
/// Small, so that every list of several rows takes several requests.
const PAGE_SIZE: usize = 2;

pub fn answer(state: &mut State, request: &Request, route: &str) -> Reply {
    if request.header("authorization").strip_prefix("Bearer ") != Some(&state.token) {
        return error(401, "Authentication failed. Please check your credentials and try again.");
    }
    let segments = segments(route);
    let route: Vec<_> = segments.iter().skip(2).map(String::as_str).collect();
    let is_asked_for =
        |parameter: &str, name: &str| request.query().get(parameter).is_none_or(|part| name.contains(part));
    let reply = match (request.call.method.as_str(), &route[..]) {
        ("GET", ["projects"]) => page(request, container("PLAT").filter(|_| is_asked_for("name", "acme"))),
        ("GET", ["projects", key]) => container(key).map_or(missing(), |found| Reply::json(200, found)),
        ("GET", ["users", USER]) => {
            Reply::json(200, json!({"id": 1, "name": USER, "slug": USER, "emailAddress": "pilot@example.com"}))
        }
        ("GET", ["groups"]) => {
            page(request, GROUPS.into_iter().filter(|name| is_asked_for("filter", name)).map(Value::from))
        }
        // flux fails for a group that has no access to the project.
        ("GET", ["projects", _, "permissions", "groups"]) => {
            let groups = GROUPS.into_iter().filter(|name| is_asked_for("filter", name));
            page(request, groups.map(|name| json!({"group": {"name": name}, "permission": "PROJECT_READ"})))
        }
        ("POST", ["projects", key, "repos"]) if container(key).is_some() => create(state, key, &request.json()),
        (_, ["projects", key, "repos", slug, rest @ ..]) => match state.find(&format!("{key}/{slug}")) {
            Some(index) => in_repository(state, index, request, rest),
            None => missing(),
        },
        _ => missing(),
    };
    reply.header("x-ausername", USER)
}

fn in_repository(state: &mut State, index: usize, request: &Request, route: &[&str]) -> Reply {
    let (body, query, id, hostname) = (request.json(), request.query(), state.next_id(), state.hostname.clone());
    let project = &mut state.projects[index];
    let branch = |name: &str| json!({"id": format!("refs/heads/{name}"), "displayId": name});
    let short = |reference: &Value| text(reference).trim_start_matches("refs/heads/").to_owned();
    match (request.call.method.as_str(), route) {
        ("GET", []) => Reply::json(200, repository(state, index)),
        ("PUT", []) => {
            project.visibility = visibility(&body).to_owned();
            Reply::json(201, repository(state, index))
        }
        ("GET", ["branches", "default"]) if project.repository.tip().is_none() => Reply::new(204, ""),
        ("GET", ["branches", "default"] | ["default-branch"]) => Reply::json(200, branch(project.repository.branch())),
        ("PUT", ["branches", "default"] | ["default-branch"]) => {
            project.repository.git(&["symbolic-ref", "HEAD", text(&body["id"])]);
            project.repository = project.repository.on(&short(&body["id"]));
            Reply::new(204, "")
        }
        ("POST", ["branches"]) => {
            project.repository.git(&["branch", &short(&body["name"]), text(&body["startPoint"])]);
            Reply::json(200, branch(&short(&body["name"])))
        }
        ("GET", ["ssh"]) => page(request, project.keys.iter().map(access_key)),
        ("POST", ["ssh"]) => {
            let (line, writable) = (text(&body["key"]["text"]), body["permission"] == "REPO_WRITE");
            let title = body["key"]["label"].as_str().or(line.split_whitespace().nth(2)).unwrap_or_default().to_owned();
            project.keys.push(DeployKey { id, title, key: without_comment(line), writable, ..DeployKey::default() });
            Reply::json(201, access_key(&project.keys[project.keys.len() - 1]))
        }
        ("PUT", ["ssh", id, "permission", permission]) => {
            let Some(key) = project.keys.iter_mut().find(|key| key.id.to_string() == *id) else { return missing() };
            key.writable = *permission == "REPO_WRITE";
            Reply::json(200, access_key(key))
        }
        ("DELETE", ["ssh", id]) => {
            project.keys.retain(|key| key.id.to_string() != *id);
            Reply::new(204, "")
        }
        ("GET", ["permissions", "groups"]) => page(
            request,
            project.teams.iter().map(|(name, permission)| json!({"group": {"name": name}, "permission": permission})),
        ),
        ("PUT", ["permissions", "groups"]) if GROUPS.contains(&&*query["name"]) => {
            project.teams.insert(query["name"].clone(), query["permission"].clone());
            Reply::new(204, "")
        }
        ("GET", ["webhooks"]) => page(request, project.hooks.iter().map(webhook)),
        ("POST", ["webhooks"]) => Reply::json(
            200,
            webhook(&state.add_hook(index, text(&body["url"]), text(&body["configuration"]["secret"]))),
        ),
        ("GET", ["webhooks", id, "latest"]) => match project.hooks.iter().find(|hook| hook.id.to_string() == *id) {
            Some(hook) if hook.has_failed => {
                Reply::json(200, json!({"id": 1, "result": {"outcome": "FAILURE", "description": "502"}}))
            }
            Some(_) => Reply::new(204, ""),
            None => missing(),
        },
        ("DELETE", ["webhooks", id]) => state.delete_hook(index, id),
        ("GET", ["pull-requests"]) => {
            let open = project.pull_requests.iter().filter(|pull| pull.state == PullState::Open);
            page(request, open.map(|pull| pull_request(&hostname, pull)))
        }
        ("POST", ["pull-requests"]) => {
            let [title, description] = ["title", "description"].map(|field| text(&body[field]).to_owned());
            let pull =
                project.add_request(short(&body["fromRef"]["id"]), short(&body["toRef"]["id"]), title, description);
            Reply::json(201, pull_request(&hostname, &pull))
        }
        (method, ["pull-requests", number]) => {
            let Some(pull) = project.pull_requests.iter_mut().find(|pull| pull.number.to_string() == *number) else {
                return missing();
            };
            if method == "PUT" && body["version"] != pull_request(&hostname, pull)["version"] {
                return error(409, "You are attempting to modify a pull request based on out-of-date information.");
            } else if method == "PUT" {
                [pull.title, pull.body] = ["title", "description"].map(|field| text(&body[field]).to_owned());
            }
            Reply::json(200, pull_request(&hostname, pull))
        }
        _ => missing(),
    }
}

fn create(state: &mut State, key: &str, body: &Value) -> Reply {
    let path = format!("{key}/{}", text(&body["name"]).to_lowercase());
    if state.find(&path).is_some() {
        return error(409, "This repository URL is already taken.");
    }
    state.create(&path, visibility(body), body["defaultBranch"].as_str().unwrap_or("master"));
    Reply::json(201, repository(state, state.projects.len() - 1))
}

fn visibility(body: &Value) -> &'static str {
    if body["public"] == true { "public" } else { "private" }
}

fn container(key: &str) -> Option<Value> {
    let known = [("PLAT", "acme"), ("~PILOT", USER)].into_iter().find(|(known, _)| known.eq_ignore_ascii_case(key));
    known.map(|(key, name)| json!({"id": key.len(), "key": key, "name": name}))
}

fn repository(state: &State, index: usize) -> Value {
    let Project { id, path, visibility, .. } = &state.projects[index];
    let (key, slug) = path.split_once('/').expect("a path starts with its project's key");
    let links =
        [("http", format!("https://{}/scm", state.hostname)), ("ssh", format!("ssh://git@{}", state.ssh_hostname))];
    let links = links.map(|(name, root)| json!({"name": name, "href": format!("{root}/{}.git", path.to_lowercase())}));
    json!({"id": id, "slug": slug, "name": slug, "scmId": "git", "public": visibility == "public", "project": container(key), "links": {"clone": links}})
}

fn access_key(key: &DeployKey) -> Value {
    let permission = if key.writable { "REPO_WRITE" } else { "REPO_READ" };
    json!({"key": {"id": key.id, "text": format!("{} {}", key.key, key.title), "label": key.title}, "permission": permission})
}

fn webhook(hook: &Hook) -> Value {
    json!({
        "id": hook.id, "url": hook.url, "active": hook.active, "events": ["repo:refs_changed"],
        "sslVerificationRequired": !hook.is_insecure,
    })
}

/// Any number that changes with the text serves as the version.
fn pull_request(hostname: &str, pull: &PullRequest) -> Value {
    json!({
        "id": pull.number, "version": pull.body.len(), "title": pull.title, "description": pull.body,
        "fromRef": {"displayId": pull.head}, "toRef": {"displayId": pull.base},
        "links": {"self": [{"href": format!("https://{hostname}/pull-requests/{}", pull.number)}]},
    })
}

fn page(request: &Request, rows: impl IntoIterator<Item = Value>) -> Reply {
    let start = request.query().get("start").and_then(|start| start.parse().ok()).unwrap_or(0);
    let mut rows = rows.into_iter().skip(start);
    let values: Value = rows.by_ref().take(PAGE_SIZE).collect();
    let next = rows.next().map(|_| start + PAGE_SIZE);
    let mut page = json!({"values": values, "start": start, "isLastPage": next.is_none()});
    if let Some(next) = next {
        page["nextPageStart"] = json!(next);
    }
    Reply::json(200, page)
}

fn missing() -> Reply {
    error(404, "The requested resource does not exist.")
}

fn error(status: u16, message: &str) -> Reply {
    Reply::json(status, json!({"errors": [{"message": message}]}))
}
