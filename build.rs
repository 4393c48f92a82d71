//! Puts Flux's manifests into the program if `BOWLINE_EMBED_MANIFESTS` names a known release's `manifests.tar.gz`.

use std::collections::BTreeMap;
use std::error::Error;
use std::io::Read;
use std::path::PathBuf;
use std::{env, fs};

use sha2::{Digest, Sha256};

const VARIABLE: &str = "BOWLINE_EMBED_MANIFESTS";
/// The digest of each release's files. It does not depend on how they were packed, so a mirror's copy passes too.
pub const RELEASES: [(&str, &str); 2] = [
    ("v2.8.8", "e5eb3e74fe248ac59de2757a98b53e085c9fc79338325de4dc2c34dc9e01db67"),
    ("v2.9.4", "38b6b75f0f68f0eb216d6efa28a659341cdf856da3c2201738c4c91e89a8744e"),
];

fn main() {
    if let Err(error) = embed() {
        println!("cargo::error=cannot embed the file that {VARIABLE} names: {error}");
    }
}

fn embed() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed={VARIABLE}");

    let (mut archive, mut version) = (Vec::new(), "");
    if let Some(path) = env::var_os(VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from) {
        println!("cargo::rerun-if-changed={}", path.display());
        archive = fs::read(path)?;
        version = version_of(&archive)?;
    }
    let output = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(output.join("version"), version)?;
    Ok(fs::write(output.join("manifests.tar.gz"), archive)?)
}

/// Hashes the list that `sha256sum *.yaml` prints for the unpacked files.
pub fn version_of(archive: &[u8]) -> Result<&'static str, Box<dyn Error>> {
    let hex = |bytes: &[u8]| Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let mut lines = BTreeMap::<String, String>::new();
    for entry in tar::Archive::new(flate2::read::MultiGzDecoder::new(archive)).entries()? {
        let (mut entry, mut content) = (entry?, Vec::new());
        let name = entry.path()?.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if name.ends_with(".yaml") && !name.starts_with('.') {
            entry.read_to_end(&mut content)?;
            *lines.entry(name.clone()).or_default() += &format!("{}  {name}\n", hex(&content));
        }
    }
    let found = hex(lines.into_values().collect::<String>().as_bytes());
    let known = RELEASES.iter().find(|(_, digest)| *digest == found).map(|(version, _)| *version);
    known.ok_or_else(|| format!("its files have the digest {found}, which is not that of a release in build.rs").into())
}
