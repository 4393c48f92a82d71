//! Remembers the latest results of a pure function. The clusters of a fleet mostly have the same manifests, so they
//! share both the work and the memory.

use std::borrow::Borrow;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::{Mutex, PoisonError};

/// A list of results, the one that was last used first.
#[derive(Debug)]
pub struct Memo<K, V, const CAPACITY: usize>(Mutex<VecDeque<(K, V)>>);

impl<K, V, const CAPACITY: usize> Default for Memo<K, V, CAPACITY> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K, V, const CAPACITY: usize> Memo<K, V, CAPACITY> {
    pub const fn new() -> Self {
        Self(Mutex::new(VecDeque::new()))
    }

    /// The remembered result for `key`, or else what `make` returns. A failure is not remembered.
    pub fn get_or_try<Q, E>(&self, key: &Q, make: impl FnOnce() -> Result<V, E>) -> Result<V, E>
    where
        Q: ToOwned<Owned = K> + PartialEq + ?Sized,
        K: Borrow<Q>,
        V: Clone,
    {
        self.find_or_try(|known| known.borrow() == key, || Ok((key.to_owned(), make()?)))
    }

    fn find_or_try<E>(&self, is_key: impl Fn(&K) -> bool, make: impl FnOnce() -> Result<(K, V), E>) -> Result<V, E>
    where
        V: Clone,
    {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = entries.iter().position(|(known, _)| is_key(known)).and_then(|index| entries.remove(index));
        let (key, value) = known.map_or_else(make, Ok)?;
        entries.push_front((key, value.clone()));
        entries.truncate(CAPACITY);
        Ok(value)
    }

    pub fn get_or<Q>(&self, key: &Q, make: impl FnOnce() -> V) -> V
    where
        Q: ToOwned<Owned = K> + PartialEq + ?Sized,
        K: Borrow<Q>,
        V: Clone,
    {
        let Ok(value) = self.get_or_try(key, || Ok::<_, Infallible>(make()));
        value
    }
}

impl<V: Clone, const CAPACITY: usize> Memo<String, V, CAPACITY> {
    /// Like [`Memo::get_or_try`], for a long text. With musl, `==` compares one byte at a time.
    pub fn for_text<E>(&self, text: &str, make: impl FnOnce() -> Result<V, E>) -> Result<V, E> {
        let is_key = |known: &String| memchr::arch::all::is_equal(known.as_bytes(), text.as_bytes());
        self.find_or_try(is_key, || Ok((text.to_owned(), make()?)))
    }
}

/// Texts from this size on are worth sharing.
pub const LARGE_TEXT_BYTES: usize = 16 << 10;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_result_that_was_used_longest_ago_is_forgotten_first() {
        let (memo, mut made) = (Memo::<u8, (), 2>::new(), Vec::new());
        for key in [1, 2, 1, 3, 1, 2] {
            memo.get_or(&key, || made.push(key));
        }
        assert_eq!(made, [1, 2, 3, 2]);
    }
}
