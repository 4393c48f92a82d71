//! Gives a run a thread and an async runtime of its own.
//!
//! The caller's runtime is then never held up by a prompt, and a run whose future is dropped can still clean up.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::channel::oneshot;
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

use crate::error::{Context, Result};

/// A run's futures are large.
const STACK_BYTES: usize = 16 << 20;
/// How long a finished run waits for a scan or a login plugin that nobody needs any more.
const SHUTDOWN_TIME: Duration = Duration::from_millis(50);

/// The run's connections live as long as this does.
pub struct Worker {
    runtime: Arc<OwnRuntime>,
    cancellation: CancellationToken,
}

struct OwnRuntime(Option<Runtime>);

impl Worker {
    pub fn start(cancellation: CancellationToken) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
        Ok(Self { runtime: Arc::new(OwnRuntime(Some(runtime.context("cannot start")?))), cancellation })
    }

    /// Fires when the caller cancels the run, or drops the future of [`Worker::run`].
    pub fn cancellation(&self) -> CancellationToken {
        self.cancellation.clone()
    }

    pub async fn run<T: Send + 'static>(&self, work: impl AsyncFnOnce() -> T + Send + 'static) -> T {
        let (runtime, (sender, receiver)) = (self.runtime.clone(), oneshot::channel());
        let on_thread = move || {
            let own = runtime.0.as_ref().expect("the runtime is taken only when it is dropped");
            let result = std::panic::catch_unwind(AssertUnwindSafe(|| own.block_on(work())));
            // The caller then holds the last reference, so the runtime has shut down before a program exits.
            drop(runtime);
            let _ = sender.send(result);
        };
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(on_thread).expect("a thread can be started");
        let cancel_if_dropped = self.cancellation().drop_guard();
        let result = receiver.await.expect("the thread always sends its result");
        cancel_if_dropped.disarm();
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Drop for OwnRuntime {
    fn drop(&mut self) {
        // Tokio refuses to shut a runtime down on a thread that runs another, as the caller's may.
        let runtime = self.0.take();
        let _ = std::thread::spawn(|| runtime.map(|runtime| runtime.shutdown_timeout(SHUTDOWN_TIME))).join();
    }
}
