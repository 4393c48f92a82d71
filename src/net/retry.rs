//! The one retry policy, for APIs, Git and downloads.

use std::time::Duration;

use tokio::time::sleep;

use super::{Deadline, Failure, Kind};
use crate::error::Result;
use crate::text::text;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// About fifteen seconds in all.
const PAUSES_FOR_A_FAULT: usize = 11;
/// About a second and a half: a wrong address is likelier than a restart.
const PAUSES_FOR_NO_CONNECTION: usize = 4;

/// Endless pauses that double up to about two seconds, spread so that rivals drift apart.
pub fn backoff() -> impl Iterator<Item = Duration> + Send {
    (0..).map(pause_number)
}

fn pause_number(number: usize) -> Duration {
    (FIRST_PAUSE * (1 << number.min(8))).min(LONGEST_PAUSE).mul_f64(0.5 + 0.75 * fastrand::f64())
}

/// The attempts at one step.
pub struct Retry<'a> {
    deadline: &'a Deadline,
    what: String,
    pauses: usize,
}

impl<'a> Retry<'a> {
    /// `what` names step and host, as in "listing branches on example.com".
    pub fn new(deadline: &'a Deadline, what: String) -> Self {
        Self { deadline, what, pauses: 0 }
    }

    /// Repeats an attempt that is safe to repeat, for as long as its failures may pass.
    pub async fn run<T, F>(mut self, attempt: impl Fn() -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        loop {
            match self.attempt(attempt()).await {
                Ok(value) => return Ok(value),
                Err(failure) => self.pause(failure).await?,
            }
        }
    }

    /// Makes one attempt within the deadline; a failure names the step.
    pub async fn attempt<T>(&self, attempt: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let outcome = self.deadline.limit(&self.what, async { Ok(attempt.await) }).await?;
        outcome.map_err(|failure| failure.map(|error| error.within(format_args!("failed {}", self.what))))
    }

    /// Waits until the next attempt is due, or hands the failure back if there should be none.
    pub async fn pause(&mut self, failure: Failure) -> Result<(), Failure> {
        match failure.kind {
            Kind::Transient if self.pauses >= PAUSES_FOR_A_FAULT => {
                Err(failure.map(|error| error.hint("the server keeps failing; run the same command again later")))
            }
            Kind::Unreachable if self.pauses >= PAUSES_FOR_NO_CONNECTION => Err(failure),
            Kind::Transient | Kind::Unreachable => self.sleep(Duration::ZERO, failure).await,
            // A server that names no time gets ever longer pauses, up to about a minute.
            Kind::Throttled(Duration::ZERO) => self.sleep(FIRST_PAUSE * (4 << self.pauses.min(7)), failure).await,
            Kind::Throttled(asked) => self.sleep(asked, failure).await,
            Kind::Missing | Kind::Denied | Kind::Rejected | Kind::Permanent => Err(failure),
        }
    }

    /// Like `pause`, for a refusal that may only mean that the server has not caught up with a recent write.
    pub async fn pause_briefly(&mut self, failure: Failure) -> Result<(), Failure> {
        if self.pauses > PAUSES_FOR_NO_CONNECTION + 1 {
            Err(failure)
        } else {
            self.sleep(Duration::ZERO, failure).await
        }
    }

    async fn sleep(&mut self, asked: Duration, failure: Failure) -> Result<(), Failure> {
        let pause = asked.saturating_add(pause_number(self.pauses));
        if pause >= self.deadline.left() {
            let hint = match asked.as_secs() {
                0 => text!("{Timeout} leaves no time for another attempt; raise it or try again later"; Timeout),
                seconds => {
                    text!("the server asks for a wait of {}, longer than {Timeout} allows; raise it or try again later",
                    humantime::format_duration(Duration::from_secs(seconds)); Timeout)
                }
            };
            return Err(failure.map(|error| error.hint(hint)));
        }
        tracing::debug!(step = self.what, ?pause, "trying again");
        self.pauses += 1;
        sleep(pause).await;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::error::Error;

    /// The outcome and the number of attempts, when the first attempt fails in this way.
    async fn after_one(kind: Kind) -> (Result<(), Failure>, usize) {
        let (deadline, attempts) = (Deadline::after(Duration::from_secs(600)), Cell::new(0));
        let attempt = || async {
            if attempts.replace(attempts.get() + 1) == 0 { Err(Failure::new(kind, Error::new("no"))) } else { Ok(()) }
        };
        (Retry::new(&deadline, "asking example.com".to_owned()).run(attempt).await, attempts.get())
    }

    #[tokio::test]
    async fn only_what_may_pass_is_tried_again() {
        assert!(matches!(after_one(Kind::Transient).await, (Ok(()), 2)));
        let (outcome, attempts) = after_one(Kind::Denied).await;
        assert_eq!((outcome.unwrap_err().error.message.as_str(), attempts), ("failed asking example.com: no", 1));
    }

    #[tokio::test]
    async fn a_wait_past_the_deadline_is_not_begun() {
        let (outcome, attempts) = after_one(Kind::Throttled(Duration::from_secs(3600))).await;
        assert!(outcome.unwrap_err().error.hints[0].contains("a wait of 1h, longer than `--timeout`"));
        assert_eq!(attempts, 1);
    }

    #[test]
    fn pauses_grow_and_level_off() {
        let pauses: Vec<u128> = backoff().take(100).map(|pause| pause.as_millis()).collect();
        assert!((50..=125).contains(&pauses[0]));
        assert!(pauses[5..].iter().all(|pause| (1000..=2500).contains(pause)));
    }
}
