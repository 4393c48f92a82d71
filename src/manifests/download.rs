//! Fetches Flux's releases, checks them, and keeps them in the user's cache.

use std::io::Write;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::release::Release;
use crate::error::{Context, Error, Result};
use crate::net::Http;
use crate::settings::read_file;
use crate::values::FluxVersion;
use crate::yaml::MAX_MANIFEST_BYTES;

pub const DEFAULT_RELEASES_URL: &str = "https://github.com/fluxcd/flux2/releases";
const ARCHIVE: &str = "manifests.tar.gz";
const OFFLINE_HINT: &str =
    "without internet access, pass `--releases-url` with a mirror or `--manifests` with the archive";

/// Flux's release page, or a mirror of it.
pub struct ReleasePage<'a> {
    pub http: &'a Http,
    pub url: &'a str,
    pub cache: Option<&'a Path>,
}

impl ReleasePage<'_> {
    pub async fn latest(&self) -> Result<FluxVersion> {
        let page = self.http.download(&self.link("latest"), MAX_MANIFEST_BYTES).await;
        let page = page.context("cannot find the latest Flux release").hint(OFFLINE_HINT)?;
        page.and_then(|page| page.final_url.rsplit('/').next()?.parse().ok()).ok_or_else(|| {
            Error::new("the release page does not say which Flux release is the latest").hint("pass `--version=vX.Y.Z`")
        })
    }

    pub async fn release(&self, version: &FluxVersion) -> Result<Release> {
        let entry = self.cache_entry(version);
        if let Some(archive) = entry.as_deref().and_then(read_cached) {
            return Release::from_archive(&archive);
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
                .hint("try again; if it persists, do not trust this `--releases-url` or proxy"));
        }
        let release = Release::from_archive(&archive)?;
        if let Some(entry) = entry {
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
        let found = found.context(format_args!("cannot download Flux {version}")).hint(OFFLINE_HINT)?;
        found.map(|download| download.body).ok_or_else(|| {
            Error::new(format!("the release page has no `{name}` for Flux {version}"))
                .hint("check `--version` and `--releases-url`")
        })
    }

    /// Keyed by the page too, so that one mirror cannot answer for another.
    fn cache_entry(&self, version: &FluxVersion) -> Option<PathBuf> {
        Some(self.cache?.join(format!("flux-{version}-{}", &digest(self.url.as_bytes())[..12])))
    }
}

/// Reads what `--manifests` names.
pub fn local_release(path: &Path) -> Result<Release> {
    if path.is_dir() {
        return Release::from_folder(path);
    }
    Release::from_archive(&read_file(path, "--manifests", MAX_MANIFEST_BYTES)?)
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
