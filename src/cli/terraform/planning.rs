//! `terraform plan` for one resource: whether there is a change, and what Bowline would do to make it.
//!
//! Terraform plans a change a second time just before it applies it, in a new process that has made no refresh.
//! Every value that the first plan knew has to be the same in the second.

use bowline::{Detail, Error, ErrorKind, Goal, OptionId, Plan, Report, Result, Settings, TextStyle};

use super::notes::Notes;
use super::protocol::Diagnostic;
use super::resource::{self, Resource, WithWarnings};
use super::schema::{self, DRIFT, RESULTS};
use super::value::Value;
use super::{adoption, diagnostics, kubernetes, options};

/// A preview gives up early, since its cluster may be one that this very apply creates.
const PREVIEW_TIMEOUT: &str = "1m";

impl Resource<'_> {
    /// Never asks for a replacement, which would uninstall Flux.
    ///
    /// `wanted` is the proposed state with the write-only values. `login_works` says that this process has just used
    /// the login in `prior`.
    pub fn plan(&self, prior: &Value, wanted: &Value, notes: &Notes, login_works: bool) -> Result<WithWarnings> {
        if let Some(namespace) = prior.get("namespace").given_text().filter(|namespace| *namespace != "flux-system")
            && wanted.get("namespace").is_null()
        {
            return Err(Error::refused(format!("Flux runs in `{namespace}`, which the configuration leaves out"))
                .hint(format!("add `namespace = \"{namespace}\"`")));
        }
        let mut planned = schema::without_write_only(wanted);
        let is_reconfigured = adoption::is_pending(prior) || kubernetes::with_login_of(prior, &planned) != *prior;
        planned.set(DRIFT, Value::List(Vec::new()));
        // A new token alone is a change only if the state needs it, so that a destroy can log in.
        let mut has_changes =
            *prior != if login_works { kubernetes::with_login_of(prior, &planned) } else { planned.clone() };

        let mut warnings = Vec::new();
        if !wanted.is_known() {
            has_changes = true;
        } else if self.provider.is_known() {
            let settings = options::of_run(self.provider, wanted)?;
            let kept = adoption::kept(prior, wanted, notes, &settings);
            if is_reconfigured {
                warnings = self.preview(&settings, &kept)?;
            } else if notes.unchecked || schema::has_write_only(wanted) {
                let plan = self.dry_run(&settings, &kept)?;
                if !resource::drift(&plan.report()).is_empty() {
                    (has_changes, warnings) = (true, described(&plan));
                }
            }
        }
        if !has_changes {
            return Ok((prior.clone(), warnings));
        }
        RESULTS.iter().for_each(|(name, _)| planned.set(name, Value::Unknown));
        Ok((planned, warnings))
    }

    /// A guard fails the plan. No other failure does, since other resources may yet create a file, a key or a server.
    fn preview(&self, settings: &Settings, kept: &[OptionId]) -> Result<Vec<Diagnostic>> {
        let mut settings = settings.clone();
        settings.set(OptionId::Timeout, PREVIEW_TIMEOUT)?;
        let plan = self.plan_for(Goal::Bootstrap, &settings, kept);
        let report = plan.as_ref().map_or_else(|error| error.clone().into(), Plan::report);
        match report.failure() {
            Some(error) if matches!(error.kind, ErrorKind::Refused | ErrorKind::Cancelled) => Err(error.clone()),
            Some(error) => Ok(vec![diagnostics::tolerated("Bowline cannot show its plan yet", error)]),
            None => {
                let mut warnings = described(&plan?);
                // This fails on a cluster without Flux, which has nothing to report.
                if let Ok(installed) = self.installed(&settings) {
                    warnings.extend(adoption::warning(&subject(&report), &installed, kept));
                }
                Ok(warnings)
            }
        }
    }
}

/// The plan as warnings, which are a provider's only way to show text.
fn described(plan: &Plan) -> Vec<Diagnostic> {
    let (report, mut warnings) = (plan.report(), Vec::new());
    if let Some(guard) = report.failure() {
        warnings.push(diagnostics::tolerated("the apply will be refused", guard));
    } else if !report.changes.is_empty() {
        // Terraform wraps each line that does not start with a space.
        let preview = textwrap::indent(&plan.preview().text(Detail::Diffs, TextStyle::default()), " ");
        warnings.push(diagnostics::note(format!("Bowline's plan for {}", subject(&report)), preview));
    }
    warnings.extend(resource::warnings(&report));
    warnings
}

/// Terraform shows only the first of the warnings that have the same summary, so a summary names its cluster.
fn subject(report: &Report) -> String {
    let cluster = report.clusters.first().cloned().unwrap_or_default();
    format!("{} at {}", cluster.path.unwrap_or_default(), cluster.context.unwrap_or_default())
}
