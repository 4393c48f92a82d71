//! The objects that only one shard's controllers reconcile.

use super::{Live, Tree};
use crate::error::Error;
use crate::flux::Kind;
use crate::object::Object;

const LABEL: &str = "sharding.fluxcd.io/key";

impl Tree {
    /// The refusal to drop shards whose label some object would still carry. No controller would reconcile that
    /// object, nor let it be deleted.
    pub fn stranded_by_dropping(&self, shards: &[&str], live: &Live) -> Option<Error> {
        if shards.is_empty() {
            return None;
        }
        let kinds = Kind::ALL.into_iter().filter(|kind| *kind != Kind::ExternalArtifact);
        let objects = kinds.flat_map(|kind| self.with_live(live, kind.group(), kind.name()));
        let stranded = Vec::from_iter(objects.filter_map(|object| {
            let id = object.id();
            // Flux keeps a label that someone else put on the live object.
            let by_hand = live.flux_object(&id).found().filter(|running| !is_label_from_git(running));
            let labels = [object.label(LABEL), object.spec()["chart"]["metadata"]["labels"][LABEL].as_str()];
            let labels = [labels[0].or(by_hand.and_then(|running| running.label(LABEL))), labels[1]];
            let shard = labels.into_iter().flatten().find(|shard| shards.contains(shard))?;
            Some(format!("{id}, on the shard `{shard}`"))
        }));
        (!stranded.is_empty()).then(|| {
            Error::new("a shard that would be dropped still has objects, which nothing would reconcile")
                .list(stranded)
                .hint(format!("first remove their label `{LABEL}` or set it to a shard that stays"))
        })
    }
}

fn is_label_from_git(running: &Object) -> bool {
    let owns =
        |entry: &&serde_json::Value| entry["fieldsV1"]["f:metadata"]["f:labels"].get(format!("f:{LABEL}")).is_some();
    running.managed_fields().iter().filter(owns).all(|entry| entry["manager"] == "kustomize-controller")
}
