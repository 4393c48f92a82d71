//! Replacing a credential that works.

use super::{CredentialFacts, KeyMaker};
use crate::cluster::{Ask, AwaitFetch};
use crate::credentials::secret::{CredentialKind, Note};
use crate::error::{Error, Result};
use crate::plan::observe::{RepositoryState, Situation};
use crate::plan::stages::ClusterPlan;
use crate::plan::step::Step;

/// The plan of `rotate-key`. At no point in it does the cluster hold a credential that the host refuses.
pub fn rotation(situation: &Situation, repository: &RepositoryState, maker: &KeyMaker<'_>) -> Result<ClusterPlan> {
    let synced = situation.cluster.as_ref().and_then(|cluster| Some((cluster, cluster.sync().source.clone()?)));
    let (cluster, source) =
        synced.ok_or_else(|| Error::new("the cluster syncs no repository").hint("run `bowline bootstrap` first"))?;
    let kind = situation.link.kind;
    if !matches!(kind, CredentialKind::Key | CredentialKind::DeployToken) {
        return Err(Error::new(format!("the cluster uses a {}, which only you can replace", kind.name()))
            .hint("run `bowline bootstrap` with the new one and `--token-auth` or the `--github-app-*` flags"));
    }
    let mut facts = CredentialFacts { situation, repository, cluster, must_replace: true };
    let secret = facts.current();
    let on_host = || repository.registered(&secret.key()?.public())?.created;
    let created = secret.note(Note::Created).and_then(|noted| noted.parse().ok()).or_else(on_host);
    let age = created.map(|created| situation.now.duration_since(created).unsigned_abs());
    let is_young = situation.request.options.command.older_than.zip(age).is_some_and(|(limit, age)| age < *limit);
    // A young credential still gets its predecessor revoked, so that a scheduled run finishes one that was killed.
    facts.must_replace = !is_young;
    let credential = facts.decide(maker)?;

    let mut plan =
        ClusterPlan { watched: vec![source.reference()], warnings: credential.warnings, ..ClusterPlan::default() };
    if credential.needs_fetch {
        let stages = &mut plan.before_commit;
        stages.add("Registering the new credential", credential.register);
        stages.add("Trying it", credential.prove);
        stages.add("Storing it in the cluster", credential.store);
        stages.add(
            "Waiting for the cluster to fetch",
            [Step::AwaitFetch(AwaitFetch { source, ask: Ask::First, is_applied: false })],
        );
        stages.add("Revoking the old credential", credential.revoke);
        stages.add("Tidying the Secret", credential.tidy);
    }
    Ok(plan)
}
