//! The build in process: gathers a kustomization's objects, then applies its fields in kustomize's order.

use super::kustomization::{Image, Kustomization, Labels, PatchEntry, Replicas};
use super::patch::{self, Listing};
use super::resource::{self, Resource, check_distinct};
use super::{Built, Kustomize, Stop, Unmatched, fields, namespace, paths};
use crate::error::{Error, Result};
use crate::files::Files;

const MAX_DEPTH: usize = 32;
/// Kustomizations that each list the next one twice would otherwise take for ever.
const MAX_KUSTOMIZATIONS: usize = 10_000;

pub fn build(files: &dyn Files, folder: &str, kustomize: &dyn Kustomize) -> Result<Built, Stop> {
    let root = Kustomization::load(files, folder)?.ok_or_else(|| no_kustomization(folder))?;
    let mut builder = Builder { files, kustomize, open_folders: Vec::new(), count: 0, unmatched: Vec::new() };
    let mut resources = Vec::new();
    builder.run(&root, None, &mut resources)?;
    namespace::follow_moves(&mut resources, kustomize).map_err(|stop| stop.within(format_args!("`{}`", root.path)))?;
    Ok(Built { objects: resources.into_iter().filter_map(Resource::finish).collect(), unmatched: builder.unmatched })
}

/// What to call a patch: its path, or its place in the list.
pub fn patch_name(entry: &PatchEntry, listing: Listing, index: usize) -> String {
    if entry.path.is_empty() { format!("{}[{index}]", listing.field()) } else { entry.path.clone() }
}

fn no_kustomization(folder: &str) -> Error {
    Error::new(format!("`./{folder}` has no `kustomization.yaml`")).hint("add one, or list the folder's files instead")
}

struct Builder<'a> {
    files: &'a dyn Files,
    kustomize: &'a dyn Kustomize,
    open_folders: Vec<String>,
    count: usize,
    unmatched: Vec<Unmatched>,
}

impl Builder<'_> {
    /// Adds to `resources` and changes them all. Only a component is given any to start with.
    fn run(
        &mut self,
        kustomization: &Kustomization,
        as_component: Option<bool>,
        resources: &mut Vec<Resource>,
    ) -> Result<(), Stop> {
        kustomization.check(as_component)?;
        self.open_folders.push(kustomization.folder.clone());
        for field in ["resources", "bases", "components"] {
            for entry in kustomization.get::<Vec<String>>(field)? {
                self.include(kustomization, &entry, field == "components", resources)?;
            }
            check_distinct(resources).map_err(|error| error.within(format_args!("`{}`", kustomization.path)))?;
        }
        self.open_folders.pop();
        self.transform(kustomization, resources)
    }

    fn include(
        &mut self,
        parent: &Kustomization,
        entry: &str,
        is_component: bool,
        resources: &mut Vec<Resource>,
    ) -> Result<(), Stop> {
        self.kustomize.check_time()?;
        let in_parent = |error: Error| error.within(format_args!("`{}`", parent.path));
        let path = paths::resolve(&parent.folder, entry).map_err(in_parent)?;
        if let Some(text) = paths::read(self.files, &path)? {
            if is_component {
                return Err(in_parent(
                    Error::new(format!("the component `{entry}` is a file")).hint("list its folder"),
                )
                .into());
            }
            resources.extend(resource::parse(&text, &path)?);
            return Ok(());
        }
        let Some(child) = Kustomization::load(self.files, &path)? else {
            if paths::is_remote(entry) {
                // The entry is left out, since a URL may hold a password.
                let field = if is_component { "components" } else { "resources" };
                return Err(Stop::NeedsTool(format!("`{}`: a remote entry of `{field}`", parent.path)));
            }
            let error =
                if self.files.walk(&path)?.is_empty() { paths::missing(entry) } else { no_kustomization(&path) };
            return Err(in_parent(error).into());
        };
        self.check_bounds(&path).map_err(in_parent)?;
        if is_component {
            return self.run(&child, Some(true), resources);
        }
        let mut own = Vec::new();
        self.run(&child, Some(false), &mut own)?;
        resources.extend(own);
        Ok(())
    }

    fn check_bounds(&mut self, folder: &str) -> Result<()> {
        // Kustomize also takes a folder above an open one for a cycle.
        if self.open_folders.iter().any(|open| open == folder || crate::files::is_below(open, folder)) {
            return Err(Error::new(format!("including `./{folder}` makes a cycle"))
                .hint("a kustomization cannot include its own folder, one above it, or one that includes it"));
        }
        self.count += 1;
        if self.open_folders.len() >= MAX_DEPTH || self.count > MAX_KUSTOMIZATIONS {
            return Err(Error::new(format!(
                "the limit is {MAX_KUSTOMIZATIONS} kustomizations, {MAX_DEPTH} levels deep"
            ))
            .hint("include fewer folders"));
        }
        Ok(())
    }

    fn transform(&mut self, kustomization: &Kustomization, resources: &mut Vec<Resource>) -> Result<(), Stop> {
        let place = format!("`{}`", kustomization.path);
        self.patch(kustomization, Listing::StrategicMerge, resources)?;
        self.patch(kustomization, Listing::Patches, resources)?;

        let namespace: String = kustomization.get("namespace")?;
        if !namespace.is_empty() {
            resources.iter_mut().for_each(|resource| namespace::move_to(resource, &namespace));
        }
        let (prefix, suffix): (String, String) = (kustomization.get("namePrefix")?, kustomization.get("nameSuffix")?);
        if !(prefix.is_empty() && suffix.is_empty()) {
            resources.iter_mut().for_each(|resource| namespace::add_to_name(resource, &prefix, &suffix));
        }
        let mut labels: Vec<Labels> = kustomization.get("labels")?;
        labels.push(Labels {
            pairs: kustomization.get("commonLabels")?,
            include_selectors: true,
            include_templates: true,
        });
        let annotations = kustomization.get("commonAnnotations")?;
        labels.retain(|labels| !labels.pairs.is_empty());
        for resource in resources.iter_mut() {
            let labelled = labels.iter().try_for_each(|labels| fields::add_labels(resource, labels));
            labelled
                .and_then(|()| fields::add_annotations(resource, &annotations))
                .map_err(|stop| stop.within(&place))?;
        }

        self.patch(kustomization, Listing::Json6902, resources)?;
        for replicas in kustomization.get::<Vec<Replicas>>("replicas")? {
            fields::set_replicas(resources, &replicas).map_err(|error| error.within(&place))?;
        }
        for image in kustomization.get::<Vec<Image>>("images")? {
            fields::set_image(resources, &image).map_err(|stop| stop.within(&place))?;
        }
        Ok(check_distinct(resources).map_err(|error| error.within(&place))?)
    }

    fn patch(
        &mut self,
        kustomization: &Kustomization,
        listing: Listing,
        resources: &mut Vec<Resource>,
    ) -> Result<(), Stop> {
        let entries: Vec<PatchEntry> = match listing {
            Listing::StrategicMerge => {
                kustomization.get::<Vec<String>>(listing.field())?.into_iter().map(path_or_text).collect()
            }
            _ => kustomization.get(listing.field())?,
        };
        for (index, entry) in entries.iter().enumerate() {
            self.kustomize.check_time()?;
            let name = patch_name(entry, listing, index);
            let has_matched = self
                .patch_text(&kustomization.folder, entry)
                .and_then(|text| patch::apply(resources, &text, entry.target.as_ref(), listing))
                .map_err(|stop| stop.within(format_args!("`{}`: patch `{name}`", kustomization.path)))?;
            if let Some(target) = entry.target.as_ref().filter(|_| !has_matched) {
                let kustomization = kustomization.path.clone();
                self.unmatched.push(Unmatched { kustomization, patch: name, target: target.to_string() });
            }
        }
        Ok(())
    }

    fn patch_text(&self, folder: &str, entry: &PatchEntry) -> Result<String, Stop> {
        match (entry.path.as_str(), entry.patch.trim()) {
            ("", text) if !text.is_empty() => Ok(entry.patch.clone()),
            (path, "") if paths::is_remote(path) => Err(Stop::NeedsTool("a remote patch".to_owned())),
            (path, "") if !path.is_empty() => {
                Ok(paths::read(self.files, &paths::resolve(folder, path)?)?.ok_or_else(|| paths::missing(path))?)
            }
            _ => Err(Error::new("it needs either `path` or `patch`").hint("give one of the two").into()),
        }
    }
}

/// An entry of `patchesStrategicMerge` is the patch itself if it reads as one, or was surely meant to.
fn path_or_text(entry: String) -> PatchEntry {
    if resource::is_inline(&entry) || entry.contains('\n') {
        PatchEntry { patch: entry, ..Default::default() }
    } else {
        PatchEntry { path: entry, ..Default::default() }
    }
}
