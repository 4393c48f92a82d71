//! Where a host and a repository are, in each spelling that people paste.

use std::fmt;
use std::str::FromStr;

use url::Url;

use crate::error::{Error, Result};
use crate::text::text;

/// A host name or IP address (IPv6 in brackets), with the port if one was given.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Endpoint {
    pub host: String,
    pub port: Option<u16>,
}

impl Endpoint {
    /// The host as a socket takes it.
    pub fn bare_host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    pub fn ssh_port(&self) -> u16 {
        self.port.unwrap_or(22)
    }

    fn of(url: &Url) -> Option<Self> {
        let host = url.host_str().filter(|host| !host.is_empty() && !host.starts_with('-') && !host.contains('%'))?;
        Some(Self { host: host.to_ascii_lowercase(), port: url.port() })
    }
}

impl FromStr for Endpoint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Url::parse(&format!("ssh://{}", text.trim_start_matches("ssh://")))
            .ok()
            .filter(|url| url.username().is_empty() && url.path().len() <= 1 && url.query().is_none())
            .and_then(|url| Endpoint::of(&url))
            .ok_or_else(|| Error::usage("expected a host and maybe a port, such as `git.example.com:2222`"))
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.host)?;
        self.port.map_or(Ok(()), |port| write!(formatter, ":{port}"))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scheme {
    Ssh,
    Https,
    Http,
}

impl Scheme {
    fn of(url: &Url) -> Option<Self> {
        [Self::Ssh, Self::Https, Self::Http].into_iter().find(|scheme| scheme.name() == url.scheme())
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Ssh => "ssh",
            Self::Https => "https",
            Self::Http => "http",
        }
    }
}

/// The web root of a Git host: `gitlab.com`, `10.0.0.5:8443` or `https://example.com/gitlab`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hostname {
    pub scheme: Scheme,
    pub endpoint: Endpoint,
    /// Empty, or a path with a leading slash and no trailing one.
    pub prefix: String,
}

impl Hostname {
    /// The root as a URL, without a trailing slash.
    pub fn root(&self) -> String {
        format!("{}://{}{}", self.scheme.name(), self.endpoint, self.prefix)
    }

    /// Where this host serves a project's Git data over HTTP.
    pub fn clone_url(&self, project: &ProjectPath) -> RepositoryUrl {
        let path = format!("{}/{project}.git", self.prefix).trim_start_matches('/').to_owned();
        RepositoryUrl { scheme: self.scheme, user: None, endpoint: self.endpoint.clone(), path }
    }
}

impl FromStr for Hostname {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let url =
                Url::parse(&if text.contains("://") { text.to_owned() } else { format!("https://{text}") }).ok()?;
            let is_plain = url.username().is_empty() && url.password().is_none() && url.query().is_none();
            let scheme = Scheme::of(&url).filter(|scheme| is_plain && *scheme != Scheme::Ssh)?;
            Some(Self { scheme, endpoint: Endpoint::of(&url)?, prefix: url.path().trim_end_matches('/').to_owned() })
        };
        parse().ok_or_else(|| Error::usage("expected a host such as `git.example.com` or `https://example.com/gitlab`"))
    }
}

impl fmt::Display for Hostname {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.root().trim_start_matches("https://"))
    }
}

/// A project's full path on its host: an owner, subgroups if any, and a name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProjectPath {
    pub owner: String,
    pub name: String,
}

impl ProjectPath {
    /// Hosts do not tell case apart in paths.
    pub fn is_same(&self, other: &Self) -> bool {
        self.to_string().eq_ignore_ascii_case(&other.to_string())
    }
}

impl FromStr for ProjectPath {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts: Vec<&str> = without_git_suffix(text).split('/').filter(|part| !part.is_empty()).collect();
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.~".contains(c);
        let is_valid = |part: &&str| part.len() <= 255 && part.chars().all(is_allowed) && !matches!(*part, "." | "..");
        match parts.split_last() {
            Some((name, owner)) if !owner.is_empty() && parts.iter().all(is_valid) => {
                Ok(Self { owner: owner.join("/"), name: (*name).to_owned() })
            }
            _ => Err(Error::usage(format!("`{}` is not an owner and a repository name", text.escape_debug()))
                .hint(text!("write {Owner} and {Repository} as in the project's URL: letters, digits, `-`, `_` and `.`"; Owner, Repository))),
        }
    }
}

impl fmt::Display for ProjectPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.owner, self.name)
    }
}

fn without_git_suffix(path: &str) -> &str {
    let path = path.trim_matches('/');
    path.strip_suffix(".git").unwrap_or(path)
}

/// A repository's address. It never holds a password, so it is safe to print and to commit.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct RepositoryUrl {
    pub scheme: Scheme,
    pub user: Option<String>,
    pub endpoint: Endpoint,
    /// Percent-encoded, without slashes at its ends. It starts with `~/` only if the user wrote that.
    pub path: String,
}

impl RepositoryUrl {
    pub fn is_ssh(&self) -> bool {
        self.scheme == Scheme::Ssh
    }

    /// The name that logs in over SSH, with its percent-encoding undone as Git does.
    pub fn ssh_user(&self) -> std::borrow::Cow<'_, str> {
        percent_encoding::percent_decode_str(self.user.as_deref().unwrap_or("git")).decode_utf8_lossy()
    }

    /// The same host and path by another scheme, on that scheme's own port.
    pub fn by(&self, scheme: Scheme, user: Option<&str>) -> Self {
        let port = self.endpoint.port.filter(|_| scheme == self.scheme);
        let endpoint = Endpoint { host: self.endpoint.host.clone(), port };
        Self { scheme, user: user.map(str::to_owned), endpoint, path: self.path.clone() }
    }

    /// The server's web address, as far as this URL tells it.
    pub fn web_root(&self) -> Hostname {
        let Self { scheme, endpoint, .. } = if self.is_ssh() { self.by(Scheme::Https, None) } else { self.clone() };
        Hostname { scheme, endpoint, prefix: String::new() }
    }

    /// The path without `.git`.
    pub fn project(&self) -> &str {
        without_git_suffix(&self.path)
    }

    /// Whether both reach the same repository the same way, however they are spelled.
    pub fn is_equivalent(&self, other: &Self) -> bool {
        let way = |url: &Self| {
            let ssh = url.is_ssh().then(|| (url.user.clone().unwrap_or("git".to_owned()), url.endpoint.ssh_port()));
            (url.scheme, url.endpoint.port.filter(|_| !url.is_ssh()), ssh)
        };
        way(self) == way(other) && self.is_same_repository(other)
    }

    /// Whether both name the same repository, maybe one over SSH and one over HTTP.
    pub fn is_same_repository(&self, other: &Self) -> bool {
        let port = |url: &Self| if url.is_ssh() { Some(url.endpoint.ssh_port()) } else { url.endpoint.port };
        self.endpoint.host == other.endpoint.host
            && (self.scheme != other.scheme || port(self) == port(other))
            && self.project().eq_ignore_ascii_case(other.project())
    }
}

impl FromStr for RepositoryUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // The text is never echoed: it may hold a token.
        let malformed = || {
            Error::usage("expected a repository URL")
                .hint("write `https://host/owner/repo`, `ssh://git@host/owner/repo` or `git@host:owner/repo.git`")
        };
        let text = text.trim();
        let url = match text.split_once("://") {
            Some(("git+ssh" | "ssh+git" | "ssh", rest)) => ssh_url(rest, false),
            Some(_) => text.to_owned(),
            None => ssh_url(&from_scp_form(text).ok_or_else(malformed)?, true),
        };
        let url = Url::parse(&url).map_err(|_| malformed())?;
        if url.password().is_some() {
            return Err(Error::usage("the repository URL holds a password, which would end up in Git")
                .hint("leave it out of the URL and set `GIT_PASSWORD` or the host's token variable"));
        }
        let (scheme, path) = (Scheme::of(&url).ok_or_else(malformed)?, url.path().trim_matches('/'));
        if path.is_empty() || path.ends_with('@') {
            return Err(malformed());
        }
        // Over HTTP a user name in the URL is as often a token as not, and Flux ignores it.
        let user = Some(url.username().to_owned()).filter(|user| scheme == Scheme::Ssh && !user.is_empty());
        Ok(Self { scheme, user, endpoint: Endpoint::of(&url).ok_or_else(malformed)?, path: path.to_owned() })
    }
}

impl fmt::Display for RepositoryUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let user = self.user.as_ref().map(|user| format!("{user}@")).unwrap_or_default();
        write!(formatter, "{}://{user}{}/{}", self.scheme.name(), self.endpoint, self.path)
    }
}

/// Git gives `#` and `?` no meaning over SSH, and decodes `%` only in a URL that has a scheme.
fn ssh_url(host_and_path: &str, is_percent_literal: bool) -> String {
    let text = if is_percent_literal { host_and_path.replace('%', "%25") } else { host_and_path.to_owned() };
    format!("ssh://{}", text.replace('#', "%23").replace('?', "%3F"))
}

/// Turns `USER@HOST:PATH` into `USER@HOST/PATH`. Brackets hold an IPv6 address or a port, and maybe the user too.
fn from_scp_form(text: &str) -> Option<String> {
    let after_brackets = text.find("]:").unwrap_or(0);
    let colon = after_brackets + text[after_brackets..].find(':')?;
    let (authority, path) = (text[..colon].replace(['[', ']'], ""), text[colon + 1..].trim_start_matches('/'));
    let (user, host) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    Some(if host.matches(':').count() > 1 { format!("{user}[{host}]/{path}") } else { format!("{authority}/{path}") })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> RepositoryUrl {
        text.parse().unwrap()
    }

    #[test]
    fn spellings_of_one_repository_are_equivalent() {
        let plain = url("ssh://git@example.com/acme/fleet");
        for other in ["git@example.com:acme/fleet.git", "ssh://git@Example.com:22/Acme/fleet.git/"] {
            assert!(plain.is_equivalent(&url(other)), "{other}");
        }
        let https = url("https://example.com/acme/fleet.git");
        assert!(plain.is_same_repository(&https) && !plain.is_equivalent(&https));
        assert!(!plain.is_same_repository(&url("ssh://git@example.com:2222/acme/fleet")));
        assert!(!plain.is_same_repository(&url("ssh://git@example.com/acme/fleet2")));
    }

    #[test]
    fn ipv6_hosts_are_read_in_every_form() {
        for text in ["[git@::1]:acme/fleet", "git@[::1]:acme/fleet", "ssh://git@[::1]/acme/fleet"] {
            assert_eq!(url(text).to_string(), "ssh://git@[::1]/acme/fleet");
        }
    }

    #[test]
    fn credentials_in_a_url_are_never_kept_or_echoed() {
        let error = "https://bot:hunter2@example.com/a/b".parse::<RepositoryUrl>().unwrap_err();
        assert!(!error.to_string().contains("hunter2"));
        assert_eq!(url("https://ghp_secret@example.com/a/b").to_string(), "https://example.com/a/b");
    }

    #[test]
    fn a_hostname_keeps_its_port_and_prefix() {
        let host: Hostname = "https://10.0.0.5:8443/gitlab/".parse().unwrap();
        assert_eq!(host.to_string(), "10.0.0.5:8443/gitlab");
        let clone = host.clone_url(&"acme/platform/fleet.git".parse().unwrap());
        assert_eq!(clone.to_string(), "https://10.0.0.5:8443/gitlab/acme/platform/fleet.git");
    }

    #[test]
    fn whatever_parses_prints_as_itself() {
        let pieces = ["ssh://", "https://", "git@", "a.b", ":", "22", "/", "x", ".git", "[", "]", "::1", "é", " ", "#"];
        let mut random = fastrand::Rng::with_seed(1);
        let texts =
            (0..20_000).map(|_| (0..random.usize(1..8)).map(|_| pieces[random.usize(..pieces.len())]).collect());
        let parsed: Vec<RepositoryUrl> = texts.filter_map(|text: String| text.parse().ok()).collect();
        assert!(parsed.len() > 100);
        for address in parsed {
            assert_eq!(url(&address.to_string()), address);
        }
    }

    #[test]
    fn ssh_addresses_are_read_as_git_reads_them() {
        for (text, meaning) in [
            ("git+ssh://git@host:2222/a/b.git", "ssh://git@host:2222/a/b.git"),
            ("[git@host:2222]:a/b", "ssh://git@host:2222/a/b"),
            ("git@[host:2222]:a/b", "ssh://git@host:2222/a/b"),
            ("git@[::1]:a/b", "ssh://git@[::1]/a/b"),
            ("git@host:100%/c#?.git", "ssh://git@host/100%25/c%23%3F.git"),
            ("ssh://git@host/my%20team/c#", "ssh://git@host/my%20team/c%23"),
        ] {
            assert_eq!(text.parse::<RepositoryUrl>().unwrap().to_string(), meaning);
        }
    }
}
