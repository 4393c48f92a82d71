//! Git over SSH: one connection, and a channel on it for each request.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, stream};
use russh::client::{Handle, Msg};
use russh::keys::agent::client::AgentClient;
use russh::keys::{HashAlg, PrivateKeyWithHashAlg};
use russh::{Channel, ChannelMsg};
use tokio::sync::Mutex;

use super::refs::{FLUSH, Packet, next_packet};
use super::transport::{Agent, Auth, Chunks, Identities, LONGEST_ADVERTISEMENT, Service, Transport};
use crate::credentials::{KeyPair, PublicKey};
use crate::error::{Context, Error};
use crate::net::ssh::{self, Pinned, Stop};
use crate::net::{Failure, Kind, readable_lines};
use crate::text::text;
use crate::values::RepositoryUrl;

const LONGEST_COMPLAINT: usize = 64 << 10;

type Connection = Handle<Pinned>;

pub struct OverSsh {
    url: RepositoryUrl,
    auth: Auth,
    host_keys: Vec<PublicKey>,
    connection: Mutex<Option<Arc<Connection>>>,
}

impl OverSsh {
    pub fn new(url: &RepositoryUrl, auth: Auth, host_keys: Vec<PublicKey>) -> Self {
        Self { url: url.clone(), auth, host_keys, connection: Mutex::default() }
    }

    /// Starts the service and reads the advertisement with which it opens.
    async fn start(&self, service: Service) -> Result<(Command, Vec<u8>), Failure> {
        let channel = self.connection().await?.channel_open_session().await.map_err(ssh::failure)?;
        let line = command_line(service, &self.url);
        tracing::debug!(endpoint = %self.url.endpoint, command = line, "SSH request");
        channel.exec(true, line).await.map_err(ssh::failure)?;
        let mut command = Command { channel, complaint: Vec::new() };
        let (mut advertisement, mut read) = (Vec::new(), 0);
        while advertisement.len() < LONGEST_ADVERTISEMENT {
            match next_packet(&advertisement[read..])? {
                Some((Packet::Flush, _)) => return Ok((command, advertisement)),
                Some((Packet::Line(_), length)) => read += length,
                None => match command.output().await {
                    Some(data) => advertisement.extend_from_slice(&data),
                    None => return Err(refusal(&command.complaint, &advertisement)),
                },
            }
        }
        Err(Error::new("the server's list of refs is too long").into())
    }

    async fn connection(&self) -> Result<Arc<Connection>, Failure> {
        let mut kept = self.connection.lock().await;
        match &*kept {
            Some(connection) if !connection.is_closed() => Ok(connection.clone()),
            _ => Ok(kept.insert(Arc::new(self.connect().await?)).clone()),
        }
    }

    async fn connect(&self) -> Result<Connection, Failure> {
        let algorithms = self.host_keys.iter().flat_map(|key| ssh::algorithms_for(key.algorithm())).collect();
        let untrusted = |message: String| {
            Error::new(message)
                .details(self.host_keys.iter().map(|key| format!("trusted: {} {}", key.algorithm(), key.fingerprint())))
                .hint(text!("if the server has new host keys, check them and give them with {KnownHostsFile}"; KnownHostsFile))
        };
        let handshake = ssh::handshake(&self.url.endpoint, algorithms, self.host_keys.clone());
        let mut connection = handshake.await.map_err(|stop| match stop {
            Stop::UnknownKey(key) => untrusted(format!("the host key {} is not trusted", key.fingerprint())).into(),
            Stop::NoSuchKeyType => untrusted("the server has none of the trusted host keys".to_owned()).into(),
            Stop::Failed(failure) if failure.error.hints.is_empty() => {
                failure.map(|error| error.hint("check the host and port in the SSH address"))
            }
            Stop::Failed(failure) => failure,
        })?;
        let user = &*self.url.ssh_user();
        let (is_accepted, offered) = match &self.auth {
            Auth::Key(pair) => (
                log_in_with_key(&mut connection, user, pair).await?,
                format!("the key {}", pair.public().fingerprint()),
            ),
            Auth::Identities(identities) => (
                log_in_with_any(&mut connection, user, identities).await?,
                "any key in ssh-agent or `~/.ssh`".to_owned(),
            ),
            Auth::Anonymous | Auth::Basic { .. } | Auth::Bearer(_) => {
                return Err(Error::new("SSH needs a key")
                    .hint(text!("give {PrivateKeyFile}, or start ssh-agent"; PrivateKeyFile))
                    .into());
            }
        };
        tracing::debug!(endpoint = %self.url.endpoint, user, offered, is_accepted, "SSH login");
        if is_accepted {
            Ok(connection)
        } else if connection.is_closed() && matches!(self.auth, Auth::Key(_)) {
            Err(ssh::failure(russh::Error::Disconnect))
        } else {
            let error = Error::new(format!("the server does not accept {offered} for the user `{user}`"));
            Err(Failure::new(Kind::Denied, error.hint("add the public key to the repository or to your account")))
        }
    }
}

#[async_trait]
impl Transport for OverSsh {
    async fn advertisement(&self, service: Service) -> Result<Vec<u8>, Failure> {
        let (command, advertisement) = self.start(service).await?;
        // Asking for nothing ends the command in good order. The answer is here, so a failure changes nothing.
        let _ = command.channel.data_bytes(FLUSH).await;
        let _ = command.channel.eof().await;
        Ok(advertisement)
    }

    async fn exchange(&self, service: Service, request: Bytes) -> Result<Chunks, Failure> {
        let (command, _) = self.start(service).await?;
        command.channel.data_bytes(request).await.map_err(ssh::failure)?;
        // A complete answer has its own terminator, so the end of the output means that the connection was cut.
        let chunks = stream::try_unfold(command, |mut command| async {
            match command.output().await {
                Some(data) => Ok(Some((data, command))),
                None => Err(Failure::new(Kind::Transient, refusal(&command.complaint, &[]).error)),
            }
        });
        Ok(chunks.boxed())
    }
}

/// A Git service running on the server.
struct Command {
    channel: Channel<Msg>,
    /// What it wrote to its error stream.
    complaint: Vec<u8>,
}

impl Command {
    async fn output(&mut self) -> Option<Bytes> {
        loop {
            match self.channel.wait().await? {
                ChannelMsg::Data { data } => return Some(data),
                ChannelMsg::ExtendedData { data, .. } if self.complaint.len() < LONGEST_COMPLAINT => {
                    self.complaint.extend_from_slice(&data);
                }
                ChannelMsg::Eof | ChannelMsg::Close | ChannelMsg::Failure => return None,
                _ => {}
            }
        }
    }
}

/// Servers that are not shells parse this line too, and know only Git's own way of quoting.
fn command_line(service: Service, url: &RepositoryUrl) -> String {
    let path = percent_encoding::percent_decode_str(&url.path).decode_utf8_lossy();
    let root = if path.starts_with('~') { "" } else { "/" };
    format!("{} '{root}{}'", service.name(), path.replace('\'', r"'\''"))
}

/// SSH has no status codes, so the server's words decide.
fn refusal(complaint: &[u8], output: &[u8]) -> Failure {
    let packet = output.get(4..).and_then(|line| line.strip_prefix(b"ERR ")).unwrap_or_default();
    let words = readable_lines(&String::from_utf8_lossy(&[complaint, packet].join(&b'\n')));
    let failure = Failure::from(Error::new("the server ended the session").details(&words));
    let absent = ["not found", "not be found", "cannot find", "not exist", "not appear to be a git repository"];
    let kind = if failure.mentions(&absent) {
        Kind::Missing
    } else if words.is_empty() || failure.mentions(&["internal", "try again", "unavailable", "too many"]) {
        Kind::Transient
    } else {
        Kind::Denied
    };
    Failure::new(kind, failure.error)
}

async fn signature_hash(connection: &Connection, key: &russh::keys::PublicKey) -> Result<Option<HashAlg>, Failure> {
    if !key.algorithm().is_rsa() {
        return Ok(None);
    }
    Ok(connection.best_supported_rsa_hash().await.map_err(ssh::failure)?.unwrap_or(Some(HashAlg::Sha256)))
}

async fn log_in_with_key(connection: &mut Connection, user: &str, pair: &KeyPair) -> Result<bool, Failure> {
    let hash = signature_hash(connection, pair.private().public_key()).await?;
    let outcome = connection.authenticate_publickey(user, PrivateKeyWithHashAlg::new(pair.private(), hash)).await;
    Ok(outcome.map_err(ssh::failure)?.success())
}

async fn log_in_with_any(connection: &mut Connection, user: &str, identities: &Identities) -> Result<bool, Failure> {
    for key in &identities.named_keys {
        if log_in_with_key(connection, user, key).await? {
            return Ok(true);
        }
    }
    let by_agent = match &identities.agent {
        Some(agent) => log_in_with_agent(connection, user, agent).await,
        None => Ok(false),
    };
    if matches!(by_agent, Ok(true)) {
        return by_agent;
    }
    // An agent that has gone does not keep ssh from trying these either.
    for key in &identities.default_keys {
        if !connection.is_closed() && log_in_with_key(connection, user, key).await? {
            return Ok(true);
        }
    }
    by_agent
}

async fn log_in_with_agent(connection: &mut Connection, user: &str, wanted: &Agent) -> Result<bool, Failure> {
    let socket = &wanted.socket;
    let attempt = format!("cannot use the ssh-agent at `{}`", socket.display());
    let hint = text!("check `SSH_AUTH_SOCK` with `ssh-add -l`, or give {PrivateKeyFile}"; PrivateKeyFile);
    #[cfg(unix)]
    let agent = AgentClient::connect_uds(socket).await;
    #[cfg(windows)]
    let agent = AgentClient::connect_named_pipe(socket).await;
    let mut agent = agent.context(&attempt).hint(hint.clone())?;
    let held = agent.request_identities().await.context(&attempt).hint(hint.clone())?;
    let keys = held.iter().map(|identity| identity.public_key().into_owned());
    let (preferred, others): (Vec<_>, Vec<_>) = keys.partition(|key| wanted.preferred.contains(&key.into()));
    for key in preferred.into_iter().chain(if wanted.offers_others { others } else { Vec::new() }) {
        let hash = signature_hash(connection, &key).await?;
        let outcome = connection.authenticate_publickey_with(user, key, hash, &mut agent).await;
        if outcome.context(&attempt).hint(hint.clone())?.success() {
            return Ok(true);
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_one_word_in_the_command() {
        for (url, path) in [("ssh://h/it's a $path", "/it's a $path"), ("ssh://h/~/fleet.git", "~/fleet.git")] {
            let line = command_line(Service::Fetch, &url.parse().unwrap());
            assert_eq!(shlex::split(&line).unwrap(), ["git-upload-pack", path]);
        }
    }

    #[test]
    fn the_servers_words_tell_absence_from_refusal() {
        assert_eq!(refusal(b"ERROR: Repository not found.\n", b"").kind, Kind::Missing);
        assert_eq!(refusal(b"This deploy key does not have write access", b"").kind, Kind::Denied);
        assert_eq!(refusal(b"", b"0012ERR no access\n").error.details, ["no access"]);
        assert_eq!(refusal(b"", b"").kind, Kind::Transient);
    }
}
