//! Changes one field of a document and keeps the rest of its text.

use serde_json::{Map, Value};

use super::documents;
use super::lines::Lines;
use super::scan::without_byte_order_mark;
use crate::error::{Error, Result};

const ORIGIN: &str = "the document to edit";

/// Sets or removes a field, making its parents as needed. A new key goes where it sorts if its siblings are sorted.
pub fn set(document: &str, path: &[&str], value: Option<&Value>) -> Result<String> {
    edit(document, path, |root| assign(root, path, value), |_| None)
}

/// Adds a string to a top-level list, unless it is there.
pub fn add_entry(document: &str, key: &str, entry: &str) -> Result<String> {
    let change = |root: &mut Value| {
        let mut entries = list(root, key)?;
        if entries.iter().all(|present| present != entry) {
            entries.push(entry.into());
        }
        assign(root, &[key], Some(&entries.into()))
    };
    edit(document, &[key], change, |lines| lines.append(key, &entry.into()))
}

/// Removes a string from a top-level list, and the key with the last one.
pub fn remove_entry(document: &str, key: &str, entry: &str) -> Result<String> {
    let mut text = document.to_owned();
    while let Some(index) = list(&parse(&text)?, key)?.iter().position(|present| present == entry) {
        let change = |root: &mut Value| {
            let mut entries = list(root, key)?;
            entries.remove(index);
            assign(root, &[key], (!entries.is_empty()).then(|| entries.into()).as_ref())
        };
        text = edit(&text, &[key], change, |lines| lines.remove_item(key, index))?;
    }
    Ok(text)
}

/// Tries `in_place`, then writes ever larger parts along the path afresh, until the text means what `change` made.
fn edit(
    document: &str,
    path: &[&str],
    change: impl FnOnce(&mut Value) -> Result<()>,
    in_place: impl FnOnce(&Lines) -> Option<String>,
) -> Result<String> {
    let text = without_byte_order_mark(document);
    let mark = &document[..document.len() - text.len()];
    let newline =
        if text.split_inclusive('\n').next().is_some_and(|line| line.ends_with("\r\n")) { "\r\n" } else { "\n" };
    let padding = if text.is_empty() || text.ends_with('\n') { "" } else { newline };
    let padded = format!("{text}{padding}");

    let before = parse(&padded)?;
    let mut wanted = before.clone();
    change(&mut wanted)?;
    if wanted == before {
        return Ok(document.to_owned());
    }
    let is_wanted = |text: &str| parse(text).is_ok_and(|found| found == wanted);
    let lines = Lines::new(&padded, newline);
    let afresh = (0..=path.len()).rev().filter_map(|depth| {
        lines.write(&path[..depth], path[..depth].iter().try_fold(&wanted, |parent, key| parent.get(key)))
    });
    let edited = in_place(&lines).into_iter().chain(afresh).find(|text| is_wanted(text)).ok_or_else(|| {
        Error::new(format!("cannot change `{}` in this layout", path.join("."))).hint("write the file in block style")
    })?;
    // The last line stays without a line break, unless a new block scalar needs it.
    let unpadded = edited.strip_suffix(padding).filter(|unpadded| {
        padding.is_empty() || is_wanted(unpadded) || parse(text).is_ok_and(|original| original != before)
    });
    Ok(format!("{mark}{}", unpadded.unwrap_or(&edited)))
}

fn parse(text: &str) -> Result<Value> {
    let mut found = documents(text, ORIGIN)?;
    match found.pop() {
        None => Ok(Map::new().into()),
        Some(root) if root.is_object() && found.is_empty() => Ok(root),
        Some(_) => Err(Error::new("expected one YAML document that is a mapping").hint("correct the file")),
    }
}

fn list(root: &Value, key: &str) -> Result<Vec<Value>> {
    match &root[key] {
        Value::Null => Ok(Vec::new()),
        Value::Array(entries) => Ok(entries.clone()),
        _ => Err(Error::new(format!("`{key}` is not a list")).hint("start each of its entries with `- `")),
    }
}

fn assign(parent: &mut Value, path: &[&str], value: Option<&Value>) -> Result<()> {
    let Some((key, rest)) = path.split_first() else { return Err(Error::new("no field to change was named")) };
    match value {
        Some(_) if !parent.is_object() && !parent.is_null() => {
            return Err(Error::new(format!("cannot set `{key}`: its parent is not a mapping")).hint("correct the file"));
        }
        Some(value) if rest.is_empty() => parent[key] = value.clone(),
        Some(_) => assign(&mut parent[key], rest, value)?,
        None if rest.is_empty() => drop(parent.as_object_mut().and_then(|fields| fields.remove(*key))),
        None => parent.get_mut(key).map_or(Ok(()), |child| assign(child, rest, None))?,
    }
    Ok(())
}
