//! The life cycle of `bowline_bootstrap`. A refresh is a dry run, an apply is `bootstrap`, and a destroy is `uninstall`.

use std::time::Duration;

use bowline::{Action, Change, Engine, Error, ErrorKind, Goal, OptionId, Outcome, Plan, Report, Result};

use super::schema::{self, DRIFT, RESULTS};
use super::value::Value;
use super::{kubernetes, options};

/// A cluster that is still applying someone else's commit has not drifted, so it gets a few seconds to finish.
const LOOKS_AT_A_BUSY_CLUSTER: usize = 8;

pub struct Resource<'a> {
    pub engine: Engine,
    /// The provider's configuration, which may be unknown until the apply.
    pub provider: &'a Value,
}

pub enum Refresh {
    Checked(Value),
    /// The login in the state has expired. Only a plan sees the one in the configuration, so the plan has to check.
    LeftToPlan,
}

/// A new state, with the warnings that go with it.
pub type WithWarnings = (Value, Vec<String>);

/// The state after an import or a move: a cluster that is yet to be looked at.
pub fn imported(namespace: &str) -> Value {
    let mut state = schema::complete_resource(&Value::Null);
    if !matches!(namespace, "" | "flux-system") {
        state.set("namespace", Value::Text(namespace.to_owned()));
    }
    state
}

impl Resource<'_> {
    pub fn refresh(&self, state: &Value) -> Result<Refresh> {
        let (mut state, is_imported) = (state.clone(), state.get(DRIFT).is_null());
        if !self.provider.is_known() || (is_imported && options::cluster_of(self.provider, &state).is_null()) {
            return Ok(Refresh::Checked(state));
        }
        if is_imported {
            let request = self.engine.request(&options::of_run(self.provider, &state)?)?;
            options::write_to(&mut state, &self.engine.installed_settings(&request)?);
        }
        let report = match self.dry_run(&state) {
            Err(error) if error.kind == ErrorKind::Auth && has_own_login(&state) => return Ok(Refresh::LeftToPlan),
            report => report?,
        };
        if is_imported {
            set_results(&mut state, &report);
        }
        state.set(DRIFT, Value::list_of(drift(&report)));
        Ok(Refresh::Checked(state))
    }

    /// Makes no request unless `must_check`, and never asks for a replacement, which would uninstall Flux.
    pub fn plan(&self, prior: &Value, proposed: &Value, must_check: bool) -> Result<WithWarnings> {
        let (mut planned, mut warnings) = (proposed.clone(), Vec::new());
        planned.set(DRIFT, Value::List(Vec::new()));
        if with_login_of(prior, &planned) == *prior {
            if must_check && self.provider.is_known() {
                warnings =
                    drift(&self.dry_run(&planned)?).iter().map(|change| format!("to be repaired: {change}")).collect();
            }
            if warnings.is_empty() {
                return Ok((prior.clone(), warnings));
            }
        }
        RESULTS.iter().for_each(|(name, _)| planned.set(name, Value::Unknown));
        Ok((planned, warnings))
    }

    pub fn apply(&self, planned: &Value) -> Result<WithWarnings> {
        let (report, mut state) = (finished(self.plan_for(Goal::Bootstrap, planned)?.apply())?, planned.clone());
        set_results(&mut state, &report);
        Ok((state, report.warnings))
    }

    pub fn destroy(&self, prior: &Value) -> Result<WithWarnings> {
        let report = self.plan_for(Goal::Uninstall, prior)?.apply();
        // With a pull request for the files, Flux is gone although the request is still open.
        report.failure().cloned().map_or(Ok(()), Err)?;
        let requests = report.pull_requests.iter().map(|url| format!("merge {url} to remove Flux's files"));
        Ok((Value::Null, requests.chain(report.warnings.iter().cloned()).collect()))
    }

    fn plan_for(&self, goal: Goal, resource: &Value) -> Result<Plan> {
        let mut settings = options::of_run(self.provider, resource)?;
        settings.set(OptionId::Exact, true)?;
        self.engine.plan(goal, &self.engine.request(&settings)?.keeping_stored_token())
    }

    /// A guard is no failure here, since it must not block the plan that adds `allow`. The apply reports it.
    fn dry_run(&self, resource: &Value) -> Result<Report> {
        let mut report = self.plan_for(Goal::Bootstrap, resource)?.report();
        for _ in 0..LOOKS_AT_A_BUSY_CLUSTER {
            if report.changes.is_empty() || !report.changes.iter().all(Change::only_asks_to_sync) {
                break;
            }
            std::thread::sleep(Duration::from_secs(1));
            report = self.plan_for(Goal::Bootstrap, resource)?.report();
        }
        match report.failure() {
            Some(error) if !matches!(error.kind, ErrorKind::Refused | ErrorKind::Usage) => Err(error.clone()),
            _ => Ok(report),
        }
    }
}

fn finished(report: Report) -> Result<Report> {
    match report.failure() {
        Some(error) => Err(error.clone()),
        None if report.outcome() == Outcome::Pending => {
            Err(Error::refused(format!("the change waits for the merge of {}", report.pull_requests.join(", ")))
                .hint("apply again after the merge, or set `--wait-for-merge=true` with a long `--timeout`"))
        }
        None => Ok(report),
    }
}

fn drift(report: &Report) -> Vec<String> {
    let changes = report.changes.iter().map(|change| {
        let verb = match change.action {
            Action::Create => "create",
            Action::Delete => "delete",
            _ => "update",
        };
        format!("{verb} {}{}", change.object, change.note.as_ref().map(|note| format!(" ({note})")).unwrap_or_default())
    });
    report.failure().map(|guard| guard.message.clone()).into_iter().chain(changes).collect()
}

fn set_results(state: &mut Value, report: &Report) {
    let cluster = report.clusters.first().cloned().unwrap_or_default();
    for ((name, _), result) in RESULTS.into_iter().zip([cluster.revision, cluster.url, cluster.public_key]) {
        state.set(name, result.map_or(Value::Null, Value::Text));
    }
}

fn has_own_login(resource: &Value) -> bool {
    kubernetes::LOGIN.iter().any(|name| !resource.get("kubernetes").get(name).is_null())
}

/// The planned resource with the prior one's login, since a new short-lived token is no change.
fn with_login_of(prior: &Value, planned: &Value) -> Value {
    let (mut resource, mut cluster) = (planned.clone(), planned.get("kubernetes").clone());
    for name in kubernetes::LOGIN {
        if let (old @ Value::Text(_), Value::Text(_)) = (prior.get("kubernetes").get(name), cluster.get(name)) {
            cluster.set(name, old.clone());
        }
    }
    resource.set("kubernetes", cluster);
    resource
}
