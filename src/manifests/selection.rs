//! Turns the component flags into what is rendered, and back.

use super::Installed;
use super::components::ComponentOptions;
use crate::error::{Error, Result};
use crate::settings::{OptionId, Options, Settings, chosen, listed};
use crate::text::text;
use crate::values::{DnsLabel, FluxVersion};

/// Flux's controllers as they are to be rendered, and the names of the added ones.
pub struct Selection {
    pub components: ComponentOptions,
    pub added: Vec<DnsLabel>,
}

/// `options` already holds the earlier choices; `earlier` tells which names are added controllers.
pub fn select(options: &Options, earlier: &Installed, version: FluxVersion, namespace: &DnsLabel) -> Result<Selection> {
    let (flags, stock) = (&options.components, ComponentOptions::default());
    let mut components: Vec<DnsLabel> = listed(&flags.components).cloned().collect();
    if components.is_empty() {
        components = stock.components;
    }
    let mut added = Vec::new();
    for extra in listed(&flags.components_extra) {
        let is_added = extra.source.is_some() || earlier.record.added.contains(&extra.name);
        if added.contains(&extra.name) || (is_added && components.contains(&extra.name)) {
            return Err(Error::usage(format!("`{}` names two controllers", extra.name))
                .hint(text!("give each {ComponentsExtra} a name of its own"; ComponentsExtra = "NAME=SOURCE")));
        }
        if is_added {
            added.push(extra.name.clone());
        } else if !components.contains(&extra.name) {
            components.push(extra.name.clone());
        }
    }
    added.sort();
    // The order shows in the file, so the same set keeps the order that it has there.
    let is_same_set =
        |old: &[DnsLabel]| old.len() == components.len() && old.iter().all(|name| components.contains(name));
    if let Some(old) = earlier.components.as_ref().filter(|old| is_same_set(&old.components)) {
        components.clone_from(&old.components);
    }
    let components = ComponentOptions {
        version,
        namespace: namespace.clone(),
        components,
        registry: chosen(&flags.registry)
            .map_or(Ok(stock.registry), |registry| registry.trim_end_matches('/').parse())?,
        image_pull_secret: chosen(&flags.image_pull_secret).cloned(),
        watch_all_namespaces: flags.watch_all_namespaces.map_or(stock.watch_all_namespaces, |switch| switch.0),
        network_policy: flags.network_policy.map_or(stock.network_policy, |switch| switch.0),
        cluster_domain: chosen(&flags.cluster_domain).cloned().unwrap_or(stock.cluster_domain),
        log_level: flags.log_level.unwrap_or(stock.log_level),
        toleration_keys: listed(&flags.toleration_keys).cloned().collect(),
    };
    Ok(Selection { components, added })
}

/// The options that select these components.
pub fn as_settings(options: &ComponentOptions) -> Settings {
    let stock = ComponentOptions::default().components;
    let mut settings = Settings::default();
    settings.put_all(OptionId::Components, stock.iter().filter(|name| options.components.contains(name)));
    settings.put_all(OptionId::ComponentsExtra, options.components.iter().filter(|name| !stock.contains(name)));
    settings.put(OptionId::Registry, &options.registry);
    settings.put_all(OptionId::ImagePullSecret, &options.image_pull_secret);
    settings.put(OptionId::WatchAllNamespaces, options.watch_all_namespaces);
    settings.put(OptionId::NetworkPolicy, options.network_policy);
    settings.put(OptionId::ClusterDomain, &options.cluster_domain);
    settings.put(OptionId::LogLevel, options.log_level);
    settings.put_all(OptionId::TolerationKeys, &options.toleration_keys);
    settings
}
