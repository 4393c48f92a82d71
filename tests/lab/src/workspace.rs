//! The temporary folder that a lab's parts share.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tempfile::TempDir;

use crate::pki::Pki;

/// Every part holds a reference, so the folder is removed after the last of them has stopped.
pub struct Workspace {
    folder: TempDir,
    parts: AtomicUsize,
    pub pki: Pki,
    pub round_trip: Duration,
}

impl Workspace {
    pub fn create(round_trip: Duration) -> Arc<Self> {
        let folder = tempfile::Builder::new().prefix("bowline-lab-").tempdir().expect("a temporary folder");
        for name in ["home", "bin", "tmp", "servers"] {
            fs::create_dir(folder.path().join(name)).expect("the lab owns its folder");
        }
        let pki = Pki::create(folder.path());
        Arc::new(Self { folder, parts: AtomicUsize::new(0), pki, round_trip })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Makes a folder for one server's own files.
    pub fn server_folder(&self, name: &str) -> PathBuf {
        let number = self.parts.fetch_add(1, Ordering::Relaxed);
        let folder = self.path().join(format!("servers/{number}-{name}"));
        fs::create_dir(&folder).expect("the lab owns its folder");
        folder
    }
}
