//! What Bowline takes from its environment.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;

use etcetera::BaseStrategy;

use crate::cluster::KubeEnvironment;
use crate::net::{Deadline, DirectPorts};
use crate::overlay::Tools;

/// No program that Bowline starts for the user sees these, or any variable with one of their values.
const TOKEN_VARIABLES: [&str; 9] = [
    "GITHUB_TOKEN",
    "GH_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITLAB_TOKEN",
    "GITLAB_ACCESS_TOKEN",
    "CI_JOB_TOKEN",
    "GITEA_TOKEN",
    "GIT_PASSWORD",
];

pub struct Environment {
    variables: BTreeMap<OsString, OsString>,
}

impl Environment {
    pub fn read() -> Self {
        // Windows does not tell case apart in names.
        let name = |name: OsString| if cfg!(windows) { name.to_ascii_uppercase() } else { name };
        Self { variables: std::env::vars_os().map(|(key, value)| (name(key), value)).collect() }
    }

    fn raw(&self, name: &str) -> Option<&OsString> {
        self.variables.get(std::ffi::OsStr::new(name)).filter(|value| !value.is_empty())
    }

    /// A variable that is set and not blank.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.raw(name)?.to_str().filter(|value| !value.trim().is_empty())
    }

    /// Whether a person watches stderr.
    pub fn is_watched(&self) -> bool {
        self.raw("CI").is_none() && std::io::stderr().is_terminal()
    }

    pub fn cache(&self) -> Option<PathBuf> {
        etcetera::choose_base_strategy().ok().map(|folders| folders.cache_dir().join("bowline"))
    }

    pub fn direct_ports(&self) -> DirectPorts {
        DirectPorts::from_no_proxy(self.get("NO_PROXY").or(self.get("no_proxy")).unwrap_or_default())
    }

    pub fn kube(&self, is_interactive: bool) -> KubeEnvironment {
        let files = match self.raw("KUBECONFIG") {
            Some(list) => std::env::split_paths(list).filter(|file| !file.as_os_str().is_empty()).collect(),
            None => Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube").join("config"))),
        };
        // A mistyped KUBECONFIG in a CI pod must not lead to the cluster that the CI runs on.
        let is_in_pod = self.raw("KUBERNETES_SERVICE_HOST").is_some() && self.raw("KUBECONFIG").is_none();
        KubeEnvironment { files, is_in_pod, is_interactive, direct_ports: self.direct_ports() }
    }

    pub fn program(&self, name: &str) -> Option<PathBuf> {
        let file = format!("{name}{}", std::env::consts::EXE_SUFFIX);
        std::env::split_paths(self.raw("PATH")?)
            .filter(|folder| folder.is_absolute())
            .map(|folder| folder.join(&file))
            .find(|path| path.is_file())
    }

    pub fn tools(&self, deadline: Deadline) -> Tools {
        let tokens: Vec<&OsString> = TOKEN_VARIABLES.iter().filter_map(|name| self.raw(name)).collect();
        let environment = self.variables.clone().into_iter().filter(|(_, value)| !tokens.contains(&value)).collect();
        Tools {
            kustomize: self.program("kustomize"),
            kubectl: self.program("kubectl"),
            environment,
            deadline: Some(deadline),
        }
    }
}
