//! Which files source-controller leaves out of an artifact.
//!
//! The patterns look like Git's, and differ in one way: the last one that matches a file or a folder above it decides,
//! so a file inside an excluded folder can be brought back.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::glob;
use crate::error::Result;
use crate::files::Files;
use crate::overlay::paths;

const FILE_NAME: &str = ".sourceignore";
const ALWAYS: &str = ".git/ .gitignore .gitmodules .gitattributes";
/// These hold only as long as the source has no pattern of its own, in any folder.
const BY_DEFAULT: &str = "*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip .github/ .circleci/ .travis.yml \
    .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml codeship-services.yml codeship-steps.yml .goreleaser.yml \
    .sops.yaml .flux.yaml";

pub struct SourceIgnore<'a> {
    files: &'a dyn Files,
    from_spec: Vec<Pattern>,
    always: Vec<Pattern>,
    by_default: Vec<Pattern>,
    /// The patterns of each folder that has come up.
    by_folder: Mutex<HashMap<String, Vec<Pattern>>>,
    has_own_patterns: OnceLock<Result<bool>>,
}

impl<'a> SourceIgnore<'a> {
    /// `from_spec` is the source's `spec.ignore`. The `.sourceignore` files are read as they are needed.
    pub fn new(files: &'a dyn Files, from_spec: Option<&str>) -> Self {
        Self {
            files,
            from_spec: patterns(from_spec.unwrap_or_default()),
            always: ALWAYS.split(' ').map(Pattern::new).collect(),
            by_default: BY_DEFAULT.split(' ').map(Pattern::new).collect(),
            by_folder: Mutex::default(),
            has_own_patterns: OnceLock::new(),
        }
    }

    pub fn excludes(&self, file: &str) -> Result<bool> {
        self.judge(file, false)
    }

    /// Whether the folder itself is left out. Files in it may be kept all the same.
    pub fn excludes_folder(&self, folder: &str) -> Result<bool> {
        self.judge(folder, true)
    }

    fn judge(&self, path: &str, is_folder: bool) -> Result<bool> {
        let names: Vec<&str> = path.split('/').collect();
        let verdict = |patterns: &[Pattern], names: &[&str]| {
            patterns.iter().rfind(|pattern| pattern.matches(names, is_folder)).map(|pattern| !pattern.includes)
        };
        if let Some(is_excluded) = verdict(&self.from_spec, &names) {
            return Ok(is_excluded);
        }
        let mut by_folder = self.by_folder.lock().unwrap_or_else(PoisonError::into_inner);
        for depth in (0..names.len()).rev() {
            let folder = names[..depth].join("/");
            if !by_folder.contains_key(&folder) {
                by_folder.insert(folder.clone(), self.read(&paths::join(&folder, FILE_NAME))?);
            }
            if let Some(is_excluded) = verdict(&by_folder[&folder], &names[depth..]) {
                return Ok(is_excluded);
            }
        }
        Ok(verdict(&self.always, &names).is_some()
            || verdict(&self.by_default, &names).is_some() && !self.has_own_patterns()?)
    }

    fn read(&self, path: &str) -> Result<Vec<Pattern>> {
        Ok(patterns(&String::from_utf8_lossy(&self.files.read(path)?.unwrap_or_default())))
    }

    /// This lists the whole repository, so it is asked only about a file that a default would exclude.
    fn has_own_patterns(&self) -> Result<bool> {
        let search = || {
            let mut found = self.from_spec.len();
            for path in self.files.walk("")?.iter().filter(|path| path.rsplit('/').next() == Some(FILE_NAME)) {
                found += self.read(path)?.len();
            }
            Ok(found > 0)
        };
        self.has_own_patterns.get_or_init(search).clone()
    }
}

fn patterns(text: &str) -> Vec<Pattern> {
    text.lines().filter(|line| !line.starts_with('#') && !line.trim().is_empty()).map(Pattern::new).collect()
}

struct Pattern {
    parts: Vec<String>,
    includes: bool,
    is_for_folders: bool,
}

impl Pattern {
    fn new(line: &str) -> Self {
        let text = line.strip_prefix('!').unwrap_or(line);
        let text = if text.ends_with("\\ ") { text } else { text.trim_end_matches(' ') };
        let parts = text.strip_suffix('/').unwrap_or(text).split('/').map(String::from).collect();
        Self { parts, includes: line.starts_with('!'), is_for_folders: text.ends_with('/') }
    }

    /// Whether it matches the path, or a folder above it.
    fn matches(&self, names: &[&str], is_folder: bool) -> bool {
        let used = match &self.parts[..] {
            [only] => names.iter().position(|name| glob::matches(only, name)).map(|at| at + 1),
            _ => self.used_from_the_top(names),
        };
        used.is_some_and(|used| !self.is_for_folders || is_folder || used < names.len())
    }

    /// How many names the parts use up. After `**`, the first name that fits is taken, and no other is tried.
    fn used_from_the_top(&self, names: &[&str]) -> Option<usize> {
        let (mut used, mut may_skip) = (0, false);
        for part in &self.parts {
            match part.as_str() {
                "" | "**" => may_skip = part == "**",
                part if part.contains("**") => return None,
                part => {
                    let reach = if std::mem::take(&mut may_skip) { names.len() } else { 1 };
                    used += 1 + names[used..].iter().take(reach).position(|name| glob::matches(part, name))?;
                }
            }
        }
        (used > 0).then_some(used)
    }
}
