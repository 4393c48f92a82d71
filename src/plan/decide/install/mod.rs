//! Puts the steps of a bootstrap in order, for a first install, a move or an update; [`Transition`] tells them apart.
//!
//! On a first install Bowline applies every object itself, which `objects` works out. A running cluster follows Git, so
//! what the commit needs goes in before the commit, Flux then applies it, and Bowline applies only what Flux cannot.

mod confirmation;
mod objects;

use super::credential::CredentialPlan;
use super::webhook::WebhookPlan;
use super::{secrets, upgrade};
use crate::credentials::secret::CredentialKind;
use crate::error::{Error, Result};
use crate::files::is_below;
use crate::manifests::sync::SyncObjects;
use crate::object::Object;
use crate::plan::Transition;
use crate::plan::stages::ClusterPlan;
use crate::plan::step::Step;
use crate::state::readiness::{self, is_suspended_by_bowline};
use crate::state::{AwaitApplied, AwaitFetch, ClusterState, Observation, RepositoryState, Verdict, WhenToAsk};
use crate::text::{Text, text};

/// Kinds that a controller needs before it can apply anything, itself included.
const ACCESS_KINDS: [&str; 4] = ["Namespace", "ServiceAccount", "ClusterRole", "ClusterRoleBinding"];

/// When an object is applied.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ApplyOrder {
    /// Namespaces, CRDs and cluster roles.
    Definitions,
    Controllers,
    /// Objects of the kinds that the definitions add.
    CustomResources,
    LeftToFlux,
}

pub struct Install<'a> {
    observation: &'a Observation,
    repository: &'a RepositoryState,
    cluster: &'a ClusterState,
    /// The CRDs among the manifests.
    crds: Vec<&'a Object>,
}

/// The steps on Secrets and credentials that have to wait for the commit.
struct Deferred {
    secrets: Vec<Step>,
    drop_host_keys: Option<Step>,
    needs_fetch: bool,
    revoke: Vec<Step>,
    tidy: Vec<Step>,
    removals: Vec<Step>,
}

impl<'a> Install<'a> {
    pub fn new(observation: &'a Observation, repository: &'a RepositoryState, cluster: &'a ClusterState) -> Self {
        let crds = observation.impact.manifests.iter().filter(|object| object.is_crd()).collect();
        Self { observation, repository, cluster, crds }
    }

    pub fn add_to(&self, plan: &mut ClusterPlan, credential: CredentialPlan) -> Result<()> {
        let observation = self.observation;
        let wanted = SyncObjects::among(&observation.impact.manifests, &observation.folder.namespace);
        let (Some(source), Some(kustomization)) = (&wanted.source, &wanted.kustomization) else {
            return Err(Error::refused(format!(
                "`{}` builds no GitRepository and Kustomization named after the namespace",
                observation.folder.path()
            ))
            .hint("let its kustomization.yaml include gotk-sync.yaml, under the names given there"));
        };
        let others = secrets::others(observation, self.cluster)?;
        plan.warnings.extend(credential.warnings.into_iter().chain(others.warnings).chain(self.lost_branch()));
        plan.unchecked.extend(credential.unchecked);
        plan.losses.extend(others.losses);
        plan.public_key = credential.public_key;
        plan.is_provisional |= credential.is_provisional;
        plan.before_commit.add("Registering the credential", credential.register);
        plan.before_commit.add("Trying the credential", credential.try_credential);

        let mut webhook = WebhookPlan::new(observation, self.cluster)?;
        let mut secrets: Vec<Step> =
            credential.store.into_iter().chain(others.store).chain(webhook.store.take()).collect();
        plan.adds_to_secrets = secrets.iter().any(Step::changes_secret_values);
        let needs_fetch = credential.needs_fetch || plan.adds_to_secrets;
        if self.takes_secrets_first() {
            plan.before_commit.add("Updating Secrets", std::mem::take(&mut secrets));
        }
        if observation.only_adds_credential() {
            return secrets.is_empty().then_some(()).ok_or_else(|| {
                Error::usage("one Secret cannot hold a GitHub App beside another credential")
                    .hint(text!("add a new {SecretName}, to this run and to the pull request's"; SecretName))
            });
        }
        plan.before_commit.add("Taking over from earlier tools", self.adoptions());
        plan.before_merge.add("Migrating stored objects", upgrade::migrations(observation)?);
        if source.at("/spec/verify").is_object()
            && !plan.edits.is_empty()
            && !observation.request.options.commit.is_signed()
        {
            plan.warnings
                .push(text!("the source verifies signatures and this commit has none; see {GpgKeyRing}"; GpgKeyRing));
        }

        let deferred = Deferred {
            secrets,
            drop_host_keys: credential.drop_host_keys,
            needs_fetch,
            revoke: credential.revoke,
            tidy: credential.tidy,
            removals: others.remove,
        };
        self.add_after_commit(plan, (source, kustomization), deferred)?;
        webhook.add_to(plan);
        Ok(())
    }

    fn add_after_commit(
        &self,
        plan: &mut ClusterPlan,
        (source, kustomization): (&Object, &Object),
        deferred: Deferred,
    ) -> Result<()> {
        let Deferred { secrets, drop_host_keys, needs_fetch, mut revoke, mut tidy, removals } = deferred;
        let (observation, live) = (self.observation, self.cluster.sync());
        let wanted = SyncObjects { source: Some(source.clone()), kustomization: Some(kustomization.clone()) };
        let is_moving = live.source.is_some() && !live.syncs_the_same(&wanted);
        let objects = self.object_steps(&wanted, is_moving, &mut plan.unchecked)?;
        let added = self.added_waits(source, &mut plan.warnings);
        let was_left_suspended = live.kustomization.as_ref().is_some_and(is_suspended_by_bowline);
        // A new kustomize-controller that met the artifact's old address would keep trying it for minutes.
        let changes_domain = self.changes_cluster_domain() && !objects.is_empty();
        let must_suspend = live.kustomization.is_some()
            && (is_moving
                || changes_domain
                || self.names_service_account(&wanted)
                || self.old_artifact_would_undo(&objects));
        let is_healthy = live.both().count() == 2 && live.both().all(readiness::is_healthy) && !was_left_suspended;
        let has_work = !plan.edits.is_empty() || !objects.is_empty() || !added.is_empty() || needs_fetch;
        plan.transition = match live.source {
            None => Transition::FirstInstall,
            Some(_) if is_moving => Transition::Move,
            Some(_) if has_work || !is_healthy || self.has_unpruned_objects() => Transition::Update,
            Some(_) => Transition::InSync,
        };
        let must_sync = plan.transition != Transition::InSync;
        plan.warnings.extend(self.left_behind_by_move(&wanted));

        let stages = &mut plan.after_commit;
        stages.add(
            "Pausing the sync",
            (must_suspend && !was_left_suspended).then(|| Step::Suspend(kustomization.reference())),
        );
        let may_be_undone = is_moving && self.cluster.follows_git();
        stages.add("Waiting for a running sync", may_be_undone.then(|| Step::AwaitIdle(kustomization.reference())));
        let in_stage = |stage| objects.iter().filter(move |step| self.stage_of(step) == stage).cloned();
        stages.add("Installing CRDs and roles", in_stage(ApplyOrder::Definitions));
        let new_crds: Vec<&Object> =
            objects.iter().filter_map(Step::applied).filter(|object| object.is_crd()).collect();
        // A CRD that exists may be one that a killed run has only just made.
        let new_kinds = in_stage(ApplyOrder::CustomResources).filter_map(|step| {
            let object = step.applied()?;
            let has_new_crd = new_crds.iter().any(|crd| crd.defines(object));
            (has_new_crd || observation.impact.live(object).is_none()).then(|| Step::AwaitServed(object.reference()))
        });
        let controllers: Vec<Step> = secrets.into_iter().chain(in_stage(ApplyOrder::Controllers)).collect();
        let title = if controllers.is_empty() { "Waiting for the CRDs" } else { "Installing the controllers" };
        stages.add(title, controllers.into_iter().chain(new_kinds));
        let restarted =
            self.deployments().filter(|deployment| changes_domain && deployment.name() == "source-controller");
        stages.add(
            "Waiting for source-controller",
            restarted.map(|deployment| Step::AwaitRollout(deployment.reference())),
        );
        stages.add("Removing the old host's keys", drop_host_keys);
        stages.add("Installing the sync", in_stage(ApplyOrder::CustomResources));

        if must_sync {
            let is_applied = objects.iter().filter_map(Step::applied).any(|object| object.id() == source.id());
            let ask =
                if plan.transition == Transition::FirstInstall { WhenToAsk::IfStalled } else { WhenToAsk::AtOnce };
            let fetch = AwaitFetch { source: source.clone(), ask, is_applied };
            stages.add("Waiting for the cluster to fetch", [Step::AwaitFetch(fetch)]);
            if !is_moving && !was_left_suspended {
                // The old credential is out of use, whatever becomes of the user's own manifests.
                stages.add("Revoking the old credential", std::mem::take(&mut revoke));
                stages.add("Tidying the Secret", std::mem::take(&mut tidy));
            }
            let held = observation.impact.left_suspended.iter().filter(|object| object.id() != kustomization.id());
            stages.add("Resuming what an uninstall suspended", held.map(|object| Step::Resume(object.reference())));
            stages.add(
                "Resuming the sync",
                (must_suspend || was_left_suspended).then(|| Step::Resume(kustomization.reference())),
            );
            let moved_to = is_moving.then(|| wanted.clone());
            let root = await_applied(kustomization.reference(), live.kustomization.as_ref(), source, moved_to);
            stages.add(
                "Waiting for the cluster to apply",
                in_stage(ApplyOrder::LeftToFlux).chain(self.removals()).chain([root]),
            );
            stages.add(
                "Waiting for added controllers",
                added.iter().filter(|step| matches!(step, Step::AwaitApplied { .. })).cloned(),
            );
        }
        let is_pending = |deployment: &&Object| {
            must_sync || !self.observation.impact.live(deployment).is_some_and(readiness::is_rolled_out)
        };
        let rollouts =
            self.deployments().filter(is_pending).map(|deployment| Step::AwaitRollout(deployment.reference()));
        stages.add(
            "Waiting for the rollout",
            rollouts.chain(added.into_iter().filter(|step| matches!(step, Step::AwaitRollout(_)))),
        );
        if must_sync {
            self.add_confirmation(stages, source, kustomization);
        }
        // Their controller is gone, so remove their finalizers here.
        let orphans =
            observation.impact.objects_of_removed_crds.iter().map(|object| Step::RemoveFinalizers(object.reference()));
        stages.add("Removing what is left", orphans.chain(self.unpruned()).chain(removals));
        stages.add("Revoking the old credential", revoke);
        stages.add("Tidying the Secret", tidy);
        plan.watched = self.deployments().chain([source, kustomization]).cloned().collect();
        Ok(())
    }

    /// A move starts a new folder, so patches in the old folder's kustomization.yaml stop applying.
    fn left_behind_by_move(&self, wanted: &SyncObjects) -> Option<Text> {
        let (observation, live) = (self.observation, self.cluster.sync());
        let is_new_folder =
            live.source.is_some() && observation.in_git.components.is_none() && !live.has_same_place(wanted);
        let differs = |object: &&Object| matches!(observation.impact.verdict(object), Verdict::Differs { .. });
        let changed = observation
            .impact
            .manifests
            .iter()
            .filter(differs)
            .filter(|object| wanted.both().all(|sync| sync.id() != object.id()));
        (is_new_folder && changed.count() > 0).then(|| {
            format!(
                "edits in the old kustomization.yaml are not carried over; to keep them, copy it to `{}` first",
                observation.folder.path()
            )
            .into()
        })
    }

    /// Warns if the branch that the cluster follows is gone, as after a rename of the default branch.
    fn lost_branch(&self) -> Option<Text> {
        let branch = self.cluster.branch().filter(|_| self.observation.request.options.repository.branch.is_none())?;
        (self.repository.tip.is_none() && self.repository.owner.is_none() && branch == self.repository.branch).then(|| {
            text!("the branch {branch} no longer exists and will be created again; to follow another, pass {Branch} and {Allow}"; Branch, Allow = "repoint")
        })
    }

    fn deployments(&self) -> impl Iterator<Item = &Object> {
        self.observation.impact.manifests.iter().filter(|object| object.kind() == "Deployment")
    }

    /// Whether the Secrets are written before the commit, which a running cluster may pull at any moment.
    ///
    /// They are not if that would break the present source, since the push can still fail. That is so for another
    /// repository's credential, and for a GitHub App's entries, which Flux refuses unless the source uses the App.
    fn takes_secrets_first(&self) -> bool {
        let (link, live) = (&self.observation.link, self.cluster.sync());
        let is_same_secret = live.secret_name() == Some(self.observation.secret_name());
        let toggles_app = (link.kind == CredentialKind::App) != live.uses_github_app() && is_same_secret;
        live.source.is_some() && link.is_same_repository && !toggles_app
    }

    fn stage_of(&self, step: &Step) -> ApplyOrder {
        match step.applied() {
            None => ApplyOrder::LeftToFlux,
            Some(object)
                if object.namespace().is_empty() && (object.is_crd() || ACCESS_KINDS.contains(&object.kind())) =>
            {
                ApplyOrder::Definitions
            }
            Some(object) if self.crds.iter().any(|crd| crd.defines(object)) => ApplyOrder::CustomResources,
            Some(_) => ApplyOrder::Controllers,
        }
    }

    /// The waits for each added controller that is new, changed or not healthy.
    fn added_waits(&self, source: &Object, warnings: &mut Vec<Text>) -> Vec<Step> {
        let (observation, found) = (self.observation, &self.observation.impact);
        let mut steps = Vec::new();
        for (name, deployments) in &found.added_deployments {
            if let Some(kinds) = found.missing_kinds.get(name) {
                let kinds: Vec<&str> = kinds.iter().map(String::as_str).collect();
                warnings.push(format!("`{name}` is pending until the cluster has {}", kinds.join(", ")).into());
                continue;
            }
            let (named, live) = found.added_sync(name, &observation.folder.namespace);
            let is_edited =
                observation.desired.edits.keys().any(|path| is_below(path, &observation.folder.customisation(name)));
            let is_healthy = |deployment: &Object| {
                !matches!(found.verdict(deployment), Verdict::Differs { .. })
                    && found.live(deployment).is_some_and(readiness::is_rolled_out)
            };
            if is_edited || !live.is_some_and(readiness::is_healthy) || !deployments.iter().all(is_healthy) {
                if live.is_some_and(readiness::is_suspended) {
                    warnings.push(format!("the sync of `{name}` is suspended, so it was not waited for").into());
                    continue;
                }
                steps.push(await_applied(named, live, source, None));
                steps.extend(deployments.iter().map(|deployment| Step::AwaitRollout(deployment.reference())));
            }
        }
        steps
    }
}

fn await_applied(kustomization: Object, live: Option<&Object>, source: &Object, moved_to: Option<SyncObjects>) -> Step {
    let last_attempted = live.and_then(|live| live.at("/status/lastAttemptedRevision").as_str()).map(str::to_owned);
    let wait = AwaitApplied { kustomization, ask: WhenToAsk::IfStalled, last_attempted, moved_to };
    Step::AwaitApplied { wait, source: source.reference() }
}
