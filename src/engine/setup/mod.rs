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

use super::requested::{RequestedCluster, RequestedRepository};
use super::session::Session;
use crate::error::Result;
use crate::manifests::added::AddedManifests;
use crate::manifests::{ClusterRequest, Inputs};
use crate::plan::Goal;
use crate::settings::{ClusterSettings, Command, Only, Request, Scope, Settings, listed};

/// The clusters of a request, each with the content of every file that its options name.
pub async fn clusters(session: &Session, request: &Request, command: Command) -> Result<Vec<RequestedCluster>> {
    // The clusters of a fleet mostly name the same files, and a key's passphrase is asked for only once.
    let (mut files, mut added): (Vec<(Settings, Inputs)>, _) = (Vec::new(), BTreeMap::new());
    let mut clusters = Vec::new();
    for ClusterSettings { name, settings } in request.clusters_for(command)? {
        let settings = inputs::with_variables_read(settings)?;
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
                    Arc::new(AddedManifests::load(&extra.name, source, &http, &session.programs()).await?),
                );
            }
            inputs.added.insert(extra.name.clone(), added[source].clone());
        }
        let request = ClusterRequest {
            settings,
            options,
            inputs,
            replaces_token: request.replaces_token,
            given_for_this_run: request.given_for_this_run.clone(),
        };
        clusters.push(RequestedCluster::new(name, request, http));
    }
    Ok(clusters)
}

/// The repositories of a request, each with its login and its clusters.
pub async fn repositories(
    session: &Session,
    request: &Request,
    goal: Goal,
) -> Result<Vec<(Arc<RequestedRepository>, Vec<RequestedCluster>)>> {
    let mut repositories = Vec::new();
    for mut clusters in by_repository(self::clusters(session, request, goal.into()).await?) {
        let authorship = Authorship::new(session, &clusters[0].request)?;
        let access = match goal {
            Goal::Uninstall => access_for_removal(session, &mut clusters).await?,
            _ => Some(access(session, &mut clusters, goal.into()).await?),
        };
        let (request, http, access) = (clusters[0].request.clone(), clusters[0].http.clone(), access.map(Arc::new));
        let requested = RequestedRepository { goal, request, http, access, authorship, fetched: Arc::default() };
        repositories.push((Arc::new(requested), clusters));
    }
    Ok(repositories)
}

/// Sorts together the clusters that agree on every option about their repository and their commit.
pub fn by_repository(clusters: Vec<RequestedCluster>) -> Vec<Vec<RequestedCluster>> {
    let mut sorted: Vec<(Settings, Vec<RequestedCluster>)> = Vec::new();
    for cluster in clusters {
        let key = cluster.request.settings.only(|id| id.spec().scope == Scope::Repository);
        match sorted.iter_mut().find(|(known, _)| *known == key) {
            Some((_, same)) => same.push(cluster),
            None => sorted.push((key, vec![cluster])),
        }
    }
    sorted.into_iter().map(|(_, same)| same).collect()
}
