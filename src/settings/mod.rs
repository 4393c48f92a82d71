//! What the user asks for: the table of options, the config file, and the way that they combine into a request.

mod choices;
pub mod config_file;
mod field;
mod layer;
mod paths;
mod production;
mod request;
mod schema;
mod spec;
mod table;

pub use choices::{
    Allow, Curve, Extra, FeatureGate, FileInput, KeyAlgorithm, LogLevel, Only, Size, Source, chosen, is_on, listed,
};
pub use field::ValueKind;
pub use layer::Settings;
pub use production::{
    ArtifactStorage, CloudIdentity, ProxyException, ProxyUrl, ShardName, WebhookUrl, WorkloadIdentity,
};
pub use request::{ClusterSettings, Request};
pub use schema::config_schema;
pub use spec::{Command, OptionSpec, Scope, Stored};
pub use table::{
    CredentialOptions, CustomisationOptions, InstallOptions, KubeOptions, OptionId, Options, ProductionOptions,
};
