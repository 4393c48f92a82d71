//! OCI registries: the digests of images, and commits as Flux artifacts.

mod checkout;
mod client;
mod failure;
mod layer;
mod login;
mod publish;

pub use checkout::CheckedOut;
pub use client::{Registry, RegistryAccess};
pub use layer::Layer;
