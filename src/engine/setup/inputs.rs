//! Reads and checks the files that options name, before anything else happens.

use std::collections::BTreeMap;

use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use secrecy::{ExposeSecret, SecretSlice, SecretString};

use super::login;
use crate::credentials::{GitHubApp, KeyPair};
use crate::engine::session::Session;
use crate::error::{Context, Error, Result};
use crate::files::read_file;
use crate::manifests::{Inputs, patches, variables};
use crate::settings::{
    FileInput, OptionId, Options, SecretEntry, SecretFromFile, SecretFromVariable, Settings, ValueKind, chosen, listed,
};
use crate::text::text;

pub const MAX_SMALL_FILE_BYTES: usize = 1 << 20;

/// Whether [`read`] depends on this option.
pub fn is_source_of_inputs(id: OptionId) -> bool {
    let is_input_file = id.spec().kind == ValueKind::File && id != OptionId::Kubeconfig;
    let is_secret =
        matches!(id, OptionId::RegistryCreds | OptionId::SyncCreds | OptionId::SecretEnv | OptionId::SecretFile);
    is_input_file || is_secret || matches!(id, OptionId::GithubAppId | OptionId::GithubAppInstallationId)
}

/// The settings with the variables of `--var-file` among those of `--var`, sorted and each once, as they are remembered.
pub fn with_variables_read(mut settings: Settings) -> Result<Settings> {
    let given = settings.only(|id| matches!(id, OptionId::Var | OptionId::VarFile));
    if given.is_empty() {
        return Ok(settings);
    }
    let (options, mut all) = (given.options()?.inputs, Vec::new());
    for file in listed(&options.var_file) {
        let origin = match file {
            FileInput::Path(path) => path.display().to_string(),
            FileInput::Content(_) => "the file of variables".to_owned(),
        };
        all.extend(variables::parse_file(&file.text(OptionId::VarFile, MAX_SMALL_FILE_BYTES)?, &origin)?);
    }
    // A failed export leaves an empty file, which must not blank every variable of a running cluster.
    if all.is_empty() && options.var.is_none() && listed(&options.var_file).next().is_some() {
        return Err(Error::usage(text!("{VarFile} holds no variable"; VarFile))
            .hint(text!("check what wrote the file; to have no variables, also give an empty {Var}"; Var)));
    }
    let by_name: BTreeMap<_, _> =
        all.iter().chain(listed(&options.var)).map(|variable| (&variable.name, variable)).collect();
    settings.put_all(OptionId::Var, by_name.values());
    Ok(settings)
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
    let (source, certificate_authority) =
        (&options.source, small(chosen(&options.repository.ca_file), OptionId::CaFile)?);
    let sync_creds = source.sync_creds.as_ref().map(|given| given.0.expose_secret());
    let registry_creds = options.components.registry_creds.as_ref().map(|given| given.0.expose_secret());
    Ok(Inputs {
        artifact_login: registry_login(
            sync_creds.or(session.environment.get("BOWLINE_SYNC_CREDS")),
            OptionId::SyncCreds,
        )?,
        artifact_authority: match &source.sync_ca_file {
            Some(file) => small(file.0.as_ref(), OptionId::SyncCaFile)?.map(authorities).transpose()?,
            None => certificate_authority.clone(),
        },
        cosign_key: small(chosen(&source.sync_cosign_key_file), OptionId::SyncCosignKeyFile)?
            .map(cosign_key)
            .transpose()?,
        secrets: secret_values(session, options)?,
        certificate_authority,
        private_key,
        known_hosts: small(chosen(&credential.known_hosts_file), OptionId::KnownHostsFile)?,
        github_app,
        registry_login: registry_login(registry_creds, OptionId::RegistryCreds)?,
        age_key: small(chosen(&customisation.sops_age_key_file), OptionId::SopsAgeKeyFile)?.map(age_key).transpose()?,
        kustomization: small(chosen(&customisation.kustomization_override), OptionId::KustomizationOverride)?,
        patches: listed(&customisation.patch).map(patches::read).collect::<Result<Vec<_>>>()?.concat(),
        added: BTreeMap::new(),
    })
}

fn private_key(session: &Session, options: &Options, text: &str) -> Result<KeyPair> {
    let passphrase = match login::given_password(session, options) {
        None if KeyPair::is_encrypted(text) => session.dialogue.ask_secret("Passphrase of the SSH key")?,
        given => given,
    };
    KeyPair::parse(text, passphrase.as_ref()).context(text!("cannot use {PrivateKeyFile}"; PrivateKeyFile))
}

fn registry_login(text: Option<&str>, option: OptionId) -> Result<Option<(String, SecretString)>> {
    let text = text.unwrap_or_default().trim_end_matches(['\r', '\n']);
    match text.split_once(':') {
        _ if text.is_empty() => Ok(None),
        Some((user, password)) if !user.is_empty() => Ok(Some((user.to_owned(), password.into()))),
        _ => {
            Err(Error::usage(text!("{option} has no user name"; option => option)).hint("write it as `USER:PASSWORD`"))
        }
    }
}

fn authorities(text: String) -> Result<String> {
    if !text.contains("-----BEGIN CERTIFICATE-----") || text.contains("PRIVATE KEY-----") {
        return Err(Error::usage(text!("{SyncCaFile} has to hold certificates and no key"; SyncCaFile))
            .hint("pass PEM text that starts `-----BEGIN CERTIFICATE-----`"));
    }
    Ok(text)
}

fn cosign_key(text: String) -> Result<String> {
    if SubjectPublicKeyInfoDer::from_pem_slice(text.as_bytes()).is_err() || text.contains("PRIVATE KEY-----") {
        return Err(Error::usage(
            text!("{SyncCosignKeyFile} has to hold a public key and no private one"; SyncCosignKeyFile),
        )
        .hint("pass the `cosign.pub` that `cosign generate-key-pair` wrote"));
    }
    Ok(text)
}

/// A file's bytes stay as they are, as with `kubectl create secret --from-file`.
fn secret_values(session: &Session, options: &Options) -> Result<Vec<(SecretEntry, SecretSlice<u8>)>> {
    let mut values = Vec::new();
    for SecretFromVariable { entry, variable } in listed(&options.inputs.secret_env) {
        // CI systems leave a secret that they lack empty. The name is not repeated, since it may be the value by mistake.
        let value = session.environment.get(variable).ok_or_else(|| {
            Error::usage(text!("the variable that {SecretEnv} names for `{entry}` is unset or empty"; SecretEnv))
                .hint("export it, and give its name without a `$`")
        })?;
        values.push((entry.clone(), value.as_bytes().to_vec().into()));
    }
    for SecretFromFile { entry, file } in listed(&options.inputs.secret_file) {
        values.push((entry.clone(), read_file(file, OptionId::SecretFile, MAX_SMALL_FILE_BYTES)?.into()));
    }
    Ok(values)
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
