//! Which of Flux's objects change, and whether Bowline or Flux is to change them.

use super::{ACCESS_KINDS, Install};
use crate::cluster::readiness::{self, Readiness};
use crate::cluster::{Verdict, diagnosis, ownership};
use crate::error::Result;
use crate::manifests::sync::SyncObjects;
use crate::manifests::{Object, components};
use crate::plan::step::Step;
use crate::plan::{Action, Change, Diff, Place};
use crate::values::revision;
use crate::yaml;

impl Install<'_> {
    /// A sync that is failing may fail for the very reason that this run mends.
    fn is_led_by_git(&self) -> bool {
        let is_failing = |object| matches!(readiness::of_flux_object(object), Readiness::Failed { .. });
        // Applying directly would undo the patches from above, which is worth it only if Flux cannot read any commit.
        let is_cut_off = |root| match readiness::of_flux_object(root) {
            Readiness::Failed { reason, message } => reason == "ArtifactFailed" && !diagnosis::is_path_missing(message),
            _ => readiness::is_download_stuck(root, self.situation.now),
        };
        let is_cut_off = self.changes_cluster_domain() || self.cluster.sync().kustomization.iter().any(is_cut_off);
        let is_stuck = match self.situation.is_reshaped {
            true => is_cut_off && !self.situation.desired.edits.is_empty(),
            false => is_cut_off || self.cluster.sync().both().any(is_failing),
        };
        self.cluster.follows_git() && !is_stuck
    }

    /// With a wrong domain kustomize-controller cannot download the commit that corrects it.
    fn changes_cluster_domain(&self) -> bool {
        let built = components::from_objects(&self.situation.desired.build.objects);
        let running = self.cluster.installed.components.as_ref();
        running.zip(built).is_some_and(|(running, built)| running.cluster_domain != built.cluster_domain)
    }

    /// Whether the cluster has yet to apply the newest commit of what it follows.
    fn is_lagging(&self) -> bool {
        let sync = self.cluster.sync();
        let newest = match sync.pin() {
            Some(_) => sync.source.as_ref().map(|source| readiness::revision(source).to_owned()),
            None => self.repository.revision(),
        };
        match (self.cluster.applied_revision(), newest) {
            (Some(applied), Some(newest)) => !revision::is_same_commit(applied, &newest),
            (applied, newest) => applied.is_some() || newest.is_some(),
        }
    }

    /// Whether Git has dropped something that the cluster has not pruned yet.
    pub(super) fn has_leftovers(&self) -> bool {
        let (desired, installed) = (&self.situation.desired, &self.cluster.installed);
        let parts = |options: &components::ComponentOptions| (options.components.len(), options.network_policy);
        let built = components::from_objects(&desired.build.objects);
        self.is_lagging()
            && (installed.record != desired.record
                || installed.components.as_ref().map(parts) != built.as_ref().map(parts))
    }

    pub(super) fn adoptions(&self) -> Vec<Step> {
        let found = &self.situation.consequences;
        let managed = found.manifests.iter().filter(|manifest| *found.verdict(manifest) != Verdict::Exempt);
        let live = managed.filter_map(|manifest| found.live(manifest));
        live.filter(|live| ownership::handover(live).is_some()).cloned().map(Step::Adopt).collect()
    }

    /// A step for each of Flux's objects that is not as Git builds it.
    pub(super) fn object_steps(
        &self,
        wanted: &SyncObjects,
        is_moving: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Step>> {
        let (found, has_commit) = (&self.situation.consequences, !self.situation.desired.edits.is_empty());
        // Patches further up, which Bowline does not build, make the cluster differ for good.
        let is_reshaped = self.situation.is_reshaped && self.is_led_by_git();
        let mut steps = Vec::new();
        for object in &found.manifests {
            let (live, verdict) = (found.live(object), found.verdict(object));
            let is_sync = wanted.both().any(|sync| sync.id() == object.id());
            let is_direct = !self.is_led_by_git()
                || (is_sync && is_moving)
                || (is_sync && object.kind() == "Kustomization" && self.names_service_account(wanted))
                || (live.is_none() && ownership::is_ignored(object))
                || (live.is_none() && !is_reshaped && (!has_commit || ACCESS_KINDS.contains(&object.kind())));
            // The dry run does not show the removal of fields that are about to be handed over.
            let may_differ = live.is_some_and(|live| !live.is_crd() && ownership::handover(live).is_some());
            let diff = match verdict {
                Verdict::Exempt if !(is_sync && is_moving) => continue,
                Verdict::Same if !(is_direct && may_differ) => continue,
                _ if is_reshaped && !is_direct && !has_commit && !self.is_lagging() => continue,
                Verdict::Forbidden(error) if is_direct => return Err(error.clone()),
                Verdict::Forbidden(_) if live.is_some() => {
                    warnings.push(
                        "the cluster user may not dry-run Flux's objects, so drift was not looked for".to_owned(),
                    );
                    continue;
                }
                // A CRD that is about to change cannot judge objects yet, and substitution happens later.
                Verdict::Invalid(error)
                    if !self.situation.is_reshaped && !found.changing_crds.iter().any(|crd| crd.defines(object)) =>
                {
                    return Err(error.clone());
                }
                Verdict::Differs { before, after } if object.kind() != "Secret" => {
                    Some(Diff { before: yaml::emit(before), after: yaml::emit(after) })
                }
                _ => None,
            };
            steps.push(match is_direct {
                true => Step::Apply { object: object.clone(), exists: live.is_some(), diff },
                false => Step::LeaveToFlux(
                    Change::new(Place::Cluster, Action::to_reach(live.is_some()), object.id()).with_diff(diff),
                ),
            });
        }
        Ok(steps)
    }

    /// Whether the root Kustomization gains a ServiceAccount, as with `--multitenant`.
    ///
    /// Flux would update its own Deployment first. If the new pod then took over before the Kustomization had its
    /// account, it would apply without any rights, and so could never finish.
    pub(super) fn names_service_account(&self, wanted: &SyncObjects) -> bool {
        let has_account =
            |sync: &SyncObjects| Some(sync.kustomization.as_ref()?.at("/spec/serviceAccountName").is_string());
        (has_account(self.cluster.sync()), has_account(wanted)) == (Some(false), Some(true))
            && !self.situation.desired.edits.is_empty()
    }

    /// Controllers that come back up would apply the last artifact before the source has fetched the mended one.
    pub(super) fn old_artifact_would_undo(&self, steps: &[Step]) -> bool {
        let mends =
            |step: &Step| matches!(step, Step::Apply { object, exists: true, .. } if object.kind() == "Deployment");
        let has_artifact = self.cluster.sync().source.iter().any(|source| source.at("/status/artifact").is_object());
        let is_outdated = !self.situation.desired.edits.is_empty() || self.is_lagging();
        !self.cluster.follows_git() && has_artifact && is_outdated && steps.iter().any(mends)
    }

    /// Flux prunes only if it is told to, and only what it has applied itself, which after a failed first run is nothing.
    fn flux_prunes(&self) -> bool {
        self.cluster.sync().prunes() && self.cluster.applied_revision().is_some()
    }

    fn removed(&self) -> impl Iterator<Item = &Object> {
        self.situation.consequences.leaving.iter().filter(|_| !self.cluster.controllers.is_empty())
    }

    pub(super) fn removals(&self) -> impl Iterator<Item = Step> {
        let pruned = self.removed().filter(|_| self.flux_prunes());
        pruned.map(|object| Step::LeaveToFlux(Change::new(Place::Cluster, Action::Delete, object.id())))
    }

    pub(super) fn unpruned(&self) -> impl Iterator<Item = Step> {
        self.removed().filter(|_| !self.flux_prunes()).map(|object| Step::Delete(object.reference()))
    }
}
