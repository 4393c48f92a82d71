//! Guards about the artifact that a cluster syncs from.

use super::Guard;
use crate::error::Error;
use crate::plan::{Action, Change, Place};
use crate::settings::Allow;
use crate::state::{ArtifactTag, Followed, Observation};
use crate::text::text;

pub(super) fn of_artifact(observation: &Observation) -> Option<Guard> {
    let Followed::Artifact { url, tag } = &observation.followed else { return None };
    let (tag, running) = (tag.known()?, observation.cluster.as_ref().map(|cluster| cluster.sync()));
    let starts_following = running.map_or(&observation.in_git.sync, |sync| sync).artifact().as_ref() != Some(url);
    let publish_first = text!("publish the branch's tip first, with `bowline publish` and {To}"; To = url);
    // After a merge no run is there to publish before the cluster switches, and an older commit may prune.
    let is_proposed = observation.request.options.commit.uses_pull_request() && !observation.desired.edits.is_empty();
    let switches_alone = is_proposed && starts_following && observation.in_git.sync.source.is_some();
    match tag {
        ArtifactTag::Current(_) => None,
        _ if observation.is_cluster_only() => {
            let error = Error::new(
                text!("{url} does not hold the branch's tip, and {Only} publishes nothing"; Only = "cluster"),
            );
            (starts_following && !observation.only_adds_credential()).then(|| error.hint(publish_first).into())
        }
        ArtifactTag::Absent => None,
        _ if switches_alone => Some(
            Error::new(format!("after the merge the cluster would apply the old content of {url}"))
                .hint(publish_first)
                .into(),
        ),
        ArtifactTag::Behind(_) => None,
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
