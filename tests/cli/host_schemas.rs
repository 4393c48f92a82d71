//! Bowline's requests and the stand-in hosts' replies, checked against what the hosts publish.
//!
//! Those documents are not ours to ship. `BOWLINE_LAB_HOST_SCHEMAS` names a folder with:
//!
//! - `github.json`: the OpenAPI description of GitHub Enterprise Server, from github/rest-api-description
//! - `github-replays/`: `RepositoryKey.setUp.txt` and `Hook.setUp.txt`, from PyGithub's `tests/ReplayData`
//! - `bitbucket.json`: Atlassian's OpenAPI description of Bitbucket Data Center
//! - `gitlab/`: GitLab's `spec/fixtures/api/schemas/public_api/v4`
//!
//! A stand-in may leave out fields that nothing reads. Those that it has must be known and of the right type.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use lab::{Exchange, Forge, Host, Lab, Reply};
use serde_json::{Value, json};

use crate::site::{PENDING, PROJECT, Site};

const VARIABLE: &str = "BOWLINE_LAB_HOST_SCHEMAS";
const HOOKED: &str = "--components=source-controller,kustomize-controller,notification-controller --network-policy=false \
                      --webhook-url=https://flux.example.com";

fn folder(subject: &str) -> Option<PathBuf> {
    let folder = std::env::var_os(VARIABLE).filter(|path| !path.is_empty());
    if folder.is_none() {
        // Written past the test harness's capture, so that a pass is not taken for a check.
        let _ = writeln!(std::io::stderr(), "NOTHING CHECKED of {subject}: {VARIABLE} is not set");
    }
    folder.map(PathBuf::from)
}

fn load(file: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()))).unwrap()
}

/// Takes a cluster through everything that uses the host's API.
fn traffic(host: fn(&Lab) -> Forge, project: &str, team: &str, other_credential: &str) -> Vec<Exchange> {
    let site = Site::start(host);
    site.host.state().exchanges = Some(Vec::new());
    site.bootstrap(&format!("{HOOKED} {team}:pull")).run().succeeds();
    site.bootstrap(&format!("--read-write-key --reconcile --visibility=public {team}:push")).run().succeeds();
    site.host.edit(project, |project| project.hooks[0].has_failed = true);
    site.command("status").run().exits(PENDING);
    site.prepare("--branch=next --reconcile").run().succeeds();
    site.bootstrap("--branch=main --pull-request --size=small").run().exits(PENDING);
    site.bootstrap("--branch=main --pull-request --size=large").run().exits(PENDING);
    site.bootstrap(other_credential).run().succeeds();
    site.command("uninstall --yes --keep-namespace").run().succeeds();
    site.host.state().exchanges.take().unwrap()
}

/// The part of JSON Schema that these documents use.
struct Checker<'a> {
    document: &'a Value,
    faults: BTreeSet<String>,
}

impl<'a> Checker<'a> {
    fn resolved(&self, schema: &'a Value) -> &'a Value {
        match schema["$ref"].as_str().and_then(|target| target.strip_prefix('#')) {
            Some(pointer) => self.resolved(self.document.pointer(pointer).unwrap()),
            None => schema,
        }
    }

    fn faults_of(&self, value: &Value, schema: &'a Value, place: &str, is_request: bool) -> Vec<String> {
        let schema = self.resolved(schema);
        if value.is_null() && schema["nullable"] == true {
            return Vec::new();
        }
        if let Some(choices) = ["oneOf", "anyOf"].iter().find_map(|word| schema[word].as_array()) {
            let each = choices.iter().map(|choice| self.faults_of(value, choice, place, is_request));
            return each.min_by_key(Vec::len).unwrap_or_default();
        }
        let kind = match value {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(_) => "integer",
            Value::String(_) => "string",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
        };
        let kinds = schema["type"].as_array().cloned().or(schema.get("type").map(|one| vec![one.clone()]));
        if kinds
            .is_some_and(|kinds| !kinds.iter().any(|known| known == kind || (known == "number" && kind == "integer")))
        {
            return vec![format!("{place} is {kind}")];
        }
        if schema["enum"].as_array().is_some_and(|known| !known.contains(value)) {
            return vec![format!("{place} cannot be {value}")];
        }
        let mut faults = Vec::new();
        for item in value.as_array().into_iter().flatten() {
            faults.extend(self.faults_of(item, &schema["items"], place, is_request));
        }
        let is_closed = schema["properties"].as_object().is_some_and(|known| !known.is_empty());
        for (name, field) in value.as_object().into_iter().flatten() {
            match schema["properties"].get(name) {
                Some(known) => faults.extend(self.faults_of(field, known, &format!("{place}.{name}"), is_request)),
                None if is_closed => faults.push(format!("{place}.{name} is unknown")),
                None => {}
            }
        }
        if is_request && value.is_object() {
            let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            faults.extend(
                required.filter(|name| value.get(name).is_none()).map(|name| format!("{place}.{name} is missing")),
            );
        }
        faults
    }

    /// Checks the route, the query, the status and both bodies against an OpenAPI document.
    fn check(&mut self, exchange: &Exchange, route: &str) {
        let Exchange { call, request, status, reply } = exchange;
        let fits = |template: &str| {
            template.split('/').count() == route.split('/').count()
                && template.split('/').zip(route.split('/')).all(|(part, given)| part == given || part.starts_with('{'))
        };
        let paths = self.document["paths"].as_object().unwrap().iter().filter(|(template, _)| fits(template));
        let operations = paths.filter_map(|(template, path)| Some((template, path.get(call.method.to_lowercase())?)));
        let Some((template, operation)) = operations.min_by_key(|(template, _)| template.matches('{').count()) else {
            self.faults.insert(format!("{} {route} is unknown", call.method));
            return;
        };
        let mut faults = Vec::new();
        if operation["deprecated"] == true {
            faults.push("is deprecated".to_owned());
        }
        let parameters: Vec<_> =
            operation["parameters"].as_array().into_iter().flatten().map(|it| self.resolved(it)).collect();
        for pair in call.target.split_once('?').into_iter().flat_map(|(_, query)| query.split('&')) {
            let name = pair.split('=').next().unwrap();
            if !parameters.iter().any(|known| known["name"] == name) {
                faults.push(format!("?{name} is unknown"));
            }
        }
        let body_schema =
            |part: &'a Value| Some(&self.resolved(part)["content"].as_object()?.values().next()?["schema"]);
        for (body, part, place) in [
            (request, &operation["requestBody"], "request"),
            (reply, &operation["responses"][status.to_string()], "reply"),
        ] {
            match body_schema(part) {
                _ if place == "reply" && part.is_null() => faults.push(format!("answers {status}")),
                _ if body.is_null() => {}
                Some(schema) => faults.extend(self.faults_of(body, schema, place, place == "request")),
                None if *status < 400 => faults.push(format!("has no {place} body")),
                None => {}
            }
        }

        self.faults.extend(faults.into_iter().map(|fault| format!("{} {template} {fault}", call.method)));
    }

    /// `gaps` are the ends of the faults that lie with the document. Each must still be met, so that none outlives its reason.
    #[track_caller]
    fn assert_sound_but_for(&self, gaps: &[&str]) {
        let faults: Vec<_> = self.faults.iter().filter(|fault| !gaps.iter().any(|gap| fault.ends_with(gap))).collect();
        let unmet: Vec<_> = gaps.iter().filter(|gap| !self.faults.iter().any(|fault| fault.ends_with(**gap))).collect();
        assert!(faults.is_empty() && unmet.is_empty(), "faults: {faults:#?}\ngaps that were not met: {unmet:#?}");
    }
}

#[test]
fn github_agrees_with_its_openapi_description() {
    let Some(folder) = folder("GitHub's description") else { return };
    let document = load(&folder.join("github.json"));
    let mut checker = Checker { document: &document, faults: BTreeSet::new() };
    for exchange in traffic(Lab::github, PROJECT, "--team=sre", "--token-auth") {
        checker.check(&exchange, exchange.call.path().trim_start_matches("/api/v3"));
    }
    // Every route of a missing repository answers like that.
    checker.assert_sound_but_for(&["/keys answers 404"]);
}

#[test]
fn bitbucket_agrees_with_its_openapi_description() {
    let Some(folder) = folder("Bitbucket's description") else { return };
    let document = load(&folder.join("bitbucket.json"));
    let mut checker = Checker { document: &document, faults: BTreeSet::new() };
    for exchange in traffic(Lab::bitbucket, "PLAT/fleet", "--group=sre", "--token-auth") {
        checker.check(&exchange, &exchange.call.path().trim_start_matches("/rest").replacen("/1.0/", "/latest/", 1));
    }
    // The description has neither the paging of webhooks nor the id by which its other routes name one.
    checker.assert_sound_but_for(&[
        "/webhooks ?limit is unknown",
        "/webhooks ?start is unknown",
        "/webhooks reply.id is unknown",
    ]);
}

#[test]
fn gitlab_agrees_with_its_schemas() {
    let Some(folder) = folder("GitLab's schemas") else { return };
    let exchanges = traffic(Lab::gitlab, PROJECT, "--team=sre", "--deploy-token-auth --read-write-key=false");
    let mut checker = Checker { document: &Value::Null, faults: BTreeSet::new() };
    let lists = [
        ("hooks", "project_hook"),
        ("deploy_keys", "deploy_key"),
        ("deploy_tokens", "deploy_token"),
        ("merge_requests", "merge_request"),
    ];
    let schemas = lists.map(|(list, name)| (list, name, load(&folder.join(format!("gitlab/{name}.json")))));
    for (list, name, schema) in &schemas {
        let is_of_list = |exchange: &&Exchange| {
            exchange.call.path().trim_end_matches(|c: char| c.is_ascii_digit() || c == '/').ends_with(list)
                && exchange.status < 204
        };
        let replies = exchanges.iter().filter(is_of_list).map(|exchange| &exchange.reply);
        let records: Vec<&Value> =
            replies.flat_map(|reply| reply.as_array().map_or(std::slice::from_ref(reply), Vec::as_slice)).collect();
        assert!(!records.is_empty(), "no {name} was seen");
        for record in records {
            let faults = checker.faults_of(record, schema, name, false);
            checker.faults.extend(faults);
        }
    }
    // The schema of a key is that of the instance's list, which has no project to push to. That of a token rests on one that expires.
    let mut gaps = vec!["deploy_key.can_push is unknown", "deploy_token.expires_at is null"];
    // GitLab's `SSHKey` entity has this field now, and the schemas of its older releases do not.
    if load(&folder.join("gitlab/deploy_key.json"))["properties"]["last_used_at"].is_null() {
        gaps.push("deploy_key.last_used_at is unknown");
    }
    checker.assert_sound_but_for(&gaps);
}

#[test]
fn what_github_really_answered_is_understood() {
    let Some(folder) = folder("GitHub's recorded replies") else { return };
    let recorded = |file: &str, field: &str| -> Vec<Value> {
        let text = std::fs::read_to_string(folder.join("github-replays").join(file)).unwrap();
        let bodies = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let found: Vec<Value> = bodies.filter(|body| body.get(field).is_some()).collect();
        assert!(!found.is_empty(), "{file} has no reply with `{field}`");
        found
    };
    let site = Site::start(Lab::github);
    site.seed(&[]);
    let mut repository = recorded("RepositoryKey.setUp.txt", "ssh_url").remove(0);
    // The name and the address must lead to the stand-in.
    repository["full_name"] = json!(PROJECT);
    repository["ssh_url"] = json!(format!("ssh://git@{}/{PROJECT}.git", site.host.ssh_hostname()));
    let (keys, hooks) =
        (json!(recorded("RepositoryKey.setUp.txt", "read_only")), json!(recorded("Hook.setUp.txt", "last_response")));
    site.host.server.intercept(move |request, respond| {
        Some(match request.call.path().strip_prefix("/api/v3/repos/acme/fleet") {
            Some("") => Reply::json(200, repository.clone()),
            Some("/keys") => Reply::json(200, keys.clone()),
            Some("/hooks") => Reply::json(200, hooks.clone()),
            _ => respond(),
        })
    });
    site.read_only(site.bootstrap(&format!("{HOOKED} --dry-run --visibility=private"))).succeeds().mentions(&[
        "the project stays public",
        "deploy key",
        "webhook",
    ]);
    assert!(
        ["/keys", "/hooks"].iter().all(|list| site.host.server.calls().iter().any(|call| call.path().ends_with(list)))
    );
}
