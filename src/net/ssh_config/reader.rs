//! Reads an ssh config file where ssh is not installed.
//!
//! It knows `Host`, `Include`, and `Match` on the host and the user. Where the answer rests on anything else it fails,
//! since a setting that is applied to the wrong host, or left out, would send the connection to the wrong place.

use std::path::{Path, PathBuf};

use wildmatch::WildMatch;

use super::{Destination, IDENTITY_FILE, KEYWORDS, Values};
use crate::error::{Error, Result};
use crate::files::read_text;

/// ssh has the same limit.
const DEEPEST_INCLUDE: usize = 16;
const MAX_BYTES: usize = 1 << 20;

/// Whether the lines of a block hold for the destination. For several conditions it is the least of them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holds {
    No,
    Unknown,
    Yes,
}

impl From<bool> for Holds {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

struct Reader<'a> {
    home: &'a Path,
    host: &'a str,
    values: Values,
}

pub fn read(config: &str, home: &Path, destination: &Destination<'_>) -> Result<Values> {
    let mut reader = Reader { home, host: destination.host, values: Values::default() };
    destination.user.inspect(|user| reader.values.add("user", user));
    destination.port.inspect(|port| reader.values.add("port", &port.to_string()));
    reader.read(config, Holds::Yes, 0)?;
    Ok(reader.values)
}

impl Reader<'_> {
    /// `outer` is for the block that includes this text.
    fn read(&mut self, text: &str, outer: Holds, depth: usize) -> Result<()> {
        let mut block = outer;
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let (keyword, rest) = line.split_at(line.find([' ', '\t', '=']).unwrap_or(line.len()));
            let (keyword, rest) = (keyword.to_ascii_lowercase(), rest.trim_start());
            let rest = rest.strip_prefix('=').unwrap_or(rest).trim_start();
            match keyword.as_str() {
                "host" => block = outer.min(matches_any(self.host, words(rest)?.iter().map(String::as_str)).into()),
                "match" => block = outer.min(self.conditions(&words(rest)?)?),
                _ if block == Holds::No => {}
                "include" if depth >= DEEPEST_INCLUDE => return Err(Error::new("its files include each other")),
                "include" => {
                    for pattern in words(rest)? {
                        for file in self.files_named(&pattern)? {
                            self.read(&read_text(&file, "`Include`", MAX_BYTES)?, block, depth + 1)?;
                        }
                    }
                }
                "canonicalizehostname" if !rest.eq_ignore_ascii_case("no") => {
                    return Err(needs_ssh("`CanonicalizeHostname`"));
                }
                _ if KEYWORDS.contains(&keyword.as_str()) => self.set(&keyword, rest, block)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn set(&mut self, keyword: &str, rest: &str, block: Holds) -> Result<()> {
        // Of the two ways to name a proxy, the first that is met counts.
        let keyword = if keyword == "proxyjump" { "proxycommand" } else { keyword };
        if keyword != IDENTITY_FILE && self.values.first(keyword).is_some() {
            return Ok(());
        }
        if block == Holds::Unknown {
            return Err(needs_ssh("one of its `Match` conditions"));
        }
        let value = if keyword == "proxycommand" { vec![rest.to_owned()] } else { words(rest)? };
        let [value] = &value[..] else {
            return Err(Error::new(format!("its `{keyword}` does not have exactly one value")));
        };
        if matches!(keyword, "hostname" | "user") && value.replace("%h", "").contains(['%', '$']) {
            return Err(needs_ssh(&format!("a token in its `{keyword}`")));
        }
        self.values.add(keyword, value);
        Ok(())
    }

    fn conditions(&self, words: &[String]) -> Result<Holds> {
        let (mut words, mut all) = (words.iter(), Holds::Yes);
        while let Some(word) = words.next() {
            let (name, inline) = word.split_once('=').map_or((word.as_str(), None), |(name, list)| (name, Some(list)));
            let (name, is_negated) = (name.trim_start_matches('!').to_ascii_lowercase(), name.starts_with('!'));
            // This word makes ssh read the whole file a second time, with the host's real name.
            if name == "final" {
                return Err(needs_ssh("`Match final`"));
            }
            let mut list = || inline.or_else(|| words.next().map(String::as_str)).unwrap_or_default();
            let is_host = |host: &str, list: &str| matches_any(&host.to_lowercase(), list.to_lowercase().split(','));
            let holds = match name.as_str() {
                "all" => Some(true),
                "canonical" => Some(false),
                "host" => Some(is_host(&self.values.host_name(self.host), list())),
                "originalhost" => Some(is_host(self.host, list())),
                _ => {
                    let list = list().split(',');
                    // Without a `User`, ssh compares with the name of the local account.
                    if name == "user" { self.values.first("user").map(|user| matches_any(user, list)) } else { None }
                }
            };
            all = all.min(holds.map_or(Holds::Unknown, |holds| (holds != is_negated).into()));
        }
        Ok(all)
    }

    /// The files that one argument of `Include` names, sorted. One that does not exist is passed over.
    fn files_named(&self, pattern: &str) -> Result<Vec<PathBuf>> {
        let path = pattern
            .strip_prefix("~/")
            .map_or_else(|| self.home.join(".ssh").join(pattern), |rest| self.home.join(rest));
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let in_folder = pattern.rsplit_once('/').is_some_and(|(folder, _)| folder.contains(['*', '?']));
        if in_folder || pattern.contains(['[', '%', '$']) || (pattern.starts_with('~') && !pattern.starts_with("~/")) {
            return Err(needs_ssh("the pattern of an `Include`"));
        }
        let is_named = |file: &PathBuf| {
            let found = file.file_name().unwrap_or_default().to_string_lossy();
            WildMatch::new(&name).matches(&found)
                && (name.starts_with('.') || !found.starts_with('.'))
                && file.is_file()
        };
        let entries = std::fs::read_dir(path.parent().unwrap_or(&path)).into_iter().flatten().flatten();
        let mut files: Vec<PathBuf> = entries.map(|entry| entry.path()).filter(is_named).collect();
        files.sort();
        Ok(files)
    }
}

/// A pattern that starts with `!` excludes a name, whatever the others say.
fn matches_any<'a>(name: &str, patterns: impl Iterator<Item = &'a str>) -> bool {
    let matching: Vec<&str> =
        patterns.filter(|pattern| WildMatch::new(pattern.trim_start_matches('!')).matches(name)).collect();
    !matching.is_empty() && !matching.iter().any(|pattern| pattern.starts_with('!'))
}

/// Splits a line's arguments, up to a comment. A backslash stays unless it escapes, since Windows paths have them.
fn words(text: &str) -> Result<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match (character, quote) {
            ('#', None) if word.is_none() => break,
            (' ' | '\t', None) => words.extend(word.take()),
            ('\\', _) => {
                let escaped = characters.next_if(|next| "\\\"'".contains(*next) || (*next == ' ' && quote.is_none()));
                word.get_or_insert_default().push(escaped.unwrap_or('\\'));
            }
            ('"' | '\'', None) => (quote, word) = (Some(character), Some(word.unwrap_or_default())),
            _ if quote == Some(character) => quote = None,
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    if quote.is_some() { Err(Error::new("one of its lines has a quote that is not closed")) } else { Ok(words) }
}

fn needs_ssh(what: &str) -> Error {
    Error::new(format!("only ssh can decide {what}, and it is not on `PATH`"))
}
