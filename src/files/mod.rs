//! Files as the rest of the program reads them: a repository's tree before and after planned edits, and local files.

mod checkout;

pub use checkout::Checkout;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::Path;

use crate::error::{Context, Error, Result};
use crate::shared_text::SharedText;
use crate::text::{Text, text};

/// Read access to a tree. Paths are relative to its root, with forward slashes; the root is `""`.
pub trait Files: Send + Sync {
    /// A regular file's bytes. Folders, links and submodules read as absent.
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>>;

    /// The sorted paths of all regular files below a folder, at any depth.
    fn walk(&self, folder: &str) -> Result<Vec<String>>;

    /// The names of the folders directly in a folder.
    fn folders(&self, folder: &str) -> Result<Vec<String>> {
        let name = |path: &String| Some(path[folder.len()..].trim_start_matches('/').split_once('/')?.0.to_owned());
        Ok(Vec::from_iter(BTreeSet::from_iter(self.walk(folder)?.iter().filter_map(name))))
    }

    /// Those of [`Files::folders`] that directly hold a file of this name that is not empty.
    fn folders_with(&self, folder: &str, file: &str) -> Result<Vec<String>> {
        folders_with(self, folder, file)
    }

    fn read_text(&self, path: &str) -> Result<Option<String>> {
        let text = self.read(path)?.map(String::from_utf8).transpose();
        text.context(format_args!("cannot read `{path}`")).hint("save the file as UTF-8")
    }
}

/// [`Files::folders_with`], by reading each folder's file.
pub fn folders_with(files: &(impl Files + ?Sized), folder: &str, file: &str) -> Result<Vec<String>> {
    let mut names = files.folders(folder)?;
    names.retain(|name| {
        let content = files.read(format!("{folder}/{name}/{file}").trim_start_matches('/'));
        content.is_ok_and(|bytes| bytes.is_some_and(|bytes| !bytes.is_empty()))
    });
    Ok(names)
}

/// New content by path; `None` deletes the file.
pub type Edits = BTreeMap<String, Option<SharedText>>;

pub fn is_below(path: &str, folder: &str) -> bool {
    folder.is_empty() || path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
}

/// Files held in memory.
impl Files for BTreeMap<String, String> {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.get(path).map(|text| text.clone().into_bytes()))
    }

    fn walk(&self, folder: &str) -> Result<Vec<String>> {
        Ok(self.keys().filter(|path| is_below(path, folder)).cloned().collect())
    }
}

/// A tree as it will be once the edits are committed.
pub struct Edited<'a> {
    pub base: &'a dyn Files,
    pub edits: &'a Edits,
}

impl Files for Edited<'_> {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match self.edits.get(path) {
            Some(edit) => Ok(edit.as_ref().map(|text| text.whole().into_owned().into_bytes())),
            None => self.base.read(path),
        }
    }

    fn walk(&self, folder: &str) -> Result<Vec<String>> {
        let mut paths = self.base.walk(folder)?;
        paths.retain(|path| !self.edits.contains_key(path));
        let written = self.edits.iter().filter(|(path, edit)| edit.is_some() && is_below(path, folder));
        paths.extend(written.map(|(path, _)| path.clone()));
        paths.sort();
        Ok(paths)
    }

    /// Only those that exist already.
    fn folders(&self, folder: &str) -> Result<Vec<String>> {
        self.base.folders(folder)
    }

    /// Only those that have the file already.
    fn folders_with(&self, folder: &str, file: &str) -> Result<Vec<String>> {
        self.base.folders_with(folder, file)
    }
}

/// Text without what editors on Windows add to it.
pub fn plain_text(text: &str) -> String {
    let text = text.trim_start_matches('\u{feff}');
    // Looking for one character is many times faster than a replacement that finds nothing.
    if text.contains('\r') { text.replace("\r\n", "\n") } else { text.to_owned() }
}

/// Reads a file that an option or a setting named, and stops at `limit` bytes so that a huge or endless one is refused quickly.
pub fn read_file(path: &Path, named_by: impl Into<Text>, limit: usize) -> Result<Vec<u8>> {
    let (mut bytes, named_by): (_, Text) = (Vec::new(), named_by.into());
    let read = fs_err::File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes));
    read.hint(text!("check the path given for {option}"; option => named_by.clone()))?;
    if bytes.len() > limit {
        return Err(Error::new(format!("`{}` is larger than the limit of {} MiB", path.display(), limit >> 20))
            .hint(text!("check that {option} names the right file"; option => named_by)));
    }
    Ok(bytes)
}

/// As [`read_file`], for text, without a byte order mark or carriage returns.
pub fn read_text(path: &Path, named_by: impl Into<Text>, limit: usize) -> Result<String> {
    let text = String::from_utf8(read_file(path, named_by, limit)?);
    let text = text.context(format_args!("cannot read `{}`", path.display())).hint("save the file as UTF-8")?;
    Ok(plain_text(&text))
}
