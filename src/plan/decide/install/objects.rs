//! Which of Flux's objects change, and whether Bowline or Flux is to change them.

use super::{ACCESS_KINDS, Install};
use crate::error::{Error, Result};
use crate::flux::{FluxObject, Kustomization, Readiness, Source, View};
use crate::manifests::components;
use crate::manifests::sync::SyncObjects;
use crate::object::Object;
use crate::plan::step::Step;
use crate::plan::{Action, Change, Diff, Place};
use crate::settings::is_on;
use crate::state::{ArtifactTag, Followed, Reading, Verdict, diagnosis, ownership, readiness};
use crate::text::Text;
use crate::values::revision;
use crate::yaml;

const NO_DRY_RUN: &str = "the cluster user may not dry-run Flux's objects, so drift was not looked for";

impl Install<'_> {
    /// Whether Flux will apply the commit by itself. It will not if its sync is failing, perhaps for the very reason
    /// that this run fixes.
    fn flux_can_apply_commit(&self) -> bool {
        let is_failing = |object| matches!(FluxObject::of(object).readiness(), Readiness::Failed { .. });
        // A direct apply would undo patches made outside Flux's folder, so it is only for a Flux that can read no commit.
        let is_cut_off = |root| match FluxObject::of(root).readiness() {
            Readiness::Failed { reason, message } => reason == "ArtifactFailed" && !diagnosis::is_path_missing(message),
            _ => readiness::is_download_stuck(root, self.observation.now),
        };
        let is_cut_off = self.changes_cluster_domain() || self.cluster.sync().kustomization.iter().any(is_cut_off);
        let is_stuck = match self.observation.impact.lacks_outer_patches {
            true => is_cut_off && !self.observation.desired.edits.is_empty(),
            false => is_cut_off || self.cluster.sync().both().any(is_failing),
        };
        self.cluster.follows_git() && !is_stuck
    }

    /// With a wrong domain kustomize-controller cannot download the commit that corrects it.
    pub(super) fn changes_cluster_domain(&self) -> bool {
        let built = components::from_objects(&self.observation.desired.build.objects);
        let running = self.cluster.installed.components.as_ref();
        running.zip(built).is_some_and(|(running, built)| running.cluster_domain != built.cluster_domain)
    }

    /// Whether the cluster has yet to apply the newest commit of what it follows.
    pub(super) fn is_behind_git(&self) -> bool {
        let sync = self.cluster.sync();
        let newest = match (&self.observation.followed, sync.pin()) {
            (Followed::Artifact { tag: Reading::Known(ArtifactTag::Current(published)), .. }, _) => {
                published.revision.clone()
            }
            (_, Some(_)) => sync.source.as_ref().map(|source| FluxObject::of(source).revision().to_owned()),
            (_, None) => self.repository.revision(),
        };
        match (self.cluster.applied_revision(), newest) {
            (Some(applied), Some(newest)) => !revision::is_same_commit(applied, &newest),
            (applied, newest) => applied.is_some() || newest.is_some(),
        }
    }

    /// Whether Git has dropped something that the cluster has not pruned yet.
    pub(super) fn has_unpruned_objects(&self) -> bool {
        let (desired, installed) = (&self.observation.desired, &self.cluster.installed);
        let parts = |options: &components::ComponentOptions| (options.components.len(), options.network_policy);
        let built = components::from_objects(&desired.build.objects);
        self.is_behind_git()
            && (installed.record != desired.record
                || installed.components.as_ref().map(parts) != built.as_ref().map(parts))
    }

    pub(super) fn adoptions(&self) -> Vec<Step> {
        let found = &self.observation.impact;
        let managed = found.manifests.iter().filter(|manifest| *found.verdict(manifest) != Verdict::Exempt);
        let live = managed.filter_map(|manifest| found.live(manifest));
        live.filter(|live| ownership::handover(live).is_some()).cloned().map(Step::Adopt).collect()
    }

    /// A step for each of Flux's objects that is not as Git builds it.
    pub(super) fn object_steps(&self, unchecked: &mut Vec<Text>) -> Result<Vec<Step>> {
        let (wanted, is_moving) = (self.wanted(), self.is_moving());
        let (found, has_commit) = (&self.observation.impact, !self.observation.desired.edits.is_empty());
        // Patches further up that could not be worked out make the cluster differ for good.
        let has_outer_patches = self.observation.impact.lacks_outer_patches && self.flux_can_apply_commit();
        let (flux_can_apply, is_behind_git) = (self.flux_can_apply_commit(), self.is_behind_git());
        // A pull request writes nothing to the cluster, so it needs no right to.
        let options = &self.observation.request.options;
        let is_only_proposed = has_commit && options.commit.is_only_proposed();
        let mut steps = Vec::new();
        for object in &found.manifests {
            let (live, verdict) = (found.live(object), found.verdict(object));
            let is_sync = wanted.both().any(|sync| sync.id() == object.id());
            let is_direct = !flux_can_apply
                || (is_sync && is_moving)
                || self.is_read_by_root(object)
                || (is_sync && object.kind() == "Kustomization" && self.names_service_account())
                || (live.is_none() && ownership::is_ignored(object))
                || (live.is_none() && !has_outer_patches && (!has_commit || ACCESS_KINDS.contains(&object.kind())));
            // The dry run does not show the removal of fields that are about to be handed over.
            let may_differ = live.is_some_and(|live| !live.is_crd() && ownership::handover(live).is_some());
            let diff = match verdict {
                Verdict::Exempt if !(is_sync && is_moving) => continue,
                Verdict::Same if !(is_direct && may_differ) => continue,
                _ if has_outer_patches && !is_direct && !has_commit && !is_behind_git => continue,
                Verdict::Forbidden(error) if is_direct && !is_only_proposed && !is_on(options.run.dry_run) => {
                    return Err(error.clone());
                }
                Verdict::Forbidden(_) if live.is_some() => {
                    if !unchecked.iter().any(|line| &**line == NO_DRY_RUN) {
                        unchecked.push(NO_DRY_RUN.into());
                    }
                    continue;
                }
                // A CRD that is about to change cannot judge objects yet, and substitution happens later.
                Verdict::Invalid(error)
                    if (is_direct || !self.observation.impact.lacks_outer_patches)
                        && !found.changing_crds.iter().any(|crd| crd.defines(object)) =>
                {
                    return Err(error.clone());
                }
                Verdict::Differs { before, after } if object.kind() != "Secret" => {
                    Some(Diff::new(yaml::emit(before).into(), yaml::emit(after).into()))
                }
                _ => None,
            };
            if let Some(text) = variable_in_required_field(object).filter(|_| is_direct && !is_only_proposed) {
                return Err(Error::refused(format!(
                    "Bowline has to apply {} itself, and cannot fill in `{text}`",
                    object.id()
                ))
                .hint(
                    "write the value out in Git until Flux is running, or set `postBuild` on the root Kustomization",
                ));
            }
            steps.push(match is_direct {
                true if is_sync => {
                    Step::Redirect { object: object.clone(), redirection: self.redirection().ahead(), diff }
                }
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
    pub(super) fn names_service_account(&self) -> bool {
        let has_account = |sync: &SyncObjects| {
            Some(Kustomization::of(sync.kustomization.as_ref()?).spec.service_account_name.is_some())
        };
        (has_account(self.cluster.sync()), has_account(&self.wanted())) == (Some(false), Some(true))
            && (!self.observation.desired.edits.is_empty() || self.is_behind_git())
    }

    /// Controllers that come back up would apply the last artifact before the source has fetched the fixed one.
    pub(super) fn old_artifact_would_undo(&self, steps: &[Step]) -> bool {
        let fixes =
            |step: &Step| matches!(step, Step::Apply { object, exists: true, .. } if object.kind() == "Deployment");
        let has_artifact = self.cluster.sync().source.iter().any(|source| Source::of(source).status.artifact.is_some());
        let is_outdated = !self.observation.desired.edits.is_empty() || self.is_behind_git();
        !self.cluster.follows_git() && has_artifact && is_outdated && steps.iter().any(fixes)
    }

    /// Flux prunes only if it is told to, and only what it has applied itself, which after a failed first run is nothing.
    fn flux_prunes(&self) -> bool {
        self.cluster.sync().prunes() && self.cluster.applied_revision().is_some()
    }

    fn removed(&self) -> impl Iterator<Item = &Object> {
        self.observation.impact.pruned.iter().filter(|_| !self.cluster.controllers.is_empty())
    }

    pub(super) fn removals(&self) -> impl Iterator<Item = Step> {
        let own = self.removed().filter(|_| self.flux_prunes()).map(|object| object.id().to_string());
        let pruned = own.chain(self.observation.impact.pruned_further_down().map(ToString::to_string));
        pruned.map(|name| Step::LeaveToFlux(Change::new(Place::Cluster, Action::Delete, name).noting("pruned by Flux")))
    }

    pub(super) fn unpruned(&self) -> impl Iterator<Item = Step> {
        // Bowline has marked a source that follows a release, so Flux does not prune it when an artifact replaces it.
        let live = self.cluster.sync();
        let held = live.source.iter().filter(|old| live.follows_release() && old.id() != self.source.id());
        let left = self.removed().filter(|_| !self.flux_prunes()).cloned();
        left.chain(held.map(ownership::as_observed)).map(Step::Delete)
    }
}

/// A `postBuild` variable in a place where the API server would refuse it.
fn variable_in_required_field(object: &Object) -> Option<&str> {
    let fields = ["/metadata/name", "/metadata/namespace", "/spec/interval", "/spec/timeout"];
    fields.into_iter().map(|field| object.text(field)).find(|text| text.contains("${"))
}
