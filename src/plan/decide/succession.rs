//! What a cluster finds from its predecessors, and what it leaves behind when it moves.

use super::credential::CredentialPlan;
use super::removal_edits;
use crate::credentials::secret::{Annotation, CredentialKind};
use crate::error::{Error, Result};
use crate::files::is_below;
use crate::plan::{Action, Change, ClusterPlan, Place, Step, WhichProject};
use crate::settings::{OptionId, Settings, is_on};
use crate::state::{Address, ClusterState, HostCredential, Neighbour, Observation};
use crate::text::{Text, text};

pub fn revocation(neighbour: &Neighbour<'_>) -> Step {
    match neighbour.credential {
        HostCredential::Key(key) => Step::RevokeKey { key: key.clone(), on: WhichProject::Current },
        HostCredential::Token(token) => Step::RevokeDeployToken { token: token.clone(), on: WhichProject::Current },
    }
}

/// The revocations of `--replace-cluster`. Without it, a new cluster is only told who else has its folder.
pub fn replaced(
    observation: &Observation,
    cluster: &ClusterState,
    credential: &CredentialPlan,
    warnings: &mut Vec<Text>,
) -> Result<Vec<Step>> {
    if is_on(observation.request.options.run.replace_cluster) {
        observation.repository.keys.as_ref().map_err(Clone::clone)?;
        observation.repository.tokens.as_ref().map_err(Clone::clone)?;
        // A Secret that was restored from a backup holds the old cluster's credential, and the new one goes on using it.
        let gets_new_token = credential.register.iter().any(|step| matches!(step, Step::AddDeployToken { .. }));
        let keeps_token = observation.link.kind == CredentialKind::DeployToken && !gets_new_token;
        let username = observation.current_secret(cluster).get_public("username").filter(|_| keeps_token);
        let is_unused = |neighbour: &&Neighbour<'_>| match neighbour.credential {
            HostCredential::Key(key) => credential.public_key.as_ref() != Some(&key.key),
            HostCredential::Token(token) => username.as_ref() != Some(&token.username),
        };
        return Ok(observation.neighbours().iter().filter(is_unused).map(revocation).collect());
    }
    let others = observation.neighbours();
    if let (None, Some(latest)) = (&cluster.sync().source, others.last()) {
        let more = if others.len() > 1 { format!(" and {} more", others.len() - 1) } else { String::new() };
        warnings.push(text!(
            "another cluster has a credential for `{}`: {latest}{more}; if this cluster replaces it, {ReplaceCluster} revokes that",
            observation.folder.cluster; ReplaceCluster
        ));
    }
    Ok(Vec::new())
}

/// Git remembers the name of the pull Secret, but not its values, so a rebuilt cluster has to be given them again.
pub fn missing_pull_secret(given: &Settings, observation: &Observation) -> Result<Option<Text>> {
    let (Some(cluster), Some(name)) = (&observation.cluster, &observation.desired.components.image_pull_secret) else {
        return Ok(None);
    };
    let secret = cluster.secret(name);
    let is_in_git = observation.desired.build.objects.iter().any(|object| object.id() == secret.id());
    if secret.exists()
        || is_in_git
        || observation.request.inputs.registry_login.is_some()
        || cluster.hidden_secrets.is_some()
    {
        return Ok(None);
    }
    let problem = format!("the controllers pull their images with {}, which the cluster does not have", secret.id());
    if observation.is_rebuild() && !given.has(OptionId::ImagePullSecret) {
        return Err(Error::usage(problem).hint(text!(
            "pass {RegistryCreds}, or {ImagePullSecret} if something else will make it";
            RegistryCreds = "USER:PASSWORD", ImagePullSecret = name
        )));
    }
    Ok(Some(text!("{problem}; {RegistryCreds} makes it"; RegistryCreds)))
}

/// This run has no login for another host, so it can only name the credential that stays there.
pub fn credential_on_old_host(observation: &Observation, cluster: &ClusterState) -> Option<Text> {
    let secret = cluster.sync_secret();
    let is_out_of_reach = !observation.link.is_same_repository && observation.other_projects().is_empty();
    if !is_out_of_reach || secret.annotation(Annotation::KeySupplied).is_some() {
        return None;
    }
    let credential = match secret.key() {
        Some(key) => format!("deploy key {}", key.public().fingerprint()),
        None if secret.annotation(Annotation::Credential) == Some("deploy-token") => {
            format!("deploy token {}", secret.get_public("username")?)
        }
        None => return None,
    };
    let old = Address::recalled(&secret, cluster.sync().url())?;
    Some(format!("the old {credential} stays registered at {old}; delete it there after the move").into())
}

/// After a rename, deletes Flux's old folder in the same commit if that is asked for, and otherwise offers to.
pub fn leave_old_folder(plan: &mut ClusterPlan, observation: &Observation) -> Result<()> {
    let Some(old) = observation.old_folder() else { return Ok(()) };
    plan.old_path = Some(old.cluster.clone());
    plan.subject = format!("Move Flux from {} to {}", old.cluster, observation.folder.cluster);
    let (options, files) = (&observation.request.options, observation.files_after());
    let edits = removal_edits(&files, &old, false)?;
    if edits.is_empty() {
        return Ok(());
    }
    if !is_on(options.run.delete_old_folder) {
        plan.warnings.push(text!(
            "`{}` stays in Git; pass {DeleteOldFolder} to delete it with the move, or delete it yourself afterwards",
            old.path(); DeleteOldFolder
        ));
        return Ok(());
    }
    if options.commit.uses_pull_request() || observation.is_cluster_only() {
        return Err(Error::usage(
            text!("{DeleteOldFolder} needs a direct push, since the sync has to be paused for it"; DeleteOldFolder),
        )
        .hint("move first, and delete the old folder yourself afterwards"));
    }
    let inputs = &observation.desired.build.inputs;
    if let Some(used) = inputs.iter().find(|path| is_below(path, &old.path())) {
        return Err(Error::refused(format!("the new folder still uses `{used}`"))
            .hint(text!("copy that file over, or leave out {DeleteOldFolder}"; DeleteOldFolder)));
    }
    for (path, text) in edits {
        let action = if text.is_some() { Action::Update } else { Action::Delete };
        plan.file_changes.push(Change::new(Place::Git, action, &path).noting("the old folder"));
        plan.edits.insert(path, text);
    }
    plan.deletes_synced_folder = true;
    Ok(())
}

/// A cluster that cannot move in this run would go on syncing the old folder, and prune itself once that is deleted.
pub fn check_old_folder_can_go(plan: &ClusterPlan) -> Result<()> {
    match &plan.held_until {
        Some(awaited) if plan.deletes_synced_folder => {
            Err(Error::refused(format!("the old folder is needed until the cluster can move: {awaited}"))
                .hint(text!("leave out {DeleteOldFolder}"; DeleteOldFolder)))
        }
        _ => Ok(()),
    }
}
