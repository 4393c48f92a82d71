//! What the user asks for: the table of options, the config file, and the way that they combine into a request.

mod choices;
pub mod config_file;
mod field;
mod fleet;
mod inputs;
mod layer;
pub mod options;
mod paths;
mod production;
mod range;
mod request;
mod schema;
mod source;
mod spec;
mod table;

pub use choices::{
    Allow, Consent, Curve, Extra, FeatureGate, FileInput, KeyAlgorithm, LogLevel, Only, Size, Source, Wait, chosen,
    is_on, listed,
};
pub use field::ValueKind;
pub use inputs::{Prerequisite, SecretEntry, SecretFromFile, SecretFromVariable, Variable};
pub use layer::Settings;
pub use production::{
    ArtifactStorage, CloudIdentity, ProxyException, ProxyUrl, ShardName, WebhookUrl, WorkloadIdentity,
};
pub use request::{ClusterSettings, Request};
pub use schema::config_schema;
pub use source::{ArtifactUrl, SyncAuth, SyncRef};
pub use spec::{Command, OptionSpec, Scope, Stored};
pub use table::{
    CredentialOptions, CustomisationOptions, InstallOptions, KubeOptions, OptionId, Options, ProductionOptions,
    RepositoryOptions,
};
