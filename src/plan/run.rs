//! Takes one or many clusters of one repository through observe, decide and execute.

use futures::{StreamExt, stream};

use super::draft::{Draft, draft};
use super::execute::{self, Delivered, Executor, Learned};
use super::observe::{Depth, Member, Repository};
use super::step::Plan;
use super::{Access, Address, Authorship, ClusterOutcome, Event, Outcome, Report, Session, decide, guards, link};
use crate::credentials::secret::CredentialKind;
use crate::error::{Error, Result};
use crate::files::Edited;
use crate::git::Pushed;
use crate::net::backoff;
use crate::settings::{Only, Options, chosen, is_on};

const DEFAULT_JOBS: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Bootstrap,
    RotateKey,
    Uninstall,
    Status,
}

pub struct Run<'a> {
    pub session: &'a Session<'a>,
    pub goal: Goal,
    /// Absent only for an uninstall that leaves the host alone.
    pub access: Option<Access>,
    pub authorship: Authorship,
    /// At least one. What they share, such as the branch, is read from the first.
    pub members: Vec<Member>,
}

/// Why a round ended before the work was done. The next one starts from what is there now.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Again {
    ProjectCreated,
    BranchChanged,
    RequestClosed,
}

/// A cluster that is still in the run.
struct Active<'a> {
    index: usize,
    draft: Draft,
    executor: Executor<'a>,
}

impl<'a> Run<'a> {
    /// Returns the report, and the last plan for a preview.
    pub async fn finish(mut self) -> (Report, Option<Plan>) {
        let (mut report, mut plan, mut after) = (Report::default(), None, None);
        loop {
            let outcome = |member: &Member| ClusterOutcome { name: member.name.clone(), ..ClusterOutcome::default() };
            report.clusters = self.members.iter().map(outcome).collect();
            match self.round(after, &mut report, &mut plan).await {
                Ok(None) => break,
                Ok(again) => after = again,
                Err(error) => {
                    report.error = Some(error);
                    report.clusters.iter_mut().for_each(|cluster| cluster.outcome = Outcome::Failed);
                    break;
                }
            }
            self.members.iter_mut().for_each(Member::forget);
        }
        (report, plan)
    }

    fn options(&self) -> &Options {
        &self.members[0].request.options
    }

    fn jobs(&self) -> usize {
        self.options().run.jobs.map_or(DEFAULT_JOBS, usize::from)
    }

    async fn round(
        &self,
        after: Option<Again>,
        report: &mut Report,
        last_plan: &mut Option<Plan>,
    ) -> Result<Option<Again>> {
        let session = self.session;
        let mut repository = session.step(None, "Reading the current state", self.observe()).await?;
        let mut active = session
            .step(None, "Working out the changes", async { Ok(self.drafts(repository.as_ref(), report).await) })
            .await?;
        if active.is_empty() {
            return Ok(None);
        }
        let plan = &*last_plan.insert(self.plan(repository.as_ref(), &mut active).await?);
        if after == Some(Again::RequestClosed) && plan.proposal.as_ref().is_some_and(|proposal| proposal.open.is_none())
        {
            return Err(Error::new("the pull request was closed without its changes reaching the branch")
                .hint("run the command again to open a new one"));
        }
        let changes = plan.changes();
        let is_idle = changes.is_empty() && plan.proposal.is_none();
        report.changes.retain(|earlier| changes.iter().all(|change| change.object != earlier.object));
        report.changes.extend(changes);
        let is_dry = is_on(self.options().run.dry_run);
        for (cluster, own) in active.iter().zip(&plan.clusters) {
            let is_touched = !own.changes().is_empty() || (!is_idle && self.members.len() == 1);
            report.clusters[cluster.index].outcome = match is_touched {
                false => Outcome::Unchanged,
                true if is_dry || plan.proposal.is_some() => Outcome::Pending,
                true => Outcome::Changed,
            };
        }
        if is_dry {
            return Ok(None);
        }
        if !plan.changes().is_empty() && matches!(after, None | Some(Again::BranchChanged)) {
            session.operator.approve(plan, self.goal)?;
        }
        self.execute(plan, repository.as_mut(), active, report).await
    }

    /// Looks at the repository and at every cluster at once.
    async fn observe(&self) -> Result<Option<Repository>> {
        let (session, request) = (self.session, &self.members[0].request);
        let look = async |member: &Member| {
            let state = member.state(session).await;
            if let Some(url) = state.iter().flatten().find_map(|state| state.sync().url()).filter(|url| url.is_ssh()) {
                self.start_scan(chosen(&request.options.repository.ssh_hostname).unwrap_or(&url.endpoint));
            }
            // In a fleet, a cluster that is down is that cluster's failure alone.
            if member.name.is_some() { Ok(()) } else { state.map(drop) }
        };
        let clusters = async {
            stream::iter(&self.members)
                .map(look)
                .buffer_unordered(self.jobs())
                .collect::<Vec<_>>()
                .await
                .into_iter()
                .collect::<Result<()>>()
        };
        let Some(access) = &self.access else { return clusters.await.map(|()| None) };
        if let Some(endpoint) = chosen(&request.options.repository.ssh_hostname) {
            self.start_scan(endpoint);
        }
        let depth = match self.goal {
            Goal::Bootstrap if request.options.run.only == Some(Only::Cluster) => Depth::Files,
            Goal::Bootstrap => Depth::Push,
            Goal::Uninstall if is_on(request.options.command.delete_manifests) => Depth::Push,
            _ => Depth::Host,
        };
        let synced_branch = async {
            for member in &self.members {
                if let Some(branch) = member.synced_branch(session, &access.address).await {
                    return Some(branch);
                }
            }
            None
        };
        let (repository, ()) =
            tokio::try_join!(Repository::observe(session, access, request, depth, synced_branch), clusters)?;
        if repository.state.owner.is_some() && depth != Depth::Push && self.goal != Goal::Uninstall {
            return Err(Error::new(format!(
                "the project {} does not exist, or the token cannot see it",
                access.address
            ))
            .hint("check `--owner`, `--repository` and the token's access"));
        }
        if self.goal != Goal::Uninstall {
            guards::of_project(&repository.state)?;
        }
        Ok(Some(repository))
    }

    /// A scan takes several round trips, so it starts as soon as its address is likely.
    fn start_scan(&self, endpoint: &crate::values::Endpoint) {
        let request = &self.members[0].request;
        let Some(access) = self.access.as_ref().filter(|_| self.goal != Goal::Uninstall) else { return };
        let wants_key =
            link::kind_asked_for(request, access.address.provider()).is_none_or(|kind| kind == CredentialKind::Key);
        if wants_key && request.inputs.known_hosts.is_none() && request.options.run.only != Some(Only::Git) {
            drop(self.session.scan(endpoint, &request.options.credential));
        }
    }

    async fn drafts(&self, repository: Option<&Repository>, report: &mut Report) -> Vec<Active<'a>> {
        let drafts = stream::iter(&self.members).map(|member| draft(self.session, self.goal, member, repository));
        let drafts: Vec<Result<Draft>> = drafts.buffered(self.jobs()).collect().await;
        let mut active: Vec<Active<'a>> = Vec::new();
        for (index, draft) in drafts.into_iter().enumerate() {
            let outcome = &mut report.clusters[index];
            let draft = match draft.and_then(|draft| {
                active.iter().try_for_each(|other| draft.check_apart_from(&other.draft)).map(|()| draft)
            }) {
                Ok(draft) => draft,
                Err(error) => {
                    (outcome.outcome, outcome.error) = (Outcome::Failed, Some(error));
                    continue;
                }
            };
            outcome.context = draft.cluster.as_ref().map(|cluster| cluster.context.clone());
            outcome.path = draft.situation.as_ref().map(|situation| situation.folder.cluster.to_string());
            outcome.revision = draft.situation.as_ref().and_then(|situation| match &situation.cluster {
                Some(cluster) => cluster.applied_revision().map(str::to_owned),
                None => repository?.state.revision(),
            });
            draft
                .plan
                .warnings
                .iter()
                .for_each(|warning| self.session.operator.tell(outcome.name.as_deref(), Event::Warning(warning)));
            let executor = Executor {
                session: self.session,
                name: outcome.name.clone(),
                host: repository.and_then(|repository| repository.host.clone()),
                previous_host: draft.situation.as_ref().and_then(|situation| situation.previous_host.clone()),
                cluster: draft.cluster.clone(),
                watched: draft.plan.watched.clone(),
                learned: Learned::default(),
            };
            active.push(Active { index, draft, executor });
        }
        active
    }

    /// Takes the clusters' plans out of their drafts and joins them with what they share.
    async fn plan(&self, repository: Option<&Repository>, active: &mut [Active<'a>]) -> Result<Plan> {
        let clusters = active.iter_mut().map(|cluster| std::mem::take(&mut cluster.draft.plan)).collect();
        let Some(repository) = repository else { return Ok(Plan { clusters, ..Plan::default() }) };
        let state = &repository.state;
        let mut plan =
            Plan { repository: state.address.to_string(), branch: state.branch.clone(), clusters, ..Plan::default() };
        if self.goal == Goal::Bootstrap && self.options().run.only != Some(Only::Cluster) {
            let warnings = decide::project(&mut plan, self.options(), state)?;
            warnings.iter().for_each(|warning| self.session.operator.tell(None, Event::Warning(warning)));
            plan.creates_branch = state.tip.is_none() && repository.files.commit().is_some();
        }
        if let Some(refusal) = state.push_refusal.as_ref().filter(|_| plan.has_edits() || plan.creates_branch) {
            return Err(refusal.clone());
        }
        if self.options().commit.is_proposed() && plan.has_edits() {
            let folders: Vec<_> =
                active.iter().filter_map(|cluster| Some(&cluster.draft.situation.as_ref()?.folder)).collect();
            plan.proposal = Some(execute::observe_proposal(repository, &folders, &plan.edits()).await?);
        }
        Ok(plan)
    }

    async fn execute(
        &self,
        plan: &Plan,
        mut repository: Option<&mut Repository>,
        active: Vec<Active<'a>>,
        report: &mut Report,
    ) -> Result<Option<Again>> {
        let session = self.session;
        let host = repository.as_ref().and_then(|repository| repository.host.clone());
        if let Some(((owner, visibility), host)) = plan.new_project.as_ref().zip(host) {
            let project = session.step(None, "Creating the project", host.create_project(owner, *visibility)).await?;
            let is_guessed = active
                .iter()
                .filter_map(|cluster| cluster.draft.situation.as_ref())
                .any(|situation| situation.link.is_provisional);
            let has_other_branch = self.options().repository.branch.is_none()
                && project.default_branch.is_some_and(|branch| branch != plan.branch);
            if is_guessed || has_other_branch {
                return Ok(Some(Again::ProjectCreated));
            }
        }

        let mut plan = plan.clone();
        let mut active = active;
        if plan.proposal.is_none() {
            self.run_stages(&mut plan, &mut active, report, |plan| &plan.before_commit).await;
        }
        if let Some(repository) =
            repository.as_deref_mut().filter(|_| plan.has_edits() || (plan.creates_branch && !active.is_empty()))
        {
            let delivered = session
                .step(
                    None,
                    if plan.proposal.is_some() { "Proposing the commit" } else { "Pushing the commit" },
                    self.commit(&plan, repository, &active),
                )
                .await;
            let outdated = repository.state.tip;
            match delivered {
                Ok(Delivered::Pushed(Pushed::Done(commit))) => {
                    for cluster in &active {
                        cluster.executor.learned.outdated.set(outdated);
                        cluster.executor.learned.revision.replace(Some(format!("{}@sha1:{commit}", plan.branch)));
                    }
                }
                Ok(Delivered::Proposed(url)) => return self.follow_request(&plan, repository, url, report).await,
                other => {
                    for (cluster, own) in active.iter().zip(&plan.clusters) {
                        cluster.executor.take_back(&own.before_commit).await;
                    }
                    return other.map(|_| Some(Again::BranchChanged));
                }
            }
        }
        if let Some(first) = active.first() {
            let shared = Executor {
                name: None,
                host: first.executor.host.clone(),
                previous_host: None,
                cluster: None,
                watched: Vec::new(),
                learned: Learned::default(),
                session,
            };
            shared.run(&plan.settings).await?;
        }
        self.run_stages(&mut plan, &mut active, report, |plan| &plan.after_commit).await;
        for cluster in active {
            let outcome = &mut report.clusters[cluster.index];
            outcome.revision = cluster.executor.learned.revision.take().or(outcome.revision.take());
        }
        Ok(None)
    }

    /// Runs each cluster's stages side by side, and drops the clusters that fail from the run and from its commit.
    async fn run_stages(
        &self,
        plan: &mut Plan,
        active: &mut Vec<Active<'a>>,
        report: &mut Report,
        pick: fn(&super::step::ClusterPlan) -> &super::step::Stages,
    ) {
        let runs =
            stream::iter(active.iter().zip(&plan.clusters).enumerate()).map(async |(position, (cluster, own))| {
                let result = cluster.executor.run(pick(own)).await;
                if result.is_err() {
                    cluster.executor.take_back(&own.before_commit).await;
                }
                result.err().map(|error| (position, error))
            });
        let mut failures: Vec<(usize, Error)> =
            runs.buffer_unordered(self.jobs()).collect::<Vec<_>>().await.into_iter().flatten().collect();
        failures.sort_by_key(|(position, _)| std::cmp::Reverse(*position));
        for (position, error) in failures {
            plan.clusters.remove(position);
            let outcome = &mut report.clusters[active.remove(position).index];
            (outcome.outcome, outcome.error) = (Outcome::Failed, Some(error));
        }
    }

    /// Pushes until the commit is in. A lost race is reported only if the rival's commit changes the decision.
    async fn commit(&self, plan: &Plan, repository: &mut Repository, active: &[Active<'a>]) -> Result<Delivered> {
        for pause in backoff() {
            let delivered = execute::deliver(repository, plan, &self.authorship).await?;
            if !matches!(delivered, Delivered::Pushed(Pushed::LostRace)) {
                return Ok(delivered);
            }
            self.session.operator.tell(None, Event::Pending("someone else pushed first; trying again"));
            tokio::time::sleep(pause).await;
            repository.refresh().await?;
            for situation in active.iter().filter_map(|cluster| cluster.draft.situation.as_ref()) {
                let edited = Edited { base: &repository.files, edits: &situation.desired.edits };
                if !plan.has_edits()
                    || !situation.still_holds(self.session, repository).await?
                    || guards::of_folder(situation, &edited)?.is_some()
                {
                    return Ok(delivered);
                }
            }
        }
        unreachable!("the backoff is endless")
    }

    async fn follow_request(
        &self,
        plan: &Plan,
        repository: &Repository,
        url: String,
        report: &mut Report,
    ) -> Result<Option<Again>> {
        let session = self.session;
        session.operator.tell(None, Event::PullRequestOpen(&url));
        report.pull_request = Some(url);
        let Some(proposal) = plan.proposal.as_ref().filter(|_| is_on(self.options().commit.wait_for_merge)) else {
            return Ok(None);
        };
        let is_closed = session
            .step(None, "Waiting for the merge", execute::await_merge(session, repository, &proposal.head))
            .await?;
        Ok(is_closed.then_some(Again::RequestClosed))
    }
}

impl Member {
    /// The branch that this cluster syncs, if it does so from a project of that name.
    async fn synced_branch(&self, session: &Session<'_>, address: &Address) -> Option<String> {
        let sync = self.state(session).await.ok()??.sync();
        let (live, ours) = (sync.url()?, address.git_url());
        let name = |url: &crate::values::RepositoryUrl| format!("/{}", url.project().to_ascii_lowercase());
        name(&ours).ends_with(&name(&live)).then(|| sync.branch().map(str::to_owned))?
    }
}

impl Draft {
    /// Two members of a fleet must not be one cluster, nor sync each other's folders.
    fn check_apart_from(&self, other: &Self) -> Result<()> {
        let Some((ours, theirs)) = self.situation.as_ref().zip(other.situation.as_ref()) else { return Ok(()) };
        let name = other.plan.name.as_deref().unwrap_or_default();
        if ours
            .cluster
            .as_ref()
            .zip(theirs.cluster.as_ref())
            .is_some_and(|(a, b)| (&a.uid, &a.namespace) == (&b.uid, &b.namespace))
        {
            return Err(Error::new(format!("this is the same cluster as `{name}`"))
                .hint("give each entry its own `kubeconfig` or `context`"));
        }
        let (a, b) = (&ours.folder.cluster, &theirs.folder.cluster);
        if a == b || a.ancestors().any(|above| above == *b) || b.ancestors().any(|above| above == *a) {
            return Err(Error::new(format!("`{a}` overlaps `{b}`, the folder of `{name}`"))
                .hint("give each entry a `path` of its own"));
        }
        Ok(())
    }
}
