//! Finds the entry of the user's kustomization that has an unwanted effect, by building it with fewer entries.

use serde_json::Value;

use super::FluxFolder;
use super::build::Build;
use super::folder::CUSTOMISATION;
use crate::files::{Edited, Edits, Files};
use crate::overlay::{self, Kustomize};
use crate::yaml;

/// The lists whose entries change objects, in the order in which kustomize applies them.
const LISTS: [&str; 7] =
    ["components", "patchesStrategicMerge", "patches", "patchesJson6902", "images", "replacements", "transformers"];

/// Names the first entry with which `has_effect` holds. It is `None` if the effect comes from somewhere else.
pub fn find(
    files: &dyn Files,
    folder: &FluxFolder,
    kustomize: &dyn Kustomize,
    has_effect: impl Fn(&Build) -> bool,
) -> Option<String> {
    let (path, text) = overlay::find(files, &folder.path()).ok()??;
    let whole = yaml::documents(&text, &path).ok()?.pop()?;
    let mut entries = Vec::new();
    for list in LISTS {
        let items = whole[list].as_array().into_iter().flatten().enumerate();
        entries.extend(items.filter(|(_, item)| *item != CUSTOMISATION).map(|(index, _)| (list, index)));
    }
    let has_effect_with = |count: usize| {
        let mut fewer = whole.clone();
        for (list, index) in entries[count..].iter().rev() {
            fewer[list].as_array_mut().map(|items| items.remove(*index));
        }
        let edits = Edits::from([(path.clone(), Some(yaml::emit(&fewer).into()))]);
        Build::of(&Edited { base: files, edits: &edits }, folder, &[], kustomize).is_ok_and(|build| has_effect(&build))
    };
    let harmless = Vec::from_iter(0..=entries.len()).partition_point(|count| !has_effect_with(*count));
    let (list, index) = *entries.get(harmless.checked_sub(1)?)?;
    Some(format!("entry {} of `{list}` in `{path}`{}", index + 1, summary(&whole[list][index])))
}

fn summary(entry: &Value) -> String {
    let file = entry.as_str().filter(|text| !text.contains('\n')).or(entry["path"].as_str());
    let target = ["kind", "name", "labelSelector"].into_iter().filter_map(|field| entry["target"][field].as_str());
    let words: Vec<&str> = file.or(entry["name"].as_str()).into_iter().chain(target).collect();
    if words.is_empty() { String::new() } else { format!(" ({})", words.join(" ")) }
}
