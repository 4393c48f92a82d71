//! What the API server recorded of its users' requests.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::api::text;
use crate::Call;

pub const LOG: &str = "audit.log";

/// Requests are logged on arrival, so the log is complete by the time a client has its answer.
pub fn policy() -> Value {
    json!({
        "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["ResponseStarted", "ResponseComplete"],
        "rules": [{"level": "Metadata", "users": ["admin", "visitor"]}, {"level": "None"}],
    })
}

pub fn calls(folder: &Path) -> Vec<Call> {
    let log = fs::read_to_string(folder.join(LOG)).unwrap_or_default();
    let mut seen = HashSet::new();
    let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    events.filter(|event| seen.insert(event["auditID"].to_string())).map(|event| call(&event)).collect()
}

fn call(event: &Value) -> Call {
    let method = match text(&event["verb"]) {
        "get" | "list" | "watch" => "GET",
        "create" => "POST",
        "update" => "PUT",
        "deletecollection" => "DELETE",
        verb => verb,
    };
    Call { method: method.to_uppercase(), target: text(&event["requestURI"]).to_owned() }
}
