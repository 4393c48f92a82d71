//! One cluster's options, together with the content of the files that they name.

use std::collections::BTreeMap;
use std::sync::Arc;

use secrecy::{SecretSlice, SecretString};

use super::added::AddedManifests;
use super::patches::Patch;
use crate::credentials::{GitHubApp, KeyPair};
use crate::settings::{Allow, OptionId, Options, SecretEntry, Settings, is_on};
use crate::values::{ClusterPath, DnsLabel};

#[derive(Clone)]
pub struct ClusterRequest {
    pub settings: Settings,
    /// The same settings as typed values.
    pub options: Options,
    pub inputs: Inputs,
    /// Whether a token that the cluster already has is replaced by this run's.
    pub replaces_token: bool,
    /// The options that were given for this one run, and do not stand in a file or a Terraform resource.
    pub given_for_this_run: Vec<OptionId>,
}

impl ClusterRequest {
    /// Whether there is consent to a loss on this occasion, for the cluster that syncs `destination`.
    pub fn allows_loss(&self, guard: Allow, destination: &ClusterPath) -> bool {
        self.options.run.allows_at(guard, destination) || (self.options.run.allows(guard) && !self.is_allow_standing())
    }

    pub fn is_allow_standing(&self) -> bool {
        !self.given_for_this_run.contains(&OptionId::Allow)
    }

    /// Whether the user has said, on this occasion, that the folder's earlier cluster is gone.
    pub fn declares_replacement(&self) -> bool {
        is_on(self.options.run.replace_cluster) && self.given_for_this_run.contains(&OptionId::ReplaceCluster)
    }
}

/// The content of the files that the options name, read and checked.
#[derive(Clone, Default)]
pub struct Inputs {
    pub certificate_authority: Option<String>,
    pub private_key: Option<KeyPair>,
    pub known_hosts: Option<String>,
    pub github_app: Option<GitHubApp>,
    pub registry_login: Option<(String, SecretString)>,
    /// What the cluster pulls its artifact with: the login, the authorities of the registry, and the signer's key.
    pub artifact_login: Option<(String, SecretString)>,
    pub artifact_authority: Option<String>,
    pub cosign_key: Option<String>,
    /// The values for the user's own Secrets.
    pub secrets: Vec<(SecretEntry, SecretSlice<u8>)>,
    pub age_key: Option<SecretString>,
    pub kustomization: Option<String>,
    pub patches: Vec<Patch>,
    /// The sources of added controllers.
    pub added: BTreeMap<DnsLabel, Arc<AddedManifests>>,
}
