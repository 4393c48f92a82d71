//! The one error type: what failed and why, the evidence, and what to try next.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure as the user reads it. `report` lays it out; nothing else formats it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    pub message: String,
    /// Evidence, a line each: a server's own words, the objects concerned.
    pub details: Vec<String>,
    /// Next steps.
    pub hints: Vec<String>,
    /// The command line or config file is wrong, as opposed to the world.
    pub is_usage: bool,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), details: Vec::new(), hints: Vec::new(), is_usage: false }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self { is_usage: true, ..Self::new(message) }
    }

    /// Turns a library's error into ours, keeping each cause that adds something.
    pub fn from_cause(cause: &(dyn std::error::Error + 'static)) -> Self {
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

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        let hint = hint.into();
        if !self.hints.contains(&hint) {
            self.hints.push(hint);
        }
        self
    }

    pub fn details(mut self, lines: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.details.extend(lines.into_iter().map(Into::into));
        self
    }

    /// Adds a list as details, cut short where nobody would read on.
    pub fn list(self, items: impl IntoIterator<Item = impl Into<String>>) -> Self {
        const SHOWN: usize = 30;
        let mut items = items.into_iter();
        let error = self.details(items.by_ref().take(SHOWN));
        error.details(Some(items.count()).filter(|rest| *rest > 0).map(|rest| format!("and {rest} more")))
    }

    /// Puts what was being attempted in front of the cause.
    pub fn within(mut self, attempt: impl fmt::Display) -> Self {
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
