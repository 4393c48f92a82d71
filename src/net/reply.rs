//! An HTTP reply: its body as a stream, or its refusal sorted by what to do next.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use serde_json::Value;
use url::Url;

use super::client::transport_failure;
use super::{Failure, Kind, readable_lines};
use crate::error::{Error, Result};

const LONGEST_REFUSAL: usize = 64 << 10;
/// What GitHub asks for when it names no time.
const SECONDARY_LIMIT_WAIT: Duration = Duration::from_secs(60);

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// The address after redirects.
    pub url: Url,
    /// The server's explanation of anything but success.
    words: Vec<String>,
    response: reqwest::Response,
    /// How long the body may stall, if the request can be made again.
    longest_pause: Option<Duration>,
}

impl Reply {
    /// Reads a refusal's body at once, blanking `secrets`; any other body is left to stream.
    pub(super) async fn read(response: reqwest::Response, secrets: &[String], longest_pause: Option<Duration>) -> Self {
        let (status, headers, url) = (response.status(), response.headers().clone(), response.url().clone());
        let (mut reply, mut body) =
            (Self { status, headers, url, words: Vec::new(), response, longest_pause }, Vec::new());
        while !status.is_success()
            && body.len() < LONGEST_REFUSAL
            && let Ok(Some(chunk)) = reply.chunk().await
        {
            body.extend(chunk);
        }
        let text = secrets.iter().fold(explanation(&body), |text, secret| text.replace(secret, "***"));
        Self { words: readable_lines(&text), ..reply }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The reply as a failure, unless it tells of success.
    pub fn failure(&self) -> Option<Failure> {
        (!self.status.is_success()).then(|| {
            let error = Error::new(format!("the server answered {}", self.status)).details(&self.words);
            Failure::new(kind_of(self.status, &self.headers, &self.words, SystemTime::now()), error)
        })
    }

    pub fn successful(self) -> Result<Self, Failure> {
        self.failure().map_or(Ok(self), Err)
    }

    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Failure> {
        let pause = self.longest_pause.unwrap_or(Duration::MAX);
        match tokio::time::timeout(pause, self.response.chunk()).await {
            Ok(chunk) => chunk.map_err(transport_failure),
            Err(_) => {
                Err(Failure::new(Kind::Transient, Error::new(format!("the answer stalled for {} s", pause.as_secs()))))
            }
        }
    }

    /// The whole body; fails as soon as it is longer than `limit`.
    pub async fn bytes(mut self, limit: usize) -> Result<Vec<u8>, Failure> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            if body.len() + chunk.len() > limit {
                let error = Error::new(format!("the answer is longer than the limit of {limit} bytes"));
                return Err(error.hint("check that the address is the right one").into());
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }
}

fn kind_of(status: StatusCode, headers: &HeaderMap, words: &[String], now: SystemTime) -> Kind {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let until = |moment: SystemTime| moment.duration_since(now).unwrap_or_default();
    let retry_after = header("retry-after").and_then(|text| {
        text.parse().map(Duration::from_secs).ok().or_else(|| httpdate::parse_http_date(text).map(until).ok())
    });
    let reset = header("x-ratelimit-reset")
        .filter(|_| header("x-ratelimit-remaining") == Some("0"))
        .and_then(|text| UNIX_EPOCH.checked_add(Duration::from_secs(text.parse().ok()?)))
        .map(until);
    let secondary = words.iter().any(|line| line.contains("secondary rate limit")).then_some(SECONDARY_LIMIT_WAIT);
    let wait = retry_after.or(reset).or(secondary);
    match status.as_u16() {
        429 if headers.contains_key("x-github-request-id") => Kind::Throttled(wait.unwrap_or(SECONDARY_LIMIT_WAIT)),
        429 => Kind::Throttled(wait.unwrap_or_default()),
        403 => wait.map_or(Kind::Denied, Kind::Throttled),
        401 => Kind::Denied,
        404 => Kind::Missing,
        400 | 409 | 422 => Kind::Rejected,
        501 | 505 => Kind::Permanent,
        408 | 500.. => retry_after.map_or(Kind::Transient, Kind::Throttled),
        _ => Kind::Permanent,
    }
}

/// The sentences in a refusal's body, which may be JSON in any host's shape, plain text, or a web page.
fn explanation(body: &[u8]) -> String {
    let text = String::from_utf8_lossy(body);
    match serde_json::from_str::<Value>(&text) {
        Ok(json) => ["message", "errors", "error", "error_description"].map(|key| sentences(&json[key])).join("\n"),
        Err(_) if text.trim_start().starts_with('<') => String::new(),
        Err(_) => text.into_owned(),
    }
}

fn sentences(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(sentences).collect::<Vec<_>>().join("\n"),
        Value::Object(fields) if fields.contains_key("message") => sentences(&fields["message"]),
        Value::Object(fields) => {
            let said =
                fields.iter().map(|(field, value)| (field, sentences(value))).filter(|(_, text)| !text.is_empty());
            said.map(|(field, text)| format!("{field} {text}")).collect::<Vec<_>>().join("\n")
        }
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(status: u16, headers: &[(&'static str, &str)], words: &str) -> Kind {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        kind_of(status.try_into().unwrap(), &headers, &[words.to_owned()], UNIX_EPOCH + Duration::from_secs(100))
    }

    #[test]
    fn a_rate_limit_is_told_from_a_refusal() {
        let wait = |seconds| Kind::Throttled(Duration::from_secs(seconds));
        assert_eq!(kind(403, &[("x-ratelimit-remaining", "9"), ("x-ratelimit-reset", "130")], ""), Kind::Denied);
        assert_eq!(kind(403, &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "130")], ""), wait(30));
        assert_eq!(kind(403, &[], "You have exceeded a secondary rate limit."), wait(60));
        assert_eq!(kind(429, &[("retry-after", "7")], ""), wait(7));
        assert_eq!(kind(429, &[("x-github-request-id", "1")], ""), wait(60));
        assert_eq!(kind(503, &[("retry-after", "Thu, 01 Jan 1970 00:02:00 GMT")], ""), wait(20));
        assert_eq!(kind(502, &[("retry-after", "soon")], ""), Kind::Transient);
    }

    #[test]
    fn every_shape_of_refusal_gives_its_sentences() {
        let lines = |body: &str| readable_lines(&explanation(body.as_bytes()));
        assert_eq!(
            lines(r#"{"message":"Failed","errors":[{"code":"custom","message":"in use"}]}"#),
            ["Failed", "in use"]
        );
        assert_eq!(lines(r#"{"message":{"path":["is taken"],"limit_reached":[]}}"#), ["path is taken"]);
        assert_eq!(lines("Retry later\n"), ["Retry later"]);
        assert!(lines("<html>Bad Gateway</html>").is_empty());
    }

    #[tokio::test]
    async fn an_echoed_token_is_blanked() {
        let response = http::Response::builder().status(401).body("no such token: s3cret").unwrap();
        let reply = Reply::read(response.into(), &["s3cret".to_owned()], None).await;
        assert_eq!(reply.failure().unwrap().error.details, ["no such token: ***"]);
    }
}
