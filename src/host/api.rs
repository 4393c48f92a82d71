//! What the hosts' APIs share: the login, the retry policy, and advice on a refusal.

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use http::{HeaderMap, Method, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::SecretString;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use url::Url;

use super::pace::Pace;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::git::Auth;
use crate::net::{Deadline, Failure, Http, Kind, Reply, Request, Retry, authorization};
use crate::text::text;
use crate::values::{Hostname, RepositoryUrl};

const LONGEST_ANSWER: usize = 16 << 20;
/// What hosts say when a write finds its result already there.
const DUPLICATE: [&str; 2] = ["already exists", "already been taken"];

/// One attempt at a call.
pub trait Attempt<T>: Future<Output = Result<T, Failure>> + Send {}
impl<T, F: Future<Output = Result<T, Failure>> + Send> Attempt<T> for F {}

/// The next step when a host refuses the login.
#[derive(Clone, Copy)]
pub struct Advice {
    /// The credential is not valid.
    pub rejected: &'static str,
    /// It is valid, but may not do this.
    pub forbidden: &'static str,
}

#[derive(Clone)]
pub struct Api {
    http: Http,
    hostname: Hostname,
    /// The API's address, without a trailing slash.
    pub root: String,
    token: SecretString,
    authorization: HeaderValue,
    pub advice: Advice,
    pace: Option<std::sync::Arc<Pace>>,
}

impl Api {
    pub fn new(http: &Http, hostname: &Hostname, root: String, token: &SecretString, advice: Advice) -> Result<Self> {
        let authorization = authorization(None, token)?;
        Ok(Self {
            http: http.clone(),
            hostname: hostname.clone(),
            root,
            token: token.clone(),
            authorization,
            advice,
            pace: Pace::of(hostname).map(Into::into),
        })
    }

    pub fn until(&self, deadline: Deadline) -> Self {
        Self { http: self.http.until(deadline), ..self.clone() }
    }

    /// The token as a login for Git over HTTP.
    pub fn git_auth(&self, username: &str) -> Auth {
        Auth::Basic { username: username.to_owned(), password: self.token.clone() }
    }

    /// Sends a request once. Anything but success is a failure.
    pub async fn send(&self, mut request: Request) -> Result<Answer, Failure> {
        if let Some(pace) = self.pace.as_ref().filter(|_| request.method() != Method::GET) {
            tokio::time::sleep_until(pace.reserve(tokio::time::Instant::now())).await;
        }
        request.headers_mut().insert(AUTHORIZATION, self.authorization.clone());
        let reply = self.http.send(&request).await?;
        match reply.failure() {
            Some(failure) if failure.kind == Kind::Denied => Err(failure.map(|error| self.advise(error, &reply))),
            Some(failure) => Err(failure),
            None => Answer::read(reply).await,
        }
    }

    /// Sends a request with a JSON body, if any, to a route below the API's root.
    pub async fn send_json(&self, method: Method, route: &str, body: Option<&Value>) -> Result<Answer, Failure> {
        self.send_with_json(self.request(method, route), body).await
    }

    /// The start of a request to a route below the API's root.
    pub fn request(&self, method: Method, route: &str) -> http::request::Builder {
        http::Request::builder().method(method).uri(format!("{}{route}", self.root))
    }

    pub async fn send_with_json(
        &self,
        request: http::request::Builder,
        body: Option<&Value>,
    ) -> Result<Answer, Failure> {
        let body = body.map(Value::to_string).unwrap_or_default();
        let request = request.header(CONTENT_TYPE, "application/json").body(body.into());
        self.send(request.context("cannot make the request")?).await
    }

    /// As [`Api::send_json`], and reads the answer.
    pub async fn call_json<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &str,
        body: Option<&Value>,
    ) -> Result<T, Failure> {
        parse(&self.send_json(method, route, body).await?.body)
    }

    /// Makes a call that is safe to repeat. `step` reads like "listing deploy keys".
    pub async fn repeat<T, F: Attempt<T>>(&self, step: &str, call: impl Fn() -> F) -> Result<T> {
        self.retry(step).run(call).await.map_err(|failure| self.explain_absence(failure).error)
    }

    /// Like `repeat`, where absence is an answer.
    pub async fn find<T, F: Attempt<T>>(&self, step: &str, call: impl Fn() -> F) -> Result<Option<T>> {
        match self.retry(step).run(call).await {
            Err(failure) if failure.kind == Kind::Missing => Ok(None),
            outcome => Ok(Some(outcome?)),
        }
    }

    /// Makes a call that must not take effect twice.
    ///
    /// After a failure that leaves room for doubt, `look` says whether the work is done, by us or by a rival.
    pub async fn once<T, F: Attempt<T>, L: Future<Output = Result<Option<T>>>>(
        &self,
        step: &str,
        write: impl Fn() -> F,
        look: impl Fn() -> L,
    ) -> Result<T, Failure> {
        let mut retry = self.retry(step);
        loop {
            let failure = match retry.attempt(write()).await {
                Ok(value) => return Ok(value),
                Err(failure) => failure,
            };
            if failure.kind != Kind::Rejected {
                retry.pause(self.explain_absence(failure.clone())).await?;
            }
            if let Some(done) = look().await? {
                return Ok(done);
            }
            match failure.kind {
                // A rival's work may take a moment to show.
                Kind::Rejected if failure.mentions(&DUPLICATE) => retry.pause_briefly(failure).await?,
                Kind::Rejected => return Err(failure),
                _ => {}
            }
        }
    }

    /// The error for an owner that the host does not show.
    pub fn no_such_owner(&self, owner: &str) -> Error {
        Error::new(format!("{} has no user or group `{owner}` that this token can see", self.hostname))
            .with_kind(ErrorKind::NotFound)
            .hint(text!("check {Owner} and {Hostname}, and that the token's user is a member"; Owner, Hostname))
    }

    fn retry(&self, step: &str) -> Retry<'_> {
        Retry::new(self.http.deadline(), format!("{step} on {}", self.hostname))
    }

    /// Hosts answer "not found" for what a token may not touch.
    fn explain_absence(&self, failure: Failure) -> Failure {
        if failure.kind == Kind::Missing { failure.map(|error| error.hint(self.advice.forbidden)) } else { failure }
    }

    fn advise(&self, error: Error, reply: &Reply) -> Error {
        if reply.status == StatusCode::UNAUTHORIZED {
            return error.reworded(format!("the token was rejected ({})", reply.status)).hint(self.advice.rejected);
        }
        if let Some((_, url)) = reply.header("x-github-sso").and_then(|sso| sso.split_once("url=")) {
            return error.hint(format!("authorise the token for the organisation's SAML single sign-on at {url}"));
        }
        let needed = reply.header("x-accepted-github-permissions").map(|needed| format!("permission needed: {needed}"));
        error.details(needed).hint(self.advice.forbidden)
    }
}

/// A reply that tells of success.
pub struct Answer {
    pub headers: HeaderMap,
    /// The address after redirects.
    pub url: Url,
    /// JSON, or empty.
    pub body: Bytes,
}

impl Answer {
    /// A gateway may answer with a page of its own and the status 200, which does not mean that the work was done.
    async fn read(reply: Reply) -> Result<Self, Failure> {
        let (headers, url) = (reply.headers.clone(), reply.url.clone());
        let body = Bytes::from(reply.bytes(LONGEST_ANSWER).await?);
        parse::<IgnoredAny>(&body)?;
        Ok(Self { headers, url, body })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

/// Reads an answer; an empty one counts as `null`.
pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Failure> {
    serde_json::from_slice(if body.trim_ascii().is_empty() { b"null" } else { body })
        .map_err(|cause| unexpected_answer(&cause))
}

pub fn unexpected_answer(cause: &serde_json::Error) -> Failure {
    // Only the place is given: the library's message quotes values, and one may be a token.
    let place = match cause.line() {
        0 => String::new(),
        line => format!(" (line {line}, column {})", cause.column()),
    };
    Error::new(format!("the answer is not what this API gives{place}"))
        .hint(text!("check {Hostname}, and that the provider is the right one for this host"; Hostname))
        .into()
}

/// A user's text as one segment of a path.
pub fn segment(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Reads the address that a host gives for SSH.
pub fn ssh_url(text: &str) -> Result<RepositoryUrl> {
    let url = text.parse::<RepositoryUrl>().context("cannot read the project's SSH address");
    url.map_err(|error| Error::new(error.message).hint("have the host's SSH settings corrected"))
}
