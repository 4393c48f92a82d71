//! Replacing a credential that works.

use super::{CredentialFacts, CredentialSupply};
use crate::credentials::secret::{Annotation, CredentialKind};
use crate::error::{Error, Result};
use crate::plan::stages::ClusterPlan;
use crate::plan::step::Step;
use crate::state::{AwaitFetch, Observation, WhenToAsk};
use crate::text::text;

/// The plan of `rotate-key`. At no point in it does the cluster hold a credential that the host refuses.
pub fn rotation(observation: &Observation, supply: &CredentialSupply<'_>) -> Result<ClusterPlan> {
    let synced = observation.cluster.as_ref().and_then(|cluster| Some((cluster, cluster.sync().source.clone()?)));
    let (cluster, source) = synced
        .ok_or_else(|| Error::refused("the cluster syncs no repository").hint("run `bowline bootstrap` first"))?;
    let kind = observation.link.kind;
    if cluster.sync().artifact().is_some() {
        return Err(Error::refused("the cluster follows an artifact, and has no deploy key").hint(
            text!("to replace its login for the registry, run `bowline bootstrap` with {SyncCreds}"; SyncCreds),
        ));
    }
    if kind == CredentialKind::Anonymous {
        return Err(Error::refused("the cluster fetches without a credential, so there is none to replace")
            .hint("`bowline bootstrap --secret-name=flux-system` gives it a deploy key"));
    }
    if !matches!(kind, CredentialKind::Key | CredentialKind::DeployToken) {
        return Err(Error::refused(format!("the cluster uses a {}, which only you can replace", kind.name())).hint(
            text!("run `bowline bootstrap` with the new one and {TokenAuth} or {GithubAppId}"; TokenAuth, GithubAppId),
        ));
    }
    let mut facts = CredentialFacts::new(observation, cluster);
    let secret = facts.current();
    if let Some(copy) = secret.annotation(Annotation::CopiedTo) {
        return Err(Error::refused(format!(
            "another run is moving the credential to the Secret `{copy}`, or was cut short"
        ))
        .hint("let it end, or run `bowline bootstrap` to finish it"));
    }
    let on_host = || observation.repository.registered(&secret.key()?.public())?.created;
    let created = secret.annotation(Annotation::Created).and_then(|noted| noted.parse().ok()).or_else(on_host);
    let age = created.map(|created| observation.now.duration_since(created).unsigned_abs());
    let is_young = observation.request.options.command.older_than.zip(age).is_some_and(|(limit, age)| age < *limit);
    // A young credential still gets its predecessor revoked, so that a scheduled run finishes one that was killed.
    facts.must_replace = !is_young;
    let credential = facts.decide(supply)?;

    let mut plan = ClusterPlan {
        watched: vec![source.reference()],
        warnings: credential.warnings,
        unchecked: credential.unchecked,
        public_key: credential.public_key,
        ..ClusterPlan::default()
    };
    if credential.needs_fetch {
        let stages = &mut plan.before_commit;
        stages.add("Registering the new credential", credential.register);
        stages.add("Trying it", credential.try_credential);
        stages.add("Storing it in the cluster", credential.store);
        stages.add(
            "Waiting for the cluster to fetch",
            [Step::AwaitFetch(AwaitFetch { source, ask: WhenToAsk::AtOnce, is_applied: false })],
        );
        stages.add("Revoking the old credential", credential.revoke);
        stages.add("Tidying the Secret", credential.tidy);
    }
    Ok(plan)
}
