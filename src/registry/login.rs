//! Finds the user's login for a registry where Docker keeps it.

use std::path::Path;

use docker_credential::{CredentialRetrievalError, DockerCredential, get_credential_from_reader};
use oci_client::secrets::RegistryAuth;

use crate::error::{Error, Result};
use crate::files::read_text;
use crate::net::readable_lines;

const MAX_CONFIG_BYTES: usize = 4 << 20;
/// The user name under which Azure's registry takes the refresh token that `az acr login` stores.
const REFRESH_TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";

/// The login in a `config.json`, or from the credential helper that it names. This blocks while the helper runs.
pub fn stored(config: &Path, registry: &str) -> Result<Option<RegistryAuth>> {
    if !config.exists() {
        return Ok(None);
    }
    let text = read_text(config, "`DOCKER_CONFIG`", MAX_CONFIG_BYTES)?;
    if text.trim().is_empty() {
        return Ok(None);
    }
    let server = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    let error = |cause: String| {
        Error::new(format!("cannot read the login for {registry} from `{}`: {cause}", config.display()))
            .hint(format!("correct that file, or run `docker login {registry}` again"))
    };
    match get_credential_from_reader(text.as_bytes(), server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => Ok(Some(RegistryAuth::Basic(user, password))),
        Ok(DockerCredential::IdentityToken(token)) => Ok(Some(RegistryAuth::Basic(REFRESH_TOKEN_USER.into(), token))),
        Err(CredentialRetrievalError::NoCredentialConfigured) => Ok(None),
        // The helpers' protocol has no other way to say that there is no login.
        Err(CredentialRetrievalError::HelperFailure { stdout, .. }) if stdout.contains("credentials not found") => {
            Ok(None)
        }
        // Its standard output may hold the login.
        Err(CredentialRetrievalError::HelperFailure { helper, stderr, .. }) => {
            Err(error(format!("`{helper}` failed")).details(readable_lines(&stderr)))
        }
        Err(CredentialRetrievalError::HelperCommunicationError) => {
            Err(error("the credential helper that it names cannot be started".to_owned()))
        }
        Err(other) => Err(error(other.to_string().to_lowercase())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn login(config: &str) -> Result<Option<RegistryAuth>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs_err::write(&file, config).unwrap();
        stored(file.path(), "r.test:5000")
    }

    #[test]
    fn a_login_serves_only_its_own_registry() {
        let config =
            |host: &str| format!("\u{feff}{{\"auths\": {{\"{host}\": {{\"auth\": \"bWU6aHVudGVyMg==\"}}}}}}\r\n");
        assert_eq!(login(&config("r.test:5000")), Ok(Some(RegistryAuth::Basic("me".into(), "hunter2".into()))));
        assert_eq!(login(&config("r.test")), Ok(None));
        assert!(login("{\"auths\": ").unwrap_err().message.contains("r.test:5000"));
    }
}
