//! Guards about what the manifests would do.

use super::Guard;
use crate::error::Error;
use crate::manifests::Installed;
use crate::plan::decide::upgrade;
use crate::settings::Allow;
use crate::state::{Observation, RepositoryState};
use crate::text::{Text, text};

pub(super) fn downgrade(observation: &Observation) -> Option<Guard> {
    let wanted = &observation.desired.components.version;
    let places: [(&str, Option<&Installed>); 2] = [
        ("Git", Some(&observation.in_git)),
        ("the cluster", observation.cluster.as_ref().map(|cluster| &cluster.installed)),
    ];
    let versions =
        places.into_iter().filter_map(|(place, installed)| Some((&installed?.components.as_ref()?.version, place)));
    let (newer, place) = versions.max().filter(|(version, _)| *version > wanted)?;
    let error = Error::new(format!("{place} has Flux {newer}, which is newer than {wanted}"))
        .hint(text!("pass {Version}"; Version = newer));
    Some(Guard::passable(Allow::Downgrade, error, "to go back"))
}

/// With `--only=cluster` the files are installed as they are, so they must point here.
pub(super) fn foreign_manifests(observation: &Observation, repository: &RepositoryState) -> Option<Error> {
    let sync = observation.desired.build.sync(&observation.folder.namespace);
    let url = sync.url().filter(|_| observation.is_cluster_only() && !observation.only_adds_credential())?;
    let points_here = url.is_equivalent(&observation.link.url)
        && (sync.branch() == Some(&repository.branch) || sync.pin().is_some())
        && sync.path().as_ref() == Some(&observation.folder.cluster);
    (!points_here).then(|| {
        Error::new(format!(
            "`{}` points to {url}, branch {}, and not to what was asked for",
            observation.folder.sync(),
            sync.branch().unwrap_or("unset")
        ))
        .hint(text!("run without {Only} to rewrite it"; Only = "cluster"))
    })
}

/// Only a first addition is refused: a rebuilt cluster gets its dependencies from the same sync.
pub(super) fn missing_kinds(observation: &Observation) -> Option<Error> {
    let (name, kinds) =
        observation.impact.missing_kinds.iter().find(|(name, _)| !observation.in_git.record.added.contains(name))?;
    Some(
        Error::new(format!("`{name}` uses kinds that neither the cluster nor its manifests define"))
            .list(kinds)
            .hint("install what provides them first, or take those objects out of the source"),
    )
}

pub(super) fn outdated_apis(observation: &Observation) -> Option<Error> {
    let outdated = &observation.impact.outdated;
    (!outdated.is_empty()).then(|| {
        Error::new(format!(
            "files in Git use API versions that Flux {} no longer serves",
            observation.desired.components.version
        ))
        .list(outdated.iter().map(|(file, object)| format!("{file}: {} is {}", object.id(), object.api_version())))
        .hint(migration_hint(observation))
    })
}

/// Migrating at once would break the sync if the running release does not serve the new versions yet.
fn migration_hint(observation: &Observation) -> Text {
    let kinds: Vec<&str> = observation.impact.outdated.iter().map(|(_, object)| object.kind()).collect();
    let (wanted, current) = (&observation.desired.components.version, observation.earlier().components);
    let releases =
        current.map(|current| upgrade::releases_to_go_through(&kinds, &current.version, wanted)).unwrap_or_default();
    if releases.is_empty() {
        return "move them to the current versions first; `flux migrate -f .` does that".into();
    }
    let steps = Text::join(releases.iter().map(|release| crate::OptionId::Version.set_to(release)), " and then ");
    text!(
        "the installed release does not serve the newer versions; upgrade with {steps} first, and after each step move the \
         files to the versions that it adds"; steps => steps
    )
}
