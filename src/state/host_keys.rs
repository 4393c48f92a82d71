//! The SSH host keys that a run trusts, and where they came from.

use crate::credentials::PublicKey;
use crate::error::Error;

#[derive(Debug, Clone, Default)]
pub enum HostKeys {
    #[default]
    NotNeeded,
    Scanned(Vec<PublicKey>),
    FromFile {
        listed: Vec<PublicKey>,
        /// Those that the host uses today. It is asked only if the file has several keys of one type.
        in_use: Vec<PublicKey>,
    },
    /// The cluster has keys that work for it, but this machine cannot check them.
    Unreachable(Error),
}

impl HostKeys {
    pub fn offered(&self) -> &[PublicKey] {
        match self {
            Self::Scanned(keys) | Self::FromFile { listed: keys, .. } => keys,
            Self::NotNeeded | Self::Unreachable(_) => &[],
        }
    }

    /// The keys that the host is known to use today.
    pub fn in_use(&self) -> &[PublicKey] {
        match self {
            Self::FromFile { in_use, .. } => in_use,
            _ => self.offered(),
        }
    }
}
