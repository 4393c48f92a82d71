//! What all of a run's clusters share: the project, its settings and its branch.

use crate::error::{Error, ErrorKind, Result};
use crate::plan::ProjectPlan;
use crate::plan::step::Step;
use crate::settings::{Options, RepositoryOptions, is_on};
use crate::state::{RepositoryState, TeamState};
use crate::text::{Text, text};
use crate::values::Visibility;

impl RepositoryOptions {
    /// What `--visibility` or `--private` asks for.
    pub(in crate::plan) fn wanted_visibility(&self) -> Option<Visibility> {
        let by_switch = self.private.map(|private| if private.0 { Visibility::Private } else { Visibility::Public });
        self.visibility.or(by_switch)
    }
}

/// Adds the project's part to a plan, and returns warnings.
pub fn project(plan: &mut ProjectPlan, options: &Options, repository: &RepositoryState) -> Result<Vec<Text>> {
    let flags = &options.repository;
    let visibility = flags.wanted_visibility();
    plan.new_project = repository.owner.clone().map(|owner| (owner, visibility.unwrap_or(Visibility::Private)));

    let (reconciles, mut steps, mut warnings) = (is_on(flags.reconcile), Vec::new(), Vec::new());
    if let Some(project) = &repository.project {
        let visibility = visibility.filter(|wanted| *wanted != project.visibility);
        let default_branch = flags.branch.as_deref().filter(|wanted| project.default_branch.as_deref() != Some(wanted));
        if reconciles && (visibility.is_some() || default_branch.is_some()) {
            steps.push(Step::UpdateProject { visibility, default_branch: default_branch.map(str::to_owned) });
        } else if let Some(wanted) = visibility {
            warnings.push(text!("the project stays {}; {Reconcile} makes it {wanted}", project.visibility; Reconcile));
        }
    }
    for (access, state) in &repository.teams {
        match state {
            TeamState::AsWanted => {}
            TeamState::OtherPermission if !reconciles => {
                warnings.push(text!("team {} keeps its permission; {Reconcile} changes it", access.team; Reconcile))
            }
            _ => steps.push(Step::GrantTeam { access: access.clone(), is_new: *state == TeamState::NoAccess }),
        }
    }
    if !steps.is_empty() && !repository.may_administer() {
        return Err(Error::refused(format!("the token may not change the settings of {}", repository.address))
            .with_kind(ErrorKind::Auth)
            .hint(text!("use a token with the admin or Maintainer role, or leave out {Team} and {Reconcile}"; Team, Reconcile)));
    }
    plan.settings.add("Setting up the project", steps);
    Ok(warnings)
}
