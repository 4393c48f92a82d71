//! Options about reaching the cluster and about the run itself.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, ValueHint};

use crate::settings::choices::{Allow, Only, OrEmpty, Output, Sensitive, Switch};
use crate::values::GoDuration;

#[derive(Debug, Clone, Args)]
pub struct KubeFlags {
    /// Kubeconfig to use in place of KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub kubeconfig: Option<OrEmpty<PathBuf>>,
    /// Context to use in place of the current one
    #[arg(long, value_name = "NAME")]
    pub context: Option<OrEmpty<String>>,
    /// Cluster of the kubeconfig to use
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    pub cluster: Option<OrEmpty<String>>,
    /// User of the kubeconfig to use
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    pub user: Option<OrEmpty<String>>,
    /// Address of the API server
    #[arg(long, value_name = "URL", hide_short_help = true)]
    pub server: Option<OrEmpty<String>>,
    /// Bearer token for the API server
    #[arg(long, hide_short_help = true)]
    pub token: Option<Sensitive>,
    /// Certificate authority of the API server
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, hide_short_help = true)]
    pub certificate_authority: Option<OrEmpty<String>>,
    /// Client certificate for the API server
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, hide_short_help = true)]
    pub client_certificate: Option<OrEmpty<String>>,
    /// Key of the client certificate
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, hide_short_help = true)]
    pub client_key: Option<OrEmpty<String>>,
    /// Name to expect in the API server's certificate
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    pub tls_server_name: Option<OrEmpty<String>>,
    /// Do not check the API server's certificate
    #[arg(long, hide_short_help = true)]
    pub insecure_skip_tls_verify: Option<Switch>,
    /// User to impersonate
    #[arg(long = "as", value_name = "USER", hide_short_help = true)]
    pub as_user: Option<OrEmpty<String>>,
    /// Group to impersonate
    #[arg(long, value_name = "GROUP", hide_short_help = true)]
    pub as_group: Option<Vec<String>>,
    /// UID to impersonate
    #[arg(long, value_name = "UID", hide_short_help = true)]
    pub as_uid: Option<OrEmpty<String>>,
    /// Extra field of the user to impersonate
    #[arg(long, value_name = "KEY=VALUE", hide_short_help = true)]
    pub as_user_extra: Option<Vec<String>>,
    /// Ask the API server for uncompressed answers
    #[arg(long, hide_short_help = true)]
    pub disable_compression: Option<Switch>,
    /// Accepted for flux's sake; it has no effect
    #[arg(long, value_name = "FOLDER", hide_short_help = true)]
    pub cache_dir: Option<String>,
    /// Accepted for flux's sake; it has no effect
    #[arg(long, value_name = "NUMBER", hide_short_help = true)]
    pub kube_api_burst: Option<String>,
    /// Accepted for flux's sake; it has no effect
    #[arg(long, value_name = "NUMBER", hide_short_help = true)]
    pub kube_api_qps: Option<String>,
}

#[derive(Debug, Clone, Args)]
pub struct RunFlags {
    /// Read options from this file; flags beat it
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub config: Option<PathBuf>,
    /// Print the plan and change nothing
    #[arg(long)]
    pub dry_run: Option<Switch>,
    /// With --dry-run, exit with 3 if there are changes
    #[arg(long, hide_short_help = true)]
    pub exit_code: Option<Switch>,
    /// Do not ask for confirmation
    #[arg(long, short)]
    pub yes: Option<Switch>,
    /// As --yes, and wait for a new key to be registered even without a terminal
    #[arg(long, short, hide_short_help = true)]
    pub silent: Option<Switch>,
    /// Never prompt
    #[arg(long, hide_short_help = true)]
    pub no_input: Option<Switch>,
    /// Pass a guard
    #[arg(long, value_name = "GUARDS", value_delimiter = ',', hide_short_help = true)]
    pub allow: Option<Vec<Allow>>,
    /// Take over a Flux that Helm or the operator manages
    #[arg(long, hide_short_help = true)]
    pub force: Option<Switch>,
    /// Do only the repository's half or the cluster's
    #[arg(long, value_name = "HALF", hide_short_help = true)]
    pub only: Option<Only>,
    /// How many clusters of a fleet run at once [default: 16]
    #[arg(long, value_name = "NUMBER", hide_short_help = true)]
    pub jobs: Option<NonZeroUsize>,
    /// Limit for the whole run [default: 5m]
    #[arg(long, value_name = "DURATION")]
    pub timeout: Option<GoDuration>,
    /// Form of the report on stdout [default: text]
    #[arg(long, short, value_name = "FORMAT", hide_short_help = true)]
    pub output: Option<Output>,
    /// Show whole diffs, every object and each step's time
    #[arg(long, hide_short_help = true)]
    pub verbose: Option<Switch>,
}

/// Options that each belong to one command other than `bootstrap`.
#[derive(Debug, Clone, Args)]
pub struct CommandFlags {
    /// Print every object after patches, added controllers included
    #[arg(long)]
    pub built: Option<Switch>,
    /// Rotate only a credential older than this, such as 90d
    #[arg(long, value_name = "AGE")]
    pub older_than: Option<humantime::Duration>,
    /// Keep Flux's namespace and whatever else is in it
    #[arg(long)]
    pub keep_namespace: Option<Switch>,
    /// Also remove the flux-system folder from Git
    #[arg(long)]
    pub delete_manifests: Option<Switch>,
}
