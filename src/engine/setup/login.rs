//! Finds the user's token or password.

use secrecy::{ExposeSecret, SecretString};

use crate::engine::session::{Session, locked};
use crate::engine::{Token, TokenWanted};
use crate::error::{Error, Result};
use crate::settings::Options;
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

/// The password for a plain Git server over HTTP.
pub fn password(session: &Session, options: &Options, url: &RepositoryUrl, is_required: bool) -> Result<SecretString> {
    if let Some(password) = given_password(session, options) {
        return Ok(password);
    }
    let question = format!("Password or token for {}", url.endpoint);
    find_or_ask(session, Provider::Git, &url.endpoint, &question, is_required)?.map(|token| token.value).ok_or_else(
        || Error::usage(format!("there is no password for {url}")).hint("set `GIT_PASSWORD`, or pipe it to stdin"),
    )
}

/// Remembers the answer, since several repositories of a fleet may be on one host.
fn find_or_ask(
    session: &Session,
    provider: Provider,
    host: &Endpoint,
    question: &str,
    is_required: bool,
) -> Result<Option<Token>> {
    if let Some(token) = locked(&session.tokens).get(question) {
        return Ok(Some(token.clone()));
    }
    let (provider, host) = (provider.to_string(), host.to_string());
    let wanted = TokenWanted { provider: &provider, host: &host, is_required, time_left: session.deadline.left() };
    let token = match session.frontend.find_token(&wanted) {
        None if is_required => session.ask_secret(question)?.map(Token::given),
        found => found,
    };
    locked(&session.tokens).extend(token.clone().map(|token| (question.to_owned(), token)));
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
