//! Everything that is known about one cluster when its plan is decided.

use std::sync::Arc;

use jiff::Timestamp;

use super::desired::Wishes;
use super::{Consequences, Credentials, Desired, HostKeys, Member, Repository, RepositoryState, folder};
use crate::cluster::ClusterState;
use crate::credentials::secret::{AGE_SECRET, CredentialKind, Secret};
use crate::error::Result;
use crate::files::Files;
use crate::host::Host;
use crate::manifests::sync::{DEFAULT_SECRET, SyncObjects};
use crate::manifests::{FluxFolder, Installed};
use crate::overlay;
use crate::plan::link::{Link, LinkFacts};
use crate::plan::{Goal, Session};
use crate::settings::{Only, Request, chosen};
use crate::values::ProjectPath;

/// The fields of a Flux Kustomization that change what it builds.
const RESHAPING_FIELDS: [&str; 5] = ["patches", "postBuild", "commonMetadata", "images", "components"];

pub struct Situation {
    pub now: Timestamp,
    /// The request, with earlier choices filled in.
    pub request: Request,
    pub folder: FluxFolder,
    pub in_git: Installed,
    pub cluster: Option<ClusterState>,
    pub link: Link,
    pub host_keys: HostKeys,
    pub desired: Desired,
    pub consequences: Consequences,
    /// The project that a moving cluster comes from, if it is on the same host.
    pub previous: Option<(ProjectPath, Credentials)>,
    pub previous_host: Option<Arc<dyn Host>>,
    pub branch_blocks_key: bool,
    /// Whether patches or substitutions above Flux's folder, which Bowline does not build, may change its objects.
    pub is_reshaped: bool,
}

impl Situation {
    pub async fn observe(session: &Session<'_>, repository: &Repository, member: &Member, goal: Goal) -> Result<Self> {
        let mut situation = Self::recall(session, repository, member).await?;
        let cluster = match &mut situation.cluster {
            Some(_) => Some(member.cluster(session).await?),
            None => None,
        };
        let secrets = situation.secret_names();
        if let (Some(cluster), Some(state)) = (&cluster, &mut situation.cluster) {
            member.limit(session, format!("reading {cluster}"), cluster.observe_secrets(state, secrets)).await?;
        }

        let manifests = async {
            if goal == Goal::RotateKey {
                return Ok((Desired::default(), Consequences::default()));
            }
            let desired = situation.desire(session, repository, goal).await?;
            let live = cluster.as_deref().zip(situation.cluster.as_ref());
            let what = cluster
                .as_ref()
                .map_or("reading the manifests".to_owned(), |cluster| format!("comparing with {cluster}"));
            let consequences = member
                .limit(session, what, Consequences::observe(&desired, &situation.folder, repository, live))
                .await?;
            Ok((desired, consequences))
        };
        let (manifests, host_keys, previous, branch_blocks_key) = tokio::try_join!(
            manifests,
            situation.observe_host_keys(session),
            situation.observe_previous(session, repository),
            situation.observe_protection(repository),
        )?;
        (situation.desired, situation.consequences) = manifests;
        (situation.previous, situation.previous_host) = previous.unzip();
        let is_reshaped = situation.is_reshaped_from_above(&repository.files)?;
        Ok(Self { host_keys, branch_blocks_key, is_reshaped, ..situation })
    }

    /// Settles the folder, the earlier choices and the link, which everything else depends on.
    async fn recall(session: &Session<'_>, repository: &Repository, member: &Member) -> Result<Self> {
        let mut cluster = member.state(session).await?.cloned();
        let folder = folder::locate(&member.request.options, cluster.as_ref(), &repository.files, session.operator)?;
        if let Some(state) = cluster.as_mut().filter(|state| state.namespace != folder.namespace) {
            let client = member.cluster(session).await?;
            *state =
                member.limit(session, format!("reading {client}"), client.observe(Some(&folder.namespace))).await?;
        }
        Self::recalled(&member.request, folder, &repository.state, &repository.files, cluster)
    }

    /// The situation before any manifest is rendered or compared.
    pub fn recalled(
        request: &Request,
        folder: FluxFolder,
        repository: &RepositoryState,
        files: &dyn Files,
        cluster: Option<ClusterState>,
    ) -> Result<Self> {
        let in_git = Installed::in_git(files, &folder)?;
        let given = request.given.over(&earlier(&in_git, cluster.as_ref()).as_given());
        let request = Request { options: given.parse()?, given, ..request.clone() };
        let facts = LinkFacts {
            request: &request,
            repository,
            cluster: cluster.as_ref(),
            folder: &folder,
            in_git: &in_git.sync,
        };
        let link = facts.link()?;
        Ok(Self {
            now: Timestamp::now(),
            request,
            folder,
            in_git,
            cluster,
            link,
            host_keys: HostKeys::default(),
            desired: Desired::default(),
            consequences: Consequences::default(),
            previous: None,
            previous_host: None,
            branch_blocks_key: false,
            is_reshaped: false,
        })
    }

    pub fn is_cluster_only(&self) -> bool {
        self.request.options.run.only == Some(Only::Cluster)
    }

    /// Whether `--only=cluster` is asked for a credential that Git does not use yet. It is then only added to the
    /// Secret, ready for a pull request.
    pub fn is_staging(&self) -> bool {
        let is_running = self.cluster.as_ref().is_some_and(|cluster| cluster.sync().source.is_some());
        self.is_cluster_only() && is_running && self.link.is_same_repository && !self.is_fetched_as(&self.in_git.sync)
    }

    /// Whether `--only=git` changes the credential that a cluster, which may be running, needs.
    pub fn switches_unseen_cluster(&self) -> bool {
        self.cluster.is_none() && self.in_git.sync.source.is_some() && !self.is_fetched_as(&self.in_git.sync)
    }

    fn is_fetched_as(&self, sync: &SyncObjects) -> bool {
        sync.url().is_some_and(|url| url.is_equivalent(&self.link.url))
            && sync.uses_github_app() == (self.link.kind == CredentialKind::App)
            && sync.secret_name() == Some(self.secret_name())
    }

    /// Whether a running cluster would stop syncing if it got the commit without this run's Secrets.
    pub fn commit_needs_secrets(&self) -> bool {
        self.cluster
            .as_ref()
            .filter(|cluster| cluster.sync().source.is_some() && self.link.is_same_repository)
            .is_some_and(|cluster| {
                let pull_secret =
                    cluster.installed.components.as_ref().and_then(|running| running.image_pull_secret.as_ref());
                !self.is_fetched_as(cluster.sync())
                    || (self.desired.record.has_age_key && !cluster.installed.record.has_age_key)
                    || self.desired.components.image_pull_secret.as_ref() != pull_secret
            })
    }

    fn is_reshaped_from_above(&self, files: &dyn Files) -> Result<bool> {
        let root = self.desired.build.sync(&self.folder.namespace).kustomization;
        let by_root = root.is_some_and(|root| RESHAPING_FIELDS.iter().any(|field| !root.at("/spec")[field].is_null()));
        Ok(by_root || overlay::transforms(files, self.folder.cluster.as_str())?)
    }

    pub fn secret_name(&self) -> &str {
        chosen(&self.request.options.sync.secret_name).map_or(DEFAULT_SECRET, |name| name)
    }

    /// Where today's credential is: under another name, if `--secret-name` has just changed.
    pub fn current_secret(&self, cluster: &ClusterState) -> Secret {
        Some(cluster.secret(self.secret_name())).filter(Secret::exists).unwrap_or_else(|| cluster.sync_secret())
    }

    fn secret_names(&self) -> Vec<String> {
        let (options, inputs) = (&self.request.options, &self.request.inputs);
        let has_age_key = options.customisation.sops_age_key_file.is_some()
            || earlier(&self.in_git, self.cluster.as_ref()).record.has_age_key;
        let had_age_key = self.cluster.as_ref().is_some_and(|cluster| cluster.installed.record.has_age_key);
        let pull_secret = chosen(&options.components.image_pull_secret).filter(|_| inputs.registry_login.is_some());
        let names = [
            Some(self.secret_name()),
            (has_age_key || had_age_key).then_some(AGE_SECRET),
            pull_secret.map(|name| &**name),
        ];
        names.into_iter().flatten().map(str::to_owned).collect()
    }

    async fn desire(&self, session: &Session<'_>, repository: &Repository, goal: Goal) -> Result<Desired> {
        let (files, earlier): (&dyn Files, _) = (&repository.files, earlier(&self.in_git, self.cluster.as_ref()));
        let source = Some((&self.link, &*repository.state.branch));
        let wishes =
            Wishes { request: &self.request, folder: &self.folder, in_git: &self.in_git, earlier: &earlier, source };
        if goal == Goal::Status || self.is_cluster_only() {
            return wishes.as_in_git(&session.tools, files);
        }
        let desired = wishes.desired(session, files).await?;
        repository.files.check_edits(&desired.edits)?;
        Ok(desired)
    }

    /// Whether the same files would be written on top of the branch as it is now.
    pub async fn still_holds(&self, session: &Session<'_>, repository: &Repository) -> Result<bool> {
        let is_same_start = Installed::in_git(&repository.files, &self.folder)?.as_given() == self.in_git.as_given();
        Ok(is_same_start && self.desire(session, repository, Goal::Bootstrap).await? == self.desired)
    }
}

pub fn earlier(in_git: &Installed, cluster: Option<&ClusterState>) -> Installed {
    cluster.map_or_else(|| in_git.clone(), |cluster| in_git.or(&cluster.installed))
}
