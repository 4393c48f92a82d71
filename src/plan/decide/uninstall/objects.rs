//! Which objects an uninstall deletes from the cluster, and which it has to keep.

use std::collections::BTreeSet;

use crate::credentials::secret::{Annotation, Secret};
use crate::flux::WrittenSource;
use crate::manifests::sync::DEFAULT_SECRET;
use crate::object::{Object, ObjectId};
use crate::plan::{ClusterPlan, Stages, Step};
use crate::settings::{Options, is_on};
use crate::state::ownership::{self, as_observed};
use crate::state::{ClusterState, Inventory, Reading, readiness};

/// Namespaces that Flux may have been put in but that are never its own.
const SYSTEM_NAMESPACES: [&str; 3] = ["default", "kube-system", "kube-public"];
/// How many of the objects that are kept a warning names.
const NAMED: usize = 5;

pub(super) struct Removal<'a> {
    cluster: &'a ClusterState,
    inventory: &'a Inventory,
    keeps_namespace: bool,
    /// The objects of Flux's kinds that go with this Flux, and that Git can bring back.
    synced: Vec<&'a Object>,
    /// Those that someone made by hand. They stay, and so do their CRDs.
    handmade: Vec<&'a Object>,
    /// The workloads that are deleted before Flux is.
    pub gone: BTreeSet<ObjectId>,
}

impl<'a> Removal<'a> {
    pub fn new(options: &Options, cluster: &'a ClusterState, inventory: &'a Inventory) -> Self {
        let is_alone = inventory.other_fluxes.is_empty();
        let own = inventory.instances.iter().filter(|object| is_alone || object.namespace() == &*cluster.namespace);
        let is_root = |object: &Object| cluster.sync().both().any(|root| root.id() == object.id());
        let (synced, handmade) = own.partition(|object| is_root(object) || ownership::is_made_by_a_controller(object));
        Self {
            cluster,
            inventory,
            keeps_namespace: is_on(options.command.keep_namespace),
            synced,
            handmade,
            gone: BTreeSet::new(),
        }
    }

    pub fn synced(&self) -> impl Iterator<Item = &Object> {
        self.synced.iter().copied()
    }

    /// A suspended Kustomization or HelmRelease leaves its workloads in place when it is deleted.
    pub fn suspend(&self, stages: &mut Stages) {
        let prunes = |object: &&Object| {
            matches!(object.kind(), "Kustomization" | "HelmRelease")
                && !readiness::is_suspended(object)
                && !self.gone.contains(&object.id())
        };
        // The root goes first, since its annotation tells a later bootstrap to look for the others.
        let is_root = |object: &&Object| self.cluster.sync().kustomization.iter().any(|root| root.id() == object.id());
        let (root, others): (Vec<&Object>, Vec<&Object>) =
            self.synced.iter().copied().filter(prunes).partition(is_root);
        stages.add("Suspending the sync", root.iter().map(|object| Step::Suspend(object.reference())));
        stages.add("Suspending every other sync", others.iter().map(|object| Step::Suspend(object.reference())));
    }

    fn deployments(&self) -> impl Iterator<Item = &Object> {
        self.inventory.parts.iter().filter(|part| part.kind() == "Deployment")
    }

    pub fn stop_controllers(&self, stages: &mut Stages) {
        // A killed run may have left the pods of a Deployment that is gone.
        let is_orphan = |pod: &&Object| self.deployments().all(|deployment| !pod.name().starts_with(deployment.name()));
        let running = self.deployments().chain(self.inventory.pods.iter().filter(is_orphan));
        stages.add("Stopping the controllers", running.cloned().map(Step::Stop));
    }

    pub fn delete(&self, plan: &mut ClusterPlan) {
        let delete = |object: &Object| Step::Delete(as_observed(object));
        // A change of `--secret-name` leaves the usual Secret behind, with a copy of the credential.
        let in_use = self.cluster.sync().source.as_ref().map(|_| self.cluster.sync_secret());
        let usual = self.cluster.secret(DEFAULT_SECRET);
        let is_other = in_use.as_ref().is_none_or(|in_use| in_use.id() != usual.id());
        let needs_usual = |source: &&Object| {
            source.namespace() == &*self.cluster.namespace
                && WrittenSource::of(source).login_secret == Some(DEFAULT_SECRET)
        };
        let is_spare = is_other && !self.handmade.iter().any(needs_usual);
        let usual = (is_spare && usual.annotation(Annotation::Provider).is_some()).then_some(usual);
        let secrets = in_use.iter().chain(&usual).filter(|secret| secret.exists() && secret.manager().is_none());
        let rest = self.inventory.parts.iter().filter(|part| part.kind() != "Deployment");
        let own: Vec<&Object> = rest.chain(secrets.map(Secret::expose_object)).collect();
        plan.after_commit.add("Removing Flux's objects", own.iter().copied().map(delete));

        let is_kept = |crd: &&Object| {
            !self.inventory.other_fluxes.is_empty() || self.handmade.iter().any(|object| crd.defines(object))
        };
        let (kept_crds, crds): (Vec<&Object>, Vec<&Object>) = self.inventory.crds.iter().partition(is_kept);
        let synced = self.synced.iter().copied();
        plan.after_commit.add("Releasing finalizers", synced.clone().map(as_observed).map(Step::RemoveFinalizers));
        let outliving = synced.filter(|object| kept_crds.iter().any(|crd| crd.defines(object)));
        plan.after_commit.add("Removing the syncs and their sources", outliving.map(delete));
        // The CRDs' labels are how a later run finds a namespace of another name, so they go last.
        let namespace = self.namespace_to_delete(&own, plan).map(delete);
        plan.after_commit.add("Removing the namespace", namespace);
        let crds = crds.into_iter().flat_map(|crd| [delete(crd), Step::AwaitGone(crd.reference())]);
        plan.after_commit.add("Removing the CRDs", crds);

        if !self.inventory.other_fluxes.is_empty() && !kept_crds.is_empty() {
            let others = self.inventory.other_fluxes.join(", ");
            plan.warnings.push(format!("Flux's CRDs stay, because the Flux in {others} uses them").into());
        }
        if !self.handmade.is_empty() {
            let names = some_names(&self.handmade);
            plan.warnings.push(format!("what Flux did not apply from Git stays, and so do its CRDs: {names}").into());
        }
    }

    /// The namespace, unless deleting it would take along something that is not Flux's.
    fn namespace_to_delete(&self, own: &[&Object], plan: &mut ClusterPlan) -> Option<&Object> {
        let namespace = self.inventory.namespace.as_ref()?;
        let name = namespace.name();
        let was_made_by_flux = namespace.label("app.kubernetes.io/part-of") == Some("flux")
            || self.inventory.parts.iter().any(|part| part.namespace() == name);
        if self.keeps_namespace
            || SYSTEM_NAMESPACES.contains(&name)
            || !was_made_by_flux
            || namespace.leaving_since().is_some()
        {
            return None;
        }
        let contents = match &self.inventory.contents {
            Reading::Known(contents) => contents,
            unknown => {
                let cause = unknown.failure().map(|error| format!(": {}", error.message)).unwrap_or_default();
                plan.warnings
                    .push(format!("the namespace {name} stays, because its objects could not be listed{cause}").into());
                return None;
            }
        };
        let own = || {
            own.iter().copied().chain(self.deployments()).chain(&self.inventory.pods).chain(self.synced.iter().copied())
        };
        let mut releases = self.inventory.instances.iter().filter(|object| object.kind() == "HelmRelease");
        let has_release_left = releases.any(|release| !self.gone.contains(&release.id()));
        let is_foreign = |object: &&Object| {
            let is_helms_record = !self.gone.is_empty() && object.label("owner") == Some("helm") && !has_release_left;
            !is_helms_record
                && !self.gone.contains(&object.id())
                && own().all(|own| own.id() != object.id())
                && !ownership::goes_with_namespace(object, &self.inventory.parts)
        };
        let foreign: Vec<&Object> = contents.iter().filter(is_foreign).collect();
        if !foreign.is_empty() {
            plan.warnings.push(format!("the namespace {name} stays, because it holds {}", some_names(&foreign)).into());
        }
        foreign.is_empty().then_some(namespace)
    }
}

fn some_names(objects: &[&Object]) -> String {
    let names: Vec<String> = objects.iter().take(NAMED).map(|object| object.id().to_string()).collect();
    match objects.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}
