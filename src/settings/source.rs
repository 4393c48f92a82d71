//! The values of the options that say what a cluster follows, if it is not the branch with a stored credential.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;

use super::range::VersionRange;
use crate::error::{Error, Result};
use crate::values::keywords;

/// `oci://REGISTRY/NAME:TAG`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ArtifactUrl {
    /// The host, with its port if it has one.
    pub registry: String,
    pub name: String,
    pub tag: String,
}

impl ArtifactUrl {
    /// The URL without its tag, as an OCIRepository takes it.
    pub fn repository(&self) -> String {
        format!("oci://{}/{}", self.registry, self.name)
    }
}

impl FromStr for ArtifactUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // The forms of a name and of a tag are those of the OCI distribution specification.
        static FORM: LazyLock<Regex> = LazyLock::new(|| {
            let registry = r"(?:[a-zA-Z0-9][a-zA-Z0-9.-]*|\[[0-9a-fA-F:]+\])(?::[0-9]{1,5})?";
            let part = "[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*";
            Regex::new(&format!(r"(?-u)^oci://({registry})/({part}(?:/{part})*):(\w[\w.-]*)$"))
                .expect("the pattern is fixed")
        });
        let invalid = || {
            Error::usage(
                "expected a registry, a lower-case name and a tag, as in `oci://registry.example.com/fleet:prod`",
            )
        };
        let (_, [registry, name, tag]) = FORM.captures(text).ok_or_else(invalid)?.extract();
        // Clients take a first part without a dot or a port for a part of a name on Docker Hub.
        let is_host = registry.contains(['.', ':']) || registry == "localhost";
        if !is_host || tag.len() > 128 || registry.len() + name.len() >= 255 {
            return Err(invalid());
        }
        Ok(Self { registry: registry.to_owned(), name: name.to_owned(), tag: tag.to_owned() })
    }
}

impl fmt::Display for ArtifactUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.repository(), self.tag)
    }
}

keywords! {
    /// How a cluster reaches its source without a stored credential.
    SyncAuth {
        /// The source is public.
        None = "none",
        Aws = "aws",
        Azure = "azure",
        Gcp = "gcp",
    }
}

impl SyncAuth {
    /// The source's `spec.provider`, if it needs one.
    pub fn provider(self) -> Option<String> {
        (self != Self::None).then(|| self.to_string())
    }
}

/// `tag:NAME` or `semver:RANGE`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SyncRef {
    Tag(String),
    Semver(VersionRange),
}

impl SyncRef {
    /// The field of the source's `spec.ref`, and its value.
    pub fn field(&self) -> (&'static str, &str) {
        match self {
            Self::Tag(name) => ("tag", name),
            Self::Semver(range) => ("semver", &range.text),
        }
    }

    /// The one of these tags that the cluster follows.
    pub fn pick<'a>(&self, tags: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
        match self {
            Self::Tag(name) => tags.into_iter().find(|tag| tag == name),
            Self::Semver(range) => range.pick(tags),
        }
    }
}

impl FromStr for SyncRef {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_tag = |name: &str| !name.contains('\0') && git2::Reference::is_valid_name(&format!("refs/tags/{name}"));
        let parsed = match text.split_once(':') {
            Some(("tag", name)) if is_tag(name) => Some(Self::Tag(name.to_owned())),
            Some(("semver", range)) => VersionRange::parse(range).map(Self::Semver),
            _ => None,
        };
        parsed.ok_or_else(|| {
            Error::usage("expected a tag or a range of versions, as in `tag:v1.2.0` or `semver:>=1.2 <2`")
        })
    }
}

impl fmt::Display for SyncRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (field, value) = self.field();
        write!(formatter, "{field}:{value}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_artifact_has_a_host_a_name_and_a_tag() {
        for text in ["oci://r.example.com/fleet:prod", "oci://localhost:5000/a/b__c:V_1.0-a", "oci://[::1]:5000/a:1"] {
            assert_eq!(text.parse::<ArtifactUrl>().unwrap().to_string(), text);
        }
        for text in [
            "r.example.com/fleet:prod",
            "oci://r.example.com/fleet",
            "oci://r.example.com:5000/fleet",
            "oci://acme/fleet:prod",
            "oci://r.example.com/Fleet:prod",
            "oci://r.example.com/a/../b:prod",
            "oci://me:hunter2@r.example.com/fleet:prod",
            "oci://r.example.com/fleet@sha256:00",
            "oci://r.example.com/fleet:prod\n",
        ] {
            assert!(!text.parse::<ArtifactUrl>().unwrap_err().to_string().contains("hunter2"), "{text}");
        }
    }

    #[test]
    fn a_reference_is_a_tag_or_a_range() {
        for text in ["tag:prod/v1", "semver:*", "semver:>=1.2.0-0 <2", "semver:1.x || ^v2.1", "semver:1.2 - 1.4.5"] {
            assert_eq!(text.parse::<SyncRef>().unwrap().to_string(), text);
        }
        for text in ["v1", "tag:", "tag:a b", "tag:a\0", "semver:", "semver:latest", "semver:>=", "branch:main"] {
            assert!(text.parse::<SyncRef>().is_err(), "{text}");
        }
    }
}
