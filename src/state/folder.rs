//! Finds a cluster's folder in the repository, and what lies in a folder.

use std::collections::BTreeSet;

use super::ClusterState;
use crate::credentials::secret::Annotation;
use crate::error::{Error, Result};
use crate::files::Files;
use crate::manifests::components::ComponentOptions;
use crate::manifests::{FluxFolder, objects_in};
use crate::object::Object;
use crate::overlay;
use crate::settings::Options;
use crate::text::text;
use crate::values::{ClusterName, ClusterPath};

/// The folder that `--path` or `--name` names.
pub fn named_folder(options: &Options) -> Option<ClusterPath> {
    options.sync.path.clone().or(options.sync.name.iter().flatten().next().map(ClusterPath::named))
}

/// Finds the cluster's folder from the options, or else from what the cluster syncs.
///
/// `ask_name` is called only for a new cluster that the options do not place.
pub fn locate(
    options: &Options,
    cluster: Option<&ClusterState>,
    files: &dyn Files,
    ask_name: impl FnOnce() -> Result<Option<ClusterName>>,
) -> Result<FluxFolder> {
    let installed = cluster.filter(|cluster| !cluster.controllers.is_empty() || cluster.sync().source.is_some());
    let named = options.components.namespace.clone().or(installed.map(|cluster| cluster.namespace.clone()));
    let usual = FluxFolder {
        cluster: ClusterPath::default(),
        namespace: named.clone().unwrap_or(ComponentOptions::default().namespace),
    };

    let synced =
        || cluster?.sync().path().or_else(|| cluster?.sync_secret().annotation(Annotation::Path)?.parse().ok());
    let path = match named_folder(options).or_else(synced) {
        Some(path) => path,
        None if files.read(&usual.sync())?.is_some() => ClusterPath::default(),
        // Context names such as `default` would put unrelated clusters in one folder.
        None => ClusterPath::named(&ask_name()?.ok_or_else(|| {
            Error::usage("the cluster has no folder in the repository yet").hint(
                text!("pass {Name} for clusters/NAME, or {Path}; {path_again} is the root, which flux defaults to"; Name = "NAME", Path, path_again => crate::OptionId::Path.set_to(".")),
            )
        })?),
    };
    let folder = FluxFolder { cluster: path, ..usual };
    if named.is_some() || files.read(&folder.sync())?.is_some() {
        return Ok(folder);
    }
    let paths = files.walk(folder.cluster.as_str())?;
    let mut earlier = paths.iter().filter_map(|path| FluxFolder::of_sync_file(path));
    Ok(earlier.find(|earlier| earlier.cluster == folder.cluster).unwrap_or(folder))
}

/// The objects in the files that syncing these folders pulls in, each with its file. Only files that `is_relevant`
/// picks by their text are parsed, and one that is no manifest is passed over.
pub fn objects_under(
    files: &dyn Files,
    folders: &[ClusterPath],
    is_relevant: impl Fn(&str) -> bool,
) -> Result<Vec<(String, Object)>> {
    let (mut pending, mut seen): (Vec<String>, _) =
        (folders.iter().map(|folder| folder.as_str().to_owned()).collect(), BTreeSet::new());
    let mut objects = Vec::new();
    while let Some(path) = pending.pop() {
        if !seen.insert(path.clone()) {
            continue;
        }
        let Some(bytes) = files.read(&path)? else {
            let is_manifest =
                |file: &String| file.ends_with(".yaml") || file.ends_with(".yml") || file.ends_with("/Kustomization");
            pending.extend(files.walk(&path)?.into_iter().filter(is_manifest));
            continue;
        };
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", &path));
        let text = String::from_utf8_lossy(&bytes);
        if overlay::KUSTOMIZATION_FILES.contains(&name) {
            pending.extend(overlay::references(files, folder).unwrap_or_default());
        } else if is_relevant(&text) {
            let documents =
                crate::yaml::split(&text).into_iter().filter_map(|document| objects_in(document, &path).ok());
            objects.extend(documents.flatten().map(|object| (path.clone(), object)));
        }
    }
    objects.sort_by(|left, right| left.0.cmp(&right.0));
    Ok(objects)
}
