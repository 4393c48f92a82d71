//! SSH connections, up to the server's proof of who it is.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use russh::client::{Config, Handle, Handler};
use russh::keys::{Algorithm, HashAlg, PublicKeyOrCertificate};
use russh::{AlgorithmKind, Preferred, kex};
use tokio::net::TcpStream;
use tokio_util::io::InspectReader;

use super::{Failure, Kind, readable_lines};
use crate::credentials::PublicKey;
use crate::error::{Error, Result};
use crate::text::text;
use crate::values::Endpoint;

/// Firewalls often drop SSH without a word, which should not cost the whole of `--timeout`.
const CONNECT_LIMIT: Duration = Duration::from_secs(20);
/// What OpenSSH sends in place of its greeting to an address with a penalty, or when it is too busy.
const TURNED_AWAY: [&str; 2] = ["Not allowed at this time", "Exceeded MaxStartups"];
const PAUSE_WHEN_TURNED_AWAY: Duration = Duration::from_secs(2);

/// Accepts only these host keys.
pub struct Pinned(Vec<PublicKey>);

/// Why a handshake ended early.
#[derive(Debug)]
pub enum Stop {
    /// The server proved that it holds this key, which is not a pinned one.
    UnknownKey(PublicKey),
    /// The server has no host key of the types asked for.
    NoSuchKeyType,
    Failed(Failure),
}

impl From<russh::Error> for Stop {
    fn from(cause: russh::Error) -> Self {
        match cause {
            russh::Error::NoCommonAlgo { kind: AlgorithmKind::Key, .. } => Self::NoSuchKeyType,
            _ => Self::Failed(failure(cause)),
        }
    }
}

impl Handler for Pinned {
    type Error = Stop;

    async fn check_server_key(&mut self, offered: &PublicKeyOrCertificate) -> Result<bool, Stop> {
        let PublicKeyOrCertificate::PublicKey { key, .. } = offered else { return Ok(false) };
        let key = PublicKey::from(key);
        if self.0.contains(&key) { Ok(true) } else { Err(Stop::UnknownKey(key)) }
    }
}

/// Connects and exchanges keys, asking for a host key that signs with one of `algorithms`.
pub async fn handshake(
    endpoint: &Endpoint,
    algorithms: Vec<Algorithm>,
    pinned: Vec<PublicKey>,
) -> Result<Handle<Pinned>, Stop> {
    let unreachable = |kind, reason: &dyn std::fmt::Display| {
        Stop::Failed(Failure::new(kind, Error::new(format!("cannot connect ({reason})"))))
    };
    let socket = tokio::time::timeout(CONNECT_LIMIT, TcpStream::connect((endpoint.bare_host(), endpoint.ssh_port())))
        .await
        .map_err(|_| unreachable(Kind::Permanent, &"the port does not answer"))?
        .and_then(|socket| socket.set_nodelay(true).map(|()| socket))
        .map_err(|cause| unreachable(Kind::Unreachable, &cause))?;
    let config = config(algorithms);
    let is_turned_away = Arc::new(OnceLock::new());
    let first_answer = Arc::clone(&is_turned_away);
    let socket = InspectReader::new(socket, move |bytes: &[u8]| {
        first_answer.get_or_init(|| TURNED_AWAY.iter().any(|words| bytes.starts_with(words.as_bytes())));
    });
    tracing::debug!(%endpoint, "SSH handshake");
    let exchange = russh::client::connect_stream(Arc::new(config), socket, Pinned(pinned));
    let stalled = |_| Stop::Failed(Failure::new(Kind::Unreachable, Error::new("the SSH handshake stalled")));
    match tokio::time::timeout(CONNECT_LIMIT, exchange).await.map_err(stalled)? {
        Err(_) if is_turned_away.get() == Some(&true) => {
            let error = Error::new("the SSH server turns this address away for now, after too many connections");
            Err(Stop::Failed(Failure::new(Kind::Throttled(PAUSE_WHEN_TURNED_AWAY), error)))
        }
        outcome => outcome,
    }
}

/// The signature algorithms that a type of key can use, the best first.
pub fn algorithms_for(key_type: &str) -> Vec<Algorithm> {
    match key_type {
        "ssh-rsa" => [Some(HashAlg::Sha512), Some(HashAlg::Sha256), None].map(|hash| Algorithm::Rsa { hash }).to_vec(),
        _ => Preferred::DEFAULT.key.iter().filter(|algorithm| algorithm.as_str() == key_type).cloned().collect(),
    }
}

/// Sorts an SSH error by whether another connection might do better.
pub fn failure(cause: russh::Error) -> Failure {
    use russh::Error::{NoCommonAlgo, UnknownKey, Version, WrongServerSig};
    match cause {
        Version => Error::new("the server does not speak SSH").hint("check the port").into(),
        NoCommonAlgo { theirs, .. } => Error::new("the SSH server offers only algorithms that Bowline does not have")
            .details([format!("it offers: {}", readable_lines(&theirs.join(", ")).concat())])
            .hint(text!("enable a current one on the server, or use HTTPS with {TokenAuth}"; TokenAuth))
            .into(),
        UnknownKey | WrongServerSig => Error::from_cause(&cause).into(),
        _ => Failure::new(Kind::Transient, Error::new(format!("the SSH connection broke ({cause})"))),
    }
}

/// russh's defaults, and what OpenSSH accepts beyond them.
fn config(host_key_algorithms: Vec<Algorithm>) -> Config {
    // Servers in FIPS mode offer only the NIST curves. They go before the exchanges that are slow and need a group.
    let mut kex = Preferred::DEFAULT.kex.to_vec();
    let slow = kex.iter().position(|name| name.as_ref().starts_with("diffie-hellman")).unwrap_or(kex.len());
    kex.splice(slow..slow, [kex::ECDH_SHA2_NISTP256, kex::ECDH_SHA2_NISTP384, kex::ECDH_SHA2_NISTP521]);
    let cipher = Preferred::DEFAULT.cipher.iter().copied().chain([russh::cipher::AES_128_GCM]).collect();
    Config {
        preferred: Preferred { kex: kex.into(), cipher, key: host_key_algorithms.into(), ..Preferred::DEFAULT },
        gex: russh::client::GexParams::new(2048, 3072, 8192).expect("these are OpenSSH's sizes, in bits"),
        // A connection that has died silently is closed after three of these go unanswered.
        keepalive_interval: Some(Duration::from_secs(10)),
        ..Config::default()
    }
}
