//! How a wait for many objects ended, and the error that names the root causes.

use super::{End, FilesInGit, Health};
use crate::error::{Error, ErrorKind};
use crate::text::text;

const MOST_HINTS: usize = 5;

#[derive(Debug, Clone, PartialEq)]
pub struct Waited {
    pub end: End,
    pub health: Health,
}

impl Waited {
    /// Names the root causes, unless the wait ended well.
    pub fn error(&self, files: &FilesInGit) -> Option<Error> {
        let has_failures = self.health.failures().next().is_some();
        let causes: Vec<_> = match self.end {
            End::Ready => return None,
            _ if has_failures => self.health.failures().collect(),
            _ => self.health.causes.iter().collect(),
        };
        let subject = match &causes[..] {
            [] => "the cluster is".to_owned(),
            [only] => format!("{} is", only.id),
            [first, second] => format!("{} and {} are", first.id, second.id),
            [first, others @ ..] => format!("{} and {} others are", first.id, others.len()),
        };
        let error = match self.end {
            End::TimedOut => {
                Error::new(text!("{subject} not ready within {Timeout}"; Timeout)).with_kind(ErrorKind::Timeout)
            }
            _ => Error::new(format!("{subject} not ready, and waiting would not help")).with_kind(ErrorKind::NotReady),
        };
        let error = error.list(causes.iter().map(|cause| cause.line(files)));
        let error = causes.iter().take(MOST_HINTS).fold(error, |error, cause| error.hint(cause.remedy()));
        Some(if has_failures {
            error
        } else {
            error.hint(text!("if it only needs more time, raise {Timeout}"; Timeout))
        })
    }
}
