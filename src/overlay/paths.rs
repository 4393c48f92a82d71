//! The paths that a kustomization names, kept inside the repository.

use crate::error::{Error, Result};

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// The repository path of an entry. Fails for one that could lead out of the repository on any platform.
pub fn resolve(folder: &str, entry: &str) -> Result<String> {
    let outside = || {
        Error::new(format!("`{entry}` leads out of the repository"))
            .hint("write a path inside it, relative to the kustomization and with forward slashes")
    };
    let has_drive = matches!(entry.as_bytes(), [drive, b':', ..] if drive.is_ascii_alphabetic());
    if entry.starts_with('/') || entry.contains('\\') || has_drive || entry.to_lowercase().contains("file://") {
        return Err(outside());
    }
    let mut parts = Vec::new();
    for part in folder.split('/').chain(entry.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop().ok_or_else(outside)?),
            _ => parts.push(part),
        }
    }
    Ok(parts.join("/"))
}

/// Whether kustomize would download an entry that it does not find on disk.
pub fn is_remote(entry: &str) -> bool {
    let host = entry.split('/').next().unwrap_or_default();
    host.contains([':', '@']) || host.eq_ignore_ascii_case("github.com")
}

/// A path as seen from a folder.
pub fn relative(folder: &str, path: &str) -> String {
    let (from, to): (Vec<&str>, Vec<&str>) = (folder.split_terminator('/').collect(), path.split('/').collect());
    let common = from.iter().zip(&to).take_while(|(from, to)| from == to).count();
    "../".repeat(from.len() - common) + &to[common..].join("/")
}

pub fn missing(entry: &str) -> Error {
    Error::new(format!("`{entry}` is not in the repository")).hint("commit it, or correct or remove the entry")
}
