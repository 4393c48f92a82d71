//! Between the values of attributes and the library's settings.

use bowline::{Error, OptionId, Result, Settings, ValueKind};

use super::kubernetes;
use super::schema::{self, PATCHES, PROVIDER_OPTIONS, TEXT_OPTIONS, name_of};
use super::value::Value;

/// The options that a resource sets. Each value that is known is checked.
pub fn of_resource(resource: &Value) -> Result<Settings> {
    let mut settings = read(resource, schema::resource_options())?;
    match resource.get(PATCHES) {
        Value::Null => {}
        _ if settings.has(OptionId::Patch) => {
            return Err(Error::usage("both `patch` and `patches` are set").hint("keep one"));
        }
        patches => drop(settings.set_content(OptionId::Patch, patches.words())?),
    }
    Ok(settings)
}

pub fn of_provider(provider: &Value) -> Result<Settings> {
    read(provider, PROVIDER_OPTIONS)
}

/// Everything that a run for this resource is told.
pub fn of_run(provider: &Value, resource: &Value) -> Result<Settings> {
    let mut settings = of_resource(resource)?.over(&of_provider(provider)?);
    kubernetes::add_to(&mut settings, cluster_of(provider, resource))?;
    Ok(settings)
}

pub fn cluster_of<'a>(provider: &'a Value, resource: &'a Value) -> &'a Value {
    Some(resource.get("kubernetes")).filter(|own| !own.is_null()).unwrap_or(provider.get("kubernetes"))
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

/// Fills in the attributes of an imported resource. The version and the usual branch stay unset, as in most modules.
pub fn write_to(resource: &mut Value, settings: &Settings) {
    let is_wanted = |option: &OptionId| {
        *option != OptionId::Version && !(*option == OptionId::Branch && settings.values(*option).eq(["main"]))
    };
    for option in schema::resource_options().filter(|option| settings.has(*option)).filter(is_wanted) {
        let value = match option.spec().kind {
            _ if schema::is_list(option) => Value::list_of(settings.values(option)),
            ValueKind::Switch => Value::Bool(settings.is_on(option)),
            _ => Value::Text(settings.values(option).collect()),
        };
        resource.set(&name_of(option), value);
    }
}
