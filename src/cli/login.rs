//! Finds the user's token or password.

use std::io::IsTerminal;
use std::process::Stdio;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};

use super::invocation::Invocation;
use crate::error::{Error, Result};
use crate::host::Provider;
use crate::settings::Options;
use crate::values::Hostname;

/// CI systems often leave stdin open and silent, so a pipe is waited for only so long.
const PIPE_PATIENCE: Duration = Duration::from_secs(15);
/// The same, where there is something else to fall back on.
const SHORT_PIPE_PATIENCE: Duration = Duration::from_secs(1);
const TOOL_PATIENCE: Duration = Duration::from_secs(5);

pub struct Token {
    pub value: SecretString,
    /// It is the login of `gh` or `glab`, which never goes into a cluster.
    pub is_borrowed: bool,
}

/// Looks at the provider's variables, a pipe, the provider's own tool, and last, if `is_required`, asks.
pub async fn token(
    invocation: &Invocation,
    provider: Provider,
    hostname: &Hostname,
    is_required: bool,
) -> Result<Token> {
    let variables = provider.token_variables();
    let own = |text: &str, origin: &str| checked(text, origin).map(|value| Token { value, is_borrowed: false });
    if let Some((name, text)) = variables.iter().find_map(|name| Some((name, invocation.environment.get(name)?))) {
        return own(text, &format!("`{name}`"));
    }
    let borrowed = borrow(invocation, provider, hostname).await;
    let patience = if borrowed.is_none() && is_required { PIPE_PATIENCE } else { SHORT_PIPE_PATIENCE };
    if let Some(text) = piped(patience.min(invocation.terminal.deadline.left())).await {
        return own(text.expose_secret(), "stdin");
    }
    if let Some(value) = borrowed {
        return Ok(Token { value, is_borrowed: true });
    }
    let question = format!("Access token for {hostname}");
    match if is_required { invocation.terminal.ask_secret(&question)? } else { None } {
        Some(text) => own(text.expose_secret(), "the prompt"),
        None => Err(Error::usage(format!("there is no token for {hostname}"))
            .hint(format!("set `{}`, or pipe the token to stdin", variables[0]))),
    }
}

fn checked(text: &str, origin: &str) -> Result<SecretString> {
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() || !text.chars().all(|c| c.is_ascii_graphic()) {
        return Err(Error::usage(format!("the token from {origin} holds spaces or characters that no token has"))
            .hint("copy it again, alone"));
    }
    Ok(text.into())
}

/// The first line of a piped stdin. It is read once, however many repositories a fleet has.
async fn piped(patience: Duration) -> Option<SecretString> {
    static LINE: tokio::sync::OnceCell<Option<SecretString>> = tokio::sync::OnceCell::const_new();
    let read = async || {
        let (send, receive) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || send.send(std::io::stdin().lines().next()));
        let line = tokio::time::timeout(patience, receive).await.ok()?.ok()??.ok()?;
        (!line.trim().is_empty()).then(|| line.into())
    };
    if std::io::stdin().is_terminal() { None } else { LINE.get_or_init(read).await.clone() }
}

async fn borrow(invocation: &Invocation, provider: Provider, hostname: &Hostname) -> Option<SecretString> {
    let (tool, arguments) = match provider {
        Provider::Github => ("gh", &["auth", "token", "--hostname"][..]),
        Provider::Gitlab => ("glab", &["config", "get", "token", "--host"][..]),
        Provider::Gitea | Provider::Git => return None,
    };
    let mut command = tokio::process::Command::new(invocation.environment.program(tool)?);
    command.args(arguments).arg(hostname.endpoint.to_string()).stdin(Stdio::null()).kill_on_drop(true);
    let output = tokio::time::timeout(TOOL_PATIENCE, command.output())
        .await
        .ok()?
        .ok()
        .filter(|output| output.status.success())?;
    checked(&String::from_utf8(output.stdout).ok()?, tool).ok()
}

/// `--password`, else `GIT_PASSWORD`.
pub fn given_password(invocation: &Invocation, options: &Options) -> Option<SecretString> {
    let flag = options
        .credential
        .password
        .as_ref()
        .map(|password| password.0.clone())
        .filter(|password| !password.expose_secret().is_empty());
    flag.or_else(|| {
        invocation.environment.get("GIT_PASSWORD").map(|password| password.trim_end_matches(['\r', '\n']).into())
    })
}

/// As [`given_password`], else the answer to a question.
pub fn password(invocation: &Invocation, options: &Options, question: &str) -> Result<Option<SecretString>> {
    given_password(invocation, options)
        .map_or_else(|| invocation.terminal.ask_secret(question), |password| Ok(Some(password)))
}
