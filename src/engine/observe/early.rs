//! Uses the time in which the repository is still being fetched to compare the cluster with its likely manifests.
//!
//! The cluster remembers its options, and Git nearly always says the same. A wrong guess costs only its dry runs.

use crate::engine::session::Session;
use crate::engine::target::Target;
use crate::manifests::components::{self, ComponentOptions};
use crate::manifests::folder::COMPONENTS;
use crate::manifests::release::Release;
use crate::manifests::selection;
use crate::object::Object;
use crate::overlay;
use crate::settings::chosen;
use crate::state::{ClusterState, ownership};
use crate::values::{FluxVersion, VersionChoice};

/// Returns `None` if there is no guess. Whatever stood in its way is met again, and reported, when the run plans.
pub async fn compare_early(session: &Session, target: &Target) -> Option<()> {
    let state = target.state(session).await.ok()?.filter(|state| state.is_admin)?;
    let components = likely_components(target, state)?;
    // A guess is not worth a download.
    let release = session.cached_release(&target.http, &target.request.options.components, &components.version)?;
    let manifests = tokio::task::spawn_blocking(move || manifests(&release, &components)).await.ok()??;
    target.cluster(session).await.ok()?.compare_early(manifests, state);
    Some(())
}

fn likely_components(target: &Target, state: &ClusterState) -> Option<ComponentOptions> {
    let options = target.request.settings.over(&state.installed.as_settings()).options().ok()?;
    let version = match chosen(&options.components.version) {
        Some(VersionChoice::Exactly(version)) => version.clone(),
        Some(VersionChoice::Latest) => return None,
        None => state.installed.components.as_ref().map_or(FluxVersion::DEFAULT, |running| running.version.clone()),
    };
    Some(selection::select(&options, &state.installed, version, &state.namespace).ok()?.components)
}

/// Rendering, reading back and parsing all keep their results, so this also takes their time out of the plan.
fn manifests(release: &Release, options: &ComponentOptions) -> Option<Vec<Object>> {
    let (text, namespace) = (components::render(release, options).ok()?, &options.namespace);
    components::read_back(&text).ok()?;
    let objects = overlay::shared_objects(&text, COMPONENTS).ok()?;
    Some(objects.iter().map(|object| ownership::as_applied_by(namespace, namespace, object)).collect())
}
