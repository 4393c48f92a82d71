//! Uses the time in which the repository is still being fetched to compare the cluster with its likely manifests.
//!
//! The cluster remembers its options, and Git nearly always says the same. A wrong guess costs only its dry runs.

use std::sync::Arc;

use crate::cluster::Cluster;
use crate::engine::requested::RequestedCluster;
use crate::engine::session::Session;
use crate::manifests::components::{self, ComponentOptions, ReadBacks};
use crate::manifests::folder::COMPONENTS;
use crate::manifests::release::Release;
use crate::manifests::{Installed, selection};
use crate::object::Object;
use crate::overlay::Cache;
use crate::settings::chosen;
use crate::state::{ClusterState, ownership};
use crate::values::{DnsLabel, VersionChoice};

/// The CRDs take most of the time to parse and depend on few options, so that starts before the cluster answers.
pub async fn parse_usual_manifests(session: &Session, cluster: &RequestedCluster) {
    let usual = cluster.request.options.components.namespace.clone().unwrap_or(ComponentOptions::default().namespace);
    likely_manifests(session, cluster, &Installed::default(), &usual).await;
}

/// Whatever stands in the way of a guess is met again, and reported, when the real manifests are built.
pub async fn compare(session: &Session, cluster: &RequestedCluster, client: &Arc<Cluster>, state: &ClusterState) {
    if state.is_admin
        && let Some(manifests) = likely_manifests(session, cluster, &state.installed, &state.namespace).await
    {
        client.compare_early(manifests, state);
    }
}

async fn likely_manifests(
    session: &Session,
    cluster: &RequestedCluster,
    installed: &Installed,
    namespace: &DnsLabel,
) -> Option<Vec<Object>> {
    let options = cluster.request.settings.over(&installed.as_settings()).options().ok()?;
    let version = match chosen(&options.components.version) {
        Some(VersionChoice::Exactly(version)) => version.clone(),
        Some(VersionChoice::Latest) => return None,
        None => {
            installed.components.as_ref().map_or(session.default_version().ok()?, |running| running.version.clone())
        }
    };
    // A guess is not worth a download.
    let release = session.cached_release(&cluster.http, &options.components, &version)?;
    let components = selection::select(&options, installed, version, namespace).ok()?.components;
    let (cache, read_backs) = (session.programs().cache, session.read_backs.clone());
    tokio::task::spawn_blocking(move || manifests(&release, &components, &cache, &read_backs)).await.ok()?
}

/// Rendering, reading back and parsing all keep their results, so this also takes their time out of the plan.
fn manifests(
    release: &Release,
    options: &ComponentOptions,
    cache: &Cache,
    read_backs: &ReadBacks,
) -> Option<Vec<Object>> {
    let (text, namespace) = (components::render(release, options).ok()?, &options.namespace);
    read_backs.of(&text).ok()?;
    let objects = cache.objects_in(&text, COMPONENTS).ok()?;
    Some(
        objects
            .into_iter()
            .map(|(object, _)| ownership::as_applied_by(namespace, namespace, &cache.shared(object)))
            .collect(),
    )
}
