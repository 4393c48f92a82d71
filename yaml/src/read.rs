//! Text to values.
//!
//! This takes the events of serde-saphyr's parser, not its serde interface, which does not tell a quoted scalar from a
//! plain one and so cannot type them as kustomize does.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{self, ErrorKind, Event, Parser, StrInput, Tag};

use crate::{Failure, Fault, MAX_COPIED_VALUES, MAX_DEPTH, MAX_LISTS_AND_MAPS, MAX_MANIFEST_BYTES, scalar};

const MAX_BLANKS: usize = 256;

/// The paths of a document's fields that have nothing after their colon. They read as null.
pub type Blanks = Vec<Vec<String>>;

/// All documents that are not empty.
pub fn read(text: &str, dialect: Dialect) -> Result<Vec<(Value, Blanks)>, Failure> {
    let options = granit_parser::options! { block_scalar_eof_without_line_feed: true };
    let parser = Parser::new_from_str_with_options(text, options);
    let mut reader = Reader {
        parser,
        dialect,
        line: 1,
        anchors: HashMap::new(),
        copied: Size::default(),
        collections: 0,
        blanks: Blanks::new(),
    };
    reader.documents().map_err(|fault| Failure { fault, line: reader.line })
}

/// The ways in which kustomize types an unquoted scalar.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// `yes` is text and `0644` is 420.
    Manifest,
    /// A manifest after kustomize has printed it and read it again.
    Built,
    /// For its own file and JSON patches: `yes` is true, a date is text, and the last of two equal keys counts.
    OldBooleans,
    /// Every scalar other than null is its text.
    Text,
}

/// Where a value sits, as far as that bears on its type: keys and an object's annotations are always text.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Root,
    Metadata,
    Annotations,
    Annotation,
    Key,
    Elsewhere,
}

impl Place {
    fn below(self, key: &str) -> Self {
        match (self, key) {
            (Self::Root, "metadata") => Self::Metadata,
            (Self::Metadata, "annotations") => Self::Annotations,
            (Self::Annotations, _) => Self::Annotation,
            _ => Self::Elsewhere,
        }
    }
}

#[derive(Default)]
struct Size {
    values: usize,
    bytes: usize,
}

impl Size {
    /// Counts a copy of the value placed at that depth, before it is made.
    fn add(&mut self, value: &Value, depth: usize) -> Result<(), Fault> {
        self.values += 1;
        self.bytes += value.as_str().map_or(0, str::len);
        if depth > MAX_DEPTH {
            return Err(Fault::TooDeep);
        }
        if self.values > MAX_COPIED_VALUES || self.bytes > MAX_MANIFEST_BYTES {
            return Err(Fault::TooManyCopies);
        }
        match value {
            Value::Array(items) => items.iter().try_for_each(|item| self.add(item, depth + 1)),
            Value::Object(fields) => fields.iter().try_for_each(|(key, field)| {
                self.bytes += key.len();
                self.add(field, depth + 1)
            }),
            _ => Ok(()),
        }
    }
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    dialect: Dialect,
    line: usize,
    anchors: HashMap<usize, Value>,
    copied: Size,
    collections: usize,
    /// Those of the current document. Each path grows towards the root as its parents end.
    blanks: Blanks,
}

impl<'a> Reader<'a> {
    fn documents(&mut self) -> Result<Vec<(Value, Blanks)>, Fault> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                Event::StreamEnd { .. } => return Ok(documents),
                event if event.is_node() => {
                    let document = self.value(event, Place::Root, 0)?;
                    if !document.is_null() {
                        documents.push((document, std::mem::take(&mut self.blanks)));
                    }
                }
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Result<Event<'a>, Fault> {
        match self.parser.next_event() {
            None => Ok(Event::stream_end()),
            Some(Ok((event, span))) => {
                self.line = span.start.line();
                Ok(event)
            }
            Some(Err(error)) => {
                self.line = error.marker().line();
                Err(match error.kind() {
                    ErrorKind::RecursionLimitExceeded => Fault::TooDeep,
                    ErrorKind::UnexpectedCharacter { .. } => syntax("unexpected character"),
                    _ => Fault::Syntax(error.info()),
                })
            }
        }
    }

    fn value(&mut self, event: Event<'a>, place: Place, depth: usize) -> Result<Value, Fault> {
        if depth > MAX_DEPTH {
            return Err(Fault::TooDeep);
        }
        self.collections += usize::from(matches!(event, Event::SequenceStart { .. } | Event::MappingStart { .. }));
        if self.collections > MAX_LISTS_AND_MAPS {
            return Err(Fault::TooManyCollections);
        }
        let anchor = event.anchor_id();
        let value = match event {
            Event::Scalar { value, style, .. } if style.is_folded() && self.dialect == Dialect::Built => {
                refolded(&value).into()
            }
            Event::Scalar { value, style, tag, .. } => self.scalar(&value, style.is_plain(), tag.as_deref(), place)?,
            Event::SequenceStart { .. } => self.list(depth + 1)?,
            Event::MappingStart { .. } => self.mapping(place, depth + 1)?,
            Event::Alias { anchor_id, .. } => {
                let value = self.anchors.get(&anchor_id).ok_or_else(|| syntax("an alias is inside its own anchor"))?;
                self.copied.add(value, depth)?;
                return Ok(value.clone());
            }
            _ => return Err(syntax("expected a value")),
        };
        if let Some(anchor) = anchor {
            self.copied.add(&value, depth)?;
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    fn list(&mut self, depth: usize) -> Result<Value, Fault> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(items.into()),
                event => {
                    let known = self.blanks.len();
                    items.push(self.value(event, Place::Elsewhere, depth)?);
                    self.blanks[known..].iter_mut().for_each(|path| path.insert(0, (items.len() - 1).to_string()));
                }
            }
        }
    }

    fn mapping(&mut self, place: Place, depth: usize) -> Result<Value, Fault> {
        let mut fields = Map::new();
        let mut merged = Vec::new();
        loop {
            let event = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                break;
            }
            let is_merge = event.scalar().is_some_and(|(text, style)| text == "<<" && style.is_plain());
            let Value::String(key) = self.value(event, Place::Key, depth)? else {
                return Err(syntax("a key must be text"));
            };
            if !is_merge && self.dialect != Dialect::OldBooleans && fields.contains_key(&key) {
                return Err(Fault::DuplicateKey(key));
            }
            let (event, known) = (self.next()?, self.blanks.len());
            let is_blank = event.scalar().is_some_and(|(_, style)| style.is_omitted());
            // Each path is as long as its field is deep, so their number needs a limit of its own.
            if is_blank && known < MAX_BLANKS {
                self.blanks.push(Vec::new());
            }
            let value = self.value(event, place.below(&key), depth)?;
            self.blanks[known..].iter_mut().for_each(|path| path.insert(0, key.clone()));
            match value {
                Value::Array(sources) if is_merge => merged.extend(sources),
                source if is_merge => merged.push(source),
                value => drop(fields.insert(key, value)),
            }
        }
        for source in merged {
            let Value::Object(source) = source else { return Err(syntax("`<<` takes a mapping or a list of them")) };
            for (key, value) in source {
                fields.entry(key).or_insert(value);
            }
        }
        Ok(fields.into())
    }

    fn scalar(&self, text: &str, is_plain: bool, tag: Option<&Tag>, place: Place) -> Result<Value, Fault> {
        if tag.is_some_and(|tag| tag.suffix().ends_with("binary")) {
            let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>());
            return Ok(String::from_utf8_lossy(&bytes.map_err(|_| syntax("`!!binary` takes base64"))?).into());
        }
        let is_typed = tag.map_or(is_plain, |tag| matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null")));
        let typed = match (place, self.dialect) {
            _ if !is_typed => None,
            (Place::Key, _) => None,
            (Place::Annotation, Dialect::Manifest | Dialect::Built) | (_, Dialect::Text) => {
                scalar::resolve(text).filter(Value::is_null)
            }
            (_, Dialect::Manifest | Dialect::Built) => {
                scalar::resolve(text).or_else(|| scalar::timestamp(text).map(Value::from))
            }
            (_, Dialect::OldBooleans) => scalar::resolve(text).or_else(|| scalar::old_boolean(text).map(Value::from)),
        };
        Ok(typed.unwrap_or_else(|| text.into()))
    }
}

/// In a `>` scalar, kustomize's printer adds an empty line wherever an indented line follows one that is not.
fn refolded(text: &str) -> String {
    // It prints these in quotes instead.
    if text.contains(" \n") || text.ends_with(' ') {
        return text.to_owned();
    }
    let (mut output, mut follows_unindented) = (String::new(), false);
    for line in text.split_inclusive('\n') {
        let is_indented = line.starts_with([' ', '\t']);
        if is_indented && follows_unindented {
            output.push('\n');
        }
        if line != "\n" {
            follows_unindented = !is_indented;
        }
        output += line;
    }
    output
}

fn syntax(cause: &str) -> Fault {
    Fault::Syntax(cause.to_owned())
}
