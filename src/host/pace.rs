//! Keeps a large fleet's writes below a host's published limit, since a host may ban a login that keeps passing it.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

use crate::values::Hostname;

const MINUTE: Duration = Duration::from_secs(60);
/// GitHub allows 80. The rest is left for the push, and for the login's other work.
const WRITES_A_MINUTE_ON_GITHUB: usize = 70;

pub struct Pace {
    writes_a_minute: usize,
    /// When each of the latest writes is or was sent.
    latest: Mutex<VecDeque<Instant>>,
}

impl Pace {
    /// Other hosts set their own limits, and say in an answer how long to wait.
    pub fn of(hostname: &Hostname) -> Option<Self> {
        let host = &hostname.endpoint.host;
        (host == "github.com" || host.ends_with(".ghe.com"))
            .then(|| Self { writes_a_minute: WRITES_A_MINUTE_ON_GITHUB, latest: Mutex::default() })
    }

    /// Returns when the next write may be sent.
    pub fn reserve(&self, now: Instant) -> Instant {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let oldest = if latest.len() == self.writes_a_minute { latest.pop_front() } else { None };
        let moment = oldest.map_or(now, |oldest| now.max(oldest + MINUTE));
        latest.push_back(moment);
        moment
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_spread_over_minutes() {
        let (pace, now) = (Pace::of(&"github.com".parse().unwrap()).unwrap(), Instant::now());
        let waits: Vec<u64> = (0..141).map(|_| (pace.reserve(now) - now).as_secs()).collect();
        assert_eq!([waits[0], waits[69], waits[70], waits[139], waits[140]], [0, 0, 60, 60, 120]);
    }
}
