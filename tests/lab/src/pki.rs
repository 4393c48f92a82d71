//! A private certificate authority and the one server certificate that it signs.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::{ServerConfig, crypto};

use crate::process::write_private;

/// All labs of a process share the keys, so that one lab's API server can serve the next.
static KEYS: LazyLock<Keys> = LazyLock::new(|| Keys::generate().expect("fixed certificate parameters are valid"));

struct Keys {
    ca_pem: String,
    ca_key_pem: String,
    certificate_pem: String,
    key: KeyPair,
    acceptor: TlsAcceptor,
}

/// The keys and certificates, as files in one folder.
pub struct Pki {
    pub ca_pem: String,
    pub ca_file: PathBuf,
    pub ca_key_file: PathBuf,
    pub certificate_file: PathBuf,
    pub key_file: PathBuf,
    pub public_key_file: PathBuf,
    pub acceptor: TlsAcceptor,
}

impl Pki {
    pub fn create(folder: &Path) -> Self {
        let save = |name: &str, pem: &str| {
            write_private(&folder.join(name), pem);
            folder.join(name)
        };
        Self {
            ca_pem: KEYS.ca_pem.clone(),
            ca_file: save("ca.crt", &KEYS.ca_pem),
            ca_key_file: save("servers/ca.key", &KEYS.ca_key_pem),
            certificate_file: save("servers/tls.crt", &KEYS.certificate_pem),
            key_file: save("servers/tls.key", &KEYS.key.serialize_pem()),
            public_key_file: save("servers/tls.pub", &KEYS.key.public_key_pem()),
            acceptor: KEYS.acceptor.clone(),
        }
    }
}

impl Keys {
    fn generate() -> Result<Self, Box<dyn std::error::Error>> {
        let mut authority = CertificateParams::default();
        authority.distinguished_name.push(DnType::CommonName, "Bowline lab");
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

        let mut server = CertificateParams::new(["localhost".to_owned(), "127.0.0.1".to_owned()])?;
        server.distinguished_name.push(DnType::CommonName, "localhost");
        server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = KeyPair::generate()?;
        let certificate = server.signed_by(&key, &authority)?;

        let config = ServerConfig::builder_with_provider(Arc::new(crypto::aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], PrivateKeyDer::Pkcs8(key.serialize_der().into()))?;
        let acceptor = TlsAcceptor::from(Arc::new(config));
        Ok(Self {
            ca_pem: authority.pem(),
            ca_key_pem: authority.key().serialize_pem(),
            certificate_pem: certificate.pem(),
            key,
            acceptor,
        })
    }
}
