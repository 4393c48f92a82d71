//! Asks Git's credential helpers for a login, such as Git Credential Manager or `aws codecommit credential-helper`.

use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use secrecy::SecretString;
use tokio::io::AsyncWriteExt;

use crate::values::RepositoryUrl;

/// A helper that takes longer is probably waiting for someone in spite of the settings below.
const LIMIT: Duration = Duration::from_secs(20);
/// An empty `GIT_ASKPASS` also keeps Git from falling back to `core.askPass` and `SSH_ASKPASS`.
const NO_PROMPTS: [(&str, &str); 3] = [("GIT_TERMINAL_PROMPT", "0"), ("GIT_ASKPASS", ""), ("GCM_INTERACTIVE", "never")];

/// The user name and password that Git has for this address. Nothing is asked of the user, and nothing is saved.
pub async fn stored_login(
    git: &Path,
    environment: &[(OsString, OsString)],
    url: &RepositoryUrl,
    username: Option<&str>,
) -> Option<(String, SecretString)> {
    // Git drops the path unless `credential.useHttpPath` is set. A URL holds no line break, but a name might.
    let mut request = format!("url={url}\n");
    if let Some(name) = username.filter(|name| !name.is_empty() && !name.contains(char::is_control)) {
        request += &format!("username={name}\n");
    }
    let mut command = tokio::process::Command::new(git);
    command.args(["-c", "credential.interactive=false", "credential", "fill"]);
    command.env_clear().envs(environment.iter().cloned()).envs(NO_PROMPTS);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true).spawn().ok()?;
    child.stdin.take()?.write_all(request.as_bytes()).await.ok()?;
    let output = tokio::time::timeout(LIMIT, child.wait_with_output()).await.ok()?.ok()?;
    tracing::debug!(%url, is_found = output.status.success(), "asked Git's credential helpers");

    let answer = String::from_utf8(output.stdout).ok()?;
    let field = |name: &str| answer.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
    let password = field("password").filter(|password| !password.is_empty())?;
    Some((field("username").unwrap_or_default().to_owned(), password.into()))
}
