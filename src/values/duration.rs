//! Durations as Go reads and prints them, since Flux stores them that way.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::error::{Error, Result};

const UNITS: [(&str, f64); 7] =
    [("ns", 1e-6), ("us", 1e-3), ("µs", 1e-3), ("ms", 1.0), ("s", 1e3), ("m", 60e3), ("h", 3600e3)];
const LONGEST_MILLIS: f64 = 100.0 * 365.0 * 24.0 * 3600e3;

/// A positive duration in whole milliseconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct GoDuration(u64);

impl GoDuration {
    pub const fn minutes(minutes: u64) -> Self {
        Self(minutes * 60_000)
    }

    pub fn as_std(self) -> Duration {
        Duration::from_millis(self.0)
    }
}

impl FromStr for GoDuration {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid = |cause: &str| Error::usage(format!("{cause}; write it like `5m`, `30s` or `1h30m`"));
        let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
        let (mut rest, mut millis) = (text.trim(), 0.0);
        while !rest.is_empty() {
            let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c)).unwrap_or(rest.len()));
            let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
            let number: f64 = number.parse().map_err(|_| invalid("this is not a duration"))?;
            let (_, scale) = UNITS.iter().find(|(name, _)| *name == unit).ok_or_else(|| match unit {
                "" => invalid("a duration needs a unit"),
                _ => invalid(&format!("`{}` is not one of the units ms, s, m and h", unit.escape_debug())),
            })?;
            (rest, millis) = (tail, millis + number * scale);
        }
        if !(1.0..=LONGEST_MILLIS).contains(&millis) {
            return Err(invalid("a duration lies between a millisecond and 100 years"));
        }
        Ok(Self(millis.round() as u64))
    }
}

impl fmt::Display for GoDuration {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (hours, minutes, seconds) = (self.0 / 3_600_000, self.0 / 60_000 % 60, (self.0 % 60_000) as f64 / 1e3);
        match self.0 {
            ..1000 => write!(formatter, "{}ms", self.0),
            1000..60_000 => write!(formatter, "{seconds}s"),
            60_000..3_600_000 => write!(formatter, "{minutes}m{seconds}s"),
            _ => write!(formatter, "{hours}h{minutes}m{seconds}s"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_as_go_does() {
        for (given, printed) in
            [("5m", "5m0s"), ("90s", "1m30s"), ("1.5h", "1h30m0s"), ("1500ms", "1.5s"), (".5s", "500ms")]
        {
            assert_eq!(given.parse::<GoDuration>().unwrap().to_string(), printed);
        }
    }

    #[test]
    fn every_refusal_shows_the_form() {
        for text in ["5", "", "0s", "-1m", "5 minutes", "1d", "m", "1e9h", "99999999999999999999h"] {
            assert!(text.parse::<GoDuration>().unwrap_err().message.contains("`5m`"), "{text}");
        }
    }

    #[test]
    fn printing_and_reading_agree() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..5000 {
            let digits = random.u32(1..12);
            let duration = GoDuration(random.u64(1..=10u64.pow(digits)));
            assert_eq!(duration.to_string().parse(), Ok(duration));
        }
    }
}
