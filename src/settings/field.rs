//! How the text of an option becomes the typed value in [`Options`](super::Options).

use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::choices::{
    ContainerName, ControllerArgument, Extra, FeatureGate, FileInput, NodeLabel, OrEmpty, Output, RsaBits, Sensitive,
    Switch,
};
use super::{
    Allow, ArtifactStorage, ArtifactUrl, Consent, Curve, KeyAlgorithm, LogLevel, Only, Prerequisite, ProxyException,
    ProxyUrl, SecretFromFile, SecretFromVariable, ShardName, Size, SyncAuth, SyncRef, Variable, Wait, WebhookUrl,
    WorkloadIdentity,
};
use crate::error::{Error, Result};
use crate::values::{
    Branch, ClusterName, ClusterPath, DnsLabel, DnsName, Endpoint, GoDuration, Hostname, Keyword, LabelKey, Provider,
    Registry, TeamAccess, VersionChoice, Visibility,
};

/// What sort of value an option takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ValueKind {
    /// Any text that the option's own rules accept.
    Text,
    /// `true` or `false`.
    Switch,
    /// A whole number.
    Number,
    /// Text that is never printed, and that a config file may not hold.
    Secret,
    /// The path of a file, for which [`Settings::set_content`](super::Settings::set_content) takes the text instead.
    File,
    /// The path of a file or a folder.
    Path,
    /// The path of a program, or its name on `PATH`.
    Program,
}

/// What the setter of an option takes, where that is not one type. [`Fits`](super::options::Fits) lists the types.
pub mod shape {
    pub struct Text;
    pub struct Secret;
    pub struct File;
    pub struct Path;
    pub struct List<Item>(Item);
}

/// One value of an option, before it is parsed.
#[derive(Clone, PartialEq, Eq)]
pub enum Raw {
    Text(String),
    /// The content of a file, in place of its path.
    Content(String),
}

/// A type that holds one value of an option.
pub trait Scalar: Sized {
    type Shape;
    const KIND: ValueKind = ValueKind::Text;
    const CHOICES: &'static [&'static str] = &[];

    fn from_text(text: &str) -> Result<Self>;

    fn from_content(_: &str) -> Result<Self> {
        Err(Error::usage("this option does not take the content of a file"))
    }

    fn from_raw(raw: &Raw) -> Result<Self> {
        match raw {
            Raw::Text(text) => Self::from_text(text),
            Raw::Content(content) => Self::from_content(content),
        }
    }
}

/// A type that holds all values of an option: one [`Scalar`], or a list of them.
pub trait Field: Sized {
    type Item: Scalar;
    type Shape;
    const IS_LIST: bool;

    fn read(values: &[Raw]) -> Result<Self>;
}

impl<T: Scalar> Field for T {
    type Item = T;
    type Shape = T::Shape;
    const IS_LIST: bool = false;

    fn read(values: &[Raw]) -> Result<Self> {
        match values {
            [value] => T::from_raw(value),
            _ => Err(Error::usage("expected a single value")),
        }
    }
}

impl<T: Scalar> Field for Vec<T> {
    type Item = T;
    type Shape = shape::List<T::Shape>;
    const IS_LIST: bool = true;

    fn read(values: &[Raw]) -> Result<Self> {
        values.iter().map(T::from_raw).collect()
    }
}

/// Implements [`Scalar`] by `FromStr`, with the shape of its setter and one constant that overrides a default.
macro_rules! parsed {
    ($shape:ty, $constant:item for $($name:ty),+) => {$(
        impl Scalar for $name {
            type Shape = $shape;
            $constant

            fn from_text(text: &str) -> Result<Self> {
                text.parse().map_err(|cause| Error::from_cause(&cause))
            }
        }
    )+};
}

parsed!(shape::Text, const KIND: ValueKind = ValueKind::Text; for String, url::Url, VersionChoice);
parsed!(std::time::Duration, const KIND: ValueKind = ValueKind::Text; for humantime::Duration, GoDuration);
parsed!(shape::Text, const KIND: ValueKind = ValueKind::Text; for ClusterName, ClusterPath, DnsLabel, DnsName, LabelKey, Registry);
parsed!(shape::Text, const KIND: ValueKind = ValueKind::Text; for Endpoint, Hostname, TeamAccess, Extra, NodeLabel);
parsed!(shape::Text, const KIND: ValueKind = ValueKind::Text; for ContainerName, ControllerArgument, FeatureGate);
parsed!(shape::Text, const KIND: ValueKind = ValueKind::Text; for WebhookUrl, ProxyUrl, ProxyException, ShardName);
parsed!(shape::Text, const KIND: ValueKind = ValueKind::Text; for WorkloadIdentity, ArtifactStorage, ArtifactUrl, SyncRef);
parsed!(shape::Text, const KIND: ValueKind = ValueKind::Text; for Variable, SecretFromVariable, SecretFromFile, Prerequisite);
parsed!(u64, const KIND: ValueKind = ValueKind::Number; for u64, NonZeroUsize, RsaBits);
parsed!(bool, const KIND: ValueKind = ValueKind::Switch; for Switch);
parsed!(shape::Secret, const KIND: ValueKind = ValueKind::Secret; for Sensitive);
parsed!(shape::Path, const KIND: ValueKind = ValueKind::Path; for PathBuf);
parsed!(Self, const CHOICES: &'static [&'static str] = Self::WORDS; for Provider, Visibility, Only, Output, Wait);
parsed!(Self, const CHOICES: &'static [&'static str] = Self::WORDS; for KeyAlgorithm, Curve, Size, LogLevel, SyncAuth);
parsed!(Allow, const CHOICES: &'static [&'static str] = Allow::WORDS; for Consent);

impl Scalar for Branch {
    type Shape = shape::Text;

    fn from_text(text: &str) -> Result<Self> {
        text.strip_prefix("refs/heads/").unwrap_or(text).parse()
    }
}

impl Scalar for FileInput {
    type Shape = shape::File;
    const KIND: ValueKind = ValueKind::File;

    fn from_text(text: &str) -> Result<Self> {
        Ok(Self::Path(text.into()))
    }

    fn from_content(content: &str) -> Result<Self> {
        Ok(Self::Content(content.to_owned()))
    }
}

impl<T: Scalar> Scalar for OrEmpty<T> {
    type Shape = T::Shape;
    const KIND: ValueKind = T::KIND;
    const CHOICES: &'static [&'static str] = T::CHOICES;

    fn from_text(text: &str) -> Result<Self> {
        (!text.is_empty()).then(|| T::from_text(text)).transpose().map(Self)
    }

    fn from_content(content: &str) -> Result<Self> {
        T::from_content(content).map(Some).map(Self)
    }
}
