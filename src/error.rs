//! The one error type: what kind of failure it is, what failed and why, the evidence, and what to try next.

use std::fmt;
use std::sync::Arc;

use crate::text::{Mention, Text, respelled};

/// The result of anything in Bowline that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What sort of failure an [`Error`] is. It appears in the JSON report as `error.kind`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option or the config file is wrong.
    Usage,
    /// A guard stopped the run, the user declined, or a server would not accept a change.
    Refused,
    /// A login was rejected, or lacks a right.
    Auth,
    /// A project, file or object does not exist, or is hidden from the login.
    NotFound,
    /// Someone else changed the same thing during the run.
    Conflict,
    /// A server cannot be reached, or keeps failing.
    Unreachable,
    /// Flux or one of its pods reports a failure.
    NotReady,
    /// The time limit ran out.
    Timeout,
    /// The caller cancelled the run.
    Cancelled,
    /// Anything else.
    Other,
}

/// A failure, in words for the user.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Error {
    /// What sort of failure this is.
    pub kind: ErrorKind,
    /// What failed and why, in one line.
    pub message: String,
    /// Evidence, a line each, such as a server's own words or the objects concerned.
    pub details: Vec<String>,
    /// What to try next.
    pub hints: Vec<String>,
    /// Boxed, so that a `Result` stays small.
    #[serde(skip)]
    background: Box<Background>,
}

/// What an error carries beside its words.
#[derive(Debug, Clone, Default)]
struct Background {
    mentions: Vec<Mention>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// Two errors are the same if they say the same.
impl PartialEq for Background {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Background {}

impl Error {
    /// An error of the kind [`ErrorKind::Other`].
    pub fn new(message: impl Into<Text>) -> Self {
        let Text { words, mentions } = message.into();
        let background = Box::new(Background { mentions, source: None });
        Self { kind: ErrorKind::Other, message: words, details: Vec::new(), hints: Vec::new(), background }
    }

    /// An error of the kind [`ErrorKind::Usage`].
    pub fn usage(message: impl Into<Text>) -> Self {
        Self::new(message).with_kind(ErrorKind::Usage)
    }

    /// An error of the kind [`ErrorKind::Refused`].
    pub fn refused(message: impl Into<Text>) -> Self {
        Self::new(message).with_kind(ErrorKind::Refused)
    }

    /// The same error with another kind.
    #[must_use]
    pub fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// Sets the kind unless the error has a more precise one already.
    pub(crate) fn or_kind(self, kind: ErrorKind) -> Self {
        if self.kind == ErrorKind::Other { self.with_kind(kind) } else { self }
    }

    /// Turns a library's error into ours, keeping each cause that adds something.
    pub(crate) fn from_cause(cause: &(dyn std::error::Error + 'static)) -> Self {
        if let Some(ours) = cause.downcast_ref::<Self>() {
            return ours.clone();
        }
        let mut message = cause.to_string();
        for source in std::iter::successors(cause.source(), |error| error.source()) {
            let text = source.to_string();
            if !message.contains(&text) {
                message = format!("{message}: {text}");
            }
        }
        Self::new(message)
    }

    /// As [`Error::from_cause`], and keeps the library's error as the [`source`](std::error::Error::source).
    pub(crate) fn caused_by(cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        let mut error = Self::from_cause(&cause);
        if !(&cause as &dyn std::error::Error).is::<Self>() {
            error.background.source = Some(Arc::new(cause));
        }
        error
    }

    /// The options that the message and the hints name.
    pub fn mentions(&self) -> &[Mention] {
        &self.background.mentions
    }

    /// The same error with each option as `spell` writes it, in place of the command line's flag.
    #[must_use]
    pub fn spelled(mut self, spell: impl Fn(&Mention) -> String) -> Self {
        let mentions = std::mem::take(&mut self.background.mentions);
        for words in [&mut self.message].into_iter().chain(&mut self.details).chain(&mut self.hints) {
            *words = respelled(words, &mentions, &spell);
        }
        self
    }

    /// The same error in other words.
    pub(crate) fn reworded(mut self, message: impl Into<Text>) -> Self {
        self.message = self.words_of(message);
        self
    }

    /// The same error for a caller that knows a better next step.
    pub(crate) fn without_hints(self) -> Self {
        Self { hints: Vec::new(), ..self }
    }

    fn words_of(&mut self, text: impl Into<Text>) -> String {
        let Text { words, mentions } = text.into();
        self.background.mentions.extend(mentions);
        words
    }

    /// Adds a next step.
    #[must_use]
    pub fn hint(mut self, hint: impl Into<Text>) -> Self {
        let hint = self.words_of(hint);
        if !self.hints.contains(&hint) {
            self.hints.push(hint);
        }
        self
    }

    pub(crate) fn details(mut self, lines: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.details.extend(lines.into_iter().map(Into::into));
        self
    }

    /// Adds the first 30 items of a list as details, and a count of the rest.
    pub(crate) fn list(self, items: impl IntoIterator<Item = impl Into<String>>) -> Self {
        const SHOWN: usize = 30;
        let mut items = items.into_iter();
        let error = self.details(items.by_ref().take(SHOWN));
        error.details(Some(items.count()).filter(|rest| *rest > 0).map(|rest| format!("and {rest} more")))
    }

    /// Puts what was being attempted in front of the cause.
    pub(crate) fn within(mut self, attempt: impl Into<Text>) -> Self {
        self.message = format!("{}: {}", self.words_of(attempt), self.message);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)?;
        self.details.iter().try_for_each(|detail| write!(formatter, "\n  {detail}"))?;
        self.hints.iter().try_for_each(|hint| write!(formatter, "\nhint: {hint}"))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.background.source.as_deref().map(|source| source as _)
    }
}

/// Adds the attempt or the next step to any failure.
pub trait Context<T> {
    fn context(self, attempt: impl Into<Text>) -> Result<T>;
    fn hint(self, hint: impl Into<Text>) -> Result<T>;
}

impl<T, E: std::error::Error + Send + Sync + 'static> Context<T> for Result<T, E> {
    fn context(self, attempt: impl Into<Text>) -> Result<T> {
        self.map_err(|cause| Error::caused_by(cause).within(attempt))
    }

    fn hint(self, hint: impl Into<Text>) -> Result<T> {
        self.map_err(|cause| Error::caused_by(cause).hint(hint))
    }
}
