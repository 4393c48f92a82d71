//! `bowline config`: a cluster's settings, from the cluster alone.

use std::path::Path;

use super::Exit;
use super::invocation::Invocation;
use crate::cluster::ClusterState;
use crate::credentials::secret::{CredentialKind, Note};
use crate::error::{Error, Result};
use crate::manifests::components::ComponentOptions;
use crate::manifests::selection;
use crate::manifests::sync::{DEFAULT_INTERVAL, DEFAULT_PERIOD, DEFAULT_SECRET};
use crate::plan::{Address, Event, Operator, kind_in_use};
use crate::report;
use crate::settings::{Given, config_file};
use crate::values::{ClusterName, ClusterPath};

pub async fn run(invocation: &Invocation) -> Result<Exit> {
    let (session, members) = invocation.start().await?;
    let state = members[0].state(&session).await?;
    let found = state.and_then(|state| Some((state, Address::recalled(&state.sync_secret(), state.sync().url())?)));
    let (state, address) = found
        .ok_or_else(|| Error::new("the cluster syncs no repository").hint("check `--context` and `--namespace`"))?;
    report::print(&(config_file::print(&settings(state, &address)?) + &comments(state, &address)))?;
    let host = address.git_url().endpoint;
    let caution = format!("the cluster names {host} as its Git host; a run with this file logs in there");
    invocation.terminal.tell(None, Event::Warning(&caution));
    Ok(Exit::Done)
}

fn settings(state: &ClusterState, address: &Address) -> Result<Given> {
    let (sync, secret, stock) = (state.sync(), state.sync_secret(), ComponentOptions::default());
    let mut given = state.installed.as_given();
    if let Some(patched) = secret.note(Note::PatchedOptions) {
        let patched = config_file::parse(patched, &secret.id().to_string(), Path::new(""))?.shared;
        let mut patched = patched.only(&[&selection::COMPONENT_FLAGS[..], &["interval", "sync-period"]].concat());
        if patched.has("components-extra") {
            let added = state.installed.record.added.iter().map(ToString::to_string);
            patched.set_all(
                "components-extra",
                patched.values("components-extra").map(str::to_owned).chain(added).collect::<Vec<_>>(),
            );
        }
        given = patched.over(&given);
    }
    state.installed.components.as_ref().inspect(|components| given.set("version", &components.version));
    given.set("namespace", &state.namespace);
    given.set("provider", address.provider());
    match address {
        Address::Plain(url) => given.set("url", url),
        Address::Hosted { provider, hostname, project } => {
            given.set("owner", &project.owner);
            given.set("repository", &project.name);
            if provider.public_host().as_ref() != Some(hostname) {
                given.set("hostname", hostname);
            }
            let is_usual = |url: &crate::values::RepositoryUrl| {
                url.endpoint.host == hostname.endpoint.host && url.endpoint.port.is_none()
            };
            sync.url()
                .filter(|url| url.is_ssh() && !is_usual(url))
                .inspect(|url| given.set("ssh-hostname", &url.endpoint));
        }
    }
    sync.branch().inspect(|branch| given.set("branch", branch));
    let path = sync.path().unwrap_or_default();
    match path.cluster_name().parse::<ClusterName>() {
        Ok(name) if ClusterPath::named(&name) == path => given.set("name", name),
        _ => given.set("path", path),
    }
    match kind_in_use(sync, Some(&secret)) {
        Some(CredentialKind::Token) => given.set("token-auth", true),
        Some(CredentialKind::DeployToken) if matches!(address, Address::Hosted { .. }) => {
            given.set("deploy-token-auth", true)
        }
        _ if secret.note(Note::KeyPermission) == Some("read-write") => given.set("read-write-key", true),
        _ => {}
    }
    if let Some(name) =
        secret.get_public("username").filter(|name| matches!(address, Address::Plain(_)) && name != "git")
    {
        given.set("username", name);
    }
    if secret.has("bearerToken") {
        given.set("with-bearer-token", true);
    }

    let mut defaults = selection::as_given(&stock);
    defaults.set("namespace", &stock.namespace);
    defaults.set("interval", DEFAULT_INTERVAL);
    defaults.set("sync-period", DEFAULT_PERIOD);
    defaults.set("secret-name", DEFAULT_SECRET);
    defaults.set("recurse-submodules", false);
    defaults.set("sparse-checkout", "");
    Ok(given.differing_from(&defaults))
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
        state.sync_secret().has("ca.crt").then(|| "ca-file: the host has an authority of its own".to_owned()),
        address.git_url().is_ssh().then(|| "private-key-file: a push needs this, or ssh-agent".to_owned()),
    ];
    comments.into_iter().flatten().map(|comment| format!("# {comment}\n")).collect()
}
