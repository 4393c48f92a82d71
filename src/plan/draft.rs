//! One cluster's way from observation to a plan that has passed its guards.

use std::rc::Rc;

use super::decide::{self, KeyMaker, Removal};
use super::observe::{Member, Repository, Situation, locate};
use super::stages::ClusterPlan;
use super::step::Step;
use super::{Goal, Guard, Session, guards};
use crate::cluster::Cluster;
use crate::credentials::KeyPair;
use crate::error::{Error, Result};
use crate::files::Files;
use crate::settings::is_on;

pub struct Draft {
    pub plan: ClusterPlan,
    pub cluster: Option<Rc<Cluster>>,
    /// Absent for an uninstall.
    pub situation: Option<Situation>,
}

pub async fn draft(
    session: &Session<'_>,
    goal: Goal,
    member: &Member,
    repository: Option<&Repository>,
) -> Result<Draft> {
    let state = member.state(session).await?;
    let cluster = if state.is_some() { Some(member.cluster(session).await?) } else { None };
    let (mut plan, situation) = match repository.filter(|_| goal != Goal::Uninstall) {
        Some(repository) => {
            let situation = Situation::observe(session, repository, member, goal).await?;
            (converge(session, goal, member, repository, &situation, cluster.as_deref()).await?, Some(situation))
        }
        None => (remove(session, member, repository).await?, None),
    };
    if let Some(cluster) = &cluster {
        if state.is_some_and(|state| !state.is_admin) {
            let needs: Vec<_> = plan.steps().flat_map(Step::rights).collect();
            member.limit(session, format!("checking rights on {cluster}"), cluster.check_rights(&needs)).await?;
        }
        plan.context = Some((cluster.context.clone(), cluster.server.clone()));
    }
    plan.name.clone_from(&member.name);
    Ok(Draft { plan, cluster, situation })
}

async fn converge(
    session: &Session<'_>,
    goal: Goal,
    member: &Member,
    repository: &Repository,
    situation: &Situation,
    cluster: Option<&Cluster>,
) -> Result<ClusterPlan> {
    let maker = KeyMaker { generate: &KeyPair::generate, storable_token: repository.access.storable_token.as_ref() };
    let options = &situation.request.options;
    let guards = match goal {
        Goal::RotateKey => guards::of_rotation(situation),
        _ => guards::of_bootstrap(situation, &repository.state, &repository.files)?,
    };
    pass(session, member, guards, cluster)?;
    let mut plan = match goal {
        Goal::RotateKey => decide::rotation(situation, &repository.state, &maker)?,
        _ => decide::bootstrap(situation, &repository.state, &maker)?,
    };

    let is_proposed = options.commit.is_proposed() && !plan.edits.is_empty();
    let waits_for_user = plan.steps().any(|step| matches!(step, Step::Prove { is_registered_by_user: true, .. }));
    if waits_for_user && !(session.operator.can_answer() || is_on(options.run.silent) || is_on(options.run.dry_run)) {
        return Err(Error::new(
            "the cluster needs a new SSH key, and without a terminal nobody is there to register it",
        )
        .hint("pass a registered key to `--private-key-file`, or use `--token-auth`")
        .hint("or pass `--silent` to have the key printed and waited for"));
    }
    if is_proposed && plan.adds_to_secrets && situation.commit_needs_secrets() {
        return Err(Error::new(
            "merging this pull request would break the sync: it needs a credential that the cluster does not have yet",
        )
        .hint(
            "run this command with `--only=cluster` in place of `--pull-request` first, which only adds the credential",
        )
        .hint("or push directly, without `--pull-request`"));
    }
    if situation.switches_unseen_cluster() {
        let danger = "a cluster that runs from this folder loses its source until it has the new credential";
        if is_proposed {
            return Err(Error::new(format!("merging this pull request would break the sync: {danger}"))
                .hint("run it without `--only=git`, so that the cluster can be checked"));
        }
        plan.warnings.push(format!("{danger}; run `--only=cluster` next"));
    }
    Ok(plan)
}

/// Stops at the first guard that neither `--allow` nor the person at the terminal passes.
fn pass(session: &Session<'_>, member: &Member, guards: Vec<Guard>, cluster: Option<&Cluster>) -> Result<()> {
    let is_allowed = |guard: &Guard| {
        guard.allow.is_some_and(|allow| member.request.options.run.allow.iter().flatten().any(|given| *given == allow))
    };
    let mut guards: Vec<Guard> = guards.into_iter().filter(|guard| !is_allowed(guard)).collect();
    let is_hopeless = guards.iter().any(|guard| guard.allow.is_none());
    for guard in &mut guards {
        guard.error.details.splice(..0, cluster.map(|cluster| format!("on {cluster}")));
        if is_hopeless {
            return Err(guard.error.clone());
        }
        session.operator.wave_through(guard)?;
    }
    Ok(())
}

async fn remove(session: &Session<'_>, member: &Member, repository: Option<&Repository>) -> Result<ClusterPlan> {
    let (options, cluster) = (&member.request.options, member.cluster(session).await?);
    let Some(state) = member.state(session).await? else { return Ok(ClusterPlan::default()) };
    pass(
        session,
        member,
        guards::other_installer(state, options).into_iter().map(Guard::from).collect(),
        Some(&cluster),
    )?;
    let inventory = member.limit(session, format!("reading {cluster}"), cluster.inventory(&state.namespace)).await?;
    if let Some(home) = state.home_namespace().filter(|home| *home != state.namespace && inventory.parts.is_empty()) {
        return Err(Error::new(format!("Flux on {cluster} is in the namespace `{home}`, not `{}`", state.namespace))
            .hint("leave out `--namespace`"));
    }
    let folder =
        repository.map(|repository| locate(options, Some(state), &repository.files, session.operator)).transpose()?;
    let mut files = Vec::new();
    if let Some((repository, folder)) = repository.zip(folder.as_ref()) {
        if state.sync_secret().has("identity") {
            repository.state.keys.as_ref().map_err(Clone::clone)?;
        }
        if is_on(options.command.delete_manifests) && repository.state.tip.is_some() {
            files = repository.files.walk(&folder.path())?;
            let twins = guards::shared_folder(&repository.state, folder, state).filter(|_| !files.is_empty());
            pass(session, member, twins.into_iter().collect(), Some(&cluster))?;
        }
    }
    let repository = repository.map(|repository| &repository.state).zip(folder.as_ref());
    Ok(Removal {
        cluster: state,
        inventory: &inventory,
        repository,
        files,
        keeps_namespace: is_on(options.command.keep_namespace),
    }
    .plan())
}
