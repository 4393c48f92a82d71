//! What the user asks for: flags, the config file, and the files that they name.
//!
//! Each option is declared once, in `options`. Flags, config keys and earlier choices are all layers of
//! [`Given`] text over that declaration, so precedence, the schema and the printed forms cannot drift from it.

mod choices;
pub mod config_file;
mod given;
mod inputs;
pub mod options;
#[cfg(test)]
pub mod schema;

pub use choices::{Allow, Curve, Extra, FeatureGate, KeyAlgorithm, Only, Output, Size, Source, chosen, is_on, listed};
pub use given::Given;
pub use inputs::{Inputs, MAX_SMALL_FILE_BYTES, read_file, read_text};
pub use options::Options;

/// One cluster's wishes: the text, its typed form, and the content of the files that it names.
#[derive(Clone)]
pub struct Request {
    pub given: Given,
    pub options: Options,
    pub inputs: Inputs,
    /// Whether the command line asks for a token. A config file only names the kind, so that a colleague's run
    /// does not put their own token in the cluster.
    pub replaces_token: bool,
}
