//! The library's frontend for a terminal or a CI log: it shows progress, and asks questions if a person is there.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering};

use bowline::{
    Detail, Environment, Error, ErrorKind, Event, Frontend, Goal, OptionId, Preview, Question, Request, Result,
    SecretString, Settings, Token, TokenWanted,
};
use dialoguer::{Confirm, Input, Password};

use super::output::Stream;
use super::progress::Progress;
use super::tokens;

pub struct Terminal {
    pub is_interactive: bool,
    pub progress: Progress,
    /// Whether `--yes` has answered the question about the plan.
    is_confirmed: bool,
    is_waiting_for_input: AtomicBool,
    environment: Environment,
}

impl Terminal {
    /// `consent` holds the settings in which `--yes` counts.
    pub fn new(request: &Request, consent: &Settings, environment: Environment) -> Self {
        let is_on = |option| request.settings().is_on(option);
        let is_ci = std::env::var_os("CI").is_some_and(|value| !value.is_empty());
        let is_live = !is_ci && std::io::stderr().is_terminal() && !is_on(OptionId::NoInput);
        Self {
            is_interactive: is_live && std::io::stdin().is_terminal(),
            progress: Progress::new(is_live, is_on(OptionId::Verbose), request.cluster_count()),
            is_confirmed: consent.is_on(OptionId::Yes) || consent.is_on(OptionId::Silent),
            is_waiting_for_input: AtomicBool::new(false),
            environment,
        }
    }

    pub fn is_waiting_for_input(&self) -> bool {
        self.is_waiting_for_input.load(Ordering::Relaxed)
    }

    fn wait_for_input<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.is_waiting_for_input.store(true, Ordering::Relaxed);
        let result = wait();
        self.is_waiting_for_input.store(false, Ordering::Relaxed);
        result
    }

    fn prompt<T>(&self, ask: impl FnOnce() -> dialoguer::Result<T>) -> Result<T> {
        self.wait_for_input(|| self.progress.pause(ask)).map_err(|dialoguer::Error::IO(cause)| match cause.kind() {
            std::io::ErrorKind::Interrupted => Error::new("the run was interrupted").with_kind(ErrorKind::Cancelled),
            _ => Error::new(format!("no answer at the prompt: {cause}")),
        })
    }
}

impl Frontend for Terminal {
    fn show(&self, cluster: Option<&str>, event: Event<'_>) {
        self.progress.show(cluster, event);
    }

    fn is_interactive(&self) -> bool {
        self.is_interactive
    }

    fn ask(&self, question: &Question<'_>) -> Result<String> {
        let check = |answer: &String| (question.check)(answer).map_err(|error| error.message);
        let input = Input::new().with_prompt(question.text).validate_with(check);
        // An empty answer goes to the check, which says why the question comes again.
        let input = match question.default {
            Some(default) => input.default(default.to_owned()),
            None => input.allow_empty(true),
        };
        self.prompt(|| input.interact_text())
    }

    fn ask_secret(&self, question: &str) -> Result<SecretString> {
        self.prompt(|| Password::new().with_prompt(question).interact()).map(SecretString::from)
    }

    fn confirm(&self, question: &str) -> Result<bool> {
        self.prompt(|| Confirm::new().with_prompt(question).default(false).wait_for_newline(true).interact())
    }

    fn confirm_guard(&self, guard: &Error) -> Result<bool> {
        let (style, label) =
            (Stream::Stderr.style(), console::style("careful: ").for_stderr().yellow().bold().to_string());
        let details = guard.details.iter().map(|detail| style.labelled("  ", detail));
        self.progress.say(&[style.labelled(&label, &guard.message)].into_iter().chain(details).collect::<String>());
        self.confirm("Go on all the same?")
    }

    fn find_token(&self, wanted: &TokenWanted<'_>) -> Option<Token> {
        self.wait_for_input(|| tokens::find(&self.environment, wanted))
    }

    fn approve_plan(&self, preview: &Preview) -> Result<()> {
        self.progress.say(&format!("{}\n", preview.text(Detail::Names, Stream::Stderr.style())));
        let is_uninstall = preview.goal() == Goal::Uninstall;
        let question = if is_uninstall { "Remove Flux?" } else { "Make these changes?" };
        match (self.is_confirmed, self.is_interactive) {
            (false, true) if !self.confirm(question)? => {
                Err(Error::refused("declined, so this plan was not carried out"))
            }
            (false, false) if is_uninstall => {
                Err(Error::refused("removing Flux needs your consent, and there is no terminal to ask at")
                    .hint("pass `--yes`"))
            }
            _ => Ok(()),
        }
    }

    fn approve_changed_plan(&self, preview: &Preview) -> Result<()> {
        self.progress.say("The plan has changed since it was made:\n");
        self.approve_plan(preview)
    }
}
