//! Finds and rewrites fields of block-style YAML by their indentation.
//!
//! This reads the layouts that people write, and can misread others: `edit` parses every result before it trusts it.

use std::ops::Range;

use bowline_yaml::{emit_indented, sorts_before};
use serde_json::{Value, json};

use super::documents;
use super::scan::{is_blank_or_comment, is_document_start};

/// A document's lines, each with its ending.
pub struct Lines<'a> {
    lines: Vec<&'a str>,
    pub newline: &'static str,
}

struct Field {
    key: String,
    /// From the key's line to the last line of its value, without the comments that follow.
    lines: Range<usize>,
    indent: usize,
    /// Where the key's line goes on after the colon.
    after_colon: usize,
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn is_item(line: &str) -> bool {
    line.trim_start().strip_prefix('-').is_some_and(|rest| rest.starts_with(char::is_whitespace))
}

fn parse(text: &str) -> Option<Value> {
    documents(text, "").ok()?.pop()
}

/// The comment at the end of a line, with the spaces before it.
fn trailing_comment(line: &str) -> &str {
    let line = line.trim_end_matches(['\r', '\n']);
    let is_comment = |at: &usize| parse(&line[..*at]) == parse(line);
    line.match_indices(" #").map(|(at, _)| at).find(is_comment).map_or("", |at| &line[line[..at].trim_end().len()..])
}

impl<'a> Lines<'a> {
    /// The text must end with a line break.
    pub fn new(text: &'a str, newline: &'static str) -> Self {
        Self { lines: text.split_inclusive('\n').collect(), newline }
    }

    /// Writes the field at the path afresh, or removes it. The empty path is the whole document.
    pub fn write(&self, path: &[&str], value: Option<&Value>) -> Option<String> {
        let Some((key, parents)) = path.split_last() else {
            return Some(self.replace(self.body(), &emit_indented(value?, 0)));
        };
        let (siblings, end, indent) = self.fields_at(parents)?;
        let mut text = value.map_or_else(String::new, |value| self.print(key, value, indent));
        if let Some(field) = siblings.iter().find(|field| field.key == *key) {
            if let Some(line_end) = text.find('\n') {
                text.insert_str(line_end, trailing_comment(self.lines[field.lines.start]));
            }
            return Some(self.replace(field.lines.clone(), &text));
        }
        let is_sorted = siblings.is_sorted_by(|left, right| sorts_before(&left.key, &right.key));
        let preceding = siblings.iter().take_while(|field| !is_sorted || sorts_before(&field.key, key)).last();
        let at = preceding.map(|field| field.lines.end).or(siblings.first().map(|field| field.lines.start));
        Some(self.replace(at.unwrap_or(end)..at.unwrap_or(end), &text))
    }

    /// Adds an item at the end of a top-level list.
    pub fn append(&self, key: &str, item: &Value) -> Option<String> {
        let field = self.top_level(key)?;
        if let Some(first) = self.items(&field).first() {
            let text = emit_indented(&json!([item]), indent_of(self.lines[first.start]));
            return Some(self.replace(field.lines.end..field.lines.end, &text));
        }
        let (text, commas) = self.flow_list(&field)?;
        let plain = emit_indented(item, 0);
        let is_plain = parse(&format!("[{plain}]")) == Some(json!([item]));
        let item = if is_plain { plain.trim_end().to_owned() } else { item.to_string() };
        let last = content(&text, commas[commas.len() - 2] + 1..commas[commas.len() - 1]);
        let (at, addition) = match last {
            Some(last) => (last.end, format!(", {item}")),
            None if commas.len() == 2 => (commas[0] + 1, item),
            None => (commas[commas.len() - 2] + 1, format!(" {item},")),
        };
        Some(self.splice(field.lines, &format!("{}{addition}{}", &text[..at], &text[at..])))
    }

    /// Removes an item of a top-level list; with the only one goes the key.
    pub fn remove_item(&self, key: &str, index: usize) -> Option<String> {
        let field = self.top_level(key)?;
        let items = self.items(&field);
        if let Some(item) = items.get(index) {
            let comments = self.lines[field.lines.start + 1..item.start].concat();
            return Some(match items.len() {
                1 => self.splice(field.lines.start..item.end, &comments),
                _ => self.splice(item.clone(), ""),
            });
        }
        let (mut text, commas) = self.flow_list(&field)?;
        let (before, after) = (*commas.get(index)?, *commas.get(index + 1)?);
        let item = content(&text, before + 1..after)?;
        if index == 0 {
            let next = after + 1 + indent_of(&text[after + 1..]);
            text.replace_range(item.start..next, "");
        } else if text[before + 1..item.start].contains('#') {
            text.replace_range(item.start..if text[after..].starts_with(',') { after + 1 } else { item.end }, "");
        } else {
            text.replace_range(before..item.end, "");
        }
        Some(self.splice(field.lines, &text))
    }

    fn splice(&self, range: Range<usize>, text: &str) -> String {
        [&self.lines[..range.start], &[text], &self.lines[range.end..]].concat().concat()
    }

    fn replace(&self, range: Range<usize>, printed: &str) -> String {
        self.splice(range, &printed.replace('\n', self.newline))
    }

    /// Prints a field. A list is indented below its key if the document's first list is.
    fn print(&self, key: &str, value: &Value, indent: usize) -> String {
        if value.as_array().is_some_and(|items| !items.is_empty()) {
            let step = self.fields(self.body()).iter().find_map(|field| {
                self.items(field).first().map(|item| indent_of(self.lines[item.start]).saturating_sub(field.indent))
            });
            let key = emit_indented(&json!({ key: [] }), indent).replace(" []\n", "\n");
            return key + &emit_indented(value, indent + step.unwrap_or(0));
        }
        emit_indented(&json!({ key: value }), indent)
    }

    /// The lines between the leading comments and marker, and the end marker if there is one.
    fn body(&self) -> Range<usize> {
        let is_preamble = |line: &&&str| {
            line.starts_with('%') || is_blank_or_comment(if is_document_start(line) { &line[3..] } else { line })
        };
        let start = self.lines.iter().take_while(is_preamble).count();
        let is_end = |line: &&str| line.trim_end() == "..." || is_document_start(line);
        start..self.lines.iter().skip(start + 1).position(is_end).map_or(self.lines.len(), |count| start + 1 + count)
    }

    fn top_level(&self, key: &str) -> Option<Field> {
        self.fields(self.body()).into_iter().find(|field| field.key == key)
    }

    /// The fields of the mapping at a path, the line after it, and its indent.
    fn fields_at(&self, path: &[&str]) -> Option<(Vec<Field>, usize, usize)> {
        let (mut range, mut indent) = (self.body(), 0);
        for key in path {
            let field = self.fields(range).into_iter().find(|field| field.key == *key)?;
            (range, indent) = (field.lines.start + 1..field.lines.end, field.indent + 2);
        }
        let fields = self.fields(range.clone());
        let indent = fields.first().map_or(indent, |field| field.indent);
        Some((fields, range.end, indent))
    }

    fn fields(&self, range: Range<usize>) -> Vec<Field> {
        let entries = self.entries(range, |line| !is_item(line) && !line.trim_start().starts_with([']', '}']));
        let field = |lines: Range<usize>| {
            let line = self.lines[lines.start];
            let colons = line.match_indices(':').map(|(at, _)| at + 1);
            colons.filter(|at| line[*at..].starts_with(char::is_whitespace)).find_map(|after_colon| {
                let key = parse(&line[..after_colon])?.as_object()?.keys().next()?.clone();
                Some(Field { key, lines: lines.clone(), indent: indent_of(line), after_colon })
            })
        };
        entries.into_iter().filter_map(field).collect()
    }

    fn items(&self, field: &Field) -> Vec<Range<usize>> {
        self.entries(field.lines.start + 1..field.lines.end, is_item)
    }

    /// Groups lines under those at the outermost indent that can start an entry.
    fn entries(&self, range: Range<usize>, can_start: fn(&str) -> bool) -> Vec<Range<usize>> {
        let mut entries: Vec<Range<usize>> = Vec::new();
        let mut outermost = None;
        // In a block scalar, lines that look like comments are text.
        let mut block_scalar_parent = None;
        for index in range.filter(|index| !self.lines[*index].trim().is_empty()) {
            let (line, indent) = (self.lines[index], indent_of(self.lines[index]));
            block_scalar_parent = block_scalar_parent.filter(|parent| indent > *parent);
            if block_scalar_parent.is_none() {
                if is_blank_or_comment(line) {
                    continue;
                }
                block_scalar_parent = block_scalar_parent_of(line);
            }
            if indent == *outermost.get_or_insert(indent) && can_start(line) {
                entries.push(index..index + 1);
            } else if let Some(entry) = entries.last_mut() {
                entry.end = index + 1;
            }
        }
        entries
    }

    /// The text of a field that holds a flow list of scalars, and the places of its brackets and commas.
    fn flow_list(&self, field: &Field) -> Option<(String, Vec<usize>)> {
        let text = self.lines[field.lines.clone()].concat();
        let marks = significant(&text, field.after_colon..text.len()).filter(|(_, c)| "[,]".contains(*c));
        let marks: Vec<usize> = marks.map(|(at, _)| at).collect();
        (marks.len() >= 2).then_some((text, marks))
    }
}

/// If the line opens a block scalar, the column that its text must be indented beyond.
fn block_scalar_parent_of(line: &str) -> Option<usize> {
    let code = line.split(" #").next()?.trim_end();
    let before =
        code.trim_end_matches(|c: char| c.is_ascii_digit() || c == '+' || c == '-').strip_suffix(['|', '>'])?;
    let key_column = before.find(|c| c != ' ' && c != '-');
    before.ends_with(' ').then(|| key_column.unwrap_or(indent_of(line)))
}

/// The characters of flow text that are neither spaces, nor in comments, nor between quotes.
fn significant(text: &str, range: Range<usize>) -> impl Iterator<Item = (usize, char)> {
    let (mut closer, mut previous) = (None, ' ');
    text[range.clone()].char_indices().map(move |(at, c)| (range.start + at, c)).filter(move |&(_, c)| {
        let follows = std::mem::replace(&mut previous, c);
        match closer {
            Some(end) if c != end => return false,
            Some(_) => closer = None,
            None if c == '#' && follows.is_whitespace() => closer = Some('\n'),
            None if "'\"".contains(c) && !follows.is_alphanumeric() => closer = Some(c),
            None => {}
        }
        closer != Some('\n') && !c.is_whitespace()
    })
}

/// The part of the range that holds an item, if it holds one.
fn content(text: &str, range: Range<usize>) -> Option<Range<usize>> {
    let (start, _) = significant(text, range.clone()).next()?;
    significant(text, range).last().map(|(at, c)| start..at + c.len_utf8())
}
