//! Fills in a Kustomization's `postBuild` variables with the real `flux envsubst`.

use std::collections::BTreeMap;

use serde_json::Value;

use super::build::{Document, split};
use crate::cluster::api::{Answer, Api, elements, text};
use crate::process::try_output;
use crate::tools;

const OPT_OUT: &str = "\n    kustomize.toolkit.fluxcd.io/substitute: disabled\n";

pub fn substitute(api: &Api, kustomization: &Value, documents: &mut [Document]) -> Answer<()> {
    let variables = variables(api, kustomization)?;
    if variables.is_empty() {
        return Ok(());
    }
    for document in
        documents.iter_mut().filter(|document| document.text.contains("${") && !document.text.contains(OPT_OUT))
    {
        let mut flux = tools::command("flux");
        let filled = try_output(flux.arg("envsubst").env_clear().envs(&variables), document.text.as_bytes())
            .map_err(|why| format!("post build failed for '{}': {why}", document.reference.name))?;
        // A variable may be part of the name or the namespace.
        *document = split(&String::from_utf8_lossy(&filled)).next().expect("a document stays one");
    }
    Ok(())
}

/// Later sources win, and the Kustomization's own values win over all.
fn variables(api: &Api, kustomization: &Value) -> Answer<BTreeMap<String, String>> {
    let (post_build, namespace) = (&kustomization["spec"]["postBuild"], text(&kustomization["metadata"]["namespace"]));
    let entries = |map: &Value| -> BTreeMap<String, String> {
        map.as_object().into_iter().flatten().map(|(name, value)| (name.clone(), text(value).to_owned())).collect()
    };
    let mut variables = BTreeMap::new();
    for source in elements(&post_build["substituteFrom"]) {
        let (kind, name) = (text(&source["kind"]), text(&source["name"]));
        let found = match kind {
            "Secret" => api.secret(namespace, name),
            _ => api.get(&format!("/api/v1/namespaces/{namespace}/configmaps/{name}")).map(|map| entries(&map["data"])),
        };
        match found {
            Ok(found) => variables.extend(found),
            Err(_) if source["optional"] == true => {}
            Err(why) => return Err(format!("post build failed: substitute from '{kind}/{name}' error: {why}")),
        }
    }
    variables.extend(entries(&post_build["substitute"]));
    Ok(variables.into_iter().map(|(name, value)| (name, value.replace('\n', ""))).collect())
}
