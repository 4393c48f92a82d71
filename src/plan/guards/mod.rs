//! Reasons to stop before the first write. Each names the way through.

mod cluster;
mod folder;
mod manifests;
mod release;
mod source;

pub use self::cluster::{host_key_change, other_installer, suspended};
use self::cluster::{old_kubernetes, terminating};
pub use self::folder::{of_folder, shared_folder};
use self::manifests::{data_loss, downgrade, foreign_manifests, missing_kinds, outdated_apis};
use self::release::{app_without_authority, unsupported_fields};
use self::source::{Source, out_of_reach, synced_url};

use crate::cluster::readiness;
use crate::error::{Error, Result};
use crate::files::{Edited, Files};
use crate::plan::observe::{RepositoryState, Situation};
use crate::settings::Allow;

pub struct Guard {
    pub error: Error,
    /// The value of `--allow` that passes it, if one does.
    pub allow: Option<Allow>,
}

impl Guard {
    fn passable(allow: Allow, error: Error, if_meant: &str) -> Self {
        let value = clap::ValueEnum::to_possible_value(&allow).unwrap_or_default();
        Self { error: error.hint(format!("{if_meant}, pass `--allow={}`", value.get_name())), allow: Some(allow) }
    }
}

impl From<Error> for Guard {
    fn from(error: Error) -> Self {
        Self { error, allow: None }
    }
}

pub fn of_project(repository: &RepositoryState) -> Result<()> {
    let address = &repository.address;
    match &repository.project {
        Some(project) if project.is_being_deleted => {
            Err(Error::new(format!("the project {address} is marked for deletion"))
                .hint("restore it, or pass another `--repository`"))
        }
        Some(project) if project.is_archived => Err(Error::new(format!("the project {address} is archived"))
            .hint("unarchive it, or pass another `--repository`")),
        _ => Ok(()),
    }
}

/// The guards of a bootstrap, with those that suggest the wrong cluster first.
pub fn of_bootstrap(situation: &Situation, repository: &RepositoryState, before: &dyn Files) -> Result<Vec<Guard>> {
    let files = Edited { base: before, edits: &situation.desired.edits };
    let mut guards = Vec::new();
    if let Some(cluster) = &situation.cluster {
        guards.extend(other_installer(cluster, &situation.request.options).map(Guard::from));
        guards.extend(Source { situation, repository, cluster, before, after: &files }.guard()?);
        guards.extend(
            [suspended(cluster), out_of_reach(situation), terminating(situation), old_kubernetes(situation, cluster)]
                .into_iter()
                .flatten()
                .map(Guard::from),
        );
        guards.extend(host_key_change(situation, cluster));
    }
    guards.extend(downgrade(situation));
    guards.extend(of_folder(situation, &files)?.map(Guard::from));
    guards.extend(
        [
            foreign_manifests(situation, repository),
            unsupported_fields(situation),
            app_without_authority(situation, repository),
            missing_kinds(situation),
            outdated_apis(situation),
        ]
        .into_iter()
        .flatten()
        .map(Guard::from),
    );
    guards.extend(data_loss(situation));
    Ok(guards)
}

/// The guards of a rotation, which moves nothing.
pub fn of_rotation(situation: &Situation) -> Vec<Guard> {
    let Some(cluster) = &situation.cluster else { return Vec::new() };
    let elsewhere = (!situation.link.is_same_repository).then(|| {
        Error::new(format!("the cluster syncs another repository: {}", synced_url(cluster)))
            .hint("check `--context` and `--hostname`")
    });
    let source_is_suspended = cluster.sync().source.as_ref().is_some_and(readiness::is_suspended);
    let stops = elsewhere.into_iter().chain(suspended(cluster).filter(|_| source_is_suspended));
    stops.map(Guard::from).chain(host_key_change(situation, cluster)).collect()
}
