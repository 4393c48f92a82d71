//! Clusters that reach a registry and nothing else.

mod images;
mod publish;
mod registry;
mod releases;
mod sync;

use lab::{Lab, Program, Repository, tool};

/// Gives a program the Docker config that [`registry::log_in`] writes.
fn with_registry(lab: &Lab, program: Program) -> Program {
    program.env("DOCKER_CONFIG", lab.folder().join("docker"))
}

/// Clones a repository into a folder of the lab.
fn clone(lab: &Lab, repository: &Repository, folder: &str, flags: &str) {
    let origin = format!("file://{}", repository.git(&["rev-parse", "--absolute-git-dir"]).trim());
    lab.program(tool("git"))
        .args(&format!("clone --branch={} {flags}", repository.branch()))
        .arg(origin)
        .arg(folder)
        .run()
        .succeeds();
}
