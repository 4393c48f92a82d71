//! Fetches a GitRepository with the real Git and nothing but the credentials in its Secret.

use std::path::Path;

use serde_json::Value;

use super::login::{Secret, log_in};
use crate::Repository;
use crate::cluster::api::{Api, elements, text};
use crate::controllers::schedule::Failure;
use crate::process::try_text;

/// Fetches what the source follows into `store`, and returns its revision.
pub fn fetch(api: &Api, source: &Value, store: &Path) -> Result<String, Failure> {
    let (spec, namespace) = (&source["spec"], text(&source["metadata"]["namespace"]));
    let secret = match spec["secretRef"]["name"].as_str() {
        Some(name) => {
            api.secret(namespace, name).map_err(|why| format!("failed to get secret '{namespace}/{name}': {why}"))
        }
        None => Ok(Secret::new()),
    };
    let secret = secret.map_err(Failure::of("AuthenticationFailed"))?;

    let is_new = !store.join("HEAD").exists();
    let repository =
        if is_new { Repository::create(store.into(), "fetched") } else { Repository::open(store.into(), "fetched") };
    let mut git = repository.command();
    git.current_dir(store);
    log_in(&mut git, store, spec, &secret).map_err(Failure::of("AuthenticationFailed"))?;
    let (url, (reference, shown_as)) = (text(&spec["url"]), followed(&spec["ref"]));
    git.args(["fetch", "--quiet", "--no-auto-gc", "--depth=1", url, &format!("+{reference}:refs/followed")]);
    try_text(&mut git)
        .map_err(|why| format!("failed to checkout and determine revision: unable to clone '{url}': {why}"))
        .map_err(Failure::of("GitOperationFailed"))?;

    // An annotated tag is no commit, and so cannot be fetched into a branch.
    repository.git(&["update-ref", "refs/heads/fetched", "refs/followed^{commit}"]);

    for folder in elements(&spec["sparseCheckout"]).iter().map(text) {
        try_text(repository.command().args([
            "cat-file",
            "-e",
            &format!("fetched:{}", folder.trim_start_matches("./")),
        ]))
        .map_err(|_| format!("sparse checkout dir '{folder}' does not exist in repository"))
        .map_err(Failure::of("GitOperationFailed"))?;
    }
    Ok(format!("{shown_as}@sha1:{}", repository.tip().expect("the fetch made the branch")))
}

/// The reference to fetch, and how a revision names it.
fn followed(reference: &Value) -> (String, &str) {
    match ["name", "tag", "branch"].map(|field| text(&reference[field])) {
        ["", "", branch] => (format!("refs/heads/{branch}"), branch),
        ["", tag, _] => (format!("refs/tags/{tag}"), tag),
        [name, ..] => (name.to_owned(), name),
    }
}
