//! The documents of `--output=json`. Their form is a promise to scripts; `docs/output.md` describes it.

use serde_json::{Value, json};

use super::diff;
use crate::plan::status::{ClusterStatus, StatusReport};
use crate::plan::{Action, Change, Report};

impl Report {
    /// The document that `--output=json` prints.
    pub fn json(&self) -> String {
        let change = |change: &Change| {
            let diff =
                change.diff.as_ref().filter(|_| change.action == Action::Update).map(|diff| diff::unified(diff, false));
            json!({
                "place": change.place, "action": change.action, "object": change.object,
                "note": change.note, "cluster": change.cluster, "diff": diff,
            })
        };
        let document = json!({
            "outcome": self.outcome(),
            "revision": self.revision(),
            "changes": self.changes.iter().map(change).collect::<Value>(),
            "clusters": self.clusters,
            "pullRequest": self.pull_requests.first(),
            "pullRequests": self.pull_requests,
            "warnings": self.warnings,
            "unchecked": self.unchecked().collect::<Vec<_>>(),
            "error": self.failure(),
        });
        format!("{document:#}\n")
    }
}

impl StatusReport {
    /// The document that `status --output=json` prints.
    pub fn json(&self) -> String {
        let outcome = |has_problems: bool| json!(if has_problems { "pending" } else { "unchanged" });
        let cluster = |status: &ClusterStatus| {
            let mut document = json!(status);
            document["outcome"] = outcome(!status.problems.is_empty());
            document
        };
        let document = match &self.clusters[..] {
            [only] if only.name.is_none() => cluster(only),
            all => {
                json!({"outcome": outcome(self.has_problems()), "clusters": all.iter().map(cluster).collect::<Value>()})
            }
        };
        format!("{document:#}\n")
    }
}
