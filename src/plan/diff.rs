//! The text of a file or an object before and after a change, with every Secret taken out.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::shared_text::SharedText;
use crate::yaml;

/// Matches printed YAML that holds a Secret, a patch for one, or the values that kustomize makes one from.
static HOLDS_SECRET: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"kind\\?["']?\s*:\s*\\?["']?Secret\b|secretGenerator|stringData"#).expect("the pattern is fixed")
});

/// The only way to make one is [`Diff::new`], so a plan cannot show the values of a Secret.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diff {
    before: SharedText,
    after: SharedText,
}

impl Diff {
    /// The start of the line that stands for a hidden document.
    pub const HIDDEN: &str = "# A document with a Secret, not shown";

    pub fn new(before: SharedText, after: SharedText) -> Self {
        let old = before.whole();
        let masked_after = without_secrets(&after.whole(), |document| !old.contains(document));
        let masked_before = without_secrets(&old, |_| false);
        Self { before: masked_before.unwrap_or(before), after: masked_after.unwrap_or(after) }
    }

    pub fn before(&self) -> Cow<'_, str> {
        self.before.whole()
    }

    pub fn after(&self) -> Cow<'_, str> {
        self.after.whole()
    }
}

/// Replaces each document that holds a Secret by as many comment lines, so that line numbers stay right.
/// A text without a Secret gives `None`, so that its memory stays shared.
fn without_secrets(text: &str, is_new: impl Fn(&str) -> bool) -> Option<SharedText> {
    let documents = yaml::split(text);
    if !documents.iter().any(|document| holds_secret(document)) {
        return None;
    }
    let shown = |document: &&str| {
        if !holds_secret(document) {
            return (*document).to_owned();
        }
        let state = if is_new(document) { " (changed)" } else { "" };
        format!("---\n{}{state}\n{}", Diff::HIDDEN, "#\n".repeat(document.lines().count().saturating_sub(2)))
    };
    Some(documents.iter().map(shown).collect::<String>().into())
}

fn holds_secret(document: &str) -> bool {
    // A CRD only describes Secrets, and is too large to parse for nothing. An escape could spell the word.
    if yaml::is_crd(document)
        || !["Secret", "secretGenerator", "stringData", "\\"].iter().any(|word| document.contains(word))
    {
        return false;
    }
    // Printing it again removes comments, tags, aliases and flow style.
    match yaml::documents(document, "") {
        Ok(parsed) => HOLDS_SECRET.is_match(&yaml::emit_all(&parsed)),
        Err(_) => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_hidden_however_it_is_written() {
        for text in [
            "kind: Secret # ours\ndata: {a: hunter2}\n",
            "{kind: Secret, data: {a: hunter2}}",
            "kind: List\nitems:\n- kind: 'Secret'\n  data: {a: hunter2}\n",
            "kind: !!str \"S\\x65cret\"\ndata: {a: hunter2}\n",
            "patches:\n- target: {kind: Secret}\n  patch: '[{op: add, path: /data/a, value: hunter2}]'\n",
            "patches:\n- patch: '{\"kind\": \"Secret\", \"data\": {\"a\": \"hunter2\"}}'\n",
            "secretGenerator:\n- literals: [a=hunter2]\n",
            "kind: Secret\ndata: {a: hunter2\n",
        ] {
            let diff = Diff::new(text.into(), format!("{text}\n---\nshown: yes\n").into());
            assert!(!format!("{diff:?}").contains("hunter2") && diff.after().contains("shown: yes"), "{text}");
        }
    }

    #[test]
    fn a_reference_to_a_secret_is_shown() {
        let text = "kind: Deployment\nimagePullSecrets: [{name: pull}]\n";
        assert_eq!(Diff::new("".into(), text.into()).after(), text);
    }
}
