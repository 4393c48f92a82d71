//! The repository that a run is about, and the user's way into it.

use std::fmt;
use std::sync::Arc;

use secrecy::SecretString;

use crate::credentials::Signer;
use crate::credentials::secret::{Note, Secret};
use crate::error::Result;
use crate::git::{Auth, CommitSpec};
use crate::host::{self, Host, Login, Provider};
use crate::net::Http;
use crate::values::{Hostname, ProjectPath, RepositoryUrl, Scheme};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Address {
    Hosted { provider: Provider, hostname: Hostname, project: ProjectPath },
    Plain(RepositoryUrl),
}

impl Address {
    /// What a cluster says about its repository: by the notes on its Secret, else by its source's URL.
    ///
    /// Anyone who can write to the cluster controls this, so no token may be sent there on its word alone.
    pub fn recalled(secret: &Secret, url: Option<RepositoryUrl>) -> Option<Self> {
        let noted = || {
            let provider = clap::ValueEnum::from_str(secret.note(Note::Provider)?, false).ok()?;
            let (hostname, project) =
                (secret.note(Note::Hostname)?.parse().ok()?, secret.note(Note::Project)?.parse().ok()?);
            Some(Self::Hosted { provider, hostname, project })
        };
        let public = |url: &RepositoryUrl| {
            let provider = Provider::serving(url)?;
            Some(Self::Hosted { provider, hostname: provider.public_host()?, project: url.project().parse().ok()? })
        };
        let is_plain = Self::is_noted_as_plain(secret);
        noted().or_else(|| url.map(|url| public(&url).filter(|_| !is_plain).unwrap_or(Self::Plain(url))))
    }

    /// Whether `bootstrap git` set the cluster up, as opposed to a tool that left no notes.
    pub fn is_noted_as_plain(secret: &Secret) -> bool {
        secret.note(Note::Provider) == Some("git")
    }

    pub fn record(&self, secret: &mut Secret) {
        let hosted = match self {
            Self::Hosted { hostname, project, .. } => Some((hostname, project)),
            Self::Plain(_) => None,
        };
        secret.set_note(Note::Provider, Some(self.provider()));
        secret.set_note(Note::Hostname, hosted.map(|(hostname, _)| hostname));
        // Another spelling of the same project is no change.
        let noted = secret.note(Note::Project).and_then(|path| path.parse::<ProjectPath>().ok());
        if !noted.zip(hosted).is_some_and(|(noted, (_, project))| noted.is_same(project)) {
            secret.set_note(Note::Project, hosted.map(|(_, project)| project));
        }
    }

    pub fn provider(&self) -> Provider {
        match self {
            Self::Hosted { provider, .. } => *provider,
            Self::Plain(_) => Provider::Git,
        }
    }

    /// Where Bowline itself fetches and pushes.
    pub fn git_url(&self) -> RepositoryUrl {
        match self {
            Self::Hosted { hostname, project, .. } => hostname.clone_url(project),
            Self::Plain(url) => url.clone(),
        }
    }

    /// The repository over HTTP.
    pub fn http_url(&self) -> RepositoryUrl {
        match self.git_url() {
            url if url.is_ssh() => url.by(Scheme::Https, None),
            url => url,
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hosted { hostname, project, .. } => write!(formatter, "{hostname}/{project}"),
            Self::Plain(url) => url.fmt(formatter),
        }
    }
}

#[derive(Clone)]
pub struct Access {
    pub address: Address,
    /// For a host's API, which then also supplies the login for Git.
    pub login: Option<Login>,
    /// For a plain Git server.
    pub git_auth: Auth,
    /// The token or password that the cluster may be given. A login borrowed from `gh` or `glab` is not.
    pub storable_token: Option<SecretString>,
}

impl Access {
    /// Logs in to the host's API, if there is one, for this project or for `other` on the same host.
    pub async fn connect(&self, http: &Http, other: Option<&ProjectPath>) -> Result<Option<Arc<dyn Host>>> {
        let (Address::Hosted { provider, hostname, project }, Some(login)) = (&self.address, &self.login) else {
            return Ok(None);
        };
        host::connect(http, *provider, hostname, other.unwrap_or(project), login).await.map(Some)
    }
}

/// Who commits, and in what words.
#[derive(Clone)]
pub struct Authorship {
    pub name: String,
    pub email: String,
    pub message: Option<String>,
    pub appendix: Option<String>,
    pub signer: Option<Arc<Signer>>,
}

impl Authorship {
    pub fn commit(&self, default_message: &str) -> CommitSpec {
        let paragraphs = [Some(self.message.as_deref().unwrap_or(default_message)), self.appendix.as_deref()];
        let paragraphs: Vec<&str> = paragraphs.into_iter().flatten().map(str::trim_end).collect();
        CommitSpec {
            author_name: self.name.clone(),
            author_email: self.email.clone(),
            message: paragraphs.join("\n\n") + "\n",
            signer: self.signer.clone(),
        }
    }
}
