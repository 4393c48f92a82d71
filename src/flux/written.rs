//! Sources, Kustomizations and HelmReleases as someone wrote them, before Flux has substituted its variables.
//!
//! Any field may still be text such as `${PRUNE}`. It then reads as absent, and the other fields still count.

use serde_json::Value;

use crate::object::{Object, items, texts};

/// The spec of a GitRepository or OCIRepository.
#[derive(Debug, Default)]
pub struct WrittenSource<'a> {
    pub url: Option<&'a str>,
    pub follows: WrittenRef<'a>,
    pub interval: Option<&'a str>,
    pub provider: Option<&'a str>,
    pub service_account: Option<&'a str>,
    /// The Secrets with the login, with the certificate authority, and with the keys that check a signature.
    pub login_secret: Option<&'a str>,
    pub authority_secret: Option<&'a str>,
    pub signature_secret: Option<&'a str>,
    pub verifies_signature: bool,
    pub recurses_submodules: bool,
    pub sparse_checkout: Vec<&'a str>,
    pub ignore: Option<&'a str>,
}

/// A source's `spec.ref`.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct WrittenRef<'a> {
    pub branch: Option<&'a str>,
    pub tag: Option<&'a str>,
    pub semver: Option<&'a str>,
    pub name: Option<&'a str>,
    pub commit: Option<&'a str>,
}

impl<'a> WrittenSource<'a> {
    pub fn of(source: &'a Object) -> Self {
        let spec = source.spec();
        let [branch, tag, semver, name, commit] =
            ["branch", "tag", "semver", "name", "commit"].map(|field| spec["ref"][field].as_str());
        Self {
            url: spec["url"].as_str(),
            follows: WrittenRef { branch, tag, semver, name, commit },
            interval: spec["interval"].as_str(),
            provider: spec["provider"].as_str(),
            service_account: spec["serviceAccountName"].as_str(),
            login_secret: name_in(&spec["secretRef"]),
            authority_secret: name_in(&spec["certSecretRef"]),
            signature_secret: name_in(&spec["verify"]["secretRef"]),
            verifies_signature: spec["verify"].is_object(),
            recurses_submodules: spec["recurseSubmodules"] == true,
            sparse_checkout: texts(&spec["sparseCheckout"]).collect(),
            ignore: spec["ignore"].as_str(),
        }
    }

    pub fn names_login(&self) -> bool {
        self.login_secret.or(self.provider).or(self.service_account).is_some()
    }
}

/// The spec of a Flux Kustomization.
#[derive(Debug, Default)]
pub struct WrittenKustomization<'a> {
    pub source_kind: &'a str,
    pub source_name: &'a str,
    pub source_namespace: &'a str,
    pub path: Option<&'a str>,
    pub interval: Option<&'a str>,
    pub prunes: bool,
    pub substitutes: bool,
    pub decryption_secret: Option<&'a str>,
    substitute_from: &'a [Value],
}

impl<'a> WrittenKustomization<'a> {
    pub fn of(kustomization: &'a Object) -> Self {
        let spec = kustomization.spec();
        Self {
            source_kind: spec["sourceRef"]["kind"].as_str().unwrap_or_default(),
            source_name: name_in(&spec["sourceRef"]).unwrap_or_default(),
            source_namespace: spec["sourceRef"]["namespace"].as_str().unwrap_or(kustomization.namespace()),
            path: spec["path"].as_str(),
            interval: spec["interval"].as_str(),
            prunes: spec["prune"] == true,
            substitutes: spec["postBuild"].is_object(),
            decryption_secret: name_in(&spec["decryption"]["secretRef"]),
            substitute_from: items(&spec["postBuild"]["substituteFrom"]),
        }
    }

    /// The kind and name of each ConfigMap or Secret whose variables it waits for.
    pub fn required_variables(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        required(self.substitute_from)
    }
}

/// The spec of a HelmRelease.
#[derive(Debug)]
pub struct WrittenRelease<'a> {
    pub has_wait_strategy: bool,
    pub has_post_renderers: bool,
    pub has_post_render_strategy: bool,
    values_from: &'a [Value],
}

impl<'a> WrittenRelease<'a> {
    pub fn of(release: &'a Object) -> Self {
        let spec = release.spec();
        Self {
            has_wait_strategy: !spec["waitStrategy"].is_null(),
            has_post_renderers: !items(&spec["postRenderers"]).is_empty(),
            has_post_render_strategy: !spec["postRenderStrategy"].is_null(),
            values_from: items(&spec["valuesFrom"]),
        }
    }

    /// The kind and name of each ConfigMap or Secret whose values it waits for.
    pub fn required_values(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        required(self.values_from)
    }
}

fn required(references: &[Value]) -> impl Iterator<Item = (&str, &str)> {
    let required = references.iter().filter(|entry| entry["optional"] != true);
    required.filter_map(|entry| entry["kind"].as_str().zip(name_in(entry)))
}

fn name_in(reference: &Value) -> Option<&str> {
    reference["name"].as_str()
}
