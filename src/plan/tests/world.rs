//! A model of a host, its repository and a cluster, which can be observed and can carry out a plan.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::json;

use crate::credentials::secret::Secret;
use crate::credentials::{KeyPair, KeySpec, PublicKey};
use crate::files::Edited;
use crate::manifests::build::Build;
use crate::manifests::compose::record_for;
use crate::manifests::release::Release;
use crate::manifests::sync::SyncObjects;
use crate::manifests::{ClusterRequest, FluxFolder, Inputs, Installed, Record, components, selection};
use crate::object::{Object, ObjectId};
use crate::overlay::InProcessOnly;
use crate::plan::Goal;
use crate::plan::decide::{CredentialSupply, Decision, decide};
use crate::plan::stages::ClusterPlan;
use crate::plan::step::Step;
use crate::settings::{OptionId, Settings};
use crate::state::{
    Address, ClusterImpact, ClusterState, Comparison, CredentialState, DeployKey, DeployToken, HostKeys, Observation,
    ObservedCluster, Placement, Project, Reading, RepositoryState, Verdict, ownership,
};
use crate::state::{Desired, Outlook};
use crate::tree::{self, Tree};
use crate::values::{FluxVersion, Provider, Visibility};

const NAMESPACE: &str = "flux-system";
const TOKEN: &str = "the-users-token";

/// A host, its repository and a cluster with working controllers.
pub struct World {
    release: Release,
    pub host_key: PublicKey,
    pub keys: Vec<DeployKey>,
    pub tokens: Vec<DeployToken>,
    last_id: u64,
    pub files: BTreeMap<String, String>,
    commits: u8,
    pub objects: BTreeMap<ObjectId, Object>,
    pub secrets: BTreeMap<String, Secret>,
    applied: Option<String>,
}

pub fn new_key() -> KeyPair {
    KeyPair::generate(KeySpec::Ed25519).unwrap()
}

fn folder() -> FluxFolder {
    FluxFolder { cluster: "clusters/prod".parse().unwrap(), namespace: NAMESPACE.parse().unwrap() }
}

impl World {
    pub fn new() -> Self {
        let mut world = Self {
            release: components::small_release(),
            host_key: new_key().public(),
            keys: Vec::new(),
            tokens: Vec::new(),
            last_id: 0,
            files: BTreeMap::new(),
            commits: 0,
            objects: BTreeMap::new(),
            secrets: BTreeMap::new(),
            applied: None,
        };
        world.add_key("bowline:clusters/prod:flux-system:a-twin:0", new_key().public(), false);
        world
    }

    fn add_key(&mut self, title: &str, key: PublicKey, is_writable: bool) {
        self.last_id += 1;
        let (id, title) = (self.last_id, title.to_owned());
        self.keys.push(DeployKey {
            id,
            title,
            key,
            is_writable,
            is_enabled: true,
            created: None,
            last_used: None,
            expires: None,
        });
    }

    pub fn repository(&self) -> RepositoryState {
        let (hostname, project) = ("git.test".parse().unwrap(), "acme/fleet".parse().unwrap());
        RepositoryState {
            project: Some(Project {
                path: "acme/fleet".parse().unwrap(),
                visibility: Visibility::Private,
                default_branch: None,
                ssh_url: "git@git.test:acme/fleet.git".parse().unwrap(),
                is_archived: false,
                is_being_deleted: false,
                may_administer: true,
            }),
            address: Address::Hosted { provider: Provider::Gitlab, hostname, project },
            owner: None,
            keys: Ok(self.keys.clone()),
            tokens: Ok(self.tokens.clone()),
            teams: Vec::new(),
            push_refusal: None,
            branch: "main".to_owned(),
            is_branch_a_tag: false,
            tip: Some(git2::Oid::from_bytes(&[self.commits; 20]).unwrap()),
        }
    }

    /// An object with the status that a healthy controller gives it.
    fn live(&self, object: &Object) -> Object {
        let mut live = object.clone();
        live.json["status"] = json!({
            "availableReplicas": 1, "updatedReplicas": 1, "lastAppliedRevision": self.applied,
            "artifact": {"revision": self.applied},
            "conditions": [{"type": "Ready", "status": (self.applied.is_some()).then_some("True")}],
        });
        live
    }

    fn cluster(&self) -> ClusterState {
        let live: Vec<Object> = self.objects.values().map(|object| self.live(object)).collect();
        let record =
            live.iter().find(|object| object.kind() == "ConfigMap").map(|found| Record::read(found, "").unwrap());
        ClusterState {
            uid: "this-cluster".to_owned(),
            kubernetes: None,
            is_admin: true,
            namespace: NAMESPACE.parse().unwrap(),
            core_crds: Vec::new(),
            controllers: live.iter().filter(|object| object.kind() == "Deployment").cloned().collect(),
            installed: Installed {
                components: components::from_objects(&live),
                sync: SyncObjects::among(&live, NAMESPACE),
                record: record.unwrap_or_default(),
            },
            other_sources: Vec::new(),
            live_namespace: None,
            hidden_secrets: None,
            secrets: self.secrets.clone(),
        }
    }

    pub fn observe(&self, settings: &Settings) -> Observation {
        let (repository, replaces_token) = (self.repository(), settings.is_on(OptionId::TokenAuth));
        let request = ClusterRequest {
            settings: settings.clone(),
            options: settings.options().unwrap(),
            inputs: Inputs::default(),
            replaces_token,
            given_for_this_run: vec![crate::OptionId::Allow],
        };
        let (in_git, now) =
            (Installed::in_git(&self.files, &folder(), &Default::default()).unwrap(), jiff::Timestamp::now());
        let placement =
            Placement::new(&request, folder(), repository.into(), in_git, Some(self.cluster()), now).unwrap();
        let (earlier, request) = (placement.earlier(), &placement.request);
        let selection =
            selection::select(&request.options, &earlier, FluxVersion::DEFAULT, &folder().namespace).unwrap();
        let record = record_for(request, &selection, &earlier).unwrap();
        let text = components::render(&self.release, &selection.components).unwrap();
        let inputs = placement.manifest_inputs(&earlier);
        let desired = inputs.composed(&InProcessOnly, &self.files, selection.components, record, &text).unwrap();

        let mut impact = ClusterImpact::unexamined(&desired, NAMESPACE);
        let exists = |object: &&Object| self.objects.contains_key(&object.id());
        impact.pruned = desired.removed.iter().filter(exists).cloned().collect();
        impact.outlook = self.outlook(&placement, &desired);
        for manifest in &impact.manifests {
            let stored = self.objects.get(&manifest.id());
            let verdict = match stored {
                None => Verdict::Missing,
                Some(stored) if stored == manifest => Verdict::Same,
                Some(stored) => Verdict::Differs { before: stored.json.clone(), after: manifest.json.clone() },
            };
            impact
                .comparisons
                .insert(manifest.id(), Comparison { live: stored.map(|stored| self.live(stored)), verdict });
        }
        let host_keys = HostKeys::Scanned(vec![self.host_key.clone()]);
        let credential = CredentialState { host_keys, ..CredentialState::default() };
        Observation::new(placement, Rc::new(self.files.clone()), desired, impact, credential, Reading::NotNeeded, None)
    }

    fn outlook(&self, placement: &Placement, desired: &Desired) -> Outlook {
        let (files, root) = (&Edited { base: &self.files, edits: &desired.edits }, &placement.root(desired));
        let (flux, mut live) = (&desired.components.version, placement.live());
        loop {
            let tree = Tree::build(tree::Inputs { files, root, flux, live: &live, kustomize: &InProcessOnly }).unwrap();
            let (outlook, questions) = (Outlook::of(&tree, placement, desired, &live), live.take_questions());
            if questions.is_empty() {
                return outlook;
            }
            for question in questions {
                let found = self.objects.values().filter(|object| question.is_about(object));
                let found = found.map(|object| self.live(object)).collect();
                live.answer(question, Some(found));
            }
        }
    }

    pub fn decide(&self, settings: &Settings) -> Decision {
        let observation = self.observe(settings);
        let observed = ObservedCluster {
            tree: None,
            name: None,
            now: observation.now,
            request: observation.request.clone(),
            context: None,
            cluster: observation.cluster.clone(),
            health: None,
            installation: None,
            sync: Reading::Known(observation),
        };
        let supply =
            CredentialSupply { generate: &|_| Ok(new_key()), storable_token: Some(&TOKEN.into()), can_show_key: false };
        decide(Goal::Bootstrap, &observed, &supply).unwrap()
    }

    pub fn plan(&self, settings: &Settings) -> ClusterPlan {
        let plan = self.decide(settings).plan.unwrap();
        let revokes = plan.steps().any(|step| matches!(step, Step::RevokeKey { .. } | Step::RevokeDeployToken { .. }));
        assert!(
            !revokes || !self.observe(settings).keeps_its_only_credential(),
            "other users of the credential would go unread"
        );
        plan
    }

    /// Whether the host would let the cluster's source in.
    fn can_fetch(&self) -> bool {
        let (cluster, now) = (self.cluster(), jiff::Timestamp::now());
        let secret = cluster.sync_secret();
        let is_valid = |key: KeyPair| {
            self.keys.iter().any(|known| known.key == key.public() && known.expires.is_none_or(|expiry| expiry > now))
        };
        match cluster.sync().url() {
            None => false,
            Some(url) if url.is_ssh() => secret.key().is_some_and(is_valid) && secret.has("known_hosts"),
            Some(_) => {
                let is_deploy_token =
                    self.tokens.iter().any(|token| secret.get_public("username").as_ref() == Some(&token.username));
                is_deploy_token || secret.get_public("password").as_deref() == Some(TOKEN)
            }
        }
    }

    /// Carries out the first `limit` steps, with the commit counted as one.
    pub fn carry_out(&mut self, plan: &ClusterPlan, limit: usize) {
        let steps = plan
            .before_commit
            .steps()
            .chain(plan.before_merge.steps())
            .map(Some)
            .chain([None])
            .chain(plan.after_commit.steps().map(Some));
        for step in steps.take(limit) {
            let could_fetch = self.can_fetch();
            match step {
                Some(step) => self.take(step),
                None if plan.edits.is_empty() => {}
                None => {
                    self.files.retain(|path, _| !plan.edits.contains_key(path));
                    self.files.extend(
                        plan.edits
                            .iter()
                            .filter_map(|(path, text)| Some((path.clone(), text.as_ref()?.whole().into_owned()))),
                    );
                    self.commits += 1;
                }
            }
            assert!(self.can_fetch() || !could_fetch, "a working cluster lost its access at {step:?}");
        }
    }

    fn take(&mut self, step: &Step) {
        match step {
            Step::AddKey { title, key, is_writable, .. } => self.add_key(title, key.clone(), *is_writable),
            Step::SetKeyPermission { key, is_writable } => {
                self.keys
                    .iter_mut()
                    .filter(|known| known.id == key.id)
                    .for_each(|known| known.is_writable = *is_writable);
            }
            Step::RevokeKey { key, .. } => self.keys.retain(|known| known.id != key.id),
            Step::AddDeployToken { name } => {
                self.last_id += 1;
                let (id, username) = (self.last_id, format!("gitlab+deploy-token-{}", self.last_id));
                self.tokens.push(DeployToken { id, name: name.clone(), username, expires: None });
            }
            Step::RevokeDeployToken { token, .. } => self.tokens.retain(|known| known.id != token.id),
            Step::WriteSecret { secret, takes_deploy_token, .. } => {
                let mut secret = secret.clone().at_version("1");
                if let Some(token) = self.tokens.last().filter(|_| *takes_deploy_token) {
                    secret.set("username", &token.username);
                    secret.set("password", "minted");
                }
                self.secrets.insert(secret.id().name, secret);
            }
            Step::Apply { object, .. } | Step::Redirect { object, .. } => {
                drop(self.objects.insert(object.id(), object.clone()))
            }
            Step::Delete(object) => drop(self.objects.remove(&object.id())),
            Step::AwaitFetch(_) => assert!(self.can_fetch(), "the wait for the source would never end"),
            Step::AwaitApplied { .. } => {
                assert!(self.cluster().follows_git(), "no controller is there to apply");
                let built = Build::of(&self.files, &folder(), &[], &InProcessOnly).unwrap().objects;
                self.objects = built
                    .iter()
                    .map(|object| (object.id(), ownership::as_applied_by(NAMESPACE, NAMESPACE, object)))
                    .collect();
                self.applied = self.repository().revision();
            }
            _ => {}
        }
    }
}
