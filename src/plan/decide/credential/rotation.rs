//! Replacing a credential that works.

use std::mem::take;

use super::{CredentialFacts, CredentialSupply};
use crate::credentials::secret::{Annotation, CredentialKind};
use crate::error::{Error, Result};
use crate::manifests::sync::SyncObjects;
use crate::plan::stages::ClusterPlan;
use crate::plan::step::Step;
use crate::state::{AwaitFetch, ClusterState, Observation, Redirection, WhenToAsk, readiness};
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
    let mut credential = facts.decide(supply)?;

    let mut plan = ClusterPlan {
        watched: vec![source.reference()],
        warnings: take(&mut credential.warnings),
        unchecked: take(&mut credential.unchecked),
        public_key: credential.public_key.take(),
        ..ClusterPlan::default()
    };
    if credential.needs_fetch {
        refuse_without_source_controller(cluster)?;
        let stages = &mut plan.before_commit;
        stages.add("Registering the new credential", take(&mut credential.register));
        stages.add("Trying it", credential.try_credential.take());
        stages.add("Storing it in the cluster", credential.store.take());
        stages.add(
            "Waiting for the cluster to fetch",
            [Step::AwaitFetch(AwaitFetch { source: source.clone(), ask: WhenToAsk::AtOnce, applied: None })],
        );
        credential
            .add_retirement(stages, Redirection::staying(SyncObjects { source: Some(source), kustomization: None }));
    }
    Ok(plan)
}

/// Nothing would fetch with the new credential, so the run could only wait for its timeout.
fn refuse_without_source_controller(cluster: &ClusterState) -> Result<()> {
    let is_being_removed = cluster.sync().kustomization.iter().any(readiness::is_suspended_by_bowline);
    // If the namespace has no controller at all, they may run in another.
    let belongs_here = is_being_removed || !cluster.controllers.is_empty();
    if belongs_here && cluster.controllers.iter().all(|controller| controller.name() != "source-controller") {
        return Err(Error::refused(
            "the cluster has no source-controller, so it cannot show that a new credential works",
        )
        .hint("run `bowline bootstrap` to repair Flux, or `bowline uninstall` to finish removing it"));
    }
    Ok(())
}
