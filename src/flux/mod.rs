//! Typed views of Flux's objects, and of its CRDs and Deployments.
//!
//! A view has only the fields that Bowline reads. It ignores all others, so it fits every API version of its kind.
//! An absent field reads as empty.

mod chart;
mod crd;
mod deployment;
mod generator;
mod helm_release;
mod kind;
mod kustomization;
mod metadata;
mod object;
mod receiver;
mod request;
mod source;
mod status;
#[cfg(test)]
mod tests;
mod written;

use serde::de::DeserializeOwned;
use serde_json::Value;

pub use chart::{Access, Chart, ChartInstall};
pub use crd::{ApiType, Crd};
pub use deployment::{Deployment, Pod};
pub use generator::{ArtifactGenerator, CopyRule};
pub use helm_release::HelmRelease;
pub use kind::Kind;
pub use kustomization::{Kustomization, PostBuild, VariablesReference};
pub use metadata::{Metadata, Reference};
pub use object::{FluxObject, FluxObjects, Readiness};
pub use receiver::Receiver;
pub use request::ReconcileRequest;
pub use source::Source;
pub use status::{Condition, Conditions, InventoryEntry, Status};
pub use written::{WrittenKustomization, WrittenRelease, WrittenSource};

use crate::error::{Error, Result};
use crate::object::Object;

/// A typed reading of an [`Object`].
pub trait View: DeserializeOwned + Default {
    /// Reads a manifest that someone wrote, in which a field may have the wrong type.
    fn read(object: &Object) -> Result<Self> {
        // The API server drops a field that is null, and serde would refuse it.
        let view = Self::deserialize(&object.json).or_else(|_| Self::deserialize(without_nulls(object.json.clone())));
        view.map_err(|cause| Error::new(format!("{} does not fit its schema: {}", object.id(), without_value(&cause))))
    }

    /// Reads an object that the API server has validated, or that Bowline made.
    fn of(object: &Object) -> Self {
        Self::read(object).unwrap_or_default()
    }
}

/// A chart's `values` stay as they are, since a null there removes one of the chart's defaults.
fn without_nulls(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(name, value)| if name == "values" { (name, value) } else { (name, without_nulls(value)) })
            .collect(),
        scalar => scalar,
    }
}

/// serde quotes the value that it found, which may have been substituted from a Secret.
fn without_value(cause: &serde_json::Error) -> String {
    let expected = cause.to_string().rsplit_once(", expected ").map(|(_, expected)| expected.to_owned());
    format!("a field has the wrong type, where Flux expects {}", expected.as_deref().unwrap_or("another"))
}
