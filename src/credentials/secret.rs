//! A Kubernetes Secret, and what Bowline keeps in one.

use std::collections::BTreeSet;
use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::KeyPair;
use crate::object::{Object, ObjectId};

pub const AGE_SECRET: &str = "sops-age";
/// Our own entry in that Secret, which may also hold the user's keys.
pub const AGE_ENTRY: &str = "bowline.agekey";
/// The keys that an earlier `--sops-age-key-file` held and the present one does not.
pub const EARLIER_AGE_ENTRY: &str = "bowline-earlier.agekey";

/// Entries that Flux reads over HTTPS, and that only users write.
pub const USERS_TLS_ENTRIES: [&str; 3] = ["caFile", "tls.crt", "tls.key"];

/// The ways in which a cluster logs in to Git.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CredentialKind {
    Key,
    Token,
    DeployToken,
    App,
    /// The source names no Secret, as for a public repository or a cloud identity.
    Anonymous,
}

impl CredentialKind {
    pub const ALL: [Self; 4] = [Self::Key, Self::Token, Self::DeployToken, Self::App];

    /// The name in annotations and reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Key => "deploy-key",
            Self::Token => "token",
            Self::DeployToken => "deploy-token",
            Self::App => "github-app",
            Self::Anonymous => "none",
        }
    }

    /// The Secret's entries that this kind uses, by Flux's names.
    pub fn entries(self) -> &'static [&'static str] {
        match self {
            Self::Key => &["identity", "identity.pub", "known_hosts"],
            Self::Token | Self::DeployToken => &["username", "password", "bearerToken", "ca.crt"],
            Self::Anonymous => &[],
            Self::App => &[
                "githubAppID",
                "githubAppClientID",
                "githubAppInstallationID",
                "githubAppInstallationOwner",
                "githubAppPrivateKey",
                "githubAppBaseURL",
                "ca.crt",
            ],
        }
    }
}

/// What is recorded on the sync Secret for later runs, each as an annotation.
#[derive(Debug, Clone, Copy)]
pub enum Annotation {
    Provider,
    Hostname,
    Project,
    Path,
    Credential,
    /// `read-only` or `read-write`.
    KeyPermission,
    /// `true` if the key is the user's own, and so never ours to remove.
    KeySupplied,
    Created,
    /// Options whose effect the user's patches hide from anyone who reads only the cluster.
    PatchedOptions,
    /// A fingerprint or a deploy token's user name, from its replacement until its revocation.
    Retiring,
    /// The project that a moved cluster came from, until its credential there is revoked.
    PreviousProject,
    /// The Secret that this one's credential was copied to, after a change of `--secret-name`.
    CopiedTo,
}

impl Annotation {
    fn key(self) -> &'static str {
        match self {
            Self::Provider => "bowline/provider",
            Self::Hostname => "bowline/hostname",
            Self::Project => "bowline/project",
            Self::Path => "bowline/path",
            Self::Credential => "bowline/credential",
            Self::KeyPermission => "bowline/key-permission",
            Self::KeySupplied => "bowline/key-supplied",
            Self::Created => "bowline/created",
            Self::PatchedOptions => "bowline/patched-options",
            Self::Retiring => "bowline/retiring",
            Self::CopiedTo => "bowline/copied-to",
            Self::PreviousProject => "bowline/previous-project",
        }
    }
}

/// A Secret as the cluster has it or is to get it. Its values come out only as secret strings.
#[derive(Clone, PartialEq)]
pub struct Secret(Object);

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {:?} {}", self.id(), self.entries(), self.0.annotations())
    }
}

impl Secret {
    /// A Secret that the cluster does not have.
    pub fn absent(namespace: &str, name: &str) -> Self {
        Self::from_object(Object::new(
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": namespace}}),
        ))
    }

    pub fn from_object(mut object: Object) -> Self {
        // Empty and absent must compare equal.
        for pointer in [&["data"][..], &["metadata", "annotations"]] {
            let field = pointer.iter().fold(&mut object.json, |value, key| &mut value[*key]);
            if !field.is_object() {
                *field = json!({});
            }
        }
        Self(object)
    }

    /// The whole object, values included, for sending to the cluster.
    pub fn expose_object(&self) -> &Object {
        &self.0
    }

    pub fn id(&self) -> ObjectId {
        self.0.id()
    }

    pub fn exists(&self) -> bool {
        !self.version().is_empty()
    }

    pub fn version(&self) -> &str {
        self.0.resource_version().unwrap_or_default()
    }

    /// This content, to replace the stored Secret of that version.
    pub fn at_version(mut self, version: &str) -> Self {
        self.0.json["metadata"]["resourceVersion"] = json!(version);
        self
    }

    fn data(&self) -> &Value {
        &self.0.json["data"]
    }

    /// Who else writes this Secret, if anyone does.
    pub fn manager(&self) -> Option<&str> {
        let flux = self.0.label("kustomize.toolkit.fluxcd.io/name").map(|_| "a Flux Kustomization");
        let external = self.0.annotation("reconcile.external-secrets.io/data-hash").map(|_| "External Secrets");
        let label = self.0.label("app.kubernetes.io/managed-by").filter(|name| !matches!(*name, "flux" | "bowline"));
        self.0.owner_kind().or(flux).or(external).or(label)
    }

    pub fn is_immutable(&self) -> bool {
        self.0.at("/immutable") == true
    }

    pub fn entries(&self) -> BTreeSet<&str> {
        self.data().as_object().into_iter().flat_map(|data| data.keys().map(String::as_str)).collect()
    }

    pub fn has(&self, entry: &str) -> bool {
        self.data().get(entry).is_some()
    }

    pub fn has_same_entry(&self, other: &Self, entry: &str) -> bool {
        self.data().get(entry) == other.data().get(entry)
    }

    pub fn has_same_values(&self, other: &Self) -> bool {
        self.data() == other.data()
    }

    pub fn get(&self, entry: &str) -> Option<SecretString> {
        let bytes = BASE64_STANDARD.decode(self.data()[entry].as_str()?).ok()?;
        String::from_utf8(bytes).ok().map(SecretString::from)
    }

    /// An entry that is no secret in itself, such as `known_hosts`.
    pub fn get_public(&self, entry: &str) -> Option<String> {
        self.get(entry).map(|value| value.expose_secret().to_owned())
    }

    pub fn with_label(mut self, key: &str, value: &str) -> Self {
        self.0.json["metadata"]["labels"][key] = json!(value);
        self
    }

    pub fn with_type(mut self, name: &str) -> Self {
        self.0.json["type"] = json!(name);
        self
    }

    pub fn set(&mut self, entry: &str, value: &str) {
        self.set_bytes(entry, value.as_bytes());
    }

    pub fn set_bytes(&mut self, entry: &str, value: &[u8]) {
        self.0.json["data"][entry] = json!(BASE64_STANDARD.encode(value));
        self.forget_last_applied();
    }

    pub fn remove(&mut self, entry: &str) {
        if remove_field(&mut self.0.json["data"], entry) {
            self.forget_last_applied();
        }
    }

    /// kubectl's annotation would keep the old values readable.
    fn forget_last_applied(&mut self) {
        remove_field(&mut self.0.json["metadata"]["annotations"], "kubectl.kubernetes.io/last-applied-configuration");
    }

    pub fn annotation(&self, annotation: Annotation) -> Option<&str> {
        self.0.annotation(annotation.key())
    }

    pub fn set_annotation(&mut self, annotation: Annotation, value: Option<impl ToString>) {
        let annotations = &mut self.0.json["metadata"]["annotations"];
        match value {
            Some(value) => annotations[annotation.key()] = json!(value.to_string()),
            None => drop(remove_field(annotations, annotation.key())),
        }
    }

    /// The private key, if there is one that can be read. Flux keeps its passphrase as `password`.
    pub fn key(&self) -> Option<KeyPair> {
        let identity = self.get("identity")?;
        let passphrase = self.get("password").filter(|_| KeyPair::is_encrypted(identity.expose_secret()));
        KeyPair::parse(identity.expose_secret(), passphrase.as_ref()).ok()
    }

    pub fn set_key(&mut self, key: &KeyPair) {
        self.set("identity", key.to_pem().expose_secret());
        self.set("identity.pub", &format!("{}\n", key.public()));
    }

    /// Makes this an image pull Secret for one registry, in the form that flux writes.
    pub fn set_registry_login(&mut self, registry: &str, username: &str, password: &SecretString) {
        const ENTRY: &str = ".dockerconfigjson";
        let stored = self.get(ENTRY).and_then(|text| serde_json::from_str::<Value>(text.expose_secret()).ok());
        let mut config = stored.clone().filter(|config| config["auths"].is_object()).unwrap_or_default();
        let password = password.expose_secret();
        let auth = BASE64_STANDARD.encode(format!("{username}:{password}"));
        config["auths"][registry] = json!({"username": username, "password": password, "auth": auth});
        if stored.as_ref() != Some(&config) {
            self.0.json["type"] = json!("kubernetes.io/dockerconfigjson");
            self.set(ENTRY, &config.to_string());
        }
    }
}

fn remove_field(map: &mut Value, key: &str) -> bool {
    map.as_object_mut().and_then(|map| map.remove(key)).is_some()
}
