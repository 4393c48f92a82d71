//! A plan as text, grouped by host, Git and cluster.

use console::Style;

use super::{Stream, counted, diff, printable};
use crate::plan::{Action, Change, Place, Plan};

/// More objects than this with the same fate are counted instead of listed.
const LISTED: usize = 6;
/// GitHub's limit for a pull request's text is 65,536 characters.
const LONGEST_PROPOSAL: usize = 60_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Names,
    Diffs,
    Everything,
}

pub fn plan_text(plan: &Plan, detail: Detail, stream: Stream) -> String {
    changes_text(plan, &plan.changes(), detail, stream)
}

/// The text of a pull request: what merging it and running the command again will do.
pub fn proposal_text(plan: &Plan) -> String {
    let changes = plan.eventual_changes();
    let mut texts =
        [Detail::Diffs, Detail::Names].into_iter().map(|detail| changes_text(plan, &changes, detail, Stream::Document));
    let text = texts.find(|text| text.len() <= LONGEST_PROPOSAL).unwrap_or_else(|| counted(changes.len(), "change"));
    // The fence is longer than any run of backticks in the text, which so stays text.
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("Bowline's plan. After the merge, run the same command again to finish.\n\n{fence}\n{text}{fence}\n")
}

fn changes_text(plan: &Plan, changes: &[Change], detail: Detail, stream: Stream) -> String {
    let of = |place| changes.iter().filter(move |change| change.place == place);
    // An object's diff would repeat that of the file which it comes from.
    let repeats_files = of(Place::Git).next().is_some() && detail == Detail::Diffs;
    let mut text = section("Host", &plan.repository, of(Place::Host).collect(), detail, stream);
    text += &section("Git", &format!("branch {}", plan.branch), of(Place::Git).collect(), detail, stream);
    for cluster in &plan.clusters {
        let subject = cluster
            .context
            .as_ref()
            .map(|(context, server)| format!("context {context} at {server}"))
            .unwrap_or_default();
        let own = of(Place::Cluster).filter(|change| change.cluster == cluster.name).collect();
        let heading = cluster.name.as_ref().map_or("Cluster".to_owned(), |name| format!("Cluster {name}"));
        text += &section(&heading, &subject, own, if repeats_files { Detail::Names } else { detail }, stream);
    }
    text
}

fn section(heading: &str, subject: &str, changes: Vec<&Change>, detail: Detail, stream: Stream) -> String {
    if changes.is_empty() {
        return String::new();
    }
    let mut text = format!("{} {}\n", stream.bold(format!("{heading}:")), stream.dim(printable(subject)));
    for action in [Action::Create, Action::Update, Action::Delete] {
        let (sign, style) = look(action);
        let label = format!("  {} ", stream.paint(style, sign));
        let is_plain = |change: &&Change| {
            change.place == Place::Cluster
                && !change.object.starts_with("Secret/")
                && (change.diff.is_none() || detail == Detail::Names)
        };
        let (mut plain, mut listed): (Vec<&Change>, Vec<&Change>) =
            changes.iter().filter(|change| change.action == action).copied().partition(is_plain);
        if plain.len() <= LISTED
            || detail == Detail::Everything
            || (action == Action::Delete && detail == Detail::Diffs)
        {
            listed.append(&mut plain);
        }
        if !plain.is_empty() {
            text += &stream.labelled(&label, &census(&plain));
        }
        for change in listed {
            text += &line(change, &label, detail, stream);
        }
    }
    text
}

fn look(action: Action) -> (char, Style) {
    match action {
        Action::Create => ('+', Style::new().green()),
        Action::Update => ('~', Style::new().yellow()),
        Action::Delete => ('-', Style::new().red()),
    }
}

/// Counts the objects, and among them the kinds that matter most.
fn census(changes: &[&Change]) -> String {
    let count = |kind: &str| changes.iter().filter(|change| change.object.split('/').next() == Some(kind)).count();
    let kinds = [("Namespace", "Namespace"), ("CustomResourceDefinition", "CRD"), ("Deployment", "Deployment")];
    let kinds = kinds.into_iter().filter(|(kind, _)| count(kind) > 0).map(|(kind, noun)| counted(count(kind), noun));
    let kinds: Vec<String> = kinds.collect();
    let among = if kinds.is_empty() { String::new() } else { format!(", including {}", kinds.join(", ")) };
    let note = changes[0].note.as_ref().filter(|_| changes.iter().all(|change| change.note == changes[0].note));
    format!("{}{among}{}", counted(changes.len(), "object"), note.map(|note| format!(" ({note})")).unwrap_or_default())
}

fn line(change: &Change, label: &str, detail: Detail, stream: Stream) -> String {
    let new_file = change
        .diff
        .as_ref()
        .filter(|_| change.action == Action::Create && detail != Detail::Names)
        .map(|diff| counted(diff.after.lines().count(), "line"));
    let owner = change.cluster.as_ref().filter(|_| change.place == Place::Host).map(|name| format!("for {name}"));
    let notes: Vec<String> = [change.note.clone(), new_file, owner].into_iter().flatten().collect();
    let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) };
    let mut text = stream.labelled(label, &format!("{}{notes}", change.object));
    let is_shown = detail == Detail::Everything || (detail == Detail::Diffs && change.action == Action::Update);
    let unified =
        change.diff.as_ref().filter(|_| is_shown).map(|diff| diff::unified(diff, detail == Detail::Everything));
    for line in printable(&unified.unwrap_or_default()).lines() {
        let style = match line.chars().next() {
            Some('+') => look(Action::Create).1,
            Some('-') => look(Action::Delete).1,
            Some('@') => Style::new().cyan(),
            _ => Style::new(),
        };
        text += &format!("    {}\n", stream.paint(style, line));
    }
    text
}
