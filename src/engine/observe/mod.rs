//! From requested to observed. Every command looks at a cluster in the same rounds, each of which depends only on the
//! rounds before it, and within a round all requests are in flight at once.
//!
//! 1. The cluster: Flux's controllers, its sync objects and its Secret. The repository is being read meanwhile.
//! 2. The placement: which branch and folder the cluster has, and which options earlier runs chose.
//! 3. Everything that follows from those, as far as the command needs it.

mod credential;
mod dropped_apis;
mod early;
mod first_installs;
mod followed;
mod impact;
mod live_tree;
pub mod manifests;
mod new_folder;
mod reader;
mod recipe;
mod repository;
mod tree;

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
pub use reader::RepositoryReader;
pub use recipe::Recipe;
pub use repository::{Fetched, Repository};

use super::requested::RequestedCluster;
use super::session::Session;
use crate::cluster::Cluster;
use crate::credentials::WEBHOOK_NAME;
use crate::error::Result;
use crate::manifests::Installed;
use crate::object::Object;
use crate::settings::{Command, OptionId, is_on};
use crate::state::{
    ClusterImpact, ClusterState, ControllerHealth, Desired, Followed, KubeContext, Observation, ObservedCluster,
    Placement, Reading, locate,
};
use crate::values::ClusterName;

/// A namespace whose deletion takes longer is stuck, and a guard says so.
const NAMESPACE_DELETION_TIME: Duration = Duration::from_secs(45);

/// An observation, and the clients that it was made with.
pub struct Observed {
    pub observed: ObservedCluster,
    pub client: Option<Arc<Cluster>>,
    pub repository: Option<Arc<Repository>>,
}

/// One cluster's observation while it is being made.
struct Observer<'a> {
    session: &'a Session,
    command: Command,
    cluster: &'a RequestedCluster,
    /// Absent with `--only=git`.
    client: Option<&'a Cluster>,
}

/// `source` is unknown if there is no login for the repository.
pub async fn observe(
    session: &Session,
    command: Command,
    cluster: &mut RequestedCluster,
    source: Reading<&RepositoryReader<'_>>,
) -> Result<Observed> {
    let (first_look, cluster) = (cluster.take_first_look().transpose()?, &*cluster);
    // In a fleet, other clusters use the time that guessing would fill.
    let guesses = command == Command::Bootstrap && !session.is_fleet;
    let look = async {
        credential::start_scan(session, command, &cluster.request, None);
        let Some(client) = cluster.connect_to_read(session).await? else { return Ok(None) };
        let state = if let Some(state) = first_look { state } else { cluster.look(session, &client).await? };
        let state = if command == Command::Bootstrap {
            after_uninstall(session, cluster, &client, state).await?
        } else {
            state
        };
        credential::start_scan(session, command, &cluster.request, Some(&state));
        Ok(Some((client, state)))
    };
    let guess = async {
        if guesses {
            early::parse_usual_manifests(session, cluster).await;
        }
        Ok::<_, crate::error::Error>(())
    };
    let (client, state) = tokio::try_join!(look, guess)?.0.unzip();
    let observer = Observer { session, command, cluster, client: client.as_deref() };

    let has_source = state.as_ref().is_some_and(|state| state.sync().source.is_some());
    let in_repository = async {
        let reader = match source {
            _ if command == Command::Status && !has_source => return Ok((Reading::NotNeeded, None)),
            Reading::Known(reader) => reader,
            Reading::NotNeeded => return Ok((Reading::NotNeeded, None)),
            Reading::Unknown(error) => return Ok((Reading::Unknown(error), None)),
        };
        let guess = async {
            if let (true, Some(client), Some(state)) = (guesses, &client, &state) {
                early::compare(session, cluster, client, state).await;
            }
        };
        let synced_branch = state.as_ref().and_then(|state| state.branch_synced_from(&reader.access.address));
        let repository = tokio::join!(reader.at(synced_branch), guess).0?;
        let reached = repository.until(cluster.deadline(session));
        let placement = observer.placement(&reached, state.clone()).await?;
        Ok((Reading::Known(Box::pin(observer.consequences(reader, &reached, placement)).await?), Some(repository)))
    };
    let in_repository = async {
        match in_repository.await {
            // The cluster's half of a status is still worth having.
            Err(error) if command == Command::Status => Ok((Reading::Unknown(error), None)),
            read => read,
        }
    };
    let ((sync, repository), health, installation, tree) = tokio::try_join!(
        in_repository,
        observer.health(state.as_ref()),
        observer.installation(state.as_ref()),
        observer.live_tree(state.as_ref())
    )?;
    let observed = ObservedCluster {
        name: cluster.name.clone(),
        now: Timestamp::now(),
        request: cluster.request.clone(),
        context: client.as_ref().map(|it| KubeContext { name: it.context.clone(), server: it.server.clone() }),
        cluster: sync.known().map_or(state, |observation: &Observation| observation.cluster.clone()),
        sync,
        health,
        installation,
        tree,
    };
    Ok(Observed { observed, client, repository })
}

/// Kubernetes takes some seconds to delete the namespace of a Flux that has just been uninstalled.
async fn after_uninstall(
    session: &Session,
    cluster: &RequestedCluster,
    client: &Cluster,
    state: ClusterState,
) -> Result<ClusterState> {
    let Some(since) = state.leaving_since() else { return Ok(state) };
    let patience = NAMESPACE_DELETION_TIME.saturating_sub(Timestamp::now().duration_since(since).unsigned_abs());
    let namespace = Object::named("v1", "Namespace", "", &state.namespace);
    match tokio::time::timeout(patience.min(cluster.deadline(session).left() / 2), client.wait_until_gone(&namespace))
        .await
    {
        Ok(Ok(())) => cluster.look(session, client).await,
        _ => Ok(state),
    }
}

impl Observer<'_> {
    async fn read<T>(&self, client: &Cluster, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.cluster.read(self.session, client, "reading", work).await
    }

    async fn health(&self, state: Option<&ClusterState>) -> Result<Option<ControllerHealth>> {
        let (Command::Status, Some(client), Some(state)) = (self.command, self.client, state) else { return Ok(None) };
        let not_ready = state.controllers_not_ready();
        let both = async { tokio::try_join!(client.flux_crds(&state.namespace), client.diagnose(&not_ready)) };
        let (crds, finding) = self.read(client, both).await?;
        Ok(Some(ControllerHealth { crds, fault: finding.map(|finding| finding.error) }))
    }

    async fn installation(&self, state: Option<&ClusterState>) -> Result<Option<crate::state::Inventory>> {
        let (Command::Uninstall, Some(client), Some(state)) = (self.command, self.client, state) else {
            return Ok(None);
        };
        let may_delete_namespace = !is_on(self.cluster.request.options.command.keep_namespace);
        self.read(client, client.inventory(&state.namespace, may_delete_namespace)).await.map(Some)
    }

    /// Finds the folder, the stored options, the Git URL and the kind of credential, and reads the Secrets that they name.
    async fn placement(&self, repository: &Repository, mut state: Option<ClusterState>) -> Result<Placement> {
        let request = &self.cluster.request;
        let folder = locate(&request.options, state.as_ref(), &repository.files, || self.ask_name())?;
        if let Some((client, state)) = self.client.zip(state.as_mut())
            && state.namespace != folder.namespace
        {
            *state = self.read(client, client.observe(Some(&folder.namespace))).await?;
        }
        let in_git = match Installed::in_git(&repository.files, &folder, &self.session.read_backs) {
            // Files that cannot be read can still be deleted.
            Err(_) if self.command == Command::Uninstall => Installed::default(),
            in_git => in_git?,
        };
        let mut request = request.clone();
        let is_new =
            in_git.components.is_none() && state.as_ref().is_none_or(|state| state.installed.components.is_none());
        if is_new
            && !request.settings.has_value(OptionId::Version)
            && let Some(version) = self.version_of_fleet(repository, &folder)
        {
            request.settings.put(OptionId::Version, version);
        }
        let mut placement =
            Placement::new(&request, folder, repository.state.clone(), in_git, state, Timestamp::now())?;
        let names = placement.secret_names();
        if let Some((client, state)) = self.client.zip(placement.cluster.as_mut()) {
            self.read(client, client.observe_secrets(state, names)).await?;
        }
        Ok(placement)
    }

    fn ask_name(&self) -> Result<Option<ClusterName>> {
        // An EKS context is an ARN, which ends in the cluster's name. Many unrelated clusters are called `default`.
        let suggestion = self.client.and_then(|client| client.context.rsplit(['/', '@']).next());
        let suggestion =
            suggestion.filter(|name| name.parse::<ClusterName>().is_ok() && !["default", "kubernetes"].contains(name));
        self.session.dialogue.ask(OptionId::Name, "Cluster name, for clusters/NAME", suggestion)
    }

    async fn consequences(
        &self,
        reader: &RepositoryReader<'_>,
        repository: &Repository,
        placement: Placement,
    ) -> Result<Observation> {
        let has_webhook =
            |state: &ClusterState| state.secret(WEBHOOK_NAME).exists() || !placement.webhook_addresses().is_empty();
        let hooks = async {
            match self.command {
                Command::RotateKey => Ok(Reading::NotNeeded),
                Command::Uninstall if placement.cluster.is_none() && !placement.webhook_addresses().is_empty() => {
                    repository.hooks().await.map(Reading::Known)
                }
                _ if !placement.cluster.as_ref().is_some_and(has_webhook) => Ok(Reading::NotNeeded),
                Command::Status => Ok(repository.hooks_with_deliveries(placement.cluster.as_ref()).await.into()),
                _ => repository.hooks().await.map(Reading::Known),
            }
        };
        let (hooks, given_secrets, (desired, impact, followed), credential, home_branch) = tokio::try_join!(
            hooks,
            self.given_secrets(&placement),
            self.manifests(repository, &placement),
            self.credential(repository, &placement),
            self.home_branch(reader, repository, &placement)
        )?;
        let mut observation = Observation::new(
            placement,
            Rc::new(repository.files.clone()),
            desired,
            impact,
            credential,
            hooks,
            home_branch,
        );
        (observation.followed, observation.given_secrets) = (followed, given_secrets);
        Ok(observation)
    }

    /// What the cluster's folder is to hold, and how the cluster compares with that.
    async fn manifests(
        &self,
        repository: &Repository,
        placement: &Placement,
    ) -> Result<(Desired, ClusterImpact, Followed)> {
        let (earlier, files) = (placement.earlier(), &repository.files);
        let inputs = placement.manifest_inputs(&earlier);
        let mut desired = match self.command {
            Command::Bootstrap if !placement.is_cluster_only() => {
                manifests::desired(self.session, self.cluster, &inputs, files).await?
            }
            Command::Bootstrap | Command::Status => manifests::as_in_git(self.session, &inputs, files).await?,
            // The other commands build no manifests.
            _ => return Ok(Default::default()),
        };
        files.check_edits(&desired.edits)?;
        let (followed, seen) = self.followed(repository, placement, &mut desired).await?;
        let impact = self.impact(&seen, placement, &desired);
        let impact = match self.client {
            Some(client) => self.cluster.read(self.session, client, "comparing with", impact).await?,
            None => impact.await?,
        };
        Ok((desired, impact, followed))
    }
}
