//! The result of a read that a run may skip, or may do without.

use crate::error::{Error, Result};

/// What could not be read is unknown, so that no decision takes it for empty.
#[derive(Debug, Clone, Default)]
pub enum Reading<T> {
    /// Nothing that this command decides depends on it.
    #[default]
    NotNeeded,
    Unknown(Error),
    Known(T),
}

impl<T> Reading<T> {
    pub fn known(&self) -> Option<&T> {
        if let Self::Known(value) = self { Some(value) } else { None }
    }

    pub fn failure(&self) -> Option<&Error> {
        if let Self::Unknown(error) = self { Some(error) } else { None }
    }
}

impl<T> From<Result<T>> for Reading<T> {
    fn from(result: Result<T>) -> Self {
        result.map_or_else(Self::Unknown, Self::Known)
    }
}
