//! An HTTP server with synchronous handlers, a request log, and a hook for faults.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use reqwest::Body;
use serde_json::{Map, Value};
use tokio_rustls::TlsAcceptor;
use url::form_urlencoded;

use super::{Listener, RUNTIME};
use crate::process::locked;

/// What a log keeps of a request.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Call {
    pub method: String,
    /// The path as it was sent, with its query.
    pub target: String,
}

impl Call {
    /// The target without its query.
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    /// Whether this sends commits.
    pub fn is_push(&self) -> bool {
        self.path().ends_with("/git-receive-pack")
    }

    /// Whether this asks for a change; fetches, dry runs, access reviews and logins use POST without making one.
    pub fn is_write(&self) -> bool {
        let harmless = ["/git-upload-pack", "dryRun=All", "/selfsubject", "/access_tokens"];
        !matches!(self.method.as_str(), "GET" | "HEAD") && !harmless.iter().any(|mark| self.target.contains(mark))
    }
}

/// A request with its whole body.
pub struct Request {
    pub call: Call,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Request {
    /// A header's value, or the empty string.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// Sends the request on to `url`, as a proxy does.
    pub(crate) fn forward(&self, client: &reqwest::Client, url: &str) -> Reply {
        let method = self.call.method.parse().expect("the method was parsed before");
        let onward = client.request(method, url).headers(self.headers.clone()).body(self.body.clone());
        match RUNTIME.block_on(onward.send()) {
            Ok(response) => Reply(response.into()),
            Err(error) => Reply::new(502, error.to_string()),
        }
    }

    /// The body as JSON, or null.
    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub(crate) fn query(&self) -> BTreeMap<String, String> {
        let query = self.call.target.split_once('?').unwrap_or_default().1;
        form_urlencoded::parse(query.as_bytes()).into_owned().collect()
    }

    /// The parameters from the query and from a JSON or form body.
    pub(crate) fn parameters(&self) -> Parameters {
        let text = |(name, value): (String, String)| (name, Value::String(value));
        let mut values: Map<_, _> = self.query().into_iter().map(text).collect();
        match serde_json::from_slice::<Map<_, _>>(&self.body) {
            Ok(object) => values.extend(object),
            Err(_) => values.extend(form_urlencoded::parse(&self.body).into_owned().map(text)),
        }
        Parameters(values)
    }
}

/// Request parameters, read the same way whichever encoding carried them.
pub(crate) struct Parameters(Map<String, Value>);

impl Parameters {
    pub fn text(&self, name: &str) -> Option<String> {
        match self.0.get(name)? {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        }
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        self.text(name).map(|value| value == "true")
    }
}

/// An answer to a request.
pub struct Reply(pub(crate) Response<Body>);

impl Reply {
    /// A reply with a plain body.
    pub fn new(status: u16, body: impl Into<Body>) -> Self {
        let mut response = Response::new(body.into());
        *response.status_mut() = StatusCode::from_u16(status).expect("a valid status");
        Self(response)
    }

    /// A reply with a JSON body.
    pub fn json(status: u16, body: Value) -> Self {
        Self::new(status, body.to_string()).header("content-type", "application/json")
    }

    /// Sets a header; `name` is in lower case.
    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        let value = HeaderValue::try_from(value.to_string()).expect("a valid header value");
        self.0.headers_mut().insert(HeaderName::from_static(name), value);
        self
    }

    /// The HTTP status.
    pub fn status(&self) -> u16 {
        self.0.status().as_u16()
    }
}

type Hook = dyn Fn(&Request, &dyn Fn() -> Reply) -> Option<Reply> + Send + Sync;

/// A server's request log, shared with other protocols of the same host.
pub(crate) type Log = Arc<Mutex<Vec<Call>>>;

struct Shared {
    handler: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    hook: Mutex<Option<Arc<Hook>>>,
    log: Log,
}

/// An HTTP or HTTPS server on loopback.
pub struct Server {
    listener: Listener,
    shared: Arc<Shared>,
}

impl Server {
    pub(crate) fn start(tls: Option<TlsAcceptor>, handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let shared = Arc::new(Shared { handler: Box::new(handler), hook: Mutex::default(), log: Log::default() });
        let for_connections = Arc::clone(&shared);
        let listener = Listener::start(move |stream| {
            let (shared, tls) = (Arc::clone(&for_connections), tls.clone());
            async move {
                let service = service_fn(|request| answer(Arc::clone(&shared), request));
                let http = http1::Builder::new();
                match tls {
                    Some(tls) => {
                        http.serve_connection(TokioIo::new(tls.accept(stream).await.ok()?), service).await.ok()
                    }
                    None => http.serve_connection(TokioIo::new(stream), service).await.ok(),
                }
            }
        });
        Self { listener, shared }
    }

    /// The loopback port.
    pub fn port(&self) -> u16 {
        self.listener.port
    }

    pub(crate) fn log(&self) -> Log {
        Arc::clone(&self.shared.log)
    }

    /// Passes every request to `hook` with a function that really answers it; `None` drops the connection.
    pub fn intercept(&self, hook: impl Fn(&Request, &dyn Fn() -> Reply) -> Option<Reply> + Send + Sync + 'static) {
        *locked(&self.shared.hook) = Some(Arc::new(hook));
    }

    /// Removes the hook.
    pub fn stop_intercepting(&self) {
        *locked(&self.shared.hook) = None;
    }

    /// Every request so far.
    pub fn calls(&self) -> Vec<Call> {
        locked(&self.shared.log).clone()
    }

    /// Every request so far that asked for a change.
    pub fn writes(&self) -> Vec<Call> {
        self.calls().into_iter().filter(Call::is_write).collect()
    }
}

async fn answer(
    shared: Arc<Shared>,
    request: http::Request<Incoming>,
) -> Result<Response<Body>, Box<dyn Error + Send + Sync>> {
    let (head, body) = request.into_parts();
    let call = Call { method: head.method.to_string(), target: head.uri.to_string() };
    let request = Request { call, headers: head.headers, body: body.collect().await?.to_bytes() };
    let reply = tokio::task::spawn_blocking(move || {
        locked(&shared.log).push(request.call.clone());
        let hook = locked(&shared.hook).clone();
        let respond = || (shared.handler)(&request);
        hook.map_or_else(|| Some(respond()), |hook| hook(&request, &respond))
    });
    Ok(reply.await?.ok_or("the reply is dropped")?.0)
}
