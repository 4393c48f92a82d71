//! The connection to an API server: its proxy, its TLS and the client certificate.
//!
//! kube's own client speaks HTTP/1.1, which costs a handshake for each request in flight, and refuses some
//! certificates that kubectl accepts.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use http::header::AUTHORIZATION;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::{TokioExecutor, TokioIo};
use kube::client::{AuthError, Body, ConfigExt};
use kube::config::AuthInfo;
use kube::{Client, Config};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use secrecy::ExposeSecret;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};
use url::Url;

use super::connect::{Credential, Credentials};
use crate::error::{Context, Error, Result};
use crate::net::{Trust, authorization};

const SOCKS_PORT: u16 = 1080;

/// The way to an API server.
pub struct Route {
    pub server: Url,
    pub proxy: Option<Url>,
    /// Of this, only the TLS settings, the client certificate and the impersonation are used.
    pub config: Config,
}

type Connector = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<tokio::net::TcpStream>>, BoxError>;

/// `credential` is the present one of `credentials`, for the certificate that it may hold.
pub fn client(route: &Route, credentials: Arc<Credentials>, credential: &Credential) -> Result<Client> {
    let config = &route.config;
    let mut tls = trusting(config)?;
    if let Some(identity) = credential.certificate.clone().or(client_certificate(&config.auth_info)?) {
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
    }
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        let name = name.try_into().context("invalid TLS server name")?;
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let pool = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .build(https.enable_all_versions().wrap_connector(connector(route)?));
    let send = move |mut request: http::Request<Body>| {
        let (pool, credentials) = (pool.clone(), credentials.clone());
        async move {
            let refused = |error: Error| kube::Error::Auth(AuthError::AuthExec(error.message));
            if let Some(header) = credentials.current().await.map_err(refused)?.header.clone() {
                request.headers_mut().insert(AUTHORIZATION, header);
            }
            let (method, target) = (request.method().clone(), request.uri().clone());
            let response = pool.request(request).await;
            tracing::debug!(%method, %target, status = ?response.as_ref().ok().map(http::Response::status), "Kubernetes request");
            Ok::<_, BoxError>(response?)
        }
    };
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(config.extra_headers_layer().context("cannot impersonate that user")?)
        .service_fn(send);
    Ok(Client::new(service, "default"))
}

fn trusting(config: &Config) -> Result<rustls::ClientConfig> {
    // kube has the verifier that accepts anything, and the one that watches a pod's CA file for changes.
    if config.accept_invalid_certs || config.root_cert_file.is_some() {
        let mut anonymous = config.clone();
        anonymous.auth_info = AuthInfo::default();
        return anonymous.rustls_client_config().context("cannot set up TLS");
    }
    let named = named_roots(config)?;
    without_protocols(if config.root_cert.is_some() { named } else { named.and_the_system() })
}

fn named_roots(config: &Config) -> Result<Trust> {
    Trust::only(config.root_cert.iter().flatten().cloned().map(Into::into).collect())
}

/// hyper-rustls names the protocols itself.
fn without_protocols(trust: Trust) -> Result<rustls::ClientConfig> {
    let mut tls = trust.into_client_config()?;
    tls.alpn_protocols.clear();
    Ok(tls)
}

fn connector(route: &Route) -> Result<Connector> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(Duration::from_secs(15)));
    let Some(proxy) = &route.proxy else {
        return Ok(Connector::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)));
    };
    let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (user, password) = (decoded(proxy.username()), decoded(proxy.password().unwrap_or_default()));
    let (host, port) = (proxy.host_str().unwrap_or_default(), proxy.port_or_known_default().unwrap_or(SOCKS_PORT));
    let address: Uri =
        format!("{}://{host}:{port}", proxy.scheme()).parse().context("cannot read the proxy's address")?;
    if proxy.scheme().starts_with("socks") {
        let socks = SocksV5::new(address, tcp);
        let socks = if user.is_empty() { socks } else { socks.with_auth(user, password) };
        return Ok(Connector::new(socks.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)));
    }
    let tls = without_protocols(named_roots(&route.config)?.and_the_system())?;
    let to_proxy = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().wrap_connector(tcp);
    let tunnel = Tunnel::new(address, to_proxy);
    let tunnel = if user.is_empty() { tunnel } else { tunnel.with_auth(authorization(Some(&user), &password.into())?) };
    Ok(Connector::new(tunnel.map_err(BoxError::from)))
}

fn client_certificate(user: &AuthInfo) -> Result<Option<Arc<CertifiedKey>>> {
    let load = |data: Option<&str>, file: &Option<String>| match (
        data.filter(|data| !data.is_empty()),
        file.as_ref().filter(|file| !file.is_empty()),
    ) {
        (Some(data), _) => BASE64_STANDARD
            .decode(data.split_whitespace().collect::<String>())
            .map(Some)
            .context("cannot decode the client certificate or its key"),
        (None, Some(file)) => fs_err::read(file).map(Some).context("cannot read the client certificate or its key"),
        (None, None) => Ok(None),
    };
    let certificate = load(user.client_certificate_data.as_deref(), &user.client_certificate)?;
    let key = load(user.client_key_data.as_ref().map(ExposeSecret::expose_secret), &user.client_key)?;
    match (certificate, key) {
        (Some(certificate), Some(key)) => identity(&certificate, &key).map(Some),
        (Some(_), None) => Err(Error::new("the client certificate comes without its key")),
        (None, _) => Ok(None),
    }
}

/// Only the server has to understand a client's certificate. rustls would parse it too, and refuse one of X.509
/// version 1, as MicroK8s issues them.
pub fn identity(certificate_pem: &[u8], key_pem: &[u8]) -> Result<Arc<CertifiedKey>> {
    let chain = CertificateDer::pem_slice_iter(certificate_pem).collect::<Result<Vec<_>, _>>().unwrap_or_default();
    if chain.is_empty() {
        return Err(Error::new("the client certificate is not PEM"));
    }
    let key = PrivateKeyDer::from_pem_slice(key_pem)
        .map_err(|_| Error::new("the client key is not an unencrypted PEM key"))?;
    let key = rustls::crypto::aws_lc_rs::sign::any_supported_type(&key).context("cannot use the client key")?;
    Ok(Arc::new(CertifiedKey::new(chain, key)))
}
