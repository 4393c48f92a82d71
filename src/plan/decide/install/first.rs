//! `--install-first`: the stages that put in place what Flux needs in order to start.

use std::collections::BTreeMap;

use super::Install;
use crate::object::Object;
use crate::plan::{Stages, Step, TreeStep};
use crate::state::ownership;

impl Install<'_> {
    pub(super) fn add_first_installs(&self, stages: &mut Stages) {
        let needed = &self.observation.impact.first_installs;
        for first in &needed.installs {
            let apply = |object: &Object| Step::Apply {
                object: object.clone(),
                exists: needed.existing.contains(&object.id()),
                diff: None,
            };
            let given = &self.observation.given_secrets.stored;
            let is_wanted = |object: &&Object| {
                let id = object.id();
                let is_there = needed.existing.contains(&id) || given.iter().any(|secret| secret.id() == id);
                // A release only has to find its namespaces there.
                let is_only_created = first.chart.is_some() || ownership::is_only_created(object);
                !(ownership::is_ignored(object) || (is_there && is_only_created))
            };
            let objects = first.objects.iter().filter(is_wanted);
            let (definitions, others): (Vec<&Object>, Vec<&Object>) =
                objects.partition(|object| object.is_crd() || object.kind() == "Namespace");
            // A kind may come from a CRD of the stage before, or of an earlier chart.
            let is_new = |object: &&&Object| object.group().contains('.') && !needed.existing.contains(&object.id());
            let kinds = BTreeMap::from_iter(others.iter().filter(is_new).map(|it| ((it.api_version(), it.kind()), it)));
            stages.add("Installing the definitions that Flux needs", definitions.iter().copied().map(apply));
            stages.add("Waiting for their kinds", kinds.values().map(|object| Step::AwaitServed(object.reference())));
            stages.add("Installing what Flux needs", others.iter().copied().map(apply));
            let chart = first.chart.clone().map(|chart| Step::Tree(TreeStep::InstallChart(chart.into()).into()));
            stages.add("Installing a chart that Flux needs", chart);
        }
    }
}
