//! A failed attempt, with what it says about trying again.

use std::fmt;
use std::time::Duration;

use crate::error::{Error, ErrorKind};

const MOST_LINES: usize = 20;
const LONGEST_LINE: usize = 300;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The thing does not exist, or is hidden from this login.
    Missing,
    /// The login was refused, or lacks the right.
    Denied,
    /// The server will not do it, maybe because it is already done.
    Rejected,
    /// Anything else that another attempt would not fix.
    Permanent,
    /// A server's error or a dropped connection: the request may or may not have taken effect.
    Transient,
    /// No connection came about.
    Unreachable,
    /// The server asks for at least this pause.
    Throttled(Duration),
}

impl Kind {
    /// Whether the same request may succeed later.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::Transient | Self::Unreachable | Self::Throttled(_))
    }
}

#[derive(Debug, Clone)]
pub struct Failure {
    pub kind: Kind,
    pub error: Error,
}

impl Failure {
    pub fn new(kind: Kind, error: Error) -> Self {
        let error_kind = match kind {
            Kind::Missing => ErrorKind::NotFound,
            Kind::Denied => ErrorKind::Auth,
            Kind::Rejected => ErrorKind::Refused,
            Kind::Transient | Kind::Unreachable | Kind::Throttled(_) => ErrorKind::Unreachable,
            Kind::Permanent => ErrorKind::Other,
        };
        Self { kind, error: error.or_kind(error_kind) }
    }

    pub fn map(self, change: impl FnOnce(Error) -> Error) -> Self {
        Self { kind: self.kind, error: change(self.error) }
    }

    /// Whether the server's words hold one of these lower-case phrases.
    pub fn mentions(&self, phrases: &[&str]) -> bool {
        let words = self.error.details.join("\n").to_lowercase();
        phrases.iter().any(|phrase| words.contains(phrase))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(Kind::Permanent, error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(formatter)
    }
}

impl std::error::Error for Failure {}

/// A server's words, cut to a readable size and free of characters that would steer a terminal.
pub fn readable_lines(text: &str) -> Vec<String> {
    let clean = |line: &str| line.trim().chars().filter(|c| !c.is_control()).take(LONGEST_LINE).collect::<String>();
    text.split(['\n', '\r']).map(clean).filter(|line| line.contains(char::is_alphanumeric)).take(MOST_LINES).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_blank_lines_and_control_characters_are_dropped() {
        assert_eq!(readable_lines("\n=====\n no \u{7}entry \r\nbye\n"), ["no entry", "bye"]);
    }
}
