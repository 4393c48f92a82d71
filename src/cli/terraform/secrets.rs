//! The attributes that take a password or a key, and keep it out of the plan and the state.
//!
//! A resource has a write-only attribute for each. Terraform hands those to a plan and to an apply, but not to a
//! refresh or a destroy. It hands the provider's attributes to all four, so the provider has those that a destroy uses.

use bowline::{Command, OptionId, ValueKind};

use super::schema;
use super::value::Value;

/// The name, less `_wo`, of the attribute that maps entries of Secrets to their values.
pub const ENTRIES: &str = "secrets";

/// The options that name the file of a private key. Their attributes here take the key's text.
const KEY_FILES: [OptionId; 5] = [
    OptionId::PrivateKeyFile,
    OptionId::GithubAppPrivateKeyFile,
    OptionId::SopsAgeKeyFile,
    OptionId::GpgKeyRing,
    OptionId::SshSigningKeyFile,
];

pub fn all() -> impl Iterator<Item = OptionId> {
    schema::resource_options().filter(|option| option.spec().kind == ValueKind::Secret || KEY_FILES.contains(option))
}

pub fn of_provider() -> impl Iterator<Item = OptionId> {
    all().filter(|option| option.spec().commands.contains(&Command::Uninstall))
}

/// The name in the provider block, from which the name in the resource is made.
pub fn name_of(option: OptionId) -> String {
    match option {
        OptionId::GpgKeyRing => "gpg_key".to_owned(),
        _ => schema::name_of(option).trim_end_matches("_file").to_owned(),
    }
}

pub fn write_only(name: &str) -> String {
    format!("{name}_wo")
}

pub fn help(option: OptionId) -> String {
    match option.spec().kind {
        ValueKind::Secret => option.spec().help.to_owned(),
        _ => format!("The text of the key, in place of `{}`", schema::name_of(option)),
    }
}

/// An entry of a Secret. Its value reaches the library as a variable of the run's `Environment`.
pub struct Entry<'a> {
    pub name: &'a str,
    pub variable: String,
    pub value: &'a str,
}

pub fn entries(resource: &Value) -> Vec<Entry<'_>> {
    let Value::Object(values) = resource.get(&write_only(ENTRIES)) else { return Vec::new() };
    let numbered = values.iter().enumerate();
    let entries = numbered.filter_map(|(index, (name, value))| {
        Some(Entry { name, variable: format!("SECRETS_WO_{index}"), value: value.text()? })
    });
    entries.collect()
}
