//! What the provider remembers about a resource beside its attributes. Terraform stores it as private data.

use bowline::OptionId;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    /// The last refresh lacked a login or a write-only value, so the plan has to look for drift.
    pub unchecked: bool,
    /// The last apply was given a write-only value.
    pub write_only: bool,
    /// The names of the options that stay as installed while the configuration leaves them out.
    kept: Vec<String>,
}

impl Notes {
    /// A resource may have no private data at all.
    pub fn decode(private: &[u8]) -> Self {
        serde_json::from_slice(private).unwrap_or_default()
    }

    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("booleans and text are valid JSON")
    }

    pub fn kept(&self) -> Vec<OptionId> {
        self.kept.iter().filter_map(|name| OptionId::named(name)).collect()
    }

    pub fn keep(&mut self, options: &[OptionId]) {
        self.kept = options.iter().map(ToString::to_string).collect();
    }
}
