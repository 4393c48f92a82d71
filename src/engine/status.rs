//! `bowline status`: reads each cluster, its host and its repository, and has `plan::status` compare them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use tokio::sync::OnceCell;

use super::observe::{self, Depth, Repository};
use super::session::{Session, locked};
use super::setup::{self, Access};
use super::target::Target;
use crate::error::Result;
use crate::manifests::ClusterRequest;
use crate::object::Object;
use crate::plan::guards;
use crate::plan::status::{Check, Problem, Status, StatusReport};
use crate::settings::{Command, Request};
use crate::state::{Address, ClusterState, KeyOwner, Observation, readiness};
use crate::values::FluxVersion;

/// How long the release page may take to say which Flux is the latest.
const LATEST_VERSION_TIME: Duration = Duration::from_millis(800);

pub async fn status(session: &Session, request: &Request) -> Result<StatusReport> {
    let mut groups = Vec::new();
    for mut targets in setup::by_repository(setup::targets(session, request, Command::Status).await?, false) {
        let access = setup::access(session, &mut targets, Command::Status)
            .await
            .map_err(|error| error.within("the host and Git"));
        groups.push(Group { session, access, targets, by_branch: Mutex::default() });
    }
    let first = &groups[0].targets[0];
    let latest = tokio::time::timeout(
        LATEST_VERSION_TIME,
        session.latest_version(&first.http, &first.request.options.components),
    );
    let checks = groups.iter().flat_map(|group| group.targets.iter().map(|target| Box::pin(group.status_of(target))));
    let (latest, clusters) = tokio::join!(latest, join_all(checks));
    let latest = latest.ok().and_then(Result::ok).unwrap_or(FluxVersion::DEFAULT).max(FluxVersion::DEFAULT);

    let mut clusters: Vec<Status> = clusters.into_iter().collect::<Result<_>>()?;
    for status in &mut clusters {
        let installed = status.version.as_ref().and_then(|version| version.parse::<FluxVersion>().ok());
        status.newer_version = installed.filter(|installed| *installed < latest).map(|_| latest.to_string());
    }
    let order: BTreeMap<_, _> =
        request.clusters.iter().enumerate().map(|(position, cluster)| (&cluster.name, position)).collect();
    clusters.sort_by_key(|status| order[&status.name]);
    Ok(StatusReport { clusters, now: Timestamp::now() })
}

/// The clusters of one repository.
struct Group<'a> {
    session: &'a Session,
    /// If this is an error, only the clusters are checked.
    access: Result<Access>,
    targets: Vec<Target>,
    /// Each branch is fetched once.
    by_branch: Mutex<BTreeMap<Option<String>, RepositoryCell>>,
}

type RepositoryCell = Arc<OnceCell<Result<Repository>>>;

impl Group<'_> {
    async fn status_of(&self, target: &Target) -> Result<Status> {
        let _turn = target.turn(self.session).await;
        match self.check(target).await {
            // In a fleet, a cluster that cannot be read has that as its problem.
            Err(error) if self.session.is_fleet => {
                Ok(Status { name: target.name.clone(), problems: vec![error.into()], ..Status::default() })
            }
            result => result,
        }
    }

    async fn check(&self, target: &Target) -> Result<Status> {
        let (session, cluster) = (self.session, target.cluster(self.session).await?);
        let Some(state) = target.state(session).await? else { return Ok(Status::default()) };
        guards::of_named_folder(&target.request.options, state)?;
        let status = Status {
            name: target.name.clone(),
            context: cluster.context.clone(),
            server: cluster.server.clone(),
            ..Status::default()
        };
        let mut check = Check { status, state, repair: repair_command(state, &target.request) };
        let is_ready =
            |deployment: &&Object| readiness::is_available(deployment) && readiness::is_rolled_out(deployment);
        let not_ready: Vec<Object> =
            state.controllers.iter().filter(|deployment| !is_ready(deployment)).cloned().collect();
        let health = async { tokio::try_join!(cluster.flux_crds(&state.namespace), cluster.diagnose(&not_ready)) };
        let (crds, finding) = target.limit(session, format!("reading {cluster}"), health).await?;
        check.cluster_side(&crds, finding.map(|finding| finding.error), Timestamp::now());
        match &self.access {
            _ if state.sync().source.is_none() => {}
            Err(error) => check.status.skipped.push(error.clone().into()),
            Ok(access) => {
                let failure = self.check_repository(&mut check, target, access).await.err();
                check.status.problems.extend(failure.map(Problem::from));
            }
        }
        Ok(check.status)
    }

    async fn check_repository(&self, check: &mut Check<'_>, target: &Target, access: &Access) -> Result<()> {
        let (session, sync) = (self.session, check.state.sync());
        let branch = sync.branch().map(str::to_owned);
        let cell = locked(&self.by_branch).entry(branch.clone()).or_default().clone();
        let fetch = || {
            Repository::observe(
                session,
                &target.http,
                access,
                &target.request,
                Depth::Files,
                std::future::ready(branch),
            )
        };
        let repository = cell.get_or_init(fetch).await.as_ref().map_err(Clone::clone)?;
        check.status.tip = repository.state.revision().filter(|_| sync.pin().is_none());
        check.status.problems.extend(guards::of_project(&repository.state).err().map(Problem::from));

        let mut observation = observe::observe(session, repository, target, Command::Status).await?.observation;
        let key_owner = KeyOwner::new(&observation.folder, &check.state.uid);
        let held = check.state.sync_secret().key().map(|key| key.public());
        if repository
            .state
            .keys
            .iter()
            .flatten()
            .any(|key| key_owner.owns_title(&key.title) && Some(&key.key) != held.as_ref())
        {
            observe::add_other_logins(session, target, &mut observation).await?;
        }
        check.credential(&observation, &repository.state);
        check.host_keys(&observation);
        check.dependencies(&observation, &repository.files);
        check.drift(&observation);
        if let Some(address) = observation.in_git.record.webhook_url() {
            match repository.hooks().await {
                Ok(hooks) => check.webhook(&Observation { hooks, ..observation }, &address),
                Err(error) => check.status.skipped.push(error.into()),
            }
        }
        Ok(())
    }
}

/// The shortest command that repairs this cluster.
fn repair_command(state: &ClusterState, request: &ClusterRequest) -> String {
    use crate::settings::OptionId::{CaFile, Config, Context, Hostname, Kubeconfig, Name, Namespace, Url};
    if request.settings.has(Config) {
        return request.settings.only(|id| matches!(id, Config | Name)).command_line("bootstrap");
    }
    let mut settings =
        request.settings.only(|id| matches!(id, Kubeconfig | Context | Namespace | Hostname | Url | CaFile));
    let address = Address::recalled(&state.sync_secret(), state.sync().url());
    match &address {
        Some(Address::Hosted { provider, hostname, .. }) if provider.public_host().as_ref() != Some(hostname) => {
            settings.put(Hostname, hostname)
        }
        Some(Address::Plain(url)) if !settings.has(Hostname) && !settings.has(Url) => settings.put(Url, url),
        _ => {}
    }
    let provider = request.options.repository.provider.or(address.as_ref().map(Address::provider));
    settings
        .command_line(&format!("bootstrap {}", provider.map_or("PROVIDER".to_owned(), |provider| provider.to_string())))
}
