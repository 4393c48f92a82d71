//! The variables and folders that a run takes from its surroundings. The caller supplies them all.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::cluster::KubeEnvironment;
use crate::net::{Deadline, Proxies};
use crate::overlay::Cache;
use crate::programs::Programs;
use crate::values::Provider;

/// Tokens that other tools use, beside those in [`Provider::token_variables`].
const OTHER_TOKEN_VARIABLES: [&str; 4] =
    ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GITLAB_ACCESS_TOKEN", "CI_JOB_TOKEN"];

/// The variables and folders that a run may use.
///
/// The variables supply tokens such as `GITHUB_TOKEN`, and `KUBECONFIG`, `PATH`, `HOME` and `SSH_AUTH_SOCK`. Without the
/// tokens, they are also the environment of kustomize and of the post-renderer.
#[derive(Clone, Default)]
pub struct Environment {
    variables: BTreeMap<OsString, OsString>,
    pub(super) cache_folder: Option<PathBuf>,
    pub(super) author_email: Option<String>,
}

impl Environment {
    /// An environment with these variables, and without a cache.
    pub fn new(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        variables.into_iter().fold(Self::default(), |environment, (name, value)| environment.with_variable(name, value))
    }

    /// Adds or replaces a variable.
    #[must_use]
    pub fn with_variable(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        // Windows does not tell case apart in names.
        let name = if cfg!(windows) { name.into().to_ascii_uppercase() } else { name.into() };
        self.variables.insert(name, value.into());
        self
    }

    /// Uses this token or password for the Git host, whatever its kind.
    #[must_use]
    pub fn with_token(self, token: &str) -> Self {
        token_variables().fold(self, |environment, name| environment.with_variable(name, token))
    }

    /// Keeps the downloaded releases of Flux in this folder.
    #[must_use]
    pub fn with_cache_folder(self, folder: Option<PathBuf>) -> Self {
        Self { cache_folder: folder, ..self }
    }

    /// Commits with this address unless the options name another.
    #[must_use]
    pub fn with_author_email(self, address: Option<String>) -> Self {
        Self { author_email: address, ..self }
    }

    pub(super) fn home(&self) -> Option<&Path> {
        self.raw(if cfg!(windows) { "USERPROFILE" } else { "HOME" }).map(Path::new)
    }

    fn raw(&self, name: &str) -> Option<&OsString> {
        self.variables.get(std::ffi::OsStr::new(name)).filter(|value| !value.is_empty())
    }

    /// A variable that is set and not blank.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.raw(name)?.to_str().filter(|value| !value.trim().is_empty())
    }

    pub(super) fn proxies(&self) -> Proxies {
        Proxies::from_variables(|name| self.get(name))
    }

    pub(super) fn kube(&self, is_interactive: bool) -> KubeEnvironment {
        let files = match self.raw("KUBECONFIG") {
            Some(list) => std::env::split_paths(list).filter(|file| !file.as_os_str().is_empty()).collect(),
            None => Vec::from_iter(self.home().map(|home| home.join(".kube").join("config"))),
        };
        // A mistyped KUBECONFIG in a CI pod must not lead to the cluster that the CI runs on.
        let is_in_pod = self.raw("KUBERNETES_SERVICE_HOST").is_some() && self.raw("KUBECONFIG").is_none();
        KubeEnvironment { files, is_in_pod, is_interactive, proxies: self.proxies() }
    }

    /// Finds a program in the absolute folders of `PATH`.
    pub fn program(&self, name: &str) -> Option<PathBuf> {
        let file = format!("{name}{}", std::env::consts::EXE_SUFFIX);
        std::env::split_paths(self.raw("PATH")?)
            .filter(|folder| folder.is_absolute())
            .map(|folder| folder.join(&file))
            .find(|path| path.is_file())
    }

    /// No program that Bowline starts for the user sees a token, in any variable.
    pub(super) fn programs(&self, deadline: Deadline, cache: Arc<Cache>) -> Programs {
        let names = token_variables().chain(OTHER_TOKEN_VARIABLES);
        let tokens: Vec<&OsString> = names.filter_map(|name| self.raw(name)).collect();
        let environment = self.variables.clone().into_iter().filter(|(_, value)| !tokens.contains(&value)).collect();
        Programs {
            kustomize: self.program("kustomize"),
            kubectl: self.program("kubectl"),
            helm: self.program("helm"),
            environment,
            deadline: Some(deadline),
            cache,
        }
    }
}

fn token_variables() -> impl Iterator<Item = &'static str> {
    Provider::HOSTED.into_iter().chain([Provider::Git]).flat_map(Provider::token_variables).copied()
}
