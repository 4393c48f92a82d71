//! Reads from one registry, with the run's deadline and retries.

use std::path::PathBuf;
use std::time::Duration;

use oci_client::client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol};
use oci_client::errors::OciDistributionError;
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation, annotations, manifest};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::{failure, login};
use crate::error::{Context, Error, Result};
use crate::net::{Deadline, Failure, Kind, Retry};
use crate::settings::ArtifactUrl;
use crate::state::Published;

const CONNECT_TIME: Duration = Duration::from_secs(10);
/// A request without a large body is tried again after this long.
const ANSWER_TIME: Duration = Duration::from_secs(30);
/// With the lists among them, an image's digest is the one for all of its platforms.
const MANIFEST_TYPES: [&str; 4] = [
    manifest::OCI_IMAGE_INDEX_MEDIA_TYPE,
    manifest::IMAGE_MANIFEST_LIST_MEDIA_TYPE,
    manifest::OCI_IMAGE_MEDIA_TYPE,
    manifest::IMAGE_MANIFEST_MEDIA_TYPE,
];

/// What it takes to reach a registry.
#[derive(Clone, Default)]
pub struct RegistryAccess {
    /// PEM text with the authorities to trust beside the system's.
    pub authorities: String,
    pub is_insecure: bool,
    /// Docker's `config.json`.
    pub docker_config: Option<PathBuf>,
    /// The login to use if Docker has none for the registry.
    pub login: Option<(String, SecretString)>,
}

/// Clones share their connections and tokens.
#[derive(Clone)]
pub struct Registry {
    pub(super) client: Client,
    host: String,
    login: RegistryAuth,
}

impl Registry {
    /// Finds the login for `host`. It sends no request.
    pub async fn open(host: &str, access: RegistryAccess, deadline: &Deadline) -> Result<Self> {
        let (what, host) = (format!("looking up the login for {host}"), host.to_owned());
        // A credential helper is another program, and the system's authorities are read from disk.
        let opening = tokio::task::spawn_blocking(move || Self::open_blocking(host, access));
        deadline.limit(what, async { opening.await.context("cannot set up the registry's client")? }).await
    }

    fn open_blocking(host: String, access: RegistryAccess) -> Result<Self> {
        let stored = access.docker_config.as_deref().map(|config| login::stored(config, &host)).transpose()?;
        let given = access.login.map(|(user, password)| RegistryAuth::Basic(user, password.expose_secret().into()));
        let authorities = CertificateDer::pem_slice_iter(access.authorities.as_bytes())
            .map(|der| der.map(|der| Certificate { encoding: CertificateEncoding::Der, data: der.to_vec() }));
        let config = ClientConfig {
            protocol: if access.is_insecure { ClientProtocol::Http } else { ClientProtocol::Https },
            extra_root_certificates: authorities.collect::<Result<_, _>>().context("cannot read the CA file")?,
            // One request for a whole blob is what every registry takes.
            use_monolithic_push: true,
            connect_timeout: Some(CONNECT_TIME),
            user_agent: concat!("bowline/", env!("CARGO_PKG_VERSION")),
            ..ClientConfig::default()
        };
        // The library also makes a default client, and panics where this one fails: on a system without any authority.
        let attempt = "cannot set up the registry's client";
        reqwest::Client::builder().build().context(attempt).hint("set `SSL_CERT_FILE` to a file of certificates")?;
        let client = Client::try_from(config).context(attempt)?;
        Ok(Self { client, host, login: stored.flatten().or(given).unwrap_or(RegistryAuth::Anonymous) })
    }

    /// The registry that an image's name points to.
    pub fn host_of(image: &str) -> Result<String> {
        Ok(image_reference(image)?.registry().to_owned())
    }

    /// The digest of an image, or `None` if the registry lacks it.
    pub async fn digest(&self, image: &str, deadline: &Deadline) -> Result<Option<String>> {
        Ok(self.manifest(&image_reference(image)?, deadline).await?.map(|(_, digest)| digest))
    }

    /// What an artifact's tag holds, if anything.
    pub async fn published(&self, url: &ArtifactUrl, deadline: &Deadline) -> Result<Option<Published>> {
        let Some((manifest, digest)) = self.manifest(&reference(url), deadline).await? else { return Ok(None) };
        let annotation = |key: &str| manifest["annotations"][key].as_str();
        Ok(Some(Published {
            digest,
            revision: annotation(annotations::ORG_OPENCONTAINERS_IMAGE_REVISION).map(str::to_owned),
            created: annotation(annotations::ORG_OPENCONTAINERS_IMAGE_CREATED).and_then(|time| time.parse().ok()),
        }))
    }

    async fn manifest(&self, reference: &Reference, deadline: &Deadline) -> Result<Option<(Value, String)>> {
        let read = || async {
            self.log_in(reference, RegistryOperation::Pull).await?;
            let (body, digest) =
                promptly(self.client.pull_manifest_raw(reference, &self.login, &MANIFEST_TYPES)).await?;
            match serde_json::from_slice::<Value>(&body) {
                Ok(manifest) if manifest["schemaVersion"].is_number() => Ok((manifest, digest)),
                _ => Err(failure::not_a_registry("its answer is no manifest")),
            }
        };
        match Retry::new(deadline, format!("reading {reference}")).run(read).await {
            Err(failure) if failure.kind == Kind::Missing => Ok(None),
            outcome => outcome.map(Some).map_err(|failure| self.explained(failure)),
        }
    }

    /// Left to itself, the library would go on without a token if the login is wrong.
    pub(super) async fn log_in(&self, reference: &Reference, operation: RegistryOperation) -> Result<(), Failure> {
        match promptly(self.client.auth(reference, &self.login, operation)).await? {
            Some(token) if http::HeaderValue::from_str(&token).is_err() => {
                Err(failure::not_a_registry("its token holds a control character"))
            }
            _ => Ok(()),
        }
    }

    /// Adds the next step to a refusal, and blanks a password that the registry has echoed.
    pub(super) fn explained(&self, failure: Failure) -> Error {
        let (host, mut error) = (&self.host, failure.error);
        if let RegistryAuth::Basic(_, password) = &self.login
            && !password.is_empty()
        {
            error.details.iter_mut().for_each(|line| *line = line.replace(password, "***"));
        }
        match (failure.kind, &self.login) {
            (Kind::Denied, RegistryAuth::Basic(user, _)) => error.hint(format!(
                "check the name, and that the login `{user}` is valid and has that right; `docker login {host}` replaces it"
            )),
            (Kind::Denied, _) => error.hint(format!("check the name, and log in with `docker login {host}`")),
            (Kind::Missing, _) => error.hint("check the name; some registries want a repository made before a push"),
            _ => error,
        }
    }
}

pub(super) async fn promptly<T>(request: impl Future<Output = Result<T, OciDistributionError>>) -> Result<T, Failure> {
    match tokio::time::timeout(ANSWER_TIME, request).await {
        Ok(answer) => answer.map_err(failure::of),
        Err(_) => Err(Failure::new(Kind::Transient, Error::new("the registry does not answer"))),
    }
}

pub(super) fn reference(url: &ArtifactUrl) -> Reference {
    Reference::with_tag(url.registry.clone(), url.name.clone(), url.tag.clone())
}

fn image_reference(image: &str) -> Result<Reference> {
    image.parse().context(format_args!("`{image}` is not the name of an image"))
}
