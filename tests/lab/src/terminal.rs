//! Talks to a program through a pseudo-terminal.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use regex::{Regex, RegexBuilder};
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};

use crate::{Outcome, Running};

const PATIENCE: Duration = Duration::from_secs(90);
/// A prompt discards what is typed before it has set the terminal up.
const SETTLING: Duration = Duration::from_millis(300);

static ESCAPES: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]").expect("a valid pattern"));

/// A program on a terminal of 40 rows and 120 columns.
pub struct Terminal {
    running: Running,
    keyboard: File,
    output: Receiver<Vec<u8>>,
    screen: Vec<u8>,
    /// How much of the screen was there at the last answer.
    answered: usize,
}

impl Terminal {
    pub(crate) fn open(start: impl FnOnce(File) -> Running) -> Self {
        let (keyboard, device) = open_pair().expect("a pseudo-terminal");
        let running = start(device);
        let mut display = keyboard.try_clone().expect("another handle to the terminal");
        let (sender, output) = mpsc::channel();
        thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(count @ 1..) = display.read(&mut buffer) {
                let _ = sender.send(buffer[..count].to_vec());
            }
        });
        Self { running, keyboard, output, screen: Vec::new(), answered: 0 }
    }

    /// Waits until `pattern` is shown after the last answer, and returns the text that it matched.
    #[track_caller]
    pub fn wait_for(&mut self, pattern: &str) -> String {
        let pattern = any_case(pattern);
        self.read_until(pattern.as_str(), |shown| pattern.find(shown).map(|found| found.as_str().to_owned()))
    }

    /// Answers each prompt once, in the order in which they come, by typing the line paired with its pattern.
    #[track_caller]
    pub fn answer(mut self, prompts: &[(&str, &str)]) -> Self {
        let mut open: Vec<_> = prompts.iter().map(|(pattern, line)| (any_case(pattern), *line)).collect();
        while !open.is_empty() {
            let asked = self.read_until(&format!("one of {open:?}"), |shown| {
                // A prompt leaves the cursor on its own line.
                let last = shown.rsplit(['\r', '\n']).next().unwrap_or_default();
                open.iter().position(|(pattern, _)| pattern.is_match(last))
            });
            self.type_line(open.remove(asked).1);
        }
        self
    }

    /// Types `line` and the return key.
    pub fn type_line(&mut self, line: &str) {
        self.answered = self.screen.len();
        // A program that has ended shows in its outcome.
        let _ = self.keyboard.write_all(format!("{line}\r").as_bytes());
    }

    /// Waits for the end; the outcome's `stderr` is everything that was shown, with its escape sequences.
    pub fn finish(mut self) -> Outcome {
        let mut outcome = self.running.finish();
        self.screen.extend(self.output.iter().flatten());
        outcome.stderr = String::from_utf8_lossy(&self.screen).into_owned();
        outcome
    }

    #[track_caller]
    fn read_until<T>(&mut self, what: &str, find: impl Fn(&str) -> Option<T>) -> T {
        let deadline = Instant::now() + PATIENCE;
        let mut found_at = None;
        loop {
            let received = self.output.recv_timeout(SETTLING / 4);
            self.screen.extend(received.iter().flatten());
            let has_ended = received == Err(RecvTimeoutError::Disconnected);
            match find(&plain(&self.screen[self.answered..])) {
                Some(found) if has_ended || found_at.get_or_insert_with(Instant::now).elapsed() > SETTLING => {
                    return found;
                }
                Some(_) => {}
                None if has_ended || Instant::now() > deadline => {
                    panic!("the terminal never showed {what}:\n{}", plain(&self.screen))
                }
                None => found_at = None,
            }
        }
    }
}

fn open_pair() -> rustix::io::Result<(File, File)> {
    let controller = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    rustix::io::fcntl_setfd(&controller, rustix::io::FdFlags::CLOEXEC)?;
    pty::grantpt(&controller)?;
    pty::unlockpt(&controller)?;
    let name = pty::ptsname(&controller, Vec::new())?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let device = rustix::fs::open(OsStr::from_bytes(name.as_bytes()), flags, Mode::empty())?;
    tcsetwinsize(&device, Winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 })?;
    Ok((controller.into(), device.into()))
}

fn any_case(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).case_insensitive(true).build().expect("the test's pattern is valid")
}

fn plain(screen: &[u8]) -> String {
    ESCAPES.replace_all(&String::from_utf8_lossy(screen), "").into_owned()
}
