//! Finds what a config file asks for that Git does not hold yet. It reads no cluster.

use std::collections::BTreeMap;

use super::session::Session;
use super::{setup, waves};
use crate::error::Result;
use crate::plan::{Change, Goal};
use crate::settings::{ClusterSettings, OptionId, Request};

/// The changes to Git that a bootstrap of these clusters would make, by each cluster's name.
pub async fn changes(
    session: &Session,
    request: &Request,
    mut clusters: Vec<ClusterSettings>,
) -> Result<BTreeMap<Option<String>, Result<Vec<Change>>>> {
    for cluster in &mut clusters {
        cluster.settings.put(OptionId::Only, "git");
        cluster.settings.put(OptionId::DryRun, true);
        // These name Secrets, whose values this run may not have, and which never reach Git.
        [OptionId::SecretEnv, OptionId::SecretFile, OptionId::PullRequest, OptionId::WaitForMerge]
            .into_iter()
            .for_each(|option| cluster.settings.remove(option));
    }
    let mut request = request.clone();
    request.clusters = clusters;
    let session = session.aside(&request)?;
    let mut found = BTreeMap::new();
    for group in waves::plan_all(&session, setup::repositories(&session, &request, Goal::Bootstrap).await?).await {
        found.extend(group.clusters.into_iter().map(|cluster| (cluster.requested.name, Ok(cluster.plan.file_changes))));
        found.extend(group.failed.into_iter().map(|cluster| (cluster.requested.name, Err(cluster.error))));
    }
    Ok(found)
}
