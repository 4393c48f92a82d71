//! The [`Plan`] of a whole run, which takes its groups through approval and execution, wave by wave.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use futures::{StreamExt, stream};
use tokio::time::Instant;

use super::consent::Consent;
use super::execute::{self, Executed};
use super::planned::PlannedGroup;
use super::requested::{RequestedCluster, RequestedRepository};
use super::session::{Session, cancelled};
use super::worker::Worker;
use super::{fleet, planning, setup};
use crate::error::{Error, ErrorKind, Result};
use crate::plan::{Change, Goal, Outcome, Report};
use crate::report::Preview;
use crate::settings::{Request, Settings};
use crate::text::{Text, text};

/// How often a group is planned again before the run gives up on a branch that others keep changing.
const MAX_ROUNDS: usize = 12;

/// What a run would change, ready to be applied. It holds the run's connections, so it is meant to be used soon.
pub struct Plan {
    waves: Waves,
    // This is dropped last, since the connections above belong to it.
    worker: Worker,
}

impl Plan {
    pub(super) fn new(waves: Waves, worker: Worker) -> Self {
        Self { waves, worker }
    }

    /// The changes, for a person to read.
    pub fn preview(&self) -> Preview {
        self.waves.preview_of(self.waves.groups.iter())
    }

    /// The report of a dry run: each change, and for each cluster whether it is unchanged, pending or failed.
    pub fn report(&self) -> Report {
        self.waves.report()
    }

    /// What the user typed while the plan was made, as the options that would say the same.
    pub fn answers(&self) -> Settings {
        self.waves.session.dialogue.answers().clone()
    }

    /// Has the [`Frontend`](crate::Frontend) approve the plan, makes the changes, waits until the cluster runs them,
    /// and reports on each cluster.
    ///
    /// A cluster whose planning failed is left alone, and so is one for which `dry-run` is set.
    pub async fn apply_async(self) -> Report {
        let waves = self.waves;
        self.worker.run(async move || waves.apply().await).await
    }

    /// The blocking form of [`Plan::apply_async`].
    pub fn apply(self) -> Report {
        futures::executor::block_on(self.apply_async())
    }

    /// Ends the run without changing anything, and reports the plan with this error.
    pub fn abandon(self, error: Error) -> Report {
        self.report().stopped_by(error)
    }
}

pub struct Waves {
    session: Session,
    goal: Goal,
    /// In the order of their waves.
    groups: Vec<PlannedGroup>,
    /// The position of each cluster in the config file.
    order: BTreeMap<Option<String>, usize>,
    max_failures: usize,
    made_at: Instant,
}

impl Waves {
    pub async fn plan(session: Session, goal: Goal, request: &Request) -> Result<Self> {
        let planned = async {
            let groups = plan_all(&session, setup::repositories(&session, request, goal).await?).await;
            Box::pin(fleet::check(&session, goal, request, &groups)).await?;
            Ok(groups)
        };
        let groups = session.unless_cancelled(planned).await;
        if session.is_cancelled() {
            return Err(cancelled().details(["nothing was changed"]));
        }
        Ok(Self {
            groups: groups?,
            order: request.clusters.iter().map(|cluster| cluster.name.clone()).zip(0..).collect(),
            max_failures: request.settings().options()?.run.max_failures.unwrap_or(0).try_into().unwrap_or(usize::MAX),
            made_at: Instant::now(),
            session,
            goal,
        })
    }

    fn preview_of<'a>(&self, groups: impl Iterator<Item = &'a PlannedGroup>) -> Preview {
        let mut shown = BTreeSet::new();
        let part = |group: &PlannedGroup| {
            // Each wave was planned before the first has created the project.
            let mut summary = group.summary();
            let is_about_project = |change: &Change| change.cluster.is_none() && change.object != Change::PULL_REQUEST;
            let repository = &summary.repository;
            summary.changes.retain(|change| {
                !is_about_project(change) || shown.insert((repository.clone(), change.object.clone()))
            });
            (group.wave, summary)
        };
        Preview { goal: self.goal, parts: groups.map(part).collect() }
    }

    pub fn report(&self) -> Report {
        self.combined(self.groups.iter().map(PlannedGroup::report).collect())
    }

    fn combined(&self, reports: Vec<Report>) -> Report {
        let mut report = Report { warnings: self.session.dialogue.warnings(), ..Report::of_groups(reports) };
        report.clusters.sort_by_key(|cluster| self.order[&cluster.name]);
        report
    }

    pub async fn apply(mut self) -> Report {
        self.session.deadline().extend(self.made_at.elapsed());
        let preview = self.preview_of(self.groups.iter().filter(|group| !group.is_dry_run()));
        let consent = match Consent::to_first_plan(&self.session.dialogue, &preview) {
            Ok(consent) => consent,
            Err(error) => return self.report().stopped_by(error),
        };
        let mut waves: BTreeMap<u64, Vec<PlannedGroup>> = BTreeMap::new();
        std::mem::take(&mut self.groups).into_iter().for_each(|group| waves.entry(group.wave).or_default().push(group));

        let mut reports: Vec<Report> = Vec::new();
        for (wave, groups) in waves {
            if reports.is_empty() {
                reports.extend(self.apply_wave(&consent, groups).await);
            } else if let Some(reason) = self.reason_to_stop(&reports) {
                self.session
                    .dialogue
                    .warn(None, text!("wave {wave} was not started, because {reason}"; reason => reason));
                reports.extend(groups.iter().map(|group| group.report().held_back()));
            } else {
                reports.extend(self.apply_later_wave(&consent, groups).await);
            }
        }
        self.combined(reports)
    }

    fn reason_to_stop(&self, earlier: &[Report]) -> Option<Text> {
        let clusters = || earlier.iter().flat_map(|report| &report.clusters);
        let (failures, allowed) = (clusters().filter(|it| it.outcome == Outcome::Failed).count(), self.max_failures);
        if self.session.is_cancelled() {
            Some("the run was interrupted".into())
        } else if failures > allowed {
            Some(text!("{failures} of the earlier clusters failed, and {MaxFailures} is {allowed}"; MaxFailures))
        } else {
            let pending = clusters().find(|cluster| cluster.outcome == Outcome::Pending)?;
            Some(format!("wave {} is still pending", pending.wave).into())
        }
    }

    /// Earlier waves have taken time and have moved the branch, so a later one is planned again first.
    async fn apply_later_wave(&self, consent: &Consent, groups: Vec<PlannedGroup>) -> Vec<Report> {
        let as_first_planned: Vec<Report> = groups.iter().map(PlannedGroup::report).collect();
        let requested = groups.into_iter().map(PlannedGroup::into_requested).collect();
        match self.session.unless_cancelled(async { Ok(plan_all(&self.session, requested).await) }).await {
            Ok(groups) => self.apply_wave(consent, groups).await,
            Err(error) => as_first_planned.into_iter().map(|report| report.stopped_by(error.clone())).collect(),
        }
    }

    async fn apply_wave(&self, consent: &Consent, groups: Vec<PlannedGroup>) -> Vec<Report> {
        let applied = stream::iter(groups).map(|group| Box::pin(apply_group(&self.session, consent, group)));
        applied.buffer_unordered(self.session.jobs).collect().await
    }
}

pub async fn plan_all(
    session: &Session,
    repositories: Vec<(Arc<RequestedRepository>, Vec<RequestedCluster>)>,
) -> Vec<PlannedGroup> {
    let is_alone = repositories.len() == 1;
    let planned = stream::iter(repositories)
        .map(|(requested, clusters)| Box::pin(planning::plan(session, requested, clusters, is_alone)));
    let mut groups: Vec<PlannedGroup> = planned.buffered(session.jobs).concat().await;
    groups.sort_by_key(|group| group.wave);
    groups
}

/// Approves and executes a plan. If the plan goes out of date on the way, a new one takes its place.
async fn apply_group(session: &Session, consent: &Consent, first: PlannedGroup) -> Report {
    let (mut pending, mut report) = (VecDeque::from([first]), Report::default());
    for _ in 0..MAX_ROUNDS {
        let Some(group) = pending.pop_front() else { return report };
        let (as_planned, is_alone) = (group.report(), group.label.is_none());
        if group.is_dry_run() {
            return as_planned;
        }
        let approved = match consent.approve(&session.dialogue, group) {
            Ok(approved) => approved,
            Err(error) => return report.followed_by(as_planned).stopped_by(error),
        };
        let Executed { report: of_round, outdated } = execute::execute(session, approved).await;
        report = report.followed_by(of_round);
        let Some(outdated) = outdated else { continue };
        let again = async {
            let groups = planning::plan(session, outdated.requested, outdated.clusters, is_alone).await;
            outdated.reason.check(&groups).map(|()| groups)
        };
        match session.unless_cancelled(again).await {
            Ok(groups) => pending.extend(groups),
            Err(error) => return report.stopped_by(error),
        }
    }
    if pending.is_empty() {
        return report;
    }
    report.stopped_by(
        Error::new("other commits keep changing what this run has to write")
            .with_kind(ErrorKind::Conflict)
            .hint("run the command again once they have stopped"),
    )
}
