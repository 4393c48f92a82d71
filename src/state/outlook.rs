//! What the cluster's whole tree will be after a run, and what follows from that.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::ExposeSecret;
use serde_json::json;

use super::{Desired, Placement, ownership, readiness};
use crate::credentials::age;
use crate::credentials::secret::{AGE_ENTRY, AGE_SECRET, EARLIER_AGE_ENTRY};
use crate::error::{Error, Result};
use crate::object::{Object, ObjectId};
use crate::settings::{Allow, OptionId, is_on, listed};
use crate::tree::upgrade::Breakage;
use crate::tree::{Live, Losses, Prerequisite, Pruned, Root, Tree};
use crate::values::revision;

/// It is empty for a run that has nothing to preview; see [`Placement::is_settled`].
#[derive(Clone, Default)]
pub struct Outlook {
    pub tree: Tree,
    /// Everything that Flux prunes once it applies the tree.
    pub losses: Losses,
    /// The part of that which Flux would not prune without this run's commit. A move has none, since its guard lists all.
    pub pruned_by_commit: Vec<Pruned>,
    pub warnings: Vec<String>,
    pub breakage: Breakage,
    /// The refusal to drop a shard that is in use.
    pub stranded: Option<Error>,
    /// What is to be installed before Flux, in the order that was asked for.
    pub prerequisites: Vec<(ObjectId, Result<Prerequisite>)>,
}

impl Outlook {
    /// Leaves questions in `live` for as long as it lacks something that the result depends on.
    pub fn of(tree: &Tree, placement: &Placement, desired: &Desired, live: &Live) -> Self {
        let (earlier, wanted) = (placement.earlier(), &desired.components.version);
        let installed = placement.cluster.iter().map(|cluster| &cluster.installed).chain([&earlier]);
        let oldest = installed.filter_map(|installed| Some(&installed.components.as_ref()?.version)).min();
        let kept = BTreeSet::from_iter(desired.record.options.values(OptionId::Shards));
        let dropped = earlier.record.options.values(OptionId::Shards).filter(|shard| !kept.contains(shard));
        let prerequisites = listed(&placement.request.options.inputs.install_first).map(|wanted| wanted.id());
        let losses = placement.losses(tree, live);
        let stays = placement.in_git.sync.source.is_some() && placement.keeps_its_place(desired);
        Self {
            pruned_by_commit: if stays && !desired.edits.is_empty() { losses.pruned.clone() } else { Vec::new() },
            losses,
            warnings: tree.warnings(live).into_iter().chain(files_for_other_keys(tree, placement)).collect(),
            breakage: tree.breakage(oldest.unwrap_or(wanted), wanted, live),
            stranded: tree.stranded_by_dropping(&Vec::from_iter(dropped), live),
            prerequisites: prerequisites.map(|id| (id.clone(), tree.prerequisite(&id, live))).collect(),
            tree: tree.clone(),
        }
    }
}

impl Placement {
    /// Whether the run neither commits, nor previews, nor brings the cluster anything new. Then it builds no tree, and
    /// takes the same time however much the cluster runs.
    pub fn is_settled(&self, desired: &Desired) -> bool {
        let (run, inputs) = (&self.request.options.run, &self.request.inputs);
        let is_in_sync = self.cluster.as_ref().is_none_or(|cluster| {
            let revisions = cluster.applied_revision().zip(self.repository.revision());
            cluster.follows_git()
                && cluster.sync().both().all(readiness::is_healthy)
                && self.keeps_its_place(desired)
                && revisions.is_some_and(|(applied, newest)| revision::is_same_commit(applied, &newest))
        });
        is_in_sync
            && desired.edits.is_empty()
            && inputs.age_key.is_none()
            && !is_on(run.dry_run)
            && !run.waits_for_all()
    }

    fn keeps_its_place(&self, desired: &Desired) -> bool {
        let wanted = desired.build.sync(&self.folder.namespace);
        self.cluster.as_ref().is_some_and(|cluster| cluster.sync().has_same_place(&wanted))
    }

    pub fn root(&self, desired: &Desired) -> Root {
        match desired.build.sync(&self.folder.namespace).kustomization {
            Some(root) => Root::Kustomization(root),
            None => Root::Path { path: self.folder.cluster.clone(), namespace: self.folder.namespace.to_string() },
        }
    }

    /// What is known of the cluster before anything is asked: the entries that this run writes into Secrets.
    pub fn live(&self) -> Live {
        let mut live = if self.cluster.is_some() { Live::default() } else { Live::offline() };
        let (inputs, home) = (&self.request.inputs, &self.folder.namespace);
        let mut expect = |namespace: &str, name: &str, key: &str, value: &[u8]| {
            let mut secret = Object::named("v1", "Secret", namespace, name);
            secret.json["data"] = json!({key: BASE64_STANDARD.encode(value)});
            live.expect(secret);
        };
        if inputs.age_key.is_some() {
            expect(home, AGE_SECRET, AGE_ENTRY, b"");
        }
        for (entry, value) in &inputs.secrets {
            expect(entry.namespace.as_ref().unwrap_or(home), &entry.name, &entry.key, value.expose_secret());
        }
        live
    }

    pub fn losses(&self, tree: &Tree, live: &Live) -> Losses {
        let Some(cluster) = &self.cluster else { return Losses::default() };
        let controller = cluster.kustomize_controller_version();
        tree.losses(live, &|object| ownership::is_kept_from_pruning(object, controller.as_ref()))
    }
}

/// Compares the given age key, and those that the cluster has, with the recipients of the tree's SOPS files.
fn files_for_other_keys(tree: &Tree, placement: &Placement) -> Option<String> {
    let stored = placement.cluster.as_ref().map(|cluster| cluster.secret(AGE_SECRET));
    let (mut keys, namespace) = (Vec::from_iter(placement.request.inputs.age_key.clone()), &placement.folder.namespace);
    if let Some(secret) = &stored {
        let request = &placement.request;
        let drops_earlier =
            request.inputs.age_key.is_some() && request.allows_loss(Allow::DataLoss, &placement.folder.cluster);
        for entry in secret
            .entries()
            .into_iter()
            .filter(|entry| !(drops_earlier && [AGE_ENTRY, EARLIER_AGE_ENTRY].contains(entry)))
        {
            // With a key of another kind, a file for other age recipients may open all the same.
            keys.push(secret.get(entry).filter(|_| entry.ends_with(".agekey"))?);
        }
    }
    let recipients = keys.iter().map(age::recipients).collect::<Option<Vec<_>>>()?.concat();
    let secret = Object::named("v1", "Secret", namespace, AGE_SECRET).id();
    let files = tree.files_not_encrypted_for(&recipients, &secret);
    let (first, more) = files.split_first().filter(|_| !recipients.is_empty())?;
    let more = if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
    Some(format!(
        "the age key cannot decrypt `{first}`{more}; check that it is the right key, or add {} as a recipient and run \
         `sops updatekeys`",
        recipients[0]
    ))
}
