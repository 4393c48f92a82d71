//! Names that Kubernetes or Git constrain.

use crate::error::{Error, Result};

macro_rules! validated_text {
    ($(#[$doc:meta])* $name:ident, $is_valid:expr, $expected:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $name(String);

        impl std::str::FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                let is_valid: fn(&str) -> bool = $is_valid;
                if is_valid(text) { Ok(Self(text.to_owned())) } else { Err(Error::usage(concat!("expected ", $expected))) }
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.write_str(&self.0)
            }
        }
    };
}
pub(crate) use validated_text;

validated_text!(
    /// A name fit for a namespace.
    DnsLabel,
    is_dns_label,
    "at most 63 lower-case letters, digits and inner `-`, such as `flux-system`"
);
validated_text!(
    /// A name fit for a Secret or a domain.
    DnsName,
    is_dns_name,
    "lower-case letters, digits and inner `-` or `.`, such as `flux-system` or `cluster.local`"
);
validated_text!(
    /// The key of a label or a taint.
    LabelKey,
    |text| match text.split_once('/') {
        Some((prefix, name)) => is_dns_name(prefix) && is_word(name),
        None => is_word(text),
    },
    "a Kubernetes key such as `CriticalAddonsOnly` or `example.com/infra`"
);
validated_text!(
    /// One folder under `clusters/`.
    ClusterName,
    is_word,
    "a name of at most 63 letters, digits and inner `-`, `_` or `.`, such as `prod`"
);
validated_text!(
    /// A branch that Git accepts.
    Branch,
    |text| text.len() <= 200 && !text.contains('\0') && git2::Branch::name_is_valid(text).unwrap_or(false),
    "a Git branch name such as `main` or `env/prod`"
);
validated_text!(
    /// The part of an image's name before the controller's.
    Registry,
    |text| {
        text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '[')
            && !text.contains("://")
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:[]".contains(c))
    },
    "a registry and path without a scheme, such as `registry.example.com/fluxcd`"
);

fn is_word(text: &str) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(is_alphanumeric)
        && text.ends_with(is_alphanumeric)
        && text.chars().all(|c| is_alphanumeric(c) || "-_.".contains(c))
}

fn is_dns_label(text: &str) -> bool {
    is_word(text) && !text.contains(|c: char| c.is_ascii_uppercase() || "_.".contains(c))
}

fn is_dns_name(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_label)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn toleration_keys_follow_the_rule_for_labels() {
        for key in ["CriticalAddonsOnly", "node-role.kubernetes.io/control-plane", "123", "true"] {
            assert!(key.parse::<LabelKey>().is_ok(), "{key}");
        }
        for key in ["", "a b", "a/b/c", "Example.com/a", "a\nb", "-a"] {
            assert!(key.parse::<LabelKey>().is_err(), "{key}");
        }
    }

    #[test]
    fn branches_follow_git() {
        assert!("env/prod".parse::<Branch>().is_ok());
        for name in ["", "a..b", "-a", "a b", "a:b", "a\0b", "a.lock"] {
            assert!(name.parse::<Branch>().is_err(), "{name}");
        }
    }
}
