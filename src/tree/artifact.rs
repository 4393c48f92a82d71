//! The files that kustomize-controller gets from a source.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use regex::bytes::Regex;

use super::source::{Content, Filter};
use super::{SourceIgnore, glob};
use crate::error::{Error, Result};
use crate::files::{Files, is_below};
use crate::flux::CopyRule;
use crate::overlay::paths;

/// How every value starts that SOPS has encrypted.
pub const ENCRYPTED: &str = "ENC[AES256_GCM,";

pub struct Artifact<'a> {
    repository: &'a dyn Files,
    layout: Layout<'a>,
    notes: Mutex<Notes>,
}

enum Layout<'a> {
    Filtered {
        ignore: Box<SourceIgnore<'a>>,
        sparse_folders: Vec<String>,
        /// Submodules and included sources.
        foreign_folders: Vec<String>,
    },
    /// The repository's path for each of the artifact's.
    Copied(BTreeMap<String, String>),
}

/// What the reads of one build came across.
#[derive(Default)]
pub struct Notes {
    pub encrypted: BTreeMap<String, Vec<String>>,
    /// A file that is in Git and not in the artifact.
    pub excluded: Option<String>,
    /// A folder that holds another repository.
    pub foreign: Option<String>,
}

impl<'a> Artifact<'a> {
    pub fn new(repository: &'a dyn Files, content: &Content) -> Result<Self> {
        let layout = match content {
            Content::Repository(filter) => filtered(repository, filter)?,
            Content::Copies(copies) => {
                let (mut files, mut foreign) = (BTreeMap::new(), None);
                for (filter, rule) in copies {
                    let source = Self::new(repository, &Content::Repository(filter.clone()))?;
                    let copied = copy(&source, rule, &mut files);
                    foreign = foreign.or(source.take_notes().foreign);
                    if foreign.is_none() {
                        copied?;
                    }
                }
                let notes = Mutex::new(Notes { foreign, ..Notes::default() });
                return Ok(Self { repository, layout: Layout::Copied(files), notes });
            }
        };
        Ok(Self { repository, layout, notes: Mutex::default() })
    }

    /// The notes since the last call. A copy from a foreign folder casts doubt on every build, and stays noted.
    pub fn take_notes(&self) -> Notes {
        let notes = std::mem::take(&mut *self.notes());
        if let Layout::Copied(_) = self.layout {
            self.notes().foreign.clone_from(&notes.foreign);
        }
        notes
    }

    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn path_in_git<'p>(&'p self, path: &'p str) -> &'p str {
        match &self.layout {
            Layout::Copied(files) => files.get(path).map_or(path, String::as_str),
            Layout::Filtered { .. } => path,
        }
    }

    /// A folder stays in the artifact even if all of its files are left out.
    pub fn has_folder(&self, folder: &str) -> Result<bool> {
        if folder.is_empty() || !self.walk(folder)?.is_empty() {
            return Ok(true);
        }
        let Layout::Filtered { ignore, sparse_folders, .. } = &self.layout else { return Ok(false) };
        let is_in_git = !self.repository.walk(folder)?.is_empty();
        let is_kept = is_checked_out(folder, sparse_folders) && !ignore.excludes_folder(folder)?;
        if is_in_git && !is_kept {
            self.notes().excluded = Some(folder.to_owned());
        }
        Ok(is_in_git && is_kept)
    }

    fn keeps(&self, path: &str) -> Result<bool> {
        match &self.layout {
            Layout::Copied(files) => Ok(files.contains_key(path)),
            Layout::Filtered { ignore, sparse_folders, .. } => {
                Ok(is_checked_out(path, sparse_folders) && !ignore.excludes(path)?)
            }
        }
    }

    fn note_foreign(&self, touches: impl Fn(&str) -> bool) {
        if let Layout::Filtered { foreign_folders, .. } = &self.layout
            && let Some(folder) = foreign_folders.iter().find(|folder| touches(folder))
        {
            self.notes().foreign = Some(folder.clone());
        }
    }
}

impl Files for Artifact<'_> {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.note_foreign(|foreign| is_below(path, foreign));
        let in_git = self.path_in_git(path);
        let Some(content) = self.repository.read(in_git)? else { return Ok(None) };
        if !self.keeps(path)? {
            self.notes().excluded = Some(path.to_owned());
            return Ok(None);
        }
        if is_encrypted(&content) {
            self.notes().encrypted.insert(in_git.to_owned(), age_recipients(&content));
        }
        Ok(Some(content))
    }

    fn walk(&self, folder: &str) -> Result<Vec<String>> {
        self.note_foreign(|foreign| foreign == folder || is_below(foreign, folder) || is_below(folder, foreign));
        if let Layout::Copied(files) = &self.layout {
            let near =
                files.range(folder.to_owned()..).map(|(path, _)| path).take_while(|path| path.starts_with(folder));
            return Ok(near.filter(|path| is_below(path, folder)).cloned().collect());
        }
        let mut kept = Vec::new();
        for path in self.repository.walk(folder)? {
            if self.keeps(&path)? {
                kept.push(path);
            }
        }
        Ok(kept)
    }
}

fn filtered<'a>(repository: &'a dyn Files, filter: &Filter) -> Result<Layout<'a>> {
    let tidy = |path: &str| paths::resolve("", path.trim().trim_start_matches('/')).ok();
    let included =
        filter.include.iter().filter_map(|entry| entry["toPath"].as_str().or(entry["repository"]["name"].as_str()));
    let mut foreign_folders: Vec<String> = included.filter_map(tidy).collect();
    if filter.recurse_submodules {
        let settings = repository.read_text(".gitmodules")?.unwrap_or_default();
        let assignments = settings.lines().filter_map(|line| line.split_once('='));
        foreign_folders.extend(assignments.filter(|(key, _)| key.trim() == "path").filter_map(|(_, path)| tidy(path)));
    }
    Ok(Layout::Filtered {
        ignore: Box::new(SourceIgnore::new(repository, filter.ignore.as_deref())),
        sparse_folders: filter.sparse_checkout.iter().filter_map(|folder| tidy(folder)).collect(),
        foreign_folders,
    })
}

fn is_checked_out(path: &str, sparse_folders: &[String]) -> bool {
    sparse_folders.is_empty() || sparse_folders.iter().any(|folder| path == folder || is_below(path, folder))
}

/// Applies one rule of an ArtifactGenerator, which copies as `cp` does.
fn copy(source: &Artifact<'_>, rule: &CopyRule, files: &mut BTreeMap<String, String>) -> Result<()> {
    let pattern = paths::resolve("", rule.from.split_once('/').map_or("", |(_, pattern)| pattern))?;
    let to = paths::resolve("", rule.to.strip_prefix("@artifact/").unwrap_or_default())?;
    let is_glob = |text: &str| text.contains(['*', '?', '[', ']']);
    let base = Vec::from_iter(pattern.split('/').take_while(|name| !is_glob(name))).join("/");
    let is_file = !is_glob(&pattern) && !pattern.is_empty() && source.read(&pattern)?.is_some();
    let below = |path: &'_ str, folder: &str| path[folder.len()..].trim_start_matches('/').to_owned();
    let parent = pattern.rsplit_once('/').map_or("", |(parent, _)| parent);

    let mut is_any_found = false;
    for path in if is_file { vec![pattern.clone()] } else { source.walk(&base)? } {
        // The file itself, and each folder above it.
        let places = || path.match_indices('/').map(|(end, _)| &path[..end]).chain([path.as_str()]);
        let is_excluded = |excluded: &String| {
            places().filter(|place| place.len() > base.len() || *place == path).any(|place| {
                let name = place.rsplit('/').next().unwrap_or(place);
                [place, &below(place, &base), name].iter().any(|text| glob::matches_path(excluded, text))
            })
        };
        if is_glob(&pattern) && !places().any(|place| glob::matches_path(&pattern, place)) {
            continue;
        }
        is_any_found = true;
        let destination = match pattern.strip_suffix("/**") {
            _ if rule.exclude.iter().any(is_excluded) => continue,
            Some(folder) if is_below(&path, folder) => paths::join(&to, &below(&path, folder)),
            _ if is_glob(&pattern) => paths::join(&to, &path),
            _ if is_file && !rule.to.ends_with('/') && !files.keys().any(|known| is_below(known, &to)) => to.clone(),
            _ => paths::join(&to, &below(&path, parent)),
        };
        files.insert(destination, path);
    }
    if !is_any_found {
        return Err(
            Error::new(format!("its ArtifactGenerator finds no file for `{}`", rule.from)).hint("correct the path")
        );
    }
    Ok(())
}

pub fn is_encrypted(content: &[u8]) -> bool {
    memchr::memmem::find(content, ENCRYPTED.as_bytes()).is_some()
}

/// SOPS lists the recipients in clear text, in much the same way in each of its formats.
fn age_recipients(content: &[u8]) -> Vec<String> {
    static RECIPIENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?-u)recipient["':= ]+(age1[a-z0-9]+)"#).expect("the pattern is valid"));
    RECIPIENT.captures_iter(content).map(|found| String::from_utf8_lossy(&found[1]).into_owned()).collect()
}
