//! YAML as kustomize reads and prints it, and edits that keep the rest of a file's text.
//!
//! The reader and the printer themselves are in the crate `bowline-yaml`, in the folder `yaml`.

mod edit;
mod lines;
mod read;
mod scan;
#[cfg(test)]
pub mod tests;
mod typed;

pub use bowline_yaml::{Blanks, MAX_MANIFEST_BYTES, Outline, emit, is_ambiguous, resolve};
pub use edit::{add_entry, remove_entry, set};
pub use read::{check_size, documents, documents_as_text, documents_with_blanks, documents_with_old_booleans};
pub use scan::{is_crd, split, split_off_crd_body};
pub use typed::{from_str, only, outline};

/// Each document after a `---` line.
pub fn emit_all<'a>(values: impl IntoIterator<Item = &'a serde_json::Value>) -> String {
    values.into_iter().flat_map(|value| ["---\n".to_owned(), emit(value)]).collect()
}
