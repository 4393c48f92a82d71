//! Listing and pinning the controllers' images, and the manifests that a build may carry.

use std::collections::BTreeSet;

use lab::{FLUX_VERSION, Host, Lab, tool, without_schemas};

use super::registry::Registry;
use crate::site::*;

#[path = "../../../build.rs"]
#[allow(dead_code, reason = "only its check is called")]
mod build_script;

const SIDECAR: &str = "kind: Deployment\nmetadata: {name: source-controller}\nspec: {template: {spec: {initContainers: \
                       [{name: own, image: 'HOST/tools/own:1'}]}}}\n";

fn images(site: &Site, flags: &str) -> Vec<String> {
    let listed = bowline(&site.lab, &format!("render --images {flags}")).run().succeeds().stdout;
    listed.lines().map(str::to_owned).collect()
}

/// Puts the images into the registry, and returns each with its digest.
fn mirror(registry: &Registry, images: &[String], mark: &str) -> Vec<String> {
    images
        .iter()
        .map(|image| format!("{image}@{}", registry.put_image(image.split_once('/').unwrap().1, mark)))
        .collect()
}

/// The images in what the real kustomize builds from Git.
fn built_images(site: &Site) -> Vec<String> {
    let repository = site.repository();
    let folder = format!("built-{}", repository.tip().unwrap());
    super::clone(&site.lab, &repository, &folder, "");
    let built = site.lab.program(tool("kustomize")).args(&format!("build {folder}/clusters/prod/flux-system")).run();
    let built = built.succeeds().stdout;
    let images = built.lines().filter_map(|line| line.trim_start_matches([' ', '-']).strip_prefix("image: "));
    // The record quotes the patch, with its image as it was given.
    Vec::from_iter(BTreeSet::from_iter(images.filter(|image| !image.ends_with(":1")).map(str::to_owned)))
}

#[test]
fn images_are_pinned_once_for_each_release_and_never_on_a_guess() {
    let site = Site::start(Lab::github);
    let (registry, host) = (Registry::on(&site.host), site.host.hostname());
    site.lab.write("sidecar.yaml", SIDECAR.replace("HOST", &host));
    let flags = format!("{MINIMAL} --registry={host}/mirror --patch=sidecar.yaml --shards=a");
    let wanted = images(&site, &flags);
    assert_eq!(wanted.len(), 3, "{wanted:?}");

    mirror(&registry, &wanted[..1], "");
    let pin = format!("{flags} --pin-digests");
    site.read_only(site.prepare(&pin)).fails(&[&wanted[1], &wanted[2], "--images"]).never_shows(&wanted[0]);
    let pinned = mirror(&registry, &wanted, "first");
    assert_eq!(images(&site, &format!("{pin} --ca-file=ca.crt")), pinned);
    site.prepare(&pin).run().succeeds();
    assert_eq!(built_images(&site), pinned);
    assert_eq!(site.repository().read(COMPONENTS), bowline(&site.lab, "render").args(&flags).run().succeeds().stdout);

    let (moved, asked) = (mirror(&registry, &wanted, "moved"), registry.requests());
    site.read_only(site.prepare("")).succeeds();
    site.read_only(site.prepare(&pin)).succeeds();
    assert_eq!(registry.requests(), asked);

    site.lab.releases.publish("v2.8.9", without_schemas);
    site.prepare("--version=v2.8.9").run().succeeds();
    assert_eq!(built_images(&site), moved);
}

#[test]
fn a_build_takes_only_the_manifests_of_a_known_release() {
    let lab = Lab::start();
    assert_eq!(build_script::version_of(&lab.releases.archive(FLUX_VERSION)).unwrap(), FLUX_VERSION);
    lab.releases.publish(FLUX_VERSION, |text| text.replace("runAsNonRoot: true", "runAsNonRoot: false"));
    assert!(build_script::version_of(&lab.releases.archive(FLUX_VERSION)).is_err());
}

/// The lab has the files of only one release, so this serves them under the default's name.
#[test]
fn a_new_folder_gets_the_newest_known_release_and_an_old_one_keeps_its_own() {
    let (site, (newest, _)) = (Site::start(Lab::github), build_script::RELEASES[build_script::RELEASES.len() - 1]);
    site.lab.releases.publish(newest, without_schemas);
    site.prepare("").run().succeeds();
    site.read_only(site.prepare("").without_env("BOWLINE_DEFAULT_VERSION")).succeeds();
    site.prepare("--name=new").without_env("BOWLINE_DEFAULT_VERSION").run().succeeds();
    assert!(
        site.repository().read(&COMPONENTS.replace("prod", "new")).contains(&format!("# Flux Version: {newest}\n"))
    );
}
