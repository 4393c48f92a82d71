//! What stands between a commit and a cluster that does not follow the branch itself, and what it is given beside Git.

use std::collections::BTreeSet;

use super::{Published, Reading};
use crate::credentials::secret::Secret;
use crate::error::Error;
use crate::settings::{ArtifactUrl, SyncRef};

#[derive(Default)]
pub enum Followed {
    /// The branch, or a pin that someone wrote by hand.
    #[default]
    Branch,
    Artifact {
        url: ArtifactUrl,
        tag: Reading<ArtifactTag>,
    },
    Release(Release),
}

/// How an artifact's tag compares with the branch before this run's commit.
pub enum ArtifactTag {
    Absent,
    /// It holds all that the branch has for this cluster.
    Current(Published),
    Behind(Published),
    /// It holds something that the branch cannot bring back.
    Foreign(Published, Error),
}

impl ArtifactTag {
    pub fn published(&self) -> Option<&Published> {
        match self {
            Self::Absent => None,
            Self::Current(published) | Self::Behind(published) | Self::Foreign(published, _) => Some(published),
        }
    }
}

/// The Git tag that `--sync-ref` picks.
pub struct Release {
    pub reference: SyncRef,
    pub tag: Option<String>,
    /// Whether Flux's folder builds the same there as on the branch, with this run's commit.
    pub has_same_flux: bool,
}

impl Release {
    /// Whether this revision, such as `v1.2.0@sha1:COMMIT`, is of the picked tag.
    pub fn is_at(&self, revision: Option<&str>) -> bool {
        let name = revision.and_then(|revision| Some(revision.rsplit_once("@sha")?.0));
        name.is_some() && name == self.tag.as_deref()
    }

    /// What has to happen before the cluster sees Flux's folder as the branch has it.
    pub fn awaited(&self, branch: &str) -> Option<String> {
        let Self { reference, tag, has_same_flux } = self;
        match tag {
            _ if *has_same_flux => None,
            None => Some(format!("no tag matches `{reference}` yet; tag the tip of {branch}")),
            Some(tag) => Some(format!(
                "`{reference}` leads to the tag {tag}, which lacks what {branch} has in Flux's folder; release the tip of {branch}"
            )),
        }
    }
}

/// The Secrets that `--secret-env` and `--secret-file` name, as the cluster has them.
#[derive(Default)]
pub struct GivenSecrets {
    pub stored: Vec<Secret>,
    pub missing_namespaces: BTreeSet<String>,
}
