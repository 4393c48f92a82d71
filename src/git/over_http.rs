//! Git's smart HTTP protocol, on the shared client.

use std::sync::OnceLock;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, stream};
use http::header::{ACCEPT, AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE, USER_AGENT};

use super::transport::{Auth, Chunks, LONGEST_ADVERTISEMENT, Service, Transport};
use crate::error::{Context, Error};
use crate::net::{Failure, Http, Kind, OnlyReads, Reply, authorization};
use crate::values::RepositoryUrl;

/// Some servers, Azure DevOps among them, treat a client as Git only if its name starts with `git/`.
const GIT_AGENT: &str = concat!("git/2.0 (bowline ", env!("CARGO_PKG_VERSION"), ")");

pub struct OverHttp {
    http: Http,
    url: String,
    /// Where the first listing ended up. Servers redirect only that request and expect the rest to follow.
    moved_to: OnceLock<String>,
    auth: Auth,
}

impl OverHttp {
    pub fn new(http: &Http, url: &RepositoryUrl, auth: Auth) -> Self {
        Self { http: http.clone(), url: url.to_string(), moved_to: OnceLock::new(), auth }
    }

    fn base(&self) -> &str {
        self.moved_to.get().unwrap_or(&self.url)
    }

    async fn send(&self, request: http::request::Builder, body: Bytes) -> Result<Reply, Failure> {
        let request = match &self.auth {
            Auth::Basic { username, password } => {
                request.header(AUTHORIZATION, authorization(Some(username), password)?)
            }
            Auth::Bearer(token) => request.header(AUTHORIZATION, authorization(None, token)?),
            Auth::Anonymous | Auth::Key(_) | Auth::Identities(_) => request,
        };
        let request = request.header(USER_AGENT, GIT_AGENT).body(body).context("cannot make the request")?;
        self.http.send(&request).await?.successful().map_err(|failure| match (failure.kind, &self.auth) {
            (Kind::Denied, Auth::Basic { .. } | Auth::Bearer(_)) => failure.map(|error| {
                error.hint("check that the token or password is current, and has the scope and role to read and write this repository")
            }),
            (Kind::Denied, _) => failure.map(|error| error.hint("the server wants a login; set `GIT_PASSWORD`")),
            _ => failure,
        })
    }
}

#[async_trait]
impl Transport for OverHttp {
    async fn advertisement(&self, service: Service) -> Result<Vec<u8>, Failure> {
        let route = format!("/info/refs?service={}", service.name());
        let request = http::Request::get(format!("{}{route}", self.base())).header(CACHE_CONTROL, "no-cache");
        let reply = self.send(request, Bytes::new()).await?;
        if !reply.header("content-type").is_some_and(|kind| kind.starts_with("application/x-git-")) {
            return Err(Error::new("the answer is not that of a Git server")
                .hint("check that the URL is the repository's clone address, and that no sign-in page is in the way")
                .into());
        }
        if let Some(base) = reply.url.as_str().strip_suffix(&route) {
            self.moved_to.get_or_init(|| base.to_owned());
        }
        reply.bytes(LONGEST_ADVERTISEMENT).await
    }

    async fn exchange(&self, service: Service, body: Bytes) -> Result<Chunks, Failure> {
        let name = service.name();
        let request = http::Request::post(format!("{}/{name}", self.base()))
            .header(CONTENT_TYPE, format!("application/x-{name}-request"))
            .header(ACCEPT, format!("application/x-{name}-result"));
        let request = if service == Service::Fetch { request.extension(OnlyReads) } else { request };
        let reply = self.send(request, body).await?;
        Ok(stream::try_unfold(reply, |mut reply| async { Ok(reply.chunk().await?.map(|chunk| (chunk, reply))) })
            .boxed())
    }
}
