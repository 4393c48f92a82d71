//! The other clusters that have a credential for a folder, and whether the host shows them to be alive.

use std::fmt;

use jiff::{SignedDuration, Timestamp};

use super::{ClusterState, DeployKey, DeployToken, KeyOwner, RepositoryState};
use crate::manifests::FluxFolder;
use crate::values::Provider;

/// Flux fetches every minute by default, so a key that was used this recently is in use.
const JUST_NOW: SignedDuration = SignedDuration::from_mins(3);
/// A cluster that has not fetched for longer than this is taken for a throw-away one, as in CI.
const SHORT_LIFE: SignedDuration = SignedDuration::from_hours(6);

/// A credential of another cluster. That may be a twin, or a predecessor that is gone.
pub struct Neighbour<'a> {
    pub credential: HostCredential<'a>,
    /// The UID of that cluster's `kube-system`. It is empty for a key that flux made.
    pub uid: &'a str,
    /// False if the host does not tell.
    pub is_known_alive: bool,
}

#[derive(Clone, Copy)]
pub enum HostCredential<'a> {
    Key(&'a DeployKey),
    Token(&'a DeployToken),
}

impl fmt::Display for Neighbour<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.credential {
            HostCredential::Token(token) => write!(formatter, "deploy token `{}`", token.name),
            HostCredential::Key(DeployKey { title, key, last_used, .. }) => {
                write!(formatter, "deploy key `{title}` ({})", key.fingerprint())?;
                last_used.map_or(Ok(()), |used| write!(formatter, ", last used {}", used.strftime("%F %R UTC")))
            }
        }
    }
}

impl RepositoryState {
    /// The credentials that Bowline registered for this folder, other than those of the cluster with the UID `own`.
    pub fn neighbours(&self, folder: &FluxFolder, own: Option<&str>, now: Timestamp) -> Vec<Neighbour<'_>> {
        let key_owner = KeyOwner::new(folder, own.unwrap_or_default());
        self.credentials_titled(|title| key_owner.is_on_this_path(title) && !key_owner.owns_title(title), now)
    }

    /// The keys for this folder that flux made or a user supplied, other than the cluster's own.
    ///
    /// They are not Bowline's to revoke, but they show that another cluster may sync the folder.
    pub fn foreign_neighbours(
        &self,
        folder: &FluxFolder,
        own: Option<&ClusterState>,
        now: Timestamp,
    ) -> Vec<Neighbour<'_>> {
        let key_owner = KeyOwner::new(folder, own.map_or("", |cluster| &cluster.uid));
        let is_for_folder = |title: &str| match KeyOwner::without_supplied_mark(title) {
            Some(title) => key_owner.is_on_this_path(title) && !key_owner.owns_title(title),
            None => key_owner.was_made_by_flux(title),
        };
        let own_key = own.and_then(|cluster| cluster.sync_secret().key()).map(|key| key.public());
        let mut found = self.credentials_titled(is_for_folder, now);
        found
            .retain(|other| matches!(other.credential, HostCredential::Key(key) if own_key.as_ref() != Some(&key.key)));
        found
    }

    fn credentials_titled(&self, is_wanted: impl Fn(&str) -> bool, now: Timestamp) -> Vec<Neighbour<'_>> {
        let keys = self.listed_keys().iter().map(|key| (&key.title, HostCredential::Key(key)));
        let tokens = self.listed_tokens().iter().map(|token| (&token.name, HostCredential::Token(token)));
        keys.chain(tokens)
            .filter(|(title, _)| is_wanted(title))
            .map(|(title, credential)| Neighbour {
                credential,
                uid: title.rsplit(':').nth(1).unwrap_or_default(),
                is_known_alive: matches!(credential, HostCredential::Key(key) if self.shows_life(key, now)),
            })
            .collect()
    }

    fn shows_life(&self, key: &DeployKey, now: Timestamp) -> bool {
        let Some(used) = key.last_used else { return false };
        // GitLab notes a key's use only once a day.
        let hours = if self.address.provider() == Provider::Gitlab { 25 } else { 1 };
        let is_lasting = key.created.is_none_or(|created| used.duration_since(created) > SHORT_LIFE);
        now.duration_since(used) < if is_lasting { SignedDuration::from_hours(hours) } else { JUST_NOW }
    }
}
