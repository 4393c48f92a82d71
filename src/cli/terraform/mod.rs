//! The Terraform and OpenTofu provider. It is the same program as the command line, and uses the same public API.
//!
//! `server` and `protocol` speak plugin protocol 6, `schema` makes attributes from the table of options, `options`
//! turns their values back into settings, and `resource` is the life cycle of `bowline_bootstrap`.

mod diagnostics;
mod install;
mod kubernetes;
mod options;
mod protocol;
mod provider;
mod resource;
mod schema;
mod server;
mod tls;
mod value;

pub use install::install;
pub use server::{is_started_as_plugin, serve};
