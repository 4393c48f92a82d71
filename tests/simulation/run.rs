//! One command, from its flags to its report, with a user who agrees or refuses.

use std::path::PathBuf;
use std::pin::Pin;
use std::sync::{Arc, Mutex};

use super::line::{Hook, Line, Log};
use super::servers::{HOSTNAME, Simulated, USERS_TOKEN};
use super::{Call, Fate, World, rules};
use crate::engine::session::{Session, locked};
use crate::engine::waves::Waves;
use crate::engine::{Engine, Environment, Event, Frontend, status};
use crate::error::{Error, Result};
use crate::plan::status::StatusReport;
use crate::plan::{Goal, Outcome, Report};
use crate::report::{Detail, Preview, TextStyle};
use crate::settings::{OptionId, Request, Settings};
use crate::values::FluxVersion;

/// Awaiting it carries it out.
pub struct Run {
    line: Arc<Line>,
    settings: Settings,
    environment: Environment,
    /// How many plans the user agrees to before refusing the rest.
    patience: usize,
}

pub struct Ended {
    /// A killed run has an error of its own.
    pub report: Report,
    pub log: Log,
}

impl Run {
    pub fn new(world: &World, goal: Goal, flags: &str) -> Self {
        let mut settings = Settings::default();
        let usual = format!("provider=gitlab hostname={HOSTNAME} version={} timeout=1m", FluxVersion::DEFAULT);
        for flag in usual.split_whitespace().chain(flags.split_whitespace()) {
            let (name, value) = flag.split_once('=').unwrap_or((flag, "true"));
            settings.set_list(OptionId::named(name).expect("the option exists"), value.split(',')).unwrap();
        }
        settings.set(OptionId::Manifests, world.path("release").display()).unwrap();
        let number = world.state().audit.count_run();
        let line = Line {
            world: world.clone(),
            number,
            goal,
            jobs: settings.values(OptionId::Jobs).next().map_or(16, |jobs| jobs.parse().unwrap()),
            hook: Mutex::new(Box::new(|_| Fate::Answer)),
            cancellation: Default::default(),
            killed: Default::default(),
            yielded: Default::default(),
            log: Default::default(),
        };
        line.note(format!("{goal:?} {flags}"));
        // This address has no host, so nothing is ever downloaded.
        let environment = Environment::default().with_token(USERS_TOKEN).with_variable("BOWLINE_RELEASES_URL", "none:");
        Self { line: line.into(), settings, environment, patience: usize::MAX }
    }

    pub fn with_config(mut self, path: PathBuf, text: &str) -> Self {
        self.line.note(format!("on {}", text.lines().filter(|line| line.starts_with('-')).collect::<String>()));
        self.settings.set(OptionId::Config, path.display()).unwrap();
        self
    }

    pub fn with_variable(self, name: &str, value: impl Into<std::ffi::OsString>) -> Self {
        Self { environment: self.environment.with_variable(name, value), ..self }
    }

    pub fn agreeing_to(self, plans: usize) -> Self {
        Self { patience: plans, ..self }
    }

    /// Adds a hook. The first one to decide anything but [`Fate::Answer`] has its way.
    pub fn with_hook(self, mut later: impl FnMut(&Call) -> Fate + Send + 'static) -> Self {
        let mut hook = locked(&self.line.hook);
        let mut earlier: Hook = std::mem::replace(&mut *hook, Box::new(|_| Fate::Answer));
        *hook = Box::new(move |call| match earlier(call) {
            Fate::Answer => later(call),
            fate => fate,
        });
        drop(hook);
        self
    }

    /// The first request that starts with these words meets `fate`.
    pub fn at(self, start: &str, fate: Fate) -> Self {
        let mut start = Some(start.to_owned());
        self.with_hook(move |call| start.take_if(|start| call.is(start)).map_or(Fate::Answer, |_| fate))
    }

    /// Every request that starts with these words meets `fate`.
    pub fn at_every(self, start: &'static str, fate: Fate) -> Self {
        self.with_hook(move |call| if call.is(start) { fate } else { Fate::Answer })
    }

    /// The write with this number, counted from 0, meets `fate`.
    pub fn at_write(self, number: usize, fate: Fate) -> Self {
        let mut numbers = 0..;
        self.with_hook(move |call| if call.is_write() && numbers.next() == Some(number) { fate } else { Fate::Answer })
    }

    fn engine(&self) -> Engine {
        let user = User { line: self.line.clone(), patience: self.patience };
        Engine::new(self.environment.clone()).with_frontend(Arc::new(user))
    }

    /// The library's entry point with this run's servers behind it, and the run's request.
    pub fn through_library(&self) -> (Engine, Request, Arc<Line>) {
        let engine = Engine { servers: Some(Arc::new(Simulated(self.line.clone()))), ..self.engine() };
        let request = engine.request(&self.settings).unwrap();
        (engine, request, self.line.clone())
    }

    fn session(&self) -> Result<(Session, Request)> {
        let (engine, servers) = (self.engine(), Arc::new(Simulated(self.line.clone())));
        let request = engine.request(&self.settings)?;
        Ok((Session::new(&engine, servers, self.line.cancellation.clone(), &request)?, request))
    }

    async fn planned(&self) -> Result<Waves> {
        let (session, request) = self.session()?;
        Box::pin(Waves::plan(session, self.line.goal, &request)).await
    }

    /// The report of the plan alone.
    pub async fn plan(self) -> Report {
        let report = self.planned().await.map_or_else(Report::from, |waves| waves.report());
        rules::assert_kept(&self.line.world);
        report
    }

    pub async fn status(self) -> StatusReport {
        let (session, request) = self.session().unwrap();
        let report = Box::pin(status::status(&session, &request)).await.unwrap();
        rules::assert_kept(&self.line.world);
        report
    }

    /// Carries the run out, and fails the test unless it would exit with 0.
    pub async fn succeeds(self) -> Ended {
        let world = self.line.world.clone();
        let ended = self.await;
        assert!(ended.is_success(), "{}\n{}", ended.errors(), world.state().audit.history.join("\n"));
        ended
    }

    async fn carry_out(self) -> Ended {
        rules::before_run(&self.line, &self.settings);
        let whole = async {
            match self.planned().await {
                Ok(waves) => Box::pin(waves.apply()).await,
                Err(error) => error.into(),
            }
        };
        let report = self.line.killed.run_until_cancelled(whole).await;
        let report = report.unwrap_or_else(|| Error::new("the run was killed").into());
        let ended = Ended { report, log: self.line.log().clone() };
        self.line.note(format!("{:?} {}", ended.report.outcome(), ended.errors()));
        rules::after_run(&self.line, &ended);
        ended
    }
}

impl IntoFuture for Run {
    type Output = Ended;
    type IntoFuture = Pin<Box<dyn Future<Output = Ended>>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.carry_out())
    }
}

/// Carries out two runs, one at a time. The other takes over when a request meets [`Fate::Yield`], and at the end.
pub async fn interleave(first: Run, second: Run) -> [Ended; 2] {
    let mut runs = [first, second].map(|run| (run.line.clone(), run.into_future(), None));
    for turn in [0, 1].into_iter().cycle() {
        if runs.iter().all(|(_, _, ended)| ended.is_some()) {
            break;
        }
        if let (line, run, ended @ None) = &mut runs[turn] {
            tokio::select! {
                biased;
                () = line.yielded.notified() => {}
                end = run => *ended = Some(end),
            }
        }
    }
    runs.map(|(_, _, ended)| ended.unwrap())
}

impl Ended {
    pub fn is_success(&self) -> bool {
        self.report.outcome() <= Outcome::Changed
    }

    pub fn failures(&self) -> impl Iterator<Item = &Error> {
        self.report.error.iter().chain(self.report.clusters.iter().flat_map(|cluster| &cluster.error))
    }

    pub fn errors(&self) -> String {
        self.failures().map(|error| error.text(TextStyle::default())).collect()
    }

    pub fn outcomes(&self) -> Vec<Outcome> {
        self.report.clusters.iter().map(|cluster| cluster.outcome).collect()
    }

    pub fn writes(&self) -> Vec<&str> {
        self.log.calls.iter().filter(|call| call.is_write()).map(|call| &*call.text).collect()
    }

    /// How many requests start with these words.
    pub fn count(&self, start: &str) -> usize {
        self.log.calls.iter().filter(|call| call.is(start)).count()
    }

    pub fn warns(&self, words: &str) -> bool {
        self.report.warnings.iter().any(|warning| warning.contains(words))
    }
}

struct User {
    line: Arc<Line>,
    patience: usize,
}

impl Frontend for User {
    fn show(&self, _: Option<&str>, event: Event<'_>) {
        if let Event::Started(title) = event {
            self.line.log().steps.push(title.to_owned());
        }
    }

    fn approve_plan(&self, preview: &Preview) -> Result<()> {
        let mut log = self.line.log();
        log.questions.push(preview.text(Detail::Diffs, TextStyle::default()));
        if log.questions.len() > self.patience {
            return Err(Error::refused("declined"));
        }
        log.approved.extend(preview.changes().cloned());
        Ok(())
    }

    fn approve_changed_plan(&self, preview: &Preview) -> Result<()> {
        self.approve_plan(preview)
    }
}
