//! What `status` says about the artifact or the release that a cluster follows, and about what patches override.

use super::checks::Check;
use super::findings::Problem;
use crate::manifests::in_force::{self, HeldBack};
use crate::state::{ArtifactTag, Followed, Observation, Reading};

impl Check<'_> {
    pub fn followed(&mut self, observation: &Observation) {
        match &observation.followed {
            Followed::Branch | Followed::Artifact { tag: Reading::NotNeeded, .. } => {}
            Followed::Release(release) => self.status.pending = release.awaited(&observation.repository.branch),
            Followed::Artifact { tag: Reading::Unknown(error), .. } => self.status.skipped.push(error.clone().into()),
            Followed::Artifact { url, tag: Reading::Known(tag) } => match tag {
                ArtifactTag::Current(_) => {}
                ArtifactTag::Absent => self.fix_by_commit(&format!("the registry has no {url}"), &[]),
                ArtifactTag::Behind(published) => {
                    let revision = published.revision.as_deref().unwrap_or_default().escape_debug();
                    self.fix_by_commit(&format!("the artifact {url} is behind the branch, at {revision}"), &[]);
                }
                ArtifactTag::Foreign(_, error) => {
                    self.status
                        .problems
                        .push(Problem::from(error.clone().hint("find out who else publishes to that tag")));
                }
            },
        }
        let state = observation.cluster.as_ref().unwrap_or(self.state);
        for (name, option) in state.sync().artifact_secrets() {
            if state.secrets.get(name).is_some_and(|secret| !secret.exists()) {
                let problem = format!("{}, which the artifact is pulled with, is missing", state.secret(name).id());
                self.fix_by_giving(problem, option);
            }
        }
    }

    pub fn overrides(&mut self, observation: &Observation) {
        let desired = &observation.desired;
        let built = in_force::settings(&desired.build.objects, &desired.build.sync(&observation.folder.namespace));
        let stored = observation.in_git.as_settings().only(|id| built.has(id));
        let options = stored.changes_to(&built).into_iter().map(|(id, _, value)| format!("{id} is {value}"));
        let images =
            desired.held_back.iter().map(|HeldBack { controller, image, .. }| format!("{controller} runs {image}"));
        self.status.overridden = options.chain(images).collect();
    }
}
