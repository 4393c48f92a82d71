//! How a run talks to its caller: progress, questions and cancellation.

use std::time::Duration;

use secrecy::SecretString;
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};
use crate::plan::{Goal, Outcome};
use crate::report::Preview;
use crate::text::Mention;

/// Something that happened during a run.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A step with this title has started.
    Started(&'a str),
    /// A step that only reads has started.
    Reading(&'a str),
    /// The step under way is waiting for this.
    Pending(&'a str),
    /// The step under way is waiting for the cluster's sources, Kustomizations and HelmReleases.
    Tree {
        /// How many are ready, in one line.
        summary: &'a str,
        /// Their tree, in at most 20 lines.
        drawing: &'a str,
    },
    /// The step under way has succeeded after this long.
    Finished(Duration),
    /// The step under way has failed. The error is in the report.
    Stopped,
    /// Something that the user should know. Each warning comes once, and is also in the report.
    Warning(&'a str),
    /// The user has to register this public key before the run can go on.
    KeyWanted(&'a str),
    /// A pull request is open at this URL.
    PullRequestOpen(&'a str),
    /// Nothing more will be done for this cluster.
    ClusterEnded(Outcome),
}

/// A question about an option that the run needs and that was not given.
#[non_exhaustive]
pub struct Question<'a> {
    /// What to ask.
    pub text: &'a str,
    /// The answer to suggest.
    pub default: Option<&'a str>,
    /// Says why an answer will not do, so that the question can be asked again.
    pub check: &'a dyn Fn(&str) -> Result<()>,
}

/// The host that a token is needed for.
#[derive(Debug)]
#[non_exhaustive]
pub struct TokenWanted<'a> {
    /// The kind of host, as `--provider` names it.
    pub provider: &'a str,
    /// The host's name, with its port if it has one.
    pub host: &'a str,
    /// Whether the run fails without the token.
    pub is_required: bool,
    /// What is left of the run's time.
    pub time_left: Duration,
}

/// A token that a [`Frontend`] has found.
#[derive(Debug, Clone)]
pub struct Token {
    pub(super) value: SecretString,
    pub(super) may_be_stored: bool,
}

impl Token {
    /// A token that the user gave to this run. `--token-auth` may store it in a cluster.
    pub fn given(value: SecretString) -> Self {
        Self { value, may_be_stored: true }
    }

    /// The login of another tool, such as `gh`. It is never stored in a cluster.
    pub fn borrowed(value: SecretString) -> Self {
        Self { value, may_be_stored: false }
    }
}

/// The caller's side of a run. The defaults show nothing and answer no question.
///
/// Time spent in the methods that ask something does not count against the run's time limit.
pub trait Frontend: Send + Sync {
    /// Shows progress. In a fleet, `cluster` names the cluster that the event is about.
    fn show(&self, _cluster: Option<&str>, _event: Event<'_>) {}

    /// Whether a person is there to answer. If not, none of the `ask` and `confirm` methods is called.
    fn is_interactive(&self) -> bool {
        false
    }

    /// Asks for a line of text.
    fn ask(&self, question: &Question<'_>) -> Result<String> {
        Err(Error::usage(format!("nobody can answer: {}", question.text)))
    }

    /// Asks for a token, a password or a passphrase.
    fn ask_secret(&self, question: &str) -> Result<SecretString> {
        Err(Error::usage(format!("nobody can answer: {question}")))
    }

    /// Asks a question whose answer is yes or no.
    fn confirm(&self, _question: &str) -> Result<bool> {
        Ok(false)
    }

    /// Shows a guard that `--allow` could pass, and asks whether to go on.
    fn confirm_guard(&self, _guard: &Error) -> Result<bool> {
        Ok(false)
    }

    /// Looks for a token, when the [`Environment`](crate::Environment) has none for the host.
    fn find_token(&self, _wanted: &TokenWanted<'_>) -> Option<Token> {
        None
    }

    /// Called by [`Plan::apply`](crate::Plan::apply) before the first write, unless the plan is empty. An error stops the
    /// run. By default, calling `apply` is consent enough.
    fn approve_plan(&self, _preview: &Preview) -> Result<()> {
        Ok(())
    }

    /// Called when a run has had to plan again, and the new plan holds a change that has not been approved. That happens
    /// after someone else's commit, and for a later wave. An error stops the run before the new plan is carried out.
    ///
    /// By default a changed uninstall is refused, and any other changed plan goes ahead.
    fn approve_changed_plan(&self, preview: &Preview) -> Result<()> {
        if preview.goal() == Goal::Uninstall {
            return Err(Error::refused("the uninstall would now remove more than its plan showed").hint("run it again"));
        }
        Ok(())
    }

    /// How warnings name an option. The default is the command line's flag. [`Error::spelled`] does this for errors.
    fn spell(&self, mention: &Mention) -> String {
        mention.to_string()
    }
}

pub struct Silent;

impl Frontend for Silent {}

/// Stops a run from another thread. Clones share their state.
#[derive(Debug, Clone, Default)]
pub struct Cancel(pub(super) CancellationToken);

impl Cancel {
    /// Makes every run that uses this value stop, take a few seconds to clean up, and report what state is left.
    pub fn cancel(&self) {
        self.0.cancel();
    }

    /// Whether [`Cancel::cancel`] has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }
}
