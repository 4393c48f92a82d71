//! What tests ask of any Git host, real or not.

use crate::Repository;

/// The user that owns each host's token.
pub(crate) const USER: &str = "pilot";

/// A deploy key as a host holds it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeployKey {
    pub id: u64,
    pub title: String,
    /// `TYPE BASE64`, without a comment.
    pub key: String,
    pub writable: bool,
    /// Only GitLab's keys expire.
    pub expired: bool,
    /// In RFC 3339. The stand-ins report it only where a test sets it.
    pub last_used: Option<String>,
    /// Only GitLab keeps a comment.
    pub comment: Option<String>,
}

/// A Git host with the user `pilot` and the organisation or group `acme`.
pub trait Host {
    /// The word after `bootstrap`.
    fn provider(&self) -> &'static str;

    /// The value for `--hostname`.
    fn hostname(&self) -> String;

    /// The value for `--ssh-hostname`.
    fn ssh_hostname(&self) -> String;

    /// The user's access token.
    fn token(&self) -> String;

    /// The default branch of the project at `path`, which must exist.
    fn repository(&self, path: &str) -> Repository;

    /// The deploy keys of the project at `path`, which must exist.
    fn keys(&self, path: &str) -> Vec<DeployKey>;

    /// The environment variable that carries the token.
    fn token_variable(&self) -> String {
        format!("{}_TOKEN", self.provider().trim_end_matches("-server").to_uppercase())
    }
}

/// An OpenSSH public key line without its comment.
pub(crate) fn without_comment(key: &str) -> String {
    key.split_whitespace().take(2).collect::<Vec<_>>().join(" ")
}
