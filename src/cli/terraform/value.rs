//! Terraform's values, and their forms on the wire and in the state.

use std::collections::BTreeMap;

use bowline::{Error, Result};

use super::protocol::DynamicValue;

#[derive(Clone, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    /// It is known only once another resource has been applied.
    Unknown,
    Bool(bool),
    Number(u64),
    Text(String),
    List(Vec<Value>),
    Object(BTreeMap<String, Value>),
}

impl Value {
    pub fn decode(encoded: Option<&DynamicValue>) -> Result<Self> {
        match encoded {
            None => Ok(Self::Null),
            Some(encoded) if encoded.msgpack.is_empty() => Self::from_json(&encoded.json),
            Some(encoded) => {
                rmpv::decode::read_value(&mut &encoded.msgpack[..]).map_err(unreadable).and_then(Self::from_msgpack)
            }
        }
    }

    pub fn from_json(text: &[u8]) -> Result<Self> {
        serde_json::from_slice(text).map(Self::from_json_value).map_err(unreadable)
    }

    fn from_json_value(json: serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Null,
            Json::Bool(is_on) => Self::Bool(is_on),
            Json::Number(number) => number.as_u64().map_or(Self::Null, Self::Number),
            Json::String(text) => Self::Text(text),
            Json::Array(items) => Self::List(items.into_iter().map(Self::from_json_value).collect()),
            Json::Object(fields) => {
                Self::Object(fields.into_iter().map(|(name, field)| (name, Self::from_json_value(field))).collect())
            }
        }
    }

    fn from_msgpack(packed: rmpv::Value) -> Result<Self> {
        use rmpv::Value as Packed;
        let field = |(name, field): (Packed, Packed)| {
            Ok((name.as_str().unwrap_or_default().to_owned(), Self::from_msgpack(field)?))
        };
        Ok(match packed {
            Packed::Nil => Self::Null,
            Packed::Ext(..) => Self::Unknown,
            Packed::Boolean(is_on) => Self::Bool(is_on),
            Packed::String(text) => Self::Text(text.into_str().unwrap_or_default()),
            Packed::Array(items) => Self::List(items.into_iter().map(Self::from_msgpack).collect::<Result<_>>()?),
            Packed::Map(fields) => Self::Object(fields.into_iter().map(field).collect::<Result<_>>()?),
            number => Self::Number(
                number.as_u64().ok_or_else(|| Error::usage("every number here has to be whole, and not negative"))?,
            ),
        })
    }

    pub fn encode(&self) -> Option<DynamicValue> {
        let mut msgpack = Vec::new();
        rmpv::encode::write_value(&mut msgpack, &self.to_msgpack()).expect("writing to memory succeeds");
        Some(DynamicValue { msgpack, json: Vec::new() })
    }

    fn to_msgpack(&self) -> rmpv::Value {
        match self {
            Self::Null => rmpv::Value::Nil,
            Self::Unknown => rmpv::Value::Ext(0, vec![0]),
            Self::Bool(is_on) => (*is_on).into(),
            Self::Number(number) => (*number).into(),
            Self::Text(text) => text.as_str().into(),
            Self::List(items) => items.iter().map(Self::to_msgpack).collect(),
            Self::Object(fields) => rmpv::Value::Map(
                fields.iter().map(|(name, field)| (name.as_str().into(), field.to_msgpack())).collect(),
            ),
        }
    }

    pub fn is_null(&self) -> bool {
        *self == Self::Null
    }

    /// Whether no part of it is unknown.
    pub fn is_known(&self) -> bool {
        match self {
            Self::Unknown => false,
            Self::List(items) => items.iter().all(Self::is_known),
            Self::Object(fields) => fields.values().all(Self::is_known),
            _ => true,
        }
    }

    /// An attribute of an object, or null.
    pub fn get(&self, name: &str) -> &Self {
        static NULL: Value = Value::Null;
        if let Self::Object(fields) = self { fields.get(name).unwrap_or(&NULL) } else { &NULL }
    }

    /// Sets an attribute of an object, and leaves any other value as it is.
    pub fn set(&mut self, name: &str, value: Self) {
        if let Self::Object(fields) = self {
            fields.insert(name.to_owned(), value);
        }
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The text, unless it is empty. Modules often pass empty text for an input that is not used.
    pub fn given_text(&self) -> Option<&str> {
        self.text().filter(|text| !text.is_empty())
    }

    /// A single value, or each item of a list, as it would be written on the command line.
    pub fn words(&self) -> Vec<String> {
        match self {
            Self::Bool(is_on) => vec![is_on.to_string()],
            Self::Number(number) => vec![number.to_string()],
            Self::Text(text) => vec![text.clone()],
            Self::List(items) => items.iter().flat_map(Self::words).collect(),
            Self::Null | Self::Unknown | Self::Object(_) => Vec::new(),
        }
    }

    /// The value as a configuration writes it. Only single values and lists are ever suggested.
    pub fn literal(&self) -> String {
        match self {
            Self::Bool(is_on) => is_on.to_string(),
            Self::Number(number) => number.to_string(),
            // A string in a configuration is a template, in which `${` and `%{` have a meaning.
            Self::Text(text) => serde_json::json!(text).to_string().replace("${", "$${").replace("%{", "%%{"),
            Self::List(items) => format!("[{}]", items.iter().map(Self::literal).collect::<Vec<_>>().join(", ")),
            Self::Null | Self::Unknown | Self::Object(_) => "null".to_owned(),
        }
    }

    pub fn list_of(texts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::List(texts.into_iter().map(|text| Self::Text(text.into())).collect())
    }
}

/// The cause is left out, since it may quote a token.
fn unreadable(_: impl std::error::Error) -> Error {
    Error::new("Terraform sent a value that cannot be read")
}
