//! `images`: gives containers another image or version.

use regex::Regex;
use serde_json::Value;

use super::field_spec::{Missing, Places, visit};
use super::kustomization::Image;
use super::resources::Resources;
use crate::error::{Error, Result};

pub fn set(resources: &mut Resources, image: &Image, places: Places<'_>) -> Result<()> {
    let pattern = Regex::new(&format!("^{}(:[a-zA-Z0-9_.{{}}-]*)?(@sha256:[a-zA-Z0-9_.{{}}-]*)?$", image.name))
        .map_err(|_| {
            Error::new(format!("the image name `{}` is not a valid pattern", image.name)).hint("correct it")
        })?;
    let mut change = |found: &mut Value| {
        if let Some(reference) = found.as_str().filter(|reference| pattern.is_match(reference)) {
            *found = renamed(reference, image).into();
        }
    };
    // Kustomize changes these containers twice, which shows in a `tagSuffix`.
    let usual = ["spec", "spec/template/spec"].map(|pod| {
        ["containers/image", "initContainers/image", "volumes/image/reference"].map(|field| format!("{pod}/{field}"))
    });
    let usual = if places.includes_usual { usual.as_flattened() } else { &[] };
    resources.change_all(|resource| {
        let object = &mut resource.object;
        if !object.is_crd() {
            let listed = places.listed_for(object.api_version(), object.kind());
            visit_container_images(&mut object.json, &mut change);
            for path in usual.iter().chain(listed.iter().map(|spec| &spec.path)) {
                visit(&mut object.json, path, Missing::Skip, &mut change);
            }
        }
    });
    Ok(())
}

/// Containers count at any depth, in any kind.
fn visit_container_images(value: &mut Value, change: &mut dyn FnMut(&mut Value)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| visit_container_images(item, change)),
        Value::Object(fields) => {
            for (name, field) in fields {
                visit_container_images(field, change);
                if field.is_array() && (name == "containers" || name == "initContainers") {
                    visit(field, "image", Missing::Skip, change);
                }
            }
        }
        _ => {}
    }
}

fn renamed(reference: &str, image: &Image) -> String {
    // A colon before the first slash belongs to the registry's port.
    let path_start = reference.find('/').unwrap_or(0);
    let name_end = reference[path_start..].find([':', '@']).map_or(reference.len(), |at| path_start + at);
    let (name, version) = reference.split_at(name_end);
    let name = if image.new_name.is_empty() { name } else { &image.new_name };
    match (image.new_tag.as_str(), image.digest.as_str()) {
        ("", "") if image.tag_suffix.is_empty() => format!("{name}{version}"),
        ("", "") => {
            let tag = version.split('@').next().unwrap_or_default().trim_start_matches(':');
            format!("{name}:{tag}{}", image.tag_suffix)
        }
        (tag, "") => format!("{name}:{tag}"),
        ("", digest) => format!("{name}@{digest}"),
        (tag, digest) => format!("{name}:{tag}@{digest}"),
    }
}
