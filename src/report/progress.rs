//! Steps as they happen: live lines on a terminal, plain ones in a log.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use console::Style;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::{Stream, printable, tell};
use crate::plan::Event;

pub struct Progress {
    /// Absent when the lines are plain.
    live: Option<MultiProgress>,
    is_verbose: bool,
    /// The step under way for the run, and for each cluster of a fleet.
    lines: RefCell<BTreeMap<Option<String>, Line>>,
    /// A run that starts over meets the same ones again.
    warnings: RefCell<BTreeSet<String>>,
}

#[derive(Default)]
struct Line {
    title: String,
    is_quiet: bool,
    pending: String,
    spinner: Option<ProgressBar>,
}

impl Progress {
    pub fn new(is_live: bool, is_verbose: bool) -> Self {
        Self {
            live: is_live.then(MultiProgress::new),
            is_verbose,
            lines: RefCell::default(),
            warnings: RefCell::default(),
        }
    }

    /// Clears the live lines while `work` has the terminal.
    pub fn pause<T>(&self, work: impl FnOnce() -> T) -> T {
        match &self.live {
            Some(live) => live.suspend(work),
            None => work(),
        }
    }

    pub fn say(&self, text: &str) {
        self.pause(|| tell(text));
    }

    pub fn show(&self, cluster: Option<&str>, event: Event<'_>) {
        let (stream, prefix) = (Stream::Stderr, cluster.map(|name| format!("{name}: ")).unwrap_or_default());
        let mut lines = self.lines.borrow_mut();
        let line = lines.entry(cluster.map(str::to_owned)).or_default();
        match event {
            Event::Started(title) | Event::Reading(title) => {
                let (title, is_quiet) = (format!("{prefix}{title}"), matches!(event, Event::Reading(_)));
                let spinner = self.live.as_ref().map(|live| spinner(live, &title));
                *line = Line { title, is_quiet, spinner, pending: String::new() };
                if self.live.is_none() && !self.is_verbose && !is_quiet {
                    tell(&format!("{}\n", line.title));
                }
            }
            Event::Pending(cause) if cause != line.pending => {
                cause.clone_into(&mut line.pending);
                match &line.spinner {
                    Some(spinner) => {
                        let cause = stream.dim(stream.labelled("    ", cause).trim_end());
                        spinner.set_message(format!("{}\n{cause}", line.title));
                    }
                    None => tell(&stream.labelled(&format!("  {prefix}"), cause)),
                }
            }
            Event::Pending(_) => {}
            Event::Finished(took) => {
                let was_live = line.spinner.take().inspect(ProgressBar::finish_and_clear).is_some();
                // A fleet's clusters each keep one live line, and the closing table has the last word.
                if self.is_verbose || (was_live && !line.is_quiet && cluster.is_none()) {
                    let took =
                        if self.is_verbose { stream.dim(format!(" ({} ms)", took.as_millis())) } else { String::new() };
                    self.say(&format!("{} {}{took}\n", stream.paint(Style::new().green(), "✓"), line.title));
                }
            }
            Event::Stopped => {
                let was_live = line.spinner.take().inspect(ProgressBar::finish_and_clear).is_some();
                if self.is_verbose || (was_live && !line.is_quiet) {
                    self.say(&format!("{} {}\n", stream.paint(Style::new().red(), "✗"), line.title));
                }
            }
            Event::Warning(warning) => {
                let label = stream.paint(Style::new().yellow().bold(), "warning: ");
                let text = stream.labelled(&label, &format!("{prefix}{warning}"));
                if self.warnings.borrow_mut().insert(text.clone()) {
                    self.say(&text);
                }
            }
            Event::KeyWanted(key) => {
                self.say(&format!(
                    "{prefix}Give this key read access to the repository; the run goes on once it works:\n\n{key}\n\n"
                ));
            }
            Event::PullRequestOpen(url) => self.say(&format!("Review and merge {}\n", printable(url))),
        }
    }
}

fn spinner(live: &MultiProgress, title: &str) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner:.cyan} {msg}").expect("the template is fixed");
    let spinner = live.add(ProgressBar::new_spinner().with_style(style).with_message(title.to_owned()));
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}
