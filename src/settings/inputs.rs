//! The values of the options that supply what a cluster needs before its first sync.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use crate::error::{Error, Result};
use crate::object::ObjectId;
use crate::values::{DnsLabel, DnsName, keywords, validated_text};

validated_text!(
    /// A name that both Flux's substitution and a shell accept for a variable.
    VariableName,
    |text| {
        text.len() <= 253
            && text.starts_with(|c: char| !c.is_ascii_digit())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    },
    "a variable's name of letters, digits and `_` that starts with no digit, such as `cluster_region`"
);

validated_text!(
    /// The key of one value in a Secret.
    SecretKey,
    |text| {
        (1..=253).contains(&text.len())
            && text != "."
            && !text.starts_with("..")
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    },
    "a Secret's key of letters, digits, `-`, `_` and `.`, such as `tls.key`"
);

/// `KEY=VALUE`, an entry of the ConfigMap `cluster-vars`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Variable {
    pub name: VariableName,
    pub value: String,
}

impl FromStr for Variable {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, value) = text.split_once('=').ok_or_else(|| Error::usage("expected the form `region=eu-1`"))?;
        Ok(Self { name: name.parse()?, value: value.to_owned() })
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}={}", self.name, self.value)
    }
}

/// `[NAMESPACE/]NAME:KEY`, one value of one Secret.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SecretEntry {
    /// Absent for Flux's namespace.
    pub namespace: Option<DnsLabel>,
    pub name: DnsName,
    pub key: SecretKey,
}

impl SecretEntry {
    /// Reads an entry and what follows its `=`. `form` is an example for the error.
    fn with_source<'a>(text: &'a str, form: &str) -> Result<(Self, &'a str)> {
        let invalid = || Error::usage(format!("expected the form `{form}`, with `NAMESPACE/` in front if need be"));
        let (entry, source) = text.split_once('=').filter(|(_, source)| !source.is_empty()).ok_or_else(invalid)?;
        let (secret, key) = entry.split_once(':').ok_or_else(invalid)?;
        let (namespace, name) = match secret.split_once('/') {
            Some((namespace, name)) => (Some(namespace.parse()?), name),
            None => (None, secret),
        };
        Ok((Self { namespace, name: name.parse()?, key: key.parse()? }, source))
    }
}

impl fmt::Display for SecretEntry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(namespace) = &self.namespace {
            write!(formatter, "{namespace}/")?;
        }
        write!(formatter, "{}:{}", self.name, self.key)
    }
}

/// `[NAMESPACE/]NAME:KEY=VARIABLE`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SecretFromVariable {
    pub entry: SecretEntry,
    pub variable: VariableName,
}

impl FromStr for SecretFromVariable {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (entry, variable) = SecretEntry::with_source(text, "db:password=DB_PASSWORD")?;
        let variable = variable.parse().map_err(|error: Error| error.hint("name the variable, without a `$`"))?;
        Ok(Self { entry, variable })
    }
}

/// `[NAMESPACE/]NAME:KEY=FILE`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SecretFromFile {
    pub entry: SecretEntry,
    pub file: PathBuf,
}

impl FromStr for SecretFromFile {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (entry, file) = SecretEntry::with_source(text, "tls:tls.key=server.key")?;
        Ok(Self { entry, file: file.into() })
    }
}

keywords! {
    /// The kinds of object that can be installed before Flux runs.
    PrerequisiteKind {
        Kustomization = "Kustomization",
        HelmRelease = "HelmRelease",
    }
}

/// `KIND/NAMESPACE/NAME`, something in Git that Flux needs in order to start.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Prerequisite {
    pub kind: PrerequisiteKind,
    pub namespace: DnsLabel,
    pub name: DnsName,
}

impl Prerequisite {
    pub fn id(&self) -> ObjectId {
        let group = match self.kind {
            PrerequisiteKind::Kustomization => "kustomize.toolkit.fluxcd.io",
            PrerequisiteKind::HelmRelease => "helm.toolkit.fluxcd.io",
        };
        ObjectId {
            group: group.to_owned(),
            kind: self.kind.to_string(),
            namespace: self.namespace.to_string(),
            name: self.name.to_string(),
        }
    }
}

impl FromStr for Prerequisite {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split('/').collect::<Vec<_>>()[..] {
            [kind, namespace, name] => {
                Ok(Self { kind: kind.parse()?, namespace: namespace.parse()?, name: name.parse()? })
            }
            _ => Err(Error::usage("expected the form `HelmRelease/kube-system/cilium`")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variables_value_is_any_text() {
        for text in ["region=eu-1", "_a1=", "url=https://a/?b=c,d", "lines=a\nb"] {
            assert_eq!(text.parse::<Variable>().unwrap().to_string(), text);
        }
        for text in ["region", "=a", "1a=b", "a-b=c", "a b=c"] {
            assert!(text.parse::<Variable>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_secrets_file_may_have_any_path() {
        let parsed: SecretFromFile = r"shop/tls:tls.key=C:\keys/a=b".parse().unwrap();
        assert_eq!((&*parsed.entry.to_string(), parsed.file), ("shop/tls:tls.key", r"C:\keys/a=b".into()));
        for text in ["tls=file", "tls:key", "tls:key=", "a/b/c:key=file", "tls:a/b=file", "tls:..=file", ":key=file"] {
            assert!(text.parse::<SecretFromFile>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_value_in_the_place_of_a_variable_is_not_repeated() {
        let error = "db:password=hunter2!".parse::<SecretFromVariable>().unwrap_err();
        assert!(!error.to_string().contains("hunter2"), "{error}");
    }

    #[test]
    fn a_prerequisite_is_named_as_reports_name_it() {
        let text = "HelmRelease/kube-system/cilium";
        assert_eq!(text.parse::<Prerequisite>().unwrap().id().to_string(), text);
        for text in ["HelmRelease/cilium", "Deployment/kube-system/cilium", "Kustomization/a/b/c"] {
            assert!(text.parse::<Prerequisite>().is_err(), "{text}");
        }
    }
}
