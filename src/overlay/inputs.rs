//! The files that a build reads.
//!
//! Flux lets a kustomization read files outside its folder, so an external tool must too. Nothing then keeps the tool
//! inside its copy of the files but that each path it will read is checked here first.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};

use serde_json::Value;

use super::builder::{self, patch_name};
use super::kustomization::{Kustomization, PatchEntry};
use super::patch::Listing;
use super::resource::{self, Resource};
use super::{Stop, Unmatched, paths};
use crate::error::{Context, Error, Result};
use crate::files::Files;

/// The fields of a kustomization or of a plugin's configuration that name files to read, as steps into it.
const FILE_FIELDS: &str = "crds configurations patches/path patchesJson6902/path replacements/path openapi/path \
    configMapGenerator/env configMapGenerator/envs secretGenerator/env secretGenerator/envs \
    path env envs targetFilePath";
/// The same, for entries that may be a patch instead of its path.
const FILE_OR_PATCH_FIELDS: &str = "patchesStrategicMerge patches paths";
/// The same, for entries of the form `key=path`.
const KEYED_FILE_FIELDS: &str = "configMapGenerator/files secretGenerator/files files";

#[derive(Default)]
pub struct Inputs {
    contents: BTreeMap<String, Vec<u8>>,
    kustomizations: Vec<Kustomization>,
    resource_files: BTreeSet<String>,
}

impl Inputs {
    pub fn gather(files: &dyn Files, root: &str) -> Result<Self> {
        let mut inputs = Self::default();
        let (mut seen, mut pending) = (BTreeSet::from([root.to_owned()]), vec![root.to_owned()]);
        while let Some(folder) = pending.pop() {
            let Some(kustomization) = Kustomization::load(files, &folder)? else { continue };
            let folders = inputs
                .add(files, &kustomization)
                .map_err(|error| error.within(format_args!("`{}`", kustomization.path)))?;
            pending.extend(folders.into_iter().filter(|folder| seen.insert(folder.clone())));
            inputs.kustomizations.push(kustomization);
        }
        Ok(inputs)
    }

    /// Copies a kustomization and its files, and returns the folders that it includes.
    fn add(&mut self, files: &dyn Files, kustomization: &Kustomization) -> Result<Vec<String>> {
        let (folder, document) = (&kustomization.folder, Value::from(kustomization.fields.clone()));
        self.copy(files, &kustomization.path)?;
        self.add_named_files(files, folder, &document)?;
        let mut folders = Vec::new();
        for entry in texts(&document, "resources bases components") {
            let path = paths::resolve(folder, entry)?;
            if self.copy(files, &path)? {
                self.resource_files.insert(path);
            } else {
                folders.push(path);
            }
        }
        for entry in texts(&document, "generators transformers validators") {
            let path = (!resource::is_inline(entry)).then(|| paths::resolve(folder, entry)).transpose()?;
            let configurations = match path {
                None => resource::documents(entry, "an inline plugin")?,
                Some(path) if self.copy(files, &path)? => {
                    resource::documents(&String::from_utf8_lossy(&self.contents[&path]), &format!("`{path}`"))?
                }
                Some(_) if paths::is_remote(entry) => return Err(unchecked("a remote plugin")),
                Some(path) => {
                    folders.push(path.clone());
                    match builder::build(files, &path, &super::InProcessOnly) {
                        Ok(built) => built.objects.into_iter().map(|object| object.into_json()).collect(),
                        Err(Stop::Failed(error)) => return Err(error),
                        Err(Stop::NeedsTool(feature)) => {
                            return Err(unchecked(&format!("a plugin built with {feature}")));
                        }
                    }
                }
            };
            configurations.iter().try_for_each(|configuration| self.add_named_files(files, folder, configuration))?;
        }
        Ok(folders)
    }

    fn add_named_files(&mut self, files: &dyn Files, folder: &str, document: &Value) -> Result<()> {
        let keyed = texts(document, KEYED_FILE_FIELDS)
            .into_iter()
            .map(|entry| entry.split_once('=').map_or(entry, |(_, path)| path));
        let patches = texts(document, FILE_OR_PATCH_FIELDS).into_iter().filter(|entry| !resource::is_inline(entry));
        for entry in texts(document, FILE_FIELDS).into_iter().chain(patches).chain(keyed) {
            self.copy(files, &paths::resolve(folder, entry)?)?;
        }
        Ok(())
    }

    /// Tells whether there is such a file. The tool reports those that it misses.
    fn copy(&mut self, files: &dyn Files, path: &str) -> Result<bool> {
        let content = if path.is_empty() { None } else { files.read(path)? };
        Ok(content.map(|content| self.contents.insert(path.to_owned(), content)).is_some())
    }

    pub fn into_paths(self) -> Vec<String> {
        self.contents.into_keys().collect()
    }

    pub fn write(&self, folder: &Path) -> Result<std::path::PathBuf> {
        let attempt = "cannot copy the repository's files";
        // On macOS the temporary folder is behind a link, and kustomize's messages name the real one.
        let root = if cfg!(unix) { fs_err::canonicalize(folder).context(attempt)? } else { folder.to_owned() };
        for (path, content) in &self.contents {
            if !Path::new(path).components().all(|part| matches!(part, Component::Normal(_))) {
                return Err(Error::new(format!("{attempt}: `{path}` is not a valid path here")).hint("rename it"));
            }
            let file = root.join(path);
            fs_err::create_dir_all(file.parent().unwrap_or(&root))
                .and_then(|()| fs_err::write(&file, content))
                .context(attempt)?;
        }
        Ok(root)
    }

    /// The tool does not say what a patch selected, so this finds those that fit neither its input nor its output.
    pub fn unmatched(&self, output: &[Resource]) -> Vec<Unmatched> {
        let read =
            |path: &String| resource::parse(&String::from_utf8_lossy(&self.contents[path]), path).unwrap_or_default();
        let input = std::cell::LazyCell::new(|| self.resource_files.iter().flat_map(read).collect::<Vec<_>>());
        let mut unmatched = Vec::new();
        for kustomization in &self.kustomizations {
            for listing in [Listing::Patches, Listing::Json6902] {
                for (index, entry) in kustomization.get::<Vec<PatchEntry>>(listing.field()).iter().flatten().enumerate()
                {
                    let Some(target) = &entry.target else { continue };
                    if target.compile().is_ok_and(|selects| !output.iter().any(&selects) && !input.iter().any(&selects))
                    {
                        let (kustomization, patch) = (kustomization.path.clone(), patch_name(entry, listing, index));
                        unmatched.push(Unmatched { kustomization, patch, target: target.to_string() });
                    }
                }
            }
        }
        unmatched
    }
}

fn unchecked(what: &str) -> Error {
    Error::new(format!("cannot tell which files are read by {what}"))
        .hint("commit the plugin's configuration as a plain file")
}

/// The strings at each of the space-separated paths.
fn texts<'a>(document: &'a Value, fields: &str) -> Vec<&'a str> {
    let mut found = Vec::new();
    fields.split(' ').for_each(|path| collect(document, path, &mut found));
    found
}

/// Goes through lists, and reads keys in any case as kustomize does.
fn collect<'a>(value: &'a Value, path: &str, found: &mut Vec<&'a str>) {
    let (step, rest) = path.split_once('/').unwrap_or((path, ""));
    match value {
        Value::String(text) if path.is_empty() => found.push(text),
        Value::Array(items) => items.iter().for_each(|item| collect(item, path, found)),
        Value::Object(fields) => {
            let matching = fields.iter().filter(|(key, _)| key.to_lowercase().to_uppercase() == step.to_uppercase());
            matching.for_each(|(_, field)| collect(field, rest, found));
        }
        _ => {}
    }
}
