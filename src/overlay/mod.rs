//! Builds a kustomization as kustomize does. Only one with a remote entry needs the real program.

mod builder;
mod cache;
#[cfg(all(test, unix))]
mod differential;
mod field_spec;
mod fields;
mod generators;
mod images;
mod kinds;
mod kustomization;
mod loader;
mod merge;
mod namespace;
mod operations;
mod patch;
pub mod paths;
mod references;
mod replacements;
mod resource;
mod resources;
#[cfg(all(test, unix))]
mod samples;
mod schema;
mod selector;
mod steps;
#[cfg(test)]
mod tests;
mod vars;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use builder::Builder;
pub use cache::Cache;
pub use kustomization::{Kustomization, Reading};

use crate::error::{Error, Result};
use crate::files::Files;
use crate::object::Object;

/// The names that kustomize accepts for a folder's kustomization.
pub const KUSTOMIZATION_FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// What a kustomization builds.
#[derive(Debug)]
pub struct Built {
    pub objects: Vec<Object>,
    pub unmatched: Vec<Unmatched>,
    /// The path of every file that the build read.
    pub inputs: BTreeSet<String>,
}

/// A patch whose target selected nothing, about which kustomize is silent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unmatched {
    /// The path of the file that lists the patch.
    pub kustomization: String,
    /// The patch's path as written there, or its place in the list.
    pub patch: String,
    pub target: String,
}

/// What a build needs from outside the process.
pub trait Kustomize: Sync {
    fn cache(&self) -> &Cache;

    /// Fails once the run is out of time or cancelled. A build calls this between its steps.
    fn check_time(&self) -> Result<()>;

    /// Runs the real kustomize on `folder`, and returns its output.
    ///
    /// `copy_files` writes the files into an empty folder and returns where the repository's root is.
    /// `feature` names the remote entry that Bowline cannot build by itself.
    fn run(&self, copy_files: &CopyFiles<'_>, folder: &str, feature: &str) -> Result<String>;
}

pub type CopyFiles<'a> = dyn Fn(&Path) -> Result<std::path::PathBuf> + 'a;

/// For tests, whose builds may not use an outside program.
#[cfg(test)]
pub struct InProcessOnly;

#[cfg(test)]
impl Kustomize for InProcessOnly {
    fn cache(&self) -> &Cache {
        static CACHE: std::sync::LazyLock<Cache> = std::sync::LazyLock::new(Cache::default);
        &CACHE
    }

    fn check_time(&self) -> Result<()> {
        Ok(())
    }

    fn run(&self, _: &CopyFiles<'_>, _: &str, feature: &str) -> Result<String> {
        Err(Error::new(format!("{feature} needs kustomize")))
    }
}

/// What a build gives without the real kustomize.
pub enum Offline {
    Built(Vec<Placed>),
    /// Says where a remote entry is listed.
    Remote(String),
}

/// A built object, and where it is from.
pub struct Placed {
    pub object: Object,
    /// The file that holds it, or the kustomization that generates it.
    pub file: Arc<str>,
    /// Whether its name ends in a hash of its content.
    pub is_hashed: bool,
}

/// The path and text of a folder's kustomization. Fails if it has several.
pub fn find(files: &dyn Files, folder: &str) -> Result<Option<(String, String)>> {
    let mut found = None;
    for name in KUSTOMIZATION_FILES {
        let path = paths::join(folder, name);
        let Some(text) = files.read_text(&path)? else { continue };
        if let Some((other, _)) = found.replace((path.clone(), text)) {
            return Err(Error::new(format!("both `{other}` and `{path}` exist")).hint("keep one of the two"));
        }
    }
    Ok(found)
}

/// The objects that `kustomize build --load-restrictor=LoadRestrictionsNone` gives for a folder, in any order.
pub fn build(files: &dyn Files, folder: &str, kustomize: &dyn Kustomize) -> Result<Built> {
    let root = Kustomization::load(files, folder, Reading::Strict)?.ok_or_else(|| builder::no_kustomization(folder))?;
    let mut builder = Builder::new(files, kustomize);
    let resources = match builder.build(&root)? {
        Some(resources) => resources,
        None => {
            let output = kustomize.run(&|copy| builder.loader.copy_to(copy), folder, &builder.loader.remote[0])?;
            let resources = resource::parse(&output, "kustomize build", kustomize.cache())?;
            // The program does not say what a patch selected, so one counts if it fits anything in the output.
            builder.unmatched.retain(|(_, selector)| !resources.iter().any(|resource| selector.selects(resource)));
            resources
        }
    };
    Ok(Built {
        inputs: builder.loader.paths,
        objects: resources.into_iter().map(|resource| resource.object).collect(),
        unmatched: builder.unmatched.into_iter().map(|(unmatched, _)| unmatched).collect(),
    })
}

/// Builds a kustomization that need not be a file, and starts no program.
pub fn build_offline(files: &dyn Files, root: &Kustomization, kustomize: &dyn Kustomize) -> Result<Offline> {
    let mut builder = Builder::new(files, kustomize);
    let placed =
        |found: resource::Resource| Placed { object: found.object, file: found.file, is_hashed: found.needs_hash };
    Ok(match builder.build(root)? {
        Some(resources) => Offline::Built(resources.into_iter().map(placed).collect()),
        None => Offline::Remote(builder.loader.remote.swap_remove(0)),
    })
}

/// Whether a patch's target selects an object. A target that cannot be read selects nothing, and fails the build.
pub fn selects(target: &serde_json::Value, object: &Object) -> bool {
    let selector =
        serde_json::from_value::<selector::Target>(target.clone()).ok().and_then(|target| target.compile().ok());
    selector.is_some_and(|selector| selector.selects(&resource::Resource::new(object.clone(), Arc::default())))
}

/// Whether a folder's kustomization does more than list resources.
pub fn transforms(files: &dyn Files, folder: &str) -> Result<bool> {
    let is_inert = |field: &String| matches!(&**field, "apiVersion" | "kind" | "metadata" | "resources");
    Ok(Kustomization::load(files, folder, Reading::Lenient)?.is_some_and(|found| !found.fields.keys().all(is_inert)))
}

/// Every file and folder that a kustomization pulls in as a resource or component, at any depth, sorted.
///
/// Entries that are missing, remote or outside the repository are skipped, and a broken one is not followed.
pub fn references(files: &dyn Files, folder: &str) -> Result<Vec<String>> {
    let mut found = BTreeSet::new();
    let mut pending = vec![folder.to_owned()];
    while let Some(next) = pending.pop() {
        let loaded = Kustomization::load(files, &next, Reading::Lenient);
        let Some(kustomization) = (if next == folder { loaded? } else { loaded.unwrap_or(None) }) else { continue };
        let entries = ["resources", "bases", "components"].into_iter().flat_map(|field| kustomization.texts(field));
        for path in entries.filter_map(|entry| paths::resolve(&next, entry).ok()) {
            if !path.is_empty() && files.read(&path)?.is_some() {
                found.insert(path);
            } else if !files.walk(&path)?.is_empty() && found.insert(path.clone()) {
                pending.push(path);
            }
        }
    }
    Ok(found.into_iter().collect())
}
