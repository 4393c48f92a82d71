//! Everything that Bowline prints. Data goes to stdout; progress and errors go to stderr.

mod diff;
mod json;
mod preview;
mod progress;
mod status;
mod summary;

use std::io::Write;

use console::{Style, Term};
pub use json::{print_report, print_status};
pub use preview::{Detail, plan_text, proposal_text};
pub use progress::Progress;
pub use status::status_text;
pub use summary::summary;

use crate::error::{Context, Error, Result};
use crate::settings::Given;

/// Where text is going, which decides whether it gets colour and line breaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
    /// A pull request's text.
    Document,
}

impl Stream {
    fn paint(self, style: Style, text: impl std::fmt::Display) -> String {
        let is_coloured = match self {
            Self::Stdout => console::colors_enabled(),
            Self::Stderr => console::colors_enabled_stderr(),
            Self::Document => false,
        };
        style.force_styling(is_coloured).apply_to(text).to_string()
    }

    fn bold(self, text: impl std::fmt::Display) -> String {
        self.paint(Style::new().bold(), text)
    }

    fn dim(self, text: impl std::fmt::Display) -> String {
        self.paint(Style::new().dim(), text)
    }

    /// Nothing unless this is a terminal: a log is searched, and a line break would hide a phrase.
    fn width(self) -> Option<usize> {
        let terminal = if self == Self::Stdout { Term::stdout() } else { Term::stderr() };
        terminal
            .size_checked()
            .filter(|_| self != Self::Document)
            .map(|(_, columns)| usize::from(columns).clamp(40, 100))
    }

    /// A label and its text, broken between words to fit, with later lines under the text's start.
    fn labelled(self, label: &str, text: &str) -> String {
        let indent = " ".repeat(console::measure_text_width(label));
        let options = textwrap::Options::new(self.width().unwrap_or(usize::MAX))
            .initial_indent(label)
            .subsequent_indent(&indent)
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .break_words(false);
        textwrap::fill(&printable(text), options) + "\n"
    }
}

/// Servers, clusters and files supply some of the text, and must not be able to drive the terminal.
fn printable(text: &str) -> String {
    console::strip_ansi_codes(text).replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "")
}

/// Writes data. A reader that has left, such as `head`, is no failure.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the output"),
    }
}

/// Writes to stderr; if that fails there is nobody left to tell.
pub fn tell(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

pub fn error_text(error: &Error) -> String {
    problem_text(&Stream::Stderr.paint(Style::new().red().bold(), "error:"), error)
}

/// A guard, as it is shown before the question whether to pass it.
pub fn guard_text(error: &Error) -> String {
    problem_text(
        &Stream::Stderr.paint(Style::new().yellow().bold(), "careful:"),
        &Error { hints: Vec::new(), ..error.clone() },
    )
}

fn problem_text(label: &str, error: &Error) -> String {
    let stream = Stream::Stderr;
    let details = error.details.iter().map(|detail| stream.labelled("  ", detail));
    let hints =
        error.hints.iter().map(|hint| stream.labelled(&stream.paint(Style::new().cyan().bold(), "hint: "), hint));
    [stream.labelled(&format!("{label} "), &error.message)].into_iter().chain(details).chain(hints).collect()
}

/// A command to paste into a shell, without secrets.
pub fn command_line(command: &str, given: &Given) -> String {
    let quote = |flag: String| match flag.split_once('=') {
        Some((name, value)) if !value.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:,=@+".contains(c)) => {
            format!("{name}={}", shlex::try_quote(value).unwrap_or_default())
        }
        _ => flag,
    };
    [format!("bowline {command}")]
        .into_iter()
        .chain(given.as_flags().into_iter().map(quote))
        .collect::<Vec<_>>()
        .join(" ")
}

/// The command that repeats a run, over as many lines as the terminal needs.
pub fn repeat_text(command: &str) -> String {
    let width = Stream::Stderr.width().unwrap_or(usize::MAX);
    let mut lines = vec![String::from(" ")];
    // A quoted value may hold what looks like a flag, and must stay in one piece.
    let pieces: Vec<&str> = if command.contains(['\'', '"']) { vec![command] } else { command.split(' ').collect() };
    for piece in pieces {
        match lines.last_mut().filter(|line| line.len() == 1 || line.len() + piece.len() + 3 <= width) {
            Some(line) => *line += &format!(" {piece}"),
            None => lines.push(format!("    {piece}")),
        }
    }
    format!("\nTo repeat this run:\n{}\n", lines.join(" \\\n"))
}

/// `main@sha1:0123abc…` as people say it.
fn short_revision(revision: &str) -> String {
    match revision.rsplit_once("@sha1:") {
        Some((branch, commit)) => format!("{branch}@{}", commit.get(..7).unwrap_or(commit)),
        None => revision.to_owned(),
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_printed_command_reads_back_as_the_same_words() {
        let mut given = Given::default();
        given.set("commit-message", "it's $(done); `x`");
        given.set("owner", "acme/platform");
        let words = shlex::split(&command_line("bootstrap gitlab", &given)).unwrap();
        assert_eq!(words[3..], given.as_flags());
    }

    #[test]
    fn a_servers_escape_codes_never_reach_the_terminal() {
        assert_eq!(printable("a\u{1b}[2Jb\r\u{7}c"), "abc");
    }
}
