//! One document that a person wrote for Bowline: as a type of ours, and with the line of each key.

use bowline_yaml::Outline;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::read::{documents, explain};
use super::scan::without_byte_order_mark;
use crate::error::{Error, Result};

/// Reads the one document of a text, within the bounds of [`documents`].
pub fn from_str<T: DeserializeOwned>(text: &str, origin: &str) -> Result<T> {
    serde_json::from_value(only(documents(text, origin)?, origin)?).map_err(|cause| {
        // These faults quote the value, which may be a secret.
        let cause = cause.to_string();
        let quotes_value =
            ["invalid type", "invalid value", "unknown variant"].iter().any(|start| cause.starts_with(start));
        let start = if quotes_value { cause.rfind("expected").unwrap_or(cause.len()) } else { 0 };
        Error::new(format!("{origin} has a value that does not fit: {}", &cause[start..]))
    })
}

/// The document of a text that must have exactly one.
pub fn only(mut documents: Vec<Value>, origin: &str) -> Result<Value> {
    match documents.len() {
        0 => Err(Error::new(format!("{origin} is empty")).hint("write one YAML document there")),
        1 => Ok(documents.remove(0)),
        count => Err(Error::new(format!("{origin} holds {count} documents")).hint("keep one of them")),
    }
}

/// The lines of the keys of a text that [`documents`] accepts.
pub fn outline(text: &str, origin: &str) -> Result<Outline> {
    Outline::of(without_byte_order_mark(text)).map_err(|failure| explain(failure, origin))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typed_document_is_one_and_its_faults_quote_no_value() {
        #[derive(Debug, serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Settings {
            count: u8,
        }
        let read = |text| from_str::<Settings>(text, "c.yaml");
        assert_eq!(read("\u{feff}---\r\n---\r\n# note\r\ncount: 3\r\n---\r\n").unwrap().count, 3);
        assert!(read("count: 3\ncuont: 4").unwrap_err().message.contains("`cuont`"));
        assert!(!read("count: expected hunter2").unwrap_err().to_string().contains("hunter2"));
        assert_eq!(read("count: 3\n---\ncount: 4").unwrap_err().message, "c.yaml holds 2 documents");
        assert_eq!(read("# none").unwrap_err().message, "c.yaml is empty");
    }

    #[test]
    fn keys_and_items_have_their_lines() {
        let text = "\u{feff}a: &a\r\n  b: 1\r\nlist:\r\n- {c: [1, 2]}\r\n- d: 1\r\n  <<: *a\r\n- *a\r\n";
        let outline = outline(text, "c.yaml").unwrap();
        let line = |path: &str| outline.line(&path.split('.').map(str::to_owned).collect::<Vec<_>>());
        assert_eq!(["a.b", "list", "list.0.c", "list.1.d", "list.1.b", "list.2.b"].map(line), [2, 3, 4, 5, 6, 7]);
    }
}
