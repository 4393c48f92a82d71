use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::*;
use crate::overlay::InProcessOnly;

mod analyses;
mod building;

type Repository = BTreeMap<String, String>;

fn with(mut base: Value, more: Value) -> Value {
    json_patch::merge(&mut base, &more);
    base
}

fn object(api_version: &str, kind: &str, name: &str, more: Value) -> Value {
    with(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "flux-system"}}), more)
}

/// A Kustomization for the folder of its own name.
fn child(name: &str, spec: Value) -> Value {
    let usual = json!({"path": name, "prune": true, "sourceRef": {"kind": "GitRepository", "name": "flux-system"}});
    object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, json!({"spec": with(usual, spec)}))
}

fn source(name: &str, spec: Value) -> Value {
    let usual = json!({"url": "ssh://git@example.com/acme/fleet", "ref": {"branch": "main"}});
    object("source.toolkit.fluxcd.io/v1", "GitRepository", name, json!({"spec": with(usual, spec)}))
}

fn release(name: &str, spec: Value) -> Value {
    object("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, json!({"spec": spec}))
}

fn config_map(name: &str, data: Value) -> Value {
    object("v1", "ConfigMap", name, json!({"data": data}))
}

fn secret(name: &str, key: &str, value: &str) -> Value {
    object("v1", "Secret", name, json!({"data": {key: BASE64_STANDARD.encode(value)}}))
}

fn encrypted(name: &str, key: &str, recipient: &str) -> Value {
    let more = json!({"stringData": {key: "ENC[AES256_GCM,data:x]"}, "sops": {"age": [{"recipient": recipient}]}});
    object("v1", "Secret", name, more)
}

fn variables_from(kind: &str, name: &str) -> Value {
    json!({"postBuild": {"substituteFrom": [{"kind": kind, "name": name}]}})
}

/// A list becomes the documents of a file, and a string its text.
fn repository(files: Value) -> Repository {
    let text = |content: &Value| match content {
        Value::Array(documents) => crate::yaml::emit_all(documents),
        text => text.as_str().unwrap().to_owned(),
    };
    files.as_object().unwrap().iter().map(|(path, content)| (path.clone(), text(content))).collect()
}

/// The tree whose root is the folder `top`.
fn build(files: &dyn Files, live: &Live) -> Tree {
    let root = Root::Path { path: "top".parse().unwrap(), namespace: "flux-system".into() };
    Tree::build(Inputs { files, root: &root, flux: &FluxVersion::new(2, 8, 8), live, kustomize: &InProcessOnly })
        .unwrap()
}

/// Builds and analyses a tree as the engine does, with a cluster that holds these objects.
fn on_cluster<T>(files: &Repository, cluster: &[Value], analyse: impl Fn(&Tree, &Live) -> T) -> T {
    let mut live = Live::default();
    loop {
        let result = analyse(&build(files, &live), &live);
        let questions = live.take_questions();
        if questions.is_empty() {
            return result;
        }
        for question in questions {
            let found = cluster.iter().cloned().map(Object::new).filter(|object| question.is_about(object)).collect();
            live.answer(question, Some(found));
        }
    }
}

fn named<'a>(tree: &'a Tree, name: &str) -> &'a Applied {
    tree.objects().find(|applied| applied.object.name() == name).unwrap_or_else(|| panic!("the tree has no `{name}`"))
}

fn failures(tree: &Tree) -> String {
    Vec::from_iter(tree.failures().map(|error| error.to_string())).join("\n")
}

#[track_caller]
fn assert_mentions(text: &str, words: &[&str]) {
    assert!(words.iter().all(|word| text.contains(word)), "{text}");
}
