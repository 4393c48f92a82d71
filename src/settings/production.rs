//! The values of the options that ready Flux for production: webhooks, cloud identities, proxies, shards and storage.

use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;
use url::Url;

use crate::error::{Error, Result};
use crate::values::{DnsLabel, DnsName, validated_text};

validated_text!(
    /// The address at which a Git host reaches the `webhook-receiver` Service.
    WebhookUrl,
    |text| is_plain_url(text, &["https", "http"]),
    "an address without a login or a query, such as `https://flux.example.com`"
);

validated_text!(
    /// A proxy's address. It is committed, so it holds no login.
    ProxyUrl,
    |text| is_plain_url(text, &["http", "https", "socks5", "socks5h"]),
    "an address such as `http://proxy.example.com:3128`, without a login, since it is committed to Git"
);

validated_text!(
    /// An entry of `NO_PROXY`.
    ProxyException,
    |text| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/*[]".contains(c)),
    "a host, a domain or a range, such as `git.example.com` or `10.0.0.0/8`"
);

validated_text!(
    /// A name that still makes a valid label after `kustomize-controller-`.
    ShardName,
    |text| text.len() <= 42 && text.parse::<DnsLabel>().is_ok(),
    "at most 42 lower-case letters, digits and inner `-`, such as `shard1`"
);

fn is_plain_url(text: &str, schemes: &[&str]) -> bool {
    text.chars().all(|c| c.is_ascii_graphic() && !"@?#$".contains(c))
        && Url::parse(text).is_ok_and(|url| schemes.contains(&url.scheme()) && url.has_host() && text.contains("://"))
}

impl WebhookUrl {
    /// The whole address of a Receiver's path.
    pub fn with_path(&self, path: &str) -> String {
        format!("{}{path}", self.trim_end_matches('/'))
    }
}

/// `CONTROLLER:CLOUD:IDENTITY`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WorkloadIdentity {
    pub controller: DnsLabel,
    pub identity: CloudIdentity,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CloudIdentity {
    Aws { role: String },
    Gcp { account: String },
    Azure { tenant: String, client: String },
}

impl FromStr for WorkloadIdentity {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        static FORM: LazyLock<Regex> = LazyLock::new(|| {
            let aws = r"aws:(?<role>arn:aws[a-z-]*:iam::\d{12}:role/[\w+=,.@/-]+)";
            let gcp = r"gcp:(?<account>[\w.-]+@[\w.-]+\.\w+)";
            let azure = r"azure:(?<tenant>[\w.-]+)/(?<client>[\w-]+)";
            Regex::new(&format!(r"(?-u)^(?<controller>[a-z0-9-]+):(?:{aws}|{gcp}|{azure})$"))
                .expect("the pattern is fixed")
        });
        let found = FORM.captures(text).ok_or_else(|| {
            Error::usage("expected a controller, a cloud and an identity in one of these forms").details([
                "source-controller:aws:arn:aws:iam::111122223333:role/flux",
                "source-controller:gcp:flux@PROJECT.iam.gserviceaccount.com",
                "source-controller:azure:TENANT_ID/CLIENT_ID",
            ])
        })?;
        let part = |name| found.name(name).map(|part| part.as_str().to_owned());
        let identity = match (part("role"), part("account")) {
            (Some(role), _) => CloudIdentity::Aws { role },
            (_, Some(account)) => CloudIdentity::Gcp { account },
            _ => CloudIdentity::Azure { tenant: found["tenant"].to_owned(), client: found["client"].to_owned() },
        };
        Ok(Self { controller: found["controller"].parse()?, identity })
    }
}

/// `SIZE[:CLASS]`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ArtifactStorage {
    pub size: String,
    pub class: Option<DnsName>,
}

impl FromStr for ArtifactStorage {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid = || Error::usage("expected a size and maybe a storage class, such as `10Gi` or `10Gi:fast`");
        let (size, class) = text.split_once(':').map_or((text, None), |(size, class)| (size, Some(class)));
        let number = ["Mi", "Gi", "Ti", "M", "G", "T"].iter().find_map(|unit| size.strip_suffix(unit));
        let is_number = |number: &str| {
            number.chars().all(|c| c.is_ascii_digit() || c == '.')
                && number.parse::<f64>().is_ok_and(|number| number > 0.0)
        };
        if !number.is_some_and(is_number) {
            return Err(invalid());
        }
        Ok(Self { size: size.to_owned(), class: class.map(str::parse).transpose().map_err(|_| invalid())? })
    }
}
