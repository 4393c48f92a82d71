//! Looks at the plans of a fleet as a whole, for what no single cluster's plan can show.

use std::collections::BTreeSet;

use super::planned::PlannedGroup;
use super::session::Session;
use crate::error::Result;
use crate::files::Files;
use crate::manifests::FluxFolder;
use crate::plan::Goal;
use crate::settings::{Only, Request};
use crate::text::text;

pub fn check(session: &Session, goal: Goal, request: &Request, groups: &[PlannedGroup]) -> Result<()> {
    if goal != Goal::Bootstrap || !session.is_fleet {
        return Ok(());
    }
    warn_of_unwatched_waves(session, groups);
    if request.is_whole_fleet() {
        warn_of_unlisted_folders(session, groups)?;
    }
    Ok(())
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
            text!("the config file does not list {shown}{more}, which Flux's files are still in; `bowline uninstall` \
                   removes a cluster, and with {Only} one that is gone"; Only = "git"),
        );
    }
    Ok(())
}
