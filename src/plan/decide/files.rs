//! The commit in words: each file's change, and the subject.

use crate::manifests::components::ComponentOptions;
use crate::manifests::sync::SyncObjects;
use crate::manifests::{Record, objects_in, selection};
use crate::plan::observe::Situation;
use crate::plan::{Action, Change, Diff, Place};

pub fn changes(situation: &Situation) -> Vec<Change> {
    let change = |(path, after): (&String, &Option<String>)| {
        let before = situation.desired.replaced.get(path);
        let action = if after.is_some() { Action::to_reach(before.is_some()) } else { Action::Delete };
        let diff = Diff { before: before.cloned().unwrap_or_default(), after: after.clone().unwrap_or_default() };
        let choices = changed_choices(situation, path, &diff.after);
        let note = (!choices.is_empty()).then(|| choices.join("; "));
        Change { note, diff: Some(diff), ..Change::new(Place::Git, action, path) }
    };
    situation.desired.edits.iter().map(change).collect()
}

/// The choices that a file records and that this run makes otherwise.
fn changed_choices(situation: &Situation, path: &str, text: &str) -> Vec<String> {
    let Situation { folder, in_git, desired, .. } = situation;
    let with_version = |options: &ComponentOptions| {
        let mut given = selection::as_given(options);
        given.set("version", &options.version);
        given
    };
    if path == folder.components() {
        match &in_git.components {
            Some(old) => with_version(old).changes_to(&with_version(&desired.components)),
            None => vec![desired.components.version.to_string()],
        }
    } else if path == folder.sync() && in_git.sync.source.is_some() {
        let new = SyncObjects::among(&objects_in(text, path).unwrap_or_default(), &folder.namespace);
        in_git.sync.as_given().changes_to(&new.as_given())
    } else if path == folder.customisation(Record::FILE) {
        Record::customisation_in(&in_git.record.options).changes_to(&Record::customisation_in(&desired.record.options))
    } else {
        Vec::new()
    }
}

pub fn subject(situation: &Situation) -> String {
    let (version, path) = (&situation.desired.components.version, &situation.folder.cluster);
    match situation.in_git.components.as_ref().map(|installed| &installed.version) {
        None => format!("Add Flux {version} to {path}"),
        Some(old) if old != version => format!("Move {path} from Flux {old} to {version}"),
        Some(_) => format!("Update Flux's settings in {path}"),
    }
}
