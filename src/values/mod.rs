//! Validated values such as URLs, names and durations. A value of one of these types has been checked, and is safe to
//! put into YAML, a URL or a path.

mod address;
mod duration;
mod host;
mod keywords;
mod names;
mod path;
mod private_url;
pub mod revision;
mod version;

pub use address::{Endpoint, Hostname, ProjectPath, RepositoryUrl, Scheme};
pub use duration::GoDuration;
pub use host::{Provider, TeamAccess, Visibility, github_api_url};
pub use keywords::Keyword;
pub(crate) use keywords::keywords;
pub(crate) use names::validated_text;
pub use names::{Branch, ClusterName, DnsLabel, DnsName, LabelKey, Registry};
pub use path::ClusterPath;
pub use private_url::without_secrets;
pub use version::{FluxVersion, VersionChoice};

/// The hash of a Git commit.
pub type CommitId = git2::Oid;
