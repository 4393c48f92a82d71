//! Decides whether a server's certificate is trusted, as Go's tools decide it.

use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::error::{Context, Error, Result};

type Verdict<T> = std::result::Result<T, rustls::Error>;

/// Trusts the certificates that the user named and, if asked to, the system's authorities.
#[derive(Debug)]
pub struct Trust {
    named: Vec<CertificateDer<'static>>,
    by_named: Option<Arc<WebPkiServerVerifier>>,
    /// Read on first use, since that takes longer than a round trip.
    by_system: Option<OnceLock<Verdict<rustls_platform_verifier::Verifier>>>,
    provider: Arc<CryptoProvider>,
}

impl Trust {
    pub fn only(named: Vec<CertificateDer<'static>>) -> Result<Self> {
        let (mut roots, provider) = (RootCertStore::empty(), Arc::new(aws_lc_rs::default_provider()));
        for certificate in &named {
            roots.add(certificate.clone()).map_err(|_| Error::new("a certificate in the CA file is damaged"))?;
        }
        // Building fails only if there is no certificate.
        let by_named = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build().ok();
        Ok(Self { named, by_named, by_system: None, provider })
    }

    pub fn and_the_system(self) -> Self {
        Self { by_system: Some(OnceLock::new()), ..self }
    }

    pub fn into_client_config(self) -> Result<ClientConfig> {
        let builder = ClientConfig::builder_with_provider(self.provider.clone()).with_safe_default_protocol_versions();
        let builder = builder.context("cannot set up TLS")?.dangerous();
        let mut config = builder.with_custom_certificate_verifier(Arc::new(self)).with_no_client_auth();
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(config)
    }

    fn verify_by_named(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        let verifier = self.by_named.as_ref().ok_or(CertificateError::UnknownIssuer)?;
        match verifier.verify_server_cert(leaf, chain, name, &[], now) {
            // `openssl req -x509` marks a self-signed certificate as an authority, which webpki refuses from a server.
            // It says so only after it has checked the dates, so the name is what is left to check.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(cause)))
                if cause.to_string().contains("CaUsedAsEndEntity") && self.named.contains(leaf) =>
            {
                verify_server_name(&ParsedCertificate::try_from(leaf)?, name).map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        self.verify_by_named(leaf, chain, name, now).or_else(|refusal| {
            let load = || rustls_platform_verifier::Verifier::new(self.provider.clone());
            let Some(Ok(system)) = self.by_system.as_ref().map(|system| system.get_or_init(load)) else {
                return Err(refusal);
            };
            let is_unknown = refusal == CertificateError::UnknownIssuer.into();
            system
                .verify_server_cert(leaf, chain, name, ocsp, now)
                .map_err(|other| if is_unknown { other } else { refusal })
        })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        verify_tls12_signature(message, leaf, signature, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        verify_tls13_signature(message, leaf, signature, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn self_signed(last_year: i32) -> CertificateDer<'static> {
        let mut parameters = rcgen::CertificateParams::new(["git.test".to_owned()]).unwrap();
        parameters.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        parameters.not_after = rcgen::date_time_ymd(last_year, 1, 1);
        parameters.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap().into()
    }

    #[test]
    fn a_named_self_signed_certificate_is_trusted_only_for_its_name_and_its_dates() {
        let (current, expired) = (self_signed(2999), self_signed(2001));
        let trust = Trust::only(vec![current.clone(), expired.clone()]).unwrap();
        let accepts = |leaf, name: &str| {
            trust.verify_server_cert(leaf, &[], &name.try_into().unwrap(), &[], UnixTime::now()).is_ok()
        };
        let stranger = self_signed(2999);
        assert!(accepts(&current, "git.test"));
        assert!(!accepts(&current, "other.test") && !accepts(&expired, "git.test") && !accepts(&stranger, "git.test"));
    }
}
