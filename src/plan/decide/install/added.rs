//! The waits for the controllers that `--components-extra` adds.

use super::Install;
use super::parts::await_applied;
use crate::files::is_below;
use crate::object::Object;
use crate::plan::Step;
use crate::state::{Verdict, readiness};
use crate::text::Text;

impl Install<'_> {
    /// The waits for each added controller that is new, changed or not healthy.
    pub(super) fn added_waits(&self, warnings: &mut Vec<Text>) -> Vec<Step> {
        let (observation, found) = (self.observation, &self.observation.impact);
        let is_healthy = |deployment: &Object| {
            !matches!(found.verdict(deployment), Verdict::Differs { .. })
                && found.live(deployment).is_some_and(readiness::is_rolled_out)
        };
        let mut steps = Vec::new();
        for (name, deployments) in &found.added_deployments {
            let (named, live) = found.added_sync(name, &observation.folder.namespace);
            let is_edited =
                observation.desired.edits.keys().any(|path| is_below(path, &observation.folder.customisation(name)));
            if let Some(kinds) = found.missing_kinds.get(name) {
                let kinds: Vec<&str> = kinds.iter().map(String::as_str).collect();
                warnings.push(format!("`{name}` is pending until the cluster has {}", kinds.join(", ")).into());
            } else if !is_edited && live.is_some_and(readiness::is_healthy) && deployments.iter().all(is_healthy) {
                continue;
            } else if live.is_some_and(readiness::is_suspended) {
                warnings.push(format!("the sync of `{name}` is suspended, so it was not waited for").into());
            } else {
                steps.push(await_applied(named, live, &self.source, None));
                steps.extend(deployments.iter().map(|deployment| Step::AwaitRollout(deployment.reference())));
            }
        }
        steps
    }
}
