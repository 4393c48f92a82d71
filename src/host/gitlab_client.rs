//! The gitlab crate's endpoints on the shared HTTP client, and the few that the crate lacks.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use gitlab::api::common::NameOrId;
use gitlab::api::{ApiError, AsyncClient, AsyncQuery, BodyError, Endpoint, FormParams, RestClient};
use http::Method;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::api::{Answer, Api, parse, unexpected_answer};
use super::paging::Page;
use crate::error::{Context, Error};
use crate::net::{Deadline, Failure};

#[derive(Clone)]
pub struct Client {
    pub api: Api,
    was_redirected: Arc<AtomicBool>,
}

impl Client {
    pub fn new(api: Api) -> Self {
        Self { api, was_redirected: Arc::default() }
    }

    pub fn until(&self, deadline: Deadline) -> Self {
        Self { api: self.api.until(deadline), ..self.clone() }
    }

    /// Whether any answer so far came from another address than the one asked for.
    pub fn was_redirected(&self) -> bool {
        self.was_redirected.load(Ordering::Relaxed)
    }

    pub async fn call<T: DeserializeOwned>(&self, endpoint: impl Endpoint + Send + Sync) -> Result<T, Failure> {
        parse(&gitlab::api::raw(endpoint).query_async(self).await.map_err(failure)?)
    }

    /// One page of a list. The crate's own paging would hide where one page ends.
    pub async fn page(&self, endpoint: &(impl Endpoint + Sync), number: usize, size: usize) -> Result<Page, Failure> {
        let mut url = self.rest_endpoint(&endpoint.endpoint()).map_err(failure)?;
        endpoint.parameters().add_to_url(&mut url);
        url.query_pairs_mut().append_pair("per_page", &size.to_string()).append_pair("page", &number.to_string());
        let answer = self.send(http::Request::get(url.as_str()), Vec::new()).await?;
        let items: Vec<Value> = parse(&answer.body)?;
        let is_last = answer.header("x-next-page").map_or(items.len() < size, str::is_empty);
        Ok(Page::new(items, is_last))
    }

    async fn send(&self, request: http::request::Builder, body: Vec<u8>) -> Result<Answer, Failure> {
        let request = request.body(body.into()).context("cannot make the request")?;
        let asked = request.uri().path().to_owned();
        let answer = self.api.send(request).await?;
        self.was_redirected.fetch_or(answer.url.path() != asked, Ordering::Relaxed);
        Ok(answer)
    }
}

fn failure(cause: ApiError<Failure>) -> Failure {
    match cause {
        ApiError::Client { source } => source,
        ApiError::Json { source } | ApiError::DataType { source, .. } => unexpected_answer(&source),
        other => Error::from_cause(&other).into(),
    }
}

impl RestClient for Client {
    type Error = Failure;

    fn rest_endpoint(&self, endpoint: &str) -> Result<Url, ApiError<Failure>> {
        Ok(Url::parse(&format!("{}/{endpoint}", self.api.root))?)
    }
}

#[async_trait]
impl AsyncClient for Client {
    async fn rest_async(
        &self,
        request: http::request::Builder,
        body: Vec<u8>,
    ) -> Result<http::Response<Bytes>, ApiError<Failure>> {
        self.send(request, body).await.map(|answer| http::Response::new(answer.body)).map_err(ApiError::client)
    }
}

pub struct DeployTokens<'a> {
    pub project: NameOrId<'a>,
    pub action: TokenAction<'a>,
}

pub enum TokenAction<'a> {
    List,
    Create { name: &'a str },
    Delete { id: u64 },
}

impl Endpoint for DeployTokens<'_> {
    fn method(&self) -> Method {
        match self.action {
            TokenAction::List => Method::GET,
            TokenAction::Create { .. } => Method::POST,
            TokenAction::Delete { .. } => Method::DELETE,
        }
    }

    fn endpoint(&self) -> Cow<'static, str> {
        match self.action {
            TokenAction::Delete { id } => format!("projects/{}/deploy_tokens/{id}", self.project).into(),
            _ => format!("projects/{}/deploy_tokens", self.project).into(),
        }
    }

    fn body(&self) -> Result<Option<(&'static str, Vec<u8>)>, BodyError> {
        let TokenAction::Create { name } = self.action else { return Ok(None) };
        let mut form = FormParams::default();
        form.push("name", name).push("scopes[]", "read_repository");
        form.into_body()
    }
}

/// The deliveries of a hook, the latest first.
pub struct HookEvents<'a> {
    pub project: NameOrId<'a>,
    pub hook: u64,
}

impl Endpoint for HookEvents<'_> {
    fn method(&self) -> Method {
        Method::GET
    }

    fn endpoint(&self) -> Cow<'static, str> {
        format!("projects/{}/hooks/{}/events", self.project, self.hook).into()
    }
}
