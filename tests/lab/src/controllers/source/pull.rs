//! Pulls an OCIRepository with the real `flux` and nothing but the credentials in its Secrets.

use std::path::Path;

use serde_json::{Value, json};

use crate::cluster::api::{Answer, Api, text};
use crate::controllers::schedule::Failure;
use crate::net::is_loopback;
use crate::process::{run, try_text, write_private};
use crate::{Repository, tools};

/// Returns the artifact's revision and metadata. Its files become a branch of `store` that is named after the digest.
pub fn pull(api: &Api, source: &Value, store: &Path) -> Result<(String, Value), Failure> {
    let (spec, namespace) = (&source["spec"], text(&source["metadata"]["namespace"]));
    let (url, tag) = (text(&spec["url"]), spec["ref"]["tag"].as_str().unwrap_or("latest"));
    let failed = Failure::of("OCIArtifactPullFailed");
    if !url.trim_start_matches("oci://").split([':', '/']).next().is_some_and(is_loopback) {
        return Err(failed(format!("failed to determine artifact digest: lookup '{url}': no such host")));
    }
    let home =
        tempfile::tempdir_in(store.parent().expect("the store is in a folder")).expect("the lab owns its folder");
    let mut flux = tools::command("flux");
    flux.env("HOME", home.path()).env("DOCKER_CONFIG", home.path());
    let files = [("secretRef", ".dockerconfigjson", "config.json"), ("certSecretRef", "ca.crt", "ca.crt")];
    for (field, entry, file) in files {
        let Some(name) = spec[field]["name"].as_str() else { continue };
        let secret = api.secret(namespace, name).map_err(Failure::of("AuthenticationFailed"))?;
        write_private(&home.path().join(file), secret.get(entry).cloned().unwrap_or_default());
    }
    let tree = home.path().join("tree");
    std::fs::create_dir(&tree).expect("the lab owns its folder");
    flux.env("SSL_CERT_FILE", home.path().join("ca.crt")).args([
        "pull",
        "artifact",
        &format!("{url}:{tag}"),
        "--output",
    ]);
    flux.arg(&tree).arg(format!("--insecure-registry={}", spec["insecure"] == true));
    let output = run(&mut flux, b"").expect("flux starts");
    let said = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        return Err(failed(format!(
            "failed to pull artifact from '{url}': {}",
            said.lines().last().unwrap_or_default()
        )));
    }
    let told = |name: &str| said.lines().find_map(|line| Some(line.split_once(name)?.1.trim())).unwrap_or_default();
    let digest = told(" digest ").rsplit(':').next().unwrap_or_default();
    commit(&tree, store, digest).map_err(failed)?;
    Ok((format!("{tag}@sha256:{digest}"), json!({"org.opencontainers.image.revision": told(" revision ")})))
}

fn commit(tree: &Path, store: &Path, branch: &str) -> Answer<()> {
    let is_new = !store.join("HEAD").exists();
    let repository =
        if is_new { Repository::create(store.into(), branch) } else { Repository::open(store.into(), branch) };
    let git = |arguments: &[&str]| {
        let mut git = repository.command();
        git.env("GIT_INDEX_FILE", tree.with_file_name("index")).current_dir(tree).arg("--work-tree").arg(tree);
        try_text(git.args(["-c", "user.name=lab", "-c", "user.email=lab@example.com"]).args(arguments))
    };
    git(&["add", "--all", "--force"])?;
    let commit = git(&["commit-tree", "-m", "Pulled", git(&["write-tree"])?.trim()])?;
    git(&["update-ref", &format!("refs/heads/{branch}"), commit.trim()]).map(drop)
}
