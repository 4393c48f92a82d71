//! The files of a cluster's `flux-system` folder: how they are made, and how choices are read back from them.

pub mod added;
pub mod build;
pub mod carry;
pub mod components;
pub mod compose;
pub mod culprit;
mod customisation;
pub mod folder;
pub mod images;
pub mod in_force;
mod installed;
pub mod patches;
mod presets;
pub mod receiver;
mod record;
pub mod release;
mod request;
pub mod selection;
mod shards;
pub mod sync;
pub mod sync_file;
pub mod sync_source;
#[cfg(test)]
mod tests;
pub mod variables;

pub use folder::FluxFolder;
pub use installed::Installed;
pub use record::Record;
pub use request::{ClusterRequest, Inputs};

use crate::error::{Error, Result};
use crate::object::Object;
use crate::yaml;

/// The objects in a manifest file, with lists unpacked.
pub fn objects_in(text: &str, origin: &str) -> Result<Vec<Object>> {
    let mut objects = Vec::new();
    for mut document in yaml::documents(text, origin)? {
        let is_list = document["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
        let documents = match document.get_mut("items").and_then(|items| items.as_array_mut()) {
            Some(items) if is_list => std::mem::take(items),
            _ => vec![document],
        };
        for document in documents {
            objects.push(Object::checked(document, origin)?);
        }
    }
    Ok(objects)
}

/// The objects in Flux's components, less the CRDs, which would take most of the time to parse.
pub fn without_crds(components: &str) -> Result<Vec<Object>> {
    let documents = yaml::split(components).into_iter().filter(|document| !yaml::is_crd(document));
    Ok(documents.map(|document| objects_in(document, "the components")).collect::<Result<Vec<_>>>()?.concat())
}

/// Refuses a Secret whose values anyone who reads the repository could read.
pub fn refuse_plain_secret(object: &Object, origin: &str) -> Result<()> {
    let has_values = |field| object.at(field).as_object().is_some_and(|values| !values.is_empty());
    if object.kind() == "Secret" && !object.is_encrypted() && (has_values("/data") || has_values("/stringData")) {
        return Err(Error::new(format!("{origin} holds the plain {}, which would be committed to Git", object.id()))
            .hint("take it out and create it in the cluster, or encrypt it with SOPS"));
    }
    Ok(())
}
