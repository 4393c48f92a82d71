//! Describes the commit: the change to each file, the options and patches that it drops, and its subject line.

use crate::flux::Crd;
use crate::manifests::components::ComponentOptions;
use crate::manifests::sync::SyncObjects;
use crate::manifests::{Installed, Record, objects_in, selection};
use crate::plan::{Action, Change, Diff, Place};
use crate::settings::{OptionId, Settings};
use crate::shared_text::SharedText;
use crate::state::{Desired, Observation, Placement};
use crate::text::text;

/// More names than this would not fit a subject line.
const OPTIONS_IN_SUBJECT: usize = 3;

pub fn changes(observation: &Observation) -> Vec<Change> {
    let change = |(path, after): (&String, &Option<SharedText>)| {
        let before = observation.desired.replaced.get(path);
        let action = if after.is_some() { Action::to_reach(before.is_some()) } else { Action::Delete };
        let diff = Diff::new(before.cloned().unwrap_or_default(), after.clone().unwrap_or_default());
        Change { note: note_on(observation, path), ..Change::new(Place::Git, action, path).with_diff(Some(diff)) }
    };
    observation.desired.edits.iter().map(change).chain(dropped(observation)).collect()
}

fn note_on(observation: &Observation, path: &str) -> Option<String> {
    let (Placement { folder, in_git, request, .. }, desired) = (&**observation, &observation.desired);
    if path == folder.components() && in_git.components.is_none() {
        let chosen = selection::as_settings(&desired.components).differing_from(&Installed::default_settings());
        return Some([vec![desired.components.version.to_string()], named(&chosen)].concat().join("; "));
    }
    if path == folder.sync() && in_git.sync.source.is_none() {
        let chosen = desired.build.sync(&folder.namespace).as_settings().differing_from(&Installed::default_settings());
        return (!chosen.is_empty()).then(|| named(&chosen).join("; "));
    }
    if let Some(old) = &desired.copied_from
        && path == folder.file("kustomization.yaml")
        && request.inputs.kustomization.is_none()
    {
        return Some(format!("taken along from {}", old.path()));
    }
    if path == folder.file("kustomization.yaml")
        && request.inputs.kustomization.is_some()
        && desired.replaced.contains_key(path)
    {
        return Some(text!("replaced by {KustomizationOverride}"; KustomizationOverride).to_string());
    }
    // `none` is also a value of some options.
    let shown = |text: &str, other: &str| match (text, other) {
        ("", "none") => "unset".to_owned(),
        ("", _) => "none".to_owned(),
        _ => text.to_owned(),
    };
    let changed = changed_options(observation, path).into_iter();
    let mut changed: Vec<String> =
        changed.map(|(id, old, new)| format!("{id}: {} → {}", shown(&old, &new), shown(&new, &old))).collect();
    if path == folder.components() {
        changed.extend(upgrade_notes(desired));
    }
    (!changed.is_empty()).then(|| changed.join("; "))
}

fn named(options: &Settings) -> Vec<String> {
    options.ids().map(|id| format!("{id}: {}", Vec::from_iter(options.values(id)).join(","))).collect()
}

/// What a reviewer of an upgrade looks for first: what each controller will run, and the API versions that go.
fn upgrade_notes(desired: &Desired) -> Vec<String> {
    let mut notes: Vec<String> =
        desired.new_images.iter().map(|[name, old, new]| format!("{name}: {old} → {new}")).collect();
    notes.extend(desired.held_back.iter().map(|held| format!("{}: held at {}", held.controller, held.image)));
    let served: Vec<_> = Crd::among(&desired.build.objects).flat_map(|crd| crd.served_types()).collect();
    let gone = desired.served_before.iter().filter(|old| !served.contains(old));
    let gone: Vec<String> =
        gone.map(|(api, kind)| format!("{kind} {}", api.rsplit('/').next().unwrap_or(api))).collect();
    if !gone.is_empty() {
        notes.push(format!("no longer served: {}", gone.join(", ")));
    }
    notes
}

/// The options that one file records and that this run changes, each with its old and its new value.
fn changed_options(observation: &Observation, path: &str) -> Vec<(OptionId, String, String)> {
    let (Placement { folder, in_git, .. }, desired) = (&**observation, &observation.desired);
    let with_version = |options: &ComponentOptions| {
        let mut settings = selection::as_settings(options);
        settings.put(OptionId::Version, &options.version);
        settings
    };
    match &in_git.components {
        Some(old) if path == folder.components() => with_version(old).changes_to(&with_version(&desired.components)),
        _ if path == folder.sync() && in_git.sync.source.is_some() => {
            let text = desired.edits[path].clone().unwrap_or_default();
            let new = SyncObjects::among(&objects_in(&text.whole(), path).unwrap_or_default(), &folder.namespace);
            in_git.sync.as_settings().changes_to(&new.as_settings())
        }
        _ if path == folder.customisation(Record::FILE) => Record::customisation_in(&in_git.record.options)
            .changes_to(&Record::customisation_in(&desired.record.options)),
        _ => Vec::new(),
    }
}

/// The customisations that earlier runs made and this one takes away.
fn dropped(observation: &Observation) -> Vec<Change> {
    let (old, new) = (&observation.in_git.record, &observation.desired.record);
    let patches = old.patches.iter().filter(|patch| !new.patches.contains(patch)).map(|patch| {
        let is_replaced = new.patches.iter().any(|other| other.target == patch.target && !old.patches.contains(other));
        (format!("patch of {}", patch.target_name()), if is_replaced { "replaced" } else { "dropped" })
    });
    let added = old.added.iter().filter(|name| !new.added.contains(name));
    let renderer = old.post_renderer.iter().filter(|_| new.post_renderer.is_none());
    let others = added
        .map(|name| format!("added controller {name}"))
        .chain(renderer.map(|name| format!("post-renderer {name}")))
        .chain((old.has_age_key && !new.has_age_key).then(|| "SOPS decryption".to_owned()));
    let all = patches.chain(others.map(|object| (object, "dropped")));
    all.map(|(object, note)| Change::new(Place::Git, Action::Delete, object).noting(note)).collect()
}

pub fn subject(observation: &Observation) -> String {
    let (Placement { folder, in_git, .. }, desired) = (&**observation, &observation.desired);
    let (version, path) = (&desired.components.version, &folder.cluster);
    match in_git.components.as_ref().map(|installed| &installed.version) {
        None => return format!("Add Flux {version} to {path}"),
        Some(old) if old != version => return format!("Move {path} from Flux {old} to {version}"),
        Some(_) => {}
    }
    let changed = desired.edits.keys().flat_map(|file| changed_options(observation, file));
    let mut names: Vec<String> = changed.map(|(id, ..)| id.to_string()).collect();
    let (old, new) = (&in_git.record, &desired.record);
    let is_new_source = in_git.sync.url().is_some_and(|url| !url.is_equivalent(&observation.link.url));
    let others = [
        ("URL", is_new_source),
        ("patches", old.patches != new.patches),
        ("added controllers", old.added != new.added),
        ("pinned digests", old.digests != new.digests && !old.digests.is_empty() && !new.digests.is_empty()),
        ("SOPS decryption", old.has_age_key != new.has_age_key),
    ];
    names.extend(others.into_iter().filter(|(_, has_changed)| *has_changed).map(|(name, _)| name.to_owned()));
    match names.len() {
        0 => format!("Update Flux's manifests in {path}"),
        1..=OPTIONS_IN_SUBJECT => format!("Change Flux's {} in {path}", names.join(", ")),
        count => format!("Change Flux's {} and {} more options in {path}", names[..2].join(", "), count - 2),
    }
}
