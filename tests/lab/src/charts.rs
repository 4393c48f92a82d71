//! A Helm chart repository: an index, and the charts that it lists.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::process::locked;
use crate::{Reply, Server};

#[derive(Default)]
struct Shelf {
    /// The archive of each name and version.
    archives: BTreeMap<(String, String), Vec<u8>>,
    authorization: Option<String>,
}

/// A chart repository that speaks plain HTTP.
pub struct Charts {
    /// The server, with its log of requests.
    pub server: Server,
    shelf: Arc<Mutex<Shelf>>,
}

impl Charts {
    pub(crate) fn start() -> Self {
        let shelf = Arc::<Mutex<Shelf>>::default();
        let served = Arc::clone(&shelf);
        let server = Server::start(None, move |request| {
            let shelf = locked(&served);
            let archive =
                shelf.archives.iter().find(|(chart, _)| request.call.path() == format!("/{}", file_of(chart)));
            match archive {
                _ if shelf.authorization.as_ref().is_some_and(|wanted| request.header("authorization") != wanted) => {
                    Reply::new(401, "")
                }
                Some((_, archive)) => Reply::new(200, archive.clone()),
                None if request.call.path() == "/index.yaml" => Reply::json(200, shelf.index()),
                None => Reply::new(404, ""),
            }
        });
        Self { server, shelf }
    }

    /// The address for a HelmRepository.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.server.port())
    }

    /// Refuses every request without this login.
    pub fn require_login(&self, user: &str, password: &str) {
        locked(&self.shelf).authorization =
            Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))));
    }

    /// Adds a chart with these files and a `Chart.yaml`.
    pub fn publish(&self, name: &str, version: &str, files: &[(&str, &str)]) {
        let about = json!({"apiVersion": "v2", "name": name, "version": version}).to_string();
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for (path, text) in [("Chart.yaml", &*about)].iter().chain(files) {
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            header.set_mode(0o644);
            archive.append_data(&mut header, format!("{name}/{path}"), text.as_bytes()).expect("memory takes it");
        }
        let archive = archive.into_inner().and_then(GzEncoder::finish).expect("memory takes it");
        locked(&self.shelf).archives.insert((name.to_owned(), version.to_owned()), archive);
    }
}

impl Shelf {
    fn index(&self) -> Value {
        let mut entries = BTreeMap::<&str, Vec<Value>>::new();
        for (chart @ (name, version), archive) in &self.archives {
            let digest = hex::encode(Sha256::digest(archive));
            let entry = json!({"apiVersion": "v2", "name": name, "version": version, "digest": digest, "urls": [file_of(chart)]});
            entries.entry(name).or_default().push(entry);
        }
        json!({"apiVersion": "v1", "entries": entries})
    }
}

fn file_of((name, version): &(String, String)) -> String {
    format!("{name}-{version}.tgz")
}
