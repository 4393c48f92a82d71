//! The settings of each cluster of a fleet: its own entry over the shared options, and the flags over both.

use std::collections::BTreeMap;

use super::request::layered;
use super::{ClusterSettings, OptionId, Settings};
use crate::error::{Error, Result};
use crate::text::{Text, text};

pub fn members(flags: &Settings, shared: &Settings, entries: &[Settings]) -> Result<Vec<ClusterSettings>> {
    // As flags, these two pick clusters and change none.
    let overrides = flags.only(|id| !matches!(id, OptionId::Name | OptionId::Wave));
    let member = |entry: &Settings| {
        Ok(ClusterSettings { name: Some(name_of(entry)), settings: layered(&overrides, &layered(entry, shared)?)? })
    };
    entries.iter().map(member).collect()
}

/// The clusters that `--name` and `--wave` pick, or all of them.
pub fn picked(flags: &Settings, members: &[ClusterSettings]) -> Result<Vec<ClusterSettings>> {
    let wave_of = |settings: &Settings| settings.values(OptionId::Wave).next()?.parse::<u64>().ok();
    let known = || members.iter().map(|member| name_of(&member.settings));
    let names: Vec<&str> = flags.values(OptionId::Name).collect();
    if let Some(unknown) = names.iter().find(|name| known().all(|known| known != **name)) {
        return Err(Error::usage(format!("the config file has no cluster `{unknown}`"))
            .list(known())
            .hint(text!("{Name} picks from the clusters listed above"; Name)));
    }
    let is_picked = |member: &&ClusterSettings| {
        (names.is_empty() || names.contains(&&*name_of(&member.settings)))
            && wave_of(flags).is_none_or(|wave| wave == wave_of(&member.settings).unwrap_or(0))
    };
    let clusters: Vec<ClusterSettings> = members.iter().filter(is_picked).cloned().collect();
    if clusters.is_empty() {
        return Err(Error::usage(text!("no cluster of the config file is in that {Wave}"; Wave))
            .hint("give entries a `wave`; one without it is in wave 0"));
    }
    Ok(clusters)
}

/// Warns of the shared items that a cluster's own list leaves out. An empty list is plainly meant to, and gets no warning.
pub fn dropped_items(flags: &Settings, shared: &Settings, entries: &[Settings]) -> Vec<Text> {
    let mut losers: BTreeMap<(OptionId, Vec<String>), Vec<String>> = BTreeMap::new();
    let lists = shared.ids().filter(|id| id.spec().is_list && !matches!(id, OptionId::Name | OptionId::Allow));
    for id in lists.filter(|id| !flags.has(*id)) {
        for entry in entries.iter().filter(|entry| entry.has_value(id)) {
            let dropped = shared.items_missing_from(entry, id);
            if !dropped.is_empty() {
                losers.entry((id, dropped)).or_default().push(name_of(entry));
            }
        }
    }
    let warning = |((id, dropped), names): ((OptionId, Vec<String>), Vec<String>)| {
        let others = if names.len() > 1 { format!(" and {} more", names.len() - 1) } else { String::new() };
        let (first, dropped) = (&names[0], dropped.join(", "));
        format!("`{id}` of {first}{others} replaces the shared list, and so drops {dropped}; `{id}+` adds to it").into()
    };
    losers.into_iter().map(warning).collect()
}

fn name_of(entry: &Settings) -> String {
    entry.values(OptionId::Name).collect()
}
