//! The one HTTP client: trust, proxies, redirects and connection reuse.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures::future::select_all;
use http::header::{AUTHORIZATION, HeaderValue, LOCATION};
use reqwest::{Client, redirect};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::{Deadline, Failure, Kind, Proxies, Reply, Retry, Trust};
use crate::error::{Context, Error, Result};
use crate::text::text;
use crate::values::without_secrets;

const MOST_REDIRECTS: usize = 10;
/// How long a read may go unanswered before it is also asked a second time. It is shorter if little time is left.
const PATIENCE: Duration = Duration::from_secs(10);
const SHORTEST_PATIENCE: Duration = Duration::from_secs(1);
/// The answer to a read may pause for this many times the patience. Git reports every 5 s while it packs.
const PAUSE_FACTOR: u32 = 3;

/// Marks a request as a read although its method is not GET. Put it in the request's extensions.
#[derive(Clone)]
pub struct OnlyReads;

pub type Request = http::Request<Bytes>;

/// Clones share their connections.
#[derive(Debug, Clone)]
pub struct Http {
    tls: Arc<rustls::ClientConfig>,
    /// Made on first use, since a cached `render` needs none.
    client: Arc<OnceLock<Result<Client>>>,
    direct_client: Arc<OnceLock<Result<Client>>>,
    proxies: Proxies,
    deadline: Deadline,
}

#[derive(Debug)]
pub struct Download {
    pub final_url: String,
    pub body: Vec<u8>,
}

impl Http {
    /// Trusts the system's roots and those in `extra_ca_pem`.
    pub fn new(extra_ca_pem: Option<&[u8]>, proxies: Proxies, deadline: Deadline) -> Result<Self> {
        let trust = extra_ca_pem.map_or(Ok(Vec::new()), read_roots).and_then(Trust::only);
        let trust = trust.hint(text!("{CaFile} takes PEM text that starts `-----BEGIN CERTIFICATE-----`"; CaFile))?;
        Ok(Self {
            tls: trust.and_the_system().into_client_config()?.into(),
            client: Arc::default(),
            direct_client: Arc::default(),
            proxies,
            deadline,
        })
    }

    /// The same client and connections under another deadline.
    pub fn until(&self, deadline: Deadline) -> Self {
        Self { deadline, ..self.clone() }
    }

    pub fn deadline(&self) -> &Deadline {
        &self.deadline
    }

    /// Fetches a public file, or `None` if there is none.
    pub async fn download(&self, url: &str, limit_bytes: usize) -> Result<Option<Download>> {
        // A mirror's address may hold a login or a signature.
        let shown = without_secrets(url);
        let request = http::Request::get(url).body(Bytes::new()).context(format_args!("cannot ask for {shown}"))?;
        let attempt = || async {
            let reply = self.send(&request).await?.successful()?;
            Ok(Download { final_url: reply.url.to_string(), body: reply.bytes(limit_bytes).await? })
        };
        match Retry::new(&self.deadline, format!("downloading {shown}")).run(attempt).await {
            Err(failure) if failure.kind == Kind::Missing => Ok(None),
            outcome => Ok(Some(outcome?)),
        }
    }

    /// Makes one attempt at a request.
    ///
    /// A read that gets no answer for a while is sent again, up to twice, and the first answer counts. The earlier
    /// requests stay open, so that a server which is only slow is not cut off.
    pub async fn send(&self, request: &Request) -> Result<Reply, Failure> {
        if !request.method().is_safe() && request.extensions().get::<OnlyReads>().is_none() {
            return self.send_once(request, None).await;
        }
        let patience = (self.deadline.left() / 4).clamp(SHORTEST_PATIENCE, PATIENCE);
        let attempts = [0, 1, 3].map(|waits| {
            Box::pin(async move {
                if waits > 0 {
                    tokio::time::sleep(patience * waits).await;
                }
                self.send_once(request, Some(patience * PAUSE_FACTOR)).await
            })
        });
        select_all(attempts).await.0
    }

    /// Redirects keep their method, so that a write never turns into a read that succeeds.
    async fn send_once(&self, request: &Request, longest_pause: Option<Duration>) -> Result<Reply, Failure> {
        let mut url = Url::parse(&request.uri().to_string()).context("cannot read the address")?;
        let credential = request.headers().get(AUTHORIZATION);
        for _ in 0..MOST_REDIRECTS {
            let outgoing = self
                .client_for(&url)?
                .request(request.method().clone(), url.clone())
                .headers(request.headers().clone());
            let began = tokio::time::Instant::now();
            let response = outgoing.body(request.body().clone()).send().await.map_err(transport_failure);
            // An address may hold a login, and a query may hold a signature.
            tracing::debug!(
                method = %request.method(),
                url = %format_args!("{}{}", url.origin().ascii_serialization(), url.path()),
                status = response.as_ref().ok().map(|response| response.status().as_u16()),
                failure = response.as_ref().err().map(|failure| failure.error.message.as_str()),
                took = ?began.elapsed(),
                "HTTP request"
            );
            let response = response?;
            let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
            let Some(next) = location.and_then(|location| url.join(location.to_str().ok()?).ok()) else {
                return Ok(Reply::read(response, &credential.map(secrets_in).unwrap_or_default(), longest_pause).await);
            };
            check_redirect(&url, &next, credential.is_some())?;
            url = next;
        }
        Err(Error::new("the server redirects in a circle").hint("check the address").into())
    }

    fn client_for(&self, url: &Url) -> Result<Client> {
        let is_direct = self.proxies.exempts(url);
        if is_direct { &self.direct_client } else { &self.client }.get_or_init(|| self.build_client(is_direct)).clone()
    }

    fn build_client(&self, is_direct: bool) -> Result<Client> {
        // AWS-LC takes some 40 ms to seed its random numbers, which can pass while the first connection opens.
        std::thread::spawn(|| aws_lc_rs::rand::fill(&mut [0]));
        let builder = if is_direct { Client::builder().no_proxy() } else { Client::builder() };
        let builder =
            builder.user_agent(concat!("bowline/", env!("CARGO_PKG_VERSION"))).redirect(redirect::Policy::none());
        // Requests share an HTTP/2 connection, so one that has died silently would stall a second attempt too.
        let builder = builder.http2_keep_alive_interval(PATIENCE).http2_keep_alive_timeout(PATIENCE * 2);
        builder.tls_backend_preconfigured(rustls::ClientConfig::clone(&self.tls)).build().context("cannot set up HTTP")
    }
}

/// An `Authorization` header: Basic with a user name, else Bearer.
pub fn authorization(username: Option<&str>, secret: &SecretString) -> Result<HeaderValue> {
    let secret = secret.expose_secret();
    let text = match username {
        Some(username) => format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{secret}"))),
        None => format!("Bearer {secret}"),
    };
    let mut value = HeaderValue::try_from(text).map_err(|_| {
        Error::new("the token holds a line break or a control character").hint("copy the token again, as one line")
    })?;
    value.set_sensitive(true);
    Ok(value)
}

/// The forms in which a server might echo a credential.
fn secrets_in(header: &HeaderValue) -> Vec<String> {
    let text = String::from_utf8_lossy(header.as_bytes());
    let (scheme, value) = text.split_once(' ').unwrap_or_default();
    let login = BASE64_STANDARD.decode(value).ok().filter(|_| scheme == "Basic");
    let password = login.and_then(|login| Some(String::from_utf8_lossy(&login).split_once(':')?.1.to_owned()));
    password.into_iter().chain([value.to_owned()]).filter(|secret| !secret.is_empty()).collect()
}

fn read_roots(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    let roots = CertificateDer::pem_slice_iter(pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem));
    let roots = roots.collect::<Result<Vec<_>, _>>().context("cannot read the CA file")?;
    if roots.is_empty() { Err(Error::new("the CA file holds no certificate")) } else { Ok(roots) }
}

fn check_redirect(from: &Url, to: &Url, has_credential: bool) -> Result<()> {
    let target = to.origin().ascii_serialization();
    let is_upgrade = from.host() == to.host() && to.scheme() == "https" && from.port().or(to.port()).is_none();
    if from.scheme() == "https" && to.scheme() != "https" {
        Err(Error::new(format!("the server redirects from HTTPS to {target}, which is not encrypted"))
            .hint("have the server's public address corrected, or give an address that does not redirect"))
    } else if has_credential && from.origin() != to.origin() && !is_upgrade {
        Err(Error::new(format!("the server redirects to {target}, and a token goes only to the host that you named"))
            .hint(text!("if that is the right host, name it with {Hostname} or {Url}"; Hostname, Url)))
    } else {
        Ok(())
    }
}

pub(super) fn transport_failure(cause: reqwest::Error) -> Failure {
    let innermost = std::iter::successors(Some(&cause as &dyn std::error::Error), |error| error.source()).last();
    let reason = innermost.map(ToString::to_string).unwrap_or_default();
    let error = |summary: &str| Error::new(format!("{summary} ({reason})"));
    if reason.contains("invalid peer certificate") {
        let hint = text!("give the certificate of the CA that signed it with {CaFile}, and use a host name that it covers"; CaFile);
        error("the server's certificate is not trusted").hint(hint).into()
    } else if cause.is_connect() && reason.contains("corrupt message") {
        error("the server does not speak TLS")
            .hint("check the port; for plain HTTP start the address with `http://`")
            .into()
    } else if cause.is_connect() {
        Failure::new(Kind::Unreachable, error("cannot connect").hint("check the address, `HTTPS_PROXY` and `NO_PROXY`"))
    } else if cause.is_builder() {
        error("cannot make the request").into()
    } else {
        Failure::new(Kind::Transient, error("the connection broke"))
    }
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn a_redirect_neither_drops_encryption_nor_takes_a_token_elsewhere() {
        for (from, to, plain, with_token) in [
            ("https://a.test/x", "https://a.test/y", true, true),
            ("http://a.test/x", "https://a.test/x", true, true),
            ("https://a.test/x", "https://b.test/x", true, false),
            ("https://a.test/x", "https://a.test:8443/x", true, false),
            ("https://a.test/x", "http://a.test/x", false, false),
        ] {
            let allows = |token| check_redirect(&from.parse().unwrap(), &to.parse().unwrap(), token).is_ok();
            assert_eq!((allows(false), allows(true)), (plain, with_token), "{from} to {to}");
        }
    }

    #[test]
    fn a_ca_file_without_a_sound_certificate_is_refused() {
        for pem in ["", "hello", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"] {
            let error =
                Http::new(Some(pem.as_bytes()), Proxies::default(), Deadline::after(Duration::ZERO)).unwrap_err();
            assert!(error.hints[0].contains("--ca-file"), "{pem}");
        }
    }

    #[test]
    fn a_password_is_recognised_encoded_and_plain() {
        let header = authorization(Some("git"), &"a:secret".into()).unwrap();
        assert_eq!(secrets_in(&header), ["a:secret", "Z2l0OmE6c2VjcmV0"]);
        assert!(!authorization(None, &"top\nsecret".into()).unwrap_err().to_string().contains("secret"));
    }
}
