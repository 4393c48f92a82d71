//! The kinds of Git host, and the project settings that all of them have.

use super::{Hostname, RepositoryUrl, keywords};

keywords! {
    /// A kind of Git host.
    Provider {
        Github = "github",
        Gitlab = "gitlab",
        Gitea = "gitea",
        BitbucketServer = "bitbucket-server",
        /// Any Git server. It has no API.
        Git = "git",
    }
}

impl Provider {
    pub(crate) const HOSTED: [Self; 4] = [Self::Github, Self::Gitlab, Self::Gitea, Self::BitbucketServer];

    /// The provider whose own service a URL is on.
    pub fn serving(url: &RepositoryUrl) -> Option<Self> {
        let is_at =
            |provider: &Self| provider.public_host().is_some_and(|host| host.endpoint.host == url.endpoint.host);
        Self::HOSTED.into_iter().find(is_at)
    }

    /// The provider's own service, the only host that gets a token without being named.
    pub fn public_host(self) -> Option<Hostname> {
        match self {
            Self::Github => "github.com".parse().ok(),
            Self::Gitlab => "gitlab.com".parse().ok(),
            Self::Gitea => "gitea.com".parse().ok(),
            Self::BitbucketServer | Self::Git => None,
        }
    }

    /// The variables that may hold the token, the preferred one first; `GIT_PASSWORD` for `Git`.
    pub fn token_variables(self) -> &'static [&'static str] {
        match self {
            Self::Github => &["GITHUB_TOKEN", "GH_TOKEN"],
            Self::Gitlab => &["GITLAB_TOKEN"],
            Self::Gitea => &["GITEA_TOKEN"],
            Self::BitbucketServer => &["BITBUCKET_TOKEN"],
            Self::Git => &["GIT_PASSWORD"],
        }
    }

    /// What a token needs in order to bootstrap, in the host's own words.
    pub fn token_scope(self) -> &'static str {
        match self {
            Self::Github => "the `repo` scope",
            Self::Gitlab => "the `api` scope",
            Self::Gitea => "the `write:repository` scope",
            Self::BitbucketServer => "admin permission on the project",
            Self::Git => "write access",
        }
    }
}

keywords! {
    /// Who can see a project, ordered from the fewest readers to the most.
    #[derive(serde::Deserialize)]
    #[serde(rename_all = "lowercase")]
    Visibility {
        Private = "private",
        Internal = "internal",
        Public = "public",
    }
}

/// A team and its permission, by flux's names: pull, triage, push, maintain, admin, or a custom role on GitHub.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TeamAccess {
    pub team: String,
    pub permission: String,
}

/// The root of the REST API: on a host of its own for github.com and for data residency, else below the web root.
pub fn github_api_url(hostname: &Hostname) -> String {
    let host = &hostname.endpoint.host;
    if host == "github.com" || host.ends_with(".ghe.com") {
        format!("https://api.{}", hostname.endpoint)
    } else {
        format!("{}/api/v3", hostname.root())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_product_has_its_api_elsewhere() {
        for (hostname, api) in [
            ("github.com", "https://api.github.com"),
            ("acme.ghe.com", "https://api.acme.ghe.com"),
            ("10.0.0.5:8443", "https://10.0.0.5:8443/api/v3"),
        ] {
            assert_eq!(github_api_url(&hostname.parse().unwrap()), api);
        }
    }

    #[test]
    fn every_provider_but_plain_git_is_listed_as_hosted() {
        let listed: Vec<String> = Provider::HOSTED.iter().chain([&Provider::Git]).map(ToString::to_string).collect();
        assert_eq!(listed, <Provider as crate::values::Keyword>::WORDS);
    }
}
