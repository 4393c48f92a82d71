//! Reads a patch of either form and applies it to the objects that it is meant for.

use serde_json::{Value, json};

use super::fields::spread_shared_pairs;
use super::kustomization::PatchOptions;
use super::merge::{drop_blank, is_replacement, merge};
use super::operations;
use super::resource::{self, Identity, Resource, as_text};
use super::resources::Resources;
use super::schema::Schemas;
use super::selector::Target;
use crate::error::{Error, Result};
use crate::object::Object;
use crate::yaml::{self, Blanks};

/// The field of a kustomization that lists a patch.
#[derive(Clone, Copy, PartialEq)]
pub enum Listing {
    StrategicMerge,
    Patches,
    Json6902,
}

impl Listing {
    pub fn field(self) -> &'static str {
        match self {
            Self::StrategicMerge => "patchesStrategicMerge",
            Self::Patches => "patches",
            Self::Json6902 => "patchesJson6902",
        }
    }
}

pub struct Patch {
    /// Its path, or its place in the list.
    pub name: String,
    pub text: String,
    pub target: Option<Target>,
    pub options: PatchOptions,
    pub listing: Listing,
}

fn invalid(cause: &str, hint: &str) -> Result<()> {
    Err(Error::new(cause).hint(hint))
}

impl Patch {
    pub fn apply(&self, resources: &mut Resources, schemas: &Schemas) -> Result<()> {
        let documents = resource::documents(&self.text, "its text");
        // Only a JSON patch may repeat a key, so one that cannot be read as manifests gets a second reading.
        if !documents.as_ref().is_ok_and(|found| found.first().is_none_or(|(first, _)| first.is_object()))
            && let Some(Value::Array(operations)) = yaml::documents_with_old_booleans(&self.text, "its text")?.first()
        {
            return self.apply_operations(resources, operations);
        }
        let documents = documents?;
        if self.listing == Listing::Json6902 {
            return invalid("it is not a list of operations", "list it under `patches`");
        }
        if self.target.is_some() && documents.len() > 1 {
            return invalid("a patch with a `target` must be one document", "give each document an entry of its own");
        }
        for (document, blanks) in documents {
            let mut patch = Object::new(document);
            if patch.kind().is_empty() || patch.name().is_empty() {
                return invalid("it lacks `kind` or `metadata.name`", "add them; beside a `target` any name will do");
            }
            if self.target.is_some() || self.listing == Listing::StrategicMerge {
                make_text_of_metadata(&mut patch, &blanks);
            }
            let positions = match &self.target {
                Some(target) => target.compile()?.find(resources),
                None => vec![only_one_named_like(&patch, resources)?],
            };
            for position in positions {
                resources.change(position, |resource| self.merge_into(resource, &patch, schemas))?;
            }
        }
        Ok(())
    }

    fn merge_into(&self, resource: &mut Resource, patch: &Object, schemas: &Schemas) -> Result<()> {
        let PatchOptions { allow_name_change, allow_kind_change } = self.options;
        if allow_name_change || allow_kind_change {
            resource.remember_identity();
        }
        if is_replacement(&patch.json) {
            return Ok(());
        }
        let (id, object) = (resource.object.id(), &mut resource.object);
        let shape = schemas.shape_of(object.api_version(), object.kind());
        // What names the patch is merged only where the options allow it.
        let names = json!({
            "apiVersion": object.api_version(),
            "kind": if allow_kind_change { patch.kind() } else { object.kind() },
            "metadata": {
                "name": if allow_name_change { patch.name() } else { object.name() },
                "namespace": Some(object.namespace()).filter(|namespace| !namespace.is_empty()),
            },
        });
        for path in resource.blanks.drain(..) {
            drop_blank(&mut object.json, &path, shape);
        }
        if let Some(mut merged) =
            merge(Some(object.json.take()), &patch.json, shape, "").map_err(|error| error.within(id.to_string()))?
        {
            json_patch::merge(&mut merged, &names);
            object.json = merged;
            spread_shared_pairs(resource, &patch.json);
        }
        Ok(())
    }

    fn apply_operations(&self, resources: &mut Resources, operations: &[Value]) -> Result<()> {
        let Some(target) = &self.target else {
            return invalid("a JSON patch needs a `target`", "list it under `patches`, with a `target`");
        };
        if self.text.starts_with('[') && serde_json::from_str::<Value>(&self.text).is_err() {
            return invalid(
                "kustomize reads a patch that starts with `[` as strict JSON",
                "quote its keys and values, or write it as a `- op:` list",
            );
        }
        if self.listing == Listing::Json6902 && target.name.as_deref().is_none_or(str::is_empty) {
            return invalid("its `target` needs a `name`", "add one, or list the patch under `patches`");
        }
        let apply = |resource: &mut Resource| {
            if self.listing == Listing::Patches {
                resource.remember_identity();
            }
            // Kustomize passes the object through JSON here, which gives each place its own value and spells out nulls.
            resource.shared_pairs.clear();
            resource.blanks.clear();
            let id = resource.object.id();
            // Kustomize keeps its notes in annotations, and many patches rely on that mapping being there.
            if resource.earlier().next().is_some() || resource.needs_hash || resource.origin.is_some() {
                json_patch::merge(&mut resource.object.json, &json!({"metadata": {"annotations": {}}}));
            }
            for (index, operation) in operations.iter().enumerate() {
                let place = format_args!("operation {} on {id}", index + 1);
                operations::apply(&mut resource.object.json, operation).map_err(|error| error.within(place))?;
            }
            resource.object = Object::checked(resource.object.json.take(), &format!("the patched {id}"))?;
            Ok(())
        };
        target.compile()?.find(resources).into_iter().try_for_each(|position| resources.change(position, apply))
    }
}

/// Beside a `target`, and in `patchesStrategicMerge`, kustomize reads labels and annotations as text, even a null.
fn make_text_of_metadata(patch: &mut Object, blanks: &Blanks) {
    for field in ["labels", "annotations"] {
        let found = patch.json["metadata"].as_object_mut().and_then(|metadata| metadata.remove(field));
        for (key, value) in found.iter().filter_map(Value::as_object).flatten() {
            let is_blank = blanks.iter().any(|path| *path == ["metadata", field, key]);
            patch.json["metadata"][field][key] = if is_blank { String::new() } else { as_text(value) }.into();
        }
    }
}

fn only_one_named_like(patch: &Object, resources: &Resources) -> Result<usize> {
    match resources.known_as(Identity::of(patch))[..] {
        [position] => Ok(position),
        ref found => {
            let count = if found.is_empty() { "no" } else { "more than one" };
            Err(Error::new(format!("{count} object is {}", patch.id()))
                .hint("check the patch's `apiVersion`, `kind`, name and namespace, or give it a `target`"))
        }
    }
}
