//! Compares host, Git and cluster, and names the command that mends each difference.

mod checks;
mod findings;

use self::checks::Check;
pub use self::findings::{Credential, Problem, Status};
use super::observe::{Depth, Member, Repository, Situation};
use super::{Access, Address, Goal, Session, guards};
use crate::cluster::ClusterState;
use crate::error::Result;

/// `access` is why the host and Git are skipped, if they are.
pub async fn status(session: &Session<'_>, member: &Member, access: Result<Access>) -> Result<Status> {
    let cluster = member.cluster(session).await?;
    let Some(state) = member.state(session).await? else { return Ok(Status::default()) };
    let mut check = Check { status: Status::default(), state, repair: repair_command(state, member) };
    session.deadline().limit(format!("reading {cluster}"), check.cluster_side(&cluster)).await?;
    let access = match access {
        Ok(access) if state.sync().source.is_some() => access,
        other => {
            check.status.skipped.extend(other.err().filter(|_| state.sync().source.is_some()).map(Problem::from));
            return Ok(check.status);
        }
    };
    let branch = std::future::ready(state.sync().branch().map(str::to_owned));
    let repository = match Repository::observe(session, &access, &member.request, Depth::Files, branch).await {
        Ok(repository) => repository,
        Err(error) => {
            check.status.problems.push(error.into());
            return Ok(check.status);
        }
    };
    check.status.tip = repository.state.revision().filter(|_| state.sync().pin().is_none());
    check.status.problems.extend(guards::of_project(&repository.state).err().map(Problem::from));
    match Situation::observe(session, &repository, member, Goal::Status).await {
        Ok(situation) => {
            check.credential(&situation, &repository.state);
            check.host_keys(&situation);
            check.drift(&situation);
        }
        Err(error) => check.status.problems.push(error.into()),
    }
    Ok(check.status)
}

/// The shortest command that repairs this cluster.
fn repair_command(state: &ClusterState, member: &Member) -> String {
    let mut given = member.request.given.only(&["kubeconfig", "context", "namespace", "hostname", "url", "ca-file"]);
    let address = Address::recalled(&state.sync_secret(), state.sync().url());
    match &address {
        Some(Address::Hosted { provider, hostname, .. }) if provider.public_host().as_ref() != Some(hostname) => {
            given.set("hostname", hostname)
        }
        Some(Address::Plain(url)) if !given.has("hostname") && !given.has("url") => given.set("url", url),
        _ => {}
    }
    let provider = member.request.options.repository.provider.or(address.as_ref().map(Address::provider));
    crate::report::command_line(
        &format!("bootstrap {}", provider.map_or("PROVIDER".to_owned(), |provider| provider.to_string())),
        &given,
    )
}
