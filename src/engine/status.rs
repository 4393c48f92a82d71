//! `bowline status`: observes each cluster as a plan would, and has `plan::status` say what is wrong.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;

use super::observe::{self, RepositoryReader};
use super::session::Session;
use super::setup;
use super::target::RequestedCluster;
use crate::error::Result;
use crate::plan::status::{self, ClusterStatus, StatusReport};
use crate::settings::{Command, Request};
use crate::state::Reading;
use crate::values::FluxVersion;

/// How long the release page may take to say which Flux is the latest.
const LATEST_VERSION_TIME: Duration = Duration::from_millis(800);

pub async fn status(session: &Session, request: &Request) -> Result<StatusReport> {
    let clusters = setup::targets(session, request, Command::Status).await?;
    let (http, options) = (clusters[0].http(session), clusters[0].request.options.components.clone());
    let latest = tokio::time::timeout(LATEST_VERSION_TIME, session.latest_version(&http, &options));
    let repositories = setup::by_repository(clusters).into_iter().map(|clusters| of_repository(session, clusters));
    let (latest, found) = tokio::join!(latest, join_all(repositories));
    let latest = latest.ok().and_then(Result::ok).unwrap_or(FluxVersion::DEFAULT).max(FluxVersion::DEFAULT);

    let mut clusters: Vec<ClusterStatus> = found.into_iter().flatten().collect::<Result<_>>()?;
    for status in &mut clusters {
        let installed = status.version.as_ref().and_then(|version| version.parse::<FluxVersion>().ok());
        status.newer_version = installed.is_some_and(|installed| installed < latest).then(|| latest.to_string());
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
