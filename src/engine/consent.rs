//! The only place where consent is asked, for every goal, wave and front end.
//!
//! A guard is passed while its cluster is planned. The plan as a whole is approved before the first write, and so is
//! each later plan that holds a change which nobody has approved yet.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::dialogue::Dialogue;
use super::planned::PlannedGroup;
use super::session::locked;
use crate::error::Result;
use crate::plan::decide::Decision;
use crate::plan::{Change, ClusterPlan, Guard};
use crate::report::Preview;
use crate::state::ObservedCluster;

/// A plan that may be carried out. Only [`Consent::approve`] makes one, and `execute` takes nothing else.
pub struct ApprovedGroup(PlannedGroup);

impl ApprovedGroup {
    pub fn into_plan(self) -> PlannedGroup {
        self.0
    }
}

/// The name of a change's cluster, and its object.
type Subject = (Option<String>, String);

/// The changes that the caller has agreed to.
#[derive(Default)]
pub struct Consent(Mutex<BTreeMap<Subject, Vec<Change>>>);

impl Consent {
    /// Asks about the plan that the caller has made. An empty one needs no answer, and gives consent to nothing.
    pub fn to_first_plan(dialogue: &Dialogue, preview: &Preview) -> Result<Self> {
        let consent = Self::default();
        if preview.changes().next().is_some() {
            dialogue.with_clock_stopped(|frontend| frontend.approve_plan(preview))?;
            consent.extend_to(preview);
        }
        Ok(consent)
    }

    /// Asks again unless every change of this plan has been agreed to.
    pub fn approve(&self, dialogue: &Dialogue, group: PlannedGroup) -> Result<ApprovedGroup> {
        let preview = Preview { goal: group.requested.goal, parts: vec![(group.wave, group.summary())] };
        if !preview.changes().all(|change| self.covers(change)) {
            dialogue.with_clock_stopped(|frontend| frontend.approve_changed_plan(&preview))?;
            self.extend_to(&preview);
        }
        Ok(ApprovedGroup(group))
    }

    fn covers(&self, change: &Change) -> bool {
        let approved = locked(&self.0);
        let same_object = approved.get(&(change.cluster.clone(), change.object.clone()));
        same_object.into_iter().flatten().any(|approved| approved.covers(change))
    }

    fn extend_to(&self, preview: &Preview) {
        let mut approved = locked(&self.0);
        for change in preview.changes() {
            approved.entry((change.cluster.clone(), change.object.clone())).or_default().push(change.clone());
        }
    }
}

/// Returns the plan, unless there is a guard that neither `--allow` nor the user passes.
pub fn pass_guards(dialogue: &Dialogue, observed: &ObservedCluster, decision: Decision) -> Result<ClusterPlan> {
    let Decision { guards, plan } = decision;
    // There is no point in asking about one guard if another cannot be passed at all.
    let may_ask = guards.iter().all(Guard::can_be_passed);
    for guard in &guards {
        let Err(mut error) = guard.check(observed) else { continue };
        error.details.splice(..0, observed.context.iter().map(|context| format!("on {context}")));
        match if may_ask { dialogue.prompt(|frontend| frontend.confirm_guard(&error))? } else { None } {
            Some(true) => {}
            Some(false) => {
                error.details.clear();
                return Err(error.reworded("declined, so this plan was not carried out"));
            }
            None => return Err(error),
        }
    }
    Ok(plan?.having_passed(guards))
}
