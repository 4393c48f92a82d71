//! Takes one or many clusters of one repository through observe, decide and execute.

mod reading;
mod writing;

use futures::future::join_all;

use crate::error::{Error, Result};
use crate::plan::draft::{Draft, draft};
use crate::plan::execute::{self, Executor, Learned};
use crate::plan::observe::{Member, Repository};
use crate::plan::stages::Plan;
use crate::plan::{Access, Authorship, ClusterOutcome, Event, Outcome, Report, Session, decide};
use crate::settings::{Only, Options, is_on};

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
    /// Tells this run's shared steps from those of others beside it.
    pub label: Option<String>,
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
    /// Returns the report, and after a dry run the plan.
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

    /// Runs a visible step that all members share.
    async fn step<T>(&self, title: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.session.step(self.label.as_deref(), Event::Started(title), work).await
    }

    fn tell(&self, event: Event<'_>) {
        self.session.operator.tell(self.label.as_deref(), event);
    }

    async fn round(
        &self,
        after: Option<Again>,
        report: &mut Report,
        preview: &mut Option<Plan>,
    ) -> Result<Option<Again>> {
        let (session, label) = (self.session, self.label.as_deref());
        let mut repository = session.step(label, Event::Reading("Reading the current state"), self.observe()).await?;
        let drafts = async { Ok(self.drafts(repository.as_ref(), report).await) };
        let mut active = session.step(label, Event::Reading("Working out the changes"), drafts).await?;
        if active.is_empty() {
            return Ok(None);
        }
        let plan = self.plan(repository.as_ref(), &mut active).await?;
        if after == Some(Again::RequestClosed) && plan.proposal.as_ref().is_some_and(|proposal| proposal.open.is_none())
        {
            return Err(Error::new("the pull request was closed without its changes reaching the branch")
                .hint("run the command again to open a new one"));
        }
        let changes = plan.changes();
        let has_changes = !changes.is_empty();
        let is_idle = !has_changes && plan.proposal.is_none();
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
            *preview = Some(plan);
            return Ok(None);
        }
        if has_changes && matches!(after, None | Some(Again::BranchChanged)) {
            for (cluster, error) in
                report.clusters.iter().filter_map(|cluster| Some((cluster, cluster.error.as_ref()?)))
            {
                session.operator.tell(cluster.name.as_deref(), Event::Warning(&format!("left out: {}", error.message)));
            }
            session.operator.approve(&plan, self.goal)?;
        }
        self.execute(plan, repository.as_mut(), active, report).await
    }

    async fn drafts(&self, repository: Option<&Repository>, report: &mut Report) -> Vec<Active<'a>> {
        let session = self.session;
        let drafts = self.members.iter().map(|member| session.in_turn(draft(session, self.goal, member, repository)));
        let claim = |draft: Draft| {
            if let (Some(name), Some(situation), Some(repository)) = (&draft.plan.name, &draft.situation, repository) {
                session.memory.claims.take(name, situation, &repository.state)?;
            }
            Ok(draft)
        };
        let mut active = Vec::new();
        for (index, draft) in join_all(drafts).await.into_iter().enumerate() {
            let outcome = &mut report.clusters[index];
            let draft = match draft.and_then(claim) {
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
            for warning in &draft.plan.warnings {
                session.operator.tell(outcome.name.as_deref(), Event::Warning(warning));
            }
            let executor = Executor {
                session,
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
            warnings.iter().for_each(|warning| self.tell(Event::Warning(warning)));
            plan.creates_branch = state.tip.is_none() && repository.files.commit().is_some();
        }
        if let Some(refusal) = state.push_refusal.as_ref().filter(|_| plan.has_edits() || plan.creates_branch) {
            return Err(refusal.clone());
        }
        if self.options().commit.is_proposed() && self.options().run.only != Some(Only::Cluster) {
            let folders: Vec<_> =
                active.iter().filter_map(|cluster| Some(&cluster.draft.situation.as_ref()?.folder)).collect();
            if plan.has_edits() {
                plan.proposal = Some(execute::observe_proposal(repository, &folders, &plan.edits()).await?);
            } else if let Some(url) = execute::needless_request(repository, &folders).await? {
                let warning = format!("the branch is already as asked, so {url} is out of date; close it");
                self.tell(Event::Warning(&warning));
            }
        }
        Ok(plan)
    }
}
