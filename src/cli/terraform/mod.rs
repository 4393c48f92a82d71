//! The Terraform and OpenTofu provider. It is the same program as the command line, and uses the same public API.
//!
//! | Module | Its job |
//! |---|---|
//! | `server`, `tls`, `protocol`, `value` | Speak plugin protocol 6 |
//! | `provider` | Decodes each call, and encodes its answer |
//! | `schema`, `secrets` | Make the attributes from the table of options |
//! | `options`, `kubernetes` | Turn the attributes' values back into settings |
//! | `resource`, `planning` | The life cycle of `bowline_bootstrap` |
//! | `adoption`, `notes` | What a resource keeps of an installation that it found, and where it remembers that |
//! | `diagnostics` | Errors and warnings |

mod adoption;
mod diagnostics;
mod install;
mod kubernetes;
mod notes;
mod options;
mod planning;
mod protocol;
mod provider;
mod resource;
mod schema;
mod secrets;
mod server;
mod tls;
mod value;

pub use install::install;
pub use server::{is_started_as_plugin, serve};

/// Each attribute that sets an option, as the reference of options prints it.
#[cfg(test)]
pub fn attributes_of(option: bowline::OptionId) -> Vec<String> {
    let in_provider = |name: String| format!("provider `{name}`");
    let mut names = match schema::attribute_of(option) {
        Some(name) if schema::PROVIDER_OPTIONS.contains(&option) => vec![in_provider(name)],
        name => Vec::from_iter(name.map(|name| format!("`{name}`"))),
    };
    if secrets::all().any(|secret| secret == option) {
        names.push(format!("`{}`", secrets::write_only(&secrets::name_of(option))));
    }
    if secrets::of_provider().any(|secret| secret == option) {
        names.push(in_provider(secrets::name_of(option)));
    }
    if option == bowline::OptionId::SecretEnv {
        names.push(format!("`{}`", secrets::write_only(secrets::ENTRIES)));
    }
    names
}
