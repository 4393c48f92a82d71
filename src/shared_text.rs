//! A file's text in pieces, so that the files of a fleet share the parts that they have in common.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

/// Clones are cheap. Two texts are equal if they read the same, wherever they are cut.
#[derive(Clone, Default, Eq)]
pub struct SharedText(Arc<[Arc<str>]>);

impl SharedText {
    pub fn whole(&self) -> Cow<'_, str> {
        match &*self.0 {
            [only] => Cow::Borrowed(only),
            pieces => Cow::Owned(pieces.concat()),
        }
    }

    fn len(&self) -> usize {
        self.0.iter().map(|piece| piece.len()).sum()
    }
}

impl FromIterator<Arc<str>> for SharedText {
    fn from_iter<I: IntoIterator<Item = Arc<str>>>(pieces: I) -> Self {
        Self(pieces.into_iter().collect())
    }
}

impl From<&str> for SharedText {
    fn from(text: &str) -> Self {
        Self::from_iter([text.into()])
    }
}

impl From<String> for SharedText {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl PartialEq for SharedText {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || (self.len() == other.len() && self.whole() == other.whole())
    }
}

impl fmt::Debug for SharedText {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.whole().fmt(formatter)
    }
}
