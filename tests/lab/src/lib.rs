//! The servers that Bowline's tests, demo and benchmark run against.
//!
//! kube-apiserver, etcd, Gitea, OpenSSH, Git, `flux` and `kustomize` are the real programs, and so are Flux's
//! controllers if `BOWLINE_LAB_CONTROLLERS` names a folder with them. GitHub, GitLab, the kubelet and otherwise the
//! controllers have stand-ins that enforce credentials and do real Git work.
//! Everything listens on loopback and stops when its value is dropped. A fault in the lab itself is a panic.

mod charts;
mod cluster;
mod controllers;
mod demo;
mod forge;
mod gitea;
mod host;
mod keys;
mod kill;
mod net;
mod pki;
mod process;
mod program;
mod releases;
mod repository;
mod sshd;
mod terminal;
mod tools;
pub mod trees;
mod workspace;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use charts::Charts;
pub use cluster::{Cluster, Gate, Identity};
pub use controllers::{Conditions, real_controllers};
pub use demo::Demo;
pub use forge::{APP_ID, APP_INSTALLATION_ID, Exchange, Forge, Hook, Project, PullRequest, PullState, Role};
pub use gitea::Gitea;
pub use host::{DeployKey, Host};
pub use keys::{AgeKey, Keyring, SshAgent, SshKey};
pub use kill::kill_after_write;
pub use net::http::{Call, Reply, Request, Server};
pub use net::tunnel::{Proxy, Relay, Silence};
pub use process::{unused_port, wait_until};
pub use program::{Outcome, Program, Running};
pub use releases::{FLUX_VERSION, Releases, without_schemas};
pub use repository::Repository;
pub use rustix::process::Signal;
pub use sshd::Sshd;
pub use terminal::Terminal;
pub use tools::tool;
use workspace::Workspace;

/// One test's world: a temporary folder, a certificate authority, a release server, and whatever it starts.
pub struct Lab {
    workspace: Arc<Workspace>,
    /// Stands in for Flux's release page.
    pub releases: Releases,
}

impl Lab {
    /// Starts a lab whose servers answer at loopback speed.
    pub fn start() -> Self {
        Self::with_round_trip(Duration::ZERO)
    }

    /// Starts a lab whose stand-in hosts and clusters are `round_trip` away from the program under test.
    pub fn with_round_trip(round_trip: Duration) -> Self {
        Self { workspace: Workspace::create(round_trip), releases: Releases::start(None) }
    }

    /// Starts a second release server, which speaks HTTPS with the lab's certificate.
    pub fn secure_releases(&self) -> Releases {
        Releases::start(Some(self.workspace.pki.acceptor.clone()))
    }

    /// Starts an API server with a node that runs Flux's controllers or their stand-ins; `name` is its kube context.
    pub fn cluster(&self, name: &str) -> Cluster {
        Cluster::start(&self.workspace, name)
    }

    /// Starts a stand-in for GitHub Enterprise Server.
    pub fn github(&self) -> Forge {
        Forge::start(&self.workspace, forge::Brand::GitHub, "")
    }

    /// Starts a stand-in for a self-managed GitLab.
    pub fn gitlab(&self) -> Forge {
        self.gitlab_under("")
    }

    /// Starts a stand-in for a GitLab that is served under a URL prefix such as `/gitlab`.
    pub fn gitlab_under(&self, prefix: &str) -> Forge {
        Forge::start(&self.workspace, forge::Brand::GitLab, prefix)
    }

    /// Starts a stand-in for Bitbucket Server, on which the project named `acme` has the key `PLAT`.
    pub fn bitbucket(&self) -> Forge {
        Forge::start(&self.workspace, forge::Brand::Bitbucket, "")
    }

    /// Starts an empty Helm chart repository.
    pub fn charts(&self) -> Charts {
        Charts::start()
    }

    /// Starts a real Gitea.
    pub fn gitea(&self) -> Gitea {
        Gitea::start(&self.workspace)
    }

    /// Starts a real OpenSSH server with host keys of these `ssh-keygen` types, and these lines in its configuration.
    pub fn sshd(&self, key_types: &[&str], settings: &str) -> Sshd {
        Sshd::start(&self.workspace, key_types, settings)
    }

    /// Prepares to run `path` in the lab's folder, with an empty home and nothing on `PATH`.
    pub fn program(&self, path: impl AsRef<Path>) -> Program {
        let program = Program::sealed(&self.workspace, path.as_ref());
        program.env("BOWLINE_RELEASES_URL", self.releases.url()).env("BOWLINE_DEFAULT_VERSION", FLUX_VERSION)
    }

    /// The folder in which programs run.
    pub fn folder(&self) -> &Path {
        self.workspace.path()
    }

    /// The certificate of the authority that signed every server's certificate.
    pub fn ca_file(&self) -> PathBuf {
        self.workspace.pki.ca_file.clone()
    }

    /// The key of that authority, whose client certificates every API server accepts.
    pub fn ca_key_file(&self) -> PathBuf {
        self.workspace.pki.ca_key_file.clone()
    }

    /// Writes a file below the lab's folder.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder().join(name);
        process::write_private(&path, content);
        path
    }

    /// Writes a shell script that can use the system's programs; one named `bin/NAME` is on the programs' `PATH`.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        let path = self.write(name, format!("#!/bin/sh\nPATH=/usr/bin:/bin\n{body}\n"));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o700)).expect("the lab owns its folder");
        path
    }

    /// Puts one of the lab's tools on the programs' `PATH`.
    pub fn put_on_path(&self, name: &str) {
        symlink(tool(name), self.folder().join("bin").join(name)).expect("the lab owns its folder");
    }
}
