//! Turns a cluster's state back into the config file that would install the same, for `bowline config`.

use std::path::Path;

use super::{Address, ClusterState, link};
use crate::credentials::secret::{Annotation, CredentialKind};
use crate::error::Result;
use crate::manifests::{Installed, in_force};
use crate::settings::{OptionId, Settings, Stored, config_file};
use crate::text::text;
use crate::values::{ClusterName, ClusterPath, RepositoryUrl};

/// `has_writable_key` is what the host says about the cluster's deploy key, if it was asked.
pub fn config_text(state: &ClusterState, address: &Address, has_writable_key: Option<bool>) -> Result<String> {
    let mut settings = settings(state, address)?;
    let mut comments = comments(state, address);
    let uses_key = link::kind_in_use(state.sync(), None) == Some(CredentialKind::Key);
    let secret = state.sync_secret();
    match has_writable_key {
        Some(true) => settings.put(OptionId::ReadWriteKey, true),
        None if uses_key && secret.annotation(Annotation::Provider).is_none() => {
            comments += &text!("# read-write-key: only the host knows; pass {Hostname} with a token to have it read\n"; Hostname);
        }
        _ => {}
    }
    if matches!(address, Address::Plain(_)) && !Address::is_recorded_as_plain(&secret) {
        comments += &text!("# provider: the cluster does not record its kind of host; pass {Provider} if it has an API\n"; Provider);
    }
    Ok(config_file::print(&settings) + &comments)
}

fn settings(state: &ClusterState, address: &Address) -> Result<Settings> {
    let (sync, secret) = (state.sync(), state.sync_secret());
    let mut settings = state.installed.as_settings();
    if let Some(patched) = secret.annotation(Annotation::PatchedOptions) {
        let patched = config_file::parse(patched, &secret.id().to_string(), Path::new(""))?.shared;
        let mut patched = patched.only(|id| {
            id.spec().stored == Stored::InComponents || matches!(id, OptionId::Interval | OptionId::SyncPeriod)
        });
        if patched.has(OptionId::ComponentsExtra) {
            let added = state.installed.record.added.iter().map(ToString::to_string);
            patched.put_all(
                OptionId::ComponentsExtra,
                patched.values(OptionId::ComponentsExtra).map(str::to_owned).chain(added).collect::<Vec<_>>(),
            );
        }
        settings = patched.over(&settings);
    }
    settings = in_force::settings(&state.controllers, sync).over(&settings);
    state.installed.components.as_ref().inspect(|components| settings.put(OptionId::Version, &components.version));
    settings.put(OptionId::Namespace, &state.namespace);
    settings.put(OptionId::Provider, address.provider());
    match address {
        Address::Plain(url) => settings.put(OptionId::Url, url),
        Address::Hosted { provider, hostname, project } => {
            settings.put(OptionId::Owner, &project.owner);
            settings.put(OptionId::Repository, &project.name);
            if provider.public_host().as_ref() != Some(hostname) {
                settings.put(OptionId::Hostname, hostname);
            }
            let is_usual =
                |url: &RepositoryUrl| url.endpoint.host == hostname.endpoint.host && url.endpoint.port.is_none();
            sync.url()
                .filter(|url| url.is_ssh() && !is_usual(url))
                .inspect(|url| settings.put(OptionId::SshHostname, &url.endpoint));
        }
    }
    sync.branch().inspect(|branch| settings.put(OptionId::Branch, branch));
    if sync.follows_release() {
        // The release may be older than the record of this option.
        settings = sync.followed().only(|id| id == OptionId::SyncRef).over(&settings);
    }
    let path = sync.path().unwrap_or_default();
    match path.cluster_name().parse::<ClusterName>() {
        Ok(name) if ClusterPath::named(&name) == path => settings.put(OptionId::Name, name),
        _ => settings.put(OptionId::Path, path),
    }
    match link::kind_in_use(sync, Some(&secret)) {
        Some(CredentialKind::Token) => settings.put(OptionId::TokenAuth, true),
        Some(CredentialKind::DeployToken) if matches!(address, Address::Hosted { .. }) => {
            settings.put(OptionId::DeployTokenAuth, true)
        }
        _ if secret.annotation(Annotation::KeyPermission) == Some("read-write") => {
            settings.put(OptionId::ReadWriteKey, true)
        }
        _ => {}
    }
    if let Some(name) =
        secret.get_public("username").filter(|name| matches!(address, Address::Plain(_)) && name != "git")
    {
        settings.put(OptionId::Username, name);
    }
    if secret.has("bearerToken") {
        settings.put(OptionId::WithBearerToken, true);
    }

    Ok(settings.differing_from(&Installed::default_settings()))
}

/// The options that name a file or a program, which the cluster cannot be trusted to supply.
fn comments(state: &ClusterState, address: &Address) -> String {
    let record = &state.installed.record;
    let comments = [
        record.post_renderer.as_ref().map(|program| {
            format!(
                "post-renderer: {} (add its path and arguments; it is never run from a record)",
                program.escape_debug()
            )
        }),
        (!record.patches.is_empty()).then(|| "patch: the patches in Git stay unless this key is set".to_owned()),
        record.has_age_key.then(|| "sops-age-key-file: the key in the cluster stays unless this key is set".to_owned()),
        state
            .sync()
            .uses_github_app()
            .then(|| "github-app-id: the cluster keeps its App; to run as the App, add its three keys".to_owned()),
        state
            .sync()
            .verifies_artifact()
            .then(|| "sync-cosign-key-file: the key in the cluster stays unless this key is set".to_owned()),
        state.sync_secret().has("ca.crt").then(|| "ca-file: the host has an authority of its own".to_owned()),
        address.git_url().is_ssh().then(|| "private-key-file: a push needs this, or ssh-agent".to_owned()),
    ];
    comments.into_iter().flatten().map(|comment| format!("# {comment}\n")).collect()
}
