//! Flux's version numbers.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result};

/// A Flux release, printed with its `v`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct FluxVersion(pub semver::Version);

impl FluxVersion {
    /// What a new cluster gets.
    pub const DEFAULT: Self = Self::new(2, 9, 4);
    /// The oldest release whose manifests Bowline renders.
    pub const OLDEST: Self = Self::new(2, 4, 0);

    pub const fn new(major: u64, minor: u64, patch: u64) -> Self {
        Self(semver::Version::new(major, minor, patch))
    }
}

impl FromStr for FluxVersion {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = text.trim().trim_start_matches('v').parse();
        number.map(Self).map_err(|_| Error::usage("expected a Flux version such as `v2.9.4`, or `latest`"))
    }
}

impl fmt::Display for FluxVersion {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "v{}", self.0)
    }
}

/// What `--version` asks for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum VersionChoice {
    Latest,
    Exactly(FluxVersion),
}

impl FromStr for VersionChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text == "latest" { Ok(Self::Latest) } else { text.parse().map(Self::Exactly) }
    }
}

impl fmt::Display for VersionChoice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Latest => formatter.write_str("latest"),
            Self::Exactly(version) => version.fmt(formatter),
        }
    }
}
