//! One commit's files, read straight from a bare repository in a temporary folder.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use git2::{FileMode, ObjectType, Repository, RepositoryInitOptions, Tree, TreeEntry};
use tempfile::TempDir;

use super::CommitId;
use crate::error::{Context, Error, Result};
use crate::files::{Edits, Files};

/// A bare repository that is removed when the last user lets go.
pub struct Store {
    // Dropped first: Windows cannot remove files that are open.
    repository: Mutex<Repository>,
    folder: TempDir,
}

impl Store {
    pub fn new() -> Result<Arc<Self>> {
        let attempt = "cannot make a temporary repository";
        let folder =
            TempDir::with_prefix("bowline-").context(attempt).hint("set `TMPDIR` to a folder you can write to")?;
        let mut options = RepositoryInitOptions::new();
        options.bare(true).external_template(false).initial_head("main");
        let repository = Repository::init_opts(folder.path(), &options).context(attempt)?;
        Ok(Arc::new(Self { repository: Mutex::new(repository), folder }))
    }

    /// A second handle, for long work that must not hold up readers.
    pub fn open(&self) -> Result<Repository, git2::Error> {
        // `open_bare` would not read the file that marks the history as shallow.
        Repository::open(self.folder.path())
    }

    pub fn with<T>(&self, work: impl FnOnce(&Repository) -> T) -> T {
        work(&self.repository.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// A branch's tip, or nothing if the branch does not exist.
#[derive(Clone)]
pub struct Snapshot(pub(super) Option<Arc<Tip>>);

pub struct Tip {
    pub store: Arc<Store>,
    pub branch: String,
    pub commit: CommitId,
}

impl Snapshot {
    pub fn empty() -> Self {
        Self(None)
    }

    pub(super) fn new(store: Arc<Store>, branch: &str, commit: CommitId) -> Self {
        Self(Some(Arc::new(Tip { store, branch: branch.to_owned(), commit })))
    }

    pub fn commit(&self) -> Option<CommitId> {
        self.0.as_ref().map(|tip| tip.commit)
    }

    /// Fails if an edit would replace anything but a regular file, or needs a folder where there is something else.
    pub fn check_edits(&self, edits: &Edits) -> Result<()> {
        for path in edits.keys() {
            let folders = path.match_indices('/').map(|(end, _)| (&path[..end], Entry::Folder));
            for (place, needed) in folders.chain([(path.as_str(), Entry::File)]) {
                let found =
                    self.with_tree(|repository, root| Ok(entry_at(repository, root, place)?.as_ref().map(Entry::of)))?;
                let written = edits.get(place).and_then(Option::as_ref).map(|_| Entry::File);
                if let Some(found) = found.or(written).filter(|found| *found != needed) {
                    return Err(Error::new(format!("cannot write `{path}`: `{place}` is {found} in the repository"))
                        .hint("move it away, or choose another folder with `--path`"));
                }
            }
        }
        Ok(())
    }

    fn with_tree<T: Default>(&self, read: impl FnOnce(&Repository, &Tree) -> Result<T, git2::Error>) -> Result<T> {
        let Some(tip) = &self.0 else { return Ok(T::default()) };
        let outcome = tip.store.with(|repository| read(repository, &repository.find_commit(tip.commit)?.tree()?));
        outcome.context("cannot read the repository")
    }
}

impl Files for Snapshot {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.with_tree(|repository, root| {
            let file = entry_at(repository, root, path)?.filter(|entry| Entry::of(entry) == Entry::File);
            file.map(|file| Ok(repository.find_blob(file.id())?.content().to_vec())).transpose()
        })
    }

    fn folders(&self, folder: &str) -> Result<Vec<String>> {
        self.with_tree(|repository, root| {
            let below = if folder.is_empty() { None } else { entry_at(repository, root, folder)? };
            let tree = match below.filter(|entry| Entry::of(entry) == Entry::Folder) {
                Some(entry) => repository.find_tree(entry.id())?,
                None if folder.is_empty() => root.clone(),
                None => return Ok(Vec::new()),
            };
            let folders = tree.iter().filter(|entry| Entry::of(entry) == Entry::Folder);
            Ok(folders.map(|entry| String::from_utf8_lossy(entry.name_bytes()).into_owned()).collect())
        })
    }

    fn walk(&self, folder: &str) -> Result<Vec<String>> {
        self.with_tree(|repository, root| {
            let mut pending = BTreeMap::new();
            if folder.is_empty() {
                pending.insert(String::new(), root.id());
            } else if let Some(entry) =
                entry_at(repository, root, folder)?.filter(|entry| Entry::of(entry) == Entry::Folder)
            {
                pending.insert(format!("{folder}/"), entry.id());
            }
            let mut paths = Vec::new();
            while let Some((prefix, id)) = pending.pop_first() {
                for entry in &repository.find_tree(id)? {
                    match (Entry::of(&entry), entry.name()) {
                        (Entry::File, Ok(name)) => paths.push(format!("{prefix}{name}")),
                        (Entry::Folder, Ok(name)) => drop(pending.insert(format!("{prefix}{name}/"), entry.id())),
                        _ => {}
                    }
                }
            }
            paths.sort();
            Ok(paths)
        })
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Snapshot").field(&self.commit()).finish()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Entry {
    File,
    Folder,
    Link,
    Submodule,
}

impl Entry {
    fn of(entry: &TreeEntry) -> Self {
        match entry.kind() {
            Some(ObjectType::Tree) => Self::Folder,
            Some(ObjectType::Commit) => Self::Submodule,
            _ if entry.filemode() == i32::from(FileMode::Link) => Self::Link,
            _ => Self::File,
        }
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::File => "a file",
            Self::Folder => "a folder",
            Self::Link => "a symbolic link",
            Self::Submodule => "a submodule",
        })
    }
}

/// Goes name by name, so that any text is a path and means the same on every system.
fn entry_at(repository: &Repository, root: &Tree, path: &str) -> Result<Option<TreeEntry<'static>>, git2::Error> {
    let mut names = path.split('/');
    let mut entry = names.next().and_then(|name| root.get_name(name)).map(|entry| entry.to_owned());
    for name in names {
        let Some(folder) = entry.filter(|entry| Entry::of(entry) == Entry::Folder) else { return Ok(None) };
        entry = repository.find_tree(folder.id())?.get_name(name).map(|entry| entry.to_owned());
    }
    Ok(entry)
}
