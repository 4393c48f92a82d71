//! The build of one Kustomization, as kustomize-controller does it.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::artifact::{Artifact, Notes};
use super::source::{Content, Known};
use super::variables::{Variables, entries};
use super::{Applied, Built, Inputs, Outcome};
use crate::error::{Error, Result};
use crate::files::Files;
use crate::flux::{self, WrittenKustomization};
use crate::object::Object;
use crate::overlay::{self, KUSTOMIZATION_FILES, Kustomization, Offline, Placed, Reading, paths};
use crate::values::FluxVersion;

/// The fields of the spec that bear on the objects, other than `postBuild`.
const FIELDS: [&str; 9] = [
    "targetNamespace",
    "namePrefix",
    "nameSuffix",
    "buildMetadata",
    "patches",
    "images",
    "components",
    "ignoreMissingComponents",
    "commonMetadata",
];
/// From this release on, an entry of `images` is merged into the file's entry of that name instead of replacing it.
const MERGES_IMAGES: FluxVersion = FluxVersion::new(2, 9, 3);

/// Two equal recipes give the same objects from the same files.
#[derive(PartialEq)]
pub struct Recipe {
    pub content: Content,
    folder: String,
    fields: Value,
    pub variables: Option<Variables>,
    is_exact: bool,
    holds_secret: bool,
}

/// The folder that a Kustomization's `spec.path` names.
pub fn folder_of(definition: &Object) -> Result<String> {
    paths::resolve("", WrittenKustomization::of(definition).path.unwrap_or_default().trim_start_matches('/'))
}

impl Recipe {
    pub fn of(definition: &Applied, kustomization: &flux::Kustomization, known: &Known<'_>) -> Result<Self, Outcome> {
        let (object, spec) = (&definition.object, &kustomization.spec);
        let mut places = spec.components.iter().chain([&spec.path, &spec.source_ref.name]);
        if !definition.is_exact && places.any(|text| text.contains("${")) {
            return Err(Outcome::Unchecked("its source or path holds a variable whose value is unknown".into()));
        }
        let is_given = |(_, value): &(&str, &Value)| !value.is_null() && **value != "" && **value != json!([]);
        let fields = FIELDS.into_iter().map(|field| (field, &object.spec()[field])).filter(is_given);
        Ok(Self {
            content: known.content_of(&kustomization.source())?,
            folder: folder_of(object).map_err(Outcome::Failed)?,
            fields: fields.map(|(field, value)| (field, value.clone())).collect(),
            variables: spec
                .post_build
                .as_ref()
                .map(|post_build| Variables::gather(post_build, object.namespace(), known)),
            is_exact: definition.is_exact,
            holds_secret: definition.holds_secret,
        })
    }

    pub fn build(&self, artifact: &Artifact<'_>, inputs: Inputs<'_>) -> Outcome {
        let root = self.kustomization(artifact, inputs.flux);
        let result = root.and_then(|root| overlay::build_offline(artifact, &root, inputs.kustomize));
        let Notes { encrypted, excluded, foreign } = artifact.take_notes();
        if let Some(folder) = foreign {
            return Outcome::Unchecked(format!("`{folder}` holds another repository"));
        }
        let is_named_in = |error: &Error, path: &str| error.message.contains(path.rsplit('/').next().unwrap_or(path));
        match result {
            Ok(Offline::Built(objects)) => self
                .finish(objects, artifact, Built { encrypted, ..Built::default() })
                .map_or_else(Outcome::Failed, Outcome::Built),
            Ok(Offline::Remote(place)) => Outcome::Unchecked(place),
            // The controller decrypts patches and the files of generators before it builds.
            Err(error) => match encrypted.keys().find(|path| is_named_in(&error, path)) {
                Some(path) if !error.message.contains("twice") => {
                    Outcome::Unchecked(format!("`{path}` cannot be read without its SOPS key"))
                }
                _ => Outcome::Failed(error.details(excluded.map(|path| {
                    format!("`{path}` is in Git, but `.sourceignore` or the source's own fields keep it from Flux")
                }))),
            },
        }
    }

    /// The folder's kustomization, or one that lists its files, with the spec's fields added.
    fn kustomization(&self, artifact: &Artifact<'_>, flux: &FluxVersion) -> Result<Kustomization> {
        let mut root = match Kustomization::load(artifact, &self.folder, Reading::Lenient)? {
            Some(mut root) => {
                // This is how Flux keeps kustomize from refusing an empty file.
                if root.texts("resources").next().is_none() {
                    root.fields.insert("buildMetadata".into(), json!(["originAnnotations"]));
                }
                root
            }
            None => {
                let resources = manifests_in(artifact, &self.folder)?;
                if resources.is_empty() && !artifact.has_folder(&self.folder)? {
                    return Err(Error::new(format!("the folder `./{}` is not among the files that Flux fetches", self.folder))
                        .hint("commit it or correct the path; if it is there, look at `.sourceignore` and the sparse checkout"));
                }
                let fields = Map::from_iter([("resources".to_owned(), resources.into())]);
                Kustomization { path: format!("./{}", self.folder), folder: self.folder.clone(), fields }
            }
        };
        let given = root.part(&root.path, self.fields.clone())?;
        for field in &FIELDS[..4] {
            if let Some(value) = given.fields.get(*field) {
                root.fields.insert(field.replace("targetNamespace", "namespace"), value.clone());
            }
        }
        let mut components: Vec<String> = root.get("components")?;
        for component in given.texts("components") {
            if paths::is_remote(component) {
                return Err(
                    Error::new("an entry of its `components` is remote").hint("name a folder of the repository")
                );
            }
            let is_optional = self.fields["ignoreMissingComponents"] == true;
            if !is_optional || artifact.has_folder(&paths::resolve(&self.folder, component)?)? {
                components.push(component.to_owned());
            }
        }
        let patches = [root.get::<Vec<Value>>("patches")?, given.get("patches")?].concat();
        let mut images: Vec<Value> = root.get("images")?;
        for image in given.get::<Vec<Value>>("images")? {
            match images.iter_mut().find(|listed| listed["name"] == image["name"]) {
                Some(listed) if *flux >= MERGES_IMAGES => {
                    if image.get("newTag").or(image.get("digest")).is_some() {
                        json_patch::merge(listed, &json!({"newTag": null, "digest": null}));
                    }
                    json_patch::merge(listed, &image);
                }
                Some(listed) => *listed = image,
                None => images.push(image),
            }
        }
        let lists = [("components", components.into()), ("patches", patches.into()), ("images", images.into())];
        root.fields.extend(lists.map(|(field, list)| (field.to_owned(), list)));
        Ok(root)
    }

    fn finish(&self, objects: Vec<Placed>, artifact: &Artifact<'_>, mut built: Built) -> Result<Built> {
        for Placed { object, file, is_hashed } in objects {
            if object.group() == "kustomize.config.k8s.io" {
                continue;
            }
            let has_encrypted_data = !built.encrypted.is_empty() && entries(&object).values().any(Option::is_none);
            let in_git = artifact.path_in_git(&file);
            let mut applied = Applied {
                file: if *in_git == *file { file.clone() } else { in_git.into() },
                is_exact: self.is_exact && !has_encrypted_data && !object.is_encrypted(),
                holds_secret: self.holds_secret,
                has_unknown_hash: is_hashed && has_encrypted_data,
                object,
            };
            if let Some(variables) = &self.variables {
                variables.check_names()?;
                variables
                    .apply(&mut applied, &mut built)
                    .map_err(|error| error.within(format_args!("`{}`: {}", applied.file, applied.object.id())))?;
            }
            for field in ["labels", "annotations"] {
                let pairs = &self.fields["commonMetadata"][field];
                if pairs.as_object().is_some_and(|pairs| !pairs.is_empty()) {
                    json_patch::merge(&mut applied.object.json, &json!({"metadata": { field: pairs }}));
                }
            }
            built.objects.push(applied);
        }
        Ok(built)
    }
}

/// Every YAML file below a folder. A folder that has a kustomization is listed instead of its files.
fn manifests_in(files: &dyn Files, folder: &str) -> Result<Vec<String>> {
    let paths = files.walk(folder)?;
    let relative = || paths.iter().map(|path| path[folder.len()..].trim_start_matches('/'));
    let folders = relative().filter_map(|path| path.rsplit_once('/'));
    let built =
        BTreeSet::from_iter(folders.filter(|(_, name)| KUSTOMIZATION_FILES.contains(name)).map(|(folder, _)| folder));
    let mut entries: Vec<String> = relative()
        .filter_map(|path| {
            let outermost = path.match_indices('/').map(|(end, _)| &path[..end]).find(|above| built.contains(above));
            outermost.or((path.ends_with(".yaml") || path.ends_with(".yml")).then_some(path))
        })
        .map(|entry| format!("./{entry}"))
        .collect();
    entries.dedup();
    Ok(entries)
}
