//! The order of a cluster's steps.
//!
//! On a running cluster Git leads: what the commit needs goes in before it, and Flux does the applying. Bowline
//! applies only what Flux cannot.

mod confirmation;
mod objects;

use super::credential::CredentialPlan;
use super::{secrets, upgrade};
use crate::cluster::readiness;
use crate::cluster::{Ask, AwaitApplied, AwaitFetch, ClusterState, Verdict, is_held};
use crate::credentials::secret::CredentialKind;
use crate::error::{Error, Result};
use crate::files::is_below;
use crate::manifests::Object;
use crate::manifests::sync::SyncObjects;
use crate::plan::observe::{RepositoryState, Situation};
use crate::plan::stages::ClusterPlan;
use crate::plan::step::Step;

/// Kinds that a controller needs before it can apply anything, itself included.
const ACCESS_KINDS: [&str; 4] = ["Namespace", "ServiceAccount", "ClusterRole", "ClusterRoleBinding"];

/// When an object is applied.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Turn {
    /// Namespaces, CRDs and cluster roles.
    Definitions,
    Controllers,
    /// Objects of the kinds that the definitions add.
    CustomResources,
    LeftToFlux,
}

pub struct Install<'a> {
    pub situation: &'a Situation,
    pub repository: &'a RepositoryState,
    pub cluster: &'a ClusterState,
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

impl Install<'_> {
    pub fn add_to(&self, plan: &mut ClusterPlan, credential: CredentialPlan) -> Result<()> {
        let situation = self.situation;
        let wanted = SyncObjects::among(&situation.consequences.manifests, &situation.folder.namespace);
        let (Some(source), Some(kustomization)) = (&wanted.source, &wanted.kustomization) else {
            return Err(Error::new(format!(
                "`{}` builds no GitRepository and Kustomization named after the namespace",
                situation.folder.path()
            ))
            .hint("let its kustomization.yaml include gotk-sync.yaml, under the names given there"));
        };
        let others = secrets::others(situation, self.cluster)?;
        plan.warnings.extend(credential.warnings.into_iter().chain(self.lost_branch()));
        plan.before_commit.add("Registering the credential", credential.register);
        plan.before_commit.add("Trying the credential", credential.prove);

        let mut secrets: Vec<Step> = credential.store.into_iter().chain(others.store).collect();
        plan.adds_to_secrets = secrets.iter().any(Step::changes_secret_values);
        let needs_fetch = credential.needs_fetch || plan.adds_to_secrets;
        if self.takes_secrets_first() {
            plan.before_commit.add("Updating Secrets", std::mem::take(&mut secrets));
        }
        if situation.is_staging() {
            return secrets.is_empty().then_some(()).ok_or_else(|| {
                Error::usage("one Secret cannot hold a GitHub App beside another credential")
                    .hint("add a new `--secret-name`, to this run and to the pull request's")
            });
        }
        plan.before_commit.add("Taking over from earlier tools", self.adoptions());
        plan.before_merge.add("Migrating stored objects", upgrade::migrations(situation)?);
        if source.at("/spec/verify").is_object()
            && !plan.edits.is_empty()
            && !situation.request.options.commit.is_signed()
        {
            plan.warnings
                .push("the source verifies signatures and this commit has none; see `--gpg-key-ring`".to_owned());
        }

        let deferred = Deferred {
            secrets,
            drop_host_keys: credential.drop_host_keys,
            needs_fetch,
            revoke: credential.revoke,
            tidy: credential.tidy,
            removals: others.remove,
        };
        self.add_after_commit(plan, (source, kustomization), deferred)
    }

    fn add_after_commit(
        &self,
        plan: &mut ClusterPlan,
        (source, kustomization): (&Object, &Object),
        deferred: Deferred,
    ) -> Result<()> {
        let Deferred { secrets, drop_host_keys, needs_fetch, mut revoke, mut tidy, removals } = deferred;
        let (situation, live) = (self.situation, self.cluster.sync());
        let wanted = SyncObjects { source: Some(source.clone()), kustomization: Some(kustomization.clone()) };
        let is_moving = live.source.is_some() && !live.syncs_the_same(&wanted);
        let objects = self.object_steps(&wanted, is_moving, &mut plan.warnings)?;
        let added = self.added_waits(source, &mut plan.warnings);
        let was_held = live.kustomization.as_ref().is_some_and(is_held);
        let holds = live.kustomization.is_some()
            && (is_moving || self.names_service_account(&wanted) || self.old_artifact_would_undo(&objects));
        let is_synced = live.both().count() == 2 && live.both().all(readiness::is_healthy) && !was_held;
        let must_sync = !(is_synced && plan.edits.is_empty() && objects.is_empty() && added.is_empty())
            || needs_fetch
            || self.has_leftovers();

        let stages = &mut plan.after_commit;
        stages.add("Pausing the sync", (holds && !was_held).then(|| Step::Hold(kustomization.reference())));
        let may_be_undone = is_moving && self.cluster.follows_git();
        stages.add("Waiting for a running sync", may_be_undone.then(|| Step::AwaitIdle(kustomization.reference())));
        let in_stage = |stage| objects.iter().filter(move |step| self.stage_of(step) == stage).cloned();
        stages.add("Installing CRDs and roles", in_stage(Turn::Definitions));
        // A CRD that exists may be one that a killed run has only just made.
        let new_kinds = in_stage(Turn::CustomResources).filter_map(|step| {
            let object = step.applied()?;
            let has_new_crd = objects.iter().filter_map(Step::applied).any(|crd| crd.defines(object));
            (has_new_crd || situation.consequences.live(object).is_none())
                .then(|| Step::AwaitServed(object.reference()))
        });
        let controllers: Vec<Step> = secrets.into_iter().chain(in_stage(Turn::Controllers)).collect();
        let title = if controllers.is_empty() { "Waiting for the CRDs" } else { "Installing the controllers" };
        stages.add(title, controllers.into_iter().chain(new_kinds));
        stages.add("Removing the old host's keys", drop_host_keys);
        stages.add("Installing the sync", in_stage(Turn::CustomResources));

        if must_sync {
            let is_applied = objects.iter().filter_map(Step::applied).any(|object| object.id() == source.id());
            let ask = if live.source.is_some() { Ask::First } else { Ask::IfStalled };
            let fetch = AwaitFetch { source: source.clone(), ask, is_applied };
            stages.add("Waiting for the cluster to fetch", [Step::AwaitFetch(fetch)]);
            if !is_moving && !was_held {
                // The old credential is out of use, whatever becomes of the user's own manifests.
                stages.add("Revoking the old credential", std::mem::take(&mut revoke));
                stages.add("Tidying the Secret", std::mem::take(&mut tidy));
            }
            let held = situation.consequences.held.iter().filter(|object| object.id() != kustomization.id());
            stages.add("Resuming what an uninstall suspended", held.map(|object| Step::Release(object.reference())));
            stages.add("Resuming the sync", (holds || was_held).then(|| Step::Release(kustomization.reference())));
            let moved_to = is_moving.then(|| wanted.clone());
            let root = await_applied(kustomization.reference(), live.kustomization.as_ref(), source, moved_to);
            stages.add(
                "Waiting for the cluster to apply",
                in_stage(Turn::LeftToFlux).chain(self.removals()).chain([root]),
            );
            stages.add(
                "Waiting for added controllers",
                added.iter().filter(|step| matches!(step, Step::AwaitApplied { .. })).cloned(),
            );
        }
        let is_pending = |deployment: &&Object| {
            must_sync || !self.situation.consequences.live(deployment).is_some_and(readiness::is_rolled_out)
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
        let orphans = situation.consequences.doomed.iter().map(|object| Step::ReleaseFinalizers(object.reference()));
        stages.add("Removing what is left", orphans.chain(self.unpruned()).chain(removals));
        stages.add("Revoking the old credential", revoke);
        stages.add("Tidying the Secret", tidy);
        plan.watched = self.deployments().chain([source, kustomization]).cloned().collect();
        Ok(())
    }

    /// As after a rename of the default branch.
    fn lost_branch(&self) -> Option<String> {
        let branch = self.cluster.branch().filter(|_| self.situation.request.options.repository.branch.is_none())?;
        (self.repository.tip.is_none() && self.repository.owner.is_none() && branch == self.repository.branch).then(|| {
            format!("the branch {branch} is gone and is made anew; to follow another, pass `--branch` and `--allow=repoint`")
        })
    }

    fn deployments(&self) -> impl Iterator<Item = &Object> {
        self.situation.consequences.manifests.iter().filter(|object| object.kind() == "Deployment")
    }

    /// A running cluster may pull the commit at any moment. But its source must not lose a credential while the push
    /// can still fail, and it refuses a Secret that has an App's entries unless it is told to use them.
    fn takes_secrets_first(&self) -> bool {
        let (link, live) = (&self.situation.link, self.cluster.sync());
        let is_same_secret = live.secret_name() == Some(self.situation.secret_name());
        let toggles_app = (link.kind == CredentialKind::App) != live.uses_github_app() && is_same_secret;
        live.source.is_some() && link.is_same_repository && !toggles_app
    }

    fn stage_of(&self, step: &Step) -> Turn {
        match step.applied() {
            None => Turn::LeftToFlux,
            Some(object)
                if object.namespace().is_empty() && (object.is_crd() || ACCESS_KINDS.contains(&object.kind())) =>
            {
                Turn::Definitions
            }
            Some(object) if self.situation.consequences.manifests.iter().any(|crd| crd.defines(object)) => {
                Turn::CustomResources
            }
            Some(_) => Turn::Controllers,
        }
    }

    /// The waits for each added controller that is new, changed or unwell.
    fn added_waits(&self, source: &Object, warnings: &mut Vec<String>) -> Vec<Step> {
        let (situation, found) = (self.situation, &self.situation.consequences);
        let mut steps = Vec::new();
        for (name, deployments) in &found.added_deployments {
            if let Some(kinds) = found.missing_kinds.get(name) {
                let kinds: Vec<&str> = kinds.iter().map(String::as_str).collect();
                warnings.push(format!("`{name}` is pending until the cluster has {}", kinds.join(", ")));
                continue;
            }
            let (named, live) = found.added_sync(name, &situation.folder.namespace);
            let is_edited =
                situation.desired.edits.keys().any(|path| is_below(path, &situation.folder.customisation(name)));
            let is_well = |deployment: &Object| {
                !matches!(found.verdict(deployment), Verdict::Differs { .. })
                    && found.live(deployment).is_some_and(readiness::is_rolled_out)
            };
            if is_edited || !live.is_some_and(readiness::is_healthy) || !deployments.iter().all(is_well) {
                if live.is_some_and(readiness::is_suspended) {
                    warnings.push(format!("the sync of `{name}` is suspended, so it was not waited for"));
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
    let wait = AwaitApplied { kustomization, ask: Ask::IfStalled, last_attempted, moved_to };
    Step::AwaitApplied { wait, source: source.reference() }
}
