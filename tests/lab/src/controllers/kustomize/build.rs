//! Turns a commit into the documents that a Kustomization applies.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::cluster::api::{Answer, Reference, elements, text};
use crate::process::{try_text, write_private};
use crate::{Repository, tools};

const KUSTOMIZATION_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// One object as YAML, which the API server parses much faster than a debug build could.
#[derive(Clone)]
pub struct Document {
    pub reference: Reference,
    pub text: String,
}

/// Fails, in the real controller's words, if the commit lacks the Kustomization's path.
pub fn check_path(commit: &Repository, object: &Value) -> Answer<()> {
    let path = text(&object["spec"]["path"]);
    let entry = format!("{}:{}", commit.branch(), path.trim_start_matches(['.', '/']));
    try_text(commit.command().args(["cat-file", "-e", &entry]))
        .map(drop)
        .map_err(|_| format!("kustomization path not found: stat {path}: no such file or directory"))
}

/// Builds the Kustomization's path, with the labels that name the owner of each object.
///
/// If `sparse` lists folders, the artifact holds only those.
pub fn build(commit: &Repository, sparse: &Value, object: &Value) -> Answer<Vec<Document>> {
    let folder = tempfile::tempdir_in(commit.folder()).expect("the lab owns its folder");
    let tree = folder.path().join("tree");
    fs::create_dir(&tree).expect("the lab owns its folder");
    let mut checkout = commit.command();
    checkout.env("GIT_INDEX_FILE", folder.path().join("index")).arg("--work-tree").arg(&tree);
    let folders: Vec<_> = elements(sparse).iter().map(text).collect();
    try_text(checkout.args(["checkout", commit.branch(), "--"]).args(if folders.is_empty() {
        vec!["."]
    } else {
        folders
    }))?;

    let (spec, metadata) = (&object["spec"], &object["metadata"]);
    let root = tree.join(text(&spec["path"]).trim_start_matches('/'));
    let resources = resources(&root);
    let resources: Vec<_> = resources.iter().filter_map(|path| path.strip_prefix(folder.path()).ok()).collect();
    let owner = json!({
        "kustomize.toolkit.fluxcd.io/name": metadata["name"],
        "kustomize.toolkit.fluxcd.io/namespace": metadata["namespace"],
    });
    let outer = json!({
        "resources": resources, "labels": [{"pairs": owner}], "patches": spec["patches"],
        "namespace": spec["targetNamespace"], "namePrefix": spec["namePrefix"], "nameSuffix": spec["nameSuffix"],
        "images": spec["images"],
    });
    write_private(&folder.path().join("kustomization.yaml"), outer.to_string());
    let mut kustomize = tools::command("kustomize");
    let built = try_text(kustomize.args(["build", "--load-restrictor=LoadRestrictionsNone"]).arg(folder.path()))
        .map_err(|why| format!("kustomize build failed: {why}").replace(&*folder.path().to_string_lossy(), ""))?;
    Ok(split(&built).collect())
}

/// The Deployments in Flux's own file, with the labels that name their owner.
pub fn deployments(commit: &Repository, object: &Value) -> Vec<Document> {
    let (path, namespace) =
        (text(&object["spec"]["path"]).trim_start_matches("./"), text(&object["metadata"]["namespace"]));
    let components = commit.read(&format!("{path}/{namespace}/gotk-components.yaml"));
    let labels = format!(
        "\n  labels:\n    kustomize.toolkit.fluxcd.io/name: {}\n    kustomize.toolkit.fluxcd.io/namespace: {namespace}\n",
        text(&object["metadata"]["name"])
    );
    let deployments = split(&components).filter(|document| document.reference.kind == "Deployment");
    deployments
        .map(|document| Document { text: document.text.replacen("\n  labels:\n", &labels, 1), ..document })
        .collect()
}

/// A folder with a kustomization stands for itself; in any other, every YAML file counts as a manifest.
fn resources(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else {
        let is_manifest = path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml");
        return is_manifest.then(|| path.to_owned()).into_iter().collect();
    };
    if KUSTOMIZATION_NAMES.iter().any(|name| path.join(name).is_file()) {
        return vec![path.to_owned()];
    }
    let mut found: Vec<_> = entries.flatten().flat_map(|entry| resources(&entry.path())).collect();
    found.sort();
    found
}

/// Relies on the fixed layout in which kustomize writes YAML.
pub fn split(stream: &str) -> impl Iterator<Item = Document> {
    stream.split("\n---\n").filter(|text| !text.trim().is_empty()).map(|text| {
        let text = format!("\n{text}\n");
        let metadata = text.split_once("\nmetadata:").unwrap_or_default().1;
        let metadata: Vec<_> =
            metadata.lines().skip(1).take_while(|line| line.is_empty() || line.starts_with(' ')).collect();
        let unquote = |value: Option<&str>| value.unwrap_or_default().trim_matches(['"', '\'']).to_owned();
        let top = |key: &str| unquote(text.split_once(key).and_then(|(_, rest)| rest.lines().next()));
        let nested = |key: &str| unquote(metadata.iter().find_map(|line| line.strip_prefix(key)));
        let reference = Reference {
            api_version: top("\napiVersion: "),
            kind: top("\nkind: "),
            namespace: nested("  namespace: "),
            name: nested("  name: "),
        };
        Document { reference, text }
    })
}
