//! Puts Flux's manifests into the program if `BOWLINE_EMBED_MANIFESTS` names the default release's `manifests.tar.gz`.

use std::collections::BTreeMap;
use std::error::Error;
use std::io::Read;
use std::path::PathBuf;
use std::{env, fs};

use sha2::{Digest, Sha256};

const VARIABLE: &str = "BOWLINE_EMBED_MANIFESTS";
pub const VERSION: &str = "v2.8.8";
/// The digest of that release's files. It does not depend on how they were packed, so a mirror's copy passes too.
const DIGEST: &str = "e5eb3e74fe248ac59de2757a98b53e085c9fc79338325de4dc2c34dc9e01db67";

fn main() {
    if let Err(error) = embed() {
        println!("cargo::error=cannot embed the file that {VARIABLE} names: {error}");
    }
}

fn embed() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed={VARIABLE}");

    let mut archive = Vec::new();
    if let Some(path) = env::var_os(VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from) {
        println!("cargo::rerun-if-changed={}", path.display());
        archive = fs::read(path)?;
        check(&archive)?;
    }
    let output = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(output.join("version"), VERSION)?;
    Ok(fs::write(output.join("manifests.tar.gz"), archive)?)
}

/// Hashes the list that `sha256sum *.yaml` prints for the unpacked files.
pub fn check(archive: &[u8]) -> Result<(), Box<dyn Error>> {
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
    match hex(lines.into_values().collect::<String>().as_bytes()) {
        found if found == DIGEST => Ok(()),
        found => Err(format!("its files have the digest {found}, and those of Flux {VERSION} have {DIGEST}").into()),
    }
}
