//! Options about what is installed and what it syncs.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use crate::manifests::components::LogLevel;
use crate::settings::choices::{
    ContainerName, ControllerArgument, Extra, FeatureGate, NodeLabel, OrEmpty, Sensitive, Size, Switch,
};
use crate::values::{ClusterName, ClusterPath, DnsLabel, DnsName, GoDuration, LabelKey, Registry, VersionChoice};

#[derive(Debug, Clone, Args)]
pub struct SyncFlags {
    /// Name of the cluster, which syncs clusters/NAME; in a fleet, the clusters to run
    #[arg(long, value_delimiter = ',')]
    pub name: Option<Vec<ClusterName>>,
    /// Folder to sync, in place of clusters/NAME
    #[arg(long, value_name = "FOLDER")]
    pub path: Option<ClusterPath>,
    /// How often Git is polled [default: 1m]
    #[arg(long, value_name = "DURATION")]
    pub interval: Option<OrEmpty<GoDuration>>,
    /// How often everything is reconciled [default: 10m]
    #[arg(long, value_name = "DURATION")]
    pub sync_period: Option<OrEmpty<GoDuration>>,
    /// Secret that holds the cluster's credential [default: flux-system]
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    pub secret_name: Option<OrEmpty<DnsName>>,
    /// Have the cluster fetch Git submodules
    #[arg(long, value_parser = Switch::or::<false>, hide_short_help = true)]
    pub recurse_submodules: Option<Switch>,
    /// Have the cluster check out only these folders
    #[arg(long, value_name = "FOLDERS", value_delimiter = ',', hide_short_help = true)]
    pub sparse_checkout: Option<Vec<OrEmpty<ClusterPath>>>,
}

#[derive(Debug, Clone, Args)]
pub struct ComponentFlags {
    /// Flux version, or `latest` [default: the installed one, else v2.8.8]
    #[arg(id = "flux_version", long = "version", short = 'v', value_name = "VERSION")]
    pub version: Option<OrEmpty<VersionChoice>>,
    /// More of Flux's controllers, or others as NAME=FILE, FOLDER or URL
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub components_extra: Option<Vec<OrEmpty<Extra>>>,
    /// Flux's main controllers [default: source, kustomize, helm and notification]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', hide_short_help = true)]
    pub components: Option<Vec<OrEmpty<DnsLabel>>>,
    /// Namespace of Flux [default: flux-system]
    #[arg(long, short, value_name = "NAME", hide_short_help = true)]
    pub namespace: Option<DnsLabel>,
    /// Where the controllers' images are [default: ghcr.io/fluxcd]
    #[arg(long)]
    pub registry: Option<OrEmpty<Registry>>,
    /// Secret to pull the images with
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    pub image_pull_secret: Option<OrEmpty<DnsName>>,
    /// Write the image pull Secret from USER:PASSWORD
    #[arg(long, value_name = "USER:PASSWORD", hide_short_help = true)]
    pub registry_creds: Option<Sensitive>,
    /// Taints that the controllers tolerate
    #[arg(long, value_name = "KEYS", value_delimiter = ',')]
    pub toleration_keys: Option<Vec<OrEmpty<LabelKey>>>,
    /// Have the controllers watch every namespace [default: true]
    #[arg(long, value_parser = Switch::or::<true>, hide_short_help = true)]
    pub watch_all_namespaces: Option<Switch>,
    /// Keep other namespaces from reaching the controllers [default: true]
    #[arg(long, value_parser = Switch::or::<true>, hide_short_help = true)]
    pub network_policy: Option<Switch>,
    /// The cluster's DNS domain [default: cluster.local]
    #[arg(long, value_name = "DOMAIN", hide_short_help = true)]
    pub cluster_domain: Option<OrEmpty<DnsName>>,
    /// The controllers' log level [default: info]
    #[arg(long, value_name = "LEVEL", hide_short_help = true)]
    pub log_level: Option<LogLevel>,
    /// The release's manifests.tar.gz or its unpacked folder, in place of a download
    #[arg(long, value_name = "PATH", value_hint = ValueHint::AnyPath, hide_short_help = true)]
    pub manifests: Option<OrEmpty<PathBuf>>,
    /// Mirror of Flux's release page [env: BOWLINE_RELEASES_URL]
    #[arg(long, value_name = "URL", hide_short_help = true)]
    pub releases_url: Option<url::Url>,
}

#[derive(Debug, Clone, Args)]
pub struct CustomisationFlags {
    /// Add an argument to a controller
    #[arg(long, value_name = "CONTROLLER:ARG")]
    pub controller_arg: Option<Vec<OrEmpty<ControllerArgument>>>,
    /// Patch the manifests, by strategic merge or JSON 6902
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub patch: Option<Vec<OrEmpty<PathBuf>>>,
    /// Turn a controller's feature on or off
    #[arg(long, value_name = "CONTROLLER:NAME=BOOL", value_delimiter = ',', hide_short_help = true)]
    pub feature_gate: Option<Vec<OrEmpty<FeatureGate>>>,
    /// Run Flux's controllers only on nodes with this label
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', hide_short_help = true)]
    pub node_selector: Option<Vec<OrEmpty<NodeLabel>>>,
    /// Concurrency and limits of the kustomize and helm controllers
    #[arg(long, hide_short_help = true)]
    pub size: Option<Size>,
    /// Lock the controllers down for tenants that do not trust each other
    #[arg(long, value_parser = Switch::or::<false>, hide_short_help = true)]
    pub multitenant: Option<Switch>,
    /// Use this file as flux-system's kustomization.yaml
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, hide_short_help = true)]
    pub kustomization_override: Option<OrEmpty<PathBuf>>,
    /// Let the cluster decrypt SOPS files with this age key
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, hide_short_help = true)]
    pub sops_age_key_file: Option<OrEmpty<PathBuf>>,
    /// A container of an added controller that takes --sync-period
    #[arg(long, value_name = "CONTROLLER:CONTAINER", value_delimiter = ',', hide_short_help = true)]
    pub sync_period_container: Option<Vec<OrEmpty<ContainerName>>>,
    /// Pipe the components through this program before they are committed
    #[arg(long, value_name = "PROGRAM", value_hint = ValueHint::ExecutablePath, hide_short_help = true)]
    pub post_renderer: Option<OrEmpty<PathBuf>>,
    /// An argument for the post-renderer
    #[arg(long, value_name = "ARG", allow_hyphen_values = true, hide_short_help = true)]
    pub post_renderer_args: Option<Vec<OrEmpty<String>>>,
}
