//! Unified diffs of manifests, without the parts that nobody should or would read.

use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::plan::Diff;
use crate::yaml;

/// A diff of a huge file settles for a longer answer after this time.
const PATIENCE: Duration = Duration::from_secs(2);

pub fn unified(diff: &Diff, shows_crds: bool) -> String {
    let (before, after) = (abridged(&diff.before, shows_crds), abridged(&diff.after, shows_crds));
    let lines = similar::TextDiff::configure().timeout(PATIENCE).diff_lines(&before, &after);
    lines.unified_diff().context_radius(2).missing_newline_hint(false).to_string()
}

/// Replaces each Secret, and each CRD unless they are shown, by a line that changes whenever it does.
fn abridged(text: &str, shows_crds: bool) -> String {
    let abridge = |document: &str| {
        let value_of = |prefix: &str| {
            document
                .lines()
                .find_map(|line| line.strip_prefix(prefix))
                .map(|value| value.trim().trim_matches(['"', '\'']))
        };
        let name = value_of("  name:").unwrap_or_default();
        match value_of("kind:") {
            Some("Secret") => format!("---\n# Secret {name}, not shown\n"),
            Some("CustomResourceDefinition") if !shows_crds => {
                let digest = hex::encode(&Sha256::digest(document)[..4]);
                format!("---\n# CRD {name}: {} lines, {digest}\n", document.lines().count())
            }
            _ => document.to_owned(),
        }
    };
    yaml::split(text).into_iter().map(abridge).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_beside_a_change_is_not_shown_even_as_context() {
        let before = "kind: Secret\nstringData: {password: hunter2}\n---\na: 1\n".to_owned();
        let text = unified(&Diff { after: before.replace("a: 1", "a: 2"), before }, true);
        assert!(text.contains("+a: 2") && !text.contains("hunter2"), "{text}");
    }

    #[test]
    fn a_changed_crd_is_one_line() {
        let crd = |body: &str| format!("kind: CustomResourceDefinition\nmetadata:\n  name: a.b\nspec: {body}\n");
        let diff = Diff { before: crd("old"), after: crd("new") };
        assert!(unified(&diff, false).contains("+# CRD a.b: 4 lines") && unified(&diff, true).contains("+spec: new"));
    }
}
