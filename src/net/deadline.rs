//! The moment at which `--timeout` runs out.

use std::fmt::Display;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::error::{Error, ErrorKind, Result};
use crate::text::text;

/// The time limit of a run, or of one of its steps. It moves only while the run's clock is stopped.
#[derive(Debug, Clone)]
pub struct Deadline {
    end: Instant,
    /// How long the run's clock has stood still. All of a run's deadlines share this.
    stopped_millis: Arc<AtomicU64>,
    /// The part of that time which came before this deadline was set.
    stopped_earlier: Duration,
    cancelled: CancellationToken,
}

impl Deadline {
    pub fn after(duration: Duration) -> Self {
        Self {
            end: Instant::now() + duration,
            stopped_millis: Arc::default(),
            stopped_earlier: Duration::ZERO,
            cancelled: CancellationToken::new(),
        }
    }

    /// Makes [`Deadline::is_over`] also report a cancelled run, for work that blocks and so cannot be dropped.
    pub fn or_cancelled_by(self, cancelled: CancellationToken) -> Self {
        Self { cancelled, ..self }
    }

    /// Another limit of the same run, this long from now.
    pub fn restarted(&self, duration: Duration) -> Self {
        Self { end: Instant::now() + duration, stopped_earlier: self.stopped(), ..self.clone() }
    }

    fn stopped(&self) -> Duration {
        Duration::from_millis(self.stopped_millis.load(Ordering::Relaxed))
    }

    fn instant(&self) -> Instant {
        self.end + (self.stopped() - self.stopped_earlier)
    }

    pub fn left(&self) -> Duration {
        self.instant().saturating_duration_since(Instant::now())
    }

    pub fn is_over(&self) -> bool {
        self.left().is_zero() || self.cancelled.is_cancelled()
    }

    /// Gives back time that should not count, such as that spent at a prompt.
    pub fn extend(&self, duration: Duration) {
        self.stopped_millis.fetch_add(duration.as_millis() as u64, Ordering::Relaxed);
    }

    /// Returns `None` if the deadline comes first.
    pub async fn race<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        let mut future = pin!(future);
        loop {
            match timeout_at(self.instant(), &mut future).await {
                Err(_) if !self.left().is_zero() => {}
                result => return result.ok(),
            }
        }
    }

    /// Runs a request to a server until the deadline. `what` reads like "listing branches on example.com".
    pub async fn limit<T>(&self, what: impl Display, future: impl Future<Output = Result<T>>) -> Result<T> {
        let hint = text!("check that the server is up and can be reached from here, or raise {Timeout}"; Timeout);
        self.race(future).await.unwrap_or_else(|| Err(timed_out(what).hint(hint)))
    }
}

/// The error for a step that `--timeout` cut off, without a hint.
pub fn timed_out(what: impl Display) -> Error {
    Error::new(text!("no answer within {Timeout} while {what}"; Timeout)).with_kind(ErrorKind::Timeout)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn silence_names_the_step_and_the_flag() {
        let deadline = Deadline::after(Duration::ZERO);
        let error = deadline.limit::<()>("listing branches on example.com", std::future::pending()).await.unwrap_err();
        assert_eq!(error.message, "no answer within `--timeout` while listing branches on example.com");
    }

    #[tokio::test]
    async fn an_extension_reaches_a_step_that_is_already_waiting() {
        let deadline = Deadline::after(Duration::from_secs(3600));
        let step = async {
            deadline.clone().extend(Duration::from_secs(3600));
            tokio::time::sleep(Duration::from_millis(5)).await;
            Ok(7)
        };
        assert_eq!(deadline.restarted(Duration::ZERO).race(std::future::pending::<()>()).await, None);
        assert_eq!(deadline.restarted(Duration::ZERO).limit("waiting", step).await, Ok(7));
    }
}
