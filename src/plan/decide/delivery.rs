//! How a commit reaches a cluster that follows an artifact or a release, and whether the run can wait for that.

use crate::plan::{ClusterPlan, Publication, Step};
use crate::settings::is_on;
use crate::state::{ArtifactTag, Followed, Observation};

/// Call this before `Install::add_to`, which reads the step that publishes, and `held_until`.
pub fn add_to(plan: &mut ClusterPlan, observation: &Observation) {
    match &observation.followed {
        Followed::Branch => {}
        Followed::Release(release) => plan.held_until = release.awaited(&observation.repository.branch),
        Followed::Artifact { url, tag } => {
            let is_current = matches!(tag.known(), Some(ArtifactTag::Current(_))) && plan.edits.is_empty();
            if is_current || observation.is_cluster_only() {
                return;
            }
            let publication = Publication {
                url: url.clone(),
                is_insecure: is_on(observation.request.options.source.insecure_registry),
                replaces: tag.known().and_then(ArtifactTag::published).cloned(),
                needs_signature: observation.desired.build.sync(&observation.folder.namespace).verifies_artifact(),
            };
            if publication.needs_signature {
                plan.held_until = Some(format!("the cluster takes only signed artifacts; sign {url}"));
            }
            if !plan.edits.is_empty() {
                plan.before_commit.add("Trying the registry", [Step::TryRegistry(publication.clone().into())]);
            }
            plan.after_commit.add("Publishing the artifact", [Step::Publish(publication.into())]);
        }
    }
    if let Some(awaited) = &plan.held_until {
        plan.warnings.push(format!("{awaited}, then run this command again").into());
    }
}
