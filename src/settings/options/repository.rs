//! Options about the repository, the ways into it, and the commit.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use crate::host::{Provider, TeamAccess, Visibility};
use crate::settings::choices::{Curve, KeyAlgorithm, OrEmpty, Sensitive, Switch, chosen, is_on};
use crate::values::{Branch, Endpoint, Hostname};

#[derive(Debug, Clone, Args)]
pub struct RepositoryFlags {
    /// The kind of Git host, for a cluster that does not say
    #[arg(long, hide_short_help = true)]
    pub provider: Option<Provider>,
    /// User, organisation or group that owns the project
    #[arg(long, value_name = "NAME")]
    pub owner: Option<String>,
    /// Name of the project
    #[arg(long, value_name = "NAME")]
    pub repository: Option<String>,
    /// Self-hosted server, with its port and URL prefix if any
    #[arg(long, value_name = "HOST")]
    pub hostname: Option<OrEmpty<Hostname>>,
    // Parsed later, because a refusal here would echo a password in it.
    /// Web, clone or SSH URL of the repository
    #[arg(long)]
    pub url: Option<String>,
    /// Branch to sync [default: the repository's default branch]
    #[arg(long, value_parser = |text: &str| text.strip_prefix("refs/heads/").unwrap_or(text).parse::<Branch>())]
    pub branch: Option<Branch>,
    /// SSH address for the cluster [default: the one that the host reports]
    #[arg(long, value_name = "HOST", hide_short_help = true)]
    pub ssh_hostname: Option<OrEmpty<Endpoint>>,
    /// Extra certificate authorities for the host's API, Git and downloads
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, hide_short_help = true)]
    pub ca_file: Option<OrEmpty<PathBuf>>,
    /// Make a new project private [default: true]
    #[arg(long, hide_short_help = true)]
    pub private: Option<Switch>,
    /// Who can see a new project [default: private]
    #[arg(long, hide_short_help = true)]
    pub visibility: Option<Visibility>,
    /// Give a team access, as TEAM or TEAM:PERMISSION [default permission: maintain]
    #[arg(long, value_delimiter = ',', hide_short_help = true)]
    pub team: Option<Vec<OrEmpty<TeamAccess>>>,
    /// Also set the visibility, default branch and team permissions of an existing project
    #[arg(long, hide_short_help = true)]
    pub reconcile: Option<Switch>,
    /// Accepted for flux's sake; the owner's kind is detected
    #[arg(long, hide_short_help = true)]
    pub personal: Option<Switch>,
    /// Let `bootstrap git` send credentials over plain HTTP
    #[arg(long, hide_short_help = true)]
    pub allow_insecure_http: Option<Switch>,
}

#[derive(Debug, Clone, Args)]
pub struct CredentialFlags {
    /// Let the deploy key push, as image automation needs
    #[arg(long, value_parser = Switch::or::<false>)]
    pub read_write_key: Option<Switch>,
    /// Give the cluster the access token in place of a deploy key
    #[arg(long, value_parser = Switch::or::<false>)]
    pub token_auth: Option<Switch>,
    /// Give the cluster a GitLab deploy token in place of a deploy key
    #[arg(long, value_parser = Switch::or::<false>, hide_short_help = true)]
    pub deploy_token_auth: Option<Switch>,
    /// Use this SSH key in place of a new one
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, hide_short_help = true)]
    pub private_key_file: Option<OrEmpty<PathBuf>>,
    /// Take the SSH host keys from this file in place of a scan
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, hide_short_help = true)]
    pub known_hosts_file: Option<OrEmpty<PathBuf>>,
    /// Algorithm of a new key [default: ecdsa]
    #[arg(long, value_name = "ALGORITHM", hide_short_help = true)]
    pub ssh_key_algorithm: Option<KeyAlgorithm>,
    /// Curve of a new ECDSA key [default: p384]
    #[arg(long, value_name = "CURVE", hide_short_help = true)]
    pub ssh_ecdsa_curve: Option<Curve>,
    /// Size of a new RSA key [default: 2048]
    #[arg(long, value_name = "BITS", value_parser = clap::value_parser!(u16).range(2048..=8192), hide_short_help = true)]
    pub ssh_rsa_bits: Option<u16>,
    /// Scan only for host keys of these algorithms
    #[arg(long, value_name = "ALGORITHMS", value_delimiter = ',', hide_short_help = true)]
    pub ssh_hostkey_algos: Option<Vec<OrEmpty<String>>>,
    /// Log in as this GitHub App, and have the cluster do so too
    #[arg(long, value_name = "ID", hide_short_help = true)]
    pub github_app_id: Option<OrEmpty<u64>>,
    /// The App's installation on the project's owner
    #[arg(long, value_name = "ID", hide_short_help = true)]
    pub github_app_installation_id: Option<u64>,
    /// The App's private key
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, hide_short_help = true)]
    pub github_app_private_key_file: Option<PathBuf>,
    /// User name for `bootstrap git` [default: git]
    #[arg(long, short, value_name = "NAME", hide_short_help = true)]
    pub username: Option<String>,
    /// Password for `bootstrap git`, or the SSH key's passphrase; prefer GIT_PASSWORD
    #[arg(long, short, allow_hyphen_values = true, hide_short_help = true)]
    pub password: Option<Sensitive>,
    /// Send the password of `bootstrap git` as a bearer token
    #[arg(long, value_parser = Switch::or::<false>, hide_short_help = true)]
    pub with_bearer_token: Option<Switch>,
}

#[derive(Debug, Clone, Args)]
pub struct CommitFlags {
    /// Open a pull or merge request in place of pushing to the branch
    #[arg(long)]
    pub pull_request: Option<Switch>,
    /// Open the pull request, wait until it is merged, then finish
    #[arg(long, hide_short_help = true)]
    pub wait_for_merge: Option<Switch>,
    /// Author of the commit [default: Flux]
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    pub author_name: Option<OrEmpty<String>>,
    /// The author's address [default: Git's user.email, else a no-reply address]
    #[arg(long, value_name = "ADDRESS", hide_short_help = true)]
    pub author_email: Option<OrEmpty<String>>,
    /// Message of the commit, in place of Bowline's
    #[arg(long, value_name = "TEXT", hide_short_help = true)]
    pub commit_message: Option<OrEmpty<String>>,
    /// A last paragraph for the message, such as '[ci skip]'
    #[arg(long, value_name = "TEXT", hide_short_help = true)]
    pub commit_message_appendix: Option<OrEmpty<String>>,
    /// Sign the commit with a key of this OpenPGP key ring
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, hide_short_help = true)]
    pub gpg_key_ring: Option<OrEmpty<PathBuf>>,
    /// The key of the ring to sign with
    #[arg(long, value_name = "ID", hide_short_help = true)]
    pub gpg_key_id: Option<OrEmpty<String>>,
    /// Passphrase of the OpenPGP key
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, hide_short_help = true)]
    pub gpg_passphrase: Option<Sensitive>,
    /// Sign the commit with this SSH key
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, hide_short_help = true)]
    pub ssh_signing_key_file: Option<OrEmpty<PathBuf>>,
    /// Passphrase of the SSH signing key
    #[arg(long, alias = "ssh-signing-passphrase", value_name = "TEXT", allow_hyphen_values = true)]
    #[arg(hide_short_help = true)]
    pub ssh_signing_password: Option<Sensitive>,
    /// Sign the commit with the key of --private-key-file
    #[arg(long, hide_short_help = true)]
    pub ssh_signing_reuse_private_key: Option<Switch>,
}

impl CommitFlags {
    pub fn is_signed(&self) -> bool {
        chosen(&self.gpg_key_ring).or(chosen(&self.ssh_signing_key_file)).is_some()
            || is_on(self.ssh_signing_reuse_private_key)
    }

    pub fn is_proposed(&self) -> bool {
        is_on(self.pull_request) || is_on(self.wait_for_merge)
    }
}
