//! Installs the real programs on first use.

use std::env;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::process::try_output;

const PACKAGES: &str = "kubernetes-server=1.34 kubernetes-client=1.34 etcd gitea flux=2.8.8 kustomize git openssh gnupg time age go-sops openssl opentofu terraform kubernetes-helm crane zip";
const INSTALLERS: [&str; 3] = ["micromamba", "mamba", "conda"];
const NO_INSTALLER: &str = "the lab installs kube-apiserver, etcd, Gitea and flux from conda-forge, and found none of \
    `micromamba`, `mamba` and `conda` on PATH\nget micromamba, a single file, with `brew install micromamba` or as \
    https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html describes";

// The failure is kept, so that every test reports it rather than a poisoned lock.
static PROGRAMS: LazyLock<Result<PathBuf, String>> = LazyLock::new(install);

/// The path of one of the lab's programs, such as `flux`, `kustomize` or `git`.
pub fn tool(name: &str) -> PathBuf {
    programs().join(name)
}

/// A command for one of the lab's programs that sees nothing of the user's environment.
pub(crate) fn command(name: &str) -> Command {
    sealed(&tool(name))
}

pub(crate) fn sealed(program: &Path) -> Command {
    let mut command = Command::new(program);
    // Without `HOME`, Git reads no user's settings. `GIT_CONFIG_GLOBAL=/dev/null` is not a safe way to say that: Gitea
    // runs `git config --global`, which as root would put a regular file in the place of the device.
    command.env_clear().env("PATH", format!("{}:/usr/bin:/bin", programs().display()));
    command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_TERMINAL_PROMPT", "0");
    command
}

/// The lab's place in the user's cache folder.
pub(crate) fn cache_folder() -> PathBuf {
    let base = env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    let folder = base.unwrap_or_else(|| env::home_dir().expect("a home folder").join(".cache")).join("bowline-lab");
    fs::create_dir_all(&folder).expect("the cache folder is writable");
    folder
}

/// Keeps other processes from preparing `name` in the cache until the result is dropped.
pub(crate) fn lock(name: &str) -> File {
    let file = File::create(cache_folder().join(format!("{name}.lock"))).expect("the cache folder is writable");
    file.lock().expect("the cache folder supports locks");
    file
}

fn programs() -> &'static Path {
    PROGRAMS.as_ref().unwrap_or_else(|reason| panic!("{reason}"))
}

fn install() -> Result<PathBuf, String> {
    let _lock = lock("tools");
    let prefix = cache_folder().join("tools");
    let receipt = prefix.join("packages.txt");
    if fs::read_to_string(&receipt).is_ok_and(|installed| installed == PACKAGES) {
        return Ok(prefix.join("bin"));
    }
    let search_path = env::var_os("PATH").unwrap_or_default();
    let installer = INSTALLERS
        .iter()
        .flat_map(|name| env::split_paths(&search_path).map(move |folder| folder.join(name)))
        .find(|path| path.is_file())
        .ok_or(NO_INSTALLER)?;
    // Written past the test harness's capture, since this takes a while.
    let _ = writeln!(io::stderr(), "Installing the lab's programs into {} (once)", prefix.display());
    let _ = fs::remove_dir_all(&prefix);
    let mut create = Command::new(installer);
    create.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"]);
    try_output(create.arg(&prefix).args(PACKAGES.split(' ')), b"")
        .map_err(|reason| format!("could not install the lab's programs: {reason}"))?;
    fs::write(receipt, PACKAGES).map_err(|error| error.to_string())?;
    Ok(prefix.join("bin"))
}
