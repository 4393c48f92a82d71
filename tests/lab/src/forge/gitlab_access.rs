//! Who else may reach a GitLab project, or hears from it: deploy keys, deploy tokens, groups and webhooks.

use serde_json::{Value, json};

use super::gitlab::{error, found, group, invalid, missing, not_modelled};
use super::paging::page;
use super::state::{DeployToken, State, TIMESTAMP, new_secret};
use crate::host::without_comment;
use crate::net::http::Parameters;
use crate::{DeployKey, Reply, Request};

pub fn answer(state: &mut State, index: usize, request: &Request, route: &[&str]) -> Reply {
    let (project, parameters) = (&state.projects[index], request.parameters());
    match (request.call.method.as_str(), route) {
        ("GET", ["deploy_keys"]) => page(state, request, project.keys.iter().map(deploy_key)),
        ("POST", ["deploy_keys"]) => add_key(state, index, &parameters),
        ("PUT", ["deploy_keys", id]) => {
            let mut keys = state.projects[index].keys.iter_mut();
            let Some(key) = keys.find(|key| key.id.to_string() == *id) else { return missing("Deploy key") };
            key.writable = parameters.flag("can_push").unwrap_or(key.writable);
            key.title = parameters.text("title").unwrap_or(key.title.clone());
            found(deploy_key(key))
        }
        ("DELETE", ["deploy_keys", id]) => {
            remove(&mut state.projects[index].keys, "Deploy key", |key| key.id.to_string() == *id)
        }
        ("GET", ["deploy_tokens"]) => page(state, request, project.deploy_tokens.iter().map(deploy_token)),
        ("POST", ["deploy_tokens"]) => add_token(state, index, &parameters),
        ("DELETE", ["deploy_tokens", id]) => {
            remove(&mut state.projects[index].deploy_tokens, "Deploy Token", |token| token.id.to_string() == *id)
        }
        ("GET", ["hooks"]) => page(state, request, project.hooks.iter().map(webhook)),
        ("POST", ["hooks"]) => match parameters.text("url").filter(|url| !url.contains("//10.")) {
            Some(url) => {
                Reply::json(201, webhook(&state.add_hook(index, &url, &parameters.text("token").unwrap_or_default())))
            }
            None => Reply::json(422, json!({"error": "Invalid url given"})),
        },
        ("GET", ["hooks", id, "events"]) => match project.hooks.iter().find(|hook| hook.id.to_string() == *id) {
            Some(hook) => {
                let latest_first = [if hook.has_failed { "internal error" } else { "200" }, "502"];
                page(state, request, latest_first.map(|status| json!({"url": hook.url, "response_status": status})))
            }
            None => error(404, "404 Not found"),
        },
        ("DELETE", ["hooks", id]) => state.delete_hook(index, id),
        ("POST", ["share"]) => {
            let Some(path) = group_path(state, &parameters.text("group_id").unwrap_or_default()) else {
                return missing("Group");
            };
            if project.teams.contains_key(&path) {
                return error(409, "Project already shared with this group");
            }
            state.projects[index].teams.insert(path, parameters.text("group_access").unwrap_or_default());
            Reply::json(201, json!({"id": state.next_id(), "project_id": state.projects[index].id}))
        }
        ("DELETE", ["share", id]) => {
            match group_path(state, id).and_then(|path| state.projects[index].teams.remove(&path)) {
                Some(_) => Reply::new(204, ""),
                None => missing("Group Link"),
            }
        }
        _ => not_modelled(request),
    }
}

fn group_path(state: &State, id: &str) -> Option<String> {
    Some(group(state, id)?["full_path"].as_str()?.to_owned())
}

fn remove<T>(list: &mut Vec<T>, what: &str, is_meant: impl Fn(&T) -> bool) -> Reply {
    let Some(index) = list.iter().position(is_meant) else { return missing(what) };
    list.remove(index);
    Reply::new(204, "")
}

/// GitLab finds a known key by its whole text, and then ignores the title and the permission that were asked for.
fn add_key(state: &mut State, index: usize, parameters: &Parameters) -> Reply {
    let (Some(text), Some(title)) = (parameters.text("key"), parameters.text("title")) else {
        return Reply::json(400, json!({"error": "key or title is missing"}));
    };
    let (text, writable) = (text.trim(), parameters.flag("can_push").unwrap_or(false));
    if title.chars().count() > 255 {
        return invalid("deploy_key.title", "is too long (maximum is 255 characters)");
    }
    if let Some(key) = state.projects[index].keys.iter().find(|key| key_text(key) == text) {
        return Reply::json(201, deploy_key(key));
    }
    let elsewhere = state.projects.iter().flat_map(|project| &project.keys).find(|key| key_text(key) == text);
    let key = match elsewhere {
        Some(key) => DeployKey { writable, ..key.clone() },
        None if state.knows_key(&without_comment(text)) => {
            return invalid("deploy_key.fingerprint_sha256", "has already been taken");
        }
        None => {
            let comment = text.split_whitespace().nth(2).map(str::to_owned);
            DeployKey {
                last_used: None,
                id: state.next_id(),
                title,
                key: without_comment(text),
                writable,
                expired: false,
                comment,
            }
        }
    };
    state.projects[index].keys.push(key.clone());
    Reply::json(201, deploy_key(&key))
}

fn add_token(state: &mut State, index: usize, parameters: &Parameters) -> Reply {
    let scopes = parameters.text("scopes").or(parameters.text("scopes[]")).unwrap_or_default();
    let Some(name) = parameters.text("name").filter(|_| scopes.contains("read_repository")) else {
        return Reply::json(400, json!({"error": "name is missing, or scopes does not have a valid value"}));
    };
    let id = state.next_id();
    let username = parameters.text("username").unwrap_or(format!("gitlab+deploy-token-{id}"));
    let token = DeployToken { id, name, username, secret: new_secret("lab-deploy-token-") };
    let mut body = deploy_token(&token);
    body["token"] = json!(token.secret);
    state.projects[index].deploy_tokens.push(token);
    Reply::json(201, body)
}

fn key_text(key: &DeployKey) -> String {
    key.comment.as_ref().map_or(key.key.clone(), |comment| format!("{} {comment}", key.key))
}

fn deploy_key(key: &DeployKey) -> Value {
    json!({
        "id": key.id, "title": key.title, "key": key_text(key), "can_push": key.writable, "created_at": TIMESTAMP,
        "last_used_at": key.last_used,
        "expires_at": key.expired.then_some(TIMESTAMP),
    })
}

fn deploy_token(token: &DeployToken) -> Value {
    json!({
        "id": token.id, "name": token.name, "username": token.username, "scopes": ["read_repository"],
        "revoked": false, "expired": false, "expires_at": null,
    })
}

/// A self-managed server calls a project's hook executable however often its deliveries have failed.
fn webhook(hook: &super::Hook) -> Value {
    json!({
        "id": hook.id, "url": hook.url, "push_events": hook.active, "enable_ssl_verification": !hook.is_insecure,
        "alert_status": "executable",
    })
}
