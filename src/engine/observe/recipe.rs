//! Works a cluster's edits out again on other files: after a lost push, or on the branch of a pull request.

use sha2::{Digest, Sha256};

use super::manifests;
use crate::engine::requested::RequestedCluster;
use crate::engine::session::Session;
use crate::error::Result;
use crate::files::{Edited, Edits};
use crate::git::Snapshot;
use crate::manifests::{ClusterRequest, FluxFolder, Installed};
use crate::plan::{ClusterPlan, Goal, Transition, decide, guards};
use crate::settings::Settings;
use crate::state::{Desired, Link, ManifestInputs, Observation};

/// The small part of an observation that a cluster's edits follow from.
pub enum Recipe {
    Manifests(Box<ManifestRecipe>),
    /// The edits of an uninstall. A rotation has this recipe too, and no edits.
    Removal(FluxFolder),
}

pub struct ManifestRecipe {
    request: ClusterRequest,
    folder: FluxFolder,
    link: Link,
    earlier: Installed,
    /// The options that Git held.
    stored: Settings,
    built: [u8; 32],
}

impl Recipe {
    pub fn of(goal: Goal, observation: &Observation) -> Self {
        if goal != Goal::Bootstrap {
            return Self::Removal(observation.folder.clone());
        }
        Self::Manifests(Box::new(ManifestRecipe {
            request: observation.request.clone(),
            folder: observation.folder.clone(),
            link: observation.link.clone(),
            earlier: observation.earlier(),
            stored: observation.in_git.as_settings(),
            built: digest(&observation.desired),
        }))
    }

    pub fn folder(&self) -> &FluxFolder {
        match self {
            Self::Manifests(recipe) => &recipe.folder,
            Self::Removal(folder) => folder,
        }
    }

    /// The edits that the plan amounts to on top of `files`, which keep what others have added there.
    pub async fn edits_on(
        &self,
        session: &Session,
        cluster: &RequestedCluster,
        plan: &ClusterPlan,
        branch: &str,
        files: &Snapshot,
    ) -> Result<Edits> {
        match self {
            _ if plan.edits.is_empty() => Ok(Edits::new()),
            Self::Manifests(recipe) => Ok(recipe.desired_on(session, cluster, branch, files).await?.1.edits),
            // Only a cluster that still runs has a sync to suspend first.
            Self::Removal(folder) => decide::removal_edits(files, folder, plan.awaits_merge && plan.context.is_some()),
        }
    }

    /// Whether the same plan would be made from `files`.
    pub async fn still_holds(
        &self,
        session: &Session,
        cluster: &RequestedCluster,
        plan: &ClusterPlan,
        branch: &str,
        files: &Snapshot,
    ) -> Result<bool> {
        let Self::Manifests(recipe) = self else {
            return Ok(self.edits_on(session, cluster, plan, branch, files).await? == plan.edits);
        };
        // What a move prunes depends on files outside Flux's folder too.
        if plan.transition == Transition::Move || !plan.losses.is_empty() {
            return Ok(false);
        }
        let (in_git, desired) = recipe.desired_on(session, cluster, branch, files).await?;
        Ok(in_git.as_settings() == recipe.stored
            && desired.edits == plan.edits
            && digest(&desired) == recipe.built
            && guards::of_folder(&recipe.folder, &desired, &Edited { base: files, edits: &plan.edits })?.is_none())
    }
}

impl ManifestRecipe {
    async fn desired_on(
        &self,
        session: &Session,
        cluster: &RequestedCluster,
        branch: &str,
        files: &Snapshot,
    ) -> Result<(Installed, Desired)> {
        let Self { request, folder, link, earlier, .. } = self;
        let in_git = Installed::in_git(files, folder, &session.read_backs)?;
        let inputs = ManifestInputs { request, folder, in_git: &in_git, earlier, source: Some((link, branch)) };
        let desired = manifests::desired(session, cluster, &inputs, files).await?;
        files.check_edits(&desired.edits)?;
        Ok((in_git, desired))
    }
}

/// Stands for the built objects, which are too large to keep for each cluster of a fleet.
fn digest(desired: &Desired) -> [u8; 32] {
    desired
        .build
        .all()
        .fold(Sha256::new(), |digest, object| digest.chain_update(object.json.to_string()))
        .finalize()
        .into()
}
