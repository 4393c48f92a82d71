//! A login as a kubeconfig, for a program that has to reach the same cluster as the same user.

use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::SecretString;
use serde_json::json;

use super::KubeLogin;
use crate::error::{Context, Result};

impl KubeLogin {
    /// It holds the present token, so the program runs no plugin and asks nothing that the user has answered already.
    pub async fn kubeconfig(&self) -> Result<SecretString> {
        let (config, credential) = (&self.route.config, self.credentials.current().await?);
        let mut user = config.auth_info.clone();
        let token = credential.header.as_ref().and_then(|header| header.to_str().ok()?.strip_prefix("Bearer "));
        if let (Some(token), None) = (token, &credential.certificate) {
            (user.token, user.token_file, user.exec, user.auth_provider) = (Some(token.into()), None, None, None);
        }
        // The program would take a relative path to start at the kubeconfig.
        for file in [&mut user.client_certificate, &mut user.client_key].into_iter().flatten() {
            if let Ok(absolute) = std::path::absolute(&*file) {
                *file = absolute.display().to_string();
            }
        }
        let pem = |root| {
            format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", BASE64_STANDARD.encode(root))
        };
        let roots =
            config.root_cert.as_ref().map(|roots| BASE64_STANDARD.encode(roots.iter().map(pem).collect::<String>()));
        let mut cluster = json!({
            "server": self.server(), "tls-server-name": config.tls_server_name,
            "proxy-url": self.route.proxy.as_ref().map(url::Url::as_str),
        });
        // kubectl's library refuses a kubeconfig that has more than one of these.
        match &config.root_cert_file {
            _ if config.accept_invalid_certs => cluster["insecure-skip-tls-verify"] = json!(true),
            Some(file) => cluster["certificate-authority"] = json!(file.display().to_string()),
            None => cluster["certificate-authority-data"] = json!(roots),
        }
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "bowline",
            "contexts": [{"name": "bowline", "context": {"cluster": "bowline", "user": "bowline"}}],
            "clusters": [{"name": "bowline", "cluster": cluster}],
            "users": [{"name": "bowline", "user": serde_json::to_value(user).context("cannot write the kubeconfig")?}],
        });
        Ok(kubeconfig.to_string().into())
    }
}
