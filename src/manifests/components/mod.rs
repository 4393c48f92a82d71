//! `gotk-components.yaml`: Flux's controllers as `flux install --export` prints them, and the options read back.

pub mod flags;
mod read_back;
mod render;
#[cfg(test)]
mod tests;

#[cfg(test)]
pub use tests::release as small_release;

use std::str::FromStr;

pub use read_back::{ReadBacks, arguments, controllers, from_objects, image, read_back, shown_by};
pub use render::render;

use crate::error::Error;
use crate::settings::LogLevel;
use crate::values::{DnsLabel, DnsName, FluxVersion, LabelKey, Registry};

/// Flux's controllers in the order of its documentation. The first four are installed by default.
const CONTROLLERS: [&str; 7] = [
    "source-controller",
    "kustomize-controller",
    "helm-controller",
    "notification-controller",
    "image-reflector-controller",
    "image-automation-controller",
    "source-watcher",
];

const VERSION_LABEL: &str = "app.kubernetes.io/version";
const VERSION_HEADER: &str = "# Flux Version: ";
const COMPONENTS_HEADER: &str = "# Components: ";

/// The flags of `flux install` that shape its output.
#[derive(Debug, Clone, PartialEq)]
pub struct ComponentOptions {
    pub version: FluxVersion,
    pub namespace: DnsLabel,
    /// `--components`, then `--components-extra`, in order.
    pub components: Vec<DnsLabel>,
    pub registry: Registry,
    pub image_pull_secret: Option<DnsName>,
    pub watch_all_namespaces: bool,
    pub network_policy: bool,
    pub cluster_domain: DnsName,
    pub log_level: LogLevel,
    pub toleration_keys: Vec<LabelKey>,
}

impl Default for ComponentOptions {
    fn default() -> Self {
        fn valid<T: FromStr<Err = Error>>(text: &str) -> T {
            text.parse().expect("Flux's defaults are valid")
        }
        Self {
            version: FluxVersion::DEFAULT,
            namespace: valid("flux-system"),
            components: CONTROLLERS[..4].iter().map(|name| valid(name)).collect(),
            registry: valid("ghcr.io/fluxcd"),
            image_pull_secret: None,
            watch_all_namespaces: true,
            network_policy: true,
            cluster_domain: valid("cluster.local"),
            log_level: LogLevel::Info,
            toleration_keys: Vec::new(),
        }
    }
}

/// The value of an argument if it is that flag; empty for the flag alone.
fn flag_value<'a>(argument: &'a str, flag: &str) -> Option<&'a str> {
    let (name, value) = argument.split_once('=').unwrap_or((argument, ""));
    (name == flag).then_some(value)
}
