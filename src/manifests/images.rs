//! The images that manifests name, and the digests that `--pin-digests` ties them to.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::object::Object;
use crate::text::text;

/// Where the kinds that run pods keep their pod's spec.
const POD_SPECS: [&str; 3] = ["/spec/template/spec", "/spec/jobTemplate/spec/template/spec", "/spec"];

/// The digest of each `NAME:TAG`.
pub type Digests = BTreeMap<String, String>;

/// `NAME[:TAG][@DIGEST]`, taken apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Image<'a> {
    /// All but the digest.
    pub tagged: &'a str,
    pub name: &'a str,
    pub tag: Option<&'a str>,
    pub digest: Option<&'a str>,
}

impl<'a> Image<'a> {
    pub fn of(text: &'a str) -> Self {
        let (tagged, digest) = text.split_once('@').map_or((text, None), |(tagged, digest)| (tagged, Some(digest)));
        match tagged.rsplit_once(':') {
            // A colon before a slash belongs to the registry's port.
            Some((name, tag)) if !tag.contains('/') => Self { tagged, name, tag: Some(tag), digest },
            _ => Self { tagged, name: tagged, tag: None, digest },
        }
    }

    /// What stays the same when the image is copied to a mirror.
    fn last_part(self) -> &'a str {
        self.tagged.rsplit('/').next().unwrap_or_default()
    }
}

/// The image of every container, each once.
pub fn in_objects<'a>(objects: impl IntoIterator<Item = &'a Object>) -> BTreeSet<&'a str> {
    let pods = objects.into_iter().flat_map(|object| POD_SPECS.map(|pointer| object.at(pointer)));
    let lists = pods.flat_map(|pod| [&pod["initContainers"], &pod["containers"]]).filter_map(Value::as_array);
    lists.flatten().filter_map(|container| container["image"].as_str()).collect()
}

/// The images of a build that are Bowline's to pin: all but those that came with a digest.
pub fn to_pin<'a>(built: impl IntoIterator<Item = &'a Object>, pinned: &Digests) -> BTreeSet<&'a str> {
    let is_ours = |image: &Image<'_>| image.digest.is_none_or(|digest| pinned.values().any(|known| known == digest));
    in_objects(built).into_iter().map(Image::of).filter(is_ours).map(|image| image.tagged).collect()
}

/// The `images` of a kustomization for these manifests.
///
/// An entry matches only its own tag, so that a pin never holds back an upgrade that another tool commits. The user's
/// overlay may move an image to a mirror afterwards, so the name that it has until then gets an entry as well.
pub fn kustomize_entries(digests: &Digests, manifests: &[Object]) -> Vec<Value> {
    let mut entries: BTreeMap<&str, &str> = digests.iter().map(|(image, digest)| (&**image, &**digest)).collect();
    for listed in in_objects(manifests).into_iter().map(Image::of).filter(|image| image.digest.is_none()) {
        if let Some((_, digest)) = digests.iter().find(|(image, _)| Image::of(image).last_part() == listed.last_part())
        {
            entries.entry(listed.tagged).or_insert(digest);
        }
    }
    let entry = |(image, digest): (&str, &str)| match Image::of(image).tag {
        Some(tag) => json!({"name": image, "newTag": tag, "digest": digest}),
        None => json!({"name": image, "digest": digest}),
    };
    entries.into_iter().map(entry).collect()
}

/// Fails if an image of the build has no digest although all were to be pinned.
pub fn check_pinned<'a>(built: impl IntoIterator<Item = &'a Object>) -> Result<()> {
    let loose: Vec<&str> = in_objects(built).into_iter().filter(|image| Image::of(image).digest.is_none()).collect();
    if loose.is_empty() {
        return Ok(());
    }
    Err(Error::refused(text!("{PinDigests} cannot reach these images, which your overlay sets after it"; PinDigests))
        .list(loose)
        .hint(text!("give each its digest in the overlay, or set it with {Patch}"; Patch)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_no_tag() {
        let parts = |text| {
            let image = Image::of(text);
            (image.name, image.tag, image.digest)
        };
        assert_eq!(parts("r.test:5000/a/b"), ("r.test:5000/a/b", None, None));
        assert_eq!(parts("r.test:5000/b:v1@sha256:00"), ("r.test:5000/b", Some("v1"), Some("sha256:00")));
        assert_eq!(parts("b@sha256:00"), ("b", None, Some("sha256:00")));
    }
}
