//! Reads a list that comes in pages.
//!
//! Pages are cut by position, so when an item of an earlier page is deleted meanwhile, one item of the next is never
//! shown. A key that was missed like that would stay valid, or be taken for revoked.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::api::{Api, Attempt, unexpected_answer};
use crate::error::{Error, ErrorKind, Result};

pub const PAGE_SIZE: usize = 100;
const MOST_READS: usize = 5;
const MOST_PAGES: usize = 1000;

pub struct Page {
    pub items: Vec<Value>,
    pub is_last: bool,
    /// Where the next page starts, if the host says so. Otherwise it starts after these items.
    pub next_start: Option<usize>,
}

/// Which page to ask for. Hosts want either its number, counted from one, or the position of its first item.
#[derive(Clone, Copy)]
pub struct Position {
    pub number: usize,
    pub start: usize,
}

enum Read {
    /// The first page was not found.
    Missing,
    OnePage(Vec<Value>),
    Pages(Vec<Value>),
}

impl Page {
    pub fn new(items: Vec<Value>, is_last: bool) -> Self {
        Self { items, is_last, next_start: None }
    }
}

impl Api {
    /// Every item, or `None` if the host has no such list. `step` reads like "listing deploy keys".
    ///
    /// A list of several pages is read until one pass still has everything that the pass before it had.
    pub async fn list<T: DeserializeOwned, F: Attempt<Page>>(
        &self,
        step: &str,
        page: impl Fn(Position) -> F,
    ) -> Result<Option<Vec<T>>> {
        let mut earlier: Option<BTreeSet<String>> = None;
        for _ in 0..MOST_READS {
            let mut items = match self.read_pages(step, &page).await? {
                Read::Missing => return Ok(None),
                Read::OnePage(items) => return typed(step, items).map(Some),
                Read::Pages(items) => items,
            };
            // An item that is added at the front pushes another onto a second page.
            let mut seen = BTreeSet::new();
            items.retain(|item| seen.insert(identity(item)));
            if earlier.is_some_and(|earlier| earlier.is_subset(&seen)) {
                return typed(step, items).map(Some);
            }
            earlier = Some(seen);
        }
        Err(Error::new(format!("failed {step}: the list changed each time that it was read"))
            .with_kind(ErrorKind::Conflict)
            .hint("run the same command again once other work on the project has ended"))
    }

    async fn read_pages<F: Attempt<Page>>(&self, step: &str, page: &impl Fn(Position) -> F) -> Result<Read> {
        let mut position = Position { number: 1, start: 0 };
        let Some(mut latest) = self.find(step, || page(position)).await? else { return Ok(Read::Missing) };
        if latest.is_last {
            return Ok(Read::OnePage(latest.items));
        }
        let mut items = Vec::new();
        while position.number < MOST_PAGES {
            items.append(&mut latest.items);
            if latest.is_last {
                return Ok(Read::Pages(items));
            }
            position = Position { number: position.number + 1, start: latest.next_start.unwrap_or(items.len()) };
            latest = self.repeat(step, || page(position)).await?;
        }
        Err(Error::new(format!("failed {step}: the list has more than the limit of {MOST_PAGES} pages")))
    }
}

/// Bitbucket nests the id of an access key, and has lists whose items have none.
fn identity(item: &Value) -> String {
    item.get("id").or(item.pointer("/key/id")).unwrap_or(item).to_string()
}

fn typed<T: DeserializeOwned>(step: &str, items: Vec<Value>) -> Result<Vec<T>> {
    serde_json::from_value(items.into())
        .map_err(|cause| unexpected_answer(&cause).error.within(format!("failed {step}")))
}
