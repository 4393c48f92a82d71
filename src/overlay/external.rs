//! The build by kustomize or kubectl, on a temporary copy of the files that it needs.
//!
//! Flux lets a kustomization read files outside its folder, so the tool must too. Nothing then keeps the tool inside
//! the copy but that each path it will read is checked here first.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Component, Path};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use serde_json::Value;
use tempfile::NamedTempFile;

use super::builder::{self, patch_name};
use super::kustomization::{Kustomization, PatchEntry};
use super::patch::Listing;
use super::resource::{self, Resource};
use super::{Built, Stop, Tools, Unmatched, paths};
use crate::error::{Context, Error, Result};
use crate::files::Files;
use crate::net::Deadline;

/// The fields of a kustomization or of a plugin's configuration that name files to read, as steps into it.
const FILE_FIELDS: &str = "crds configurations patches/path patchesJson6902/path replacements/path openapi/path \
    configMapGenerator/env configMapGenerator/envs secretGenerator/env secretGenerator/envs \
    path env envs targetFilePath";
/// The same, for entries that may be a patch instead of its path.
const FILE_OR_PATCH_FIELDS: &str = "patchesStrategicMerge patches paths";
/// The same, for entries of the form `key=path`.
const KEYED_FILE_FIELDS: &str = "configMapGenerator/files secretGenerator/files files";

pub fn build(files: &dyn Files, folder: &str, tools: &Tools, feature: &str) -> Result<Built> {
    let (program, verb) = match (&tools.kustomize, &tools.kubectl) {
        (Some(kustomize), _) => (kustomize, "build"),
        (None, Some(kubectl)) => (kubectl, "kustomize"),
        (None, None) => {
            return Err(Error::new(format!("{feature} needs `kustomize` or `kubectl`, and neither is on PATH"))
                .hint("install one of them, or do without it"));
        }
    };
    let inputs = Inputs::gather(files, folder)?;
    let copy = tempfile::tempdir().context("cannot make a temporary folder")?;
    let root = inputs.write(copy.path())?;
    let mut command = Command::new(program);
    command.args([verb, "--load-restrictor=LoadRestrictionsNone"]).arg(root.join(folder)).current_dir(&root);
    command.env_clear().envs(tools.environment.iter().cloned());
    let output = output_by(&mut command, tools.deadline.as_ref())
        .context(format_args!("cannot run `{}`", program.display()))?
        .ok_or_else(|| {
            Error::new(format!("`--timeout` ran out while `{}` was building `./{folder}`", program.display()))
                .hint("check that its remote resources can be reached from here, or raise `--timeout`")
        })?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr).replace(&*root.to_string_lossy(), ".");
        return Err(Error::new(format!("`{}` cannot build `./{folder}`", program.display()))
            .details(said.lines().filter(|line| !line.starts_with("# Warning")).take(10).map(without_objects))
            .hint("correct the kustomization"));
    }
    let text = String::from_utf8(output.stdout).context("cannot read the output of kustomize")?;
    let resources = resource::parse(&text, "kustomize build")?;
    let unmatched = inputs.unmatched(&resources);
    Ok(Built { objects: resources.into_iter().map(|resource| resource.object).collect(), unmatched })
}

/// Nothing if the deadline comes first. The output goes to files: the tool's own children would hold a pipe open.
fn output_by(command: &mut Command, deadline: Option<&Deadline>) -> io::Result<Option<Output>> {
    let (stdout, stderr) = (NamedTempFile::new()?, NamedTempFile::new()?);
    let mut child = command.stdin(Stdio::null()).stdout(stdout.reopen()?).stderr(stderr.reopen()?).spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(Output { status, stdout: fs_err::read(&stdout)?, stderr: fs_err::read(&stderr)? }));
        }
        if deadline.is_some_and(|deadline| deadline.left().is_zero()) {
            return child.kill().and_then(|()| child.wait()).map(|_| None);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Some of kustomize's messages dump a whole object, which may be a Secret.
fn without_objects(line: &str) -> String {
    match (line.find("map["), line.rfind('}')) {
        (Some(start), Some(end)) if start < end => format!("{}...{}", &line[..start], &line[end + 1..]),
        _ => line.to_owned(),
    }
}

#[derive(Default)]
struct Inputs {
    contents: BTreeMap<String, Vec<u8>>,
    kustomizations: Vec<Kustomization>,
    resource_files: BTreeSet<String>,
}

impl Inputs {
    fn gather(files: &dyn Files, root: &str) -> Result<Self> {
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
                    match builder::build(files, &path) {
                        Ok(built) => built.objects.into_iter().map(|object| object.0).collect(),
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

    fn write(&self, folder: &Path) -> Result<std::path::PathBuf> {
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
    fn unmatched(&self, output: &[Resource]) -> Vec<Unmatched> {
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
