//! Compares host, Git and cluster, and names the command that mends each difference.

use std::collections::BTreeSet;

use serde::Serialize;

use super::decide::CredentialFacts;
use super::mark::Mark;
use super::observe::{Depth, HostKeys, Member, Repository, RepositoryState, Situation};
use super::step::permission;
use super::{Access, Address, Goal, Session, guards, link};
use crate::cluster::readiness::{self, Readiness};
use crate::cluster::{Cluster, ClusterState, Verdict, diagnosis, is_held};
use crate::credentials::secret::{CredentialKind, Note};
use crate::error::{Error, Result};
use crate::host::Provider;
use crate::manifests::Object;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub context: String,
    pub server: String,
    pub namespace: String,
    pub version: Option<String>,
    pub url: Option<String>,
    pub branch: Option<String>,
    pub path: Option<String>,
    /// What the cluster has applied.
    pub revision: Option<String>,
    pub tip: Option<String>,
    pub controllers: Vec<Controller>,
    pub credential: Option<Credential>,
    /// Titles of keys that other clusters on this path registered.
    pub other_keys: Vec<String>,
    pub host_keys_match: Option<bool>,
    /// The objects that differ from Git; absent if Git was not read.
    pub drift: Option<Vec<String>>,
    pub problems: Vec<Problem>,
    pub skipped: Vec<Problem>,
}

#[derive(Debug, Serialize)]
pub struct Controller {
    pub name: String,
    pub ready: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Credential {
    pub kind: &'static str,
    pub registered: Option<bool>,
    pub permission: Option<&'static str>,
    pub created: Option<String>,
    pub expires: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Problem {
    pub problem: String,
    pub remedy: String,
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let problem = [error.message].into_iter().chain(error.details).collect::<Vec<_>>().join("\n");
        Self { problem, remedy: error.hints.join("; ") }
    }
}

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
    check.status.tip = repository.state.revision();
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

struct Check<'a> {
    status: Status,
    state: &'a ClusterState,
    repair: String,
}

impl Check<'_> {
    fn mend_by_bootstrap(&mut self, problem: impl Into<String>, more_flags: &str) {
        self.status.problems.push(Problem { problem: problem.into(), remedy: format!("{}{more_flags}", self.repair) });
    }

    async fn cluster_side(&mut self, cluster: &Cluster) -> Result<()> {
        let (state, sync, secret) = (self.state, self.state.sync(), self.state.sync_secret());
        let health = |deployment: &Object| Controller {
            name: deployment.name().to_owned(),
            ready: readiness::is_available(deployment) && readiness::is_rolled_out(deployment),
        };
        self.status = Status {
            context: cluster.context.clone(),
            server: cluster.server.clone(),
            namespace: state.namespace.to_string(),
            version: state.installed.components.as_ref().map(|components| components.version.to_string()),
            url: sync.url().map(|url| url.to_string()),
            branch: sync.branch().map(str::to_owned),
            path: sync.path().map(|path| path.to_string()),
            revision: state.applied_revision().map(str::to_owned),
            controllers: state.controllers.iter().map(health).collect(),
            credential: link::kind_in_use(sync, Some(&secret)).map(|kind| Credential {
                kind: kind.name(),
                created: secret.note(Note::Created).map(str::to_owned),
                ..Credential::default()
            }),
            ..Status::default()
        };
        if sync.both().count() < 2 {
            let is_placed = sync.path().is_some() || secret.note(Note::Path).is_some();
            self.mend_by_bootstrap("the cluster syncs no repository", if is_placed { "" } else { " --name=NAME" });
            return Ok(());
        }
        if !secret.exists() {
            self.mend_by_bootstrap(format!("{} is missing", secret.id()), "");
        }
        // A deleted controller still shows in its CRDs.
        let crds = cluster.flux_crds(&state.namespace).await?;
        let expected: BTreeSet<&str> = crds.iter().filter_map(|crd| crd.label("app.kubernetes.io/component")).collect();
        let missing = expected.into_iter().filter(|name| state.controllers.iter().all(|found| found.name() != *name));
        self.status.controllers.extend(missing.map(|name| Controller { name: name.to_owned(), ready: false }));
        let unwell: Vec<Object> =
            state.controllers.iter().filter(|deployment| !health(deployment).ready).cloned().collect();
        match cluster.diagnose(&unwell).await? {
            Some(cause) => self.status.problems.push(cause.into()),
            None if self.status.controllers.iter().any(|controller| !controller.ready) || !state.follows_git() => {
                self.mend_by_bootstrap("a controller is missing or scaled to zero", "")
            }
            None => {}
        }
        self.status.problems.extend(
            guards::suspended(state)
                .into_iter()
                .chain(sync.both().filter_map(diagnosis::of_flux_object))
                .map(Problem::from),
        );
        let never_ran = sync.both().any(|object| readiness::of_flux_object(object) == Readiness::Pending)
            && state.applied_revision().is_none();
        if never_ran || sync.both().any(is_held) {
            self.mend_by_bootstrap("an earlier run did not finish", "");
        }
        Ok(())
    }

    fn credential(&mut self, situation: &Situation, repository: &RepositoryState) {
        let Some(mut shown) = self.status.credential.take() else { return };
        let facts = CredentialFacts { situation, repository, cluster: self.state, must_replace: false };
        let (secret, mark) = (self.state.sync_secret(), Mark::new(&situation.folder, &self.state.uid));
        let refusal = match situation.link.kind {
            CredentialKind::Key => repository.keys.as_ref().err(),
            CredentialKind::DeployToken => repository.tokens.as_ref().err(),
            _ => None,
        };
        self.status.skipped.extend(refusal.cloned().map(Problem::from));
        match situation.link.kind {
            _ if refusal.is_some() || repository.address.provider() == Provider::Git => {}
            CredentialKind::Key => {
                let key = secret.key().and_then(|key| repository.registered(&key.public()));
                (shown.registered, shown.permission) =
                    (Some(key.is_some()), key.map(|key| permission(key.is_writable)));
                shown.expires = key.and_then(|key| key.expires).map(|expiry| expiry.to_string());
                match key {
                    None => self.mend_by_bootstrap("the cluster's deploy key is not registered on the host", ""),
                    Some(key) if !key.is_enabled => {
                        self.mend_by_bootstrap("a policy has switched off the deploy key", " --token-auth")
                    }
                    Some(key) if key.expires.is_some_and(|expiry| expiry <= situation.now) => {
                        self.mend_by_bootstrap("the deploy key has expired", "")
                    }
                    Some(key) if key.is_writable != facts.wants_writable_key() => {
                        self.mend_by_bootstrap(
                            format!("the deploy key is {}, and was set up otherwise", permission(key.is_writable)),
                            "",
                        );
                    }
                    Some(_) => {}
                }
            }
            CredentialKind::DeployToken => {
                let token = facts.live_deploy_token();
                (shown.registered, shown.expires) =
                    (Some(token.is_some()), token.and_then(|token| token.expires).map(|expiry| expiry.to_string()));
                if token.is_none() {
                    self.mend_by_bootstrap("the cluster's deploy token is revoked or has expired", "");
                }
            }
            _ => {}
        }
        self.status.credential = Some(shown);
        let held = secret.key().map(|key| key.public());
        for key in repository
            .keys
            .iter()
            .flatten()
            .filter(|key| mark.is_on_this_path(&key.title) && Some(&key.key) != held.as_ref())
        {
            match mark.is_on(&key.title) {
                true => self
                    .mend_by_bootstrap(format!("the old deploy key {} is still registered", key.key.fingerprint()), ""),
                false => self.status.other_keys.push(key.title.clone()),
            }
        }
    }

    fn host_keys(&mut self, situation: &Situation) {
        if let HostKeys::Unreachable(error) = &situation.host_keys {
            self.status.skipped.push(error.clone().within("host keys").hint("pass `--known-hosts-file`").into());
        } else if !situation.host_keys.offered().is_empty() {
            let change = guards::host_key_change(situation, self.state);
            self.status.host_keys_match = Some(change.is_none());
            if let Some(guard) = change {
                self.mend_by_bootstrap(Problem::from(guard.error).problem, " --allow=host-key-change");
            }
        }
    }

    fn drift(&mut self, situation: &Situation) {
        let survey = &situation.consequences.survey;
        if survey.values().any(|comparison| matches!(comparison.verdict, Verdict::Forbidden(_))) {
            let remedy = "use a `--context` that may patch Flux's objects, which a dry run needs".to_owned();
            self.status
                .skipped
                .push(Problem { problem: "drift was looked for only as missing objects".to_owned(), remedy });
        }
        let differs = |verdict: &Verdict| matches!(verdict, Verdict::Differs { .. }) && !situation.is_reshaped;
        let drifted = survey.iter().filter(|(_, comparison)| comparison.live.is_none() || differs(&comparison.verdict));
        let drifted: Vec<String> = drifted.map(|(id, _)| id.to_string()).collect();
        if !drifted.is_empty() {
            self.mend_by_bootstrap(
                Problem::from(Error::new("the cluster has drifted from Git").list(&drifted)).problem,
                "",
            );
        }
        for (name, deployments) in &situation.consequences.added_deployments {
            let ready = deployments
                .iter()
                .all(|deployment| situation.consequences.live(deployment).is_some_and(readiness::is_rolled_out));
            self.status.controllers.push(Controller { name: name.to_string(), ready });
            let failure = situation
                .consequences
                .added_sync(name, &situation.folder.namespace)
                .1
                .and_then(diagnosis::of_flux_object);
            match failure {
                Some(error) => self.status.problems.push(error.into()),
                None if !ready => self.mend_by_bootstrap(format!("the added controller `{name}` is not ready"), ""),
                None => {}
            }
        }
        self.status.drift = Some(drifted);
    }
}
