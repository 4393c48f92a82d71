//! The types of option values that `values` does not cover.

use std::path::PathBuf;
use std::str::FromStr;

use secrecy::SecretString;

use super::OptionId;
use crate::error::{Error, Result};
use crate::files::{plain_text, read_file, read_text};
use crate::values::keywords;
use crate::values::{ClusterPath, DnsLabel, DnsName, LabelKey, TeamAccess};

/// A value that may be given empty, which undoes an earlier choice.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OrEmpty<T>(pub Option<T>);

/// The value of an option that was given and not empty.
pub fn chosen<T>(option: &Option<OrEmpty<T>>) -> Option<&T> {
    option.as_ref()?.0.as_ref()
}

/// The values of a repeatable option, less empty ones.
pub fn listed<T>(option: &Option<Vec<OrEmpty<T>>>) -> impl Iterator<Item = &T> + Clone {
    option.iter().flatten().filter_map(|value| value.0.as_ref())
}

/// A flag that is on when named alone and otherwise takes Go's and YAML's words for true and false.
///
/// An empty value is refused: `--private=$UNSET` or `--dry-run=$UNSET` must not read as `false`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Switch(pub bool);

impl FromStr for Switch {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_ascii_lowercase().as_str() {
            "true" | "t" | "1" | "yes" | "on" => Ok(Self(true)),
            "false" | "f" | "0" | "no" | "off" => Ok(Self(false)),
            _ => Err(Error::usage("expected `true` or `false`")),
        }
    }
}

pub fn is_on(switch: Option<Switch>) -> bool {
    switch == Some(Switch(true))
}

/// Text that is never printed, and never read from a config file.
#[derive(Debug, Clone)]
pub struct Sensitive(pub SecretString);

impl FromStr for Sensitive {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self(text.into()))
    }
}

/// A file that an option names, or the text that a caller supplied in its place.
#[derive(Clone, PartialEq, Eq)]
pub enum FileInput {
    Path(PathBuf),
    Content(String),
}

impl FileInput {
    /// The bytes, of which there may be at most `limit`. `flag` names the option in errors.
    pub fn bytes(&self, flag: OptionId, limit: usize) -> Result<Vec<u8>> {
        match self {
            Self::Path(path) => read_file(path, flag, limit),
            Self::Content(text) => Ok(text.clone().into_bytes()),
        }
    }

    /// As [`FileInput::bytes`], for text, without a byte order mark or carriage returns.
    pub fn text(&self, flag: OptionId, limit: usize) -> Result<String> {
        match self {
            Self::Path(path) => read_text(path, flag, limit),
            Self::Content(text) => Ok(plain_text(text)),
        }
    }
}

/// Leaves out the content, which may be a private key.
impl std::fmt::Debug for FileInput {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Path(path) => path.fmt(formatter),
            Self::Content(_) => formatter.write_str("Content(..)"),
        }
    }
}

keywords! {
    /// A guard that `--allow` can pass.
    Allow {
        Repoint = "repoint",
        Downgrade = "downgrade",
        HostKeyChange = "host-key-change",
        DataLoss = "data-loss",
        SharedFolder = "shared-folder",
    }
}

/// One value of `--allow`: `GUARD` or `GUARD:FOLDER`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Consent {
    pub guard: Allow,
    /// The folder that the cluster syncs after the run.
    pub destination: Option<ClusterPath>,
}

impl FromStr for Consent {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once(':') {
            None => Ok(Self { guard: text.parse()?, destination: None }),
            // An unset variable must not stand for the repository's root.
            Some((_, "")) => Err(expected("repoint:clusters/next")),
            Some((guard, folder)) => Ok(Self { guard: guard.parse()?, destination: Some(folder.parse()?) }),
        }
    }
}

keywords! {
    /// What a bootstrap waits for.
    Wait {
        Sync = "sync",
        All = "all",
    }
}

keywords! {
    Only {
        Git = "git",
        Cluster = "cluster",
    }
}

keywords! {
    Output {
        Text = "text",
        Json = "json",
    }
}

keywords! {
    KeyAlgorithm {
        Rsa = "rsa",
        Ecdsa = "ecdsa",
        Ed25519 = "ed25519",
    }
}

keywords! {
    Curve {
        P256 = "p256",
        P384 = "p384",
        P521 = "p521",
    }
}

keywords! {
    Size {
        Small = "small",
        Medium = "medium",
        Large = "large",
    }
}

keywords! {
    /// How much the controllers log.
    LogLevel {
        Debug = "debug",
        Info = "info",
        Error = "error",
    }
}

/// The size of an RSA key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RsaBits(pub u16);

impl FromStr for RsaBits {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let bits = text.parse().ok().filter(|bits| (2048..=8192).contains(bits));
        bits.map(Self).ok_or_else(|| Error::usage("expected a number from 2048 to 8192"))
    }
}

fn after_controller<'a>(text: &'a str, form: &str) -> Result<(DnsLabel, &'a str)> {
    let parsed = text.split_once(':').and_then(|(controller, rest)| Some((controller.parse().ok()?, rest)));
    parsed.ok_or_else(|| expected(form))
}

fn expected(form: &str) -> Error {
    Error::usage(format!("expected the form `{form}`"))
}

/// `CONTROLLER:--flag=value`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ControllerArgument {
    pub controller: DnsLabel,
    pub argument: String,
}

impl FromStr for ControllerArgument {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        const FORM: &str = "kustomize-controller:--concurrent=20";
        let (controller, argument) = after_controller(text, FORM)?;
        if !argument.starts_with('-') || argument.trim_start_matches('-').is_empty() {
            return Err(expected(FORM));
        }
        Ok(Self { controller, argument: argument.to_owned() })
    }
}

/// `CONTROLLER:Name=true`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FeatureGate {
    pub controller: DnsLabel,
    pub name: String,
    pub is_enabled: bool,
}

impl FromStr for FeatureGate {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        const FORM: &str = "helm-controller:OOMWatch=true";
        let (controller, setting) = after_controller(text, FORM)?;
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric());
        match setting.split_once('=').map(|(name, state)| (name, state.parse().ok().filter(|_| !state.is_empty()))) {
            Some((name, Some(Switch(is_enabled)))) if is_name(name) => {
                Ok(Self { controller, name: name.to_owned(), is_enabled })
            }
            _ => Err(expected(FORM)),
        }
    }
}

/// `CONTROLLER:CONTAINER`, a container of an added controller.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ContainerName {
    pub controller: DnsLabel,
    pub container: DnsLabel,
}

impl FromStr for ContainerName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (controller, container) = after_controller(text, "my-operator:manager")?;
        Ok(Self { controller, container: container.parse()? })
    }
}

/// `key=value`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NodeLabel {
    pub key: LabelKey,
    pub value: String,
}

impl FromStr for NodeLabel {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_value = |value: &str| value.is_empty() || (!value.contains('/') && value.parse::<LabelKey>().is_ok());
        let (key, value) =
            text.split_once('=').filter(|(_, value)| is_value(value)).ok_or_else(|| expected("pool=infra"))?;
        Ok(Self { key: key.parse()?, value: value.to_owned() })
    }
}

/// Where an added controller's manifests come from.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Path(PathBuf),
    Url(String),
}

/// One of Flux's optional controllers, an added controller already in Git, or `NAME=SOURCE`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Extra {
    pub name: DnsLabel,
    pub source: Option<Source>,
}

impl FromStr for Extra {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some((name, source)) = text.split_once('=') else {
            if text.contains(['/', '.', '\\']) {
                return Err(Error::usage("a file, folder or URL needs a name in front of it, as in `NAME=FILE`"));
            }
            return Ok(Self { name: text.trim().parse()?, source: None });
        };
        let source = match source.split_once("://") {
            Some(("https", _)) => Source::Url(source.to_owned()),
            None if !source.is_empty() => Source::Path(source.into()),
            _ => {
                return Err(Error::usage("expected `NAME=SOURCE` with a file, a folder or an https URL as the source"));
            }
        };
        // The name also labels a Flux Kustomization, after a prefix.
        if name.len() > 55 {
            return Err(Error::usage("an added controller's name has at most 55 characters"));
        }
        Ok(Self { name: name.trim().parse()?, source: Some(source) })
    }
}

impl FromStr for TeamAccess {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (team, permission) = text.split_once(':').unwrap_or((text, "maintain"));
        let is_part = |part: &str| part.to_ascii_lowercase().replace('_', "a").parse::<DnsName>().is_ok();
        if !team.split('/').all(is_part) || permission.is_empty() {
            return Err(expected("sre:admin"));
        }
        Ok(Self { team: team.to_owned(), permission: permission.to_owned() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_argument_keeps_its_own_colons_and_commas() {
        let parsed: ControllerArgument = "helm-controller:--addr=http://a:1/,b".parse().unwrap();
        assert_eq!((&*parsed.controller, parsed.argument.as_str()), ("helm-controller", "--addr=http://a:1/,b"));
        for text in ["--concurrent=2", "helm-controller:concurrent=2", "helm-controller:--", ":--a"] {
            assert!(text.parse::<ControllerArgument>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_consent_may_name_its_destination() {
        let destination = |text: &str| text.parse::<Consent>().map(|consent| consent.destination);
        assert_eq!(destination("data-loss"), Ok(None));
        assert_eq!(destination("repoint:./clusters/next/"), Ok("clusters/next".parse().ok()));
        assert!(destination("repoint:").is_err() && destination("move:clusters/next").is_err());
    }

    #[test]
    fn a_source_is_a_path_or_an_https_url() {
        let source = |text: &str| text.parse::<Extra>().map(|extra| extra.source);
        assert_eq!(source("arc=https://a/b?c=d"), Ok(Some(Source::Url("https://a/b?c=d".into()))));
        assert_eq!(source("arc=./a=b.yaml"), Ok(Some(Source::Path("./a=b.yaml".into()))));
        assert!(source("arc=http://a/b").is_err() && source("arc=").is_err() && source("../a=b").is_err());
    }
}
