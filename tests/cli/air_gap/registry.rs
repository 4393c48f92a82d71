//! A registry in memory for the faults that a real one does not show on demand. It answers on a stand-in host's port.
//!
//! `publish::a_commit_is_published_once_and_flux_reads_it` runs the same steps on it and on Gitea's registry.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use lab::{Forge, Host, Lab, Reply, Request};
use serde_json::json;
use sha2::{Digest, Sha256};

/// Blobs and manifests by the path that reads them.
type Stored = Mutex<BTreeMap<String, Vec<u8>>>;

pub struct Registry<'a> {
    host: &'a Forge,
    stored: Arc<Stored>,
}

pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// Logs the lab's user in to a host's registry, as `docker login` does.
pub fn log_in(lab: &Lab, host: &str, password: &str) {
    let login = BASE64_STANDARD.encode(format!("pilot:{password}"));
    lab.write("docker/config.json", json!({"auths": {host: {"auth": login}}}).to_string());
}

impl<'a> Registry<'a> {
    /// A push needs the host's token, and so does a pull from a name that starts with `private`.
    pub fn on(host: &'a Forge) -> Self {
        let registry = Self { host, stored: Arc::default() };
        registry.intercept(|_, answer| Some(answer()));
        registry
    }

    /// As [`lab::Server::intercept`], for the registry's requests alone.
    pub fn intercept(&self, hook: impl Fn(&Request, &dyn Fn() -> Reply) -> Option<Reply> + Send + Sync + 'static) {
        let (stored, token) = (self.stored.clone(), self.host.token());
        self.host.server.intercept(move |request, as_host| {
            if request.call.path().starts_with("/v2/") {
                hook(request, &|| answer(&stored, &token, request))
            } else {
                Some(as_host())
            }
        });
    }

    /// The manifest under `NAME:TAG`.
    pub fn manifest(&self, tagged: &str) -> Option<Vec<u8>> {
        self.stored.lock().unwrap().get(&manifest_path(tagged)).cloned()
    }

    /// Stores an image's list of platforms under `NAME:TAG`, and returns its digest.
    pub fn put_image(&self, tagged: &str, mark: &str) -> String {
        let index =
            json!({"schemaVersion": 2, "manifests": [], "annotations": {"name": tagged, "mark": mark}}).to_string();
        self.stored.lock().unwrap().insert(manifest_path(tagged), index.clone().into());
        digest(index.as_bytes())
    }

    pub fn requests(&self) -> usize {
        self.host.server.calls().iter().filter(|call| call.path().starts_with("/v2/")).count()
    }
}

fn manifest_path(tagged: &str) -> String {
    format!("/v2/{}", tagged.replace(':', "/manifests/"))
}

pub fn refusal(status: u16, code: &str) -> Reply {
    Reply::json(status, json!({"errors": [{"code": code, "message": code.to_lowercase().replace('_', " ")}]}))
}

fn answer(stored: &Stored, token: &str, request: &Request) -> Reply {
    let (path, login, mut stored) = (request.call.path(), request.header("authorization"), stored.lock().unwrap());
    let challenge = format!(r#"Bearer realm="https://{}/v2/token",service="lab""#, request.header("host"));
    let denied = || refusal(401, "UNAUTHORIZED").header("www-authenticate", &challenge);
    match (request.call.method.as_str(), path) {
        (_, "/v2/token") if login.is_empty() => Reply::json(200, json!({"token": "reader"})),
        (_, "/v2/token") if login == format!("Basic {}", BASE64_STANDARD.encode(format!("pilot:{token}"))) => {
            Reply::json(200, json!({"token": "writer"}))
        }
        _ if !login.starts_with("Bearer ") => denied(),
        _ if path.starts_with("/v2/private") && login != "Bearer writer" => denied(),
        ("GET" | "HEAD", _) => match stored.get(path) {
            Some(bytes) => Reply::new(200, bytes.clone())
                .header("docker-content-digest", digest(bytes))
                .header("content-type", "application/vnd.oci.image.manifest.v1+json"),
            None => refusal(404, if path.contains("/blobs/") { "BLOB_UNKNOWN" } else { "MANIFEST_UNKNOWN" }),
        },
        _ if login != "Bearer writer" => denied(),
        ("POST", _) => Reply::new(202, "").header("location", format!("{path}session")),
        _ => {
            let digest = digest(&request.body);
            let by_digest = match path.strip_suffix("uploads/session") {
                Some(_) if !request.call.target.ends_with(&digest["sha256:".len()..]) => {
                    return refusal(400, "DIGEST_INVALID");
                }
                Some(blobs) => format!("{blobs}{digest}"),
                None => {
                    stored.insert(path.to_owned(), request.body.to_vec());
                    format!("{}/{digest}", path.rsplit_once('/').unwrap().0)
                }
            };
            stored.insert(by_digest.clone(), request.body.to_vec());
            Reply::new(201, "").header("location", by_digest)
        }
    }
}
