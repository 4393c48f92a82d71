//! What comes before the first look: reading the files that options name, and finding the repository and the login.

mod access;
mod added;
mod address;
mod authorship;
mod inputs;
mod login;
mod ssh_config;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use access::{Access, access, access_for_removal, syncs_nothing};
pub use authorship::Authorship;

use super::session::Session;
use super::target::Target;
use crate::error::Result;
use crate::manifests::added::AddedManifests;
use crate::manifests::{ClusterRequest, Inputs};
use crate::settings::{ClusterSettings, Command, Only, Request, Scope, Settings, listed};

/// The clusters of a request, each with the content of every file that its options name.
pub async fn targets(session: &Session, request: &Request, command: Command) -> Result<Vec<Target>> {
    // The clusters of a fleet mostly name the same files, and a key's passphrase is asked for only once.
    let (mut files, mut added): (Vec<(Settings, Inputs)>, _) = (Vec::new(), BTreeMap::new());
    let mut targets = Vec::new();
    for ClusterSettings { name, settings } in request.clusters_for(command)? {
        let (options, sources) = (settings.options()?, settings.only(inputs::is_source_of_inputs));
        let mut inputs = match files.iter().find(|(known, _)| *known == sources) {
            Some((_, inputs)) => inputs.clone(),
            None => inputs::read(session, &options, &files).inspect(|inputs| files.push((sources, inputs.clone())))?,
        };
        let http = session.http(inputs.certificate_authority.as_deref())?;
        for extra in listed(&options.components.components_extra).filter(|_| options.run.only != Some(Only::Cluster)) {
            let Some(source) = &extra.source else { continue };
            if !added.contains_key(source) {
                added.insert(
                    source.clone(),
                    Arc::new(AddedManifests::load(&extra.name, source, &http, &session.programs).await?),
                );
            }
            inputs.added.insert(extra.name.clone(), added[source].clone());
        }
        let request = ClusterRequest { settings, options, inputs, replaces_token: request.replaces_token };
        targets.push(Target::new(name, request, http));
    }
    Ok(targets)
}

/// Groups the clusters that agree on their repository, and on their wave if `by_wave`. A group shares one fetch and
/// one commit.
pub fn by_repository(targets: Vec<Target>, by_wave: bool) -> Vec<Vec<Target>> {
    let mut groups: Vec<(_, Vec<Target>)> = Vec::new();
    for target in targets {
        let key =
            (by_wave.then(|| target.wave()), target.request.settings.only(|id| id.spec().scope == Scope::Repository));
        match groups.iter_mut().find(|(known, _)| *known == key) {
            Some((_, group)) => group.push(target),
            None => groups.push((key, vec![target])),
        }
    }
    groups.sort_by_key(|((wave, _), _)| *wave);
    groups.into_iter().map(|(_, group)| group).collect()
}
