//! Unified diffs of manifests, in which each CRD and each hidden document is one line.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};
use similar::DiffTag;

use crate::plan::Diff;
use crate::yaml;

const CONTEXT_LINES: usize = 2;
/// A diff of a huge file settles for a longer answer after this time.
const TIME_LIMIT: Duration = Duration::from_secs(2);

/// Each hunk's header has the line numbers of the whole text, and names the object that it is in.
pub fn unified(diff: &Diff, shows_crds: bool) -> String {
    let (before, after) = (Abridged::of(&diff.before(), shows_crds), Abridged::of(&diff.after(), shows_crds));
    let lines = similar::TextDiff::configure().timeout(TIME_LIMIT).diff_lines(&before.text, &after.text);
    let mut text = String::new();
    for hunk in lines.grouped_ops(CONTEXT_LINES) {
        let (first, last) = (&hunk[0], &hunk[hunk.len() - 1]);
        let (old, new) = (first.old_range().start..last.old_range().end, first.new_range().start..last.new_range().end);
        let object = match hunk.iter().find(|operation| operation.tag() != DiffTag::Equal) {
            Some(change) if change.tag() == DiffTag::Delete => before.object_at(change.old_range().start),
            change => after.object_at(change.unwrap_or(first).new_range().start),
        };
        text += format!("@@ -{} +{} @@ {object}", before.span(old), after.span(new)).trim_end();
        text.push('\n');
        for line in hunk.iter().flat_map(|operation| lines.iter_changes(operation)) {
            text += &format!("{}{line}", line.tag());
        }
    }
    text
}

/// A text in which each Secret, and each CRD unless they are shown, is one line.
#[derive(Default)]
struct Abridged {
    text: String,
    /// For each line, its number in the whole text and the object that it belongs to.
    origins: Vec<(usize, Arc<str>)>,
}

impl Abridged {
    fn of(whole: &str, shows_crds: bool) -> Self {
        let (mut abridged, mut line_number) = (Self::default(), 1);
        for document in yaml::split(whole) {
            let value_of = |prefix: &str| {
                let value = document.lines().find_map(|line| line.strip_prefix(prefix));
                value.map(|value| value.trim().trim_matches(['"', '\''])).unwrap_or_default()
            };
            let (kind, name, length) = (value_of("kind:"), value_of("  name:"), document.lines().count());
            // Every object's label changes with an upgrade, which would bury the changes that matter.
            let is_shown = |line: &str| shows_crds || !line.trim_start().starts_with("app.kubernetes.io/version:");
            let shown = match kind {
                _ if document.lines().nth(1).is_some_and(|line| line.starts_with(Diff::HIDDEN)) => {
                    document.split_inclusive('\n').take(2).collect()
                }
                // The digest makes the line change whenever the CRD does.
                "CustomResourceDefinition" if !shows_crds => {
                    let digest =
                        document.lines().filter(|line| is_shown(line)).fold(Sha256::new(), Sha256::chain_update);
                    format!("---\n# CRD {name}: {length} lines, {}\n", hex::encode(&digest.finalize()[..4]))
                }
                _ => document.to_owned(),
            };
            let object: Arc<str> = if name.is_empty() { "".into() } else { format!("{kind}/{name}").into() };
            for (number, line) in (line_number..).zip(shown.split_inclusive('\n')).filter(|(_, line)| is_shown(line)) {
                abridged.origins.push((number, object.clone()));
                abridged.text += line;
            }
            line_number += length;
        }
        abridged
    }

    fn object_at(&self, line: usize) -> &str {
        self.origins.get(line).map_or("", |(_, object)| object)
    }

    fn span(&self, lines: Range<usize>) -> String {
        format!("{},{}", self.origins.get(lines.start).map_or(0, |(number, _)| *number), lines.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_beside_a_change_is_not_shown_even_as_context() {
        let before = "kind: Secret\nstringData: {password: hunter2}\n---\na: 1\n".to_owned();
        let text = unified(&Diff::new(before.as_str().into(), before.replace("a: 1", "a: 2").into()), true);
        assert!(text.contains("+a: 2") && !text.contains("hunter2"), "{text}");
    }

    #[test]
    fn a_changed_crd_is_one_line() {
        let crd = |body: &str| format!("kind: CustomResourceDefinition\nmetadata:\n  name: a.b\nspec: {body}\n");
        let diff = Diff::new(crd("old").into(), crd("new").into());
        assert!(unified(&diff, false).contains("+# CRD a.b: 4 lines") && unified(&diff, true).contains("+spec: new"));
    }

    #[test]
    fn a_hunk_names_its_object_and_its_line_in_the_whole_file() {
        let crd = format!("---\nkind: CustomResourceDefinition\n{}", "# schema\n".repeat(98));
        let before = format!("{crd}---\nkind: Service\nmetadata:\n  name: web\nspec:\n  port: 1\n");
        let text = unified(&Diff::new(before.as_str().into(), before.replace("port: 1", "port: 2").into()), false);
        assert_eq!(text, "@@ -104,3 +104,3 @@ Service/web\n   name: web\n spec:\n-  port: 1\n+  port: 2\n");
    }
}
