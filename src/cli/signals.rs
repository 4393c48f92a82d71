//! Turns SIGINT and SIGTERM into a cancellation, so that a run can clean up and say what state it leaves.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bowline::{Cancel, Error, ErrorKind, Report};

use super::terminal::Terminal;
use super::{Exit, output};

/// Longer than the engine's own limits for cleaning up.
const CLEAN_UP_TIME: Duration = Duration::from_secs(10);
/// A run that waits for input cannot notice the cancellation.
const TIME_AT_A_PROMPT: Duration = Duration::from_millis(300);

pub struct Signals {
    pub cancel: Cancel,
    received: Arc<OnceLock<Exit>>,
}

impl Signals {
    /// After a signal the process ends in any case: at a second signal, or once the time for cleaning up is over.
    pub fn watch(terminal: Arc<Terminal>, wants_json: bool) -> Self {
        let signals = Self { cancel: Cancel::default(), received: Arc::default() };
        let (cancel, received) = (signals.cancel.clone(), signals.received.clone());
        let watch = async move {
            let exit = next_signal().await;
            received.get_or_init(|| exit);
            cancel.cancel();
            let time = if terminal.is_waiting_for_input() { TIME_AT_A_PROMPT } else { CLEAN_UP_TIME };
            let _ = tokio::time::timeout(time, next_signal()).await;
            output::tell("\nInterrupted. Run the same command again to finish.\n");
            if wants_json {
                let error = Error::new("the run was interrupted").with_kind(ErrorKind::Cancelled);
                let _ = output::print(&Report::from(error).json());
            }
            std::process::exit(exit as i32)
        };
        // Without a handler a signal still ends the process, only without cleaning up.
        std::thread::spawn(|| {
            tokio::runtime::Builder::new_current_thread().enable_all().build().map(|runtime| runtime.block_on(watch))
        });
        signals
    }

    /// The exit status for the signal that came, if one did.
    pub fn exit(&self) -> Option<Exit> {
        self.received.get().copied()
    }
}

async fn next_signal() -> Exit {
    tokio::select! {
        Ok(()) = tokio::signal::ctrl_c() => Exit::Interrupted,
        Some(()) = termination() => Exit::Terminated,
        else => std::future::pending().await,
    }
}

#[cfg(unix)]
async fn termination() -> Option<()> {
    tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()).ok()?.recv().await
}

#[cfg(not(unix))]
async fn termination() -> Option<()> {
    None
}
