//! The `${…}` syntax of `postBuild`. It is a part of Bash's, with a few differences that are noted below.

use super::glob;
use crate::error::{Error, Result};

const MAX_NESTING: usize = 32;

/// The value of a variable, or `None` if it cannot be known. The flag tells whether the expression gives a default.
pub type Resolve<'a> = dyn FnMut(&str, bool) -> Option<String> + 'a;

/// Fills in every expression whose value can be known, and leaves the others as they are written.
pub fn substitute(text: &str, resolve: &mut Resolve<'_>) -> Result<String> {
    let (mut parser, mut output) = (Parser { rest: text, resolve, depth: 0 }, String::with_capacity(text.len()));
    while let Some(at) = parser.rest.find('$') {
        output += &parser.rest[..at];
        parser.rest = &parser.rest[at..];
        let start = parser.rest;
        if parser.eat("${") {
            let value = parser.expression().ok_or_else(|| malformed(start))?;
            output += value.as_deref().unwrap_or(&start[..start.len() - parser.rest.len()]);
        } else {
            parser.one_of(&["$$", "$"]);
            output.push('$');
        }
    }
    Ok(output + parser.rest)
}

/// Only the name is quoted, since the text around it may be a Secret's.
fn malformed(start: &str) -> Error {
    let name: String = start[2..].chars().take_while(is_in_name).take(64).collect();
    Error::new(format!("Flux cannot read the expression that starts with `${{{name}`")).hint(
        "write `$${` to keep it as it is, or annotate the object with `kustomize.toolkit.fluxcd.io/substitute: disabled`",
    )
}

fn is_in_name(letter: &char) -> bool {
    letter.is_alphanumeric() || *letter == '_'
}

/// Text, unless it depends on a variable whose value is unknown.
type Evaluated = Option<String>;

/// Its methods return `None` for malformed text.
struct Parser<'t, 'r, 'f> {
    rest: &'t str,
    resolve: &'r mut Resolve<'f>,
    depth: usize,
}

impl<'t> Parser<'t, '_, '_> {
    fn eat(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).inspect(|rest| self.rest = rest).is_some()
    }

    fn one_of(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        choices.iter().copied().find(|choice| self.eat(choice))
    }

    fn run_of(&mut self, test: impl Fn(&char) -> bool) -> Option<&'t str> {
        let (run, rest) = self.rest.split_at(self.rest.find(|letter| !test(&letter)).unwrap_or(self.rest.len()));
        self.rest = rest;
        (!run.is_empty()).then_some(run)
    }

    /// What follows `${`, up to and including its `}`.
    fn expression(&mut self) -> Option<Evaluated> {
        const OPERATORS: [&str; 20] = [
            ":=", ":-", ":?", ":+", "=", ":", ",,", "^^", ",^", "^,", ",", "^", "//", "/#", "/%", "/", "##", "#", "%%",
            "%",
        ];
        let is_length = self.eat("#");
        let name = self.run_of(is_in_name)?;
        let operator = if is_length { "length" } else { self.one_of(&OPERATORS).unwrap_or_default() };
        // Flux gives all five the meaning of `:-`.
        let is_default = OPERATORS[..5].contains(&operator);
        let mut arguments = Vec::new();
        match operator {
            _ if is_default => {
                while !self.rest.starts_with('}') {
                    arguments.push(self.argument(&['}'], false)?);
                }
            }
            ":" => {
                arguments.push(self.argument(&[':', '}'], false)?);
                if self.run_of(|letter| *letter == ':').is_some() {
                    arguments.push(self.argument(&['}'], false)?);
                }
            }
            "//" | "/#" | "/%" | "/" => {
                arguments.push(self.argument(&['/'], true)?);
                self.run_of(|letter| *letter == '/')?;
                if !self.rest.starts_with('}') {
                    arguments.push(self.argument(&['}'], true)?);
                }
            }
            "##" | "#" | "%%" | "%" => arguments.push(self.argument(&['}'], false)?),
            _ => {}
        }
        self.one_of(&["}"])?;
        Some(match ((self.resolve)(name, is_default), arguments.into_iter().collect::<Option<Vec<_>>>()) {
            (Some(value), _) if is_default && !value.is_empty() => Some(value),
            (Some(_), Some(arguments)) if is_default => Some(arguments.concat()),
            (Some(value), Some(arguments)) => Some(apply(operator, value, &arguments)?),
            _ => None,
        })
    }

    /// One nested expression, or some text up to the next one or to a character of `ends`.
    fn argument(&mut self, ends: &[char], has_escapes: bool) -> Option<Evaluated> {
        if self.eat("${") {
            self.depth += 1;
            let nested = if self.depth > MAX_NESTING { None } else { self.expression() };
            self.depth -= 1;
            return nested;
        }
        let mut text = String::new();
        while !self.rest.starts_with("${") {
            if has_escapes && let Some(escape) = self.one_of(&["$$", "\\/", "\\\\"]) {
                text += &escape[1..];
                continue;
            }
            let Some(letter) = self.rest.chars().next().filter(|letter| !ends.contains(letter)) else { break };
            text.push(letter);
            self.rest = &self.rest[letter.len_utf8()..];
        }
        (!text.is_empty()).then_some(Some(text))
    }
}

fn apply(operator: &str, value: String, arguments: &[String]) -> Option<String> {
    let (first, rest) = value.split_at(value.ceil_char_boundary(1));
    let reversed = |text: &str| text.chars().rev().collect::<String>();
    Some(match (operator, arguments) {
        ("length", _) => value.len().to_string(),
        (",,", _) => value.to_lowercase(),
        ("^^", _) => value.to_uppercase(),
        (",", _) => first.to_lowercase() + rest,
        ("^", _) => first.to_uppercase() + rest,
        (":", _) => return substring(value, arguments),
        // The text to replace is no pattern.
        ("/", [old, new @ ..]) => value.replacen(old, &new.concat(), 1),
        ("//", [old, new @ ..]) => value.replace(old, &new.concat()),
        ("/#", [old, new]) if value.starts_with(old) => format!("{new}{}", &value[old.len()..]),
        ("/%", [old, new]) if value.ends_with(old) => format!("{}{new}", &value[..value.len() - old.len()]),
        ("#" | "##", [pattern]) => trimmed(&value, pattern, operator == "##").to_owned(),
        ("%" | "%%", [pattern]) => reversed(trimmed(&reversed(&value), &reversed(pattern), operator == "%%")),
        _ => value,
    })
}

/// It counts bytes. A negative length, on which Flux panics, counts as malformed.
fn substring(value: String, arguments: &[String]) -> Option<String> {
    let Ok(numbers) = arguments.iter().map(|number| number.parse()).collect::<Result<Vec<i64>, _>>() else {
        return Some(value);
    };
    let size = value.len() as i64;
    let start = if numbers[0] < 0 { size.saturating_add(numbers[0]) } else { numbers[0] }.clamp(0, size);
    let end = numbers.get(1).map_or(size, |length| start.saturating_add(*length).min(size));
    Some(String::from_utf8_lossy(value.as_bytes().get(start as usize..usize::try_from(end).ok()?)?).into_owned())
}

/// The text without the shortest or longest start that matches. An empty start does not count.
fn trimmed<'a>(text: &'a str, pattern: &str, is_greedy: bool) -> &'a str {
    let mut ends = (1..=text.len()).filter(|end| text.is_char_boundary(*end) && glob::matches(pattern, &text[..*end]));
    &text[if is_greedy { ends.next_back() } else { ends.next() }.unwrap_or(0)..]
}
