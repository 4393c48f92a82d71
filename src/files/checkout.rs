//! A repository's files in a folder on disk.
//!
//! A path is looked up in the listings of its folders. That takes fewer system calls than resolving each path, and a name
//! must be spelled exactly, as it must for Flux, even where the disk ignores case.

use std::collections::{BTreeMap, HashMap};
use std::fs::FileType;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::Files;
use crate::error::{Context, Error, Result};

const MAX_FILE_BYTES: u64 = 64 << 20;
/// Most manifests fit, and then take one read.
const USUAL_FILE_BYTES: usize = 8 << 10;
const ATTEMPT: &str = "cannot read the checkout";

type Listing = BTreeMap<String, FileType>;

pub struct Checkout {
    root: PathBuf,
    /// The folders that have come up. No link is on the way to any of them.
    listings: Mutex<HashMap<String, Arc<Listing>>>,
}

impl Checkout {
    pub fn open(folder: &Path) -> Result<Self> {
        let hint = "name the top folder of the repository";
        let root = fs_err::canonicalize(folder).hint(hint)?;
        if !root.is_dir() {
            return Err(Error::usage(format!("`{}` is not a folder", folder.display())).hint(hint));
        }
        Ok(Self { root, listings: Mutex::default() })
    }

    fn on_disk(&self, path: &str) -> PathBuf {
        self.root.iter().chain(path.split('/').map(AsRef::as_ref)).collect()
    }

    fn listing(&self, folder: &str) -> Result<Arc<Listing>> {
        let listings = || self.listings.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = listings().get(folder) {
            return Ok(known.clone());
        }
        let mut listing = Listing::new();
        for entry in fs_err::read_dir(self.on_disk(folder)).context(ATTEMPT)? {
            let entry = entry.context(ATTEMPT)?;
            // No manifest can refer to a name that is not text.
            if let Ok(name) = entry.file_name().into_string() {
                listing.insert(name, entry.file_type().context(ATTEMPT)?);
            }
        }
        Ok(listings().entry(folder.to_owned()).or_insert(listing.into()).clone())
    }

    /// What is at a path, unless a link is on the way to it.
    fn kind_at(&self, path: &str) -> Result<Option<FileType>> {
        let mut folder = "";
        for end in path.match_indices('/').map(|(end, _)| end).chain([path.len()]) {
            let name = path[folder.len()..end].trim_start_matches('/');
            match self.listing(folder)?.get(name) {
                Some(kind) if kind.is_symlink() && self.leads_out(path) => {
                    return Err(Error::new(format!("`{path}` leads out of the repository"))
                        .hint("commit the file itself; Flux follows no symbolic link"));
                }
                Some(kind) if end == path.len() => return Ok(Some(*kind)),
                Some(kind) if kind.is_dir() => folder = &path[..end],
                _ => break,
            }
        }
        Ok(None)
    }

    fn leads_out(&self, path: &str) -> bool {
        fs_err::canonicalize(self.on_disk(path)).is_ok_and(|real| !real.starts_with(&self.root))
    }
}

impl Files for Checkout {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        if !self.kind_at(path)?.is_some_and(|kind| kind.is_file()) {
            return Ok(None);
        }
        let mut bytes = Vec::with_capacity(USUAL_FILE_BYTES);
        let file = fs_err::File::open(self.on_disk(path)).context(ATTEMPT)?;
        if file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).context(ATTEMPT)? as u64 > MAX_FILE_BYTES {
            let limit = MAX_FILE_BYTES >> 20;
            return Err(Error::new(format!("`{path}` is larger than the limit of {limit} MiB")).hint("split it up"));
        }
        Ok(Some(bytes))
    }

    /// A link that leads out of the checkout is listed, so that whoever needs it gets the error.
    fn walk(&self, folder: &str) -> Result<Vec<String>> {
        let is_folder = folder.is_empty() || self.kind_at(folder)?.is_some_and(|kind| kind.is_dir());
        let (mut paths, mut pending) = (Vec::new(), Vec::from_iter(is_folder.then(|| folder.to_owned())));
        while let Some(folder) = pending.pop() {
            for (name, kind) in self.listing(&folder)?.iter().filter(|(name, _)| *name != ".git") {
                let path = if folder.is_empty() { name.clone() } else { format!("{folder}/{name}") };
                if kind.is_dir() {
                    pending.push(path);
                } else if kind.is_file() || kind.is_symlink() && self.leads_out(&path) {
                    paths.push(path);
                }
            }
        }
        paths.sort();
        Ok(paths)
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn a_folder_whose_name_is_not_text_does_not_stop_a_walk() {
        let folder = tempfile::tempdir().unwrap();
        fs_err::create_dir(folder.path().join(OsStr::from_bytes(b"caf\xe9"))).unwrap();
        fs_err::write(folder.path().join("app.yaml"), "").unwrap();
        assert_eq!(Checkout::open(folder.path()).unwrap().walk("").unwrap(), ["app.yaml"]);
    }
}
