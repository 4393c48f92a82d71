//! Looks for a token outside the environment: on a piped stdin, and in the login of `gh` or `glab`.

use std::io::IsTerminal;
use std::process::{Command, Stdio};
use std::sync::{OnceLock, mpsc};
use std::time::{Duration, Instant};

use bowline::{Environment, SecretString, Token, TokenWanted};

/// CI systems often leave stdin open and silent, so a pipe is waited for only this long.
const PIPE_TIME: Duration = Duration::from_secs(15);
/// The same, where the run can do without it.
const SHORT_PIPE_TIME: Duration = Duration::from_secs(1);
const TOOL_TIME: Duration = Duration::from_secs(5);

pub fn find(environment: &Environment, wanted: &TokenWanted<'_>) -> Option<Token> {
    let borrowed = login_of_tool(environment, wanted);
    let time = if borrowed.is_none() && wanted.is_required { PIPE_TIME } else { SHORT_PIPE_TIME };
    piped(time.min(wanted.time_left)).map(Token::given).or(borrowed.map(Token::borrowed))
}

/// The first line of a piped stdin. It is read once, however many hosts a fleet has.
fn piped(time: Duration) -> Option<SecretString> {
    static LINE: OnceLock<Option<SecretString>> = OnceLock::new();
    let read = || {
        let (send, receive) = mpsc::channel();
        std::thread::spawn(move || send.send(std::io::stdin().lines().next()));
        let line = receive.recv_timeout(time).ok()??.ok()?;
        (!line.trim().is_empty()).then(|| line.into())
    };
    if std::io::stdin().is_terminal() { None } else { LINE.get_or_init(read).clone() }
}

fn login_of_tool(environment: &Environment, wanted: &TokenWanted<'_>) -> Option<SecretString> {
    let (tool, arguments) = match wanted.provider {
        "github" => ("gh", &["auth", "token", "--hostname"][..]),
        "gitlab" => ("glab", &["config", "get", "token", "--host"][..]),
        _ => return None,
    };
    let mut command = Command::new(environment.program(tool)?);
    command.args(arguments).arg(wanted.host).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let (mut child, began) = (command.spawn().ok()?, Instant::now());
    while child.try_wait().ok()?.is_none() {
        if began.elapsed() > TOOL_TIME {
            let _ = child.kill();
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    let output = child.wait_with_output().ok().filter(|output| output.status.success())?;
    let text = String::from_utf8(output.stdout).ok()?;
    Some(text.trim()).filter(|token| !token.is_empty() && !token.contains(char::is_whitespace)).map(SecretString::from)
}
