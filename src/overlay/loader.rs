//! Reads the files that a kustomization names, and notes which they were.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use super::kustomization::Kustomization;
use super::paths;
use crate::error::{Context, Error, Result};
use crate::files::Files;

pub struct Loader<'a> {
    pub files: &'a dyn Files,
    /// Every file that was read.
    pub paths: BTreeSet<String>,
    /// Where each entry is listed that needs the real kustomize, such as a remote base.
    /// The entries themselves are left out, since a URL may hold a password.
    pub remote: Vec<String>,
}

impl<'a> Loader<'a> {
    pub fn new(files: &'a dyn Files) -> Self {
        Self { files, paths: BTreeSet::new(), remote: Vec::new() }
    }

    /// The text at a path, or `None` if it is not a file. The path may be the root.
    pub fn text_at(&mut self, path: &str) -> Result<Option<String>> {
        let text = if path.is_empty() { None } else { self.files.read_text(path)? };
        if text.is_some() {
            self.paths.insert(path.to_owned());
        }
        Ok(text)
    }

    pub fn note_remote(&mut self, owner: &Kustomization, field: &str) {
        self.remote.push(format!("`{}`: a remote entry of `{field}`", owner.path));
    }

    /// The content of the file that an entry of `field` names. A remote file reads as empty.
    pub fn bytes(&mut self, owner: &Kustomization, field: &str, entry: &str) -> Result<Vec<u8>> {
        let in_owner = |error: Error| error.within(format_args!("`{}`", owner.path));
        let path = paths::resolve(&owner.folder, entry).map_err(in_owner)?;
        match if path.is_empty() { None } else { self.files.read(&path)? } {
            Some(content) => {
                self.paths.insert(path);
                Ok(content)
            }
            None if paths::is_remote(entry) => {
                self.note_remote(owner, field);
                Ok(Vec::new())
            }
            None if self.files.walk(&path)?.is_empty() => Err(in_owner(paths::missing(entry))),
            None => Err(in_owner(Error::new(format!("`{entry}` is a folder")).hint("name a file there"))),
        }
    }

    pub fn text(&mut self, owner: &Kustomization, field: &str, entry: &str) -> Result<String> {
        let text = String::from_utf8(self.bytes(owner, field, entry)?);
        text.context(format_args!("`{}`: cannot read `{entry}`", owner.path)).hint("save the file as UTF-8")
    }

    /// Copies the files that were read into an empty folder, and returns where the repository's root is.
    pub fn copy_to(&self, folder: &Path) -> Result<PathBuf> {
        let attempt = "cannot copy the repository's files";
        // On macOS the temporary folder is behind a link, and kustomize's messages name the real one.
        let root = if cfg!(unix) { fs_err::canonicalize(folder).context(attempt)? } else { folder.to_owned() };
        for path in &self.paths {
            if !Path::new(path).components().all(|part| matches!(part, Component::Normal(_))) {
                return Err(Error::new(format!("{attempt}: `{path}` is not a valid path here")).hint("rename it"));
            }
            let (file, content) = (root.join(path), self.files.read(path)?.unwrap_or_default());
            fs_err::create_dir_all(file.parent().unwrap_or(&root))
                .and_then(|()| fs_err::write(&file, content))
                .context(attempt)?;
        }
        Ok(root)
    }
}
