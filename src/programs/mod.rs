//! Runs outside programs for the user: kustomize, helm and the post-renderer.

mod helm;
mod kustomize;
mod post_renderer;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

pub use post_renderer::PostRenderer;

use crate::net::Deadline;
use crate::overlay::Cache;

/// Where the outside programs are, and the limits that they run under. It has no `Debug`, since the environment may
/// hold a proxy's password.
#[derive(Clone, Default)]
pub struct Programs {
    pub kustomize: Option<PathBuf>,
    pub kubectl: Option<PathBuf>,
    pub helm: Option<PathBuf>,
    /// The user's environment, without any token.
    pub environment: Vec<(OsString, OsString)>,
    pub deadline: Option<Deadline>,
    /// For the builds that need no program.
    pub cache: Arc<Cache>,
}

impl Programs {
    /// A command that sees only `environment`, and that runs in a process group of its own.
    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.environment.iter().cloned());
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        command
    }
}

/// Kills a program and everything that it started, unless it has been seen to exit.
struct ProcessGroup(Option<u32>);

impl ProcessGroup {
    /// After the exit, the system may give the same number to another process.
    fn has_exited(mut self) {
        self.0 = None;
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(group) = self.0.and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?)) {
            let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        }
    }
}
