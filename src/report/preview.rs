//! A plan as text, grouped by host, Git and cluster.

use console::Style;

use super::{TextStyle, counted, diff, printable};
use crate::plan::{Action, Change, Goal, Place, PlanSummary};
use crate::templates;

/// More objects than this with the same action are counted instead of listed.
const LISTED: usize = 6;
/// GitHub's limit for a pull request's text is 65,536 characters.
const LONGEST_PULL_REQUEST: usize = 60_000;

/// How much a preview shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Detail {
    /// What changes, with long lists counted.
    Names,
    /// Also the diff of each file or object that is updated.
    Diffs,
    /// Every object and every diff, CRDs included.
    Everything,
}

/// The changes of a plan, grouped for reading by wave, repository and cluster.
#[derive(Debug, Clone)]
pub struct Preview {
    pub(crate) goal: Goal,
    /// Each repository's changes, with its wave.
    pub(crate) parts: Vec<(u64, PlanSummary)>,
}

impl Preview {
    /// What the plan is for.
    pub fn goal(&self) -> Goal {
        self.goal
    }

    /// Every change, in the order of the waves.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.parts.iter().flat_map(|(_, summary)| &summary.changes)
    }

    /// The preview as text.
    pub fn text(&self, detail: Detail, style: TextStyle) -> String {
        let has_waves = self.parts.iter().any(|(wave, _)| *wave > 0);
        let mut text = String::new();
        for wave in self.parts.chunk_by(|one, other| one.0 == other.0) {
            let changes: String = wave.iter().map(|(_, summary)| summary_text(summary, detail, style)).collect();
            if has_waves {
                let state = match (changes.is_empty(), wave.iter().any(|(_, summary)| summary.is_rolling_out)) {
                    (true, true) => ": its controllers are not ready after an earlier change",
                    (true, false) => ": nothing to change",
                    (false, _) => "",
                };
                text += &format!("{}{state}\n", style.bold(format!("Wave {}", wave[0].0)));
            }
            text += &changes;
        }
        text
    }
}

/// The text of a pull request: what merging it will do, what to be aware of, and what to do next.
pub fn pull_request_text(summary: &PlanSummary, warnings: &[String], next_step: &str) -> String {
    let style = TextStyle::default();
    let warnings: String = warnings.iter().map(|warning| style.labelled("warning: ", warning)).collect();
    let mut texts =
        [Detail::Diffs, Detail::Names].into_iter().map(|detail| summary_text(summary, detail, style) + &warnings);
    let text = texts.find(|text| text.len() <= LONGEST_PULL_REQUEST).unwrap_or_else(|| {
        let losses = summary.changes.iter().filter(|change| change.action == Action::Delete).count();
        format!(
            "{}, of which {losses} delete something; `--dry-run` lists them\n",
            counted(summary.changes.len(), "change")
        )
    });
    // The fence is longer than any run of backticks in the text, so the text cannot end it.
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    let plan = format!("{fence}\n{text}{fence}");
    templates::fill_text(templates::PULL_REQUEST, &[("next_step", next_step.into()), ("plan", plan.into())])
}

fn summary_text(summary: &PlanSummary, detail: Detail, style: TextStyle) -> String {
    let of = |place| summary.changes.iter().filter(move |change| change.place == place).collect::<Vec<_>>();
    // An object's diff would repeat that of the file which it comes from.
    let object_detail = if detail == Detail::Diffs && !of(Place::Git).is_empty() { Detail::Names } else { detail };
    let mut text = section("Host", &summary.repository, of(Place::Host), detail, style);
    text += &section("Git", &format!("branch {}", summary.branch), of(Place::Git), detail, style);
    for changes in of(Place::Cluster).chunk_by(|one, other| one.cluster == other.cluster) {
        let name = &changes[0].cluster;
        let subject =
            summary.contexts.get(name).map(|context| format!("context {} at {}", context.name, context.server));
        let heading = name.as_ref().map_or("Cluster".to_owned(), |name| format!("Cluster {name}"));
        text += &section(&heading, &subject.unwrap_or_default(), changes.to_vec(), object_detail, style);
    }
    for (name, reason) in &summary.left_out {
        text += &style.labelled(&style.bold(format!("Cluster {name}: ")), &format!("left out: {reason}"));
    }
    text
}

fn section(heading: &str, subject: &str, changes: Vec<&Change>, detail: Detail, style: TextStyle) -> String {
    if changes.is_empty() {
        return String::new();
    }
    let mut text = format!("{} {}\n", style.bold(format!("{heading}:")), style.dim(printable(subject)));
    for action in [Action::Create, Action::Update, Action::Delete] {
        let (sign, colour) = look(action);
        let label = format!("  {} ", style.paint(colour, sign));
        let is_plain = |change: &&Change| {
            let is_named = ["Secret/", "Helm release "].iter().any(|kind| change.object.starts_with(kind));
            // A deletion with a note is a loss that the user may not expect.
            let is_loss = change.action == Action::Delete && change.note.is_some();
            change.place == Place::Cluster
                && !is_named
                && !is_loss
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
            text += &style.labelled(&label, &object_count(&plain));
        }
        for change in listed {
            text += &line(change, &label, detail, style);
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
fn object_count(changes: &[&Change]) -> String {
    let count = |kind: &str| changes.iter().filter(|change| change.object.split('/').next() == Some(kind)).count();
    let kinds = [("Namespace", "Namespace"), ("CustomResourceDefinition", "CRD"), ("Deployment", "Deployment")];
    let kinds = kinds.into_iter().filter(|(kind, _)| count(kind) > 0).map(|(kind, noun)| counted(count(kind), noun));
    let kinds: Vec<String> = kinds.collect();
    let among = if kinds.is_empty() { String::new() } else { format!(", including {}", kinds.join(", ")) };
    let note = changes[0].note.as_ref().filter(|_| changes.iter().all(|change| change.note == changes[0].note));
    format!("{}{among}{}", counted(changes.len(), "object"), note.map(|note| format!(" ({note})")).unwrap_or_default())
}

fn line(change: &Change, label: &str, detail: Detail, style: TextStyle) -> String {
    let new_file = change
        .diff
        .as_ref()
        .filter(|_| change.action == Action::Create && detail != Detail::Names)
        .map(|diff| counted(diff.after().lines().count(), "line"));
    let owner = change.cluster.as_ref().filter(|_| change.place == Place::Host).map(|name| format!("for {name}"));
    let notes: Vec<String> = [change.note.clone(), new_file, owner].into_iter().flatten().collect();
    let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) };
    let mut text = style.labelled(label, &format!("{}{notes}", change.object));
    let is_shown = detail == Detail::Everything || (detail == Detail::Diffs && change.action == Action::Update);
    let unified =
        change.diff.as_ref().filter(|_| is_shown).map(|diff| diff::unified(diff, detail == Detail::Everything));
    for line in printable(&unified.unwrap_or_default()).lines() {
        let colour = match line.chars().next() {
            Some('+') => look(Action::Create).1,
            Some('-') => look(Action::Delete).1,
            Some('@') => Style::new().cyan(),
            _ => Style::new(),
        };
        text += &format!("    {}\n", style.paint(colour, line));
    }
    text
}
