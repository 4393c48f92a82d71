//! Guards about where the cluster's folder lies in the repository.

use std::collections::BTreeSet;

use ignore::gitignore::GitignoreBuilder;

use crate::error::{Context, Error, Result};
use crate::files::{Files, is_below};
use crate::manifests::folder::{CUSTOMISATION, FluxFolder, SYNC};
use crate::overlay;
use crate::settings::Options;
use crate::state::{ClusterState, Desired, named_folder};
use crate::text::text;

/// Whether Flux would fail to find its own folder, or share it with another cluster. It would then prune itself.
pub fn of_folder(folder: &FluxFolder, desired: &Desired, files: &dyn Files) -> Result<Option<Error>> {
    let own = folder.path();
    if let Some(error) = left_out(folder, files)? {
        return Ok(Some(error));
    }
    for ancestor in folder.cluster.ancestors() {
        if !files.folders_with(ancestor.as_str(), SYNC)?.is_empty() && syncs(files, ancestor.as_str(), folder) {
            return Ok(Some(
                Error::new(format!("`{}` lies inside `{ancestor}`, which another cluster syncs", folder.cluster)).hint(
                    text!("pass a {Path} outside it, or give that folder a kustomization.yaml that leaves this one out"; Path),
                ),
            ));
        }
    }
    let paths = files.walk(folder.cluster.as_str())?;
    let mut inner =
        paths.iter().filter_map(|path| FluxFolder::of_sync_file(path)).filter(|inner| inner.cluster != folder.cluster);
    if let Some(inner) =
        inner.find(|inner| !is_below(&inner.path(), &own) && syncs(files, folder.cluster.as_str(), inner))
    {
        return Ok(Some(
            Error::new(format!("`{}` holds `{}`, the folder of another cluster", folder.cluster, inner.cluster))
                .hint(text!("pass {Name} or a {Path} of this cluster's own"; Name, Path)),
        ));
    }
    hidden(folder, desired, files)
}

/// Whether the kustomization above leaves Flux's folder out. It may list the two files in place of the folder, but only
/// while the folder's own kustomization adds nothing to them.
fn left_out(folder: &FluxFolder, files: &dyn Files) -> Result<Option<Error>> {
    let Some((file, _)) = overlay::find(files, folder.cluster.as_str())? else { return Ok(None) };
    let (included, name) =
        (BTreeSet::from_iter(overlay::references(files, folder.cluster.as_str())?), &folder.namespace);
    if included.contains(&folder.path()) {
        return Ok(None);
    }
    let missing: Vec<String> =
        overlay::references(files, &folder.path())?.into_iter().filter(|path| !included.contains(path)).collect();
    let consequence = match missing.contains(&folder.components()) || missing.contains(&folder.sync()) {
        true => "Flux would prune itself",
        false if !missing.is_empty() || overlay::transforms(files, &folder.path())? => "its patches would not apply",
        false => return Ok(None),
    };
    Ok(Some(
        Error::new(format!("`{file}` leaves out {name}, so {consequence}"))
            .hint(format!("add `- {name}` to its `resources`, in place of any single files from there")),
    ))
}

/// Whether syncing `path` takes in a cluster's Flux folder. Without a kustomization, Flux takes everything.
fn syncs(files: &dyn Files, path: &str, folder: &FluxFolder) -> bool {
    let has_list = overlay::find(files, path).is_ok_and(|found| found.is_some());
    !has_list
        || overlay::references(files, path)
            .is_ok_and(|found| found.contains(&folder.path()) || found.contains(&folder.sync()))
}

fn hidden(folder: &FluxFolder, desired: &Desired, files: &dyn Files) -> Result<Option<Error>> {
    let sync = desired.build.sync(&folder.namespace);
    let source = sync.source_spec();
    let own = folder.path();
    let sparse = sync.sparse_checkout();
    if !sparse.is_empty() && !sparse.iter().any(|path| path.as_str() == own || is_below(&own, path.as_str())) {
        return Ok(Some(
            Error::new(format!("the sparse checkout leaves out `{own}`"))
                .hint(text!("add {} to {SparseCheckout}", folder.cluster; SparseCheckout)),
        ));
    }
    // With submodules or a pin, the cluster checks out other files than those of this branch.
    if sync.pin().is_none() && !source.recurses_submodules {
        for path in &sparse {
            if files.walk(path.as_str())?.is_empty() && files.read(path.as_str())?.is_none() {
                return Ok(Some(
                    Error::new(format!("the branch has no folder `{path}`, so Flux's sparse checkout would fail"))
                        .hint(text!("take it out of {SparseCheckout}, or commit the folder first"; SparseCheckout)),
                ));
            }
        }
    }
    // From the root down, since the last rule that matches wins.
    let mut folders: Vec<String> = folder.cluster.ancestors().map(|path| path.as_str().to_owned()).collect();
    folders.reverse();
    folders.extend([folder.cluster.as_str().to_owned(), own.clone()]);
    let mut rules = Vec::new();
    for base in folders {
        let file = format!("{base}/.sourceignore").trim_start_matches('/').to_owned();
        rules.extend(files.read_text(&file)?.map(|text| (base, file, text)));
    }
    rules.extend(source.ignore.map(|text| (String::new(), folder.sync(), text.to_owned())));
    if rules.is_empty() {
        return Ok(None);
    }

    let mut needed = Vec::from_iter(desired.build.inputs.iter().cloned());
    needed.extend(files.walk(&folder.file(CUSTOMISATION))?.into_iter().filter(|path| path.ends_with(".yaml")));
    let mut culprits = vec![None; needed.len()];
    for (base, file, text) in &rules {
        let mut builder = GitignoreBuilder::new("");
        for line in crate::files::plain_text(text).lines() {
            // Flux skips a pattern that it cannot read.
            let _ = builder.add_line(None, line);
        }
        let matcher = builder.build().context(file)?;
        for (path, culprit) in needed.iter().zip(&mut culprits).filter(|(path, _)| is_below(path, base)) {
            let verdict = matcher.matched_path_or_any_parents(path[base.len()..].trim_start_matches('/'), false);
            if !verdict.is_none() {
                *culprit = verdict.is_ignore().then_some((file, path));
            }
        }
    }
    Ok(culprits.into_iter().flatten().next().map(|(file, path)| {
        Error::new(format!("`{file}` hides `{path}` from Flux"))
            .hint(format!("remove that ignore rule, or add one that starts with `!` for {own}"))
    }))
}

/// A cluster that syncs another folder than its config entry names is probably the wrong cluster.
pub fn of_named_folder(options: &Options, cluster: &ClusterState) -> Result<()> {
    match named_folder(options).zip(cluster.sync().path()).filter(|(named, synced)| named != synced) {
        Some((named, synced)) => Err(Error::refused(format!("the cluster syncs `{synced}`, not `{named}`"))
            .hint(text!("check that {Context} and {Kubeconfig} lead to the cluster that you mean"; Context, Kubeconfig))
            .hint(text!("if it is to move there, run `bowline bootstrap` with {Allow} first"; Allow = "repoint"))),
        None => Ok(()),
    }
}
