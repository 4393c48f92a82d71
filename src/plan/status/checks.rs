//! The single checks of `status`.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::findings::{ClusterStatus, ControllerStatus, CredentialStatus, Problem};
use super::remedy::Repair;
use crate::credentials::secret::{AGE_SECRET, Annotation, CredentialKind};
use crate::error::Error;
use crate::flux::{FluxObject, Readiness, View};
use crate::manifests::receiver;
use crate::object::Object;
use crate::plan::decide::CredentialFacts;
use crate::plan::step::permission;
use crate::plan::{Step, WhichProject, guards};
use crate::settings::OptionId;
use crate::state::readiness::{self, is_suspended_by_bowline};
use crate::state::{ClusterState, HostKeys, KeyOwner, Observation, Verdict, diagnosis, link};
use crate::text::text;
use crate::values::Provider;

pub struct Check<'a> {
    pub status: ClusterStatus,
    pub state: &'a ClusterState,
    pub repair: Repair,
}

impl Check<'_> {
    pub(super) fn fix_by_bootstrap(&mut self, problem: impl Into<String>, more: &[(OptionId, &str)]) {
        self.status.problems.push(Problem { problem: problem.into(), remedy: self.repair.of_cluster(more) });
    }

    /// For a missing value. The option is added as text, since a printed command leaves secrets out.
    pub(super) fn fix_by_giving(&mut self, problem: String, option: OptionId) {
        let remedy = format!("{} --{option}={}", self.repair.of_cluster(&[]), option.spec().value_name);
        self.status.problems.push(Problem { problem, remedy });
    }

    /// For what a change of the cluster alone cannot mend.
    pub(super) fn fix_by_commit(&mut self, problem: &str, more: &[(OptionId, &str)]) {
        self.status.problems.push(Problem { problem: problem.to_owned(), remedy: self.repair.with_commit(more) });
    }

    /// `crds` are Flux's CRDs, and `finding` is what the pods of the controllers that are not ready say.
    pub fn cluster_side(&mut self, crds: &[Object], finding: Option<Error>, now: Timestamp) {
        let (state, sync, secret) = (self.state, self.state.sync(), self.state.sync_secret());
        let health = |deployment: &Object| ControllerStatus {
            name: deployment.name().to_owned(),
            ready: readiness::is_available(deployment) && readiness::is_rolled_out(deployment),
        };
        self.status = ClusterStatus {
            namespace: state.namespace.to_string(),
            version: state.installed.components.as_ref().map(|components| components.version.to_string()),
            url: sync.url().map(|url| url.to_string()),
            artifact: sync.artifact().map(|url| url.to_string()),
            branch: sync.branch().map(str::to_owned),
            path: sync.path().map(|path| path.to_string()),
            revision: state.applied_revision().map(str::to_owned),
            controllers: state.controllers.iter().map(health).collect(),
            credential: link::kind_in_use(sync, Some(&secret)).map(|kind| CredentialStatus {
                kind: kind.name(),
                created: secret.annotation(Annotation::Created).map(str::to_owned),
                ..CredentialStatus::default()
            }),
            ..std::mem::take(&mut self.status)
        };
        if sync.both().count() < 2 {
            let is_placed = sync.path().is_some() || secret.annotation(Annotation::Path).is_some();
            self.fix_by_commit(
                "the cluster syncs no repository",
                if is_placed { &[] } else { &[(OptionId::Name, "NAME")] },
            );
            return;
        }
        if let Some(refusal) = &state.hidden_secrets {
            self.status.skipped.push(refusal.clone().within("the credential").into());
        } else if !secret.exists() && sync.secret_name().is_some() {
            self.fix_by_bootstrap(format!("{} is missing", secret.id()), &[]);
        }
        // A deleted controller still shows in its CRDs.
        let expected: BTreeSet<&str> = crds.iter().filter_map(|crd| crd.label("app.kubernetes.io/component")).collect();
        let missing = expected.into_iter().filter(|name| state.controllers.iter().all(|found| found.name() != *name));
        self.status.controllers.extend(missing.map(|name| ControllerStatus { name: name.to_owned(), ready: false }));
        match finding {
            Some(error) => self.status.problems.push(error.into()),
            None if self.status.controllers.iter().any(|controller| !controller.ready) || !state.follows_git() => {
                self.fix_by_bootstrap("a controller is missing or scaled to zero", &[])
            }
            None => {}
        }
        self.status.problems.extend(
            guards::suspended(state)
                .into_iter()
                .chain(sync.both().filter_map(diagnosis::of_flux_object))
                .map(Problem::from),
        );
        if sync.kustomization.iter().any(|root| readiness::is_download_stuck(root, now)) {
            self.status.problems.push(diagnosis::of_stuck_download(sync.source.as_ref()).into());
        }
        let never_ran = sync.both().any(|object| FluxObject::of(object).readiness() == Readiness::Pending)
            && state.applied_revision().is_none();
        if (never_ran && self.status.problems.is_empty()) || sync.both().any(is_suspended_by_bowline) {
            self.fix_by_commit("an earlier run did not finish", &[]);
        }
    }

    pub fn credential(&mut self, observation: &Observation) {
        let Some(mut shown) = self.status.credential.take() else { return };
        let (facts, repository) = (CredentialFacts::new(observation, self.state), &observation.repository);
        let (secret, key_owner) = (self.state.sync_secret(), KeyOwner::new(&observation.folder, &self.state.uid));
        let refusal = match observation.link.kind {
            CredentialKind::Key => repository.keys.as_ref().err(),
            CredentialKind::DeployToken => repository.tokens.as_ref().err(),
            _ => None,
        };
        self.status.skipped.extend(refusal.cloned().map(Problem::from));
        match observation.link.kind {
            _ if refusal.is_some()
                || observation.credential.unlisted_key_works
                || repository.address.provider() == Provider::Git => {}
            CredentialKind::Key => {
                let key = secret.key().and_then(|key| repository.registered(&key.public()));
                (shown.registered, shown.permission) =
                    (Some(key.is_some()), key.map(|key| permission(key.is_writable)));
                shown.expires = key.and_then(|key| key.expires).map(|expiry| expiry.to_string());
                match key {
                    None => self.fix_by_bootstrap("the cluster's deploy key is not registered on the host", &[]),
                    Some(key) if !key.is_enabled => {
                        self.fix_by_commit("a policy has switched off the deploy key", &[(OptionId::TokenAuth, "true")])
                    }
                    Some(key) if key.expires.is_some_and(|expiry| expiry <= observation.now) => {
                        self.fix_by_bootstrap("the deploy key has expired", &[])
                    }
                    Some(key) if key.is_writable != facts.wants_writable_key() => {
                        self.fix_by_bootstrap(
                            format!(
                                "the deploy key is {}, but was set up as {}",
                                permission(key.is_writable),
                                permission(!key.is_writable)
                            ),
                            &[],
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
                    self.fix_by_bootstrap("the cluster's deploy token is revoked or has expired", &[]);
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
            .filter(|key| key_owner.is_on_this_path(&key.title) && Some(&key.key) != held.as_ref())
        {
            let revocation = Step::RevokeKey { key: key.clone(), on: WhichProject::Current };
            match key_owner.owns_title(&key.title) {
                true if facts.other_user(&revocation, &secret).is_some() => {}
                true => self
                    .fix_by_bootstrap(format!("the old deploy key {} is still registered", key.key.fingerprint()), &[]),
                false => self.status.other_keys.push(key.title.clone()),
            }
        }
    }

    pub fn host_keys(&mut self, observation: &Observation) {
        if let HostKeys::Unreachable(error) = &observation.credential.host_keys {
            self.status
                .skipped
                .push(error.clone().within("host keys").hint(text!("pass {KnownHostsFile}"; KnownHostsFile)).into());
        } else if !observation.credential.host_keys.offered().is_empty() {
            let change = guards::host_key_change(observation, self.state);
            let is_misread = observation.misreads_host_keys(&self.state.sync_secret());
            self.status.host_keys_match = Some(change.is_none() && !is_misread);
            if let Some(guard) = change {
                self.fix_by_bootstrap(Problem::from(guard.error).problem, &[(OptionId::Allow, "host-key-change")]);
            } else if is_misread {
                self.fix_by_bootstrap("Flux would not find the host's current key in the Secret's `known_hosts`", &[]);
            }
        }
    }

    pub fn webhook(&mut self, observation: &Observation) {
        let Some(address) = &observation.in_git.record.webhook_url() else { return };
        let state = observation.webhook(self.state);
        let receiver = observation.impact.live(&receiver::reference(&observation.folder.namespace));
        if !receiver.zip(state.token.as_ref()).is_some_and(|(receiver, token)| readiness::is_receiving(receiver, token))
        {
            return self.fix_by_bootstrap("the webhook's Receiver is not ready, or has lost its token", &[]);
        }
        if let Some(error) = observation.hooks.failure() {
            return self.status.skipped.push(error.clone().into());
        }
        match state.working_hook(address) {
            None if state.own_hooks.is_empty() => self.fix_by_bootstrap("the webhook is missing on the host", &[]),
            None => self.fix_by_bootstrap("the webhook was switched off or edited on the host", &[]),
            Some(hook) => {
                let Some(failure) = &hook.failure else { return };
                let remedy = format!(
                    "check that the host reaches the Service webhook-receiver at {address}; if the hook's secret was \
                     edited, delete the hook and run `{}`",
                    self.repair.of_cluster(&[])
                );
                let problem = format!("the webhook's latest delivery failed: {failure}");
                self.status.problems.push(Problem { problem, remedy });
            }
        }
    }

    /// The other Secrets that the installation needs, and the folder's place in the repository.
    pub fn dependencies(&mut self, observation: &Observation) {
        let (desired, state) = (&observation.desired, self.state);
        if let Some(name) = desired.components.image_pull_secret.as_ref().filter(|name| !state.secret(name).exists()) {
            let problem =
                format!("{}, which the controllers pull their images with, is missing", state.secret(name).id());
            self.fix_by_giving(problem, OptionId::RegistryCreds);
        }
        if desired.record.has_age_key && state.secret(AGE_SECRET).entries().is_empty() {
            let problem = format!("{}, which holds the key for SOPS, is missing", state.secret(AGE_SECRET).id());
            self.fix_by_bootstrap(problem, &[(OptionId::SopsAgeKeyFile, "FILE")]);
        }
        let misplaced = guards::of_folder(&observation.folder, desired, &*observation.files).unwrap_or_else(Some);
        self.status.problems.extend(misplaced.map(Problem::from));
    }

    pub fn drift(&mut self, observation: &Observation) {
        let survey = &observation.impact.comparisons;
        if survey.values().any(|comparison| matches!(comparison.verdict, Verdict::Forbidden(_))) {
            let remedy =
                text!("use a {Context} that may patch Flux's objects, which a dry run needs"; Context).to_string();
            self.status.skipped.push(Problem {
                problem: "only missing objects were looked for, not changed fields".to_owned(),
                remedy,
            });
        }
        let differs =
            |verdict: &Verdict| matches!(verdict, Verdict::Differs { .. }) && !observation.impact.lacks_outer_patches;
        let drifted = survey.iter().filter(|(_, comparison)| comparison.live.is_none() || differs(&comparison.verdict));
        let drifted: Vec<String> = drifted.map(|(id, _)| id.to_string()).collect();
        if !drifted.is_empty() {
            self.fix_by_bootstrap(
                Problem::from(Error::new("the cluster has drifted from Git").list(&drifted)).problem,
                &[],
            );
        }
        for (name, deployments) in &observation.impact.added_deployments {
            let ready = deployments
                .iter()
                .all(|deployment| observation.impact.live(deployment).is_some_and(readiness::is_rolled_out));
            self.status.controllers.push(ControllerStatus { name: name.to_string(), ready });
            let failure = observation
                .impact
                .added_sync(name, &observation.folder.namespace)
                .1
                .and_then(diagnosis::of_flux_object);
            match failure {
                Some(error) => self.status.problems.push(error.into()),
                None if !ready => self.fix_by_bootstrap(format!("the added controller `{name}` is not ready"), &[]),
                None => {}
            }
        }
        self.status.drift = Some(drifted);
    }
}
