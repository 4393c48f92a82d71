//! Decrypts documents with the real `sops` and the age keys in the Kustomization's Secret, or else in the controller's.

use serde_json::Value;

use super::build::Document;
use crate::cluster::api::{Answer, Api, text};
use crate::controllers::kubelet::Serving;
use crate::process::try_output;
use crate::tools;

pub fn decrypt(api: &Api, pod: &Serving, kustomization: &Value, documents: &mut [Document]) -> Answer<()> {
    let mut encrypted = documents.iter_mut().filter(|document| document.text.contains("\nsops:\n"));
    let decryption = &kustomization["spec"]["decryption"];
    let own = decryption["secretRef"]["name"]
        .as_str()
        .map(|name| (text(&kustomization["metadata"]["namespace"]), name.to_owned()));
    let fallback = pod.flag("--sops-age-secret").filter(|_| decryption.is_object()).map(|name| (&*pod.namespace, name));
    let Some((namespace, name)) = own.or(fallback) else {
        return encrypted.next().map_or(Ok(()), |document| {
            Err(format!("{} is SOPS encrypted, configuring decryption is required", document.reference.name))
        });
    };
    let secret = api.secret(namespace, &name)?;
    let keys: Vec<String> =
        secret.into_iter().filter(|(entry, _)| entry.ends_with(".agekey")).map(|(_, key)| key).collect();
    for document in encrypted {
        let mut sops = tools::command("sops");
        // kustomize has added labels since the file was encrypted, so the real controller skips this check too.
        sops.args(["decrypt", "--filename-override=secret.yaml", "--ignore-mac"]).env("SOPS_AGE_KEY", keys.join("\n"));
        let plain = try_output(&mut sops, document.text.as_bytes())
            .map_err(|why| format!("decryption failed for '{}': {why}", document.reference.name))?;
        document.text = String::from_utf8_lossy(&plain).into_owned();
    }
    Ok(())
}
