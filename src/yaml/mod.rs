//! YAML as kustomize reads and prints it, and edits that keep the rest of a file's text.

mod edit;
mod emit;
mod lines;
mod read;
mod scalar;
mod scan;
#[cfg(test)]
pub mod tests;
mod typed;

pub use edit::{add_entry, remove_entry, set};
pub use emit::{emit, emit_all};
pub use read::{Blanks, documents, documents_as_text, documents_with_blanks, documents_with_old_booleans};
pub use scalar::{is_ambiguous, resolve};
pub use scan::{is_crd, split, split_off_crd_body};
pub use typed::{Outline, from_str, only};

use crate::error::Error;

/// The most YAML that is read from one source.
pub const MAX_MANIFEST_BYTES: usize = 64 << 20;
/// Time and memory follow the number of values, and a line break or a comma ends each one.
const MAX_LINES_AND_COMMAS: usize = 2_000_000;
/// One line can open many of these, so they are counted as they are read.
const MAX_LISTS_AND_MAPS: usize = 2_000_000;

/// The deepest schemas in well-known CRDs have about 40 levels.
const MAX_DEPTH: usize = 100;
/// How many values anchors and aliases may copy in one source.
const MAX_COPIED_VALUES: usize = 500_000;

/// Refuses a text that would take too long or too much memory to parse, without parsing it.
pub fn check_size(text: &str, origin: &str) -> Result<(), Error> {
    let too_large =
        |limit: String| Err(Error::new(format!("{origin} is larger than the limit of {limit}")).hint("split it up"));
    if text.len() > MAX_MANIFEST_BYTES {
        return too_large(format!("{} MiB", MAX_MANIFEST_BYTES >> 20));
    }
    if text.len() > MAX_LINES_AND_COMMAS
        && text.bytes().filter(|byte| matches!(byte, b'\n' | b'\r' | b',')).count() > MAX_LINES_AND_COMMAS
    {
        return too_large(format!("{MAX_LINES_AND_COMMAS} lines and commas"));
    }
    Ok(())
}

/// What is wrong with a text. None of these quotes a value, since it may be a Secret.
enum Fault {
    Syntax(String),
    DuplicateKey(String),
    TooDeep,
    TooManyCopies,
    TooManyCollections,
}

impl Fault {
    fn at(self, origin: &str, line: impl std::fmt::Display) -> Error {
        let (cause, hint) = match self {
            Self::Syntax(cause) => (cause, "correct the YAML at or just before that line"),
            Self::DuplicateKey(key) => (format!("duplicate key `{}`", key.escape_debug()), "keep one of the two"),
            Self::TooDeep => {
                (format!("nesting is deeper than the limit of {MAX_DEPTH} levels"), "flatten the document")
            }
            Self::TooManyCollections => {
                (format!("more than the limit of {MAX_LISTS_AND_MAPS} lists and maps"), "split it up")
            }
            Self::TooManyCopies => (
                format!(
                    "aliases expand past the limit of {MAX_COPIED_VALUES} values or {} MiB",
                    MAX_MANIFEST_BYTES >> 20
                ),
                "use fewer or smaller aliases",
            ),
        };
        Error::new(format!("{origin}, line {line}: {cause}")).hint(hint)
    }
}
