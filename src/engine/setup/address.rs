//! Settles which repository a run is about.
//!
//! What the flags leave out is taken from the cluster, with one exception: a token goes only to a provider's public
//! host or to one that the user named.

use crate::engine::session::Session;
use crate::error::{Context, Error, Result};
use crate::settings::{OptionId, Options, chosen};
use crate::state::Address;
use crate::text::text;
use crate::values::{Hostname, ProjectPath, Provider, RepositoryUrl};

/// The variable that lists the servers which count as named in every run.
const TRUSTED_HOSTS: &str = "BOWLINE_TRUSTED_HOSTS";

pub struct Finder<'a> {
    pub session: &'a Session,
    pub options: &'a Options,
    pub url: Option<RepositoryUrl>,
    pub recalled: Option<Address>,
    pub may_ask: bool,
}

impl Finder<'_> {
    pub fn provider(&self, is_known_plain: bool) -> Result<Provider> {
        let recalled = self
            .recalled
            .as_ref()
            .map(Address::provider)
            .filter(|provider| *provider != Provider::Git || is_known_plain);
        // A cluster that flux set up does not say what kind its host is, but the user's token does.
        let has_token = |provider: &&Provider| {
            provider.token_variables().iter().any(|name| self.session.environment.get(name).is_some())
        };
        let by_token = match Provider::HOSTED.iter().filter(has_token).collect::<Vec<_>>()[..] {
            [only] if self.recalled.is_some() => Some(*only),
            _ => None,
        };
        let found = self
            .options
            .repository
            .provider
            .or(self.url.as_ref().and_then(Provider::serving))
            .or(recalled)
            .or(by_token);
        found.ok_or_else(|| match self.recalled {
            Some(_) => Error::usage("the cluster does not say what kind of host its repository is on")
                .hint(text!("name the kind after `bootstrap`, or with {Provider} for another command, and add {Hostname} or {Url}"; Provider, Hostname, Url)),
            None => Error::usage("the kind of Git host is missing").hint(
                text!("name `github`, `gitlab`, `gitea`, `bitbucket-server` or `git`: after `bootstrap`, or with {Provider}"; Provider),
            ),
        })
    }

    pub fn plain_url(&self) -> Result<RepositoryUrl> {
        let named = chosen(&self.options.repository.hostname);
        let recalled = self.recalled.as_ref().map(Address::git_url);
        let confirmed = recalled.clone().filter(|url| {
            named.cloned().into_iter().chain(self.trusted_hosts()).any(|named| named.endpoint.host == url.endpoint.host)
        });
        match self.url.clone().or(confirmed) {
            Some(url) => Ok(url),
            None => self.ask(OptionId::Url, "URL of the repository")?.ok_or_else(|| match recalled {
                Some(url) => Error::usage(format!(
                    "the address {} comes only from the cluster, so no credential was sent there",
                    url.endpoint
                ))
                .hint(text!("if that is your Git server, pass {Url}"; Url = url)),
                None => Error::usage("the repository's URL is missing").hint(text!("pass {Url}"; Url)),
            }),
        }
    }

    fn trusted_hosts(&self) -> impl Iterator<Item = Hostname> {
        self.session
            .environment
            .get(TRUSTED_HOSTS)
            .unwrap_or_default()
            .split(',')
            .filter_map(|host| host.trim().parse().ok())
    }

    fn ask<T: std::str::FromStr<Err: std::fmt::Display>>(&self, option: OptionId, question: &str) -> Result<Option<T>> {
        if self.may_ask { self.session.dialogue.ask(option, question, None) } else { Ok(None) }
    }

    pub fn hostname(&self, provider: Provider) -> Result<Hostname> {
        let variable = match provider {
            Provider::Github => "GH_HOST",
            Provider::Gitlab => "GITLAB_HOST",
            _ => "",
        };
        let from_variable = self
            .session
            .environment
            .get(variable)
            .map(|text| text.trim().parse().context(format_args!("invalid `{variable}`")));
        let pasted = self.url.as_ref().map(|url| web_root(provider, url));
        let flag = chosen(&self.options.repository.hostname).cloned();
        if let Some((flag, url)) =
            flag.as_ref().zip(self.url.as_ref()).filter(|(flag, url)| !url.is_ssh() && flag.endpoint != url.endpoint)
        {
            return Err(Error::usage(text!("{Url} is on {}, and {Hostname} is {flag}", url.endpoint; Url, Hostname))
                .hint("pass one of them"));
        }
        if let Some(named) = flag.or(pasted).map(Ok).or(from_variable) {
            return named;
        }

        let public = provider.public_host();
        let recalled =
            self.recalled.as_ref().filter(|recalled| [provider, Provider::Git].contains(&recalled.provider())).map(
                |recalled| match recalled {
                    Address::Hosted { hostname, .. } => hostname.clone(),
                    Address::Plain(url) => web_root(provider, url),
                },
            );
        let is_same_project =
            self.options.repository.repository.as_ref().zip(self.recalled.as_ref()).is_none_or(|(name, recalled)| {
                recalled.git_url().project().to_ascii_lowercase().ends_with(&format!("/{}", name.to_ascii_lowercase()))
            });
        // The public host is no fallback here: it would be sent a token that is meant for the other.
        let Some(recalled) = recalled.filter(|recalled| Some(recalled) != public.as_ref() && is_same_project) else {
            return public.ok_or_else(|| {
                Error::usage("the server's address is missing")
                    .hint(text!("pass {Hostname}, or the project's {Url}"; Hostname, Url))
            });
        };
        if self.trusted_hosts().any(|trusted| trusted == recalled) {
            return Ok(recalled);
        }
        let question = format!("The cluster names {recalled} as its host. Log in there?");
        if self.may_ask && self.session.dialogue.prompt(|frontend| frontend.confirm(&question))? == Some(true) {
            self.session.dialogue.answers().put(OptionId::Hostname, &recalled);
            return Ok(recalled);
        }
        Err(Error::usage(format!("the address {recalled} comes only from the cluster, so no token was sent there"))
            .hint(text!("if that is your Git host, pass {Hostname}, or list it in `{TRUSTED_HOSTS}` for every run"; Hostname = recalled)))
    }

    /// `owner_key` stands for `--owner` on a host whose addresses do not use the owner's name.
    pub fn project(&self, provider: Provider, hostname: &Hostname, owner_key: Option<String>) -> Result<ProjectPath> {
        if let Some(url) = &self.url {
            return project_in(provider, hostname, url);
        }
        let recalled = match &self.recalled {
            Some(Address::Hosted { project, .. }) => Some(project.clone()),
            Some(Address::Plain(url)) => project_in(provider, hostname, url).ok(),
            None => None,
        };
        let part = |flag: OptionId, given: &Option<String>, recalled: Option<String>, question| {
            let known = given.clone().filter(|text| !text.is_empty()).or(recalled.filter(|_| given.is_none()));
            let answer = known.map_or_else(|| self.ask(flag, question), |known| Ok(Some(known)))?;
            answer.ok_or_else(|| {
                Error::usage(format!("the project's {flag} is missing"))
                    .hint(text!("pass {flag}, or the project's {Url}"; flag => flag, Url))
            })
        };
        let (flags, (owner, name)) =
            (&self.options.repository, recalled.map(|project| (project.owner, project.name)).unzip());
        let owner =
            part(OptionId::Owner, &owner_key.or(flags.owner.clone()), owner, "Owner (user, organisation or group)")?;
        let name = part(OptionId::Repository, &flags.repository, name, "Repository")?;
        let slug =
            if provider == Provider::BitbucketServer { name.to_ascii_lowercase().replace(' ', "-") } else { name };
        let project: ProjectPath = format!("{owner}/{slug}").parse()?;
        if provider != Provider::Gitlab && project.owner.contains('/') {
            return Err(Error::usage(format!("`{project}` has more parts than OWNER/REPOSITORY"))
                .hint(text!("only GitLab has subgroups; check {Owner}"; Owner)));
        }
        Ok(project)
    }
}

/// The web root that a repository's URL suggests.
fn web_root(provider: Provider, url: &RepositoryUrl) -> Hostname {
    let public = provider.public_host().filter(|public| {
        ["ssh.", "altssh.", "www."]
            .iter()
            .any(|prefix| url.endpoint.host == format!("{prefix}{}", public.endpoint.host))
    });
    public.unwrap_or_else(|| url.web_root())
}

/// The project in a clone URL, or in the URL of any of its web pages.
fn project_in(provider: Provider, hostname: &Hostname, url: &RepositoryUrl) -> Result<ProjectPath> {
    let path = format!("/{}", url.path);
    let path = path.strip_prefix(&format!("{}/", hostname.prefix)).unwrap_or(&path[1..]);
    if provider == Provider::BitbucketServer {
        let (owner, name) = match path.split('/').collect::<Vec<_>>()[..] {
            ["users", login, "repos", name, ..] => (format!("~{login}"), name),
            ["projects", key, "repos", name, ..] | ["scm", key, name] | [key, name] => (key.to_owned(), name),
            _ => return path.parse(),
        };
        return format!("{}/{name}", if owner.starts_with('~') { owner } else { owner.to_ascii_uppercase() }).parse();
    }
    let parts =
        path.split('/').take_while(|part| *part != "-").take(if provider == Provider::Gitlab { usize::MAX } else { 2 });
    parts.collect::<Vec<_>>().join("/").parse()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_page_of_a_project_names_it() {
        let cases = [
            (Provider::Github, "https://www.github.com/acme/fleet/tree/main/clusters?tab=a", "github.com/acme/fleet"),
            (Provider::Github, "ssh://git@ssh.github.com:443/acme/fleet.git", "github.com/acme/fleet"),
            (
                Provider::Gitlab,
                "https://10.0.0.5:8443/acme/platform/fleet/-/merge_requests",
                "10.0.0.5:8443/acme/platform/fleet",
            ),
            (Provider::Gitea, "git@git.example.com:acme/fleet.git", "git.example.com/acme/fleet"),
        ];
        for (provider, text, expected) in cases {
            let url = text.parse().unwrap();
            let hostname = web_root(provider, &url);
            assert_eq!(format!("{hostname}/{}", project_in(provider, &hostname, &url).unwrap()), expected);
        }
    }
}
