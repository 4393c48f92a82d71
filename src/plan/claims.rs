//! Keeps the members of a fleet apart: no two may be one cluster, nor sync each other's folders.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::observe::{RepositoryState, Situation};
use crate::error::{Error, Result};
use crate::values::{ClusterPath, DnsLabel, RepositoryUrl};

/// What each member has taken, by its name. Members of different repositories run at once, so they share this.
#[derive(Default)]
pub struct Claims(RefCell<BTreeMap<String, Claim>>);

struct Claim {
    /// The cluster's UID and Flux's namespace, unless only Git is touched.
    installation: Option<(String, DnsLabel)>,
    repository: RepositoryUrl,
    branch: String,
    path: ClusterPath,
}

impl Claims {
    pub fn take(&self, name: &str, situation: &Situation, repository: &RepositoryState) -> Result<()> {
        let claim = Claim {
            installation: situation.cluster.as_ref().map(|cluster| (cluster.uid.clone(), cluster.namespace.clone())),
            repository: repository.address.git_url(),
            branch: repository.branch.clone(),
            path: situation.folder.cluster.clone(),
        };
        let mut claims = self.0.borrow_mut();
        claims.remove(name);
        claims.iter().try_for_each(|(owner, other)| claim.check_apart_from(owner, other))?;
        claims.insert(name.to_owned(), claim);
        Ok(())
    }
}

impl Claim {
    fn check_apart_from(&self, owner: &str, other: &Self) -> Result<()> {
        if self.installation.is_some() && self.installation == other.installation {
            return Err(Error::new(format!("this is the same cluster as `{owner}`"))
                .hint("give each entry its own `kubeconfig` or `context`"));
        }
        let (ours, theirs) = (&self.path, &other.path);
        let is_inside = |inner: &ClusterPath, outer: &ClusterPath| inner.ancestors().any(|above| above == *outer);
        let is_same_tree = self.repository.is_equivalent(&other.repository) && self.branch == other.branch;
        if is_same_tree && (ours == theirs || is_inside(ours, theirs) || is_inside(theirs, ours)) {
            return Err(Error::new(format!("`{ours}` overlaps `{theirs}`, the folder of `{owner}`"))
                .hint("give each entry a `path` of its own"));
        }
        Ok(())
    }
}
