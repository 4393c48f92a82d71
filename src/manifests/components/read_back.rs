//! Recovers the options from what they rendered.

use serde_json::Value;

use super::{COMPONENTS_HEADER, CONTROLLERS, ComponentOptions, VERSION_HEADER, VERSION_LABEL, flag_value};
use crate::error::{Error, Result};
use crate::memo::Memo;
use crate::object::Object;
use crate::settings::{OptionId, Settings};
use crate::values::{DnsLabel, FluxVersion, LabelKey};
use crate::yaml::{self, is_crd};

const ORIGIN: &str = "`gotk-components.yaml`";
const POLICY_NAMES: [&str; 3] = ["allow-egress", "allow-scraping", "allow-webhooks"];

/// Remembers what [`read_back`] gave, since the clusters of a fleet mostly have the same components.
#[derive(Default)]
pub struct ReadBacks(Memo<String, Option<ComponentOptions>, 16>);

impl ReadBacks {
    pub fn of(&self, text: &str) -> Result<Option<ComponentOptions>> {
        self.0.for_text(text, || read_back(text))
    }
}

/// The options of a `gotk-components.yaml`, or `None` if it holds none of Flux's controllers.
///
/// A post-renderer may have changed the objects, and an edit may have left the header stale. Where they disagree, the
/// reading that loses nothing wins: the newer version, and every component that either has.
pub fn read_back(text: &str) -> Result<Option<ComponentOptions>> {
    // Blank lines stand in for each CRD, so that an error still names the right line.
    let blanked = |document: &str| "\n".repeat(document.matches('\n').count());
    let pieces = yaml::split(text).into_iter();
    let rest: String = pieces.map(|piece| if is_crd(piece) { blanked(piece) } else { piece.to_owned() }).collect();
    let objects: Vec<Object> = yaml::documents(&rest, ORIGIN)?.into_iter().map(Object::new).collect();

    let header = |prefix: &str| {
        let lines = text.trim_start_matches('\u{feff}').lines();
        lines.take_while(|line| !line.starts_with(char::is_alphabetic)).find_map(|line| line.strip_prefix(prefix))
    };
    let listed: Option<Vec<DnsLabel>> =
        header(COMPONENTS_HEADER).and_then(|names| names.split(',').map(|name| name.trim().parse().ok()).collect());
    let is_listed = |name: &str| listed.iter().flatten().any(|listed| **listed == *name);
    let controllers: Vec<&Object> = deployments(&objects)
        .filter(|object| CONTROLLERS.contains(&object.name()) || is_listed(object.name()))
        .collect();
    if controllers.is_empty() {
        return Ok(None);
    }
    let version = header(VERSION_HEADER).and_then(|version| version.parse().ok());
    let version = version.max(labelled_version(&controllers)).ok_or_else(|| {
        Error::new(format!("{ORIGIN} does not say which Flux version it holds"))
            .hint(format!("put that version in a first line such as `{VERSION_HEADER}{}`", FluxVersion::DEFAULT))
    })?;
    Ok(options(&controllers, &objects, version).map(|options| {
        let unlisted = options.components.iter().filter(|name| !is_listed(name));
        ComponentOptions { components: listed.iter().flatten().chain(unlisted).cloned().collect(), ..options }
    }))
}

/// The options that live Deployments and NetworkPolicies show, or `None` without a controller that names its version.
pub fn from_objects(objects: &[Object]) -> Option<ComponentOptions> {
    let find = |name: &&str| deployments(objects).find(|object| object.name() == *name);
    let controllers: Vec<&Object> = CONTROLLERS.iter().filter_map(find).collect();
    options(&controllers, objects, labelled_version(&controllers)?)
}

/// The Deployments of Flux's main controllers.
pub fn controllers(objects: &[Object]) -> impl Iterator<Item = &Object> {
    deployments(objects).filter(|object| CONTROLLERS.contains(&object.name()))
}

/// The options that one controller runs with, whatever patches made of them. Of a repeated flag, the last counts.
pub fn shown_by(controller: &Object) -> Settings {
    let last = |flag: &str| arguments(controller).filter_map(|argument| flag_value(argument, flag)).last();
    let pod = |list: &str, field: &'static str| {
        let items = controller.at("/spec/template/spec")[list].as_array().into_iter().flatten();
        items.filter_map(move |item| item[field].as_str())
    };
    let watches_all = last("--watch-all-namespaces").map(|value| if value == "false" { value } else { "true" });
    let single = [
        (OptionId::Registry, image(controller).rsplit_once('/').map(|(registry, _)| registry)),
        (OptionId::WatchAllNamespaces, watches_all),
        (OptionId::ClusterDomain, last("--storage-adv-addr").or_else(|| last("--events-addr")).and_then(domain_in)),
        (OptionId::LogLevel, last("--log-level")),
    ];
    let mut shown = Settings::default();
    for (option, value) in single {
        // What the option would not take, such as a variable that Flux fills in, says nothing about it.
        let _ = value.map(|value| shown.set(option, value).map(drop));
    }
    shown.put_all(OptionId::ImagePullSecret, pod("imagePullSecrets", "name"));
    // A toleration without a key covers every taint.
    if controller.list("/spec/template/spec/tolerations").iter().all(|toleration| toleration["key"].is_string()) {
        shown.put_all(OptionId::TolerationKeys, pod("tolerations", "key"));
    }
    shown
}

pub fn image(controller: &Object) -> &str {
    manager(controller)["image"].as_str().unwrap_or_default()
}

pub fn arguments(controller: &Object) -> impl Iterator<Item = &str> {
    manager(controller)["args"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn domain_in(address: &str) -> Option<&str> {
    Some(address.split_once(".svc.")?.1.trim_end_matches(['.', '/']))
}

fn deployments(objects: &[Object]) -> impl Iterator<Item = &Object> {
    objects.iter().filter(|object| object.kind() == "Deployment")
}

/// The newest, since an upgrade may be halfway.
fn labelled_version(controllers: &[&Object]) -> Option<FluxVersion> {
    controllers.iter().filter_map(|controller| controller.label(VERSION_LABEL)?.parse().ok()).max()
}

fn options(controllers: &[&Object], objects: &[Object], version: FluxVersion) -> Option<ComponentOptions> {
    let defaults = ComponentOptions::default();
    let first = controllers.first()?;
    let flag = |flag: &str| controllers.iter().find_map(|controller| argument(controller, flag));
    let address = flag("--storage-adv-addr").or_else(|| flag("--events-addr"));
    let domain = address.and_then(|address| domain_in(address)?.parse().ok());
    let registry = image(first).rsplit_once('/').and_then(|(registry, _)| registry.parse().ok());
    let is_policy = |object: &Object| {
        object.kind() == "NetworkPolicy"
            && object.namespace() == first.namespace()
            && POLICY_NAMES.contains(&object.name())
    };
    Some(ComponentOptions {
        version,
        namespace: first.namespace().parse().unwrap_or(defaults.namespace),
        components: controllers.iter().filter_map(|controller| controller.name().parse().ok()).collect(),
        registry: registry.unwrap_or(defaults.registry),
        image_pull_secret: first.text("/spec/template/spec/imagePullSecrets/0/name").parse().ok(),
        watch_all_namespaces: flag("--watch-all-namespaces") != Some("false"),
        network_policy: objects.iter().any(is_policy),
        cluster_domain: domain.unwrap_or(defaults.cluster_domain),
        log_level: flag("--log-level")
            .and_then(|level| level.to_ascii_lowercase().parse().ok())
            .unwrap_or(defaults.log_level),
        toleration_keys: first.list("/spec/template/spec/tolerations").iter().filter_map(toleration_key).collect(),
    })
}

/// The controller's own container, wherever a sidecar was put.
fn manager(controller: &Object) -> &Value {
    let containers = controller.list("/spec/template/spec/containers");
    containers.iter().find(|container| container["name"] == "manager").or(containers.first()).unwrap_or(&Value::Null)
}

/// The first use of a flag: later ones were appended by patches, and are not among these options.
fn argument<'a>(controller: &'a Object, flag: &str) -> Option<&'a str> {
    arguments(controller).find_map(|argument| flag_value(argument, flag))
}

/// Only a toleration of the form that `--toleration-keys` writes.
fn toleration_key(toleration: &Value) -> Option<LabelKey> {
    let is_ours = toleration["operator"] == "Exists" && toleration.as_object()?.len() == 2;
    toleration["key"].as_str().filter(|_| is_ours)?.parse().ok()
}
