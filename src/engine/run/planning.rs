//! The reading half of a run: looks at the repository and at every cluster, and works out the plan.

use std::collections::BTreeMap;

use futures::FutureExt;
use futures::future::{join_all, try_join_all};

use super::{ClusterRun, RepositoryRun};
use crate::credentials::secret::CredentialKind;
use crate::engine::Event;
use crate::engine::draft::{Draft, draft};
use crate::engine::execute::{Progress, Proposer};
use crate::engine::observe::{Depth, Repository, compare_early};
use crate::engine::session::Session;
use crate::error::{Error, ErrorKind, Result};
use crate::plan::{Goal, Outcome, ProjectPlan, Transition, decide, guards};
use crate::settings::{Only, chosen, is_on};
use crate::state::link;
use crate::text::text;
use crate::values::{Endpoint, RepositoryUrl};

/// Plans a run. It returns several if its clusters turn out to sync different branches.
pub async fn plan_all(session: &Session, mut run: RepositoryRun) -> Vec<RepositoryRun> {
    let observed = run.observe(session).await;
    let others = if observed.is_ok() { run.split_by_branch(session).await } else { Vec::new() };
    let mut runs = vec![run];
    match observed {
        Ok(()) => runs[0].decide(session).await,
        Err(error) => runs[0].fail(error),
    }
    for mut other in others {
        other.plan_again(session).await;
        runs.push(other);
    }
    runs
}

impl RepositoryRun {
    /// Forgets what was seen, and plans from what is there now. Failures are recorded in the run.
    pub async fn plan_again(&mut self, session: &Session) {
        self.error = None;
        for cluster in &mut self.clusters {
            cluster.target.forget_state();
            (cluster.draft, cluster.progress, cluster.outcome.error) = (None, Progress::default(), None);
        }
        match self.observe(session).await {
            Ok(()) => self.decide(session).await,
            Err(error) => self.fail(error),
        }
    }

    /// Looks at the repository and at every cluster at once.
    async fn observe(&mut self, session: &Session) -> Result<()> {
        session.restart_clock_in_fleet(session.timeout);
        let reading = Event::Reading("Reading the current state");
        self.repository = session.step(self.label.as_deref(), reading, Box::pin(self.look(session))).await?;
        Ok(())
    }

    async fn look(&self, session: &Session) -> Result<Option<Repository>> {
        let options = &self.shared.options;
        let look_at = async |cluster: &ClusterRun| {
            let state = cluster.target.state_in_turn(session).await;
            if let Some(url) = state.iter().flatten().find_map(|state| state.sync().url()).filter(RepositoryUrl::is_ssh)
            {
                self.start_scan(session, chosen(&options.repository.ssh_hostname).unwrap_or(&url.endpoint));
            }
            // In a fleet, a cluster that is down is that cluster's failure alone.
            if session.is_fleet { Ok(()) } else { state.map(drop) }
        };
        let clusters = async {
            try_join_all(self.clusters.iter().map(look_at)).await?;
            session.restart_clock_in_fleet(session.timeout);
            Ok(())
        };
        let Some(access) = &self.access else { return clusters.await.map(|()| None) };
        let clusters = clusters.boxed_local().shared();
        if let Some(endpoint) = chosen(&options.repository.ssh_hostname) {
            self.start_scan(session, endpoint);
        }
        let depth = match self.goal {
            Goal::Bootstrap if options.run.only == Some(Only::Cluster) => Depth::Files,
            Goal::Bootstrap => Depth::Push,
            Goal::Uninstall if is_on(options.command.delete_manifests) => Depth::Push,
            _ => Depth::Host,
        };
        let synced_branch = async {
            if self.branch.is_some() {
                return self.branch.clone();
            }
            clusters.clone().await.ok()?;
            self.clusters[0].target.synced_branch(session, &access.address).await
        };
        let repository = Repository::observe(session, &self.http, access, &self.shared, depth, synced_branch);
        let early = async {
            // In a fleet, other clusters use the time.
            if self.goal == Goal::Bootstrap && !session.is_fleet {
                compare_early(session, &self.clusters[0].target).await;
            }
            Ok(())
        };
        let (repository, (), ()) = tokio::try_join!(repository, clusters.clone(), early)?;
        if repository.state.owner.is_some() && depth != Depth::Push && self.goal != Goal::Uninstall {
            return Err(Error::new(format!(
                "the project {} does not exist, or the token cannot see it",
                access.address
            ))
            .with_kind(ErrorKind::NotFound)
            .hint(text!("check {Owner}, {Repository} and the token's access"; Owner, Repository)));
        }
        if self.goal != Goal::Uninstall {
            guards::of_project(&repository.state)?;
        }
        Ok(Some(repository))
    }

    /// A scan takes several round trips, so it starts as soon as its address is likely.
    fn start_scan(&self, session: &Session, endpoint: &Endpoint) {
        let request = &self.shared;
        let wants_key = self.goal != Goal::Uninstall
            && link::kind_asked_for(request).is_none_or(|kind| kind == CredentialKind::Key);
        if wants_key && request.inputs.known_hosts.is_none() && request.options.run.only != Some(Only::Git) {
            drop(session.scan(endpoint, &request.options.credential));
        }
    }

    /// Without `--branch`, each cluster keeps its own branch and a new one gets the default branch. The first cluster's
    /// branch has been fetched, so those on other branches leave for runs of their own.
    async fn split_by_branch(&mut self, session: &Session) -> Vec<Self> {
        let is_open = self.shared.options.repository.branch.is_none() && self.clusters.len() > 1;
        let Some(repository) = self.repository.as_ref().filter(|_| is_open) else { return Vec::new() };
        let (fetched, mut by_branch) = (repository.state.branch.clone(), BTreeMap::<String, Vec<ClusterRun>>::new());
        for (position, cluster) in std::mem::take(&mut self.clusters).into_iter().enumerate() {
            let synced = cluster.target.synced_branch(session, &repository.access.address).await;
            let branch =
                if position == 0 { fetched.clone() } else { synced.unwrap_or_else(|| repository.default_branch()) };
            by_branch.entry(branch).or_default().push(cluster);
        }
        self.clusters = by_branch.remove(&fetched).unwrap_or_default();
        self.branch = Some(fetched).filter(|_| !by_branch.is_empty());
        let run = |(branch, clusters)| Self {
            branch: Some(branch),
            ..Self::of(self.goal, self.access.clone(), self.authorship.clone(), clusters)
        };
        by_branch.into_iter().map(run).collect()
    }

    async fn decide(&mut self, session: &Session) {
        let label = self.label.clone();
        let decided = async {
            self.draft_clusters(session).await;
            self.project = ProjectPlan::default();
            if self.drafts().next().is_some() { self.plan_project(session).await } else { Ok(()) }
        };
        match session.step(label.as_deref(), Event::Reading("Working out the changes"), Box::pin(decided)).await {
            Ok(()) => self.record_changes(),
            Err(error) => self.fail(error),
        }
    }

    async fn draft_clusters(&mut self, session: &Session) {
        let (goal, repository) = (self.goal, self.repository.as_ref());
        let draft_one = async |cluster: &ClusterRun| {
            let _turn = cluster.target.turn(session).await;
            // Drafting without a cluster never waits, and would otherwise keep a cancellation from being seen.
            tokio::task::yield_now().await;
            Box::pin(draft(session, goal, &cluster.target, repository)).await
        };
        let drafts = join_all(self.clusters.iter().map(draft_one)).await;
        for (cluster, draft) in self.clusters.iter_mut().zip(drafts) {
            let claim = |draft: Draft| {
                if let (Some(name), Some(observation), Some(repository)) =
                    (&draft.plan.name, &draft.observation, repository)
                {
                    session.claims.take(name, observation, &repository.state)?;
                }
                Ok(draft)
            };
            match draft.and_then(claim) {
                Ok(draft) => cluster.accept(session, draft, repository),
                Err(error) => cluster.fail(error),
            }
        }
    }

    /// Adds what the clusters share: the project, its settings, the branch and the pull request.
    async fn plan_project(&mut self, session: &Session) -> Result<()> {
        let Some(repository) = &self.repository else { return Ok(()) };
        let (state, options, label) = (&repository.state, &self.shared.options, self.label.as_deref());
        session.restart_clock_in_fleet(session.timeout);
        let mut project = ProjectPlan {
            repository: state.address.to_string(),
            branch: state.branch.clone(),
            ..ProjectPlan::default()
        };
        if self.goal == Goal::Bootstrap && options.run.only != Some(Only::Cluster) {
            guards::of_new_branch(state)?;
            decide::project(&mut project, options, state)?.iter().for_each(|warning| session.warn(label, warning));
            project.creates_branch = state.tip.is_none() && repository.files.commit().is_some();
            if let Some(((owner, visibility), host)) = project.new_project.as_ref().zip(repository.host.as_ref()) {
                host.check_new_project(owner, *visibility).await?;
            }
        }
        let has_edits = self.plan().has_edits();
        if let Some(refusal) = state.push_refusal.as_ref().filter(|_| has_edits || project.creates_branch) {
            return Err(refusal.clone());
        }
        let mut proposed_commit = None;
        if options.commit.uses_pull_request() && options.run.only != Some(Only::Cluster) {
            let clusters =
                self.clusters.iter().filter_map(|cluster| Some((&cluster.target, cluster.active()?))).collect();
            let proposer = Proposer { session, repository, authorship: &self.authorship, clusters, plan: self.plan() };
            if has_edits {
                let (request, commit) = proposer.plan().await?;
                (project.pull_request, proposed_commit) = (Some(request), Some(commit));
            } else if let Some(url) = proposer.needless_request().await? {
                session.warn(label, format!("the branch is already as asked, so {url} is out of date; close it"));
            }
        }
        (self.project, self.proposed_commit) = (project, proposed_commit);
        Ok(())
    }

    fn record_changes(&mut self) {
        let changes = self.summary().changes;
        let is_pending = self.project.changes().next().is_some() || self.project.pull_request.is_some();
        if is_pending {
            self.project_outcome = Outcome::Pending;
        }
        for cluster in &mut self.clusters {
            // Outside a fleet, the cluster's outcome is that of the whole run.
            let is_touched =
                |draft: &Draft| !draft.plan.changes().is_empty() || (is_pending && draft.plan.name.is_none());
            if cluster.active().is_some_and(is_touched) {
                cluster.outcome.outcome = Outcome::Pending;
            }
        }
        let planned_again: std::collections::BTreeSet<_> =
            changes.iter().map(|change| (&change.cluster, &change.object)).collect();
        self.changes.retain(|earlier| !planned_again.contains(&(&earlier.cluster, &earlier.object)));
        self.changes.extend(changes);
    }
}

impl ClusterRun {
    fn accept(&mut self, session: &Session, draft: Draft, repository: Option<&Repository>) {
        let (outcome, plan) = (&mut self.outcome, &draft.plan);
        if outcome.outcome == Outcome::Failed {
            outcome.outcome = Outcome::Unchanged;
        }
        outcome.context = draft.cluster.as_ref().map(|cluster| cluster.context.clone());
        outcome.repository = repository.map(|repository| repository.state.address.to_string());
        outcome.public_key = plan.public_key.as_ref().map(ToString::to_string);
        outcome.unchecked = plan.unchecked.iter().map(ToString::to_string).collect();
        outcome.is_first_install = plan.transition == Transition::FirstInstall;
        if let Some(observation) = &draft.observation {
            outcome.path = Some(observation.folder.cluster.to_string());
            outcome.url = Some(observation.link.url.to_string());
            outcome.revision = match &observation.cluster {
                Some(cluster) => cluster.applied_revision().map(str::to_owned),
                None => repository.and_then(|repository| repository.state.revision()),
            };
        }
        plan.warnings.iter().chain(&plan.unchecked).for_each(|warning| session.warn(outcome.name.as_deref(), warning));
        self.draft = Some(draft);
    }
}
