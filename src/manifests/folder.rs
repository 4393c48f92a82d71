//! Where each file of a cluster lies in the repository.

use crate::error::Result;
use crate::files::Files;
use crate::overlay;
use crate::values::{ClusterPath, DnsLabel};

pub const COMPONENTS: &str = "gotk-components.yaml";
pub const SYNC: &str = "gotk-sync.yaml";
pub const CUSTOMISATION: &str = "bowline";

/// The folder, named after Flux's namespace, that holds Flux's own manifests.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FluxFolder {
    pub cluster: ClusterPath,
    pub namespace: DnsLabel,
}

impl FluxFolder {
    pub fn path(&self) -> String {
        self.cluster.join(&self.namespace)
    }

    pub fn file(&self, name: &str) -> String {
        format!("{}/{name}", self.path())
    }

    pub fn components(&self) -> String {
        self.file(COMPONENTS)
    }

    /// The components that the folder's kustomization takes from a base in place of its own, if it does.
    pub fn shared_components(&self, files: &dyn Files) -> Result<Option<String>> {
        let included = overlay::references(files, &self.path())?;
        if included.contains(&self.components()) {
            return Ok(None);
        }
        Ok(included.into_iter().find(|path| path.rsplit('/').next() == Some(COMPONENTS)))
    }

    pub fn sync(&self) -> String {
        self.file(SYNC)
    }

    /// A file or folder of Bowline's kustomize Component.
    pub fn customisation(&self, name: &str) -> String {
        self.file(&format!("{CUSTOMISATION}/{name}"))
    }

    /// The folder that a repository path belongs to, if it is some cluster's sync file.
    pub fn of_sync_file(path: &str) -> Option<Self> {
        let folder = path.strip_suffix(SYNC)?.strip_suffix('/')?;
        let (cluster, namespace) = folder.rsplit_once('/').unwrap_or(("", folder));
        Some(Self { cluster: cluster.parse().ok()?, namespace: namespace.parse().ok()? })
    }
}
