//! Runs the program under test, sealed off from the user's settings.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, ioctl_tiocsctty, kill_process_group, setsid};

use crate::workspace::Workspace;
use crate::{Cluster, Host, Terminal};

/// Longer than any `--timeout` that is passed, so only a hang reaches it.
const LIMIT: Duration = Duration::from_secs(240);

/// A command line and environment, ready to run.
#[must_use]
pub struct Program {
    command: Command,
    input: Option<String>,
    workspace: Arc<Workspace>,
}

impl Program {
    pub(crate) fn sealed(workspace: &Arc<Workspace>, path: &Path) -> Self {
        let mut command = Command::new(path);
        command.env_clear().current_dir(workspace.path());
        for (name, entry) in [("HOME", "home"), ("PATH", "bin"), ("TMPDIR", "tmp"), ("KUBECONFIG", "no-kubeconfig")] {
            command.env(name, workspace.path().join(entry));
        }
        Self { command, input: None, workspace: Arc::clone(workspace) }
    }

    /// Adds the words of `line` as arguments.
    pub fn args(mut self, line: &str) -> Self {
        self.command.args(line.split_whitespace());
        self
    }

    /// Adds one argument, which may hold spaces.
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Unsets an environment variable.
    pub fn without_env(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    /// Gives the program the host's token.
    pub fn host(self, host: &dyn Host) -> Self {
        self.env(&host.token_variable(), host.token())
    }

    /// Gives the program an administrator's kubeconfig for the cluster.
    pub fn cluster(self, cluster: &Cluster) -> Self {
        self.env("KUBECONFIG", cluster.kubeconfig())
    }

    /// Pipes `text` to standard input, which is otherwise `/dev/null`.
    pub fn stdin(mut self, text: &str) -> Self {
        self.input = Some(text.to_owned());
        self
    }

    /// Runs to the end.
    pub fn run(self) -> Outcome {
        self.spawn().finish()
    }

    /// Starts the program without a terminal.
    pub fn spawn(mut self) -> Running {
        let stdin = if self.input.is_some() { Stdio::piped() } else { Stdio::null() };
        self.command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
        self.start(false)
    }

    /// Starts the program on a pseudo-terminal.
    pub fn on_terminal(mut self) -> Terminal {
        Terminal::open(|device: File| {
            let copy = || device.try_clone().expect("another handle to the terminal");
            self.command.stdin(copy()).stdout(copy()).stderr(copy()).env("TERM", "xterm");
            self.start(true)
        })
    }

    #[expect(unsafe_code, reason = "only `pre_exec` can give a child a session of its own")]
    fn start(mut self, has_terminal: bool) -> Running {
        // A new session keeps the program from opening the developer's own terminal.
        let detach = move || {
            setsid()?;
            if has_terminal {
                ioctl_tiocsctty(std::io::stdin())?;
            }
            Ok(())
        };
        // Creating the handle allocates, which must happen before the fork.
        let _ = std::io::stdin();
        // SAFETY: the closure makes two system calls, and neither allocates nor locks.
        unsafe { self.command.pre_exec(detach) };
        let words: Vec<_> = self.command.get_args().map(OsStr::to_string_lossy).collect();
        let line = format!("{} {}", self.command.get_program().display(), words.join(" "));
        let began = Instant::now();
        let mut child = self.command.spawn().unwrap_or_else(|error| panic!("could not start `{line}`: {error}"));
        if let (Some(mut stdin), Some(input)) = (child.stdin.take(), self.input) {
            thread::spawn(move || stdin.write_all(input.as_bytes()));
        }
        let (stdout, stderr) = (child.stdout.take().map(collect), child.stderr.take().map(collect));
        Running { child, line, began, stdout, stderr, _workspace: self.workspace }
    }
}

fn collect(mut stream: impl Read + Send + 'static) -> JoinHandle<String> {
    thread::spawn(move || {
        let mut bytes = Vec::new();
        let _ = stream.read_to_end(&mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    })
}

/// A started program, which is killed if this value is dropped first.
pub struct Running {
    child: Child,
    line: String,
    began: Instant,
    stdout: Option<JoinHandle<String>>,
    stderr: Option<JoinHandle<String>>,
    _workspace: Arc<Workspace>,
}

impl Running {
    /// Whether the program has yet to end.
    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Sends a signal to the program and its children, if it still runs.
    pub fn signal(&mut self, signal: Signal) {
        if self.is_running() {
            let _ = kill_process_group(Pid::from_child(&self.child), signal);
        }
    }

    /// Waits for the end, and kills a program that hangs.
    pub fn finish(mut self) -> Outcome {
        while self.is_running() && self.began.elapsed() < LIMIT {
            thread::sleep(Duration::from_millis(1));
        }
        let elapsed = self.began.elapsed();
        self.signal(Signal::KILL);
        let code = self.child.wait().expect("the child is ours").code();
        let text =
            |reader: Option<JoinHandle<String>>| reader.and_then(|reader| reader.join().ok()).unwrap_or_default();
        let (stdout, stderr) = (text(self.stdout.take()), text(self.stderr.take()));
        Outcome { line: self.line.clone(), code, stdout, stderr, elapsed }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let _ = self.child.wait();
    }
}

/// How a run ended. On a terminal, `stderr` holds the whole screen.
pub struct Outcome {
    line: String,
    /// The exit status, unless a signal ended the program.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub elapsed: Duration,
}

impl Outcome {
    /// Asserts the exit status.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected exit status {code}\n{self}");
        self
    }

    /// Asserts exit status 0.
    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// Asserts exit status 1, with every one of `words` on stderr in any case.
    #[track_caller]
    pub fn fails(self, words: &[&str]) -> Self {
        self.assert_holds(&self.stderr, words);
        self.exits(1)
    }

    /// Asserts that bad input ended in exit status 1 or 2, with every one of `words` on stderr in any case.
    #[track_caller]
    pub fn rejects(self, words: &[&str]) -> Self {
        assert!(matches!(self.code, Some(1 | 2)), "expected exit status 1 or 2\n{self}");
        self.assert_holds(&self.stderr, words);
        self
    }

    /// Asserts that every one of `words` is on stdout or stderr in any case.
    #[track_caller]
    pub fn mentions(self, words: &[&str]) -> Self {
        self.assert_holds(&self.text(), words);
        self
    }

    /// Asserts that `text` is on neither stream.
    #[track_caller]
    pub fn never_shows(self, text: &str) -> Self {
        assert!(!self.text().contains(text), "{text:?} should not be shown\n{self}");
        self
    }

    /// Both streams.
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    /// Standard output as one JSON document.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        match serde_json::from_str(&self.stdout) {
            Ok(document) => document,
            Err(error) => panic!("stdout is not one JSON document: {error}\n{self}"),
        }
    }

    #[track_caller]
    fn assert_holds(&self, text: &str, words: &[&str]) {
        let text = text.to_lowercase();
        for word in words {
            assert!(text.contains(&word.to_lowercase()), "expected {word:?} in the output\n{self}");
        }
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { line, code, stdout, stderr, .. } = self;
        let ending = code.map_or("a signal".to_owned(), |code| format!("exit status {code}"));
        write!(formatter, "$ {line}\nended with {ending}\n--- stdout\n{stdout:.3000}\n--- stderr\n{stderr:.6000}")
    }
}
