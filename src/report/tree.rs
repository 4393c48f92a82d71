//! Draws the tree of a cluster's sources, Kustomizations and HelmReleases.

use console::Style;

use super::{TextStyle, counted, printable};
use crate::flux::Kind;
use crate::health::{Health, Node, State, Tally};

impl Health {
    /// The tree in at most `most_lines` lines. To fit, it leaves out what is ready, and then the end.
    pub fn tree(&self, style: TextStyle, most_lines: usize) -> String {
        let mut shown: Vec<&Node> = self.nodes.iter().filter(|node| !is_routine_chart(node)).collect();
        let total = shown.len();
        if total > most_lines {
            shown = not_ready_and_above(&shown);
            shown.truncate(most_lines.saturating_sub(1));
        }
        let labels: Vec<String> =
            branches(&shown).into_iter().zip(&shown).map(|(branch, node)| format!("{branch}{}", node.id)).collect();
        let width = labels.iter().map(|label| console::measure_text_width(label)).max().unwrap_or(0);
        let line = |(label, node): (&String, &&Node)| {
            let (words, colour) = words_for(node);
            let line = format!("{:width$}  {}", printable(label), style.paint(colour, printable(&words)));
            format!("{}\n", console::truncate_str(&line, style.width.unwrap_or(usize::MAX), "..."))
        };
        let mut text: String = labels.iter().zip(&shown).map(line).collect();
        if shown.len() < total {
            text += &format!("{}\n", style.dim(format!("and {} more", total - shown.len())));
        }
        text
    }
}

/// Such as `12 of 14 objects ready, 1 suspended`.
impl std::fmt::Display for Tally {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            formatter,
            "{} of {} ready",
            self.ready,
            counted(self.ready + self.not_ready + self.suspended, "object")
        )?;
        if self.suspended > 0 { write!(formatter, ", {} suspended", self.suspended) } else { Ok(()) }
    }
}

/// helm-controller makes a HelmChart for each release, which is of interest only while it is not ready.
fn is_routine_chart(node: &Node) -> bool {
    node.state == State::Ready && Kind::of(&node.id) == Some(Kind::HelmChart)
}

fn not_ready_and_above<'a>(nodes: &[&'a Node]) -> Vec<&'a Node> {
    let mut depth_of_next_shown = 0;
    let is_shown = |node: &&Node| {
        let is_shown = node.state != State::Ready || node.depth < depth_of_next_shown;
        if is_shown {
            depth_of_next_shown = node.depth;
        }
        is_shown
    };
    let mut shown: Vec<&Node> = nodes.iter().rev().copied().filter(is_shown).collect();
    shown.reverse();
    shown
}

/// The lines in front of each node. From the end, since a line goes on only if a later sibling follows.
fn branches(nodes: &[&Node]) -> Vec<String> {
    let mut has_later_sibling: Vec<bool> = Vec::new();
    let branch = |node: &&Node| {
        has_later_sibling.resize(node.depth + 1, false);
        let piece = |depth: usize| match (depth == node.depth, has_later_sibling[depth]) {
            (true, true) => "├─ ",
            (true, false) => "└─ ",
            (false, true) => "│  ",
            (false, false) => "   ",
        };
        let branch = (1..=node.depth).map(piece).collect();
        has_later_sibling[node.depth] = true;
        branch
    };
    let mut branches: Vec<String> = nodes.iter().rev().map(branch).collect();
    branches.reverse();
    branches
}

fn words_for(node: &Node) -> (String, Style) {
    match (node.state, &node.waits_for[..]) {
        (State::Ready, _) => ("ready".to_owned(), Style::new().green()),
        (State::Suspended, _) => ("suspended".to_owned(), Style::new().yellow()),
        (State::Retrying, _) => ("Helm is trying again".to_owned(), Style::new().yellow()),
        (State::Failed(_), _) => ("failed".to_owned(), Style::new().red().bold()),
        (State::Working, _) | (State::Waiting, []) => ("in progress".to_owned(), Style::new().cyan()),
        (State::Waiting, [only]) => (format!("waits for {}", only.name), Style::new().dim()),
        (State::Waiting, [first, others @ ..]) => {
            (format!("waits for {} and {} more", first.name, others.len()), Style::new().dim())
        }
    }
}
