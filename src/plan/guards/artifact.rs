//! Guards about a cluster that syncs from an artifact, or without a credential.

use super::Guard;
use crate::error::Error;
use crate::plan::{Action, Change, Place};
use crate::settings::{Allow, SyncAuth, chosen, is_on};
use crate::state::{ArtifactTag, Followed, Observation};
use crate::text::text;
use crate::values::Visibility;

pub(super) fn of_artifact(observation: &Observation) -> Option<Guard> {
    let Followed::Artifact { url, tag } = &observation.followed else { return None };
    let (tag, running) = (tag.known()?, observation.cluster.as_ref().map(|cluster| cluster.sync()));
    let starts_following = running.map_or(&observation.in_git.sync, |sync| sync).artifact().as_ref() != Some(url);
    let publish_first = text!("publish the branch's tip first, with `bowline publish` and {To}"; To = url);
    // After a merge no run is there to publish before the cluster switches. Whatever the tag holds then is from before
    // the merge, and would point the cluster back to its old source.
    let is_proposed = observation.request.options.commit.uses_pull_request() && !observation.desired.edits.is_empty();
    let switches_alone = is_proposed && starts_following && observation.in_git.sync.source.is_some();
    match tag {
        ArtifactTag::Current(_) if !switches_alone => None,
        _ if observation.is_cluster_only() => {
            let error = Error::new(
                text!("{url} does not hold the branch's tip, and {Only} publishes nothing"; Only = "cluster"),
            );
            (starts_following && !observation.only_adds_credential()).then(|| error.hint(publish_first).into())
        }
        ArtifactTag::Absent => None,
        _ if switches_alone => Some(
            Error::new(format!("after the merge the cluster would apply the old content of {url}"))
                .hint(text!("name a tag that does not exist yet, or leave out {PullRequest}"; PullRequest))
                .into(),
        ),
        ArtifactTag::Current(_) | ArtifactTag::Behind(_) => None,
        ArtifactTag::Foreign(published, error) => {
            let error = error.clone().hint(text!("check {SyncFrom}"; SyncFrom));
            let loss = Change::new(Place::Git, Action::Delete, format!("artifact {}", published.digest));
            Some(Guard {
                losses: vec![loss.noting(format!("loses the tag {}", url.tag))],
                ..Guard::passable(Allow::DataLoss, error, "to overwrite it")
            })
        }
    }
}

/// A cluster without a credential can read only a public project.
pub(super) fn private_without_credential(observation: &Observation) -> Option<Error> {
    let (options, repository) = (&observation.request.options, &observation.repository);
    if chosen(&options.source.sync_auth) != Some(&SyncAuth::None) || chosen(&options.source.sync_from).is_some() {
        return None;
    }
    let wanted = options.repository.wanted_visibility();
    let visibility = match &repository.project {
        Some(project) => wanted.filter(|_| is_on(options.repository.reconcile)).unwrap_or(project.visibility),
        None if repository.owner.is_some() => wanted.unwrap_or(Visibility::Private),
        None => return None,
    };
    (visibility != Visibility::Public).then(|| {
        Error::new(format!("a cluster without a credential cannot read the {visibility} project {}", repository.address))
            .hint(text!("pass {SyncAuth} to give it a deploy key"; SyncAuth = ""))
            .hint(text!("or open the project to everyone, with {Visibility} and {Reconcile}"; Visibility = "public", Reconcile))
    })
}
