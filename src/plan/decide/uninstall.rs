//! Removes Flux and keeps what it deployed.
//!
//! Each stage leaves what a later run needs to find the rest, so the run can be killed anywhere.

use super::{CredentialFacts, webhook};
use crate::credentials::secret::Annotation;
use crate::error::Result;
use crate::files::{Edits, Files};
use crate::manifests::FluxFolder;
use crate::object::Object;
use crate::plan::stages::ClusterPlan;
use crate::plan::step::{Step, WhichProject};
use crate::plan::{Action, Change, Place};
use crate::state::{ClusterState, Hook, Inventory, KeyOwner, RepositoryState, WebhookState, readiness};
use crate::{overlay, yaml};

/// Namespaces that Flux may have been put in but that are never its own.
const SYSTEM_NAMESPACES: [&str; 3] = ["default", "kube-system", "kube-public"];

pub struct Removal<'a> {
    pub cluster: &'a ClusterState,
    pub inventory: &'a Inventory,
    /// Absent if the host is not to be touched.
    pub repository: Option<(&'a RepositoryState, &'a FluxFolder)>,
    /// The edits that take Flux's folder out of Git.
    pub edits: Edits,
    pub keeps_namespace: bool,
    /// The project's webhooks, if the cluster has one.
    pub hooks: &'a [Hook],
}

impl Removal<'_> {
    pub fn plan(&self) -> ClusterPlan {
        let Inventory { namespace, parts, instances, pods } = self.inventory;
        let mut plan = ClusterPlan {
            edits: self.edits.clone(),
            file_changes: self.edits.iter().map(file_change).collect(),
            subject: self
                .repository
                .map(|(_, folder)| format!("Remove Flux from {}", folder.cluster))
                .unwrap_or_default(),
            ..ClusterPlan::default()
        };
        let prunes = |object: &&Object| {
            matches!(object.kind(), "Kustomization" | "HelmRelease") && !readiness::is_suspended(object)
        };
        let is_deployment = |object: &&Object| object.kind() == "Deployment";
        // The root goes first, since its annotation tells a later bootstrap to look for the others.
        let is_root =
            |object: &&Object| self.cluster.sync().kustomization.as_ref().is_some_and(|root| root.id() == object.id());
        let (root, others): (Vec<&Object>, Vec<&Object>) = instances.iter().filter(prunes).partition(is_root);
        plan.before_commit.add("Suspending the sync", root.iter().map(|object| Step::Suspend(object.reference())));
        plan.before_commit
            .add("Suspending every other sync", others.iter().map(|object| Step::Suspend(object.reference())));

        let stages = &mut plan.after_commit;
        // A killed run may have left the pods of a Deployment that is gone.
        let is_orphan = |pod: &&Object| {
            parts.iter().filter(is_deployment).all(|deployment| !pod.name().starts_with(deployment.name()))
        };
        stages.add(
            "Stopping the controllers",
            parts.iter().filter(is_deployment).chain(pods.iter().filter(is_orphan)).cloned().map(Step::Stop),
        );

        let secret = self.cluster.sync_secret();
        if let Some((repository, folder)) = self.repository {
            let (keys, tokens) =
                (repository.keys.as_deref().unwrap_or_default(), repository.tokens.as_deref().unwrap_or_default());
            let (keys, tokens) =
                CredentialFacts::ours(&secret, &KeyOwner::new(folder, &self.cluster.uid), keys, tokens);
            let keys = keys.into_iter().map(|key| Step::RevokeKey { key: key.clone(), on: WhichProject::Current });
            let tokens = tokens
                .into_iter()
                .map(|token| Step::RevokeDeployToken { token: token.clone(), on: WhichProject::Current });
            stages.add("Revoking the credential", keys.chain(tokens));
            let addresses = Vec::from_iter(self.cluster.installed.record.webhook_url());
            let (hooks, token) = webhook::removal(&WebhookState::new(self.hooks, self.cluster, folder, &addresses));
            stages.add("Removing the webhook", hooks);
            stages.add("Removing the webhook's token", token);
        }
        let delete = |object: &Object| Step::Delete(object.reference());
        let is_in_use = self.cluster.sync().source.is_some() || secret.annotation(Annotation::Provider).is_some();
        let is_ours = secret.exists() && secret.manager().is_none() && is_in_use;
        let record = (self.cluster.installed.record != Default::default())
            .then(|| Object::named("v1", "ConfigMap", &self.cluster.namespace, crate::manifests::Record::NAME));
        let rest = parts.iter().filter(|part| !is_deployment(part) && !part.is_crd()).chain(&record);
        stages.add("Removing Flux's objects", rest.chain(is_ours.then(|| secret.expose_object())).map(delete));
        stages.add("Releasing finalizers", instances.iter().map(|object| Step::RemoveFinalizers(object.reference())));
        let is_leaving = |namespace: &&Object| !namespace.at("/metadata/deletionTimestamp").is_null();
        let was_made_by_flux = |namespace: &Object| {
            namespace.label("app.kubernetes.io/part-of") == Some("flux")
                || parts.iter().any(|part| part.namespace() == namespace.name())
        };
        let is_kept = |namespace: &&Object| {
            self.keeps_namespace || SYSTEM_NAMESPACES.contains(&namespace.name()) || !was_made_by_flux(namespace)
        };
        // The CRDs' labels are how a later run finds a namespace of another name, so they go last.
        stages.add(
            "Removing the namespace",
            namespace.iter().filter(|namespace| !is_leaving(namespace) && !is_kept(namespace)).map(delete),
        );
        let crds = parts.iter().filter(|part| part.is_crd());
        stages.add("Removing the CRDs", crds.flat_map(|crd| [delete(crd), Step::AwaitGone(crd.reference())]));
        plan
    }
}

fn file_change((path, text): (&String, &Option<std::sync::Arc<str>>)) -> Change {
    match text {
        None => Change::new(Place::Git, Action::Delete, path),
        Some(_) => Change::new(Place::Git, Action::Update, path).noting("no longer lists Flux's folder"),
    }
}

/// Deletes Flux's folder, and takes it out of the kustomization above, which would otherwise no longer build.
pub fn removal_edits(files: &dyn Files, folder: &FluxFolder) -> Result<Edits> {
    let mut edits: Edits = files.walk(&folder.path())?.into_iter().map(|path| (path, None)).collect();
    if let Some((path, old)) = overlay::find(files, folder.cluster.as_str())?.filter(|_| !edits.is_empty()) {
        let listed = yaml::documents(&old, &path)?.pop().unwrap_or_default();
        let entries = listed["resources"].as_array().into_iter().flatten().filter_map(|entry| entry.as_str());
        let mut ours =
            entries.filter(|entry| entry.trim_start_matches("./").split('/').next() == Some(&*folder.namespace));
        let mut new = ours.try_fold(old.clone(), |text, entry| yaml::remove_entry(&text, "resources", entry))?;
        if new != old {
            if yaml::documents(&new, &path)?.pop().unwrap_or_default()["resources"].is_null() {
                // kustomize refuses a kustomization that has nothing in it.
                new = yaml::set(&new, &["resources"], Some(&serde_json::json!([])))?;
            }
            edits.insert(path, Some(new.into()));
        }
    }
    Ok(edits)
}
