//! The commit that a checkout is at, as the content of an artifact.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use git2::{FileMode, ObjectType, Oid, Repository, StatusOptions, TreeWalkMode, TreeWalkResult};

use super::Layer;
use super::layer::Content;
use crate::error::{Context, Error, Result};
use crate::files::{Files, is_below};
use crate::git::origin_of;
use crate::net::Deadline;
use crate::state::{History, Origin};
use crate::text::text;

/// The files of `HEAD`, whatever has happened to them in the working tree since.
pub struct CheckedOut {
    repository: Mutex<Repository>,
    folder: PathBuf,
    blobs: BTreeMap<String, Oid>,
    pub origin: Origin,
    pub submodules: Vec<String>,
}

impl CheckedOut {
    pub fn open(folder: &Path) -> Result<Self> {
        let hint = text!("pass {Tree} the top folder of a Git checkout that has a commit"; Tree);
        Self::read_head(folder).map_err(|cause| {
            Error::usage(format!("cannot read the commit of `{}`: {}", folder.display(), cause.message())).hint(hint)
        })
    }

    fn read_head(folder: &Path) -> Result<Self, git2::Error> {
        let repository = Repository::open(folder)?;
        let (mut blobs, mut submodules) = (BTreeMap::new(), Vec::new());
        let origin = origin_of_head(&repository)?;
        repository.find_commit(origin.commit)?.tree()?.walk(TreeWalkMode::PreOrder, |parent, entry| {
            let Ok(name) = entry.name() else { return TreeWalkResult::Skip };
            match entry.kind() {
                // Flux leaves links out of every artifact.
                Some(ObjectType::Blob) if entry.filemode() != i32::from(FileMode::Link) => {
                    blobs.insert(format!("{parent}{name}"), entry.id());
                }
                Some(ObjectType::Commit) => submodules.push(format!("{parent}{name}")),
                _ => {}
            }
            TreeWalkResult::Ok
        })?;
        Ok(Self { repository: Mutex::new(repository), folder: folder.to_owned(), blobs, origin, submodules })
    }

    fn repository(&self) -> MutexGuard<'_, Repository> {
        self.repository.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the working tree has changes that the commit lacks.
    pub fn has_changes(&self) -> bool {
        let mut options = StatusOptions::new();
        options.include_untracked(true).exclude_submodules(true);
        self.repository().statuses(Some(&mut options)).is_ok_and(|changes| !changes.is_empty())
    }

    /// Packs the commit. This blocks.
    pub fn layer(&self, deadline: &Deadline) -> Result<Layer> {
        Layer::pack(self, |path| self.content(path), deadline)
    }

    /// libgit2 holds a whole object in memory, so a file that is on disk unchanged is read from there.
    fn content(&self, path: &str) -> Result<Content> {
        let on_disk = self.folder.join(path);
        if on_disk.is_file() && Oid::hash_file(ObjectType::Blob, &on_disk).ok().as_ref() == self.blobs.get(path) {
            let file = fs_err::File::open(on_disk).context("cannot read the checkout")?;
            return Ok((file.metadata().context("cannot read the checkout")?.len(), Box::new(file)));
        }
        let bytes = self.read(path)?.unwrap_or_default();
        Ok((bytes.len() as u64, Box::new(Cursor::new(bytes))))
    }
}

impl Files for CheckedOut {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let Some(id) = self.blobs.get(path) else { return Ok(None) };
        let bytes = self.repository().find_blob(*id).map(|blob| Some(blob.content().to_vec()));
        bytes.context(format_args!("cannot read `{path}`")).hint("use a clone that has every file of the commit")
    }

    fn walk(&self, folder: &str) -> Result<Vec<String>> {
        Ok(self.blobs.keys().filter(|path| is_below(path, folder)).cloned().collect())
    }
}

fn origin_of_head(repository: &Repository) -> Result<Origin, git2::Error> {
    let head = repository.head()?;
    let commit = head.peel_to_commit()?;
    let branch = head.name().ok().and_then(|name| name.strip_prefix("refs/heads/"));
    let mut origin =
        origin_of(&commit, branch, if repository.is_shallow() { History::Shallow } else { History::Whole });
    let mut history = repository.revwalk()?;
    history.push(commit.id())?;
    origin.ancestors.extend(history.collect::<Result<Vec<Oid>, _>>()?);
    Ok(origin)
}
