//! `bowline config`: reads a cluster's settings from the cluster, and from the host what only the host knows.

use super::session::Session;
use super::setup;
use crate::credentials::secret::Annotation;
use crate::error::Result;
use crate::settings::{Command, Options, Request, chosen};
use crate::state::{Address, as_config};
use crate::values::Provider;

pub async fn config_text(session: &Session, request: &Request) -> Result<String> {
    let mut clusters = setup::clusters(session, request, Command::Config).await?;
    let state = clusters[0].state(session).await?.ok_or_else(setup::syncs_nothing)?.clone();
    state.hidden_secrets.clone().map_or(Ok(()), Err)?;
    let secret = state.sync_secret();
    let mut address = Address::recalled(&secret, state.sync().url()).ok_or_else(setup::syncs_nothing)?;
    let mut has_writable_key = None;
    // flux records neither the kind of host nor the key's permission.
    if secret.annotation(Annotation::Provider).is_none() {
        match setup::access(session, &mut clusters, Command::Config).await {
            Ok(access) => {
                if let Some((host, key)) = access.connect(&clusters[0].http, None).await?.zip(secret.key()) {
                    let keys = host.deploy_keys().await.unwrap_or_default();
                    has_writable_key =
                        keys.iter().find(|listed| listed.key == key.public()).map(|listed| listed.is_writable);
                }
                address = access.address;
            }
            Err(_) => address = guessed(session, &clusters[0].request.options, address),
        }
    }
    let host = address.git_url().endpoint;
    session
        .dialogue
        .warn(None, format!("the cluster names {host} as its Git host; a run with this file logs in there"));
    as_config::config_text(&state, &address, has_writable_key)
}

/// Without a login, the kind of host follows from `--provider`, from the one token that is set, or from its name.
fn guessed(session: &Session, options: &Options, address: Address) -> Address {
    let Address::Plain(url) = &address else { return address };
    let has_token =
        |provider: &Provider| provider.token_variables().iter().any(|name| session.environment.get(name).is_some());
    let by_token = <[Provider; 1]>::try_from(Provider::HOSTED.into_iter().filter(has_token).collect::<Vec<_>>())
        .ok()
        .map(|[only]| only);
    let by_name = Provider::HOSTED.into_iter().find(|provider| url.endpoint.host.contains(&provider.to_string()));
    match (options.repository.provider.or(by_name).or(by_token), url.project().parse()) {
        (Some(provider), Ok(project)) if provider != Provider::Git => {
            let hostname = chosen(&options.repository.hostname).cloned().unwrap_or_else(|| url.web_root());
            Address::Hosted { provider, hostname, project }
        }
        _ => address,
    }
}
