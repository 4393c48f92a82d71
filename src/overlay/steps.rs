//! The changes that a kustomization makes to its objects, whether a field of its own or a plugin asks for them.

use serde_json::{Value, json};

use super::field_spec::{FieldSpec, Places};
use super::kustomization::{Image, Kustomization, Labels, Pairs, PatchEntry, Replicas};
use super::loader::Loader;
use super::namespace::{self, Affix, Move};
use super::patch::{Listing, Patch};
use super::replacements::Replacement;
use super::resources::Resources;
use super::schema::Schemas;
use super::{fields, images, paths, resource};
use crate::error::{Error, Result};
use crate::yaml;

pub struct Step {
    /// The file that asks for it.
    pub file: String,
    pub action: Action,
    /// A plugin's `fieldSpecs`, which take the place of the usual ones.
    own_places: Option<Vec<FieldSpec>>,
}

pub enum Action {
    Patch(Box<Patch>),
    Move(Move),
    Rename(Affix, String),
    Labels(Labels),
    Annotations(Pairs),
    Replicas(Replicas),
    Image(Image),
    Replacements(Vec<Replacement>),
}

impl Action {
    /// The plugin that does this in kustomize.
    pub fn plugin(&self) -> &'static str {
        match self {
            Self::Patch(patch) => match patch.listing {
                Listing::StrategicMerge => "PatchStrategicMergeTransformer",
                Listing::Patches => "PatchTransformer",
                Listing::Json6902 => "PatchJson6902Transformer",
            },
            Self::Move(_) => "NamespaceTransformer",
            Self::Rename(Affix::Prefix, _) => "PrefixTransformer",
            Self::Rename(Affix::Suffix, _) => "SuffixTransformer",
            Self::Labels(_) => "LabelTransformer",
            Self::Annotations(_) => "AnnotationsTransformer",
            Self::Replicas(_) => "ReplicaCountTransformer",
            Self::Image(_) => "ImageTagTransformer",
            Self::Replacements(_) => "ReplacementTransformer",
        }
    }
}

impl Step {
    /// The steps that a kustomization's own fields ask for, in kustomize's order.
    pub fn listed_in(loader: &mut Loader<'_>, owner: &Kustomization) -> Result<Vec<Self>> {
        let merges = owner.get::<Vec<String>>("patchesStrategicMerge")?.into_iter().map(path_or_text).collect();
        let mut actions = patches(loader, owner, Listing::StrategicMerge, merges)?;
        actions.extend(patches(loader, owner, Listing::Patches, owner.get("patches")?)?);
        let namespace: String = owner.get("namespace")?;
        if !namespace.is_empty() {
            actions.push(Action::Move(Move { namespace, ..Move::default() }));
        }
        actions.extend(renames(owner.get("namePrefix")?, owner.get("nameSuffix")?));
        let (mut labels, pairs): (Vec<Labels>, Pairs) = (owner.get("labels")?, owner.get("commonLabels")?);
        if !labels.is_empty() || !pairs.is_empty() {
            labels.push(Labels { pairs, include_selectors: true, ..Labels::default() });
        }
        actions.extend(labels.into_iter().map(Action::Labels));
        let annotations: Pairs = owner.get("commonAnnotations")?;
        if !annotations.is_empty() {
            actions.push(Action::Annotations(annotations));
        }
        actions.extend(patches(loader, owner, Listing::Json6902, owner.get("patchesJson6902")?)?);
        actions.extend(owner.get::<Vec<_>>("replicas")?.into_iter().map(Action::Replicas));
        for field in ["images", "imageTags"] {
            actions.extend(owner.get::<Vec<_>>(field)?.into_iter().map(Action::Image));
        }
        actions.extend(replacements(loader, owner)?);
        Ok(actions.into_iter().map(|action| Self { file: owner.path.clone(), action, own_places: None }).collect())
    }

    pub fn from_plugin(loader: &mut Loader<'_>, plugin: &Kustomization) -> Result<Vec<Self>> {
        let actions = match plugin.get::<String>("kind")?.as_str() {
            "PatchTransformer" => patches(loader, plugin, Listing::Patches, vec![plugin.whole()?])?,
            "PatchJson6902Transformer" => patches(loader, plugin, Listing::Json6902, vec![plugin.whole()?])?,
            "PatchStrategicMergeTransformer" => {
                let mut entries: Vec<String> = plugin.get("paths")?;
                entries.extend(plugin.get::<Option<String>>("patches")?);
                patches(loader, plugin, Listing::StrategicMerge, entries.into_iter().map(path_or_text).collect())?
            }
            "NamespaceTransformer" => {
                let namespace = plugin.get::<Value>("metadata")?["namespace"].as_str().unwrap_or_default().to_owned();
                let is_set = !namespace.is_empty();
                Vec::from_iter(is_set.then_some(Action::Move(Move { namespace, ..plugin.whole()? })))
            }
            "PrefixTransformer" | "SuffixTransformer" | "PrefixSuffixTransformer" => {
                renames(plugin.get("prefix")?, plugin.get("suffix")?)
            }
            "LabelTransformer" => vec![Action::Labels(Labels { pairs: plugin.get("labels")?, ..Labels::default() })],
            "AnnotationsTransformer" => vec![Action::Annotations(plugin.get("annotations")?)],
            "ReplicaCountTransformer" => vec![Action::Replicas(plugin.get("replica")?)],
            "ImageTagTransformer" => vec![Action::Image(plugin.get("imageTag")?)],
            "ReplacementTransformer" => Vec::from_iter(replacements(loader, plugin)?),
            // The hash is added at the end of every build anyway.
            "HashTransformer" => Vec::new(),
            // This one is rare and undocumented, so it is left to the real kustomize.
            "ValueAddTransformer" => {
                if let Some(targets) = plugin.get::<Option<String>>("targetFilePath")? {
                    loader.bytes(plugin, "targetFilePath", &targets)?;
                }
                loader.remote.push(format!("`{}`: a ValueAddTransformer", plugin.path));
                Vec::new()
            }
            kind => {
                return Err(Error::new(format!("`{}`: Bowline has no transformer `{kind}`", plugin.path))
                    .hint("check its `kind`, or make the same change with `patches` or `replacements`"));
            }
        };
        let own_places = Some(plugin.get("fieldSpecs")?);
        let step = |action| Self { file: plugin.path.clone(), action, own_places: own_places.clone() };
        Ok(actions.into_iter().map(step).collect())
    }

    pub fn apply(&self, resources: &mut Resources, schemas: &Schemas) -> Result<()> {
        let configured = &resources.configuration;
        let listed = self.own_places.clone().unwrap_or_else(|| match &self.action {
            Action::Move(_) => configured.namespace.clone(),
            Action::Rename(Affix::Prefix, _) => configured.name_prefix.clone(),
            Action::Rename(Affix::Suffix, _) => configured.name_suffix.clone(),
            Action::Labels(labels) => {
                let wider = match labels {
                    Labels { include_selectors: true, .. } => &configured.common_labels[..],
                    Labels { include_templates: true, .. } => &configured.template_labels,
                    _ => &[],
                };
                [&labels.fields, &configured.labels, wider].concat()
            }
            Action::Annotations(_) => configured.common_annotations.clone(),
            Action::Replicas(_) => configured.replicas.clone(),
            Action::Image(_) => configured.images.clone(),
            Action::Patch(_) | Action::Replacements(_) => Vec::new(),
        });
        let places = Places { includes_usual: self.own_places.is_none(), listed: &listed };
        match &self.action {
            Action::Patch(patch) => {
                patch
                    .apply(resources, schemas)
                    .map_err(|error| error.within(format_args!("patch `{}`", patch.name)))?;
            }
            Action::Move(to) => resources.change_all(|resource| to.apply(resource, places)),
            Action::Rename(affix, text) => {
                resources.change_all(|resource| namespace::add_to_name(resource, *affix, text, places));
            }
            Action::Labels(labels) => resources.change_all(|resource| fields::add_labels(resource, labels, places)),
            Action::Annotations(pairs) => {
                resources.change_all(|resource| fields::add_annotations(resource, pairs, places));
            }
            Action::Replicas(replicas) => fields::set_replicas(resources, replicas, places)?,
            Action::Image(image) => images::set(resources, image, places)?,
            Action::Replacements(replacements) => {
                for (index, replacement) in replacements.iter().enumerate() {
                    replacement
                        .apply(resources)
                        .map_err(|error| error.within(format_args!("replacements[{index}]")))?;
                }
            }
        }
        Ok(())
    }
}

fn renames(prefix: String, suffix: String) -> Vec<Action> {
    let given = [(Affix::Prefix, prefix), (Affix::Suffix, suffix)].into_iter().filter(|(_, text)| !text.is_empty());
    given.map(|(affix, text)| Action::Rename(affix, text)).collect()
}

fn patches(
    loader: &mut Loader<'_>,
    owner: &Kustomization,
    listing: Listing,
    entries: Vec<PatchEntry>,
) -> Result<Vec<Action>> {
    let load = |(index, PatchEntry { path, patch, target, options })| {
        let is_remote = paths::is_remote(&path);
        let name = if path.is_empty() || is_remote { format!("{}[{index}]", listing.field()) } else { path.clone() };
        let text = match (path.is_empty(), patch.trim().is_empty()) {
            (true, false) => patch,
            (false, true) => loader.text(owner, listing.field(), &path)?,
            _ => {
                return Err(Error::new(format!("`{}`: patch `{name}` needs either `path` or `patch`", owner.path))
                    .hint("give one of the two"));
            }
        };
        Ok(Action::Patch(Box::new(Patch { name, text, target, options, listing })))
    };
    entries.into_iter().enumerate().map(load).collect()
}

/// An entry of `patchesStrategicMerge` is the patch itself if it reads as one, or was surely meant to.
fn path_or_text(entry: String) -> PatchEntry {
    if entry.contains('\n') || resource::is_inline(&entry) {
        PatchEntry { patch: entry, ..Default::default() }
    } else {
        PatchEntry { path: entry, ..Default::default() }
    }
}

/// An entry may name a file, which holds one replacement or a list of them.
fn replacements(loader: &mut Loader<'_>, owner: &Kustomization) -> Result<Option<Action>> {
    let mut all = Vec::new();
    for entry in owner.get::<Vec<Replacement>>("replacements")? {
        if entry.path.is_empty() {
            all.push(entry);
            continue;
        }
        let (text, path) = (loader.text(owner, "replacements", &entry.path)?, paths::join(&owner.folder, &entry.path));
        let listed = match yaml::documents_with_old_booleans(&text, &format!("`{path}`"))?.into_iter().next() {
            Some(Value::Array(listed)) => listed,
            single => Vec::from_iter(single),
        };
        all.extend(owner.part(&path, json!({"replacements": listed}))?.get::<Vec<Replacement>>("replacements")?);
    }
    Ok((!all.is_empty()).then_some(Action::Replacements(all)))
}
