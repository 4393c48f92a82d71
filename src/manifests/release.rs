//! The manifests of one Flux release, held in memory.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;

use super::components::ComponentOptions;
use crate::error::{Context, Error, Result};
use crate::files::plain_text;
use crate::memo::Memo;
use crate::text::text;
use crate::values::FluxVersion;
use crate::yaml::MAX_MANIFEST_BYTES;

/// The file with the roles and the quota, named without `.yaml`.
pub const RBAC: &str = "rbac";
/// The file with the network policies.
pub const POLICIES: &str = "policies";

/// The newest release that is known to share its minor version with source-controller.
const LAST_MATCHING_MINOR: u64 = 9;
const LIMIT: u64 = MAX_MANIFEST_BYTES as u64;
const WHAT_TO_USE: &str = "use the `manifests.tar.gz` of a Flux release, or the folder that it unpacks to";

/// One YAML file per controller, beside [`RBAC`] and [`POLICIES`].
#[derive(Debug, Default)]
pub struct Release {
    files: BTreeMap<String, String>,
    /// The components for the options that were last asked for.
    pub(super) rendered: Memo<ComponentOptions, String, 32>,
}

impl Release {
    /// Reads a `manifests.tar.gz` of at most 64 MiB unpacked.
    pub fn from_archive(gzipped_tar: &[u8]) -> Result<Self> {
        let unreadable = |_: io::Error| {
            // The library's message may hold raw bytes of the file.
            Error::new("Flux's manifests are not a complete `.tar.gz` archive").hint(WHAT_TO_USE)
        };
        let mut unpacked = MultiGzDecoder::new(gzipped_tar).take(LIMIT + 1);
        let mut release = Self::default();
        let outcome = tar::Archive::new(&mut unpacked).entries().map_err(unreadable)?.try_for_each(|entry| {
            let mut entry = entry.map_err(unreadable)?;
            check_size(entry.raw_file_position().saturating_add(entry.size()))?;
            let name = manifest_name(&entry.path().map_err(unreadable)?);
            let Some(name) = name.filter(|_| entry.header().entry_type().is_file()) else { return Ok(()) };
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes).map_err(unreadable)?;
            release.add(name, bytes)
        });
        // Gzip checks its checksum only at the very end.
        let outcome = outcome.and_then(|()| io::copy(&mut unpacked, &mut io::sink()).map_err(unreadable));
        check_size(LIMIT + 1 - unpacked.limit())?;
        outcome.and_then(|_| release.complete())
    }

    /// Reads the folder that such an archive unpacks to.
    pub fn from_folder(folder: &Path) -> Result<Self> {
        let attempt = "cannot read Flux's manifests";
        let mut release = Self::default();
        let mut total = 0;
        for entry in fs_err::read_dir(folder).context(attempt).hint(WHAT_TO_USE)? {
            let path = entry.context(attempt)?.path();
            let Some(name) = manifest_name(&path).filter(|_| path.is_file()) else { continue };
            total = fs_err::metadata(&path).context(attempt)?.len().saturating_add(total);
            check_size(total)?;
            release.add(name, fs_err::read(&path).context(attempt)?)?;
        }
        release.complete()
    }

    /// Fails if the manifests are plainly those of another release. An archive does not name its version, but
    /// source-controller 1.N ships with Flux 2.N.
    pub fn check_is(&self, version: &FluxVersion) -> Result<()> {
        let tag = self.file("source-controller").split_once("/source-controller:v1.");
        let minor = tag.and_then(|(_, rest)| rest.split('.').next()?.parse::<u64>().ok());
        match minor.filter(|minor| {
            version.0.major == 2 && *minor != version.0.minor && *minor.min(&version.0.minor) <= LAST_MATCHING_MINOR
        }) {
            Some(minor) => Err(Error::usage(text!("{Manifests} holds the controllers of Flux 2.{minor}, but {Version} is {version}"; Manifests, Version))
            .hint("pass the version that the manifests are from, or the manifests of that version")),
            None => Ok(()),
        }
    }

    /// The names of its controllers, sorted.
    pub fn controllers(&self) -> Vec<&str> {
        self.files.keys().map(String::as_str).filter(|name| ![RBAC, POLICIES].contains(name)).collect()
    }

    /// The text of a file, with plain line endings; empty if there is none.
    pub(super) fn file(&self, name: &str) -> &str {
        self.files.get(name).map_or("", String::as_str)
    }

    fn add(&mut self, name: String, bytes: Vec<u8>) -> Result<()> {
        let text =
            String::from_utf8(bytes).context(format_args!("cannot read Flux's `{name}.yaml`")).hint(WHAT_TO_USE)?;
        match self.files.insert(name.clone(), plain_text(&text)) {
            None => Ok(()),
            Some(_) => Err(Error::new(format!("Flux's manifests hold `{name}.yaml` twice")).hint(WHAT_TO_USE)),
        }
    }

    fn complete(self) -> Result<Self> {
        match [RBAC, POLICIES].into_iter().find(|name| !self.files.contains_key(*name)) {
            Some(name) => Err(Error::new(format!("Flux's manifests lack `{name}.yaml`")).hint(WHAT_TO_USE)),
            None => Ok(self),
        }
    }
}

/// Hidden files are left out: tar on macOS adds a `._NAME` for each file.
fn manifest_name(path: &Path) -> Option<String> {
    path.file_name()?.to_str()?.strip_suffix(".yaml").filter(|name| !name.starts_with('.')).map(str::to_owned)
}

fn check_size(bytes: u64) -> Result<()> {
    if bytes > LIMIT {
        let message = format!("Flux's manifests are larger than the limit of {} MiB, unpacked", LIMIT >> 20);
        return Err(Error::new(message).hint(WHAT_TO_USE));
    }
    Ok(())
}

#[cfg(test)]
pub(super) mod tests {
    use std::io::Write;

    use flate2::Compression;
    use flate2::write::GzEncoder;

    use super::*;

    const FILES: [(&str, &str); 5] = [
        ("./rbac.yaml", "a: 1\n"),
        ("./policies.yaml", "b: 1\n"),
        ("./some-controller.yaml", "\u{feff}c: 1\r\n"),
        ("./._some-controller.yaml", "\0"),
        ("./README.md", ""),
    ];

    /// Packs files as a release is packed.
    pub fn archive(files: &[(&str, &str)]) -> Vec<u8> {
        let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for (name, text) in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            builder.append_data(&mut header, name, text.as_bytes()).unwrap();
        }
        builder.into_inner().unwrap().finish().unwrap()
    }

    #[test]
    fn an_archive_and_its_folder_read_the_same() {
        let folder = tempfile::tempdir().unwrap();
        FILES.iter().for_each(|(name, text)| fs_err::write(folder.path().join(name), text).unwrap());
        for release in [Release::from_archive(&archive(&FILES)).unwrap(), Release::from_folder(folder.path()).unwrap()]
        {
            assert_eq!(release.controllers(), ["some-controller"]);
            assert_eq!(release.file("some-controller"), "c: 1\n");
        }
    }

    #[test]
    fn a_damaged_or_foreign_archive_is_refused() {
        let whole = archive(&FILES);
        for length in 0..whole.len() {
            assert!(Release::from_archive(&whole[..length]).is_err(), "{length}");
        }
        assert!(Release::from_archive(&archive(&FILES[1..])).unwrap_err().message.contains("`rbac.yaml`"));
    }

    #[test]
    fn size_is_refused_before_the_bytes_are_read() {
        let mut header = tar::Header::new_gnu();
        header.set_path("big.yaml").unwrap();
        header.set_size(1 << 40);
        header.set_cksum();
        let mut gzipped = GzEncoder::new(Vec::new(), Compression::fast());
        gzipped.write_all(header.as_bytes()).unwrap();
        assert!(Release::from_archive(&gzipped.finish().unwrap()).unwrap_err().message.contains("64 MiB"));

        let folder = tempfile::tempdir().unwrap();
        fs_err::File::create(folder.path().join("big.yaml")).unwrap().set_len(LIMIT + 1).unwrap();
        assert!(Release::from_folder(folder.path()).unwrap_err().message.contains("64 MiB"));
    }
}
