//! Starts helper programs and servers, and waits for them.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::net::TcpListener;
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::tools;

const PATIENCE: Duration = Duration::from_secs(120);

// The subshell ends the process group when its pipe closes, which happens even if the test is killed.
const WATCHDOG: &str = r#"exec 3<&0; (read -r _ <&3; kill -9 0) & exec "$@" </dev/null 3<&-"#;

/// A server process that ends with this value, or with the process that started it.
pub struct Daemon {
    child: Child,
    log: PathBuf,
}

impl Daemon {
    /// Starts one of the lab's programs with `folder` as its home and the place of its log.
    pub fn start(name: &str, folder: &Path, arguments: &[String]) -> Self {
        Self::run(tools::command(name).args(arguments), folder, folder.join(format!("{name}.log")))
    }

    /// Starts the program of `command`, with its arguments and variables and with `folder` as its home.
    pub fn run(command: &Command, folder: &Path, log: PathBuf) -> Self {
        let file = File::create(&log).expect("the lab owns its folder");
        let child = tools::sealed(Path::new("/bin/sh"))
            .args(["-c", WATCHDOG, "sh"])
            .arg(command.get_program())
            .args(command.get_args())
            .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .current_dir(folder)
            .env("HOME", folder)
            .env("TMPDIR", folder)
            // The servers are written in Go and short-lived, so memory is better spent than time on collecting it.
            .env("GOGC", "400")
            .stdin(Stdio::piped())
            .stdout(file.try_clone().expect("a second handle to the log"))
            .stderr(file)
            .process_group(0)
            .spawn()
            .expect("/bin/sh starts");
        Self { child, log }
    }

    /// The exit status, once the program has ended; 137 if a signal ended it.
    pub fn exit_code(&mut self) -> Option<i32> {
        self.child.try_wait().ok().flatten().map(|status| status.code().unwrap_or(137))
    }

    /// Waits until `is_ready`, and shows the log if the server ends first.
    pub fn wait_until_ready(&mut self, mut is_ready: impl FnMut() -> bool) {
        wait_until(&format!("the server that logs to {}", self.log.display()), || {
            if let Ok(Some(status)) = self.child.try_wait() {
                panic!("a server ended with {status}:\n{}", fs::read_to_string(&self.log).unwrap_or_default());
            }
            is_ready()
        });
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // The watchdog keeps the group alive until now, so its id cannot belong to anything else.
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
    }
}

/// Runs `command` to its end with `input`.
pub fn run(command: &mut Command, input: &[u8]) -> io::Result<Output> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let mut stdin = child.stdin.take().expect("stdin is piped");
    thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output()
    })
}

/// Runs `command` with `input` and returns its standard output, or its error text.
pub fn try_output(command: &mut Command, input: &[u8]) -> Result<Vec<u8>, String> {
    let output = run(command, input).map_err(|error| format!("{}: {error}", command.get_program().display()))?;
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(String::from_utf8_lossy(&output.stderr).trim().to_owned())
    }
}

/// Runs `command` and returns what it printed, or its error text.
pub fn try_text(command: &mut Command) -> Result<String, String> {
    try_output(command, b"").map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// Runs a command that must succeed and returns what it printed.
pub fn text(command: &mut Command) -> String {
    try_text(command).unwrap_or_else(|reason| panic!("{command:?} failed: {reason}"))
}

/// Writes a file that only its owner can read, as `ssh` demands of keys.
pub fn write_private(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().expect("a file has a folder"))
        .and_then(|()| OpenOptions::new().create(true).write(true).truncate(true).mode(0o600).open(path))
        .and_then(|mut file| file.write_all(content.as_ref()))
        .unwrap_or_else(|error| panic!("could not write {}: {error}", path.display()));
}

/// A loopback port on which nothing listens, and which this process hands out only once.
///
/// It lies below the range that the system gives to connections, any of which could take it before its server starts.
pub fn unused_port() -> u16 {
    const PORTS: Range<u16> = 10_000..32_000;
    static TAKEN: AtomicUsize = AtomicUsize::new(0);
    // Test processes that run side by side start far apart.
    let start = std::process::id() as usize * 1009;
    let mut candidates = PORTS.filter_map(|_| PORTS.clone().nth((start + TAKEN.fetch_add(1, SeqCst)) % PORTS.len()));
    candidates.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).expect("a free port")
}

/// Polls until `is_done`, and panics with `what` if that takes two minutes.
#[track_caller]
pub fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !is_done() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// Locks `mutex` even after a failed assertion poisoned it, so that the first panic is the one reported.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
