//! The documents of `--output=json`. Their form is a promise to scripts; `docs/operate.md` describes it.

use serde_json::{Value, json};

use super::{diff, print};
use crate::error::{Error, Result};
use crate::plan::status::Status;
use crate::plan::{Action, Change, ClusterOutcome, Report};

pub fn print_report(report: &Report) -> Result<()> {
    let change = |change: &Change| {
        let diff =
            change.diff.as_ref().filter(|_| change.action == Action::Update).map(|diff| diff::unified(diff, false));
        json!({
            "place": change.place, "action": change.action, "object": change.object,
            "note": change.note, "cluster": change.cluster, "diff": diff,
        })
    };
    let cluster = |cluster: &ClusterOutcome| {
        json!({
            "name": cluster.name, "context": cluster.context, "path": cluster.path,
            "outcome": cluster.outcome, "revision": cluster.revision, "error": cluster.error.as_ref().map(error),
        })
    };
    let document = json!({
        "outcome": report.outcome(),
        "revision": report.revision(),
        "changes": report.changes.iter().map(change).collect::<Value>(),
        "clusters": report.clusters.iter().map(cluster).collect::<Value>(),
        "pullRequest": report.pull_request,
        "error": report.failure().map(error),
    });
    print(&format!("{document:#}\n"))
}

pub fn print_status(status: &Status) -> Result<()> {
    let mut document = json!(status);
    document["outcome"] = json!(if status.problems.is_empty() { "unchanged" } else { "pending" });
    print(&format!("{document:#}\n"))
}

fn error(error: &Error) -> Value {
    json!({"message": error.message, "details": error.details, "hints": error.hints})
}
