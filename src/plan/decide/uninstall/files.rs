//! What an uninstall commits.
//!
//! A running Flux that is given a commit without its own folder prunes itself, and then every workload. So with
//! `--pull-request` the first request only suspends the sync. Once that is merged, Flux is removed, and a second
//! request deletes the files.

use crate::error::{Error, Result};
use crate::files::{Edits, Files};
use crate::manifests::{FluxFolder, objects_in};
use crate::plan::{Action, Change, ClusterPlan, Place};
use crate::settings::is_on;
use crate::shared_text::SharedText;
use crate::state::{Observation, readiness};
use crate::text::text;
use crate::{overlay, yaml};

pub(super) fn add_to(plan: &mut ClusterPlan, observation: &Observation) -> Result<()> {
    let (options, folder) = (&observation.request.options, &observation.folder);
    let is_running = observation.cluster.as_ref().is_some_and(|cluster| cluster.sync().kustomization.is_some());
    let root_in_git = observation.in_git.sync.kustomization.as_ref();
    plan.awaits_merge = options.commit.uses_pull_request()
        && !observation.is_cluster_only()
        && is_running
        && !root_in_git.is_some_and(readiness::is_suspended);
    if plan.awaits_merge && root_in_git.is_none() {
        return Err(Error::refused(format!("the branch has no `{}`, so there is no change to review", folder.sync()))
            .hint(text!("leave out {PullRequest}"; PullRequest)));
    }
    if plan.awaits_merge || (is_on(options.command.delete_manifests) && observation.repository.tip.is_some()) {
        plan.edits = removal_edits(&*observation.files, folder, plan.awaits_merge)?;
    }
    let (verb, note) = match plan.awaits_merge {
        true => ("Stop", "suspends the sync, so that Flux can be removed after the merge"),
        false => ("Remove", "no longer lists Flux's folder"),
    };
    let change = |(path, text): (&String, &Option<SharedText>)| match text {
        None => Change::new(Place::Git, Action::Delete, path),
        Some(_) => Change::new(Place::Git, Action::Update, path).noting(note),
    };
    plan.file_changes = plan.edits.iter().map(change).collect();
    plan.subject = format!("{verb} Flux {} {}", if plan.awaits_merge { "in" } else { "from" }, folder.cluster);
    Ok(())
}

pub fn removal_edits(files: &dyn Files, folder: &FluxFolder, only_suspends: bool) -> Result<Edits> {
    if only_suspends { suspension(files, folder) } else { deletion(files, folder) }
}

fn suspension(files: &dyn Files, folder: &FluxFolder) -> Result<Edits> {
    let (path, mut new) = (folder.sync(), String::new());
    let old = files.read_text(&path)?.unwrap_or_default();
    for document in yaml::split(&old) {
        let is_root = objects_in(document, &path)?.iter().any(|object| object.kind() == "Kustomization");
        new += &if is_root { yaml::set(document, &["spec", "suspend"], Some(&true.into()))? } else { document.into() };
    }
    Ok(if new == old { Edits::new() } else { Edits::from([(path, Some(new.into()))]) })
}

/// Deletes Flux's folder, and takes it out of the kustomization above, which would otherwise no longer build.
fn deletion(files: &dyn Files, folder: &FluxFolder) -> Result<Edits> {
    let mut edits: Edits = files.walk(&folder.path())?.into_iter().map(|path| (path, None)).collect();
    let (false, Some((path, old))) = (edits.is_empty(), overlay::find(files, folder.cluster.as_str())?) else {
        return Ok(edits);
    };
    let listed = yaml::documents(&old, &path)?.pop().unwrap_or_default();
    let entries = listed["resources"].as_array().into_iter().flatten().filter_map(|entry| entry.as_str());
    let mut ours = entries.filter(|entry| entry.trim_start_matches("./").split('/').next() == Some(&*folder.namespace));
    let mut new = ours.try_fold(old.clone(), |text, entry| yaml::remove_entry(&text, "resources", entry))?;
    if new != old {
        if yaml::documents(&new, &path)?.pop().unwrap_or_default()["resources"].is_null() {
            // kustomize refuses a kustomization that has nothing in it.
            new = yaml::set(&new, &["resources"], Some(&serde_json::json!([])))?;
        }
        edits.insert(path, Some(new.into()));
    }
    Ok(edits)
}
