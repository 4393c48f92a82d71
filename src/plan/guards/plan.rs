//! Guards about a finished plan that could not be carried out in the way that was asked for.

use crate::error::{Error, Result};
use crate::plan::{ClusterPlan, Step};
use crate::settings::is_on;
use crate::state::Observation;
use crate::text::{Text, text};

/// Returns warnings. `is_interactive` says whether a person is there to register a key.
pub fn of_plan(observation: &Observation, plan: &ClusterPlan, is_interactive: bool) -> Result<Vec<Text>> {
    let (options, mut warnings) = (&observation.request.options, Vec::new());
    let waits_for_user =
        plan.steps().any(|step| matches!(step, Step::TryCredential { is_registered_by_user: true, .. }));
    if waits_for_user && !is_interactive && !is_on(options.run.silent) {
        let problem = "the cluster needs a new SSH key, and without a terminal nobody is there to register it";
        if !is_on(options.run.dry_run) {
            return Err(Error::refused(problem)
                .hint(text!("pass a registered key to {PrivateKeyFile}, or use {TokenAuth}"; PrivateKeyFile, TokenAuth))
                .hint(text!("or pass {Silent} to have the key printed and waited for"; Silent)));
        }
        // The real run may well be at a terminal.
        warnings.push(text!("{problem}; a real run needs a terminal or {Silent}"; Silent));
    }
    let is_proposed = options.commit.uses_pull_request() && !plan.edits.is_empty();
    if is_proposed && plan.adds_to_secrets && observation.commit_needs_secrets() {
        return Err(Error::refused(
            "merging this pull request would break the sync: it needs a credential that the cluster does not have yet",
        )
        .hint(
            text!("run this command with {Only} in place of {PullRequest} first, which only adds the credential"; Only = "cluster", PullRequest),
        )
        .hint(text!("or push directly, without {PullRequest}"; PullRequest)));
    }
    if observation.switches_unseen_cluster() {
        let danger = "a cluster that runs from this folder loses its source until it has the new credential";
        if is_proposed {
            return Err(Error::refused(format!("merging this pull request would break the sync: {danger}"))
                .hint(text!("run it without {Only}, so that the cluster can be checked"; Only = "git")));
        }
        warnings.push(text!("{danger}; run {Only} next"; Only = "cluster"));
    }
    Ok(warnings)
}
