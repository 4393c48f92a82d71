//! The lab's own client for the API server, whose requests stay out of the audit log.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use crate::net;
use crate::process::locked;

pub const TOKEN: &str = "token-of-the-lab";

/// The API server's message, or why it could not be reached.
pub type Answer<T = Value> = Result<T, String>;

/// What identifies an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl Reference {
    pub fn of(object: &Value) -> Self {
        Self {
            api_version: text(&object["apiVersion"]).to_owned(),
            kind: text(&object["kind"]).to_owned(),
            namespace: text(&object["metadata"]["namespace"]).to_owned(),
            name: text(&object["metadata"]["name"]).to_owned(),
        }
    }
}

/// A JSON string, or the empty string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The elements of a JSON array, or none.
pub fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub struct Api {
    pub client: reqwest::Client,
    pub url: String,
    /// Discovery's entry for each API version and kind.
    resources: Mutex<HashMap<(String, String), Value>>,
}

impl Api {
    pub fn new(ca_pem: &str, port: u16) -> Self {
        let client = net::client(ca_pem).expect("the lab's CA is valid");
        Self { client, url: format!("https://127.0.0.1:{port}"), resources: Mutex::default() }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url)).bearer_auth(TOKEN)
    }

    pub fn get(&self, path: &str) -> Answer {
        send(self.request(Method::GET, path))
    }

    /// The object with only its metadata, which spares sending a CRD's schema.
    pub fn metadata(&self, path: &str) -> Answer {
        send(self.request(Method::GET, path).header("accept", ONLY_METADATA))
    }

    pub fn delete(&self, path: &str) -> Answer {
        send(self.request(Method::DELETE, path))
    }

    pub fn send(&self, method: Method, path: &str, object: &Value) -> Answer {
        send(self.request(method, path).json(object))
    }

    pub fn merge(&self, path: &str, patch: &Value) -> Answer {
        let request = self.request(Method::PATCH, &format!("{path}?fieldManager=lab"));
        send(request.header("content-type", "application/merge-patch+json").body(patch.to_string()))
    }

    /// Applies a YAML or JSON document server-side, and returns the object's metadata.
    pub fn apply(&self, path: &str, manager: &str, document: String) -> Answer {
        let request = self.request(Method::PATCH, &format!("{path}?fieldManager={manager}&force=true"));
        send(
            request
                .header("content-type", "application/apply-patch+yaml")
                .header("accept", ONLY_METADATA)
                .body(document),
        )
    }

    pub fn path(&self, reference: &Reference) -> Answer<String> {
        let Reference { api_version, kind, namespace, name } = reference;
        let root = format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" });
        let key = (api_version.clone(), kind.clone());
        if !locked(&self.resources).contains_key(&key) {
            let listed = self.get(&root).unwrap_or_default();
            let whole = elements(&listed["resources"]).iter().filter(|entry| !text(&entry["name"]).contains('/'));
            let keyed = whole.map(|entry| ((api_version.clone(), text(&entry["kind"]).to_owned()), entry.clone()));
            locked(&self.resources).extend(keyed);
        }
        let resources = locked(&self.resources);
        let resource =
            resources.get(&key).ok_or(format!(r#"no matches for kind "{kind}" in version "{api_version}""#))?;
        let plural = text(&resource["name"]);
        match (resource["namespaced"] == true, namespace.as_str()) {
            (false, _) => Ok(format!("{root}/{plural}/{name}")),
            (true, "") => Err(format!("{kind}/{name} namespace not specified")),
            (true, _) => Ok(format!("{root}/namespaces/{namespace}/{plural}/{name}")),
        }
    }

    /// A Secret's values as text.
    pub fn secret(&self, namespace: &str, name: &str) -> Answer<BTreeMap<String, String>> {
        let secret = self.get(&format!("/api/v1/namespaces/{namespace}/secrets/{name}"))?;
        let decode = |(key, value): (&String, &Value)| {
            let bytes = BASE64_STANDARD.decode(text(value)).expect("the API server checks the encoding");
            (key.clone(), String::from_utf8_lossy(&bytes).into_owned())
        };
        Ok(secret["data"].as_object().into_iter().flatten().map(decode).collect())
    }
}

const ONLY_METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

fn send(request: RequestBuilder) -> Answer {
    match net::exchange(request).map_err(|error| error.to_string())? {
        (..300, body) => Ok(body),
        (status, body) => Err(body["message"].as_str().map_or(format!("status {status}"), str::to_owned)),
    }
}
