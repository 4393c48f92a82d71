//! What the user's `~/.ssh/config` says about a repository's address.

use std::path::{Path, PathBuf};

use ssh2_config::{ParseRule, SshConfig};

use super::inputs::MAX_SMALL_FILE_BYTES;
use super::login;
use crate::credentials::KeyPair;
use crate::engine::session::Session;
use crate::error::{Context, Result};
use crate::files::read_text;
use crate::settings::Options;
use crate::values::RepositoryUrl;

/// A URL as the user's own SSH would connect to it.
pub struct SshRoute {
    pub url: RepositoryUrl,
    identity_files: Vec<PathBuf>,
}

impl SshRoute {
    pub fn of(session: &Session, typed: &RepositoryUrl) -> Self {
        let mut route = Self { url: typed.clone(), identity_files: Vec::new() };
        let Some(home) = session.environment.home().filter(|home| typed.is_ssh() && home.join(".ssh/config").exists())
        else {
            return route;
        };
        match read(home) {
            Ok(config) => route.follow(&config),
            // The address may work as it is, and did so before the file was read at all.
            Err(error) => session.warn(None, format!("`~/.ssh/config` was not used: {}", error.message)),
        }
        route
    }

    /// The URL's own port and user come first, as in `ssh`.
    fn follow(&mut self, config: &SshConfig) {
        let RepositoryUrl { user, endpoint, .. } = &mut self.url;
        let entry = config.query(endpoint.bare_host());
        if let Some(name) = entry.host_name {
            let name = name.replace("%h", endpoint.bare_host()).to_ascii_lowercase();
            endpoint.host = if name.contains(':') { format!("[{name}]") } else { name };
        }
        endpoint.port = endpoint.port.or(entry.port.filter(|port| *port != 22));
        *user = user.take().or(entry.user);
        self.identity_files = entry.identity_file.unwrap_or_default();
    }

    /// The URL for everyone else, the cluster included. It is the one that was typed, unless its host is an alias.
    pub async fn public_url(&self, typed: RepositoryUrl) -> RepositoryUrl {
        let (host, is_renamed) = (typed.endpoint.bare_host(), typed.endpoint.host != self.url.endpoint.host);
        let is_alias = is_renamed && (!host.contains('.') || tokio::net::lookup_host((host, 22)).await.is_err());
        if is_alias { self.url.clone() } else { typed }
    }

    /// The keys of `IdentityFile`. One with a passphrase is left to the agent, if there is one.
    pub fn keys(&self, session: &Session, options: &Options, has_agent: bool) -> Result<Vec<KeyPair>> {
        let mut keys = Vec::new();
        for file in self.identity_files.iter().filter(|file| file.is_file()) {
            let text = read_text(file, "`IdentityFile`", MAX_SMALL_FILE_BYTES)?;
            let passphrase = match login::given_password(session, options) {
                None if !has_agent && KeyPair::is_encrypted(&text) => {
                    session.ask_secret(&format!("Passphrase of {}", file.display()))?
                }
                given => given,
            };
            // The file may be a public key, or a key on a hardware token, which only an agent can use.
            match KeyPair::parse(&text, passphrase.as_ref()) {
                Ok(key) => keys.push(key),
                Err(_) if has_agent => {}
                Err(error) => session.warn(None, format!("`{}` was not used: {}", file.display(), error.message)),
            }
        }
        Ok(keys)
    }
}

fn read(home: &Path) -> Result<SshConfig> {
    let text = read_text(&home.join(".ssh/config"), "`~/.ssh/config`", MAX_SMALL_FILE_BYTES)?;
    let rules = ParseRule::ALLOW_UNKNOWN_FIELDS | ParseRule::ALLOW_UNSUPPORTED_FIELDS;
    SshConfig::default().home_dir(home).parse(&mut text.as_bytes(), rules).context("cannot read it")
}
