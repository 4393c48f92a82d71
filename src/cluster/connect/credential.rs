//! What a client shows the API server, and how it is renewed.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use http::HeaderValue;
use jiff::{SignedDuration, Timestamp};
use kube::config::AuthInfo;
use rustls::sign::CertifiedKey;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;

use super::exec_plugin::ExecPlugin;
use super::oidc::Oidc;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::files::read_text;
use crate::net::authorization;

/// The kubelet replaces a pod's token in its file.
const TOKEN_FILE_LIFETIME: SignedDuration = SignedDuration::from_secs(60);
const MAX_TOKEN_FILE_BYTES: usize = 1 << 20;
/// A credential is renewed this early, so that it does not expire on its way to the server.
pub const EXPIRY_MARGIN: SignedDuration = SignedDuration::from_secs(10);

#[derive(Default)]
pub struct Credential {
    pub header: Option<HeaderValue>,
    pub certificate: Option<Arc<CertifiedKey>>,
    pub expires: Option<Timestamp>,
}

pub enum Source {
    /// No header is sent. The user may still have a client certificate.
    Anonymous,
    Token(SecretString),
    Password {
        username: String,
        password: SecretString,
    },
    /// `fallback` serves while the file cannot be read.
    TokenFile {
        path: PathBuf,
        fallback: Option<SecretString>,
    },
    Plugin(Box<ExecPlugin>),
    Oidc(Oidc),
}

/// The credentials of one user, one after another.
pub struct Credentials {
    source: Source,
    /// The latest, and when to renew it. The lock is held meanwhile, so that requests at once cause one login.
    latest: Mutex<Option<(Arc<Credential>, Timestamp)>>,
}

impl Source {
    /// The token or password that a user has, which kubectl takes before it would run a plugin.
    pub fn stated_by(user: &AuthInfo) -> Option<Self> {
        let token = user.token.clone().filter(|token| !token.expose_secret().is_empty());
        let present = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        match (present(&user.token_file), token, present(&user.username)) {
            (Some(path), fallback, _) => Some(Self::TokenFile { path: path.into(), fallback }),
            (None, Some(token), _) => Some(Self::Token(token)),
            (None, None, Some(username)) => {
                Some(Self::Password { username, password: user.password.clone().unwrap_or_default() })
            }
            (None, None, None) => None,
        }
    }
}

impl Credential {
    pub fn bearer(token: &SecretString, expires: Option<Timestamp>) -> Result<Self> {
        let header = authorization(None, &token.expose_secret().trim().into())?;
        Ok(Self { header: Some(header), certificate: None, expires })
    }
}

impl Credentials {
    pub fn new(source: Source) -> Arc<Self> {
        Arc::new(Self { source, latest: Mutex::default() })
    }

    pub async fn current(&self) -> Result<Arc<Credential>> {
        let mut latest = self.latest.lock().await;
        if let Some((credential, renewal)) = &*latest
            && Timestamp::now() < *renewal
        {
            return Ok(credential.clone());
        }
        let earlier = latest.as_ref().map(|(credential, _)| &**credential);
        let credential = Arc::new(self.renew(earlier).await.map_err(|error| error.or_kind(ErrorKind::Auth))?);
        let expires = credential.expires.unwrap_or(Timestamp::MAX);
        // A plugin with a cache of its own repeats a token until it has expired, and should not run for each request.
        let is_about_to_expire = Timestamp::now() + EXPIRY_MARGIN >= expires;
        *latest = Some((credential.clone(), if is_about_to_expire { expires } else { expires - EXPIRY_MARGIN }));
        Ok(credential)
    }

    async fn renew(&self, earlier: Option<&Credential>) -> Result<Credential> {
        match &self.source {
            Source::Anonymous => Ok(Credential::default()),
            Source::Token(token) => Credential::bearer(token, None),
            Source::Password { username, password } => {
                Ok(Credential { header: Some(authorization(Some(username), password)?), ..Credential::default() })
            }
            Source::TokenFile { path, fallback } => {
                let expires = Some(Timestamp::now() + TOKEN_FILE_LIFETIME);
                match (read_token(path).await, earlier, fallback) {
                    (Ok(token), ..) => Credential::bearer(&token, expires),
                    // Some pipelines remove the file once the program has started.
                    (Err(_), Some(earlier), _) => {
                        Ok(Credential { header: earlier.header.clone(), certificate: None, expires })
                    }
                    (Err(_), None, Some(token)) => Credential::bearer(token, expires),
                    (Err(error), None, None) => Err(error),
                }
            }
            Source::Plugin(plugin) => plugin.run().await,
            Source::Oidc(oidc) => oidc.credential().await,
        }
    }

    /// What a slow [`Credentials::current`] is doing.
    pub fn activity(&self) -> &'static str {
        match self.source {
            Source::Plugin(_) => "running the kubeconfig's exec plugin",
            Source::Oidc(_) => "refreshing the kubeconfig's OIDC token",
            _ => "reading the kubeconfig's token",
        }
    }

    pub fn explain_wait(&self, error: Error) -> Error {
        match self.source {
            Source::Plugin(_) => error.hint("run the plugin's command by hand to see what it is waiting for"),
            _ => error.hint(super::connection_hint()),
        }
    }
}

async fn read_token(path: &Path) -> Result<SecretString> {
    let file = path.to_owned();
    let task = tokio::task::spawn_blocking(move || read_text(&file, "`tokenFile`", MAX_TOKEN_FILE_BYTES));
    let text = task.await.context("cannot read the token")??;
    if text.trim().is_empty() {
        return Err(Error::new(format!("the token file `{}` is empty", path.display())));
    }
    Ok(text.into())
}
