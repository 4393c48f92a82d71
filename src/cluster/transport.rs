//! The connection to an API server: its proxy, its TLS and the client certificate.
//!
//! kube's own client speaks HTTP/1.1, which costs a handshake for each request in flight, and refuses some
//! certificates that kubectl accepts.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::rt::TokioExecutor;
use kube::client::ConfigExt;
use kube::config::AuthInfo;
use kube::{Client, Config};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use secrecy::ExposeSecret;

use super::connect::login_failure;
use crate::error::{Context, Error, Result};
use crate::net::{Trust, authorization};

pub fn client(config: Config) -> Result<Client> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(Duration::from_secs(15)));
    match config.proxy_url.clone() {
        None => client_over(tcp, config),
        Some(proxy) if proxy.scheme_str() == Some("http") => {
            let url = url::Url::parse(&proxy.to_string()).context("cannot read the proxy's address")?;
            let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
            let tunnel = Tunnel::new(proxy, tcp);
            match url
                .password()
                .map(|password| authorization(Some(&decoded(url.username())), &decoded(password).into()))
            {
                Some(login) => client_over(tunnel.with_auth(login?), config),
                None => client_over(tunnel, config),
            }
        }
        // Only kube has connectors for the other kinds of proxy.
        Some(_) => Client::try_from(config).map_err(|error| login_failure(&error)),
    }
}

fn client_over<C>(connector: C, mut config: Config) -> Result<Client>
where
    C: tower::Service<Uri, Future: Send, Error: Into<tower::BoxError>> + Clone + Send + Sync + 'static,
    C::Response: Connection + hyper::rt::Read + hyper::rt::Write + Send + Unpin,
{
    let explained = |error| login_failure(&error);
    let identity = take_client_certificate(&mut config.auth_info)?;
    let mut tls = config.rustls_client_config().map_err(explained)?;
    if let Some(identity) = identity {
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
    }
    // kube watches a pod's own CA file for changes, which should stay so.
    if let Some(roots) =
        config.root_cert.clone().filter(|_| !config.accept_invalid_certs && config.root_cert_file.is_none())
    {
        tls.dangerous().set_certificate_verifier(Arc::new(Trust::only(roots.into_iter().map(Into::into).collect())?));
    }
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        https = https.with_server_name_resolver(FixedServerNameResolver::new(
            name.try_into().context("invalid TLS server name")?,
        ));
    }
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer().map_err(explained)?)
        .layer(config.extra_headers_layer().map_err(explained)?)
        .map_err(tower::BoxError::from)
        .service(
            hyper_util::client::legacy::Client::builder(TokioExecutor::new())
                .build(https.enable_all_versions().wrap_connector(connector)),
        );
    Ok(Client::new(service, config.default_namespace))
}

/// Only the server has to understand a client's certificate. rustls would parse it too, and refuse one of X.509
/// version 1, as MicroK8s issues them.
fn take_client_certificate(user: &mut AuthInfo) -> Result<Option<CertifiedKey>> {
    let load = |data: Option<&str>, file: &Option<String>| match (data.filter(|data| !data.is_empty()), file) {
        (Some(data), _) => BASE64_STANDARD
            .decode(data.split_whitespace().collect::<String>())
            .map(Some)
            .context("cannot decode the client certificate or its key"),
        (None, Some(file)) => fs_err::read(file).map(Some).context("cannot read the client certificate or its key"),
        (None, None) => Ok(None),
    };
    let certificate = load(user.client_certificate_data.as_deref(), &user.client_certificate)?;
    let key = load(user.client_key_data.as_ref().map(ExposeSecret::expose_secret), &user.client_key)?;
    let Some((certificate, key)) = certificate.zip(key) else { return Ok(None) };
    (user.client_certificate, user.client_certificate_data, user.client_key, user.client_key_data) =
        (None, None, None, None);

    let chain = CertificateDer::pem_slice_iter(&certificate)
        .collect::<Result<Vec<_>, _>>()
        .ok()
        .filter(|chain| !chain.is_empty());
    let chain = chain.ok_or_else(|| Error::new("the client certificate is not PEM"))?;
    let key =
        PrivateKeyDer::from_pem_slice(&key).map_err(|_| Error::new("the client key is not an unencrypted PEM key"))?;
    let key = rustls::crypto::aws_lc_rs::sign::any_supported_type(&key).context("cannot use the client key")?;
    Ok(Some(CertifiedKey::new(chain, key)))
}
