//! Tells kinds of failure apart by the words in a controller's message, since many share one reason.

use std::sync::LazyLock;

use regex::Regex;

use crate::flux::Kind;
use crate::object::ObjectId;

/// URLs and quoted names, which may hold any word.
static NAMES: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"\S+://\S+|\s'[^'\s]*'"#).expect("the pattern is fixed"));

/// An object in a failed health check, such as `HelmRelease/apps/web status: 'InProgress'`.
static CHECKED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\w+)/(?:([^\s/]+)/)?([^\s/]+) status: ").expect("the pattern is fixed"));

/// kustomize-controller builds in a temporary folder that has the repository's layout.
static IN_CHECKOUT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"/kustomization-\d+/([^\s:']+\.(?:ya?ml|json))\b").expect("the pattern is fixed"));

/// Phrases, since a single word may as well be in the name of a broken file or field.
const TRANSIENT: [&str; 18] = [
    "bad gateway",
    "gateway timeout",
    "toomanyrequests",
    "server misbehaving",
    "no endpoints available",
    "unexpected eof",
    "failed calling webhook",
    "connection refused",
    "connection reset",
    "i/o timeout",
    "handshake timeout",
    "timeout waiting",
    "timed out",
    "deadline exceeded",
    "too many requests",
    "service unavailable",
    "currently unable",
    "has been modified",
];

pub fn mentions(text: &str, words: &[&str]) -> bool {
    let text = NAMES.replace_all(text, " ").to_lowercase();
    words.iter().any(|word| text.contains(word))
}

/// Whether a controller's complaint is of a kind that often ends by itself.
pub fn is_transient(message: &str) -> bool {
    mentions(message, &TRANSIENT) && !message.contains("denied the request")
}

/// kustomize-controller gives this the same reason as an artifact that it cannot download.
pub fn is_path_missing(message: &str) -> bool {
    message.contains("kustomization path not found")
}

pub fn is_about_decryption(message: &str) -> bool {
    mentions(message, &["decryption failed", "to decrypt", "error decrypting", "sops encrypted", "sops data key"])
}

/// Whether an object says only that its source or a dependency is not there yet.
pub fn is_waiting(reason: &str, message: &str) -> bool {
    match reason {
        "DependencyNotReady" | "SourceNotReady" | "NoSourceArtifact" | "SourceUnavailable" => true,
        "ArtifactFailed" => !is_path_missing(message) && mentions(message, &["not found"]),
        _ => false,
    }
}

/// The objects that failed a health check, if all of them are Flux's and so can say why themselves.
pub fn flux_objects_in_failed_check(message: &str) -> Option<Vec<ObjectId>> {
    let id = |found: regex::Captures<'_>| Some(Kind::named(&found[1])?.id(found.get(2)?.as_str(), &found[3]));
    CHECKED.captures_iter(message).map(id).collect()
}

/// The last file of the repository that a failed build names, which is the innermost.
pub fn file_in_checkout(message: &str) -> Option<&str> {
    Some(IN_CHECKOUT.captures_iter(message).last()?.get(1)?.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_cannot_be_read_is_named_by_its_path_in_git() {
        let message = "failed to decode Kubernetes YAML from /tmp/kustomization-4021/apps/web.yaml: MalformedYAMLError";
        assert_eq!(file_in_checkout(message), Some("apps/web.yaml"));
        assert_eq!(file_in_checkout("kustomization path not found: stat /tmp/kustomization-4021/apps: no such"), None);
    }
}
