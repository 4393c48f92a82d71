//! One commit's files, read straight from a bare repository in a temporary folder.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use git2::{FileMode, ObjectType, Oid, Repository, RepositoryInitOptions, TreeEntry};
use tempfile::TempDir;

use crate::error::{Context, Error, Result};
use crate::files::{Edits, Files, folders_with};
use crate::memo::Memo;
use crate::text::text;
use crate::values::CommitId;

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
    /// Kept because libgit2 does not cache a large commit, and a fleet's has a line for each cluster.
    root: OnceLock<Oid>,
    /// libgit2 parses a large folder anew for each lookup, which makes reading all of its files quadratic.
    listings: Mutex<BTreeMap<Oid, Listing>>,
    /// A plan reads the same few files again and again, and libgit2 would unpack them each time.
    blobs: Memo<Oid, Vec<u8>, 24>,
    /// Every cluster of a fleet asks the same about the folder that holds them all.
    holders: Memo<(Oid, String), Vec<String>, 16>,
}

/// A folder's entries by name.
type Listing = Arc<BTreeMap<String, (Entry, Oid)>>;

/// What tells Bowline's own commit from someone else's.
pub struct CommitDescription {
    pub author_name: String,
    pub message: String,
    /// It is no merge, and nobody has amended or rebased it.
    pub is_untouched: bool,
}

impl Snapshot {
    pub fn empty() -> Self {
        Self(None)
    }

    pub(super) fn new(store: Arc<Store>, branch: &str, commit: CommitId) -> Self {
        Self(Some(Arc::new(Tip {
            store,
            branch: branch.to_owned(),
            commit,
            root: OnceLock::new(),
            listings: Mutex::default(),
            holders: Memo::new(),
            blobs: Memo::new(),
        })))
    }

    pub fn commit(&self) -> Option<CommitId> {
        self.0.as_ref().map(|tip| tip.commit)
    }

    /// Fails if an edit would replace anything but a regular file, or needs a folder where there is something else.
    pub fn check_edits(&self, edits: &Edits) -> Result<()> {
        for path in edits.keys() {
            let folders = path.match_indices('/').map(|(end, _)| (&path[..end], Entry::Folder));
            for (place, needed) in folders.chain([(path.as_str(), Entry::File)]) {
                let found = self.entry_at(place)?.map(|(entry, _)| entry);
                let written = edits.get(place).and_then(Option::as_ref).map(|_| Entry::File);
                if let Some(found) = found.or(written).filter(|found| *found != needed) {
                    return Err(Error::new(format!("cannot write `{path}`: `{place}` is {found} in the repository"))
                        .hint(text!("move it away, or choose another folder with {Path}"; Path)));
                }
            }
        }
        Ok(())
    }

    pub fn describe(&self) -> Option<CommitDescription> {
        let tip = self.0.as_ref()?;
        tip.store.with(|repository| {
            let commit = repository.find_commit(tip.commit).ok()?;
            // A shallow commit has no parents as far as libgit2 is concerned, so they are counted in its header.
            let parents = String::from_utf8_lossy(commit.raw_header_bytes())
                .lines()
                .filter(|line| line.starts_with("parent "))
                .count();
            Some(CommitDescription {
                author_name: String::from_utf8_lossy(commit.author().name_bytes()).into_owned(),
                message: String::from_utf8_lossy(commit.message_bytes()).into_owned(),
                is_untouched: parents == 1 && commit.author() == commit.committer(),
            })
        })
    }

    /// The files that differ from those of `old`. A folder that is gone stands for all that was in it.
    pub fn paths_changed_since(&self, old: &Self) -> Result<Vec<String>> {
        let (mut changed, mut pending) = (Vec::new(), vec![String::new()]);
        while let Some(path) = pending.pop() {
            match (old.entry_at(&path)?, self.entry_at(&path)?) {
                (before, after) if before == after => {}
                (Some((Entry::Folder, before)), Some((Entry::Folder, after))) => {
                    let (before, after) = (old.listing(before)?, self.listing(after)?);
                    let names = before.keys().filter(|name| !after.contains_key(*name)).chain(after.keys());
                    pending.extend(names.map(|name| format!("{path}/{name}").trim_start_matches('/').to_owned()));
                }
                (None, Some((Entry::Folder, _))) => changed.extend(self.walk(&path)?),
                _ => changed.push(path),
            }
        }
        Ok(changed)
    }

    fn with_repository<T>(&self, read: impl FnOnce(&Repository, &Tip) -> Result<T, git2::Error>) -> Result<Option<T>> {
        let read = |tip: &Arc<Tip>| tip.store.with(|repository| read(repository, tip));
        self.0.as_ref().map(read).transpose().context("cannot read the repository")
    }

    fn listing(&self, folder: Oid) -> Result<Listing> {
        let listing = self.with_repository(|repository, tip| {
            let mut listings = tip.listings.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(listing) = listings.get(&folder) {
                return Ok(listing.clone());
            }
            let describe =
                |entry: TreeEntry<'_>| Some((entry.name().ok()?.to_owned(), (Entry::of(&entry), entry.id())));
            let listing = Arc::new(repository.find_tree(folder)?.iter().filter_map(describe).collect());
            Ok(listings.entry(folder).or_insert(listing).clone())
        });
        Ok(listing?.unwrap_or_default())
    }

    /// Goes name by name, so that any text is a path and means the same on every system.
    fn entry_at(&self, path: &str) -> Result<Option<(Entry, Oid)>> {
        let mut entry = self.with_repository(|repository, tip| {
            let root = tip
                .root
                .get()
                .copied()
                .map_or_else(|| repository.find_commit(tip.commit).map(|commit| commit.tree_id()), Ok)?;
            Ok((Entry::Folder, *tip.root.get_or_init(|| root)))
        })?;
        for name in path.split('/').filter(|_| !path.is_empty()) {
            let Some((Entry::Folder, folder)) = entry else { return Ok(None) };
            entry = self.listing(folder)?.get(name).copied();
        }
        Ok(entry)
    }
}

impl Files for Snapshot {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let Some((Entry::File, id)) = self.entry_at(path)? else { return Ok(None) };
        self.with_repository(|repository, tip| {
            tip.blobs.get_or_try(&id, || Ok(repository.find_blob(id)?.content().to_vec()))
        })
    }

    fn folders(&self, folder: &str) -> Result<Vec<String>> {
        let Some((Entry::Folder, id)) = self.entry_at(folder)? else { return Ok(Vec::new()) };
        Ok(self
            .listing(id)?
            .iter()
            .filter(|(_, (entry, _))| *entry == Entry::Folder)
            .map(|(name, _)| name.clone())
            .collect())
    }

    fn folders_with(&self, folder: &str, file: &str) -> Result<Vec<String>> {
        let (Some(tip), Some((Entry::Folder, id))) = (&self.0, self.entry_at(folder)?) else { return Ok(Vec::new()) };
        tip.holders.get_or_try(&(id, file.to_owned()), || folders_with(self, folder, file))
    }

    fn walk(&self, folder: &str) -> Result<Vec<String>> {
        let Some((Entry::Folder, id)) = self.entry_at(folder)? else { return Ok(Vec::new()) };
        let (mut pending, mut paths) =
            (vec![(if folder.is_empty() { String::new() } else { format!("{folder}/") }, id)], Vec::new());
        while let Some((prefix, id)) = pending.pop() {
            for (name, (entry, id)) in self.listing(id)?.iter() {
                match entry {
                    Entry::File => paths.push(format!("{prefix}{name}")),
                    Entry::Folder => pending.push((format!("{prefix}{name}/"), *id)),
                    Entry::Link | Entry::Submodule => {}
                }
            }
        }
        paths.sort();
        Ok(paths)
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
