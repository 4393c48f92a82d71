//! The lines of a document's keys, for messages that point at one.

use std::collections::BTreeMap;

use serde_saphyr::granit_parser::{Event, Parser};

use crate::{Failure, Fault};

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

    /// `text` is one that [`read`](crate::read) accepts. A tag such as `!env` is refused, since nothing would act on it.
    pub fn of(text: &str) -> Result<Self, Failure> {
        let (mut lines, mut open) = (BTreeMap::new(), Vec::<Open>::new());
        for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
            if event.tag().is_some_and(|tag| tag.core_suffix().is_none()) {
                return Err(Failure { fault: Fault::UnknownTag, line: span.start.line() });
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
