//! Guards about what the manifests would do.

use super::Guard;
use crate::error::Error;
use crate::manifests::Installed;
use crate::plan::observe::{RepositoryState, Situation};
use crate::settings::Allow;

pub(super) fn downgrade(situation: &Situation) -> Option<Guard> {
    let wanted = &situation.desired.components.version;
    let places: [(&str, Option<&Installed>); 2] = [
        ("Git", Some(&situation.in_git)),
        ("the cluster", situation.cluster.as_ref().map(|cluster| &cluster.installed)),
    ];
    let versions =
        places.into_iter().filter_map(|(place, installed)| Some((&installed?.components.as_ref()?.version, place)));
    let (newer, place) = versions.max().filter(|(version, _)| *version > wanted)?;
    let error = Error::new(format!("{place} has Flux {newer}, which is newer than {wanted}"))
        .hint(format!("pass `--version={newer}`"));
    Some(Guard::passable(Allow::Downgrade, error, "to go back"))
}

/// With `--only=cluster` the files are installed as they are, so they must point here.
pub(super) fn foreign_manifests(situation: &Situation, repository: &RepositoryState) -> Option<Error> {
    let sync = situation.desired.build.sync(&situation.folder.namespace);
    let url = sync.url().filter(|_| situation.is_cluster_only() && !situation.is_staging())?;
    let points_here = url.is_equivalent(&situation.link.url)
        && (sync.branch() == Some(&repository.branch) || sync.pin().is_some())
        && sync.path().as_ref() == Some(&situation.folder.cluster);
    (!points_here).then(|| {
        Error::new(format!(
            "`{}` points to {url}, branch {}, and not to what was asked for",
            situation.folder.sync(),
            sync.branch().unwrap_or("unset")
        ))
        .hint("run without `--only=cluster` to rewrite it")
    })
}

/// Only a first addition is refused: a rebuilt cluster gets its dependencies from the same sync.
pub(super) fn missing_kinds(situation: &Situation) -> Option<Error> {
    let (name, kinds) =
        situation.consequences.missing_kinds.iter().find(|(name, _)| !situation.in_git.record.added.contains(name))?;
    Some(
        Error::new(format!("`{name}` uses kinds that neither the cluster nor its manifests define"))
            .list(kinds)
            .hint("install what provides them first, or take those objects out of the source"),
    )
}

pub(super) fn outdated_apis(situation: &Situation) -> Option<Error> {
    let outdated = &situation.consequences.outdated;
    (!outdated.is_empty()).then(|| {
        Error::new(format!(
            "files in Git use API versions that Flux {} no longer serves",
            situation.desired.components.version
        ))
        .list(outdated.iter().map(|(file, object)| format!("{file}: {} is {}", object.id(), object.api_version())))
        .hint("move them to the current versions first; `flux migrate -f .` does that")
    })
}

pub(super) fn data_loss(situation: &Situation) -> Option<Guard> {
    let doomed = &situation.consequences.doomed;
    let error = Error::new("dropping a component deletes its CRDs, and with them these objects")
        .list(doomed.iter().map(|object| object.id().to_string()))
        .hint("keep it in `--components` or `--components-extra`");
    (!doomed.is_empty()).then(|| Guard::passable(Allow::DataLoss, error, "to delete them"))
}
