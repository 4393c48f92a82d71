//! The last words of a run.

use console::Style;

use super::{Stream, counted, error_text, printable, short_revision};
use crate::plan::{ClusterOutcome, Goal, Outcome, Report};

pub fn summary(report: &Report, goal: Goal) -> String {
    if let Some(error) = report.failure() {
        return error_text(error);
    }
    let stream = Stream::Stderr;
    let is_dry = report.outcome() == Outcome::Pending && report.pull_request.is_none();
    let dry_run = format!("\nDry run: {} planned, none made.\n", counted(report.changes.len(), "change"));
    if report.is_fleet() {
        return table(report) + if is_dry { &dry_run } else { "" };
    }
    let cluster = report.clusters.first().cloned().unwrap_or_default();
    let (path, revision) =
        (cluster.path.unwrap_or_default(), cluster.revision.as_deref().map(short_revision).unwrap_or_default());
    let state = match (goal, &cluster.context) {
        (Goal::Uninstall, Some(context)) => format!("{context} runs no Flux; its workloads are untouched"),
        (Goal::RotateKey, Some(context)) if cluster.outcome == Outcome::Changed => {
            format!("{context} fetches with its new credential")
        }
        (Goal::RotateKey, Some(context)) => format!("the credential of {context} is younger than `--older-than`"),
        (_, Some(context)) => format!("{context} syncs {path} at {revision}"),
        (_, None) => format!("{path} is ready at {revision}"),
    };
    match cluster.outcome {
        Outcome::Pending if is_dry => dry_run,
        Outcome::Pending => stream.labelled("", "After the merge, run this command again to finish."),
        Outcome::Unchanged => stream.labelled(&stream.bold("Nothing to change: "), &state),
        _ => stream.labelled(&stream.paint(Style::new().green().bold(), "Done: "), &state),
    }
}

fn table(report: &Report) -> String {
    let stream = Stream::Stderr;
    let name = |cluster: &ClusterOutcome| cluster.name.clone().unwrap_or_default();
    let errors =
        report.clusters.iter().filter_map(|cluster| Some(error_text(&cluster.error.clone()?.within(name(cluster)))));
    let width = report.clusters.iter().map(|cluster| name(cluster).len()).max().unwrap_or(0).max("CLUSTER".len());
    let row = |cluster: &ClusterOutcome| {
        let (word, style) = match cluster.outcome {
            Outcome::Unchanged => ("unchanged", Style::new()),
            Outcome::Changed => ("changed", Style::new().green()),
            Outcome::Pending => ("pending", Style::new().yellow()),
            Outcome::Failed => ("failed", Style::new().red()),
        };
        let revision = cluster
            .revision
            .as_deref()
            .filter(|_| cluster.outcome != Outcome::Failed)
            .map_or("-".to_owned(), short_revision);
        format!("{:width$}  {}  {}\n", name(cluster), stream.paint(style, format!("{word:9}")), printable(&revision))
    };
    let heading = format!("\n{}\n", stream.bold(format!("{:width$}  {:9}  REVISION", "CLUSTER", "RESULT")));
    errors.chain([heading]).chain(report.clusters.iter().map(row)).collect()
}
