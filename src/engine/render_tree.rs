//! `bowline render --tree`: prints what Flux would apply from a checkout.

use std::path::Path;
use std::thread;

use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::files::{Checkout, Edited, Edits, Files};
use crate::manifests::components::{self, ComponentOptions};
use crate::manifests::{FluxFolder, variables};
use crate::object::Object;
use crate::overlay::Kustomize;
use crate::settings::{Options, chosen};
use crate::text::text;
use crate::tree::{Inputs, Live, Question, Root, Tree};
use crate::values::{FluxVersion, VersionChoice};
use crate::yaml;

const MASK: &str = "**MASKED**";
/// The last minor that fills in nothing for an unset variable.
const LENIENT: FluxVersion = FluxVersion::new(2, 8, 0);

/// Unless the options name a version, Flux is taken to be the one in the checkout, or else the `default`.
pub(super) fn render_tree(
    checkout: &Path,
    folder: &FluxFolder,
    options: &Options,
    default: FluxVersion,
    kustomize: &dyn Kustomize,
    warn: &dyn Fn(&str),
) -> Result<String> {
    let files = Checkout::open(checkout).map_err(|error| error.within(text!("{Tree}"; Tree)))?;
    let version = match chosen(&options.components.version) {
        Some(VersionChoice::Exactly(version)) => Some(version),
        _ => None,
    };
    let in_checkout = || components::read_back(&files.read_text(&folder.components()).ok()??).ok()?;
    let known = version.cloned().or_else(|| Some(in_checkout()?.version));
    let flux = known.clone().unwrap_or(default);
    let root = Root::Path { path: folder.cluster.clone(), namespace: folder.namespace.to_string() };
    let (mut live, mut edits) = (Live::offline(), Edits::new());
    let components =
        ComponentOptions { version: flux.clone(), namespace: folder.namespace.clone(), ..Default::default() };
    // The given variables replace those in the checkout, as a bootstrap would have them do.
    if let Some(given) = options.inputs.var.as_ref().and_then(|_| variables::config_map(options, &components)) {
        let (path, given) = (folder.customisation(variables::FILE), Object::new(given));
        if files.read(&path)?.is_some() {
            edits.insert(path, Some(yaml::emit(&given.json).into()));
        }
        live.answer(Question::Data(given.id()), Some(vec![given]));
    }
    let files = Edited { base: &files, edits: &edits };
    let tree = Tree::build(Inputs { files: &files, root: &root, flux: &flux, live: &live, kustomize })?;

    let breakage = tree.breakage(&LENIENT, &known.unwrap_or(LENIENT), &live);
    let mut failures = Vec::from_iter(tree.failures()).into_iter().chain(breakage.certain);
    if let Some(first) = failures.next() {
        return Err(with_root_hint(first, &tree).list(failures.map(|other| other.message)));
    }
    tree.warnings(&live).iter().for_each(|warning| warn(warning));
    tree.unchecked().iter().for_each(|line| warn(&format!("unchecked: {line}")));

    Ok(printed(documents_of(tree)))
}

/// Each object, after a comment that names its Kustomization and its file.
fn documents_of(tree: Tree) -> Vec<(String, Object)> {
    let mut documents = Vec::new();
    for node in &tree.nodes {
        let owner = format!("{}/{}", node.definition.object.namespace(), node.definition.object.name());
        for applied in node.objects() {
            let heading = format!("---\n# {}: {}\n", owner.escape_debug(), applied.file.escape_debug());
            documents.push((heading, masked(&applied.object)));
        }
    }
    documents
}

/// Printing the objects and freeing them takes a sixth of a run, so two threads share the work.
fn printed(mut documents: Vec<(String, Object)>) -> String {
    let print = |documents: Vec<(String, Object)>| {
        String::from_iter(documents.into_iter().flat_map(|(heading, object)| [heading, yaml::emit(&object.json)]))
    };
    let later = documents.split_off(documents.len() / 2);
    let later = thread::spawn(move || print(later));
    print(documents) + &later.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn with_root_hint(error: Error, tree: &Tree) -> Error {
    if tree.root().objects().is_empty() {
        error.hint(text!("check that {Name} or {Path} leads to the cluster's folder"; Name, Path))
    } else {
        error
    }
}

fn masked(object: &Object) -> Object {
    let mut object = object.clone();
    if object.kind() == "Secret" {
        for field in ["data", "stringData"] {
            match object.json.get_mut(field) {
                Some(Value::Object(entries)) => entries.values_mut().for_each(|value| *value = MASK.into()),
                Some(other) => *other = MASK.into(),
                None => {}
            }
        }
        // kubectl keeps a copy of the values in this annotation.
        let copy = object.json.pointer_mut("/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration");
        copy.into_iter().for_each(|copy| *copy = MASK.into());
        json_patch::merge(&mut object.json, &json!({"sops": null}));
    }
    object
}
