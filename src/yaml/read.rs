//! Text to values, with a message for each text that is refused.

use bowline_yaml::{
    Blanks, Dialect, Failure, Fault, MAX_COPIED_VALUES, MAX_DEPTH, MAX_LISTS_AND_MAPS, MAX_MANIFEST_BYTES,
};
use serde_json::Value;

use super::scan::without_byte_order_mark;
use crate::error::{Error, Result};

/// Time and memory follow the number of values, and a line break or a comma ends each one.
const MAX_LINES_AND_COMMAS: usize = 2_000_000;

/// All documents that are not empty, typed as kustomize types a manifest.
pub fn documents(text: &str, origin: &str) -> Result<Vec<Value>> {
    values(text, origin, Dialect::Manifest)
}

/// Like [`documents`], with what it takes to tell how they come out of a build.
pub fn documents_with_blanks(text: &str, origin: &str) -> Result<Vec<(Value, Blanks)>> {
    read(text, origin, Dialect::Built)
}

/// Like [`documents`], but as kustomize reads its own file and JSON patches.
pub fn documents_with_old_booleans(text: &str, origin: &str) -> Result<Vec<Value>> {
    values(text, origin, Dialect::OldBooleans)
}

/// Like [`documents`], but every scalar other than null is its text.
pub fn documents_as_text(text: &str, origin: &str) -> Result<Vec<Value>> {
    values(text, origin, Dialect::Text)
}

fn values(text: &str, origin: &str, dialect: Dialect) -> Result<Vec<Value>> {
    Ok(read(text, origin, dialect)?.into_iter().map(|(document, _)| document).collect())
}

fn read(text: &str, origin: &str, dialect: Dialect) -> Result<Vec<(Value, Blanks)>> {
    check_size(text, origin)?;
    bowline_yaml::read(without_byte_order_mark(text), dialect).map_err(|failure| explain(failure, origin))
}

/// Refuses a text that would take too long or too much memory to parse, without parsing it.
pub fn check_size(text: &str, origin: &str) -> Result<()> {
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

pub(super) fn explain(Failure { fault, line }: Failure, origin: &str) -> Error {
    let (cause, hint) = match fault {
        Fault::Syntax(cause) => (cause, "correct the YAML at or just before that line"),
        Fault::DuplicateKey(key) => (format!("duplicate key `{}`", key.escape_debug()), "keep one of the two"),
        Fault::UnknownTag => (
            "a tag such as `!env` or `!include` has no meaning here".to_owned(),
            "write the value itself, in quotes if it starts with `!`",
        ),
        Fault::TooDeep => (format!("nesting is deeper than the limit of {MAX_DEPTH} levels"), "flatten the document"),
        Fault::TooManyCollections => {
            (format!("more than the limit of {MAX_LISTS_AND_MAPS} lists and maps"), "split it up")
        }
        Fault::TooManyCopies => (
            format!("aliases expand past the limit of {MAX_COPIED_VALUES} values or {} MiB", MAX_MANIFEST_BYTES >> 20),
            "use fewer or smaller aliases",
        ),
    };
    Error::new(format!("{origin}, line {line}: {cause}")).hint(hint)
}
