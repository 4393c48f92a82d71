//! Values to text, byte for byte as kustomize prints them.

use serde_json::{Map, Number, Value};

use crate::scalar::is_ambiguous;

/// Text is folded at the first space past this column.
const WIDTH: usize = 80;
/// A longer key needs the explicit `? key` form.
const MAX_SIMPLE_KEY_BYTES: usize = 128;

/// One document, without a `---` line.
pub fn emit(value: &Value) -> String {
    emit_indented(value, 0)
}

/// A mapping or list as it is printed that many columns in.
pub fn emit_indented(value: &Value, indent: usize) -> String {
    let mut printer = Printer::default();
    printer.start_line(indent);
    printer.value(value, indent, indent + 2);
    printer.start_line(0);
    printer.output
}

/// Kustomize's order of keys: letters after other characters, and runs of digits by their value.
pub fn sorts_before(left: &str, right: &str) -> bool {
    let Some(((at, ours), theirs)) = left.char_indices().zip(right.chars()).find(|((_, ours), theirs)| ours != theirs)
    else {
        return left.len() < right.len();
    };
    match (ours.is_alphabetic(), theirs.is_alphabetic()) {
        (true, true) => ours < theirs,
        (true, false) => false,
        (false, true) => true,
        (false, false) => {
            let start = left[..at].trim_end_matches(|c: char| c.is_ascii_digit()).len();
            let rank = |key: &str, differing: char| {
                let digits = key[start..].split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
                let significant = digits.trim_start_matches('0');
                (significant.len(), significant.to_owned(), digits.len(), differing)
            };
            rank(left, ours) < rank(right, theirs)
        }
    }
}

/// A merge sort, since that order has cycles (`a2`, `a10`, `a1b`), on which the library's sort may panic.
fn sorted<'a>(mut fields: Vec<(&'a String, &'a Value)>) -> Vec<(&'a String, &'a Value)> {
    if fields.is_sorted_by(|left, right| sorts_before(left.0, right.0)) {
        return fields;
    }
    let mut later = sorted(fields.split_off(fields.len() / 2)).into_iter().peekable();
    let mut merged = Vec::new();
    for field in sorted(fields) {
        merged.extend(std::iter::from_fn(|| later.next_if(|other| sorts_before(other.0, field.0))));
        merged.push(field);
    }
    merged.extend(later);
    merged
}

#[derive(Default)]
struct Printer {
    output: String,
    column: usize,
}

impl Printer {
    fn write(&mut self, text: &str) {
        self.output.push_str(text);
        self.column += text.chars().count();
    }

    fn end_line(&mut self) {
        self.output.push('\n');
        self.column = 0;
    }

    fn start_line(&mut self, indent: usize) {
        if self.column > 0 {
            self.end_line();
        }
        self.output.extend(std::iter::repeat_n(' ', indent));
        self.column = indent;
    }

    /// Prints from the current column. Further entries start at `indent`, further lines of a string at `text_indent`.
    fn value(&mut self, value: &Value, indent: usize, text_indent: usize) {
        match value {
            Value::Object(fields) if !fields.is_empty() => self.mapping(fields, indent),
            Value::Array(items) if !items.is_empty() => {
                for (index, item) in items.iter().enumerate() {
                    if index > 0 {
                        self.start_line(indent);
                    }
                    self.write("- ");
                    self.value(item, indent + 2, indent + 2);
                }
            }
            Value::String(text) => self.string(text, Some(text_indent)),
            Value::Number(number) => self.write(&in_go_form(number)),
            other => self.write(&other.to_string()),
        }
    }

    fn mapping(&mut self, fields: &Map<String, Value>, indent: usize) {
        let inner = indent + 2;
        for (index, (key, value)) in sorted(fields.iter().collect()).into_iter().enumerate() {
            if index > 0 {
                self.start_line(indent);
            }
            if key.len() > MAX_SIMPLE_KEY_BYTES || key.contains(['\n', '\r']) {
                self.write("? ");
                self.string(key, Some(inner));
                self.start_line(indent);
                self.write(": ");
                self.value(value, inner, inner);
                continue;
            }
            // Kustomize leaves this one unquoted, and so makes a merge of it.
            if key == "<<" {
                self.write("\"<<\"")
            } else {
                self.string(key, None)
            }
            self.write(":");
            match value {
                Value::Object(fields) if !fields.is_empty() => self.start_line(inner),
                Value::Array(items) if !items.is_empty() => self.start_line(indent),
                _ => self.write(" "),
            }
            self.value(value, self.column, inner);
        }
    }

    /// Without an indent the string stays on one line.
    fn string(&mut self, text: &str, indent: Option<usize>) {
        let is_multiline = text.contains('\n');
        let needs_escapes = !text.chars().all(|c| c == '\n' || is_printable(c))
            || is_multiline && (text.contains(" \n") || text.ends_with(' '));
        match indent {
            _ if needs_escapes || is_ambiguous(text) => self.folded(&escaped(text), "\"", indent),
            Some(indent) if is_multiline => self.literal(text, indent),
            _ if can_be_plain(text) => self.folded(text, "", indent),
            _ => self.folded(&text.replace('\'', "''"), "'", indent),
        }
    }

    fn folded(&mut self, text: &str, quote: &str, indent: Option<usize>) {
        self.write(quote);
        let mut rest = text;
        while let Some((word, after)) = rest.split_once(' ') {
            self.write(word);
            rest = after;
            // A line's leading spaces are dropped on reading, and only double quotes can protect them.
            let more_spaces = after.starts_with(' ');
            let can_fold = !word.is_empty() && !after.is_empty() && (!more_spaces || quote == "\"");
            match indent {
                Some(indent) if can_fold && self.column > WIDTH => {
                    self.start_line(indent);
                    self.write(if more_spaces { "\\" } else { "" });
                }
                _ => self.write(" "),
            }
        }
        self.write(rest);
        self.write(quote);
    }

    fn literal(&mut self, text: &str, indent: usize) {
        self.write(if text.starts_with([' ', '\n']) { "|2" } else { "|" });
        match text.strip_suffix('\n') {
            None => self.write("-"),
            Some(rest) if rest.is_empty() || rest.ends_with('\n') => self.write("+"),
            Some(_) => {}
        }
        self.end_line();
        for line in text.split_terminator('\n') {
            if !line.is_empty() {
                self.start_line(indent);
                self.write(line);
            }
            self.end_line();
        }
    }
}

fn can_be_plain(text: &str) -> bool {
    let starts_with_indicator = text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || ["---", "...", "- ", "? "].iter().any(|start| text.starts_with(start))
        || matches!(text, "-" | "?");
    !(starts_with_indicator || text.ends_with([' ', ':']) || text.contains(": ") || text.contains(" #"))
}

/// Unlike kustomize this escapes U+2028 and U+2029, which only YAML 1.1 takes for line breaks.
fn is_printable(c: char) -> bool {
    matches!(c, ' '..='~' | '\u{a0}'..='\u{fffd}') && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}')
}

fn escaped(text: &str) -> String {
    const NAMED: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{2028}\u{2029}";
    const NAMES: &str = "0abtnvfre\"\\NLP";
    let mut output = String::with_capacity(text.len());
    for c in text.chars() {
        match (NAMED.chars().zip(NAMES.chars()).find(|(named, _)| *named == c), u32::from(c)) {
            (Some((_, name)), _) => output.extend(['\\', name]),
            _ if is_printable(c) => output.push(c),
            (_, code @ ..=0xff) => output += &format!("\\x{code:02X}"),
            (_, code @ ..=0xffff) => output += &format!("\\u{code:04X}"),
            (_, code) => output += &format!("\\U{code:08X}"),
        }
    }
    output
}

fn in_go_form(number: &Number) -> String {
    let Some(float) = number.as_f64().filter(|_| number.is_f64()) else { return number.to_string() };
    let scientific = format!("{float:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) if !(-4..6).contains(&exponent) => format!("{digits}e{exponent:+03}"),
        _ => float.to_string(),
    }
}
