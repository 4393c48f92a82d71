//! The commands that `status` suggests. They are built from options, so that each can be run as it is printed.

use crate::settings::{Command, OptionId, Scope, Settings};
use crate::state::{Address, ClusterState, ObservedCluster};
use crate::values::Provider;

/// What a bootstrap needs to reach the same cluster and the same repository as this `status` did.
pub struct Repair {
    provider: Option<Provider>,
    settings: Settings,
}

/// The config file, and the options without which it could lead to another cluster.
pub fn beside_config_file(given: &Settings) -> Settings {
    use OptionId::{Config, Context, Kubeconfig, Name, Namespace, Server};
    given.only(|id| matches!(id, Config | Name | Kubeconfig | Context | Server | Namespace))
}

impl Repair {
    pub fn new(observed: &ObservedCluster, state: &ClusterState) -> Self {
        use OptionId::{Config, Hostname, Timeout, Url};
        let given = &observed.request.settings;
        if given.has(Config) {
            return Self { provider: None, settings: beside_config_file(given) };
        }
        let leads_there = |id: OptionId| {
            let spec = id.spec();
            spec.commands.contains(&Command::Bootstrap)
                && spec.scope != Scope::Run
                && ![OptionId::Provider, Timeout].contains(&id)
        };
        let mut settings = given.only(leads_there);
        let found = observed.sync.known().map(|observation| observation.repository.address.clone());
        let address = found.or_else(|| Address::recalled(&state.sync_secret(), state.sync().url()));
        match &address {
            Some(Address::Hosted { provider, hostname, .. }) if provider.public_host().as_ref() != Some(hostname) => {
                settings.put(Hostname, hostname)
            }
            Some(Address::Plain(url)) if !settings.has(Hostname) && !settings.has(Url) => settings.put(Url, url),
            _ => {}
        }
        let provider = observed.request.options.repository.provider.or(address.as_ref().map(Address::provider));
        if provider.is_none() && !settings.has(Url) {
            settings.put(Url, "URL");
        }
        Self { provider, settings }
    }

    /// The command that brings the cluster back to what Git holds. It cannot undo a change that was made in Git.
    pub fn of_cluster(&self, more: &[(OptionId, &str)]) -> String {
        self.with_commit(&[&[(OptionId::Only, "cluster")], more].concat())
    }

    pub fn with_commit(&self, more: &[(OptionId, &str)]) -> String {
        let mut settings = self.settings.clone();
        more.iter().for_each(|(option, value)| settings.put(*option, value));
        settings.command_line(&self.provider.map_or("bootstrap".to_owned(), |provider| format!("bootstrap {provider}")))
    }
}
