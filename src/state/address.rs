//! Which repository a run is about, and how a cluster records that.

use std::fmt;

use crate::credentials::secret::{Annotation, Secret};
use crate::values::{Hostname, ProjectPath, Provider, RepositoryUrl, Scheme};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Address {
    Hosted { provider: Provider, hostname: Hostname, project: ProjectPath },
    Plain(RepositoryUrl),
}

impl Address {
    /// What a cluster says about its repository: by the annotations on its Secret, else by its source's URL.
    ///
    /// Anyone who can write to the cluster controls this, so no token may be sent there on its word alone.
    pub fn recalled(secret: &Secret, url: Option<RepositoryUrl>) -> Option<Self> {
        let noted = || {
            let provider = secret.annotation(Annotation::Provider)?.parse().ok()?;
            let (hostname, project) = (
                secret.annotation(Annotation::Hostname)?.parse().ok()?,
                secret.annotation(Annotation::Project)?.parse().ok()?,
            );
            Some(Self::Hosted { provider, hostname, project })
        };
        let public = |url: &RepositoryUrl| {
            let provider = Provider::serving(url)?;
            Some(Self::Hosted { provider, hostname: provider.public_host()?, project: url.project().parse().ok()? })
        };
        let is_plain = Self::is_recorded_as_plain(secret);
        noted().or_else(|| url.map(|url| public(&url).filter(|_| !is_plain).unwrap_or(Self::Plain(url))))
    }

    /// Whether `bootstrap git` set the cluster up, as opposed to a tool that left no annotations.
    pub fn is_recorded_as_plain(secret: &Secret) -> bool {
        secret.annotation(Annotation::Provider) == Some("git")
    }

    pub fn record(&self, secret: &mut Secret) {
        let hosted = match self {
            Self::Hosted { hostname, project, .. } => Some((hostname, project)),
            Self::Plain(_) => None,
        };
        secret.set_annotation(Annotation::Provider, Some(self.provider()));
        secret.set_annotation(Annotation::Hostname, hosted.map(|(hostname, _)| hostname));
        // Another spelling of the same project is no change.
        let noted = secret.annotation(Annotation::Project).and_then(|path| path.parse::<ProjectPath>().ok());
        if !noted.zip(hosted).is_some_and(|(noted, (_, project))| noted.is_same(project)) {
            secret.set_annotation(Annotation::Project, hosted.map(|(_, project)| project));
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
            Self::Hosted { provider: Provider::BitbucketServer, hostname, project } => {
                Hostname { prefix: format!("{}/scm", hostname.prefix), ..hostname.clone() }.clone_url(project)
            }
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
