//! Takes Flux's folder along when a cluster moves to another path, so that the user's overlay keeps applying.

use serde_json::Value;

use super::FluxFolder;
use crate::error::{Context, Error, Result};
use crate::files::{Edits, Files, is_below};
use crate::overlay::{self, KUSTOMIZATION_FILES};
use crate::values::ClusterPath;
use crate::yaml;

/// A copy of every file of `from` for `to`. It is empty if there is no overlay to take, or if `to` has its own.
///
/// A relative path that leaves the folder still leads to the same file afterwards, unless the cluster's new folder has
/// its own copy of that file.
pub fn copies(files: &dyn Files, from: &FluxFolder, to: &FluxFolder) -> Result<Edits> {
    let mut copies = Edits::new();
    if overlay::find(files, &from.path())?.is_none() || overlay::find(files, &to.path())?.is_some() {
        return Ok(copies);
    }
    let hint = format!("copy `{}` to `{}` yourself, with its paths corrected", from.path(), to.path());
    for old in files.walk(&from.path())? {
        let new = to.path() + &old[from.path().len()..];
        if files.read(&new)?.is_some() {
            continue;
        }
        let copy = || {
            let text = files.read_text(&old)?.unwrap_or_default();
            if !KUSTOMIZATION_FILES.contains(&split(&old).1) {
                return Ok(text);
            }
            Move { files, from, old_folder: split(&old).0, new_folder: split(&new).0 }.mended(&text, &old)
        };
        let text = copy().context(format_args!("cannot take `{old}` along to `{}`", to.cluster));
        let text = text.map_err(|error| error.without_hints().hint(&hint))?;
        copies.insert(new, Some(text.into()));
    }
    Ok(copies)
}

fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// The move of one kustomization.
struct Move<'a> {
    files: &'a dyn Files,
    from: &'a FluxFolder,
    old_folder: &'a str,
    new_folder: &'a str,
}

impl Move<'_> {
    /// Edits the text, so that comments and layout stay, and checks that this changed the paths and nothing else.
    fn mended(&self, text: &str, origin: &str) -> Result<String> {
        let mut wanted = yaml::documents(text, origin)?;
        wanted.iter_mut().for_each(|document| self.mend_all(document));
        let is_separator = |c: char| c.is_whitespace() || "\"'[]{},".contains(c);
        let mend_word = |piece: &str| {
            let word = piece.trim_end_matches(is_separator);
            self.mended_entry(word).unwrap_or(word.to_owned()) + &piece[word.len()..]
        };
        let mended: String = text.split_inclusive(is_separator).map(mend_word).collect();
        if yaml::documents(&mended, origin).is_ok_and(|found| found == wanted) {
            Ok(mended)
        } else {
            Err(Error::new("its relative paths cannot be told from the text around them"))
        }
    }

    fn mend_all(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.mended_entry(text).unwrap_or(std::mem::take(text)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mend_all(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.mend_all(field)),
            _ => {}
        }
    }

    /// The new text for `PATH` or a generator's `KEY=PATH`, if it has to change.
    fn mended_entry(&self, entry: &str) -> Option<String> {
        let (key, path) = entry.split_at(entry.find('=').map_or(0, |at| at + 1));
        if !path.trim_start_matches("./").starts_with("..") {
            return None;
        }
        let target = self.existing(self.old_folder, path)?;
        if is_below(target.as_str(), &self.from.path()) {
            return None;
        }
        let is_the_clusters_own = is_below(target.as_str(), self.from.cluster.as_str());
        match self.existing(self.new_folder, path) {
            Some(found) if found == target || is_the_clusters_own => None,
            _ => Some(format!("{key}{}", relative(self.new_folder, target.as_str()))),
        }
    }

    fn existing(&self, folder: &str, path: &str) -> Option<ClusterPath> {
        let target: ClusterPath = format!("{folder}/{path}").parse().ok()?;
        let exists =
            self.files.read(target.as_str()).ok()?.is_some() || !self.files.walk(target.as_str()).ok()?.is_empty();
        exists.then_some(target)
    }
}

fn relative(folder: &str, target: &str) -> String {
    let (from, to): (Vec<&str>, Vec<&str>) = (folder.split('/').collect(), target.split('/').collect());
    let shared = from.iter().zip(&to).take_while(|(one, other)| one == other).count();
    [vec![".."; from.len() - shared], to[shared..].to_vec()].concat().join("/")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn moved(overlay: &str, others: &[&str]) -> Result<Edits> {
        let folder =
            |path: &str| FluxFolder { cluster: path.parse().unwrap(), namespace: "flux-system".parse().unwrap() };
        let mut files: BTreeMap<_, _> = others.iter().map(|path| (path.to_string(), "a: b\n".to_owned())).collect();
        files.insert("clusters/prod/flux-system/kustomization.yaml".to_owned(), overlay.to_owned());
        copies(&files, &folder("clusters/prod"), &folder("clusters/eu/prod"))
    }

    #[test]
    fn paths_that_leave_the_folder_still_lead_to_their_files() {
        let overlay = |shared: &str, left: &str| {
            format!(
                "resources: ['{shared}/base', own.yaml] # ours\r\npatches:\r\n- path: {left}/left.yaml\r\n\
                 - path: ../copied.yaml\r\nconfigMapGenerator:\r\n- files:\r\n  - key={shared}/base/a.yaml\r\n"
            )
        };
        let others = [
            "base/a.yaml",
            "clusters/prod/flux-system/own.yaml",
            "clusters/prod/left.yaml",
            "clusters/prod/copied.yaml",
            "clusters/eu/prod/copied.yaml",
        ];
        let copies = moved(&overlay("../../..", ".."), &others).unwrap();
        let text = copies["clusters/eu/prod/flux-system/kustomization.yaml"].as_ref().map(|text| text.whole());
        let text = text.as_deref();
        assert_eq!(text, Some(&*overlay("../../../..", "../../../prod")));
        assert!(copies.contains_key("clusters/eu/prod/flux-system/own.yaml") && copies.len() == 2);
    }

    #[test]
    fn a_path_that_cannot_be_mended_is_named() {
        let error = moved("resources: ['../../../my base']\n", &["my base/a.yaml"]).unwrap_err();
        assert!(error.message.contains("clusters/prod/flux-system/kustomization.yaml"), "{error}");
    }

    #[test]
    fn an_overlay_at_the_new_path_stays() {
        assert!(moved("resources: []\n", &["clusters/eu/prod/flux-system/kustomization.yaml"]).unwrap().is_empty());
    }
}
