//! Text to a type of ours.

use serde::de::DeserializeOwned;
use serde_saphyr::Error as Cause;

use super::scan::without_byte_order_mark;
use super::{Fault, MAX_COPIED_VALUES, MAX_DEPTH, documents};
use crate::error::{Error, Result};

/// Reads the one document of a text, within the bounds of [`documents`]. `T` may hold `serde_saphyr::Spanned` values.
pub fn from_str<T: DeserializeOwned>(text: &str, origin: &str) -> Result<T> {
    // This pass enforces the bounds, and words faults of syntax as everywhere else.
    match documents(text, origin)?.len() {
        0 => return Err(Error::new(format!("{origin} is empty")).hint("write one YAML document there")),
        1 => {}
        count => return Err(Error::new(format!("{origin} holds {count} documents")).hint("keep one of them")),
    }
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH + 1,
            max_nodes: usize::MAX,
            max_events: usize::MAX,
            max_aliases: MAX_COPIED_VALUES,
            enforce_alias_anchor_ratio: false,
        },
        with_snippet: false,
    };
    let found: Vec<Option<T>> = serde_saphyr::from_multiple_with_options(without_byte_order_mark(text), options)
        .map_err(|cause| Fault::Syntax(describe(&cause)).at(origin, cause.location().map_or(1, |at| at.line())))?;
    found.into_iter().flatten().next().ok_or_else(|| Error::new(format!("{origin} is empty")))
}

/// Says what was expected and, of what was found, at most a key.
fn describe(cause: &Cause) -> String {
    match cause.original_error() {
        Cause::Message { msg, .. } => msg.clone(),
        Cause::SerdeInvalidType { expected, .. }
        | Cause::SerdeInvalidValue { expected, .. }
        | Cause::SerdeInvalidLength { expected, .. } => format!("expected {expected}"),
        Cause::Unexpected { expected, .. } | Cause::InvalidScalar { ty: expected, .. } => {
            format!("expected a {}", expected.trim_end_matches(" start").replace("sequence", "list"))
        }
        Cause::SerdeUnknownVariant { expected, .. } => format!("expected one of `{}`", expected.join("`, `")),
        Cause::SerdeUnknownField { field, expected, .. } => {
            format!("unknown key `{field}`, expected one of `{}`", expected.join("`, `"))
        }
        Cause::SerdeMissingField { field, .. } => format!("`{field}` is missing"),
        Cause::NullIntoString { .. } => "expected a value".to_owned(),
        _ => "this value does not fit here".to_owned(),
    }
}
