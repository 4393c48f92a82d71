//! `bowline terraform install`: copies this program to where Terraform and OpenTofu both look for local providers.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::io;
use std::path::{Path, PathBuf};

use bowline::{Error, Result};

const SOURCE: &str = "localhost/bowline/bowline";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Returns what to tell the user.
pub fn install() -> Result<String> {
    let plugins = if cfg!(windows) {
        std::env::var_os("APPDATA").map(|folder| PathBuf::from(folder).join("terraform.d"))
    } else {
        std::env::home_dir().map(|folder| folder.join(".terraform.d"))
    };
    let plugins = plugins.ok_or_else(|| Error::new("there is no home folder to install into").hint("set `HOME`"))?;
    let folder = plugins.join("plugins").join(SOURCE).join(VERSION).join(platform());
    copy_into(&folder).map_err(|cause| {
        Error::new(format!("cannot install the provider: {cause}")).hint("check that you may write there")
    })?;
    Ok(format!(
        "Installed the provider in {}\nUse it with `source = \"{SOURCE}\"`.\n\
         If a module has locked another build, delete this provider's entry in its `.terraform.lock.hcl` and run `init`.\n",
        folder.display()
    ))
}

/// The operating system and the processor, by Go's names.
fn platform() -> String {
    let processor = match ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    format!("{}_{processor}", if OS == "macos" { "darwin" } else { OS })
}

/// The copy takes its place in one step, since a running Terraform may be using the old one.
fn copy_into(folder: &Path) -> io::Result<()> {
    fs_err::create_dir_all(folder)?;
    let copy = tempfile::NamedTempFile::new_in(folder)?.into_temp_path();
    fs_err::copy(std::env::current_exe()?, &copy)?;
    Ok(copy.persist(folder.join(format!("terraform-provider-bowline_v{VERSION}{EXE_SUFFIX}")))?)
}
