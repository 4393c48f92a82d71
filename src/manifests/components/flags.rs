//! `gotk-components.flags`: the flags of `flux install` that `gotk-components.yaml` was made with.
//!
//! A bot that regenerates the components with a plain `flux install --export` wipes those choices out of them. This
//! file is no part of any kustomization, so flux's own files stay as flux writes them.

use std::sync::LazyLock;

use regex::Regex;

use super::{ComponentOptions, from_objects};
use crate::error::{Context, Error, Result};
use crate::files::{Files, plain_text};
use crate::manifests::customisation::{KUSTOMIZATION, OBJECTS};
use crate::manifests::{FluxFolder, objects_in, selection, shards};
use crate::settings::{OptionId, Settings, Stored};

pub const FILE: &str = "gotk-components.flags";

/// The file's text, unless every option has its default.
pub fn text(options: &ComponentOptions) -> Option<String> {
    let mut settings = chosen_in(options);
    if settings.is_empty() {
        return None;
    }
    if options.namespace != ComponentOptions::default().namespace {
        settings.put(OptionId::Namespace, &options.namespace);
    }
    Some(settings.as_flags().join("\n") + "\n")
}

/// The earlier choices for which `found`, as read from the components in Git, has only the default.
pub fn dropped_from(found: &ComponentOptions, files: &dyn Files, folder: &FluxFolder) -> Result<Settings> {
    let path = folder.file(FILE);
    let earlier = match files.read_text(&path)? {
        Some(text) => parse(&plain_text(&text)).context(format_args!("cannot read `{path}`"))?,
        None => traces(files, folder)?,
    };
    let kept = chosen_in(found);
    Ok(earlier.differing_from(&selection::as_settings(found)).only(|id| !kept.has(id)))
}

fn chosen_in(options: &ComponentOptions) -> Settings {
    selection::as_settings(options).differing_from(&selection::as_settings(&ComponentOptions::default()))
}

fn parse(text: &str) -> Result<Settings> {
    let mut settings = Settings::default();
    for flag in text.split_whitespace() {
        let (name, value) = flag.split_once('=').unwrap_or((flag, "true"));
        match name.strip_prefix("--").and_then(OptionId::named) {
            Some(OptionId::Namespace) => {}
            Some(id) if id.spec().stored == Stored::InComponents => drop(settings.set_list(id, value.split(','))?),
            _ => return Err(Error::new(format!("`{}` is no flag of the components", name.escape_debug()))),
        }
    }
    Ok(settings)
}

/// A folder from before this file may still show the choices: in a shard's copies of the controllers, and the domain
/// in the exceptions from a proxy.
fn traces(files: &dyn Files, folder: &FluxFolder) -> Result<Settings> {
    static PROXY_EXCEPTIONS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\.,\.([a-z0-9.-]+),\.svc,localhost,").expect("the pattern is fixed"));
    let path = folder.customisation(OBJECTS);
    let copies = objects_in(&files.read_text(&path)?.unwrap_or_default(), &path).unwrap_or_default();
    if let Some(options) = from_objects(&Vec::from_iter(copies.iter().filter_map(shards::as_original))) {
        let shows = |id| !matches!(id, OptionId::Components | OptionId::ComponentsExtra | OptionId::NetworkPolicy);
        return Ok(chosen_in(&options).only(shows));
    }
    let patches = files.read_text(&folder.customisation(KUSTOMIZATION))?.unwrap_or_default();
    let mut options = ComponentOptions::default();
    if let Some(Ok(domain)) = PROXY_EXCEPTIONS.captures(&patches).map(|found| found[1].parse()) {
        options.cluster_domain = domain;
    }
    Ok(chosen_in(&options))
}
