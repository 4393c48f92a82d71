//! What Git needs of a connection, whichever kind it is.

use std::path::PathBuf;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use secrecy::SecretString;

use crate::credentials::{KeyPair, PublicKey};
use crate::net::Failure;

/// A list of refs beyond this is not a repository to sync a cluster from.
pub const LONGEST_ADVERTISEMENT: usize = 128 << 20;

/// How Bowline logs in to a Git server.
#[derive(Debug, Clone)]
pub enum Auth {
    Anonymous,
    Basic {
        username: String,
        password: SecretString,
    },
    Bearer(SecretString),
    Key(KeyPair),
    /// The user's own keys.
    Identities(Identities),
}

/// Keys to try, in the order of these fields.
#[derive(Debug, Clone, Default)]
pub struct Identities {
    pub named_keys: Vec<KeyPair>,
    pub agent: Option<Agent>,
    /// Those of the files that ssh tries when it is told of none.
    pub default_keys: Vec<KeyPair>,
}

#[derive(Debug, Clone)]
pub struct Agent {
    pub socket: PathBuf,
    /// The keys that `IdentityFile` names, which are offered first.
    pub preferred: Vec<PublicKey>,
    pub offers_others: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Service {
    Fetch,
    Push,
}

impl Service {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fetch => "git-upload-pack",
            Self::Push => "git-receive-pack",
        }
    }
}

pub type Chunks = BoxStream<'static, Result<Bytes, Failure>>;

/// Each call is one attempt and depends on no earlier one.
#[async_trait]
pub trait Transport: Send + Sync {
    /// The packets in which the server lists its refs and capabilities.
    async fn advertisement(&self, service: Service) -> Result<Vec<u8>, Failure>;

    /// Sends a whole request and streams the answer.
    async fn exchange(&self, service: Service, request: Bytes) -> Result<Chunks, Failure>;
}
