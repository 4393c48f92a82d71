//! The closing lines of a run: its result, and what to do next.

use console::Style;

use super::{TextStyle, counted, table};
use crate::plan::{ClusterOutcome, Goal, Outcome, Report};
use crate::values::revision;

impl Report {
    /// The closing lines of a run: the error, the state of the cluster, or a table for a fleet.
    pub fn summary(&self, goal: Goal, style: TextStyle) -> String {
        if let Some(error) = self.failure() {
            return error.text(style);
        }
        let is_dry = self.outcome() == Outcome::Pending
            && self.pull_requests.is_empty()
            && self.clusters.iter().all(|cluster| cluster.held_until.is_none());
        let dry_run = format!("\nDry run: {} planned, none made.\n", counted(self.changes.len(), "change"));
        if self.is_fleet() {
            return self.fleet_table(style) + if is_dry { &dry_run } else { "" };
        }
        let cluster = self.clusters.first().cloned().unwrap_or_default();
        let state = state_of(&cluster, goal);
        let lines = match cluster.outcome {
            Outcome::Pending if is_dry => dry_run,
            Outcome::Pending if cluster.held_until.is_some() && !cluster.awaits_merge => {
                style.labelled(&style.bold("Pending: "), "Git is as asked, and the cluster does not have it yet.")
            }
            Outcome::Pending if goal == Goal::Uninstall && !cluster.awaits_merge => {
                style.labelled("", &format!("{state}. Merge the request to remove its files."))
            }
            Outcome::Pending => style.labelled("", "After the merge, run this command again to finish."),
            Outcome::Unchanged if cluster.unchecked.is_empty() => {
                style.labelled(&style.bold("Nothing to change: "), &state)
            }
            Outcome::Unchanged => style.labelled(&style.bold("Nothing to change in what could be checked: "), &state),
            _ => {
                let next = next_step(&cluster).filter(|_| goal == Goal::Bootstrap);
                let next = next.map(|next| style.labelled(&style.bold("Next: "), &next)).unwrap_or_default();
                style.labelled(&style.paint(Style::new().green().bold(), "Done: "), &state) + &next
            }
        };
        match cluster.objects {
            Some(tally) if tally.not_ready > 0 => {
                let words =
                    format!("{} below the root; `--wait=all` waits for everything", counted(tally.not_ready, "object"));
                lines + &style.labelled(&style.bold("Not ready yet: "), &words)
            }
            Some(tally) => lines + &style.labelled(&style.bold("Tree: "), &tally.to_string()),
            None => lines,
        }
    }

    fn fleet_table(&self, style: TextStyle) -> String {
        let name = |cluster: &ClusterOutcome| cluster.name.clone().unwrap_or_default();
        let errors =
            self.clusters.iter().filter_map(|cluster| Some(cluster.error.clone()?.within(name(cluster)).text(style)));
        let row = |cluster: &ClusterOutcome| {
            let result = match cluster.outcome {
                Outcome::Unchanged => "unchanged",
                Outcome::Changed => "changed",
                Outcome::Pending => "pending",
                Outcome::Failed => "failed",
            };
            let revision = cluster.revision.as_deref().filter(|_| cluster.outcome != Outcome::Failed);
            [name(cluster), result.to_owned(), revision.map_or("-".to_owned(), revision::short)]
        };
        let table = table(["CLUSTER", "RESULT", "REVISION"], self.clusters.iter().map(row).collect(), style);
        errors.chain(["\n".to_owned(), table]).collect()
    }
}

fn state_of(cluster: &ClusterOutcome, goal: Goal) -> String {
    let (path, repository) =
        (cluster.path.as_deref().unwrap_or_default(), cluster.repository.as_deref().unwrap_or_default());
    let revision = cluster.revision.as_deref().map(revision::short).unwrap_or_default();
    match (goal, &cluster.context) {
        (Goal::Uninstall, Some(context)) if cluster.deletes_workloads => {
            format!("{context} runs no Flux, and its workloads are deleted")
        }
        (Goal::Uninstall, Some(context)) => format!("{context} runs no Flux; its workloads are untouched"),
        (Goal::Uninstall, None) => format!("no cluster has a credential for {path} in {repository}"),
        (Goal::RotateKey, Some(context)) if cluster.outcome == Outcome::Changed => {
            format!("{context} fetches with its new credential")
        }
        (Goal::RotateKey, Some(context)) => format!("the credential of {context} is younger than `--older-than`"),
        (_, Some(context)) => format!("{context} syncs {path} at {revision} from {repository}"),
        (_, None) => format!("{path} is ready at {revision} in {repository}"),
    }
}

fn next_step(cluster: &ClusterOutcome) -> Option<String> {
    match cluster.context {
        None => Some(
            "a cluster that syncs this folder applies the commit; to install a new one, use `--only=cluster`"
                .to_owned(),
        ),
        Some(_) if cluster.is_first_install && cluster.objects.is_none() => Some(format!(
            "commit manifests under {}, and Flux applies them; `bowline status` checks on it",
            cluster.path.as_deref()?
        )),
        Some(_) => None,
    }
}
