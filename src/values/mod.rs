//! Validated values. Holding one proves that it was checked, and it is safe in YAML, URLs and paths.

mod address;
mod duration;
mod names;
mod path;
pub mod revision;
mod version;

pub use address::{Endpoint, Hostname, ProjectPath, RepositoryUrl, Scheme};
pub use duration::GoDuration;
pub use names::{Branch, ClusterName, DnsLabel, DnsName, LabelKey, Registry};
pub use path::ClusterPath;
pub use version::{FluxVersion, VersionChoice};
