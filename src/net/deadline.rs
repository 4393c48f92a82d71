//! The moment at which `--timeout` runs out.

use std::fmt::Display;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use crate::error::{Error, Result};

/// One limit for the whole run. Clones share it.
#[derive(Debug, Clone)]
pub struct Deadline {
    end: Instant,
    extension_millis: Arc<AtomicU64>,
}

impl Deadline {
    pub fn after(duration: Duration) -> Self {
        Self { end: Instant::now() + duration, extension_millis: Arc::default() }
    }

    /// An earlier limit for one step, which later extensions move too.
    pub fn capped(&self, duration: Duration) -> Self {
        Self { end: self.end - self.left().saturating_sub(duration), ..self.clone() }
    }

    fn instant(&self) -> Instant {
        self.end + Duration::from_millis(self.extension_millis.load(Ordering::Relaxed))
    }

    pub fn left(&self) -> Duration {
        self.instant().saturating_duration_since(Instant::now())
    }

    /// Gives back time that should not count, such as that spent at a prompt.
    pub fn extend(&self, duration: Duration) {
        self.extension_millis.fetch_add(duration.as_millis() as u64, Ordering::Relaxed);
    }

    /// Nothing if the deadline comes first.
    pub async fn race<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        let mut future = pin!(future);
        loop {
            match timeout_at(self.instant(), &mut future).await {
                Err(_) if !self.left().is_zero() => {}
                result => return result.ok(),
            }
        }
    }

    /// Runs a step until the deadline. `what` names step and host, as in "listing branches on example.com".
    pub async fn limit<T>(&self, what: impl Display, future: impl Future<Output = Result<T>>) -> Result<T> {
        self.race(future).await.unwrap_or_else(|| {
            Err(Error::new(format!("no answer within `--timeout` while {what}"))
                .hint("check that the server is up and can be reached from here, or raise `--timeout`"))
        })
    }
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
        assert_eq!(deadline.capped(Duration::ZERO).race(std::future::pending::<()>()).await, None);
        assert_eq!(deadline.capped(Duration::ZERO).limit("waiting", step).await, Ok(7));
    }
}
