//! What the builds of a fleet share. Its clusters mostly have the same manifests, so they share the work and the memory.

use std::convert::Infallible;
use std::sync::Arc;

use serde_json::Value;

use super::resource;
use crate::error::Result;
use crate::memo::{LARGE_TEXT_BYTES, Memo};
use crate::object::Object;
use crate::shared_text::SharedText;
use crate::yaml::{self, Blanks};

/// Each part keeps only its latest entries, so its size has a bound.
#[derive(Default)]
pub struct Cache {
    documents: Memo<String, Vec<(Object, Blanks)>, 256>,
    objects: Memo<Object, Object, 96>,
    versions: Memo<Arc<Value>, Arc<Value>, 64>,
    texts: Memo<String, SharedText, 16>,
    crd_bodies: Memo<String, Arc<str>, 64>,
}

impl Cache {
    /// Parses each document of Flux's components once, however many clusters have it.
    pub fn objects_in(&self, text: &str, origin: &str) -> Result<Vec<(Object, Blanks)>> {
        yaml::check_size(text, origin)?;
        let parse = |document| self.documents.for_text(document, || resource::objects(document, origin));
        Ok(yaml::split(text).into_iter().map(parse).collect::<Result<Vec<_>>>()?.concat())
    }

    /// CRDs and Deployments are most of a build's memory. A CRD's schemas are shared even if the rest of it differs.
    pub fn shared(&self, object: Object) -> Object {
        if !object.is_crd() && object.kind() != "Deployment" {
            return object;
        }
        let share = |versions: Arc<Value>| self.versions.get_or(&versions, || versions.clone());
        self.objects.get_or(&object, || object.sharing_schemas(share))
    }

    /// A large text shares its memory with an equal one from earlier, and else at least the bodies of its CRDs.
    pub fn shared_text(&self, text: &str) -> SharedText {
        if text.len() < LARGE_TEXT_BYTES {
            return text.into();
        }
        let pieces = |document| {
            let (head, body) = yaml::split_off_crd_body(document);
            [head.into(), self.crd_bodies.get_or(body, || body.into())]
        };
        let split = || Ok::<_, Infallible>(yaml::split(text).into_iter().flat_map(pieces).collect());
        let Ok(shared) = self.texts.for_text(text, split);
        shared
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn texts_that_differ_in_a_crds_labels_keep_its_body_once_and_stay_whole() {
        let body = format!("spec:\n  a: {}\n", "b".repeat(LARGE_TEXT_BYTES));
        let text = |name: &str| format!("kind: CustomResourceDefinition\nmetadata: {name}\n{body}---\nrest: {name}");
        let cache = Cache::default();
        let [one, other] = ["one", "other"].map(|name| cache.shared_text(&text(name)));
        assert_eq!((one.whole(), other.whole()), (text("one").into(), text("other").into()));
        assert!(one == SharedText::from(text("one")) && one != other);
        // The cache, the two texts and this test hold it.
        assert_eq!(Arc::strong_count(&cache.crd_bodies.get_or(body.as_str(), Arc::default)), 4);
    }

    #[test]
    fn crds_that_differ_in_their_labels_share_their_schemas_and_stay_whole() {
        let crd = |namespace: &str| {
            json!({
                "kind": "CustomResourceDefinition", "metadata": {"labels": {"instance": namespace}},
                "spec": {"versions": [{"name": "v1", "served": true, "schema": {"type": "object"}}]},
            })
        };
        let cache = Cache::default();
        let [one, mut other] = ["one", "other"].map(|namespace| cache.shared(Object::new(crd(namespace))));
        other.json["metadata"]["labels"]["instance"] = json!("changed");
        assert!(std::ptr::eq(one.versions(), other.versions()));
        assert_eq!(one.list("/spec/versions"), [json!({"name": "v1", "served": true})]);
        assert_eq!(*cache.shared(one).whole(), crd("one"));
        assert_eq!(other.into_json(), crd("changed"));
    }
}
