//! The steps of a bootstrap in the cluster. `order` says which parts each [`Transition`] has, and this fills them in.
//!
//! On a first install Bowline applies every object itself, which `objects` works out. A running cluster follows Git, so
//! what the commit needs goes in before the commit, Flux then applies it, and Bowline applies only what Flux cannot.

mod added;
mod first;
mod objects;
mod order;
mod parts;
mod recheck;

use self::order::Part;
use self::parts::Parts;
use super::credential::CredentialPlan;
use super::webhook::WebhookPlan;
use super::{secrets, upgrade};
use crate::credentials::secret::CredentialKind;
use crate::error::{Error, Result};
use crate::flux::{Source, View};
use crate::manifests::sync::SyncObjects;
use crate::manifests::variables;
use crate::object::Object;
use crate::plan::Transition;
use crate::plan::stages::ClusterPlan;
use crate::plan::step::Step;
use crate::settings::is_on;
use crate::state::readiness::{self, is_suspended_by_bowline};
use crate::state::{ClusterState, Observation, Redirection, RepositoryState};
use crate::text::{Text, text};

/// Kinds that a controller needs before it can apply anything, itself included.
const ACCESS_KINDS: [&str; 4] = ["Namespace", "ServiceAccount", "ClusterRole", "ClusterRoleBinding"];

pub struct Install<'a> {
    observation: &'a Observation,
    repository: &'a RepositoryState,
    cluster: &'a ClusterState,
    /// The source and the root Kustomization, as they would be applied.
    source: Object,
    kustomization: Object,
}

impl<'a> Install<'a> {
    pub fn new(observation: &'a Observation, cluster: &'a ClusterState) -> Result<Self> {
        let namespace = &observation.folder.namespace;
        let root = observation.desired.build.sync(namespace).kustomization;
        let wanted = SyncObjects::rooted_at(
            &observation.impact.manifests,
            namespace,
            root.as_ref().map_or(namespace, Object::name),
        );
        let (Some(source), Some(kustomization)) = (wanted.source, wanted.kustomization) else {
            let folder = observation.folder.path();
            return Err(Error::refused(format!("`{folder}` builds no source and root Kustomization"))
                .hint("let its kustomization.yaml include gotk-sync.yaml, under the names given there"));
        };
        Ok(Self { observation, repository: &observation.repository, cluster, source, kustomization })
    }

    pub fn add_to(&self, plan: &mut ClusterPlan, mut credential: CredentialPlan) -> Result<()> {
        let observation = self.observation;
        let (mut others, mut webhook) = match self.cluster.hidden_secrets {
            None => (secrets::others(observation, self.cluster)?, WebhookPlan::new(observation, self.cluster)?),
            Some(_) => Default::default(),
        };
        plan.warnings.extend(credential.warnings.drain(..).chain(others.warnings).chain(self.warnings()));
        plan.unchecked.append(&mut credential.unchecked);
        plan.losses.extend(others.losses);
        plan.public_key = credential.public_key.take();
        plan.is_provisional |= credential.is_provisional;
        plan.watched = self.deployments().chain([&self.source, &self.kustomization]).map(Object::clone).collect();

        if plan.held_until.is_none() || self.takes_secrets_first() {
            plan.before_commit.add("Creating namespaces", others.namespaces);
        }
        let secrets: Vec<Step> =
            credential.store.take().into_iter().chain(others.store.drain(..)).chain(webhook.store.take()).collect();
        plan.adds_to_secrets = secrets.iter().any(Step::changes_secret_values);
        let mut parts = Parts {
            install: self,
            credential,
            secrets,
            removals: others.remove,
            webhook,
            objects: Vec::new(),
            added: Vec::new(),
            migrations: Vec::new(),
        };
        if observation.only_adds_credential() {
            if !parts.secrets.is_empty() && !self.takes_secrets_first() {
                return Err(Error::usage("one Secret cannot hold a GitHub App beside another credential")
                    .hint(text!("add a new {SecretName}, to this run and to the pull request's"; SecretName)));
            }
            parts.add_to(plan, &[Part::Credential, Part::Secrets]);
            return Ok(());
        }
        let is_publishing = plan.steps().any(|step| matches!(step, Step::Publish(_)));
        if is_publishing && self.cluster.sync().artifact() != self.wanted().artifact() {
            self.pause_until_published(plan);
        }
        parts.migrations = upgrade::migrations(observation)?;
        if plan.held_until.is_some() {
            // A running cluster takes the commit as soon as it is released, and so needs what comes before it.
            let is_running = self.takes_secrets_first();
            parts.add_to(plan, if is_running { &[Part::Credential, Part::Secrets, Part::Handover] } else { &[] });
            plan.watched.clear();
            return Ok(());
        }
        parts.objects = self.object_steps(&mut plan.unchecked)?;
        parts.added = self.added_waits(&mut plan.warnings);
        let has_work = !plan.edits.is_empty()
            || is_publishing
            || !parts.objects.is_empty()
            || !parts.added.is_empty()
            || parts.credential.needs_fetch
            || plan.adds_to_secrets;
        plan.is_rolling_out = !self.cluster.controllers_not_ready().is_empty();
        plan.transition = self.transition(&parts.objects, has_work);
        parts.add_to(plan, order::of(plan.transition));
        Ok(())
    }

    fn transition(&self, objects: &[Step], has_work: bool) -> Transition {
        let live = self.cluster.sync();
        // A new kustomize-controller that met the artifact's old address would keep trying it for minutes.
        let must_pause = (self.changes_cluster_domain() && !objects.is_empty())
            || self.names_service_account()
            || objects.iter().filter_map(Step::applied).any(|object| self.is_read_by_root(object))
            || self.old_artifact_would_undo(objects)
            || self.was_left_suspended();
        let is_healthy = live.both().count() == 2 && live.both().all(readiness::is_healthy);
        if self.is_moving() {
            Transition::Move
        } else if must_pause && live.kustomization.is_some() {
            Transition::Repair
        } else if live.source.is_none() {
            Transition::FirstInstall
        } else if has_work || !is_healthy || self.has_unpruned_objects() {
            Transition::Update
        } else {
            Transition::InSync
        }
    }

    /// A cluster that reads Git would pull the commit and switch to the artifact while that still has older content.
    fn pause_until_published(&self, plan: &mut ClusterPlan) {
        let live = self.cluster.sync();
        if let (Some(root), None, false) = (&live.kustomization, live.artifact(), self.was_left_suspended()) {
            plan.before_commit.add("Pausing the sync", [Step::Suspend(root.reference())]);
        }
    }

    /// The root Kustomization cannot apply the variables that it needs in order to build.
    fn is_read_by_root(&self, object: &Object) -> bool {
        is_on(self.observation.request.options.inputs.substitute_vars)
            && (object.kind(), object.name()) == ("ConfigMap", variables::NAME)
    }

    fn wanted(&self) -> SyncObjects {
        SyncObjects { source: Some(self.source.clone()), kustomization: Some(self.kustomization.clone()) }
    }

    fn redirection(&self) -> Redirection {
        let is_exact = !self.observation.impact.lacks_outer_patches;
        let live = self.cluster.sync();
        let from = SyncObjects {
            source: self.as_found(&self.source, live.source.as_ref()),
            kustomization: self.as_found(&self.kustomization, live.kustomization.as_ref()),
        };
        Redirection { from, to: self.wanted(), is_exact }
    }

    /// The live version of the source or the root. It may exist without being the one that the cluster syncs with.
    fn as_found(&self, wanted: &Object, running: Option<&Object>) -> Option<Object> {
        if let Some(running) = running.filter(|running| running.id() == wanted.id()) {
            return Some(running.clone());
        }
        let (live, namespace) = (self.observation.impact.live(wanted)?, &*self.cluster.namespace);
        // The first look finds a pair with the usual names, so such an object is newer than that, and another run's.
        let usual = SyncObjects::rooted_at(std::slice::from_ref(live), namespace, namespace);
        (running.is_some() || usual.both().next().is_none()).then(|| live.clone())
    }

    fn is_moving(&self) -> bool {
        self.cluster.sync().source.is_some() && !self.cluster.sync().syncs_the_same(&self.wanted())
    }

    fn was_left_suspended(&self) -> bool {
        self.cluster.sync().kustomization.as_ref().is_some_and(is_suspended_by_bowline)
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

    fn warnings(&self) -> Vec<Text> {
        let (observation, repository, mut warnings) = (self.observation, self.repository, Vec::new());
        let options = &observation.request.options;
        // This is how a rename of the default branch looks.
        let is_branch_gone =
            repository.tip.is_none() && repository.owner.is_none() && observation.link.is_same_repository;
        if is_branch_gone && options.repository.branch.is_none() && self.cluster.branch() == Some(&repository.branch) {
            warnings.push(text!(
                "the branch {} no longer exists and will be created again; to follow another, pass {Branch} and {Allow}",
                repository.branch; Branch, Allow = "repoint"
            ));
        }
        let is_unsigned = !observation.desired.edits.is_empty() && !options.commit.is_signed();
        if is_unsigned && self.source.kind() == "GitRepository" && Source::of(&self.source).spec.verify.is_some() {
            warnings
                .push(text!("the source verifies signatures and this commit has none; see {GpgKeyRing}"; GpgKeyRing));
        }
        warnings
    }
}
