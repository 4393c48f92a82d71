//! Joins a repository's address with the user's way into it.

use futures::future::select_ok;

use super::address::Finder;
use super::invocation::Invocation;
use super::login;
use crate::error::{Context, Error, Result};
use crate::git::Auth;
use crate::host::{Login, Provider};
use crate::plan::{Access, Address, Goal, Member, Session};
use crate::settings::{chosen, is_on};
use crate::values::{RepositoryUrl, Scheme};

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
