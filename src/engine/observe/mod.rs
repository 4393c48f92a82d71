//! Gathers everything that a decision needs, with as many requests in flight at once as possible.

mod credential;
mod dropped_apis;
mod early;
mod impact;
pub mod manifests;
mod repository;

use std::sync::Arc;

pub use early::compare_early;
use jiff::Timestamp;
pub use repository::{Depth, Repository};

use super::session::Session;
use super::target::Target;
use crate::credentials::WEBHOOK_NAME;
use crate::error::Result;
use crate::host::Host;
use crate::manifests::FluxFolder;
use crate::settings::{Command, OptionId};
use crate::state::{ClusterImpact, ClusterState, Desired, Observation, locate};
use crate::values::ClusterName;

/// One cluster's observation, and the client for the project that it is moving away from.
pub struct Observed {
    pub observation: Observation,
    pub previous_host: Option<Arc<dyn Host>>,
}

/// Looks at one cluster and at its folder in the repository.
pub async fn observe(
    session: &Session,
    repository: &Repository,
    target: &Target,
    command: Command,
) -> Result<Observed> {
    let mut observation = folder_and_source(session, repository, target).await?;
    let cluster = if observation.cluster.is_some() { Some(target.cluster(session).await?) } else { None };
    let secrets = observation.secret_names();
    if let (Some(cluster), Some(state)) = (&cluster, &mut observation.cluster) {
        target.limit(session, format!("reading {cluster}"), cluster.observe_secrets(state, secrets)).await?;
    }

    let manifests = async {
        if command == Command::RotateKey {
            return Ok((Desired::default(), ClusterImpact::default()));
        }
        let desired = if command == Command::Status || observation.is_cluster_only() {
            observation
                .manifest_inputs(&observation.earlier(), &repository.state.branch)
                .as_in_git(&session.programs, &repository.files)?
        } else {
            manifests::desired_on(session, target, &observation, &repository.state.branch, &repository.files).await?
        };
        let live = cluster.as_deref().zip(observation.cluster.as_ref());
        let what =
            cluster.as_ref().map_or("reading the manifests".to_owned(), |cluster| format!("comparing with {cluster}"));
        let impact = target
            .limit(session, what, ClusterImpact::observe(&desired, &observation.folder, repository, live))
            .await?;
        Ok((desired, impact))
    };
    let has_webhook =
        |cluster: &ClusterState| cluster.secret(WEBHOOK_NAME).exists() || !observation.webhook_addresses().is_empty();
    let hooks = async {
        if command == Command::Bootstrap && observation.cluster.as_ref().is_some_and(has_webhook) {
            repository.hooks().await
        } else {
            Ok(Vec::new())
        }
    };
    let (hooks, (desired, impact), (host_keys, unlisted_key_works), previous, branch_blocks_key) = tokio::try_join!(
        hooks,
        manifests,
        credential::ssh_access(session, target, &observation, &repository.state),
        credential::previous_project(target, &observation, repository),
        credential::branch_blocks_key(&observation, repository),
    )?;
    let (previous, previous_host) = previous.unzip();
    let mut observation = Observation {
        hooks,
        desired,
        impact,
        host_keys,
        unlisted_key_works,
        previous,
        branch_blocks_key,
        ..observation
    };
    observation.has_outer_patches = observation.finds_outer_patches(&repository.files)?;
    Ok(Observed { observation, previous_host })
}

/// Adds the cluster's other sources and their Secrets, which matter only when a credential is to be revoked.
pub async fn add_other_logins(session: &Session, target: &Target, observation: &mut Observation) -> Result<()> {
    if let Some(state) = &mut observation.cluster {
        let cluster = target.cluster(session).await?;
        state.other_logins =
            Some(target.limit(session, format!("reading {cluster}"), cluster.other_logins(state)).await?);
    }
    Ok(())
}

/// Finds the folder, the stored options, the Git URL and the kind of credential, which everything else depends on.
async fn folder_and_source(session: &Session, repository: &Repository, target: &Target) -> Result<Observation> {
    let mut cluster = target.state(session).await?.cloned();
    let folder = folder_of(session, target, cluster.as_ref(), repository).await?;
    if let Some(state) = cluster.as_mut().filter(|state| state.namespace != folder.namespace) {
        let client = target.cluster(session).await?;
        *state = target.limit(session, format!("reading {client}"), client.observe(Some(&folder.namespace))).await?;
    }
    Observation::recalled(&target.request, folder, &repository.state, &repository.files, cluster, Timestamp::now())
}

pub async fn folder_of(
    session: &Session,
    target: &Target,
    state: Option<&ClusterState>,
    repository: &Repository,
) -> Result<FluxFolder> {
    let context = if state.is_some() { Some(target.cluster(session).await?.context.clone()) } else { None };
    // An EKS context is an ARN, which ends in the cluster's name. Many unrelated clusters are called `default`.
    let suggestion = context.as_deref().and_then(|context| context.rsplit(['/', '@']).next());
    let suggestion =
        suggestion.filter(|name| name.parse::<ClusterName>().is_ok() && !["default", "kubernetes"].contains(name));
    let ask_name = || session.ask(OptionId::Name, "Cluster name, for clusters/NAME", suggestion);
    locate(&target.request.options, state, &repository.files, ask_name)
}
