//! A GitHub App's identity.

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use crate::error::{Error, Result};
use crate::text::text;

#[derive(Debug, Clone)]
pub struct GitHubApp {
    pub id: u64,
    pub installation_id: u64,
    pub private_key: SecretString,
}

impl GitHubApp {
    /// Fails unless the key can sign as the App.
    pub fn new(id: u64, installation_id: u64, private_key: SecretString) -> Result<Self> {
        let private_key = crate::files::plain_text(private_key.expose_secret()).into();
        let app = Self { id, installation_id, private_key };
        app.web_token().map(|_| app)
    }

    /// A short-lived proof of being the App, which GitHub exchanges for an installation's token.
    pub fn web_token(&self) -> Result<SecretString> {
        // GitHub takes a token of at most ten minutes, and advises starting it one minute early against clock drift.
        let start = jsonwebtoken::get_current_timestamp() - 60;
        let claims = json!({"iss": self.id, "iat": start, "exp": start + 600});
        EncodingKey::from_rsa_pem(self.private_key.expose_secret().as_bytes())
            .and_then(|key| jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &key))
            .map(SecretString::from)
            .map_err(|_| {
                Error::new("the GitHub App's key is not an RSA private key in PEM format")
                    .hint(text!("give {GithubAppPrivateKeyFile} the `.pem` file from the App's settings page"; GithubAppPrivateKeyFile))
            })
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;
    use crate::credentials::{KeyPair, KeySpec};

    #[test]
    fn only_an_rsa_key_will_do() {
        let app = |spec| {
            let der = russh::keys::pkcs8::encode_pkcs8(&KeyPair::generate(spec).unwrap().private()).unwrap();
            let data = BASE64_STANDARD.encode(der);
            let pem = format!("\u{feff}-----BEGIN PRIVATE KEY-----\r\n{data}\r\n-----END PRIVATE KEY-----\r\n");
            GitHubApp::new(1, 2, pem.into())
        };
        assert!(app(KeySpec::Rsa { bits: 2048 }).is_ok());
        assert!(app(KeySpec::EcdsaP256).unwrap_err().hints[0].contains("--github-app-private-key-file"));
    }
}
