//! Keeps the clusters of a fleet apart: no two entries may be the same cluster, or sync each other's folders.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::session::locked;
use crate::error::{Error, Result};
use crate::manifests::FluxFolder;
use crate::state::RepositoryState;
use crate::values::{ClusterPath, DnsLabel};

/// What each cluster has taken. Clusters of different repositories are planned at once, so they share this.
#[derive(Default)]
pub struct Claims(Mutex<Taken>);

/// Each map leads to the name of the entry that came first.
#[derive(Default)]
struct Taken {
    /// By the cluster's UID and Flux's namespace.
    installations: BTreeMap<(String, DnsLabel), String>,
    /// By the repository with its branch, and the folder.
    folders: BTreeMap<(String, ClusterPath), String>,
    /// The same for every folder above a taken one, with that taken folder.
    parents: BTreeMap<(String, ClusterPath), (String, ClusterPath)>,
}

impl Claims {
    pub fn take(&self, name: &str, uid: Option<&str>, folder: &FluxFolder, repository: &RepositoryState) -> Result<()> {
        let mut taken = locked(&self.0);
        let installation = uid.map(|uid| (uid.to_owned(), folder.namespace.clone()));
        if let Some(owner) =
            installation.as_ref().and_then(|key| taken.installations.get(key)).filter(|owner| *owner != name)
        {
            return Err(Error::refused(format!("this is the same cluster as `{owner}`"))
                .hint("give each entry its own `kubeconfig` or `context`"));
        }
        let (url, ours) = (repository.address.git_url(), &folder.cluster);
        let tree = format!("{}/{} {}", url.endpoint, url.project().to_ascii_lowercase(), repository.branch);
        let key = |path: &ClusterPath| (tree.clone(), path.clone());
        let at_or_above = std::iter::once(ours.clone()).chain(ours.ancestors());
        let at_or_above = at_or_above.filter_map(|path| Some((taken.folders.get(&key(&path))?.clone(), path)));
        let overlap = at_or_above.chain(taken.parents.get(&key(ours)).cloned()).find(|(owner, _)| owner != name);
        if let Some((owner, theirs)) = overlap {
            return Err(Error::refused(format!("`{ours}` overlaps `{theirs}`, the folder of `{owner}`"))
                .hint("give each entry a `path` of its own"));
        }
        taken.installations.extend(installation.map(|installation| (installation, name.to_owned())));
        taken.folders.insert(key(ours), name.to_owned());
        taken.parents.extend(ours.ancestors().map(|parent| (key(&parent), (name.to_owned(), ours.clone()))));
        Ok(())
    }
}
