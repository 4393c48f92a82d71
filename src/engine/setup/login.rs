//! Finds the user's token or password.

use secrecy::{ExposeSecret, SecretString};

use crate::engine::session::{Session, locked};
use crate::engine::{Token, TokenWanted};
use crate::error::{Error, Result};
use crate::git::stored_login;
use crate::settings::{Options, is_on};
use crate::values::{Endpoint, Hostname, Provider, RepositoryUrl};

/// Looks at the provider's variables, then lets the frontend look, and last asks the user if `is_required`.
pub fn token(session: &Session, provider: Provider, hostname: &Hostname, is_required: bool) -> Result<Token> {
    let variables = provider.token_variables();
    if let Some((name, text)) = variables.iter().find_map(|name| Some((name, session.environment.get(name)?))) {
        return checked(Token::given(text.into()), &format!("the token in `{name}`"));
    }
    let question = format!("Access token for {hostname}, with {}", provider.token_scope());
    let missing = || {
        Error::usage(format!("there is no token for {hostname}")).hint(format!(
            "set `{}` to one with {}, or pipe it to stdin",
            variables[0],
            provider.token_scope()
        ))
    };
    checked(
        find_or_ask(session, provider, &hostname.endpoint, &question, is_required)?.ok_or_else(missing)?,
        "the token",
    )
}

/// `--password`, else `GIT_PASSWORD`.
pub fn given_password(session: &Session, options: &Options) -> Option<SecretString> {
    let flag = options.credential.password.as_ref().map(|password| password.0.clone());
    let variable =
        || session.environment.get("GIT_PASSWORD").map(|password| password.trim_end_matches(['\r', '\n']).into());
    flag.filter(|password| !password.expose_secret().is_empty()).or_else(variable)
}

/// The password for a plain Git server over HTTP, with the user name if it comes from Git's credential helpers.
pub async fn password(
    session: &Session,
    options: &Options,
    url: &RepositoryUrl,
    is_required: bool,
) -> Result<(Option<String>, Token)> {
    if let Some(password) = given_password(session, options) {
        return Ok((None, Token::given(password)));
    }
    // A helper's login is never stored in the cluster, so a user who wants one stored is asked for it.
    let is_asked_instead = is_on(options.credential.token_auth) && session.dialogue.frontend.is_interactive();
    let stored = match session.environment.program("git") {
        Some(git) if !is_asked_instead => {
            stored_login(&git, &session.programs().environment, url, options.credential.username.as_deref()).await
        }
        _ => None,
    };
    let question = format!("Password or token for {}", url.endpoint);
    match (find_or_ask(session, Provider::Git, &url.endpoint, &question, is_required && stored.is_none())?, stored) {
        (Some(given), _) => Ok((None, given)),
        (None, Some((username, password))) => Ok((Some(username), Token::borrowed(password))),
        (None, None) => Err(Error::usage(format!("there is no password for {url}"))
            .hint("set `GIT_PASSWORD`, pipe it to stdin, or give Git a credential helper for that address")),
    }
}

/// Remembers the answer, since several repositories of a fleet may be on one host.
fn find_or_ask(
    session: &Session,
    provider: Provider,
    host: &Endpoint,
    question: &str,
    is_required: bool,
) -> Result<Option<Token>> {
    if let Some(token) = locked(&session.dialogue.tokens).get(question) {
        return Ok(Some(token.clone()));
    }
    let (provider, host) = (provider.to_string(), host.to_string());
    let wanted = TokenWanted { provider: &provider, host: &host, is_required, time_left: session.deadline().left() };
    let token = match session.dialogue.frontend.find_token(&wanted) {
        None if is_required => session.dialogue.ask_secret(question)?.map(Token::given),
        found => found,
    };
    locked(&session.dialogue.tokens).extend(token.clone().map(|token| (question.to_owned(), token)));
    Ok(token)
}

fn checked(token: Token, name: &str) -> Result<Token> {
    let text = token.value.expose_secret().trim_start_matches('\u{feff}').trim();
    if text.is_empty() || !text.chars().all(|c| c.is_ascii_graphic()) {
        return Err(Error::usage(format!("{name} holds spaces or characters that no token has"))
            .hint("copy only the token, with no text around it"));
    }
    Ok(Token { value: text.into(), ..token })
}
