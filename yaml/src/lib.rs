//! Reads and prints YAML exactly as kustomize does.
//!
//! This is a crate of its own so that it can be optimised for speed, while the rest of Bowline is optimised for size.
//! The parser is generic, so it is compiled with the settings of the crate that calls it.

mod emit;
mod outline;
mod read;
mod scalar;

pub use emit::{emit, emit_indented, sorts_before};
pub use outline::Outline;
pub use read::{Blanks, Dialect, read};
pub use scalar::{is_ambiguous, resolve};

/// The most YAML that is read from one source.
pub const MAX_MANIFEST_BYTES: usize = 64 << 20;
/// One line can open many of these, so they are counted as they are read.
pub const MAX_LISTS_AND_MAPS: usize = 2_000_000;
/// The deepest schemas in well-known CRDs have about 40 levels.
pub const MAX_DEPTH: usize = 100;
/// How many values anchors and aliases may copy in one source.
pub const MAX_COPIED_VALUES: usize = 500_000;

/// What is wrong with a text. None of these quotes a value, since it may be a Secret.
#[derive(Debug)]
pub enum Fault {
    Syntax(String),
    DuplicateKey(String),
    UnknownTag,
    TooDeep,
    TooManyCopies,
    TooManyCollections,
}

/// A fault, and the line at which it was found.
#[derive(Debug)]
pub struct Failure {
    pub fault: Fault,
    pub line: usize,
}
