//! Turns plans, reports and errors into text and JSON. It only returns text; printing is up to the caller.

mod diff;
mod json;
mod preview;
mod status;
mod summary;
mod tree;

use console::Style;
pub use preview::{Detail, Preview, pull_request_text};

use crate::error::Error;
use crate::settings::Settings;

/// How text is laid out. The default is plain text with no line breaks, which suits a log.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TextStyle {
    is_coloured: bool,
    width: Option<usize>,
}

impl TextStyle {
    /// Text with or without colours, broken to fit a terminal with this many columns if there is one.
    pub fn new(is_coloured: bool, columns: Option<usize>) -> Self {
        Self { is_coloured, width: columns.map(|columns| columns.clamp(40, 100)) }
    }

    fn paint(self, style: Style, text: impl std::fmt::Display) -> String {
        style.force_styling(self.is_coloured).apply_to(text).to_string()
    }

    fn bold(self, text: impl std::fmt::Display) -> String {
        self.paint(Style::new().bold(), text)
    }

    fn dim(self, text: impl std::fmt::Display) -> String {
        self.paint(Style::new().dim(), text)
    }

    /// A label and its text as whole lines. Later lines are indented, and control characters are left out of the text.
    pub fn labelled(self, label: &str, text: &str) -> String {
        let indent = " ".repeat(console::measure_text_width(label));
        let options = textwrap::Options::new(self.width.unwrap_or(usize::MAX))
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

impl Error {
    /// The error as lines of text: the message, the details and the hints.
    pub fn text(&self, style: TextStyle) -> String {
        let message = style.labelled(&format!("{} ", style.paint(Style::new().red().bold(), "error:")), &self.message);
        let details = self.details.iter().map(|detail| style.labelled("  ", detail));
        let hints =
            self.hints.iter().map(|hint| style.labelled(&style.paint(Style::new().cyan().bold(), "hint: "), hint));
        [message].into_iter().chain(details).chain(hints).collect()
    }
}

impl Settings {
    /// The `bowline` command with these options, to paste into a shell, without secrets.
    pub fn command_line(&self, command: &str) -> String {
        let quote = |flag: String| match flag.split_once('=') {
            Some((name, value)) if !value.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:,=@+".contains(c)) => {
                format!("{name}={}", shlex::try_quote(value).unwrap_or_default())
            }
            _ => flag,
        };
        [format!("bowline {command}")]
            .into_iter()
            .chain(self.as_flags().into_iter().map(quote))
            .collect::<Vec<_>>()
            .join(" ")
    }
}

/// Rows under a heading, in columns as wide as their widest cell.
fn table<const N: usize>(heading: [&str; N], rows: Vec<[String; N]>, style: TextStyle) -> String {
    let rows: Vec<[String; N]> = [heading.map(str::to_owned)].into_iter().chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        printable(cells.trim_end())
    };
    [style.bold(line(&rows[0]))].into_iter().chain(rows[1..].iter().map(line)).map(|line| line + "\n").collect()
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::OptionId;

    #[test]
    fn a_printed_command_reads_back_as_the_same_words() {
        let mut settings = Settings::default();
        settings.put(OptionId::CommitMessage, "it's $(done); `x`");
        settings.put(OptionId::Owner, "acme/platform");
        let words = shlex::split(&settings.command_line("bootstrap gitlab")).unwrap();
        assert_eq!(words[3..], settings.as_flags());
    }

    #[test]
    fn a_servers_escape_codes_never_reach_the_terminal() {
        assert_eq!(printable("a\u{1b}[2Jb\r\u{7}c"), "abc");
    }
}
