//! What format 1 stored opens unchanged, and every flag and JSON field that it had still exists.
//!
//! Commit ee6792f wrote everything in `released/`. Flux's own manifests are there only as checksums.

use std::path::{Path, PathBuf};

use lab::{AgeKey, Conditions, Host, Lab};
use serde_json::{Value, json};

use crate::site::{NAMESPACE, PROJECT, Site, bowline, quick_lab};

const PROD: &str = "--config=released/prod.yaml";
const EDGE: &str = "--config=released/edge.yaml";

fn released(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/released").join(name)
}

/// A recorded text, with this lab's addresses in place of those that it was recorded with.
fn recorded(site: &Site, name: &str) -> String {
    std::fs::read_to_string(released(name))
        .unwrap()
        .replace("SSH.example", &site.host.ssh_hostname())
        .replace("WEB.example", &site.host.hostname())
}

fn lay_out_inputs(site: &Site) {
    for name in ["prod.yaml", "edge.yaml", "patch.yaml", "operator.yaml", "overlay.yaml"] {
        site.lab.write(&format!("released/{name}"), recorded(site, name));
    }
    site.lab.script("released/renderer", "sed 's/cpu: 100m/cpu: 150m/'");
    AgeKey::generate(&site.lab.folder().join("released/age.txt"));
    site.cluster().set_conditions(Conditions { domain: Some("corp.internal"), ..Conditions::default() });
}

fn checksum(text: &str) -> String {
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(text))
}

/// The path of every field of a document, with the items of a list taken together.
fn fields(value: &Value, path: &str) -> Vec<String> {
    match value {
        Value::Object(map) => map
            .iter()
            .flat_map(|(name, inner)| {
                [vec![format!("{path}.{name}")], fields(inner, &format!("{path}.{name}"))].concat()
            })
            .collect(),
        Value::Array(items) => items.iter().flat_map(|item| fields(item, path)).collect(),
        _ => Vec::new(),
    }
}

fn all_fields(site: &Site) -> Vec<String> {
    let host = format!("--hostname={} --ca-file=ca.crt --output=json", site.host.hostname());
    let documents = [
        ("run", format!("bootstrap {PROD} --size=small --dry-run --output=json")),
        ("run", format!("bootstrap {PROD} --name=elsewhere --dry-run --output=json")),
        ("status", format!("status {host}")),
    ];
    documents.iter().flat_map(|(name, line)| fields(&site.bowline(line).run().json(), name)).collect()
}

#[test]
fn a_run_over_what_was_stored_changes_nothing() {
    let site = Site::with_stock_release(Lab::gitlab);
    lay_out_inputs(&site);
    let record: Value = serde_json::from_str(&recorded(&site, "record.json")).unwrap();
    let mut files: Vec<(String, String)> = record["files"]
        .as_array()
        .unwrap()
        .iter()
        .map(|path| path.as_str().unwrap())
        .map(|path| (path.to_owned(), recorded(&site, path)))
        .collect();
    for (name, config) in [("prod", PROD), ("edge", EDGE)] {
        let components = bowline(&site.lab, "render").args(config).run().succeeds().stdout;
        assert_eq!(record["components"][name], checksum(&components), "the components of {name} have changed");
        files.push((format!("clusters/{name}/flux-system/gotk-components.yaml"), components));
    }
    site.seed(&files.iter().map(|(path, text)| (&**path, &**text)).collect::<Vec<_>>());
    for config in [PROD, EDGE] {
        site.read_only(site.bowline("bootstrap --only=git").args(config)).succeeds();
    }
    site.read_only(site.prepare("")).succeeds();

    site.bowline("bootstrap --only=cluster").args(PROD).run().succeeds();
    let (cluster, secret) = (site.cluster(), format!("{NAMESPACE}/secrets/git-login"));
    let uid = cluster.get("/api/v1/namespaces/kube-system").unwrap()["metadata"]["uid"].take();
    cluster.merge(&secret, json!({"metadata": {"annotations": null}}));
    cluster.merge(&secret, json!({"metadata": {"annotations": record["annotations"]}}));
    let title = record["keyTitle"].as_str().unwrap().replace("UID", uid.as_str().unwrap());
    site.host.edit(PROJECT, |project| project.keys[0].title = title);
    site.read_only(site.bowline("bootstrap").args(PROD)).succeeds();

    let today = all_fields(&site);
    let lost: Vec<_> = record["fields"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|field| !today.iter().any(|known| *field == known))
        .collect();
    assert_eq!(lost, Vec::<&Value>::new());

    // Without the Secret, only the title shows that the old key is this cluster's to revoke.
    cluster.delete(&secret);
    site.bowline("bootstrap").args(PROD).run().succeeds();
    assert_eq!(site.host.keys(PROJECT).len(), 1);
}

#[test]
fn every_command_keeps_every_flag() {
    let lab = quick_lab();
    for line in std::fs::read_to_string(released("flags.txt")).unwrap().lines() {
        let (command, flags) = line.split_once(": ").unwrap();
        let help = bowline(&lab, &format!("{command} --help")).run().succeeds().stdout;
        let words: Vec<&str> = help.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').collect();
        assert_eq!(flags.split(' ').find(|flag| !words.contains(flag)), None, "`{command}` has lost this flag");
    }
}
