//! The JSON Schema of the config file, derived from the table of options.

use serde_json::{Map, Value, json};

use super::config_file::{self, API_VERSION, FEATURE_GATES, PATCHES};
use super::{OptionId, ValueKind};

/// The JSON Schema of the config file, as text.
pub fn config_schema() -> String {
    let mut definitions: Map<_, _> = config_file::keys().map(|id| (id.to_string(), property(id))).collect();
    let gate = json!({
        "type": "object",
        "required": ["controller", "name", "enabled"],
        "additionalProperties": false,
        "properties": {"controller": {"type": "string"}, "name": {"type": "string"}, "enabled": {"type": "boolean"}},
    });
    let gates = json!({"description": "Features to turn on or off", "type": "array", "items": gate});
    definitions.insert(FEATURE_GATES.to_owned(), gates);
    definitions.insert(PATCHES.to_owned(), property(OptionId::Patch));

    // Some editors show only a description that stands beside the reference.
    let reference = |(key, definition): (&String, &Value)| {
        (key.clone(), json!({"$ref": format!("#/definitions/{key}"), "description": definition["description"]}))
    };
    let shared: Map<_, _> = definitions.iter().map(reference).collect();
    let mapping = |required: &str| {
        json!({
            "type": "object",
            "required": [required],
            "properties": shared,
            "patternProperties": {"^x-": {}},
            "additionalProperties": false,
        })
    };
    let mut schema = mapping("apiVersion");
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!("Bowline config file");
    schema["properties"]["apiVersion"] = json!({"description": "The version of this format", "const": API_VERSION});
    schema["properties"]["clusters"] = json!({
        "description": "The clusters of a fleet; each entry overrides the keys above",
        "type": "array", "minItems": 1, "items": mapping("name"),
    });
    let lists = config_file::keys().filter(|id| id.spec().is_list && *id != OptionId::Name).map(|id| id.spec().name);
    for key in lists.chain([FEATURE_GATES, PATCHES]) {
        schema["properties"]["clusters"]["items"]["properties"][format!("{key}+")] =
            json!({"$ref": format!("#/definitions/{key}"), "description": format!("Adds to the shared `{key}`")});
    }
    schema["definitions"] = definitions.into();
    format!("{schema:#}\n")
}

fn property(id: OptionId) -> Value {
    let spec = id.spec();
    let value = match spec.kind {
        ValueKind::Switch => json!({"type": "boolean"}),
        _ if id == OptionId::Patch => json!({"type": ["string", "object", "null"]}),
        _ if id == OptionId::Var => json!({"type": ["string", "object", "null"]}),
        _ if id == OptionId::Allow => {
            json!({"type": "string", "pattern": format!("^({})(:.+)?$", spec.choices.join("|"))})
        }
        _ if spec.choices.is_empty() => json!({"type": ["string", "integer", "null"]}),
        _ => json!({"enum": spec.choices}),
    };
    let mut property = if spec.is_list { json!({"anyOf": [{"type": "array", "items": value}, value]}) } else { value };
    property["description"] = json!(spec.help);
    property
}
