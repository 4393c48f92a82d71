//! The content of the files that options name, read and checked before anything else happens.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use secrecy::{ExposeSecret, SecretString};

use super::{Options, chosen, listed};
use crate::credentials::{GitHubApp, KeyPair};
use crate::error::{Context, Error, Result};
use crate::manifests::added::AddedManifests;
use crate::manifests::patches::{self, Patch};
use crate::values::DnsLabel;

pub const MAX_SMALL_FILE_BYTES: usize = 1 << 20;

#[derive(Clone, Default)]
pub struct Inputs {
    pub certificate_authority: Option<String>,
    pub private_key: Option<KeyPair>,
    pub known_hosts: Option<String>,
    pub github_app: Option<GitHubApp>,
    pub registry_login: Option<(String, SecretString)>,
    pub age_key: Option<SecretString>,
    pub kustomization: Option<String>,
    pub patches: Vec<Patch>,
    /// The sources of added controllers, which may need a download and so are filled in later.
    pub added: BTreeMap<DnsLabel, Arc<AddedManifests>>,
}

impl Inputs {
    /// `passphrase` is asked only for a private key that is encrypted.
    pub fn read(options: &Options, passphrase: impl FnOnce() -> Result<Option<SecretString>>) -> Result<Self> {
        let small = |path: Option<&std::path::PathBuf>, flag: &str| {
            path.map(|path| read_text(path, flag, MAX_SMALL_FILE_BYTES)).transpose()
        };
        let (credential, customisation) = (&options.credential, &options.customisation);
        let private_key = small(chosen(&credential.private_key_file), "--private-key-file")?.map(|text| {
            let passphrase = if KeyPair::is_encrypted(&text) { passphrase()? } else { None };
            KeyPair::parse(&text, passphrase.as_ref()).context("cannot use `--private-key-file`")
        });
        let app_key = small(credential.github_app_private_key_file.as_ref(), "--github-app-private-key-file")?;
        let github_app = match (chosen(&credential.github_app_id), credential.github_app_installation_id, app_key) {
            (None, None, None) => None,
            (Some(&id), Some(installation), Some(key)) => Some(GitHubApp::new(id, installation, key.into())?),
            _ => {
                return Err(Error::usage("a GitHub App takes three flags").hint(
                    "pass `--github-app-id`, `--github-app-installation-id` and `--github-app-private-key-file`",
                ));
            }
        };
        let patch_files = listed(&customisation.patch).map(|path| patches::read(path));
        Ok(Self {
            certificate_authority: small(chosen(&options.repository.ca_file), "--ca-file")?,
            private_key: private_key.transpose()?,
            known_hosts: small(chosen(&credential.known_hosts_file), "--known-hosts-file")?,
            github_app,
            registry_login: registry_login(options)?,
            age_key: small(chosen(&customisation.sops_age_key_file), "--sops-age-key-file")?
                .map(age_key)
                .transpose()?,
            kustomization: small(chosen(&customisation.kustomization_override), "--kustomization-override")?,
            patches: patch_files.collect::<Result<Vec<_>>>()?.concat(),
            added: BTreeMap::new(),
        })
    }
}

fn registry_login(options: &Options) -> Result<Option<(String, SecretString)>> {
    let text = options.components.registry_creds.as_ref().map_or("", |credentials| credentials.0.expose_secret());
    match text.split_once(':') {
        _ if text.is_empty() => Ok(None),
        Some((user, password)) if !user.is_empty() => Ok(Some((user.to_owned(), password.into()))),
        _ => Err(Error::usage("`--registry-creds` has no user name").hint("write it as `USER:PASSWORD`")),
    }
}

fn age_key(text: String) -> Result<SecretString> {
    if !text.lines().any(|line| line.trim_start().starts_with("AGE-SECRET-KEY-")) {
        return Err(Error::usage("`--sops-age-key-file` holds no age private key")
            .hint("pass the file that `age-keygen` wrote, with its `AGE-SECRET-KEY-` line"));
    }
    // kustomize-controller stops applying anything at all while one line of the file is not a sound key.
    let is_damaged = |line: &str| !line.is_empty() && !line.starts_with('#') && bech32::decode(line).is_err();
    if let Some(index) = text.lines().position(|line| is_damaged(line.trim())) {
        return Err(Error::usage(format!(
            "line {} of `--sops-age-key-file` is neither a comment nor a whole age key",
            index + 1
        ))
        .hint("copy the file that `age-keygen` wrote again"));
    }
    Ok(text.into())
}

/// Reads a file that `flag` named, and stops at `limit` bytes so that a huge or endless one is refused quickly.
pub fn read_file(path: &Path, flag: &str, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = fs_err::File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes));
    read.hint(format!("check the path given for `{flag}`"))?;
    if bytes.len() > limit {
        return Err(Error::new(format!("`{}` is larger than the limit of {} MiB", path.display(), limit >> 20))
            .hint(format!("check that `{flag}` names the right file")));
    }
    Ok(bytes)
}

/// As [`read_file`], for text, without a byte order mark or carriage returns.
pub fn read_text(path: &Path, flag: &str, limit: usize) -> Result<String> {
    let text = String::from_utf8(read_file(path, flag, limit)?);
    let text = text.context(format_args!("cannot read `{}`", path.display())).hint("save the file as UTF-8")?;
    Ok(crate::files::plain_text(&text))
}
