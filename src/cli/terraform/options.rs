//! Between the values of attributes and the library's settings.

use bowline::{Error, OptionId, Result, Settings, ValueKind};

use super::schema::{self, PATCHES, PROVIDER_OPTIONS, TEXT_OPTIONS, name_of};
use super::value::Value;
use super::{kubernetes, secrets};

/// The options that a resource sets. Each value that is known is checked.
pub fn of_resource(resource: &Value) -> Result<Settings> {
    let mut settings = read(resource, schema::resource_options())?;
    match resource.get(PATCHES) {
        Value::Null => {}
        _ if settings.has(OptionId::Patch) => return Err(both_are_set("patch", PATCHES)),
        patches => drop(settings.set_content(OptionId::Patch, patches.words())?),
    }
    for option in secrets::all() {
        let name = secrets::write_only(&secrets::name_of(option));
        let Some(secret) = resource.get(&name).given_text() else { continue };
        if settings.has(option) {
            return Err(both_are_set(&name_of(option), &name));
        }
        set_secret(&mut settings, option, secret)?;
    }
    let entries = secrets::entries(resource);
    if !entries.is_empty() {
        let mut sources: Vec<String> = settings.values(OptionId::SecretEnv).map(str::to_owned).collect();
        sources.extend(entries.iter().map(|entry| format!("{}={}", entry.name, entry.variable)));
        let with_form = |error: Error| error.hint("each key of `secrets_wo` has the form `[NAMESPACE/]NAME:KEY`");
        settings.set_list(OptionId::SecretEnv, sources).map_err(with_form)?;
    }
    Ok(settings)
}

pub fn of_provider(provider: &Value) -> Result<Settings> {
    let mut settings = read(provider, PROVIDER_OPTIONS)?;
    for option in secrets::of_provider() {
        if let Some(secret) = provider.get(&secrets::name_of(option)).given_text() {
            set_secret(&mut settings, option, secret)?;
        }
    }
    Ok(settings)
}

/// Everything that a run for this resource is told.
pub fn of_run(provider: &Value, resource: &Value) -> Result<Settings> {
    let mut settings = of_resource(resource)?.over(&of_provider(provider)?);
    kubernetes::add_to(&mut settings, provider, resource)?;
    Ok(settings)
}

pub fn both_are_set(one: &str, other: &str) -> Error {
    Error::usage(format!("both `{one}` and `{other}` are set")).hint("keep one")
}

fn read(object: &Value, options: impl IntoIterator<Item = OptionId>) -> Result<Settings> {
    let mut settings = Settings::default();
    for option in options {
        match object.get(&name_of(option)) {
            // Modules often pass empty text for an input that is not used.
            value if value.is_null() || !value.is_known() || value.text() == Some("") => continue,
            value if TEXT_OPTIONS.contains(&option) => settings.set_content(option, value.words())?,
            value => settings.set_list(option, value.words())?,
        };
    }
    Ok(settings)
}

fn set_secret(settings: &mut Settings, option: OptionId, secret: &str) -> Result<()> {
    match option.spec().kind {
        ValueKind::Secret => settings.set(option, secret).map(drop),
        _ => settings.set_content(option, [secret]).map(drop),
    }
}

/// The attributes of a resource with these options. The version and the usual branch stay unset, as in most modules.
pub fn attributes_for(settings: &Settings) -> impl Iterator<Item = (OptionId, Value)> {
    let is_wanted = |option: &OptionId| match option {
        OptionId::Version => false,
        OptionId::Branch if settings.values(*option).eq(["main"]) => false,
        _ => settings.has(*option),
    };
    schema::resource_options().filter(is_wanted).map(|option| (option, value_of(option, settings.values(option))))
}

/// An attribute's value for the words that the command line would be given.
pub fn value_of<'a>(option: OptionId, words: impl IntoIterator<Item = &'a str>) -> Value {
    if schema::is_list(option) {
        return Value::list_of(words);
    }
    let word: String = words.into_iter().collect();
    match option.spec().kind {
        ValueKind::Switch => Value::Bool(word == "true"),
        ValueKind::Number => word.parse().map_or(Value::Text(word), Value::Number),
        _ => Value::Text(word),
    }
}
