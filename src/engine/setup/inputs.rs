//! Reads and checks the files that options name, before anything else happens.

use std::collections::BTreeMap;

use secrecy::{ExposeSecret, SecretString};

use super::login;
use crate::credentials::{GitHubApp, KeyPair};
use crate::engine::session::Session;
use crate::error::{Context, Error, Result};
use crate::manifests::{Inputs, patches};
use crate::settings::{FileInput, OptionId, Options, Settings, ValueKind, chosen, listed};
use crate::text::text;

pub const MAX_SMALL_FILE_BYTES: usize = 1 << 20;

/// Whether [`read`] depends on this option.
pub fn is_source_of_inputs(id: OptionId) -> bool {
    let is_input_file = id.spec().kind == ValueKind::File && id != OptionId::Kubeconfig;
    is_input_file || matches!(id, OptionId::GithubAppId | OptionId::GithubAppInstallationId | OptionId::RegistryCreds)
}

/// `earlier` holds what other clusters of the run have read, so that a key is decrypted only once.
pub fn read(session: &Session, options: &Options, earlier: &[(Settings, Inputs)]) -> Result<Inputs> {
    let small =
        |file: Option<&FileInput>, flag: OptionId| file.map(|file| file.text(flag, MAX_SMALL_FILE_BYTES)).transpose();
    let (credential, customisation) = (&options.credential, &options.customisation);
    let names_same_key = |settings: &Settings| {
        settings.options().is_ok_and(|other| other.credential.private_key_file == credential.private_key_file)
    };
    let private_key = match earlier.iter().find(|(settings, _)| names_same_key(settings)) {
        Some((_, inputs)) => inputs.private_key.clone(),
        None => small(chosen(&credential.private_key_file), OptionId::PrivateKeyFile)?
            .map(|text| private_key(session, options, &text))
            .transpose()?,
    };
    let app_key = small(credential.github_app_private_key_file.as_ref(), OptionId::GithubAppPrivateKeyFile)?;
    let github_app = match (chosen(&credential.github_app_id), credential.github_app_installation_id, app_key) {
        (None, None, None) => None,
        (Some(&id), Some(installation), Some(key)) => Some(GitHubApp::new(id, installation, key.into())?),
        _ => {
            return Err(Error::usage("a GitHub App takes three flags")
                .hint(text!("pass {GithubAppId}, {GithubAppInstallationId} and {GithubAppPrivateKeyFile}"; GithubAppId, GithubAppInstallationId, GithubAppPrivateKeyFile)));
        }
    };
    Ok(Inputs {
        certificate_authority: small(chosen(&options.repository.ca_file), OptionId::CaFile)?,
        private_key,
        known_hosts: small(chosen(&credential.known_hosts_file), OptionId::KnownHostsFile)?,
        github_app,
        registry_login: registry_login(options)?,
        age_key: small(chosen(&customisation.sops_age_key_file), OptionId::SopsAgeKeyFile)?.map(age_key).transpose()?,
        kustomization: small(chosen(&customisation.kustomization_override), OptionId::KustomizationOverride)?,
        patches: listed(&customisation.patch).map(patches::read).collect::<Result<Vec<_>>>()?.concat(),
        added: BTreeMap::new(),
    })
}

fn private_key(session: &Session, options: &Options, text: &str) -> Result<KeyPair> {
    let passphrase = match login::given_password(session, options) {
        None if KeyPair::is_encrypted(text) => session.ask_secret("Passphrase of the SSH key")?,
        given => given,
    };
    KeyPair::parse(text, passphrase.as_ref()).context(text!("cannot use {PrivateKeyFile}"; PrivateKeyFile))
}

fn registry_login(options: &Options) -> Result<Option<(String, SecretString)>> {
    let text = options.components.registry_creds.as_ref().map_or("", |credentials| credentials.0.expose_secret());
    match text.split_once(':') {
        _ if text.is_empty() => Ok(None),
        Some((user, password)) if !user.is_empty() => Ok(Some((user.to_owned(), password.into()))),
        _ => {
            Err(Error::usage(text!("{RegistryCreds} has no user name"; RegistryCreds))
                .hint("write it as `USER:PASSWORD`"))
        }
    }
}

fn age_key(text: String) -> Result<SecretString> {
    if !text.lines().any(|line| line.trim_start().starts_with("AGE-SECRET-KEY-")) {
        return Err(Error::usage(text!("{SopsAgeKeyFile} holds no age private key"; SopsAgeKeyFile))
            .hint("pass the file that `age-keygen` wrote, with its `AGE-SECRET-KEY-` line"));
    }
    // kustomize-controller stops applying anything at all while one line of the file is not a sound key.
    let is_damaged = |line: &str| !line.is_empty() && !line.starts_with('#') && bech32::decode(line).is_err();
    if let Some(index) = text.lines().position(|line| is_damaged(line.trim())) {
        return Err(Error::usage(text!("line {} of {SopsAgeKeyFile} is neither a comment nor a whole age key",
            index + 1; SopsAgeKeyFile))
        .hint("copy the file that `age-keygen` wrote again"));
    }
    Ok(text.into())
}
