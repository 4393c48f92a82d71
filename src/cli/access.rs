//! Settles which repository a run is about, and how the user gets into it.
//!
//! What the flags leave out is taken from the cluster, with one exception: a token goes only to a provider's public
//! host or to one that the user named.

use futures::future::select_ok;

use super::invocation::Invocation;
use super::login;
use crate::error::{Context, Error, Result};
use crate::git::Auth;
use crate::host::{Login, Provider};
use crate::plan::{Access, Address, Goal, Member, Session};
use crate::settings::{Options, chosen, is_on};
use crate::values::{Hostname, ProjectPath, RepositoryUrl, Scheme};

pub async fn access(
    invocation: &Invocation,
    session: &Session<'_>,
    members: &mut [Member],
    goal: Goal,
) -> Result<Access> {
    let member = &members[0];
    let flags = member.request.options.repository.clone();
    let url = flags
        .url
        .as_deref()
        .filter(|url| !url.is_empty())
        .map(str::parse::<RepositoryUrl>)
        .transpose()
        .context("invalid `--url`")?;
    let is_complete =
        url.is_some() || (chosen(&flags.hostname).is_some() && flags.owner.is_some() && flags.repository.is_some());
    let state = match &member.name {
        _ if is_complete && flags.provider.is_some() => None,
        None => member.state(session).await?,
        // In a fleet whichever cluster answers first will do, and one that is down fails later, alone.
        Some(_) => {
            select_ok(members.iter().map(|member| Box::pin(member.state(session)))).await.ok().and_then(|found| found.0)
        }
    };
    let recalled = state.and_then(|state| Address::recalled(&state.sync_secret(), state.sync().url()));
    let is_known_plain = state.is_some_and(|state| Address::is_noted_as_plain(&state.sync_secret()));
    if recalled.is_none() && goal != Goal::Bootstrap {
        member.state(session).await?.and_then(|state| state.sync().url()).ok_or_else(|| {
            Error::new("the cluster syncs no repository")
                .hint("check `--context` and `--namespace`, or run `bowline bootstrap`")
        })?;
    }

    let finder = Finder { invocation, options: &member.request.options, url, recalled, may_ask: goal != Goal::Status };
    let provider = finder.provider(is_known_plain)?;
    if provider == Provider::Git {
        return plain_access(invocation, member, finder.plain_url()?, goal);
    }
    let hostname = finder.hostname(provider)?;
    let project = finder.project(provider, &hostname)?;
    let pasted_ssh = finder.url.filter(|url| url.is_ssh());
    let (login, storable_token) = match &member.request.inputs.github_app {
        Some(app) if provider == Provider::Github => (Login::App(app.clone()), None),
        _ => {
            let token = login::token(invocation, provider, &hostname, goal != Goal::Status).await?;
            (Login::Token(token.value.clone()), (!token.is_borrowed).then_some(token.value))
        }
    };
    for request in members.iter_mut().map(|member| &mut member.request) {
        if let Some(url) = pasted_ssh.as_ref().filter(|_| !request.given.has("ssh-hostname")) {
            request.given.set("ssh-hostname", &url.endpoint);
            request.options = request.given.parse()?;
        }
    }
    Ok(Access {
        address: Address::Hosted { provider, hostname, project },
        login: Some(login),
        git_auth: Auth::Anonymous,
        storable_token,
    })
}

struct Finder<'a> {
    invocation: &'a Invocation,
    options: &'a Options,
    url: Option<RepositoryUrl>,
    recalled: Option<Address>,
    may_ask: bool,
}

impl Finder<'_> {
    fn provider(&self, is_known_plain: bool) -> Result<Provider> {
        let recalled = self
            .recalled
            .as_ref()
            .map(Address::provider)
            .filter(|provider| *provider != Provider::Git || is_known_plain);
        // A cluster that flux set up does not say what kind its host is, but the user's token does.
        let has_token = |provider: &&Provider| {
            provider.token_variables().iter().any(|name| self.invocation.environment.get(name).is_some())
        };
        let by_token = match Provider::HOSTED.iter().filter(has_token).collect::<Vec<_>>()[..] {
            [only] if self.recalled.is_some() => Some(*only),
            _ => None,
        };
        let found = self.options.repository.provider.or(self.url.as_ref().and_then(Provider::serving)).or(recalled).or(by_token);
        found.ok_or_else(|| match self.recalled {
            Some(_) => Error::usage("the cluster does not say what kind of host its repository is on")
                .hint("name it: `--provider=github|gitlab|gitea` with `--hostname`, or `--provider=git` with `--url`"),
            None => Error::usage("the kind of Git host is missing").hint(
                "write `bowline bootstrap github`, `gitlab`, `gitea` or `git`, or set `provider` in the config file",
            ),
        })
    }

    fn plain_url(&self) -> Result<RepositoryUrl> {
        let named = chosen(&self.options.repository.hostname);
        let recalled = self.recalled.as_ref().map(Address::git_url);
        let vouched =
            recalled.clone().filter(|url| named.is_some_and(|named| named.endpoint.host == url.endpoint.host));
        match self.url.clone().or(vouched) {
            Some(url) => Ok(url),
            None => self.ask("url", "URL of the repository")?.ok_or_else(|| {
                let hint = recalled.map_or("pass `--url`".to_owned(), |url| {
                    format!("the cluster says `--url={url}`; pass that if it is right")
                });
                Error::usage("the repository's URL is missing").hint(hint)
            }),
        }
    }

    fn ask<T: std::str::FromStr<Err: std::fmt::Display>>(&self, flag: &str, question: &str) -> Result<Option<T>> {
        if self.may_ask { self.invocation.terminal.ask(flag, question) } else { Ok(None) }
    }

    fn hostname(&self, provider: Provider) -> Result<Hostname> {
        let variable = match provider {
            Provider::Github => "GH_HOST",
            Provider::Gitlab => "GITLAB_HOST",
            _ => "",
        };
        let from_variable = self
            .invocation
            .environment
            .get(variable)
            .map(|text| text.trim().parse().context(format_args!("invalid `{variable}`")));
        let pasted = self.url.as_ref().map(|url| web_root(provider, url));
        let flag = chosen(&self.options.repository.hostname).cloned();
        if let Some((flag, url)) =
            flag.as_ref().zip(self.url.as_ref()).filter(|(flag, url)| !url.is_ssh() && flag.endpoint != url.endpoint)
        {
            return Err(Error::usage(format!("`--url` is on {}, and `--hostname` is {flag}", url.endpoint))
                .hint("pass one of them"));
        }
        if let Some(named) = flag.or(pasted).map(Ok).or(from_variable) {
            return named;
        }

        let public = provider.public_host().expect("every hosted provider has a public service");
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
        let Some(recalled) = recalled.filter(|recalled| *recalled != public && is_same_project) else {
            return Ok(public);
        };
        if self.may_ask
            && self.invocation.terminal.confirm(&format!("The cluster names {recalled} as its host. Log in there?"))?
        {
            self.invocation.terminal.answers.borrow_mut().set("hostname", &recalled);
            return Ok(recalled);
        }
        Err(Error::usage(format!("only the cluster names {recalled}, so no token was sent there"))
            .hint(format!("if that is your Git host, pass `--hostname={recalled}`")))
    }

    fn project(&self, provider: Provider, hostname: &Hostname) -> Result<ProjectPath> {
        if let Some(url) = &self.url {
            return project_in(provider, hostname, url);
        }
        let recalled = match &self.recalled {
            Some(Address::Hosted { project, .. }) => Some(project.clone()),
            Some(Address::Plain(url)) => project_in(provider, hostname, url).ok(),
            None => None,
        };
        let part = |flag: &str, given: &Option<String>, recalled: Option<String>, question| {
            let known = given.clone().filter(|text| !text.is_empty()).or(recalled.filter(|_| given.is_none()));
            let answer = known.map_or_else(|| self.ask(flag, question), |known| Ok(Some(known)))?;
            answer.ok_or_else(|| {
                Error::usage(format!("the project's {flag} is missing"))
                    .hint(format!("pass `--{flag}`, or the project's `--url`"))
            })
        };
        let (flags, (owner, name)) =
            (&self.options.repository, recalled.map(|project| (project.owner, project.name)).unzip());
        let owner = part("owner", &flags.owner, owner, "Owner (user, organisation or group)")?;
        let project: ProjectPath =
            format!("{owner}/{}", part("repository", &flags.repository, name, "Repository")?).parse()?;
        if provider != Provider::Gitlab && project.owner.contains('/') {
            return Err(Error::usage(format!("`{project}` has more parts than OWNER/REPOSITORY"))
                .hint("only GitLab has subgroups; check `--owner`"));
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
    let parts =
        path.split('/').take_while(|part| *part != "-").take(if provider == Provider::Gitlab { usize::MAX } else { 2 });
    parts.collect::<Vec<_>>().join("/").parse()
}

fn plain_access(invocation: &Invocation, member: &Member, mut url: RepositoryUrl, goal: Goal) -> Result<Access> {
    let (options, flags) = (&member.request.options, &member.request.options.credential);
    let username = flags.username.clone().filter(|name| !name.is_empty()).unwrap_or("git".to_owned());
    if url.scheme == Scheme::Http && !is_on(options.repository.allow_insecure_http) {
        return Err(Error::usage("`--url` is plain HTTP, which shows the password to the network")
            .hint("use https, or pass `--allow-insecure-http`"));
    }
    if url.is_ssh() {
        url.user.get_or_insert(username.clone());
    }
    let (git_auth, storable_token) = if goal == Goal::RotateKey {
        // A rotation reads Git only with the cluster's new key.
        (Auth::Anonymous, None)
    } else if url.is_ssh() {
        let agent = invocation.environment.get("SSH_AUTH_SOCK").map(|socket| Auth::Agent(socket.into()));
        let auth = member.request.inputs.private_key.clone().map(Auth::Key).or(agent).ok_or_else(|| {
            Error::usage(format!("there is no SSH key for {url}"))
                .hint("pass `--private-key-file`, or start ssh-agent and add a key")
        })?;
        (auth, login::given_password(invocation, options))
    } else {
        let password = login::password(invocation, options, &format!("Password or token for {}", url.endpoint))?;
        let password = password
            .ok_or_else(|| Error::usage(format!("there is no password for {url}")).hint("set `GIT_PASSWORD`"))?;
        let auth = if is_on(flags.with_bearer_token) {
            Auth::Bearer(password.clone())
        } else {
            Auth::Basic { username, password: password.clone() }
        };
        (auth, Some(password))
    };
    Ok(Access { address: Address::Plain(url), login: None, git_auth, storable_token })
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
