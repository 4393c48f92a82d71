//! One document that a person wrote for Bowline: as a type of ours, and with the line of each key.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser};

use super::scan::without_byte_order_mark;
use super::{Fault, documents};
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

/// Where the keys and list items near the top of a document are.
pub struct Outline(BTreeMap<Vec<String>, usize>);

/// A list or a mapping that is being read.
struct Open {
    is_mapping: bool,
    children: usize,
    /// The key or the index of the child that is being read.
    step: String,
}

impl Outline {
    /// Enough for an option of one cluster of a fleet.
    const DEPTH: usize = 3;

    /// `text` is one that [`documents`] accepts. A tag such as `!env` is refused, since nothing would act on it.
    pub fn of(text: &str, origin: &str) -> Result<Self> {
        let (mut lines, mut open) = (BTreeMap::new(), Vec::<Open>::new());
        for (event, span) in Parser::new_from_str(without_byte_order_mark(text)).map_while(Result::ok) {
            if event.tag().is_some_and(|tag| tag.core_suffix().is_none()) {
                let fault = Fault::Syntax("a tag such as `!env` or `!include` has no meaning here".to_owned());
                return Err(fault
                    .at(origin, span.start.line())
                    .without_hints()
                    .hint("write the value itself, in quotes if it starts with `!`"));
            }
            if let (Some(parent), true) = (open.last_mut(), event.is_node()) {
                let is_value = parent.is_mapping && parent.children % 2 == 1;
                if !parent.is_mapping {
                    parent.step = parent.children.to_string();
                } else if !is_value {
                    parent.step = event.scalar().map(|(key, _)| key.to_owned()).unwrap_or_default();
                }
                parent.children += 1;
                if !is_value && open.len() <= Self::DEPTH {
                    lines.insert(open.iter().map(|parent| parent.step.clone()).collect(), span.start.line());
                }
            }
            match event {
                Event::MappingStart { .. } => open.push(Open { is_mapping: true, children: 0, step: String::new() }),
                Event::SequenceStart { .. } => open.push(Open { is_mapping: false, children: 0, step: String::new() }),
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => drop(open.pop()),
                _ => {}
            }
        }
        Ok(Self(lines))
    }

    /// The line of a key or item. For one that an alias brought in, it is the line of that alias.
    pub fn line(&self, path: &[String]) -> usize {
        let Some((_, parent)) = path.split_last() else { return 1 };
        let merge = || self.0.get(&[parent, &["<<".to_owned()]].concat());
        self.0.get(path).or_else(merge).copied().unwrap_or_else(|| self.line(parent))
    }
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
        let outline = Outline::of(text, "c.yaml").unwrap();
        let line = |path: &str| outline.line(&path.split('.').map(str::to_owned).collect::<Vec<_>>());
        assert_eq!(["a.b", "list", "list.0.c", "list.1.d", "list.1.b", "list.2.b"].map(line), [2, 3, 4, 5, 6, 7]);
    }
}
