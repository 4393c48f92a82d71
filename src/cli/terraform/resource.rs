//! The life cycle of `bowline_bootstrap`. A refresh is a dry run, an apply is `bootstrap`, and a destroy is `uninstall`.

use std::path::Path;
use std::time::Duration;

use bowline::{Action, Change, Engine, Error, ErrorKind, Goal, OptionId, Outcome, Plan, Report, Result, Settings};

use super::notes::Notes;
use super::protocol::Diagnostic;
use super::schema::{self, DRIFT, KUBERNETES_LOGINS, RESULTS};
use super::value::Value;
use super::{adoption, diagnostics, kubernetes, options, secrets};

/// A cluster that is still applying someone else's commit has not drifted, so it gets a few seconds to finish.
const LOOKS_AT_A_BUSY_CLUSTER: usize = 8;

pub struct Resource<'a> {
    pub engine: Engine,
    /// The provider's configuration, which may be unknown until the apply.
    pub provider: &'a Value,
}

pub enum Refresh {
    /// The state with its drift. The logins in it work.
    Checked(Value),
    /// The cluster or the host is not known yet.
    Skipped,
    /// The state lacks a write-only value, or a login in it has expired or is gone. Only a plan sees the configuration.
    LeftToPlan,
}

/// A new state, with the warnings that go with it.
pub type WithWarnings = (Value, Vec<Diagnostic>);

/// The state after an import or a move: a cluster that is yet to be looked at.
pub fn imported(namespace: &str) -> Value {
    let mut state = schema::complete_resource(&Value::Null);
    if !matches!(namespace, "" | "flux-system") {
        state.set("namespace", Value::Text(namespace.to_owned()));
    }
    state
}

impl Resource<'_> {
    pub fn refresh(&self, state: &Value, notes: &mut Notes) -> Result<Refresh> {
        let (mut state, is_imported) = (state.clone(), adoption::is_pending(state));
        if notes.write_only {
            return Ok(Refresh::LeftToPlan);
        }
        if !self.provider.is_known() || (is_imported && kubernetes::cluster_of(self.provider, &state).is_null()) {
            return Ok(Refresh::Skipped);
        }
        if is_imported {
            let installed = self.installed(&options::of_run(self.provider, &state)?)?;
            options::attributes_for(&installed).for_each(|(option, value)| state.set(&schema::name_of(option), value));
            notes.keep(&adoption::found_in(&installed));
        }
        let settings = options::of_run(self.provider, &state)?;
        let report = match self.dry_run(&settings, &notes.kept()) {
            Err(error) if error.kind == ErrorKind::Auth && holds_a_login(&state) => return Ok(Refresh::LeftToPlan),
            Err(error) if error.kind == ErrorKind::Other && has_lost_its_kubeconfig(&state) => {
                return Ok(Refresh::LeftToPlan);
            }
            plan => plan?.report(),
        };
        if is_imported {
            set_results(&mut state, &report);
        }
        state.set(DRIFT, Value::list_of(drift(&report)));
        Ok(Refresh::Checked(state))
    }

    /// `wanted` is the planned state with the write-only values. `notes` is brought up to date even if the run fails.
    pub fn apply(&self, prior: &Value, wanted: &Value, notes: &mut Notes) -> Result<WithWarnings> {
        let settings = options::of_run(self.provider, wanted)?;
        let mut kept = adoption::kept(prior, wanted, notes, &settings);
        let plan = self.plan_for(Goal::Bootstrap, &settings, &kept)?;
        // A run that cannot start has reset nothing, so what was kept before still is.
        if plan.report().failure().is_none() {
            notes.keep(&kept);
        }
        let report = finished(plan.apply())?;
        (notes.unchecked, notes.write_only) = (false, schema::has_write_only(wanted));
        // If the cluster does not say what it has, everything that the configuration leaves out stays kept.
        if adoption::is_new_to(prior, wanted)
            && let Ok(installed) = self.installed(&settings)
        {
            let found = adoption::found_in(&installed);
            kept.retain(|option| found.contains(option));
            notes.keep(&kept);
        }
        let mut state = schema::without_write_only(wanted);
        set_results(&mut state, &report);
        Ok((state, warnings(&report)))
    }

    pub fn destroy(&self, prior: &Value, notes: &Notes) -> Result<WithWarnings> {
        let settings = options::of_run(self.provider, prior)?;
        let report = self.plan_for(Goal::Uninstall, &settings, &[]).map_or_else(Report::from, Plan::apply);
        // With a pull request for the files, Flux is gone although the request is still open.
        if let Some(error) = report.failure() {
            return Err(with_way_to_log_in(error.clone(), prior, notes));
        }
        let requests = report.pull_requests.iter().map(|url| format!("merge {url} to remove Flux's files"));
        Ok((Value::Null, requests.map(|text| diagnostics::warning(&text)).chain(warnings(&report)).collect()))
    }

    pub fn installed(&self, settings: &Settings) -> Result<Settings> {
        self.engine.installed_settings(&self.engine.request(settings)?)
    }

    pub fn plan_for(&self, goal: Goal, settings: &Settings, kept: &[OptionId]) -> Result<Plan> {
        let mut settings = settings.clone();
        settings.set(OptionId::Exact, true)?;
        let request = self.engine.request(&settings)?.keeping_stored_token().with_standing_consent();
        self.engine.plan(goal, &request.keeping(kept.iter().copied()))
    }

    /// A guard is no failure here, since it must block neither the plan that adds `allow` nor a destroy.
    pub fn dry_run(&self, settings: &Settings, kept: &[OptionId]) -> Result<Plan> {
        let mut plan = self.plan_for(Goal::Bootstrap, settings, kept)?;
        for _ in 0..LOOKS_AT_A_BUSY_CLUSTER {
            let changes = plan.report().changes;
            if changes.is_empty() || !changes.iter().all(Change::only_asks_to_sync) {
                break;
            }
            std::thread::sleep(Duration::from_secs(1));
            plan = self.plan_for(Goal::Bootstrap, settings, kept)?;
        }
        match plan.report().failure() {
            Some(error) if !matches!(error.kind, ErrorKind::Refused | ErrorKind::Usage) => Err(error.clone()),
            _ => Ok(plan),
        }
    }
}

fn finished(report: Report) -> Result<Report> {
    match report.failure() {
        Some(error) => Err(error.clone()),
        None if report.outcome() == Outcome::Pending => {
            Err(Error::refused(format!("the change waits for the merge of {}", report.pull_requests.join(", ")))
                .hint("apply again after the merge, or set `wait_for_merge = true` with a long `timeout`"))
        }
        None => Ok(report),
    }
}

pub fn warnings(report: &Report) -> Vec<Diagnostic> {
    report.warnings.iter().map(|warning| diagnostics::warning(warning)).collect()
}

pub fn drift(report: &Report) -> Vec<String> {
    let changes = report.changes.iter().map(|change| {
        let verb = match change.action {
            Action::Create => "create",
            Action::Delete => "delete",
            _ => "update",
        };
        format!("{verb} {}{}", change.object, change.note.as_ref().map(|note| format!(" ({note})")).unwrap_or_default())
    });
    report.failure().map(|guard| diagnostics::error(guard).summary).into_iter().chain(changes).collect()
}

fn set_results(state: &mut Value, report: &Report) {
    let cluster = report.clusters.first().cloned().unwrap_or_default();
    for ((name, _), result) in RESULTS.into_iter().zip([cluster.revision, cluster.url, cluster.public_key]) {
        state.set(name, result.map_or(Value::Null, Value::Text));
    }
}

fn holds_a_login(state: &Value) -> bool {
    kubernetes::has_own_login(state) || secrets::all().any(|option| !state.get(&schema::name_of(option)).is_null())
}

/// A pipeline often writes its kubeconfig to a new place in each job.
fn has_lost_its_kubeconfig(state: &Value) -> bool {
    state.get(schema::KUBERNETES).get("config_path").text().is_some_and(|path| !Path::new(path).exists())
}

/// Terraform gives a destroy the state and the provider block, and never the resource's configuration.
fn with_way_to_log_in(error: Error, prior: &Value, notes: &Notes) -> Error {
    let in_provider = format!("set the login in the provider block, where `{KUBERNETES_LOGINS}` takes each cluster's");
    match error.kind {
        ErrorKind::Auth | ErrorKind::Usage if notes.write_only => {
            error.hint(format!("a destroy is given no write-only attribute; {in_provider}"))
        }
        ErrorKind::Auth if holds_a_login(prior) => error
            .hint(format!("a destroy uses the login in the state; apply once to store a new one, or {in_provider}")),
        _ => error,
    }
}
