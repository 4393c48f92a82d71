//! Builds a kustomization: in process for what overlays of Flux use, and through kustomize for the rest.
//!
//! Where kustomize's result hangs on a quirk that is not reproduced here, the build goes to kustomize as well.

mod builder;
#[cfg(all(test, unix))]
mod differential;
mod fields;
#[cfg(all(test, unix))]
mod generator;
mod inputs;
mod kinds;
mod kustomization;
mod merge;
mod namespace;
mod patch;
mod paths;
mod resource;
mod selector;
#[cfg(test)]
mod tests;

pub use resource::shared_objects;
use std::collections::BTreeSet;
use std::path::Path;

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
    /// Fails once the run is out of time or cancelled. A build calls this between its steps.
    fn check_time(&self) -> Result<()>;

    /// Runs the real kustomize on `folder`, and returns its output.
    ///
    /// `copy_files` writes the files into an empty folder and returns where the repository's root is.
    /// `feature` names what Bowline could not build by itself.
    fn run(&self, copy_files: &CopyFiles<'_>, folder: &str, feature: &str) -> Result<String>;
}

pub type CopyFiles<'a> = dyn Fn(&Path) -> Result<std::path::PathBuf> + 'a;

/// For builds that may not use an outside program.
pub struct InProcessOnly;

impl Kustomize for InProcessOnly {
    fn check_time(&self) -> Result<()> {
        Ok(())
    }

    fn run(&self, _: &CopyFiles<'_>, _: &str, feature: &str) -> Result<String> {
        Err(Error::new(format!("{feature} needs kustomize")))
    }
}

/// Why a build in process ended early.
#[derive(Debug)]
enum Stop {
    Failed(Error),
    /// Names what only kustomize can do.
    NeedsTool(String),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Stop {
    fn within(self, place: impl std::fmt::Display) -> Self {
        match self {
            Self::Failed(error) => Self::Failed(error.within(place.to_string())),
            Self::NeedsTool(feature) => Self::NeedsTool(format!("{place}: {feature}")),
        }
    }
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
    let feature = match builder::build(files, folder, kustomize) {
        Ok(built) => return Ok(built),
        Err(Stop::Failed(error)) => return Err(error),
        Err(Stop::NeedsTool(feature)) => feature,
    };
    let inputs = inputs::Inputs::gather(files, folder)?;
    let output = kustomize.run(&|copy| inputs.write(copy), folder, &feature)?;
    let resources = resource::parse(&output, "kustomize build")?;
    let unmatched = inputs.unmatched(&resources);
    Ok(Built { objects: resources.into_iter().map(|resource| resource.object).collect(), unmatched })
}

/// Whether a patch's target selects an object. A target that cannot be read selects nothing, and fails the build.
pub fn selects(target: &serde_json::Value, object: &Object) -> bool {
    let test = serde_json::from_value::<selector::Target>(target.clone()).ok().and_then(|target| target.compile().ok());
    test.is_some_and(|test| test(&resource::Resource::new(object.clone())))
}

/// Whether a folder's kustomization does more than list resources.
pub fn transforms(files: &dyn Files, folder: &str) -> Result<bool> {
    let is_inert = |field: &String| matches!(&**field, "apiVersion" | "kind" | "metadata" | "resources");
    Ok(kustomization::Kustomization::load(files, folder)?.is_some_and(|found| !found.fields.keys().all(is_inert)))
}

/// The path of every file that a build of the folder reads.
pub fn inputs(files: &dyn Files, folder: &str) -> Result<Vec<String>> {
    Ok(inputs::Inputs::gather(files, folder)?.into_paths())
}

/// Every file and folder that a kustomization pulls in as a resource or component, at any depth, sorted.
///
/// Entries that are missing, remote or outside the repository are skipped, and a broken one is not followed.
pub fn references(files: &dyn Files, folder: &str) -> Result<Vec<String>> {
    let mut found = BTreeSet::new();
    let mut pending = vec![folder.to_owned()];
    while let Some(next) = pending.pop() {
        let loaded = kustomization::Kustomization::load(files, &next);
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
