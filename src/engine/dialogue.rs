//! A run's side of the talk with its [`Frontend`]. It shows each warning once, and asks each question once.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;
use std::sync::{Arc, Mutex, MutexGuard};

use secrecy::SecretString;
use tokio::time::Instant;
use tracing::Instrument;

use super::session::locked;
use super::{Event, Frontend, Question, Token};
use crate::error::{Error, Result};
use crate::net::Deadline;
use crate::settings::{OptionId, Settings};
use crate::text::Text;

pub struct Dialogue {
    pub frontend: Arc<dyn Frontend>,
    /// The run's clock, which stands still while a person is asked.
    clock: Deadline,
    /// What the user has typed, as the options that would say the same.
    answers: Mutex<Settings>,
    /// The tokens and passwords that were found or typed, by the question that asks for each.
    pub tokens: Mutex<BTreeMap<String, Token>>,
    warnings: Mutex<Warnings>,
}

#[derive(Default)]
struct Warnings {
    in_order: Vec<String>,
    seen: BTreeSet<String>,
}

impl Dialogue {
    pub fn new(frontend: Arc<dyn Frontend>, clock: Deadline) -> Self {
        Self { frontend, clock, answers: Mutex::default(), tokens: Mutex::default(), warnings: Mutex::default() }
    }

    /// Runs one step, and shows its start and its end.
    pub async fn step<T>(
        &self,
        cluster: Option<&str>,
        start: Event<'_>,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let (began, span) = (Instant::now(), tracing::info_span!("step", cluster, ?start));
        self.frontend.show(cluster, start);
        let result = work.instrument(span).await;
        self.frontend.show(cluster, if result.is_ok() { Event::Finished(began.elapsed()) } else { Event::Stopped });
        result
    }

    /// The text with each option as the frontend writes it.
    pub fn spelled(&self, text: &Text) -> String {
        text.spelled(|mention| self.frontend.spell(mention))
    }

    /// Shows a warning once, although a run that plans again meets it again.
    pub fn warn(&self, cluster: Option<&str>, warning: impl Into<Text>) {
        let warning = self.spelled(&warning.into());
        let line = cluster.map_or(warning.clone(), |name| format!("{name}: {warning}"));
        let mut warnings = locked(&self.warnings);
        if warnings.seen.insert(line.clone()) {
            warnings.in_order.push(line);
            self.frontend.show(cluster, Event::Warning(&warning));
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        locked(&self.warnings).in_order.clone()
    }

    /// Lets the frontend take its time, which does not count against `--timeout`.
    pub fn with_clock_stopped<T>(&self, ask: impl FnOnce(&dyn Frontend) -> T) -> T {
        let began = Instant::now();
        let answer = ask(&*self.frontend);
        self.clock.extend(began.elapsed());
        answer
    }

    /// Asks a question, or returns `None` if there is nobody to ask.
    pub fn prompt<T>(&self, ask: impl FnOnce(&dyn Frontend) -> Result<T>) -> Result<Option<T>> {
        self.frontend.is_interactive().then(|| self.with_clock_stopped(ask)).transpose()
    }

    /// Asks for the value of an option, unless this run already has.
    pub fn ask<T: FromStr<Err: std::fmt::Display>>(
        &self,
        option: OptionId,
        text: &str,
        default: Option<&str>,
    ) -> Result<Option<T>> {
        let parse = |answer: &str| match answer.trim() {
            "" => Err(Error::usage("this needs an answer")),
            answer => answer.parse::<T>().map_err(|error| Error::usage(error.to_string())),
        };
        if let Some(earlier) = self.answers().values(option).next() {
            return parse(earlier).map(Some);
        }
        let question = Question { text, default, check: &|answer| parse(answer).map(drop) };
        let Some(answer) = self.prompt(|frontend| frontend.ask(&question))? else { return Ok(None) };
        self.answers().put(option, answer.trim());
        parse(&answer).map(Some)
    }

    pub fn ask_secret(&self, question: &str) -> Result<Option<SecretString>> {
        self.prompt(|frontend| frontend.ask_secret(question))
    }

    pub fn answers(&self) -> MutexGuard<'_, Settings> {
        locked(&self.answers)
    }
}
