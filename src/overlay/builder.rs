//! The build in process: gathers a kustomization's objects, then applies its fields in kustomize's order.

use serde_json::json;

use super::field_spec::Configuration;
use super::generators::{self, Generator};
use super::kustomization::{Kustomization, Reading};
use super::loader::Loader;
use super::resource::{self, Resource};
use super::resources::Resources;
use super::schema::{self, Schemas};
use super::selector::Selector;
use super::steps::{Action, Step};
use super::{Kustomize, Unmatched, paths, references, vars};
use crate::error::{Context, Error, Result};
use crate::files::Files;
use crate::yaml;

const MAX_DEPTH: usize = 32;
/// Kustomizations that each list the next one twice would otherwise take for ever.
const MAX_KUSTOMIZATIONS: usize = 10_000;

pub fn no_kustomization(folder: &str) -> Error {
    Error::new(format!("`./{folder}` has no `kustomization.yaml`")).hint("add one, or list the folder's files instead")
}

pub struct Builder<'a> {
    pub loader: Loader<'a>,
    kustomize: &'a dyn Kustomize,
    open_folders: Vec<String>,
    count: usize,
    schemas: Schemas,
    /// The root's `buildMetadata`.
    metadata: Vec<String>,
    /// The patches that selected nothing. After a remote entry, that speaks only of the local objects.
    pub unmatched: Vec<(Unmatched, Selector)>,
}

impl<'a> Builder<'a> {
    pub fn new(files: &'a dyn Files, kustomize: &'a dyn Kustomize) -> Self {
        Self {
            loader: Loader::new(files),
            kustomize,
            open_folders: Vec::new(),
            count: 0,
            schemas: Schemas::default(),
            metadata: Vec::new(),
            unmatched: Vec::new(),
        }
    }

    /// The finished objects, or `None` if the loader met a remote entry. Every local file has been read either way.
    pub fn build(&mut self, root: &Kustomization) -> Result<Option<Vec<Resource>>> {
        self.metadata = root.get("buildMetadata")?;
        let mut resources = Resources::default();
        self.run(root, None, &mut resources)?;
        if !self.loader.remote.is_empty() {
            return Ok(None);
        }
        resources.change_all(|resource| {
            if resource.needs_hash {
                generators::add_hash(resource);
            }
        });
        references::follow_renames(&mut resources, self.kustomize)
            .and_then(|()| vars::expand_all(&mut resources))
            .map_err(|error| error.within(format_args!("`{}`", root.path)))?;
        Ok(Some(resources.into_list().filter_map(|resource| self.finish(resource)).collect()))
    }

    fn finish(&self, mut resource: Resource) -> Option<Resource> {
        resource.tidy_annotations();
        let reports = [
            ("originAnnotations", "config.kubernetes.io/origin", resource.origin.take().unwrap_or_default()),
            ("transformerAnnotations", "alpha.config.kubernetes.io/transformations", resource.transformations.clone()),
        ];
        for (option, key, text) in reports {
            if self.reports(option) && !text.is_empty() {
                resource.object.json["metadata"]["annotations"][key] = text.into();
            }
        }
        if self.reports("managedByLabel") {
            let labels = json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": "kustomize-(devel)"}}});
            json_patch::merge(&mut resource.object.json, &labels);
        }
        (!resource.is_local()).then_some(resource)
    }

    fn reports(&self, option: &str) -> bool {
        self.metadata.iter().any(|wanted| wanted == option)
    }

    /// Adds to `resources` and changes them all. Only a component is given any to start with.
    fn run(&mut self, owner: &Kustomization, as_component: Option<bool>, resources: &mut Resources) -> Result<()> {
        let in_owner = |error: Error| error.within(format_args!("`{}`", owner.path));
        owner.check(as_component)?;
        self.loader.paths.insert(owner.path.clone());
        self.open_folders.push(owner.folder.clone());
        let remote_before = self.loader.remote.len();
        self.schemas.load(&mut self.loader, owner)?;
        for field in ["resources", "bases"] {
            for entry in owner.get::<Vec<String>>(field)? {
                self.include(owner, field, &entry, resources)?;
            }
        }
        resources.check_distinct().map_err(in_owner)?;
        self.configure(owner, &mut resources.configuration)?;

        let mut generators = Generator::listed_in(&mut self.loader, owner)?;
        for plugin in self.plugins(owner, "generators")? {
            generators.push(Generator::from_plugin(&mut self.loader, &plugin)?);
        }
        resources.is_partial |= self.loader.remote.len() > remote_before;
        if !resources.is_partial {
            for mut generator in generators {
                let plugin = format!("{}Generator", generator.resource.object.kind());
                generator.resource.origin = self.origin_in(&generator.resource.file, &plugin);
                generator.add_to(resources).map_err(in_owner)?;
            }
        }
        for entry in owner.get::<Vec<String>>("components")? {
            self.include(owner, "components", &entry, resources)?;
        }

        let mut steps = Step::listed_in(&mut self.loader, owner)?;
        for plugin in self.plugins(owner, "transformers")? {
            steps.extend(Step::from_plugin(&mut self.loader, &plugin)?);
        }
        // A validator changes nothing, but kustomize reads its files.
        for plugin in self.plugins(owner, "validators")? {
            Step::from_plugin(&mut self.loader, &plugin)?;
        }
        resources.is_partial |= self.loader.remote.len() > remote_before;
        for step in steps {
            self.apply(&step, resources).map_err(|error| error.within(format_args!("`{}`", step.file)))?;
        }
        resources.vars.extend(owner.get::<Vec<vars::Var>>("vars")?);
        self.open_folders.pop();
        resources.check_distinct().map_err(in_owner)
    }

    fn apply(&mut self, step: &Step, resources: &mut Resources) -> Result<()> {
        self.kustomize.check_time()?;
        if let Action::Patch(patch) = &step.action
            && let Some(target) = &patch.target
            && let Ok(selector) = target.compile()
            && selector.find(resources).is_empty()
        {
            let (kustomization, patch) = (step.file.clone(), patch.name.clone());
            self.unmatched.push((Unmatched { kustomization, patch, target: target.to_string() }, selector));
        }
        if resources.is_partial {
            return Ok(());
        }
        step.apply(resources, &self.schemas)?;
        if self.reports("transformerAnnotations")
            && let Some(origin) = self.origin_in(&step.file, step.action.plugin())
        {
            let item = format!("- {}\n", origin.trim_end().replace('\n', "\n  "));
            resources.change_all(|resource| resource.transformations += &item);
        }
        Ok(())
    }

    /// A path as `buildMetadata` reports it, if the root asks for any.
    fn reported(&self, path: &str) -> Option<String> {
        (!self.metadata.is_empty()).then(|| paths::relative(&self.open_folders[0], path))
    }

    fn origin_in(&self, file: &str, plugin: &str) -> Option<String> {
        let file = self.reported(file)?;
        Some(format!("configuredIn: {file}\nconfiguredBy:\n  apiVersion: builtin\n  kind: {plugin}\n"))
    }

    fn configure(&mut self, owner: &Kustomization, configuration: &mut Configuration) -> Result<()> {
        for field in ["configurations", "crds"] {
            for entry in owner.get::<Vec<String>>(field)? {
                let text = self.loader.text(owner, field, &entry)?;
                let path = paths::join(&owner.folder, &entry);
                let Some(document) = yaml::documents(&text, &format!("`{path}`"))?.into_iter().next() else { continue };
                configuration.absorb(match field {
                    "crds" => schema::configuration_of_types(&document),
                    _ => {
                        serde_json::from_value(document).context(format_args!("`{path}`")).hint("correct that field")?
                    }
                });
            }
        }
        Ok(())
    }

    /// The configurations of the plugins that a field lists, inline or as files or as folders to build.
    fn plugins(&mut self, owner: &Kustomization, field: &str) -> Result<Vec<Kustomization>> {
        let (inline, named): (Vec<String>, _) =
            owner.get::<Vec<String>>(field)?.into_iter().partition(|entry| resource::is_inline(entry));
        let mut found = Resources::default();
        for text in inline {
            resource::parse(&text, &owner.path, self.kustomize.cache())?
                .into_iter()
                .for_each(|plugin| found.push(plugin));
        }
        named.iter().try_for_each(|entry| self.include(owner, field, entry, &mut found))?;
        let as_plugin = |plugin: Resource| {
            if plugin.object.api_version() != "builtin" {
                let (id, file) = (plugin.object.id(), &plugin.file);
                return Err(Error::new(format!("`{}`: {id} in `{file}` is not built into kustomize", owner.path))
                    .hint("Flux runs no other plugin; commit its output instead"));
            }
            owner.part(&plugin.file, plugin.object.into_json())
        };
        found.into_list().map(as_plugin).collect()
    }

    fn include(&mut self, owner: &Kustomization, field: &str, entry: &str, resources: &mut Resources) -> Result<()> {
        self.kustomize.check_time()?;
        let in_owner = |error: Error| error.within(format_args!("`{}`", owner.path));
        let (is_component, path) = (field == "components", paths::resolve(&owner.folder, entry).map_err(in_owner)?);
        if let Some(text) = self.loader.text_at(&path)? {
            if is_component {
                return Err(in_owner(Error::new(format!("the component `{entry}` is a file")).hint("list its folder")));
            }
            let origin = self.reported(&path).map(|path| format!("path: {path}\n"));
            for mut resource in resource::parse(&text, &path, self.kustomize.cache())? {
                resource.origin.clone_from(&origin);
                resources.push(resource);
            }
            return Ok(());
        }
        let Some(child) = Kustomization::load(self.loader.files, &path, Reading::Strict)? else {
            if paths::is_remote(entry) {
                self.loader.note_remote(owner, field);
                return Ok(());
            }
            let is_absent = self.loader.files.walk(&path)?.is_empty();
            return Err(in_owner(if is_absent { paths::missing(entry) } else { no_kustomization(&path) }));
        };
        self.check_bounds(&path).map_err(in_owner)?;
        if is_component {
            return self.run(&child, Some(true), resources);
        }
        let mut own = Resources::default();
        self.run(&child, Some(false), &mut own)?;
        resources.absorb(own);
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
}
