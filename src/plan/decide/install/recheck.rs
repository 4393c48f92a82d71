//! Checks that a cluster still syncs after a commit has changed how it syncs.
//!
//! The commit was fetched and applied by the old source and the old pods, which proves nothing about the new ones.

use serde_json::Value;

use super::Install;
use crate::plan::stages::Stages;
use crate::plan::step::Step;
use crate::state::{AwaitApplied, AwaitFetch, CORE_CONTROLLERS, Verdict, WhenToAsk};

impl Install<'_> {
    pub(super) fn add_recheck(&self, stages: &mut Stages) {
        let (source, kustomization) = (&self.source, &self.kustomization);
        let controllers = self.deployments().filter(|deployment| CORE_CONTROLLERS.contains(&deployment.name()));
        let changes = controllers.chain([source]).filter_map(|object| match self.observation.impact.verdict(object) {
            Verdict::Differs { before, after } if before["spec"] != after["spec"] => Some((before, after)),
            _ => None,
        });
        let changes: Vec<(&Value, &Value)> = changes.collect();
        let fetch = |ask| Step::AwaitFetch(AwaitFetch { source: source.clone(), ask, applied: None });
        let apply = |ask| Step::AwaitApplied {
            wait: AwaitApplied { kustomization: kustomization.reference(), ask, last_attempted: None, moved: None },
            source: source.reference(),
        };
        if changes.iter().any(|(before, after)| risky_settings(before) != risky_settings(after)) {
            stages.add("Checking that the cluster still fetches", [fetch(WhenToAsk::AtOnce)]);
            stages.add("Checking that the cluster still applies", [apply(WhenToAsk::AtOnce)]);
        } else if !changes.is_empty() {
            stages.add("Waiting for the sync to settle", [fetch(WhenToAsk::IfStalled), apply(WhenToAsk::IfStalled)]);
        }
    }
}

/// A source's or Deployment's spec without the interval and the log level, which cannot break a sync.
fn risky_settings(object: &Value) -> Value {
    let mut spec = object["spec"].clone();
    spec["interval"].take();
    if let Some(arguments) = spec.pointer_mut("/template/spec/containers/0/args").and_then(Value::as_array_mut) {
        arguments.retain(|argument| !argument.as_str().is_some_and(|text| text.starts_with("--log-level=")));
    }
    spec
}
