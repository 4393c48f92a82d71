//! `bowline status` as text: one screen for a cluster, and one row for each cluster of a fleet.

use console::Style;
use jiff::Timestamp;

use super::{TextStyle, counted, table};
use crate::plan::status::{ClusterStatus, CredentialStatus, Problem, StatusReport};
use crate::values::revision;

const ROOT_AND_ITS_SOURCE: usize = 2;
const LINES_OF_TREE: usize = 60;

impl StatusReport {
    /// What `bowline status` prints.
    pub fn text(&self, style: TextStyle) -> String {
        match &self.clusters[..] {
            [only] => cluster_text(only, style),
            all => fleet_text(all, self.now, style),
        }
    }
}

fn fleet_text(clusters: &[ClusterStatus], now: Timestamp, style: TextStyle) -> String {
    let row = |status: &ClusterStatus| {
        let created = status.credential.as_ref().and_then(|credential| credential.created.as_ref()?.parse().ok());
        let problem = status.problems.first().map(|problem| problem.problem.clone());
        let skipped = || Some(format!("not checked: {}", status.skipped.first()?.problem));
        [
            status.name.clone(),
            status.version.clone(),
            status.revision.as_deref().map(revision::short),
            created.map(|created| format!("{}d", now.duration_since(created).as_hours() / 24)),
            problem.or_else(skipped).and_then(|text| Some(text.lines().next()?.to_owned())),
        ]
        .map(|cell| cell.unwrap_or("-".to_owned()))
    };
    let mut text =
        table(["CLUSTER", "VERSION", "REVISION", "KEY AGE", "PROBLEM"], clusters.iter().map(row).collect(), style);
    if clusters.iter().any(|status| !status.problems.is_empty()) {
        text += "\nFor all of a cluster's problems and their fixes, add `--name=CLUSTER`.\n";
    }
    text
}

fn cluster_text(status: &ClusterStatus, style: TextStyle) -> String {
    let revision = status.revision.as_deref().map(|applied| match status.tip.as_deref() {
        Some(tip) if revision::is_same_commit(tip, applied) => {
            format!("{}, the branch's tip", revision::short(applied))
        }
        Some(tip) => format!("{}, behind the tip {}", revision::short(applied), revision::short(tip)),
        None => revision::short(applied),
    });
    let names = |ready: bool| {
        let names: Vec<&str> = status
            .controllers
            .iter()
            .filter(|controller| controller.ready == ready)
            .map(|controller| &*controller.name)
            .collect();
        (!names.is_empty()).then(|| names.join(", "))
    };
    let rows = [
        ("Cluster", Some(format!("{} at {}", status.context, status.server))),
        (
            "Flux",
            Some(
                status
                    .version
                    .as_ref()
                    .map_or("not installed".to_owned(), |version| format!("{version} in {}", status.namespace)),
            ),
        ),
        (
            "Newer Flux",
            status.newer_version.as_ref().map(|version| format!("{version}; upgrade with `--version={version}`")),
        ),
        ("Source", status.url.clone()),
        (
            "Path",
            status.path.as_ref().map(|path| format!("{path} on {}", status.branch.as_deref().unwrap_or("no branch"))),
        ),
        ("Artifact", status.artifact.clone()),
        ("Applied", revision),
        ("Pending", status.pending.clone()),
        ("By patches", (!status.overridden.is_empty()).then(|| status.overridden.join("; "))),
        ("Ready", names(true)),
        ("Not ready", names(false)),
        ("Objects", status.objects.map(|tally| tally.to_string())),
        ("Credential", status.credential.as_ref().map(credential)),
        ("Other keys", (!status.other_keys.is_empty()).then(|| other_keys(&status.other_keys))),
        ("Host keys", status.host_keys_match.map(|matches| if matches { "unchanged" } else { "changed" }.to_owned())),
        (
            "Drift",
            status
                .drift
                .as_ref()
                .map(|drift| if drift.is_empty() { "none".to_owned() } else { counted(drift.len(), "object") }),
        ),
    ];
    // A cluster of a fleet that could not be looked at has nothing but its problem.
    let rows = if status.server.is_empty() { Vec::new() } else { rows.to_vec() };
    let mut text: String = rows
        .iter()
        .filter_map(|(name, value)| Some(style.labelled(&style.bold(format!("{name:12}")), value.as_ref()?)))
        .collect();
    if style.width.is_some() && status.tree.nodes.len() > ROOT_AND_ITS_SOURCE {
        text += &format!("\n{}", status.tree.tree(style, LINES_OF_TREE));
    }
    let entry = |label: &str, colour: Style, entry: &Problem| {
        format!(
            "\n{}{}",
            style.labelled(&style.paint(colour.bold(), label), &entry.problem),
            style.labelled("  to fix: ", &entry.remedy)
        )
    };
    text.extend(status.problems.iter().map(|problem| entry("problem: ", Style::new().red(), problem)));
    text.extend(status.skipped.iter().map(|skipped| entry("skipped: ", Style::new().yellow(), skipped)));
    text
}

fn credential(credential: &CredentialStatus) -> String {
    let day = |time: &String| time.get(..10).unwrap_or(time).to_owned();
    let facts = [
        Some(credential.kind.replace('-', " ")),
        credential.registered.map(|registered| if registered { "registered" } else { "not registered" }.to_owned()),
        credential.permission.map(str::to_owned),
        credential.created.as_ref().map(|time| format!("made {}", day(time))),
        credential.expires.as_ref().map(|time| format!("expires {}", day(time))),
    ];
    facts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn other_keys(titles: &[String]) -> String {
    format!(
        "from earlier or twin clusters on this path; if those are gone, `bootstrap` with `--replace-cluster` revokes them\n{}",
        titles.join("\n")
    )
}
