//! Requests to the API server, with retries and errors that name the context.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use http::{Method, StatusCode, header};
use http_body_util::BodyExt;
use serde_json::Value;

use super::compare::EarlyComparisons;
use super::connect::login_failure;
use super::resources::Resources;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::net::{Deadline, backoff};
use crate::object::Object;
use crate::text::text;

const JSON: &str = "application/json";
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_OF_ITEMS: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const ATTEMPTS_WHEN_BUSY: usize = 12;
/// For a server that has never answered, where a wrong address is likelier than a restart.
const ATTEMPTS_WHEN_UNREACHABLE: usize = 4;

pub struct Cluster {
    pub(super) client: kube::Client,
    pub(super) resources: Resources,
    pub(super) early: Mutex<EarlyComparisons>,
    /// The latest failure that a wait saw. A controller clears its own while it tries again.
    last_fault: Mutex<Option<Error>>,
    /// Why the latest request failed, if the server did not answer it.
    connection_failure: Mutex<Option<Error>>,
    has_answered: AtomicBool,
    pub context: String,
    pub server: String,
}

impl fmt::Display for Cluster {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "kube context `{}` at {}", self.context, self.server)
    }
}

/// A request, all of which are safe to send twice.
pub(super) struct Call<'a> {
    pub method: Method,
    pub path: &'a str,
    pub accept: &'a str,
    pub content_type: &'a str,
    pub body: Option<&'a Value>,
}

impl<'a> Call<'a> {
    pub fn new(method: Method, path: &'a str, body: Option<&'a Value>) -> Self {
        Self { method, path, accept: JSON, content_type: JSON, body }
    }

    pub fn patch(path: &'a str, content_type: &'a str, body: &'a Value) -> Self {
        Self { content_type, ..Self::new(Method::PATCH, path, Some(body)) }
    }

    fn request(&self) -> Result<http::Request<Bytes>> {
        http::Request::builder()
            .method(self.method.clone())
            .uri(self.path)
            .header(header::ACCEPT, self.accept)
            .header(header::CONTENT_TYPE, self.content_type)
            .header(header::USER_AGENT, concat!("bowline/", env!("CARGO_PKG_VERSION")))
            .body(self.body.map(|body| Bytes::from(body.to_string())).unwrap_or_default())
            .context("cannot address the object")
    }

    /// Leaves the object's body out of the answer, which matters for CRDs.
    pub fn metadata_only(self) -> Self {
        Self { accept: METADATA_ONLY, ..self }
    }

    /// The same for each item of a list.
    pub fn metadata_of_items(self) -> Self {
        Self { accept: METADATA_OF_ITEMS, ..self }
    }
}

pub(super) struct Answer {
    pub status: StatusCode,
    /// A body that is not JSON, such as a log, is a string here.
    pub body: Value,
}

impl Answer {
    pub fn message(&self) -> String {
        self.body["message"].as_str().map_or_else(|| self.status.to_string(), str::to_owned)
    }

    fn is_transient(&self) -> bool {
        match self.status.as_u16() {
            429 | 502..=504 => true,
            // The server also answers 500 to a manifest that does not fit its schema.
            500 => !self.message().contains("typed patch object"),
            _ => false,
        }
    }
}

impl Cluster {
    pub fn new(client: kube::Client, context: String, server: String) -> Self {
        Self {
            client,
            resources: Resources::default(),
            early: Mutex::default(),
            last_fault: Mutex::default(),
            connection_failure: Mutex::default(),
            has_answered: AtomicBool::new(false),
            context,
            server,
        }
    }

    pub(super) fn remember_fault(&self, fault: Option<Error>) {
        *self.last_fault.lock().unwrap_or_else(PoisonError::into_inner) = fault;
    }

    pub(super) fn last_fault(&self) -> Option<Error> {
        self.last_fault.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Runs work on the cluster until the deadline. If the server was unreachable then, the error says why.
    pub async fn limit<T>(
        &self,
        deadline: &Deadline,
        what: String,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        deadline.limit(what, work).await.map_err(|error| self.with_connection_failure(error))
    }

    pub fn with_connection_failure(&self, error: Error) -> Error {
        match self.connection_failure.lock().unwrap_or_else(PoisonError::into_inner).as_ref() {
            Some(cause) if error.kind == ErrorKind::Timeout => {
                error.details([format!("the last request failed: {}", cause.message)])
            }
            _ => error,
        }
    }

    /// Boxed, because dozens of these are in flight inside one future, which has to fit the stack.
    pub(super) fn call(&self, call: Call<'_>) -> impl Future<Output = Result<Answer>> {
        Box::pin(self.call_with_retries(call))
    }

    async fn call_with_retries(&self, call: Call<'_>) -> Result<Answer> {
        let request = call.request()?;
        for (attempt, pause) in (1..).zip(backoff()) {
            match self.send_once(request.clone()).await {
                Ok(answer) if !answer.is_transient() || attempt >= ATTEMPTS_WHEN_BUSY => return Ok(answer),
                Ok(answer) => {
                    let asked = answer.body["details"]["retryAfterSeconds"].as_u64().unwrap_or(0);
                    tokio::time::sleep(pause.max(std::time::Duration::from_secs(asked))).await;
                }
                Err(error) => {
                    let is_absent = attempt >= ATTEMPTS_WHEN_UNREACHABLE && !self.has_answered.load(Ordering::Relaxed);
                    if is_absent || matches!(error, kube::Error::Auth(_)) {
                        return Err(login_failure(&error).within(format_args!("cannot reach {self}")));
                    }
                    *self.connection_failure.lock().unwrap_or_else(PoisonError::into_inner) =
                        Some(login_failure(&error));
                    tokio::time::sleep(pause).await;
                }
            }
        }
        unreachable!("the backoff is endless")
    }

    /// For what is only nice to know, and so not worth a second attempt.
    pub(super) async fn call_once(&self, call: Call<'_>) -> Option<Answer> {
        self.send_once(call.request().ok()?).await.ok()
    }

    async fn send_once(&self, request: http::Request<Bytes>) -> kube::Result<Answer> {
        let (head, body) = self.client.send(request.map(Into::into)).await?.into_parts();
        let bytes = body.collect().await?.to_bytes();
        self.has_answered.store(true, Ordering::Relaxed);
        self.connection_failure.lock().unwrap_or_else(PoisonError::into_inner).take();
        let body = serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
        Ok(Answer { status: head.status, body })
    }

    pub(super) fn refusal(&self, answer: &Answer) -> Error {
        let error = Error::new(format!("kube context `{}`: {}", self.context, answer.message()));
        match answer.status {
            StatusCode::UNAUTHORIZED => error
                .with_kind(ErrorKind::Auth)
                .hint(text!("the cluster rejects your credentials; log in again or check {Context}"; Context)),
            StatusCode::FORBIDDEN => error
                .with_kind(ErrorKind::Auth)
                .hint(text!("use a {Context} with cluster-admin rights, or have that right granted"; Context)),
            StatusCode::CONFLICT => error.with_kind(ErrorKind::Conflict),
            status if status.is_client_error() => error.with_kind(ErrorKind::Refused),
            _ => error.with_kind(ErrorKind::Unreachable),
        }
    }

    /// The answer's object, or nothing if the server has none there.
    pub(super) async fn find(&self, call: Call<'_>) -> Result<Option<Object>> {
        match self.call(call).await? {
            answer if answer.status.is_success() => Ok(Some(Object::new(answer.body))),
            answer if answer.status == StatusCode::NOT_FOUND => Ok(None),
            answer => Err(self.refusal(&answer)),
        }
    }

    pub(super) async fn get_path(&self, path: &str) -> Result<Option<Object>> {
        self.find(Call::new(Method::GET, path, None)).await
    }

    /// The live object that a manifest names; of a CRD, only the metadata.
    pub async fn get(&self, named: &Object) -> Result<Option<Object>> {
        let Some(path) = self.path_of(named).await? else { return Ok(None) };
        let call = Call::new(Method::GET, &path, None);
        let found = self.find(if named.is_crd() { call.metadata_only() } else { call }).await?;
        Ok(found.map(|live| live.with_type(named.api_version(), named.kind())))
    }

    /// Lists one kind, in every namespace if `namespace` is empty.
    pub async fn list(&self, api_version: &str, kind: &str, namespace: &str, labels: &str) -> Result<Vec<Object>> {
        let Some(resource) = self.resource(api_version, kind).await? else { return Ok(Vec::new()) };
        let query = url::form_urlencoded::Serializer::new(String::new()).append_pair("labelSelector", labels).finish();
        let Some(mut list) = self.get_path(&format!("{}?{query}", resource.collection(namespace))).await? else {
            return Ok(Vec::new());
        };
        let items = list.json.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
        Ok(items.into_iter().map(|item| Object::new(item).with_type(api_version, kind)).collect())
    }
}
