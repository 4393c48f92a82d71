//! From requested to planned: observes each cluster in its turn, has `plan` decide, and sorts the clusters into groups.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;
use tracing::Instrument;

use super::execute::Proposer;
use super::observe::{self, Observed, Recipe, Repository, RepositoryReader};
use super::planned::{Delivery, FailedCluster, PlannedCluster, PlannedGroup, SharedPlan};
use super::requested::{RequestedCluster, RequestedRepository};
use super::session::Session;
use super::{Event, consent};
use crate::cluster::Cluster;
use crate::credentials::KeyPair;
use crate::error::{ErrorKind, Result};
use crate::plan::decide::{self, CredentialSupply};
use crate::plan::{ClusterOutcome, ClusterPlan, Goal, ProjectPlan, RepositoryPlan, guards};
use crate::settings::{Only, is_on};
use crate::state::Reading;

/// What is kept of a cluster's turn. The observation itself is let go, so that a fleet's memory stays flat.
struct Decided {
    plan: ClusterPlan,
    recipe: Option<Recipe>,
    outcome: ClusterOutcome,
    repository: Option<Arc<Repository>>,
    /// The UID of `kube-system`.
    uid: Option<String>,
}

/// Plans the clusters of one repository, whatever their waves, from one reading of it.
///
/// `is_alone` says that no other repository is being planned beside it, so that its steps need no label.
pub async fn plan(
    session: &Session,
    requested: Arc<RequestedRepository>,
    mut clusters: Vec<RequestedCluster>,
    is_alone: bool,
) -> Vec<PlannedGroup> {
    let label = (!is_alone).then(|| label_of(clusters.iter()));
    let reading = Event::Reading("Reading the current state");
    let decided =
        session.dialogue.step(label.as_deref(), reading, decide_all(session, &requested, &mut clusters)).await;
    let (decided, failure) = match decided {
        Ok(decided) => (decided, None),
        Err(error) => (clusters.iter().map(|_| Err(error.clone())).collect(), Some(error)),
    };

    let mut sorted: BTreeMap<u64, Vec<Sorted>> = BTreeMap::new();
    for (cluster, decided) in clusters.into_iter().zip(decided) {
        let decided = decided.and_then(|decided| claimed(session, &cluster, decided));
        sort_into(sorted.entry(cluster.wave()).or_default(), cluster, decided);
    }
    let is_alone = is_alone && sorted.values().flatten().count() == 1;
    let mut groups = Vec::new();
    for (wave, Sorted { repository, clusters, failed }) in
        sorted.into_iter().flat_map(|(wave, groups)| groups.into_iter().map(move |group| (wave, group)))
    {
        let members = clusters.iter().map(|cluster| &cluster.requested).chain(failed.iter().map(|it| &it.requested));
        let label = (!is_alone).then(|| label_of(members));
        for PlannedCluster { plan, .. } in &clusters {
            let warnings = plan.warnings.iter().chain(&plan.unchecked);
            warnings.for_each(|warning| session.dialogue.warn(plan.name.as_deref(), warning));
        }
        let shared = match (&failure, repository) {
            (Some(error), _) => Err(error.clone()),
            (None, None) => Ok(SharedPlan::default()),
            (None, Some(repository)) => {
                Box::pin(plan_shared(session, &requested, repository, &clusters, label.as_deref())).await
            }
        };
        groups.push(PlannedGroup { requested: requested.clone(), wave, label, clusters, failed, shared });
    }
    groups
}

fn label_of<'a>(mut clusters: impl Iterator<Item = &'a RequestedCluster>) -> String {
    let first = clusters.next().and_then(|cluster| cluster.name.clone()).unwrap_or_default();
    match clusters.count() {
        0 => first,
        others => format!("{first} and {others} more"),
    }
}

#[derive(Default)]
struct Sorted {
    repository: Option<Arc<Repository>>,
    clusters: Vec<PlannedCluster>,
    failed: Vec<FailedCluster>,
}

/// Without `--branch` each cluster keeps the branch that it syncs, so one wave may need a commit on several.
fn sort_into(wave: &mut Vec<Sorted>, requested: RequestedCluster, decided: Result<Decided>) {
    let repository = decided.as_ref().ok().and_then(|decided| decided.repository.clone());
    let fits = |group: &Sorted| {
        group
            .repository
            .as_ref()
            .zip(repository.as_ref())
            .is_none_or(|(one, other)| one.state.branch == other.state.branch)
    };
    let position = wave.iter().position(fits).unwrap_or_else(|| {
        wave.push(Sorted::default());
        wave.len() - 1
    });
    let group = &mut wave[position];
    group.repository = group.repository.take().or(repository);
    match decided {
        Ok(Decided { plan, recipe, outcome, .. }) => {
            group.clusters.push(PlannedCluster { requested, plan, recipe, outcome })
        }
        Err(error) => group.failed.push(FailedCluster { requested, error }),
    }
}

fn claimed(session: &Session, cluster: &RequestedCluster, decided: Decided) -> Result<Decided> {
    if let (Some(name), Some(recipe), Some(repository)) = (&cluster.name, &decided.recipe, &decided.repository) {
        session.claims.take(name, decided.uid.as_deref(), recipe.folder(), &repository.state)?;
    }
    Ok(decided)
}

/// The outer error is the repository's. A cluster that is down is that cluster's failure alone.
async fn decide_all(
    session: &Session,
    requested: &RequestedRepository,
    clusters: &mut [RequestedCluster],
) -> Result<Vec<Result<Decided>>> {
    let reader = RepositoryReader::for_plan(session, requested);
    let in_turn = async |cluster: &mut RequestedCluster| {
        let _turn = session.turn().await;
        let span = tracing::info_span!("plan", cluster = cluster.name);
        Box::pin(decide_one(session, requested, reader.as_ref(), cluster)).instrument(span).await
    };
    let decided = join_all(clusters.iter_mut().map(in_turn));
    match &reader {
        Some(reader) => reader.while_reading_ahead(decided).await,
        None => Ok(decided.await),
    }
}

async fn decide_one(
    session: &Session,
    requested: &RequestedRepository,
    reader: Option<&RepositoryReader<'_>>,
    cluster: &mut RequestedCluster,
) -> Result<Decided> {
    let source = reader.map_or(Reading::NotNeeded, Reading::Known);
    let Observed { observed, client, repository } =
        observe::observe(session, requested.goal.into(), cluster, source).await?;
    let supply = CredentialSupply {
        generate: &KeyPair::generate,
        storable_token: requested.access.as_ref().and_then(|access| access.storable_token.as_ref()),
        can_show_key: session.dialogue.frontend.is_interactive(),
    };
    let decision = decide::decide(requested.goal, &observed, &supply)?;
    let mut plan = consent::pass_guards(&session.dialogue, &observed, decision)?;
    if let Some(client) = &client
        && observed.cluster.as_ref().is_some_and(|state| !state.is_admin)
    {
        check_rights(session, cluster, client, &mut plan).await?;
    }
    let recipe = observed.sync.known().map(|observation| Recipe::of(requested.goal, observation));
    let unchecked = plan.unchecked.iter().map(|line| session.dialogue.spelled(line)).collect();
    let outcome = ClusterOutcome { unchecked, ..cluster.outcome().planned(&observed, &plan) };
    if is_on(cluster.request.options.run.dry_run) {
        plan = plan.only_to_show();
    }
    Ok(Decided { plan, recipe, outcome, repository, uid: observed.cluster.map(|state| state.uid) })
}

/// A dry run needs none of the rights, so for it a missing one is only worth a warning.
async fn check_rights(
    session: &Session,
    cluster: &RequestedCluster,
    client: &Cluster,
    plan: &mut ClusterPlan,
) -> Result<()> {
    let options = &cluster.request.options;
    let needs = plan.rights(options.commit.is_only_proposed());
    match cluster.read(session, client, "checking rights on", client.check_rights(&needs)).await {
        Err(error) if error.kind == ErrorKind::Auth && is_on(options.run.dry_run) => {
            plan.warnings.push(format!("{}, so it can show this plan but not carry it out", error.message).into());
            Ok(())
        }
        checked => checked,
    }
}

/// Adds what the clusters share: the project, its settings, the branch and the pull request.
async fn plan_shared(
    session: &Session,
    requested: &RequestedRepository,
    repository: Arc<Repository>,
    clusters: &[PlannedCluster],
    label: Option<&str>,
) -> Result<SharedPlan> {
    let (options, reached) = (&requested.request.options, repository.until(session.deadline()));
    let (state, changes_git) = (&repository.state, options.run.only != Some(Only::Cluster));
    let mut project =
        ProjectPlan { repository: state.address.to_string(), branch: state.branch.clone(), ..ProjectPlan::default() };
    if requested.goal == Goal::Bootstrap && changes_git {
        guards::of_new_branch(state)?;
        decide::project(&mut project, options, state)?.iter().for_each(|warning| session.dialogue.warn(label, warning));
        project.creates_branch = state.tip.is_none() && repository.files.commit().is_some();
        if let Some(((owner, visibility), host)) = project.new_project.as_ref().zip(reached.host.as_ref()) {
            host.check_new_project(owner, *visibility).await?;
        }
    }
    let plan = RepositoryPlan { project: &project, clusters: clusters.iter().map(|cluster| &cluster.plan).collect() };
    let has_edits = plan.has_edits();
    if let Some(refusal) = &state.push_refusal
        && (has_edits || project.creates_branch)
    {
        return Err(refusal.clone());
    }
    let mut delivery = Delivery::Push;
    if options.commit.uses_pull_request() && changes_git {
        let proposer = Proposer { session, repository: &reached, requested, clusters, plan };
        if has_edits {
            let (request, commit) = proposer.plan().await?;
            (project.pull_request, delivery) = (Some(request), Delivery::PullRequest(commit));
        } else if let Some(url) = proposer.needless_request().await? {
            session.dialogue.warn(label, format!("the branch is already as asked, so {url} is out of date; close it"));
        }
    }
    Ok(SharedPlan { repository: Some(repository), project, delivery })
}
