//! Keeps a credential that other GitRepositories of the cluster still fetch with.

use super::{CredentialFacts, CredentialPlan};
use crate::credentials::secret::{CredentialKind, Secret};
use crate::flux::{Source, View};
use crate::object::{Object, ObjectId};
use crate::plan::Step;

fn is_over_ssh(source: &Object) -> bool {
    Source::of(source).spec.url.starts_with("ssh://")
}

impl Step {
    /// Whether this step revokes the credential with which `source` fetches from `secret`.
    pub(in crate::plan) fn cuts_off(&self, source: &Object, secret: &Secret) -> bool {
        match self {
            Self::RevokeKey { key, .. } => {
                is_over_ssh(source) && secret.key().is_some_and(|held| held.public() == key.key)
            }
            Self::RevokeDeployToken { token, .. } => {
                !is_over_ssh(source) && secret.get_public("username").as_ref() == Some(&token.username)
            }
            _ => false,
        }
    }
}

impl CredentialFacts<'_> {
    /// Whether a source outlives this run. One that Flux is about to prune needs no credential.
    fn stays(&self, source: &Object) -> bool {
        let mut pruned = self.observation.impact.outlook.losses.pruned.iter();
        !pruned.any(|pruned| pruned.id == source.id() && pruned.heir.is_none())
    }

    /// The other sources that go on fetching with this Secret.
    pub(super) fn other_users_of(&self, secret: &Secret) -> impl Iterator<Item = &Object> {
        self.cluster.other_users_of(secret).filter(|source| self.stays(source))
    }

    /// Whether another source that shares the Secret needs this entry, whatever Flux's own source changes to.
    pub(super) fn is_entry_shared(&self, secret: &Secret, entry: &str) -> bool {
        self.other_users_of(secret).any(|source| {
            if is_over_ssh(source) { CredentialKind::Key } else { CredentialKind::Token }.entries().contains(&entry)
        })
    }

    /// Another source that fetches with the credential that `revocation` revokes, once the Secret holds `wanted`.
    pub fn other_user(&self, revocation: &Step, wanted: &Secret) -> Option<ObjectId> {
        let logins = self
            .observation
            .credential
            .other_logins
            .known()
            .into_iter()
            .flatten()
            .map(|login| (&login.source, &login.secret));
        let separate = logins.filter(|(source, secret)| secret.id() != wanted.id() && self.stays(source));
        let sharing = self.other_users_of(wanted).map(|source| (source, wanted));
        separate
            .chain(sharing)
            .find(|(source, secret)| revocation.cuts_off(source, secret))
            .map(|(source, _)| source.id())
    }

    /// Takes each revocation that would cut another source off out of the plan, and says so.
    pub(super) fn keep_shared_credentials(&self, wanted: &Secret, plan: &mut CredentialPlan) {
        for revocation in std::mem::take(&mut plan.revoke) {
            match self.other_user(&revocation, wanted).zip(revocation.change()) {
                Some((source, change)) => {
                    plan.warnings.push(
                        format!("the {} stays registered, because {source} still fetches with it", change.object)
                            .into(),
                    );
                }
                None => plan.revoke.push(revocation),
            }
        }
    }
}
