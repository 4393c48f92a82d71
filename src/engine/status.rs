//! `bowline status`: observes each cluster as a plan would, and has `plan::status` say what is wrong.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;

use super::observe::{self, RepositoryReader};
use super::requested::RequestedCluster;
use super::session::Session;
use super::{setup, unapplied};
use crate::error::{Error, ErrorKind, Result};
use crate::plan::status::{self, ClusterStatus, StatusReport};
use crate::settings::{ClusterSettings, Command, OptionId, Request};
use crate::state::Reading;
use crate::values::FluxVersion;

/// How long the release page may take to say which Flux is the latest.
const LATEST_VERSION_TIME: Duration = Duration::from_millis(800);

pub async fn status(session: &Session, request: &Request) -> Result<StatusReport> {
    let clusters = setup::clusters(session, request, Command::Status).await?;
    let (http, options) = (clusters[0].http(session), clusters[0].request.options.components.clone());
    let latest = tokio::time::timeout(LATEST_VERSION_TIME, session.latest_version(&http, &options));
    let repositories = setup::by_repository(clusters).into_iter().map(|clusters| of_repository(session, clusters));
    let (latest, found) = tokio::join!(latest, join_all(repositories));
    let latest = latest.ok().and_then(Result::ok).into_iter().fold(session.default_version()?, FluxVersion::max);

    let mut clusters: Vec<ClusterStatus> = found.into_iter().flatten().collect::<Result<_>>()?;
    for status in &mut clusters {
        let installed = status.version.as_ref().and_then(|version| version.parse::<FluxVersion>().ok());
        status.newer_version = installed.is_some_and(|installed| installed < latest).then(|| latest.to_string());
    }
    if request.settings().has(OptionId::Config) {
        Box::pin(compare_with_file(session, request, &mut clusters)).await;
    }
    let order: BTreeMap<_, _> = request.clusters.iter().map(|cluster| &cluster.name).zip(0..).collect();
    clusters.sort_by_key(|status| order[&status.name]);
    Ok(StatusReport { clusters, now: Timestamp::now() })
}

/// Without a login for the repository, only the clusters are checked.
async fn of_repository(session: &Session, mut clusters: Vec<RequestedCluster>) -> Vec<Result<ClusterStatus>> {
    let access = setup::access(session, &mut clusters, Command::Status).await;
    let (request, http) = (clusters[0].request.clone(), clusters[0].http(session));
    let reader = access.map(|access| RepositoryReader::for_status(session, access.into(), &request, &http));
    let in_turn = async |cluster: &mut RequestedCluster| {
        let _turn = session.turn().await;
        let source = match &reader {
            Ok(reader) => Reading::Known(reader),
            Err(error) => Reading::Unknown(error.clone().within("the host and Git")),
        };
        let observed = Box::pin(observe::observe(session, Command::Status, cluster, source)).await;
        match observed.and_then(|observed| status::of(&observed.observed)) {
            // In a fleet, a cluster that cannot be read has that as its problem.
            Err(error) if session.is_fleet => {
                Ok(ClusterStatus { name: cluster.name.clone(), problems: vec![error.into()], ..Default::default() })
            }
            status => status,
        }
    };
    join_all(clusters.iter_mut().map(in_turn)).await
}

/// Adds a problem for each cluster whose folder is not as the config file asks.
async fn compare_with_file(session: &Session, request: &Request, found: &mut [ClusterStatus]) {
    // Git has been read for these, and each is compared where it syncs.
    let mut found: BTreeMap<_, _> =
        found.iter_mut().filter(|it| it.drift.is_some()).map(|it| (it.name.clone(), it)).collect();
    let at_its_place = |cluster: &ClusterSettings| {
        let (status, mut cluster) = (found.get(&cluster.name)?, cluster.clone());
        cluster.settings.put(OptionId::Path, status.path.as_ref()?);
        if !cluster.settings.has(OptionId::Branch) {
            cluster.settings.put(OptionId::Branch, status.branch.as_ref()?);
        }
        Some(cluster)
    };
    let clusters: Vec<ClusterSettings> = request.clusters.iter().filter_map(at_its_place).collect();
    if clusters.is_empty() {
        return;
    }
    let changes = unapplied::changes(session, request, clusters.clone()).await;
    for ClusterSettings { name, settings } in clusters {
        let Some(status) = found.get_mut(&name) else { continue };
        match changes.as_ref().and_then(|changes| changes[&name].as_ref()) {
            Ok(changes) if changes.is_empty() => {}
            Ok(changes) => {
                let error = Error::new("the config file asks for something else than Git holds")
                    .list(changes.iter().map(ToString::to_string));
                let remedy = status::beside_config_file(&settings).command_line("bootstrap");
                status.problems.push(error.hint(remedy).into());
            }
            // A guard stops only a run that would change something.
            Err(error) if error.kind == ErrorKind::Refused => {
                status.problems.push(error.clone().within("the config file").into())
            }
            Err(error) => status.skipped.push(error.clone().within("the config file").into()),
        }
    }
}
