//! What the rest of the repository says about a folder that does not hold Flux yet.

use super::{Observer, Repository, RepositoryReader};
use crate::error::Result;
use crate::manifests::{FluxFolder, Installed};
use crate::settings::{Command, Only};
use crate::state::Placement;
use crate::values::FluxVersion;

/// How many other branches are downloaded, without and with a credential that shows the cluster to have existed.
const BRANCHES_ON_SUSPICION: usize = 4;
const BRANCHES_ON_EVIDENCE: usize = 20;

impl Observer<'_> {
    /// The branch on which an empty cluster's folder is synced, if that is not the default one and none was named.
    pub(super) async fn home_branch(
        &self,
        reader: &RepositoryReader<'_>,
        repository: &Repository,
        placement: &Placement,
    ) -> Result<Option<String>> {
        let options = &placement.request.options;
        let is_empty = placement.cluster.as_ref().is_some_and(|cluster| cluster.branch().is_none());
        let is_new = self.command == Command::Bootstrap && is_empty && placement.in_git.sync.source.is_none();
        if !is_new || options.repository.branch.is_some() || options.run.only == Some(Only::Git) {
            return Ok(None);
        }
        let is_other = |branch: &&String| **branch != repository.state.branch && !branch.starts_with("bowline/");
        let mut branches: Vec<&String> = repository.refs.heads.keys().filter(is_other).collect();
        branches.sort_by_key(|branch| !branch.contains(placement.folder.cluster.cluster_name()));
        branches.truncate(if placement.neighbours().is_empty() { BRANCHES_ON_SUSPICION } else { BRANCHES_ON_EVIDENCE });
        for branch in branches {
            let files = reader.tip(&repository.refs, Some(branch)).await?;
            if Installed::in_git(&files, &placement.folder, &self.session.read_backs)
                .is_ok_and(|there| there.sync.branch() == Some(branch))
            {
                return Ok(Some(branch.clone()));
            }
        }
        Ok(None)
    }

    /// The oldest Flux among the fleet's other clusters, so that a new one is neither behind them nor ahead of a wave.
    pub(super) fn version_of_fleet(&self, repository: &Repository, folder: &FluxFolder) -> Option<FluxVersion> {
        let version_in = |path| {
            let theirs = FluxFolder { cluster: Clone::clone(path), namespace: folder.namespace.clone() };
            Some(Installed::in_git(&repository.files, &theirs, &self.session.read_backs).ok()?.components?.version)
        };
        let oldest =
            || self.session.fleet_folders.iter().filter_map(version_in).filter(|it| *it >= FluxVersion::OLDEST).min();
        repository.version_of_fleet.get_or_init(oldest).clone()
    }
}
