//! One cluster's way from an observation to a plan that has passed its guards.

use std::sync::Arc;

use super::observe::{self, Observed, Repository};
use super::session::Session;
use super::target::Target;
use crate::cluster::Cluster;
use crate::credentials::{KeyPair, WEBHOOK_NAME};
use crate::error::{Error, Result};
use crate::files::Edits;
use crate::host::Host;
use crate::manifests::FluxFolder;
use crate::plan::decide::{self, CredentialSupply, Removal};
use crate::plan::{ClusterPlan, Goal, Guard, Step, guards};
use crate::settings::is_on;
use crate::state::Observation;
use crate::text::text;

/// One cluster's plan, with what it takes to carry it out.
pub struct Draft {
    pub plan: ClusterPlan,
    /// Absent with `--only=git`.
    pub cluster: Option<Arc<Cluster>>,
    /// Absent for an uninstall that leaves the host alone.
    pub folder: Option<FluxFolder>,
    /// Absent for an uninstall.
    pub observation: Option<Observation>,
    pub previous_host: Option<Arc<dyn Host>>,
}

pub async fn draft(session: &Session, goal: Goal, target: &Target, repository: Option<&Repository>) -> Result<Draft> {
    let state = target.state(session).await?;
    if let Some(state) = state.filter(|_| goal != Goal::Bootstrap) {
        guards::of_named_folder(&target.request.options, state)?;
    }
    let cluster = if state.is_some() { Some(target.cluster(session).await?) } else { None };
    let drafter = Drafter { session, target, cluster };
    let mut draft = match repository.filter(|_| goal != Goal::Uninstall) {
        Some(repository) => drafter.converge(goal, repository).await?,
        None => drafter.remove(repository).await?,
    };
    if let Some(cluster) = &draft.cluster {
        if state.is_some_and(|state| !state.is_admin) {
            let is_only_proposed = goal == Goal::Bootstrap
                && target.request.options.commit.is_only_proposed()
                && !draft.plan.edits.is_empty();
            let steps: Vec<&Step> =
                if is_only_proposed { draft.plan.before_merge.steps().collect() } else { draft.plan.steps().collect() };
            let needs: Vec<_> = steps.into_iter().flat_map(Step::rights).collect();
            target.limit(session, format!("checking rights on {cluster}"), cluster.check_rights(&needs)).await?;
        }
        draft.plan.context = Some((cluster.context.clone(), cluster.server.clone()));
    }
    draft.plan.name.clone_from(&target.name);
    Ok(draft)
}

struct Drafter<'a> {
    session: &'a Session,
    target: &'a Target,
    cluster: Option<Arc<Cluster>>,
}

impl Drafter<'_> {
    /// The plan of a bootstrap or a rotation.
    async fn converge(self, goal: Goal, repository: &Repository) -> Result<Draft> {
        let (session, target, state) = (self.session, self.target, &repository.state);
        let Observed { mut observation, previous_host } =
            observe::observe(session, repository, target, goal.into()).await?;
        let passed = self.pass(match goal {
            Goal::RotateKey => guards::of_rotation(&observation),
            _ => guards::of_bootstrap(&observation, state, &repository.files)?,
        })?;
        let supply = CredentialSupply {
            generate: &KeyPair::generate,
            storable_token: repository.access.storable_token.as_ref(),
        };
        let decide = |observation: &Observation| match goal {
            Goal::RotateKey => decide::rotation(observation, state, &supply),
            _ => decide::bootstrap(observation, state, &supply),
        };
        let mut plan = decide(&observation)?;
        if plan.steps().any(|step| matches!(step, Step::RevokeKey { .. } | Step::RevokeDeployToken { .. })) {
            observe::add_other_logins(session, target, &mut observation).await?;
            plan = decide(&observation)?;
        }
        for guard in passed {
            plan.losses.extend(guard.losses);
            plan.warnings.extend(guard.warning);
        }
        if goal == Goal::Bootstrap {
            plan.warnings.extend(decide::omitted_options(&target.request.settings, &observation));
        }
        let warnings = guards::of_plan(&observation, &plan, session.frontend.is_interactive())?;
        plan.warnings.extend(warnings);
        let folder = Some(observation.folder.clone());
        Ok(Draft { plan, cluster: self.cluster, folder, observation: Some(observation), previous_host })
    }

    /// The plan of an uninstall.
    async fn remove(self, repository: Option<&Repository>) -> Result<Draft> {
        let (session, target, options) = (self.session, self.target, &self.target.request.options);
        let (Some(state), Some(cluster)) = (target.state(session).await?, &self.cluster) else {
            return Err(Error::usage(text!("`uninstall` does not take {Only}"; Only = "git")).hint(
                text!("leave out {Only}, and add {DeleteManifests} to remove the files as well"; Only, DeleteManifests),
            ));
        };
        self.pass(guards::other_installer(state, options).into_iter().map(Guard::from).collect())?;
        let inventory =
            target.limit(session, format!("reading {cluster}"), cluster.inventory(&state.namespace)).await?;
        if let Some(home) = state.home_namespace().filter(|home| *home != state.namespace && inventory.parts.is_empty())
        {
            return Err(Error::refused(format!(
                "Flux on {cluster} is in the namespace `{home}`, not `{}`",
                state.namespace
            ))
            .hint(text!("leave out {Namespace}"; Namespace)));
        }
        let (mut folder, mut edits, mut passed) = (None, Edits::new(), Vec::new());
        if let Some(repository) = repository {
            let folder = folder.insert(observe::folder_of(session, target, Some(state), repository).await?);
            if state.sync_secret().has("identity") {
                repository.state.keys.as_ref().map_err(Clone::clone)?;
            }
            if is_on(options.command.delete_manifests) && repository.state.tip.is_some() {
                edits = decide::removal_edits(&repository.files, folder)?;
                passed = self.pass(Vec::from_iter(
                    guards::shared_folder(&repository.state, folder, state).filter(|_| !edits.is_empty()),
                ))?;
            }
        }
        let (mut state, mut hooks) = (state.clone(), Vec::new());
        if let Some(repository) = repository.filter(|_| state.installed.record.webhook_url().is_some()) {
            let secret = target.limit(
                session,
                format!("reading {cluster}"),
                cluster.observe_secrets(&mut state, [WEBHOOK_NAME.to_owned()]),
            );
            ((), hooks) = tokio::try_join!(secret, repository.hooks())?;
        }
        let repository = repository.map(|repository| &repository.state).zip(folder.as_ref());
        let keeps_namespace = is_on(options.command.keep_namespace);
        let mut plan =
            Removal { cluster: &state, hooks: &hooks, inventory: &inventory, repository, edits, keeps_namespace }
                .plan();
        plan.warnings.extend(passed.into_iter().filter_map(|guard| guard.warning));
        Ok(Draft { plan, cluster: self.cluster, folder, observation: None, previous_host: None })
    }

    /// Fails at the first guard that neither `--allow` nor the user passes, and otherwise returns the guards.
    fn pass(&self, guards: Vec<Guard>) -> Result<Vec<Guard>> {
        let is_allowed =
            |guard: &&Guard| guard.allow.is_some_and(|allow| self.target.request.options.run.allows(allow));
        // There is no point in asking about one guard if another cannot be passed at all.
        let may_ask = guards.iter().all(|guard| guard.allow.is_some());
        for guard in guards.iter().filter(|guard| !is_allowed(guard)) {
            let mut error = guard.error.clone();
            error.details.splice(..0, self.cluster.iter().map(|cluster| format!("on {cluster}")));
            match if may_ask { self.session.prompt(|frontend| frontend.confirm_guard(&error))? } else { None } {
                Some(true) => {}
                Some(false) => {
                    return Err({
                        error.details.clear();
                        error.reworded("declined, so nothing was changed")
                    });
                }
                None => return Err(error),
            }
        }
        Ok(guards)
    }
}
