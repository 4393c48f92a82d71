//! Shows steps as they happen: live lines on a terminal, one bar for a large fleet, and plain lines in a log.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bowline::{Event, Outcome};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::output::{Stream, tell};

/// A fleet with more clusters than this gets one bar in place of a live line for each.
const MOST_LIVE_LINES: usize = 10;
/// How many of the clusters that are failing or stuck the bar names.
const NAMED_ON_BAR: usize = 5;

pub struct Progress {
    /// Absent when the lines are plain.
    live: Option<MultiProgress>,
    is_verbose: bool,
    cluster_count: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The step under way for the run, and for each cluster of a fleet.
    lines: BTreeMap<Option<String>, Line>,
    bar: Option<ProgressBar>,
    failed: Vec<String>,
}

#[derive(Default)]
struct Line {
    title: String,
    /// A step that only reads leaves no line behind.
    is_reading: bool,
    pending: String,
    spinner: Option<ProgressBar>,
}

fn painted(text: &str) -> console::StyledObject<&str> {
    console::style(text).for_stderr()
}

impl Progress {
    pub fn new(is_live: bool, is_verbose: bool, cluster_count: usize) -> Self {
        Self { live: is_live.then(MultiProgress::new), is_verbose, cluster_count, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Hides the live lines while `work` has the terminal.
    pub fn pause<T>(&self, work: impl FnOnce() -> T) -> T {
        match &self.live {
            Some(live) => live.suspend(work),
            None => work(),
        }
    }

    pub fn say(&self, text: &str) {
        self.pause(|| tell(text));
    }

    pub fn warn(&self, cluster: Option<&str>, warning: &str) {
        let label = painted("warning: ").yellow().bold().to_string();
        self.say(&Stream::Stderr.style().labelled(&label, &format!("{}{warning}", prefix(cluster))));
    }

    /// Removes the live lines that are left, as after an interruption.
    pub fn clear(&self) {
        let State { lines, bar, .. } = std::mem::take(&mut *self.state());
        lines.into_values().filter_map(|line| line.spinner).chain(bar).for_each(|line| line.finish_and_clear());
    }

    pub fn show(&self, cluster: Option<&str>, event: Event<'_>) {
        let bar_host = self.live.as_ref().filter(|_| self.cluster_count > MOST_LIVE_LINES && !self.is_verbose);
        match (event, bar_host.zip(cluster)) {
            (Event::Warning(warning), _) => self.warn(cluster, warning),
            (Event::KeyWanted(key), _) => self.say(&format!(
                "{}Give this key read access to the repository; the run goes on once it works:\n\n{key}\n\n",
                prefix(cluster)
            )),
            (Event::PullRequestOpen(url), _) => {
                self.say(&Stream::Stderr.style().labelled("", &format!("Review and merge {url}")))
            }
            (Event::Tree { summary, drawing }, _) if self.live.is_some() && cluster.is_none() => {
                self.draw(summary, drawing)
            }
            (Event::Tree { summary, .. }, _) => self.show(cluster, Event::Pending(summary)),
            (_, Some((live, cluster))) => self.show_on_bar(live, cluster, event),
            (_, None) => self.show_as_line(cluster, event),
        }
    }

    fn draw(&self, summary: &str, tree: &str) {
        if let Some(Line { title, spinner: Some(spinner), .. }) = self.state().lines.get(&None) {
            spinner.set_message(format!("{title}: {summary}\n{}", textwrap::indent(tree.trim_end(), "    ")));
        }
    }

    fn show_as_line(&self, cluster: Option<&str>, event: Event<'_>) {
        let (style, mut state) = (Stream::Stderr.style(), self.state());
        let line = state.lines.entry(cluster.map(str::to_owned)).or_default();
        match event {
            Event::Started(title) | Event::Reading(title) => {
                let (title, is_reading) = (format!("{}{title}", prefix(cluster)), matches!(event, Event::Reading(_)));
                let spinner =
                    self.live.as_ref().map(|live| animated(live, ProgressBar::new_spinner(), "{spinner:.cyan} {msg}"));
                spinner.iter().for_each(|spinner| spinner.set_message(title.clone()));
                *line = Line { title, is_reading, spinner, pending: String::new() };
                if self.live.is_none() && !self.is_verbose && !is_reading {
                    tell(&format!("{}\n", line.title));
                }
            }
            Event::Pending(cause) if cause != line.pending => {
                cause.clone_into(&mut line.pending);
                match &line.spinner {
                    Some(spinner) => spinner.set_message(format!(
                        "{}\n{}",
                        line.title,
                        painted(style.labelled("    ", cause).trim_end()).dim()
                    )),
                    None => tell(&style.labelled(&format!("  {}", prefix(cluster)), cause)),
                }
            }
            Event::Finished(took) => {
                let was_live = line.spinner.take().inspect(ProgressBar::finish_and_clear).is_some();
                // Each cluster of a fleet has only its live line, since the closing table gives its result.
                if self.is_verbose || (was_live && !line.is_reading && cluster.is_none()) {
                    let took = if self.is_verbose { format!(" ({} ms)", took.as_millis()) } else { String::new() };
                    self.say(&format!("{} {}{}\n", painted("✓").green(), line.title, painted(&took).dim()));
                }
            }
            Event::Stopped => {
                let was_live = line.spinner.take().inspect(ProgressBar::finish_and_clear).is_some();
                if self.is_verbose || (was_live && !line.is_reading) {
                    self.say(&format!("{} {}\n", painted("✗").red(), line.title));
                }
            }
            _ => {}
        }
    }

    fn show_on_bar(&self, live: &MultiProgress, cluster: &str, event: Event<'_>) {
        let State { lines, bar, failed } = &mut *self.state();
        let new_bar = || {
            animated(
                live,
                ProgressBar::new(self.cluster_count as u64),
                "{spinner:.cyan} {bar:30} {pos}/{len} clusters{msg}",
            )
        };
        let (bar, name) = (bar.get_or_insert_with(new_bar), Some(cluster.to_owned()));
        match event {
            Event::Pending(cause) => cause.clone_into(&mut lines.entry(name).or_default().pending),
            _ => drop(lines.remove(&name)),
        }
        if let Event::ClusterEnded(outcome) = event {
            bar.inc(1);
            failed.extend((outcome == Outcome::Failed).then(|| cluster.to_owned()));
        }
        let stuck = lines.iter().filter_map(|(name, line)| Some(format!("{}: {}", name.as_ref()?, line.pending)));
        let named = failed.iter().rev().map(|name| format!("{name}: failed")).chain(stuck).take(NAMED_ON_BAR);
        let named: String =
            named.map(|line| format!("\n{}", Stream::Stderr.style().labelled("  ", &line).trim_end())).collect();
        bar.set_message(format!(", {} failed{named}", failed.len()));
    }
}

fn prefix(cluster: Option<&str>) -> String {
    cluster.map(|name| format!("{name}: ")).unwrap_or_default()
}

fn animated(live: &MultiProgress, line: ProgressBar, template: &str) -> ProgressBar {
    let line = live.add(line.with_style(ProgressStyle::with_template(template).expect("the templates are fixed")));
    line.enable_steady_tick(Duration::from_millis(100));
    line
}
