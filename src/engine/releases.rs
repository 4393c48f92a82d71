//! Fetches Flux's releases, checks them, and keeps them in the user's cache.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

use super::session::{Session, locked};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::files::read_file;
use crate::manifests::release::Release;
use crate::net::Http;
use crate::settings::OptionId;
use crate::settings::{InstallOptions, chosen};
use crate::text::{Text, text};
use crate::values::FluxVersion;
use crate::yaml::MAX_MANIFEST_BYTES;

const DEFAULT_RELEASES_URL: &str = "https://github.com/fluxcd/flux2/releases";
const ARCHIVE: &str = "manifests.tar.gz";
/// What `build.rs` has checked and put into the program. Both are empty unless the build was given manifests.
const EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/manifests.tar.gz"));
const EMBEDDED_VERSION: &str = include_str!(concat!(env!("OUT_DIR"), "/version"));

fn offline_hint() -> Text {
    text!("without internet access, pass {ReleasesUrl} with a mirror or {Manifests} with the archive"; ReleasesUrl, Manifests)
}

/// The releases that a run has read, by where each came from.
#[derive(Default)]
pub struct Releases {
    latest: OnceCell<FluxVersion>,
    by_origin: Mutex<BTreeMap<(String, FluxVersion), ReleaseCell>>,
}

type ReleaseCell = Arc<OnceCell<Result<Arc<Release>>>>;

impl Releases {
    fn cell(&self, origin: String, version: &FluxVersion) -> ReleaseCell {
        locked(&self.by_origin).entry((origin, version.clone())).or_default().clone()
    }
}

impl Session {
    fn release_page<'a>(&'a self, http: &'a Http, options: &'a InstallOptions) -> ReleasePage<'a> {
        let named =
            options.releases_url.as_ref().map(url::Url::as_str).or(self.environment.get("BOWLINE_RELEASES_URL"));
        ReleasePage {
            http,
            url: named.unwrap_or(DEFAULT_RELEASES_URL),
            cache: self.environment.cache_folder.as_deref(),
        }
    }

    /// What a new cluster gets. A site whose mirror has another release names it once, and upgrades no cluster by that.
    pub fn default_version(&self) -> Result<FluxVersion> {
        let named = self.environment.get("BOWLINE_DEFAULT_VERSION").map(str::parse).transpose();
        Ok(named.context("invalid value for `BOWLINE_DEFAULT_VERSION`")?.unwrap_or(FluxVersion::DEFAULT))
    }

    pub async fn latest_version(&self, http: &Http, options: &InstallOptions) -> Result<FluxVersion> {
        self.releases.latest.get_or_try_init(async || self.release_page(http, options).latest().await).await.cloned()
    }

    /// The release, if the program carries it or an earlier run has left it in the cache.
    pub fn cached_release(&self, http: &Http, options: &InstallOptions, version: &FluxVersion) -> Option<Arc<Release>> {
        let page = chosen(&options.manifests).is_none().then(|| self.release_page(http, options))?;
        let cell = self.releases.cell(page.url.to_owned(), version);
        if !cell.initialized() {
            // If the run has read it meanwhile, that copy serves as well.
            let _ = cell.set(Ok(Arc::new(page.cached(version)?.ok()?)));
        }
        cell.get()?.clone().ok()
    }

    pub async fn release(&self, http: &Http, options: &InstallOptions, version: &FluxVersion) -> Result<Arc<Release>> {
        if *version < FluxVersion::OLDEST {
            return Err(Error::refused(format!("Bowline renders Flux from {} on, not {version}", FluxVersion::OLDEST))
                .hint(text!("pass {Version} or a later one"; Version = FluxVersion::OLDEST)));
        }
        let (page, local) = (self.release_page(http, options), chosen(&options.manifests));
        let origin = local.map_or(page.url.to_owned(), |path| path.display().to_string());
        let cell = self.releases.cell(origin, version);
        let read = async || {
            let Some(path) = local else { return page.release(version).await.map(Arc::new) };
            let release = local_release(path)?;
            release.check_is(version).map(|()| Arc::new(release))
        };
        cell.get_or_init(read).await.clone()
    }
}

/// Flux's release page, or a mirror of it.
struct ReleasePage<'a> {
    http: &'a Http,
    url: &'a str,
    cache: Option<&'a Path>,
}

impl ReleasePage<'_> {
    async fn latest(&self) -> Result<FluxVersion> {
        let page = self.http.download(&self.link("latest"), MAX_MANIFEST_BYTES).await;
        let page = page.context("cannot find the latest Flux release").hint(offline_hint())?;
        page.and_then(|page| page.final_url.rsplit('/').next()?.parse().ok()).ok_or_else(|| {
            Error::new("the release page does not say which Flux release is the latest")
                .hint(text!("pass {Version}"; Version = "vX.Y.Z"))
        })
    }

    /// The release without a download. A mirror that the user named is never passed over for the program's own copy.
    fn cached(&self, version: &FluxVersion) -> Option<Result<Release>> {
        if self.url == DEFAULT_RELEASES_URL && version.to_string() == EMBEDDED_VERSION {
            return Some(Release::from_archive(EMBEDDED));
        }
        Some(Release::from_archive(&read_cached(&self.cache_entry(version)?)?))
    }

    async fn release(&self, version: &FluxVersion) -> Result<Release> {
        if let Some(release) = self.cached(version) {
            return release;
        }
        let checksum_file = format!("flux_{}_checksums.txt", version.0);
        let (archive, checksums) = tokio::try_join!(self.asset(version, ARCHIVE), self.asset(version, &checksum_file))?;
        let actual = digest(&archive);
        let checksums = String::from_utf8_lossy(&checksums);
        let mut lines = checksums.lines().filter_map(|line| line.split_once(' '));
        let published = lines.find(|(_, name)| name.trim().trim_start_matches('*') == ARCHIVE).map(|(sum, _)| sum);
        if !published.is_some_and(|published| published.eq_ignore_ascii_case(&actual)) {
            return Err(Error::new(format!("the download of Flux {version} does not match its checksum"))
                .details([format!("published: {}", published.unwrap_or("none")), format!("received:  {actual}")])
                .hint(text!("try again; if it persists, do not trust this {ReleasesUrl} or proxy"; ReleasesUrl)));
        }
        let release = Release::from_archive(&archive)?;
        if let Some(entry) = self.cache_entry(version) {
            // A cache that cannot be written only costs the next run a download.
            let _ = write_cached(&entry, &actual, &archive);
        }
        Ok(release)
    }

    fn link(&self, path: &str) -> String {
        format!("{}/{path}", self.url.trim_end_matches('/'))
    }

    async fn asset(&self, version: &FluxVersion, name: &str) -> Result<Vec<u8>> {
        let found = self.http.download(&self.link(&format!("download/{version}/{name}")), MAX_MANIFEST_BYTES).await;
        let found = found.context(format_args!("cannot download Flux {version}")).hint(offline_hint())?;
        found.map(|download| download.body).ok_or_else(|| {
            Error::new(format!("the release page has no `{name}` for Flux {version}"))
                .with_kind(ErrorKind::NotFound)
                .hint(text!("check {Version} and {ReleasesUrl}"; Version, ReleasesUrl))
        })
    }

    /// Keyed by the page too, so that one mirror cannot answer for another.
    fn cache_entry(&self, version: &FluxVersion) -> Option<PathBuf> {
        Some(self.cache?.join(format!("flux-{version}-{}", &digest(self.url.as_bytes())[..12])))
    }
}

/// Reads what `--manifests` names.
fn local_release(path: &Path) -> Result<Release> {
    if path.is_dir() {
        return Release::from_folder(path);
    }
    Release::from_archive(&read_file(path, OptionId::Manifests, MAX_MANIFEST_BYTES)?)
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// An entry is the archive's checksum and then the archive; a damaged one reads as absent.
fn read_cached(entry: &Path) -> Option<Vec<u8>> {
    let bytes = fs_err::read(entry).ok()?;
    let (checksum, archive) = bytes.split_at_checked(64)?;
    (digest(archive).as_bytes() == checksum).then(|| archive.to_vec())
}

fn write_cached(entry: &Path, checksum: &str, archive: &[u8]) -> std::io::Result<()> {
    let folder = entry.parent().unwrap_or(entry);
    fs_err::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&[checksum.as_bytes(), archive].concat())?;
    file.persist(entry)?;
    Ok(())
}
