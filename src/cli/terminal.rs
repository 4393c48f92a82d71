//! The person at the terminal, or their absence.

use std::cell::RefCell;
use std::io::IsTerminal;
use std::str::FromStr;

use dialoguer::{Confirm, Input, Password};
use secrecy::SecretString;

use super::environment::Environment;
use crate::error::{Context, Error, Result};
use crate::net::Deadline;
use crate::plan::{Event, Goal, Guard, Operator, Plan};
use crate::report::{self, Detail, Progress, Stream};
use crate::settings::options::RunFlags;
use crate::settings::{Given, is_on};
use crate::values::ClusterName;

const DECLINED: &str = "declined, so nothing was changed";

pub struct Terminal {
    pub is_interactive: bool,
    pub deadline: Deadline,
    /// What was typed at prompts, as the flags that would say the same.
    pub answers: RefCell<Given>,
    is_confirmed: bool,
    progress: Progress,
}

impl Terminal {
    pub fn new(flags: &RunFlags, environment: &Environment, deadline: Deadline) -> Self {
        let is_live = environment.is_watched() && !is_on(flags.no_input);
        Self {
            is_interactive: is_live && std::io::stdin().is_terminal(),
            deadline,
            answers: RefCell::default(),
            is_confirmed: is_on(flags.yes) || is_on(flags.silent),
            progress: Progress::new(is_live, is_on(flags.verbose)),
        }
    }

    /// Time at a prompt does not count against `--timeout`.
    fn prompt<T>(&self, ask: impl FnOnce() -> dialoguer::Result<T>) -> Result<T> {
        let began = std::time::Instant::now();
        let answer = self.progress.pause(ask);
        self.deadline.extend(began.elapsed());
        answer.context("no answer at the prompt")
    }

    /// Asks for the value of a flag until it is valid; nothing if there is nobody to ask.
    pub fn ask<T: FromStr<Err: std::fmt::Display>>(&self, flag: &str, question: &str) -> Result<Option<T>> {
        if !self.is_interactive {
            return Ok(None);
        }
        let check = |text: &String| text.trim().parse::<T>().map(drop).map_err(|error| error.to_string());
        let text: String = self.prompt(|| Input::new().with_prompt(question).validate_with(check).interact_text())?;
        self.answers.borrow_mut().set(flag, text.trim());
        Ok(text.trim().parse().ok())
    }

    pub fn ask_secret(&self, question: &str) -> Result<Option<SecretString>> {
        let ask = || self.prompt(|| Password::new().with_prompt(question).interact()).map(SecretString::from);
        self.is_interactive.then(ask).transpose()
    }

    /// No if there is nobody to ask.
    pub fn confirm(&self, question: &str) -> Result<bool> {
        let ask = || Confirm::new().with_prompt(question).default(false).wait_for_newline(true).interact();
        Ok(self.is_interactive && self.prompt(ask)?)
    }
}

impl Operator for Terminal {
    fn tell(&self, cluster: Option<&str>, event: Event<'_>) {
        self.progress.show(cluster, event);
    }

    fn can_answer(&self) -> bool {
        self.is_interactive
    }

    fn cluster_name(&self) -> Result<Option<ClusterName>> {
        let earlier = self.answers.borrow().values("name").next().and_then(|name| name.parse().ok());
        earlier.map_or_else(|| self.ask("name", "Cluster name, for clusters/NAME"), |name| Ok(Some(name)))
    }

    fn wave_through(&self, guard: &Guard) -> Result<()> {
        if !self.is_interactive {
            return Err(guard.error.clone());
        }
        self.progress.say(&report::guard_text(&guard.error));
        let declined = Error { hints: guard.error.hints.clone(), ..Error::new(DECLINED) };
        self.confirm("Go on all the same?")?.then_some(()).ok_or(declined)
    }

    fn approve(&self, plan: &Plan, goal: Goal) -> Result<()> {
        self.progress.say(&format!("{}\n", report::plan_text(plan, Detail::Names, Stream::Stderr)));
        let question = if goal == Goal::Uninstall { "Remove Flux?" } else { "Make these changes?" };
        match (self.is_confirmed, self.is_interactive) {
            (false, true) if !self.confirm(question)? => Err(Error::new(DECLINED)),
            (false, false) if goal == Goal::Uninstall => {
                Err(Error::new("removing Flux needs your consent, and there is no terminal to ask at")
                    .hint("pass `--yes`"))
            }
            _ => Ok(()),
        }
    }
}
