//! The command that `status` suggests.

use crate::manifests::ClusterRequest;
use crate::settings::OptionId::{CaFile, Config, Context, Hostname, Kubeconfig, Name, Namespace, Url};
use crate::state::{Address, ClusterState};

/// The shortest command that repairs this cluster.
pub fn repair_command(state: &ClusterState, request: &ClusterRequest) -> String {
    if request.settings.has(Config) {
        return request.settings.only(|id| matches!(id, Config | Name)).command_line("bootstrap");
    }
    let mut settings =
        request.settings.only(|id| matches!(id, Kubeconfig | Context | Namespace | Hostname | Url | CaFile));
    let address = Address::recalled(&state.sync_secret(), state.sync().url());
    match &address {
        Some(Address::Hosted { provider, hostname, .. }) if provider.public_host().as_ref() != Some(hostname) => {
            settings.put(Hostname, hostname)
        }
        Some(Address::Plain(url)) if !settings.has(Hostname) && !settings.has(Url) => settings.put(Url, url),
        _ => {}
    }
    let provider = request.options.repository.provider.or(address.as_ref().map(Address::provider));
    settings
        .command_line(&format!("bootstrap {}", provider.map_or("PROVIDER".to_owned(), |provider| provider.to_string())))
}
