//! What the user's `~/.ssh/config` says about a repository's address, and which keys ssh would offer there.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::inputs::MAX_SMALL_FILE_BYTES;
use super::login;
use crate::credentials::{KeyPair, PublicKey};
use crate::engine::session::Session;
use crate::error::{Error, Result};
use crate::files::read_text;
use crate::git::{Agent, Identities};
use crate::net::ssh_config::{Destination, SshSettings};
use crate::settings::Options;
use crate::text::text;
use crate::values::{Endpoint, RepositoryUrl};

const DEFAULT_KEY_FILES: [&str; 3] = ["id_rsa", "id_ecdsa", "id_ed25519"];
const ESCAPED_IN_USER: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// A URL as the user's own SSH would connect to it.
pub struct SshRoute {
    pub url: RepositoryUrl,
    typed_host: String,
    settings: SshSettings,
}

impl SshRoute {
    /// `spelled` is the text that `typed` was read from, since `Host` patterns tell capitals apart.
    pub async fn of(session: &Session, typed: &RepositoryUrl, spelled: &str) -> Self {
        let (host, after_user) = (typed.endpoint.bare_host(), spelled.split_once('@').map_or(spelled, |parts| parts.1));
        let start = after_user.to_ascii_lowercase().find(host);
        let typed_host = start.map_or(host, |start| &after_user[start..start + host.len()]).to_owned();
        let mut route = Self { url: typed.clone(), typed_host, settings: SshSettings::default() };
        if let Some(home) = session.environment.home()
            && typed.is_ssh()
            && home.join(".ssh/config").exists()
            && let Err(error) = route.follow(session, home).await
        {
            // The address may work as it is, and flux uses it so.
            session.dialogue.warn(None, format!("`~/.ssh/config` was not used: {}", error.message));
        }
        route
    }

    async fn follow(&mut self, session: &Session, home: &Path) -> Result<()> {
        let config = read_text(&home.join(".ssh/config"), "`~/.ssh/config`", MAX_SMALL_FILE_BYTES)?;
        let user = self.url.user.is_some().then(|| self.url.ssh_user().into_owned());
        let destination = Destination { host: &self.typed_host, user: user.as_deref(), port: self.url.endpoint.port };
        let settings = match session.environment.program("ssh") {
            Some(ssh) => SshSettings::by_ssh(&ssh, &session.programs().environment, &config, &destination).await?,
            None => SshSettings::by_reading(&config, home, &destination)?,
        };
        let name = &settings.host_name;
        let endpoint: Endpoint = if name.contains(':') { format!("[{name}]").parse() } else { name.parse() }?;
        let port = if settings.port == 22 { self.url.endpoint.port } else { Some(settings.port) };
        self.url.endpoint = Endpoint { port, ..endpoint };
        let named_user = settings.user.as_deref().map(|user| utf8_percent_encode(user, ESCAPED_IN_USER).to_string());
        self.url.user = self.url.user.take().or(named_user);
        self.settings = settings;
        Ok(())
    }

    /// The URL for everyone else, the cluster included. It is the one that was typed, unless its host is an alias.
    pub async fn public_url(&self, typed: RepositoryUrl) -> RepositoryUrl {
        let (host, is_renamed) = (typed.endpoint.bare_host(), typed.endpoint.host != self.url.endpoint.host);
        let is_alias = is_renamed && (!host.contains('.') || tokio::net::lookup_host((host, 22)).await.is_err());
        if is_alias { self.url.clone() } else { typed }
    }

    pub fn warn_of_proxy(&self, session: &Session) {
        if self.settings.has_proxy {
            let warning = format!(
                "`~/.ssh/config` reaches {} through a proxy, but Bowline connects directly, as the cluster will",
                self.url.endpoint
            );
            session.dialogue.warn(None, &warning);
        }
    }

    /// The keys of `IdentityFile`, or else of ssh's default files, and the agent.
    pub fn identities(&self, session: &Session, options: &Options) -> Result<Identities> {
        let named: Vec<PathBuf> =
            self.settings.identity_files.iter().filter_map(|file| self.expand(session, file)).collect();
        let defaults = match session.environment.home() {
            Some(home) if self.settings.identity_files.is_empty() => {
                DEFAULT_KEY_FILES.map(|name| home.join(".ssh").join(name)).to_vec()
            }
            _ => Vec::new(),
        };
        let agent = self.agent_socket(session).map(|socket| Agent {
            socket,
            preferred: named.iter().filter_map(|file| public_key_of(file)).collect(),
            offers_others: !self.settings.is_identities_only || named.is_empty(),
        });
        let named_keys = read_keys(session, options, &named, agent.is_some())?;
        let default_keys = read_keys(session, options, &defaults, agent.is_some())?;
        if agent.is_none() && named_keys.is_empty() && default_keys.is_empty() {
            return Err(Error::usage(format!("there is no SSH key for {}", self.url)).hint(
                text!("pass {PrivateKeyFile}, name an `IdentityFile` in `~/.ssh/config`, or start ssh-agent and add a key"; PrivateKeyFile),
            ));
        }
        Ok(Identities { named_keys, agent, default_keys })
    }

    fn agent_socket(&self, session: &Session) -> Option<PathBuf> {
        match self.settings.identity_agent.as_deref().unwrap_or("SSH_AUTH_SOCK") {
            "none" => None,
            name @ "SSH_AUTH_SOCK" => session.environment.get(name).map(PathBuf::from),
            path => match path.strip_prefix('$').filter(|name| !name.starts_with('{')) {
                Some(name) => session.environment.get(name).map(PathBuf::from),
                None => self.expand(session, path),
            },
        }
    }

    /// Fills in a path's `~`, tokens and variables, or warns that it cannot.
    fn expand(&self, session: &Session, path: &str) -> Option<PathBuf> {
        let environment = &session.environment;
        let fill = || {
            let home = environment.home()?.to_str()?;
            let (mut filled, mut rest) =
                path.strip_prefix("~/").map_or((String::new(), path), |rest| (format!("{home}/"), rest));
            while let Some(start) = rest.find('%').into_iter().chain(rest.find("${")).min() {
                let length = if rest[start..].starts_with('%') { 2 } else { rest[start..].find('}')? + 1 };
                filled += &rest[..start];
                filled += &match rest.get(start..start + length)? {
                    "%%" => "%".to_owned(),
                    "%d" => home.to_owned(),
                    "%h" => self.url.endpoint.bare_host().to_owned(),
                    "%n" => self.typed_host.clone(),
                    "%p" => self.url.endpoint.ssh_port().to_string(),
                    "%r" => self.url.ssh_user().into_owned(),
                    "%u" => environment.get("USER").or(environment.get("USERNAME"))?.to_owned(),
                    variable => environment.get(variable.strip_prefix("${")?.strip_suffix('}')?)?.to_owned(),
                };
                rest = &rest[start + length..];
            }
            Some(PathBuf::from(filled + rest))
        };
        let filled = fill();
        if filled.is_none() {
            session.dialogue.warn(
                None,
                format!("`{path}` in `~/.ssh/config` was not used, since a token or variable in it is unknown"),
            );
        }
        filled
    }
}

/// A key with a passphrase is left to the agent, if there is one.
fn read_keys(session: &Session, options: &Options, files: &[PathBuf], has_agent: bool) -> Result<Vec<KeyPair>> {
    let mut keys = Vec::new();
    for file in files.iter().filter(|file| file.is_file()) {
        let warn =
            |error: Error| session.dialogue.warn(None, format!("`{}` was not used: {}", file.display(), error.message));
        let Ok(text) = read_text(file, "`IdentityFile`", MAX_SMALL_FILE_BYTES).map_err(warn) else { continue };
        let passphrase = match login::given_password(session, options) {
            _ if !KeyPair::is_encrypted(&text) => None,
            None if !has_agent => session.dialogue.ask_secret(&format!("Passphrase of {}", file.display()))?,
            given => given,
        };
        // The file may be a public key, or a key on a hardware token, which only an agent can use.
        match KeyPair::parse(&text, passphrase.as_ref()) {
            Ok(key) => keys.push(key),
            Err(_) if has_agent => {}
            Err(error) => warn(error),
        }
    }
    Ok(keys)
}

/// As ssh does, this looks in the file itself, beside it, and in the part of a private key that is not encrypted.
fn public_key_of(file: &Path) -> Option<PublicKey> {
    let read = |file: &Path| read_text(file, "`IdentityFile`", MAX_SMALL_FILE_BYTES).ok();
    let (text, beside) = (read(file).unwrap_or_default(), read(&file.with_added_extension("pub")).unwrap_or_default());
    let within = || Some(russh::keys::PrivateKey::from_openssh(&text).ok()?.public_key().into());
    text.parse().or(beside.parse()).ok().or_else(within)
}
