//! The JSON Schema of the config file, derived from the declaration of the options.

use clap::Arg;
use serde_json::{Map, Value, json};

use super::config_file::{self, API_VERSION, FEATURE_GATES};
use super::options;

pub fn schema() -> Value {
    let mut definitions: Map<_, _> =
        config_file::keys().map(|option| (options::name_of(option).to_owned(), property(option))).collect();
    let gate = json!({
        "type": "object",
        "required": ["controller", "name", "enabled"],
        "additionalProperties": false,
        "properties": {"controller": {"type": "string"}, "name": {"type": "string"}, "enabled": {"type": "boolean"}},
    });
    let gates = json!({"description": "Features to turn on or off", "type": "array", "items": gate});
    definitions.insert(FEATURE_GATES.to_owned(), gates);

    let shared: Map<_, _> =
        definitions.keys().map(|key| (key.clone(), json!({"$ref": format!("#/definitions/{key}")}))).collect();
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
    schema["properties"]["apiVersion"] = json!({"const": API_VERSION});
    schema["properties"]["clusters"] = json!({"type": "array", "minItems": 1, "items": mapping("name")});
    schema["definitions"] = definitions.into();
    schema
}

fn property(option: &Arg) -> Value {
    let choices: Vec<_> = option.get_possible_values().iter().map(|choice| choice.get_name().to_owned()).collect();
    let value = match () {
        () if options::is_switch(option) => json!({"type": "boolean"}),
        () if choices.is_empty() => json!({"type": ["string", "integer", "null"]}),
        () => json!({"enum": choices}),
    };
    let mut property =
        if options::is_list(option) { json!({"anyOf": [{"type": "array", "items": value}, value]}) } else { value };
    property["description"] = json!(option.get_help().map(ToString::to_string));
    property
}
