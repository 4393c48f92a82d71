//! A run's first look: the repository and every cluster at once.

use futures::future::try_join_all;

use super::{Goal, Run};
use crate::credentials::secret::CredentialKind;
use crate::error::{Error, Result};
use crate::plan::observe::{Depth, Member, Repository};
use crate::plan::{Address, Session, guards, link};
use crate::settings::{Only, chosen, is_on};
use crate::values::{Endpoint, RepositoryUrl};

impl Run<'_> {
    /// Looks at the repository and at every cluster at once.
    pub(super) async fn observe(&self) -> Result<Option<Repository>> {
        let (session, request) = (self.session, &self.members[0].request);
        let look = async |member: &Member| {
            let state = member.state(session).await;
            if let Some(url) = state.iter().flatten().find_map(|state| state.sync().url()).filter(|url| url.is_ssh()) {
                self.start_scan(chosen(&request.options.repository.ssh_hostname).unwrap_or(&url.endpoint));
            }
            // In a fleet, a cluster that is down is that cluster's failure alone.
            if member.name.is_some() { Ok(()) } else { state.map(drop) }
        };
        let clusters =
            async { try_join_all(self.members.iter().map(|member| session.in_turn(look(member)))).await.map(drop) };
        let Some(access) = &self.access else { return clusters.await.map(|()| None) };
        if let Some(endpoint) = chosen(&request.options.repository.ssh_hostname) {
            self.start_scan(endpoint);
        }
        let depth = match self.goal {
            Goal::Bootstrap if request.options.run.only == Some(Only::Cluster) => Depth::Files,
            Goal::Bootstrap => Depth::Push,
            Goal::Uninstall if is_on(request.options.command.delete_manifests) => Depth::Push,
            _ => Depth::Host,
        };
        let synced_branch = async {
            for member in &self.members {
                if let Some(branch) = member.synced_branch(session, &access.address).await {
                    return Some(branch);
                }
            }
            None
        };
        let (repository, ()) =
            tokio::try_join!(Repository::observe(session, access, request, depth, synced_branch), clusters)?;
        if repository.state.owner.is_some() && depth != Depth::Push && self.goal != Goal::Uninstall {
            return Err(Error::new(format!(
                "the project {} does not exist, or the token cannot see it",
                access.address
            ))
            .hint("check `--owner`, `--repository` and the token's access"));
        }
        if self.goal != Goal::Uninstall {
            guards::of_project(&repository.state)?;
        }
        Ok(Some(repository))
    }

    /// A scan takes several round trips, so it starts as soon as its address is likely.
    fn start_scan(&self, endpoint: &Endpoint) {
        let request = &self.members[0].request;
        let wants_key = self.goal != Goal::Uninstall
            && link::kind_asked_for(request).is_none_or(|kind| kind == CredentialKind::Key);
        if wants_key && request.inputs.known_hosts.is_none() && request.options.run.only != Some(Only::Git) {
            drop(self.session.scan(endpoint, &request.options.credential));
        }
    }
}

impl Member {
    /// The branch that this cluster syncs, if it does so from a project of that name.
    async fn synced_branch(&self, session: &Session<'_>, address: &Address) -> Option<String> {
        let state = self.state(session).await.ok()??;
        let live = state.sync().url().or_else(|| Some(Address::recalled(&state.sync_secret(), None)?.git_url()));
        let name = |url: &RepositoryUrl| format!("/{}", url.project().to_ascii_lowercase());
        let is_from_here = live.is_none_or(|live| name(&address.git_url()).ends_with(&name(&live)));
        state.branch().filter(|_| is_from_here).map(str::to_owned)
    }
}
