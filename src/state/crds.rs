//! The API versions that a CRD serves and stores.

use crate::object::Object;

/// The API version and kind of each version that a CRD serves.
pub fn served_types(crd: &Object) -> impl Iterator<Item = (String, String)> {
    crd.list("/spec/versions").iter().filter(|version| version["served"] == true).map(|version| {
        let api_version = format!("{}/{}", crd.text("/spec/group"), version["name"].as_str().unwrap_or_default());
        (api_version, crd.text("/spec/names/kind").to_owned())
    })
}

/// The API version and kind in which a CRD's objects are stored, if that version is served.
pub fn stored_type(crd: &Object) -> Option<(String, String)> {
    let stored = format!("{}/{}", crd.text("/spec/group"), storage_version(crd));
    served_types(crd).find(|(api_version, _)| *api_version == stored)
}

pub fn storage_version(crd: &Object) -> &str {
    let stored = crd.list("/spec/versions").iter().find(|version| version["storage"] == true);
    stored.and_then(|version| version["name"].as_str()).unwrap_or_default()
}
