//! A stand-in for Flux's release page, serving the manifests that the real `flux` binary carries.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};

use crate::process::{Daemon, locked};
use crate::workspace::Workspace;
use crate::{Cluster, Reply, Request, Server, Silence, tools};

/// The version of the lab's `flux`, and of the manifests captured from it.
pub const FLUX_VERSION: &str = "v2.8.8";

static MANIFESTS: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| read_folder(&cached_manifests()));

#[derive(Default)]
struct Catalogue {
    archives: BTreeMap<String, Vec<u8>>,
    latest: String,
}

/// Serves releases under `--releases-url`.
pub struct Releases {
    /// The HTTP server, for its log and its hook.
    pub server: Server,
    catalogue: Arc<Mutex<Catalogue>>,
    scheme: &'static str,
}

impl Releases {
    pub(crate) fn start(tls: Option<tokio_rustls::TlsAcceptor>) -> Self {
        let catalogue = Arc::<Mutex<Catalogue>>::default();
        let (served, scheme) = (Arc::clone(&catalogue), if tls.is_some() { "https" } else { "http" });
        let server = Server::start(tls, move |request| answer(&locked(&served), scheme, request));
        let releases = Self { server, catalogue, scheme };
        releases.publish(FLUX_VERSION, str::to_owned);
        releases
    }

    /// The value for `--releases-url`.
    pub fn url(&self) -> String {
        format!("{}://{}/releases", self.scheme, self.address())
    }

    /// `127.0.0.1:PORT`.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.server.port())
    }

    /// Serves Flux's files, each passed through `edit`, as `version`, which becomes the latest release.
    pub fn publish(&self, version: &str, edit: impl Fn(&str) -> String) {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for (name, text) in MANIFESTS.iter() {
            let text = edit(text);
            let mut header = tar::Header::new_ustar();
            header.set_size(text.len() as u64);
            header.set_mode(0o644);
            archive.append_data(&mut header, name, text.as_bytes()).expect("writing to memory succeeds");
        }
        let archive = archive.into_inner().and_then(GzEncoder::finish).expect("writing to memory succeeds");
        let mut catalogue = locked(&self.catalogue);
        catalogue.archives.insert(version.to_owned(), archive);
        catalogue.latest = version.to_owned();
    }

    /// The `manifests.tar.gz` of a published version.
    pub fn archive(&self, version: &str) -> Vec<u8> {
        locked(&self.catalogue).archives[version].clone()
    }

    /// Flux's own files, by name.
    pub fn files(&self) -> &'static BTreeMap<String, String> {
        &MANIFESTS
    }
}

/// An edit for [`Releases::publish`] that lets every CRD accept any fields.
///
/// Compiling the schemas is most of what an installation costs the API server, so tests that install many times use it.
/// Real controllers rely on the defaults in the schemas of the kinds that they reconcile, so those stay for them.
pub fn without_schemas(text: &str) -> String {
    let mut kept = String::new();
    let (mut is_in_schema, mut keeps_schema) = (false, false);
    let has_real_controllers = crate::real_controllers().is_some();
    for line in text.lines() {
        if let Some(plural) = line.strip_prefix("    plural: ") {
            keeps_schema = has_real_controllers
                && ["gitrepositories", "ocirepositories", "kustomizations", "receivers"].contains(&plural);
        }
        is_in_schema &= line.is_empty() || line.starts_with("      ");
        if !is_in_schema {
            kept.extend([line, "\n"]);
        }
        if line == "    schema:" && !keeps_schema {
            kept +=
                "      openAPIV3Schema:\n        type: object\n        x-kubernetes-preserve-unknown-fields: true\n";
            is_in_schema = true;
        }
    }
    kept
}

fn answer(catalogue: &Catalogue, scheme: &str, request: &Request) -> Reply {
    let redirect = |path: String| {
        Reply::new(302, "").header("location", format!("{scheme}://{}/releases/{path}", request.header("host")))
    };
    match request.call.path().split('/').collect::<Vec<_>>()[..] {
        ["", "releases", "latest"] => redirect(format!("tag/{}", catalogue.latest)),
        ["", "releases", "latest", "download", name] => redirect(format!("download/{}/{name}", catalogue.latest)),
        ["", "releases", "tag", version] if catalogue.archives.contains_key(version) => Reply::new(200, ""),
        ["", "releases", "download", version, name] => match catalogue.archives.get(version) {
            Some(archive) if name == "manifests.tar.gz" => Reply::new(200, archive.clone()),
            Some(archive) if name == format!("flux_{}_checksums.txt", &version[1..]) => {
                let digest = |bytes: &[u8]| hex::encode(Sha256::digest(bytes));
                Reply::new(200, format!("{}  install.yaml\n{}  manifests.tar.gz\n", digest(b""), digest(archive)))
            }
            _ => Reply::new(404, "Not Found"),
        },
        _ => Reply::new(404, "Not Found"),
    }
}

fn cached_manifests() -> PathBuf {
    let _lock = tools::lock("manifests");
    let folder = tools::cache_folder().join(format!("manifests-{FLUX_VERSION}"));
    if !folder.exists() {
        let partial = tempfile::tempdir_in(tools::cache_folder()).expect("the cache folder is writable");
        for (name, text) in capture() {
            fs::write(partial.path().join(name), text).expect("the cache folder is writable");
        }
        fs::rename(partial.keep(), &folder).expect("the cache folder is writable");
    }
    folder
}

/// `flux bootstrap` unpacks its release into `TMPDIR` before it clones, so a silent Git server holds it there.
fn capture() -> BTreeMap<String, String> {
    let workspace = Workspace::create(Duration::ZERO);
    let (cluster, git) = (Cluster::start(&workspace, "capture"), Silence::start());
    let folder = workspace.server_folder("flux");
    let arguments = [
        "bootstrap".to_owned(),
        "git".to_owned(),
        "--token-auth".to_owned(),
        "--password=unused".to_owned(),
        format!("--url=https://{}/none.git", git.address()),
        format!("--kubeconfig={}", cluster.kubeconfig().display()),
    ];
    let mut flux = Daemon::start("flux", &folder, &arguments);
    flux.wait_until_ready(|| git.was_called());
    let unpacked = entries(&folder).find(|entry| entry.join("rbac.yaml").exists());
    read_folder(&unpacked.expect("flux has unpacked its manifests"))
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).expect("the lab's folder is readable").flatten().map(|entry| entry.path())
}

fn read_folder(folder: &Path) -> BTreeMap<String, String> {
    let read = |path: PathBuf| Some((path.file_name()?.to_str()?.to_owned(), fs::read_to_string(&path).ok()?));
    entries(folder).filter_map(read).collect()
}
