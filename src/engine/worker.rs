//! Runs the engine's async code behind a blocking call.

use std::time::Duration;

use tokio::runtime::Runtime;

use crate::error::{Context, Result};

/// A run's futures are large, and the caller's thread may have a small stack.
const STACK_BYTES: usize = 16 << 20;
/// How long a dropped worker waits for a scan or a login plugin that nobody needs any more.
const SHUTDOWN_TIME: Duration = Duration::from_millis(50);

/// The async runtime of one run. The run's connections live as long as it does.
pub struct Worker(Option<Runtime>);

impl Worker {
    pub fn start() -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
        runtime.map(|runtime| Self(Some(runtime))).context("cannot start")
    }

    pub fn run<T: Send>(&self, work: impl AsyncFnOnce() -> T + Send) -> T {
        let runtime = self.0.as_ref().expect("the runtime is taken only when the worker is dropped");
        on_own_thread(|| runtime.block_on(work()))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            on_own_thread(|| runtime.shutdown_timeout(SHUTDOWN_TIME));
        }
    }
}

/// A new thread also keeps this runtime apart from any that the caller is in.
fn on_own_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        thread.expect("a thread can be started").join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
