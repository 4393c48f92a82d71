//! What the API server recorded of its users' requests.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Seek, SeekFrom};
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

/// The length of the log, which is where the next test's requests start.
pub fn length(folder: &Path) -> u64 {
    fs::metadata(folder.join(LOG)).map_or(0, |file| file.len())
}

pub fn calls(folder: &Path, start: u64) -> Vec<Call> {
    let read = fs::File::open(folder.join(LOG)).and_then(|mut file| file.seek(SeekFrom::Start(start)).map(|_| file));
    let log = read.and_then(io::read_to_string).unwrap_or_default();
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
