//! The one error type: what kind of failure it is, what failed and why, the evidence, and what to try next.

use std::fmt;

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
}

impl Error {
    /// An error of the kind [`ErrorKind::Other`].
    pub fn new(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Other, message: message.into(), details: Vec::new(), hints: Vec::new() }
    }

    /// An error of the kind [`ErrorKind::Usage`].
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(message).with_kind(ErrorKind::Usage)
    }

    /// An error of the kind [`ErrorKind::Refused`].
    pub fn refused(message: impl Into<String>) -> Self {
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

    /// Adds a next step.
    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        let hint = hint.into();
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
    pub(crate) fn within(mut self, attempt: impl fmt::Display) -> Self {
        self.message = format!("{attempt}: {}", self.message);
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

impl std::error::Error for Error {}

/// Adds the attempt or the next step to any failure.
pub trait Context<T> {
    fn context(self, attempt: impl fmt::Display) -> Result<T>;
    fn hint(self, hint: impl Into<String>) -> Result<T>;
}

impl<T, E: std::error::Error + 'static> Context<T> for Result<T, E> {
    fn context(self, attempt: impl fmt::Display) -> Result<T> {
        self.map_err(|cause| Error::from_cause(&cause).within(attempt))
    }

    fn hint(self, hint: impl Into<String>) -> Result<T> {
        self.map_err(|cause| Error::from_cause(&cause).hint(hint))
    }
}
