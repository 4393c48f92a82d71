//! Looks at the plans of a fleet as a whole, for what no single cluster's plan can show.

use std::collections::BTreeSet;

use super::planned::{PlannedCluster, PlannedGroup};
use super::session::Session;
use super::unapplied;
use crate::error::{Error, Result};
use crate::files::Files;
use crate::manifests::FluxFolder;
use crate::plan::Goal;
use crate::settings::{ClusterSettings, Only, OptionId, Request};
use crate::text::text;

pub async fn check(session: &Session, goal: Goal, request: &Request, groups: &[PlannedGroup]) -> Result<()> {
    if goal != Goal::Bootstrap || !session.is_fleet {
        return Ok(());
    }
    request.warnings.iter().for_each(|warning| session.dialogue.warn(None, warning));
    refuse_wave_ahead(session, request, groups).await?;
    warn_of_unwatched_waves(session, groups);
    if request.is_whole_fleet() {
        warn_of_unlisted_folders(session, groups)?;
    }
    Ok(())
}

/// The clusters that `--wave` or `--name` picks must not get a change that the waves before them have yet to try.
async fn refuse_wave_ahead(session: &Session, request: &Request, groups: &[PlannedGroup]) -> Result<()> {
    let changes_installed =
        |cluster: &PlannedCluster| !cluster.plan.edits.is_empty() && !cluster.outcome.is_first_install;
    let Some(wave) = groups.iter().find(|group| group.clusters.iter().any(changes_installed)).map(|group| group.wave)
    else {
        return Ok(());
    };
    if request.is_whole_fleet() || request.settings().is_on(OptionId::OutOfOrder) {
        return Ok(());
    }
    let wave_of = |cluster: &ClusterSettings| {
        cluster.settings.values(OptionId::Wave).next().and_then(|it| it.parse().ok()).unwrap_or(0u64)
    };
    let is_picked = |cluster: &ClusterSettings| request.clusters.iter().any(|picked| picked.name == cluster.name);
    let earlier: Vec<_> =
        request.whole_fleet.iter().filter(|it| wave_of(it) < wave && !is_picked(it)).cloned().collect();
    if earlier.is_empty() {
        return Ok(());
    }
    let found = unapplied::changes(session, request, earlier).await?;
    let behind: Vec<String> = found
        .into_iter()
        .filter_map(|(name, changes)| match changes {
            Ok(changes) => Some(format!("{}: {}", name?, changes.first()?)),
            Err(error) => Some(format!("{}: {}", name?, error.message)),
        })
        .collect();
    if behind.is_empty() {
        return Ok(());
    }
    Err(Error::refused(format!("wave {wave} would get this change ahead of clusters in earlier waves"))
        .list(behind)
        .hint(text!("run those waves first, or pass {OutOfOrder}"; OutOfOrder)))
}

fn warn_of_unwatched_waves(session: &Session, groups: &[PlannedGroup]) {
    let changing = groups.iter().filter(|group| !group.summary().changes.is_empty());
    let changing: BTreeSet<u64> = changing.map(|group| group.wave).collect();
    if changing.len() > 1 && groups.iter().any(|group| group.requested.request.options.run.only == Some(Only::Git)) {
        session.dialogue.warn(
            None,
            text!("{Only} cannot see a wave roll out, so the commits follow each other at once; {Wave} runs one"; Only = "git", Wave),
        );
    }
}

/// Taking an entry out of the config file does not remove its cluster, which would otherwise go unnoticed.
fn warn_of_unlisted_folders(session: &Session, groups: &[PlannedGroup]) -> Result<()> {
    let mut listed = BTreeSet::new();
    for cluster in groups.iter().flat_map(|group| group.report().clusters) {
        listed.extend(cluster.path.into_iter().chain(cluster.name.map(|name| format!("clusters/{name}"))));
    }
    // A cluster that this run moves has warned of its old folder itself, or deletes it.
    let clusters = groups.iter().flat_map(|group| &group.clusters);
    listed.extend(clusters.filter_map(|cluster| Some(cluster.plan.old_path.as_ref()?.to_string())));
    let is_unlisted =
        |file: &String| FluxFolder::of_sync_file(file).is_some_and(|folder| !listed.contains(folder.cluster.as_str()));
    let mut unlisted = BTreeSet::new();
    for repository in groups.iter().filter_map(|group| group.shared.as_ref().ok()?.repository.as_ref()) {
        for path in repository.files.folders("clusters")?.iter().map(|name| format!("clusters/{name}")) {
            if !listed.contains(&path) && repository.files.walk(&path)?.iter().any(is_unlisted) {
                unlisted.insert(path);
            }
        }
    }
    if !unlisted.is_empty() {
        let (count, shown) = (unlisted.len(), unlisted.into_iter().take(5).collect::<Vec<_>>().join(", "));
        let more = if count > 5 { format!(" and {} more", count - 5) } else { String::new() };
        session.dialogue.warn(
            None,
            format!(
                "the config file does not list {shown}{more}, where Flux still has files; to remove such a cluster, list \
                 it again and uninstall it by its name, or delete the files if no cluster syncs them"
            ),
        );
    }
    Ok(())
}
