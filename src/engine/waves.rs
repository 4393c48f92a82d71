//! The [`Plan`] of a whole run, which applies the runs of its repositories wave by wave.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use futures::{StreamExt, stream};

use super::run::{RepositoryRun, plan_all};
use super::session::{Session, cancelled};
use super::worker::Worker;
use super::{Engine, setup};
use crate::error::{Error, Result};
use crate::files::Files;
use crate::manifests::FluxFolder;
use crate::plan::{Change, ClusterOutcome, Goal, Outcome, Report};
use crate::report::Preview;
use crate::settings::{Only, Request, Settings};
use crate::text::text;

/// What a run would change, ready to be applied. It holds the run's connections, so it is meant to be used soon.
pub struct Plan {
    /// In the order of their waves.
    runs: Vec<RepositoryRun>,
    session: Session,
    /// The position of each cluster in the config file.
    order: BTreeMap<Option<String>, usize>,
    max_failures: usize,
    made_at: Instant,
    // This is dropped last, since the connections above belong to it.
    worker: Worker,
}

impl Plan {
    pub(super) fn new(engine: &Engine, goal: Goal, request: &Request) -> Result<Self> {
        let worker = Worker::start()?;
        let (session, runs) = worker.run(async || {
            let session = Session::new(engine, request)?;
            let runs = session.unless_cancelled(plan_runs(&session, goal, request)).await;
            let runs = runs.map_err(|error| {
                if session.is_cancelled() { cancelled().details(["nothing was changed"]) } else { error }
            })?;
            Ok::<_, Error>((session, runs))
        })?;
        Ok(Self {
            runs,
            session,
            order: request
                .clusters
                .iter()
                .enumerate()
                .map(|(position, cluster)| (cluster.name.clone(), position))
                .collect(),
            max_failures: request.settings().options()?.run.max_failures.unwrap_or(0).try_into().unwrap_or(usize::MAX),
            made_at: Instant::now(),
            worker,
        })
    }

    /// The changes, for a person to read.
    pub fn preview(&self) -> Preview {
        let mut shown = BTreeSet::new();
        let part = |run: &RepositoryRun| {
            // Each wave was planned before the first has created the project.
            let mut summary = run.summary();
            let is_about_project = |change: &Change| change.cluster.is_none() && change.object != "pull request";
            let repository = &summary.repository;
            summary.changes.retain(|change| {
                !is_about_project(change) || shown.insert((repository.clone(), change.object.clone()))
            });
            (run.wave, summary)
        };
        Preview { parts: self.runs.iter().map(part).collect() }
    }

    /// The report of a dry run: each change, and for each cluster whether it is unchanged, pending or failed.
    pub fn report(&self) -> Report {
        let mut report = Report { warnings: self.session.warnings(), ..Report::default() };
        for run in &self.runs {
            let outcomes = run.clusters.iter().map(|cluster| cluster.outcome.clone());
            match &run.error {
                // One repository's failure is not that of the whole fleet.
                Some(error) if self.runs.len() > 1 => report.clusters.extend(outcomes.map(|outcome| ClusterOutcome {
                    error: outcome.error.clone().or((outcome.outcome == Outcome::Failed).then(|| error.clone())),
                    ..outcome
                })),
                error => {
                    report.clusters.extend(outcomes);
                    report.error.clone_from(error);
                }
            }
            report.changes.extend(run.changes.iter().cloned());
            report.pull_requests.extend(run.pull_request_url.clone());
            report.project_outcome = report.project_outcome.max(run.project_outcome);
        }
        report.clusters.sort_by_key(|cluster| self.order[&cluster.name]);
        report
    }

    /// What the user typed while the plan was made, as the options that would say the same.
    pub fn answers(&self) -> Settings {
        self.session.answers().clone()
    }

    /// Makes the changes, waits until the cluster runs them, and reports on each cluster.
    ///
    /// A cluster whose planning failed is left alone, and so is one for which `dry-run` is set.
    pub fn apply(mut self) -> Report {
        let (session, runs, max_failures) = (&self.session, &mut self.runs, self.max_failures);
        session.deadline.extend(self.made_at.elapsed());
        self.worker.run(async || apply_waves(session, runs, max_failures).await);
        self.report()
    }

    /// Ends the run without changing anything, and reports the plan with this error.
    pub fn abandon(mut self, error: Error) -> Report {
        self.runs.iter_mut().for_each(|run| run.fail(error.clone()));
        Report { error: Some(error), ..self.report() }
    }
}

async fn plan_runs(session: &Session, goal: Goal, request: &Request) -> Result<Vec<RepositoryRun>> {
    let groups = setup::by_repository(setup::targets(session, request, goal.into()).await?, true);
    let (is_one_of_several, mut runs) = (groups.len() > 1, Vec::new());
    for targets in groups {
        runs.push(RepositoryRun::new(session, goal, targets, is_one_of_several).await?);
    }
    let planned = stream::iter(runs).map(|run| plan_all(session, run)).buffered(session.jobs);
    let runs: Vec<RepositoryRun> = planned.concat().await;
    if session.is_cancelled() {
        return Err(cancelled());
    }
    if goal == Goal::Bootstrap {
        warn_of_unwatched_waves(session, &runs);
        if request.is_whole_fleet {
            warn_of_unlisted_folders(session, &runs)?;
        }
    }
    Ok(runs)
}

async fn apply_waves(session: &Session, runs: &mut [RepositoryRun], max_failures: usize) {
    let (mut failures, mut held_back) = (0, None::<crate::text::Text>);
    for (position, wave) in runs.chunk_by_mut(|one, other| one.wave == other.wave).enumerate() {
        if let Some(reason) = &held_back {
            session.warn(None, format!("wave {} was not started, because {reason}", wave[0].wave));
            wave.iter_mut().for_each(RepositoryRun::hold_back);
            continue;
        }
        let apply = async |run: &mut RepositoryRun| {
            let work = async {
                // Earlier waves have taken time, and have moved the branch.
                if position > 0 {
                    let approved = run.summary();
                    run.changes.clear();
                    run.plan_again(session).await;
                    run.approve_if_changed(session, &approved)?;
                }
                run.apply(session).await;
                Ok(())
            };
            if let Err(error) = session.unless_cancelled(work).await {
                run.abort(session, error).await;
            }
        };
        stream::iter(wave.iter_mut().filter(|run| !run.is_dry_run())).for_each_concurrent(session.jobs, apply).await;

        let outcomes = || wave.iter().flat_map(|run| &run.clusters).map(|cluster| cluster.outcome.outcome);
        failures += outcomes().filter(|outcome| *outcome == Outcome::Failed).count();
        held_back = if session.is_cancelled() {
            Some("the run was interrupted".into())
        } else if failures > max_failures {
            Some(text!("{failures} of the earlier clusters failed, and {MaxFailures} is {max_failures}"; MaxFailures))
        } else {
            outcomes()
                .any(|outcome| outcome == Outcome::Pending)
                .then(|| format!("wave {} is still pending", wave[0].wave).into())
        };
    }
}

fn warn_of_unwatched_waves(session: &Session, runs: &[RepositoryRun]) {
    let changing: BTreeSet<u64> = runs.iter().filter(|run| !run.changes.is_empty()).map(|run| run.wave).collect();
    let mut clusters = runs.iter().flat_map(|run| &run.clusters);
    if changing.len() > 1 && clusters.any(|cluster| cluster.target.request.options.run.only == Some(Only::Git)) {
        session.warn(
            None,
            text!("{Only} cannot see a wave roll out, so the commits follow each other at once; {Wave} runs one"; Only = "git", Wave),
        );
    }
}

/// Taking an entry out of the config file does not remove its cluster, which would otherwise go unnoticed.
fn warn_of_unlisted_folders(session: &Session, runs: &[RepositoryRun]) -> Result<()> {
    let clusters = || runs.iter().flat_map(|run| &run.clusters);
    let named = clusters().filter_map(|cluster| Some(format!("clusters/{}", cluster.target.name.as_ref()?)));
    let listed: BTreeSet<String> = clusters().filter_map(|cluster| cluster.outcome.path.clone()).chain(named).collect();
    let mut unlisted = BTreeSet::new();
    for repository in runs.iter().filter_map(|run| run.repository.as_ref()) {
        for path in repository.files.folders("clusters")?.iter().map(|name| format!("clusters/{name}")) {
            if !listed.contains(&path)
                && repository.files.walk(&path)?.iter().any(|file| {
                    FluxFolder::of_sync_file(file).is_some_and(|folder| !listed.contains(folder.cluster.as_str()))
                })
            {
                unlisted.insert(path);
            }
        }
    }
    if !unlisted.is_empty() {
        let (count, shown) = (unlisted.len(), unlisted.into_iter().take(5).collect::<Vec<_>>().join(", "));
        let more = if count > 5 { format!(" and {} more", count - 5) } else { String::new() };
        session.warn(None, format!("the config file does not list {shown}{more}, where Flux stays installed; `bowline uninstall` removes a cluster"));
    }
    Ok(())
}
