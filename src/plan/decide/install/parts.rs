//! The stages that each [`Part`] of a bootstrap consists of.

use std::collections::BTreeSet;
use std::mem::take;

use super::order::Part;
use super::{ACCESS_KINDS, Install};
use crate::flux::Crd;
use crate::flux::{FluxObject, View};
use crate::object::Object;
use crate::plan::decide::credential::CredentialPlan;
use crate::plan::decide::webhook::WebhookPlan;
use crate::plan::{ClusterPlan, Confirmation, Stages, Step, Transition};
use crate::state::{AwaitApplied, AwaitFetch, Redirection, WhenToAsk, ownership, readiness};

/// The steps that have been worked out and still need their place.
pub(super) struct Parts<'a> {
    pub install: &'a Install<'a>,
    pub credential: CredentialPlan,
    pub secrets: Vec<Step>,
    /// The steps on Secrets that wait until Flux no longer refers to them.
    pub removals: Vec<Step>,
    pub webhook: WebhookPlan,
    pub migrations: Vec<Step>,
    pub objects: Vec<Step>,
    /// The waits for added controllers.
    pub added: Vec<Step>,
}

/// When an object is applied.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ApplyOrder {
    /// Namespaces, CRDs and cluster roles.
    Definitions,
    /// What the controllers' pods need, such as ServiceAccounts and Services.
    Surroundings,
    Controllers,
    /// Objects of the kinds that the definitions add.
    CustomResources,
    LeftToFlux,
}

impl Parts<'_> {
    pub fn add_to(mut self, plan: &mut ClusterPlan, order: &[Part]) {
        let (install, transition) = (self.install, plan.transition);
        let (impact, root) = (&install.observation.impact, install.kustomization.reference());
        let has_secret = install.cluster.secret(install.observation.secret_name()).exists();
        let mut is_committed = false;
        for part in order {
            let (before, after) = (&mut plan.before_commit, &mut plan.after_commit);
            match part {
                Part::Credential => {
                    before.add("Registering the credential", take(&mut self.credential.register));
                    before.add("Trying the credential", self.credential.try_credential.take());
                }
                Part::Secrets if install.takes_secrets_first() => {
                    before.add("Updating Secrets", take(&mut self.secrets))
                }
                // These Secrets go in just before the controllers.
                Part::Secrets => {}
                Part::Handover => {
                    before.add("Taking over from earlier tools", install.adoptions());
                    plan.before_merge.add("Migrating stored objects", take(&mut self.migrations));
                }

                // Creating the Secret is a check in itself, since only one run can do that.
                Part::Confirm if is_committed && transition == Transition::FirstInstall && !has_secret => {}
                Part::Confirm => {
                    let stages = if is_committed { after } else { before };
                    stages.add(Confirmation::TITLE, self.credential.confirmations(install.redirection().ahead()));
                }
                Part::Commit => is_committed = true,
                Part::Pause => {
                    let is_running = install.cluster.sync().kustomization.is_some() && !install.was_left_suspended();
                    let stages = if plan.deletes_synced_folder { before } else { after };
                    stages.add("Pausing the sync", is_running.then(|| Step::Suspend(root.clone())));
                    let may_be_undone = transition == Transition::Move && install.cluster.follows_git();
                    stages.add("Waiting for a running sync", may_be_undone.then(|| Step::AwaitIdle(root.clone())));
                }
                Part::Objects => self.add_objects(after),
                Part::Fetch => {
                    let is_applied = self.applied().any(|object| object.id() == install.source.id());
                    let ask =
                        if transition == Transition::FirstInstall { WhenToAsk::IfStalled } else { WhenToAsk::AtOnce };
                    let applied = is_applied.then(|| install.redirection());
                    let fetch = AwaitFetch { source: install.source.clone(), ask, applied };
                    after.add("Waiting for the cluster to fetch", [Step::AwaitFetch(fetch)]);
                }
                Part::CatchUp if install.observation.request.options.run.waits_for_all() && install.is_behind_git() => {
                    let (source, live) = (&install.source, install.cluster.sync().kustomization.as_ref());
                    let fetch = AwaitFetch { source: source.clone(), ask: WhenToAsk::ToCatchUp, applied: None };
                    after.add("Waiting for the cluster to fetch", [Step::AwaitFetch(fetch)]);
                    after.add("Waiting for the cluster to apply", [await_applied(root.clone(), live, source, None)]);
                }
                Part::CatchUp => {}
                Part::Resume => {
                    let held = impact.left_suspended.iter().filter(|object| object.id() != root.id());
                    after.add(
                        "Resuming what an uninstall suspended",
                        held.map(|object| Step::Resume(object.reference())),
                    );
                    let exists = install.cluster.sync().kustomization.is_some();
                    after.add("Resuming the sync", exists.then(|| Step::Resume(root.clone())));
                }
                Part::Apply => {
                    let (live, moved) = (install.cluster.sync(), install.is_moving().then(|| install.redirection()));
                    let wait = await_applied(root.clone(), live.kustomization.as_ref(), &install.source, moved);
                    let by_flux = self.in_order(ApplyOrder::LeftToFlux).chain(install.removals());
                    after.add("Waiting for the cluster to apply", by_flux.chain([wait]));
                    let added = self.added.extract_if(.., |step| matches!(step, Step::AwaitApplied { .. }));
                    after.add("Waiting for added controllers", added);
                }
                Part::Rollout => {
                    let must_sync = transition != Transition::InSync;
                    let is_pending = |it: &&Object| must_sync || !impact.live(it).is_some_and(readiness::is_rolled_out);
                    let rollouts =
                        install.deployments().filter(is_pending).map(|it| Step::AwaitRollout(it.reference()));
                    // Flux may have applied another run's later commit, with a source that this cluster cannot fetch.
                    let is_first = transition == Transition::FirstInstall;
                    let sync = is_first.then(|| Step::Confirm(Confirmation::Sync(install.redirection())));
                    after.add("Waiting for the rollout", sync.into_iter().chain(rollouts).chain(take(&mut self.added)));
                    if must_sync {
                        install.add_recheck(after);
                    }
                }
                Part::Leftovers => {
                    // Their controller is gone, so remove their finalizers here.
                    let orphans = impact.objects_of_removed_crds.iter().map(ownership::as_observed);
                    let leftovers = orphans.map(Step::RemoveFinalizers).chain(install.unpruned());
                    after.add("Removing what is left", leftovers.chain(take(&mut self.removals)));
                }
                Part::Revocation if install.is_moving() => {
                    self.credential.add_retirement(after, install.redirection().completed())
                }
                Part::Revocation => self.credential.add_retirement(after, install.redirection()),
                Part::Webhook => take(&mut self.webhook).add_to(plan),
            }
        }
    }

    fn add_objects(&mut self, stages: &mut Stages) {
        let (install, mut secrets) = (self.install, take(&mut self.secrets));
        stages.add("Installing CRDs and roles", self.in_order(ApplyOrder::Definitions));
        if !install.observation.impact.first_installs.installs.is_empty() {
            stages.add("Writing Secrets", take(&mut secrets));
            install.add_first_installs(stages);
        }
        let surroundings: Vec<Step> = secrets.into_iter().chain(self.in_order(ApplyOrder::Surroundings)).collect();
        let title = if surroundings.is_empty() { "Waiting for the CRDs" } else { "Preparing for the controllers" };
        stages.add(title, surroundings.into_iter().chain(self.waits_for_kinds()));
        stages.add("Installing the controllers", self.in_order(ApplyOrder::Controllers));
        if install.changes_cluster_domain() && !self.objects.is_empty() {
            let restarted = install.deployments().filter(|deployment| deployment.name() == "source-controller");
            stages.add("Waiting for source-controller", restarted.map(|it| Step::AwaitRollout(it.reference())));
        }
        stages.add("Removing the old host's keys", self.credential.drop_host_keys.take());
        stages.add("Installing the sync", self.in_order(ApplyOrder::CustomResources));
    }

    /// A controller exits if it starts before its kinds are served, and is started again only ten seconds later.
    fn waits_for_kinds(&self) -> impl Iterator<Item = Step> {
        // A CRD that exists may be one that a killed run has only just made.
        let of_crds = Crd::among(self.applied()).filter_map(|crd| crd.stored_type());
        let custom_resources: Vec<Step> = self.in_order(ApplyOrder::CustomResources).collect();
        let of_new_objects = custom_resources
            .iter()
            .filter_map(Step::applied)
            .filter(|object| self.install.observation.impact.live(object).is_none())
            .map(|object| (object.api_version().to_owned(), object.kind().to_owned()));
        let kinds: BTreeSet<(String, String)> = of_crds.chain(of_new_objects).collect();
        kinds.into_iter().map(|(api_version, kind)| Step::AwaitServed(Object::named(&api_version, &kind, "", "")))
    }

    fn applied(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().filter_map(Step::applied)
    }

    fn in_order(&self, order: ApplyOrder) -> impl Iterator<Item = Step> {
        let manifests = &self.install.observation.impact.manifests;
        let definitions: Vec<&Object> = manifests.iter().filter(|object| object.is_crd()).collect();
        let order_of = move |step: &Step| match step.applied() {
            None => ApplyOrder::LeftToFlux,
            Some(object)
                if object.namespace().is_empty() && (object.is_crd() || ACCESS_KINDS.contains(&object.kind())) =>
            {
                ApplyOrder::Definitions
            }
            Some(object) if definitions.iter().any(|crd| crd.defines(object)) => ApplyOrder::CustomResources,
            Some(object) if object.kind() == "Deployment" => ApplyOrder::Controllers,
            Some(_) => ApplyOrder::Surroundings,
        };
        self.objects.iter().filter(move |step| order_of(step) == order).cloned()
    }
}

pub(super) fn await_applied(
    kustomization: Object,
    live: Option<&Object>,
    source: &Object,
    moved: Option<Redirection>,
) -> Step {
    let last_attempted = live.and_then(|live| FluxObject::of(live).status.last_attempted_revision);
    let wait = AwaitApplied { kustomization, ask: WhenToAsk::IfStalled, last_attempted, moved };
    Step::AwaitApplied { wait, source: source.reference() }
}
