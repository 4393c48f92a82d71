//! The folder of a repository that a cluster syncs.

use std::fmt;
use std::str::FromStr;

use super::ClusterName;
use crate::error::{Error, Result};

/// A folder inside the repository in one spelling: forward slashes, no dots, and empty for the root.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClusterPath(String);

impl ClusterPath {
    pub fn named(name: &ClusterName) -> Self {
        Self(format!("clusters/{name}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The repository path of something in this folder.
    pub fn join(&self, relative: &str) -> String {
        if self.0.is_empty() { relative.to_owned() } else { format!("{}/{relative}", self.0) }
    }

    /// The form in a Kustomization's `spec.path`.
    pub fn in_flux_form(&self) -> String {
        format!("./{}", self.0)
    }

    /// The folders above this one, nearest first, down to the root.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> {
        let parent = |path: &Self| {
            (!path.0.is_empty()).then(|| Self(path.0.rsplit_once('/').map_or("", |(parent, _)| parent).to_owned()))
        };
        std::iter::successors(parent(self), parent)
    }

    /// What to call the cluster: its folder, less the usual `clusters/`.
    pub fn cluster_name(&self) -> &str {
        if self.0.is_empty() { "root" } else { self.0.strip_prefix("clusters/").unwrap_or(&self.0) }
    }
}

impl FromStr for ClusterPath {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid =
            |cause: &str| Error::usage(format!("{cause}; write a folder of the repository, like `clusters/prod`"));
        if text.len() > 1024 || text.chars().any(char::is_control) {
            return Err(invalid("a path has at most 1024 bytes and no control characters"));
        }
        if matches!(text.as_bytes(), [drive, b':', ..] if drive.is_ascii_alphabetic()) {
            return Err(invalid("this is a folder of this computer"));
        }
        let mut parts = Vec::new();
        for part in text.trim().split(['/', '\\']) {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop().ok_or_else(|| invalid("the path leads out of the repository"))?),
                _ if part.eq_ignore_ascii_case(".git") => return Err(invalid("Git reserves the name `.git`")),
                _ => parts.push(part),
            }
        }
        Ok(Self(parts.join("/")))
    }
}

impl fmt::Display for ClusterPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if self.0.is_empty() { "./" } else { &self.0 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_folder_are_equal() {
        for text in ["./clusters/prod/", ".\\clusters\\prod", "/clusters//prod", "clusters/x/../prod"] {
            assert_eq!(text.parse::<ClusterPath>().unwrap().as_str(), "clusters/prod");
        }
    }

    #[test]
    fn nothing_that_parses_leaves_the_repository() {
        let pieces = ["..", ".", "/", "\\", "a", ".git", ".GIT", "\n", "é"];
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..5000 {
            let text: String = (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let Ok(path) = text.parse::<ClusterPath>() else { continue };
            assert!(path.as_str().split('/').all(|part| !["..", ".", ".git", ".GIT"].contains(&part)), "{text:?}");
            assert_eq!(path.in_flux_form().parse(), Ok(path));
        }
    }
}
