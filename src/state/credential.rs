//! Which credentials on the host are a cluster's own, and what else is known about the one that it uses.

use super::link::kind_in_use;
use super::{Address, ClusterState, DeployKey, DeployToken, HostKeys, KeyOwner, Placement, Reading, SourceLogin};
use crate::credentials::KeyPair;
use crate::credentials::secret::{Annotation, CredentialKind, Secret};
use crate::error::Result;
use crate::manifests::FluxFolder;
use crate::values::ProjectPath;

#[derive(Default)]
pub struct CredentialState {
    pub host_keys: HostKeys,
    /// Whether the cluster's key can read the repository although the host does not list it as a deploy key.
    /// That is so for a user's own key, and when the list is hidden from this login.
    pub unlisted_key_works: bool,
    /// Whether the branch's protection would refuse a push with the cluster's key.
    pub branch_blocks_key: bool,
    pub other_projects: Vec<OtherProject>,
    /// The other GitRepositories of every namespace, which may fetch with the same credential.
    pub other_logins: Reading<Vec<SourceLogin>>,
}

/// A project on the same host that the cluster is moving away from, or was when a run was cut short.
pub struct OtherProject {
    pub path: ProjectPath,
    pub keys: Result<Vec<DeployKey>>,
    pub tokens: Result<Vec<DeployToken>>,
}

/// The entries of an annotation that holds a list.
pub fn noted_list(secret: &Secret, annotation: Annotation) -> impl Iterator<Item = &str> {
    secret.annotation(annotation).into_iter().flat_map(|list| list.split(','))
}

/// The credentials among these that are provably this installation's.
pub fn own_credentials<'k>(
    secret: &Secret,
    key_owner: &KeyOwner,
    keys: &'k [DeployKey],
    tokens: &'k [DeployToken],
) -> (Vec<&'k DeployKey>, Vec<&'k DeployToken>) {
    let is_own = secret.manager().is_none() && secret.annotation(Annotation::KeySupplied).is_none();
    let held = secret.key().map(|key| key.public());
    let username = if secret.manager().is_none() { secret.get_public("username") } else { None };
    let is_retiring = |name: &str| noted_list(secret, Annotation::Retiring).any(|noted| noted == name);
    let is_claimed = |title: &str, is_in_secret: bool| {
        key_owner.owns_title(title)
            || (is_in_secret && !key_owner.is_another_clusters(title) && !KeyOwner::is_supplied(title))
    };
    let is_own_key = |key: &&DeployKey| match held.as_ref() == Some(&key.key) {
        true => is_own && is_claimed(&key.title, true),
        false => is_claimed(
            &key.title,
            secret.annotation(Annotation::Retiring).is_some() && is_retiring(&key.key.fingerprint()),
        ),
    };
    let is_own_token = |token: &&DeployToken| {
        is_claimed(&token.name, username.as_ref() == Some(&token.username) || is_retiring(&token.username))
    };
    (keys.iter().filter(is_own_key).collect(), tokens.iter().filter(is_own_token).collect())
}

impl Placement {
    /// Whose credentials a run may revoke. If a cluster moves after it has lost its Secret, only their titles for the
    /// old folder show which were its own.
    pub fn key_owner_for_revoking(&self, cluster: &ClusterState) -> KeyOwner {
        let owner = KeyOwner::new(&self.folder, &cluster.uid);
        match cluster.sync().path() {
            Some(path) if !cluster.sync_secret().exists() && cluster.hidden_secrets.is_none() => {
                owner.coming_from(&FluxFolder { cluster: path, ..self.folder.clone() })
            }
            _ => owner,
        }
    }

    /// The key that the cluster is to use, if the project does not list it and it may be a user's own.
    pub fn unlisted_key(&self) -> Option<KeyPair> {
        let (secret, repository) = (self.current_secret(self.cluster.as_ref()?), &self.repository);
        // A key that Bowline registered, and that is no longer listed, has been revoked.
        let was_registered = secret.annotation(Annotation::KeyPermission).is_some() && repository.keys.is_ok();
        let held = || if was_registered { None } else { secret.key() };
        let key = self.request.inputs.private_key.clone().or_else(held)?;
        (repository.project.is_some() && repository.registered(&key.public()).is_none()).then_some(key)
    }

    /// The other projects of this host on which the cluster may have a credential.
    pub fn other_projects(&self) -> Vec<ProjectPath> {
        let (Some(cluster), Address::Hosted { hostname, project, .. }) = (&self.cluster, &self.repository.address)
        else {
            return Vec::new();
        };
        let secret = cluster.sync_secret();
        let synced = match Address::recalled(&secret, cluster.sync().url()) {
            Some(Address::Hosted { hostname: theirs, project, .. }) if theirs == *hostname => Some(project),
            Some(Address::Plain(url))
                if !self.link.is_same_repository && url.endpoint.host == self.link.url.endpoint.host =>
            {
                url.project().parse().ok()
            }
            _ => None,
        };
        let noted = noted_list(&secret, Annotation::PreviousProject).filter_map(|path| path.parse().ok());
        let mut others: Vec<ProjectPath> = Vec::new();
        for path in noted.chain(synced) {
            if !others.iter().chain([project]).any(|known| known.is_same(&path)) {
                others.push(path);
            }
        }
        others
    }

    /// Whether it is certain that a bootstrap revokes nothing, because the cluster has no credential on the host but the
    /// one in use, and nothing asks for another.
    pub fn keeps_its_only_credential(&self) -> bool {
        let Some(cluster) = &self.cluster else { return true };
        let (secret, key_owner) = (self.current_secret(cluster), self.key_owner_for_revoking(cluster));
        if self.abandoned_secret(cluster).is_some() {
            return false;
        }
        let (keys, tokens) =
            own_credentials(&secret, &key_owner, self.repository.listed_keys(), self.repository.listed_tokens());
        let flags = &self.request.options.credential;
        let asks_for_key = flags.private_key_file.is_some()
            || flags.ssh_key_algorithm.is_some()
            || flags.ssh_ecdsa_curve.is_some()
            || flags.ssh_rsa_bits.is_some();
        let lasts = |expiry: Option<jiff::Timestamp>| expiry.is_none_or(|expiry| expiry > self.now);
        let stays = |kind| self.link.kind == kind && kind_in_use(cluster.sync(), Some(&secret)) == Some(kind);

        let is_settled = match (&keys[..], &tokens[..]) {
            ([], []) => true,
            ([key], []) => {
                let is_held = secret.key().is_some_and(|held| held.public() == key.key);
                let is_sound = lasts(key.expires) && !key_owner.is_on_earlier_path(&key.title);
                is_held
                    && is_sound
                    && stays(CredentialKind::Key)
                    && !asks_for_key
                    && secret.annotation(Annotation::Credential) == Some(self.link.kind.name())
            }
            ([], [token]) => {
                secret.get_public("username").as_ref() == Some(&token.username)
                    && secret.has("password")
                    && lasts(token.expires)
                    && stays(CredentialKind::DeployToken)
            }
            _ => false,
        };
        is_settled && self.other_projects().is_empty()
    }
}
