//! Resolves the paths in options: those in a config file against its folder, and `~` against the home folder.

use std::path::Path;

use super::{Extra, OptionId, SecretFromFile, Settings, Source, ValueKind};

impl Settings {
    pub(super) fn relative_to(self, folder: &Path) -> Self {
        self.map_paths(|kind, path| match kind {
            _ if path.starts_with("~/") => path.to_owned(),
            ValueKind::Program if folder.join(path).is_file() => {
                Path::new(".").join(folder).join(path).display().to_string()
            }
            // A bare name that is no file here is looked up on PATH, as in a shell.
            ValueKind::Program if !path.contains(std::path::is_separator) => path.to_owned(),
            _ => folder.join(path).display().to_string(),
        })
    }

    /// A shell does not expand the `~` in `--flag=~/file`, nor does anything in a config file.
    pub(super) fn with_home(self, home: Option<&Path>) -> Self {
        self.map_paths(|_, path| match home.zip(path.strip_prefix("~/")) {
            Some((home, rest)) => home.join(rest).display().to_string(),
            None => path.to_owned(),
        })
    }

    fn map_paths(self, rewrite: impl Fn(ValueKind, &str) -> String) -> Self {
        self.map_texts(|id, text| match id.spec().kind {
            kind @ (ValueKind::File | ValueKind::Path | ValueKind::Program) if !text.is_empty() => rewrite(kind, text),
            _ if id == OptionId::SecretFile => match text.parse() {
                Ok(SecretFromFile { entry, file }) => {
                    format!("{entry}={}", rewrite(ValueKind::File, &file.to_string_lossy()))
                }
                Err(_) => text.to_owned(),
            },
            _ if id == OptionId::ComponentsExtra => match text.parse() {
                Ok(Extra { name, source: Some(Source::Path(path)) }) => {
                    format!("{name}={}", rewrite(ValueKind::Path, &path.to_string_lossy()))
                }
                _ => text.to_owned(),
            },
            _ => text.to_owned(),
        })
    }
}
